//! One Bot API call, and what its refusals mean.

use std::time::Duration;

use reqwest::{Client, StatusCode};
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

use super::wire::{Answer, Refusal};
use crate::{
    channels::{Fault, FaultKind},
    config::{ProxyUrl, Secret},
    message::text::one_line,
    net,
};

/// A hundred updates at their longest, with room to spare.
const MAX_ANSWER_BYTES: usize = 32 << 20;

pub struct Api {
    /// Holds the token.
    url: Url,
    proxy: Option<ProxyUrl>,
}

impl Api {
    pub fn new(root: &Url, token: &Secret, proxy: Option<ProxyUrl>) -> Self {
        Self { url: net::join(root, [format!("bot{}", token.expose()).as_str()]), proxy }
    }

    pub fn private_client(&self) -> Client {
        net::private_client(&self.url, self.proxy.as_deref())
    }

    pub async fn call<T: DeserializeOwned>(&self, method: &str, params: &impl Serialize) -> Result<T, Fault> {
        self.call_on(&net::client(&self.url, self.proxy.as_deref()), method, params).await
    }

    pub async fn call_on<T: DeserializeOwned>(
        &self,
        http: &Client,
        method: &str,
        params: &impl Serialize,
    ) -> Result<T, Fault> {
        let response = http.post(net::join(&self.url, [method])).json(params).send().await?;
        let (status, retry_after) = (response.status(), net::retry_after(response.headers()));
        let body = net::read_body(response, MAX_ANSWER_BYTES).await;
        if status.is_success()
            && let Ok(Answer { result }) = serde_json::from_slice(body.as_deref().unwrap_or_default())
        {
            return Ok(result);
        }
        let mut fault = classify(status, retry_after, serde_json::from_slice(&body.unwrap_or_default()).ok());
        fault.detail = one_line(&Secret::mask_all(&fault.detail), 400);
        Err(fault)
    }
}

fn classify(status: StatusCode, retry_after: Option<Duration>, refusal: Option<Refusal>) -> Fault {
    let Some(Refusal { error_code, description, parameters }) = refusal else {
        // Not Telegram's voice: a proxy's error page, or a body that broke off.
        return match retry_after {
            _ if status.is_success() => FaultKind::Unanswered.because("Telegram's answer could not be read"),
            Some(pause) => FaultKind::Throttled(pause).because(format!("HTTP {status}")),
            None => FaultKind::Transient.because(format!("HTTP {status}")),
        };
    };
    let asked = parameters.and_then(|parameters| parameters.retry_after).map(Duration::from_secs).or(retry_after);
    let lower = description.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let (kind, advice) = match error_code {
        429 => (asked.map_or(FaultKind::Transient, |pause| FaultKind::Throttled(pause.min(net::LONGEST_PAUSE))), ""),
        401 | 404 => (FaultKind::Unauthorized, "; check the channel's `token` with @BotFather"),
        409 => (FaultKind::Transient, "; another program is polling with this token, or the bot has a webhook set"),
        400 if says(&["too long", "too_long"]) => (FaultKind::TooLong, ""),
        400 if says(&["parse entities", "entity", "url", "text is empty", "non-empty"]) => (FaultKind::BadMarkup, ""),
        400 if says(&["message to edit not found", "can't be edited", "message_id_invalid"]) => (FaultKind::Gone, ""),
        400 | 403 => (FaultKind::Permanent, ""),
        _ => (FaultKind::Transient, ""),
    };
    kind.because(format!("{error_code} {description}{advice}"))
}
