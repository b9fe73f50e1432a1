//! The providers' keys and the channels' credentials, tried for real.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::future::join_all;
use serde_json::Value;

use super::{Finding, Level, Patient, ok};
use crate::{
    agent::{ModelError, probe},
    channels::{self, Adapter, Checked, FaultKind},
    cli::shell,
    config::{ChannelSettings, ECHO, Provider},
    message::text::counted,
};

/// Each model that an agent may call, with each key of its provider.
pub async fn models(patient @ Patient { setup, config, status, .. }: &Patient<'_>, offline: bool) -> Vec<Finding> {
    let agents = config.agents.all.values();
    let used: BTreeSet<_> =
        agents.flat_map(|it| [&it.model].into_iter().chain(&it.fallbacks).chain(&it.chore_model)).collect();
    let mut findings = Vec::new();
    if config.agents.main.model == ECHO {
        findings.push(
            Level::Warning
                .finding("the model is `echo`, which only repeats what it is told", shell::command(setup, "init")),
        );
    }
    let mut trials = Vec::new();
    for (name, provider) in &config.models.providers {
        let mut models = used.iter().filter_map(|model| model.strip_prefix(name)?.strip_prefix('/')).peekable();
        if offline {
            findings.push(Level::Note.finding(format!("{name} was not tried"), "leave out --offline"));
        } else if models.peek().is_none() {
            let fix = format!("try it with `/model {name}/MODEL` in a chat");
            findings.push(Level::Note.finding(format!("{name} was not tried, since no agent has a model of it"), fix));
        } else {
            let keys = 0..provider.api_keys.len().max(1);
            trials.extend(models.flat_map(|model| keys.clone().map(move |key| try_model(name, provider, model, key))));
        }
    }
    findings.extend(join_all(trials).await);
    findings.extend(status["keys"].as_array().into_iter().flatten().map(|key| resting(patient, key)));
    findings
}

async fn try_model(name: &str, provider: &Provider, model: &str, key: usize) -> Finding {
    let which = if provider.api_keys.len() > 1 { format!(" with key {}", key + 1) } else { String::new() };
    let Err(error) = probe::ask(provider, provider.api_keys.get(key), model).await else {
        return ok(format!("{name}/{model} answers{which}"));
    };
    let (level, fix) = match error {
        ModelError::KeyRefused(_) => {
            (Level::Error, format!("replace that key of providers.{name}, or add credit to its account"))
        }
        ModelError::RateLimited { .. } => (Level::Warning, format!("wait, or add a key to providers.{name}.api_keys")),
        ModelError::Passing { .. } => {
            (Level::Error, format!("check that {:?} is up, and can be reached from here", provider.base_url))
        }
        _ => (Level::Error, format!("check the model's name, and providers.{name}.base_url")),
    };
    level.finding(format!("{name}/{model}{which}: {error}"), fix)
}

fn resting(patient: &Patient<'_>, key: &Value) -> Finding {
    let [of, trouble] = ["of", "trouble"].map(|field| key[field].as_str().unwrap_or_default().replace('_', " "));
    Level::Warning.finding(
        format!("the gateway is resting key {} of {of} ({trouble})", key["key"]),
        format!("`{}` shows why; restarting the gateway puts it back in use", shell::command(patient.setup, "logs")),
    )
}

/// The running gateway is asked about the channels that it has, and the platforms about the rest.
pub async fn channels(patient: &Patient<'_>, offline: bool) -> Vec<Finding> {
    let settings = &patient.config.channels;
    if settings.is_empty() {
        return vec![Level::Note.finding("there is no channel", shell::command(patient.setup, "init"))];
    }
    let examine = async |(channel, adapter): (&ChannelSettings, Arc<dyn Adapter>)| {
        let name = &channel.name;
        match patient.status["channels"].get(name) {
            Some(health) => reported(patient, name, health),
            None if offline => vec![Level::Note.finding(format!("{name} was not tried"), "leave out --offline")],
            None => vec![try_channel(name, &*adapter).await],
        }
    };
    let adapters = channels::build(settings).unwrap_or_default();
    join_all(settings.iter().zip(adapters).map(examine)).await.into_iter().flatten().collect()
}

fn reported(patient: &Patient<'_>, name: &str, health: &Value) -> Vec<Finding> {
    let (command, error) = (|arguments: &str| shell::command(patient.setup, arguments), health["lastError"].as_str());
    let mend = format!("mend that, and run `{}`", command(&format!("channels --restart {name}")));
    let state = match (health["state"].as_str().unwrap_or_default(), error) {
        ("connected", None) => ok(format!("{name} is connected")),
        ("connected", Some(error)) => Level::Note.finding(
            format!("{name} is connected; its last trouble was {error}"),
            format!("`{}` shows whether that goes on", command("logs")),
        ),
        ("starting", _) => Level::Note.finding(format!("{name} is still connecting"), "run this again in a moment"),
        (state, error) => Level::Error.finding(format!("{name} is {state}: {}", error.unwrap_or_default()), mend),
    };
    let backlog = health["undelivered"].as_u64().filter(|count| *count > 0).map(|count| {
        let text = format!("{name} has yet to deliver {}", counted(count as usize, "message"));
        Level::Note.finding(text, format!("`{}` lists them", command("outbox list")))
    });
    [state].into_iter().chain(backlog).collect()
}

async fn try_channel(name: &str, adapter: &(dyn Adapter + 'static)) -> Finding {
    match adapter.check_in_time().await {
        Ok(None) => Level::Note.finding(
            format!("{name} was not tried, since it has no way to do so without side effects"),
            "start the gateway, and run this again",
        ),
        Ok(Some(Checked { warning: Some(warning), .. })) => {
            Level::Warning.finding(format!("{name}: {warning}"), "change that on the platform")
        }
        Ok(Some(Checked { bot, .. })) => {
            ok(format!("{name} accepts the credentials{}", bot.map(|bot| format!(" of {bot}")).unwrap_or_default()))
        }
        Err(fault) => {
            let (level, fix) = match fault.kind {
                FaultKind::Throttled(_) => (Level::Warning, "run this again later".into()),
                FaultKind::Transient | FaultKind::Unanswered => {
                    (Level::Error, format!("check the network, and the address and `proxy` of channels.{name}"))
                }
                _ => (Level::Error, format!("correct the credentials of channels.{name}")),
            };
            level.finding(format!("{name}: {fault}"), fix)
        }
    }
}
