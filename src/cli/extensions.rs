//! `clawpost extensions`. It needs no running gateway.

use std::{process::ExitCode, sync::Arc};

use anyhow::Context;
use clap::Subcommand;
use serde_json::{Value, json};

use super::{Client, Setup, report, table};
use crate::{
    config::{self, Extension},
    extensions::{self, Extensions, Peer},
};

#[derive(Subcommand)]
pub enum Command {
    /// Show what is installed, what it adds, and whether it runs
    List,
    /// Read each manifest, and start each enabled extension once to see that it answers
    Check { name: Option<String> },
    /// Have the running gateway start an extension again
    Restart { name: String },
}

pub async fn run(setup: Setup, command: Command, as_json: bool) -> anyhow::Result<ExitCode> {
    let (rows, columns) = match command {
        Command::List => (list(&setup).await?, "name enabled adds health/state health/lastError problem"),
        Command::Check { name } => (check(&setup.local()?, name).await?, "name ok finding"),
        Command::Restart { name } => {
            (Client::of_running(&setup).await?.call("extensions.restart", json!({"name": name})).await?, "")
        }
    };
    report(as_json, &rows, || table::show(&rows, columns))?;
    let is_sound = rows.as_array().into_iter().flatten().all(|row| row["ok"] != false);
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn list(setup: &Setup) -> anyhow::Result<Value> {
    if setup.url.is_some() || setup.home.running_gateway().is_some() {
        return Client::of_running(setup).await?.call("extensions.list", json!({})).await;
    }
    Ok(extensions::list(&setup.config()?, &Extensions::default()).into())
}

async fn check(setup: &Setup, only: Option<String>) -> anyhow::Result<Value> {
    let config = setup.config()?;
    let mut installed = config::installed(&config.extensions_folder);
    if let Some(only) = only {
        installed.retain(|(name, _)| *name == only);
        installed
            .first()
            .with_context(|| format!("there is no folder {}", config.extensions_folder.join(only).display()))?;
    }
    let mut rows = Vec::new();
    for (name, manifest) in installed {
        let finding = match (manifest, config.extensions.get(&name)) {
            (Err(mistake), _) => Err(mistake.to_string()),
            (Ok(_), None) => Ok("its manifest is sound; it is not enabled, and so was not started"),
            (Ok(_), Some(extension)) => try_out(extension).await.map(|()| "it starts and answers"),
        };
        rows.push(json!({"name": name, "ok": finding.is_ok(), "finding": finding.map_or_else(|why| why, Into::into)}));
    }
    Ok(rows.into())
}

async fn try_out(extension: &Arc<Extension>) -> Result<(), String> {
    let manifest = &extension.manifest;
    if let Some(name) = manifest.commands.keys().find(|name| crate::actors::is_built_in_command(name)) {
        return Err(format!("/{name} is a built-in command, which comes first; rename it"));
    }
    if !manifest.run.is_empty() {
        let greeted = Peer::run(extension, &extension.own_settings(), Value::Null, async |_, _| Ok(())).await;
        greeted.map_err(|failure| failure.to_string())?;
    }
    if !manifest.tools.is_empty() {
        crate::agent::try_tools(extension).await.map_err(|error| extensions::tidy(&format!("its tools: {error:#}")))?;
    }
    Ok(())
}
