//! The contract between a platform's adapter and the actor that drives it.

use std::{convert::Infallible, time::Duration};

use actix_web::http::header::HeaderMap;
use async_trait::async_trait;
use bytes::Bytes;

use super::{Fault, FaultKind};
use crate::{
    markdown::{Dialect, Format, Unit},
    message::{Destination, Message, Role},
};

/// An adapter receives through `listen` or `webhook`, sends, and implements whatever else it declares.
#[async_trait(?Send)]
pub trait Adapter: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// The platform's id for the account, where there is one. Message ids and cursors are kept per account.
    fn account(&self) -> &str {
        ""
    }

    /// Receives until the connection fails. It is called again after a pause.
    async fn listen(&self, inbox: &dyn Inbox) -> Result<Infallible, Fault> {
        inbox.connected();
        std::future::pending().await
    }

    /// Authenticates and reads a request to the channel's webhook route.
    fn webhook(&self, _request: &WebhookRequest) -> Result<Vec<Arrival>, Rejection> {
        Err(Rejection::NoWebhook)
    }

    /// Returns the platform's id for the new message.
    async fn send(&self, to: &Destination, post: &Post) -> Result<String, Fault>;

    /// For [`Streaming::Edits`].
    async fn edit(&self, _to: &Destination, _id: &str, _text: &Text) -> Result<(), Fault> {
        Err(FaultKind::Permanent.because("this channel cannot edit"))
    }

    /// For [`Streaming::Edits`].
    async fn delete(&self, _to: &Destination, _id: &str) -> Result<(), Fault> {
        Err(FaultKind::Permanent.because("this channel cannot delete"))
    }

    /// For [`Capabilities::typing`].
    async fn typing(&self, _to: &Destination) -> Result<(), Fault> {
        Err(FaultKind::Permanent.because("this channel cannot show typing"))
    }

    /// For [`Streaming::Tokens`]: shows a reply as it is written. The whole of it still follows through `send`.
    fn tokens(&self, _to: &Destination, _reply_to: &str, _change: &Change) {}
}

#[derive(Debug, Clone, Copy)]
pub struct Capabilities {
    pub format: Format,
    pub streaming: Streaming,
    pub typing: bool,
    /// The platform drops a repeat of a [`Post::key`], so an unanswered send can be tried any number of times.
    pub idempotent: bool,
    pub pacing: Pacing,
    /// The length, in the format's unit, at which the platform's apps cut a long paste into several messages.
    pub cuts_pastes_at: Option<usize>,
    /// The role that a sender has just by getting through, where the channel's own credential vouches for them.
    pub admits_as: Option<Role>,
}

impl Capabilities {
    /// For a channel whose far end is a program: Markdown of any length, at any pace, with repeats told by their key.
    pub fn of_program(streaming: Streaming, admits_as: Option<Role>) -> Self {
        let format = Format { dialect: Dialect::Markdown, limit: usize::MAX, unit: Unit::Chars };
        Self {
            format,
            streaming,
            typing: false,
            idempotent: true,
            pacing: Pacing::default(),
            cuts_pastes_at: None,
            admits_as,
        }
    }
}

/// How a reply can be shown while it is being written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Streaming {
    Tokens,
    /// One message that grows.
    Edits,
    /// Several messages.
    Blocks,
    /// Not at all.
    Whole,
}

/// The least time between two calls.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pacing {
    pub direct: Duration,
    pub group: Duration,
    pub overall: Duration,
}

/// Where an adapter hands in what it receives.
#[async_trait(?Send)]
pub trait Inbox {
    /// The cursor that was stored last, unless it is older than `max_age`.
    async fn cursor(&self, max_age: Duration) -> Result<Option<String>, Fault>;

    /// Once this returns `Ok` the arrivals are on disk, and the platform may be told so.
    async fn deliver(&self, arrivals: Vec<Arrival>, cursor: Option<String>) -> Result<(), Fault>;

    /// Reports that the connection works.
    fn connected(&self);

    /// Each command's name and description, for the platform's menu.
    fn commands(&self) -> Vec<(&'static str, &'static str)>;
}

#[derive(Debug)]
pub enum Arrival {
    /// The channel's name is filled in for the adapter.
    Message(Message),
    /// Something that nobody should answer, such as a bot's post or the news that someone joined.
    Noise(Message, &'static str),
    Unreadable {
        id: String,
        reason: String,
    },
}

pub struct WebhookRequest {
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl WebhookRequest {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// Why a request was not accepted.
#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("there is no channel of this name that takes webhooks")]
    NoWebhook,
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    TooLarge(String),
    /// Nothing was stored, and the same request will do later.
    #[error("{0}")]
    Unavailable(String),
}

impl Rejection {
    const MAX_ID_BYTES: usize = 256;
    const MAX_CONTENT_CHARS: usize = 100_000;

    /// Checks a message that a program wrote, where no platform has applied limits of its own.
    pub fn check(message: &Message) -> Result<(), Self> {
        let ids = [("id", &message.id), ("chatId", &message.chat_id), ("sender.id", &message.sender.id)];
        for (name, id) in ids.into_iter().chain(message.thread_id.iter().map(|id| ("threadId", id))) {
            if id.is_empty() || id.len() > Self::MAX_ID_BYTES || id.contains(char::is_control) {
                let most = Self::MAX_ID_BYTES;
                return Err(Self::Malformed(format!("{name} must be 1 to {most} bytes, with no control characters")));
            }
        }
        if message.content.chars().count() > Self::MAX_CONTENT_CHARS {
            return Err(Self::TooLarge(format!("content is limited to {} characters", Self::MAX_CONTENT_CHARS)));
        }
        match (&message.location, &message.media) {
            (Some(place), _) if place.latitude.abs() > 90.0 || place.longitude.abs() > 180.0 => {
                Err(Self::Malformed("latitude must be within ±90 and longitude within ±180".into()))
            }
            (None, None) if message.content.trim().is_empty() => Err(Self::Malformed("content is empty".into())),
            _ => Ok(()),
        }
    }
}

/// One new message.
#[derive(Debug, Clone, PartialEq)]
pub struct Post {
    pub text: Text,
    /// The same on every attempt, for platforms that take an idempotency key.
    pub key: String,
    /// The platform's ids of the messages that it answers.
    pub reply_to: Vec<String>,
    /// The first part of its reply or block.
    pub is_first: bool,
    /// Nothing more will be sent in answer to `reply_to`.
    pub is_final: bool,
}

impl Post {
    /// The key for one part of an outbox entry.
    pub fn key_of(entry: &str, part: usize) -> String {
        format!("{entry}_{part}")
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Text {
    /// In the dialect of [`Capabilities::format`].
    Markup(String),
    Plain(String),
}

impl Text {
    pub fn as_str(&self) -> &str {
        let (Self::Markup(text) | Self::Plain(text)) = self;
        text
    }
}

/// How a reply that is being written has changed.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Append(String),
    /// What was written so far is void.
    Restart,
    /// What the agent is busy with. It shows until the next change, and is no part of the reply.
    Progress(String),
}
