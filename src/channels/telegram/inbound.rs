//! From Telegram's messages to the gateway's.

use serde_json::{Map, Value};

use super::{rich, wire};
use crate::{
    channels::{Arrival, shared::remarks},
    message::{Group, Kind, Location, Media, Message, Quote, Sender, text::as_command},
};

/// Goes before a file's id. Its real address would hold the token, and lasts only an hour.
pub const SCHEME: &str = "telegram:";

/// `id` and `chat` are the gateway's.
pub fn arrival(from: &wire::Message, id: String, chat: i64, bot: &wire::User) -> Arrival {
    // In a topic, a message that answers nothing counts as a reply to the topic's creation.
    let parent = from.reply_to_message.as_deref().filter(|parent| parent.forum_topic_created.is_none());
    let answers_bot = parent.and_then(|parent| parent.from.as_ref()).is_some_and(|author| author.id == bot.id);
    let Reading { text, mentions_bot, commands_another } = read_text(from, bot);
    let ((kind, media), location) = (attachment(from).unzip(), location(from));
    let mut message = Message {
        id,
        kind: kind.unwrap_or(if location.is_some() { Kind::Location } else { Kind::Text }),
        content: text,
        sender: author(from),
        chat_id: chat.to_string(),
        thread_id: from.topic().map(|topic| topic.to_string()),
        media,
        location,
        quote: quote(from, parent),
        group: from.chat.is_group().then_some(Group { addressed: mentions_bot || answers_bot }),
        album_id: from.media_group_id.clone(),
        locale: from.from.as_ref().and_then(|user| user.language_code.clone()),
        timestamp: from.date.saturating_mul(1000),
        metadata: Map::from_iter([("telegram".into(), metadata(from, parent))]),
        ..Message::default()
    };
    if from.sender_chat.is_none() && from.from.as_ref().is_none_or(|user| user.is_bot) {
        Arrival::Noise(message, "it was not written by a person")
    } else if from.via_bot.as_ref().is_some_and(|via| via.id == bot.id) {
        Arrival::Noise(message, "it is one of the bot's inline messages")
    } else if commands_another {
        Arrival::Noise(message, "it is a command for another bot")
    } else if message.kind == Kind::Text && message.content.is_empty() {
        Arrival::Noise(message, "it has no content that can be read")
    } else {
        // They are someone else's words, and so never a command.
        if from.forward_origin.is_some() {
            message.content = remarks::forwarded(&message.content);
        }
        // With an attachment a command would not be one.
        let asks_about = parent.filter(|_| message.is_addressed() && as_command(&message.content).is_none());
        if let Some((_, media)) = asks_about.and_then(attachment) {
            message.attach(media);
        }
        Arrival::Message(message)
    }
}

/// Beside a chat that someone speaks for, the user is a placeholder that all anonymous senders share.
pub fn sender(chat: Option<&wire::Chat>, user: Option<&wire::User>) -> Option<Sender> {
    let (id, name) = match (chat, user) {
        (Some(chat), _) => (chat.id, chat.title.clone().unwrap_or_default()),
        (None, Some(wire::User { id, first_name, last_name: Some(last), .. })) => (*id, format!("{first_name} {last}")),
        (None, user) => (user?.id, user?.first_name.clone()),
    };
    Some(Sender { id: id.to_string(), name, channel: String::new() })
}

fn author(message: &wire::Message) -> Sender {
    sender(message.sender_chat.as_ref(), message.from.as_ref())
        .unwrap_or_else(|| Sender { id: message.chat.id.to_string(), ..Sender::default() })
}

#[derive(Default)]
struct Reading {
    text: String,
    mentions_bot: bool,
    commands_another: bool,
}

/// The text without the bot's name at its start or on its command, and with hidden link targets spelled out.
fn read_text(message: &wire::Message, bot: &wire::User) -> Reading {
    let is_bot = |name: &str| bot.username.as_ref().is_some_and(|bot| bot.eq_ignore_ascii_case(name));
    let Some(text) = &message.text else {
        let mentions_bot = message.rich_message.as_ref().is_some_and(|it| rich::mentions(it, bot.id, &is_bot));
        return Reading { text: describe(message), mentions_bot, commands_another: false };
    };
    if message.entities.is_empty() {
        return Reading { text: text.clone(), ..Reading::default() };
    }
    let units: Vec<u16> = text.encode_utf16().collect();
    let piece = |from: usize, to: usize| String::from_utf16_lossy(units.get(from..to).unwrap_or_default());
    let (mut reading, mut copied) = (Reading::default(), 0);
    for entity in &message.entities {
        let (start, end) = (entity.offset, entity.offset.saturating_add(entity.length));
        if start < copied || end > units.len() {
            continue;
        }
        let leads = reading.text.trim().is_empty() && piece(copied, start).trim().is_empty();
        let written = piece(start, end);
        let replacement = match (entity.kind.as_str(), written.split_once('@'), &entity.url) {
            ("mention", Some((_, name)), _) if is_bot(name) => {
                reading.mentions_bot = true;
                if leads && end < units.len() { String::new() } else { written }
            }
            ("bot_command", Some((command, name)), _) if is_bot(name) => {
                reading.mentions_bot = true;
                command.into()
            }
            ("text_link", _, Some(url)) => format!("{written} ({url})"),
            (kind, named, _) => {
                reading.commands_another |= kind == "bot_command" && named.is_some() && leads;
                reading.mentions_bot |= entity.user.as_ref().is_some_and(|user| user.id == bot.id);
                continue;
            }
        };
        reading.text += &(piece(copied, start) + &replacement);
        copied = end;
    }
    reading.text = (reading.text + &piece(copied, units.len())).trim().into();
    reading
}

/// Words for the kinds of message that have no text.
fn describe(message: &wire::Message) -> String {
    if let Some(blocks) = &message.rich_message {
        rich::words(blocks)
    } else if let Some(list) = &message.checklist {
        let tasks: Vec<_> = list.tasks.iter().map(|task| task.text.as_str()).collect();
        format!("[Checklist: {} Tasks: {}]", list.title, tasks.join(" / "))
    } else if let Some(contact) = &message.contact {
        format!("[Contact: {}, {}]", contact.first_name, contact.phone_number)
    } else if let Some(poll) = &message.poll {
        let options: Vec<_> = poll.options.iter().map(|option| option.text.as_str()).collect();
        remarks::poll(&poll.question, &options)
    } else if let Some(dice) = &message.dice {
        format!("[{} shows {}]", dice.emoji, dice.value)
    } else if let Some(sticker) = &message.sticker {
        sticker.emoji.as_ref().map_or("[Sticker]".into(), |emoji| format!("[Sticker {emoji}]"))
    } else if message.unseen.is_some() {
        remarks::UNSEEN.into()
    } else {
        String::new()
    }
}

fn attachment(message: &wire::Message) -> Option<(Kind, Media)> {
    let still_sticker = message.sticker.as_ref().and_then(|sticker| match sticker.is_animated || sticker.is_video {
        true => sticker.thumbnail.as_deref(),
        false => Some(sticker),
    });
    // An animation also fills `document`, so the order matters.
    let candidates = [
        (Kind::Image, message.photo.last(), Some("image/jpeg")),
        (Kind::Image, still_sticker, Some("image/webp")),
        (Kind::Voice, message.voice.as_ref(), Some("audio/ogg")),
        (Kind::Voice, message.audio.as_ref(), Some("audio/mpeg")),
        (Kind::Video, message.video.as_ref().or(message.animation.as_ref()), Some("video/mp4")),
        (Kind::Video, message.video_note.as_ref(), Some("video/mp4")),
        (Kind::Document, message.document.as_ref(), None),
    ];
    let (kind, file, usual_type) = candidates.into_iter().find_map(|(kind, file, usual)| Some((kind, file?, usual)))?;
    let media = Media {
        url: format!("{SCHEME}{}", file.file_id),
        mime_type: file.mime_type.clone().or(usual_type.map(Into::into)),
        size: file.file_size,
        name: file.file_name.clone(),
        transcript: None,
    };
    Some((kind, media))
}

fn location(message: &wire::Message) -> Option<Location> {
    let venue = message.venue.as_ref();
    let &wire::Location { latitude, longitude } = venue.map(|venue| &venue.location).or(message.location.as_ref())?;
    let (name, address) = venue.map(|venue| (venue.title.clone(), venue.address.clone())).unzip();
    Some(Location { latitude, longitude, name, address })
}

fn quote(message: &wire::Message, parent: Option<&wire::Message>) -> Option<Quote> {
    let selected = message.quote.as_ref().map(|quote| quote.text.clone());
    let whole = |parent: &wire::Message| {
        let words = parent.text.clone().unwrap_or_else(|| describe(parent));
        if words.is_empty() { remarks::WORDLESS.into() } else { words }
    };
    Some(Quote { content: selected.or_else(|| parent.map(whole))?, author: parent.map(|parent| author(parent).name) })
}

fn metadata(message: &wire::Message, parent: Option<&wire::Message>) -> Value {
    let fields = [
        ("chatType", Some(message.chat.kind.as_str().into())),
        ("chatTitle", message.chat.title.clone().map(Value::from)),
        ("username", message.from.as_ref().and_then(|user| user.username.clone()).map(Value::from)),
        ("replyToMessageId", parent.map(|parent| parent.message_id.to_string().into())),
        ("isForwarded", message.forward_origin.map(|_| true.into())),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
