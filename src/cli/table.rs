//! A method's result, for people to read.

use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::message::text::one_line;

/// `columns` are paths such as `health/state`, separated by spaces. With none, the result is shown as an outline.
pub fn show(result: &Value, columns: &str) -> String {
    let rows = match result.as_array().filter(|_| !columns.is_empty()) {
        None => return outline("", result, 0),
        Some(rows) if rows.is_empty() => return "None.\n".into(),
        Some(rows) => rows,
    };
    let head = columns.split(' ').map(|path| path.rsplit('/').next().unwrap_or(path).to_owned()).collect();
    let rows: Vec<Vec<String>> = std::iter::once(head).chain(rows.iter().map(|value| row(value, columns))).collect();
    let widths: Vec<_> =
        (0..rows[0].len()).map(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0)).collect();
    let line = |row: &Vec<String>| {
        let padded: String = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width() + 2)))
            .collect();
        format!("{}\n", padded.trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn row(value: &Value, columns: &str) -> Vec<String> {
    columns.split(' ').map(|path| cell(path, value.pointer(&format!("/{path}")).unwrap_or(&Value::Null))).collect()
}

fn cell(name: &str, value: &Value) -> String {
    let time = value
        .as_i64()
        .filter(|_| name == "at" || name.ends_with("At"))
        .and_then(|at| Timestamp::from_millisecond(at).ok());
    match (value, time) {
        (_, Some(time)) => time.to_zoned_datetime(TimeZone::system()).strftime("%F %T%.3f").to_string(),
        (Value::Null, _) => "-".into(),
        (Value::String(text), _) => one_line(text, usize::MAX),
        (Value::Array(items), _) => items.iter().map(|item| cell(name, item)).collect::<Vec<_>>().join(", "),
        (Value::Object(fields), _) => {
            fields.iter().map(|(name, value)| format!("{name}={}", cell(name, value))).collect::<Vec<_>>().join(" ")
        }
        (other, _) => other.to_string(),
    }
}

fn outline(name: &str, value: &Value, depth: usize) -> String {
    let label = if depth == 0 { String::new() } else { format!("{}{name}:", "  ".repeat(depth - 1)) };
    match value {
        Value::Bool(true) if depth == 0 => "Done.\n".into(),
        Value::Object(fields) => {
            let present = fields
                .iter()
                .filter(|(_, value)| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
            let inside: String = present.map(|(name, value)| outline(name, value, depth + 1)).collect();
            match (depth, inside.is_empty()) {
                (0, true) => "Nothing.\n".into(),
                (0, false) | (_, true) => inside,
                _ => format!("{label}\n{inside}"),
            }
        }
        _ => format!("{label}{}{}\n", if depth == 0 { "" } else { " " }, cell(name, value)),
    }
}
