//! The part of a transcript that the model sees.

use crate::{
    config::AgentSettings,
    store::{Line, Speaker},
};

/// Errs on the safe side for English, and is about right for Chinese and for code.
const BYTES_PER_TOKEN: usize = 3;

#[derive(Debug, Default)]
pub struct History {
    lines: Vec<Line>,
    budget: usize,
}

impl History {
    pub fn budget(settings: &AgentSettings) -> usize {
        settings.context_tokens.get().saturating_mul(BYTES_PER_TOKEN)
    }

    pub fn new(lines: Vec<Line>, budget: usize) -> Self {
        let mut history = Self { lines: Vec::new(), budget };
        history.extend(lines);
        history
    }

    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    pub fn tokens(&self) -> usize {
        size(&self.lines) / BYTES_PER_TOKEN
    }

    pub fn extend(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.lines.extend(lines);
        // Cutting well below the budget keeps the request's beginning, and the provider's cache, for many turns.
        let keep = if size(&self.lines) > self.budget { self.budget / 4 * 3 } else { self.budget };
        keep_newest(&mut self.lines, keep);
    }

    pub fn clear(&mut self) {
        self.lines.clear();
    }
}

/// Makes room after the provider found a request too long.
pub(super) fn shrink(lines: &mut Vec<Line>, is_last_try: bool) {
    keep_newest(lines, if is_last_try { 0 } else { size(lines) / 3 });
}

fn size(lines: &[Line]) -> usize {
    lines.iter().map(|line| line.text.len()).sum()
}

/// Drops the oldest whole turns until the rest fits in `bytes`.
fn keep_newest(lines: &mut Vec<Line>, bytes: usize) {
    let mut left = size(lines);
    let start = lines.iter().position(|line| {
        let fits = left <= bytes && line.speaker == Speaker::User;
        left -= line.text.len();
        fits
    });
    lines.drain(..start.unwrap_or(lines.len()));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turn(n: usize) -> [Line; 2] {
        [Speaker::User, Speaker::Assistant].map(|speaker| Line { speaker, text: format!("{n:010}").into(), at: 0 })
    }

    #[test]
    fn old_turns_leave_whole_and_several_at_once() {
        let mut history = History::new((0..5).flat_map(turn).collect(), 100);
        assert_eq!(history.lines().len(), 10);
        history.extend(turn(5));
        assert_eq!(history.lines(), (3..6).flat_map(turn).collect::<Vec<_>>());
    }

    #[test]
    fn a_history_never_opens_with_the_assistant() {
        let lines = (0..2).flat_map(turn).skip(1).collect();
        assert_eq!(History::new(lines, 100).lines(), turn(1));
    }
}
