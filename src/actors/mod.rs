//! The pipeline. Each actor is thin: it carries out what an I/O-free type beside it decides.
//!
//! ```text
//! ChannelActor ─► SupervisorActor ─► SessionActor ─► RunActor ─► StreamActor ─► ChannelActor
//! admit, store     dispatch          commands,        model       draft, blocks   ordered, paced,
//!                                    queue                        or whole        retried outbox
//! ```

pub mod api;
mod channel;
pub mod notices;
mod run;
mod session;
mod stream;
mod supervisor;
mod tasks;

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
};

use actix::{Actor, Addr, ArbiterHandle};
pub use channel::{Link, Take};
pub use supervisor::Load;

use self::supervisor::SupervisorActor;
use crate::{
    agent::Runtime,
    channels::{
        Adapter, terminal,
        terminal::{ChatEvent, Terminal},
    },
    config::{Config, ReloadPlan},
    message::TASKS,
    store::{Approval, Event, Store},
};

/// What all the actors share, under one configuration. A reload makes another, and a run keeps the one that it began with.
pub struct Services {
    pub config: Arc<Config>,
    pub store: Store,
    pub runtime: Arc<Runtime>,
    pub channels: BTreeMap<String, Arc<Link>>,
    pub terminal: Arc<Terminal>,
}

/// The running actors, as the rest of the gateway sees them.
#[derive(Clone)]
pub struct Pipeline {
    services: Arc<RwLock<Arc<Services>>>,
    supervisor: Addr<SupervisorActor>,
}

impl Pipeline {
    /// `adapters` are those of `config.channels`, in the same order.
    pub fn start(
        config: Arc<Config>,
        store: Store,
        adapters: Vec<Arc<dyn Adapter>>,
        arbiters: Vec<ArbiterHandle>,
    ) -> Self {
        let terminal = Arc::<Terminal>::default();
        let configured =
            config.channels.iter().zip(adapters).map(|(settings, adapter)| Link::new(settings, adapter, &config));
        let links = configured.chain([
            Link::built_in(terminal::NAME, terminal.clone()),
            Link::built_in(TASKS, Arc::new(tasks::Tasks(store.clone()))),
        ]);
        let channels = links.map(|link| (link.name.clone(), Arc::new(link))).collect();
        let runtime = Arc::new(Runtime::new(config.clone(), store.clone()));
        let services = Arc::new(Services { config, store, runtime, channels, terminal });
        let current = Arc::new(RwLock::new(services.clone()));
        let supervisor = SupervisorActor::create(|ctx| {
            let pipeline = Self { services: current.clone(), supervisor: actix::AsyncContext::address(ctx) };
            services.store.listen(Box::new(move |event| pipeline.pass_on(event)));
            SupervisorActor::new(services, arbiters)
        });
        Self { services: current, supervisor }
    }

    pub fn services(&self) -> Arc<Services> {
        self.services.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Moves to a new configuration, restarting only the channels that the plan names.
    pub async fn reconfigure(&self, config: Arc<Config>, adapters: Vec<Arc<dyn Adapter>>, plan: &ReloadPlan) {
        let old = self.services();
        let mut channels = old.channels.clone();
        let stopped: Vec<_> = plan.channels.iter().filter_map(|name| channels.remove(name)).collect();
        for (settings, adapter) in config.channels.iter().zip(adapters) {
            channels
                .entry(settings.name.clone())
                .or_insert_with(|| Link::new(settings, adapter, &config).into())
                .set_access(settings, &config);
        }
        let runtime = old.runtime.reconfigured(config.clone(), plan).into();
        let new =
            Arc::new(Services { config, store: old.store.clone(), runtime, channels, terminal: old.terminal.clone() });
        let _ = self.supervisor.send(supervisor::Reconfigure(new.clone())).await;
        *self.services.write().unwrap_or_else(PoisonError::into_inner) = new;
        // The old actor ends before the new one loads the outbox or polls, so that nothing is done twice.
        futures_util::future::join_all(stopped.iter().map(|link| link.close())).await;
        let _ = self.supervisor.send(supervisor::Open(plan.channels.clone())).await;
    }

    /// Hands what the store has committed to whoever acts on it.
    fn pass_on(&self, event: Event) {
        let services = self.services();
        let channel = |name: &str| services.channels.get(name);
        match event {
            Event::Accepted(message) => self.supervisor.do_send(supervisor::Dispatch(message)),
            Event::Queued(entry) => {
                if let Some(link) = channel(&entry.to.channel) {
                    link.tell(channel::Deliver(*entry));
                }
            }
            Event::Withdrawn { to, turn } => {
                if let Some(link) = channel(&to.channel) {
                    link.tell(channel::Withdraw { to, turn });
                }
            }
            Event::Settled { to, id, outcome, reply } if to.channel == terminal::NAME => {
                services.terminal.settled(&to, id, outcome, reply);
            }
            Event::Settled { .. } => {}
            Event::ApprovalRequested(Approval { id, session, command, .. }) => {
                services.terminal.broadcast(&ChatEvent::Approval { id, session, command });
            }
            Event::ApprovalDecided => services.runtime.note_decision(),
        }
    }

    /// `None` once the supervisor has stopped.
    pub async fn load(&self) -> Option<Load> {
        self.supervisor.send(supervisor::ReportLoad).await.ok()
    }

    /// Stops all work, and waits for the sends under way so that none is repeated. The rest resumes at the next start.
    pub async fn close(&self) {
        let _ = self.supervisor.send(supervisor::Close).await;
        let services = self.services();
        services.runtime.close();
        futures_util::future::join_all(services.channels.values().map(|link| link.close())).await;
    }
}

/// Runs when the actor that holds it is dropped, which is the one thing that also happens after a panic.
pub struct OnExit(Option<Box<dyn FnOnce() + Send>>);

impl OnExit {
    fn new(report: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(report)))
    }
}

impl Drop for OnExit {
    fn drop(&mut self) {
        if let Some(report) = self.0.take() {
            report();
        }
    }
}

/// Declares actor messages that have no answer.
macro_rules! one_way {
    ($($message:ty),*) => {$(
        impl actix::Message for $message {
            type Result = ();
        }
    )*};
}
use one_way;
