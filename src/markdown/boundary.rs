//! Tells how natural a place in running text is for a cut.

const STOPS: [char; 4] = ['.', '!', '?', '…'];
/// These end a sentence with no space after them.
const WIDE_STOPS: [char; 3] = ['。', '！', '？'];
const CLOSERS: [char; 12] = ['"', '\'', ')', '”', '’', '»', '）', '」', '』', '》', '*', '_'];
const TITLES: [&str; 6] = ["Dr.", "Mr.", "Mrs.", "Ms.", "Prof.", "St."];

/// From worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Boundary {
    Character,
    Word,
    Sentence,
    Line,
    Paragraph,
}

/// The whitespace in `end..next` belongs to neither side.
#[derive(Debug, Clone, Copy)]
pub struct Cut {
    pub end: usize,
    pub next: usize,
    pub boundary: Boundary,
}

impl Cut {
    /// The cut in the whitespace, if any, around `at`. A new line keeps its indentation.
    pub fn near(text: &str, at: usize) -> Self {
        let (left, rest) = text.split_at(text.split_at(at).0.trim_end().len());
        let (gap, right) = rest.split_at(rest.len() - rest.trim_start().len());
        let (boundary, skipped) = match gap.rsplit_once('\n') {
            Some((above, _)) if above.contains('\n') => (Boundary::Paragraph, above.len() + 1),
            Some((above, _)) => (Boundary::Line, above.len() + 1),
            None if left.is_empty() => (Boundary::Line, 0),
            None if ends_sentence(left, gap, right) => (Boundary::Sentence, gap.len()),
            None if gap.is_empty() => (Boundary::Character, 0),
            None => (Boundary::Word, gap.len()),
        };
        Self { end: left.len(), next: left.len() + skipped, boundary }
    }
}

fn ends_sentence(left: &str, gap: &str, right: &str) -> bool {
    if gap.is_empty() {
        return !left.ends_with(|c: char| c.is_ascii_alphanumeric())
            && !right.starts_with(CLOSERS)
            && !right.starts_with(WIDE_STOPS)
            && left.trim_end_matches(CLOSERS).ends_with(WIDE_STOPS);
    }
    let left = left.trim_end_matches(CLOSERS);
    let number = left.strip_suffix('.').map(|rest| rest.trim_end_matches(|c: char| c.is_ascii_digit()));
    let numbers_item = number.is_some_and(|rest| rest.trim_end_matches(' ').ends_with('\n') || rest.is_empty());
    let abbreviated = right.starts_with(char::is_lowercase) || TITLES.iter().any(|title| left.ends_with(title));
    left.ends_with(WIDE_STOPS) || (left.ends_with(STOPS) && !numbers_item && !abbreviated)
}
