//! Asks Slack for what an event leaves out. The event's acknowledgement is waiting, so no answer is worth much time.

use std::time::Duration;

use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::{Slack, wire};
use crate::channels::{Fault, FaultKind, Inbox, shared::Cache};

/// Of Slack's three seconds. An event may wait this long for the batch before it, too, and then for the disk.
pub const PATIENCE: Duration = Duration::from_secs(1);
/// For a method that is slow or failing, so that a backlog does not wait for it batch after batch.
const REST: Duration = Duration::from_secs(10);
const NAME_LIFETIME: Duration = Duration::from_hours(6);
const UNKNOWN_NAME_LIFETIME: Duration = Duration::from_mins(5);
const MAX_NAMES_AT_ONCE: usize = 32;

#[derive(Default)]
pub struct Directory {
    names: Cache<String>,
    resting: Cache<()>,
}

/// The questions about one batch of events, which share a deadline.
pub struct Inquiry<'a> {
    pub slack: &'a Slack,
    pub bot: &'a wire::Bot,
    pub inbox: &'a dyn Inbox,
    deadline: Instant,
}

impl<'a> Inquiry<'a> {
    pub fn new(slack: &'a Slack, bot: &'a wire::Bot, inbox: &'a dyn Inbox) -> Self {
        Self { slack, bot, inbox, deadline: Instant::now() + PATIENCE }
    }

    async fn ask<T: DeserializeOwned>(&self, method: &str, arguments: &[(&str, &str)]) -> Result<T, FaultKind> {
        let resting = &self.slack.directory.resting;
        if resting.get(method).is_some() || Instant::now() >= self.deadline {
            return Err(FaultKind::Transient);
        }
        let answer = timeout_at(self.deadline, Box::pin(self.slack.api.call(method, arguments))).await;
        let late = |_| Err(FaultKind::Unanswered.because(format!("{method}: there was no answer in time")));
        answer.unwrap_or_else(late).map_err(|fault: Fault| {
            match fault.kind {
                FaultKind::Permanent | FaultKind::Gone => {}
                FaultKind::Throttled(pause) => resting.put_for(method, (), pause),
                _ => resting.put_for(method, (), REST),
            }
            self.inbox.warn("looking up", &fault);
            fault.kind
        })
    }

    /// As far as it has been learnt.
    pub fn name(&self, user: &str) -> Option<String> {
        let name =
            if user == self.bot.user_id { self.bot.name.clone() } else { self.slack.directory.names.get(user)? };
        Some(name).filter(|name| !name.is_empty())
    }

    /// Those that come first are asked for first.
    pub async fn learn_names(&self, users: impl Iterator<Item = &str>) {
        let (names, mut unknown) = (&self.slack.directory.names, Vec::new());
        for user in users.filter(|user| *user != self.bot.user_id && names.get(user).is_none()) {
            if unknown.len() < MAX_NAMES_AT_ONCE && !unknown.contains(&user) {
                unknown.push(user);
            }
        }
        let learn = async |user| match self.ask("users.info", &[("user", user)]).await {
            Ok(wire::UserInfo { user: wire::User { name, profile } }) => {
                let chosen = [profile.display_name, profile.real_name].into_iter().flatten().find(|it| !it.is_empty());
                names.put_for(user, chosen.unwrap_or(name), NAME_LIFETIME);
            }
            Err(FaultKind::Permanent) => names.put_for(user, String::new(), UNKNOWN_NAME_LIFETIME),
            Err(_) => {}
        };
        join_all(unknown.into_iter().map(learn)).await;
    }

    /// A thread's root, or any other message.
    pub async fn post(&self, chat: &str, ts: &str) -> Option<wire::Post> {
        let arguments = [("channel", chat), ("ts", ts), ("limit", "1")];
        let wire::Replies { messages } = self.ask("conversations.replies", &arguments).await.ok()?;
        messages.into_iter().find(|post| post.ts == ts)
    }

    /// The chat that a person has with the bot.
    pub async fn direct_chat(&self, user: &str) -> Option<String> {
        self.ask("conversations.open", &[("users", user)]).await.ok().map(|wire::Conversation { channel }| channel.id)
    }
}
