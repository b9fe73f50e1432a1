//! The Bot API: it refuses what the real one refuses, and keeps what a person would see.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, LazyLock, Mutex, MutexGuard},
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use regex::Regex;

use super::{
    Value, eventually,
    http::{self, Exchange},
    json,
};

pub const TOKEN: &str = "42:canary-token";
pub const BOT: i64 = 42;

#[derive(Clone)]
pub struct Telegram {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Those that have not been confirmed.
    pub updates: Vec<Value>,
    pub last_update: i64,
    /// By id: the parameters that it was sent with, and the text that it shows now.
    pub messages: BTreeMap<i64, (Value, String)>,
    pub calls: Vec<(String, Value)>,
    /// What happens to the next calls of each method.
    pub mishaps: BTreeMap<&'static str, VecDeque<Mishap>>,
    /// The calls that broke a rule of the API.
    pub violations: Vec<String>,
    last_message: i64,
    is_polled: bool,
}

#[derive(Clone)]
pub enum Mishap {
    None,
    Refuse(u16, &'static str),
    /// The call takes effect, and its answer is lost.
    LoseAnswer,
    /// The call has no effect and is never answered.
    Hang,
}

impl Telegram {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let served = state.clone();
        Self { url: format!("http://{}", http::serve(move |exchange| handle(&served, exchange))), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn arrange(&self, method: &'static str, mishaps: impl IntoIterator<Item = Mishap>) {
        self.state().mishaps.entry(method).or_default().extend(mishaps);
    }

    /// A person writes in their direct chat. Returns the message's id.
    pub fn say(&self, user: i64, text: &str) -> i64 {
        self.post(user, user, json!({"text": text}))
    }

    /// `fields` are added to the message, and mentions and commands in its text get their entities.
    pub fn post(&self, chat: i64, user: i64, fields: Value) -> i64 {
        let id = self.state().next_message();
        let mut message = json!({
            "message_id": id,
            "date": SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs(),
            "chat": {"id": chat, "type": if chat < 0 { "supergroup" } else { "private" }},
            "from": {"id": user, "is_bot": false, "first_name": format!("User{user}")},
        });
        for (text, key) in [("text", "entities"), ("caption", "caption_entities")] {
            fields[text].as_str().inspect(|text| message[key] = entities(text));
        }
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.update(json!({"message": message}));
        id
    }

    pub fn update(&self, mut update: Value) {
        let mut state = self.state();
        state.last_update += 1;
        update["update_id"] = state.last_update.into();
        state.updates.push(update);
    }

    pub fn shown(&self, chat: i64) -> Vec<String> {
        self.state()
            .messages
            .values()
            .filter(|(sent, _)| sent["chat_id"] == chat)
            .map(|(_, text)| text.clone())
            .collect()
    }

    /// Waits until the chat's newest message has `part`, and returns the whole chat.
    #[track_caller]
    pub fn wait_for(&self, chat: i64, part: &str) -> Vec<String> {
        let has_it = |shown: &Vec<String>| shown.last().is_some_and(|text| text.contains(part));
        eventually(&format!("{part:?} in chat {chat}"), || Some(self.shown(chat)).filter(has_it))
    }

    /// The parameters of each call of a method.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        self.state().calls.iter().filter(|(called, _)| called == method).map(|(_, params)| params.clone()).collect()
    }

    #[track_caller]
    pub fn wait_until_confirmed(&self) {
        super::until("the updates to be confirmed", || self.state().updates.is_empty());
    }
}

fn entities(text: &str) -> Value {
    static MARKED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)/\w+(@\w+)?|@\w+").unwrap());
    let units = |text: &str| text.encode_utf16().count();
    let entity = |found: regex::Match<'_>| {
        let kind = if found.as_str().starts_with('/') { "bot_command" } else { "mention" };
        json!({"type": kind, "offset": units(text.split_at(found.start()).0), "length": units(found.as_str())})
    };
    MARKED.find_iter(text).map(entity).collect()
}

fn handle(state: &Mutex<State>, exchange: Exchange) {
    let (token, method) = exchange.path.trim_start_matches("/bot").split_once('/').unwrap();
    let (params, mut locked) = (&exchange.body, state.lock().unwrap());
    locked.calls.push((method.into(), params.clone()));
    let mishap = locked.mishaps.get_mut(method).and_then(VecDeque::pop_front).unwrap_or(Mishap::None);
    let result = match mishap {
        Mishap::Refuse(code, why) => Err((code, why)),
        Mishap::Hang => {
            drop(locked);
            return super::until("the gateway to give up", || exchange.is_abandoned());
        }
        _ if method == "getMe" => {
            let id: i64 = token.split(':').next().unwrap().parse().unwrap();
            Ok(json!({"id": id, "is_bot": true, "first_name": "Kiwi", "username": "kiwi_bot"}))
        }
        _ if method == "getUpdates" => {
            drop(locked);
            poll(state, &exchange)
        }
        _ => locked.call(method, params).map_err(|why| (400, why)),
    };
    match result {
        _ if matches!(mishap, Mishap::LoseAnswer) => {}
        Ok(result) => exchange.answer(200, "", json!({"ok": true, "result": result})),
        Err((code, why)) => {
            let parameters = (code == 429).then(|| json!({"retry_after": 1}));
            exchange.answer(
                code,
                "",
                json!({"ok": false, "error_code": code, "description": why, "parameters": parameters}),
            );
        }
    }
}

fn poll(state: &Mutex<State>, exchange: &Exchange) -> Result<Value, (u16, &'static str)> {
    let began = Instant::now();
    let end = began + Duration::from_secs(exchange.body["timeout"].as_u64().unwrap_or(0));
    // A poll that was just abandoned takes a moment to notice.
    let is_alone =
        eventually("the last poll to end", || match std::mem::replace(&mut state.lock().unwrap().is_polled, true) {
            false => Some(true),
            true => (began.elapsed() > Duration::from_secs(3)).then_some(false),
        });
    if !is_alone {
        state.lock().unwrap().violations.push("two polls at once".into());
        return Err((409, "Conflict: terminated by other getUpdates request"));
    }
    let offset = exchange.body["offset"].as_i64().unwrap_or(0);
    state.lock().unwrap().updates.retain(|update| update["update_id"].as_i64().unwrap() >= offset);
    while state.lock().unwrap().updates.is_empty() && Instant::now() < end && !exchange.is_abandoned() {
        std::thread::sleep(Duration::from_millis(3));
    }
    let mut state = state.lock().unwrap();
    state.is_polled = false;
    Ok(state.updates.iter().take(100).cloned().collect())
}

impl State {
    fn next_message(&mut self) -> i64 {
        self.last_message += 1;
        self.last_message
    }

    fn call(&mut self, method: &str, params: &Value) -> Result<Value, &'static str> {
        let id = params["message_id"].as_i64().unwrap_or_default();
        let mut checked =
            |result: Result<String, &'static str>| result.inspect_err(|why| self.violations.push((*why).into()));
        match method {
            "sendMessage" => {
                let in_general = params["message_thread_id"] == 1;
                let text = checked(if in_general {
                    Err("Bad Request: message thread not found")
                } else {
                    shown_text(params)
                })?;
                let id = self.next_message();
                self.messages.insert(id, (params.clone(), text));
                Ok(json!({"message_id": id}))
            }
            "editMessageText" => {
                let text = checked(shown_text(params))?;
                let (_, shown) = self.messages.get_mut(&id).ok_or("Bad Request: message to edit not found")?;
                let is_changed = std::mem::replace(shown, text) != *shown;
                is_changed.then(|| json!({"message_id": id})).ok_or("Bad Request: message is not modified")
            }
            "deleteMessage" => {
                self.messages.remove(&id).map(|_| json!(true)).ok_or("Bad Request: message to delete not found")
            }
            "sendChatAction" | "setMyCommands" => Ok(json!(true)),
            _ => checked(Err("Not Found")).map(Value::from),
        }
    }
}

fn shown_text(params: &Value) -> Result<String, &'static str> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<(/?)([a-z-]*)[^>]*>?").unwrap());
    const ALLOWED: [&str; 9] = ["b", "i", "u", "s", "code", "pre", "a", "blockquote", "tg-spoiler"];
    let mut text = params["text"].as_str().unwrap_or_default().to_owned();
    if text.len() > 32_768 {
        return Err("Bad Request: text is too long");
    }
    if params["parse_mode"] == "HTML" {
        let mut open = Vec::new();
        let is_nested = TAG.captures_iter(&text).map(|tag| tag.extract()).all(|(_, [slash, name])| match slash {
            "/" => open.pop() == Some(name),
            _ => ALLOWED.contains(&name).then(|| open.push(name)).is_some(),
        });
        if !is_nested || !open.is_empty() {
            return Err("Bad Request: can't parse entities");
        }
        let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
        text = entities
            .iter()
            .fold(TAG.replace_all(&text, "").into(), |text: String, (entity, plain)| text.replace(entity, plain));
    }
    match text.encode_utf16().count() {
        _ if text.trim().is_empty() => Err("Bad Request: message text is empty"),
        4097.. => Err("Bad Request: message is too long"),
        _ => Ok(text.trim().into()),
    }
}
