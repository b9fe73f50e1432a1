//! The Blossom server that the operator has named, which keeps blobs under their SHA-256.

use base64::{Engine, prelude::BASE64_STANDARD};
use nostr::prelude::{EventBuilder, FinalizeEvent, Keys, Kind, Tag, Timestamp};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use url::Url;

use super::relay::broken;
use crate::channels::{
    Fault, FaultKind,
    shared::{Answer, Server},
};

const AUTHORIZATION: u16 = 24242;
/// A server refuses an authorization that is dated after its own clock.
const SKEW_SECONDS: u64 = 60;
/// Enough for the slowest upload that is waited for.
const VALID_SECONDS: u64 = 1800;

pub struct Blossom(pub Server);

#[derive(Deserialize)]
struct Descriptor {
    url: Url,
    sha256: String,
}

impl Blossom {
    /// If the address is that of one of its blobs. Nothing else of a private server can be reached this way.
    pub fn request_for(&self, url: &Url) -> Option<RequestBuilder> {
        let hash = url.path_segments()?.next_back()?.split('.').next()?;
        let is_hash = hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_hash && url.origin() == self.0.root.origin()).then(|| self.0.request(Method::GET, [hash]))
    }

    /// Returns the address from which anyone can fetch it.
    pub async fn store(&self, keys: &Keys, hash: &str, bytes: Vec<u8>) -> Result<Url, Fault> {
        let request = self.0.request(Method::PUT, ["upload"]).header("authorization", authorization(keys, hash)?);
        let request = request.header("content-type", "application/octet-stream").header("x-sha-256", hash);
        let answer = Answer::to(request.body(bytes)).await.map_err(Fault::unseen)?;
        let why = match (answer.status.as_u16(), answer.json()) {
            (200..=299, Some(Descriptor { url, sha256 })) if sha256 == hash => return Ok(url),
            (200..=299, _) => "it does not say that it has the file as it was sent",
            (408 | 429 | 502..=504, _) => return Err(answer.fault()),
            _ => answer.header("x-reason").unwrap_or("it gives no reason"),
        };
        Err(FaultKind::BadEnclosure.because(format!("`blossom` answered an upload with {}: {why}", answer.status)))
    }
}

/// For this blob alone.
fn authorization(keys: &Keys, hash: &str) -> Result<String, Fault> {
    let now = Timestamp::now();
    let tags = [("t", "upload"), ("x", hash), ("expiration", &(now + VALID_SECONDS).as_secs().to_string())];
    let event = EventBuilder::new(Kind::from(AUTHORIZATION), "Upload a file")
        .tags(tags.map(|(name, value)| Tag::custom(name, [value])))
        .custom_created_at(now - SKEW_SECONDS);
    let json = event.finalize(keys).map_err(broken)?.as_json();
    // With nothing to pad, this text is the same in every variant of base64 that a server may expect.
    let width = json.len().next_multiple_of(3);
    Ok(format!("Nostr {}", BASE64_STANDARD.encode(format!("{json:width$}"))))
}
