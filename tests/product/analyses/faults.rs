//! The analyses on faulty, empty and incomplete databases.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{VIEWS, get_notes};
use crate::support::{Deploy, Shop, TABLES, assert_contains_all, assert_json_eq, test_on_every_engine};

test_on_every_engine!(
    a_fault_in_a_selected_order_is_refused,
    a_fault_in_a_later_order_of_a_cohort_is_refused,
    skipped_orders_are_left_out_and_noted,
    recent_open_orders_require_a_basis,
);

const OTHER_CURRENCY_SQL: &str =
    "ALTER TABLE orders ADD currency TEXT; UPDATE orders SET currency = 'KRW' WHERE order_id = 'O1'";
const DUPLICATE_LINE_SQL: &str = "INSERT INTO order_items SELECT * FROM order_items WHERE order_item_id = 'L1'";
const UNREADABLE_QUANTITY_SQL: &str = "UPDATE order_items SET quantity = 'many', amount = NULL WHERE order_id = 'O1'";
const UNREADABLE_TIME_SQL: &str = "UPDATE orders SET ordered_at = 'soon' WHERE order_id = 'O1'";

fn list_calls() -> Vec<(&'static str, Value)> {
    let mut calls = VIEWS.map(|view| ("customer_report", json!({"view": view}))).to_vec();
    calls.push(("customer_report", json!({"group_by": "first_category"})));
    calls.extend(["product", "category"].map(|level| ("product_affinity", json!({"level": level}))));
    calls
}

fn a_fault_in_a_selected_order_is_refused(deploy: Deploy) {
    for (change, code) in [
        (
            "CREATE TABLE copy AS SELECT * FROM orders UNION ALL SELECT * FROM orders WHERE order_id = 'O1';
          DROP TABLE orders; ALTER TABLE copy RENAME TO orders",
            "duplicate_key",
        ),
        (UNREADABLE_QUANTITY_SQL, "unreadable_data"),
        (UNREADABLE_TIME_SQL, "unreadable_data"),
        ("UPDATE order_items SET order_id = 'o1' WHERE order_item_id = 'L2'", "unreadable_data"),
        ("UPDATE orders SET status = 'done'", "no_revenue_status"),
    ] {
        let shop = deploy(Shop::new_small_with(change));
        let mut client = shop.serve();
        for (tool, args) in list_calls() {
            shop.assert_error(&mut client, tool, args, code);
        }
    }
}

fn a_fault_in_a_later_order_of_a_cohort_is_refused(deploy: Deploy) {
    for (change, code) in [
        (DUPLICATE_LINE_SQL, "duplicate_key"),
        (OTHER_CURRENCY_SQL, "unreadable_data"),
        (UNREADABLE_QUANTITY_SQL, "unreadable_data"),
        (UNREADABLE_TIME_SQL, "unreadable_data"),
    ] {
        let shop = deploy(Shop::new_small_with(change));
        // O1 is in June, and is the second order of May's only customer.
        for view in ["repeat", "retention"] {
            let args = json!({"view": view, "period": "2025-05"});
            assert_contains_all(&shop.assert_error(&mut shop.serve(), "customer_report", args, code), &["O1"]);
        }
    }
}

fn skipped_orders_are_left_out_and_noted(deploy: Deploy) {
    let changes = [OTHER_CURRENCY_SQL, UNREADABLE_QUANTITY_SQL, UNREADABLE_TIME_SQL];
    // O1 is a customer's second order, and O2 another's only one.
    for (order_id, change) in ["O1", "O2"].into_iter().cartesian_product(changes) {
        let change = change.replace("O1", order_id);
        let without_order = Shop::new_small_with(&format!("DELETE FROM orders WHERE order_id = '{order_id}'"));
        let mut reference_client = without_order.serve();
        let shop = deploy(Shop::new_small_with(&change));
        shop.configure("[shop]\nskip_unreadable = true");
        let mut client = shop.serve();
        for (tool, args) in list_calls().into_iter().chain([("customer_report", json!({"period": "2025-05"}))]) {
            let [actual, expected] = [&mut client, &mut reference_client].map(|client| client.call(tool, args.clone()));
            assert_eq!(
                [&actual["rows"], &actual["totals"]],
                [&expected["rows"], &expected["totals"]],
                "{change}: {tool} {args}"
            );
            let is_unaffected = order_id == "O2" && args["period"].is_string();
            assert!(is_unaffected || get_notes(&actual).contains("unreadable"), "{change}: {tool} {args}: {actual}");
        }
    }
}

fn recent_open_orders_require_a_basis(deploy: Deploy) {
    let shop =
        deploy(Shop::new_small_with("UPDATE orders SET status = 'paid', customer_id = 'C9' WHERE order_id = 'O3'"));
    let mut client = shop.serve_at("2025-07-01 10:00");
    for (tool, mut args) in list_calls() {
        shop.assert_error(&mut client, tool, args.clone(), "basis_required");
        args["basis"] = "ordered".into();
        assert_eq!(client.call(tool, args)["basis"], "ordered");
    }
}

#[test]
fn an_empty_shop_has_no_rows_and_no_rates() {
    let shop = Shop::from_sql(TABLES);
    let mut client = shop.serve_at("2025-06-10 12:00");
    for (tool, args) in list_calls().into_iter().chain([("top_products", json!({}))]) {
        assert_eq!(client.call(tool, args.clone())["rows"], json!([]), "{tool} {args}");
    }
    let totals = client.call("customer_report", json!({"within_days": 30}))["totals"].take();
    assert_eq!(json!([totals["customers"], totals["repeat_rate"], totals["lifetime_value"]]), json!([0, null, null]));
    let report = client.call("period_report", json!({"target": 2100}));
    assert_json_eq(
        &json!([report["forecast"], report["unusual_days"], report["target"]["daily_needed"]]),
        json!([null, null, 100]),
    );
}

#[test]
fn a_missing_column_refuses_only_the_analyses_that_need_it() {
    let shop = Shop::from_sql(
        "CREATE TABLE orders (order_id, ordered_at); CREATE TABLE order_items (order_id, product_id, quantity, amount);
         INSERT INTO orders VALUES (7, '2025-06-01'); INSERT INTO order_items VALUES (7, 'A', 1, 100), (7, 'B', 1, 100)",
    );
    let mut client = shop.serve();
    for view in VIEWS {
        let message = shop.assert_error(&mut client, "customer_report", json!({"view": view}), "not_available");
        assert_contains_all(&message, &["orders.customer_id"]);
    }
    shop.assert_error(&mut client, "product_affinity", json!({"level": "category"}), "not_available");
    shop.assert_error(&mut client, "search_orders", json!({"status": "unshipped"}), "not_available");
    assert_json_eq(
        &client.call("product_affinity", json!({}))["rows"],
        json!([["A", null, "B", null, 1, 100, 100, 1, 1, 1]]),
    );
}
