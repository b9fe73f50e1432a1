//! Twilio's requests: a text that has come, the fate of one that was sent, and the fetch of a file.

use std::{borrow::Cow, collections::BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use url::{Position, Url, form_urlencoded};

use super::{Twilio, api, inbound::Sms};
use crate::{
    channels::{Fault, Inbox, Receipt, Rejection, WebhookRequest, shared::signature},
    message::now,
};

/// The query parameter that holds the key of the post that a status is for.
const POST: &str = "post";
/// The longest text, with ten attachments, takes under a third of it.
const MAX_FORM_BYTES: usize = 64 << 10;
const MAX_FILES: usize = 10;
const NO_REPLY: Receipt = Receipt::Typed("text/xml", Bytes::from_static(b"<Response/>"));

/// In the order in which it is signed.
struct Form<'a>(BTreeSet<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Form<'a> {
    fn parse(encoded: &'a [u8]) -> Self {
        Self(form_urlencoded::parse(encoded).collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }
}

impl Twilio {
    /// Where Twilio is to report what became of a post.
    pub(super) fn report_url(&self, key: &str) -> Result<Url, Fault> {
        let mut url = self.webhook_url.get()?;
        url.query_pairs_mut().append_pair(POST, key);
        url.set_fragment(None);
        Ok(url)
    }

    /// Only a running gateway knows its own address, so until then the route alone is compared.
    pub(super) fn is_webhook(&self, url: Url) -> bool {
        let is_own = |own: Url| url.origin() == own.origin() && url.path() == own.path();
        self.webhook_url.get().map_or(url.path().ends_with("/webhook"), is_own)
    }

    pub(super) async fn receive(&self, request: &WebhookRequest, inbox: &dyn Inbox) -> Result<Receipt, Rejection> {
        if request.is_get {
            return self.links.open(&request.query);
        } else if request.body.len() > MAX_FORM_BYTES {
            return Err(Rejection::TooLarge("the form is limited to 64 KiB".into()));
        }
        let (query, form) = (Form::parse(request.query.as_bytes()), Form::parse(&request.body));
        self.authenticate(request, &form)?;
        match form.get("MessageStatus").filter(|status| *status != "received") {
            Some(status) => self.report(query.get(POST).unwrap_or_default(), status, &form, inbox).await?,
            None => self.deliver(self.read(&form)?, inbox).await?,
        }
        Ok(NO_REPLY)
    }

    /// The address comes from the settings, never from a header. Twilio signs it now with its port and now without.
    fn authenticate(&self, request: &WebhookRequest, form: &Form<'_>) -> Result<(), Rejection> {
        let url = self.webhook_url.get()?;
        let host = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterHost]);
        let rest = format!("{}{}{}", url.path(), if request.query.is_empty() { "" } else { "?" }, request.query);
        let check = |port: &str| {
            let fields = form.0.iter().flat_map(|(name, value)| [&**name, &**value]);
            let pieces: Vec<_> = [&*host, port, &*rest].into_iter().chain(fields).map(str::as_bytes).collect();
            let digest = signature::hmac_sha1(self.api.token.expose().as_bytes(), &pieces);
            signature::check(request.header("x-twilio-signature"), &BASE64_STANDARD.encode(digest))
        };
        check("").or_else(|_| check(&format!(":{}", url.port_or_known_default().unwrap_or_default())))
    }

    fn read(&self, form: &Form<'_>) -> Result<Sms, Rejection> {
        let text = |name: &str| form.get(name).map(String::from);
        let required = |name| text(name).ok_or_else(|| Rejection::Malformed(format!("it has no {name}")));
        let file = |n| Some((text(&format!("MediaUrl{n}"))?, text(&format!("MediaContentType{n}"))));
        Ok(Sms {
            sid: required("MessageSid")?,
            from: required("From")?,
            body: text("Body").unwrap_or_default(),
            files: (0..MAX_FILES).map_while(file).collect(),
            sent_at: now(),
            is_for_us: required("To")? == self.api.number,
            is_keyword: form.get("OptOutType").is_some(),
        })
    }

    async fn report(&self, key: &str, status: &str, form: &Form<'_>, inbox: &dyn Inbox) -> Result<(), Fault> {
        if !matches!(status, "failed" | "undelivered") {
            return Ok(());
        }
        let code = form.get("ErrorCode").and_then(|code| code.parse().ok()).unwrap_or_default();
        let (kind, advice) = api::meaning(code);
        inbox.bounce(key, kind.because(format!("a message did not arrive: error {code}{advice}"))).await
    }
}
