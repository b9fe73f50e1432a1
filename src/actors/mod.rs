//! The pipeline. Each actor is thin: it carries out what an I/O-free type beside it decides.
//!
//! ```text
//! ChannelActor ─► SupervisorActor ─► SessionActor ─► RunActor ─► StreamActor ─► ChannelActor
//! admit, store     dispatch          commands,        model       draft, blocks   ordered, paced,
//!                                    queue                        or whole        retried outbox
//! ```

pub mod api;
mod channel;
mod events;
pub mod notices;
mod run;
mod scheduler;
mod session;
mod stream;
mod supervisor;
mod tasks;
#[cfg(test)]
mod tests;
mod upkeep;

use std::{
    collections::BTreeMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use actix::{Actor, Addr, ArbiterHandle, Handler, Message};
pub use channel::{Link, Take};
use parking_lot::RwLock;
pub use session::{Operation, is_built_in_command};
pub use supervisor::{LaneStatus, Load, Slot};

use serde_json::{Value, json};
use tokio::sync::{broadcast, oneshot, watch};

use self::{scheduler::SchedulerActor, supervisor::SupervisorActor};
use crate::{
    agent::Runtime,
    channels::{
        Adapter,
        terminal::{self, Terminal},
    },
    config::{Config, ReloadPlan},
    extensions::Extensions,
    message::{Destination, TASKS},
    net::Reach,
    store::Store,
};

/// A subscriber that falls this many events behind is dropped.
const EVENT_BACKLOG: usize = 4096;

/// What all the actors share, under one configuration. A reload makes another, and a run keeps the one that it began with.
pub struct Services {
    pub config: Arc<Config>,
    pub store: Store,
    pub runtime: Arc<Runtime>,
    pub extensions: Extensions,
    pub channels: BTreeMap<String, Arc<Link>>,
    pub terminal: Arc<Terminal>,
}

/// The running actors, as the rest of the gateway sees them.
#[derive(Clone)]
pub struct Pipeline {
    shared: Arc<Shared>,
    /// What has happened, as JSON-RPC notifications' methods and parameters.
    pub events: broadcast::Sender<Arc<Value>>,
    /// Ticks whenever a canvas changes.
    pub canvas_changes: watch::Sender<()>,
}

/// What outlives any one actor.
struct Shared {
    services: RwLock<Arc<Services>>,
    supervisor: RwLock<Addr<SupervisorActor>>,
    scheduler: OnceLock<Addr<SchedulerActor>>,
    arbiters: Vec<ArbiterHandle>,
    /// Counts the actors started, to spread them over the arbiters.
    started: AtomicUsize,
    is_paused: AtomicBool,
    is_closing: AtomicBool,
}

impl Pipeline {
    /// `adapters` are those of `config.channels`, in the same order.
    pub fn start(
        config: Arc<Config>,
        store: Store,
        reach: Arc<Reach>,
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
        let runtime = Arc::new(Runtime::new(config.clone(), store.clone(), reach));
        let extensions = Extensions::default().reconfigured(&config, |_| true);
        let services = Arc::new(Services { config, store, runtime, extensions, channels, terminal });
        let (supervisor, mail) = upkeep::mailbox();
        let shared = Arc::new(Shared {
            services: RwLock::new(services.clone()),
            supervisor: RwLock::new(supervisor),
            scheduler: OnceLock::new(),
            arbiters,
            started: AtomicUsize::new(0),
            is_paused: AtomicBool::new(false),
            is_closing: AtomicBool::new(false),
        });
        let pipeline =
            Self { shared, events: broadcast::Sender::new(EVENT_BACKLOG), canvas_changes: watch::Sender::new(()) };
        let listener = pipeline.clone();
        services.store.listen(Box::new(move |event| listener.pass_on(event)));
        services.channels.values().for_each(|link| pipeline.open(link.clone()));
        actix::spawn(pipeline.clone().supervise(mail));
        pipeline
    }

    /// Takes the configuration's jobs, and from then on runs all jobs.
    pub fn schedule(&self) {
        let services = self.services();
        services.store.define_jobs(services.config.jobs.clone());
        self.shared.scheduler.get_or_init(|| SchedulerActor::new(self.clone()).start()).do_send(scheduler::Wake);
    }

    pub fn announce(&self, method: &str, params: impl FnOnce() -> Value) {
        if self.events.receiver_count() > 0 {
            let _ = self.events.send(json!({"method": method, "params": params()}).into());
        }
    }

    pub fn services(&self) -> Arc<Services> {
        self.shared.services.read().clone()
    }

    fn is_paused(&self) -> bool {
        self.shared.is_paused.load(Ordering::Relaxed)
    }

    fn is_closing(&self) -> bool {
        self.shared.is_closing.load(Ordering::Relaxed)
    }

    fn tell<M: Message<Result = ()> + Send + 'static>(&self, message: M)
    where
        SupervisorActor: Handler<M>,
    {
        self.shared.supervisor.read().do_send(message);
    }

    /// `None` if the supervisor died first.
    async fn ask<M: Message<Result: Send> + Send + 'static>(&self, message: M) -> Option<M::Result>
    where
        SupervisorActor: Handler<M>,
    {
        let supervisor = self.shared.supervisor.read().clone();
        supervisor.send(message).await.ok()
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
        let extensions = old.extensions.reconfigured(&config, |name| plan.changes(&format!("extensions.{name}")));
        let new = Arc::new(Services {
            config,
            store: old.store.clone(),
            runtime,
            extensions,
            channels,
            terminal: old.terminal.clone(),
        });
        {
            // As one step, so that no reply goes to a new channel while the next turn's draft still goes to the old.
            let mut services = self.shared.services.write();
            self.tell(supervisor::Reconfigure(new.clone()));
            *services = new.clone();
        }
        // The old actor ends before the new one loads the outbox or polls, so that nothing is done twice.
        futures_util::future::join_all(stopped.iter().map(|link| link.close())).await;
        plan.channels.iter().filter_map(|name| new.channels.get(name)).for_each(|link| self.open(link.clone()));
        self.ask(supervisor::Resume).await;
        self.schedule();
        self.announce("config.reloaded", || json!(plan));
    }

    /// `None` if the supervisor died first.
    pub async fn load(&self) -> Option<Load> {
        self.ask(supervisor::ReportLoad).await
    }

    pub async fn lanes(&self) -> Vec<LaneStatus> {
        self.ask(supervisor::ReportLanes).await.unwrap_or_default()
    }

    pub async fn pause(&self, is_paused: bool) -> bool {
        self.shared.is_paused.store(is_paused, Ordering::Relaxed);
        self.ask(supervisor::Pause).await.is_some()
    }

    /// `None` if the session died first.
    pub async fn operate(&self, chat: Destination, operation: Operation) -> Option<Value> {
        let (answer, answered) = oneshot::channel();
        self.tell(supervisor::Forward(chat, session::Operate(operation, answer)));
        answered.await.ok()
    }

    /// Starts no more runs, and resolves when those under way have ended and their replies have gone.
    pub async fn drain(&self) {
        self.pause(true).await;
        while self.load().await.is_some_and(|load| load.running_turns > 0)
            || self.services().channels.values().any(|link| link.status().undelivered > 0)
        {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    }

    /// Stops all work, and waits for the sends under way so that none is repeated. The rest resumes at the next start.
    pub async fn close(&self) {
        self.shared.is_closing.store(true, Ordering::Relaxed);
        self.ask(supervisor::Close).await;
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
