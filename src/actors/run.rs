//! One turn's work: it shows typing, asks the model, and feeds the reply's stream.

use std::{sync::Arc, time::Duration};

use actix::prelude::*;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{
    channel::Typing,
    session::{Place, Report, SessionActor, TakeSteering, TurnEnded},
    stream::{Finish, StreamActor, Write},
};
use crate::{
    agent::{self, Observer, Request},
    channels::Change,
    message::Seq,
    store::{Line, Usage},
};

/// Platforms show typing for five seconds or more.
const TYPING_EVERY: Duration = Duration::from_secs(4);

/// What a run and its stream are to do. They live on their session's arbiter, so once the session has cancelled
/// them, their check of `cancel` cannot come too early.
pub struct Assignment {
    pub place: Place,
    pub session: Addr<SessionActor>,
    pub turn: Seq,
    pub reply_to: String,
    pub is_half_sent: bool,
    pub is_steerable: bool,
    pub cancel: CancellationToken,
}

impl Assignment {
    pub fn stop_when_cancelled<A: Actor<Context = Context<A>>>(&self, actor: &A, ctx: &mut Context<A>) {
        ctx.spawn(self.cancel.clone().cancelled_owned().into_actor(actor).map(|(), _, ctx| ctx.stop()));
    }
}

/// The duty to tell the session how the turn ended. It passes from the run to the stream, and does so when it is
/// dropped, so a panic in either still ends the turn.
pub struct Ending {
    assignment: Arc<Assignment>,
    usage: Usage,
    pub report: Report,
}

impl Drop for Ending {
    fn drop(&mut self) {
        let Assignment { session, turn, .. } = &*self.assignment;
        session.do_send(TurnEnded { turn: *turn, report: std::mem::take(&mut self.report), usage: self.usage });
    }
}

pub struct RunActor(Arc<Assignment>);

impl RunActor {
    pub fn launch(assignment: Assignment, request: Request) {
        let assignment = Arc::new(assignment);
        let Place { key, services, link, .. } = &assignment.place;
        let (config, span) = (services.config.clone(), tracing::warn_span!("turn", session = %key));
        let typing_from = link.capabilities.typing.then_some(config.streaming.delay.0);
        let ending = Ending { assignment: assignment.clone(), usage: Usage::default(), report: Report::Crashed };
        let mut relay = Relay { stream: StreamActor::new(assignment.clone()).start(), ending };
        let work = async move {
            let result = agent::answer(config, request, &mut relay).await;
            relay.stream.do_send(Finish(result, relay.ending));
        };
        Self::create(|ctx| {
            let this = Self(assignment);
            this.0.stop_when_cancelled(&this, ctx);
            ctx.spawn(work.instrument(span).into_actor(&this).map(|(), _, ctx| ctx.stop()));
            typing_from.map(|delay| ctx.run_later(delay, Self::show_typing));
            this
        });
    }

    fn show_typing(&mut self, ctx: &mut Context<Self>) {
        let Assignment { place, turn, .. } = &*self.0;
        place.link.tell(Typing { to: place.to.clone(), turn: *turn });
        ctx.run_later(TYPING_EVERY, Self::show_typing);
    }
}

impl Actor for RunActor {
    type Context = Context<Self>;
}

struct Relay {
    stream: Addr<StreamActor>,
    ending: Ending,
}

impl Observer for Relay {
    fn text(&mut self, text: &str) {
        self.stream.do_send(Write(Change::Append(text.into())));
    }

    fn restart(&mut self) {
        self.stream.do_send(Write(Change::Restart));
    }

    fn spent(&mut self, usage: Usage) {
        self.ending.usage += usage;
    }

    async fn steering(&mut self) -> Option<Line> {
        let Assignment { session, turn, is_steerable: true, .. } = &*self.ending.assignment else { return None };
        session.send(TakeSteering(*turn)).await.ok()?
    }
}
