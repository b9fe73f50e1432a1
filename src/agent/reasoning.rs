//! Removes the reasoning that some models write into their reply between tags such as `<think>`, and the tool
//! calls that some write as text.
//!
//! The result is the same however the stream was cut: text is held back until it can be told apart.

const TOOL_CALL: &str = "tool_call";
const NAMES: [&str; 5] = ["think", "thinking", "thought", "reasoning", TOOL_CALL];
/// The longest tag, and the longest code span in which a tag is taken for code.
const MAX_TAG_BYTES: usize = 64;
const MAX_SPAN_BYTES: usize = 1024;

#[derive(Debug, Default)]
pub struct ReasoningFilter {
    visible: String,
    held: String,
    place: Place,
    has_seen_tag: bool,
    retracted: bool,
    /// What stood in each `<tool_call>`.
    pub written_calls: Vec<String>,
}

#[derive(Debug, Default, Clone, Copy)]
enum Place {
    #[default]
    Prose,
    Fence {
        mark: char,
        length: usize,
    },
    Reasoning {
        depth: usize,
    },
    Call,
}

/// What the text at a `<` turned out to be.
enum Tag {
    Found {
        length: usize,
        closes: bool,
        is_call: bool,
    },
    /// The stream ended in what may have been a tag.
    Torn,
    None,
}

impl ReasoningFilter {
    /// A whole text that a model wants sent, as a chat may see it.
    pub fn clean(text: &str) -> String {
        let mut filter = Self::default();
        filter.push(&crate::config::Secret::mask_all(text));
        filter.finish();
        filter.text().trim().into()
    }

    pub fn push(&mut self, text: &str) {
        let is_plain = self.held.is_empty() && memchr::memchr3(b'<', b'`', b'~', text.as_bytes()).is_none();
        if is_plain {
            return self.emit(text);
        }
        self.held.push_str(text);
        self.advance(false);
    }

    pub fn finish(&mut self) {
        self.advance(true);
    }

    pub fn text(&self) -> &str {
        &self.visible
    }

    /// Whether text that was visible has since turned out to be reasoning.
    pub fn take_retraction(&mut self) -> bool {
        std::mem::take(&mut self.retracted)
    }

    fn emit(&mut self, text: &str) {
        match (self.place, self.written_calls.last_mut()) {
            (Place::Reasoning { .. }, _) => {}
            (Place::Call, Some(call)) => call.push_str(text),
            _ => self.visible.push_str(if self.visible.is_empty() { text.trim_start() } else { text }),
        }
    }

    fn advance(&mut self, ended: bool) {
        let held = std::mem::take(&mut self.held);
        let mut rest = held.as_str();
        while !rest.is_empty() {
            let (plain, marked) = rest.split_at(rest.find(['<', '`', '~']).unwrap_or(rest.len()));
            self.emit(plain);
            rest = marked;
            match rest.chars().next().and_then(|mark| self.step(mark, rest, ended)) {
                Some(used) => rest = rest.split_at(used).1,
                None => break,
            }
        }
        self.held = rest.into();
    }

    /// Deals with the mark that `text` starts with and says how much that used, or `None` to wait for more.
    fn step(&mut self, mark: char, text: &str, ended: bool) -> Option<usize> {
        let literal = match (self.place, mark) {
            (Place::Fence { .. }, '<') | (Place::Reasoning { .. } | Place::Call, '`' | '~') => 1,
            (_, '<') => match tag(text, ended)? {
                Tag::Found { length, is_call: false, .. } if matches!(self.place, Place::Call) => length,
                Tag::Found { length, closes, is_call } => {
                    self.cross(closes, is_call);
                    return Some(length);
                }
                Tag::Torn => return Some(text.len()),
                Tag::None => 1,
            },
            _ => self.code(mark, text, ended)?,
        };
        self.emit(text.split_at(literal).0);
        Some(literal)
    }

    fn cross(&mut self, closes: bool, is_call: bool) {
        match (is_call, closes, self.place) {
            (false, false, _) => self.enter(),
            (false, true, _) => self.leave(),
            // A call that is only thought of is not made.
            (true, _, Place::Reasoning { .. }) => {}
            (true, true, _) => self.place = Place::Prose,
            (true, false, _) => {
                self.place = Place::Call;
                self.written_calls.push(String::new());
            }
        }
    }

    fn enter(&mut self) {
        let depth = if let Place::Reasoning { depth } = self.place { depth + 1 } else { 1 };
        (self.place, self.has_seen_tag) = (Place::Reasoning { depth }, true);
    }

    fn leave(&mut self) {
        // Some chat templates write the opening tag themselves, so the reply holds only the closing one.
        if !std::mem::replace(&mut self.has_seen_tag, true) {
            self.visible.clear();
            self.retracted = true;
        }
        self.place = match self.place {
            Place::Reasoning { depth: depth @ 2.. } => Place::Reasoning { depth: depth - 1 },
            _ => Place::Prose,
        };
    }

    /// The length of the code span or fence mark that `text` starts with.
    fn code(&mut self, mark: char, text: &str, ended: bool) -> Option<usize> {
        let run = text.bytes().take(MAX_SPAN_BYTES).take_while(|byte| char::from(*byte) == mark).count();
        if run == text.len() && !ended {
            return None;
        }
        let before = self.visible.bytes().rev().take(MAX_TAG_BYTES).take_while(|byte| *byte != b'\n');
        let starts_line = before.into_iter().all(|byte| byte.is_ascii_digit() || b" \t>-*+.".contains(&byte));
        if let Place::Fence { mark: opening, length } = self.place {
            if starts_line && mark == opening && run >= length {
                self.place = Place::Prose;
            }
            return Some(run);
        }
        if mark == '`'
            && let Some(span) = span(text.as_bytes(), run, ended)?
        {
            return Some(span);
        }
        if starts_line && run >= 3 {
            self.place = Place::Fence { mark, length: run };
        }
        Some(run)
    }
}

/// The length of the span that `run` backticks open, if they close on their line. `None` means it is too early to say.
fn span(text: &[u8], run: usize, ended: bool) -> Option<Option<usize>> {
    let mut at = run;
    while at < MAX_SPAN_BYTES {
        let closing = text.iter().skip(at).take_while(|byte| **byte == b'`').count();
        match text.get(at + closing) {
            None if !ended => return None,
            _ if closing == run => return Some(Some(at + closing)),
            None | Some(b'\n') => break,
            Some(_) => at += closing + 1,
        }
    }
    Some(None)
}

/// `None` means it is too early to say.
fn tag(text: &str, ended: bool) -> Option<Tag> {
    let (closes, inside) = text.strip_prefix("</").map_or((false, text.split_at(1).1), |inside| (true, inside));
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b":_-".contains(byte);
    let (name, after) = inside.split_at(inside.bytes().take(MAX_TAG_BYTES).take_while(is_name).count());
    let local = name.rsplit(':').next().unwrap_or(name).to_ascii_lowercase();
    if after.is_empty() {
        let is_torn = local.len() > 1 && NAMES.iter().any(|name| name.starts_with(&local));
        return ended.then_some(if is_torn { Tag::Torn } else { Tag::None });
    }
    if !NAMES.contains(&local.as_str()) || !after.starts_with(['>', ' ']) {
        return Some(Tag::None);
    }
    let Some(end) = after.bytes().take(MAX_TAG_BYTES).position(|byte| matches!(byte, b'>' | b'<' | b'\n')) else {
        return (ended || after.len() >= MAX_TAG_BYTES).then_some(Tag::None);
    };
    let (attributes, rest) = after.split_at(end);
    let length = text.len() - rest.len() + 1;
    let is_tag = rest.starts_with('>') && !attributes.ends_with('/');
    Some(if is_tag { Tag::Found { length, closes, is_call: local == TOOL_CALL } } else { Tag::None })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Filters `text` cut at every position and into single characters, checking what shows on the way.
    fn check(text: &str, expected: &str) {
        let halves = text.char_indices().map(|(at, _)| <[&str; 2]>::from(text.split_at(at)).to_vec());
        for pieces in halves.chain([text.split_inclusive(|_| true).collect()]) {
            let mut filter = ReasoningFilter::default();
            for piece in &pieces {
                filter.push(piece);
                assert!(expected.starts_with(filter.text().trim_end()), "{:?} showed in {pieces:?}", filter.text());
            }
            filter.finish();
            assert_eq!(filter.text().trim_end(), expected, "{pieces:?}");
        }
    }

    #[test]
    fn reasoning_never_shows_however_the_stream_is_cut() {
        for name in ["think", "thinking", "thought", "reasoning", "x:think", "THINK"] {
            check(&format!("<{name}>weigh options</{name}>\n\nTake the train."), "Take the train.");
        }
        check("Take <think effort=\"high\">weigh `options</think>the train.", "Take the train.");
        check("<think>a<think>b</think>weigh options</think>Take the train.", "Take the train.");
        check("It`s late.<think>weigh options</think>\nGo.", "It`s late.\nGo.");
        check("```\ncode\n```\n<think>weigh options</think>Go.", "```\ncode\n```\nGo.");
    }

    #[test]
    fn a_call_written_as_text_is_kept_aside() {
        let text =
            r#"Looking.<tool_call>{"name":"a","arguments":{"x":"`<think>"}}</tool_call><think><tool_call>b</think>"#;
        check(text, "Looking.");
        let mut filter = ReasoningFilter::default();
        filter.push(text);
        assert_eq!(filter.written_calls, [r#"{"name":"a","arguments":{"x":"`<think>"}}"#]);
        check("```json\n<tool_call>{}</tool_call>\n```", "```json\n<tool_call>{}</tool_call>\n```");
    }

    #[test]
    fn an_unfinished_tag_hides_the_rest() {
        check("Take the train.<think>weigh options", "Take the train.");
        check("Take the train.<thin", "Take the train.");
        check("<think>weigh options", "");
    }

    #[test]
    fn code_and_comparisons_survive() {
        for text in [
            "Write `<think>` or ``a`<think>`` first.",
            "```xml\n<think>kept</think>\n```",
            "1. ~~~~\n   ~~~\n   <think>kept\n   ~~~~",
            "a < b, a <b, Vec<u8>, <thinker>, <think/> and 晴<天 <",
        ] {
            check(text, text);
        }
    }

    #[test]
    fn a_closing_tag_alone_takes_back_what_came_before() {
        let mut filter = ReasoningFilter::default();
        filter.push("weigh options");
        filter.push("</think>\nTake the train.");
        assert!(filter.take_retraction());
        assert_eq!(filter.text(), "Take the train.");
    }
}
