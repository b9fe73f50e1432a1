//! What the rest of the gateway asks of the supervisor.

use std::sync::Arc;

use actix::prelude::*;
use serde::Serialize;

use super::{LaneStatus, SupervisorActor};
use crate::{
    actors::{Services, one_way, session},
    message::Destination,
};

#[derive(Message)]
#[rtype(result = "Load")]
pub struct ReportLoad;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    pub active_sessions: usize,
    pub running_turns: usize,
    pub waiting_turns: usize,
    pub max_concurrent: usize,
    pub is_paused: bool,
}

pub struct Reconfigure(pub Arc<Services>);

/// Channels have been opened, whose chats may have messages waiting.
pub struct Resume;

pub struct Close;

#[derive(Message)]
#[rtype(result = "Vec<LaneStatus>")]
pub struct ReportLanes;

/// The pipeline has been paused, or is no longer.
pub struct Pause;

/// For a session, which is started if need be.
pub struct Forward(pub Destination, pub session::Operate);

one_way!(Reconfigure, Resume, Close, Pause, Forward);

impl Handler<ReportLanes> for SupervisorActor {
    type Result = Vec<LaneStatus>;

    fn handle(&mut self, _: ReportLanes, _: &mut Context<Self>) -> Self::Result {
        self.lanes.status()
    }
}

impl Handler<Pause> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, _: Pause, _: &mut Context<Self>) {
        self.lanes.is_paused = self.pipeline.is_paused();
        self.fill_slots();
    }
}

impl Handler<Forward> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, Forward(to, operation): Forward, ctx: &mut Context<Self>) {
        if let Some(session) = self.session(to, None, ctx) {
            session.was_operated = true;
            session.address.do_send(operation);
        }
    }
}

impl Handler<Reconfigure> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, Reconfigure(services): Reconfigure, _: &mut Context<Self>) {
        self.sessions.values().for_each(|session| session.address.do_send(session::Reconfigure(services.clone())));
        (self.lanes.settings, self.services) = (services.config.queue, services);
        self.fill_slots();
    }
}

impl Handler<Resume> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, _: Resume, ctx: &mut Context<Self>) {
        self.resume(ctx);
    }
}

impl Handler<ReportLoad> for SupervisorActor {
    type Result = MessageResult<ReportLoad>;

    fn handle(&mut self, _: ReportLoad, _: &mut Context<Self>) -> Self::Result {
        let (running_turns, waiting_turns) = (self.lanes.running(), self.lanes.waiting());
        let (max_concurrent, is_paused) = (self.lanes.settings.max_concurrent.get(), self.lanes.is_paused);
        MessageResult(Load {
            active_sessions: self.sessions.len(),
            running_turns,
            waiting_turns,
            max_concurrent,
            is_paused,
        })
    }
}

impl Handler<Close> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, _: Close, _: &mut Context<Self>) {
        self.sessions.clear();
    }
}
