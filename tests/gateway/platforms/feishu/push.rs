//! The two ways in which Feishu hands over an event.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use aes::cipher::{BlockModeEncrypt, KeyIvInit, block_padding::Pkcs7};
use base64::{Engine, prelude::BASE64_STANDARD};
use prost::Message;
use ring::digest::{SHA256, digest};

use crate::support::{http::Exchange, screen::Screen, socket::Peer, *};

pub const VERIFICATION_TOKEN: &str = "canary-verification-token";
pub const ENCRYPT_KEY: &str = "canary-encrypt-key";

pub fn seconds() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub fn encrypt(event: &Value, key: &str) -> String {
    let (key, iv) = (digest(&SHA256, key.as_bytes()), fastrand::u128(..).to_le_bytes());
    let cipher = cbc::Encryptor::<aes::Aes256>::new_from_slices(key.as_ref(), &iv).unwrap();
    let blocks = cipher.encrypt_padded_vec::<Pkcs7>(event.to_string().as_bytes());
    // With a space, which is lost if the body is parsed before it is hashed.
    format!(r#"{{"encrypt": "{}"}}"#, BASE64_STANDARD.encode([&iv[..], &blocks].concat()))
}

pub fn post(gateway: &Gateway, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
    http::request(gateway.address, "POST /api/channels/feishu/webhook", headers, body)
}

pub fn post_signed(gateway: &Gateway, body: &str, key: &str, time: &str, nonce: &str) -> (u16, Value) {
    let signature = hex::encode(digest(&SHA256, [time, nonce, key, body].concat().as_bytes()));
    let headers =
        [("x-lark-request-timestamp", time), ("x-lark-request-nonce", nonce), ("x-lark-signature", &signature)];
    post(gateway, &headers, body)
}

pub fn post_event(gateway: &Gateway, event: &Value) -> (u16, Value) {
    post_signed(gateway, &encrypt(event, ENCRYPT_KEY), ENCRYPT_KEY, &seconds().to_string(), "n0nce")
}

/// The required fields are optional here, so that their absence shows.
#[derive(Clone, PartialEq, Message)]
pub struct Frame {
    #[prost(uint64, optional, tag = "1")]
    seq_id: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    log_id: Option<u64>,
    #[prost(int32, optional, tag = "3")]
    service: Option<i32>,
    #[prost(int32, optional, tag = "4")]
    method: Option<i32>,
    #[prost(message, repeated, tag = "5")]
    headers: Vec<Header>,
    #[prost(bytes = "vec", optional, tag = "8")]
    payload: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
struct Header {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

fn frame(method: i32, headers: &[(&str, &str)], payload: &[u8]) -> Vec<u8> {
    let headers =
        headers.iter().map(|(key, value)| Header { key: key.to_string(), value: value.to_string() }).collect();
    let (seq_id, log_id, service, method) = (Some(0), Some(0), Some(77), Some(method));
    Frame { seq_id, log_id, service, method, headers, payload: Some(payload.into()) }.encode_to_vec()
}

/// One of the `sum` pieces of an event. An `id` that is a number is noted when it is acknowledged.
pub fn piece(id: &str, seq: usize, sum: usize, payload: &[u8]) -> Vec<u8> {
    frame(1, &[("type", "event"), ("message_id", id), ("sum", &sum.to_string()), ("seq", &seq.to_string())], payload)
}

#[derive(Clone, Default)]
pub struct Connections(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub peers: Vec<Peer>,
    /// Every frame from the gateway.
    pub frames: Vec<Vec<u8>>,
    pub pings: usize,
    /// The code with which each event was answered.
    pub verdicts: HashMap<String, Value>,
    pub ping_seconds: Option<u64>,
    pub is_full: bool,
}

impl Connections {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn newest(&self) -> Peer {
        eventually("a connection", || self.state().peers.last().cloned())
    }

    #[track_caller]
    pub fn verdict(&self, id: &str) -> Value {
        eventually("the frame's answer", || self.state().verdicts.remove(id))
    }

    pub fn serve(&self, exchange: Exchange, screen: &Screen) {
        let mut state = self.state();
        if state.is_full {
            let why = "handshake-status: 514\r\nhandshake-msg: over limit\r\nhandshake-autherrcode: 1000040350\r\n";
            return exchange.answer(400, why, "");
        }
        let peer = exchange.upgrade();
        state.peers.push(peer.clone());
        drop(state);
        while let Some(message) = peer.read() {
            let bytes = message.into_data().to_vec();
            if self.hear(&peer, &bytes, screen).is_none() {
                screen.lock().violations.push(format!("a malformed frame: {bytes:?}"));
            }
        }
    }

    fn hear(&self, peer: &Peer, bytes: &[u8], screen: &Screen) -> Option<()> {
        let (heard, mut state) = (Frame::decode(bytes).ok()?, self.state());
        state.frames.push(bytes.into());
        heard.seq_id.and(heard.log_id).and(heard.service).filter(|service| *service == 77)?;
        let header = |key| heard.headers.iter().find(|header| header.key == key).map(|header| &*header.value);
        match (heard.method?, header("type")?) {
            (0, "ping") => {
                state.pings += 1;
                let config = state.ping_seconds.map(|seconds| json!({"PingInterval": seconds}).to_string());
                peer.send(frame(0, &[("type", "pong")], config.unwrap_or_default().as_bytes()));
            }
            (1, "event") => {
                header("biz_rt")?.parse::<u64>().ok()?;
                let (id, code) =
                    (header("message_id")?, serde_json::from_slice::<Value>(heard.payload()).ok()?["code"].take());
                screen.lock().acknowledged.extend(id.parse::<u32>().ok().filter(|_| code == 200));
                state.verdicts.insert(id.into(), code);
            }
            _ => return None,
        }
        Some(())
    }
}
