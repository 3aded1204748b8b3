//! The files that an export creates, and those that it must not leave.

use std::fs;

use serde_json::json;

use super::{enable_export, export_rows, list_exported_files};
use crate::support::{Shop, assert_contains_all};

const NUMBERS_SQL: &str = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ";

#[test]
fn each_export_is_a_new_private_file() {
    let shop = enable_export(Shop::new_small());
    let mut client = shop.serve_at("2025-07-01 12:00");
    let first_path = export_rows(&mut client, "search_orders", &json!({})).0["path"].as_str().unwrap().to_owned();
    fs::write(&first_path, "edited").unwrap();
    export_rows(&mut client, "search_orders", &json!({}));
    export_rows(&mut shop.serve_at("2025-07-01 12:00"), "search_orders", &json!({}));
    assert_eq!(fs::read_to_string(first_path).unwrap(), "edited");
    assert_eq!(list_exported_files(&shop).len(), 3);
    for path in list_exported_files(&shop) {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(name.starts_with("search_orders-20250701") && name.ends_with(".csv"), "{name}");
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0);
    }
    shop.assert_error(&mut client, "export_csv", json!({"tool": "search_orders", "path": "a.csv"}), "invalid_argument");
}

#[test]
fn a_failed_call_leaves_no_file_and_prints_no_rows() {
    let shop = enable_export(Shop::new_small());
    let mut client = shop.serve();
    // The overflow happens after several batches have been written.
    let failing_query = format!("{NUMBERS_SQL} 5000) SELECT abs(-9223372036854775807 - i / 5000) FROM n");
    for (tool, arguments, code) in [
        ("search_orders", json!({"period": "someday"}), "invalid_argument"),
        ("run_sql", json!({"query": "SELECT email FROM customers"}), "personal_data"),
        ("run_sql", json!({"query": failing_query}), "invalid_sql"),
    ] {
        shop.assert_error(&mut client, "export_csv", json!({"tool": tool, "arguments": arguments}), code);
        assert!(list_exported_files(&shop).is_empty(), "{arguments}");
        let output = shop.run_cli(&["call", tool, &arguments.to_string(), "--csv", "--all"]);
        assert!(!output.succeeded && output.stdout.is_empty(), "{arguments}");
    }
    assert_eq!(export_rows(&mut client, "run_sql", &json!({"query": "SELECT 1 AS a"})).1, "\u{feff}a\r\n1\r\n");
}

#[test]
fn more_rows_than_a_sheet_holds_are_refused() {
    let shop = enable_export(Shop::new_small());
    shop.configure("sql_seconds = 55");
    let args = json!({"tool": "run_sql", "arguments": {"query": format!("{NUMBERS_SQL} 1048576) SELECT 1 FROM n")}});
    assert_contains_all(&shop.assert_error(&mut shop.serve(), "export_csv", args, "too_large"), &["1048575"]);
    assert!(list_exported_files(&shop).is_empty());
}

#[test]
fn an_export_that_cannot_be_audited_leaves_no_file_and_prints_no_rows() {
    let shop = enable_export(Shop::new_small());
    fs::create_dir(shop.get_path("home/audit.jsonl")).unwrap();
    assert_contains_all(
        &shop.serve().call_expecting_error("export_csv", json!({"tool": "search_orders"})),
        &["audit log"],
    );
    assert!(list_exported_files(&shop).is_empty());
    let output = shop.run_cli(&["call", "search_orders", "--csv", "--all"]);
    assert!(!output.succeeded && output.stdout.is_empty(), "{}", output.stdout);
}

#[test]
fn a_directory_that_cannot_be_created_is_reported() {
    let shop = enable_export(Shop::new_small());
    shop.write_home_file("exports", "not a directory");
    shop.assert_error(&mut shop.serve(), "export_csv", json!({"tool": "search_orders"}), "export_failed");
    assert_eq!(fs::read_to_string(shop.get_path("home/exports")).unwrap(), "not a directory");
}
