//! WeCom's end of the long connection, and the store that its encrypted files come from.

use std::collections::{HashMap, HashSet};

use aes::cipher::{BlockModeEncrypt, KeyIvInit, block_padding::NoPadding};
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::{http::Exchange, screen::Bubble, socket::Peer, stand_in::StandIn, *};

pub const BOT_ID: &str = "aibot";
pub const SECRET: &str = "canary-bot-secret";
/// 32 bytes of 0xff, with the spare bits set as well.
const KEY: &str = "///////////////////////////////////////////";

pub type Server = StandIn<State>;

#[derive(Default)]
pub struct State {
    /// Those that have subscribed.
    pub peers: Vec<Peer>,
    /// The chat of each request that can be answered.
    pub requests: HashMap<String, String>,
    pub open_streams: HashSet<String>,
    /// The codes with which the next messages are refused.
    pub refusals: Vec<Value>,
    /// The next message is neither shown nor answered, and its connection says nothing more.
    pub is_dying: bool,
    /// Each one's name and encrypted bytes.
    downloads: Vec<(String, Vec<u8>)>,
    /// Each one's plan and bytes.
    uploads: Vec<(Value, Vec<u8>)>,
}

impl Server {
    pub fn start() -> Self {
        Self::serving(State::default(), Self::serve)
    }

    pub fn newest(&self) -> Peer {
        eventually("a connection", || self.state().peers.last().cloned())
    }

    pub fn push(&self, command: &str, request: &str, body: Value) {
        self.newest().send(json!({"cmd": command, "headers": {"req_id": request}, "body": body}).to_string());
    }

    /// Returns what a message says of the file.
    pub fn keep(&self, name: &str, bytes: &[u8]) -> Value {
        let padding = 32 - bytes.len() % 32;
        let cipher = cbc::Encryptor::<aes::Aes256>::new_from_slices(&[0xff; 32], &[0xff; 16]).unwrap();
        let sealed = cipher.encrypt_padded_vec::<NoPadding>(&[bytes, &vec![padding as u8; padding]].concat());
        let downloads = &mut self.state().downloads;
        downloads.push((url::form_urlencoded::byte_serialize(name.as_bytes()).collect(), sealed));
        json!({"url": format!("{}/file/{}", self.url, downloads.len() - 1), "aeskey": KEY})
    }

    fn serve(&self, exchange: Exchange) {
        if let Some(place) = exchange.path.strip_prefix("/file/") {
            let (name, bytes) = self.state().downloads[place.parse::<usize>().unwrap()].clone();
            return exchange.answer_bytes(
                200,
                &format!("content-disposition: attachment; filename={name}\r\n"),
                &bytes,
            );
        }
        let (peer, mut is_subscribed) = (exchange.upgrade(), false);
        while let Some(frame) = peer.read() {
            let (frame, mut state) = (serde_json::from_slice::<Value>(&frame.into_data()).unwrap(), self.state());
            let (command, body) = (frame["cmd"].as_str().unwrap(), &frame["body"]);
            self.screen.lock().requests.push((command.into(), body.clone()));
            let answer = match command {
                _ if std::mem::take(&mut state.is_dying) => return peer.go_deaf(),
                "aibot_subscribe" => {
                    let credentials = json!({"bot_id": BOT_ID, "secret": SECRET});
                    is_subscribed = *body == credentials && !self.screen.lock().refuses_credentials;
                    state.peers.extend(is_subscribed.then(|| peer.clone()));
                    Some(if is_subscribed { Ok(Value::Null) } else { Err(json!(853000)) })
                }
                _ => is_subscribed.then(|| self.answer(&mut state, command, &frame)).flatten(),
            };
            let (code, body) = match answer {
                Some(Ok(body)) => (json!(0), body),
                Some(Err(code)) => (code, Value::Null),
                None => return self.screen.lock().violations.push(format!("{:.300}", frame.to_string())),
            };
            let words = if code == 0 { "ok" } else { "refused, hint: [1], from ip: 192.0.2.1" };
            peer.send(json!({"headers": frame["headers"], "errcode": code, "errmsg": words, "body": body}).to_string());
        }
    }

    /// The answer's body or its code, and `None` for a frame that breaks a rule.
    fn answer(&self, state: &mut State, command: &str, frame: &Value) -> Option<Result<Value, Value>> {
        let (request, body) = (frame["headers"]["req_id"].as_str()?, &frame["body"]);
        let place = |id: &Value| id.as_str()?.parse::<usize>().ok();
        Some(Ok(match command {
            "ping" => Value::Null,
            "aibot_upload_media_init" => {
                state.uploads.push((body.clone(), Vec::new()));
                json!({"upload_id": (state.uploads.len() - 1).to_string()})
            }
            "aibot_upload_media_chunk" => {
                let (_, bytes) = state.uploads.get_mut(place(&body["upload_id"])?)?;
                let piece = BASE64_STANDARD.decode(body["base64_data"].as_str()?).ok()?;
                (piece.len() <= 512 << 10 && body["chunk_index"] == bytes.len() >> 19).then(|| bytes.extend(piece))?;
                Value::Null
            }
            "aibot_upload_media_finish" => {
                let (plan, bytes) = state.uploads.get(place(&body["upload_id"])?)?;
                let is_whole =
                    plan["total_size"] == bytes.len() && plan["total_chunks"] == bytes.len().div_ceil(512 << 10);
                is_whole.then(|| json!({"type": plan["type"], "media_id": body["upload_id"]}))?
            }
            _ if self.screen.lock().note_send() => return Some(Err(json!(846607))),
            _ if !state.refusals.is_empty() => return Some(Err(state.refusals.remove(0))),
            "aibot_respond_msg" => match state.requests.get(request).cloned() {
                Some(chat) => self.show(state, &chat, body)?,
                None => return Some(Err(json!(846605))),
            },
            "aibot_send_msg" if body["msgtype"] != "stream" => self.show(state, body["chatid"].as_str()?, body)?,
            _ => return None,
        }))
    }

    fn show(&self, state: &mut State, chat: &str, body: &Value) -> Option<Value> {
        let (kind, mut screen) = (body["msgtype"].as_str()?, self.screen.lock());
        let (fields, mut bubble) = (&body[kind], Bubble { chat: chat.into(), ..Bubble::default() });
        match kind {
            "stream" | "markdown" => bubble.text = fields["content"].as_str().filter(|it| it.len() <= 20_480)?.into(),
            "template_card" => {
                let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-@".contains(c);
                fields["task_id"].as_str().filter(|id| id.chars().all(is_allowed))?;
                let button = |button: &Value| Some((button["text"].as_str()?.into(), button["key"].clone()));
                bubble.buttons = fields["button_list"].as_array()?.iter().map(button).collect::<Option<_>>()?;
                bubble.text = fields["main_title"]["title"].as_str()?.into();
            }
            _ => {
                let (plan, bytes) = state.uploads.get(fields["media_id"].as_str()?.parse::<usize>().ok()?)?;
                bubble.file = Some((plan["filename"].as_str().filter(|_| plan["type"] == kind)?.into(), bytes.clone()));
            }
        }
        if let Some(id) = fields["id"].as_str() {
            let was_open = state.open_streams.remove(id);
            state.open_streams.extend((!fields["finish"].as_bool()?).then(|| id.into()));
            if let Some(shown) = screen.bubble(id) {
                shown.text = bubble.text;
                return was_open.then_some(Value::Null);
            }
            bubble.id = id.into();
        }
        screen.bubbles.push(bubble);
        Some(Value::Null)
    }
}
