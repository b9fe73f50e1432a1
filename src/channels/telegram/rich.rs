//! The words of a rich message, which has blocks in the place of a text.

use serde_json::Value;

use crate::message::text::fenced_as;

/// Near enough to Markdown. A kind of block that is new to us still gives up its text, and the blocks within it.
pub fn words(holder: &Value) -> String {
    lines(items(&holder["blocks"]).map(block))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn lines(parts: impl Iterator<Item = String>) -> String {
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn block(block: &Value) -> String {
    let item = |item: &Value| format!("{} {}", item["label"].as_str().unwrap_or("-"), words(item));
    let row = |cells: &Value| format!("| {} |", items(cells).map(text).collect::<Vec<_>>().join(" | "));
    let own = match block["type"].as_str().unwrap_or_default() {
        "pre" => fenced_as(block["language"].as_str().unwrap_or_default(), &text(block)),
        "list" => lines(items(&block["items"]).map(item)),
        "table" => lines(items(&block["cells"]).map(row)),
        kind @ ("photo" | "video" | "animation" | "audio" | "voice_note" | "map") => {
            format!("[{kind}, which you cannot see]")
        }
        _ => text(block),
    };
    lines([text(&block["summary"]), own, words(block), text(&block["caption"]), text(&block["credit"])].into_iter())
}

/// Rich text is a string, a list of rich texts, or an object that styles one.
fn text(rich: &Value) -> String {
    match rich {
        Value::String(plain) => plain.clone(),
        Value::Array(pieces) => pieces.iter().map(text).collect(),
        Value::Object(fields) => {
            let inner = ["text", "alternative_text", "expression"].into_iter().find_map(|name| fields.get(name));
            let words = inner.map(text).unwrap_or_default();
            match rich["url"].as_str().filter(|url| *url != words) {
                Some(url) => format!("{words} ({url})"),
                None => words,
            }
        }
        _ => String::new(),
    }
}

/// Whether any part of it names the bot.
pub fn mentions(rich: &Value, id: i64, is_bots_name: &dyn Fn(&str) -> bool) -> bool {
    let within = |part| mentions(part, id, is_bots_name);
    match rich {
        Value::Array(parts) => parts.iter().any(within),
        Value::Object(fields) => {
            rich["user"]["id"] == id
                || rich["username"].as_str().is_some_and(|name| is_bots_name(name.trim_start_matches('@')))
                || fields.values().any(within)
        }
        _ => false,
    }
}
