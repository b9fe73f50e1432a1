//! Reads Markdown for a receiver that renders it itself: the text stays as written, and frames say how to cut it.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};

use super::defuse::apply;
use super::document::{Block, Document, Frame};
use super::syntax::Syntax;
use super::{Format, slice};

pub fn read(markdown: &str, format: Format) -> Document {
    let (document, repairs) = frame(markdown, format);
    if repairs.is_empty() {
        return document;
    }
    let repaired = apply(markdown, repairs.iter().map(|(range, text)| (range.clone(), text.as_str())));
    // Offsets in the repaired text say nothing about the original.
    Document { blocks: Vec::new(), ..frame(&repaired, format).0 }
}

/// Also returns the edits that fences need: info strings that would leave too little room for code are dropped, and
/// missing ends are added.
fn frame(markdown: &str, format: Format) -> (Document, Vec<(Range<usize>, String)>) {
    let mut document = Document::literal(markdown);
    let mut repairs = Vec::new();
    let syntax = Syntax::new(markdown);
    let mut events = syntax.events();
    let mut block_end = 0;
    while let Some((event, Range { start, end })) = events.next() {
        if start >= block_end && !matches!(event, Event::End(_)) {
            document.blocks.push(Block { text: start, source: start });
            block_end = end;
        }
        let source = slice(markdown, start..end);
        let (length, frame) = match event {
            Event::Start(Tag::BlockQuote(_)) => (source.len(), Frame::Container("> ".to_owned())),
            Event::Start(Tag::Item) => item(source),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                let lines = events.by_ref().take_while(|(event, _)| *event != Event::End(TagEnd::CodeBlock));
                let code = lines.map(|(_, line)| line).reduce(|first, last| first.start..last.end);
                let (fence, info) = opening_fence(source);
                if format.unit.measure(info) > format.limit / 4 {
                    repairs.push((start + fence.len()..start + fence.len() + info.len(), String::new()));
                }
                let code_end = code.as_ref().map_or(start + fence.len() + info.len(), |code| code.end);
                repairs.extend(missing_fence(markdown, start..end, code_end));
                code_block(markdown, start..end, code.unwrap_or(end..end))
            }
            Event::Start(Tag::Table(_)) => {
                document.tables.push(start..start + source.trim_end().len());
                table(source, start)
            }
            Event::Start(Tag::Emphasis) => delimited(source, start, 1),
            Event::Start(Tag::Strong | Tag::Strikethrough) => delimited(source, start, 2),
            Event::Code(_) => delimited(source, start, source.len() - source.trim_start_matches('`').len()),
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) | Event::InlineHtml(_) => (source.len(), Frame::Atom),
            // An entity such as `&amp;`.
            Event::Text(text) if source.starts_with('&') && *text != *source => (source.len(), Frame::Atom),
            _ => continue,
        };
        if !matches!(&frame, Frame::Pair { reopen, .. } if !format.fits(reopen)) {
            document.frames.push(start..start + length, frame);
        }
    }
    (document, repairs)
}

fn item(source: &str) -> (usize, Frame) {
    let content = source.trim_start_matches(' ').trim_start_matches(|c: char| c.is_ascii_digit());
    let content = content.strip_prefix(['-', '+', '*', '.', ')']).unwrap_or(content);
    let marker = source.split_at(source.len() - content.len()).0;
    // More than four spaces start indented code, and then only one belongs to the marker.
    let spaces = Some(content.bytes().take(5).take_while(|&byte| byte == b' ').count()).filter(|n| (1..5).contains(n));
    (source.len(), Frame::Container(format!("{marker}{}", " ".repeat(spaces.unwrap_or(1)))))
}

/// The fence and the info string of a code block.
fn opening_fence(block: &str) -> (&str, &str) {
    let line = block.split(['\r', '\n']).next().unwrap_or_default();
    let info = line.trim_start_matches(if line.starts_with('~') { '~' } else { '`' });
    line.split_at(line.len() - info.len())
}

/// A code block also ends with its list item, but a part may not show that item's marker.
fn missing_fence(markdown: &str, block: Range<usize>, code_end: usize) -> Option<(Range<usize>, String)> {
    let (fence, _) = opening_fence(slice(markdown, block.clone()));
    if markdown.get(code_end..block.end)?.contains(fence) || markdown.split_at(code_end).1.trim_start().is_empty() {
        return None;
    }
    let markers = markdown.split_at(block.start).0.rsplit(['\r', '\n']).next()?;
    let margin = markers.replace(|c| c != '>' && c != '\t', " ");
    let at = markdown.split_at(code_end).0.trim_end_matches(['\r', '\n']).len();
    Some((at..at, format!("\n{margin}{fence}")))
}

fn code_block(markdown: &str, block: Range<usize>, code: Range<usize>) -> (usize, Frame) {
    let (fence, info) = opening_fence(slice(markdown, block.clone()));
    let left_open = markdown.split_at(code.end).1.trim_start().is_empty() && !code.is_empty();
    // A frame that reaches past the end of the text is closed in the last part too.
    let length = if left_open { markdown.len() + 1 - block.start } else { block.len() };
    (length, Frame::Pair { body: code, reopen: format!("{fence}{info}\n"), close: format!("\n{fence}") })
}

fn table(source: &str, start: usize) -> (usize, Frame) {
    let source = source.trim_end();
    let mut lines = source.splitn(3, '\n');
    let (Some(headings), Some(rule), Some(rows)) = (lines.next(), lines.next(), lines.next()) else {
        return (source.len(), Frame::Atom);
    };
    let end = start + source.len();
    let reopen = format!("{}\n{}\n", headings.trim_end(), rule.trim_start_matches([' ', '\t', '>']).trim_end());
    (source.len(), Frame::Pair { body: end - rows.len()..end, reopen, close: String::new() })
}

/// An inline span with `width` bytes of marker at each end.
fn delimited(source: &str, start: usize, width: usize) -> (usize, Frame) {
    let marker = source.get(..width).unwrap_or_default();
    let body = start + width..start + source.len() - width;
    (source.len(), Frame::Pair { body, reopen: marker.to_owned(), close: marker.to_owned() })
}
