//! Decides when the text of a reply is passed on, and in what pieces.

use std::{
    mem::take,
    time::{Duration, Instant},
};

use crate::{
    actors::notices,
    agent::Answer,
    channels::{Change, Streaming},
    config::StreamingSettings,
    markdown::{self, Break},
};

/// How often a draft's text is passed on, or a block's end is looked for.
const TICK: Duration = Duration::from_millis(250);
/// The pause after the first block. It doubles with each, so that no reply is a flood of bubbles.
const FIRST_GAP: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq)]
pub enum Output {
    Change(Change),
    Block(String),
}

#[derive(Debug)]
pub struct Flow {
    streaming: Streaming,
    settings: StreamingSettings,
    unsent: String,
    unsent_chars: usize,
    /// Text has come since `unsent` was last looked at.
    has_grown: bool,
    /// The chat has been given some of this attempt.
    has_sent: bool,
    /// The chat shows some of an attempt that failed.
    is_broken: bool,
    not_before: Instant,
    gathering_until: Instant,
    gap: Duration,
}

impl Flow {
    pub fn new(streaming: Streaming, settings: StreamingSettings, is_broken: bool, now: Instant) -> Self {
        Self {
            streaming,
            settings,
            unsent: String::new(),
            unsent_chars: 0,
            has_grown: false,
            has_sent: false,
            is_broken,
            not_before: if streaming == Streaming::Tokens { now } else { now + settings.delay.0 },
            gathering_until: now,
            gap: FIRST_GAP,
        }
    }

    pub fn write(&mut self, change: Change) {
        match change {
            _ if self.streaming == Streaming::Whole => {}
            Change::Append(text) => {
                self.unsent_chars += text.chars().count();
                self.unsent += &text;
                self.has_grown = true;
            }
            Change::Restart => {
                (self.unsent, self.unsent_chars, self.has_grown) = Default::default();
                self.is_broken |= take(&mut self.has_sent);
            }
        }
    }

    /// When `next` may have something, if nothing more is written.
    pub fn due(&self) -> Option<Instant> {
        let is_enough =
            self.has_sent || self.streaming == Streaming::Tokens || self.unsent_chars >= self.settings.min_chars;
        let gathering_until = if self.is_oversized() { self.not_before } else { self.gathering_until };
        (self.has_grown && is_enough).then(|| self.not_before.max(gathering_until))
    }

    pub fn next(&mut self, now: Instant) -> Option<Output> {
        if self.streaming != Streaming::Blocks && take(&mut self.is_broken) {
            return Some(Output::Change(Change::Restart));
        }
        self.due().filter(|due| *due <= now)?;
        self.has_grown = false;
        if self.streaming != Streaming::Tokens {
            self.not_before = now + TICK;
        }
        if self.streaming == Streaming::Blocks {
            return self.cut_block(now).map(Output::Block);
        }
        (self.has_sent, self.unsent_chars) = (true, 0);
        Some(Output::Change(Change::Append(take(&mut self.unsent))))
    }

    fn is_oversized(&self) -> bool {
        self.unsent_chars >= self.settings.max_chars.get()
    }

    fn cut_block(&mut self, now: Instant) -> Option<String> {
        let cut_at = |kind| {
            let (block, _) = self.unsent.split_at_checked(markdown::last_break(&self.unsent, kind)?)?;
            (block.trim().chars().count() >= self.settings.min_chars).then_some(block.len())
        };
        let cut = cut_at(self.settings.break_at).or_else(|| self.is_oversized().then(|| cut_at(Break::Sentence))?)?;
        let block: String = self.unsent.drain(..cut).collect();
        self.unsent_chars -= block.chars().count();
        (self.has_sent, self.gathering_until) = (true, now + self.gap);
        self.gap = (self.gap * 2).min(FIRST_GAP * 16);
        Some(self.marked(block.trim_end()))
    }

    /// The turn's last outbox entry: the whole answer, less the blocks that have gone already.
    pub fn finish(&mut self, answer: &Answer) -> String {
        let unsent = take(&mut self.unsent);
        let text = self.marked(if self.streaming == Streaming::Blocks { unsent.trim_end() } else { &answer.text });
        if answer.is_cut_off { text + "\n\n" + notices::CUT_OFF } else { text }
    }

    fn marked(&mut self, text: &str) -> String {
        if take(&mut self.is_broken) { format!("{}\n\n{text}", notices::STARTING_AGAIN) } else { text.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes one change every `step_ms`, and returns each output with its time, then the last entry.
    fn play(streaming: Streaming, step_ms: u64, changes: &[Change]) -> (Vec<(u64, Output)>, String) {
        let start = Instant::now();
        let (mut flow, mut text, mut outputs) =
            (Flow::new(streaming, Default::default(), false, start), String::new(), vec![]);
        for (change, ms) in changes.iter().zip((0..).map(|step| step * step_ms)) {
            match change {
                Change::Append(more) => text += more,
                Change::Restart => text.clear(),
            }
            flow.write(change.clone());
            outputs
                .extend(std::iter::from_fn(|| flow.next(start + Duration::from_millis(ms))).map(|output| (ms, output)));
        }
        (outputs, flow.finish(&Answer { text: text.trim().into(), is_cut_off: false }))
    }

    fn append(text: &str) -> Change {
        Change::Append(text.into())
    }

    fn paragraph(n: usize) -> String {
        format!("Paragraph {n:02} has exactly forty letters.\n\n")
    }

    #[test]
    fn quick_paragraphs_are_gathered_and_none_is_lost() {
        let paragraphs: Vec<_> = (0..25).map(paragraph).collect();
        let (outputs, last) =
            play(Streaming::Blocks, 40, &paragraphs.iter().map(|text| append(text)).collect::<Vec<_>>());
        assert_eq!(outputs, [(200, Output::Block(paragraphs[..5].concat().trim().into()))]);
        assert_eq!(last, paragraphs[5..].concat().trim());
    }

    #[test]
    fn a_block_needs_thirty_characters_and_a_boundary() {
        let (outputs, last) =
            play(Streaming::Blocks, 300, &[append("Sure.\n\n"), append(&"word ".repeat(20)), append("end")]);
        assert!(outputs.is_empty());
        assert!(last.starts_with("Sure.\n\nword") && last.ends_with("end"));
    }

    #[test]
    fn a_second_attempt_after_a_block_is_marked() {
        let changes = [append(&paragraph(0)), append("More"), Change::Restart, append("Anew.")];
        let (outputs, last) = play(Streaming::Blocks, 300, &changes);
        assert_eq!(outputs, [(300, Output::Block(paragraph(0).trim().into()))]);
        assert_eq!(last, format!("{}\n\nAnew.", notices::STARTING_AGAIN));
    }

    #[test]
    fn a_draft_opens_at_thirty_characters_and_is_replaced_after_a_failure() {
        let twenty = append(&"x".repeat(20));
        let (outputs, last) = play(Streaming::Edits, 300, &[twenty.clone(), twenty, Change::Restart, append("Anew.")]);
        assert_eq!(outputs, [(300, Output::Change(append(&"x".repeat(40)))), (600, Output::Change(Change::Restart))]);
        assert_eq!(last, "Anew.");
    }

    #[test]
    fn a_quick_reply_and_a_channel_that_cannot_stream_get_the_whole() {
        for (streaming, step_ms) in [(Streaming::Edits, 50), (Streaming::Blocks, 50), (Streaming::Whole, 5000)] {
            let (outputs, last) =
                play(streaming, step_ms, &[append(&paragraph(0)), append(&paragraph(1)), append("End.")]);
            assert_eq!((outputs, last), (vec![], paragraph(0) + &paragraph(1) + "End."));
        }
    }
}
