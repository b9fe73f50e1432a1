//! The Bot API: it refuses what the real one refuses, and keeps what a person would see.

use std::{
    collections::{BTreeMap, VecDeque},
    net::SocketAddr,
    sync::LazyLock,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use regex::Regex;

use super::{
    Value, eventually,
    http::{self, Exchange},
    json,
    screen::{self, Bubble},
    stand_in::StandIn,
};

pub const TOKEN: &str = "42:canary-token";
pub const BOT: i64 = 42;
pub const SECRET_HEADER: &str = "x-telegram-bot-api-secret-token";
const MAX_DOWNLOAD_BYTES: usize = 20 << 20;
const UPGRADED: &str = "Bad Request: group chat was upgraded to a supergroup chat";
/// Some of the reactions that a bot may set.
const REACTIONS: [&str; 4] = ["👍", "❤", "👀", "🔥"];

pub type Telegram = StandIn<State>;

#[derive(Default)]
pub struct State {
    /// Those that have not been confirmed.
    pub updates: Vec<Value>,
    pub last_update: i64,
    /// What happens to the next calls of each method.
    pub mishaps: BTreeMap<&'static str, VecDeque<Mishap>>,
    /// The poll that is open ends without an answer.
    pub is_cut: bool,
    /// The parameters with which it was set.
    pub webhook: Option<Value>,
    /// Each group that has become a supergroup, and its new id.
    pub upgraded: BTreeMap<i64, i64>,
    /// What can be downloaded, by its id.
    files: Vec<Vec<u8>>,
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
        Self::serving(State::default(), Self::handle)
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
        self.update(json!({"message": message(id, chat, user, fields)}));
        id
    }

    /// A file as a message refers to it.
    pub fn upload(&self, name: &str, bytes: &[u8]) -> Value {
        let mut state = self.state();
        state.files.push(bytes.into());
        let id = (state.files.len() - 1).to_string();
        json!({"file_id": id, "file_unique_id": id, "file_name": name, "file_size": bytes.len()})
    }

    pub fn update(&self, mut update: Value) {
        let mut state = self.state();
        state.last_update += 1;
        update["update_id"] = state.last_update.into();
        state.updates.push(update);
    }

    /// Posts the waiting updates to the webhook, which leads to `gateway`, and makes the calls in its responses.
    pub fn forward(&self, gateway: SocketAddr) {
        let webhook = self.state().webhook.clone().expect("a webhook");
        let line = format!("POST {}", url::Url::parse(webhook["url"].as_str().unwrap()).unwrap().path());
        let updates = self.state().updates.clone();
        for update in updates {
            let secret = [(SECRET_HEADER, webhook["secret_token"].as_str().unwrap())];
            let (200..=299, mut response) = http::request(gateway, &line, &secret, update.to_string()) else { return };
            self.confirm(|waiting| *waiting == update);
            if let Some(Value::String(method)) = response.as_object_mut().and_then(|call| call.remove("method")) {
                self.screen.lock().requests.push((method.clone(), response.clone()));
                let _ = self.call(&method, &response, None);
            }
        }
    }

    pub fn shown(&self, chat: i64) -> Vec<String> {
        let screen = self.screen.lock();
        screen
            .bubbles
            .iter()
            .filter(|bubble| bubble.chat == chat.to_string())
            .map(|bubble| bubble.text.clone())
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
        self.screen
            .lock()
            .requests
            .iter()
            .filter(|(called, _)| called == method)
            .map(|(_, params)| params.clone())
            .collect()
    }

    #[track_caller]
    pub fn wait_until_confirmed(&self) {
        super::until("the updates to be confirmed", || self.state().updates.is_empty());
    }
}

pub fn user(id: i64) -> Value {
    json!({"id": id, "is_bot": false, "first_name": format!("User{id}")})
}

pub fn chat(id: i64) -> Value {
    match id {
        ..0 => json!({"id": id, "type": "supergroup", "title": "Friends"}),
        _ => json!({"id": id, "type": "private", "first_name": format!("User{id}")}),
    }
}

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

pub fn message(id: i64, in_chat: i64, from: i64, fields: Value) -> Value {
    let mut message = json!({"message_id": id, "date": now(), "chat": chat(in_chat), "from": user(from)});
    for (text, key) in [("text", "entities"), ("caption", "caption_entities")] {
        fields[text].as_str().inspect(|text| message[key] = entities(text));
    }
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    message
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

type Refusal = (u16, &'static str);

impl Telegram {
    fn handle(&self, exchange: Exchange) {
        if let Some(id) = exchange.path.strip_prefix(&format!("/file/bot{TOKEN}/documents/")) {
            let file = self.state().files[id.parse::<usize>().unwrap()].clone();
            return exchange.answer_bytes(200, "", &file);
        }
        let (token, method) = exchange.path.trim_start_matches("/bot").split_once('/').unwrap();
        let (files, fields): (Vec<_>, Vec<_>) =
            exchange.form().into_iter().partition(|(_, field)| !field.file_name.is_empty());
        let typed = |name: &str, text: &str| {
            serde_json::from_str(text).ok().filter(|_| name != "caption").unwrap_or(json!(text))
        };
        let mut params = exchange.body.clone();
        fields.iter().for_each(|(name, field)| params[name] = typed(name, field.text()));
        if method != "sendMediaGroup" {
            files.iter().for_each(|(name, file)| params[name] = json!(file.file_name));
        }
        self.screen.lock().requests.push((method.into(), params.clone()));
        let mishap = self.state().mishaps.get_mut(method).and_then(VecDeque::pop_front).unwrap_or(Mishap::None);
        let is_refused = self.screen.lock().refuses_credentials;
        let result = match mishap {
            Mishap::Refuse(code, why) => Err((code, why)),
            Mishap::Hang => return super::until("the gateway to give up", || exchange.is_abandoned()),
            _ if is_refused => Err((401, "Unauthorized")),
            _ if method == "getMe" => {
                let id: i64 = token.split(':').next().unwrap().parse().unwrap();
                Ok(json!({"id": id, "is_bot": true, "first_name": "Kiwi", "username": "kiwi_bot"}))
            }
            _ if method == "getUpdates" && self.state().webhook.is_some() => {
                Err((409, "Conflict: can't use getUpdates method while webhook is active"))
            }
            _ if method == "getUpdates" => self.poll(&exchange),
            _ if method == "sendMediaGroup" => self.album(&params, &files.into_iter().collect()),
            _ => self.call(method, &params, files.into_iter().next().map(|(_, file)| file)),
        };
        let is_cut = method == "getUpdates" && std::mem::take(&mut self.state().is_cut);
        match result {
            _ if is_cut || matches!(mishap, Mishap::LoseAnswer) => {}
            Ok(result) => exchange.answer(200, "", json!({"ok": true, "result": result})),
            Err((code, why)) => {
                let parameters = match (code, why) {
                    (429, _) => json!({"retry_after": 1}),
                    (_, UPGRADED) => json!({"migrate_to_chat_id": self.state().upgraded[&chat_of(&params)]}),
                    _ => Value::Null,
                };
                exchange.answer(
                    code,
                    "",
                    json!({"ok": false, "error_code": code, "description": why, "parameters": parameters}),
                );
            }
        }
    }

    fn poll(&self, exchange: &Exchange) -> Result<Value, Refusal> {
        let began = Instant::now();
        let end = began + Duration::from_secs(exchange.body["timeout"].as_u64().unwrap_or(0));
        // A poll that was just abandoned takes a moment to notice.
        let is_alone =
            eventually("the last poll to end", || match std::mem::replace(&mut self.state().is_polled, true) {
                false => Some(true),
                true => (began.elapsed() > Duration::from_secs(3)).then_some(false),
            });
        if !is_alone {
            self.screen.lock().violations.push("two polls at once".into());
            return Err((409, "Conflict: terminated by other getUpdates request"));
        }
        let offset = exchange.body["offset"].as_i64().unwrap_or(0);
        self.confirm(|update| update["update_id"].as_i64().unwrap() < offset);
        let is_quiet = |state: &State| state.updates.is_empty() && !state.is_cut;
        while is_quiet(&self.state()) && Instant::now() < end && !exchange.is_abandoned() {
            std::thread::sleep(Duration::from_millis(3));
        }
        let mut state = self.state();
        state.is_polled = false;
        Ok(state.updates.iter().take(100).cloned().collect())
    }

    fn confirm(&self, is_confirmed: impl Fn(&Value) -> bool) {
        let confirmed: Vec<_> = self.state().updates.extract_if(.., |update| is_confirmed(update)).collect();
        let numbers = confirmed.iter().filter_map(|update| update["message"]["message_id"].as_u64());
        self.screen.lock().acknowledged.extend(numbers.map(|number| number as u32));
    }

    /// Each item is shown as if it had been sent alone.
    fn album(&self, params: &Value, files: &BTreeMap<String, http::Field>) -> Result<Value, Refusal> {
        let media = items(&params["media"]);
        if !(2..=10).contains(&media.len()) || media.iter().any(|item| item["type"] != media[0]["type"]) {
            return Err((400, "Bad Request: MEDIA_INVALID"));
        }
        let show = |item: &Value| {
            let file = item["media"].as_str().and_then(|url| files.get(url.strip_prefix("attach://")?));
            let file = file.ok_or((400, "Bad Request: wrong file identifier"))?;
            let alone =
                json!({"chat_id": params["chat_id"], "caption": item["caption"], "parse_mode": item["parse_mode"]});
            self.call(if item["type"] == "photo" { "sendPhoto" } else { "sendDocument" }, &alone, Some(file.clone()))
        };
        media.iter().map(show).collect()
    }

    fn call(&self, method: &str, params: &Value, file: Option<http::Field>) -> Result<Value, Refusal> {
        let (mut state, mut screen) = (self.state(), self.screen.lock());
        let (new_id, id) = (state.next_message(), params["message_id"].to_string());
        let checked = |screen: &mut screen::State, result: Result<String, &'static str>| {
            result.inspect_err(|why| screen.violations.push((*why).into())).map_err(|why| (400, why))
        };
        checked(&mut screen, broken_rule(method, params, file.as_ref()).map_or(Ok(String::new()), Err))?;
        match method {
            _ if state.upgraded.contains_key(&chat_of(params)) => Err((400, UPGRADED)),
            "sendMessage" | "sendPhoto" | "sendDocument" | "sendVoice" | "sendVideo" | "sendLocation" | "sendVenue"
            | "sendPoll" | "sendSticker" => {
                if screen.note_send() {
                    return Err((429, "Too Many Requests: retry after 1"));
                }
                let text = match params["caption"].as_str() {
                    _ if params["message_thread_id"] == 1 => Err("Bad Request: message thread not found"),
                    _ if method == "sendMessage" => shown_text(&params["text"], params, 4096),
                    _ if method == "sendPoll" => shown_text(&params["question"], params, 300),
                    None | Some("") => Ok(String::new()),
                    Some(_) => shown_text(&params["caption"], params, 1024),
                };
                let bubble = Bubble {
                    id: new_id.to_string(),
                    chat: params["chat_id"].to_string(),
                    text: checked(&mut screen, text)?,
                    file: file.map(|file| (file.file_name, file.bytes)),
                    buttons: buttons(params),
                };
                screen.bubbles.push(bubble);
                let poll = (method == "sendPoll").then(|| json!({"id": format!("poll{new_id}")}));
                Ok(json!({"message_id": new_id, "poll": poll}))
            }
            "editMessageText" | "editMessageReplyMarkup" => {
                let text = params.get("text").map(|text| checked(&mut screen, shown_text(text, params, 4096)));
                let inline_id = params["inline_message_id"].as_str();
                let bubble = screen.bubble(inline_id.unwrap_or(&id));
                let bubble = bubble.ok_or((400, "Bad Request: message to edit not found"))?;
                let text = text.transpose()?.unwrap_or(bubble.text.clone());
                let edited = Bubble { text, buttons: buttons(params), ..bubble.clone() };
                let is_changed = std::mem::replace(bubble, edited) != *bubble;
                is_changed
                    .then(
                        || if inline_id.is_some() { json!(true) } else { json!({"message_id": params["message_id"]}) },
                    )
                    .ok_or((400, "Bad Request: message is not modified"))
            }
            "deleteMessage" => {
                let deleted = screen.bubbles.extract_if(.., |bubble| bubble.id == id).next();
                deleted.map(|_| json!(true)).ok_or((400, "Bad Request: message to delete not found"))
            }
            "getFile" => {
                let id = params["file_id"].as_str().unwrap().parse::<usize>();
                let id = id.map_err(|_| (400, "Bad Request: invalid file_id"))?;
                let fits = state.files[id].len() <= MAX_DOWNLOAD_BYTES;
                fits.then(|| json!({"file_path": format!("documents/{id}")}))
                    .ok_or((400, "Bad Request: file is too big"))
            }
            // Each chat chooses its reactions, so a bot cannot know which will be refused.
            "setMessageReaction" if !REACTIONS.iter().any(|emoji| params["reaction"][0]["emoji"] == *emoji) => {
                Err((400, "Bad Request: REACTION_INVALID"))
            }
            "sendMessageDraft" => checked(&mut screen, shown_text(&params["text"], params, 4096)).map(|_| json!(true)),
            "setWebhook" | "deleteWebhook" => {
                state.webhook = params.get("url").map(|_| params.clone());
                Ok(json!(true))
            }
            "getWebhookInfo" => Ok(json!({"url": state.webhook.as_ref().map_or(json!(""), |set| set["url"].clone())})),
            "sendChatAction" | "setMyCommands" | "answerCallbackQuery" | "answerInlineQuery" | "setMessageReaction" => {
                Ok(json!(true))
            }
            _ => checked(&mut screen, Err("Not Found")).map(Value::from),
        }
    }
}

fn chat_of(params: &Value) -> i64 {
    params["chat_id"].as_i64().unwrap_or_default()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn buttons(params: &Value) -> Vec<(String, Value)> {
    let keys = items(&params["reply_markup"]["inline_keyboard"]).iter().flat_map(items);
    keys.map(|key| (key["text"].as_str().unwrap().into(), key["callback_data"].clone())).collect()
}

/// What is wrong with a call, apart from its text.
fn broken_rule(method: &str, params: &Value, file: Option<&http::Field>) -> Option<&'static str> {
    let fits = |text: &Value, pattern: &str| Regex::new(pattern).unwrap().is_match(text.as_str().unwrap_or_default());
    let has_length = |text: &Value, most| (1..=most).contains(&text.as_str().unwrap_or_default().chars().count());
    let is_bad_key = |(_, data): &(String, Value)| data.as_str().is_some_and(|data| !(1..=64).contains(&data.len()));
    let is_bad_command =
        |entry: &Value| !fits(&entry["command"], "^[a-z0-9_]{1,32}$") || !has_length(&entry["description"], 256);
    let is_bad_result = |result: &Value| !has_length(&result["input_message_content"]["message_text"], 4096);
    let options = items(&params["options"]);
    Some(match method {
        _ if buttons(params).iter().any(is_bad_key) => "Bad Request: BUTTON_DATA_INVALID",
        "sendPhoto" if file.is_none_or(|file| file.bytes.len() > 10 << 20) => "Bad Request: photo is too big",
        "sendVoice" if file.is_none_or(|file| !file.bytes.starts_with(b"OggS")) => "Bad Request: wrong voice file",
        "sendPoll" if !(1..=12).contains(&options.len()) => "Bad Request: wrong number of poll options",
        "sendPoll" if !options.iter().all(|option| has_length(&option["text"], 100)) => "Bad Request: bad poll option",
        "sendMessageDraft" if chat_of(params) <= 0 || params["draft_id"] == 0 => "Bad Request: TEXTDRAFT_PEER_INVALID",
        "setMyCommands" if items(&params["commands"]).iter().any(is_bad_command) => "Bad Request: BOT_COMMAND_INVALID",
        "answerInlineQuery" if items(&params["results"]).iter().any(is_bad_result) => "Bad Request: MESSAGE_EMPTY",
        "setWebhook" if !fits(&params["url"], "^https://") => "Bad Request: bad webhook: HTTPS is required",
        "setWebhook" if !fits(&params["secret_token"], "^[A-Za-z0-9_-]{1,256}$") => "Bad Request: bad secret token",
        _ => return None,
    })
}

impl State {
    fn next_message(&mut self) -> i64 {
        self.last_message += 1;
        self.last_message
    }
}

fn shown_text(text: &Value, params: &Value, limit: usize) -> Result<String, &'static str> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<(/?)([a-z-]*)[^>]*>?").unwrap());
    const ALLOWED: [&str; 9] = ["b", "i", "u", "s", "code", "pre", "a", "blockquote", "tg-spoiler"];
    let mut text = text.as_str().unwrap_or_default().to_owned();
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
        length if length > limit => Err("Bad Request: message is too long"),
        _ => Ok(text.trim().into()),
    }
}
