//! Twitch: its chat is IRC with tags of its own, entered with an OAuth token. Whispers go another way.

mod auth;
mod session;
mod whispers;

use std::{collections::BTreeSet, convert::Infallible, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::Deserialize;

use self::{auth::Auth, whispers::Whispers};
use super::{
    Adapter, Capabilities, Check, Fault, Inbox, Kind, Pacing, Post,
    shared::{
        Server,
        irc::{Client, Endpoint, channel_name},
    },
};
use crate::{
    config::{ChannelSettings, ConfigError, HttpUrl, Secret, Span},
    markdown::{Dialect, Format, Unit},
    message::Destination,
};

/// Of Twitch's 500, some go to the name that it puts before a reply.
const MAX_LENGTH: usize = 470;
/// As many as Twitch lets an account join in ten seconds.
const MAX_CHANNELS: usize = 20;
/// The last is only for whispers.
const SCOPES: &[&str] = &["chat:read", "chat:edit", "user:manage:whispers"];

/// Register a confidential application at dev.twitch.tv/console, and have the bot's account grant it `chat:read` and
/// `chat:edit`. docs/channels/twitch.md shows how.
#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Twitch")]
pub struct Settings {
    /// The application's client ID.
    client_id: String,
    /// The application's client secret.
    client_secret: Secret,
    /// A refresh token of the bot's account, with the scopes `chat:read` and `chat:edit`.
    refresh_token: Secret,
    /// The names of up to 20 channels whose chat to join.
    join: Vec<String>,
    /// Also answers whispers. That takes the scope `user:manage:whispers`, and a verified phone number on the account.
    #[serde(default)]
    whispers: bool,
    /// Where tokens come from, if it is not `https://id.twitch.tv/oauth2`.
    api_root: Option<HttpUrl>,
    /// Where whispers are sent, if it is not `https://api.twitch.tv/helix`.
    helix_root: Option<HttpUrl>,
    /// The WebSocket by which whispers come, if it is not at `https://eventsub.wss.twitch.tv/ws`.
    eventsub_url: Option<HttpUrl>,
    /// The chat server, if it is not irc.chat.twitch.tv.
    server: Option<String>,
    /// Encrypts the chat connection, and so the token; on by default.
    tls: Option<bool>,
    /// How often the server is pinged, and how long it has to answer; 60s by default.
    keep_alive: Option<Span>,
}

struct Twitch {
    auth: Auth,
    endpoint: Endpoint,
    channels: BTreeSet<String>,
    whispers: Option<Whispers>,
    client: Client,
}

pub const KIND: Kind = Kind {
    name: "twitch",
    build,
    connects_by: "Its IRC interface",
    verified: Check::StandIn,
    checked_with: "",
    least_settings: "client_id: x, client_secret: x, refresh_token: x, join: x",
};

fn build(channel: &ChannelSettings) -> Result<Arc<dyn Adapter>, ConfigError> {
    let settings: Settings = channel.adapter_settings()?;
    let Settings { client_id, client_secret, refresh_token, join, server, tls, keep_alive, .. } = settings;
    let is_login = |name: &String| name.bytes().skip(1).all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let channels: Option<BTreeSet<_>> = join.iter().map(|name| channel_name(name).ok().filter(is_login)).collect();
    let channels = channels.filter(|channels| (1..=MAX_CHANNELS).contains(&channels.len())).ok_or_else(|| {
        channel.locate("join", ConfigError::new("expected a list of 1 to 20 channels' names, such as [one, two]"))
    })?;
    let issuer = Server::new(channel, settings.api_root, "https://id.twitch.tv/oauth2")?;
    let helix = Server::new(channel, settings.helix_root, "https://api.twitch.tv/helix")?;
    let eventsub = Server::new(channel, settings.eventsub_url, "https://eventsub.wss.twitch.tv/ws")?;
    let scopes = if settings.whispers { SCOPES } else { &SCOPES[..2] };
    Ok(Arc::new(Twitch {
        auth: Auth::new(issuer, scopes, client_id, client_secret, refresh_token),
        endpoint: Endpoint::new(channel, server.as_deref().unwrap_or("irc.chat.twitch.tv"), tls, keep_alive)?,
        channels,
        whispers: settings.whispers.then_some(Whispers { helix, eventsub }),
        client: Client::default(),
    }))
}

#[async_trait(?Send)]
impl Adapter for Twitch {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            // An ordinary account may send 20 messages in 30 seconds.
            pacing: Pacing { overall: Duration::from_millis(1600), ..Pacing::default() },
            hides_bots: true,
            hint: "This is Twitch, where a group is a stream's public chat. Answer in a sentence or two, with no formatting.",
            ..Capabilities::of(Format { dialect: Dialect::Plain, limit: MAX_LENGTH, unit: Unit::Utf16 })
        }
    }

    async fn listen(&self, inbox: &dyn Inbox) -> Result<Infallible, Fault> {
        let chat = self.client.listen(session::Visit::begin(self, inbox), inbox);
        let Some(whispers) = &self.whispers else { return chat.await };
        tokio::select! {
            ended = chat => ended,
            never = whispers.listen(&self.auth, inbox) => Ok(never),
        }
    }

    async fn send(&self, to: &Destination, post: &Post) -> Result<String, Fault> {
        self.client.call(to, Some(post)).await
    }
}
