//! The JSON-RPC methods, each declared once with its typed parameters.

use std::sync::Arc;

use actix::Recipient;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Reload, State,
    rpc::{Call, Code, RpcError},
    socket::Subscribe,
};
use crate::{
    actors::{Take, notices},
    channels::terminal,
    message::{self, Destination, Message, Role, Sender, SessionKey},
    store::{Decision, Grouping, Speaker, Store},
};

const HISTORY_BYTES: usize = 64 << 10;
const PAGE: u32 = 100;

/// An authenticated connection.
pub struct Caller {
    pub state: Arc<State>,
    pub socket: Recipient<Subscribe>,
}

impl Caller {
    fn reload(&self) -> Result<Arc<dyn Reload>, RpcError> {
        self.state
            .reload
            .clone()
            .ok_or_else(|| Code::Unavailable.because("this gateway belongs to a `clawpost chat`, and does not reload"))
    }

    fn store(&self) -> Store {
        self.state.pipeline.services().store.clone()
    }
}

/// Declares each method as its name, its parameters and its body.
macro_rules! methods {
    ($caller:ident; $($name:literal ($($param:ident: $type:ty),*) $body:block)*) => {
        pub async fn call($caller: Caller, Call { method, params }: Call) -> Result<Value, RpcError> {
            match method.as_str() {
                $($name => {
                    #[derive(Deserialize)]
                    #[serde(rename_all = "camelCase", deny_unknown_fields)]
                    struct Params { $($param: $type),* }
                    let Params { $($param),* } = serde_json::from_value(params).map_err(|error| Code::InvalidParams.because(error))?;
                    answer($body)
                })*
                _ => Err(Code::NoSuchMethod.because(concat!("there is no such method; there are:", $(" ", $name),*))),
            }
        }
    };
}

fn answer(result: impl Serialize) -> Result<Value, RpcError> {
    serde_json::to_value(result).map_err(|error| Code::Internal.because(error))
}

fn unusable(error: anyhow::Error) -> RpcError {
    Code::BadConfig.because(format!("{error:#}"))
}

fn not_found(what: &str) -> RpcError {
    Code::NotFound.because(format!("there is no {what}"))
}

methods! { caller;
    "gateway.status" () { status(&caller.state).await }

    "config.plan" () { caller.reload()?.plan().await.map_err(unusable)? }

    "config.reload" () {
        // On a task of its own, so that a caller who hangs up cannot leave it half done.
        let reload = caller.reload()?;
        actix::spawn(async move { reload.apply().await }).await.map_err(|error| Code::Internal.because(error))?.map_err(unusable)?
    }

    "chat.send" (chat_id: String, content: String, id: Option<String>) { send(&caller, chat_id, content, id).await? }

    "chat.subscribe" (chat_id: String) {
        let events = caller.state.pipeline.services().terminal.subscribe(chat_id.clone());
        caller.socket.send(Subscribe { chat_id, events }).await.map_err(|error| Code::Internal.because(error))??;
        true
    }

    "chat.history" (chat_id: String) {
        let chat = Destination { channel: terminal::NAME.into(), chat_id, thread_id: None, is_group: false };
        let mut lines = caller.store().context(SessionKey::of(&chat), HISTORY_BYTES).await?.lines;
        lines.retain(|line| line.speaker != Speaker::Tool && !line.text.is_empty());
        lines.iter_mut().for_each(|line| line.detail = None);
        lines
    }

    "messages.get" (channel: String, chat_id: String, id: String) {
        caller.store().find_message(channel, chat_id, id).await?.ok_or_else(|| not_found("such message"))?
    }

    "outbox.list" (before: Option<i64>) { caller.store().undelivered(before.unwrap_or(i64::MAX), PAGE).await? }

    "outbox.retry" (id: i64) {
        let id = caller.store().retry_entry(id).await?.ok_or_else(|| not_found("such entry that was given up on"))?;
        json!({"id": id})
    }

    "outbox.delete" (id: i64) {
        caller.store().delete_entry(id).await?.then_some(true).ok_or_else(|| not_found("such entry that was given up on"))?
    }

    "approvals.list" () { caller.store().approvals().await? }

    "approvals.resolve" (id: i64, decision: Decision) {
        json!({"command": caller.store().decide(id, decision).await?.ok_or_else(|| not_found("such request waiting"))?})
    }

    "approvals.revoke" (agent: String, command: String) {
        caller.store().revoke_approval(agent, command).await?.then_some(true).ok_or_else(|| not_found("such standing approval"))?
    }

    "usage.report" (by: Grouping, since: Option<String>, person: Option<String>) {
        caller.store().usage(by, since.unwrap_or_default(), person).await?
    }

    "pairing.list" () { caller.store().pairings().await? }

    "pairing.approve" (code: String, owner: Option<bool>) {
        let role = if owner == Some(true) { Role::Owner } else { Role::Member };
        let paired = caller.store().approve_pairing(code.trim().to_uppercase(), role, notices::PAIRED).await?;
        paired.ok_or_else(|| not_found("request with this code; a code lasts an hour"))?
    }

    "pairing.revoke" (channel: String, sender_id: String) {
        caller.store().revoke_pairing(channel, sender_id).await?.then_some(true).ok_or_else(|| not_found("such pairing"))?
    }
}

async fn status(State { pipeline, started_at, reload, .. }: &State) -> Value {
    let services = &pipeline.services();
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "startedAt": started_at,
        "model": services.config.agents.main.model,
        "keys": services.runtime.key_status(),
        "config": reload.as_ref().map(|reload| reload.status()),
        "storeFault": services.store.fault(),
        "load": pipeline.load().await,
        "channels": services.channels.iter().map(|(name, link)| (name.as_str(), json!(link.status()))).collect::<Value>(),
    })
}

async fn send(caller: &Caller, chat_id: String, content: String, id: Option<String>) -> Result<Value, RpcError> {
    let id = id.unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)));
    let sender = Sender { id: "owner".into(), name: "Owner".into(), channel: terminal::NAME.into() };
    let message = Message { id: id.clone(), chat_id, content, sender, timestamp: message::now(), ..Message::default() };
    let services = caller.state.pipeline.services();
    let link = services.channels.get(terminal::NAME).ok_or_else(|| not_found("terminal channel"))?;
    let new = link.take(Take::Message(message.into())).await?;
    Ok(json!({"id": id, "duplicate": new == 0}))
}
