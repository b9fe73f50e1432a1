//! The Bot API's JSON, as far as it is used.

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{GENERAL_TOPIC, ids::MessageRef};

#[derive(Deserialize)]
pub struct Answer<T> {
    pub result: T,
}

#[derive(Deserialize)]
pub struct Refusal {
    pub error_code: u16,
    #[serde(default)]
    pub description: String,
    pub parameters: Option<RefusalParameters>,
}

#[derive(Default, Deserialize)]
pub struct RefusalParameters {
    pub migrate_to_chat_id: Option<i64>,
    pub retry_after: Option<u64>,
}

#[derive(Serialize)]
pub struct Poll {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i64>,
    pub timeout: u64,
    pub allowed_updates: &'static [&'static str],
}

/// Two sets of parameters as one.
pub struct Both<A, B>(pub A, pub B);

impl<A: Serialize, B: Serialize> Serialize for Both<A, B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Flat<A, B> {
            #[serde(flatten)]
            first: A,
            #[serde(flatten)]
            second: B,
        }
        Flat { first: &self.0, second: &self.1 }.serialize(serializer)
    }
}

/// Where a new message goes.
#[derive(Clone, Copy, Serialize)]
pub struct Place {
    pub chat_id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_thread_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_parameters: Option<Reply>,
}

#[derive(Serialize)]
pub struct Words<'a> {
    pub text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parse_mode: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link_preview_options: Option<LinkPreview>,
}

#[derive(Serialize)]
pub struct LinkPreview {
    pub is_disabled: bool,
}

#[derive(Clone, Copy, Serialize)]
pub struct Reply {
    pub message_id: i64,
    pub allow_sending_without_reply: bool,
}

#[derive(Deserialize)]
pub struct Sent {
    pub message_id: i64,
    pub poll: Option<PollId>,
}

#[derive(Deserialize)]
pub struct PollId {
    pub id: String,
}

#[derive(Deserialize)]
pub struct WebhookInfo {
    pub url: String,
}

#[derive(Deserialize)]
pub struct FilePath {
    pub file_path: String,
}

#[derive(Deserialize)]
pub struct UpdateId {
    pub update_id: i64,
}

#[derive(Deserialize)]
pub struct Update {
    pub update_id: i64,
    pub message: Option<Message>,
    pub edited_message: Option<Box<Message>>,
    pub callback_query: Option<Box<CallbackQuery>>,
    pub message_reaction: Option<Box<ReactionChange>>,
    pub poll_answer: Option<Box<Vote>>,
    pub inline_query: Option<Box<InlineQuery>>,
    pub chosen_inline_result: Option<Box<ChosenResult>>,
}

#[derive(Deserialize)]
pub struct CallbackQuery {
    pub id: String,
    pub from: User,
    pub message: Option<Message>,
    pub data: Option<String>,
}

#[derive(Deserialize)]
pub struct ReactionChange {
    pub chat: Chat,
    pub message_id: i64,
    pub user: Option<User>,
    pub actor_chat: Option<Chat>,
    pub date: i64,
    pub old_reaction: Vec<Reaction>,
    pub new_reaction: Vec<Reaction>,
}

#[derive(PartialEq, Deserialize)]
pub struct Reaction {
    pub emoji: Option<String>,
    pub custom_emoji_id: Option<String>,
}

#[derive(Deserialize)]
pub struct Vote {
    pub poll_id: String,
    pub user: Option<User>,
    pub voter_chat: Option<Chat>,
    pub option_ids: Vec<usize>,
}

#[derive(Deserialize)]
pub struct InlineQuery {
    pub id: String,
    pub from: User,
    pub query: String,
}

#[derive(Deserialize)]
pub struct ChosenResult {
    pub from: User,
    pub query: String,
    pub inline_message_id: Option<String>,
}

#[derive(Deserialize)]
pub struct Message {
    pub message_id: i64,
    pub date: i64,
    pub edit_date: Option<i64>,
    pub chat: Chat,
    pub from: Option<User>,
    pub sender_chat: Option<Chat>,
    pub via_bot: Option<Box<User>>,
    pub migrate_to_chat_id: Option<i64>,
    pub migrate_from_chat_id: Option<i64>,
    pub message_thread_id: Option<i64>,
    #[serde(default)]
    pub is_topic_message: bool,
    pub forum_topic_created: Option<IgnoredAny>,
    pub reply_to_message: Option<Box<Message>>,
    pub quote: Option<TextQuote>,
    pub forward_origin: Option<IgnoredAny>,
    pub media_group_id: Option<String>,
    #[serde(alias = "caption")]
    pub text: Option<String>,
    #[serde(default, alias = "caption_entities")]
    pub entities: Vec<Entity>,
    /// The same picture in several sizes, smallest first.
    #[serde(default)]
    pub photo: Vec<File>,
    pub sticker: Option<File>,
    pub voice: Option<File>,
    pub audio: Option<File>,
    pub video: Option<File>,
    pub video_note: Option<File>,
    pub animation: Option<File>,
    pub document: Option<File>,
    pub location: Option<Location>,
    pub venue: Option<Venue>,
    pub contact: Option<Contact>,
    pub poll: Option<Question>,
    pub dice: Option<Dice>,
    pub rich_message: Option<serde_json::Value>,
    pub checklist: Option<Checklist>,
    /// What a person can send and a bot cannot open.
    #[serde(alias = "story", alias = "paid_media", alias = "game")]
    pub unseen: Option<IgnoredAny>,
}

impl Message {
    pub fn reference(&self) -> MessageRef {
        MessageRef { chat_id: self.chat.id, message_id: self.message_id }
    }

    /// A reply outside a forum has a thread id too.
    pub fn topic(&self) -> Option<i64> {
        self.message_thread_id.filter(|_| self.is_topic_message).or(self.chat.general_topic())
    }
}

#[derive(Deserialize)]
pub struct Chat {
    pub id: i64,
    #[serde(rename = "type")]
    pub kind: String,
    pub title: Option<String>,
    #[serde(default)]
    pub is_forum: bool,
}

impl Chat {
    pub fn is_group(&self) -> bool {
        self.kind != "private"
    }

    pub fn general_topic(&self) -> Option<i64> {
        self.is_forum.then_some(GENERAL_TOPIC)
    }
}

#[derive(Deserialize)]
pub struct User {
    pub id: i64,
    #[serde(default)]
    pub is_bot: bool,
    #[serde(default)]
    pub first_name: String,
    pub last_name: Option<String>,
    pub username: Option<String>,
    pub language_code: Option<String>,
}

#[derive(Deserialize)]
pub struct TextQuote {
    pub text: String,
}

/// `offset` and `length` count UTF-16 units.
#[derive(Deserialize)]
pub struct Entity {
    #[serde(rename = "type")]
    pub kind: String,
    pub offset: usize,
    pub length: usize,
    pub user: Option<User>,
    pub url: Option<String>,
}

#[derive(Deserialize)]
pub struct File {
    pub file_id: String,
    pub file_name: Option<String>,
    pub mime_type: Option<String>,
    pub file_size: Option<u64>,
    pub thumbnail: Option<Box<File>>,
    /// This and the rest are a sticker's.
    pub emoji: Option<String>,
    #[serde(default)]
    pub is_animated: bool,
    #[serde(default)]
    pub is_video: bool,
}

#[derive(Deserialize)]
pub struct Location {
    pub latitude: f64,
    pub longitude: f64,
}

#[derive(Deserialize)]
pub struct Venue {
    pub location: Location,
    pub title: String,
    pub address: String,
}

#[derive(Deserialize)]
pub struct Contact {
    pub first_name: String,
    pub phone_number: String,
}

#[derive(Deserialize)]
pub struct Question {
    pub question: String,
    pub options: Vec<TextQuote>,
}

#[derive(Deserialize)]
pub struct Checklist {
    pub title: String,
    pub tasks: Vec<TextQuote>,
}

#[derive(Deserialize)]
pub struct Dice {
    pub emoji: String,
    pub value: i64,
}
