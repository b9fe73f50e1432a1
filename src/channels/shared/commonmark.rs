//! For platforms that read Markdown by the letter.

use pulldown_cmark::{Event, Options, Parser};

/// Makes each line break within a paragraph a hard one, since CommonMark would join the lines.
pub fn keep_lines(markdown: &str) -> String {
    harden(markdown, Options::ENABLE_TABLES)
}

/// Where a table may be read as a paragraph.
pub fn keep_lines_and_rows(markdown: &str) -> String {
    harden(markdown, Options::empty())
}

fn harden(markdown: &str, options: Options) -> String {
    let (mut kept, mut rest) = (String::with_capacity(markdown.len()), markdown);
    for (event, range) in Parser::new_ext(markdown, options).into_offset_iter() {
        if event == Event::SoftBreak {
            let (line, after) = rest.split_at(range.start - (markdown.len() - rest.len()));
            kept.extend([line, "  "]);
            rest = after;
        }
    }
    kept + rest
}
