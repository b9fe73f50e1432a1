//! Routes messages to sessions, shares out runs among them, and rebuilds a dead one from the store.

mod control;
mod housekeeping;
mod lanes;

use std::{collections::HashMap, convert::Infallible, sync::Arc};

use actix::prelude::*;
pub use control::*;
pub use housekeeping::EraseFiles;
pub use lanes::{Bid, LaneStatus, Refusal, Slot, Verdict};
use tokio::sync::{mpsc, oneshot};

use self::lanes::Lanes;
use super::{OnExit, Pipeline, Services, notices, one_way, session, session::SessionActor, upkeep::REBUILD_BACKOFF};
use crate::{
    config::Policy,
    message::{Destination, Seq, SessionKey},
    net::Backoff,
    store::Accepted,
};

/// After this many deaths with no turn finished between them, a session gives up on its oldest.
const MAX_DEATHS: u32 = 3;

pub struct SupervisorActor {
    pipeline: Pipeline,
    services: Arc<Services>,
    /// Counts the sessions started, to tell each from its successor.
    started: usize,
    sessions: HashMap<SessionKey, Registration>,
    lanes: Lanes,
    /// The runs without a session that are in line for a slot.
    borrowers: HashMap<SessionKey, oneshot::Sender<()>>,
    /// Each session has a copy, so that the last to go can be waited for.
    alive: mpsc::Sender<Infallible>,
}

struct Registration {
    to: Arc<Destination>,
    address: Addr<SessionActor>,
    generation: usize,
    last_forwarded: Seq,
    /// An operation has been forwarded since it last asked to retire.
    was_operated: bool,
    deaths: u32,
    backoff: Backoff,
}

/// No session outlives its place in the registry, nor therefore the supervisor.
impl Drop for Registration {
    fn drop(&mut self) {
        self.address.do_send(session::Stop);
    }
}

/// A stored message, on its way to its session.
pub struct Dispatch(pub Accepted);

#[derive(Message)]
#[rtype(result = "Verdict")]
pub struct Offer(pub SessionKey, pub Bid);

/// A session has fewer turns than it had.
pub struct Recount(pub SessionKey, pub usize);

/// A session's turn is over. It gives back its slot, and has this many turns left.
pub struct Release(pub SessionKey, pub usize);

/// A session's turn is waiting for a person, and needs no slot until it says so.
pub struct Park(pub SessionKey);

/// That turn can go on, and its session has this many in all.
pub struct Unpark(pub SessionKey, pub usize);

/// A run that has no session asks for a slot, or for its own back. The answer is dropped if there is no room to wait.
pub struct Borrow(pub SessionKey, pub oneshot::Sender<()>);

/// An idle session asks to leave memory, having seen its messages up to this one.
pub struct Retire(pub SessionKey, pub Seq);

struct SessionExited(SessionKey, usize);

one_way!(Dispatch, Recount, Release, Park, Unpark, Borrow, Retire, SessionExited);

impl SupervisorActor {
    pub fn new(pipeline: Pipeline, alive: mpsc::Sender<Infallible>) -> Self {
        let services = pipeline.services();
        let mut lanes = Lanes::new(services.config.queue);
        lanes.is_paused = pipeline.is_paused();
        Self { pipeline, services, started: 0, sessions: HashMap::new(), lanes, borrowers: HashMap::new(), alive }
    }

    /// A new session finds its open messages in the store, so starting it is all that resuming takes.
    /// `woken_by` is the message that it is started for, if there is one.
    fn start_session(
        &mut self,
        key: &SessionKey,
        to: Arc<Destination>,
        woken_by: Option<Seq>,
        ctx: &mut Context<Self>,
    ) -> Option<&mut Registration> {
        let link = self.services.channels.get(&to.channel).filter(|_| !self.pipeline.is_closing())?.clone();
        self.started += 1;
        let (generation, alive) = (self.started, self.alive.clone());
        let (supervisor, exited) = (ctx.address(), SessionExited(key.clone(), generation));
        let on_exit = OnExit::new(move || {
            supervisor.do_send(exited);
            drop(alive);
        });
        let place = session::Place { key: key.clone(), to: to.clone(), link, services: self.services.clone() };
        let (supervisor, first_fresh) = (ctx.address(), woken_by.unwrap_or(Seq::MAX));
        let address = SessionActor::start_in_arbiter(self.pipeline.next_arbiter(), move |_| {
            SessionActor::new(place, supervisor, first_fresh, on_exit)
        });
        let (deaths, backoff) = self.sessions.get(key).map_or((0, REBUILD_BACKOFF), |dead| (dead.deaths, dead.backoff));
        let registration =
            Registration { to, address, generation, last_forwarded: 0, was_operated: false, deaths, backoff };
        Some(self.sessions.entry(key.clone()).insert_entry(registration).into_mut())
    }

    fn session(
        &mut self,
        to: Destination,
        woken_by: Option<Seq>,
        ctx: &mut Context<Self>,
    ) -> Option<&mut Registration> {
        let key = SessionKey::of(&to);
        if self.sessions.contains_key(&key) {
            self.sessions.get_mut(&key)
        } else {
            self.start_session(&key, to.into(), woken_by, ctx)
        }
    }

    fn release(&mut self, key: &SessionKey, turns_left: usize) {
        self.lanes.release(key, turns_left);
        self.fill_slots();
    }

    fn fill_slots(&mut self) {
        while let Some(next) = self.lanes.grant() {
            self.sessions.get(&next).inspect(|session| session.address.do_send(session::Grant));
            self.borrowers.remove(&next).map(|run| run.send(()));
        }
    }

    /// Starts the sessions that have open messages.
    fn resume(&mut self, ctx: &mut Context<Self>) {
        ctx.spawn(self.services.store.unfinished_chats().into_actor(self).map(|chats, this, ctx| {
            for to in chats.unwrap_or_default() {
                this.session(to, None, ctx);
            }
        }));
    }
}

impl Actor for SupervisorActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.resume(ctx);
        self.keep_house(ctx);
    }
}

impl Handler<Dispatch> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, Dispatch(accepted): Dispatch, ctx: &mut Context<Self>) {
        if let Some(session) = self.session(accepted.message.destination(), Some(accepted.seq), ctx) {
            session.last_forwarded = accepted.seq;
            session.address.do_send(session::Receive(accepted));
        }
    }
}

impl Handler<Offer> for SupervisorActor {
    type Result = MessageResult<Offer>;

    fn handle(&mut self, Offer(key, bid): Offer, _: &mut Context<Self>) -> Self::Result {
        let verdict = self.lanes.offer(&key, bid);
        tracing::debug!(session = %key, ahead = bid.ahead, ?verdict, "a turn was offered");
        MessageResult(verdict)
    }
}

impl Handler<Recount> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, Recount(key, turns): Recount, _: &mut Context<Self>) {
        self.lanes.recount(&key, turns);
    }
}

impl Handler<Release> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, Release(key, turns_left): Release, _: &mut Context<Self>) {
        if let Some(session) = self.sessions.get_mut(&key) {
            (session.deaths, session.backoff) = (0, REBUILD_BACKOFF);
        }
        self.borrowers.remove(&key);
        self.release(&key, turns_left);
    }
}

impl Handler<Unpark> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, Unpark(key, turns): Unpark, _: &mut Context<Self>) {
        self.release(&key, turns);
    }
}

impl Handler<Borrow> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, Borrow(key, granted): Borrow, _: &mut Context<Self>) {
        let bid = Bid { ahead: 0, policy: Policy::Enqueue, can_merge: false, is_promised: self.lanes.contains(&key) };
        self.lanes.release(&key, 0);
        match self.lanes.offer(&key, bid) {
            Verdict::Run => _ = granted.send(()),
            Verdict::Wait => _ = self.borrowers.insert(key, granted),
            _ => {}
        }
    }
}

impl Handler<Park> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, Park(key): Park, _: &mut Context<Self>) {
        self.lanes.park(&key);
        self.fill_slots();
    }
}

impl Handler<Retire> for SupervisorActor {
    type Result = ();

    /// A stopping actor drops its mail, so a session stays while a message or a grant may be on its way to it.
    fn handle(&mut self, Retire(key, seen): Retire, _: &mut Context<Self>) {
        if !self.lanes.contains(&key)
            && self
                .sessions
                .get_mut(&key)
                .is_some_and(|session| !std::mem::take(&mut session.was_operated) && session.last_forwarded <= seen)
        {
            self.sessions.remove(&key);
        }
    }
}

impl Handler<SessionExited> for SupervisorActor {
    type Result = ();

    fn handle(&mut self, SessionExited(key, generation): SessionExited, ctx: &mut Context<Self>) {
        let Some(dead) = self.sessions.get_mut(&key).filter(|session| session.generation == generation) else { return };
        dead.deaths += 1;
        let (to, pause) = (dead.to.clone(), dead.backoff.pause());
        if dead.deaths % MAX_DEATHS == 0 {
            let configured = self.services.config.language_in(&to.channel);
            self.services.store.fail_oldest(to.clone(), "its session kept dying", notices::CRASHED, configured);
        }
        tracing::error!(%key, "a session died and will be rebuilt");
        self.release(&key, 0);
        ctx.run_later(pause, move |this, ctx| {
            // With its channel gone it cannot be started, and must not stand in the way if the channel comes back.
            if this.start_session(&key, to, None, ctx).is_none() {
                this.sessions.remove(&key);
            }
        });
    }
}
