use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use pulldown_cmark::{Event, Parser, Tag};

use super::{
    DISCORD, FEISHU, PLATFORMS, SLACK, assert_harmless, checked, counted, html, is_subsequence, joined, markdown,
    visible, without_whitespace,
};
use crate::markdown::{Break, Format, Growing, Part, escape, last_break};

/// Each `@` becomes a different word, so that one lost, repeated or moved shows. Headers have none: they repeat.
pub(super) const BLOCKS: &[&str] = &[
    "@ @. Then @, @! And @",
    "@ **@ @. Then _@ @_ @** `@ @` ~~@~~",
    "@ <b> & 2*3\n@ [@](https://a.bc/d_e) @",
    "这是**「@」**版本。@ 👨‍👩‍👧‍👦 @。",
    "## @ @",
    "- @ @\n- @\n  - @ **@** @\n    @\n- [x] @",
    "1. @\n\n   ```sh\n   @ @\n   @\n   ```\n2. @",
    "> @ @\n>\n> - @ @\n> - @",
    "> ```\n> @ @\n> @\n> ```",
    "```rust\n@ @\n\n    @ * @\n@ @ @\n```",
    "|a|b|\n|-|-|\n|@|@|\n|@|`@`|\n|@|@|",
    "---",
];

#[rustfmt::skip]
pub(super) const FRAGMENTS: &[&str] = &[
    "a", "word", "Z", "1", " ", " ", "    ", "\t", "\n", "\n", "\n\n", "\r\n", "\r", "*", "**", "_", "__", "~", "~~", "`",
    "```", "~~~", "[", "]", "](", ")", "![", "]: ", "<", ">", "> ", "<div>", "&", "&amp;", "&#10;", "\\", "#", "# ", "-",
    "- ", "+", "1. ", "[ ] ", "=", "|", "\n|-|-|\n", ".", "/", "\"", "https://a.bc/", "。", "「", "字", "🦀", "\u{301}",
    "\u{a0}",
];

#[rustfmt::skip]
pub(super) const TAGS: &[&str] = &[
    "<!channel>", "<!here>", "<@U1>", "<!subteam^S1>", "<at id=all>", "</at>", "<font color='red'>", "<a b='`'>", "&lt;",
    "!here>", "at id=all>", "!", "![a](b)", "![](https://a.bc)", "<https://a.bc>", "@all ", "@**all**", "@", "&#64;all",
];

fn tagged_noise() -> impl Strategy<Value = String> {
    vec(prop_oneof![4 => select(FRAGMENTS), 1 => select(TAGS)], 0..40).prop_map(|fragments| fragments.concat())
}

fn platform(limits: std::ops::Range<usize>) -> impl Strategy<Value = Format> {
    (select(&PLATFORMS[..]), limits).prop_map(|(format, limit)| Format { limit, ..format })
}

fn any_format(limits: std::ops::Range<usize>) -> impl Strategy<Value = Format> {
    prop_oneof![1 => format(limits.clone()), 2 => platform(limits)]
}

fn reply(blocks: usize) -> impl Strategy<Value = String> {
    vec(select(BLOCKS), 1..=blocks).prop_map(|blocks| {
        let template = blocks.join("\n\n");
        template.split_inclusive('@').enumerate().map(|(n, piece)| piece.replace('@', &format!("W{n}w"))).collect()
    })
}

pub(super) fn noise() -> impl Strategy<Value = String> {
    vec(select(FRAGMENTS), 0..40).prop_map(|fragments| fragments.concat())
}

fn format(limits: std::ops::Range<usize>) -> impl Strategy<Value = Format> {
    prop_oneof![limits.clone().prop_map(html), limits.prop_map(markdown)]
}

fn words(text: &str) -> Vec<usize> {
    text.split('W').skip(1).filter_map(|rest| rest.split_once('w')?.0.parse().ok()).collect()
}

fn prefixes(text: &str) -> impl Iterator<Item = &str> {
    text.char_indices().map(|(at, c)| text.split_at(at + c.len_utf8()).0)
}

fn shown(source: &str) -> String {
    joined(&checked(source, html(usize::MAX)))
}

/// Each word with the inline styles and code blocks that apply to it.
fn styled_words(source: &str) -> Vec<(usize, Vec<String>)> {
    let mut open = Vec::new();
    let mut styled = Vec::new();
    for part in checked(source, html(usize::MAX)) {
        for piece in format!("<>{}", part.markup()).split('<').skip(1) {
            let (tag, text) = piece.split_once('>').unwrap();
            match tag.chars().next() {
                Some('/') => drop(open.pop()),
                Some(_) => open.push(tag.to_owned()),
                None => {}
            }
            styled.extend(words(text).into_iter().map(|word| (word, open.clone())));
        }
    }
    styled
}

pub(super) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_text_gives_valid_parts_that_lose_nothing(source in noise(), format in format(2..60)) {
        let whole = without_whitespace(&joined(&checked(&source, Format { limit: usize::MAX, ..format })));
        let parts = checked(&source, format);
        let split = without_whitespace(&joined(&parts));
        if format == html(format.limit) && !source.contains('|') {
            prop_assert_eq!(split, whole);
        } else if !source.contains("```") && !source.contains("~~~") {
            prop_assert!(is_subsequence(&whole.replace('>', ""), &split), "{split:?}");
        }
        for part in parts {
            prop_assert!(!part.plain().trim().is_empty());
            let size = |part| format.unit.measure(&counted(part));
            let halves = part.halve().unwrap_or_default();
            prop_assert!(halves.iter().all(|half| size(half) < size(&part)));
        }
    }

    #[test]
    fn any_text_gives_harmless_parts_on_every_platform(source in tagged_noise(), format in platform(4..200)) {
        for part in checked(&source, format) {
            prop_assert!(!part.plain().trim().is_empty());
            for half in part.halve().unwrap_or_default() {
                assert_harmless(&half);
                prop_assert!(format.unit.measure(half.markup()) < format.unit.measure(part.markup()), "{:?}", half.markup());
            }
        }
    }

    #[test]
    fn any_break_has_text_on_both_sides(source in noise()) {
        if let Some(at) = last_break(&source, Break::Sentence) {
            let (left, right) = source.split_at(at);
            prop_assert!(!left.trim().is_empty() && !right.trim().is_empty());
        }
    }

    #[test]
    fn escaped_text_reads_back_as_it_was(text in noise()) {
        let expected = text.trim().replace("\r\n", " ").replace(['\r', '\n'], " ");
        let escaped = escape(&text);
        prop_assert_eq!(&shown(&escaped), &expected);
        let mut literal = String::new();
        for event in Parser::new(&escaped) {
            match event {
                Event::Text(text) => literal += &text,
                other => prop_assert!(matches!(other, Event::Start(Tag::Paragraph) | Event::End(_))),
            }
        }
        prop_assert_eq!(literal, expected);
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn every_word_appears_once_and_in_order(source in reply(12), format in any_format(48..300)) {
        prop_assert_eq!(words(&joined(&checked(&source, format))), words(&source));
    }

    #[test]
    fn split_markdown_keeps_the_style_of_every_word(
        source in reply(8),
        format in select(vec![markdown(0), DISCORD, SLACK, FEISHU]),
        limit in 48..200_usize,
    ) {
        let parts = checked(&source, Format { limit, ..format });
        // Discord has no indented code.
        let read = |part: &Part| match format {
            DISCORD => styled_words(&part.markup().lines().map(str::trim_start).collect::<Vec<_>>().join("\n")),
            _ => styled_words(part.markup()),
        };
        let styled: Vec<_> = parts.iter().flat_map(read).collect();
        prop_assert_eq!(styled, styled_words(&source));
    }
}

proptest! {
    #![proptest_config(seeded(90))]

    #[test]
    fn every_prefix_renders_and_grows_to_the_same_words(source in reply(6), format in any_format(48..120)) {
        let mut growing = Growing::new(format);
        for (prefix, c) in prefixes(&source).zip(source.chars()) {
            growing.push(c.encode_utf8(&mut [0; 4]));
            prop_assert_eq!(words(&joined(&checked(prefix, format))), words(prefix));
            prop_assert_eq!(words(&joined(growing.parts())), words(prefix));
            growing.parts().iter().for_each(assert_harmless);
            prop_assert!(growing.parts().iter().all(|part| format.fits(&counted(part))));
        }
        if format == html(format.limit) && !source.contains('|') {
            let grown: String = growing.parts().iter().map(|part| visible(part.markup())).collect();
            prop_assert_eq!(without_whitespace(&grown), without_whitespace(&shown(&source)));
        }
    }

    #[test]
    fn a_break_holds_however_the_reply_goes_on(
        source in reply(5),
        kind in select(&[Break::Paragraph, Break::Line, Break::Sentence][..]),
    ) {
        let mut breaks: Vec<_> = prefixes(&source).filter_map(|prefix| last_break(prefix, kind)).collect();
        breaks.dedup();
        for at in breaks {
            let (left, right) = source.split_at(at);
            prop_assert_eq!([styled_words(left), styled_words(right)].concat(), styled_words(&source), "{:?}", left);
        }
    }
}
