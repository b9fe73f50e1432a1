//! The tool loop. Each step is on disk before the next begins, so a turn that is resumed repeats nothing.

use std::sync::{Arc, OnceLock};

use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::{
    Answer, Client, Host, Input, Job, Request, Runtime, TurnError, Unread, approval,
    call::{Question, Reply},
    conversation::{self, Conversation, INTERRUPTED},
    tools,
    wire::{Completion, ToolSpec},
};
use crate::{
    config::Secret,
    message::text::clip,
    store::{Detail, Line, Speaker, ToolCall},
    words::{Phrase, phrase},
};

const MAX_PARALLEL_CALLS: usize = 8;
const MAX_RESULT_BYTES: usize = 48_000;
const NUDGE: &str =
    "[You wrote a tool call as text, and it was not carried out. Make a real call, or answer without one.]";

pub(super) struct Turn<'a, H> {
    pub runtime: &'a Runtime,
    pub request: Request,
    pub host: &'a H,
    pub deadline: Instant,
    system: String,
    tools: Vec<Arc<ToolSpec>>,
    /// How many lines at the end of the context are not on disk.
    unrecorded: usize,
    /// How many lines at its beginning came from an API client.
    given: usize,
    unread: Vec<Unread>,
}

pub async fn run(runtime: &Runtime, mut request: Request, host: &impl Host) -> Result<Answer, TurnError> {
    let deadline = Instant::now() + request.by.agent.turn_timeout.0;
    let input = request.input.take();
    let tools = runtime.tools(&request.by, true).await;
    let system = runtime.system_prompt(&request.by).await;
    let mut turn =
        Turn { runtime, request, host, deadline, system, tools, unrecorded: 0, given: 0, unread: Vec::new() };
    match (turn.request.job.clone(), input) {
        (Job::Compact, input) => {
            return turn.compact_on_request(&input.map(|input| input.line().text).unwrap_or_default()).await;
        }
        (Job::Skill(name), Some(input)) => {
            let skill = runtime.invoke_skill(&turn.request.by, &name).await.ok_or(TurnError::NoSuchSkill)?;
            let line = turn.perceive(input).await?;
            turn.add(Line {
                text: format!("[Follow this skill:]\n{skill}\n\n[The request:]\n{}", line.text).into(),
                ..line
            });
        }
        (Job::Client(client), _) => turn.serve(&client),
        (_, Some(input)) => turn.take_in(input).await?,
        (_, None) => turn.finish_last_step().await?,
    }
    turn.answer().await
}

impl<H: Host> Turn<'_, H> {
    pub fn conversation(&self) -> Conversation<'_> {
        let Request { context, thinking, .. } = &self.request;
        let (summary, lines) = (context.summary.as_deref(), &context.lines);
        Conversation {
            system: &self.system,
            summary,
            lines,
            wishes: self.client().map(|client| &client.wishes),
            tools: &self.tools,
            thinking: *thinking,
        }
    }

    fn client(&self) -> Option<&Client> {
        if let Job::Client(client) = &self.request.job { Some(client) } else { None }
    }

    fn serve(&mut self, client: &Client) {
        // The client's tool wins over one of ours with its name.
        self.tools
            .retain(|ours| !client.has_only_its_tools && client.tools.iter().all(|theirs| theirs.name != ours.name));
        self.tools.truncate(tools::MAX_TOOLS.saturating_sub(client.tools.len()));
        self.tools.extend(client.tools.iter().cloned());
        self.system = format!("{}\n\n{}", self.system, client.instructions).trim().into();
        self.given = self.request.context.lines.len();
    }

    /// Leaves only the calls that a client is to carry out, if there are any. It could not carry our results along.
    fn hand_over(&self, completion: &mut Completion) -> bool {
        let Some(client) = self.client() else { return false };
        let theirs = completion.calls.iter().filter(|call| client.tools.iter().any(|tool| tool.name == call.name));
        let theirs: Vec<_> = theirs.take(if client.one_call_at_a_time { 1 } else { usize::MAX }).cloned().collect();
        let has_any = !theirs.is_empty();
        if has_any && theirs != completion.calls {
            (completion.calls, completion.opaque) = (theirs, None);
        }
        has_any
    }

    /// Downloads and extraction keep the turn's place in its session, but no slot from other chats.
    async fn perceive(&mut self, input: Input) -> Result<Line, TurnError> {
        let (began, senses) = (Instant::now(), self.runtime.senses(&self.request.by, &self.request.model));
        if !senses.has_work(&input) {
            return Ok(input.line());
        }
        self.runtime.check_budget(Some(&self.request.by)).await?;
        let perceived = self.host.step_aside(Box::pin(senses.perceive(&input))).await;
        self.deadline += began.elapsed();
        perceived.amended.into_iter().for_each(|(seq, message)| self.host.amend(seq, message));
        self.unread.extend(perceived.unread);
        Ok(perceived.line)
    }

    async fn take_in(&mut self, input: Input) -> Result<(), TurnError> {
        self.perceive(input).await.map(|line| self.add(line))
    }

    fn add(&mut self, line: Line) {
        self.request.context.lines.push(Line { turn: self.request.turn, ..line });
        self.unrecorded += 1;
    }

    fn take_unrecorded(&mut self) -> Vec<Line> {
        let lines = &self.request.context.lines;
        lines.split_at(lines.len() - std::mem::take(&mut self.unrecorded)).1.to_vec()
    }

    fn steps(&self) -> impl Iterator<Item = &Line> {
        let own =
            self.request.context.lines.iter().skip(self.given).rev().take_while(|line| line.turn == self.request.turn);
        own.filter(|line| line.speaker == Speaker::Assistant)
    }

    async fn answer(mut self) -> Result<Answer, TurnError> {
        loop {
            if self.steps().count() >= self.request.by.agent.max_steps.get() {
                return Err(TurnError::OutOfSteps);
            }
            if let Some(input) = self.host.steering().await {
                self.take_in(input).await?;
            }
            self.compact_if_needed().await?;
            let Reply { model, text, mut completion, unread, .. } = self.ask().await?;
            self.unread.extend(unread);
            let is_for_client = self.hand_over(&mut completion);
            let (calls, fallback) =
                (completion.calls, Some(model.clone()).filter(|model| *model != self.request.model));
            // Models want their reasoning back only from turns in which they used tools.
            let uses_tools = !calls.is_empty() || self.steps().next().is_some();
            let detail = uses_tools.then(|| Detail::Step { model, calls: calls.clone(), opaque: completion.opaque });
            self.add(Line::new(0, Speaker::Assistant, text.as_str(), detail));
            let lines = self.take_unrecorded();
            if calls.is_empty() || is_for_client {
                return Ok(Answer { lines, is_cut_off: completion.is_cut_off, fallback, unread: self.unread });
            }
            self.host.record(lines).await?;
            self.use_tools(calls).await?;
        }
    }

    async fn ask(&self) -> Result<Reply, TurnError> {
        let Request { by, model, turn, context, .. } = &self.request;
        let may_be_empty = self.steps().any(|step| !step.text.is_empty() || tools::sends_here(step));
        let (runtime, conversation) = (self.runtime, self.conversation());
        let question =
            Question { runtime, by, model, conversation, host: Some(self.host), deadline: self.deadline, may_be_empty };
        let reply = question.ask().await?;
        if !reply.miswrote_call {
            return Ok(reply);
        }
        self.host.restart();
        let lines = &[&context.lines[..], &[Line::new(*turn, Speaker::User, NUDGE, None)]].concat();
        match (Question { conversation: Conversation { lines, ..conversation }, ..question }).ask().await? {
            reply if reply.miswrote_call && reply.text.is_empty() => {
                Err(super::ModelError::passing("the model writes its tool calls as text").into())
            }
            reply => Ok(reply),
        }
    }

    /// After a restart: the calls that have no result either were waiting for approval, or were cut off.
    async fn finish_last_step(&mut self) -> Result<(), TurnError> {
        let lines = &self.request.context.lines;
        let Some(at) = lines.iter().rposition(|line| line.speaker == Speaker::Assistant) else { return Ok(()) };
        let is_open = |call: &&ToolCall| conversation::result_of(call, &lines[at + 1..]).is_none();
        let calls: Vec<_> = lines[at].calls().iter().filter(is_open).cloned().collect();
        if self.runtime.store.has_petition(self.request.turn).await? {
            return self.use_tools(calls).await;
        }
        calls.iter().for_each(|call| self.add(self.result(call, Err(INTERRUPTED.into()), None)));
        Ok(())
    }

    async fn use_tools(&mut self, calls: Vec<ToolCall>) -> Result<(), TurnError> {
        let is_offered = |call: &ToolCall| self.tools.iter().any(|tool| tool.name == call.name);
        let asked = Instant::now();
        let refusals =
            approval::obtain(self.runtime, &self.request, calls.iter().filter(|call| is_offered(call)), self.host)
                .await?;
        self.deadline += asked.elapsed();

        let mut names: Vec<_> = calls
            .iter()
            .filter(|call| is_offered(call) && !refusals.contains_key(&call.id))
            .map(|call| call.name.as_str())
            .collect();
        names.dedup();
        // A line of progress would open a draft above what is being sent.
        if !names.is_empty() && !self.steps().next().is_some_and(tools::sends_here) {
            self.host.progress(phrase!("Using {tools}", "正在使用 {tools}", tools = Phrase::listed(&names)));
        }
        let this = &*self;
        let perform = async |call: &ToolCall| {
            let time =
                this.request.by.agent.tool_timeout.0.min(this.deadline.saturating_duration_since(Instant::now()));
            let picture = OnceLock::new();
            let outcome = match refusals.get(&call.id) {
                Some(refusal) => Err(refusal.clone()),
                None if is_offered(call) => {
                    let scope = tools::Scope { runtime: this.runtime, by: &this.request.by, time, picture: &picture };
                    tools::run(scope, call).await
                }
                None => Err(format!("There is no tool named {}.", call.name)),
            };
            outcome.as_ref().err().inspect(|error| tracing::debug!(tool = call.name, error = %clip(&Secret::mask_all(error), 2000), "a tool failed"));
            let line = this.result(call, outcome, picture.into_inner());
            this.host.record(vec![line.clone()]).await.map(|()| line)
        };
        // A model that writes or sends something beside other calls means them to happen in order.
        let width = if calls.iter().any(|call| tools::needs_order(&call.name)) { 1 } else { MAX_PARALLEL_CALLS };
        let results: Vec<_> = stream::iter(&calls).map(&perform).buffer_unordered(width).collect().await;
        self.request.context.lines.extend(results.into_iter().collect::<Result<Vec<_>, _>>()?);
        Ok(())
    }

    fn result(&self, call: &ToolCall, outcome: Result<String, String>, picture: Option<String>) -> Line {
        let detail = Detail::Result { call_id: call.id.clone(), is_error: outcome.is_err(), picture };
        let text = Secret::mask_all(&outcome.unwrap_or_else(|error| format!("Error: {error}")));
        let cap = MAX_RESULT_BYTES.min(self.runtime.window(&self.request.by.agent, &self.request.model) / 4);
        Line::new(
            self.request.turn,
            Speaker::Tool,
            if text.is_empty() { "(no output)".into() } else { clip(&text, cap) },
            Some(detail),
        )
    }
}
