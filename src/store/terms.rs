//! The terms under which a memory is indexed.
//!
//! Each begins with a number for its person, so that a search walks only that person's entries. Scripts that are
//! written without spaces are indexed by single characters and by pairs, which finds words of any length.

use unicode_normalization::UnicodeNormalization;

/// Changing what this returns means rebuilding `memory_terms` in a migration, since deleting needs the same terms.
pub fn terms(person: &str, text: &str) -> Vec<String> {
    // FNV-1a, which is stable from one build to the next. A collision costs time and leaks nothing.
    let prefix = person.bytes().fold(0x811c_9dc5u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    let folded = text.nfkd().filter(|c| !is_accent(c)).nfc().flat_map(char::to_lowercase);
    let (mut terms, mut word, mut previous) = (Vec::new(), String::new(), None);
    for c in folded.chain([' ']) {
        if c.is_alphanumeric() && !is_unspaced(c) {
            word.push(c);
        } else if !word.is_empty() {
            terms.push(format!("{prefix}x{}", std::mem::take(&mut word)));
        }
        if is_unspaced(c) {
            terms.extend(previous.map(|previous| format!("{prefix}x{previous}{c}")));
            terms.push(format!("{prefix}x{c}"));
        }
        previous = Some(c).filter(|c| is_unspaced(*c));
    }
    terms
}

/// Thai to Myanmar, kana, Han, and Hangul, whose particles cling to their words.
fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c), 0xE00..=0xEFF | 0x1000..=0x109F | 0x3040..=0x30FF | 0x3400..=0x9FFF | 0xAC00..=0xD7A3 | 0x20000..=0x3FFFF)
}
