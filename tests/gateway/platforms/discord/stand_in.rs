//! Discord's gateway, and the state that it shares with the HTTP API.

use std::{
    collections::{HashMap, VecDeque},
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use crate::support::{http::Exchange, socket::Peer, stand_in::StandIn, *};

pub const BOT: &str = "4242";
pub const TOKEN: &str = "NDI0Mg.canary.token";
pub const APPLICATION: &str = "4243";
pub const GUILD: &str = "50";
pub const BOT_ROLE: &str = "51";
/// A user whose app is set to Chinese.
pub const CHINESE: &str = "860";
pub const CHANNEL: &str = "60";
/// Two threads of `CHANNEL`.
pub const THREADS: [&str; 2] = ["61", "62"];
const MESSAGE_CONTENT: u64 = 1 << 15;

/// What a request gets in the place of its usual answer.
pub enum Mishap {
    Refusal(u16, Value),
    /// It takes effect, and the connection breaks.
    Silence,
    /// It takes effect, and leaves its bucket empty for a second.
    LastOfBucket,
}

#[derive(Default)]
pub struct State {
    pub url: String,
    /// Ids count up from the time of the start.
    first_id: u64,
    ids: u64,
    pub heartbeat: u64,
    pub peer: Option<Peer>,
    pub session: Option<String>,
    /// Of the session. An event's sequence number is its place, from 1.
    events: Vec<Value>,
    /// The sessions that have begun or resumed.
    pub connections: usize,
    /// Of WebSockets.
    pub opened: usize,
    pub closed: usize,
    pub identifies_left: u32,
    pub forbids_content: bool,
    /// Connections to the address for resuming break at once.
    pub breaks_resumes: bool,
    pub broken_resumes: usize,
    /// Each identify is told that its session is invalid.
    pub spurns_identifies: bool,
    pub history: Vec<Value>,
    pub files: HashMap<String, Vec<u8>>,
    /// The ids of messages, by their nonces.
    pub nonces: HashMap<String, String>,
    /// The channel of each interaction, and the type of its first response, by its token.
    pub interactions: HashMap<String, (String, Option<u64>)>,
    /// Each is for the next request whose method and path begin so.
    pub mishaps: VecDeque<(String, Mishap)>,
    /// The requests that begin so are over a limit until then.
    pub limits: Vec<(String, Instant)>,
}

impl State {
    pub fn id(&self, number: u32) -> String {
        (self.first_id + u64::from(number)).to_string()
    }

    pub fn new_id(&mut self) -> String {
        self.ids += 1;
        (self.first_id + 1000 + self.ids).to_string()
    }

    fn send(&self, frame: &Value) {
        self.peer.as_ref().inspect(|peer| peer.send(frame.to_string()));
    }

    /// Without a session, nobody ever hears of it.
    pub fn dispatch(&mut self, name: &str, data: Value) {
        let event = json!({"op": 0, "t": name, "s": self.events.len() + 1, "d": data});
        self.send(&event);
        self.events.push(event);
    }

    /// As the HTTP API has it, which is without what only an event adds.
    pub fn keep(&mut self, mut message: Value) {
        message.as_object_mut().unwrap().retain(|name, _| !["guild_id", "member", "channel_type"].contains(&&**name));
        self.history.push(message);
    }

    /// An attachment. A name that is not ASCII survives only as its title.
    pub fn upload(&mut self, name: &str, mime_type: &str, bytes: &[u8]) -> Value {
        let id = self.new_id();
        self.files.insert(id.clone(), bytes.into());
        let url = format!("{}/files/{id}?hm=signed", self.url);
        let filename = name.replace(|c: char| !c.is_ascii(), "");
        let mut file = json!({"id": id, "filename": filename, "url": url, "proxy_url": url, "size": bytes.len(), "content_type": mime_type});
        if !name.is_ascii() {
            file["title"] = name.rsplit_once('.').unwrap().0.into();
        }
        file
    }
}

/// Its state is to be taken before the screen, where both are held.
pub type Discord = StandIn<State>;

pub fn user(id: &str) -> Value {
    let mut user =
        json!({"id": id, "username": format!("user{id}"), "global_name": null, "discriminator": "0", "avatar": null});
    if id == BOT {
        (user["username"], user["bot"]) = ("kiwi".into(), true.into());
    }
    user
}

pub fn is_in_guild(channel: &str) -> bool {
    channel == CHANNEL || THREADS.contains(&channel)
}

pub fn channel(id: &str) -> Value {
    match id {
        CHANNEL => json!({"id": id, "type": 0, "parent_id": "59"}),
        _ if THREADS.contains(&id) => json!({"id": id, "type": 11, "parent_id": CHANNEL}),
        _ => json!({"id": id, "type": 1}),
    }
}

pub fn roles() -> Value {
    json!([{"id": GUILD}, {"id": "52", "tags": {"bot_id": "777"}}, {"id": BOT_ROLE, "tags": {"bot_id": BOT}}])
}

pub fn message(id: &str, channel: &str, author: &str, fields: Value) -> Value {
    let mut message = json!({
        "id": id, "type": 0, "channel_id": channel, "author": user(author), "content": "", "tts": false, "pinned": false,
        "timestamp": "2027-01-02T03:04:05Z", "edited_timestamp": null, "mention_everyone": false, "mentions": [],
        "mention_roles": [], "attachments": [], "embeds": [],
    });
    if is_in_guild(channel) {
        message["guild_id"] = GUILD.into();
    }
    gateway::merge(&mut message, fields);
    message
}

impl Discord {
    pub fn start() -> Self {
        let since_2015 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64 - 1_420_070_400_000;
        let state = State { first_id: since_2015 << 22, heartbeat: 41_250, identifies_left: 1000, ..State::default() };
        let discord = Self::serving(state, |discord, exchange| match exchange.headers.contains_key("upgrade") {
            true => discord.converse(exchange),
            false => discord.serve(exchange),
        });
        discord.state().url.clone_from(&discord.url);
        discord
    }

    pub fn violation(&self, what: impl ToString) {
        self.screen.lock().violations.push(what.to_string());
    }

    pub fn dispatch(&self, name: &str, data: Value) {
        self.state().dispatch(name, data);
    }

    /// Someone writes. The heartbeat that is then asked for shows how far the bot has got.
    pub fn post(&self, number: u32, channel: &str, author: &str, fields: Value) -> String {
        let mut state = self.state();
        let id = state.id(number);
        let message = message(&id, channel, author, fields);
        state.keep(message.clone());
        state.dispatch("MESSAGE_CREATE", message);
        state.send(&json!({"op": 1, "d": null}));
        id
    }

    /// Returns its token.
    pub fn interact(&self, kind: u8, place: &str, author: &str, data: Value) -> String {
        let mut state = self.state();
        let id = state.new_id();
        let token = format!("canary-{id}");
        let mut event = json!({"id": id, "application_id": APPLICATION, "token": token, "type": kind, "channel": channel(place), "data": data});
        event["locale"] = if author == CHINESE { "zh-CN" } else { "en-US" }.into();
        match is_in_guild(place) {
            true => gateway::merge(&mut event, json!({"guild_id": GUILD, "member": {"user": user(author)}})),
            false => event["user"] = user(author),
        }
        state.interactions.insert(token.clone(), (place.into(), None));
        state.dispatch("INTERACTION_CREATE", event);
        token
    }

    pub fn befall(&self, request: &str, mishap: Mishap) {
        self.state().mishaps.push_back((request.into(), mishap));
    }

    pub fn refuse(&self, request: &str, status: u16, code: u32) {
        self.befall(request, Mishap::Refusal(status, json!({"code": code, "message": "Refused"})));
    }

    /// Does something to the connection, and returns once there is another.
    #[track_caller]
    pub fn upset(&self, upset: impl FnOnce(&Peer, &mut State)) {
        let mut state = self.state();
        let (peer, before) = (state.peer.take().unwrap(), state.connections);
        upset(&peer, &mut state);
        drop(state);
        until("another connection", || self.state().connections > before);
    }

    /// The data of the bot's frames that have this opcode.
    pub fn frames(&self, op: u8) -> Vec<Value> {
        self.screen.requests("frame").into_iter().filter(|frame| frame["op"] == op).map(|it| it["d"].clone()).collect()
    }

    fn converse(&self, exchange: Exchange) {
        let Some(path) = exchange.path.strip_suffix("?v=10&encoding=json").map(String::from) else {
            return self.violation(format!("a connection to {}", exchange.path));
        };
        let mut state = self.state();
        if path == "/resume" && state.breaks_resumes {
            return state.broken_resumes += 1;
        }
        let peer = exchange.upgrade();
        state.opened += 1;
        peer.send(json!({"op": 10, "d": {"heartbeat_interval": state.heartbeat}, "s": null, "t": null}).to_string());
        drop(state);
        while let Some(frame) = peer.read() {
            let frame: Value = serde_json::from_str(frame.to_text().unwrap()).unwrap();
            let (mut state, data) = (self.state(), &frame["d"]);
            match (frame["op"].as_u64(), path.as_str()) {
                (Some(1), _) => self.heartbeat(&state, &peer, data.as_u64().unwrap_or(0) as usize),
                (Some(2 | 6), _) if data["token"] != TOKEN || self.screen.lock().refuses_credentials => {
                    peer.close(4004)
                }
                (Some(2), "/gateway") => Self::identify(&mut state, &peer, data),
                (Some(6), "/resume") => Self::resume(&mut state, &peer, data),
                _ => self.violation(format!("{frame} at {path}")),
            }
            self.screen.lock().requests.push(("frame".into(), frame));
        }
        self.state().closed += 1;
    }

    fn heartbeat(&self, state: &State, peer: &Peer, seq: usize) {
        peer.send(r#"{"op":11}"#);
        let number = |event: &Value| event["d"]["id"].as_str()?.parse::<u64>().ok()?.checked_sub(state.first_id);
        self.screen.lock().acknowledged.extend(state.events.iter().take(seq).filter_map(number).map(|it| it as u32));
    }

    fn identify(state: &mut State, peer: &Peer, data: &Value) {
        if state.forbids_content && data["intents"].as_u64().unwrap() & MESSAGE_CONTENT != 0 {
            return peer.close(4014);
        } else if state.spurns_identifies {
            return peer.send(r#"{"op":9,"d":false}"#);
        }
        state.connections += 1;
        let (session, url) = (format!("session{}", state.connections), state.url.replace("http", "ws") + "/resume");
        (state.session, state.events, state.peer) = (Some(session.clone()), Vec::new(), Some(peer.clone()));
        let application = json!({"id": APPLICATION});
        state.dispatch(
            "READY",
            json!({"session_id": session, "resume_gateway_url": url, "user": user(BOT), "application": application}),
        );
        let (channels, threads) = ([channel(CHANNEL)], THREADS.map(channel));
        state
            .dispatch("GUILD_CREATE", json!({"id": GUILD, "roles": roles(), "channels": channels, "threads": threads}));
    }

    fn resume(state: &mut State, peer: &Peer, data: &Value) {
        if data["session_id"].as_str() != state.session.as_deref() {
            return peer.send(r#"{"op":9,"d":false}"#);
        }
        let Some(missed) = state.events.get(data["seq"].as_u64().unwrap() as usize..) else { return peer.close(4007) };
        missed.iter().for_each(|event| peer.send(event.to_string()));
        (state.peer, state.connections) = (Some(peer.clone()), state.connections + 1);
        state.dispatch("RESUMED", json!({}));
    }
}
