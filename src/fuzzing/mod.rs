//! What the fuzz targets share. A target is a test in a module named `fuzz`, beside the parser that it tries.
//! `cargo test` gives it its seeds, and `tests/fuzz/run` gives it to libFuzzer.

#[cfg(fuzzing)]
mod libfuzzer;

use std::ops::RangeInclusive;

/// Narrow letters that no markup, entity or encoding gives a meaning to.
const MARKERS: RangeInclusive<char> = '\u{1401}'..='\u{166c}';

#[rustfmt::skip]
const IN_STRINGS: &[&str] = &[
    "橙", "🦀", "İ", "e\u{301}", "\\n", "\\u0000", "\\\"", "\\ud83e", "\u{a0}", " ", "@", "<", ">", "|", "{", "/", ".", "-",
];

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "null", "true", "0", "-1", "1", "7", "0.5", "1e300", "4294967296", "9223372036854775807", "-9223372036854775808",
    "18446744073709551615", "[]", "{}", "[{}]", r#""""#, r#"" ""#, r#""橙🦀""#, r#""NaN""#, r#""1e300""#,
    r#""9223372036854775807""#, r#""-9223372036854775808.9""#,
];

/// `target` panics when a property does not hold.
pub fn run(seeds: impl IntoIterator<Item = impl AsRef<[u8]>>, mut target: impl FnMut(&[u8]) + 'static) {
    let seeds: Vec<_> = seeds.into_iter().map(|seed| seed.as_ref().to_vec()).collect();
    #[cfg(fuzzing)]
    if let Some(folder) = std::env::var_os("FUZZ_FOLDER") {
        return libfuzzer::run(folder.into(), &seeds, Box::new(target));
    }
    seeds.iter().for_each(|seed| target(seed));
}

/// The input as text. Each byte that is not UTF-8 stands for one of `words`, so that one mutation can write a word.
pub fn text(input: &[u8], words: &[&str]) -> String {
    let word = |byte: &u8| words[usize::from(*byte) % words.len()];
    input.utf8_chunks().flat_map(|chunk| [chunk.valid()].into_iter().chain(chunk.invalid().iter().map(word))).collect()
}

/// The same for JSON, where half of those bytes replace the whole value in which they stand with an awkward one.
pub fn json(input: &[u8]) -> String {
    let is_punctuation = |byte: &u8| b"{}[]:,".contains(byte);
    let token = |token: &[u8]| match token.utf8_chunks().find_map(|chunk| chunk.invalid().first()) {
        Some(byte @ 0xC0..) => {
            let end = token.last().copied().filter(is_punctuation).map(char::from);
            VALUES[usize::from(*byte) % VALUES.len()].chars().chain(end).collect()
        }
        _ => text(token, IN_STRINGS),
    };
    input.split_inclusive(is_punctuation).map(token).collect()
}

/// Makes a different letter of each `W`, so that one that is lost, repeated or moved shows in [`markers`].
pub fn marked(text: &str) -> String {
    let mut letters = MARKERS;
    let unmarked = text.chars().filter(|c| !MARKERS.contains(c));
    unmarked.map(|c| if c == 'W' { letters.next().unwrap_or(c) } else { c }).collect()
}

pub fn markers(text: &str) -> String {
    text.chars().filter(|c| MARKERS.contains(c)).collect()
}

/// Lengths from 1 to `most`, always the same for the same input.
pub fn lengths(input: &[u8], most: usize) -> impl FnMut() -> usize + use<> {
    let mut random = fastrand::Rng::with_seed(input.iter().map(|byte| u64::from(*byte)).sum());
    move || random.usize(1..=most)
}

/// `text` cut between characters, into pieces of about these lengths.
pub fn pieces(mut text: &str, mut length: impl FnMut() -> usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at(text.ceil_char_boundary(length()));
        Some(piece).filter(|piece| !piece.is_empty())
    })
}
