//! What must hold for every rendering, checked by reading the markup back.

mod commonmark;
mod dialects;
mod formatting;
mod fuzz;
mod irc;
mod properties;
mod splitting;
mod streaming;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::{Dialect, Format, Part, Unit, render};

const TELEGRAM: Format = html(4096);

const DISCORD: Format = Format { dialect: Dialect::Discord, limit: 2000, unit: Unit::Utf16 };
const WHATSAPP: Format = Format { dialect: Dialect::Whatsapp, limit: 4096, unit: Unit::Utf16 };
const SLACK: Format = Format { dialect: Dialect::Slack, limit: 12_000, unit: Unit::Bytes };
const FEISHU: Format = Format { dialect: Dialect::Tagless, limit: 20_000, unit: Unit::Bytes };
const MUTED: Format = Format { dialect: Dialect::Muted, limit: 10_000, unit: Unit::Chars };
const SIGNAL: Format = Format { dialect: Dialect::Signal, limit: 2000, unit: Unit::Bytes };
const PLAIN: Format = Format { dialect: Dialect::Plain, limit: 5000, unit: Unit::Utf16 };
const PLATFORMS: [Format; 7] = [DISCORD, WHATSAPP, SLACK, FEISHU, MUTED, SIGNAL, PLAIN];

const fn html(limit: usize) -> Format {
    Format { dialect: Dialect::Html, limit, unit: Unit::Utf16 }
}

const fn markdown(limit: usize) -> Format {
    Format { dialect: Dialect::Markdown, limit, unit: Unit::Chars }
}

/// The markup of each part, checked.
fn markups(source: &str, format: Format) -> Vec<String> {
    checked(source, format).iter().map(|part| part.markup().to_owned()).collect()
}

fn checked(source: &str, format: Format) -> Vec<Part> {
    let parts = render(source, format);
    assert_eq!(parts.is_empty(), source.trim().is_empty(), "{source:?}");
    for part in &parts {
        let text = counted(part);
        assert!(!text.trim().is_empty(), "blank part of {source:?} in {format:?}");
        assert!(format.unit.measure(&text) <= format.limit, "{text:?} of {source:?} exceeds {format:?}");
        assert_harmless(part);
    }
    parts
}

/// Panics at an open fence, a ping, a tag or an image, where the dialect rules them out.
fn assert_harmless(part: &Part) {
    let (markup, dialect) = (part.markup(), part.format.dialect);
    let pings: &[&str] = match dialect {
        Dialect::Markdown | Dialect::Html | Dialect::Signal | Dialect::Plain => return,
        Dialect::Discord if !markup.contains("://") => {
            return assert_eq!(markup.matches("```").count() % 2, 0, "{markup:?}");
        }
        // Backticks in a URL, or anywhere in WhatsApp's prose, cannot be escaped.
        Dialect::Discord | Dialect::Whatsapp => return,
        Dialect::Irc => return assert!(!markup.contains(['\n', '\r', '\0', '\u{1}']), "{markup:?}"),
        Dialect::Muted => return [markup, &part.plain()].into_iter().for_each(assert_muted),
        Dialect::Slack => &["<!channel>", "<!here>", "<!subteam^", "<@"],
        Dialect::Tagless => &["<at ", "<at>"],
    };
    for text in [markup, &part.plain()] {
        assert!(pings.iter().all(|ping| !text.contains(ping)), "{text:?}");
    }
    for event in Parser::new_ext(markup, Options::ENABLE_TABLES) {
        let is_image = dialect == Dialect::Tagless && matches!(event, Event::Start(Tag::Image { .. }));
        assert!(!is_image && !matches!(event, Event::Html(_) | Event::InlineHtml(_)), "{markup:?}");
    }
}

fn assert_muted(text: &str) {
    let broadcast = |(at, _)| !text.split_at(at).0.ends_with(|c: char| c.is_ascii_alphanumeric());
    assert!(!text.contains("@*") && !text.contains("&#64;all"), "{text:?}");
    assert!(!text.match_indices("@all ").any(broadcast), "{text:?}");
    assert!(text == "/" || !text.trim_start().starts_with('/'), "{text:?}");
}

/// The text that counts towards the limit.
fn counted(part: &Part) -> String {
    match part.format.dialect {
        Dialect::Html | Dialect::Signal => visible(part.markup()),
        _ => part.markup().to_owned(),
    }
}

fn joined(parts: &[Part]) -> String {
    parts.iter().map(counted).collect::<Vec<_>>().join("\n")
}

fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

fn is_subsequence(needle: &str, haystack: &str) -> bool {
    let mut haystack = haystack.chars();
    needle.chars().all(|wanted| haystack.any(|c| c == wanted))
}

/// Reads HTML by Telegram's rules, and panics where one is broken.
fn visible(html: &str) -> String {
    assert!(html.len() < 32_768);
    let mut open = Vec::new();
    let mut entities = 0;
    let mut pieces = html.split('<');
    let mut text = unescape(pieces.next().unwrap());
    for piece in pieces {
        let (tag, after) = piece.split_once('>').expect("a tag ends");
        if let Some(name) = tag.strip_prefix('/') {
            assert_eq!(open.pop(), Some(name), "{html}");
        } else {
            let (name, attribute) = tag.split_once(' ').unwrap_or((tag, ""));
            let names_language = name == "code" && attribute.starts_with("class=\"language-");
            let allowed = match name {
                "code" if names_language => open.last() == Some(&"pre"),
                "b" | "i" | "s" | "a" => !open.contains(&"code") && !open.contains(&"pre"),
                "code" | "pre" => open.iter().all(|&outer| outer == "blockquote"),
                "blockquote" => open.is_empty(),
                _ => false,
            };
            assert!(allowed && !open.contains(&name), "<{tag}> in {html}");
            assert_eq!(attribute.matches('"').count(), if name == "a" || names_language { 2 } else { 0 }, "{html}");
            entities += usize::from(!names_language);
            open.push(name);
        }
        text += &unescape(after);
    }
    assert!(open.is_empty() && entities <= 100, "{html}");
    text
}

fn unescape(text: &str) -> String {
    let named = |rest: &str| ["lt;", "gt;", "amp;", "quot;"].iter().any(|name| rest.starts_with(name));
    assert!(!text.contains('>') && text.split('&').skip(1).all(named), "not escaped: {text}");
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}
