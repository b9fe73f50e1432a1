use super::{TELEGRAM, checked, markdown, markups};
use crate::markdown::escape;

#[track_caller]
fn assert_html(cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        assert_eq!(markups(source, TELEGRAM), [*expected], "{source:?}");
    }
}

#[test]
fn ordinary_text_is_not_taken_for_markup() {
    for text in [
        "max_retry_count and a_b_c",
        "3 * 4 * 5",
        "2*3*4 and (a+b)*(c+d)*(e)",
        "x**2 + y**2",
        "an unclosed **marker",
        "__init__.py and __main__",
        "src/**/*.rs and lib/**/*.rs",
        "~5 to ~10, or ~5~ish",
        "https://example.org/*a*/_b_/~c~/__d__.html",
        "first line\nsecond line\n\nnext paragraph",
    ] {
        assert_html(&[(text, text)]);
    }
}

#[test]
fn special_characters_are_escaped_once() {
    assert_html(&[
        ("Vec<u8> and Vec<std::string>", "Vec&lt;u8&gt; and Vec&lt;std::string&gt;"),
        ("<team@example.org>", "&lt;team@example.org&gt;"),
        ("a &amp; b && `&amp;`", "a &amp; b &amp;&amp; <code>&amp;amp;</code>"),
        ("https://example.org/a_b_c?x=1&y=2", "https://example.org/a_b_c?x=1&amp;y=2"),
        ("<div>\n**bold**\n</div>", "&lt;div&gt;\n<b>bold</b>\n&lt;/div&gt;"),
    ]);
}

#[test]
fn only_web_addresses_hide_behind_a_label() {
    assert_html(&[
        ("[notes](https://example.org/a_b_c?x=1&y=2)", r#"<a href="https://example.org/a_b_c?x=1&amp;y=2">notes</a>"#),
        ("[q](https://example.org/2*3*\"4)", r#"<a href="https://example.org/2*3*&quot;4">q</a>"#),
        ("![cat](https://example.org/c.png)", r#"<a href="https://example.org/c.png">cat</a>"#),
        ("![](https://example.org/c.png)", r#"<a href="https://example.org/c.png">https://example.org/c.png</a>"#),
        ("[run](javascript:alert(1))", "run (javascript:alert(1))"),
        ("[you](tg://user?id=1)", "you (tg://user?id=1)"),
        ("[guide](docs/guide.md)", "guide (docs/guide.md)"),
        ("[app](http://localhost:8080)", "app (http://localhost:8080)"),
        ("[a@example.org](mailto:a@example.org)", "a@example.org"),
    ]);
}

#[test]
fn styles_nest_only_as_telegram_allows() {
    assert_html(&[
        ("**a _b_ ~~c~~**", "<b>a <i>b</i> <s>c</s></b>"),
        ("**a `b` c**", "<b>a </b><code>b</code><b> c</b>"),
        ("[`a`](https://example.org)", r#"<a href="https://example.org">a</a>"#),
        ("# A **b**", "<b>A b</b>"),
        ("> a\n> > `b`\n\n> c", "<blockquote>a\n\n<code>b</code></blockquote>\n\n<blockquote>c</blockquote>"),
    ]);
}

#[test]
fn blocks_are_laid_out_as_text() {
    assert_html(&[
        ("# Title\ntext\n\n---\nend", "<b>Title</b>\n\ntext\n\n———\n\nend"),
        ("- a\n  - b\n    c\n- d\n\nend", "• a\n   • b\n      c\n• d\n\nend"),
        ("9. a\n\n9. b\n\n   c", "9. a\n\n10. b\n\n   c"),
        ("- [x] done\n- [ ] open", "☑ done\n☐ open"),
        ("- a\n  ```\n  b\n  ```\n  c", "• a\n<pre>b</pre>\n   c"),
        ("```rust,ignore\n  a < b\n```", "<pre><code class=\"language-rust\">  a &lt; b</code></pre>"),
    ]);
}

#[test]
fn markdown_that_shows_nothing_is_shown_as_written() {
    for text in ["[]()", "[a]: https://example.org", "```"] {
        assert_html(&[(text, text)]);
    }
    assert!(markups(" \n\t", TELEGRAM).is_empty());
}

#[test]
fn emphasis_works_next_to_cjk_punctuation() {
    assert_html(&[
        ("**提醒：**周五交稿", "<b>提醒：</b>周五交稿"),
        ("这是**「草稿」**版本", "这是<b>「草稿」</b>版本"),
        ("好，**一**，**\"二\"**和**三**。", "好，<b>一</b>，<b>\"二\"</b>和<b>三</b>。"),
        ("`**提醒：**周五 2*3`", "<code>**提醒：**周五 2*3</code>"),
        ("```\n**提醒：**周五 2*3\n```", "<pre>**提醒：**周五 2*3</pre>"),
    ]);
}

#[test]
fn a_narrow_table_is_a_grid_padded_by_display_width() {
    assert_html(&[(
        "| fruit | n |\n|---|--:|\n| 梨 | 1 |\n| **plum** | 20 |\n| 🍋 | 3 |",
        "<pre>fruit |  n\n------+---\n梨    |  1\nplum  | 20\n🍋    |  3</pre>",
    )]);
}

#[test]
fn a_table_that_is_wide_or_has_links_becomes_labelled_rows() {
    let long = "x".repeat(57);
    assert_html(&[
        (&format!("|a|b|\n|-|-|\n|1|{long}|\n|2||"), &format!("<b>a</b>: 1\n<b>b</b>: {long}\n\n<b>a</b>: 2")),
        ("|a|\n|-|\n|[b](https://example.org)|", r#"<b>a</b>: <a href="https://example.org">b</a>"#),
    ]);
}

#[test]
fn a_row_with_more_cells_than_its_header_keeps_them() {
    assert_html(&[
        ("|a|b|\n|-|-|\n| 1 | 2 | 3 |\n| 4 | 5 | |", "<pre>a | b\n--+------\n1 | 2 | 3\n4 | 5</pre>"),
        ("> |a|\n> |-|\n> | `ls | wc` |", "<blockquote><pre>a\n---------\n`ls | wc`</pre></blockquote>"),
    ]);
}

#[test]
fn a_table_of_mostly_missing_cells_stays_text() {
    let source = format!("{}\n{}{}", "|a".repeat(200), "|-".repeat(200), "\nb".repeat(200));
    assert_html(&[(&source, &source)]);
}

#[test]
fn plain_text_keeps_urls() {
    for format in [TELEGRAM, markdown(2000)] {
        let parts = checked("**a** < [b](https://example.org/b) <https://example.org/c>", format);
        assert_eq!(parts[0].plain(), "a < b (https://example.org/b) https://example.org/c");
    }
}

#[test]
fn escaping_touches_only_what_could_be_markup() {
    let harmless = "max_retry_count: 3 * 4 < 13 & C:\\dir (~5) #1 - done!";
    assert_eq!(escape(harmless), harmless);
    assert_eq!(escape("# *a*\n[b] <c> &amp;"), r"\# \*a\* \[b\] \<c> \&amp;");
    assert_eq!(escape("1. `a`"), r"1\. \`a\`");
}
