//! Results as text for a terminal. Nothing from the data reaches it as a control character.

use comfy_table::{CellAlignment, Table, presets};
use itertools::Itertools;
use serde_json::Value;

use crate::types::text::{escape_control_chars, is_terminal_control};

/// JSON escapes only some control characters by itself.
pub fn json(text: &str) -> String {
    text.chars()
        .map(|c| if is_terminal_control(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() })
        .collect()
}

pub fn result(result: &Value) -> String {
    let mut out = String::new();
    for (name, value) in result.as_object().into_iter().flatten() {
        let text = match (name.as_str(), value) {
            // Only a chart needs `pareto` and `daily_revenue`.
            ("columns" | "pareto" | "daily_revenue", _)
            | ("units", Value::Object(_))
            | ("truncated", Value::Bool(false)) => continue,
            ("rows", Value::Array(rows)) => {
                let header = result["columns"].as_array().into_iter().flatten().map(scalar).collect_vec();
                let bars = bars(&header, rows);
                let rows =
                    rows.iter().enumerate().map(|(at, row)| row.as_array().into_iter().flatten().chain(bars.get(at)));
                format!("\n{}\n", table(header.into_iter().chain(bars.first().map(|_| String::new())), rows))
            }
            ("notes", Value::Array(notes)) if notes.is_empty() => continue,
            ("notes", Value::Array(notes)) => notes.iter().map(|note| format!("note: {}", scalar(note))).join("\n"),
            (_, Value::Object(_)) => format!(
                "{name}:\n{}",
                self::result(value).lines().map(|line| format!("  {line}").trim_end().to_owned()).join("\n")
            ),
            (_, Value::Array(items)) => match items.first() {
                Some(Value::Object(first)) => {
                    let rows = items.iter().map(|item| first.keys().map(move |key| &item[key]));
                    format!("{name}:\n{}", table(first.keys().cloned(), rows))
                }
                _ => format!("{name}: {}", scalar(value)),
            },
            _ => format!("{name}: {}", scalar(value)),
        };
        out += &text;
        out.push('\n');
    }
    out
}

/// What a table alone would not tell.
pub fn caveats(whole: &Value) -> String {
    let caveats = ["truncated", "demo", "missing_data", "notes"]
        .into_iter()
        .filter_map(|name| Some((name, whole.get(name)?.clone())));
    result(&caveats.collect())
}

/// One for each row's revenue, if there is such a column. A negative one is hollow.
fn bars(header: &[String], rows: &[Value]) -> Vec<Value> {
    const WIDEST: f64 = 12.0;
    let Some(at) = header.iter().position(|name| name == "revenue") else { return Vec::new() };
    let values = rows.iter().map(|row| row[at].as_f64().unwrap_or_default());
    let most = values.clone().fold(0.0, |most: f64, value| most.max(value.abs()));
    values
        .map(|value| if value < 0.0 { "░" } else { "█" }.repeat((value.abs() / most * WIDEST).round() as usize).into())
        .collect()
}

pub fn table<'a>(
    header: impl IntoIterator<Item = String>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = &'a Value>>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED).set_header(header.into_iter().collect::<Vec<_>>());
    for row in rows {
        let cell = |value: &Value| {
            comfy_table::Cell::new(scalar(value)).set_alignment(if value.is_number() {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            })
        };
        table.add_row(row.into_iter().map(cell).collect::<Vec<_>>());
    }
    table.to_string()
}

pub fn scalar(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => escape_control_chars(text),
        Value::Number(number) => with_separators(&number.to_string()),
        Value::Array(items) => items.iter().map(scalar).join(", "),
        Value::Object(fields) if fields.contains_key("restricted") => {
            format!("{} (restricted)", scalar(&value["name"]))
        }
        Value::Object(fields) if fields.contains_key("name") => scalar(&value["name"]),
        other => escape_control_chars(&other.to_string()),
    }
}

fn with_separators(number: &str) -> String {
    let (sign, digits) = number.split_at(number.starts_with('-').into());
    let (whole, rest) = digits.split_at(digits.find(['.', 'e']).unwrap_or(digits.len()));
    format!("{sign}{}{rest}", whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(","))
}
