//! Shows one reply while it is being written, in the best way that its channel can.

mod flow;

use std::{sync::Arc, time::Instant};

use actix::prelude::*;

use self::flow::{Flow, Output};
use super::{
    channel::Revise,
    one_way,
    run::{Assignment, Ending},
    session::Report,
};
use crate::{
    agent::{Answer, TurnError},
    channels::Change,
    store::{Outgoing, Purpose},
};

pub struct StreamActor {
    assignment: Arc<Assignment>,
    flow: Flow,
    /// When the earliest timer that is set will fire.
    timer: Option<Instant>,
}

pub struct Write(pub Change);

/// A step of the turn is over, and its text stays whatever comes next.
pub struct Seal {
    pub ends_message: bool,
}

pub struct Finish(pub Result<Answer, TurnError>, pub Ending);

one_way!(Write, Seal, Finish);

impl StreamActor {
    pub fn new(assignment: Arc<Assignment>) -> Self {
        let (streaming, settings) =
            (assignment.place.link.capabilities.streaming, assignment.place.services.config.streaming);
        Self {
            flow: Flow::new(
                streaming,
                settings,
                assignment.language,
                assignment.is_half_sent,
                &assignment.said,
                Instant::now(),
            ),
            assignment,
            timer: None,
        }
    }

    fn advance(&mut self, ctx: &mut Context<Self>) {
        let now = Instant::now();
        self.timer.take_if(|timer| *timer <= now);
        while let Some(output) = self.flow.next(now) {
            self.send(output);
        }
        if let Some(due) = self.flow.due().filter(|due| self.timer.is_none_or(|timer| *due < timer)) {
            self.timer = Some(due);
            ctx.run_later(due - now, Self::advance);
        }
    }

    fn send(&self, output: Output) {
        let Assignment { place, turn, reply_to, cancel, .. } = &*self.assignment;
        match output {
            _ if cancel.is_cancelled() => {}
            Output::Change(change) => {
                place.link.tell(Revise { to: place.to.clone(), turn: *turn, reply_to: reply_to.clone(), change });
            }
            Output::Block(text) => {
                tracing::debug!(seq = *turn, bytes = text.len(), "a block was cut");
                let block = Outgoing::of_turn(*turn, Purpose::Block, text, vec![reply_to.clone()]);
                place.services.store.enqueue_block((*place.to).clone(), block);
            }
        }
    }
}

impl Actor for StreamActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.assignment.stop_when_cancelled(self, ctx);
    }
}

impl Handler<Write> for StreamActor {
    type Result = ();

    fn handle(&mut self, Write(change): Write, ctx: &mut Context<Self>) {
        self.flow.write(change);
        self.advance(ctx);
    }
}

impl Handler<Seal> for StreamActor {
    type Result = ();

    fn handle(&mut self, Seal { ends_message }: Seal, _: &mut Context<Self>) {
        if let Some(block) = if ends_message { Some(self.flow.end_message()) } else { self.flow.seal() } {
            self.send(block);
        }
    }
}

impl Handler<Finish> for StreamActor {
    type Result = ();

    fn handle(&mut self, Finish(result, mut ending): Finish, ctx: &mut Context<Self>) {
        tracing::debug!(seq = self.assignment.turn, "a reply's stream has ended");
        ending.report = match result {
            Ok(answer) => Report::Answered {
                is_silent: self.flow.is_silent() && answer.unread.is_empty(),
                unsent: self.flow.finish(answer.is_cut_off),
                answer,
            },
            Err(error) => Report::Failed(error),
        };
        ctx.stop();
    }
}
