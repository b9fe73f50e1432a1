//! The two ways by which updates arrive, and changing from one to the other.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use reqwest::Client;
use serde_json::{json, value::RawValue};
use tokio::{sync::mpsc, time::timeout};
use url::Url;

use super::{
    API_ROOT, Settings, Telegram,
    updates::{self, Response},
    wire,
};
use crate::{
    channels::{
        Fault, FaultKind, Inbox, Receipt, Rejection, WebhookRequest,
        shared::{Answer, PublicUrl, signature},
    },
    config::{ChannelSettings, ConfigError, HttpUrl, Secret},
    words::{Language, Phrase},
};

/// Telegram keeps updates for a day, and after a quiet week numbers them afresh, so an older cursor can only harm.
const CURSOR_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// How late the answer to a poll may be.
const POLL_GRACE: Duration = Duration::from_secs(10);
/// Responses to queries that may wait. One that is dropped costs a spinner, or a result until the next keystroke.
const MAX_RESPONSES: usize = 128;
const RESPONSES_AT_ONCE: usize = 8;
/// How long Tailscale may take to start before the channel shows as failing.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Webhook {
    address: PublicUrl,
    secret: Secret,
}

impl Webhook {
    pub fn new(channel: &ChannelSettings, settings: &Settings) -> Result<Self, ConfigError> {
        let mistake = |key, problem: &str| channel.locate(key, ConfigError::new(problem));
        let address = PublicUrl::new(channel, settings.webhook_url.clone())?;
        // A private Bot API server takes any address.
        let is_public = settings.api_root.as_ref().is_none_or(|root| root.origin().ascii_serialization() == API_ROOT);
        let is_callable = |url: &HttpUrl| url.scheme() == "https" && matches!(url.port(), None | Some(80 | 88 | 8443));
        if is_public && !settings.webhook_url.as_ref().is_none_or(is_callable) {
            return Err(mistake("webhook_url", "Telegram calls only https:// addresses, on port 443, 80, 88 or 8443"));
        }
        let derived = || hex::encode(signature::hmac_sha256(settings.token.expose().as_bytes(), &[b"webhook secret"]));
        let secret = settings.webhook_secret.clone().map_or_else(|| Secret::new(&derived()), Ok);
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        match secret {
            Ok(secret) if secret.expose().len() <= 256 && secret.expose().bytes().all(is_allowed) => {
                Ok(Self { address, secret })
            }
            _ => Err(mistake("webhook_secret", "Telegram takes up to 256 letters, digits, `_` and `-`")),
        }
    }
}

impl Telegram {
    pub(super) async fn connect(&self, inbox: &dyn Inbox) -> Result<Infallible, Fault> {
        self.memory.sync(inbox).await?;
        // A client of its own, so that polling resumes on a new connection after any failure.
        let http = self.api.server.private_client();
        let bot: Arc<wire::User> = timeout(POLL_GRACE, self.api.call_on(&http, "getMe", &json!({}))).await??;
        *self.bot.lock() = Some(bot.clone());
        let (responses, waiting) = mpsc::channel(MAX_RESPONSES);
        let receive = async {
            match &self.webhook {
                Some(webhook) => self.register(webhook, inbox).await,
                None => self.poll(&http, &bot, &responses, inbox).await,
            }
        };
        // Receiving neither waits for these nor minds if they fail.
        let courtesies = async { Ok(tokio::join!(self.set_menu(inbox), self.respond(waiting, inbox))) };
        tokio::try_join!(receive, self.memory.keep_synced(inbox), courtesies).map(|(never, ..)| never)
    }

    /// Both are always set, since Telegram keeps a menu from before the `language` setting changed.
    async fn set_menu(&self, inbox: &dyn Inbox) {
        for (mut params, language) in [(json!({}), Language::En), (json!({"language_code": "zh"}), Language::Zh)] {
            let language = inbox.language().or(language);
            let entry = |(name, help): (&str, Phrase)| json!({"command": name, "description": help.text(language)});
            params["commands"] = inbox.commands().into_iter().map(entry).collect();
            if let Err(fault) = Answer::in_time(self.api.tell("setMyCommands", &params)).await {
                return inbox.warn("setting the command menu", &fault);
            }
        }
    }

    async fn respond(&self, mut waiting: mpsc::Receiver<Response>, inbox: &dyn Inbox) {
        let respond = |Response { method, params }| async move {
            match Answer::in_time(self.api.tell(method, &params)).await {
                // Those that came while the gateway was down have lapsed.
                Err(fault) if !fault.detail.contains("too old") => inbox.warn("answering a query", &fault),
                _ => {}
            }
        };
        stream::poll_fn(|cx| waiting.poll_recv(cx)).for_each_concurrent(RESPONSES_AT_ONCE, respond).await;
    }

    async fn poll(
        &self,
        http: &Client,
        bot: &wire::User,
        responses: &mpsc::Sender<Response>,
        inbox: &dyn Inbox,
    ) -> Result<Infallible, Fault> {
        if self.memory.has_webhooks() {
            Answer::in_time(self.unregister()).await?;
        }
        let mut offset = inbox.cursor(CURSOR_LIFETIME).await?.and_then(|cursor| cursor.parse::<i64>().ok());
        // The first poll returns at once, to show whether polling works.
        let mut wait = Duration::ZERO;
        loop {
            let poll = wire::Poll { offset, timeout: wait.as_secs(), allowed_updates: updates::KINDS };
            let deadline = wait + POLL_GRACE.min(self.poll_timeout);
            let updates: Vec<Box<RawValue>> = timeout(deadline, self.api.call_on(http, "getUpdates", &poll)).await??;
            // The answered poll confirmed its offset. Repeating it could skip updates that were numbered afresh.
            offset = None;
            if !updates.is_empty() {
                let batch = self.read(&updates, bot, inbox).await?;
                offset = batch.last_id.map(|id| id.saturating_add(1));
                inbox.deliver(batch.arrivals, offset.map(|offset| offset.to_string())).await?;
                batch.responses.into_iter().for_each(|response| _ = responses.try_send(response));
                offset.ok_or_else(|| FaultKind::Transient.because("Telegram sent updates without ids"))?;
            }
            inbox.connected();
            wait = self.poll_timeout;
        }
    }

    async fn register(&self, Webhook { address, secret }: &Webhook, inbox: &dyn Inbox) -> Result<Infallible, Fault> {
        let nowhere = |_| FaultKind::Transient.because("the gateway has no public address yet; see Tailscale's status");
        let mut url = timeout(ADDRESS_TIMEOUT, address.other_than(None, inbox)).await.map_err(nowhere)?;
        loop {
            self.set_webhook(&url, secret, inbox).await?;
            url = address.other_than(Some(&url), inbox).await;
        }
    }

    async fn set_webhook(&self, url: &Url, secret: &Secret, inbox: &dyn Inbox) -> Result<(), Fault> {
        // Stored first, since the call may take effect without being answered.
        self.memory.add_webhook(url.as_str());
        self.memory.sync(inbox).await?;
        let params = json!({"url": url.as_str(), "secret_token": secret.expose(), "allowed_updates": updates::KINDS});
        Answer::in_time(self.api.tell("setWebhook", &params)).await?;
        inbox.connected();
        Ok(())
    }

    /// Another program's webhook stays, and shows as a conflict.
    async fn unregister(&self) -> Result<(), Fault> {
        let wire::WebhookInfo { url } = self.api.call("getWebhookInfo", &json!({})).await?;
        if self.memory.is_own_webhook(&url) {
            self.api.tell("deleteWebhook", &json!({})).await?;
        }
        self.memory.forget_webhooks();
        Ok(())
    }

    pub(super) async fn take_request(&self, request: &WebhookRequest, inbox: &dyn Inbox) -> Result<Receipt, Rejection> {
        let webhook = self.webhook.as_ref().ok_or(Rejection::NoWebhook)?;
        if !request.header("x-telegram-bot-api-secret-token").is_some_and(|offered| webhook.secret.matches(offered)) {
            return Err(Rejection::Unauthenticated("the secret token does not match"));
        }
        let update = serde_json::from_slice(&request.body);
        let update = update.map_err(|_| Rejection::Malformed("the body is not JSON".into()))?;
        // A mention cannot be told without the bot's name.
        let bot = self.bot.lock().clone().ok_or_else(|| Rejection::Unavailable("the channel is connecting".into()))?;
        let mut batch = self.read(&[update], &bot, inbox).await?;
        if !batch.arrivals.is_empty() {
            inbox.deliver(batch.arrivals, None).await?;
        }
        // Telegram runs a call that it finds in the response.
        Ok(batch.responses.pop().map_or(Receipt::Text(String::new()), |response| Receipt::Json(json!(response))))
    }
}
