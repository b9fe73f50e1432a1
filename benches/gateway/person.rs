//! The people who talk to the gateway.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    measure::RUN_FOR,
    model::END,
    rpc::Rpc,
    stage::{SECRET, Stage},
};

pub const TURNS_PER_CONVERSATION: usize = 5;
/// For any one reply.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Way {
    /// The chat platform with which the stage was opened.
    Platform,
    /// A channel of the type `webhook`, by its name.
    Webhook(&'static str),
    Rpc,
}

pub const WEBHOOK: Way = Way::Webhook("webhook");

pub struct Person<'a> {
    stage: &'a Stage,
    way: Way,
    pub chat: usize,
    /// Who is writing, on a webhook channel.
    pub sender: usize,
    /// The URL of what they attach there.
    pub attachment: Option<&'a str>,
    socket: Option<Rpc>,
}

impl<'a> Person<'a> {
    /// In a new chat.
    pub async fn new(stage: &'a Stage, way: Way) -> Self {
        Self::in_chat(stage, way, stage.new_chats(1)).await
    }

    pub async fn in_chat(stage: &'a Stage, way: Way, chat: usize) -> Self {
        let mut person = Self { stage, way, chat, sender: chat, attachment: None, socket: None };
        if way == Way::Platform {
            person.chat = stage.stand_ins.platform.begin(stage, chat).await;
        } else if way == Way::Rpc {
            let socket = person.socket.insert(Rpc::connect(stage).await);
            socket.call("chat.subscribe", json!({"chatId": chat.to_string()})).await;
        }
        person
    }

    /// Sends a message, and waits for no reply.
    pub async fn say(&mut self, text: &str) {
        let Self { stage, chat, .. } = *self;
        match self.way {
            Way::Platform => stage.stand_ins.platform.say(stage, chat, stage.new_id(), text).await,
            Way::Webhook(channel) => {
                let mut message = message(stage.new_id(), chat, self.sender, text);
                message["media"] = json!(self.attachment.map(|url| json!({"url": url})));
                stage.post(channel, |request| request.bearer_auth(SECRET).json(&message)).await;
            }
            Way::Rpc => {
                let message = json!({"chatId": chat.to_string(), "content": text});
                self.socket.as_mut().unwrap().send("chat.send", message).await;
            }
        }
    }

    /// The time from sending a message to having all of its reply.
    pub async fn ask(&mut self, text: &str) -> Duration {
        let asked = Instant::now();
        let reply = self.socket.is_none().then(|| self.stage.stand_ins.expect_reply(self.chat));
        let turn = async {
            self.say(text).await;
            if let Some(reply) = reply {
                return reply.await.unwrap();
            }
            let (socket, is_reply) =
                (self.socket.as_mut().unwrap(), |frame: &str| frame.contains("chat.message") && frame.contains(END));
            while !is_reply(&socket.next().await) {}
        };
        timeout(PATIENCE, turn).await.expect("a reply");
        asked.elapsed()
    }

    pub async fn talk(&mut self, turns: usize, question: impl Fn() -> String) -> Vec<Duration> {
        let mut times = Vec::new();
        for _ in 0..turns {
            times.push(self.ask(&question()).await);
        }
        times
    }
}

/// As a webhook channel takes it.
pub fn message(id: u64, chat: usize, sender: usize, text: &str) -> Value {
    json!({"id": id.to_string(), "chatId": chat, "sender": {"id": sender}, "content": text})
}

/// A whole turn with an attachment. It is in a new chat, so nothing comes from the cache.
pub async fn ask_about(stage: &Stage, way: Way, url: &str) -> Duration {
    let mut person = Person::new(stage, way).await;
    person.attachment = Some(url);
    person.ask("What is this?").await
}

/// Each person asks, waits for the whole reply and asks again, in one short conversation after another.
pub async fn conversations(stage: &Stage, way: Way, people: usize, question: impl Fn() -> String) -> Vec<Duration> {
    let (started, first_chat) = (Instant::now(), stage.new_chats(1 << 20));
    let has_time = |_: &usize| started.elapsed() < RUN_FOR;
    let converse = async |person: usize| {
        let mut times = Vec::new();
        for chat in (first_chat + person..).step_by(people).take_while(has_time) {
            let mut person = Person::in_chat(stage, way, chat).await;
            for _ in (0..TURNS_PER_CONVERSATION).take_while(has_time) {
                times.push(person.ask(&question()).await);
            }
        }
        times
    };
    join_all((0..people).map(converse)).await.concat()
}
