//! Word documents to Markdown.

mod lists;
mod spans;
mod styles;
pub mod xml;

use std::{collections::HashMap, mem::take, rc::Rc};

use self::{
    lists::{Item, Lists},
    spans::Span,
    styles::{Format, Styles},
    xml::Element,
};
use super::{
    office::{Package, Relations},
    sheet::Allowance,
    table,
};
use crate::{media::Unreadable, message::text::excerpt};

// A link or an indent is stored once and can be written many times, so each has a limit.
const MAX_LINK: usize = 2000;
const MAX_INDENT: usize = 40;

/// The document whose main part is at `path`, followed by its notes.
pub fn read(package: &mut Package, path: &str, root: &Element) -> Result<String, Unreadable> {
    let relations = package.relations(path)?;
    let [styles, numbering, footnotes, endnotes] = ["styles", "numbering", "footnotes", "endnotes"]
        .map(|kind| relations.part(kind).map_or_else(|| format!("word/{kind}.xml"), str::to_owned));
    let mut converter = Converter {
        styles: Styles::new(&xml::parse(&package.part(&styles)?)?),
        lists: Lists::new(&xml::parse(&package.part(&numbering)?)?),
        relations,
        allowance: Allowance::default(),
        notes: HashMap::new(),
        fields: Vec::new(),
        in_table: false,
    };
    let mut blocks = converter.blocks(root)?;
    for path in [footnotes, endnotes] {
        converter.relations = package.relations(&path)?;
        for note in &xml::parse(&package.part(&path)?)?.children {
            if let Some(number) = converter.notes.get(&note_key(note)).copied() {
                let text = joined(converter.blocks(note)?, "\n").replace('\n', "\n    ");
                blocks.push(Block { text: format!("[^{number}]: {text}"), item: None });
            }
        }
    }
    Ok(joined(blocks, "\n\n"))
}

/// A paragraph, heading, list item or table.
struct Block {
    text: String,
    item: Option<Item>,
}

/// What a paragraph holds. Its text boxes are put after it.
#[derive(Default)]
struct Line {
    spans: Vec<Span>,
    boxes: Vec<Block>,
}

/// A computed piece of text, such as a page number: an instruction and then its result.
#[derive(Default)]
struct Field {
    instruction: String,
    shows_result: bool,
    link: Option<Rc<str>>,
}

struct Converter {
    styles: Styles,
    lists: Lists,
    relations: Relations,
    allowance: Allowance,
    /// The number given to each note, in the order in which the text refers to them.
    notes: HashMap<(bool, Option<i64>), usize>,
    /// The fields that are open, innermost last.
    fields: Vec<Field>,
    in_table: bool,
}

impl Converter {
    fn blocks(&mut self, parent: &Element) -> Result<Vec<Block>, Unreadable> {
        let mut blocks = Vec::new();
        for element in visible_children(parent) {
            match element.name() {
                "p" => blocks.extend(self.paragraph(element)?),
                "tbl" => blocks.push(Block { text: self.table(element)?, item: None }),
                _ => blocks.extend(self.blocks(element)?),
            }
        }
        blocks.retain(|block| !block.text.is_empty() || block.item.as_ref().is_some_and(|item| item.number.is_some()));
        Ok(blocks)
    }

    fn paragraph(&mut self, paragraph: &Element) -> Result<Vec<Block>, Unreadable> {
        let format = self.styles.format(paragraph);
        let deleted = paragraph.at(&["pPr", "rPr"]).children.iter().any(is_deletion);
        let list = format.list.filter(|_| !deleted);
        let item = list.and_then(|list| self.lists.next(list, format.list_level.unwrap_or(0)));
        let mut line = Line::default();
        self.inline(paragraph, Format::default(), None, &mut line)?;
        // A field that is never closed must not swallow the rest of the document.
        self.fields.clear();

        let heading = format.outline.filter(|level| *level < 9 && !self.in_table);
        if heading.is_some() {
            line.spans.iter_mut().for_each(|span| span.format.bold = None);
        }
        let text = spans::markdown(&line.spans).trim().to_owned();
        let block = match heading {
            Some(_) if text.is_empty() => Block { text, item: None },
            Some(level) => {
                let number = item.and_then(|item| item.number).map_or_else(String::new, |number| number + " ");
                let marks = "#".repeat(usize::from(level).min(5) + 1);
                Block { text: format!("{marks} {number}{}", text.replace('\n', " ")), item: None }
            }
            None => Block { text, item },
        };
        line.boxes.insert(0, block);
        Ok(line.boxes)
    }

    fn inline(
        &mut self,
        parent: &Element,
        format: Format,
        link: Option<&Rc<str>>,
        line: &mut Line,
    ) -> Result<(), Unreadable> {
        for element in visible_children(parent) {
            match element.name() {
                "r" => self.inline(element, self.styles.format(element), link, line)?,
                "hyperlink" | "fldSimple" => self.inline(element, format, self.link(element).as_ref(), line)?,
                "txbxContent" => line.boxes.extend(self.blocks(element)?),
                "footnoteReference" | "endnoteReference" => {
                    let next = self.notes.len() + 1;
                    let mark = format!("[^{}]", self.notes.entry(note_key(element)).or_insert(next));
                    self.write(mark, Format::default(), None, line);
                }
                "fldChar" => self.step_field(element),
                "instrText" => self.fields.last_mut().into_iter().for_each(|field| field.instruction += &element.text),
                _ => {
                    let (before, after) = text_around(element);
                    self.write(before, format, link, line);
                    self.inline(element, format, link, line)?;
                    self.write(after.into(), format, link, line);
                }
            }
        }
        Ok(())
    }

    fn write(&self, text: String, format: Format, link: Option<&Rc<str>>, line: &mut Line) {
        let field = self.fields.last();
        if text.is_empty() || format.hidden == Some(true) || field.is_some_and(|field| !field.shows_result) {
            return;
        }
        line.spans.push(Span { text, format, link: link.or(field.and_then(|field| field.link.as_ref())).cloned() });
    }

    fn step_field(&mut self, marker: &Element) {
        match (&*marker.attribute::<String>("fldCharType").unwrap_or_default(), &mut *self.fields) {
            ("begin", _) => self.fields.push(Field::default()),
            ("separate", [outer @ .., field]) => {
                field.shows_result = outer.last().is_none_or(|outer| outer.shows_result);
                field.link = instructed_link(&take(&mut field.instruction));
            }
            ("end", _) => drop(self.fields.pop()),
            _ => {}
        }
    }

    fn link(&self, element: &Element) -> Option<Rc<str>> {
        let Some(id) = element.relation() else { return instructed_link(&element.attribute::<String>("instr")?) };
        let anchor = element.attribute("anchor").map_or_else(String::new, |anchor: String| format!("#{anchor}"));
        Some((excerpt(self.relations.target(&id)?, MAX_LINK) + &*anchor).into())
    }

    fn table(&mut self, table: &Element) -> Result<String, Unreadable> {
        let nested = std::mem::replace(&mut self.in_table, true);
        let mut rows: Vec<Vec<String>> = Vec::new();
        for row in table.find("tr").into_iter().filter(|row| !row.at(&["trPr", "del"]).exists()) {
            let mut cells = vec![String::new(); row.value::<u8>(&["trPr", "gridBefore"]).unwrap_or(0).into()];
            for cell in row.find("tc") {
                let mut text = joined(self.blocks(cell)?, "\n");
                let merge = cell.at(&["tcPr", "vMerge"]);
                // A cell that spans rows is repeated in each, so that every row can be read alone.
                if text.is_empty() && merge.exists() && merge.value::<String>(&[]).as_deref() != Some("restart") {
                    text.extend(rows.last().and_then(|above| above.get(cells.len())).map(|above| excerpt(above, 200)));
                }
                let span: u8 = cell.value(&["tcPr", "gridSpan"]).unwrap_or(1);
                cells.push(text);
                cells.extend((1..span).map(|_| String::new()));
            }
            self.allowance.spend_cells(cells.len())?;
            rows.push(cells);
        }
        self.in_table = nested;
        if nested {
            // Markdown has no tables in tables.
            return Ok(rows.iter().map(|row| row.join("; ").replace('\n', " ")).collect::<Vec<_>>().join("\n"));
        }
        let width = rows.iter().map(Vec::len).max().unwrap_or(0);
        self.allowance.spend_cells(rows.iter().map(|row| width - row.len()).sum())?;
        Ok(table::markdown(&rows).trim_end().into())
    }
}

/// What an element puts before and after its children.
fn text_around(element: &Element) -> (String, &'static str) {
    let (before, after) = match element.name() {
        "t" => (&*element.text, ""),
        "tab" | "ptab" => ("\t", ""),
        "br" | "cr" => ("\n", ""),
        "noBreakHyphen" => ("-", ""),
        "docPr" => {
            let description = element.attribute::<String>("descr").filter(|text| !text.is_empty());
            return description.map_or_else(Default::default, |text| (format!("[image: {text}"), "]"));
        }
        _ if element.children.is_empty() => ("", ""),
        // Parts of an equation, whose digits would otherwise run together.
        "num" => ("(", ")/"),
        "den" | "d" => ("(", ")"),
        "sup" => ("^(", ")"),
        "sub" => ("_(", ")"),
        "rad" => ("√(", ")"),
        _ => ("", ""),
    };
    (before.into(), after)
}

/// Leaves out settings, tracked deletions, pronunciation guides and all but one copy of a drawing.
fn visible_children<'a>(parent: &'a Element<'a>) -> impl Iterator<Item = &'a Element<'a>> {
    let children = match parent.name() {
        "AlternateContent" => {
            let with_text = parent.children.iter().find(|version| !version.find("t").is_empty());
            with_text.or(parent.children.first()).map_or(&[][..], std::slice::from_ref)
        }
        _ => &parent.children,
    };
    children.iter().filter(|child| !is_deletion(child) && !matches!(child.name(), "pPr" | "rPr" | "sdtPr" | "rt"))
}

fn is_deletion(element: &Element) -> bool {
    matches!(element.name(), "del" | "moveFrom")
}

/// Footnotes and endnotes have separate ids.
fn note_key(element: &Element) -> (bool, Option<i64>) {
    (element.name().starts_with("endnote"), element.attribute("id"))
}

/// The address in an instruction such as `HYPERLINK "https://example.com"`. Links within the document have none.
fn instructed_link(instruction: &str) -> Option<Rc<str>> {
    let quoted = instruction.trim_start().strip_prefix("HYPERLINK")?.trim_start().strip_prefix('"')?;
    Some(excerpt(quoted.split_once('"')?.0, MAX_LINK).into())
}

/// Blocks with `gap` between them, except that list items follow line by line, indented under their parents.
fn joined(blocks: Vec<Block>, gap: &str) -> String {
    let mut output = String::new();
    let mut parents: Vec<(Item, usize)> = Vec::new();
    for Block { text, item } in blocks {
        if !output.is_empty() {
            output += if item.is_some() && !parents.is_empty() { "\n" } else { gap };
        }
        let Some(item) = item else {
            parents.clear();
            output += &text;
            continue;
        };
        while parents.pop_if(|(parent, _)| !item.is_inside(parent)).is_some() {}
        let is_markdown = |number: &str| number.strip_suffix(['.', ')']).is_some_and(|n| n.parse::<u32>().is_ok());
        let (marker, text) = match item.number.as_deref() {
            Some(number) if is_markdown(number) || text.is_empty() => (number, text),
            Some(number) => ("-", format!("{number} {text}")),
            None => ("-", text),
        };
        let outer = parents.last().map_or(0, |(_, indent)| *indent);
        let inner = (outer + marker.len() + 1).min(MAX_INDENT);
        output += format!("{:outer$}{marker} {}", "", text.replace('\n', &format!("\n{:inner$}", ""))).trim_end();
        parents.push((item, inner));
    }
    output
}

#[cfg(test)]
mod tests {
    use super::super::office::{
        self,
        tests::{related, zipped},
    };

    fn read(body: &str, parts: &[(&str, &str)]) -> String {
        let document = format!("<w:document><w:body>{body}</w:body></w:document>");
        office::read(&zipped(&[&[("word/document.xml", &*document)], parts].concat())).unwrap()
    }

    fn run(properties: &str, text: &str) -> String {
        format!("<r><rPr>{properties}</rPr><t>{text}</t></r>")
    }

    fn paragraph(properties: &str, text: &str) -> String {
        format!("<p><pPr>{properties}</pPr>{}</p>", run("", text))
    }

    fn item(list: u32, level: u32, text: &str) -> String {
        paragraph(&format!("<numPr><ilvl val='{level}'/><numId val='{list}'/></numPr>"), text)
    }

    fn cell(properties: &str, text: &str) -> String {
        format!("<tc><tcPr>{properties}</tcPr>{}</tc>", paragraph("", text))
    }

    #[test]
    fn headings_follow_styles_whatever_their_ids() {
        let styles = "<styles><style styleId='1'><name val='heading 1'/></style>
            <style styleId='Kapitel'><pPr><outlineLvl val='1'/></pPr></style>
            <style styleId='Mine'><basedOn val='Kapitel'/></style>
            <style styleId='Contents'><basedOn val='1'/><pPr><outlineLvl val='9'/></pPr></style>
            <style styleId='Loop'><basedOn val='Loop'/></style></styles>";
        let body =
            ["1", "Mine", "Contents", "Loop", "Heading3"].map(|id| paragraph(&format!("<pStyle val='{id}'/>"), id));
        let expected = "# 1\n\n## Mine\n\nContents\n\nLoop\n\n### Heading3";
        assert_eq!(read(&body.concat(), &[("word/styles.xml", styles)]), expected);
    }

    #[test]
    fn lists_nest_continue_and_restart() {
        let numbering = "<numbering><abstractNum abstractNumId='0'>
              <lvl ilvl='0'><start val='3'/><numFmt val='decimal'/><lvlText val='%1.'/></lvl>
              <lvl ilvl='1'><start val='1'/><numFmt val='lowerLetter'/><lvlText val='%1(%2)'/></lvl></abstractNum>
            <abstractNum abstractNumId='1'>
              <lvl ilvl='0'><numFmt val='bullet'/><pPr><ind left='720'/></pPr></lvl></abstractNum>
            <num numId='1'><abstractNumId val='0'/></num><num numId='2'><abstractNumId val='1'/></num>
            <num numId='3'><abstractNumId val='0'/><lvlOverride ilvl='0'><startOverride val='1'/></lvlOverride></num>
            </numbering>";
        let body = [(1, 0), (1, 1), (1, 1), (0, 0), (1, 0), (1, 1), (3, 0), (2, 0), (3, 0)];
        assert_eq!(
            read(&body.map(|(list, level)| item(list, level, "x")).concat(), &[("word/numbering.xml", numbering)]),
            "3. x\n   - 3(a) x\n   - 3(b) x\n\nx\n\n4. x\n   - 4(a) x\n1. x\n   - x\n2. x"
        );
    }

    #[test]
    fn neighbouring_runs_share_their_marks() {
        let runs = [
            run("<b/>", "Bo"),
            run("<b/>", "ld "),
            run("<b/><i/>", "both "),
            run("<b val='0'/>", "10"),
            run("<vertAlign val='superscript'/>", "2"),
            run("<vanish/>", "hidden"),
            "<r><tab/><t>a</t><br/><t>b</t></r>".into(),
        ];
        assert_eq!(read(&format!("<p>{}</p>", runs.concat()), &[]), "**Bold *both*** 10<sup>2</sup>\ta\nb");
    }

    #[test]
    fn links_are_kept_and_instructions_are_not() {
        let relations = related(&[("hyperlink", "https://a.example/")]);
        let body = "<p><hyperlink r:id='https://a.example/'><r><t>one </t></r></hyperlink>
            <r><fldChar fldCharType='begin'/><instrText> HYPERLINK \"https://b.example/\" </instrText></r>
            <r><fldChar fldCharType='separate'/><t>two</t><fldChar fldCharType='end'/><t>.</t></r></p>";
        let expected = "[one](https://a.example/) [two](https://b.example/).";
        assert_eq!(read(body, &[("word/_rels/document.xml.rels", &relations)]), expected);
    }

    #[test]
    fn every_cell_stays_in_its_row_and_column() {
        let inner = format!("<tc><tbl><tr>{}{}</tr></tbl><p/></tc>", cell("", "x"), cell("", "y"));
        let rows = [
            cell("<gridSpan val='2'/>", "库存") + &cell("", "数量"),
            cell("<vMerge val='restart'/>", "水果") + &cell("", "a|b&#13;c") + &format!("<sdt>{}</sdt>", cell("", "3")),
            cell("<vMerge/>", "") + &cell("", "") + &inner,
            "<trPr><del/></trPr>".to_owned() + &cell("", "gone"),
            "<trPr><gridBefore val='2'/></trPr>".to_owned() + &cell("", "9"),
        ];
        assert_eq!(
            read(&format!("<tbl><tr>{}</tr></tbl>", rows.join("</tr><tr>")), &[]),
            "| 库存 |  | 数量 |\n|---|---|---|\n| 水果 | a\\|b<br>c | 3 |\n| 水果 |  | x; y |\n|  |  | 9 |"
        );
    }

    #[test]
    fn changes_are_accepted_and_a_text_box_is_read_once() {
        let text_box = format!("<txbxContent>{}</txbxContent>", paragraph("", "Box"));
        let body = format!(
            "<sdt><sdtContent><p><ins>{}</ins><del><r><delText>old</delText></r></del><moveFrom>{}</moveFrom><r>
            <AlternateContent><Choice>{text_box}</Choice><Fallback>{text_box}</Fallback></AlternateContent>
            </r></p></sdtContent></sdt>",
            run("", "New"),
            run("", "moved"),
        );
        assert_eq!(read(&body, &[]), "New\n\nBox");
    }

    #[test]
    fn notes_follow_the_text() {
        let notes =
            format!("<footnotes><footnote id='0'/><footnote id='7'>{}</footnote></footnotes>", paragraph("", "Why"));
        let body =
            "<p><r><t>Yes</t></r><r><rPr><vertAlign val='superscript'/></rPr><footnoteReference id='7'/></r></p>";
        assert_eq!(read(body, &[("word/footnotes.xml", &notes)]), "Yes[^1]\n\n[^1]: Why");
    }
}
