//! When `export_csv` is available, which tools it runs, and what the audit log records.

use std::fs;

use serde_json::json;

use super::{enable_export, export_rows, list_exported_files};
use crate::support::{Client, ProtocolVersion, Shop, assert_contains_all, assert_no_personal_data};

#[track_caller]
fn assert_export_is_absent(client: &mut Client) {
    assert!(!client.list_tool_names().contains(&"export_csv".to_owned()));
    let response =
        client.fetch_response("tools/call", json!({"name": "export_csv", "arguments": {"tool": "search_orders"}}));
    assert_eq!(response["error"]["code"], -32602);
}

#[test]
fn it_is_off_by_default_and_absent_in_read_only_mode() {
    let shop = Shop::new_small();
    assert_export_is_absent(&mut shop.serve());
    let shop = enable_export(shop);
    let list = shop.serve().fetch_response("tools/list", json!({}));
    assert!(list.to_string().len() < 24_000, "{} bytes", list.to_string().len());
    let entry = list["result"]["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "export_csv").unwrap();
    assert_eq!(entry["annotations"]["readOnlyHint"], false);

    let mut command = shop.build_command();
    command.env("MCP_READ_ONLY", "1");
    assert_export_is_absent(&mut Client::start(command, ProtocolVersion::Legacy, json!({})));
    assert_contains_all(&shop.run_cli(&["--read-only", "check"]).assert_success(), &["export_csv (MCP_READ_ONLY"]);
    assert!(!shop.get_path("home/exports").exists());
}

#[test]
fn it_refuses_disabled_tools_write_tools_and_itself() {
    let shop = Shop::new_small();
    shop.allow_tools(&["export_csv", "search_orders", "delete_order", "cancel_test_order"]);
    let (mut client, tables) = (shop.serve(), shop.dump_tables());
    for (tool, arguments) in [
        ("run_sql", json!({"query": "SELECT 1"})),
        ("no_such_tool", json!({})),
        ("delete_order", json!({"order_id": "O1", "confirm": true})),
        ("cancel_test_order", json!({"order_id": "T1"})),
        ("export_csv", json!({"tool": "search_orders"})),
    ] {
        let message = shop.assert_error(
            &mut client,
            "export_csv",
            json!({"tool": tool, "arguments": arguments}),
            "invalid_argument",
        );
        assert_contains_all(&message, &["search_orders"]);
    }
    assert_eq!(shop.dump_tables(), tables);
    assert!(list_exported_files(&shop).is_empty());
}

#[test]
fn it_is_absent_if_its_directory_is_within_the_served_directory() {
    let mut shop = enable_export(Shop::new_demo());
    shop.db = Some(shop.get_path("orders"));
    fs::create_dir(shop.get_path("orders")).unwrap();
    fs::copy(crate::support::exports::get_export_path("base.csv"), shop.get_path("orders/base.csv")).unwrap();
    let mut directories = vec!["orders", "orders/new/csv", "home/../orders/csv", "missing/../orders/csv"];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(shop.get_path("orders"), shop.get_path("link")).unwrap();
        directories.push("link/csv");
    }
    for directory in directories {
        println!("{directory}");
        shop.configure(&format!("[export]\ndirectory = '{}'", shop.get_path(directory).display()));
        assert_export_is_absent(&mut shop.serve());
    }
    shop.configure(&format!("[export]\ndirectory = '{}'", shop.get_path("orders-csv").display()));
    export_rows(&mut shop.serve(), "search_orders", &json!({}));
    assert_eq!(["orders", "orders-csv"].map(|name| fs::read_dir(shop.get_path(name)).unwrap().count()), [1, 1]);
}

#[test]
fn the_audit_line_has_the_nested_call_and_its_row_count() {
    let shop = enable_export(Shop::new_small());
    export_rows(&mut shop.serve(), "search_orders", &json!({"channel": "mall"}));
    let entries = shop.read_audit_entries();
    assert_eq!(
        json!([entries.len(), entries[0]["tool"], entries[0]["args"], entries[0]["rows"], entries[0]["outcome"]]),
        json!([1, "export_csv", {"tool": "search_orders", "arguments": {"channel": "mall"}}, 2, "ok"])
    );
}

#[test]
fn nested_arguments_are_masked_as_in_a_direct_call() {
    let shop = enable_export(Shop::new_small());
    let mut client = shop.serve();
    for (tool, arguments) in [
        ("run_sql", json!({"query": "SELECT 1 FROM customers WHERE name = '佐藤 葵' -- 1-2-3 Hidden St"})),
        ("run_sql", json!({"query": "SELECT 1 FROM orders WHERE customer_id = 'buyer00012@example.com'"})),
        ("search_orders", json!({"where": [{"field": "name", "values": ["佐藤 葵"]}]})),
        ("search_orders", json!({"customer_name": "佐藤 葵", "customer_id": "090-1234-5678"})),
    ] {
        let _ = client.try_call(tool, arguments.clone());
        let _ = client.try_call("export_csv", json!({"tool": tool, "arguments": arguments}));
        let [.., direct, nested] = &shop.read_audit_entries()[..] else { panic!("a call has no audit line") };
        assert_eq!(nested["args"]["arguments"], direct["args"]);
        // Some models send a nested object as JSON text.
        let _ = client.try_call("export_csv", json!({"tool": tool, "arguments": arguments.to_string()}));
    }
    assert_no_personal_data(&shop.read_audit_text());
}
