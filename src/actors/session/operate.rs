//! What the operator can do to a session from outside its chat.

use actix::prelude::*;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{SessionActor, queue::Cancelled, turn::Turn};
use crate::{actors::one_way, message::Seq, store::Overrides};

pub enum Operation {
    Inspect,
    Configure(Overrides),
    StopRun,
    /// Cancels one waiting turn, or all of them.
    Dequeue(Option<Seq>),
    Reset {
        erases: bool,
    },
}

/// Answered once its effects are on disk.
pub struct Operate(pub Operation, pub oneshot::Sender<Value>);

one_way!(Operate);

impl Handler<Operate> for SessionActor {
    type Result = ();

    fn handle(&mut self, Operate(operation, answer): Operate, ctx: &mut Context<Self>) {
        let running = self.running.as_ref().map(|running| running.turn.id());
        let mut cancelled = match &operation {
            Operation::Inspect => {
                let describe = |turn: &Turn| {
                    let messages: Vec<_> = turn.messages().iter().map(|accepted| &accepted.message).collect();
                    json!({"turn": turn.id(), "isRunning": Some(turn.id()) == running, "messages": messages})
                };
                return answer.send(self.all_turns().map(describe).collect()).unwrap_or_default();
            }
            Operation::Configure(_) => Cancelled::default(),
            Operation::StopRun => self.cancel(|turn| Some(turn.id()) == running),
            Operation::Dequeue(only) => {
                self.cancel(|turn| Some(turn.id()) != running && only.is_none_or(|only| only == turn.id()))
            }
            Operation::Reset { .. } => self.cancel(|_| true),
        };
        match operation {
            Operation::Configure(overrides) => {
                (cancelled.settlement.overrides, self.overrides) = (Some(overrides.clone()), overrides)
            }
            Operation::Reset { erases } => {
                (cancelled.settlement.context_from, cancelled.settlement.wiped) = (Some((self.seen + 1, None)), erases)
            }
            _ => {}
        }
        let result = json!({"cancelled": cancelled.turns.len()});
        self.commit_cancelled(cancelled, "the operator cancelled it", ctx);
        // The store keeps its order, so this ends after that commit.
        let stored = self.place.services.store.barrier();
        actix::spawn(async move { stored.await.map(|()| answer.send(result)) });
    }
}
