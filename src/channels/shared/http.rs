//! Calls to a platform's HTTP API.

use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, header::HeaderMap, multipart::Part};
use serde::de::DeserializeOwned;
use url::Url;

use crate::{
    channels::{Fault, FaultKind},
    config::{ChannelSettings, ConfigError, HttpUrl, ProxyUrl},
    message::File,
    net,
};

/// A hundred of any platform's events at their longest, with room to spare.
const MAX_ANSWER_BYTES: usize = 32 << 20;
/// For the calls that an adapter makes by itself. Those that deliver have `delivery.timeout`.
const CALL_TIMEOUT: Duration = Duration::from_secs(20);

/// Where a platform's API is, and the way there.
#[derive(Clone)]
pub struct Server {
    pub root: Url,
    proxy: Option<ProxyUrl>,
}

impl Server {
    /// At the `api_root` that is `configured`, or else at the `usual` one.
    pub fn new(channel: &ChannelSettings, configured: Option<HttpUrl>, usual: &str) -> Result<Self, ConfigError> {
        let root = configured.map_or_else(|| HttpUrl::parse(usual), Ok).map_err(ConfigError::new)?;
        Ok(Self { root: Url::clone(&root), proxy: channel.proxy.clone() })
    }

    /// Each segment is escaped, so an id from outside stays one segment.
    pub fn request<'a>(&self, method: Method, path: impl IntoIterator<Item = &'a str>) -> RequestBuilder {
        self.request_to(method, net::join(&self.root, path))
    }

    /// For an address that the platform has given. It follows no redirect.
    pub fn request_to(&self, method: Method, url: Url) -> RequestBuilder {
        net::client(&url, self.proxy.as_deref()).request(method, url)
    }

    /// One that shares its connections with nobody.
    pub fn private_client(&self) -> Client {
        net::private_client(&self.root, self.proxy.as_deref())
    }

    /// An address from a message, if it is the platform's own: at `api_root`, or by HTTPS in one of `domains`.
    /// Only such an address may be sent a token, or be fetched without the address guard.
    pub fn own(&self, url: &str, domains: &[&str]) -> Result<Url, Fault> {
        let is_own = |url: &Url| {
            let is_in =
                |domain: &&str| url.domain()?.strip_suffix(domain).map(|rest| rest.is_empty() || rest.ends_with('.'));
            url.origin() == self.root.origin()
                || (url.scheme() == "https" && domains.iter().any(|domain| is_in(domain) == Some(true)))
        };
        Url::parse(url).ok().filter(is_own).ok_or(FaultKind::Permanent.because("it is kept on another service"))
    }
}

/// For a channel whose connections cannot go through one, so that a proxy would only seem to be used.
pub fn refuse_proxy(channel: &ChannelSettings) -> Result<(), ConfigError> {
    let problem = ConfigError::new("this type of channel cannot connect through a proxy, so it would have no effect");
    if channel.proxy.is_some() { Err(channel.locate("proxy", problem)) } else { Ok(()) }
}

/// A whole response.
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Result<Self, Fault> {
        Ok(Self::of(request.send().await?).await)
    }

    pub async fn of(mut response: Response) -> Self {
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        // The status may say enough, and a body that broke off shows as one that cannot be read.
        Self { status, headers, body: net::read_body(response, MAX_ANSWER_BYTES).await.unwrap_or_default() }
    }

    /// Puts a deadline on a call that is made while receiving.
    pub async fn in_time<T>(call: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        tokio::time::timeout(CALL_TIMEOUT, call).await?
    }

    /// A response whose body is a file, and is left unread.
    pub async fn file(request: RequestBuilder) -> Result<Response, Fault> {
        Self::unread(request, Self::fault).await
    }

    /// The same, where `refused` says what a refusal means.
    pub async fn unread(request: RequestBuilder, refused: impl FnOnce(&Self) -> Fault) -> Result<Response, Fault> {
        match request.send().await? {
            response if response.status().is_success() => Ok(response),
            refusal => Err(refused(&Self::of(refusal).await)),
        }
    }

    /// The body of a success. `refused` says what anything else means.
    pub fn result<T: DeserializeOwned>(&self, refused: impl FnOnce(&Self) -> Fault) -> Result<T, Fault> {
        if self.status.is_success() { self.json().ok_or_else(|| self.fault()) } else { Err(refused(self)) }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.body).ok()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        net::retry_after(&self.headers)
    }

    /// What it means when the body is not in the platform's own words: a proxy's error page, or one that broke off.
    pub fn fault(&self) -> Fault {
        match (self.status.as_u16(), self.retry_after()) {
            (200..=299, _) => FaultKind::Unanswered.because("the answer could not be read"),
            (_, Some(pause)) => FaultKind::Throttled(pause).because(format!("HTTP {}", self.status)),
            (413, _) => FaultKind::BadEnclosure.because(format!("HTTP {}", self.status)),
            _ => FaultKind::Transient.because(format!("HTTP {}", self.status)),
        }
    }
}

/// A file for a multipart form, under its own name in UTF-8.
pub fn file_part(file: &File) -> Result<Part, Fault> {
    Ok(Part::stream(file.bytes.clone()).file_name(file.name.clone()).mime_str(&file.mime_type)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_platforms_own_addresses_are_trusted() {
        let server = Server { root: "http://localhost:81/api".parse().unwrap(), proxy: None };
        let is_own = |url| server.own(url, &["example.org"]).is_ok();
        assert!(
            ["https://example.org/a", "https://files.example.org/a", "http://localhost:81/f"].map(is_own) == [true; 3]
        );
        let foreign =
            ["https://badexample.org/", "https://example.org.test/", "http://example.org/", "http://localhost/"];
        assert_eq!(foreign.map(is_own), [false; 4]);
    }
}
