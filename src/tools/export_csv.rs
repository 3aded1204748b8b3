//! The `export_csv` tool: another tool's rows, written to a file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::Result;

/// What a reader of the file must be told, since it has only the table.
const CAVEAT_KEYS: [&str; 9] =
    ["date_from", "date_to", "basis", "currency", "missing_data", "totals", "total_count", "truncated", "notes"];

/// Runs the named tool with these arguments and writes its rows.
pub type Exporter<'a> = &'a dyn Fn(&str, &Value) -> Result<ExportedFile>;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    tool: String,
    /// That tool's arguments
    #[schemars(extend("additionalProperties" = true))]
    arguments: Option<Map<String, Value>>,
}

/// A file that an `Exporter` has written.
pub struct ExportedFile {
    pub path: String,
    pub row_count: usize,
    /// The tool's result, without the rows that were streamed.
    pub result: Value,
}

#[derive(Serialize)]
pub struct ExportSummary {
    path: String,
    row_count: usize,
    #[serde(flatten)]
    caveats: Map<String, Value>,
}

pub fn export_rows(exporter: Exporter, arguments: Arguments) -> Result<ExportSummary> {
    let ExportedFile { path, row_count, result } =
        exporter(&arguments.tool, &arguments.arguments.unwrap_or_default().into())?;
    let caveats = CAVEAT_KEYS.into_iter().filter_map(|key| Some((key.to_owned(), result.get(key)?.clone()))).collect();
    Ok(ExportSummary { path, row_count, caveats })
}
