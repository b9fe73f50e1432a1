//! A grid of cells as a Markdown table, the form in which every document's tables reach the model.

/// The first row is the header. Short rows are padded, and no cell can break out of its row.
pub fn markdown<Cell: AsRef<str>>(rows: &[Vec<Cell>]) -> String {
    let (width, mut table) = (rows.iter().map(Vec::len).max().unwrap_or(0), String::new());
    for (index, row) in rows.iter().enumerate() {
        for cell in row.iter().map(AsRef::as_ref).chain(std::iter::repeat("")).take(width) {
            table.extend(["| ", &cell.trim().replace('|', "\\|").replace(['\n', '\r'], "<br>"), " "]);
        }
        table += "|\n";
        if index == 0 {
            table.extend([&"|---".repeat(width), "|\n"]);
        }
    }
    table
}
