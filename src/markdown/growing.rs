//! Renders a reply that is still being streamed, without going over all of it each time.

use super::boundary::{Boundary, Cut};
use super::syntax::defines_links;
use super::{Format, Part, render};

/// A reply still being streamed.
#[derive(Debug)]
pub struct Growing {
    format: Format,
    markdown: String,
    parts: Vec<Part>,
    sealed: Seal,
    /// The length of `markdown` when `parts` was last brought up to date.
    rendered: usize,
}

/// So many parts, made from so many bytes of Markdown, are final.
#[derive(Debug, Default)]
struct Seal {
    parts: usize,
    bytes: usize,
}

impl Growing {
    pub fn new(format: Format) -> Self {
        Self { format, markdown: String::new(), parts: Vec::new(), sealed: Seal::default(), rendered: 0 }
    }

    pub fn push(&mut self, text: &str) {
        self.markdown.push_str(text);
    }

    /// The messages that show the reply so far. Full parts that end between top-level blocks are not rendered again,
    /// unless a link definition turns up, since they may refer to it.
    pub fn parts(&mut self) -> &[Part] {
        if self.rendered < self.markdown.len() {
            self.rendered = self.markdown.len();
            let has_definitions = defines_links(self.markdown.split_at(self.sealed.bytes).1);
            if has_definitions {
                self.sealed = Seal::default();
            }
            let tail = self.markdown.split_at(self.sealed.bytes).1;
            let parts = render(tail, self.format);
            self.parts.truncate(self.sealed.parts);
            if !has_definitions && let Some(seal) = last_seal(tail, &parts) {
                self.sealed.parts += seal.parts;
                self.sealed.bytes += seal.bytes;
            }
            self.parts.extend(parts);
        }
        &self.parts
    }
}

fn last_seal(markdown: &str, parts: &[Part]) -> Option<Seal> {
    parts.array_windows().enumerate().rev().find_map(|(index, [full, following])| {
        let blocks = &full.document.blocks;
        let block = blocks.get(blocks.partition_point(|block| block.text < full.range.end))?;
        let cut = Cut::near(markdown, block.source);
        // Until its first line is complete, a block may yet turn out to belong to the one before.
        let settled = cut.boundary == Boundary::Paragraph && markdown.split_at(cut.next).1.contains('\n');
        let between = block.text <= following.range.start;
        (between && settled).then_some(Seal { parts: index + 1, bytes: cut.next })
    })
}
