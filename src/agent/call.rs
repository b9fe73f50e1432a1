//! One question to a model, carried through failover, repair and shrinking until something answers.

use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    Host, ModelError, Requester, Runtime, TurnError,
    conversation::{Conversation, Shape},
    echo,
    failover::{Plan, Target},
    listener::Listener,
    senses::{Sight, Sights, Unread},
    wire::{self, Completion, Endpoint, Prompt, Wishes},
};
use crate::{config::Thinking, net::Backoff};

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
        let mut listener = Listener::new(self, &target.model, size);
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
                listener.say(echo::reply(self.conversation.lines).text(self.by.language));
                Ok(Completion::default())
            }
        };
        (listener.conclude(result), size)
    }
}
