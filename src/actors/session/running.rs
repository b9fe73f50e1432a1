//! Starts a turn's run, and commits how it ended.

use actix::prelude::*;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{SessionActor, turn::Turn};
use crate::{
    actors::{
        notices, one_way,
        run::{Assignment, RunActor},
        supervisor::Release,
    },
    agent::{ModelError, Request},
    channels::Streaming,
    config::Mode,
    message::{self, Outcome, Seq},
    store::{Line, Outgoing, Purpose, Settlement, Speaker, Usage},
};

pub struct Running {
    pub turn: Turn,
    /// What the model was given, which is what the transcript will keep.
    input: Vec<Line>,
    /// Stops the run and its stream, also when the session itself dies.
    _cancel: DropGuard,
}

/// The supervisor has given this session a slot.
pub struct Grant;

/// A run asks for the next waiting message, in `steer` mode.
#[derive(Message)]
#[rtype(result = "Option<Line>")]
pub struct TakeSteering(pub Seq);

pub struct TurnEnded {
    pub turn: Seq,
    pub report: Report,
    pub usage: Usage,
}

#[derive(Default)]
pub enum Report {
    /// `unsent` is what the chat has yet to be sent of `text`.
    Answered {
        text: String,
        unsent: String,
    },
    Failed(ModelError),
    #[default]
    Crashed,
}

one_way!(Grant, TurnEnded);

impl SessionActor {
    pub(super) fn start_run(&mut self, turn: Turn, ctx: &mut Context<Self>) {
        let (input, cancel) = (vec![turn.line()], CancellationToken::new());
        let (model, thinking, history) = (self.model(), self.thinking(), self.history.lines().to_vec());
        let may_have_draft =
            turn.id() < self.first_fresh && self.place.link.capabilities.streaming != Streaming::Blocks;
        let assignment = Assignment {
            place: self.place.clone(),
            session: ctx.address(),
            turn: turn.id(),
            reply_to: turn.first().message.id.clone(),
            is_half_sent: self.half_sent == Some(turn.id()) || may_have_draft,
            is_steerable: self.mode() == Mode::Steer,
            cancel: cancel.clone(),
        };
        RunActor::launch(assignment, Request { model, thinking, history, input: input.clone() });
        self.running = Some(Running { turn, input, _cancel: cancel.drop_guard() });
    }

    /// Comes after the turn's commit, so that the next turn's output follows this one's.
    pub(super) fn release_slot(&mut self) {
        self.supervisor.do_send(Release(self.place.key.clone(), self.turn_count()));
    }
}

impl Handler<Grant> for SessionActor {
    type Result = ();

    fn handle(&mut self, _: Grant, ctx: &mut Context<Self>) {
        match self.waiting.pop_front() {
            Some(turn) => self.start_run(turn, ctx),
            None => self.release_slot(),
        }
    }
}

impl Handler<TakeSteering> for SessionActor {
    type Result = Option<Line>;

    fn handle(&mut self, TakeSteering(turn): TakeSteering, _: &mut Context<Self>) -> Option<Line> {
        let running = self.running.as_mut().filter(|running| running.turn.id() == turn)?;
        let next = self.waiting.pop_front_if(|next| !next.is_followup && running.turn.has_room_for(next))?;
        let line = next.line();
        running.input.push(line.clone());
        running.turn.absorb(next);
        self.recount();
        Some(line)
    }
}

impl Handler<TurnEnded> for SessionActor {
    type Result = ();

    fn handle(&mut self, TurnEnded { turn: id, report, usage }: TurnEnded, ctx: &mut Context<Self>) {
        let Some(Running { turn, mut input, .. }) = self.running.take_if(|running| running.turn.id() == id) else {
            return;
        };
        self.waiting.iter_mut().for_each(|waiting| waiting.is_followup = true);
        // A failed turn stays out of the transcript, in case its own words are what the provider cannot take.
        let (outcome, detail, text, transcript) = match report {
            Report::Answered { text, unsent } => {
                input.push(Line { speaker: Speaker::Assistant, text: text.into(), at: message::now() });
                (Outcome::Answered, None, unsent, input)
            }
            Report::Failed(error) => (Outcome::Failed, Some(error.to_string()), notices::failure(&error), Vec::new()),
            Report::Crashed => (Outcome::Failed, Some("its run panicked".into()), notices::CRASHED.into(), Vec::new()),
        };
        tracing::debug!(session = %self.place.key, ?outcome, "a turn ended");
        let outgoing = Some(Outgoing { text, purpose: Purpose::Reply, turn: Some(id), reply_to: turn.message_ids() });
        let outcomes = turn.settle(outcome, detail).collect();
        self.commit(
            Settlement { outcomes, transcript, usage, outgoing, ..Settlement::default() },
            ctx,
            Self::release_slot,
        );
    }
}
