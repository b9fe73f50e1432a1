//! The long connection, and the calls that are made over it.

use std::{convert::Infallible, pin::pin, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::sync::Notify;

use super::Wecom;
use crate::{
    channels::{
        Fault, FaultKind, Inbox,
        shared::{Answer, Frame, Socket, Switchboard, raw},
    },
    message::text::excerpt,
};

const HEARTBEAT: Duration = Duration::from_secs(30);
/// Two programs that each came back at once would evict each other without end.
const EVICTION_PAUSE: Duration = Duration::from_mins(5);

type Outcome = Result<Value, Fault>;

/// The way to the connection.
#[derive(Default)]
pub struct Line {
    switchboard: Switchboard<Outcome>,
    /// Ends the connection, which may be dead, so that a call's one repeat is not spent on it.
    has_stalled: Notify,
}

/// A push has a command, and the answer to a call has none.
#[derive(Deserialize)]
struct Envelope {
    cmd: Option<String>,
    headers: Headers,
    body: Option<Box<RawValue>>,
    errcode: Option<i64>,
    errmsg: Option<String>,
}

#[derive(Deserialize)]
struct Headers {
    #[serde(default)]
    req_id: String,
}

fn broken(why: &str) -> Fault {
    FaultKind::Transient.because(why)
}

fn new_request(command: &str) -> String {
    format!("{command}_{:016x}", fastrand::u64(..))
}

fn frame(command: &str, request: &str, body: &Value) -> String {
    json!({"cmd": command, "headers": {"req_id": request}, "body": body}).to_string()
}

impl Line {
    pub async fn call(&self, command: &str, body: &Value) -> Result<Value, Fault> {
        self.call_as(&new_request(command), command, body).await
    }

    /// Returns the body of the answer. Calls that name the same request must come one after another.
    pub async fn call_as(&self, request: &str, command: &str, body: &Value) -> Result<Value, Fault> {
        let answer = self.switchboard.ask(request.into(), frame(command, request, body)).await;
        if answer.as_ref().is_err_and(|fault| fault.kind == FaultKind::Unanswered) {
            self.has_stalled.notify_waiters();
        }
        answer?
    }
}

impl Envelope {
    /// WeCom leaves the control characters of people's words unescaped.
    fn parse(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&text.replace(|c| c < ' ', " ")))
    }

    fn is_push(&self) -> bool {
        matches!(self.cmd.as_deref(), Some("aibot_msg_callback" | "aibot_event_callback"))
    }

    /// It is the news that another connection has taken this one's place.
    fn is_eviction(&self) -> bool {
        self.cmd.as_deref() == Some("aibot_event_callback") && self.body()["event"]["eventtype"] == "disconnected_event"
    }

    fn body(&self) -> Value {
        self.body.as_deref().and_then(|body| raw::parse(body).ok()).unwrap_or_default()
    }

    fn result(&self) -> Outcome {
        let code = self.errcode.unwrap_or_default();
        let (kind, advice) = match code {
            0 => return Ok(self.body()),
            853000 => (FaultKind::Unauthorized, "; check the channel's `bot_id` and `secret`"),
            846607 | 45009 => {
                (FaultKind::Throttled(Duration::from_secs(2)), "; a chat that has never written gets this answer too")
            }
            // The request is too old or unknown, or its stream has run out of time.
            846604 | 846605 | 846608 => (FaultKind::Gone, ""),
            45002 => (FaultKind::TooLong, ""),
            // Busy, not subscribed, and overtaken by another change.
            -1 | 846609 | 6000 => (FaultKind::Transient, ""),
            _ => (FaultKind::Permanent, ""),
        };
        // What follows is a link to the documentation, and our own address.
        let words = self.errmsg.as_deref().and_then(|words| words.split(", hint").next()).unwrap_or_default();
        Err(kind.because(format!("{code} {}{advice}", excerpt(words, 280))))
    }
}

struct Connection<'a> {
    wecom: &'a Wecom,
    inbox: &'a dyn Inbox,
    socket: Socket,
}

impl Wecom {
    pub(super) async fn stay_connected(&self, inbox: &dyn Inbox) -> Result<Infallible, Fault> {
        let socket = Socket::open(&self.server, self.server.root.clone(), HEARTBEAT, Answer::fault).await?;
        let mut connection = Connection { wecom: self, inbox, socket };
        Answer::in_time(connection.subscribe()).await?;
        let (mut calls, mut stalled) = (self.line.switchboard.open(), pin!(self.line.has_stalled.notified()));
        inbox.connected();
        loop {
            tokio::select! {
                biased;
                () = &mut stalled => return Err(broken("the connection has left a call unanswered")),
                frames = calls.unwritten() => connection.socket.send(frames).await?,
                frames = connection.socket.read() => {
                    connection.take(frames?, |answer| calls.answer(&answer.headers.req_id, answer.result())).await?;
                }
            }
        }
    }
}

impl Connection<'_> {
    async fn subscribe(&mut self) -> Result<(), Fault> {
        let request = new_request("aibot_subscribe");
        let credentials = json!({"bot_id": self.wecom.bot_id, "secret": self.wecom.secret.expose()});
        self.socket.send([frame("aibot_subscribe", &request, &credentials)]).await?;
        let mut outcome = None;
        loop {
            let frames = self.socket.read().await?;
            self.take(frames, |answer| {
                if answer.headers.req_id == request {
                    outcome = Some(answer.result());
                }
            })
            .await?;
            if let Some(outcome) = outcome {
                return outcome.map(drop);
            }
        }
    }

    /// Puts the pushes into the backlog, and hands on the answers to calls.
    async fn take(&mut self, frames: Vec<Frame>, mut answered: impl FnMut(Envelope)) -> Result<(), Fault> {
        let (mut must_beat, mut is_evicted) = (false, false);
        for frame in frames {
            match frame {
                Frame::Text(text) => match Envelope::parse(&text) {
                    Ok(envelope) if envelope.is_eviction() => is_evicted = true,
                    Ok(envelope) if envelope.is_push() => self.keep(envelope),
                    Ok(envelope) => answered(envelope),
                    Err(why) => self.inbox.warn("receiving", &broken(&raw::malformed("a frame", &why))),
                },
                Frame::Beat => must_beat = true,
                Frame::Binary(_) | Frame::Closed(_) => {}
            }
        }
        if is_evicted {
            let why = "another program has connected as this bot, which can have one connection; stop it, and this \
                       channel comes back within five minutes";
            return Err(FaultKind::Throttled(EVICTION_PAUSE).because(why));
        }
        if must_beat {
            self.socket.send([json!({"cmd": "ping", "headers": {"req_id": new_request("ping")}}).to_string()]).await?;
        }
        Ok(())
    }

    fn keep(&self, Envelope { headers, body, .. }: Envelope) {
        if let Some(Err(fault)) = body.map(|body| self.wecom.backlog.add(headers.req_id, body)) {
            self.inbox.warn("receiving", &fault);
        }
    }
}
