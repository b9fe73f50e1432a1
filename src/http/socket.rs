//! One WebSocket connection to `/ws`. Nothing else knows of `actix-web-actors`.

use std::{
    collections::HashSet,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use actix::prelude::*;
use actix_http::ws::Item;
use actix_web::{
    HttpRequest, HttpResponse,
    http::{StatusCode, header},
    web,
};
use actix_web_actors::ws::{self, CloseCode, WebsocketContext};
use futures_util::{
    FutureExt,
    future::{LocalBoxFuture, join_all},
    stream,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    MAX_BODY_BYTES, State,
    gate::Denial,
    methods::{self, Caller},
    refusal,
    rpc::{self, Call, Code, Frame, Request, RpcError},
};
use crate::{channels::terminal::ChatEvent, net};

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const PING_EVERY: Duration = Duration::from_secs(30);
const MAX_CALLS_UNDER_WAY: usize = 1024;
const MAX_SUBSCRIPTIONS: usize = 64;

pub async fn open(
    request: HttpRequest,
    body: web::Payload,
    state: web::Data<State>,
) -> actix_web::Result<HttpResponse> {
    if request.headers().get(header::ORIGIN).is_some_and(|origin| !state.gate.allows_origin(origin.as_bytes())) {
        return Ok(refusal(StatusCode::FORBIDDEN, "this origin is not in gateway.allowed_origins"));
    }
    // Taken before the token is checked, so that no change can fall between the two.
    let revocation = Some(state.gate.revocation().boxed_local());
    let peer = request.peer_addr().map(|address| address.ip());
    let offered = request.headers().get(header::AUTHORIZATION).map(|header| header.to_str().ok().and_then(net::bearer));
    let is_authenticated = match offered.map(|token| state.gate.check(token.unwrap_or_default(), peer, Instant::now()))
    {
        Some(Err(denial @ Denial::WrongToken)) => return Ok(refusal(StatusCode::UNAUTHORIZED, denial)),
        Some(Err(denial @ Denial::TooManyFailures)) => return Ok(refusal(StatusCode::TOO_MANY_REQUESTS, denial)),
        checked => checked.is_some(),
    };
    let socket = Socket {
        state: state.into_inner(),
        peer,
        is_authenticated,
        revocation,
        last_heard: Instant::now(),
        fragments: Vec::new(),
        calls_under_way: 0,
        subscriptions: HashSet::new(),
    };
    ws::WsResponseBuilder::new(socket, &request, body).frame_size(MAX_BODY_BYTES).start()
}

struct Socket {
    state: Arc<State>,
    peer: Option<IpAddr>,
    is_authenticated: bool,
    revocation: Option<LocalBoxFuture<'static, ()>>,
    last_heard: Instant,
    fragments: Vec<u8>,
    calls_under_way: usize,
    subscriptions: HashSet<String>,
}

#[derive(Message)]
#[rtype(result = "Result<(), RpcError>")]
pub struct Subscribe {
    pub chat_id: String,
    pub events: mpsc::Receiver<ChatEvent>,
}

type Ctx = WebsocketContext<Socket>;

fn hang_up(ctx: &mut Ctx, code: CloseCode, why: &str) {
    ctx.close(Some((code, why).into()));
    ctx.stop();
}

impl Socket {
    fn receive(&mut self, bytes: &[u8], ctx: &mut Ctx) {
        let Frame { requests, is_batch } = Frame::parse(bytes);
        let count = requests.len();
        self.calls_under_way += count;
        let mut has_failed = false;
        let answer = |Request { id, call }| {
            let begun = call.and_then(|call| self.begin(call, &mut has_failed, ctx));
            async move {
                let result = match begun {
                    Ok(Some((caller, call))) => methods::call(caller, call).await,
                    Ok(None) => Ok(json!({"version": env!("CARGO_PKG_VERSION")})),
                    Err(error) => Err(error),
                };
                id.map(|id| rpc::response(id, result))
            }
        };
        let reply = move |answers: Vec<Option<Value>>, this: &mut Self, ctx: &mut Ctx| {
            this.calls_under_way -= count;
            match answers.into_iter().flatten().collect::<Vec<_>>() {
                answers if is_batch && !answers.is_empty() => ctx.text(Value::from(answers).to_string()),
                answers => answers.iter().for_each(|answer| ctx.text(answer.to_string())),
            }
        };
        // Polled once here, so that calls begin in the order in which they were sent.
        let mut answers = Box::pin(join_all(requests.into_iter().map(answer)));
        match answers.as_mut().now_or_never() {
            Some(answers) => reply(answers, self, ctx),
            None => _ = ctx.spawn(answers.into_actor(self).map(reply)),
        }
        if has_failed || !self.is_authenticated {
            hang_up(ctx, CloseCode::Policy, "not authenticated");
        }
    }

    /// Lets a call through, or deals with it here if it is `connect`.
    fn begin(&mut self, call: Call, has_failed: &mut bool, ctx: &mut Ctx) -> Result<Option<(Caller, Call)>, RpcError> {
        if call.method == "connect" && !*has_failed {
            let token = call.params.get("token").or(call.params.get(0)).and_then(Value::as_str).unwrap_or_default();
            let checked = self.state.gate.check(token, self.peer, Instant::now());
            (self.is_authenticated, *has_failed) = (checked.is_ok(), checked.is_err());
            return checked.map(|()| None).map_err(|denial| Code::Unauthenticated.because(denial));
        }
        if !self.is_authenticated {
            return Err(
                Code::Unauthenticated.because("call `connect` with the token first, or send it as a bearer header")
            );
        }
        if self.calls_under_way > MAX_CALLS_UNDER_WAY {
            return Err(
                Code::Unavailable.because(format!("a connection may have {MAX_CALLS_UNDER_WAY} calls under way"))
            );
        }
        Ok(Some((Caller { state: self.state.clone(), socket: ctx.address().recipient() }, call)))
    }

    fn assemble(&mut self, item: Item, ctx: &mut Ctx) {
        let (Item::FirstText(piece) | Item::FirstBinary(piece) | Item::Continue(piece) | Item::Last(piece)) = &item;
        self.fragments.extend_from_slice(piece);
        if self.fragments.len() > MAX_BODY_BYTES {
            hang_up(ctx, CloseCode::Size, "a message is limited to 1 MiB");
        } else if matches!(item, Item::Last(_)) {
            let whole = std::mem::take(&mut self.fragments);
            self.receive(&whole, ctx);
        }
    }
}

impl Actor for Socket {
    type Context = Ctx;

    fn started(&mut self, ctx: &mut Ctx) {
        ctx.run_later(CONNECT_WITHIN, |this, ctx| {
            if !this.is_authenticated {
                hang_up(ctx, CloseCode::Policy, "not authenticated");
            }
        });
        ctx.run_interval(PING_EVERY, |this, ctx| {
            if this.last_heard.elapsed() > PING_EVERY * 3 {
                hang_up(ctx, CloseCode::Away, "no answer to pings")
            } else {
                ctx.ping(b"")
            }
        });
        if let Some(revocation) = self.revocation.take() {
            ctx.spawn(
                revocation.into_actor(self).map(|(), _, ctx| hang_up(ctx, CloseCode::Policy, "the token has changed")),
            );
        }
        let mut closing = self.state.closing.clone();
        let closing = async move { closing.wait_for(Option::is_some).await.ok()?.clone() };
        ctx.spawn(closing.into_actor(self).map(|closing, this, ctx| {
            if this.is_authenticated {
                ctx.text(rpc::notification(json!({"method": "gateway.closing", "params": closing})));
            }
            hang_up(ctx, CloseCode::Away, "the gateway is stopping");
        }));
    }
}

impl StreamHandler<Result<ws::Message, ws::ProtocolError>> for Socket {
    fn handle(&mut self, message: Result<ws::Message, ws::ProtocolError>, ctx: &mut Ctx) {
        self.last_heard = Instant::now();
        match message {
            _ if !ctx.state().alive() => {}
            Ok(ws::Message::Text(text)) => self.receive(text.as_bytes(), ctx),
            Ok(ws::Message::Binary(bytes)) => self.receive(&bytes, ctx),
            Ok(ws::Message::Continuation(item)) => self.assemble(item, ctx),
            Ok(ws::Message::Ping(bytes)) => ctx.pong(&bytes),
            Ok(ws::Message::Pong(_) | ws::Message::Nop) => {}
            Ok(ws::Message::Close(_)) => hang_up(ctx, CloseCode::Normal, ""),
            Err(ws::ProtocolError::Overflow) => hang_up(ctx, CloseCode::Size, "a message is limited to 1 MiB"),
            Err(_) => hang_up(ctx, CloseCode::Protocol, "a malformed frame"),
        }
    }
}

impl Handler<Subscribe> for Socket {
    type Result = Result<(), RpcError>;

    fn handle(&mut self, Subscribe { chat_id, mut events }: Subscribe, ctx: &mut Ctx) -> Self::Result {
        if self.subscriptions.contains(&chat_id) {
            return Ok(());
        }
        if self.subscriptions.len() >= MAX_SUBSCRIPTIONS {
            return Err(Code::Unavailable.because(format!("a connection may follow {MAX_SUBSCRIPTIONS} chats")));
        }
        self.subscriptions.insert(chat_id);
        ctx.add_stream(stream::poll_fn(move |cx| events.poll_recv(cx)));
        Ok(())
    }
}

/// A client that stops reading freezes this actor, so it is the sender that notices, and ends the stream.
impl StreamHandler<ChatEvent> for Socket {
    fn handle(&mut self, event: ChatEvent, ctx: &mut Ctx) {
        ctx.text(rpc::notification(event));
    }

    fn finished(&mut self, ctx: &mut Ctx) {
        hang_up(ctx, CloseCode::Policy, "too slow to keep up with events");
    }
}
