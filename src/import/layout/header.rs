//! A table's header row, and the cleaning of its cells.

use csv::StringRecord;

use crate::types::text::fold_label;

/// The names of a table's columns.
#[derive(Clone, Default)]
pub struct Header {
    pub names: Vec<String>,
    keys: Vec<String>,
}

impl Header {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: Vec<String> = names.into_iter().map(|name| name.trim().to_owned()).collect();
        Self { keys: names.iter().map(|name| normalize_header(name)).collect(), names }
    }

    /// Appends its position to each name that an earlier column has, so that a layout can refer to either.
    pub fn number_duplicates(&self) -> Self {
        let names = self.names.iter().enumerate().map(|(index, name)| match self.find_column(name) {
            Some(first) if first < index => format!("{name} #{}", index + 1),
            _ => name.clone(),
        });
        Self::new(names.collect::<Vec<_>>().iter().map(String::as_str))
    }

    /// Returns the index of the first column called `name`.
    pub fn find_column(&self, name: &str) -> Option<usize> {
        let key = normalize_header(name);
        self.keys.iter().position(|own| *own == key && !own.is_empty())
    }

    /// Returns each name in the form of `normalize_header`.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }
}

/// Returns a form of `name` that is the same whatever its case, width, spacing or word separator.
pub fn normalize_header(name: &str) -> String {
    fold_label(name).replace(|c: char| c.is_whitespace() || "_-\"\u{feff}\u{200b}".contains(c), "")
}

/// Returns a cell without spaces, and without the `="…"` or apostrophe that keeps a spreadsheet from converting it.
#[inline]
pub fn get_cell(row: &StringRecord, index: usize) -> &str {
    let text = row.get(index).unwrap_or_default();
    match text.as_bytes() {
        [first, .., last] | [first @ last] if first.is_ascii_alphanumeric() && last.is_ascii_alphanumeric() => text,
        _ => clean_cell(text),
    }
}

fn clean_cell(text: &str) -> &str {
    let text = text.trim();
    let in_formula = text.strip_prefix("=\"").and_then(|text| text.strip_suffix('"'));
    let escaped =
        || text.strip_prefix('\'').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit() || "+-=@".contains(c)));
    in_formula.or_else(escaped).unwrap_or(text)
}
