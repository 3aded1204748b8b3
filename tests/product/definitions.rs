//! Which orders count, and what each figure means. The checks run on every engine.

use serde_json::{Value, json};

use crate::support::{Deploy, Shop, assert_contains_all, get_column, test_on_every_engine};

test_on_every_engine!(
    basis_decides_which_orders_count,
    basis_is_required_when_recent_orders_are_open,
    unpriced_open_orders_are_left_out_and_noted,
    usual_status_spellings_are_recognized,
    rates_are_null_when_a_status_is_unclassified,
    refunds_include_returned_orders,
    customer_type_labels_each_order,
    hours_are_refused_for_date_only_orders,
    date_arguments_accept_times,
);

fn get_notes(report: &Value) -> String {
    report["notes"].to_string()
}

fn basis_decides_which_orders_count(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with("UPDATE orders SET status = 'Shipped' WHERE order_id = 'O2'"));
    for (config, basis, revenue) in [
        ("", "completed", 7500),
        ("basis = 'ordered'", "ordered", 10_000),
        ("basis = 'ordered'\nopen_statuses = ['pending']", "ordered", 7500),
    ] {
        shop.configure(&format!("[shop]\n{config}"));
        let mut client = shop.serve();
        let report = client.call("sales_summary", json!({}));
        assert_eq!(json!([report["basis"], report["totals"]["revenue"]]), json!([basis, revenue]));
        let query = "SELECT sum(amount) FROM order_items JOIN orders USING (order_id) WHERE is_revenue";
        assert_eq!(client.fetch_sql_rows(query), json!([[revenue]]));
    }
    shop.configure("");
    for tool in ["sales_summary", "top_products", "period_report"] {
        let report = shop.serve().call(tool, json!({"period": "2025-06", "basis": "ordered"}));
        assert_eq!(json!([report["basis"], report["totals"]["revenue"]]), json!(["ordered", 8000]));
    }
}

fn basis_is_required_when_recent_orders_are_open(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with("UPDATE orders SET status = 'paid' WHERE order_id = 'O3'"));
    let (mut client, june) = (shop.serve_at("2025-07-13 10:00"), json!({"period": "2025-06"}));
    for tool in ["sales_summary", "top_products", "period_report"] {
        assert_contains_all(&shop.assert_error(&mut client, tool, june.clone(), "basis_required"), &["8000", "6500"]);
    }
    assert_eq!(client.fetch_revenue(json!({"period": "2025-06", "basis": "completed"})), 6500);
    assert_eq!(client.fetch_revenue(json!({"period": "2025-06", "status": "completed"})), 6500);
    assert_eq!(client.fetch_revenue(json!({"period": "2025-06", "channel": "mall"})), 2500);
    assert_eq!(shop.serve_at("2025-07-14 00:00").fetch_revenue(june.clone()), 6500);
    for config in ["basis = 'completed'", "revenue_statuses = ['completed']"] {
        shop.configure(&format!("[shop]\n{config}"));
        assert_eq!(shop.serve_at("2025-07-01 10:00").fetch_revenue(june.clone()), 6500);
    }
}

fn unpriced_open_orders_are_left_out_and_noted(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with(
        "INSERT INTO orders (order_id, ordered_at, status, customer_id) VALUES
           ('A', '2025-06-02 09:00', 'Pending', 'C2'), ('B', '2025-06-03 09:00', 'pending', NULL);
         INSERT INTO order_items VALUES ('LA', 'A', 'P1', 1, NULL, NULL), ('LB', 'B', 'P1', 1, NULL, 0)",
    ));
    let args =
        json!({"period": "2025-06", "basis": "ordered", "group_by": "customer_type", "metrics": ["cancellation_rate"]});
    let report = shop.serve().call("sales_summary", args);
    assert_eq!(
        report["totals"],
        json!({"orders": 3, "revenue": 8000, "average_order_value": 2667, "cancellation_rate": 16.7})
    );
    assert_eq!(get_column(&report, "customer_type"), json!(["returning", "new", "guest"]));
    assert_contains_all(&get_notes(&report), &["2 of the open orders have no price"]);
}

fn usual_status_spellings_are_recognized(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with(
        "UPDATE orders SET status = CASE order_id WHEN 'O2' THEN 'canceled' WHEN 'O3' THEN 'refunded' WHEN 'O4' THEN 'キャンセル' ELSE status END",
    ));
    let mut client = shop.serve();
    let report =
        client.call("sales_summary", json!({"period": "2025-06", "metrics": ["cancellation_rate", "return_rate"]}));
    assert_eq!([&report["totals"]["cancellation_rate"], &report["totals"]["return_rate"]], [50.0, 50.0]);
    assert_contains_all(
        &shop.assert_error(&mut client, "search_orders", json!({"status": "returned"}), "invalid_argument"),
        &["refunded"],
    );
    // A list in the config takes its statuses from the default lists.
    shop.configure("[shop]\ncancelled_statuses = ['refunded']");
    assert_eq!(shop.serve().call("period_report", json!({"period": "2025-06"}))["totals"]["cancellation_rate"], 25.0);
}

fn rates_are_null_when_a_status_is_unclassified(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with("UPDATE orders SET status = 'void' WHERE order_id = 'O4'"));
    let mut client = shop.serve();
    let report = client.call("sales_summary", json!({"metrics": ["cancellation_rate"]}));
    assert_eq!(
        json!([report["totals"]["cancellation_rate"], get_column(&report, "cancellation_rate")]),
        json!([null, [0.0, null]])
    );
    assert_contains_all(&get_notes(&report), &["shop.cancelled_statuses", "neither basis: void"]);
    shop.assert_error(&mut client, "sales_summary", json!({"status": "cancelled"}), "invalid_argument");
}

fn refunds_include_returned_orders(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with(
        "UPDATE orders SET refunded = 5000 WHERE order_id = 'O1'; UPDATE orders SET refunded = 9000 WHERE order_id = 'O4';
         UPDATE orders SET status = 'returned', refunded = 10000 WHERE order_id = 'O2'",
    ));
    let mut client = shop.serve();
    let report = client.call("sales_summary", json!({"group_by": "channel", "metrics": ["refunds"]}));
    assert_eq!(json!([report["totals"]["refunds"], get_column(&report, "refunds")]), json!([15_000, [5000, 10_000]]));
    for tool in ["sales_summary", "top_products", "period_report"] {
        assert_contains_all(
            &get_notes(&client.call(tool, json!({"period": "2025-06"}))),
            &["not deducted from revenue: 5000"],
        );
    }
}

fn customer_type_labels_each_order(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with(
        "INSERT INTO orders (order_id, ordered_at, status, customer_id) VALUES ('O10', '2025-06-15 12:00', 'completed', 'C2');
         INSERT INTO order_items VALUES ('L10', 'O10', 'P1', 1, 70, NULL)",
    ));
    let report = shop.serve().call("sales_summary", json!({"group_by": "customer_type", "metrics": ["new_customers"]}));
    assert_eq!(
        report["rows"],
        json!([["new", 2, 4500, 2250, 2], ["returning", 2, 4070, 2035, 2], ["guest", 1, 1500, 1500, 0]])
    );
    assert_contains_all(&get_notes(&report), &["history starts on 2025-05-20"]);
    let later = shop.serve().call("sales_summary", json!({"date_from": "2025-06-25", "group_by": "customer_type"}));
    assert!(!get_notes(&later).contains("history starts"));
}

fn hours_are_refused_for_date_only_orders(deploy: Deploy) {
    for suffix in ["", " 00:00:00"] {
        let shop = deploy(Shop::new_small_with(&format!(
            "UPDATE orders SET ordered_at = substr(ordered_at, 1, 10) || '{suffix}' WHERE channel = 'web'"
        )));
        let mut client = shop.serve_at("2025-06-30 15:00");
        shop.assert_error(&mut client, "sales_summary", json!({"group_by": "hour", "channel": "web"}), "not_available");
        shop.assert_error(&mut client, "sales_summary", json!({"date_from": "2025-06-01 09:00"}), "not_available");
        shop.assert_error(&mut client, "period_report", json!({"period": "today"}), "not_available");
        let mixed = client.call("sales_summary", json!({"group_by": "hour"}));
        assert_eq!(
            json!([mixed["rows"][0][1], mixed["rows"][12][1], mixed["rows"][24]]),
            json!([0, 1, [null, 3, 7500, 2500]])
        );
        // Today's orders cannot be cut at the present time, so both sides end at midnight.
        let month = client.call("period_report", json!({"period": "this_month"}));
        assert_eq!(json!([month["previous_date_to"], month["totals"]["revenue"]]), json!(["2025-05-29", 6500]));
    }
}

fn date_arguments_accept_times(deploy: Deploy) {
    let shop =
        deploy(Shop::new_small_with("UPDATE orders SET ordered_at = '2025-06-15 12:00:59' WHERE order_id = 'O2'"));
    let mut client = shop.serve();
    for (from, to, revenue) in [
        ("2025-06-01 10:00", "2025-06-15 12:00", 6500),
        ("2025-06-01 10:01", "2025-06-15 12:00", 2500),
        ("2025-06-01 10:00", "2025-06-15 11:59", 4000),
    ] {
        let report = client.call("sales_summary", json!({"date_from": from, "date_to": to}));
        assert_eq!(
            json!([report["date_from"], report["date_to"], report["totals"]["revenue"]]),
            json!([from, to, revenue])
        );
    }
    let page = client.call("search_orders", json!({"date_from": "2025-06-11 08:01", "date_to": "2025-06-30 23:58"}));
    assert_eq!(get_column(&page, "order_id"), json!(["O2"]));
    let args = json!({"period": "2025-06-15", "compare_from": "2025-05-20 09:00", "compare_to": "2025-05-21 08:59"});
    let totals = client.call("period_report", args)["totals"].take();
    assert_eq!(json!([totals["previous_revenue"], totals["revenue_change_pct"]]), json!([2000, 25.0]));
}

#[test]
fn imported_data_counts_open_orders_unless_revenue_statuses_are_configured() {
    let shop = Shop::new_for_import();
    shop.run_cli(&["import", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/exports/shopify.csv")]).assert_success();
    shop.execute_sql("UPDATE orders SET status = 'pending' WHERE rowid = 1");
    let [completed, ordered] =
        ["completed", "ordered"].map(|basis| shop.serve().fetch_revenue(json!({"basis": basis})));
    assert!(ordered.as_i64() > completed.as_i64());
    assert_eq!(shop.serve().fetch_revenue(json!({})), ordered);
    shop.configure("[shop]\nrevenue_statuses = ['completed']");
    assert_eq!(shop.serve().fetch_revenue(json!({})), completed);
}

#[test]
fn the_demo_has_a_plausible_week_and_returning_customers() {
    let shop = Shop::new_demo();
    let mut client = shop.serve_at("2026-10-15 15:26");
    let week = client.call("period_report", json!({"period": "this_week"}));
    assert_eq!(week["basis"], "ordered");
    assert!(week["totals"]["revenue_change_pct"].as_f64().unwrap().abs() < 40.0, "{week}");
    let types = client.call("sales_summary", json!({"group_by": "customer_type"}));
    assert_eq!(get_column(&types, "customer_type"), json!(["returning", "new", "guest"]));
}

#[test]
fn the_demo_gets_each_order_when_its_time_has_come() {
    let list_orders = |shop: &Shop, now: &str| {
        let page = shop.serve_at(now).call("search_orders", json!({"period": "today", "limit": 100}));
        assert!(
            get_column(&page, "ordered_at").as_array().unwrap().iter().all(|time| time.as_str().unwrap() <= now),
            "{page}"
        );
        get_column(&page, "order_id").as_array().unwrap().clone()
    };
    let shop = Shop::new_demo();
    let [noon, evening] = ["2026-10-15 12:00", "2026-10-15 23:00"].map(|now| list_orders(&shop, now));
    assert!(!noon.is_empty() && evening.len() > noon.len() && evening.ends_with(&noon));
    assert_eq!(evening, list_orders(&Shop::new_demo(), "2026-10-15 23:00"));

    let written = Shop::new_for_import();
    written.run_cli(&["demo", "--out", "shop.db", "--now", "2026-10-15 12:00"]).assert_success();
    assert!(!list_orders(&written, "2026-10-15 12:00").is_empty());
}
