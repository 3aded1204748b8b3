//! An export has the rows that its tool gives page by page.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{enable_export, export_rows, parse_csv};
use crate::support::{Client, Deploy, INDEXES, Shop, TABLES, test_on_every_engine};

test_on_every_engine!(an_export_has_every_page_of_its_tool, free_sql_is_exported_beyond_its_row_limit);

const ORDER_COUNT: usize = 2500;

/// Returns a shop with 600 customers and 120 products, many of whose orders share a time and an amount.
fn build_shop() -> Shop {
    Shop::from_sql(&format!(
        "{TABLES}{INDEXES}
         CREATE TEMP TABLE n AS WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ORDER_COUNT}) SELECT i FROM n;
         INSERT INTO customers (customer_id) VALUES ('C1');
         INSERT INTO products SELECT 'P' || (i - 1), '煎茶 ' || i, 'K' || (i % 7), 100 FROM n WHERE i <= 120;
         INSERT INTO orders (order_id, ordered_at, customer_id, channel, status)
         SELECT 'O' || i, date('2025-01-01', (i / 20) || ' days') || ' 10:00', 'C' || (i % 600), 'web', 'completed' FROM n;
         INSERT INTO order_items (order_id, product_id, quantity, amount)
         SELECT 'O' || i, 'P' || (i % column1), 1, 100 * (1 + i % 9) FROM n, (VALUES (120), (7))"
    ))
}

fn format_record(values: &Value) -> Vec<String> {
    let format_cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    values.as_array().unwrap().iter().map(format_cell).collect()
}

/// Returns the header and the rows of all pages.
fn fetch_pages(client: &mut Client, tool: &str, args: &Value, page_size: usize) -> Vec<Vec<String>> {
    let (mut records, mut args) = (Vec::new(), args.clone());
    for offset in (0..).step_by(page_size) {
        (args["limit"], args["offset"]) = (page_size.into(), offset.into());
        let page = client.call(tool, args.clone());
        records.extend((offset == 0).then(|| format_record(&page["columns"])));
        records.extend(page["rows"].as_array().unwrap().iter().map(format_record));
        if page["truncated"] == false {
            break;
        }
    }
    records
}

fn an_export_has_every_page_of_its_tool(deploy: Deploy) {
    let shop = enable_export(deploy(build_shop()));
    let mut client = shop.serve();
    for (tool, args, page_size, row_count) in [
        ("search_orders", json!({}), 100, ORDER_COUNT),
        ("search_orders", json!({"sort": "largest", "period": "2025-02"}), 100, 560),
        ("search_orders", json!({"period": "2024"}), 100, 0),
        ("sales_summary", json!({"group_by": "customer"}), 200, 600),
        ("top_products", json!({"metrics": ["customers"]}), 50, 120),
        ("customer_report", json!({"view": "list"}), 200, 600),
        ("customer_report", json!({"group_by": "first_product"}), 50, 120),
        ("customer_report", json!({"view": "retention"}), 1, 5),
    ] {
        let (result, text) = export_rows(&mut client, tool, &args);
        assert_eq!(
            json!([result["row_count"], result["truncated"] == true]),
            json!([row_count, false]),
            "{tool} {args}"
        );
        assert!(parse_csv(&text) == fetch_pages(&mut client, tool, &args, page_size), "{tool} {args} differs");
        let printed = shop.run_cli(&["call", tool, &args.to_string(), "--csv", "--all"]).assert_success();
        assert!(printed == text, "call {tool} {args} --csv --all differs");
    }
    let records = parse_csv(&export_rows(&mut client, "product_affinity", &json!({})).1);
    let page = client.call("product_affinity", json!({"limit": 200}));
    assert_eq!(records[1..=200], page["rows"].as_array().unwrap().iter().map(format_record).collect_vec());
    // Each of the 113 other products meets each of P0 to P6, which also meet one another.
    assert_eq!(records.len() - 1, 113 * 7 + 21);
}

fn free_sql_is_exported_beyond_its_row_limit(deploy: Deploy) {
    let shop = enable_export(deploy(build_shop()));
    let mut client = shop.serve();
    for row_count in [0, 1024, 1025, ORDER_COUNT] {
        let query = format!("SELECT order_id FROM orders ORDER BY length(order_id), order_id LIMIT {row_count}");
        let (result, text) = export_rows(&mut client, "run_sql", &json!({"query": query}));
        let expected = ["order_id".to_owned()].into_iter().chain((1..=row_count).map(|number| format!("O{number}")));
        assert!(parse_csv(&text).concat() == expected.collect_vec(), "{query}");
        assert_eq!(json!([result["row_count"], result["truncated"] == true]), json!([row_count, false]));
    }
}

#[test]
fn a_given_limit_and_offset_still_apply() {
    let shop = enable_export(build_shop());
    let mut client = shop.serve();
    for (tool, args, row_count) in [
        ("search_orders", json!({"limit": 1500}), 1500),
        ("search_orders", json!({"offset": 2400}), 100),
        ("top_products", json!({"limit": 70}), 70),
        ("product_affinity", json!({"limit": 300}), 300),
        ("customer_report", json!({"view": "list", "limit": 3}), 3),
        ("run_sql", json!({"query": "SELECT * FROM orders", "max_rows": 1100}), 1100),
    ] {
        let (result, text) = export_rows(&mut client, tool, &args);
        assert_eq!(
            json!([result["row_count"], parse_csv(&text).len() - 1]),
            json!([row_count, row_count]),
            "{tool} {args}"
        );
        assert_eq!(result["truncated"] == true, args["offset"].is_null(), "{tool} {args}: {result}");
    }
}

#[test]
fn the_result_size_limit_does_not_cut_an_export() {
    let shop = enable_export(build_shop());
    shop.configure("max_result_bytes = 2000");
    let mut client = shop.serve();
    for (tool, args, row_count) in [
        ("search_orders", json!({}), ORDER_COUNT),
        ("sales_summary", json!({"group_by": "day"}), 126),
        ("customer_report", json!({"view": "list"}), 600),
        ("run_sql", json!({"query": "SELECT * FROM orders"}), ORDER_COUNT),
    ] {
        assert_eq!(export_rows(&mut client, tool, &args).0["row_count"], row_count, "{tool}");
    }
}

#[test]
fn the_result_has_the_dates_totals_and_notes_of_the_tool() {
    let shop = enable_export(Shop::new_small());
    let (mut client, args) = (shop.serve(), json!({"period": "2025-06"}));
    for tool in ["sales_summary", "period_report"] {
        let (report, (result, text)) = (client.call(tool, args.clone()), export_rows(&mut client, tool, &args));
        for name in ["date_from", "date_to", "basis", "totals", "notes"] {
            assert_eq!(result[name], report[name], "{name} of {tool}");
        }
        assert_eq!(text, shop.run_cli(&["call", tool, &args.to_string(), "--csv"]).assert_success());
    }
}

#[test]
fn call_prints_one_page_unless_all_is_given_and_needs_no_export_tool() {
    let shop = build_shop();
    let count_rows = |options: &[&str]| {
        parse_csv(&shop.run_cli(&[&["call", "search_orders"], options].concat()).assert_success()).len() - 1
    };
    assert_eq!([count_rows(&["--csv"]), count_rows(&["--csv", "--all"])], [20, ORDER_COUNT]);
    assert_eq!(shop.read_audit_entries()[1]["rows"], ORDER_COUNT);
    shop.run_cli(&["call", "search_orders", "--all"]).assert_failure();
}
