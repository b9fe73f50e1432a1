//! The process that serves an extension's hooks and commands. It is started again whenever it ends.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::Serialize;
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::peer::{Failure, Peer, START_TIMEOUT};
use crate::{config::Extension, net::Backoff};

const FIRST_PAUSE: Duration = Duration::from_millis(100);

pub struct Service {
    pub extension: Arc<Extension>,
    state: watch::Receiver<State>,
    restart: Arc<Notify>,
    _stop: DropGuard,
}

#[derive(Default)]
struct State {
    peer: Option<Arc<Peer>>,
    /// When it will next be started.
    retry_at: Option<Instant>,
    starts: u32,
    last_error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    state: &'static str,
    starts: u32,
    last_error: Option<String>,
}

impl Service {
    pub fn start(extension: Arc<Extension>) -> Self {
        let ((state, watched), stop) = (watch::channel(State::default()), CancellationToken::new());
        let restart = Arc::new(Notify::new());
        actix::spawn(stop.clone().run_until_cancelled_owned(supervise(extension.clone(), state, restart.clone())));
        Self { extension, state: watched, restart, _stop: stop.drop_guard() }
    }

    pub fn restart(&self) {
        self.restart.notify_one();
    }

    pub fn health(&self) -> Health {
        let State { peer, retry_at, starts, last_error } = &*self.state.borrow();
        let state = match (peer, retry_at) {
            (Some(_), _) => "running",
            (None, Some(_)) => "retrying",
            (None, None) => "starting",
        };
        Health { state, starts: *starts, last_error: last_error.clone() }
    }

    /// The error is for the operator. A call is made once more if the process ends, as another's may have crashed it.
    pub async fn call(&self, method: &str, params: &Value) -> Result<Value, String> {
        let mut ended = None;
        let why = loop {
            let peer = match self.ready(ended.as_ref()).await {
                Ok(peer) => peer,
                Err(why) => break why,
            };
            match timeout(self.extension.timeout.0, peer.call(method, params.clone())).await {
                Ok(Ok(result)) => return Ok(result),
                Ok(Err(Failure::Unsent(_) | Failure::Unanswered)) if ended.is_none() => ended = Some(peer),
                Ok(Err(failure)) => break failure.to_string(),
                Err(_) => break "it did not answer in time".into(),
            }
        };
        Err(self.failed(method, &why))
    }

    pub fn notify(&self, method: &str, params: &Value) {
        if !self.state.borrow().peer.as_ref().is_some_and(|peer| peer.notify(method, params.clone())) {
            tracing::debug!(extension = self.extension.name, "it has missed a `{method}`");
        }
    }

    pub fn failed(&self, method: &str, why: &str) -> String {
        let why = format!("the extension `{}` failed at `{method}`: {why}", self.extension.name);
        tracing::warn!("{why}");
        why
    }

    /// Waits for a process other than the one that has `ended`, unless none is due soon.
    async fn ready(&self, ended: Option<&Arc<Peer>>) -> Result<Arc<Peer>, String> {
        let (mut watched, patience) = (self.state.clone(), self.extension.timeout.0);
        let new =
            |state: &State| state.peer.clone().filter(|peer| !ended.is_some_and(|ended| Arc::ptr_eq(ended, peer)));
        let is_first_start = watched.borrow().last_error.is_none() && ended.is_none();
        let deadline = Instant::now() + if is_first_start { START_TIMEOUT } else { patience };
        let is_hopeless = |state: &State| state.retry_at.is_some_and(|at| at > Instant::now() + patience);
        let waiting = watched.wait_for(|state| new(state).is_some() || is_hopeless(state));
        drop(tokio::time::timeout_at(deadline.into(), waiting).await);
        let state = self.state.borrow();
        new(&state).ok_or_else(|| state.last_error.clone().unwrap_or("it has not started".into()))
    }
}

async fn supervise(extension: Arc<Extension>, state: watch::Sender<State>, restart: Arc<Notify>) {
    let (settings, mut backoff) = (extension.own_settings(), Backoff::new(FIRST_PAUSE));
    loop {
        let started = Instant::now();
        state.send_modify(|state| (state.peer, state.retry_at, state.starts) = (None, None, state.starts + 1));
        let serving = Peer::run::<Infallible>(&extension, &settings, Value::Null, async |peer, mut requests| {
            state.send_modify(|state| state.peer = Some(peer.clone()));
            let Some(request) = requests.recv().await else { return std::future::pending().await };
            Err(Failure::Unsent(format!(
                "it called `{}`, though only a channel makes calls",
                super::tidy(&request.method)
            )))
        });
        let once = async {
            let Err(failure) = serving.await;
            tracing::warn!(extension = extension.name, "it will be started again: {failure}");
            let pause = backoff.pause_after(started.elapsed());
            state.send_modify(|state| {
                (state.peer, state.retry_at) = (None, Some(Instant::now() + pause));
                state.last_error = Some(failure.to_string());
            });
            sleep(pause).await;
        };
        tokio::select! {
            () = once => {}
            () = restart.notified() => backoff.reset(),
        }
    }
}
