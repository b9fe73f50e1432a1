use pulldown_cmark::{Event, Options, Parser, Tag};

use super::properties::{BLOCKS, FRAGMENTS, TAGS};
use super::{PLATFORMS, assert_harmless, checked, counted, html, joined, markdown};
use crate::fuzzing::{self, markers};
use crate::markdown::syntax::Syntax;
use crate::markdown::write::Spelling;
use crate::markdown::{Break, Dialect, Format, Growing, Part, Unit, escape, last_break, tree};

const FORMATS: u8 = PLATFORMS.len() as u8 + 3;

/// The first byte chooses the dialect and the unit, and the second the limit.
fn read(input: &[u8]) -> Option<(String, Format)> {
    let [kind, limit, source @ ..] = input else { return None };
    let mut formats = PLATFORMS.into_iter().chain([html(0), markdown(0), Format { dialect: Dialect::Irc, ..html(0) }]);
    let dialect = formats.nth(usize::from(kind % FORMATS))?.dialect;
    let unit = [Unit::Chars, Unit::Utf16, Unit::Bytes][usize::from(kind / FORMATS % 3)];
    let source = fuzzing::marked(&fuzzing::text(source, &[FRAGMENTS, TAGS, &["W"; 8]].concat()));
    Some((source, Format { dialect, unit, limit: 16 + usize::from(*limit) }))
}

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let sources = BLOCKS.chunks(2).map(|blocks| blocks.join("\n\n").replace('@', "W")).chain([TAGS.join(" W ")]);
    sources.flat_map(|source| (0..FORMATS).map(move |kind| [&[kind, 8], source.as_bytes()].concat()))
}

/// The markers that a reader must see. Those in a fence's info string or a link's title or definition need not show.
fn expected(source: &str) -> String {
    let lines = source.split(['\n', '\r']).filter(|line| !line.contains("```") && !line.contains("~~~"));
    let mut expected: String = lines.map(markers).collect();
    if source.contains(']') {
        let text =
            |(event, _)| if let Event::Text(text) | Event::Code(text) = event { markers(&text) } else { "".into() };
        let shown: String = Syntax::new(source).events().map(text).collect();
        expected.retain(|marker| shown.contains(marker));
    }
    expected
}

#[track_caller]
fn assert_shows(source: &str, parts: &[Part], format: Format) {
    let (expected, mut shown) = (expected(source), markers(&joined(parts)));
    assert!(expected.chars().all(|marker| shown.contains(marker)), "{source:?} lost text in {format:?}: {parts:?}");
    // Headings and targets are repeated.
    if !source.contains(['|', ']', '<']) {
        shown.retain(|marker| expected.contains(marker));
        assert_eq!(shown, expected, "{source:?} in {format:?}");
    }
}

fn leaves_a_fence_open(markup: &str) -> bool {
    let followed = format!("{markup}\n\nafter");
    let last =
        Parser::new_ext(&followed, Options::ENABLE_TABLES).filter(|event| matches!(event, Event::Start(_))).last();
    matches!(last, Some(Event::Start(Tag::CodeBlock(_))))
}

#[test]
fn splitting() {
    fuzzing::run(seeds(), |input| {
        let Some((source, format)) = read(input) else { return };
        let parts = checked(&source, format);
        assert_shows(&source, &parts, format);
        // Fences are given up where a tiny limit would leave no room beside them.
        let has_fences = matches!(format.dialect.spelling(), Spelling::Source(_)) && parts.iter().all(|it| it.framed);
        if has_fences && !leaves_a_fence_open(&source) {
            let open = parts.iter().map(Part::markup).find(|markup| leaves_a_fence_open(markup));
            assert_eq!(open, None, "{source:?} in {format:?}");
        }
        let Some(first) = parts.first() else { return };
        assert!(!first.plain().trim().is_empty(), "{source:?} in {format:?}");
        for half in first.halve().unwrap_or_default() {
            assert_harmless(&half);
            assert!(format.fits(&counted(&half)), "{:?} of {source:?} in {format:?}", half.markup());
        }
    });
}

#[test]
fn streaming() {
    fuzzing::run(seeds(), |input| {
        let Some((source, format)) = read(input) else { return };
        let mut growing = Growing::new(format);
        for piece in fuzzing::pieces(&source, fuzzing::lengths(input, source.len() / 2 + 1)) {
            growing.push(piece);
            assert!(growing.parts().iter().all(|part| format.fits(&counted(part))), "{source:?} in {format:?}");
        }
        growing.parts().iter().for_each(assert_harmless);
        assert_shows(&source, growing.parts(), format);

        if let Some((left, right)) = last_break(&source, Break::Sentence).map(|at| source.split_at(at)) {
            assert!(!left.trim().is_empty() && !right.trim().is_empty(), "{left:?} and {right:?}");
            assert_shows(&source, &[checked(left, format), checked(right, format)].concat(), format);
        }
    });
}

#[test]
fn escaping() {
    fuzzing::run(BLOCKS.iter().chain(TAGS), |input| {
        let text = fuzzing::text(input, FRAGMENTS).replace('\0', "");
        let line = text.trim().replace("\r\n", " ").replace(['\r', '\n'], " ");
        let escaped = escape(&text);
        assert_eq!(joined(&checked(&escaped, html(usize::MAX))), line, "{escaped:?}");
        let page = tree(&escaped);
        let paragraph = page[2].as_array().into_iter().flatten().skip(2);
        assert_eq!(paragraph.filter_map(|child| child.as_str()).collect::<String>(), line, "{escaped:?}");
    });
}
