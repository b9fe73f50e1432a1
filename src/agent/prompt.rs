//! What the model reads. Earlier messages always come out the same, which keeps providers' prompt caches warm.

use std::fmt::Write;

use jiff::{Timestamp, tz::TimeZone};

use super::Request;
use crate::{
    config::Config,
    message::{
        Kind, Location, Media, Message, name_of,
        text::{excerpt, one_line},
    },
    store::Speaker,
};

const MAX_QUOTE_CHARS: usize = 4096;
const MAX_LABEL_CHARS: usize = 100;

/// `speaker` is `None` for the system prompt.
pub struct PromptMessage {
    pub speaker: Option<Speaker>,
    pub text: String,
}

pub(super) fn messages(config: &Config, request: &Request) -> Vec<PromptMessage> {
    let zone = config.timezone.clone().unwrap_or_else(TimeZone::system);
    let mut messages = vec![PromptMessage { speaker: None, text: config.agent.system_prompt.clone() }];
    messages.retain(|system| !system.text.is_empty());
    for line in request.history.iter().chain(&request.input) {
        let mut text = String::with_capacity(line.text.len() + 48);
        if let (Speaker::User, Ok(sent)) = (line.speaker, Timestamp::from_millisecond(line.at)) {
            let _ = write!(text, "[sent {}]\n", sent.to_zoned_datetime(zone.clone()).strftime("%a %F %R %:z"));
        }
        text += &line.text;
        match messages.last_mut() {
            // Many chat templates insist that speakers take turns.
            Some(last) if last.speaker == Some(line.speaker) => last.text.extend(["\n\n", &text]),
            _ => messages.push(PromptMessage { speaker: Some(line.speaker), text }),
        }
    }
    messages
}

/// Preprocessing: one message, of any type, as the text that the model gets.
pub fn user_text(message: &Message) -> String {
    let quote = message.quote.as_ref().map(|quote| {
        let author = quote.author.as_deref().map_or("an earlier message".into(), label);
        let quoted = excerpt(&quote.content, MAX_QUOTE_CHARS).replace('\n', "\n> ");
        format!("[In reply to {author}:]\n> {quoted}\n")
    });
    let parts = [
        quote,
        message.media.as_ref().map(|media| attachment(message.kind, media)),
        message.location.as_ref().map(place),
        Some(message.content.clone()).filter(|content| !content.is_empty()),
    ];
    let text = parts.into_iter().flatten().collect::<Vec<_>>().join("\n");
    let who = if message.sender.name.is_empty() { &message.sender.id } else { &message.sender.name };
    if message.group.is_some() { format!("{}: {text}", label(who)) } else { text }
}

fn attachment(kind: Kind, media: &Media) -> String {
    let kind = if kind == Kind::Text { "file".into() } else { name_of(kind) };
    let facts = [
        media.name.as_deref().map(label),
        media.mime_type.as_deref().map(label),
        media.size.map(|size| format!("{size} bytes")),
    ];
    let facts: Vec<_> = std::iter::once(kind).chain(facts.into_iter().flatten()).collect();
    format!("[Attached: {}. You cannot open it; say so if it matters.]", facts.join(", "))
}

fn place(location: &Location) -> String {
    let names: String =
        [&location.name, &location.address].into_iter().flatten().map(|name| format!(", {}", label(name))).collect();
    format!("[Location: latitude {}, longitude {}{names}]", location.latitude, location.longitude)
}

fn label(text: &str) -> String {
    one_line(text, MAX_LABEL_CHARS)
}
