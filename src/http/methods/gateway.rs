//! The gateway itself: its state, events, logs, configuration and store.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Caller, Code, RpcError, discover, until_lagging};
use crate::{
    config::{ConfigError, Edit, ReloadPlan, Secret, Veiled, Written},
    http::{Closing, Rewrite, logs::LOGS},
    message,
};

fn unusable(error: anyhow::Error) -> RpcError {
    Code::BadConfig.because(Secret::mask_all(&format!("{error:#}")))
}

/// On the main arbiter, so that neither a caller who hangs up nor the end of the server that took the call can leave it
/// half done, or end what it has started.
async fn apply(caller: &Caller, rewrite: Option<Rewrite>) -> Result<ReloadPlan, RpcError> {
    let (reload, (done, applied)) = (caller.reload()?, tokio::sync::oneshot::channel());
    let applying = move || drop(actix::spawn(async move { done.send(reload.apply(rewrite).await) }));
    actix::System::current().arbiter().spawn_fn(applying);
    applied.await.map_err(|error| Code::Internal.because(error))?.map_err(unusable)
}

async fn read<T>(caller: &Caller, parse: fn(&str) -> Result<T, ConfigError>) -> Result<T, RpcError> {
    parse(&caller.reload()?.text().await.map_err(unusable)?).map_err(|error| unusable(error.into()))
}

fn edited(edits: impl IntoIterator<Item = (String, Option<Value>)> + Send + 'static) -> Option<Rewrite> {
    Some(Box::new(|yaml| {
        edits.into_iter().try_fold(yaml.into(), |yaml: String, (key, value)| Edit { key, value }.apply(&yaml))
    }))
}

/// With a revision, `yaml` is an edit of what `config.read` gave.
fn replaced(yaml: String, revision: Option<String>) -> Rewrite {
    Box::new(move |file| match revision {
        Some(revision) => Veiled::of(file)?.restore(&yaml, &revision),
        None => Ok(yaml),
    })
}

methods! { caller;
    /// The OpenRPC document of these methods.
    "rpc.discover" () { discover() }

    /// The model, the address for links, the load, keys in trouble, and the health of the store, the configuration, Tailscale and each channel.
    "gateway.status" Read () {
        let Caller { state, services, .. } = &caller;
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "startedAt": state.started_at,
            "model": services.config.agents.main.model,
            "url": services.runtime.reach.base(),
            "tailscale": services.runtime.reach.tunnel(),
            "keys": services.runtime.key_status(),
            "config": state.reload.as_ref().map(|reload| reload.status()),
            "extensions": services.extensions.health(),
            "storeFault": services.store.fault(),
            "load": state.pipeline.load().await,
            "channels": services.channels.iter().map(|(name, link)| (name.as_str(), caller.status_of(link))).collect::<Value>(),
        })
    }

    /// Drains and stops the gateway, telling clients why.
    "gateway.stop" Admin (reason: String, restart_expected: Option<bool>) {
        caller.reload()?;
        caller.state.stop.try_send(Closing { reason, restart_expected: restart_expected == Some(true) }).is_ok()
    }

    /// Sends `message.accepted`, `message.settled`, `outbox.queued`, `approval.requested`, `canvas.changed` and `config.reloaded`.
    "events.subscribe" Read () { caller.follow("events".into(), until_lagging(caller.state.pipeline.events.subscribe())).await? }

    /// Stops those.
    "events.unsubscribe" Read () { caller.unfollow("events".into()).await? }

    /// The newest lines of the log, of the last thousand.
    "logs.tail" Read (lines: Option<usize>) { LOGS.tail(lines.unwrap_or(100)) }

    /// Sends each new line as `logs.line`.
    "logs.subscribe" Read () { caller.follow("logs".into(), until_lagging(LOGS.subscribe())).await? }

    /// Stops those.
    "logs.unsubscribe" Read () { caller.unfollow("logs".into()).await? }

    /// The file's settings as written, with references kept and secrets masked.
    "config.get" Admin () { read(&caller, Written::parse).await?.masked() }

    /// The file's text, with a mark such as `<secret-1>` in the place of each secret, and its `revision`.
    "config.read" Admin () { read(&caller, Veiled::of).await? }

    /// Replaces the file with an edit of what `config.read` gave, unless it has changed since, and reloads.
    "config.write" Admin (yaml: String, revision: String) { apply(&caller, Some(replaced(yaml, Some(revision)))).await? }

    /// Sets a key such as `agent.model` in the file, keeping its comments, and reloads. Returns the plan.
    "config.set" Admin (key: String, value: Value) { apply(&caller, edited([(key, Some(value))])).await? }

    /// Removes a key from the file, and reloads.
    "config.unset" Admin (key: String) { apply(&caller, edited([(key, None)])).await? }

    /// Sets several keys in one step, and removes those whose value is null.
    "config.patch" Admin (changes: BTreeMap<String, Option<Value>>) { apply(&caller, edited(changes)).await? }

    /// Checks the file on disk, or `yaml` in its place, and says what applying it would change. With `revision`, `yaml` may hold marks.
    "config.plan" Admin (yaml: Option<String>, revision: Option<String>) {
        caller.reload()?.plan(yaml.map(|yaml| replaced(yaml, revision))).await.map_err(unusable)?
    }

    /// Reads the file and its secrets again, and applies what has changed.
    "config.reload" Admin () { apply(&caller, None).await? }

    /// The file's JSON Schema.
    "config.schema" Read () { caller.reload()?.schema() }

    /// Each setting that holds a secret or a reference, and where its value comes from.
    "secrets.list" Admin () { read(&caller, Written::parse).await?.secrets() }

    /// The database's size, and the rows in each table.
    "store.stats" Read () { caller.store().stats().await? }

    /// Checks the database's structure, and returns what is wrong with it.
    "store.check" Admin () { caller.store().check().await? }

    /// Copies the database, while it is in use, into `backups` beside it. Returns the copy's path.
    "store.backup" Admin () { caller.store().back_up().await? }

    /// Deletes now what is older than `store.retention`.
    "store.prune" Admin () {
        caller.store().prune(message::now() - message::millis(caller.services.config.store.retention.0)).await?;
        true
    }
}
