//! How text is written, so that a spreadsheet shows it unchanged and no personal detail is in the file.

use itertools::Itertools;
use serde_json::json;

use super::{enable_export, export_rows, parse_csv};
use crate::support::{Shop, assert_no_personal_data};

/// Exports each of `names` as a product's name, through a report and through free SQL, and returns the cells.
fn export_product_names(names: &[&str]) -> Vec<String> {
    let shop = enable_export(Shop::new_small_with("DELETE FROM products; DELETE FROM order_items"));
    for (index, name) in names.iter().enumerate() {
        let sql = "INSERT INTO products (product_id, product_name) VALUES (?, ?)";
        shop.connect().execute(sql, (format!("P{index:02}"), name)).unwrap();
    }
    let mut client = shop.serve();
    let query = "SELECT product_id, product_name FROM products ORDER BY 1";
    let [reported, queried] =
        [("top_products", json!({"sort": "bottom"})), ("run_sql", json!({"query": query}))].map(|(tool, args)| {
            parse_csv(&export_rows(&mut client, tool, &args).1)
                .into_iter()
                .skip(1)
                .map(|row| row[1].clone())
                .collect_vec()
        });
    assert_eq!(reported, queried);
    queried
}

#[test]
fn no_text_cell_is_a_formula() {
    let names = ["=1+1", "+81", "-2+3", "@SUM(A1)", "＝1+1", "＋1", " =1+1", "\t=1+1", "\r=1+1", "\n=1+1", "　=1+1"];
    let cells = export_product_names(&names);
    assert_eq!(cells[..6], names[..6].iter().map(|name| format!("'{name}")).collect_vec());
    assert!(cells.len() == names.len() && cells.iter().all(|cell| !cell.trim_start().starts_with('=')), "{cells:?}");
}

#[test]
fn a_header_is_no_formula_and_a_negative_number_stays_a_number() {
    let shop = enable_export(Shop::new_small());
    let (_, text) = export_rows(&mut shop.serve(), "run_sql", &json!({"query": "SELECT -5 AS \"=1+1\", NULL AS b"}));
    assert_eq!(text, "\u{feff}'=1+1,b\r\n-5,\r\n");
}

#[test]
fn codes_that_a_spreadsheet_would_convert_get_a_trailing_tab() {
    let codes = ["007", "4901234567894", "1-2", "3/4", "12E3"];
    assert_eq!(export_product_names(&codes), codes.map(|code| format!("{code}\t")));
    let plain = ["煎茶 100g", "a,\"b\"", "120", "0", "A-1"];
    assert_eq!(export_product_names(&plain), plain);
}

#[test]
fn contact_details_get_the_pseudonyms_that_the_tools_show() {
    let shop = enable_export(Shop::new_small_with(
        "UPDATE orders SET customer_id = 'taro@mail.example' WHERE customer_id = 'C2';
         UPDATE orders SET channel = '080-9876-5432' WHERE order_id = 'O2'",
    ));
    let mut client = shop.serve();
    let pseudonym = client.call("get_order", json!({"order_id": "O2"}))["customer"]["customer_id"].take();
    for (tool, args) in [
        ("search_orders", json!({})),
        ("search_orders", json!({"customer_id": pseudonym})),
        ("get_order", json!({"order_id": "O2"})),
        ("customer_report", json!({"view": "list"})),
        ("sales_summary", json!({"group_by": "customer", "then_by": "channel"})),
        ("run_sql", json!({"query": "SELECT * FROM orders"})),
    ] {
        let printed = shop.run_cli(&["call", tool, &args.to_string(), "--csv", "--all"]).assert_success();
        for text in [export_rows(&mut client, tool, &args).1, printed] {
            assert!(
                text.contains(pseudonym.as_str().unwrap()) && !text.contains("taro") && !text.contains("-9876-"),
                "{tool}: {text}"
            );
        }
    }
    assert_no_personal_data(&export_rows(&mut client, "get_order", &json!({"order_id": "O1"})).1);
    assert_no_personal_data(&export_rows(&mut client, "run_sql", &json!({"query": "SELECT * FROM customers"})).1);
}
