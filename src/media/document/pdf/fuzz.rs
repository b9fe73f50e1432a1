use hayro::kurbo::Rect;

use super::{glyphs::Layer, lay_out, lines::Word, prose};
use crate::fuzzing::{self, marked, markers};

/// Each `W` is a word. The rest are the texts that the layout treats in a way of their own.
const TEXTS: [&str; 8] = ["W", "Wa-", "1", "1.", "•", "W橙", "Wש", "W....."];

/// Four bytes are one word, or one rule if the first is 128 or more: its kind, its x, its y and its length.
fn layer(input: &[u8]) -> Layer {
    let (rules, words): (Vec<&[u8; 4]>, Vec<&[u8; 4]>) =
        input.as_chunks::<4>().0.iter().partition(|bytes| bytes[0] >= 128);
    let points = |bytes: &[u8; 4]| bytes.map(|byte| 3.0 * f64::from(byte));
    let rule = |bytes: &[u8; 4]| {
        let [_, x, y, length] = points(bytes);
        if bytes[0].is_multiple_of(2) { Rect::new(x, y, x + length, y) } else { Rect::new(x, y, x, y + length) }
    };
    let texts = marked(&words.iter().map(|bytes| TEXTS[usize::from(bytes[0] % 8)]).collect::<Vec<_>>().join(" "));
    let word = |(order, (bytes, text)): (usize, (&[u8; 4], &str))| {
        let [_, left, baseline, width] = points(bytes);
        let size = [10.0, 7.0, 14.0, 30.0][usize::from(bytes[0] / 32)];
        Word { text: text.into(), left, right: left + width, baseline, size, order, ..Word::default() }
    };
    Layer {
        words: words.into_iter().zip(texts.split(' ')).enumerate().map(word).collect(),
        rules: rules.into_iter().map(rule).collect(),
    }
}

#[test]
fn pdf_layout() {
    let cells = || (0..12).map(|n| [n % 3, 11 + n % 3 * 30, 14 + n / 3 * 5, 9]);
    let rules = (0..5).flat_map(|n| [[128, 10, 10 + 5 * n, 90], [129, 10 + 30 * n, 10, 20]]);
    let columns = (0..16).map(|n| [n % 2, 10 + n / 8 * 70, 10 + n % 8 * 4, 60]);
    let seeds: [Vec<u8>; 3] =
        [cells().flatten().collect(), cells().chain(rules).flatten().collect(), columns.flatten().collect()];
    fuzzing::run(seeds, |input| {
        let (layer, mut sizes) = (layer(input), prose::Sizes::default());
        let drawn: Vec<_> = markers(&layer.words.iter().map(|word| &*word.text).collect::<String>()).chars().collect();
        sizes.count(layer.words.iter());
        let text = prose::markdown(&[lay_out(layer)], &sizes);
        let mut shown: Vec<_> = markers(&text).chars().collect();
        shown.sort_unstable();
        assert_eq!(shown, drawn, "{text}");
    });
}
