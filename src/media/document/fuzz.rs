use zip::{CompressionMethod, write::SimpleFileOptions};

use super::{
    docx::xml::{self, Element},
    office::{self, tests::zipped_with},
    text,
};
use crate::fuzzing::{self, marked, markers};

#[rustfmt::skip]
const WORD_PIECES: &[&str] = &[
    "W", "<p><r><t>W</t></r></p>", "<r><t>W</t></r>", "<tc><p><r><t>W</t></r></p></tc>", "<tr/>", "<tc/>", "<br/>", "<tab/>",
    "<b/>", "<vMerge/>", "<gridSpan val='255'/>", "<del/>", "<fldChar fldCharType='end'/>", "4294967295", "0", "%1", "|",
    "&#10;", "&#13;", " ", "橙",
];

/// The body, then the definitions that serve as styles, numbering and footnotes at once.
const WORD_SEEDS: &[&str] = &[
    "<p><pPr><pStyle val='h'/><numPr><ilvl val='1'/><numId val='1'/></numPr></pPr><r><rPr><b/></rPr><t>W </t></r></p>\
     <p><pPr><numPr><numId val='1'/></numPr></pPr><r><t>W</t><footnoteReference id='1'/></r></p>\u{c}\
     <style styleId='h'><name val='heading 2'/><basedOn val='h'/></style><footnote id='1'><p><r><t>a</t></r></p></footnote>\
     <abstractNum abstractNumId='0'><lvl ilvl='0'><start val='9'/><numFmt val='upperRoman'/></lvl>\
     <lvl ilvl='1'><numFmt val='lowerLetter'/><lvlText val='%1(%2)'/></lvl></abstractNum>\
     <num numId='1'><abstractNumId val='0'/><lvlOverride ilvl='1'><startOverride val='3'/></lvlOverride></num>",
    "<tbl><tr><tc><tcPr><gridSpan val='2'/></tcPr><p><r><t>W|</t></r></p></tc></tr><tr><trPr><gridBefore val='1'/></trPr>\
     <tc><tcPr><vMerge/></tcPr><tbl><tr><tc><p><ins><r><t>W</t></r></ins></p></tc></tr></tbl></tc></tr></tbl>",
    "<p><r><fldChar fldCharType='begin'/><instrText>HYPERLINK \"a\"</instrText><fldChar fldCharType='separate'/><t>W</t>\
     <AlternateContent><Choice><txbxContent><p><r><t>W</t></r></p></txbxContent></Choice></AlternateContent></r></p>",
];

/// The text that is where Word puts ordinary text.
fn ordinary_text(parent: &Element) -> String {
    let text = |child: &Element| match (parent.name(), child.name()) {
        ("r", "t") => child.text.clone(),
        ("document" | "tc", "p" | "tbl") | ("tbl", "tr") | ("tr", "tc") | ("p" | "ins", "r" | "ins") => {
            ordinary_text(child)
        }
        _ => String::new(),
    };
    parent.children.iter().map(text).collect()
}

#[track_caller]
fn assert_even(table: &str) {
    let mut widths = table.split(['\n', '\r']).map(|row| row.replace("\\|", "").matches('|').count());
    let header = widths.next();
    assert!(widths.all(|width| Some(width) == header), "{table:?}");
}

#[test]
fn docx() {
    fuzzing::run(WORD_SEEDS, |input| {
        let source = marked(&fuzzing::text(input, WORD_PIECES));
        let (body, definitions) = source.split_once('\u{c}').unwrap_or((&source, ""));
        let (body, definitions) = (format!("<document>{body}</document>"), format!("<all>{definitions}</all>"));
        let others = ["word/styles.xml", "word/numbering.xml", "word/footnotes.xml"].map(|path| (path, &*definitions));
        let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let file = zipped_with(stored, &[&[("word/document.xml", &*body)], &others[..]].concat());
        let Ok(text) = office::read(&file) else { return };
        let root = xml::parse(&body).unwrap();
        if !["vanish", "del", "fldChar"].iter().any(|hides| source.contains(hides)) {
            assert!(markers(&ordinary_text(&root)).chars().all(|marker| text.contains(marker)), "{source:?}: {text:?}");
        }
        if matches!(&root.children[..], [only] if only.name() == "tbl") && !source.contains('\u{c}') {
            assert_even(&text);
        }
    });
}

#[test]
fn csv() {
    let seeds = ["W, May\n\nW;W;\"W\r\n|W\"\n1;;3;W", "sep=:\r\nW:W\rW:1,5", "W\tW\nW, \"W\"\"\"\t\\"];
    fuzzing::run(seeds, |input| {
        let source =
            marked(&fuzzing::text(input, &["W", "W", ",", ";", "\t", "|", "\"", "\n", "\r\n", "\u{feff}", "橙"]));
        let Ok(text) = text::read(source.as_bytes(), "a.csv") else { return assert!(source.contains('\0')) };
        assert_eq!(markers(&text), markers(&source), "{source:?}");
        assert_even(text.rsplit("\n\n").next().unwrap());
    });
}
