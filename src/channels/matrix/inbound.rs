//! A room's event, in the clear, as a message.

use serde_json::{Value, json};

use super::{
    Matrix,
    api::is_final,
    crypto::Opened,
    files,
    rooms::{Chat, Room},
    wire::{ENCRYPTED, Event, MESSAGE, POLL, POLL_TEXT, REACTION, RELATION, STICKER, VOTE, list, text},
};
use crate::{
    channels::{Arrival, Fault, Inbox, shared::remarks},
    message::{Group, Kind, Location, Message, Quote, Sender, text::one_line},
};

/// `None` for what is no message, such as a call's signalling or a deleted event.
pub async fn read(matrix: &Matrix, inbox: &dyn Inbox, room: &Room, event: Event) -> Option<Arrival> {
    let (bot, chat, content) = (&matrix.api.user, Chat::of(room, &event.sender), &event.content);
    let (relation, is_mentioned) = (&content[RELATION], mentions(content, bot));
    let target = relation["event_id"].as_str();
    let mut message = Message {
        id: event.event_id.clone(),
        sender: Sender { id: event.sender.clone(), name: room.name_of(&event.sender).into(), channel: String::new() },
        chat_id: chat.id(),
        thread_id: event.thread(),
        group: chat.person.is_none().then_some(Group { addressed: is_mentioned }),
        timestamp: event.origin_server_ts,
        metadata: [("matrix".into(), json!({"roomId": room.id}))].into_iter().collect(),
        ..Message::default()
    };
    match event.kind.as_str() {
        MESSAGE if content["msgtype"] == "m.notice" => return Some(Arrival::Noise(message, "a bot wrote it")),
        MESSAGE if relation["rel_type"] == "m.replace" => {
            (message.content, message.is_aside) = (remarks::edited(content["m.new_content"]["body"].as_str()?), true);
            match fetch(matrix, room, target?).await {
                Ok(original) if original.sender == event.sender => message.thread_id = original.thread(),
                // It replaces nothing, and the model reads it under its own sender's name.
                Err(fault) if !is_final(&fault) => {}
                // Apps hide such an edit, so only the model would read it.
                _ => return Some(Arrival::Noise(message, "it edits no message of its sender's")),
            }
            return Some(Arrival::Message(message));
        }
        REACTION | VOTE => {
            let to = inbox.destination_of(target?).await.filter(|to| to.chat_id == message.chat_id)?;
            message.content = match event.kind.as_str() {
                REACTION => remarks::reacted(&one_line(relation["key"].as_str()?, 32)),
                // The bot's polls have each option's words as its id.
                _ => remarks::voted(&Vec::from_iter(list(&content[VOTE]["answers"]).iter().map(text))),
            };
            return Some(Arrival::Message(Message { thread_id: to.thread_id, is_aside: true, ..message }));
        }
        MESSAGE => fill(&mut message, content)?,
        STICKER => message.content = remarks::sticker(&[one_line(content["body"].as_str()?, 100)]),
        POLL => {
            let options: Vec<_> = list(&content[POLL]["answers"]).iter().map(|it| text(&it[POLL_TEXT])).collect();
            message.content = remarks::poll(content[POLL]["question"][POLL_TEXT].as_str()?, &options);
        }
        _ => return None,
    }
    if is_mentioned {
        message.content = without_address(&message.content, bot, room.name_of(bot)).into();
    }
    // In a thread, a reply to the message before is only for old clients. The first names the thread's root.
    let parent = relation["m.in_reply_to"]["event_id"].as_str();
    if let Some(parent) = parent.filter(|_| relation["is_falling_back"] != true || parent == target) {
        let (quote, is_bots) = quote(matrix, inbox, room, &message.chat_id, parent).await;
        message.quote = Some(quote);
        message.group = message.group.map(|_| Group { addressed: is_mentioned || is_bots });
    }
    Some(Arrival::Message(message))
}

fn fill(message: &mut Message, content: &Value) -> Option<()> {
    let words = words(content);
    message.content = match content["msgtype"].as_str()? {
        "m.text" if words.trim().is_empty() => return None,
        "m.text" => words.into(),
        "m.emote" => format!("*{words}*"),
        "m.image" | "m.audio" | "m.video" | "m.file" if let Some((kind, media)) = files::attachment(content) => {
            let is_caption = media.name.as_deref() != Some(text(&content["body"]));
            (message.kind, message.media) = (kind, Some(media));
            if is_caption { words.into() } else { String::new() }
        }
        "m.location" if let Some(place) = place(content) => {
            (message.kind, message.location) = (Kind::Location, Some(place));
            String::new()
        }
        "m.key.verification.request" => "[Asked to verify your device, which you cannot do]".into(),
        _ => remarks::UNSEEN.into(),
    };
    Some(())
}

/// The body, without the copy of the quoted message with which older clients begin a reply.
fn words(content: &Value) -> &str {
    let body = text(&content["body"]);
    let has_copy =
        content[RELATION]["m.in_reply_to"].is_object() && (body.starts_with("> <@") || body.starts_with("> * <@"));
    body.split_once("\n\n").filter(|_| has_copy).map_or(body, |(_, own)| own)
}

fn place(content: &Value) -> Option<Location> {
    let mut degrees = content["geo_uri"].as_str()?.strip_prefix("geo:")?.split([',', ';']).map(str::parse);
    let name = content["org.matrix.msc3488.location"]["description"].as_str().map(Into::into);
    let place = Location { latitude: degrees.next()?.ok()?, longitude: degrees.next()?.ok()?, name, address: None };
    place.check().ok().map(|()| place)
}

/// Older clients give no list, but a link or the id.
fn mentions(content: &Value, bot: &str) -> bool {
    if let Some(mentions) = content.get("m.mentions") {
        return list(&mentions["user_ids"]).iter().any(|user| user == bot);
    }
    let html = text(&content["formatted_body"]).rsplit("</mx-reply>").next().unwrap_or_default();
    let html = html.replace("%40", "@").replace("%3A", ":");
    let is_bot = |word: &str| word.trim_end_matches(|c: char| c.is_ascii_punctuation()) == bot;
    html.contains(&format!("matrix.to/#/{bot}\"")) || words(content).split_whitespace().any(is_bot)
}

/// Without the bot's name at its start, so that a command can follow.
fn without_address<'a>(words: &'a str, bot: &str, name: &str) -> &'a str {
    let link = |label| format!("[{label}](https://matrix.to/#/{bot})");
    let forms = [bot.into(), link(name), link(bot), format!("@{name}"), name.into()];
    let is_gap = |c: char| c.is_whitespace() || ":,：，".contains(c);
    let rest = forms.iter().find_map(|form: &String| words.strip_prefix(form).filter(|rest| rest.starts_with(is_gap)));
    rest.map(|rest| rest.trim_start_matches(is_gap)).filter(|rest| !rest.is_empty()).unwrap_or(words)
}

async fn fetch(matrix: &Matrix, room: &Room, id: &str) -> Result<Event, Fault> {
    matrix.api.get(&["rooms", &room.id, "event", id], &[]).await
}

/// With whether the bot wrote it.
async fn quote(matrix: &Matrix, inbox: &dyn Inbox, room: &Room, chat: &str, id: &str) -> (Quote, bool) {
    if let Some(quote) = inbox.quote(chat, id).await {
        return (quote, inbox.destination_of(id).await.is_some());
    }
    let Ok(event) = fetch(matrix, room, id).await else {
        return (Quote { content: remarks::UNRECORDED.into(), author: None }, false);
    };
    let is_bots = event.sender == matrix.api.user;
    let author = Some(if is_bots { "you" } else { room.name_of(&event.sender) }.into());
    let opened = match event.kind.as_str() {
        ENCRYPTED => matrix.crypto.open(&room.id, event).await.ok(),
        _ => room.encryption.is_none().then_some(Opened::Clear(event)),
    };
    let content = match &opened {
        Some(Opened::Clear(event)) if words(&event.content).is_empty() => remarks::WORDLESS,
        Some(Opened::Clear(event)) => words(&event.content),
        _ => remarks::UNRECORDED,
    };
    (Quote { content: content.into(), author }, is_bots)
}
