//! One stay in Twitch's chat.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use super::{Twitch, auth::Holder};
use crate::{
    channels::{
        Fault, FaultKind, Inbox, Post,
        shared::irc::{Command, Connection, Line, Session, defused, mention, spoken},
    },
    message::{self, Destination, Group, Message, Quote, Sender},
};

const THROTTLED_PAUSE: Duration = Duration::from_secs(2);
/// For so long Twitch refuses to show the same words again.
const REPEAT_PAUSE: Duration = Duration::from_secs(30);

pub struct Visit<'a> {
    twitch: &'a Twitch,
    inbox: &'a dyn Inbox,
    connection: Connection,
    bot: Holder,
    joined: HashSet<String>,
    has_asked_to_join: bool,
}

impl<'a> Visit<'a> {
    pub async fn begin(twitch: &'a Twitch, inbox: &'a dyn Inbox) -> Result<Self, Fault> {
        let log_in = async |token: &str, bot: Holder| {
            let mut connection = twitch.endpoint.connect().await?;
            let greeting = [
                Command::new("CAP", &["REQ", "twitch.tv/commands twitch.tv/tags"]),
                Command::new("PASS", &[&format!("oauth:{token}")]),
                Command::new("NICK", &[&bot.login]),
            ];
            let answer = connection.exchange(&greeting, |line| matches!(&*line.verb, "001" | "NOTICE")).await?;
            if let Some(refusal) = answer.last().filter(|line| line.verb == "NOTICE") {
                return Err(FaultKind::Unauthorized.because(format!("{}; check `refresh_token`", refusal.text())));
            }
            Ok(Self { twitch, inbox, connection, bot, joined: HashSet::new(), has_asked_to_join: false })
        };
        twitch.auth.with(inbox, log_in).await
    }

    fn message(&self, line: &Line) -> Option<Message> {
        let sender = line.tag("user-id").filter(|id| *id != self.bot.user_id)?;
        // In a shared chat, what is said in the other channels is shown here too.
        if line.tag("source-room-id").is_some_and(|source| Some(source) != line.tag("room-id")) {
            return None;
        }
        let name = line.tag("display-name").filter(|name| !name.is_empty()).unwrap_or_else(|| line.nick.clone());
        let text = spoken(&name, line.param(1))?;
        let addressing = mention(&text, &self.bot.login);
        let answers_bot = line.tag("reply-parent-user-id").as_ref() == Some(&self.bot.user_id);
        let author = if answers_bot { Some("you".into()) } else { line.tag("reply-parent-display-name") };
        Some(Message {
            id: line.tag("id")?,
            content: addressing.unwrap_or(&text).into(),
            sender: Sender { id: sender, name, ..Sender::default() },
            chat_id: line.param(0).into(),
            quote: line.tag("reply-parent-msg-body").map(|content| Quote { content, author }),
            group: Some(Group { addressed: addressing.is_some() || answers_bot }),
            timestamp: line.tag("tmi-sent-ts").and_then(|sent| sent.parse().ok()).unwrap_or_else(message::now),
            ..Message::default()
        })
    }
}

impl Session for Visit<'_> {
    fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }

    async fn hear(&mut self, line: Line) -> Result<Option<Message>, Fault> {
        match line.verb.as_str() {
            "PRIVMSG" => return Ok(self.message(&line)),
            "ROOMSTATE" => _ = self.joined.insert(line.param(0).into()),
            "PART" if line.nick == self.bot.login => _ = self.joined.remove(line.param(0)),
            "RECONNECT" => return Err(FaultKind::Transient.because("Twitch asked for a new connection")),
            _ if let Some(fault) = refusal(&line).filter(|_| !self.joined.contains(line.param(0))) => {
                self.inbox.warn("joining", &fault);
            }
            _ => {}
        }
        Ok(None)
    }

    async fn tend(&mut self) -> Result<(), Fault> {
        if Instant::now() >= self.bot.validate_at {
            match self.twitch.auth.with(self.inbox, async |_, bot| Ok(bot)).await {
                Ok(bot) => self.bot = bot,
                Err(fault) if fault.kind == FaultKind::Unauthorized => return Err(fault),
                Err(fault) => self.inbox.warn("validating the token", &fault),
            }
        }
        let missing = self.twitch.channels.iter().filter(|channel| !self.joined.contains(*channel));
        // Twitch need not say why, as when there is no channel of that name.
        if std::mem::replace(&mut self.has_asked_to_join, true)
            && let Some(channel) = missing.clone().next()
        {
            self.inbox.warn("joining", &FaultKind::Transient.because(format!("not let into {channel}; check `join`")));
        }
        let joins: Vec<_> = missing.map(|channel| Command::new("JOIN", &[channel])).collect();
        self.connection.send(&joins).await
    }

    async fn post(&mut self, to: &Destination, post: &Post) -> Result<String, Fault> {
        let chat = to.chat_id.to_ascii_lowercase();
        if let Some(whispers) = self.twitch.whispers.as_ref().filter(|_| chat.parse::<u64>().is_ok()) {
            let sent = whispers.send(&self.twitch.auth, self.inbox, &chat, &as_chat(post.text.as_str())).await;
            return sent.map(|()| post.key.clone());
        } else if !self.twitch.channels.contains(&chat) {
            let why = "it is neither the #name of a channel in `join`, nor a user id with `whispers` on";
            return Err(FaultKind::Permanent.because(why));
        } else if !self.joined.contains(&chat) {
            return Err(FaultKind::Transient.because(format!("not in {chat} yet")));
        }
        let mut command = Command::new("PRIVMSG", &[&chat, &as_chat(post.text.as_str())]);
        if let Some(question) = post.reply_to.last().filter(|_| post.is_first) {
            command = command.tagged("reply-parent-msg-id", question);
        }
        // Twitch does not answer in order, so a ping would prove nothing.
        let verdict = |line: &Line| match line.verb.as_str() {
            _ if line.param(0) != chat => None,
            "USERSTATE" => line.tag("id").map(Ok),
            _ => refusal(line).map(Err),
        };
        let answer = self.connection.exchange(&[command], |line| verdict(line).is_some()).await?;
        answer.last().and_then(verdict).unwrap_or_else(|| Ok(post.key.clone()))
    }
}

/// One line, which neither Twitch nor another bot takes for a command.
fn as_chat(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    defused(&words.collect::<Vec<_>>().join(" "), &['/', '.', '!'])
}

fn refusal(line: &Line) -> Option<Fault> {
    let reason = line.tag("msg-id").filter(|reason| line.verb == "NOTICE" && reason.starts_with("msg_"))?;
    let kind = match reason.as_str() {
        "msg_ratelimit" | "msg_slowmode" => FaultKind::Throttled(THROTTLED_PAUSE),
        "msg_duplicate" => FaultKind::Throttled(REPEAT_PAUSE),
        _ => FaultKind::Permanent,
    };
    Some(kind.because(format!("{} {reason}: {}", line.param(0), line.text())))
}
