//! What each kind of update leads to.

use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    Telegram,
    ids::{self, MessageRef},
    inbound, inline,
    memory::{Seen, SentPoll, Sticker},
    wire,
};
use crate::{
    channels::{
        Arrival, Fault, Inbox,
        shared::{emoji::bare, raw::malformed, remarks},
    },
    message::{self, Group, Message, text::as_command},
};

pub const KINDS: &[&str] = &[
    "message",
    "edited_message",
    "callback_query",
    "message_reaction",
    "poll_answer",
    "inline_query",
    "chosen_inline_result",
];
const EDIT_NOTE: &str = "[This is an edit of an earlier message.]";
/// The original of a later edit may have left the store, and then a real one cannot be told from a false one.
const MAX_EDIT_AGE_SECS: i64 = 48 * 3600;

#[derive(Default)]
pub struct Batch {
    pub arrivals: Vec<Arrival>,
    pub responses: Vec<Response>,
    /// The highest update id.
    pub last_id: Option<i64>,
}

/// The call that answers a query.
#[derive(Serialize)]
pub struct Response {
    pub method: &'static str,
    #[serde(flatten)]
    pub params: Value,
}

impl Telegram {
    /// Each update is parsed alone, so a bad one costs only itself. What they teach is stored before this returns.
    pub(super) async fn read(
        &self,
        updates: &[Box<RawValue>],
        bot: &wire::User,
        inbox: &dyn Inbox,
    ) -> Result<Batch, Fault> {
        let mut batch = Batch::default();
        for raw in updates {
            let id = match serde_json::from_str::<wire::Update>(raw.get()) {
                Ok(update) => {
                    let arrival = match &update.edited_message {
                        Some(edited) => Box::pin(self.edit_of(edited, &batch.arrivals, bot, inbox)).await,
                        None => self.arrival_of(&update, bot, inbox),
                    };
                    batch.arrivals.extend(arrival);
                    batch.responses.extend(response_to(&update, bot, inbox));
                    Some(update.update_id)
                }
                Err(error) => {
                    let id = serde_json::from_str::<wire::UpdateId>(raw.get()).ok().map(|update| update.update_id);
                    batch.arrivals.push(Arrival::Unreadable {
                        id: id.map_or("update".into(), |id| format!("update-{id}")),
                        reason: malformed("the update", &error),
                    });
                    id
                }
            };
            batch.last_id = batch.last_id.max(id);
        }
        self.memory.sync(inbox).await?;
        Ok(batch)
    }

    fn arrival_of(&self, update: &wire::Update, bot: &wire::User, inbox: &dyn Inbox) -> Option<Arrival> {
        let id = || format!("update-{}", update.update_id);
        let message = match update {
            wire::Update { message: Some(message), .. } => return Some(self.message_of(message, id, bot)),
            wire::Update { callback_query: Some(press), .. } => self.press_of(press),
            wire::Update { message_reaction: Some(change), .. } => self.reaction_of(change, id()),
            wire::Update { poll_answer: Some(vote), .. } => self.vote_of(vote, id()),
            wire::Update { chosen_inline_result: Some(chosen), .. } => self.inline_question(chosen, inbox.language()),
            _ => None,
        };
        message.map(Arrival::Message)
    }

    fn message_of(&self, from: &wire::Message, spare_id: impl FnOnce() -> String, bot: &wire::User) -> Arrival {
        match (from.migrate_to_chat_id, from.migrate_from_chat_id) {
            (Some(supergroup), _) => self.memory.migrate(from.chat.id, supergroup),
            (_, Some(group)) => self.memory.migrate(group, from.chat.id),
            _ => {}
        }
        let chat = self.memory.known_as(from.chat.id);
        // Ephemeral messages all have the number 0.
        let id = if from.message_id == 0 { spare_id() } else { from.reference().id(chat) };
        let arrival = inbound::arrival(from, id, chat, bot);
        if let Arrival::Message(message) = &arrival {
            self.see(from, message);
            if let Some(wire::File { file_id, emoji: Some(emoji), .. }) = &from.sticker {
                self.memory.add_sticker(Sticker { chat, emoji: bare(emoji), file_id: file_id.clone() });
            }
        }
        arrival
    }

    fn see(&self, from: &wire::Message, message: &Message) {
        if message.group.is_some() || message.thread_id.is_some() {
            let is_chatter = !message.is_addressed();
            self.memory.see(Seen { message: from.reference(), topic: from.topic(), is_chatter });
        }
    }

    /// Telegram also reports an edit when a live location moves or a message gets its first reaction, so only new
    /// words count. `pending` have yet to be stored.
    async fn edit_of(
        &self,
        from: &wire::Message,
        pending: &[Arrival],
        bot: &wire::User,
        inbox: &dyn Inbox,
    ) -> Option<Arrival> {
        let is_recent = |date: &i64| date.saturating_sub(from.date) <= MAX_EDIT_AGE_SECS;
        let (words, date) = (from.text.as_ref()?, from.edit_date.filter(is_recent)?);
        let chat = self.memory.known_as(from.chat.id);
        let Arrival::Message(message) = inbound::arrival(from, from.reference().id(chat), chat, bot) else {
            return None;
        };
        let original = pending.iter().find_map(|arrival| match arrival {
            Arrival::Message(old) if old.id == message.id && old.chat_id == message.chat_id => Some(&old.content),
            _ => None,
        });
        let is_unchanged = match original {
            Some(original) => *original == message.content,
            None => inbox.quote(&message.chat_id, &message.id).await.is_some_and(|old| old.content == message.content),
        };
        let was_chatter = self.memory.seen(from.reference()).is_some_and(|seen| seen.is_chatter);
        if is_unchanged && !(was_chatter && message.is_addressed()) {
            return None;
        }
        // Behind the note a command is only text. Other words stay in front, where an ignore rule may look for them.
        let content = match as_command(&message.content).is_some() {
            true => format!("{EDIT_NOTE}\n{}", message.content),
            false => format!("{}\n{EDIT_NOTE}", message.content),
        };
        let (id, timestamp) = (ids::of_event(&message.id, ids::fingerprint(words)), date.saturating_mul(1000));
        Some(Arrival::Message(Message { id, content, timestamp, album_id: None, ..message }))
    }

    fn press_of(&self, press: &wire::CallbackQuery) -> Option<Message> {
        let under = press.message.as_ref()?;
        let chat = self.memory.known_as(under.chat.id);
        Some(Message {
            id: ids::of_event(&under.reference().id(chat), &press.id),
            content: press.data.clone()?,
            sender: inbound::sender(None, Some(&press.from))?,
            chat_id: chat.to_string(),
            thread_id: under.topic().map(|topic| topic.to_string()),
            group: under.chat.is_group().then_some(Group { addressed: true }),
            timestamp: message::now(),
            ..Message::default()
        })
    }

    fn reaction_of(&self, change: &wire::ReactionChange, id: String) -> Option<Message> {
        let added = change.new_reaction.iter().filter(|reaction| !change.old_reaction.contains(reaction));
        let added: Vec<_> = added.map(|reaction| reaction.emoji.as_deref().unwrap_or("with a custom emoji")).collect();
        let seen = self.memory.seen(MessageRef { chat_id: change.chat.id, message_id: change.message_id });
        let topic = seen.and_then(|seen| seen.topic).or(change.chat.general_topic());
        Some(Message {
            id,
            content: (!added.is_empty()).then(|| remarks::reacted(&added.join(" ")))?,
            sender: inbound::sender(change.actor_chat.as_ref(), change.user.as_ref())?,
            chat_id: self.memory.known_as(change.chat.id).to_string(),
            thread_id: topic.map(|topic| topic.to_string()),
            group: change.chat.is_group().then_some(Group { addressed: false }),
            is_aside: true,
            timestamp: change.date.saturating_mul(1000),
            ..Message::default()
        })
    }

    fn vote_of(&self, vote: &wire::Vote, id: String) -> Option<Message> {
        let SentPoll { chat_id, thread_id, poll, .. } = self.memory.poll(&vote.poll_id)?;
        let chosen: Vec<_> = vote.option_ids.iter().filter_map(|place| poll.options.get(*place).cloned()).collect();
        let deed = if chosen.is_empty() { "Took back a vote".into() } else { format!("Voted {}", chosen.join(" / ")) };
        Some(Message {
            id,
            content: format!("[{deed} in the poll: {}]", poll.question),
            sender: inbound::sender(vote.voter_chat.as_ref(), vote.user.as_ref())?,
            // Only people have positive ids.
            group: chat_id.starts_with('-').then_some(Group { addressed: false }),
            chat_id,
            thread_id,
            is_aside: true,
            timestamp: message::now(),
            ..Message::default()
        })
    }
}

fn response_to(update: &wire::Update, bot: &wire::User, inbox: &dyn Inbox) -> Option<Response> {
    if let Some(press) = &update.callback_query {
        // The button spins until then.
        return Some(Response { method: "answerCallbackQuery", params: json!({"callback_query_id": press.id}) });
    }
    let query = update.inline_query.as_ref()?;
    Some(Response { method: "answerInlineQuery", params: inline::results(query, bot, inbox.language()) })
}
