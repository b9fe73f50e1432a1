//! The attachments.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    sync::LazyLock,
};

use crate::text::{paragraph, sentence, word};

pub static SHORT_PDF: LazyLock<Vec<u8>> = LazyLock::new(|| pdf(10));
pub static LONG_PDF: LazyLock<Vec<u8>> = LazyLock::new(|| pdf(100));

pub fn run_in(folder: &Path, program: &str, arguments: &[&str]) {
    let status =
        Command::new(program).args(arguments).env("HOME", folder).current_dir(folder).stdout(Stdio::null()).status();
    assert!(status.is_ok_and(|status| status.success()), "{program} failed, or is not installed");
}

/// Each page has a heading, prose in two scripts and a table.
fn pdf(pages: usize) -> Vec<u8> {
    let prose = |_| format!("<p>{}</p>", paragraph(7));
    let row = |n| format!("<tr><td>{n}</td><td>{}</td><td>{}</td></tr>", sentence(), fastrand::u16(..));
    let page = |n| {
        let (prose, rows): (String, String) = ((0..3).map(prose).collect(), (0..6).map(row).collect());
        format!("<h1 style='page-break-before: always'>Part {n}</h1>{prose}<table border=1 width=100%>{rows}</table>")
    };
    let (folder, html) = (tempfile::tempdir().unwrap(), (0..pages).map(page).collect::<String>());
    fs::write(folder.path().join("report.html"), format!("<meta charset=utf-8>{html}")).unwrap();
    let to = format!(r#"pdf:writer_pdf_Export:{{"PageRange":{{"type":"string","value":"1-{pages}"}}}}"#);
    let arguments = ["--headless", "--infilter=HTML (StarWriter)", "--convert-to", &to, "report.html"];
    run_in(folder.path(), "soffice", &arguments);
    fs::read(folder.path().join("report.pdf")).unwrap()
}

/// With about as much grain as a phone's, and so about as large a file.
pub fn photo() -> Vec<u8> {
    let pixel = |x: u32, y: u32| [x / 20, y / 15, (x + y) / 35].map(|level| level as u8 + fastrand::u8(..20)).into();
    let mut file = Vec::new();
    let encoder = image::codecs::jpeg::JpegEncoder::new_with_quality(&mut file, 92);
    image::RgbImage::from_fn(4000, 3000, pixel).write_with_encoder(encoder).unwrap();
    file
}

/// Of about a hundred bytes a row.
pub fn csv(rows: usize) -> Vec<u8> {
    let row = |n| format!("{n},{},{:.2},\"{}\"\n", word(), fastrand::f64() * 1000.0, sentence());
    format!("id,name,price,note\n{}", (0..rows).map(row).collect::<String>()).into()
}
