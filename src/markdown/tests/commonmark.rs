use serde::Deserialize;

use super::{checked, html, is_subsequence, joined, markdown, without_whitespace};

/// A fence inside an HTML block is code here, so its language is not among the visible words.
const FENCE_IN_HTML: u32 = 161;

#[derive(Deserialize)]
struct Example {
    markdown: String,
    html: String,
    number: u32,
}

#[test]
#[ignore = "needs the CommonMark examples: run tests/interop/run"]
fn the_specifications_examples_keep_their_words() {
    let path = std::env::var("COMMONMARK_EXAMPLES").expect("COMMONMARK_EXAMPLES must name a JSON file of examples");
    let examples: Vec<Example> = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    assert!(examples.len() > 600, "the file holds only {} examples", examples.len());
    for Example { markdown: source, html: expected, number } in examples {
        let whole = joined(&checked(&source, html(usize::MAX)));
        let expected = if number == FENCE_IN_HTML { expected.replace("``` c", "") } else { expected };
        let mut rest = whole.as_str();
        for word in text(&expected).split(|c: char| !c.is_alphanumeric()) {
            rest = rest.split_once(word).unwrap_or_else(|| panic!("example {number} lost {word:?}: {whole:?}")).1;
        }
        for limit in [2, 7, 20, 64, 4096] {
            let split = joined(&checked(&source, html(limit)));
            assert_eq!(without_whitespace(&split), without_whitespace(&whole), "example {number} at {limit}");
            let split = joined(&checked(&source, markdown(limit)));
            assert!(is_subsequence(&letters(&source), &split), "example {number} at {limit}: {split:?}");
        }
    }
}

/// The text of HTML, with a space for each tag and entity.
fn text(html: &str) -> String {
    let tagless: Vec<_> = html.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text)).collect();
    ["&lt;", "&gt;", "&quot;", "&amp;"].iter().fold(tagless.join(" "), |text, entity| text.replace(entity, " "))
}

/// Leaves out info strings, which give way when the limit is small.
fn letters(source: &str) -> String {
    let lines = source.lines().filter(|line| !line.contains("```") && !line.contains("~~~"));
    lines.flat_map(str::chars).filter(|c| c.is_alphanumeric()).collect()
}
