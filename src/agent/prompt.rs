//! Preprocessing: a message of any type, as the model gets it.

use crate::message::{
    Kind, Location, Media, Message, name_of,
    text::{excerpt, one_line},
};

use crate::store::Image;

const MAX_QUOTE_CHARS: usize = 4096;
const MAX_LABEL_CHARS: usize = 100;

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
    let caveat = if Image::inline(&media.url).is_some() { "" } else { ". You cannot open it; say so if it matters." };
    format!("[Attached: {}{caveat}]", facts.join(", "))
}

fn place(location: &Location) -> String {
    let names: String =
        [&location.name, &location.address].into_iter().flatten().map(|name| format!(", {}", label(name))).collect();
    format!("[Location: latitude {}, longitude {}{names}]", location.latitude, location.longitude)
}

fn label(text: &str) -> String {
    one_line(text, MAX_LABEL_CHARS)
}
