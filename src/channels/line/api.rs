//! Calls to the Messaging API, and what its errors mean.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, StatusCode};
use ring::digest::{SHA256, digest};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::wire;
use crate::{
    channels::{
        Fault, FaultKind,
        shared::{Answer, Server},
    },
    config::Secret,
};

pub struct Api {
    pub server: Server,
    pub data: Server,
    pub token: Secret,
}

impl Api {
    fn request(&self, server: &Server, method: Method, path: &[&str]) -> RequestBuilder {
        server.request(method, ["v2", "bot"].iter().chain(path).copied()).bearer_auth(self.token.expose())
    }

    fn post(&self, path: &[&str], body: &Value) -> RequestBuilder {
        self.request(&self.server, Method::POST, path).json(body)
    }

    async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Fault> {
        Answer::to(self.request(&self.server, Method::GET, path)).await?.result(classify)
    }

    /// The id by which people add the bot as a friend.
    pub async fn basic_id(&self) -> Result<String, Fault> {
        self.get(&["info"]).await.map(|wire::Bot { basic_id }| basic_id)
    }

    pub async fn uses_webhook(&self) -> Result<bool, Fault> {
        match Answer::to(self.request(&self.server, Method::GET, &["channel", "webhook", "endpoint"])).await? {
            unset if unset.status == StatusCode::NOT_FOUND => Ok(false),
            answer => answer.result(classify).map(|wire::Webhook { active }| active),
        }
    }

    pub async fn member_name(&self, chat_id: &str, user_id: &str) -> Result<String, Fault> {
        let kind = if chat_id.starts_with('R') { "room" } else { "group" };
        self.get(&[kind, chat_id, "member", user_id]).await.map(|wire::Profile { display_name }| display_name)
    }

    /// Returns the new message's id, or `None` if the token is spent or too old.
    pub async fn reply(&self, token: &str, message: &Value) -> Result<Option<String>, Fault> {
        let body = json!({"replyToken": token, "messages": [message]});
        let answer = Answer::to(self.post(&["message", "reply"], &body)).await?;
        match answer.result(classify) {
            Err(fault) if answer.status == 400 && fault.detail.contains("reply token") => Ok(None),
            sent => sent.map(id_of).map(Some),
        }
    }

    /// Returns the new message's id, which for a repeated key is that of the first.
    pub async fn push(&self, chat_id: &str, message: &Value, key: &str) -> Result<String, Fault> {
        let request = self.post(&["message", "push"], &json!({"to": chat_id, "messages": [message]}));
        match Answer::to(request.header("x-line-retry-key", uuid_of(key))).await? {
            repeat if repeat.status == StatusCode::CONFLICT => Ok(repeat.json().map(id_of).unwrap_or_default()),
            answer => answer.result(classify).map(id_of),
        }
    }

    /// For the shortest time, since nothing but a message can end it early.
    pub async fn show_loading(&self, chat_id: &str) -> Result<(), Fault> {
        let request = self.post(&["chat", "loading", "start"], &json!({"chatId": chat_id, "loadingSeconds": 5}));
        Answer::to(request).await?.result::<IgnoredAny>(classify).map(drop)
    }

    pub async fn download(&self, message_id: &str) -> Result<Response, Fault> {
        let response = self.request(&self.data, Method::GET, &["message", message_id, "content"]).send().await?;
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::ACCEPTED => {
                Err(FaultKind::Throttled(Duration::from_secs(5)).because("LINE is still preparing the file"))
            }
            _ => Err(classify(&Answer::of(response).await)),
        }
    }
}

fn id_of(sent: wire::Sent) -> String {
    sent.sent_messages.into_iter().next().map(|message| message.id).unwrap_or_default()
}

/// In the form of a random UUID, and always the same for one key.
fn uuid_of(key: &str) -> String {
    let mut digits = hex::encode(digest(&SHA256, key.as_bytes())).into_bytes().into_iter().map(char::from);
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx"
        .chars()
        .filter_map(|c| if c == 'x' { digits.next() } else { Some(c) })
        .collect()
}

fn classify(answer: &Answer) -> Fault {
    let Some(wire::Refusal { message, details }) = answer.json() else { return answer.fault() };
    let wire::Detail { message: detail, property } = details.into_iter().next().unwrap_or_default();
    let (kind, advice) = match answer.status.as_u16() {
        401 => (FaultKind::Unauthorized, "; check `access_token`: issuing another can revoke it"),
        429 if message.contains("monthly limit") => {
            (FaultKind::Permanent, "; the month's pushes are used up, so only prompt replies get through")
        }
        429 => (FaultKind::Throttled(answer.retry_after().unwrap_or(Duration::from_secs(1))), ""),
        400 if property.ends_with("].text") => (FaultKind::TooLong, ""),
        400 if property.starts_with("messages[") => (FaultKind::BadEnclosure, ""),
        400..=499 => (FaultKind::Permanent, ""),
        _ => (answer.fault().kind, ""),
    };
    let words = Secret::mask_all(format!("{message} {property} {detail}").trim_end());
    kind.because(format!("HTTP {} {words:.280}{advice}", answer.status.as_u16()))
}
