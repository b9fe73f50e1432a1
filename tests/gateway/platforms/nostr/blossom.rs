//! A Blossom server, which takes a blob only with a signed authorization for it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use nostr::prelude::{Event, Timestamp};
use ring::digest::{SHA256, digest};

use crate::support::{
    http::{self, Exchange},
    json,
};

#[derive(Default)]
pub struct State {
    pub blobs: HashMap<String, Vec<u8>>,
    /// The status for the next upload.
    pub refusal: Option<u16>,
    /// Where it sends whoever asks for a blob that it lacks.
    pub elsewhere: String,
    pub requests: usize,
}

#[derive(Clone, Default)]
pub struct Blossom {
    pub url: String,
    state: Arc<Mutex<State>>,
}

pub fn hash(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

pub fn tag<'a>(tags: &'a nostr::prelude::Tags, name: &str) -> Option<&'a str> {
    tags.iter().find(|tag| tag.kind() == name)?.content()
}

fn is_authorized(exchange: &Exchange) -> Option<bool> {
    let json = BASE64_STANDARD.decode(exchange.headers.get("authorization")?.strip_prefix("Nostr ")?).ok()?;
    let (event, now) = (serde_json::from_slice::<Event>(&json).ok()?, Timestamp::now());
    let is_current = event.created_at <= now && now < tag(&event.tags, "expiration")?.parse::<Timestamp>().ok()?;
    let is_for_this = tag(&event.tags, "t")? == "upload" && tag(&event.tags, "x")? == hash(&exchange.raw);
    Some(event.verify().is_ok() && event.kind.as_u16() == 24242 && is_current && is_for_this)
}

impl Blossom {
    pub fn start() -> Self {
        let server = Self::default();
        let serving = server.clone();
        Self { url: format!("http://{}", http::serve(move |exchange| serving.serve(exchange))), ..server }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn serve(&self, exchange: Exchange) {
        let mut state = self.state();
        state.requests += 1;
        if (&*exchange.method, &*exchange.path) != ("PUT", "/upload") {
            return match state.blobs.get(exchange.path.trim_start_matches('/').trim_end_matches(".bin")) {
                Some(bytes) => exchange.answer_bytes(200, "", bytes),
                None => exchange.answer(307, &format!("location: {}\r\n", state.elsewhere), ""),
            };
        } else if let Some(status) = state.refusal.take().or((is_authorized(&exchange) != Some(true)).then_some(401)) {
            return exchange.answer(status, "x-reason: Not here\r\n", "");
        }
        let hash = hash(&exchange.raw);
        let descriptor = json!({"url": format!("http://{}/{hash}.bin", exchange.headers["host"]), "sha256": hash});
        state.blobs.insert(hash, exchange.raw.clone());
        exchange.answer(201, "content-type: application/json\r\n", descriptor);
    }
}
