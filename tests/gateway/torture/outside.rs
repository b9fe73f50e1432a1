//! One server for the platforms, a model and a page to fetch. Each is slow at times, fails, and hangs up.

use std::{
    collections::HashSet,
    net::SocketAddr,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use fastrand::Rng;

use super::{
    ledger::{CHATS, Channel, END, Ledger, OPENING, Said, numbers},
    platforms,
    saboteur::ACTORS,
};
use crate::support::{http::Exchange, model::Call, *};

/// A person waits once this many of their messages are unanswered, which is short of what the gateway may refuse.
const MOST_OPEN: usize = 12;

pub type Shared = Arc<Mutex<Outside>>;

pub struct Outside {
    pub ledger: Ledger,
    /// Nothing goes wrong for now.
    pub is_calm: bool,
    random: Rng,
    /// Whose last call failed. The next works, so that the gateway never has cause to give up.
    spared: HashSet<String>,
}

#[derive(PartialEq)]
enum Mishap {
    Status(u16),
    HangUp,
    LoseAnswer,
}

impl Outside {
    pub fn new(random: Rng) -> Self {
        Self { ledger: Ledger::default(), is_calm: false, random, spared: HashSet::new() }
    }

    /// A few people write.
    pub fn write(&mut self, random: &mut Rng) {
        for _ in 0..random.usize(1..5) {
            let (chat, wants_tool) = (random.u64(1..=CHATS), random.u8(..3) == 0);
            if self.ledger.open_in(chat) < MOST_OPEN {
                let number = self.ledger.said.len() + 1;
                self.ledger.said.push(Said { number, chat, wants_tool, is_acknowledged: false });
            }
        }
    }

    /// Whether a fault falls here, as it does once in `odds`.
    pub fn strikes(&mut self, odds: u8) -> bool {
        let strikes = !self.is_calm && self.random.u8(..odds) == 0;
        self.ledger.faults += usize::from(strikes);
        strikes
    }

    /// Each `subject` fails once at most.
    fn mishap(&mut self, subject: Option<String>) -> Option<Mishap> {
        if subject.as_ref().is_some_and(|subject| self.spared.contains(subject)) || !self.strikes(10) {
            return None;
        }
        self.spared.extend(subject);
        self.random.choice([Mishap::Status(429), Mishap::Status(503), Mishap::HangUp, Mishap::LoseAnswer])
    }

    /// Whether an actor that has asked is to panic. Each kind does once before any does twice.
    fn sentence(&mut self, event: &Value) -> bool {
        let (actor, ledger) = (event["actor"].as_str().unwrap(), &mut self.ledger);
        // These two ask far more often than the others.
        let odds = if matches!(actor, "session" | "supervisor") { 12 } else { 4 };
        let is_due = ledger.panics.len() == ACTORS.len() && self.random.u8(..odds) == 0;
        if self.is_calm || (ledger.panics.contains_key(actor) && !is_due) {
            return false;
        }
        *ledger.panics.entry(actor.into()).or_default() += 1;
        match actor {
            "run" | "stream" => _ = ledger.doomed.insert(event["seq"].as_str().unwrap().parse().unwrap()),
            "channel" => event["channel"].as_str().and_then(Channel::named).map_or((), |it| ledger.note_panic_of(it)),
            _ => {}
        }
        true
    }

    /// The status and the body of a platform's answer, unless it gives none.
    fn platform(&mut self, service: &str, method: &str, call: &Exchange) -> Option<(u16, Value)> {
        // A send is given up as uncertain after two lost answers, so a chat has one mishap for each reply.
        let subject = platforms::chat_of(&call.body).map(|chat| {
            let replies = self.ledger.shown.iter().filter(|shown| shown.chat == chat && !shown.is_in_the_gap);
            format!("{chat} {}", replies.count())
        });
        let mishap = self.mishap(subject);
        let (ledger, is_lost) = (&mut self.ledger, mishap == Some(Mishap::LoseAnswer));
        let body = match (mishap, service) {
            (Some(Mishap::HangUp), _) => return None,
            (Some(Mishap::Status(code)), _) => {
                return Some((code, json!({"ok": false, "error_code": code, "parameters": {"retry_after": 0}})));
            }
            (_, "callback") => platforms::callback(ledger, call),
            (_, "slack") => platforms::slack(ledger, method, call, is_lost),
            _ => platforms::telegram(ledger, method, &call.body, is_lost),
        };
        (!is_lost).then_some((200, body))
    }
}

fn dawdle(shared: &Shared) {
    let pause = shared.lock().unwrap().random.u64(..5).pow(3) / 6;
    thread::sleep(Duration::from_millis(pause + 1));
}

pub fn serve(shared: Shared) -> SocketAddr {
    http::serve(move |call| {
        dawdle(&shared);
        let (mut outside, path) = (shared.lock().unwrap(), call.path.replacen('/', "", 1));
        let (service, rest) = path.split_once('/').unwrap_or((&path, ""));
        match service {
            "effect" => {
                outside.ledger.effects.push(rest.into());
                call.answer(200, "content-type: text/plain\r\n", "done");
            }
            // What a dead process or actor has left in a socket has no effect any more.
            _ if call.is_abandoned() => {}
            "sentence" => {
                let panics = outside.sentence(&call.body);
                call.answer(200, "", panics);
            }
            "model" => {
                drop(outside);
                answer(call.into(), &shared);
            }
            "socket" => {
                drop(outside);
                platforms::socket(&call.upgrade(), &shared);
            }
            _ => {
                let Some((status, body)) = outside.platform(service, rest, &call) else { return };
                drop(outside);
                dawdle(&shared);
                call.answer(status, "retry-after: 0\r\n", body);
            }
        }
    })
}

fn answer(mut call: Call, shared: &Shared) {
    let messages = call.http.body["messages"].as_array().unwrap();
    let asked = messages.iter().rfind(|message| message["role"] == "user").unwrap()["content"].as_str().unwrap();
    let (wants_tool, asked) = (asked.contains(" fetch"), numbers('q', asked));
    let has_result = messages.last().unwrap()["role"] == "tool";
    let mut outside = shared.lock().unwrap();
    let Ledger { shown, with_result, offences, .. } = &mut outside.ledger;
    if shown.iter().rev().take(500).any(|shown| shown.answers().contains(&asked[0]) && shown.key.is_some()) {
        offences.push(format!("the finished reply to {asked:?} was asked for again"));
    }
    if has_result {
        with_result.extend(&asked);
    } else if asked.iter().any(|number| with_result.contains(number)) {
        offences.push(format!("the turn of {asked:?} has forgotten its tool call"));
    }
    let (mishap, name) = (outside.mishap(Some(format!("model {}", asked[0]))), outside.random.u64(..));
    let pause = Duration::from_millis(outside.random.u64(..40));
    drop(outside);
    match mishap {
        Some(Mishap::Status(code)) => return call.refuse(code, "retry-after: 0\r\n", "busy"),
        Some(Mishap::HangUp) => return,
        _ if wants_tool && !has_result => {
            let url = format!("http://{}/effect/{name}", call.http.headers["host"]);
            return call.use_tools(&[("web_fetch", json!({"url": url}))]);
        }
        _ => {}
    }
    call.say(&format!("{OPENING} p{}\n\n", asked[0]));
    thread::sleep(pause);
    if mishap.is_none() {
        call.answer(&(asked.iter().map(|number| format!("a{number} ")).collect::<String>() + END));
    }
}
