//! Spells an excerpt in each dialect.

use super::Dialect;
use super::document::{Excerpt, Style, Token};

impl Dialect {
    /// The most markup that a message may hold, tags and link targets included.
    pub(super) fn max_bytes(self) -> usize {
        match self {
            Self::Markdown => usize::MAX,
            Self::Html => 32_767,
        }
    }

    /// Telegram drops the formatting beyond this many entities.
    pub(super) fn max_styles(self) -> usize {
        match self {
            Self::Markdown => usize::MAX,
            Self::Html => 100,
        }
    }
}

pub fn markup(excerpt: &Excerpt, dialect: Dialect) -> String {
    match dialect {
        // The text is the source, markers and all.
        Dialect::Markdown => plain(excerpt),
        Dialect::Html => html(excerpt),
    }
}

pub fn plain(excerpt: &Excerpt) -> String {
    let mut out = String::with_capacity(excerpt.text().len());
    excerpt.walk(|token| match token {
        Token::Text(text) => out.push_str(text),
        Token::Close(Style::Link(url)) if !out.ends_with(url) => out.extend([" (", url, ")"]),
        Token::Open(_) | Token::Close(_) => {}
    });
    out
}

fn html(excerpt: &Excerpt) -> String {
    let mut out = String::with_capacity(excerpt.text().len() * 9 / 8);
    excerpt.walk(|token| match token {
        Token::Text(text) => push_escaped(&mut out, text),
        Token::Open(style) => {
            let (open, attribute, _) = tags(style);
            out.push_str(open);
            if let Some(value) = attribute {
                for (index, piece) in value.split('"').enumerate() {
                    out.push_str(if index > 0 { "&quot;" } else { "" });
                    push_escaped(&mut out, piece);
                }
                out.push_str("\">");
            }
        }
        Token::Close(style) => out.push_str(tags(style).2),
    });
    out
}

/// The opening tag up to any attribute value, that value, and the closing tag.
fn tags(style: &Style) -> (&'static str, Option<&str>, &'static str) {
    match style {
        Style::Bold => ("<b>", None, "</b>"),
        Style::Italic => ("<i>", None, "</i>"),
        Style::Strike => ("<s>", None, "</s>"),
        Style::Code => ("<code>", None, "</code>"),
        Style::Link(url) => ("<a href=\"", Some(url), "</a>"),
        Style::Quote => ("<blockquote>", None, "</blockquote>"),
        Style::Pre { language: None } => ("<pre>", None, "</pre>"),
        Style::Pre { language: Some(name) } => ("<pre><code class=\"language-", Some(name), "</code></pre>"),
    }
}

fn push_escaped(out: &mut String, mut text: &str) {
    while let Some(at) = memchr::memchr3(b'<', b'>', b'&', text.as_bytes()) {
        let (safe, rest) = text.split_at(at);
        let (special, rest) = rest.split_at(1);
        out.push_str(safe);
        out.push_str(match special {
            "<" => "&lt;",
            ">" => "&gt;",
            _ => "&amp;",
        });
        text = rest;
    }
    out.push_str(text);
}
