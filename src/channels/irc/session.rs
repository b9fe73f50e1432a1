//! One stay on the server: the bot's nick, its channels, and what it hears.

use std::collections::HashSet;

use super::{
    Irc,
    login::{Login, Welcome},
    people::{self, UNPROVEN},
};
use crate::{
    channels::{
        Fault, FaultKind, Inbox, Post,
        shared::{
            irc::{Command, Connection, Line, Session, is_channel, mention, spoken},
            remarks,
        },
    },
    message::{self, Destination, Enclosure, Group, Message, Sender, text::one_line},
};

/// The tag has had both names, and clients know one or the other.
pub const REPLY_TAGS: [&str; 2] = ["+reply", "+draft/reply"];
pub const REACTION_TAG: &str = "+draft/react";
/// Begins the id of a message to which the server gave none, as no id of a server's may.
pub const LOCAL: char = ':';

pub struct Visit<'a> {
    pub irc: &'a Irc,
    pub inbox: &'a dyn Inbox,
    pub connection: Connection,
    pub nick: String,
    pub has_tags: bool,
    pub joined: HashSet<String>,
}

/// The server's first complaint in an answer.
pub fn refusal(answer: &[Line]) -> Option<&Line> {
    answer.iter().find(|line| line.verb == "FAIL" || matches!(line.verb.parse(), Ok(263 | 400..=599 | 707 | 716)))
}

impl<'a> Visit<'a> {
    pub async fn begin(irc: &'a Irc, inbox: &'a dyn Inbox) -> Result<Self, Fault> {
        let mut connection = irc.endpoint.connect().await?;
        let Welcome { nick, has_tags } = Login::run(&irc.settings, &mut connection).await?;
        Ok(Self { irc, inbox, connection, nick, has_tags, joined: HashSet::new() })
    }

    pub fn is_me(&self, nick: &str) -> bool {
        nick.eq_ignore_ascii_case(&self.nick)
    }

    fn warn(&self, doing: &str, why: impl AsRef<str>) {
        self.inbox.warn(doing, &FaultKind::Permanent.because(why));
    }

    async fn message(&self, line: &Line) -> Option<Message> {
        let (target, Irc { settings, people, .. }) = (line.param(0), self.irc);
        // What comes in a batch is a channel's history, played back to someone who has joined.
        let is_noise = ["batch", "bot", "draft/bot"].iter().any(|tag| line.tag(tag).is_some());
        if is_noise || self.is_me(&line.nick) || !(is_channel(target) || self.is_me(target)) {
            return None;
        }
        let (parent, is_aside) = (REPLY_TAGS.iter().find_map(|tag| line.tag(tag)), line.verb == "TAGMSG");
        let text = match is_aside {
            true => remarks::reacted(&one_line(&line.tag(REACTION_TAG)?, 32)),
            false => spoken(&line.nick, line.param(1))?,
        };
        let answers_bot = async { self.inbox.destination_of(parent.as_ref()?).await }.await.is_some();
        // Only a reaction to one of the bot's lines is news.
        if is_aside && !answers_bot {
            return None;
        }
        let addressing = mention(&text, &self.nick).filter(|_| !is_aside);
        let unproven = || settings.accept_nicks.then(|| format!("{UNPROVEN}{}", line.nick.to_ascii_lowercase()));
        let Some(id) = people::account(line).or_else(unproven) else {
            if addressing.is_some() || !is_channel(target) {
                self.warn("receiving", "ignored someone who is not logged in to an account; see `accept_nicks`");
            }
            return None;
        };
        let server_id = line.tag("msgid").filter(|id| !id.is_empty());
        let mut message = Message {
            id: server_id.unwrap_or_else(|| format!("{LOCAL}{:032x}", fastrand::u128(..))),
            content: addressing.unwrap_or(&text).into(),
            chat_id: if is_channel(target) { target.to_ascii_lowercase() } else { id.clone() },
            sender: Sender { id, name: line.nick.clone(), ..Sender::default() },
            is_aside,
            timestamp: message::now(),
            ..Message::default()
        };
        let addressed = !is_aside && (addressing.is_some() || answers_bot);
        if let Some(parent) = parent.filter(|_| !is_aside) {
            message.quote = self.inbox.quote(&message.chat_id, &parent).await;
        }
        message.group = is_channel(target).then_some(Group { addressed });
        if message.group.is_none() {
            people.nicks.put(&message.sender.id, line.nick.clone());
        } else if addressed {
            people.askers.put(&message.id, line.nick.clone());
        }
        Some(message)
    }
}

impl Session for Visit<'_> {
    fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }

    async fn hear(&mut self, line: Line) -> Result<Option<Message>, Fault> {
        let channel = || line.param(0).to_ascii_lowercase();
        match line.verb.as_str() {
            "PRIVMSG" | "TAGMSG" => return Ok(self.message(&line).await),
            "JOIN" if self.is_me(&line.nick) => _ = self.joined.insert(channel()),
            "PART" if self.is_me(&line.nick) => _ = self.joined.remove(&channel()),
            "KICK" if self.is_me(line.param(1)) => {
                self.joined.remove(&channel());
                self.warn("receiving", format!("{} kicked the bot from {}: {}", line.nick, channel(), line.param(2)));
            }
            "NICK" if self.is_me(&line.nick) => self.nick = line.param(0).into(),
            "NICK" | "QUIT" => self.irc.people.follow(&line),
            // With this mode, other bots know not to answer.
            "005" if let Some(mode) = line.params.iter().find_map(|feature| feature.strip_prefix("BOT=")) => {
                self.connection.ask(Some(Command::new("MODE", &[&self.nick, &format!("+{mode}")]))).await?;
            }
            _ => {}
        }
        Ok(None)
    }

    async fn tend(&mut self) -> Result<(), Fault> {
        let Irc { settings, channels, .. } = self.irc;
        if !self.is_me(&settings.nick) {
            let answer = self.connection.ask(Some(Command::new("NICK", &[&settings.nick]))).await?;
            if let Some(refusal) = refusal(&answer) {
                self.warn("taking the nick", format!("{}, so the bot is {}", refusal.describe(), self.nick));
            }
        }
        for (channel, key) in channels.iter().filter(|(channel, _)| !self.joined.contains(*channel)) {
            let params: Vec<_> = [channel.as_str()].into_iter().chain(key.iter().map(|key| key.expose())).collect();
            if let Some(refusal) = refusal(&self.connection.ask(Some(Command::new("JOIN", &params))).await?) {
                self.warn("joining", refusal.describe());
            }
        }
        Ok(())
    }

    async fn post(&mut self, to: &Destination, post: &Post) -> Result<String, Fault> {
        let chat = to.chat_id.to_ascii_lowercase();
        match &post.enclosure {
            Some(Enclosure::Reaction { message_id, emoji }) => self.react(&chat, message_id, emoji).await,
            _ => self.say(&chat, post).await,
        }
    }

    async fn typing(&mut self, to: &Destination) -> Result<(), Fault> {
        let target = self.joined.get(&to.chat_id).cloned().or_else(|| self.irc.people.nicks.get(&to.chat_id));
        let Some(target) = target.filter(|_| self.has_tags) else { return Ok(()) };
        self.connection.ask(Some(Command::new("TAGMSG", &[&target]).tagged("+typing", "active"))).await.map(drop)
    }
}
