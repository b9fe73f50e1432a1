//! What the stand-ins saw. It knows nothing of the gateway's store.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

pub const CHATS: u64 = 9;
/// A reply begins with this and `p` with the number of its first message.
pub const OPENING: &str = "This first paragraph is long enough to be shown:";
/// A whole reply ends with `a` and the number of each message that it answers, and then this.
pub const END: &str = "END";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Channel {
    /// Polled, with edits and no idempotency key.
    Telegram,
    /// Pushed, with a key and no edits.
    Hook,
    /// A socket with acknowledgements, with edits and no key.
    Slack,
}

impl Channel {
    pub const ALL: [Self; 3] = [Self::Telegram, Self::Hook, Self::Slack];

    pub fn of(chat: u64) -> Self {
        Self::ALL[chat as usize % 3]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|channel| format!("{channel:?}").eq_ignore_ascii_case(name))
    }
}

#[derive(Clone)]
pub struct Said {
    /// From 1, across all chats.
    pub number: usize,
    pub chat: u64,
    pub wants_tool: bool,
    pub is_acknowledged: bool,
}

impl Said {
    pub fn text(&self) -> String {
        format!("q{}{}", self.number, if self.wants_tool { " fetch" } else { "" })
    }
}

/// One of the bot's messages, as it stands.
#[derive(Debug, Default)]
pub struct Shown {
    pub chat: u64,
    pub text: String,
    /// The process that sent it.
    pub life: u64,
    /// On a platform that has one.
    pub key: Option<String>,
    /// The gateway may not know that it was sent: its answer was lost, or its sender died before the chat's next call.
    pub is_in_the_gap: bool,
}

impl Shown {
    pub fn answers(&self) -> Vec<usize> {
        if self.text.ends_with(END) { numbers('a', &self.text) } else { Vec::new() }
    }
}

/// The numbers that follow `letter` in the words of a text.
pub fn numbers(letter: char, text: &str) -> Vec<usize> {
    text.split_whitespace().filter_map(|word| word.strip_prefix(letter)?.parse().ok()).collect()
}

#[derive(Default)]
pub struct Ledger {
    /// The process that is running.
    pub life: u64,
    pub said: Vec<Said>,
    /// Nobody is waiting for an answer to this many of them.
    pub settled: usize,
    pub shown: Vec<Shown>,
    /// The name of each tool call, each time that it ran.
    pub effects: Vec<String>,
    /// The messages whose turns the model has seen a tool's result in.
    pub with_result: BTreeSet<usize>,
    pub faults: usize,
    /// By the kind of actor.
    pub panics: BTreeMap<String, usize>,
    /// The turns whose run or stream has panicked.
    pub doomed: BTreeSet<i64>,
    /// What was wrong when it happened.
    pub offences: Vec<String>,
    /// By chat, the place of a send that no other call has followed.
    unconfirmed: BTreeMap<u64, usize>,
    /// The chats whose next call may be one that a dead channel had begun.
    shaken: BTreeSet<u64>,
}

impl Ledger {
    pub fn unacknowledged(&self, channel: Channel) -> impl Iterator<Item = &Said> {
        self.said[self.settled..].iter().filter(move |said| Channel::of(said.chat) == channel && !said.is_acknowledged)
    }

    pub fn acknowledge(&mut self, number: usize) {
        self.said[number - 1].is_acknowledged = true;
    }

    pub fn open_in(&self, chat: u64) -> usize {
        let mut shown = self.shown.iter().rev().filter(|shown| shown.chat == chat);
        let last = shown.find_map(|shown| shown.answers().pop()).unwrap_or(0);
        self.said[last.max(self.settled)..].iter().filter(|said| said.chat == chat).count()
    }

    /// A send with no idempotency key. Returns the message's id.
    pub fn send(&mut self, chat: u64, text: &str, has_lost_answer: bool) -> usize {
        let is_in_the_gap = self.shaken.remove(&chat) || has_lost_answer;
        self.unconfirmed.insert(chat, self.shown.len());
        self.shown.push(Shown { chat, text: text.into(), life: self.life, key: None, is_in_the_gap });
        self.shown.len()
    }

    pub fn send_once(&mut self, chat: u64, text: &str, key: &str) {
        let key = Some(key.to_owned());
        if !self.shown.iter().rev().any(|shown| shown.key == key) {
            self.shown.push(Shown { chat, text: text.into(), life: self.life, key, is_in_the_gap: false });
        }
    }

    pub fn edit(&mut self, id: usize, text: &str) {
        let shown = &mut self.shown[id - 1];
        shown.text = text.into();
        self.unconfirmed.remove(&shown.chat);
        self.shaken.remove(&shown.chat);
    }

    /// Its actor is about to die.
    pub fn note_panic_of(&mut self, channel: Channel) {
        for chat in (1..=CHATS).filter(|chat| Channel::of(*chat) == channel) {
            self.doubt(chat);
            self.shaken.insert(chat);
        }
    }

    pub fn note_kill(&mut self) {
        (1..=CHATS).for_each(|chat| self.doubt(chat));
        self.shaken.clear();
        self.life += 1;
    }

    fn doubt(&mut self, chat: u64) {
        if let Some(place) = self.unconfirmed.remove(&chat) {
            self.shown[place].is_in_the_gap = true;
        }
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let answers: Vec<_> = self.shown.iter().flat_map(Shown::answers).collect();
        let answered = BTreeSet::from_iter(&answers).len();
        write!(
            f,
            "{} messages, {answered} answered, {} repeated answers, {} tool calls, {} faults, panics {:?}",
            self.said.len(),
            answers.len() - answered,
            self.effects.len(),
            self.faults,
            self.panics
        )
    }
}
