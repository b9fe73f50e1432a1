//! LINE.

mod interop;
mod receiving;
mod sending;
mod server;

use std::time::UNIX_EPOCH;

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::hmac;

use self::server::{Server, TOKEN};
use super::contract::{self, Harness, Offer};
use crate::support::{
    screen::{Bubble, Screen},
    *,
};

const SECRET: &str = "canary-channel-secret";
const ROUTE: &str = "POST /api/channels/line/webhook";
const OWNER: &str = "U900";

type Stage = contract::Stage<Server>;

fn staged(changes: Value) -> (Stage, Gateway) {
    Stage::running(Server::start(), changes)
}

fn with_files() -> Value {
    json!({"gateway": {"public_url": "https://bot.example.org"}})
}

fn sign(secret: &str, body: &str) -> String {
    BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body.as_bytes()))
}

fn post(gateway: &Gateway, body: &str, signature: &str) -> u16 {
    http::request(gateway.address, ROUTE, &[("x-line-signature", signature)], body).0
}

/// Indented, so that a signature over the JSON written anew would not match.
fn callback(events: &[Value]) -> String {
    format!("{:#}", json!({"destination": "Ubot", "events": events}))
}

/// From the owner in their direct chat, unless `more` says otherwise.
fn event(id: &str, kind: &str, more: Value) -> Value {
    let mut event = json!({
        "type": kind, "mode": "active", "webhookEventId": format!("event{id}"), "replyToken": format!("reply{id}"),
        "timestamp": UNIX_EPOCH.elapsed().unwrap().as_millis(), "deliveryContext": {"isRedelivery": false},
        "source": {"type": "user", "userId": OWNER},
    });
    gateway::merge(&mut event, more);
    event
}

fn message(id: &str, mut content: Value) -> Value {
    content["id"] = id.into();
    event(id, "message", json!({"message": content}))
}

fn text(id: &str, words: &str) -> Value {
    message(id, json!({"type": "text", "text": words, "quoteToken": format!("quote{id}")}))
}

fn in_group(mut event: Value) -> Value {
    event["source"] = json!({"type": "group", "groupId": "C1", "userId": OWNER});
    event
}

/// It opens with a mention of the bot.
fn calling(id: &str, words: &str) -> Value {
    let mut event = in_group(text(id, &format!("@Bot🦀 {words}")));
    event["message"]["mention"] = json!({"mentionees": [{"type": "user", "index": 0, "length": 6, "isSelf": true}]});
    event
}

impl Server {
    #[track_caller]
    fn notify(&self, gateway: &Gateway, events: &[Value]) {
        for event in events {
            let chat = ["groupId", "roomId", "userId"].iter().find_map(|key| event["source"][key].as_str());
            let token = event["replyToken"].as_str().unwrap_or_default();
            self.state().reply_tokens.entry(token.into()).or_insert(chat.map(Into::into));
        }
        let body = callback(events);
        assert_eq!(post(gateway, &body, &sign(SECRET, &body)), 200);
    }
}

impl Harness for Server {
    const NAME: &str = "line";
    const OWNER: &str = OWNER;
    const EDITS: bool = false;

    fn settings(&self) -> Value {
        json!({"access_token": TOKEN, "channel_secret": SECRET, "api_root": self.url})
    }

    fn screen(&self) -> &Screen {
        &self.screen
    }

    fn offer(&self, gateway: &Gateway, offer: &Offer) {
        self.notify(gateway, &[text(&offer.number.to_string(), &offer.text)]);
        self.screen.lock().acknowledged.insert(offer.number);
    }

    fn press(&self, gateway: &Gateway, bubble: &Bubble, button: &Value) {
        self.notify(gateway, &[event(&bubble.id, "postback", json!({"postback": button}))]);
    }

    fn forge(&self, gateway: &Gateway, offer: &Offer) -> Vec<u16> {
        let body = callback(&[text(&offer.number.to_string(), &offer.text)]);
        let wrong = [sign(TOKEN, &body), sign(SECRET, &body.replace(&offer.text, "other")), String::new()];
        let unsigned = http::request(gateway.address, ROUTE, &[], &body).0;
        wrong.iter().map(|signature| post(gateway, &body, signature)).chain([unsigned]).collect()
    }
}

contract!(
    webhook: Server::start(), rejects_a_forgery,
    but not carries_files_both_ways_in_order: "a file has no caption, and goes out as a link; see `sending`"
);
contract!(setup: Server::start(), [has_its_credentials_tried_by_init_and_doctor]);

#[test]
fn doctor_says_when_line_has_no_webhook() {
    let stage = Stage::new(Server::start(), json!({"agent": {"model": "echo"}}));
    stage.platform.state().lacks_webhook = true;
    let (Ok(findings) | Err(findings)) = stage.world.run(&["doctor"]);
    assert_has(findings, "line: no message will come until the channel has a webhook URL");
}
