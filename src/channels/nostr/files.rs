//! Files (kind 15). A web server has the ciphertext, and the message has its address and key.

use aes::{
    Aes256,
    cipher::consts::{U12, U16},
};
use aes_gcm::{
    AesGcm,
    aead::{AeadInOut, KeyInit},
};
use nostr::prelude::{Tag, UnsignedEvent};
use reqwest::Response;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use url::Url;

use super::{Nostr, relay::broken};
use crate::{
    channels::{
        Fault, FaultKind,
        shared::{Answer, bridge::downloaded},
    },
    config::{FetchSettings, random_bytes},
    message::{File, Media, text::one_line},
    net,
};

/// The kind of their messages.
pub const FILE: u16 = 15;
/// A file is held in memory, since nothing of it can be believed before its end.
pub const MAX_BYTES: usize = 50_000_000;
/// How the URL of an attachment begins. Its [`Source`] follows.
const SCHEME: &str = "nostr:";
const ALGORITHM: &str = "aes-gcm";
const MAX_NAME_CHARS: usize = 200;

/// The key and the nonce are in hex.
#[derive(Serialize, Deserialize)]
struct Source {
    url: Url,
    key: String,
    nonce: String,
}

/// What a message says of a file that has been uploaded.
#[derive(Clone)]
pub struct Upload {
    pub url: String,
    pub tags: Vec<Tag>,
}

fn unfit(why: impl AsRef<str>) -> Fault {
    FaultKind::Permanent.because(why)
}

/// `None` if it has no address, or is encrypted in another way.
pub fn attachment(rumor: &UnsignedEvent) -> Option<Media> {
    let tag = |name: &str| rumor.tags.iter().find(|tag| tag.kind() == name)?.content();
    tag("encryption-algorithm").filter(|algorithm| *algorithm == ALGORITHM)?;
    let (key, nonce) = (tag("decryption-key")?.into(), tag("decryption-nonce")?.into());
    let source = Source { url: rumor.content.parse().ok()?, key, nonce };
    Some(Media {
        url: format!("{SCHEME}{}", serde_json::to_string(&source).ok()?),
        mime_type: tag("file-type").map(Into::into),
        size: tag("size").and_then(|size| size.parse().ok()),
        name: tag("name").map(Into::into),
        transcript: None,
    })
}

impl Nostr {
    pub(super) async fn open_file(&self, media: &Media) -> Result<Response, Fault> {
        let source = serde_json::from_str(media.url.trim_start_matches(SCHEME));
        let Source { url, key, nonce } = source.map_err(|_| unfit("it is no file of a message"))?;
        let bytes = net::read_body(self.fetch(url).await?, MAX_BYTES).await?;
        if bytes.len() > MAX_BYTES {
            return Err(FaultKind::TooLong.because("the encrypted file is too large"));
        }
        let clear = spawn_blocking(move || decrypt(&hex::decode(key).ok()?, &hex::decode(nonce).ok()?, bytes)).await;
        clear.map_err(broken)?.map(downloaded).ok_or_else(|| unfit("the file is not the one that was sent"))
    }

    /// The sender chose the address, so it must be a public one, or that of a blob on the bot's own server.
    async fn fetch(&self, url: Url) -> Result<Response, Fault> {
        let abroad = async |url| match self.proxy {
            // Going round the proxy would show this machine's address, and going through it would evade the guard.
            Some(_) => Err(unfit("with a `proxy`, files are fetched only from `blossom`")),
            None => net::guard::get(url, &FetchSettings::default()).await.map_err(unfit),
        };
        let mut response = match self.blossom.as_ref().and_then(|blossom| blossom.request_for(&url)) {
            Some(request) => request.send().await?,
            None => abroad(url.clone()).await?,
        };
        let next = response.headers().get("location").and_then(|next| url.join(next.to_str().ok()?).ok());
        if let Some(next) = next.filter(|_| response.status().is_redirection()) {
            response = abroad(next).await?;
        }
        match response.status() {
            status if status.is_success() => Ok(response),
            status if status.is_server_error() || status == 429 => Err(Answer::of(response).await.fault()),
            status => Err(unfit(format!("the file's server answered {status}"))),
        }
    }

    /// The same on every attempt at a post, so that its message keeps its id.
    pub(super) async fn upload(&self, post_key: &str, file: &File) -> Result<Upload, Fault> {
        if let Some(upload) = self.uploads.get(post_key) {
            return Ok(upload);
        }
        let blossom = self.blossom.as_ref().ok_or_else(|| FaultKind::BadEnclosure.because("`blossom` is not set"))?;
        let (key, nonce) = (random_bytes::<32>().map_err(broken)?, random_bytes::<16>().map_err(broken)?);
        let clear = file.bytes.clone();
        let encrypt = move || {
            let mut bytes = clear.to_vec();
            AesGcm::<Aes256, U16>::new(&key.into()).encrypt_in_place(&nonce.into(), b"", &mut bytes).map_err(broken)?;
            Ok::<_, Fault>(([&*bytes, &*clear].map(|bytes| hex::encode(digest(&SHA256, bytes))), bytes))
        };
        let ([hash, clear_hash], bytes) = spawn_blocking(encrypt).await.map_err(broken)??;
        let facts = [
            ("file-type", file.mime_type.clone()),
            ("encryption-algorithm", ALGORITHM.into()),
            ("decryption-key", hex::encode(key)),
            ("decryption-nonce", hex::encode(nonce)),
            ("x", hash.clone()),
            ("ox", clear_hash),
            ("size", bytes.len().to_string()),
            // The standard has no tag for it.
            ("name", one_line(&file.name, MAX_NAME_CHARS)),
        ];
        let url = blossom.store(&self.keys, &hash, bytes).await?.into();
        let upload = Upload { url, tags: facts.map(|(name, value)| Tag::custom(name, [value])).into() };
        self.uploads.put(post_key, upload.clone());
        Ok(upload)
    }
}

/// The standard names no length for the nonce, and clients use two.
fn decrypt(key: &[u8], nonce: &[u8], bytes: Vec<u8>) -> Option<Vec<u8>> {
    fn with<Cipher: KeyInit + AeadInOut>(key: &[u8], nonce: &[u8], mut bytes: Vec<u8>) -> Option<Vec<u8>> {
        Cipher::new_from_slice(key).ok()?.decrypt_in_place(nonce.try_into().ok()?, b"", &mut bytes).ok()?;
        Some(bytes)
    }
    match nonce.len() {
        12 => with::<AesGcm<Aes256, U12>>(key, nonce, bytes),
        _ => with::<AesGcm<Aes256, U16>>(key, nonce, bytes),
    }
}
