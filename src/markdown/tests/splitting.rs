use super::{PLATFORMS, SLACK, TELEGRAM, checked, html, joined, markdown, markups, without_whitespace};
use crate::markdown::{Format, Part, Unit, render};

#[test]
fn length_is_counted_in_the_platforms_unit_after_rendering() {
    let crabs = "🦀".repeat(2100);
    assert_eq!(markups(&crabs, TELEGRAM), ["🦀".repeat(2048), "🦀".repeat(52)]);
    assert_eq!(markups(&crabs, Format { unit: Unit::Chars, ..TELEGRAM }), [crabs]);
    assert_eq!(markups(&"&".repeat(4096), TELEGRAM), ["&amp;".repeat(4096)]);
}

#[test]
fn cuts_prefer_paragraphs_then_lines_then_sentences_then_spaces() {
    for format in [html(20), markdown(20)] {
        assert_eq!(markups("aaaa bbbb cc\n\ndd\nee. Ff gg", format), ["aaaa bbbb cc", "dd\nee. Ff gg"]);
        assert_eq!(markups("aaaa bbbb cc\ndd. Ee ff gg", format), ["aaaa bbbb cc", "dd. Ee ff gg"]);
        assert_eq!(markups("aaaa bbbb cc. Dd ee ff gg", format), ["aaaa bbbb cc.", "Dd ee ff gg"]);
        assert_eq!(markups("aaaa bbbb cccc dddddd ee", format), ["aaaa bbbb cccc", "dddddd ee"]);
    }
    let sentence = "明天北京晴转多云吗？";
    assert_eq!(markups(&sentence.repeat(600), TELEGRAM), [sentence.repeat(409), sentence.repeat(191)]);
}

#[test]
fn a_part_is_short_only_to_keep_a_word_whole() {
    assert_eq!(markups("Hi.\n\naaaa bbbb cccc dddd", html(20)), ["Hi.\n\naaaa bbbb cccc", "dddd"]);
    assert_eq!(markups("See https://example.org", html(20)), ["See", "https://example.org"]);
    assert_eq!(markups("a bbbbbbbbbbbb", html(10)), ["a bbbbbbbb", "bbbb"]);
}

#[test]
fn graphemes_are_divided_only_when_longer_than_the_limit() {
    for grapheme in ["👨‍👩‍👧‍👦", "🇯🇵", "e\u{301}"] {
        for limit in 11..40 {
            let parts = markups(&grapheme.repeat(30), html(limit));
            assert!(parts.iter().all(|part| part.replace(grapheme, "").is_empty()), "{parts:?}");
        }
    }
    assert_eq!(markups("e\u{301}\u{301}\u{301}", html(2)), ["e\u{301}", "\u{301}\u{301}"]);
    assert_eq!(joined(&render("🦀 a", html(0))), "🦀\na");
}

#[test]
fn styles_carry_across_a_cut() {
    assert_eq!(markups("**aaaa _bbbb cccc_**", html(10)), ["<b>aaaa <i>bbbb</i></b>", "<b><i>cccc</i></b>"]);
    assert_eq!(markups("**aaaa _bbbb cccc_**", markdown(16)), ["**aaaa _bbbb_**", "**_cccc_**"]);
    assert_eq!(markups("> aaaa bbbb cccc", markdown(12)), ["> aaaa bbbb", "> cccc"]);
}

#[test]
fn parts_stay_within_telegrams_entity_and_byte_limits() {
    assert_eq!(markups(&"*a* ".repeat(150), TELEGRAM), [["<i>a</i>"; 100].join(" "), ["<i>a</i>"; 50].join(" ")]);
    let links = checked(&format!("[a](https://example.org/{}) ", "x".repeat(1000)).repeat(90), TELEGRAM);
    assert_eq!(without_whitespace(&joined(&links)), "a".repeat(90));
    assert!(links.len() <= 5);
}

#[test]
fn markdown_that_fits_is_unchanged() {
    let source = "  # a\n\n```\nnever closed\n";
    assert_eq!(markups(source, markdown(usize::MAX)), [source]);
}

#[test]
fn a_long_code_block_is_closed_and_reopened() {
    let lines = |count| "  key = \"some text\"\n".repeat(count);
    let block = |count| format!("```toml\n{}```", lines(count));
    assert_eq!(markups(&block(250), markdown(2000)), [block(99), block(99), block(52)]);
    assert_eq!(markups(&format!("```toml\n{}", lines(250)), markdown(2000)), [block(99), block(99), block(52)]);
    let pre = |count| format!("<pre><code class=\"language-toml\">{}</code></pre>", lines(count).trim_end());
    assert_eq!(markups(&block(250), html(2000)), [pre(100), pre(100), pre(50)]);
}

#[test]
fn a_longer_fence_keeps_its_length() {
    let block = |count| format!("````\n{}````", "```\n".repeat(count));
    assert_eq!(markups(&block(600), markdown(2000)), [block(497), block(103)]);
}

#[test]
fn an_info_string_that_crowds_out_the_code_is_dropped() {
    let source = format!("```{}\n{}```", "x".repeat(1990), "code\n".repeat(10));
    assert_eq!(markups(&source, markdown(2000)), [format!("```\n{}```", "code\n".repeat(10))]);
}

#[test]
fn a_fence_at_the_limit_leaves_no_empty_block() {
    let block = |count| format!("```\n{}```", "abcdefg\n".repeat(count));
    let source = format!("{}\nafter", block(249));
    assert_eq!(markups(&source, markdown(1999)), [block(249), "after".to_owned()]);
    assert_eq!(markups(&source, markdown(1998)), [block(248), format!("{}\nafter", block(1))]);
}

#[test]
fn a_code_block_is_reopened_inside_its_containers() {
    assert_eq!(markups("> ```\n> aaaa\n> bbbb\n> ```", markdown(20)), ["> ```\n> aaaa\n> ```", "> ```\n> bbbb\n> ```"]);
    assert_eq!(
        markups("1. - ```\n     aaaa\n     bbbb\n     ```", markdown(30)),
        ["1. - ```\n     aaaa\n     ```", "1. - ```\n     bbbb\n     ```"]
    );
}

#[test]
fn a_code_block_that_only_its_item_ends_is_closed() {
    assert_eq!(
        markups("1. aaaa bbbb cccc dddd\n\n   ```\n   e\nf", markdown(24)),
        ["1. aaaa bbbb cccc dddd", "   ```\n   e\n   ```\nf"]
    );
}

#[test]
fn an_unfinished_code_block_is_closed_inside_its_containers() {
    assert_eq!(markups("> ```\n> a", SLACK), ["> ```\n> a\n> ```"]);
    assert_eq!(markups("1. a\n   ```sh\n   b", SLACK), ["1. a\n   ```sh\n   b\n   ```"]);
    assert_eq!(markups("- ```\nb", SLACK), ["- ```\n  ```\nb"]);
}

#[test]
fn a_cut_in_inline_code_makes_no_fence() {
    assert_eq!(markups("``aaaa bbbb cccc `d``", markdown(18)), ["``aaaa bbbb``", "``cccc `d``"]);
}

#[test]
fn a_long_table_splits_between_rows_and_repeats_its_header() {
    let table = |rows: std::ops::Range<usize>| {
        format!("|num|fruit|\n|-|-|{}", rows.map(|n| format!("\n|{n}|plum|")).collect::<String>())
    };
    let grid = |rows: std::ops::Range<usize>| {
        format!("<pre>num | fruit\n----+------{}</pre>", rows.map(|n| format!("\n{n} | plum")).collect::<String>())
    };
    assert_eq!(markups(&table(100..300), markdown(2000)), [table(100..280), table(280..300)]);
    assert_eq!(markups(&table(100..300), html(2000)), [grid(100..279), grid(279..300)]);
}

#[test]
fn a_part_can_be_halved_until_one_character_is_left() {
    let halves = |source, format| {
        checked(source, format)[0].halve().map(|parts| parts.iter().map(Part::markup).collect::<Vec<_>>().join("|"))
    };
    assert_eq!(halves("**aaaa bbbb cccc dddd**", TELEGRAM).unwrap(), "<b>aaaa bbbb</b>|<b>cccc dddd</b>");
    assert_eq!(halves("**aaaa bbbb cccc dddd**", markdown(99)).unwrap(), "**aaaa bbbb**|**cccc dddd**");
    assert_eq!(halves("ab", TELEGRAM).unwrap(), "a|b");
    assert_eq!(halves("🦀", TELEGRAM), None);
}

#[test]
fn hostile_input_neither_overflows_the_stack_nor_multiplies() {
    let sources = [
        format!("{}a", "> ".repeat(10_000)),
        format!("{}a{}", "- ".repeat(5000), "\nb".repeat(2000)),
        format!("{}a{}", "*_".repeat(5000), "_*".repeat(5000)),
        format!("{}a{}", "![".repeat(3000), "](b)".repeat(3000)),
        format!("|{}|\n|-|\n{}", "h".repeat(5000), "|a|\n".repeat(1000)),
        format!("[{}](https://example.org/{})", "a\n".repeat(2000), "x".repeat(200)),
        "<".repeat(10_000),
    ];
    for source in &sources {
        for format in
            PLATFORMS.map(|format| Format { limit: 500, ..format }).into_iter().chain([html(500), markdown(500)])
        {
            assert!(joined(&checked(source, format)).len() < 20 * source.len());
        }
    }
}
