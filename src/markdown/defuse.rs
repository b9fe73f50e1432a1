//! Amends Markdown source for receivers that render it themselves, but also act on tags of their own.
//!
//! Each part is amended after it is cut, as the receiver will read it: a cut can turn code into prose.

use std::ops::Range;

use memchr::{memchr_iter, memmem};
use pulldown_cmark::{Event, Tag};

use super::syntax::{Syntax, is_punctuation};
use super::{INVISIBLE, slice};

pub trait Defuser {
    fn markdown(&self, source: &str) -> String;

    /// For text that is not read as Markdown, where an entity might show.
    fn plain(&self, text: &str) -> String;
}

pub struct Hazards {
    /// How `<` is written outside code.
    less_than: &'static str,
    /// What follows `<` in a tag that notifies or names people.
    pings: &'static [&'static str],
    /// Words that may notify people after a bare `@`.
    broadcasts: &'static [&'static str],
    refuses_images: bool,
}

pub const SLACK: Hazards = Hazards {
    less_than: "&lt;",
    pings: &["@", "!channel", "!here", "!everyone", "!group", "!subteam"],
    broadcasts: &["channel", "here", "everyone"],
    refuses_images: false,
};

pub const TAGLESS: Hazards =
    Hazards { less_than: "&#60;", pings: &["at", "person"], broadcasts: &[], refuses_images: true };

/// A range of the source and what replaces it.
pub type Edit = (Range<usize>, &'static str);

impl Defuser for Hazards {
    fn markdown(&self, source: &str) -> String {
        if !source.bytes().any(|byte| b"<[@*_~".contains(&byte)) {
            return source.to_owned();
        }
        // Tags outrank code spans, so the code can only be found once they are gone.
        let brackets = || memchr_iter(b'<', source.as_bytes()).filter(|&at| !opens_web_link(source.split_at(at + 1).1));
        let tagless = apply(source, brackets().map(|at| (at..at + 1, "%")));
        let syntax = Syntax::new(&tagless);

        let mut edits: Vec<Edit> = syntax.literal_markers().map(|at| (at..at, "\\")).collect();
        let mut code = Vec::new();
        for (event, range) in syntax.events() {
            match event {
                Event::Code(_) => {
                    edits.extend(tags_on_later_lines(source, range.clone()));
                    code.push(range);
                }
                Event::Start(Tag::CodeBlock(_)) => code.push(range),
                Event::Start(Tag::Emphasis | Tag::Strong | Tag::Strikethrough) => edits.extend(flank(source, range)),
                Event::Start(Tag::Image { .. }) if self.refuses_images => edits.push(image_to_link(source, range)),
                // Slack writes a link and a ping alike, as `<target|label>`.
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                    if dest_url.starts_with(['!', '@']) =>
                {
                    let at = range.start + usize::from(source.split_at(range.start).1.starts_with('!'));
                    edits.push((at..at, "\\"));
                }
                _ => {}
            }
        }

        let mut prose: Vec<Edit> = self.broadcasts(source).collect();
        prose.extend(brackets().map(|at| (at - usize::from(is_escaped(source, at))..at + 1, self.less_than)));
        if self.refuses_images {
            // What is no image here may be one to the receiver.
            let openers = memmem::find_iter(source.as_bytes(), "![").filter(|&at| !is_escaped(source, at));
            prose.extend(openers.map(|at| (at..at + 1, "&#33;")));
        }
        edits.extend(prose.into_iter().filter(|(range, _)| is_outside(&code, range.start)));
        edits.sort_by_key(|(range, _)| range.start);
        // Code has no escapes, and the receiver may disagree about where it is.
        let amended = apply(source, edits);
        apply(&amended, self.pings(&amended))
    }

    fn plain(&self, text: &str) -> String {
        let text = apply(text, self.pings(text));
        apply(&text, self.broadcasts(&text))
    }
}

impl Hazards {
    fn pings(&self, text: &str) -> impl Iterator<Item = Edit> {
        followed_by(text, b'<', self.pings).map(|at| (at + 1..at + 1, INVISIBLE))
    }

    fn broadcasts(&self, text: &str) -> impl Iterator<Item = Edit> {
        let in_address = |at| text.split_at(at).0.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/');
        followed_by(text, b'@', self.broadcasts)
            .filter(move |&at| !in_address(at))
            .map(|at| (at + 1..at + 1, INVISIBLE))
    }
}

/// `code` is in order.
pub fn is_outside(code: &[Range<usize>], at: usize) -> bool {
    code.get(code.partition_point(|code| code.end <= at)).is_none_or(|code| code.start > at)
}

/// The offsets of each `sign` that comes before one of `names`, and not before a longer word.
pub fn followed_by(text: &str, sign: u8, names: &[&str]) -> impl Iterator<Item = usize> {
    memchr_iter(sign, text.as_bytes()).filter(move |&at| {
        names.iter().any(|name| {
            text.split_at(at + 1).1.split_at_checked(name.len()).is_some_and(|(word, rest)| {
                let goes_on =
                    name.ends_with(char::is_alphabetic) && rest.starts_with(|c: char| c.is_ascii_alphabetic());
                word.eq_ignore_ascii_case(name) && !goes_on
            })
        })
    })
}

/// Edits come in order. Of two that overlap, the first is made.
pub fn apply<'a>(text: &str, edits: impl IntoIterator<Item = (Range<usize>, &'a str)>) -> String {
    let mut out = String::with_capacity(text.len());
    let mut kept = 0;
    for (range, replacement) in edits {
        if range.start >= kept {
            out.extend([slice(text, kept..range.start), replacement]);
            kept = range.end;
        }
    }
    out + text.split_at(kept).1
}

fn opens_web_link(rest: &str) -> bool {
    let address = rest.strip_prefix("https://").or_else(|| rest.strip_prefix("http://"));
    address.is_some_and(|address| {
        address.trim_start_matches(|c: char| c.is_ascii_graphic() && !"<>|`[".contains(c)).starts_with('>')
    })
}

fn is_escaped(source: &str, at: usize) -> bool {
    source.split_at(at).0.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// A tag at the start of a line ends the paragraph, even from within a code span.
fn tags_on_later_lines(source: &str, span: Range<usize>) -> impl Iterator<Item = Edit> {
    let start = slice(source, span.clone()).find(['\r', '\n']).map_or(span.end, |at| span.start + at);
    memchr_iter(b'<', slice(source, start..span.end).as_bytes())
        .map(move |at| (start + at + 1..start + at + 1, INVISIBLE))
}

/// CommonMark ignores a marker between a letter and punctuation, as in `是**「…」**版`, unless something parts them.
pub fn flank(source: &str, span: Range<usize>) -> impl Iterator<Item = Edit> {
    let text = slice(source, span.clone());
    let marker = text.chars().next().unwrap_or_default();
    let after_letter = source.split_at(span.start).0.ends_with(char::is_alphanumeric);
    let before_letter = source.split_at(span.end).1.starts_with(char::is_alphanumeric);
    let opening = after_letter.then(|| text.trim_start_matches(marker)).filter(|rest| rest.starts_with(is_punctuation));
    let closing = before_letter.then(|| text.trim_end_matches(marker)).filter(|rest| rest.ends_with(is_punctuation));
    let offsets = [opening.map(|rest| span.end - rest.len()), closing.map(|rest| span.start + rest.len())];
    offsets.into_iter().flatten().map(|at| (at..at, INVISIBLE))
}

pub fn image_to_link(source: &str, Range { start, .. }: Range<usize>) -> Edit {
    let (left, image) = source.split_at(start);
    // An exclamation mark before the link would make an image of it again.
    match (left.ends_with('!'), image.starts_with("![]")) {
        (false, false) => (start..start + 1, ""),
        (true, false) => (start..start + 1, " "),
        (false, true) => (start..start + 2, "[🖼"),
        (true, true) => (start..start + 2, " [🖼"),
    }
}
