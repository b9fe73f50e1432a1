//! Parses Markdown the way a chat reader expects, which is not quite CommonMark.
//!
//! Characters that would mislead the parser are masked with inert punctuation of the same length in bytes. Offsets
//! therefore hold for the original, and the text of each event is taken from there.

use std::borrow::Cow;
use std::iter::repeat_n;
use std::ops::Range;

use memchr::{memchr_iter, memchr2_iter, memchr3_iter, memmem};
use pulldown_cmark::{CowStr, Event, LinkType, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthChar;

use super::slice;

const MASK: char = '%';
const SPARE_CELLS: usize = 10_000;

pub struct Syntax<'a> {
    source: &'a str,
    masked: Cow<'a, str>,
    options: Options,
}

impl<'a> Syntax<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        options.set(Options::ENABLE_TABLES, tables_are_affordable(source));
        let mut masks: Vec<_> =
            misleading_markers(source).chain(markers_in_urls(source)).chain(html_block_openers(source)).collect();
        if masks.is_empty() {
            return Self { source, masked: Cow::Borrowed(source), options };
        }
        masks.sort_unstable_by_key(|mask| mask.start);
        let prose = prose(source, options);
        let mut masked = String::with_capacity(source.len());
        for mask in masks {
            if mask.start >= masked.len() && prose[mask.clone()].iter().all(|&byte| byte) {
                masked.push_str(slice(source, masked.len()..mask.start));
                masked.extend(repeat_n(MASK, mask.len()));
            }
        }
        masked.push_str(source.split_at(masked.len()).1);
        Self { source, masked: Cow::Owned(masked), options }
    }

    /// The asterisks and underscores, outside URLs, that are text here but that CommonMark may take for emphasis.
    pub fn literal_markers(&self) -> impl Iterator<Item = usize> {
        let source = if matches!(self.masked, Cow::Owned(_)) { self.source } else { "" };
        let mut urls = urls(source).map(|(start, url)| start..start + url.len()).peekable();
        memchr2_iter(b'*', b'_', source.as_bytes()).filter(move |&at| {
            while urls.next_if(|url| url.end <= at).is_some() {}
            self.masked.as_bytes()[at] == MASK as u8 && urls.peek().is_none_or(|url| at < url.start)
        })
    }

    pub fn events(&self) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
        let mut row = Row::default();
        Parser::new_ext(&self.masked, self.options).into_offset_iter().flat_map(move |(mut event, range)| {
            if let Cow::Owned(masked) = &self.masked
                && let Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) = &mut event
                && masked.get(range.clone()) == Some(text)
            {
                *text = CowStr::Borrowed(slice(self.source, range.clone()));
            }
            let surplus = row.surplus(&event, &range, self.source);
            let surplus = surplus.map(|range| (Event::Text(slice(self.source, range.clone()).into()), range));
            surplus.into_iter().chain([(event, range)])
        })
    }
}

/// The parser drops the cells for which a table has no column, as when a row has a `|` in its text or its code.
#[derive(Default)]
struct Row {
    columns: usize,
    cells: usize,
    end: usize,
}

impl Row {
    /// At the end of a row's last cell, the text that follows on its line.
    fn surplus(&mut self, event: &Event, range: &Range<usize>, source: &str) -> Option<Range<usize>> {
        match event {
            Event::Start(Tag::Table(columns)) => self.columns = columns.len(),
            Event::Start(Tag::TableHead | Tag::TableRow) => (self.cells, self.end) = (0, range.end),
            Event::End(TagEnd::TableCell) if self.cells + 1 < self.columns => self.cells += 1,
            Event::End(TagEnd::TableCell) => {
                let start = range.start + source.get(range.clone())?.trim_end().len();
                let rest = source.get(start..self.end)?.trim_end_matches(|c: char| c == '|' || c.is_whitespace());
                return (!rest.is_empty()).then(|| start..start + rest.len());
            }
            _ => {}
        }
        None
    }
}

/// Whether a line looks like `[name]: target`, which can change the meaning of text any distance away.
pub fn defines_links(markdown: &str) -> bool {
    markdown.lines().any(|line| {
        let definition = line.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']'));
        definition.is_some_and(|(_, rest)| rest.starts_with(':'))
    })
}

/// The parser fills short rows with empty cells, so a very wide table over many short lines costs their product.
fn tables_are_affordable(source: &str) -> bool {
    if !source.contains('|') {
        return false;
    }
    let lines = || source.split(['\n', '\r']);
    let rules = lines().filter(|line| line.bytes().all(|byte| b"|-:> \t".contains(&byte)));
    let columns = rules.map(|rule| rule.matches('|').count()).max().unwrap_or(0);
    columns.saturating_mul(lines().count()) <= source.len() * 2 + SPARE_CELLS
}

/// Which bytes may be masked. Inline code and link targets could not be restored afterwards.
fn prose(source: &str, options: Options) -> Vec<bool> {
    let mut prose = vec![false; source.len()];
    let mut autolink_end = 0;
    for (event, Range { start, end }) in Parser::new_ext(source, options).into_offset_iter() {
        match event {
            Event::Start(Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. }) => autolink_end = end,
            Event::Text(_) if start >= autolink_end => prose[start..end].fill(true),
            Event::Html(_) => prose[start..end]
                .iter_mut()
                .zip(slice(source, start..end).bytes())
                .for_each(|(maskable, byte)| *maskable = byte == b'<'),
            Event::Start(tag @ (Tag::Emphasis | Tag::Strong | Tag::Strikethrough)) => {
                let marker = if tag == Tag::Emphasis { 1 } else { 2 };
                prose[start..start + marker].fill(true);
                prose[end - marker..end].fill(true);
            }
            _ => {}
        }
    }
    prose
}

fn misleading_markers(source: &str) -> impl Iterator<Item = Range<usize>> {
    memchr3_iter(b'*', b'_', b'~', source.as_bytes()).filter_map(|start| {
        let (left, rest) = source.split_at(start);
        let marker = rest.chars().next()?;
        if left.ends_with([marker, '\\']) {
            return None;
        }
        let right = rest.trim_start_matches(marker);
        let run = start..source.len() - right.len();
        let before = left.chars().next_back().unwrap_or(' ');
        let after = right.chars().next().unwrap_or(' ');
        let operand = |c: char, bracket| c.is_ascii_alphanumeric() || c == bracket;
        let extension = right.strip_prefix('.').is_some_and(|name| name.starts_with(char::is_alphanumeric));
        match (marker, run.len()) {
            // `5~10`
            ('~', 1) if !before.is_whitespace() => Some(run),
            // `2*3`, `(a)*(b)`
            ('*', 1) if operand(before, ')') && operand(after, '(') => Some(run),
            // `x**2`
            ('*', 2) if operand(before, ')') && after.is_ascii_digit() => Some(run),
            // `src/**/*.rs`
            ('*', _) if before == '/' && (after == '/' || extension) => Some(run),
            // `__init__`
            ('_', 2) if !before.is_alphanumeric() => {
                let name = right.split(|c| !matches!(c, 'a'..='z' | '0'..='9' | '_')).next()?;
                name.ends_with("__").then(|| start..run.end + name.len())
            }
            // CommonMark wants a space or punctuation outside `**「…」**`, which Chinese, Japanese and Korean lack.
            ('*', _) | ('~', 2) if is_wide(before) || is_wide(after) => match (before, after) {
                _ if before.is_alphanumeric() && is_punctuation(after) => Some(start - before.len_utf8()..start),
                _ if is_punctuation(before) && after.is_alphanumeric() => Some(run.end..run.end + after.len_utf8()),
                _ => None,
            },
            _ => None,
        }
    })
}

/// Each bare URL from its `://` on. Markers at the very end are left out: they close emphasis around it.
fn urls(source: &str) -> impl Iterator<Item = (usize, &[u8])> {
    let mut scanned = 0;
    memmem::find_iter(source.as_bytes(), "://").filter_map(move |start| {
        let rest = source.get(start..).filter(|_| start >= scanned)?;
        let url = rest.split(|c: char| !c.is_ascii_graphic() || "<>)]|\"`".contains(c)).next()?;
        scanned = start + url.len();
        Some((start, url.trim_end_matches(|c: char| c.is_ascii_punctuation() && c != '/').as_bytes()))
    })
}

fn markers_in_urls(source: &str) -> impl Iterator<Item = Range<usize>> {
    urls(source).flat_map(|(start, url)| {
        let harmless = |at: usize| match url[at - 1..] {
            [b'\\', ..] => true,
            [before, b'_', after, ..] => before.is_ascii_alphanumeric() && after.is_ascii_alphanumeric(),
            _ => false,
        };
        memchr3_iter(b'*', b'_', b'~', url).filter(move |&at| !harmless(at)).map(move |at| start + at..start + at + 1)
    })
}

/// A line that starts with a tag would switch Markdown off for the lines after it.
fn html_block_openers(source: &str) -> impl Iterator<Item = Range<usize>> {
    let starts_line = |&at: &usize| {
        let left = source.split_at(at).0.trim_end_matches(' ');
        left.is_empty() || left.ends_with('\n')
    };
    memchr_iter(b'<', source.as_bytes()).filter(starts_line).map(|at| at..at + 1)
}

pub fn is_wide(c: char) -> bool {
    c.width() == Some(2)
}

pub fn is_punctuation(c: char) -> bool {
    !c.is_alphanumeric() && !c.is_whitespace()
}
