//! Collects a table's cells and sets them in a monospace grid.

use std::mem::take;

use pulldown_cmark::{Alignment, Event, Tag, TagEnd};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// A wider grid wraps on a phone and becomes unreadable.
const MAX_GRID_WIDTH: usize = 60;
/// Headings are repeated, so their size is bounded in bytes: width does not count invisible characters.
const MAX_HEADER_BYTES: usize = 1024;
const MAX_LABEL_BYTES: usize = 64;
const DIVIDER: &str = " | ";

pub type Cell<'a> = Vec<Event<'a>>;
type Row<'a> = Vec<Cell<'a>>;

pub struct Table<'a> {
    alignments: Vec<Alignment>,
    /// The header, then the body.
    rows: Vec<Row<'a>>,
    row: Row<'a>,
    cell: Cell<'a>,
    has_links: bool,
}

impl<'a> Table<'a> {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, rows: Vec::new(), row: Row::new(), cell: Cell::new(), has_links: false }
    }

    pub fn push(&mut self, event: Event<'a>) {
        self.has_links |= matches!(event, Event::Start(Tag::Link { .. } | Tag::Image { .. }));
        match event {
            Event::Start(Tag::TableHead | Tag::TableRow | Tag::TableCell) => {}
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => self.rows.push(take(&mut self.row)),
            Event::End(TagEnd::TableCell) => self.row.push(take(&mut self.cell)),
            event => self.cell.push(event),
        }
    }

    /// The header lines and the body lines, unless the grid would be too wide or would lose links.
    pub fn grid(&self) -> Option<(String, String)> {
        let dividers = DIVIDER.len() * self.alignments.len().saturating_sub(1);
        if self.has_links || dividers > MAX_GRID_WIDTH {
            return None;
        }
        let rows: Vec<Vec<String>> = self.rows.iter().map(|row| row.iter().map(text).collect()).collect();
        let mut widths = vec![0; self.alignments.len()];
        for row in &rows {
            widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.width().max(*width));
        }
        if widths.iter().sum::<usize>() + dividers > MAX_GRID_WIDTH {
            return None;
        }
        let mut lines = rows.iter().map(|row| self.line(row, &widths));
        let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
        let header = format!("{}{}\n", lines.next()?, rule.join("-+-"));
        (header.len() <= MAX_HEADER_BYTES).then(|| (header, lines.collect()))
    }

    /// A table with no body gets one empty row, to show its headings with.
    pub fn into_header_and_rows(self) -> (Row<'a>, Vec<Row<'a>>) {
        let mut rows = self.rows.into_iter();
        let header = rows.next().unwrap_or_default();
        let rows = if rows.len() == 0 { vec![vec![Cell::new(); header.len()]] } else { rows.collect() };
        (header, rows)
    }

    fn line(&self, row: &[String], widths: &[usize]) -> String {
        let cells = row.iter().zip(widths).zip(&self.alignments).map(|((cell, width), alignment)| {
            let padding = width - cell.width();
            let left = match alignment {
                Alignment::None | Alignment::Left => 0,
                Alignment::Center => padding / 2,
                Alignment::Right => padding,
            };
            format!("{}{cell}{}", " ".repeat(left), " ".repeat(padding - left))
        });
        format!("{}\n", cells.collect::<Vec<_>>().join(DIVIDER).trim_end())
    }
}

/// A heading, shortened for repeating on every row.
pub fn label(heading: &Cell) -> String {
    let mut label = text(heading);
    let overflow = label.grapheme_indices(true).find(|(at, grapheme)| at + grapheme.len() > MAX_LABEL_BYTES);
    if let Some((at, _)) = overflow {
        label.replace_range(at.., "…");
    }
    label
}

fn text(cell: &Cell) -> String {
    let pieces = cell.iter().filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => Some(&**text),
        _ => None,
    });
    pieces.collect()
}
