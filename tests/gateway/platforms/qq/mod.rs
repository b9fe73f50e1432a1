//! QQ.

mod chats;
mod guilds;
mod interop;
mod server;
mod streams;
mod transports;

use ring::signature::Ed25519KeyPair;

use self::server::{APP_ID, SECRET, Server};
use super::contract::{Harness, Offer, Stage};
use crate::support::{
    screen::{Bubble, Screen},
    *,
};

const OWNER: &str = "0A1B2C";
const GROUP: &str = "9F8E7D";

struct Qq {
    server: Server,
    is_webhook: bool,
}

fn by_webhook() -> Qq {
    Qq { server: Server::start(), is_webhook: true }
}

fn by_socket() -> Qq {
    Qq { server: Server::start(), is_webhook: false }
}

/// For a reply of more parts than one message can be answered with.
fn allowing_unasked(platform: Qq) -> Qq {
    platform.server.state().allows_unasked = true;
    platform
}

fn staged() -> (Stage<Qq>, Gateway) {
    Stage::running(by_webhook(), json!({}))
}

/// From the owner, in their direct chat.
fn direct(number: u32, changes: Value) -> Value {
    let (id, now) = (format!("ROBOT1.0_{number}"), jiff::Timestamp::now().to_string());
    let mut message = json!({"id": id, "author": {"user_openid": OWNER}, "content": "", "timestamp": now});
    gateway::merge(&mut message, changes);
    json!({"op": 0, "id": format!("event:{number}"), "t": "C2C_MESSAGE_CREATE", "d": message})
}

fn in_group(number: u32, name: &str, changes: Value) -> Value {
    let mut event = direct(number, changes);
    (event["t"], event["d"]["group_openid"]) = (name.into(), GROUP.into());
    event["d"]["author"]["member_openid"] = event["d"]["author"]["user_openid"].take();
    event
}

/// In channel 5 of a guild, or in the direct chat that is guild 7. The bot's id there is 1.
fn in_guild(number: u32, name: &str, content: &str) -> Value {
    let (author, mentions) = (json!({"id": OWNER, "username": "Olga"}), json!([{"id": "1", "bot": true}]));
    let mut event =
        direct(number, json!({"content": content, "guild_id": "7", "channel_id": "5", "mentions": mentions}));
    (event["t"], event["d"]["author"]) = (name.into(), author);
    event
}

fn sign(secret: &str, time: &str, body: &str) -> String {
    let key = Ed25519KeyPair::from_seed_unchecked(&secret.repeat(32).as_bytes()[..32]).unwrap();
    hex::encode(key.sign([time, body].concat().as_bytes()))
}

fn post(gateway: &Gateway, time: &str, signature: &str, body: &str) -> (u16, Value) {
    let headers = [("x-signature-timestamp", time), ("x-signature-ed25519", signature)];
    http::request(gateway.address, "POST /api/channels/qq/webhook", &headers, body)
}

fn seconds_ago(seconds: i64) -> String {
    (jiff::Timestamp::now().as_second() - seconds).to_string()
}

impl Qq {
    fn open_window(&self, message: &Value) {
        let chat =
            message["group_openid"].as_str().map_or(format!("/v2/users/{OWNER}"), |id| format!("/v2/groups/{id}"));
        let chats =
            if message["guild_id"].is_string() { vec!["/channels/5".into(), "/dms/7".into()] } else { vec![chat] };
        for chat in chats {
            self.server.state().windows.entry((chat, message["id"].as_str().unwrap_or_default().into())).or_default();
        }
    }

    fn hand_over(&self, gateway: &Gateway, number: u32, event: Value) {
        self.open_window(&event["d"]);
        if !self.is_webhook {
            return self.server.dispatch(number, event);
        }
        let (now, body) = (seconds_ago(0), format!("{event:#}"));
        assert_eq!(post(gateway, &now, &sign(SECRET, &now, &body), &body), (200, json!({"op": 12, "d": 0})));
        self.screen().lock().acknowledged.insert(number);
    }

    fn replace_connection(&self, ending: impl FnOnce()) {
        let before = self.server.state().peers.len();
        ending();
        until("another connection", || self.server.state().peers.len() > before);
    }

    /// Returns its address.
    fn keep(&self, bytes: &[u8]) -> String {
        let files = &mut self.server.state().files;
        files.push((String::new(), bytes.into()));
        format!("{}/file/{}", self.server.url, files.len() - 1)
    }
}

impl Harness for Qq {
    const NAME: &str = "qq";
    const OWNER: &str = OWNER;

    fn settings(&self) -> Value {
        // The tests that all platforms share expect English.
        json!({
            "app_id": APP_ID, "app_secret": SECRET, "api_root": self.server.url, "token_root": self.server.url,
            "transport": if self.is_webhook { "webhook" } else { "socket" }, "language": "en",
        })
    }

    fn screen(&self) -> &Screen {
        &self.server.screen
    }

    fn offer(&self, gateway: &Gateway, Offer { number, text, file }: &Offer) {
        let attach =
            |(name, bytes): &(_, Vec<u8>)| json!({"content_type": "file", "filename": name, "url": self.keep(bytes)});
        let changes = json!({"content": text, "attachments": file.iter().map(attach).collect::<Value>()});
        self.hand_over(gateway, *number, direct(*number, changes));
    }

    fn press(&self, gateway: &Gateway, _: &Bubble, data: &Value) {
        self.hand_over(gateway, 99, direct(99, json!({"content": data})));
    }

    fn forge(&self, gateway: &Gateway, offer: &Offer) -> Vec<u16> {
        let (body, now, old) =
            (direct(1, json!({"content": offer.text})).to_string(), seconds_ago(0), seconds_ago(3600));
        let proofs = [
            (&now, "none".into()),
            (&now, sign("another secret", &now, &body)),
            (&now, sign(SECRET, &now, "{}")),
            (&old, sign(SECRET, &old, &body)),
        ];
        proofs.map(|(time, signature)| post(gateway, time, &signature, &body).0).into()
    }

    fn cut(&self) {
        self.replace_connection(|| self.server.newest().cut());
    }
}

contract!(webhook: allowing_unasked(by_webhook()), rejects_a_forgery);
contract!(socket: allowing_unasked(by_socket()), reconnects);
contract!(setup: by_socket(), [has_its_credentials_tried_by_init_and_doctor]);
