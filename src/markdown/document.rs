//! The dialect-neutral form of a reply: text, and what applies to ranges of it.

use std::iter::successors;
use std::ops::Range;

use super::{Unit, slice};

#[derive(Debug, Default)]
pub struct Document {
    pub text: String,
    /// No style lies inside one of its own kind, and code lies inside nothing but a quote or a heading.
    pub styles: Spans<Style>,
    pub frames: Spans<Frame>,
    pub blocks: Vec<Block>,
    /// The tables that are left for the receiver to draw.
    pub tables: Vec<Range<usize>>,
}

#[derive(Debug, Clone)]
pub enum Style {
    Bold,
    Italic,
    Strike,
    Code,
    Link(String),
    Quote,
    Heading(usize),
    Pre { language: Option<String> },
}

/// Text that is repeated at a cut so that both sides stand alone.
#[derive(Debug)]
pub enum Frame {
    /// A quote or list item in Markdown source, with the marker that opens it.
    Container(String),
    /// A construct that may be cut only within `body`: a code block between its fences, a table below its header.
    Pair { body: Range<usize>, reopen: String, close: String },
    /// A construct that a cut would break, such as a link in Markdown source.
    Atom,
}

/// Where a top-level block starts, in the document's text and in the Markdown it was read from.
#[derive(Debug, Clone, Copy)]
pub struct Block {
    pub text: usize,
    pub source: usize,
}

impl Document {
    pub fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    /// Whether one part may stop at `end` and the following one start at `next`.
    pub fn can_cut(&self, end: usize, next: usize) -> bool {
        let touches_backtick = || {
            let (left, right) = (self.text.split_at(end).0, self.text.split_at(next).1);
            left.ends_with('`') || right.trim_start_matches([' ', '\t', '>']).starts_with('`')
        };
        self.frames.around(end).all(|span| match &span.value {
            Frame::Container(_) => true,
            // With the marker that is repeated there, it would make a longer one, or a fence.
            Frame::Pair { reopen, .. } if reopen.ends_with('`') && touches_backtick() => false,
            Frame::Pair { body, .. } => body.start < end && next < body.end,
            Frame::Atom => false,
        })
    }

    pub fn excerpt(&self, mut range: Range<usize>, framed: bool) -> Excerpt<'_> {
        let (mut before, mut after) = (String::new(), String::new());
        if framed {
            let (markers, margin) = self.containers(range.start);
            // An indent of up to three spaces means nothing, so a lone bullet or number need not be repeated.
            before = if markers.len() < 4 { margin.clone() } else { markers };
            if self.text.split_at(range.start).0.ends_with('\n') {
                let line = slice(&self.text, range.clone()).bytes();
                range.start += line.zip(margin.bytes()).take_while(|(own, repeated)| own == repeated).count();
            }
            for (reopen, _) in self.pairs(range.start).into_iter().rev() {
                before += &indent(reopen, &margin);
            }
            // A block that is still open reaches further than the containers around it.
            let (_, margin) = self.containers(range.end.saturating_sub(1));
            after = self.pairs(range.end).into_iter().map(|(_, close)| indent(close, &margin)).collect();
        }
        Excerpt { document: self, before, range, after }
    }

    /// The prefixes that open and that continue the containers around an offset.
    fn containers(&self, at: usize) -> (String, String) {
        let mut markers = String::new();
        for span in self.frames.around(at) {
            if let Frame::Container(marker) = &span.value {
                markers.insert_str(0, marker);
            }
        }
        let margin = markers.replace(|c| c != '>', " ");
        (markers, margin)
    }

    /// How to reopen and close each pair whose body holds an offset, innermost first.
    fn pairs(&self, at: usize) -> Vec<(&str, &str)> {
        let pairs = self.frames.around(at).filter_map(|span| match &span.value {
            Frame::Pair { body, reopen, close } if (body.start..=body.end).contains(&at) => {
                Some((reopen.as_str(), close.as_str()))
            }
            _ => None,
        });
        pairs.collect()
    }
}

fn indent(lines: &str, margin: &str) -> String {
    lines.replace('\n', &format!("\n{margin}"))
}

/// A range of a document, with the text that its frames add on either side.
pub struct Excerpt<'a> {
    document: &'a Document,
    before: String,
    range: Range<usize>,
    after: String,
}

pub enum Token<'a> {
    Open(&'a Style),
    Text(&'a str),
    Close(&'a Style),
}

impl Excerpt<'_> {
    pub fn text(&self) -> &str {
        slice(&self.document.text, self.range.clone())
    }

    pub fn measure(&self, unit: Unit) -> usize {
        unit.measure(&self.before) + unit.measure(self.text()) + unit.measure(&self.after)
    }

    /// Visits the text and its styles in order. Every style that is opened is also closed.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(Token<'a>)) {
        let Document { text, styles, .. } = self.document;
        let Range { start: mut at, end } = self.range;
        let mut open: Vec<_> = styles.around(at).collect();
        open.reverse();
        open.iter().for_each(|span| visit(Token::Open(&span.value)));
        visit(Token::Text(&self.before));

        let ahead = styles.onwards(at).iter().take_while(|span| span.range.start < end);
        for next in ahead.map(Some).chain([None]) {
            let until = next.map_or(end, |span| span.range.start);
            while let Some(span) = open.pop_if(|span| span.range.end.min(end) <= until) {
                let stop = span.range.end.min(end);
                visit(Token::Text(slice(text, at..stop)));
                visit(Token::Close(&span.value));
                at = stop;
            }
            visit(Token::Text(slice(text, at..until)));
            at = until;
            if let Some(span) = next {
                visit(Token::Open(&span.value));
                open.push(span);
            }
        }
        visit(Token::Text(&self.after));
    }
}

/// Properly nested ranges, in order of their starts.
#[derive(Debug)]
pub struct Spans<T>(Vec<Span<T>>);

#[derive(Debug)]
pub struct Span<T> {
    pub range: Range<usize>,
    pub value: T,
    parent: Option<usize>,
}

impl<T> Default for Spans<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Spans<T> {
    /// Spans nested deeper are dropped, which keeps every look-up cheap.
    const MAX_DEPTH: usize = 16;

    /// Adds a span that starts no earlier than those before it.
    pub fn push(&mut self, range: Range<usize>, value: T) {
        let mut ancestors = self.enclosing(self.0.len(), range.start);
        let parent = ancestors.next();
        if 1 + ancestors.count() < Self::MAX_DEPTH {
            self.0.push(Span { range, value, parent });
        }
    }

    /// Ends the innermost span that reaches beyond `at`.
    pub fn close(&mut self, at: usize) {
        let innermost = self.enclosing(self.0.len(), at).next();
        if let Some(index) = innermost {
            self.0[index].range.end = at;
        }
    }

    /// The spans that a cut at this offset would divide, innermost first.
    pub fn around(&self, at: usize) -> impl Iterator<Item = &Span<T>> {
        self.enclosing(self.count_before(at), at).map(|index| &self.0[index])
    }

    /// The spans that start at this offset or later.
    pub fn onwards(&self, at: usize) -> &[Span<T>] {
        &self.0[self.count_before(at)..]
    }

    fn count_before(&self, at: usize) -> usize {
        self.0.partition_point(|span| span.range.start < at)
    }

    /// Those of the first `count` spans that reach beyond `at`, which can only be the last one and its ancestors.
    fn enclosing(&self, count: usize, at: usize) -> impl Iterator<Item = usize> {
        successors(count.checked_sub(1), |&index| self.0[index].parent)
            .filter(move |&index| self.0[index].range.end > at)
    }
}
