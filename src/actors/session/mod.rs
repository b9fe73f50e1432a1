//! One conversation: its settings, its only queue, and the order of its turns.
//!
//! A message passes through `screen`, `commands`, `gather`, `queue` and `running`, in that order.

mod commands;
mod gather;
mod operate;
mod queue;
mod running;
mod screen;
mod turn;

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use actix::prelude::*;
pub use commands::{is_built_in_command, menu};
pub use operate::{Operate, Operation};
pub use running::{Ask, FromRun, Grant, Report};

use self::{
    gather::{Gathered, Gatherer, Hints},
    queue::Refused,
    running::Running,
    turn::Turn,
};
use super::{
    Link, OnExit, Services, one_way,
    supervisor::{Retire, SupervisorActor},
};
use crate::{
    agent::{self, Requester},
    channels::Streaming,
    config::{Mode, Policy, Thinking},
    message::{Destination, Outcome, Seq, SessionKey, TASKS, Task},
    store::{self, Accepted, Memo, Overrides, SessionState, Settlement},
    words::{Choice, Clues, Language},
};

/// A session that has had nothing to do for this long leaves memory. Loading it again takes one query.
const LINGER: Duration = Duration::from_secs(5);

/// Which conversation this is, and how to reach what it works with.
#[derive(Clone)]
pub struct Place {
    pub key: SessionKey,
    pub to: Arc<Destination>,
    pub link: Arc<Link>,
    pub services: Arc<Services>,
}

impl Place {
    /// Whether the reply so far must become a message of its own at this step, to stand above what the step sends.
    /// Blocks and tokens are in order as they are, and a task's reply is one report.
    pub fn ends_message_at(&self, step: &store::Line) -> bool {
        matches!(self.link.capabilities.streaming, Streaming::Edits | Streaming::Whole)
            && self.to.channel != TASKS
            && agent::sends_here(step)
    }
}

pub struct SessionActor {
    place: Place,
    supervisor: Addr<SupervisorActor>,
    overrides: Overrides,
    memo: Memo,
    /// Ahead of the memo's until the next commit.
    clues: Clues,
    context: store::Context,
    /// The newest message that this session knows of.
    seen: Seq,
    /// Messages before this one were taken before the session was started, and are not refused now.
    first_fresh: Seq,
    /// The turn that had sent part of its reply before this session was started.
    half_sent: Option<Seq>,
    /// Messages that wait for a hook or a command before them to get its answer.
    arrived: VecDeque<Accepted>,
    is_looking: bool,
    gatherer: Gatherer,
    /// Turns that have yet to be offered to the supervisor.
    gathered: VecDeque<Turn>,
    /// A turn is with the supervisor for its verdict.
    is_offering: bool,
    waiting: VecDeque<Turn>,
    running: Option<Running>,
    refused: Option<Refused>,
    timer: Option<SpawnHandle>,
    was_active: bool,
    _on_exit: OnExit,
}

pub struct Receive(pub Accepted);

pub struct Reconfigure(pub Arc<Services>);

pub struct Stop;

one_way!(Receive, Reconfigure, Stop);

impl SessionActor {
    pub fn new(place: Place, supervisor: Addr<SupervisorActor>, first_fresh: Seq, on_exit: OnExit) -> Self {
        Self {
            gatherer: Gatherer::new(place.services.config.queue),
            place,
            supervisor,
            overrides: Overrides::default(),
            memo: Memo::default(),
            clues: Clues::default(),
            context: store::Context::default(),
            seen: 0,
            first_fresh,
            half_sent: None,
            arrived: VecDeque::new(),
            is_looking: false,
            gathered: VecDeque::new(),
            is_offering: false,
            waiting: VecDeque::new(),
            running: None,
            refused: None,
            timer: None,
            was_active: true,
            _on_exit: on_exit,
        }
    }

    fn restore(&mut self, state: SessionState, ctx: &mut Context<Self>) {
        (self.overrides, self.memo, self.context) = (state.overrides, state.memo, state.context);
        (self.half_sent, self.seen, self.clues) = (state.half_sent, state.up_to, state.clues);
        self.first_fresh = self.first_fresh.min(state.up_to + 1);
        // A turn that had written some of its steps carries on with the same messages.
        let (under_way, open): (Vec<_>, Vec<_>) = state.open.into_iter().partition(|accepted| accepted.turn.is_some());
        self.gathered.extend(under_way.into_iter().map(|accepted| Turn::new(accepted, true)).reduce(
            |mut turn, next| {
                turn.absorb(next);
                turn
            },
        ));
        self.arrived = open.into();
        self.advance(ctx);
    }

    fn take_in(&mut self, accepted: Accepted, ctx: &mut Context<Self>) {
        let is_promised = accepted.seq < self.first_fresh;
        tracing::debug!(seq = accepted.seq, session = %self.place.key, id = accepted.message.id, "a message arrived");
        self.clues = self.clues.after(&accepted.message);
        if let Some(command) = self.command_in(&accepted.message) {
            return self.run_command(command, Turn::new(accepted, is_promised), ctx);
        }
        if accepted.message.task == Some(Task::Stop) {
            let mut cancelled = self.cancel(|_| true);
            cancelled.settlement.outcomes.extend(Turn::new(accepted, true).settle(Outcome::Silent, None));
            return self.commit_cancelled(cancelled, "it was stopped by a command", ctx);
        }
        if accepted.message.task.is_some() {
            return self.gatherer.push_whole(Turn::new(accepted, true), Instant::now());
        }
        let capabilities = &self.place.link.capabilities;
        // Apps cut a paste at a space or a line break somewhat before the limit.
        let is_near = |limit: usize| capabilities.format.unit.measure(&accepted.message.content) >= limit / 10 * 9;
        let hints = Hints {
            may_continue: capabilities.cuts_pastes_at.is_some_and(is_near),
            collects: self.mode() == Mode::Collect,
        };
        if let Some(overheard) = self.gatherer.push(Turn::new(accepted, is_promised), hints, Instant::now()) {
            self.sort(overheard, ctx);
        }
    }

    fn sort(&mut self, gathered: Gathered, ctx: &mut Context<Self>) {
        match gathered {
            Gathered::ForBot(turn) => self.gathered.push_back(turn),
            Gathered::Overheard(turn) => {
                let mut memo = self.memo.clone();
                memo.overheard
                    .extend(turn.messages().iter().map(|heard| (heard.seq, agent::overheard(&heard.message))));
                memo.overheard.drain(..memo.overheard.len().saturating_sub(self.place.link.context_messages));
                let outcomes = turn.settle(Outcome::Silent, Some("it was not addressed to the bot".into())).collect();
                self.commit(Settlement { outcomes, memo: Some(memo), ..Settlement::default() }, ctx, |_| ());
            }
        }
    }

    /// Does whatever has fallen due, and sets the timer for what is next.
    fn advance(&mut self, ctx: &mut Context<Self>) {
        while !self.is_looking
            && let Some(accepted) = self.arrived.pop_front()
        {
            self.screen(accepted, ctx);
        }
        let now = Instant::now();
        while let Some(gathered) = self.gatherer.pop(now) {
            self.sort(gathered, ctx);
        }
        if self.refused.as_ref().is_some_and(|refused| refused.window.closes <= now) {
            self.tell_refused(ctx);
        }
        self.timer.take().map(|timer| ctx.cancel_future(timer));
        let deadlines = [self.gatherer.deadline(), self.refused.as_ref().map(|refused| refused.window.closes)];
        self.timer = deadlines.into_iter().flatten().min().map(|due| ctx.run_later(due - now, Self::advance));
        self.offer_next(ctx);
    }

    /// Stores a settlement, then calls `then`. If it cannot be stored, the session is rebuilt from what was.
    fn commit(&mut self, mut settlement: Settlement, ctx: &mut Context<Self>, then: impl FnOnce(&mut Self) + 'static) {
        self.was_active = true;
        if let Some((from, summary)) = &settlement.context_from {
            self.context.lines.retain(|line| line.turn >= *from);
            self.context.summary.clone_from(summary);
            settlement.memo.get_or_insert_with(|| self.memo.clone()).overheard.retain(|(seq, _)| seq >= from);
        }
        if self.clues != self.memo.clues {
            settlement.memo.get_or_insert_with(|| self.memo.clone()).clues = self.clues;
        }
        settlement.hidden.inspect(|hidden| self.context.lines.retain(|line| line.turn != *hidden));
        self.context.lines.extend(settlement.transcript.iter().cloned());
        settlement.memo.as_ref().inspect(|memo| self.memo.clone_from(memo));
        let stored = self.place.services.store.settle(self.place.to.clone(), settlement);
        ctx.spawn(
            stored.into_actor(self).map(move |stored, this, ctx| if stored.is_ok() { then(this) } else { ctx.stop() }),
        );
    }

    fn retire_if_idle(&mut self, _: &mut Context<Self>) {
        let is_busy = self.turn_count() > 0 || self.timer.is_some() || self.is_looking;
        if !std::mem::take(&mut self.was_active) && !is_busy {
            self.supervisor.do_send(Retire(self.place.key.clone(), self.seen));
        }
    }

    fn turn_count(&self) -> usize {
        usize::from(self.running.is_some()) + self.waiting.len() + usize::from(self.is_offering)
    }

    /// A choice whose provider has left the configuration gives way to the default.
    fn model(&self, by: &Requester) -> String {
        let chosen =
            self.overrides.model.as_deref().and_then(|model| self.place.services.config.models.resolve(model).ok());
        let for_chore = by
            .agent
            .chore_model
            .clone()
            .filter(|_| matches!(by.message.task, Some(Task::For(_) | Task::Job { is_chore: true, .. })));
        chosen.or(for_chore).unwrap_or_else(|| by.agent.model.clone())
    }

    fn thinking(&self, by: &Requester) -> Thinking {
        self.overrides.thinking.unwrap_or(by.agent.thinking)
    }

    fn language_choice(&self) -> Choice {
        self.overrides.language.unwrap_or_else(|| self.place.services.config.language_in(&self.place.to.channel))
    }

    fn language(&self) -> Language {
        self.clues.language(self.language_choice())
    }

    fn policy(&self) -> Policy {
        self.overrides.policy.unwrap_or(self.place.services.config.queue.policy)
    }

    fn mode(&self) -> Mode {
        self.overrides.mode.unwrap_or(self.place.services.config.queue.mode)
    }
}

impl Actor for SessionActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let Place { to, services, .. } = &self.place;
        let load = services.store.load_session(to.clone(), services.runtime.most_context());
        ctx.wait(load.into_actor(self).map(|state, this, ctx| match state {
            Ok(state) => this.restore(state, ctx),
            Err(_) => ctx.stop(),
        }));
        ctx.run_interval(LINGER, Self::retire_if_idle);
    }
}

impl Handler<Receive> for SessionActor {
    type Result = ();

    fn handle(&mut self, Receive(accepted): Receive, ctx: &mut Context<Self>) {
        // One that was stored before the session loaded has come with the load.
        if accepted.seq > self.seen {
            (self.seen, self.was_active) = (accepted.seq, true);
            self.line_up(accepted, ctx);
            self.advance(ctx);
        }
    }
}

impl Handler<Reconfigure> for SessionActor {
    type Result = ();

    fn handle(&mut self, Reconfigure(services): Reconfigure, _: &mut Context<Self>) {
        // If its channel is gone it still finishes its turns, whose replies wait in the outbox.
        services.channels.get(&self.place.to.channel).inspect(|link| self.place.link = Arc::clone(link));
        (self.gatherer.settings, self.place.services) = (services.config.queue, services);
    }
}

impl Handler<Stop> for SessionActor {
    type Result = ();

    fn handle(&mut self, _: Stop, ctx: &mut Context<Self>) {
        ctx.stop();
    }
}
