//! Programs in any language that add a channel, tools, commands or hooks. Each channel and each MCP server is a
//! process of its own; an extension's hooks and commands share one.

mod hooks;
mod peer;
mod process;
mod service;

use std::sync::Arc;

pub use hooks::{Changes, Hooks, Verdict};
pub use peer::{Failure, Peer, Request};
pub use process::spawn;
use serde_json::{Value, json};
pub use service::Service;

use crate::config::{self, CommandManifest, Config, Point};
pub use crate::process::tidy;

/// The services of the enabled extensions, in the order of their names.
#[derive(Default)]
pub struct Extensions(Vec<Arc<Service>>);

impl Extensions {
    /// Those of a configuration. A service that is running carries on unless it `has_changed`.
    pub fn reconfigured(&self, config: &Config, has_changed: impl Fn(&str) -> bool) -> Self {
        let wanted = config.extensions.values().filter(|extension| extension.manifest.is_service());
        let service = |extension: &Arc<config::Extension>| {
            let kept = self.named(&extension.name).filter(|_| !has_changed(&extension.name));
            kept.cloned().unwrap_or_else(|| Service::start(extension.clone()).into())
        };
        Self(wanted.map(service).collect())
    }

    pub fn named(&self, name: &str) -> Option<&Arc<Service>> {
        self.0.iter().find(|service| service.extension.name == name)
    }

    pub fn health(&self) -> Value {
        self.0.iter().map(|service| (&service.extension.name, json!(service.health()))).collect()
    }

    pub fn hooks(&self, point: Point, channel: &str) -> Hooks {
        let hook = |service: &Arc<Service>| Some((service.extension.hook(point, channel)?, service.clone()));
        let mut services: Vec<_> = self.0.iter().filter_map(hook).collect();
        services.sort_by_key(|(hook, _)| *hook);
        Hooks { point, services }
    }

    pub fn commands(&self, channel: &str) -> impl Iterator<Item = (&String, &CommandManifest, &Arc<Service>)> {
        self.0.iter().filter(move |service| service.extension.applies_in(channel)).flat_map(|service| {
            service.extension.manifest.commands.iter().map(move |(name, command)| (name, command, service))
        })
    }
}

/// A row for each folder, with what a running gateway knows of it. It reads the disk.
pub fn list(config: &Config, running: &Extensions) -> Vec<Value> {
    let row = |(name, manifest): (String, Result<config::Manifest, config::ConfigError>)| {
        json!({
            "name": name,
            "enabled": config.extensions.contains_key(&name),
            "description": manifest.as_ref().ok().map(|manifest| &manifest.description),
            "adds": manifest.as_ref().map(config::Manifest::adds).unwrap_or_default(),
            "problem": manifest.as_ref().err().map(ToString::to_string),
            "health": running.named(&name).map(|service| service.health()),
        })
    };
    config::installed(&config.extensions_folder).into_iter().map(row).collect()
}
