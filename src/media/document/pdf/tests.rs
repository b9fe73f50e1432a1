use std::cell::Cell;

use super::*;

const FONTS: &str = "/F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> \
    /Song << /Type /Font /Subtype /Type0 /BaseFont /STSong-Light /Encoding /GBK-EUC-H /DescendantFonts [<< \
    /Type /Font /Subtype /CIDFontType0 /BaseFont /STSong-Light /W [1 30000 1000] \
    /CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) /Supplement 2 >> >>] >> \
    /Nameless << /Type /Font /Subtype /Type0 /BaseFont /X /Encoding /Identity-H /DescendantFonts [<< \
    /Type /Font /Subtype /CIDFontType2 /BaseFont /X >>] >>";

/// Black on the left and white on the right, over the whole page.
const SCAN: &str = "q 600 0 0 800 0 0 cm BI /W 4 /H 1 /BPC 8 /CS /G /F /AHx ID 0000FFFF> EI Q ";

/// Pages of 600 by 800 points. `entries` go into each page's dictionary.
fn pdf_with(pages: &[&str], entries: &str, trailer: &str) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 3 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} /Resources << /Font << {FONTS} >> >> >>", pages.len()),
    ];
    for page in pages {
        let contents = objects.len() + 2;
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents {contents} 0 R {entries} >>"
        ));
        objects.push(format!("<< /Length {} >>\nstream\n{page}\nendstream", page.len()));
    }
    let size = objects.len() + 1;
    let (mut file, mut xref) = ("%PDF-1.4\n".to_owned(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        xref += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{xref}trailer\n<< /Size {size} /Root 1 0 R {trailer} >>\nstartxref\n{}\n%%EOF\n", file.len()).into()
}

/// Quick to render.
fn small(pages: &[&str]) -> Vec<u8> {
    pdf_with(pages, "/CropBox [0 0 40 20]", "")
}

fn pdf(pages: &[&str]) -> Vec<u8> {
    pdf_with(pages, "", "")
}

fn no_tesseract(_: &GrayImage) -> Result<String, Unreadable> {
    Err(Unreadable::needs_program("tesseract"))
}

fn only_page(file: Vec<u8>) -> String {
    let (text, trouble) = read(file, &no_tesseract).unwrap();
    assert_eq!(trouble, None);
    text.strip_prefix("[Page 1]").unwrap().trim().to_owned()
}

fn page(contents: &str) -> String {
    only_page(pdf(&[contents]))
}

fn sized(size: u32, x: u32, y: u32, text: &str) -> String {
    format!("BT /F {size} Tf {x} {y} Td ({text}) Tj ET\n")
}

fn at(x: u32, y: u32, text: &str) -> String {
    sized(10, x, y, text)
}

fn chinese(x: u32, y: u32, text: &str) -> String {
    let hex: String = encoding_rs::GBK.encode(text).0.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("BT /Song 10 Tf {x} {y} Td <{hex}> Tj ET\n")
}

fn row(y: u32, cells: [&str; 3]) -> String {
    [55, 155, 255].into_iter().zip(cells).map(|(x, cell)| at(x, y, cell)).collect()
}

#[test]
fn joins_wrapped_lines_and_ranks_headings_by_size() {
    let contents = [
        sized(20, 50, 750, "Report"),
        sized(14, 50, 720, "Sales"),
        at(50, 700, "Sales rose in every region this year, and the fore-"),
        at(50, 688, "cast for the next one is better still, according to"),
        at(50, 676, "the board."),
        at(50, 650, "# not a heading"),
    ];
    assert_eq!(
        page(&contents.concat()),
        "# Report\n\n## Sales\n\nSales rose in every region this year, and the forecast for the next one is better \
         still, according to the board.\n\n\\# not a heading"
    );
}

#[test]
fn reads_chinese_through_a_predefined_cmap_and_adds_no_spaces() {
    let contents = chinese(50, 700, "本季度公司的销售额稳步增长，主要得益于") + &chinese(50, 686, "新产品。");
    assert_eq!(page(&contents), "本季度公司的销售额稳步增长，主要得益于新产品。");
}

#[test]
fn reads_columns_one_after_the_other_however_they_are_drawn() {
    let line = |side: &str, n: u32| format!("{side} column, line {n} of some running text");
    let draw = |side, x, n| at(x, 700 - 12 * n, &line(side, n));
    let by_column: String = (0..8).map(|n| draw("west", 50, n)).chain((0..8).map(|n| draw("east", 300, n))).collect();
    let by_row: String = (0..8).map(|n| draw("west", 50, n) + &draw("east", 300, n)).collect();
    let [west, east] = ["west", "east"].map(|side| (0..8).map(|n| line(side, n)).collect::<Vec<_>>().join(" "));
    for body in [by_column, by_row] {
        let contents = at(50, 770, "Journal") + &at(400, 770, "May") + &body + &at(50, 40, "7");
        assert_eq!(page(&contents), format!("Journal May\n\n{west}\n\n{east}\n\n7"));
    }
}

#[test]
fn keeps_wrapped_empty_and_merged_cells_of_a_ruled_table_in_their_rows() {
    let contents = [
        "50 620 300 100 re 50 700 m 350 700 l 50 665 m 350 665 l 50 640 m 350 640 l 250 620 m 250 720 l S ".into(),
        "150 640 0.5 80 re f ".into(),
        at(50, 740, "Before"),
        row(706, ["Item", "Note", "Price"]),
        at(155, 688, "picked by hand in") + &chinese(55, 680, "苹果") + &at(255, 680, "3.50") + &at(155, 674, "autumn"),
        row(650, ["Pear", "", "2"]),
        at(130, 626, "Grand total") + &at(255, 626, "5.50"),
        at(50, 600, "After"),
    ];
    assert_eq!(
        page(&contents.concat()),
        "Before\n\n| Item | Note | Price |\n|---|---|---|\n| 苹果 | picked by hand in autumn | 3.50 |\n\
         | Pear |  | 2 |\n| Grand total |  | 5.50 |\n\nAfter"
    );
}

#[test]
fn parts_the_rows_of_a_table_that_rules_only_its_columns() {
    let rules = "50 650 300 70 re 50 700 m 350 700 l 150 650 m 150 720 l 250 650 m 250 720 l S ".to_owned();
    let contents =
        rules + &row(706, ["Day", "In", "Out"]) + &row(686, ["Mon", "1", "2"]) + &row(674, ["Tue", "3", "4"]);
    assert_eq!(page(&contents), "| Day | In | Out |\n|---|---|---|\n| Mon | 1 | 2 |\n| Tue | 3 | 4 |");
}

#[test]
fn keeps_the_one_row_that_spills_onto_a_new_page() {
    let rules = "50 700 300 20 re 150 700 m 150 720 l 250 700 m 250 720 l S ".to_owned();
    assert_eq!(page(&(rules + &row(706, ["Wed", "", "6"]))), "| Wed |  | 6 |\n|---|---|---|");
}

#[test]
fn finds_a_table_by_its_white_space() {
    let contents = [
        row(700, ["Item", "Note", "Price"]),
        row(688, ["Apple", "picked by", "3.50"]),
        row(676, ["", "hand", ""]),
        row(664, ["Pear", "", "2"]),
        at(55, 652, "Prices are per kilogram and include every tax that applies."),
    ];
    assert_eq!(
        page(&contents.concat()),
        "| Item | Note | Price |\n|---|---|---|\n| Apple | picked by hand | 3.50 |\n| Pear |  | 2 |\n\n\
         Prices are per kilogram and include every tax that applies."
    );
}

#[test]
fn parts_a_flush_right_number_from_the_next_cell() {
    let contents =
        row(700, ["City", "People", "Region"]) + &at(55, 688, "Xian") + &at(230, 688, "1300") + &at(255, 688, "West");
    assert_eq!(page(&contents), "| City | People | Region |\n|---|---|---|\n| Xian | 1300 | West |");
}

#[test]
fn keeps_lists_and_contents_line_by_line() {
    let list: String =
        (1..=4).map(|n| at(50, 700 - 12 * n, &format!("{n}.")) + &at(80, 700 - 12 * n, "step")).collect();
    assert_eq!(page(&list), "1. step\n2. step\n3. step\n4. step");
    let dots = " .".repeat(40);
    assert_eq!(
        page(&(at(50, 700, &format!("One{dots} 1")) + &at(50, 688, &format!("Two{dots} 9")))),
        "One … 1\nTwo … 9"
    );
}

#[test]
fn reads_a_page_at_any_rotation() {
    let contents = row(700, ["a", "b", "c"]) + &row(688, ["1", "2", "3"]);
    for degrees in [90, 180, 270] {
        let file = pdf_with(&[&contents], &format!("/Rotate {degrees}"), "");
        assert_eq!(only_page(file), "| a | b | c |\n|---|---|---|\n| 1 | 2 | 3 |");
    }
}

#[test]
fn spells_out_ligatures_accents_superscripts_and_actual_text() {
    assert_eq!(page(&at(50, 700, r"\256nal")), "final");
    assert_eq!(page(r"BT /F 10 Tf 50 700 Td [(caf\302) 440 (e)] TJ ET"), "café");
    assert_eq!(page("BT /F 10 Tf 50 700 Td (10) Tj /F 7 Tf 4 Ts (3) Tj ET"), "10^3");
    assert_eq!(page(&format!("/Span << /ActualText <FEFF0915093F> >> BDC {} EMC", at(50, 700, "xy"))), "कि");
}

#[test]
fn turns_hebrew_around_but_not_its_numbers() {
    let seen = lines::Word { text: "בוט 123 םולש".into(), size: 10.0, ..Default::default() };
    assert_eq!(lines::text([&seen]), "שלום 123 טוב");
}

#[test]
fn reads_fake_bold_once() {
    assert_eq!(page(&(at(50, 700, "Hello all") + "1 0 0 1 0.3 0.2 cm " + &at(50, 700, "Hello all"))), "Hello all");
}

#[test]
fn reads_a_form_value_that_is_not_drawn() {
    let field = "/Annots [<< /Subtype /Widget /FT /Tx /Rect [85 695 200 711] /V (Ada) >>]";
    assert_eq!(only_page(pdf_with(&[&at(50, 700, "Name:")], field, "")), "Name: Ada");
    let field = field.replace("Ada", r"Zo\353 O\220Neil \2405");
    assert_eq!(only_page(pdf_with(&[&at(50, 700, "Name:")], &field, "")), "Name: Zoë O’Neil €5");
}

#[test]
fn reads_a_table_in_a_font_whose_widths_are_negative() {
    let font = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica \
        /FirstChar 97 /LastChar 98 /Widths [500 -15000] >> >> >>";
    let contents = row(700, ["a", "a", "b"]) + &row(688, ["a", "a", "a"]);
    let text = only_page(pdf_with(&[&contents], font, ""));
    assert_eq!(text, "| a | a | b |\n|---|---|---|\n| a | a | a |");
}

#[test]
fn prefers_an_invisible_text_layer_to_ocr() {
    assert_eq!(page(&format!("{SCAN} 3 Tr {}", at(50, 700, "Already read"))), "Already read");
}

#[test]
fn shows_ocr_a_scan_the_right_way_up() {
    let ocr = |image: &GrayImage| {
        let (width, height) = image.dimensions();
        assert!(width.abs_diff(250) <= 1 && height.abs_diff(125) <= 1, "not 300 dots an inch");
        assert_eq!((image[(width / 2, 5)].0, image[(width / 2, height - 5)].0), ([0], [255]));
        Ok("Scanned words\n".into())
    };
    let file = pdf_with(&[&SCAN.replace("600 0 0 800", "30 0 0 60")], "/CropBox [0 0 30 60] /Rotate 90", "");
    assert_eq!(read(file, &ocr), Ok(("[Page 1]\n\nScanned words\n".into(), None)));
}

#[test]
fn sends_glyphs_without_unicode_to_ocr() {
    let file = pdf(&["BT /Nameless 10 Tf 50 700 Td <000100020003> Tj ET"]);
    assert_eq!(read(file, &|_| Ok("Seen".into())), Ok(("[Page 1]\n\nSeen\n".into(), None)));
}

#[test]
fn says_which_pages_needed_tesseract() {
    let missing = Unreadable::needs_program("tesseract");
    assert_eq!(read(small(&[SCAN]), &no_tesseract), Err(missing.clone()));
    let text = "[Page 1]\n\nTyped\n\n[Page 2]\n\n[This page could not be read: this gateway needs the program tesseract for it]\n";
    assert_eq!(read(small(&[&at(2, 10, "Typed"), SCAN]), &no_tesseract), Ok((text.into(), Some(missing))));
}

#[test]
fn stops_ocr_at_the_limit() {
    let calls = Cell::new(0);
    let ocr = |_: &GrayImage| {
        calls.set(calls.get() + 1);
        Ok("Words".into())
    };
    let (text, trouble) = read(small(&[SCAN; 21]), &ocr).unwrap();
    assert_eq!((calls.get(), trouble), (20, Some(Unreadable::TooLarge(phrase!("20 scanned pages", "20 页扫描件")))));
    assert!(text.ends_with("[Page 21]\n\n[This page could not be read: it is over the limit of 20 scanned pages]\n"));
}

#[test]
fn names_why_a_file_cannot_be_read() {
    let hash = "ab".repeat(32);
    let lock = format!("/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{hash}> /U <{hash}> >>");
    assert_eq!(read(pdf_with(&[""], "", &lock), &no_tesseract), Err(Unreadable::Encrypted));
    assert_eq!(read(b"%PDF-1.4\nnothing more".into(), &no_tesseract), Err(Unreadable::Corrupt));
    assert_eq!(
        read(pdf(&[""; MAX_PAGES + 1]), &no_tesseract),
        Err(Unreadable::TooLarge(phrase!("5000 pages", "5000 页")))
    );
}

#[test]
fn reads_what_is_left_of_a_truncated_file_and_says_so() {
    let mut file = pdf(&[&at(50, 700, "Kept"), &at(50, 700, "Lost")]);
    file.truncate(memchr::memmem::find(&file, b"6 0 obj").unwrap());
    let text = "[Page 1]\n\nKept\n\n[Page 2]\n\n[This page could not be read: it is damaged or incomplete]\n";
    assert_eq!(read(file, &no_tesseract), Ok((text.into(), Some(Unreadable::Corrupt))));
}

#[test]
fn takes_no_table_from_a_map() {
    let streets = (0..20_000).map(|n| (n * 37 % 590, n * 53 % 787));
    let streets: String = streets.map(|(x, y)| format!("{x} {y} m {} {y} l {0} {} l S\n", x + 8, y + 8)).collect();
    assert_eq!(page(&(streets + &at(50, 700, "High Street"))), "High Street");
}
