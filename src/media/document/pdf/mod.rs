//! A PDF as Markdown. A PDF only says where its glyphs go, so words, lines, columns, tables and headings are
//! all worked out from positions. Distances are in points, with y growing down the page.

mod aligned;
mod columns;
#[cfg(test)]
mod fuzz;
mod glyphs;
mod letters;
mod lines;
mod prose;
mod ruled;
mod scan;
#[cfg(test)]
mod tests;

use hayro::hayro_interpret::InterpreterCache;
use hayro::hayro_syntax::{DecryptionError, LoadPdfError, Pdf, page::Page};
use image::GrayImage;

use crate::{media::Unreadable, words::phrase};
use glyphs::Layer;
use prose::{Block, Sizes};

const MAX_PAGES: usize = 5000;
const MAX_SCANNED_PAGES: usize = 20;

/// The text, and the reason if some pages are missing from it.
pub fn read(
    bytes: Vec<u8>,
    ocr: &dyn Fn(&GrayImage) -> Result<String, Unreadable>,
) -> Result<(String, Option<Unreadable>), Unreadable> {
    let mut trouble = is_cut_short(&bytes).then_some(Unreadable::Corrupt);
    let pdf = open(bytes)?;
    let (cache, mut sizes, mut scanner) = (InterpreterCache::new(), Sizes::default(), scan::Scanner::new(ocr));
    let (mut pages, mut has_text) = (Vec::new(), false);
    for page in pdf.pages().iter() {
        let drawing = glyphs::draw(page, &cache);
        let is_scan = drawing.is_scan();
        sizes.count(drawing.layers.iter().flat_map(|layer| &layer.words));
        let mut blocks: Vec<_> = drawing.layers.into_iter().flat_map(lay_out).collect();
        let mut failure = has_lost_contents(page).then_some(Unreadable::Corrupt);
        if is_scan {
            crate::process::leave_idle_time();
            match scanner.read(page) {
                // What the page says in type is exact, so OCR replaces it only by finding more.
                Ok(text) if text.split_whitespace().map(str::len).sum::<usize>() > drawing.legible_bytes * 5 / 4 => {
                    blocks = vec![Block::Verbatim(text.trim().to_owned())];
                }
                Ok(_) if blocks.is_empty() => blocks.push(Block::Verbatim("[A picture with no legible text]".into())),
                Ok(_) => {}
                Err(why) => failure = Some(why),
            }
        }
        has_text |= !blocks.is_empty();
        if let Some(why) = failure {
            let what = if blocks.is_empty() { "This page" } else { "Part of this page" };
            blocks.push(Block::Verbatim(format!("[{what} could not be read: {why}]")));
            trouble.get_or_insert(why);
        }
        pages.push(blocks);
    }
    match trouble {
        Some(why) if !has_text => Err(why),
        None if !has_text => Ok((String::new(), None)),
        _ => Ok((prose::markdown(&pages, &sizes), trouble)),
    }
}

fn open(bytes: Vec<u8>) -> Result<Pdf, Unreadable> {
    let pdf = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Invalid | LoadPdfError::Decryption(DecryptionError::InvalidEncryption) => Unreadable::Corrupt,
        LoadPdfError::Decryption(_) => Unreadable::Encrypted,
    })?;
    match pdf.pages().len() {
        0 => Err(Unreadable::Corrupt),
        1..=MAX_PAGES => Ok(pdf),
        _ => Err(Unreadable::TooLarge(phrase!("{most} pages", "{most} 页", most = MAX_PAGES))),
    }
}

/// The parser salvages what it can of half a file and does not say so.
fn is_cut_short(bytes: &[u8]) -> bool {
    let last = |marker: &[u8]| memchr::memmem::rfind(bytes, marker);
    last(b"startxref") < last(b" obj")
}

fn has_lost_contents(page: &Page) -> bool {
    page.raw().contains_key(b"Contents") && page.page_stream().is_none()
}

fn lay_out(layer: Layer) -> Vec<Block> {
    let words = ruled::fold_tables(layer.words, &layer.rules);
    columns::in_reading_order(words).into_iter().flat_map(|column| prose::blocks(&lines::lines(column))).collect()
}
