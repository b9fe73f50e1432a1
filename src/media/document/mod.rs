//! Documents to Markdown. All of this runs in a worker.

mod docx;
#[cfg(test)]
mod fuzz;
mod office;
mod pdf;
mod sheet;
mod table;
mod text;

use image::GrayImage;

use super::{Unreadable, class::Type};
use crate::words::phrase;

/// The text, and why a part of it is missing if one is. The name says only whether a text is a table or code.
pub fn read(
    bytes: Vec<u8>,
    name: &str,
    ocr: &dyn Fn(&GrayImage) -> Result<String, Unreadable>,
) -> Result<(String, Option<Unreadable>), Unreadable> {
    let is_container = bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xD0\xCF\x11\xE0");
    let (text, gap) = match Type::of(bytes.split_at(bytes.len().min(Type::HEAD_BYTES as usize)).0).extension {
        "pdf" => pdf::read(bytes, ocr)?,
        _ if is_container => (office::read(&bytes)?, None),
        "txt" | "bin" => (text::read(&bytes, name)?, None),
        other => return Err(Unreadable::Unsupported(phrase!("of the type .{other}", ".{other} 文件", other))),
    };
    if text.trim().is_empty() {
        Err(Unreadable::Failed(phrase!("it holds no text", "其中没有文字")))
    } else {
        Ok((text, gap))
    }
}
