//! A stand-in for Mattermost's REST API and WebSocket, which refuses what it refuses.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::UNIX_EPOCH,
};

use crate::support::{http::Exchange, screen::Bubble, socket::Peer, stand_in::StandIn, *};

pub const TOKEN: &str = "canary-mattermost-token";
pub const BOT: &str = "botid";

#[derive(Default)]
pub struct State {
    pub posts: Vec<Value>,
    /// Each one's name and bytes, by id.
    pub files: HashMap<String, (String, Vec<u8>)>,
    /// The statuses and error ids for the next new posts.
    pub refusals: VecDeque<(u16, &'static str)>,
    /// So many new posts take effect, and get no answer.
    pub lost_answers: usize,
    pub sockets: Vec<Peer>,
}

pub type Server = StandIn<State>;

type Answer = Result<(u16, Value), &'static str>;

fn refusal(status: u16, id: &str) -> Answer {
    Ok((status, json!({"id": id, "message": format!("Refused {TOKEN}"), "status_code": status})))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A direct channel's id begins with `d` here.
fn kind_of(channel: &str) -> &'static str {
    if channel.starts_with('d') { "D" } else { "O" }
}

/// A whole post, with these changes.
pub fn post(changes: Value) -> Value {
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis();
    let mut post = json!({
        "create_at": now, "update_at": now, "edit_at": 0, "delete_at": 0, "is_pinned": false, "root_id": "",
        "original_id": "", "type": "", "props": {}, "hashtags": "", "pending_post_id": "", "reply_count": 0,
        "metadata": {"embeds": [], "emojis": [], "files": [], "images": {}},
    });
    gateway::merge(&mut post, changes);
    post
}

/// The server splits a message into words to find mentions.
fn check_words(message: &str) -> Result<(), &'static str> {
    let mut words = message.split(|c: char| !c.is_alphanumeric() && c != '@');
    let pings = words.any(|word| ["@all", "@channel", "@here"].contains(&word.to_lowercase().as_str()));
    if pings || message.chars().count() > 16_383 { Err("it pings the channel, or is too long") } else { Ok(()) }
}

impl Server {
    pub fn start() -> Self {
        Self::serving(State::default(), Self::serve)
    }

    pub fn announce(&self, event: &str, data: Value) {
        let frame = json!({"event": event, "data": data, "broadcast": {}, "seq": 1}).to_string();
        self.state().sockets.last().inspect(|socket| socket.send(frame));
    }

    pub fn publish(&self, post: Value) {
        let (kind, name) = (kind_of(text(&post["channel_id"])), format!("@name-{}", text(&post["user_id"])));
        let data = json!({"channel_type": kind, "sender_name": name, "post": post.to_string()});
        self.state().posts.push(post);
        self.announce("posted", data);
    }

    fn talk(&self, socket: Peer) {
        let Some(first) = socket.read() else { return };
        let first: Value = first.to_text().unwrap().parse().unwrap();
        if first["action"] != "authentication_challenge" || first["data"]["token"] != TOKEN || first["seq"] != 1 {
            return socket.cut();
        }
        let mut state = self.state();
        socket.send(json!({"status": "OK", "seq_reply": 1}).to_string());
        socket.send(json!({"event": "hello", "data": {"connection_id": "c"}, "seq": 0}).to_string());
        state.sockets.push(socket.clone());
        drop(state);
        while socket.read().is_some() {}
    }

    fn serve(&self, exchange: Exchange) {
        let (route, query) = exchange.path.split_once('?').unwrap_or((&exchange.path, ""));
        self.screen.lock().requests.push((format!("{} {route}", exchange.method), exchange.body.clone()));
        let has_token = exchange.headers.get("authorization") == Some(&format!("Bearer {TOKEN}"));
        let (path, body) = (route.strip_prefix("/api/v4/").unwrap().split('/').collect::<Vec<_>>(), &exchange.body);
        let refuses = self.screen.lock().refuses_credentials;
        let find = |id: &str| self.state().posts.iter().find(|post| post["id"] == id).cloned();
        let answer = match (exchange.method.as_str(), &path[..]) {
            ("GET", ["websocket"]) => return self.talk(exchange.upgrade()),
            _ if !has_token || refuses => refusal(401, "api.context.session_expired.app_error"),
            ("GET", ["users", "me"]) => Ok((200, json!({"id": BOT, "username": "kiwi", "is_bot": true}))),
            ("GET", ["users", id]) => Ok((200, json!({"id": id, "username": format!("name-{id}")}))),
            ("GET", ["users", "me", "channels"]) => self.channels(),
            ("GET", ["channels", id, "posts"]) => {
                let (since, state) = (query.strip_prefix("since=").unwrap().parse().ok(), self.state());
                let posts = state.posts.iter().filter(|it| it["channel_id"] == *id && it["update_at"].as_u64() > since);
                Ok((200, json!({"posts": Value::from_iter(posts.map(|post| (text(&post["id"]), post.clone())))})))
            }
            ("GET", ["posts", id]) => find(id).map_or(refusal(404, "app.post.get.app_error"), |post| Ok((200, post))),
            ("GET", ["files", id]) => match self.state().files.get(*id).cloned() {
                Some((_, bytes)) => return exchange.answer_bytes(200, "", &bytes),
                None => refusal(404, "app.file_info.get.app_error"),
            },
            ("POST", ["files"]) => {
                let (mut form, files) = (exchange.form(), &mut self.state().files);
                let (id, file) = (format!("upload{}", files.len()), form.remove("files").unwrap());
                files.insert(id.clone(), (file.file_name, file.bytes));
                form.get("channel_id").map(|_| (201, json!({"file_infos": [{"id": id}]}))).ok_or("no channel")
            }
            ("POST", ["posts"]) if self.screen.lock().note_send() => {
                return exchange.answer(429, "retry-after: 1\r\n", "limit exceeded");
            }
            ("POST", ["posts"]) => {
                let (answer, lost) = (self.create(body), &mut self.state().lost_answers);
                if let Some(left) = lost.checked_sub(1) {
                    return *lost = left;
                }
                answer
            }
            ("PUT", ["posts", id, "patch"]) => match self.screen.lock().bubble(id) {
                Some(bubble) => {
                    bubble.text = text(&body["message"]).into();
                    check_words(&bubble.text).map(|()| (200, json!({"id": id})))
                }
                None => refusal(403, "api.context.permissions.app_error"),
            },
            ("DELETE", ["posts", id]) => {
                self.screen.lock().bubbles.retain(|bubble| bubble.id != *id);
                Ok((200, json!({"status": "OK"})))
            }
            ("POST", ["reactions"]) if body["user_id"] == BOT => Ok((200, body.clone())),
            ("POST", ["users", "me", "typing"]) => Ok((200, json!({"status": "OK"}))),
            _ => Err("there is no such route"),
        };
        let (status, body) = answer.unwrap_or_else(|rule| {
            self.screen.lock().violations.push(format!("{rule}: {} {:.300}", exchange.path, body.to_string()));
            (400, json!({"id": "api.context.invalid_body_param.app_error", "message": rule}))
        });
        exchange.answer(status, "", body);
    }

    fn channels(&self) -> Answer {
        let state = self.state();
        let mut newest = BTreeMap::new();
        for post in &state.posts {
            let time = newest.entry(text(&post["channel_id"])).or_default();
            *time = post["create_at"].as_u64().max(*time);
        }
        if newest.is_empty() {
            return refusal(404, "app.channel.get_channels.not_found.app_error");
        }
        let channel = |(id, time)| json!({"id": id, "type": kind_of(id), "last_post_at": time});
        Ok((200, newest.into_iter().map(channel).collect()))
    }

    fn create(&self, body: &Value) -> Answer {
        check_words(text(&body["message"]))?;
        let mut state = self.state();
        if let Some((status, id)) = state.refusals.pop_front() {
            return refusal(status, id);
        } else if let Some(post) = state.posts.iter().find(|post| post["pending_post_id"] == body["pending_post_id"]) {
            return Ok((201, post.clone()));
        } else if body["root_id"] != ""
            && !state.posts.iter().any(|it| it["id"] == body["root_id"] && it["root_id"] == "")
        {
            return refusal(400, "api.post.create_post.root_id.app_error");
        }
        let (id, file) = (format!("bots{}", state.posts.len()), state.files.get(text(&body["file_ids"][0])).cloned());
        drop(state);
        let actions = body["props"]["attachments"][0]["actions"].as_array().into_iter().flatten();
        let buttons = actions.map(|it| (text(&it["name"]).into(), it["integration"]["context"].clone())).collect();
        let (chat, words) = (text(&body["channel_id"]).into(), text(&body["message"]).into());
        let mut made = post(body.clone());
        gateway::merge(&mut made, json!({"id": id, "user_id": BOT, "props": {"from_bot": "true"}}));
        self.publish(made.clone());
        self.screen.lock().bubbles.push(Bubble { id, chat, text: words, file, buttons });
        Ok((201, made))
    }
}
