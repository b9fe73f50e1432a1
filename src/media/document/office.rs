//! ZIP and OLE containers: what each holds, and which reader it goes to.

use std::{
    collections::BTreeMap,
    io::{self, Cursor, Read},
};

use zip::ZipArchive;

use super::{
    docx::{self, xml},
    sheet,
};
use crate::{
    media::{Unreadable, decode},
    words::{Phrase, phrase},
};

const MAX_UNPACKED_MB: u64 = 128;
const OLE_SIGNATURE: &[u8] = b"\xD0\xCF\x11\xE0";
const USUAL_WORD_PART: &str = "word/document.xml";

/// The document in a container, as Markdown. Its content decides its kind, whatever it is named.
pub fn read(bytes: &[u8]) -> Result<String, Unreadable> {
    if bytes.starts_with(OLE_SIGNATURE) {
        return read_ole(bytes);
    }
    let mut package = Package::open(bytes)?;
    if package.has("mimetype") && package.has("content.xml") {
        return read_open_document(bytes, package);
    }
    let relations = package.relations("")?;
    let Some(main) = relations.part("officeDocument").or(package.has(USUAL_WORD_PART).then_some(USUAL_WORD_PART))
    else {
        return unsupported(phrase!("a ZIP archive", "ZIP 压缩包"));
    };
    if main.ends_with(".bin") {
        return unsupported(phrase!(
            "a binary Excel file (.xlsb rather than .xlsx)",
            "二进制 Excel 文件 .xlsb，请另存为 .xlsx"
        ));
    }
    package.check_size()?;
    let source = package.part(main)?;
    let root = xml::parse(&source)?;
    match root.name() {
        "document" => docx::read(&mut package, main, &root),
        "workbook" => sheet::xlsx(bytes),
        "presentation" => read_slides(&mut package, main, &root),
        "" => Err(Unreadable::Corrupt),
        _ => unsupported(phrase!(
            "an Office file other than a document, workbook or presentation",
            "文档、工作簿和演示文稿以外的 Office 文件"
        )),
    }
}

fn read_ole(bytes: &[u8]) -> Result<String, Unreadable> {
    let file = cfb::CompoundFile::open(Cursor::new(bytes)).map_err(|_| Unreadable::Corrupt)?;
    if file.exists("EncryptedPackage") {
        Err(Unreadable::Encrypted)
    } else if file.exists("Workbook") || file.exists("Book") {
        sheet::xls(bytes)
    } else if file.exists("WordDocument") {
        unsupported(phrase!("an old Word file (.doc rather than .docx)", "旧版 Word 文件 .doc，请另存为 .docx"))
    } else if file.exists("PowerPoint Document") {
        unsupported(phrase!(
            "an old PowerPoint file (.ppt rather than .pptx)",
            "旧版 PowerPoint 文件 .ppt，请另存为 .pptx"
        ))
    } else if file.exists("__properties_version1.0") {
        unsupported(phrase!("an Outlook message (.msg)", "Outlook 邮件 .msg"))
    } else {
        unsupported(phrase!("a Windows compound file", "Windows 复合文件"))
    }
}

fn read_open_document(bytes: &[u8], mut package: Package) -> Result<String, Unreadable> {
    if package.part("mimetype")?.contains("opendocument.spreadsheet") {
        package.check_size()?;
        sheet::ods(bytes)
    } else {
        unsupported(phrase!(
            "an OpenDocument file (such as .odt rather than .docx)",
            ".odt 等 OpenDocument 文件，请另存为 .docx 等格式"
        ))
    }
}

fn read_slides(package: &mut Package, main: &str, presentation: &xml::Element) -> Result<String, Unreadable> {
    let (relations, mut blocks) = (package.relations(main)?, Vec::new());
    for (slide, number) in presentation.at(&["sldIdLst"]).children.iter().zip(1..) {
        let path = slide.relation().and_then(|id| relations.target(&id)).ok_or(Unreadable::Corrupt)?;
        blocks.push(format!("## Slide {number}"));
        // Slides name their paragraphs, runs and tables as Word does.
        let source = package.part(path)?;
        blocks.push(docx::read(package, path, &xml::parse(&source)?)?);
    }
    blocks.retain(|block| !block.is_empty());
    Ok(blocks.join("\n\n"))
}

fn unsupported(kind: Phrase) -> Result<String, Unreadable> {
    Err(Unreadable::Unsupported(kind))
}

/// A ZIP archive of XML parts that refer to each other.
pub struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    /// How many more bytes may be unpacked. A part counts each time it is read.
    room: u64,
}

impl<'a> Package<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self, Unreadable> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(|_| Unreadable::Corrupt)?;
        Ok(Self { archive, room: MAX_UNPACKED_MB << 20 })
    }

    fn has(&self, path: &str) -> bool {
        self.archive.index_for_name(path).is_some()
    }

    /// Unpacks everything and keeps nothing: declared sizes can lie, and the workbook library does not count.
    fn check_size(&mut self) -> Result<(), Unreadable> {
        let mut room = MAX_UNPACKED_MB << 20;
        for index in 0..self.archive.len() {
            // A damaged picture does not spoil the text, and a damaged part fails when it is read.
            let Ok(entry) = self.archive.by_index(index) else { continue };
            let mut entry = entry.take(room);
            io::copy(&mut entry, &mut io::sink()).ok();
            room = room_left(entry.limit())?;
        }
        Ok(())
    }

    /// The text of a part, which is empty if there is no such part.
    pub fn part(&mut self, path: &str) -> Result<String, Unreadable> {
        let Some(index) = self.archive.index_for_name(path) else { return Ok(String::new()) };
        if self.archive.by_index_raw(index).is_ok_and(|entry| entry.encrypted()) {
            return Err(Unreadable::Encrypted);
        }
        let mut entry = self.archive.by_index(index).map_err(|_| Unreadable::Corrupt)?.take(self.room);
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).map_err(|_| Unreadable::Corrupt)?;
        self.room = room_left(entry.limit())?;
        decode(&bytes, Some("utf-8")).ok_or(Unreadable::Corrupt)
    }

    /// What the part at `path` refers to. The empty path stands for the package.
    pub fn relations(&mut self, path: &str) -> Result<Relations, Unreadable> {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let source = self.part(&format!("{folder}_rels/{name}.rels"))?;
        let relation = |element: &xml::Element| {
            let (kind, mut target): (String, String) = (element.attribute("Type")?, element.attribute("Target")?);
            let kind = kind.rsplit('/').next()?.to_owned();
            if kind != "hyperlink" {
                target = target.strip_prefix('/').map_or_else(|| format!("{folder}{target}"), str::to_owned);
            }
            Some((element.attribute("Id")?, Relation { kind, target }))
        };
        Ok(Relations(xml::parse(&source)?.children.iter().filter_map(relation).collect()))
    }
}

fn room_left(bytes: u64) -> Result<u64, Unreadable> {
    if bytes > 0 {
        Ok(bytes)
    } else {
        Err(Unreadable::TooLarge(phrase!("{most} MB when unpacked", "解压后 {most} MB", most = MAX_UNPACKED_MB)))
    }
}

/// The parts and web addresses that one part refers to, by id.
#[derive(Default)]
pub struct Relations(BTreeMap<String, Relation>);

struct Relation {
    kind: String,
    target: String,
}

impl Relations {
    pub fn target(&self, id: &str) -> Option<&str> {
        self.0.get(id).map(|relation| &*relation.target)
    }

    /// The path of the part of a kind, such as "styles".
    pub fn part(&self, kind: &str) -> Option<&str> {
        self.0.values().find(|relation| relation.kind == kind).map(|relation| &*relation.target)
    }
}

#[cfg(test)]
pub mod tests {
    use std::io::Write;

    use zip::{ZipWriter, write::SimpleFileOptions};

    use super::*;

    pub fn zipped(parts: &[(&str, &str)]) -> Vec<u8> {
        zipped_with(SimpleFileOptions::default().compression_level(Some(1)), parts)
    }

    pub fn zipped_with(options: SimpleFileOptions, parts: &[(&str, &str)]) -> Vec<u8> {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for (path, text) in parts {
            archive.start_file(*path, options).unwrap();
            archive.write_all(text.as_bytes()).unwrap();
        }
        archive.finish().unwrap().into_inner()
    }

    /// A relations part from pairs of a kind and a target. Each has its target as its id.
    pub fn related(relations: &[(&str, &str)]) -> String {
        let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
        let each = |(kind, to): &(&str, &str)| format!("<Relationship Id='{to}' Type='{kinds}/{kind}' Target='{to}'/>");
        format!("<Relationships>{}</Relationships>", relations.iter().map(each).collect::<String>())
    }

    fn ole(stream: &str) -> Vec<u8> {
        let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
        file.create_stream(stream).unwrap();
        file.into_inner().into_inner()
    }

    const HELLO: &str = "<document><p><r><t>Hello</t></r></p></document>";

    #[test]
    fn other_containers_are_named() {
        assert_eq!(
            read(&zipped(&[("notes.txt", "hi")])).unwrap_err().to_string(),
            "it is a ZIP archive, which I cannot read"
        );
        assert!(
            read(&ole("WordDocument")).unwrap_err().to_string().contains("an old Word file (.doc rather than .docx)")
        );
        assert_eq!(read(&ole("EncryptedPackage")), Err(Unreadable::Encrypted));
    }

    #[test]
    fn the_main_part_may_have_any_name() {
        let relations = related(&[("officeDocument", "/word/document2.xml")]);
        assert_eq!(read(&zipped(&[("_rels/.rels", &relations), ("word/document2.xml", HELLO)])).unwrap(), "Hello");
        assert_eq!(read(&zipped(&[("_rels/.rels", &relations)])), Err(Unreadable::Corrupt));
    }

    #[test]
    fn a_file_cut_short_is_corrupt() {
        let whole = zipped(&[(USUAL_WORD_PART, HELLO)]);
        assert_eq!(read(&whole[..whole.len() / 2]), Err(Unreadable::Corrupt));
        assert_eq!(read(&ole("Workbook")[..100]), Err(Unreadable::Corrupt));
        assert_eq!(read(&zipped(&[(USUAL_WORD_PART, "<document><p>")])), Err(Unreadable::Corrupt));
    }

    #[test]
    fn unpacking_stops_at_the_limit() {
        let half = " ".repeat(65 << 20);
        let bomb = zipped(&[(USUAL_WORD_PART, HELLO), ("a.xml", &half), ("b.xml", &half)]);
        assert_eq!(read(&bomb).unwrap_err().to_string(), "it is over the limit of 128 MB when unpacked");
    }

    #[test]
    fn slides_come_in_the_order_shown() {
        let order = "<sldId id='256' r:id='b.xml'/><sldId id='257' r:id='a.xml'/>";
        let slides = zipped(&[
            ("_rels/.rels", &related(&[("officeDocument", "ppt/main.xml")])),
            ("ppt/main.xml", &format!("<presentation><sldIdLst>{order}</sldIdLst></presentation>")),
            ("ppt/_rels/main.xml.rels", &related(&[("slide", "a.xml"), ("slide", "b.xml")])),
            ("ppt/a.xml", "<sld><sp><p><r><t>End</t></r></p></sp></sld>"),
            ("ppt/b.xml", "<sld><sp><p><r><t>Start</t></r></p></sp></sld>"),
        ]);
        assert_eq!(read(&slides).unwrap(), "## Slide 1\n\nStart\n\n## Slide 2\n\nEnd");
    }
}
