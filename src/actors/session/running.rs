//! Starts a turn's run, serves it while it runs, and commits how it ended.

use std::{sync::Arc, time::Instant};

use actix::prelude::*;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{SessionActor, turn::Turn};
use crate::{
    actors::{
        notices, one_way,
        run::{Assignment, RunActor},
        supervisor::{Park, Release, Unpark},
    },
    agent::{Answer, Input, ModelError, Request, Requester, TurnError},
    channels::Streaming,
    config::Mode,
    message::{self, Message, Outcome, Seq, TASKS, text::excerpt},
    metrics::METRICS,
    store::{self, Line, Memo, Outgoing, Purpose, Settlement, Speaker},
    words::Phrase,
};

/// Of a message, this much goes into its sender's memory. A shorter one than the least is only a nod.
const REMEMBERED_CHARS: std::ops::Range<usize> = 4..1000;

pub struct Running {
    pub turn: Turn,
    by: Requester,
    /// The run has given up its slot, and is told here when it has one again.
    unparked: Option<oneshot::Sender<()>>,
    /// Stops the run and its stream, also when the session itself dies.
    _cancel: DropGuard,
}

/// The supervisor has given this session a slot.
pub struct Grant;

/// What the run of a turn asks of its session. One that is no longer running is ignored.
pub struct FromRun(pub Seq, pub Ask);

pub enum Ask {
    /// Add these to the transcript, and answer once they are on disk.
    Record(Vec<Line>, oneshot::Sender<()>),
    Compacted(Seq, Option<Arc<str>>),
    Steering(oneshot::Sender<Input>),
    Amend(Seq, Arc<Message>),
    Park,
    Unpark(oneshot::Sender<()>),
    End(Report),
}

#[derive(Default)]
pub enum Report {
    /// `unsent` is what the chat has yet to be sent of the reply.
    Answered {
        answer: Answer,
        unsent: String,
        is_silent: bool,
    },
    Failed(TurnError),
    #[default]
    Crashed,
}

one_way!(Grant, FromRun);

impl SessionActor {
    pub(super) fn start_run(&mut self, mut turn: Turn, ctx: &mut Context<Self>) {
        METRICS.lane_wait.observe(std::mem::replace(&mut turn.since, Instant::now()).elapsed().as_secs_f64());
        turn.started_at = Some(message::now());
        tracing::debug!(seq = turn.id(), "a run started");
        let (id, by, cancel) = (turn.id(), turn.requester(&self.place, self.language()), CancellationToken::new());
        let steps = || self.context.lines.iter().filter(|line| line.turn == id);
        let may_have_draft = id < self.first_fresh && self.place.link.capabilities.streaming != Streaming::Blocks;
        let mut said: Vec<_> = steps().rev().take_while(|line| !self.place.ends_message_at(line)).collect();
        said.retain(|line| line.speaker == Speaker::Assistant && !line.text.is_empty());
        let overheard = self.memo.overheard.iter().filter(|(seq, _)| *seq < id && !turn.is_compaction());
        let assignment = Assignment {
            place: self.place.clone(),
            session: ctx.address(),
            turn: id,
            reply_to: turn.first().message.id.clone(),
            language: by.language,
            is_half_sent: self.half_sent == Some(id) || may_have_draft,
            said: said.iter().rev().map(|line| format!("{}\n\n", line.text)).collect(),
            cancel: cancel.clone(),
        };
        let request = Request {
            model: self.model(&by),
            thinking: self.thinking(&by),
            by: by.clone(),
            turn: id,
            job: turn.job.clone(),
            // A task or a job's run sees nothing of those before it.
            context: if self.place.to.channel == TASKS {
                store::Context { summary: None, lines: steps().cloned().collect() }
            } else {
                self.context.clone()
            },
            input: steps()
                .next()
                .is_none()
                .then(|| Input { overheard: overheard.map(|(_, text)| text.clone()).collect(), ..turn.input() }),
        };
        RunActor::launch(assignment, request);
        self.running = Some(Running { turn, by, unparked: None, _cancel: cancel.drop_guard() });
    }

    /// Comes after the turn's commit, so that the next turn's output follows this one's.
    pub(super) fn release_slot(&mut self) {
        self.supervisor.do_send(Release(self.place.key.clone(), self.turn_count()));
    }

    /// Only the sender's own messages join a run, since it has their rights and their memory.
    fn take_steering(&mut self) -> Option<Input> {
        let (steers, running) = (self.mode() == Mode::Steer, self.running.as_mut()?);
        let fits = |next: &Turn| {
            next.requester(&self.place, running.by.language).is_like(&running.by) && running.turn.has_room_for(next)
        };
        let is_due = |(place, next): (usize, &Turn)| {
            (next.is_steering || (steers && place == 0)) && !next.is_followup && fits(next)
        };
        let next = self.waiting.remove(self.waiting.iter().enumerate().position(is_due)?)?;
        let input = next.input();
        running.turn.absorb(next);
        self.recount();
        Some(input)
    }

    fn end(&mut self, report: Report, ctx: &mut Context<Self>) {
        let Some(Running { turn, by, .. }) = self.running.take() else { return };
        self.waiting.iter_mut().for_each(|waiting| waiting.is_followup = true);
        let (mut settlement, mut memo) = (Settlement::default(), self.memo.clone());
        let (outcome, detail, text) = match report {
            Report::Answered { answer, mut unsent, is_silent } => {
                if !turn.is_compaction() && !is_silent {
                    let is_news = answer.fallback != memo.fallback && by.agent.announce_fallback;
                    let fallback = answer.fallback.as_deref().filter(|_| is_news).map(notices::fallback);
                    unsent += (notices::unread(&answer.unread) + fallback.unwrap_or_default()).text(by.language);
                    (memo.fallback, settlement.said) = (answer.fallback, said(&turn, &by));
                }
                memo.overheard.retain(|(seq, _)| *seq > turn.id());
                settlement.transcript = answer.lines;
                (if is_silent { Outcome::Silent } else { Outcome::Answered }, None, unsent)
            }
            Report::Failed(error) => {
                // Its own words may be what the provider cannot take, and they must not fail the next turn too.
                let is_poison =
                    matches!(error, TurnError::Model(ModelError::Rejected(_) | ModelError::ContextOverflow(_)));
                settlement.hidden = is_poison.then_some(turn.id());
                settlement.transcript.extend(settlement.hidden.and_then(|turn| self.trace_of(turn)));
                let (outcome, words) = self.explain(&error, &by, &mut memo);
                (outcome, Some(error.to_string()), words.text(by.language).into())
            }
            Report::Crashed => {
                (Outcome::Failed, Some("its run panicked".into()), notices::CRASHED.text(by.language).into())
            }
        };
        METRICS.run.observe(turn.since.elapsed().as_secs_f64());
        tracing::debug!(seq = turn.id(), ?outcome, "a run ended");
        settlement.memo = (memo != self.memo).then_some(memo);
        // Even with no text it is sent, to take down the draft.
        settlement.outgoing = Some(Outgoing::of_turn(
            turn.id(),
            Purpose::Reply,
            text.trim_start_matches('\n').into(),
            turn.message_ids(),
        ));
        settlement.outcomes = turn.settle(outcome, detail).collect();
        self.commit(settlement, ctx, |this| {
            this.release_slot();
            this.place.services.runtime.refresh_memory();
        });
    }

    /// What is left of a hidden turn, so that its calls are not made again.
    fn trace_of(&self, turn: Seq) -> Option<Line> {
        let steps = self.context.lines.iter().filter(|line| line.turn == turn);
        let tools = steps.flat_map(Line::calls).map(|call| call.name.as_str()).collect::<Vec<_>>().join(", ");
        let text = format!("[A request that is left out here failed after these tools had run: {tools}.]");
        (!tools.is_empty()).then(|| Line::new(turn, Speaker::User, text, None))
    }

    /// A spent budget is told once a day.
    fn explain(&self, error: &TurnError, by: &Requester, memo: &mut Memo) -> (Outcome, Phrase) {
        match error {
            TurnError::PersonBudget | TurnError::GatewayBudget => {
                let notice = Some((self.place.services.runtime.today(), by.person()));
                let is_news = std::mem::replace(&mut memo.budget_notice, notice.clone()) != notice;
                (Outcome::Refused, if is_news { notices::failure(error) } else { Phrase::default() })
            }
            TurnError::NoSuchSkill | TurnError::Model(ModelError::ContextOverflow(_)) => {
                (Outcome::Refused, notices::failure(error))
            }
            _ => (Outcome::Failed, notices::failure(error)),
        }
    }
}

/// What a turn adds to its sender's memory.
fn said(turn: &Turn, by: &Requester) -> Option<(String, String)> {
    let typed = turn.messages().iter().filter(|accepted| accepted.message.task.is_none());
    let words = typed.flat_map(|accepted| {
        let spoken = accepted.message.attachments().filter_map(|media| media.transcript.as_deref());
        spoken.chain([accepted.message.content.as_str()]).filter(|words| !words.is_empty())
    });
    let words = words.collect::<Vec<_>>().join("\n");
    let is_worth_it = by.may_use("memory_search") && words.chars().nth(REMEMBERED_CHARS.start).is_some();
    is_worth_it.then(|| (by.person(), excerpt(&words, REMEMBERED_CHARS.end).into()))
}

impl Handler<Grant> for SessionActor {
    type Result = ();

    fn handle(&mut self, _: Grant, ctx: &mut Context<Self>) {
        if let Some(running) = &mut self.running {
            running.unparked.take().map(|run| run.send(()));
        } else if let Some(turn) = self.waiting.pop_front() {
            self.start_run(turn, ctx);
        } else {
            self.release_slot();
        }
    }
}

impl Handler<FromRun> for SessionActor {
    type Result = ();

    fn handle(&mut self, FromRun(turn, ask): FromRun, ctx: &mut Context<Self>) {
        let Some(running) = self.running.as_mut().filter(|running| running.turn.id() == turn) else { return };
        match ask {
            Ask::Record(transcript, done) => {
                let under_way = running.turn.messages().iter().map(|accepted| accepted.seq).collect();
                self.commit(Settlement { transcript, under_way, ..Settlement::default() }, ctx, move |_| {
                    _ = done.send(())
                });
            }
            Ask::Compacted(from, summary) => {
                self.commit(Settlement { context_from: Some((from, summary)), ..Settlement::default() }, ctx, |_| ())
            }
            Ask::Steering(answer) => _ = self.take_steering().map(|input| answer.send(input)),
            Ask::Amend(seq, message) => {
                running.turn.amend(seq, &message);
                self.place.services.store.amend(seq, message);
            }
            Ask::Park => self.supervisor.do_send(Park(self.place.key.clone())),
            Ask::Unpark(run) => {
                running.unparked = Some(run);
                self.supervisor.do_send(Unpark(self.place.key.clone(), self.turn_count()));
            }
            Ask::End(report) => self.end(report, ctx),
        }
    }
}
