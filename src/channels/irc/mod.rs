//! IRC: one connection carries everything, and each line of a reply is a message.

mod login;
mod outbound;
mod people;
mod session;

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::Deserialize;

use self::{login::Login, people::People};
use super::{
    Adapter, Capabilities, Check, Checked, Fault, Inbox, Kind, Pacing, Post,
    shared::irc::{Client, Endpoint, channel_name, is_channel, is_name},
};
use crate::{
    config::{ChannelSettings, ConfigError, Secret, Span},
    markdown::{Dialect, Format, Unit},
    message::Destination,
};

/// Leaves room in a line for the longest usual nick, host and channel. Each line is measured again as it is sent.
const MAX_TEXT_BYTES: usize = 350;

/// Register an account for the bot with the network's NickServ, and give its `password` and the channels to `join`.
/// People are known by their accounts, so log in to yours before you write.
#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Irc")]
pub struct Settings {
    /// The server's host, such as irc.libera.chat, with a port unless it is the usual one.
    server: String,
    /// The bot's nick.
    nick: String,
    /// The password of the bot's account.
    password: Option<Secret>,
    /// The name of the bot's account, if it is not the nick.
    account: Option<String>,
    /// The password that a private server or a bouncer asks of everyone.
    server_password: Option<Secret>,
    /// The channels to join.
    #[serde(default)]
    join: Vec<String>,
    /// The key of each channel that has one.
    #[serde(default)]
    channel_keys: BTreeMap<String, Secret>,
    /// Also hears people who are not logged in, although anyone can take their nicks.
    #[serde(default)]
    accept_nicks: bool,
    /// Encrypts the connection, and so the passwords; on by default.
    tls: Option<bool>,
    /// How often the server is pinged, and how long it has to answer; 60s by default.
    keep_alive: Option<Span>,
}

struct Irc {
    settings: Settings,
    endpoint: Endpoint,
    /// `nick@host`
    identity: String,
    /// Each channel to be in, with its key.
    channels: BTreeMap<String, Option<Secret>>,
    people: People,
    client: Client,
}

pub const KIND: Kind = Kind {
    name: "irc",
    build,
    connects_by: "TLS",
    verified: Check::RealServer,
    checked_with: "InspIRCd and Anope",
    least_settings: "server: example.org, nick: x",
};

fn build(channel: &ChannelSettings) -> Result<Arc<dyn Adapter>, ConfigError> {
    let settings: Settings = channel.adapter_settings()?;
    let mistake = |key, problem| Err(channel.locate(key, ConfigError::new(problem)));
    if !is_name(&settings.nick) || is_channel(&settings.nick) {
        return mistake("nick", "expected one word, such as clawpost");
    }
    if settings.account.is_some() && settings.password.is_none() {
        return mistake("account", "an account needs its `password`");
    }
    let open = settings.join.iter().map(|name| ("join", name, None));
    let locked = settings.channel_keys.iter().map(|(name, key)| ("channel_keys", name, Some(key.clone())));
    let mut channels = BTreeMap::new();
    for (setting, name, key) in open.chain(locked) {
        if key.as_ref().is_some_and(|key| key.expose().contains([' ', ','])) {
            return mistake(setting, "a channel's key has no space or comma");
        }
        channels.insert(channel_name(name).map_err(|error| channel.locate(setting, error))?, key);
    }
    let endpoint = Endpoint::new(channel, &settings.server, settings.tls, settings.keep_alive)?;
    let identity = format!("{}@{}", settings.nick.to_ascii_lowercase(), endpoint.host);
    Ok(Arc::new(Irc { settings, endpoint, identity, channels, people: People::default(), client: Client::default() }))
}

#[async_trait(?Send)]
impl Adapter for Irc {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            typing: true,
            pacing: Pacing { overall: Duration::from_secs(2), burst: 2, ..Pacing::default() },
            reactions: true,
            hides_bots: true,
            hint: "This is IRC, where each line is a message and takes two seconds to send. Answer in very few lines.",
            ..Capabilities::of(Format { dialect: Dialect::Irc, limit: MAX_TEXT_BYTES, unit: Unit::Bytes })
        }
    }

    fn account(&self) -> &str {
        &self.identity
    }

    async fn check(&self) -> Result<Option<Checked>, Fault> {
        // A bouncer would hand what it has kept to this connection.
        if self.settings.server_password.is_some() {
            return Ok(None);
        }
        Login::run(&self.settings, &mut self.endpoint.connect().await?).await?;
        Ok(Some(Checked { bot: Some(self.settings.nick.clone()), warning: None }))
    }

    async fn listen(&self, inbox: &dyn Inbox) -> Result<Infallible, Fault> {
        self.client.listen(session::Visit::begin(self, inbox), inbox).await
    }

    async fn send(&self, to: &Destination, post: &Post) -> Result<String, Fault> {
        self.client.call(to, Some(post)).await
    }

    async fn typing(&self, to: &Destination, _: &str) -> Result<(), Fault> {
        self.client.call(to, None).await.map(drop)
    }
}
