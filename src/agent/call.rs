//! One question to a model, carried through failover, repair and shrinking until something answers.

use std::collections::HashSet;

use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    BYTES_PER_TOKEN, Host, ModelError, Requester, Runtime, TurnError,
    conversation::{Conversation, Shape, portable_id},
    echo,
    failover::{Plan, Target},
    reasoning::ReasoningFilter,
    senses::{Sight, Sights, Unread},
    wire::{self, Completion, Endpoint, Prompt, Sink, Wishes},
};
use crate::{
    config::Thinking,
    net::Backoff,
    store::{ToolCall, Usage},
};

/// What the model answers when it has nothing to say.
pub const SILENCE: &str = "NO_REPLY";
/// What heartbeat lists from elsewhere ask for instead.
const ALL_IS_WELL: &str = "HEARTBEAT_OK";
/// A reply is cut off here, whatever the provider would go on to send.
const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_CALLS: usize = 64;
const MAX_SHRINKS: usize = 3;

pub struct Question<'a, H> {
    pub runtime: &'a Runtime,
    pub by: &'a Requester,
    /// It is tried first, before the agent's own and its fallbacks.
    pub model: &'a str,
    pub conversation: Conversation<'a>,
    /// Who sees the text as it comes.
    pub host: Option<&'a H>,
    pub deadline: Instant,
    /// The turn has said something already, so saying no more is an answer.
    pub may_be_empty: bool,
}

#[derive(Debug)]
pub struct Reply {
    pub model: String,
    pub text: String,
    /// Every call has an id of its own and a well-formed name.
    pub completion: Completion,
    /// The model wrote a call as text, which was removed and not carried out.
    pub miswrote_call: bool,
    /// The pictures that could be neither shown nor put into words.
    pub unread: Vec<Unread>,
}

/// What has been changed about the request for one model.
#[derive(Default)]
struct Remedies {
    model: String,
    sights: Sights,
    unread: Vec<Unread>,
    /// The pictures that a request was refused with. From then on there are none.
    refused: Vec<String>,
    is_plain: bool,
    without_tools: bool,
    shrinks: usize,
    /// The size of the last request that was too long, without its overhead.
    overflowed_at: Option<usize>,
}

impl<H: Host> Question<'_, H> {
    pub async fn ask(&self) -> Result<Reply, TurnError> {
        timeout_at(self.deadline, self.persist()).await.unwrap_or(Err(TurnError::OutOfTime))
    }

    async fn persist(&self) -> Result<Reply, TurnError> {
        let (runtime, agent) = (self.runtime, &self.by.agent);
        let is_chore = agent.chore_model.as_deref() == Some(self.model);
        let others = is_chore.then_some(&agent.model).into_iter().chain(&agent.fallbacks).map(String::as_str);
        let keys =
            |model: &str| runtime.config.models.provider_of(model).map_or(0, |(provider, _)| provider.api_keys.len());
        let models = std::iter::once(self.model).chain(others).map(|model| (model.into(), keys(model)));
        let mut plan = Plan::new(models, Backoff::new(agent.retry_delay.0), self.deadline);
        let (mut remedies, mut last_error, mut again) = (Remedies::default(), TurnError::OutOfTime, None);
        loop {
            let next = again.take().or_else(|| plan.next(&runtime.health(), Instant::now()));
            let Some((target, at)) = next else { return Err(last_error) };
            if at > Instant::now() {
                sleep_until(at).await;
            }
            runtime.check_budget(Some(self.by)).await?;
            if remedies.model != target.model {
                remedies = Remedies { model: target.model.clone(), ..Remedies::default() };
                self.look(&mut remedies).await;
            }
            let (result, size) = self.attempt(&target, &remedies).await;
            let error = match result {
                Ok(reply) => {
                    // Unless more had to be changed, the pictures were the trouble.
                    if !remedies.refused.is_empty() && !remedies.is_plain {
                        Box::pin(runtime.senses(self.by, &target.model).note_refusal(&remedies.refused)).await;
                    }
                    let mut health = runtime.health();
                    health.succeeded(&target);
                    remedies
                        .overflowed_at
                        .inspect(|size| health.learn_window(&target.model, size + self.conversation.overhead()));
                    return Ok(Reply { unread: remedies.unread, ..reply });
                }
                Err(error) => error,
            };
            tracing::warn!(model = target.model, key = target.key + 1, %error, "a model call failed");
            self.host.inspect(|host| host.restart());
            if crate::process::descriptors::are_used_up() {
                // The provider is not at fault, and no other could be reached either.
                crate::process::descriptors::wait_for_some().await;
                again = Some((target, at));
            } else if self.drop_pictures(&error, &mut remedies).await || self.remedy(&error, size, &mut remedies) {
                again = Some((target, at));
            } else {
                plan.failed(&error, &mut runtime.health(), Instant::now());
            }
            last_error = error.into();
        }
    }

    async fn look(&self, remedies: &mut Remedies) {
        let (lines, is_blind) = (self.conversation.lines, !remedies.refused.is_empty());
        if lines.iter().any(|line| !line.pictures().is_empty()) {
            (remedies.sights, remedies.unread) =
                Box::pin(self.runtime.senses(self.by, &remedies.model).look(lines, is_blind)).await;
        }
    }

    /// Puts the pictures into words, if they may be what the provider refused.
    async fn drop_pictures(&self, error: &ModelError, remedies: &mut Remedies) -> bool {
        let is_shown = |url: &&String| matches!(remedies.sights.get(*url), Some(Sight::Image(_)));
        // The provider has taken the earlier ones before, so the blame goes to the newest.
        let mut by_line = self.conversation.lines.iter().rev().map(|line| line.pictures().iter().filter(is_shown));
        let newest = by_line.find_map(|urls| Some(urls.cloned().collect::<Vec<_>>()).filter(|urls| !urls.is_empty()));
        let Some(newest) = newest.filter(|_| error.may_be_about_pictures()) else { return false };
        remedies.refused = newest;
        self.look(remedies).await;
        true
    }

    /// Changes the request so that the same model may take it, if that can be done.
    fn remedy(&self, error: &ModelError, size: usize, remedies: &mut Remedies) -> bool {
        match error {
            ModelError::Rejected(why) if !remedies.is_plain => {
                (remedies.is_plain, remedies.without_tools) =
                    (true, why.to_lowercase().contains("support") && why.contains("tool"));
                true
            }
            ModelError::ContextOverflow(_) if remedies.shrinks < MAX_SHRINKS && self.conversation.wishes.is_none() => {
                (remedies.shrinks, remedies.overflowed_at) = (remedies.shrinks + 1, Some(size));
                self.prompt(remedies).1 < size
            }
            _ => false,
        }
    }

    /// The request, and the bytes that its lines take.
    fn prompt<'a>(&'a self, remedies: &'a Remedies) -> (Prompt<'a>, usize) {
        let Remedies { model, is_plain, .. } = remedies;
        let settings = self.runtime.config.models.settings(model);
        let tools = if settings.tools && !remedies.without_tools { self.conversation.tools } else { &[] };
        let conversation = Conversation { tools, ..self.conversation };
        let room = match remedies.overflowed_at {
            None => conversation.room(self.runtime.window(&self.by.agent, model)),
            Some(_) if remedies.shrinks == MAX_SHRINKS => 0,
            Some(size) => size / 2,
        };
        let (items, size) = conversation.items(
            &Shape { model, zone: &self.runtime.config.timezone(), room, is_plain: *is_plain },
            &remedies.sights,
        );
        let max_output_tokens =
            conversation.wishes.and_then(|wishes| wishes.max_output_tokens).or(settings.max_output_tokens);
        let prompt = Prompt {
            system: conversation.system,
            items,
            tools,
            thinking: if *is_plain { Thinking::Default } else { conversation.thinking },
            wishes: Wishes {
                max_output_tokens,
                ..conversation.wishes.filter(|_| !is_plain).cloned().unwrap_or_default()
            },
            cache_key: (!is_plain).then_some(&self.by.agent.name),
        };
        (prompt, size)
    }

    async fn attempt(&self, target: &Target, remedies: &Remedies) -> (Result<Reply, ModelError>, usize) {
        let (prompt, size) = self.prompt(remedies);
        let mut listener = Listener {
            question: self,
            model: &target.model,
            size,
            filter: ReasoningFilter::default(),
            shown: 0,
            heard: 0,
            usage: None,
            ending: None,
        };
        let result = match self.runtime.config.models.provider_of(&target.model) {
            Some((provider, model)) => {
                let endpoint = Endpoint {
                    provider,
                    key: provider.api_keys.get(target.key),
                    model,
                    idle: self.by.agent.idle_timeout.0,
                };
                wire::complete(&endpoint, &prompt, &mut listener).await
            }
            None => {
                listener.filter.push(echo::reply(self.conversation.lines).text(self.by.language));
                Ok(Completion::default())
            }
        };
        listener.ending = Some(result.is_ok());
        (result.and_then(|completion| listener.conclude(completion)), size)
    }
}

/// Filters one try's text on its way to the host, and pays for the try however it ends.
struct Listener<'a, H: Host> {
    question: &'a Question<'a, H>,
    model: &'a str,
    /// The bytes of the request's lines.
    size: usize,
    filter: ReasoningFilter,
    /// How much of the filtered text the host has.
    shown: usize,
    /// How much the model has written.
    heard: usize,
    usage: Option<Usage>,
    /// Whether the provider finished its answer. `None` if the try was stopped.
    ending: Option<bool>,
}

impl<H: Host> Listener<'_, H> {
    fn show(&mut self, is_final: bool) {
        let Some(host) = self.question.host else { return };
        if self.filter.take_retraction() && std::mem::take(&mut self.shown) > 0 {
            host.restart();
        }
        let (text, trimmed) = (self.filter.text(), self.filter.text().trim_end());
        let may_be_silence = [SILENCE, ALL_IS_WELL]
            .iter()
            .any(|marker| if is_final { trimmed == *marker } else { marker.starts_with(trimmed) });
        if let Some(new) = text.get(self.shown..).filter(|new| !new.is_empty() && !may_be_silence) {
            host.text(new);
            self.shown = text.len();
        }
    }

    fn conclude(&mut self, mut completion: Completion) -> Result<Reply, ModelError> {
        self.filter.finish();
        self.show(true);
        self.heard += completion.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum::<usize>();
        let mut written = std::mem::take(&mut self.filter.written_calls);
        if self.question.runtime.config.models.settings(self.model).text_tool_calls {
            written.retain(|text| written_call(text).map(|call| completion.calls.push(call)).is_none());
        }
        tidy(&mut completion);
        let (text, miswrote_call) = (self.filter.text().trim_end(), !written.is_empty() && completion.calls.is_empty());
        if text.is_empty() && completion.calls.is_empty() && !miswrote_call && !self.question.may_be_empty {
            return Err(ModelError::passing("the reply was empty"));
        }
        Ok(Reply { model: self.model.into(), text: text.into(), completion, miswrote_call, unread: Vec::new() })
    }
}

impl<H: Host> Sink for Listener<'_, H> {
    fn write(&mut self, text: &str) {
        self.heard += text.len();
        self.filter.push(text);
    }

    fn flush(&mut self) -> bool {
        self.show(false);
        self.heard <= MAX_REPLY_BYTES
    }

    fn count(&mut self, usage: Usage) {
        self.usage = Some(usage).filter(|usage| *usage != Usage::default());
    }
}

impl<H: Host> Drop for Listener<'_, H> {
    /// A provider reports usage last, so for a try that broke off or was stopped it is estimated.
    fn drop(&mut self) {
        let Question { runtime, by, conversation, .. } = self.question;
        let [input_tokens, output_tokens] =
            [self.size + conversation.overhead(), self.heard].map(|bytes| bytes.div_ceil(BYTES_PER_TOKEN) as i64);
        let usage = match (self.usage, self.ending) {
            (Some(usage), Some(true)) => usage,
            (Some(usage), _) => Usage { output_tokens: usage.output_tokens.max(output_tokens), ..usage },
            (None, Some(_)) if self.heard == 0 => return,
            (None, _) => Usage { input_tokens, output_tokens, ..Usage::default() },
        };
        runtime.spend(Some(by), self.model, usage);
        self.question.host.inspect(|host| host.spent(usage));
    }
}

fn written_call(text: &str) -> Option<ToolCall> {
    let call: Value = serde_json::from_str(text).ok()?;
    let arguments =
        call.get("arguments").map(|arguments| arguments.as_str().map_or_else(|| arguments.to_string(), Into::into));
    Some(ToolCall {
        id: String::new(),
        name: call.get("name")?.as_str()?.into(),
        arguments: arguments.unwrap_or_default(),
    })
}

fn tidy(Completion { calls, is_cut_off, .. }: &mut Completion) {
    calls.truncate(MAX_CALLS);
    let mut ids = HashSet::new();
    for call in calls {
        if call.id.is_empty() || !ids.insert(call.id.clone()) {
            call.id = portable_id(fastrand::i64(..), "");
        }
        // A name that no provider would take back must not get into the history.
        if call.name.is_empty()
            || call.name.len() > 64
            || call.name.contains(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
        {
            call.name = "unknown".into();
        }
        // In a reply that was cut off, no arguments may mean that they never came.
        if matches!(call.arguments.trim(), "" | "null") && !*is_cut_off {
            call.arguments = "{}".into();
        }
    }
}
