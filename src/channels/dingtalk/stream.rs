//! The Stream connection: JSON frames, each of which is acknowledged once its message is stored.

use std::{convert::Infallible, time::Duration};

use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::{
    Dingtalk,
    api::MESSAGES_TOPIC,
    inbound::{Received, Session},
};
use crate::{
    channels::{
        Arrival, Fault, FaultKind, Inbox,
        shared::{Answer, Frame, Socket, raw},
    },
    message,
};

const HEARTBEAT: Duration = Duration::from_secs(30);
/// Between two connections, however soon the first is dismissed.
const MIN_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "type")]
    kind: String,
    headers: Headers,
    /// JSON once more.
    #[serde(default)]
    data: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Headers {
    topic: String,
    #[serde(default)]
    message_id: String,
}

impl Envelope {
    fn receipt(&self) -> String {
        let data = if self.kind == "SYSTEM" { &self.data } else { r#"{"response":"OK"}"# };
        let headers = json!({"contentType": "application/json", "messageId": self.headers.message_id});
        json!({"code": 200, "headers": headers, "message": "OK", "data": data}).to_string()
    }
}

impl Dingtalk {
    /// DingTalk dismisses connections as a matter of routine. The next one then follows without a pause.
    pub(super) async fn stay_connected(&self, inbox: &dyn Inbox) -> Result<Infallible, Fault> {
        loop {
            let not_before = Instant::now() + MIN_INTERVAL;
            let mut socket =
                Socket::open(&self.api.server, self.api.endpoint().await?, HEARTBEAT, Answer::fault).await?;
            inbox.connected();
            while !self.take(&mut socket, inbox).await? {}
            sleep_until(not_before).await;
        }
    }

    /// Stores and acknowledges what has come. Says whether the connection has been dismissed.
    async fn take(&self, socket: &mut Socket, inbox: &dyn Inbox) -> Result<bool, Fault> {
        let (mut envelopes, mut must_ping) = (Vec::<Envelope>::new(), false);
        for frame in socket.read().await? {
            match frame {
                Frame::Text(text) => match serde_json::from_str(&text) {
                    Ok(envelope) => envelopes.push(envelope),
                    Err(why) => inbox.warn("receiving", &FaultKind::Permanent.because(raw::malformed("a frame", &why))),
                },
                Frame::Beat => must_ping = true,
                Frame::Binary(_) | Frame::Closed(_) => {}
            }
        }
        let is_message = |envelope: &Envelope| envelope.headers.topic == MESSAGES_TOPIC;
        let arrivals: Vec<_> = envelopes.iter().filter(|it| is_message(it)).map(|it| self.read(it)).collect();
        if !arrivals.is_empty()
            && let Err(fault) = inbox.deliver(arrivals, None).await
        {
            // What is not acknowledged comes again, which it could not without a connection.
            inbox.warn("receiving", &fault);
            envelopes.retain(|envelope| !is_message(envelope));
        }
        socket.send(envelopes.iter().map(Envelope::receipt)).await?;
        if must_ping {
            socket.ping().await?;
        }
        Ok(envelopes.iter().any(|envelope| envelope.headers.topic == "disconnect"))
    }

    fn read(&self, Envelope { headers, data, .. }: &Envelope) -> Arrival {
        match serde_json::from_str(data).map(Received::open) {
            Ok((message, session)) => {
                self.remember(&message.chat_id, session);
                Arrival::Message(message)
            }
            Err(why) => Arrival::Unreadable { id: headers.message_id.clone(), reason: raw::malformed("it", &why) },
        }
    }

    fn remember(&self, chat_id: &str, Session { webhook, expires_at, conversation }: Session) {
        self.conversations.put(chat_id, conversation);
        let left = u32::try_from(expires_at.saturating_sub(message::now())).unwrap_or_default();
        match self.api.uploads.own(&webhook, &["dingtalk.com"]) {
            Ok(webhook) => self.sessions.put_for(chat_id, webhook, Duration::from_millis(left.into())),
            Err(_) => self.sessions.forget(chat_id),
        }
    }
}
