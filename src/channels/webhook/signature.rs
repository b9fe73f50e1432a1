//! The Standard Webhooks signature: HMAC-SHA256 over `id.timestamp.body`.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::hmac;
use subtle::ConstantTimeEq;

use crate::{channels::WebhookRequest, config::Secret};

const TOLERANCE_SECS: u64 = 5 * 60;

pub struct Signer(hmac::Key);

impl Signer {
    /// A `whsec_` secret holds its key in base64; any other secret is its own key.
    pub fn new(secret: &Secret) -> Option<Self> {
        let key = match secret.expose().strip_prefix("whsec_") {
            Some(encoded) => BASE64_STANDARD.decode(encoded).ok().filter(|key| !key.is_empty())?,
            None => secret.expose().into(),
        };
        Some(Self(hmac::Key::new(hmac::HMAC_SHA256, &key)))
    }

    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        let mut mac = hmac::Context::with_key(&self.0);
        [id.as_bytes(), b".", timestamp.as_bytes(), b".", body].into_iter().for_each(|piece| mac.update(piece));
        format!("v1,{}", BASE64_STANDARD.encode(mac.sign()))
    }

    pub fn verify(&self, request: &WebhookRequest, now_secs: i64) -> Result<(), &'static str> {
        let [Some(id), Some(timestamp), Some(offered)] =
            ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| request.header(name))
        else {
            return Err("send the channel's secret as a bearer token, or a Standard Webhooks signature");
        };
        if !timestamp.parse().is_ok_and(|sent: i64| sent.abs_diff(now_secs) <= TOLERANCE_SECS) {
            return Err("webhook-timestamp must be the present time in seconds, give or take five minutes");
        }
        // A sender that is changing its secret signs with both.
        let expected = self.sign(id, timestamp, &request.body);
        let matches = offered.split(' ').any(|signature| signature.as_bytes().ct_eq(expected.as_bytes()).into());
        if matches { Ok(()) } else { Err("the signature does not match") }
    }
}
