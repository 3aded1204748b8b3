//! `export_csv` and `call --csv --all`.

mod access;
mod cells;
mod files;
pub mod rows;

use std::fs;
use std::path::PathBuf;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Client, Shop};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Enables `export_csv` and every other tool.
fn enable_export(shop: Shop) -> Shop {
    shop.with_extra_tools(&["export_csv", "delete_order", "cancel_test_order"])
}

/// Returns the result of the export and the text of its file.
#[track_caller]
fn export_rows(client: &mut Client, tool: &str, arguments: &Value) -> (Value, String) {
    let result = client.call("export_csv", json!({"tool": tool, "arguments": arguments}));
    let text = fs::read_to_string(result["path"].as_str().unwrap()).unwrap();
    (result, text)
}

#[track_caller]
fn parse_csv(text: &str) -> Vec<Vec<String>> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).expect("the byte order mark is missing");
    let mut reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
    reader.records().map(|record| record.unwrap().iter().map(String::from).collect()).collect()
}

/// Returns the files in the default export directory, including incomplete ones.
fn list_exported_files(shop: &Shop) -> Vec<PathBuf> {
    fs::read_dir(shop.get_path("home/exports")).into_iter().flatten().map(|entry| entry.unwrap().path()).collect_vec()
}
