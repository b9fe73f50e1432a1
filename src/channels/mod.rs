//! One folder a platform. An adapter translates and declares what its platform can do; splitting, pacing, retry,
//! deduplication and access control are done for it. It knows no session, store or model.

mod adapter;
mod capabilities;
pub mod catalog;
pub mod declaration;
mod dingtalk;
mod discord;
mod email;
mod extension;
mod fault;
mod feishu;
#[cfg(test)]
mod fuzz;
mod googlechat;
mod ids;
mod imessage;
mod irc;
mod kind;
mod line;
mod matrix;
mod mattermost;
mod nextcloud;
mod nostr;
mod qq;
mod request;
mod shared;
mod signal;
mod slack;
mod teams;
mod telegram;
pub mod terminal;
mod twilio;
mod twitch;
mod webhook;
mod wecom;
mod whatsapp;
mod xmpp;
mod zulip;

use std::sync::Arc;

pub use adapter::*;
pub use capabilities::*;
pub use fault::{Fault, FaultKind};
pub use ids::load;
use kind::{Check, Kind};
pub use request::*;
pub(crate) use shared::Cache;

use crate::config::{ChannelSettings, ConfigError};

macro_rules! kinds {
    ($($platform:ident),*) => {
        const KINDS: &[Kind] = &[$($platform::KIND),*];

        /// Any one adapter's own settings, for the configuration's schema.
        #[derive(schemars::JsonSchema)]
        #[serde(untagged)]
        #[expect(dead_code, non_camel_case_types, reason = "only its shape is used")]
        pub enum AdapterSettings {
            $($platform($platform::Settings),)*
            extension(extension::Settings),
        }
    };
}

kinds!(
    dingtalk, discord, email, feishu, googlechat, imessage, irc, line, matrix, mattermost, nextcloud, nostr, qq,
    signal, slack, teams, telegram, twilio, twitch, webhook, wecom, whatsapp, xmpp, zulip
);

/// The adapter of each configured channel, in the same order.
pub fn build(channels: &[ChannelSettings]) -> Result<Vec<Arc<dyn Adapter>>, ConfigError> {
    let mut adapters: Vec<Arc<dyn Adapter>> = Vec::new();
    for channel in channels {
        let mistake = |error| channel.locate("type", error);
        if [terminal::NAME, crate::message::TASKS, crate::message::API].contains(&channel.name.as_str()) {
            return Err(mistake(ConfigError::new("this name belongs to a built-in channel; choose another")));
        }
        let adapter = match (KINDS.iter().find(|kind| kind.name == channel.kind), &channel.extension) {
            (Some(kind), _) => (kind.build)(channel)?,
            (None, Some(extension)) => extension::build(channel, extension)?,
            (None, None) => {
                let known: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
                return Err(mistake(channel.unknown_type(&known)));
            }
        };
        let is_twin = |(other, its): &(&ChannelSettings, &Arc<dyn Adapter>)| {
            other.kind == channel.kind && !its.account().is_empty() && its.account() == adapter.account()
        };
        if let Some((twin, _)) = channels.iter().zip(&adapters).find(is_twin) {
            let problem = format!("`{}` uses the same account, and they would take each other's messages", twin.name);
            return Err(mistake(ConfigError::new(problem)));
        }
        adapters.push(adapter);
    }
    Ok(adapters)
}
