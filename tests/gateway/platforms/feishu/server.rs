//! Feishu's Open API, as far as a bot uses it.

use std::collections::{HashMap, HashSet};

use super::push::Connections;
use crate::support::{
    http::{self, Exchange},
    screen::{self, Bubble},
    stand_in::StandIn,
    *,
};

pub const APP_ID: &str = "cli_test";
pub const APP_SECRET: &str = "canary-app-secret";
pub const BOT: &str = "ou_bot";

pub type Server = StandIn<State>;

#[derive(Default)]
pub struct State {
    connections: Connections,
    /// Only the newest token is good, and that only until it is revoked.
    pub tokens: usize,
    pub is_token_revoked: bool,
    pub token_seconds: Option<u64>,
    /// Calls with a bad token are answered only once this many have come.
    pub gathers: usize,
    refused_tokens: usize,
    /// Part of a request's method and path, and the code with which the next such request is refused.
    pub refusals: Vec<(&'static str, u32)>,
    /// The next message is posted, and its answer is lost.
    pub loses_answer: bool,
    pub cards: Vec<Card>,
    /// What people wrote, by id.
    pub messages: HashMap<String, Value>,
    pub recalled: HashSet<String>,
    /// Each file's type, name and bytes, by key.
    pub files: HashMap<String, (String, String, Vec<u8>)>,
    /// The id of the message that each uuid has made.
    sent: HashMap<String, String>,
}

#[derive(Debug, Clone, Default)]
pub struct Card {
    pub message: Option<String>,
    /// Each text that it has shown.
    pub texts: Vec<String>,
    pub is_streaming: bool,
    pub sequences: Vec<i64>,
}

enum Refusal {
    /// The request was sound.
    Fate(u32),
    /// It broke a rule.
    Fault(u32, &'static str),
}
use Refusal::{Fate, Fault};

type Outcome<T = Value> = Result<T, Refusal>;

fn require(holds: bool, code: u32, rule: &'static str) -> Outcome<()> {
    holds.then_some(()).ok_or(Fault(code, rule))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn inner(value: &Value) -> Outcome {
    serde_json::from_str(&text(value)).map_err(|_| Fault(230001, "JSON goes in a string"))
}

impl Server {
    pub fn start() -> Self {
        Self::serving(State::default(), Self::serve)
    }

    pub fn connections(&self) -> Connections {
        self.state().connections.clone()
    }

    /// Each request's method and path.
    pub fn calls(&self) -> Vec<String> {
        self.screen.lock().requests.iter().map(|(call, _)| call.clone()).collect()
    }

    fn serve(&self, exchange: Exchange) {
        if exchange.path.starts_with("/ws?") {
            return self.connections().serve(exchange, &self.screen);
        }
        let call = format!("{} {}", exchange.method, exchange.path);
        let field = |(name, field): (String, http::Field)| {
            (name, if field.file_name.is_empty() { json!(field.text()) } else { json!({"bytes": field.bytes.len()}) })
        };
        let form: Value = exchange.form().into_iter().map(field).collect();
        let params = if exchange.body.is_null() { form } else { exchange.body.clone() };
        self.screen.lock().requests.push((call.clone(), params));
        if !call.contains("/auth/") && !call.contains("/callback/") && !self.has_token(&exchange) {
            self.state().refused_tokens += 1;
            until("more calls", || {
                let state = self.state();
                state.refused_tokens >= state.gathers
            });
            let status = if call.contains("/resources/") { 400 } else { 200 };
            return exchange.answer(status, "", json!({"code": 99991663, "msg": "Invalid access token"}));
        }
        let (mut state, mut screen) = (self.state(), self.screen.lock());
        let scripted = state.refusals.iter().position(|(part, _)| call.contains(part));
        let outcome = match scripted {
            Some(index) => Err(Fate(state.refusals.remove(index).1)),
            None => state.route(&exchange, &mut screen),
        };
        let (code, why) = match outcome {
            Ok(body) if body["data"]["message_id"].is_string() && std::mem::take(&mut state.loses_answer) => return,
            Ok(Value::String(key)) => return exchange.answer_bytes(200, "", &state.files[&key].2),
            Ok(mut body) => {
                gateway::merge(&mut body, json!({"code": 0, "msg": "success"}));
                return exchange.answer(200, "", body);
            }
            Err(Fate(code)) => (code, "refused"),
            Err(Fault(code, rule)) => {
                screen.violations.push(format!("{call}: {rule}"));
                (code, rule)
            }
        };
        let status = if call.contains("/auth/") || call.contains("/callback/") { 200 } else { 400 };
        let reset = if code == 99991400 { "x-ogw-ratelimit-reset: 1\r\n" } else { "" };
        exchange.answer(status, reset, json!({"code": code, "msg": why, "data": {}}));
    }

    fn has_token(&self, exchange: &Exchange) -> bool {
        let state = self.state();
        !state.is_token_revoked
            && exchange.headers.get("authorization") == Some(&format!("Bearer t-canary-{}", state.tokens))
    }
}

impl State {
    /// A string is the key of a file to be served.
    fn route(&mut self, exchange: &Exchange, screen: &mut screen::State) -> Outcome {
        let (path, query) = exchange.path.split_once('?').unwrap_or((&exchange.path, ""));
        let (path, body): (Vec<_>, _) = (path.split('/').skip(1).collect(), &exchange.body);
        let is_app =
            |id: &str, secret: &str| !screen.refuses_credentials && body[id] == APP_ID && body[secret] == APP_SECRET;
        let data = match (&*exchange.method, &path[..]) {
            ("POST", ["callback", "ws", "endpoint"]) if is_app("AppID", "AppSecret") => {
                let url = format!("ws://{}/ws?device_id=1&service_id=77&ticket=canary", exchange.headers["host"]);
                json!({"URL": url, "ClientConfig": {"PingInterval": 120, "ReconnectCount": -1}})
            }
            ("POST", ["callback", "ws", "endpoint"]) => return Err(Fate(1000040345)),
            ("POST", ["open-apis", "auth", "v3", "tenant_access_token", "internal"]) => {
                is_app("app_id", "app_secret").then_some(()).ok_or(Fate(10014))?;
                (self.tokens, self.is_token_revoked) = (self.tokens + 1, false);
                let token = format!("t-canary-{}", self.tokens);
                return Ok(json!({"tenant_access_token": token, "expire": self.token_seconds.unwrap_or(7200)}));
            }
            ("GET", ["open-apis", "bot", "v3", "info"]) => return Ok(json!({"bot": {"open_id": BOT}})),
            ("GET", ["open-apis", "im", "v1", "messages", id, "resources", key]) => {
                let is_in_it = self.messages.get(*id).is_some_and(|message| text(&message["content"]).contains(key));
                require(is_in_it, 234003, "a file is fetched through its message")?;
                let (kind, ..) = self.files.get(*key).ok_or(Fate(234004))?;
                require(query == if kind == "image" { "type=image" } else { "type=file" }, 234001, "the wrong type")?;
                return Ok(json!(key));
            }
            (method, ["open-apis", "im", "v1", rest @ ..]) => self.messaging(method, rest, query, exchange, screen)?,
            (method, ["open-apis", "cardkit", "v1", "cards", rest @ ..]) => self.cardkit(method, rest, body, screen)?,
            _ => return Err(Fault(404, "no such route")),
        };
        Ok(json!({"data": data}))
    }

    fn messaging(
        &mut self,
        method: &str,
        path: &[&str],
        query: &str,
        exchange: &Exchange,
        screen: &mut screen::State,
    ) -> Outcome {
        let body = &exchange.body;
        match (method, path) {
            ("POST", ["messages"]) => {
                let chat = text(&body["receive_id"]);
                require(query == "receive_id_type=chat_id" && chat.starts_with("oc_"), 230034, "not a chat's id")?;
                self.post(chat, exchange, screen)
            }
            ("POST", ["messages", id, "reply"]) => self.post(self.chat_of(id, screen)?, exchange, screen),
            ("POST", ["messages", id, "reactions"]) => {
                let is_name = text(&body["reaction_type"]["emoji_type"]).starts_with(|c: char| c.is_ascii_uppercase());
                require(is_name, 231001, "a reaction goes by name")?;
                self.chat_of(id, screen).map(|_| json!({"reaction_id": "r"}))
            }
            ("GET", ["messages", id]) => {
                let message = self.messages.get(*id).ok_or(Fate(230110))?;
                Ok(json!({"items": [{"msg_type": message["message_type"], "body": {"content": message["content"]}}]}))
            }
            ("DELETE", ["messages", id]) => {
                self.chat_of(id, screen)?;
                screen.bubbles.retain(|bubble| bubble.id != *id);
                Ok(json!({}))
            }
            ("POST", [route @ ("images" | "files")]) => {
                let (form, field) = (exchange.form(), route.trim_end_matches('s'));
                let fact = |name: &str| form.get(name).map_or("", http::Field::text);
                let kind = match (field, fact("image_type"), fact("file_type")) {
                    ("image", "message", _) => "image",
                    ("file", _, "opus") => "audio",
                    ("file", _, "mp4") => "media",
                    ("file", _, "stream") => "file",
                    _ => return Err(Fault(234001, "no such type of upload")),
                };
                let bytes = form.get(field).map(|file| file.bytes.clone()).unwrap_or_default();
                require(!bytes.is_empty(), 234010, "the file is empty")?;
                require(field == "image" || !fact("file_name").is_empty(), 234001, "a file has a name")?;
                require(kind != "audio" || bytes.windows(8).any(|at| at == b"OpusHead"), 234001, "voice is Opus")?;
                let key = format!("{field}_{}", self.files.len());
                self.files.insert(key.clone(), (kind.into(), fact("file_name").into(), bytes));
                Ok(json!({format!("{field}_key"): key}))
            }
            _ => Err(Fault(404, "no such route")),
        }
    }

    fn chat_of(&self, id: &str, screen: &mut screen::State) -> Outcome<String> {
        if self.recalled.contains(id) {
            return Err(Fate(230011));
        }
        let theirs = self.messages.get(id).map(|message| text(&message["chat_id"]));
        theirs.or_else(|| Some(screen.bubble(id)?.chat.clone())).ok_or(Fault(99992354, "no such message"))
    }

    fn post(&mut self, chat: String, exchange: &Exchange, screen: &mut screen::State) -> Outcome {
        let (body, uuid) = (&exchange.body, text(&exchange.body["uuid"]));
        require((1..=50).contains(&uuid.len()), 230001, "a uuid has up to 50 characters")?;
        if screen.note_send() {
            return Err(Fate(99991400));
        }
        if let Some(id) = self.sent.get(&uuid) {
            return Ok(json!({"message_id": id}));
        }
        let (kind, content) = (text(&body["msg_type"]), inner(&body["content"])?);
        if exchange.raw.len() > if kind == "text" { 150_000 } else { 30_000 } {
            return Err(Fate(230025));
        }
        let id = format!("om_bot{}", self.sent.len());
        let shown = match &*kind {
            "text" => {
                require(!text(&content["text"]).contains("<at "), 230001, "it pings")?;
                Bubble { text: text(&content["text"]), ..Bubble::default() }
            }
            "interactive" if content["type"] == "card" => {
                let card = self.card(&text(&content["data"]["card_id"]))?;
                require(card.message.replace(id.clone()).is_none(), 230099, "a card is sent once")?;
                Bubble { text: card.texts.last().unwrap().clone(), ..Bubble::default() }
            }
            "interactive" => render(&content)?,
            _ => {
                let key = text(&content[if kind == "image" { "image_key" } else { "file_key" }]);
                let file = self.files.get(&key).filter(|(uploaded_as, ..)| *uploaded_as == kind);
                let (_, name, bytes) = file.ok_or(Fault(230055, "the upload is of another type"))?.clone();
                Bubble { file: Some((name, bytes)), ..Bubble::default() }
            }
        };
        screen.bubbles.push(Bubble { id: id.clone(), chat: chat.clone(), ..shown });
        self.sent.insert(uuid, id.clone());
        Ok(json!({"message_id": id, "chat_id": chat, "msg_type": kind}))
    }

    fn card(&mut self, id: &str) -> Outcome<&mut Card> {
        id.parse().ok().and_then(|index: usize| self.cards.get_mut(index)).ok_or(Fault(200740, "no such card"))
    }

    fn cardkit(&mut self, method: &str, path: &[&str], body: &Value, screen: &mut screen::State) -> Outcome {
        let whole = |card: &Value| {
            require(card["type"] == "card_json", 10002, "the type is card_json")?;
            let card = inner(&card["data"])?;
            require(card["config"]["update_multi"] != false, 300302, "update_multi is off")?;
            Ok((render(&card)?.text, card["config"]["streaming_mode"] == true))
        };
        let [id, part @ ..] = path else {
            let (text, is_streaming) = whole(body)?;
            self.cards.push(Card { texts: vec![text], is_streaming, ..Card::default() });
            return Ok(json!({"card_id": (self.cards.len() - 1).to_string()}));
        };
        let (card, sequence) = (self.card(id)?, body["sequence"].as_i64().unwrap_or(0));
        let rises = sequence > *card.sequences.last().unwrap_or(&0) && sequence <= i32::MAX.into();
        require(rises, 300317, "the sequence must rise")?;
        match (method, part) {
            ("PUT", ["elements", "reply", "content"]) if !card.is_streaming => return Err(Fate(300309)),
            ("PUT", ["elements", "reply", "content"]) => card.texts.push(markdown(&body["content"])?),
            ("PUT", []) => {
                let (text, is_streaming) = whole(&body["card"])?;
                card.texts.push(text);
                card.is_streaming = is_streaming;
            }
            ("PATCH", ["settings"]) => {
                card.is_streaming = inner(&body["settings"])?["config"]["streaming_mode"] != false
            }
            _ => return Err(Fault(404, "no such route")),
        }
        card.sequences.push(sequence);
        if let Some(bubble) = card.message.as_ref().and_then(|id| screen.bubble(id)) {
            bubble.text = card.texts.last().unwrap().clone();
        }
        Ok(json!({}))
    }
}

fn render(card: &Value) -> Outcome<Bubble> {
    require(card["schema"] == "2.0", 300303, "the schema is 2.0")?;
    let mut bubble = Bubble::default();
    for element in card["body"]["elements"].as_array().ok_or(Fault(230099, "a card has elements"))? {
        let plain = (element["text"]["tag"] == "plain_text").then(|| text(&element["text"]["content"]));
        let behavior = &element["behaviors"][0];
        match (&*text(&element["tag"]), plain) {
            ("markdown", _) => bubble.text += &markdown(&element["content"])?,
            ("div", Some(plain)) => bubble.text += &plain,
            ("button", Some(label)) if behavior["type"] == "callback" && behavior["value"].is_object() => {
                bubble.buttons.push((label, behavior["value"].clone()));
            }
            _ => return Err(Fault(230099, "no such element")),
        }
    }
    Ok(bubble)
}

fn markdown(content: &Value) -> Outcome<String> {
    let content = text(content);
    require(!content.is_empty(), 10002, "the text is empty")?;
    require(content.lines().filter(|line| line.starts_with("|-")).count() <= 5, 230099, "11310: over five tables")?;
    require(!content.contains("!["), 230099, "a picture needs a key")?;
    require(!content.contains("<at "), 230099, "it pings")?;
    (content.len() <= 30_000).then_some(content).ok_or(Fate(200860))
}
