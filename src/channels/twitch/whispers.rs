//! Whispers, which are Twitch's direct chats. They come by EventSub's WebSocket, and go by the Helix API.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::auth::{Auth, Holder};
use crate::{
    channels::{
        Arrival, Fault, FaultKind, Inbox,
        shared::{Answer, Frame, Server, Socket, raw},
    },
    message::{self, Message, Sender},
    net::Backoff,
};

/// Twitch speaks at least every ten seconds, and hangs up on a client that does more than answer its pings.
const MAX_SILENCE: Duration = Duration::from_secs(20);
const STABLE_AFTER: Duration = Duration::from_secs(60);
const STORE_PAUSE: Duration = Duration::from_secs(1);
const THROTTLED_PAUSE: Duration = Duration::from_secs(60);

pub struct Whispers {
    pub helix: Server,
    pub eventsub: Server,
}

#[derive(Deserialize)]
struct Packet {
    metadata: Metadata,
    payload: Payload,
}

#[derive(Deserialize)]
struct Metadata {
    message_type: String,
}

#[derive(Deserialize)]
struct Payload {
    session: Option<Session>,
    event: Option<Event>,
}

#[derive(Deserialize)]
struct Session {
    id: String,
}

#[derive(Deserialize)]
struct Event {
    whisper_id: String,
    from_user_id: String,
    from_user_name: String,
    whisper: Whisper,
}

#[derive(Deserialize)]
struct Whisper {
    text: String,
}

impl Whispers {
    /// It connects again by itself, since a new connection for the streams' chats would lose what is said there.
    pub async fn listen(&self, auth: &Auth, inbox: &dyn Inbox) -> Infallible {
        let mut backoff = Backoff::new(Duration::from_secs(1));
        loop {
            let started = Instant::now();
            let Err(fault) = self.receive(auth, inbox).await;
            inbox.warn("receiving whispers", &fault);
            if started.elapsed() >= STABLE_AFTER {
                backoff.reset();
            }
            let asked = if let FaultKind::Throttled(pause) = fault.kind { pause } else { Duration::ZERO };
            sleep(backoff.pause().max(asked)).await;
        }
    }

    async fn receive(&self, auth: &Auth, inbox: &dyn Inbox) -> Result<Infallible, Fault> {
        let mut socket = Socket::open(&self.eventsub, self.eventsub.root.clone(), MAX_SILENCE, Answer::fault).await?;
        loop {
            for frame in socket.read().await? {
                let Frame::Text(text) = frame else { continue };
                match serde_json::from_str(&text) {
                    Ok(Packet { metadata, payload }) => match (metadata.message_type.as_str(), payload) {
                        ("session_welcome", Payload { session: Some(session), .. }) => {
                            self.subscribe(auth, inbox, &session.id).await?;
                        }
                        ("notification", Payload { event: Some(event), .. }) => store(event, inbox).await,
                        (why @ ("session_reconnect" | "revocation"), _) => {
                            return Err(FaultKind::Transient.because(format!("Twitch has ended the session: {why}")));
                        }
                        _ => {}
                    },
                    Err(error) => {
                        inbox.warn(
                            "receiving whispers",
                            &FaultKind::Permanent.because(raw::malformed("a frame", &error)),
                        );
                    }
                }
            }
        }
    }

    async fn subscribe(&self, auth: &Auth, inbox: &dyn Inbox, session: &str) -> Result<(), Fault> {
        let request = |bot: &Holder| {
            self.helix.request(Method::POST, ["eventsub", "subscriptions"]).json(&json!({
                "type": "user.whisper.message", "version": "1", "condition": {"user_id": bot.user_id},
                "transport": {"method": "websocket", "session_id": session},
            }))
        };
        call(auth, inbox, request).await
    }

    pub async fn send(&self, auth: &Auth, inbox: &dyn Inbox, person: &str, text: &str) -> Result<(), Fault> {
        let request = |bot: &Holder| {
            let people = [("from_user_id", bot.user_id.as_str()), ("to_user_id", person)];
            self.helix.request(Method::POST, ["whispers"]).query(&people).json(&json!({"message": text}))
        };
        call(auth, inbox, request).await
    }
}

/// Twitch will not send it again, so it is held until the store takes it.
async fn store(Event { whisper_id, from_user_id, from_user_name, whisper }: Event, inbox: &dyn Inbox) {
    let arrival = Arrival::Message(Message {
        id: whisper_id,
        content: whisper.text,
        chat_id: from_user_id.clone(),
        sender: Sender { id: from_user_id, name: from_user_name, ..Sender::default() },
        timestamp: message::now(),
        ..Message::default()
    });
    while let Err(fault) = inbox.deliver(vec![arrival.clone()], None).await {
        inbox.warn("storing a whisper", &fault);
        sleep(STORE_PAUSE).await;
    }
}

async fn call(auth: &Auth, inbox: &dyn Inbox, request: impl Fn(&Holder) -> RequestBuilder) -> Result<(), Fault> {
    let attempt = async |token: &str, bot: Holder| {
        let request = request(&bot).bearer_auth(token).header("client-id", auth.client_id.trim());
        let answer = Answer::in_time(Answer::to(request)).await?;
        let kind = match answer.status.as_u16() {
            200..=299 => return Ok(()),
            429 => FaultKind::Throttled(answer.retry_after().unwrap_or(THROTTLED_PAUSE)),
            // The token has just been validated, so a 401 is about the account, such as its phone number.
            400..=499 => FaultKind::Permanent,
            _ => return Err(answer.fault()),
        };
        let refusal = answer.json::<Value>().unwrap_or_default();
        Err(kind.because(format!("HTTP {}: {}", answer.status, refusal["message"].as_str().unwrap_or_default())))
    };
    auth.with(inbox, attempt).await
}
