//! Sends one line or a reaction, to a channel or to the nick that a person has now.

use std::time::Duration;

use super::{
    people::UNPROVEN,
    session::{LOCAL, REACTION_TAG, REPLY_TAGS, Visit, refusal},
};
use crate::channels::{
    Fault, FaultKind, Post,
    shared::irc::{Command, Line, defused, is_channel, is_name},
};

const MAX_LINE_BYTES: usize = 512;
/// The server puts these before each line, and may change them without a word, so the longest are allowed for.
const USER_AND_HOST_BYTES: usize = 12 + 64;
const THROTTLED_PAUSE: Duration = Duration::from_secs(2);

impl Visit<'_> {
    pub async fn say(&mut self, chat: &str, post: &Post) -> Result<String, Fault> {
        let target = self.target(chat, post.is_first).await?;
        let around = ":!@ PRIVMSG  :\r\n".len() + self.nick.len() + USER_AND_HOST_BYTES + target.len();
        let fits = |text: &str| around + text.len() <= MAX_LINE_BYTES;
        let text = post.text.as_str();
        let bare = if is_channel(chat) { defused(text, &['!', '.']) } else { text.into() };
        if !fits(&bare) {
            return Err(FaultKind::TooLong.because("the line would be over 512 bytes"));
        }
        let question = post.reply_to.last().filter(|_| post.is_first && is_channel(chat));
        let asker = question.and_then(|id| self.irc.people.askers.get(id));
        let named = asker.as_ref().map(|asker| format!("{asker}: {text}")).filter(|named| fits(named));
        let mut command = Command::new("PRIVMSG", &[&target, named.as_deref().unwrap_or(&bare)]);
        if let Some(id) = question.filter(|id| asker.is_some() && self.can_refer_to(id)) {
            command = replying(command, id);
        }
        let answer = self.connection.ask(Some(command)).await?;
        let echo = answer.iter().find(|line| line.verb == "PRIVMSG" && self.is_me(&line.nick));
        match refusal(&answer) {
            Some(refusal) if echo.is_none() => Err(fault(refusal, chat)),
            _ => Ok(echo.and_then(|echo| echo.tag("msgid")).unwrap_or_else(|| post.key.clone())),
        }
    }

    pub async fn react(&mut self, chat: &str, id: &str, emoji: &str) -> Result<String, Fault> {
        if !self.can_refer_to(id) {
            return Err(FaultKind::BadEnclosure.because("the server has no message tags, or gave the message no id"));
        }
        let command = Command::new("TAGMSG", &[&self.target(chat, true).await?]).tagged(REACTION_TAG, emoji);
        match refusal(&self.connection.ask(Some(replying(command, id))).await?).map(|refusal| fault(refusal, chat)) {
            Some(Fault { kind: FaultKind::Permanent, detail }) => Err(FaultKind::BadEnclosure.because(detail)),
            fault => fault.map_or(Ok(String::new()), Err),
        }
    }

    fn can_refer_to(&self, id: &str) -> bool {
        self.has_tags && !id.starts_with(LOCAL)
    }

    async fn target(&mut self, chat: &str, is_first: bool) -> Result<String, Fault> {
        let (irc, nick) = (self.irc, chat.strip_prefix(UNPROVEN));
        match nick {
            _ if self.joined.contains(chat) => Ok(chat.into()),
            _ if irc.channels.contains_key(chat) => Err(FaultKind::Transient.because(format!("not in {chat} yet"))),
            None if is_name(chat) && !is_channel(chat) => self.nick_of(chat, is_first).await,
            // Not just any nick: to a service such as NickServ, a message is a command.
            Some(nick) if irc.settings.accept_nicks && is_name(nick) && !is_channel(nick) => {
                let known = irc.people.nicks.get(chat).or_else(|| self.inbox.is_listed(chat).then(|| nick.into()));
                known.ok_or_else(|| FaultKind::Closed.because(format!("{nick} has not written since the start")))
            }
            _ => Err(FaultKind::Permanent.because("it is neither a person nor a channel in `join`")),
        }
    }

    /// A nick can change hands at any time, so the server is asked whose it is.
    async fn nick_of(&mut self, account: &str, is_first: bool) -> Result<String, Fault> {
        let people = &self.irc.people;
        if let Some(nick) = people.proven_nick(account).filter(|_| !is_first) {
            return Ok(nick);
        }
        let last = people.nicks.get(account).filter(|nick| !nick.eq_ignore_ascii_case(account));
        for nick in last.into_iter().chain([account.to_owned()]) {
            let whois = self.connection.ask(Some(Command::new("WHOIS", &[&nick]))).await;
            let whois = whois.map_err(|fault| FaultKind::Transient.because(fault.detail))?;
            if people.prove(account, &nick, &whois) {
                return Ok(nick);
            }
            if let Some(busy) = refusal(&whois).filter(|line| line.verb == "263") {
                return Err(fault(busy, account));
            }
        }
        Err(FaultKind::Closed.because(format!("{account} is not logged in under a nick that the bot knows")))
    }
}

fn replying(command: Command, id: &str) -> Command {
    REPLY_TAGS.iter().fold(command, |command, tag| command.tagged(tag, id))
}

fn fault(refusal: &Line, chat: &str) -> Fault {
    let kind = match refusal.verb.as_str() {
        "263" | "439" | "707" => FaultKind::Throttled(THROTTLED_PAUSE),
        "417" => FaultKind::TooLong,
        // They have left, or take messages only from people whom they have written to.
        "401" | "716" if !is_channel(chat) => FaultKind::Closed,
        _ => FaultKind::Permanent,
    };
    kind.because(refusal.describe())
}
