//! A model, the chat platforms and a webhook's callback on loopback, each as cheap as it can be.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use actix::{Actor, Addr, AsyncContext, Handler, Message, StreamHandler};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, dev::ServerHandle, web};
use actix_web_actors::ws;
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::{Notify, SetOnce, oneshot};

use crate::{
    model::{self, END, Model},
    platforms::{Call, Platform},
};

pub struct StandIns {
    pub platform: Arc<dyn Platform>,
    model: Model,
    pub file: Mutex<Bytes>,
    socket: SetOnce<Addr<Socket>>,
    /// By chat, in the order of the replies.
    waiting: Mutex<HashMap<String, VecDeque<oneshot::Sender<()>>>>,
}

impl StandIns {
    pub fn new(platform: Arc<dyn Platform>, model: Model) -> web::Data<Self> {
        web::Data::new(Self {
            platform,
            model,
            file: Mutex::default(),
            socket: SetOnce::new(),
            waiting: Mutex::default(),
        })
    }

    /// Resolves when the chat has been sent the end of a reply.
    pub fn expect_reply(&self, chat: usize) -> oneshot::Receiver<()> {
        let (done, reply) = oneshot::channel();
        self.waiting.lock().unwrap().entry(chat.to_string()).or_default().push_back(done);
        reply
    }

    pub async fn post_frame(&self, frame: Value) {
        self.socket.wait().await.do_send(Frame(frame));
    }

    /// `chat` holds the chat's number, with anything but digits around it.
    pub fn show(&self, chat: &Value, text: &Value) {
        let text = text.as_str().unwrap_or_default();
        assert!(!text.contains("could not read"), "{text}");
        if text.ends_with(END) {
            let (chat, mut waiting) = (chat.to_string(), self.waiting.lock().unwrap());
            let number = chat.trim_matches(|c: char| !c.is_ascii_digit());
            if let Some(done) = waiting.get_mut(number).and_then(VecDeque::pop_front) {
                let _ = done.send(());
            }
        }
    }
}

/// The stand-ins on a port and a thread of their own.
pub struct Server {
    pub root: String,
    handle: ServerHandle,
}

impl Server {
    pub fn start(state: &web::Data<StandIns>, niceness: i32) -> Self {
        let state = state.clone();
        let app = move || {
            // On Linux this holds for the calling thread alone, which is the worker's.
            rustix::process::nice(niceness).unwrap();
            App::new()
                .app_data(state.clone())
                .app_data(web::PayloadConfig::new(usize::MAX))
                .route("/{path:.*socket/?}", web::get().to(connect))
                .default_service(web::to(serve))
        };
        // Closing an idle connection just as it is used again would cost that turn a retry.
        let server = HttpServer::new(app).keep_alive(Duration::from_secs(3600)).workers(1).tcp_nodelay(true);
        let server = server.disable_signals().bind("127.0.0.1:0").unwrap();
        let (root, running) = (format!("http://{}", server.addrs()[0]), server.run());
        let handle = running.handle();
        actix::spawn(running);
        Self { root, handle }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        actix::spawn(self.handle.stop(false));
    }
}

/// What waits for the gateway to ask for it.
#[derive(Default)]
pub struct LongPoll {
    events: Mutex<Vec<Value>>,
    posted: Notify,
}

impl LongPoll {
    pub fn post(&self, event: Value) {
        self.events.lock().unwrap().push(event);
        self.posted.notify_one();
    }

    pub async fn take(&self, wait: Duration) -> Vec<Value> {
        let _ = tokio::time::timeout(wait, self.posted.notified()).await;
        std::mem::take(&mut *self.events.lock().unwrap())
    }
}

async fn serve(request: HttpRequest, body: Bytes, state: web::Data<StandIns>) -> HttpResponse {
    let form = if body.is_empty() { request.query_string().as_bytes() } else { &body };
    let params =
        || serde_json::from_slice(&body).unwrap_or_else(|_| url::form_urlencoded::parse(form).collect::<Value>());
    let path: Vec<_> = request.path().split('/').collect();
    let answer = match *path.last().unwrap() {
        "completions" if let Some(call) = model::tool_call(&body) => call,
        "embeddings" => model::embeddings(&params()["input"]),
        "completions" => return HttpResponse::Ok().content_type("text/event-stream").body(state.model.reply()),
        "file" => return HttpResponse::Ok().body(state.file.lock().unwrap().clone()),
        "callback" => {
            let params = params();
            state.show(&params["chatId"], &params["content"]);
            json!({})
        }
        _ => {
            let host = request.connection_info().host().to_owned();
            state.platform.answer(&Call { host: &host, path: &path, params: params(), stand_ins: &state }).await
        }
    };
    HttpResponse::Ok().json(answer)
}

async fn connect(request: HttpRequest, payload: web::Payload, state: web::Data<StandIns>) -> HttpResponse {
    let host = request.connection_info().host().into();
    ws::start(Socket { state, host }, &request, payload).unwrap()
}

struct Socket {
    state: web::Data<StandIns>,
    host: String,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Frame(Value);

impl Actor for Socket {
    type Context = ws::WebsocketContext<Self>;

    fn started(&mut self, ctx: &mut Self::Context) {
        if let Some(greeting) = self.state.platform.greeting() {
            self.say(greeting, ctx);
        }
    }
}

impl Socket {
    fn say(&self, frame: Value, ctx: &mut ws::WebsocketContext<Self>) {
        ctx.text(frame.to_string());
        if self.state.platform.is_ready(&frame) {
            let _ = self.state.socket.set(ctx.address());
        }
    }
}

impl Handler<Frame> for Socket {
    type Result = ();

    fn handle(&mut self, Frame(frame): Frame, ctx: &mut Self::Context) {
        self.say(frame, ctx);
    }
}

impl StreamHandler<Result<ws::Message, ws::ProtocolError>> for Socket {
    fn handle(&mut self, frame: Result<ws::Message, ws::ProtocolError>, ctx: &mut Self::Context) {
        match frame {
            Ok(ws::Message::Ping(bytes)) => ctx.pong(&bytes),
            Ok(ws::Message::Text(text)) => {
                for answer in self.state.platform.answer_frame(&text.parse().unwrap(), &self.host, &self.state) {
                    self.say(answer, ctx);
                }
            }
            _ => {}
        }
    }
}
