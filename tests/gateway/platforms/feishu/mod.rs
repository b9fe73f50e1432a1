//! Feishu and Lark.

mod cards;
mod interop;
mod messages;
mod push;
mod server;
mod transports;

use self::{
    push::{ENCRYPT_KEY, VERIFICATION_TOKEN},
    server::{APP_ID, APP_SECRET, BOT, Server},
};
use super::contract::{Harness, Offer, Stage};
use crate::support::{
    screen::{Bubble, Screen},
    *,
};

const OWNER: &str = "ou_owner";
const DIRECT: &str = "oc_direct";
const GROUP: &str = "oc_group";

struct Feishu {
    server: Server,
    is_webhook: bool,
}

fn by_webhook() -> Feishu {
    Feishu { server: Server::start(), is_webhook: true }
}

fn by_socket() -> Feishu {
    Feishu { server: Server::start(), is_webhook: false }
}

/// A gateway that is up, with the webhook as its transport.
fn staged(changes: Value) -> (Stage<Feishu>, Gateway) {
    Stage::running(by_webhook(), changes)
}

/// Its id is new each time, as that of a message's second delivery may be.
fn event(kind: &str, event: Value) -> Value {
    let id = format!("{:x}", fastrand::u64(..));
    let header = json!({"event_id": id, "event_type": kind, "token": VERIFICATION_TOKEN, "app_id": APP_ID});
    json!({"schema": "2.0", "header": header, "event": event})
}

/// From the owner, in their direct chat unless `changes` to the event say otherwise.
fn message(id: &str, kind: &str, content: Value, changes: Value) -> Value {
    let mut received = json!({
        "sender": {"sender_id": {"open_id": OWNER, "user_id": null}, "sender_type": "user"},
        "message": {
            "message_id": id, "chat_id": DIRECT, "chat_type": "p2p", "message_type": kind, "content": content.to_string(),
            "create_time": (push::seconds() * 1000).to_string(),
        },
    });
    gateway::merge(&mut received, changes);
    event("im.message.receive_v1", received)
}

fn text(id: &str, text: &str) -> Value {
    message(id, "text", json!({"text": text}), json!({}))
}

/// A text in the group, in which `@_user_1` is the bot.
fn in_group(id: &str, text: &str, changes: Value) -> Value {
    let mut fields = json!({"chat_id": GROUP, "chat_type": "group"});
    if text.contains("@_user_1") {
        fields["mentions"] = json!([{"key": "@_user_1", "id": {"open_id": BOT}, "name": "Kiwi"}]);
    }
    gateway::merge(&mut fields, changes);
    message(id, "text", json!({"text": text}), json!({"message": fields}))
}

fn press(bubble: &Bubble, value: &Value) -> Value {
    let context = json!({"open_message_id": bubble.id, "open_chat_id": bubble.chat});
    let action = json!({"tag": "button", "value": value});
    event("card.action.trigger", json!({"operator": {"open_id": OWNER}, "action": action, "context": context}))
}

impl Feishu {
    /// The message of this event exists from now on.
    fn remember(&self, event: &Value) {
        let message = &event["event"]["message"];
        self.server.state().messages.extend(message["message_id"].as_str().map(|id| (id.into(), message.clone())));
    }

    fn hand_over(&self, gateway: &Gateway, number: Option<u32>, event: &Value) {
        self.remember(event);
        if self.is_webhook {
            assert_eq!(push::post_event(gateway, event), (200, json!({})));
            return self.screen().lock().acknowledged.extend(number);
        }
        let id = number.map_or("frame".into(), |number| number.to_string());
        self.server.connections().newest().send(push::piece(&id, 0, 1, event.to_string().as_bytes()));
    }

    fn push(&self, gateway: &Gateway, event: Value) {
        self.hand_over(gateway, None, &event);
    }

    fn keep_file(&self, key: &str, kind: &str, bytes: impl Into<Vec<u8>>) {
        self.server.state().files.insert(key.into(), (kind.into(), String::new(), bytes.into()));
    }

    fn refuse(&self, call: &'static str, code: u32) {
        self.server.state().refusals.push((call, code));
    }
}

impl Harness for Feishu {
    const NAME: &str = "feishu";
    const OWNER: &str = OWNER;

    fn settings(&self) -> Value {
        // The tests that all platforms share expect English.
        let mut settings =
            json!({"app_id": APP_ID, "app_secret": APP_SECRET, "api_root": self.server.url, "language": "en"});
        if self.is_webhook {
            let keys =
                json!({"transport": "webhook", "verification_token": VERIFICATION_TOKEN, "encrypt_key": ENCRYPT_KEY});
            gateway::merge(&mut settings, keys);
        }
        settings
    }

    fn screen(&self) -> &Screen {
        &self.server.screen
    }

    fn offer(&self, gateway: &Gateway, Offer { number, text: words, file }: &Offer) {
        let id = format!("om_{number}");
        let Some((name, bytes)) = file else { return self.hand_over(gateway, Some(*number), &text(&id, words)) };
        // A file has no caption, so the words come in a reply to it.
        self.keep_file("file_in", "file", bytes.clone());
        self.remember(&message("om_file", "file", json!({"file_key": "file_in", "file_name": name}), json!({})));
        let reply = message(&id, "text", json!({"text": words}), json!({"message": {"parent_id": "om_file"}}));
        self.hand_over(gateway, Some(*number), &reply);
    }

    fn press(&self, gateway: &Gateway, bubble: &Bubble, button: &Value) {
        self.push(gateway, press(bubble, button));
    }

    fn forge(&self, gateway: &Gateway, offer: &Offer) -> Vec<u16> {
        let (event, now) = (text("om_1", &offer.text), push::seconds());
        let (body, mut foreign) = (push::encrypt(&event, ENCRYPT_KEY), event.clone());
        foreign["header"]["token"] = "another".into();
        let yesterday = (now - 24 * 3600).to_string();
        let answers = [
            push::post(gateway, &[], &body),
            push::post(gateway, &[], &event.to_string()),
            push::post_signed(gateway, &body, "another key", &now.to_string(), "n"),
            push::post_signed(gateway, &body, ENCRYPT_KEY, &yesterday, "n"),
            push::post_signed(gateway, &body, ENCRYPT_KEY, "", &format!("{yesterday}n")),
            push::post_event(gateway, &foreign),
        ];
        answers.map(|(status, _)| status).into()
    }

    fn cut(&self) {
        let connections = self.server.connections();
        let before = connections.state().peers.len();
        connections.newest().cut();
        until("another connection", || connections.state().peers.len() > before);
    }
}

contract!(webhook: by_webhook(), rejects_a_forgery);
contract!(socket: by_socket(), reconnects);
contract!(setup: by_socket(), [has_its_credentials_tried_by_init_and_doctor]);
