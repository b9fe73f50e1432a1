//! Starts the gateway's parts in order, and stops them in reverse.

mod reload;

use std::{
    fs::File,
    net::{SocketAddr, TcpListener},
    num::NonZeroUsize,
    sync::Arc,
    time::Duration,
};

use actix::Arbiter;
use actix_web::dev::ServerHandle;
use anyhow::Context;
use tokio::{sync::watch, task::JoinHandle, time::timeout};

use self::reload::Reloader;
use crate::{
    actors::Pipeline,
    channels,
    config::{Config, Env, Home, Secret},
    http::{self, Closing, Gate, Reload},
    message,
    store::Store,
};

/// How long closing waits for the sends that are under way.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// A running gateway. Apart from closing it, everything goes through its protocols.
pub struct Gateway {
    pub address: SocketAddr,
    pipeline: Pipeline,
    server: ServerHandle,
    closing: watch::Sender<Option<Closing>>,
    watcher: Option<JoinHandle<()>>,
    arbiters: Vec<Arbiter>,
    _claim: File,
}

/// Must be called inside an actix system. Given the environment to read it in, it follows changes to the configuration.
pub fn start(home: &Home, config: Config, reload_in: Option<Env>) -> anyhow::Result<Gateway> {
    let adapters = channels::build(&config.channels)?;
    let mut claim = home.claim()?;
    let listener = bind(SocketAddr::new(config.gateway.bind, config.gateway.port))?;
    let address = listener.local_addr()?;
    let gate = Arc::new(Gate::new(token(home, &config)?, &config.gateway.allowed_origins));
    let store = Store::open(&home.database()?)?;
    Home::announce(&mut claim, address);

    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let arbiters: Vec<_> = (1..cores).map(|_| Arbiter::new()).collect();
    let handles = arbiters.iter().map(Arbiter::handle).chain([Arbiter::current()]).collect();
    let config = Arc::new(config);
    let pipeline = Pipeline::start(config.clone(), store, adapters, handles);
    let reloader =
        reload_in.map(|env| Arc::new(Reloader::new(home.clone(), env, pipeline.clone(), gate.clone(), config)));
    let watcher = reloader.clone().map(|reloader| actix::spawn(reloader.watch()));
    let reload = reloader.map(|reloader| reloader as Arc<dyn Reload>);

    let (closing, closed) = watch::channel(None);
    let state = http::State { pipeline: pipeline.clone(), gate, reload, started_at: message::now(), closing: closed };
    let serving = http::serve(listener, state, cores)?;
    let server = serving.handle();
    actix::spawn(serving);
    Ok(Gateway { address, pipeline, server, closing, watcher, arbiters, _claim: claim })
}

fn token(home: &Home, config: &Config) -> anyhow::Result<Secret> {
    config.gateway.auth.token.clone().map_or_else(|| home.token_or_generate(), Ok)
}

fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}; check gateway.bind and gateway.port"))
}

impl Gateway {
    /// Tells clients why, and stops. Unfinished turns and unsent replies carry on at the next start.
    pub async fn close(self, reason: &str, restart_expected: bool) {
        self.watcher.inspect(JoinHandle::abort);
        self.closing.send_replace(Some(Closing { reason: reason.into(), restart_expected }));
        let _ = timeout(DRAIN_TIMEOUT, self.pipeline.close()).await;
        let _ = timeout(DRAIN_TIMEOUT, self.pipeline.services().store.close()).await;
        self.server.stop(false).await;
        self.arbiters.iter().for_each(|arbiter| _ = arbiter.stop());
    }
}
