//! Inputs that go wrong in other servers, and the edges of the definitions.

use serde_json::{Value, json};

use crate::support::{Shop, assert_contains_all, assert_no_personal_data, get_column};

fn june() -> Value {
    json!({"period": "2025-06"})
}

#[test]
fn a_wrong_argument_is_refused_with_the_way_out() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for (args, parts) in [
        (json!({"chanel": "web"}), &["chanel", "`channel`"][..]),
        (json!({"date_to": "2025-06-31"}), &["date_to", "2025-06-31"]),
        (json!({"date_from": "2025-07-01", "date_to": "2025-06-01"}), &["date_from", "after"]),
        (json!({"period": "2025-06", "date_to": "2025-06-30"}), &["period", "not both"]),
        (json!({"period": "soon"}), &["period", "last_30_days"]),
        (json!({"status": "キャンセル"}), &["status", "cancelled, completed"]),
        (json!({"channel": "amazon", "period": "2025-06"}), &["channel", "mall, web"]),
        (json!({"category": "Toys"}), &["category", "Drinks, Kitchen"]),
        (json!({"customer_id": "C9"}), &["customer_id", "C9"]),
        (json!({"channel": ["web"]}), &["channel", "text"]),
        (json!({"group_by": "colour"}), &["group_by", "fiscal_year"]),
        (json!({"then_by": "month"}), &["then_by"]),
        (json!({"limit": 0}), &["limit", "at least 1"]),
        (json!({"compare": "previous_year"}), &["compare", "period"]),
        (json!({"metrics": ["profit"]}), &["metrics", "return_rate"]),
        (json!({"metrics": ["shipping_fees"], "group_by": "category"}), &["whole orders"]),
        (json!({"metrics": ["refunds"], "product_id": "P1"}), &["whole orders"]),
        (json!({"metrics": ["return_rate"], "status": "returned"}), &["`status` filter"]),
        (json!({"group_by": "day", "date_from": "1950-01-01"}), &["coarser"]),
    ] {
        assert_contains_all(&client.call_expecting_error("sales_summary", args), parts);
    }
    assert_contains_all(&client.call_expecting_error("get_order", json!({})), &["order_id", "required"]);
    assert_contains_all(&client.call_expecting_error("get_order", json!({"order_id": "O9"})), &["O9", "search_orders"]);
}

#[test]
fn arguments_are_forgiving_in_form() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for (args, revenue) in [
        (json!({"date_from": "2025-1-1"}), 10_000),
        (json!({"date_from": "2025/6/1", "date_to": "２０２５年６月１５日"}), 6500),
        (json!({"period": " 2025年6月 ", "channel": "ＷＥＢ", "limit": "20", "category": null}), 5500),
        (json!({"status": "Cancelled", "group_by": "Customer Type", "metrics": "units"}), 9000),
        (json!({"status": "returned", "metrics": "[\"units\"]"}), 0),
        (json!({"prefecture": "東京", "customer_id": "c00012", "product_id": "p1"}), 3000),
        (json!({"period": "2025-05", "channel": "mall"}), 0),
    ] {
        assert_eq!(client.fetch_revenue(args.clone()), revenue, "{args}");
    }
    assert_eq!(get_column(&client.call("search_orders", json!({"status": "Cancelled"})), "order_id"), json!(["O4"]));
    assert_eq!(get_column(&client.call("search_orders", json!({"is_test": "true"})), "order_id"), json!(["T1"]));
    assert_eq!(client.call("get_order", json!({"order_id": " ｏ１"}))["order_id"], "O1");
}

#[test]
fn a_limit_over_the_cap_is_lowered_and_pages_never_overlap() {
    let shop = Shop::new_small();
    shop.execute_sql("WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 180) INSERT INTO orders (order_id, ordered_at) SELECT i, '2024-03-01' FROM n");
    let mut client = shop.serve();
    let pages =
        [0, 100].map(|offset| client.call("search_orders", json!({"period": "2024", "limit": 1000, "offset": offset})));
    assert_eq!(
        pages.each_ref().map(|page| (page["truncated"].clone(), page["total_count"].clone())),
        [(json!(true), json!(180)), (json!(false), json!(180))]
    );
    let ids: Vec<Value> =
        pages.iter().flat_map(|page| get_column(page, "order_id").as_array().unwrap().clone()).collect();
    assert_eq!(ids, (1..=180).rev().map(|id| json!(id.to_string())).collect::<Vec<_>>());
}

#[test]
fn days_and_weeks_are_the_shops() {
    let shop = Shop::new_small();
    shop.execute_sql("UPDATE orders SET ordered_at = CASE order_id WHEN 'O0' THEN '2024-12-31 10:00' WHEN 'O1' THEN '2025-01-02' WHEN 'O2' THEN '2026-06-30T16:30:00Z' ELSE ordered_at END");
    let mut client = shop.serve();
    let weeks =
        client.call("sales_summary", json!({"group_by": "week", "date_from": "2024-12-30", "date_to": "2025-01-12"}));
    assert_eq!(weeks["rows"], json!([["2024-12-30", 2, 6000, 3000], ["2025-01-06", 0, 0, null]]));
    assert_eq!(
        [client.fetch_revenue(json!({"period": "2026-06"})), client.fetch_revenue(json!({"period": "2026-07"}))],
        [0, 2500]
    );
    assert_eq!(
        client.call("sales_summary", json!({"group_by": "day", "period": "2025"}))["rows"].as_array().unwrap().len(),
        365
    );

    shop.configure("[shop]\nstored_timezone = 'UTC'");
    assert_eq!(shop.serve().call("get_order", json!({"order_id": "O3"}))["ordered_at"], "2025-07-01 08:59");
}

#[test]
fn notes_say_what_would_mislead() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    assert_contains_all(
        &client.call("sales_summary", json!({"period": "last_month"}))["notes"].to_string(),
        &["2025-05-20 to 2025-06-30"],
    );
    assert_contains_all(
        &client.call("sales_summary", json!({"period": "this_year"}))["notes"].to_string(),
        &["not over"],
    );
    assert_contains_all(&client.call("period_report", june())["notes"].to_string(), &["cancelled 9000", "guests"]);
}

#[test]
fn an_order_counts_once_and_nothing_drops_out() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    let by_category = client.call("sales_summary", json!({"period": "2025-06", "group_by": "category"}));
    assert_eq!(
        by_category["rows"],
        json!([["Kitchen", 2, 5500, 2750], [null, 1, 1500, 1500], ["Drinks", 1, 1000, 1000]])
    );
    assert_eq!(by_category["totals"], json!({"orders": 3, "revenue": 8000, "average_order_value": 2667}));
    let by_type = client
        .call("sales_summary", json!({"period": "2025-06", "group_by": "customer_type", "metrics": ["shipping_fees"]}));
    assert_eq!(
        by_type["rows"],
        json!([["returning", 1, 4000, 4000, 500], ["new", 1, 2500, 2500, 0], ["guest", 1, 1500, 1500, 300]])
    );
}

#[test]
fn stored_values_are_read_correctly_or_refused_by_name() {
    let shop = Shop::new_small();
    shop.execute_sql("UPDATE order_items SET unit_price = '1,980' WHERE order_item_id = 'L1'; UPDATE orders SET ordered_at = '2025/6/15 10:00' WHERE order_id = 'O2'");
    assert_eq!(shop.serve().fetch_revenue(june()), 8980);

    for (change, column) in [
        ("UPDATE orders SET ordered_at = '6/1/25' WHERE order_id = 'O1'", "ordered_at"),
        ("UPDATE orders SET ordered_at = '2025-06-31 10:00' WHERE order_id = 'O1'", "ordered_at"),
        ("UPDATE orders SET ordered_at = '2025-06-01 noon' WHERE order_id = 'O1'", "ordered_at"),
        ("UPDATE orders SET ordered_at = 1748739600 WHERE order_id = 'O1'", "ordered_at"),
        ("UPDATE orders SET is_test = 'maybe' WHERE order_id = 'O1'", "is_test"),
        ("UPDATE order_items SET unit_price = 'TBD' WHERE order_item_id = 'L1'", "unit_price"),
        ("UPDATE order_items SET unit_price = NULL WHERE order_item_id = 'L1'", "unit_price"),
        ("UPDATE order_items SET amount = '090-1234-5678' WHERE order_item_id = 'L1'", "amount"),
        ("UPDATE order_items SET quantity = 'two' WHERE order_item_id = 'L1'", "quantity"),
    ] {
        let shop = Shop::new_small();
        shop.execute_sql(&format!("INSERT INTO orders (order_id, ordered_at) VALUES ('OLD', '2020-01-01'); {change}"));
        let mut client = shop.serve();
        // Before and after the snapshot is loaded.
        for _ in 0..2 {
            let refusal = client.call_expecting_error("sales_summary", june());
            assert_contains_all(&refusal, &["O1", column, "skip_unreadable"]);
            assert_no_personal_data(&refusal);
            assert_eq!(client.fetch_revenue(json!({"channel": "mall"})), 2500);
        }
        assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &["O1", column]);
        shop.configure("[shop]\nskip_unreadable = true");
        let without = shop.serve().call("sales_summary", june());
        assert_eq!(without["totals"]["revenue"], 4000);
        assert_contains_all(&without["notes"].to_string(), &["unreadable values: 1"]);
    }
}

#[test]
fn a_duplicate_key_never_inflates_a_figure() {
    for (table, key, args) in [
        ("orders", "O1", june()),
        ("products", "P1", json!({"group_by": "category"})),
        ("customers", "C2", json!({"group_by": "prefecture"})),
    ] {
        let shop = Shop::new_small();
        let id = table.trim_end_matches('s');
        shop.execute_sql(&format!(
            "CREATE TABLE copy AS SELECT * FROM {table} UNION ALL SELECT * FROM {table} WHERE {id}_id = '{key}';
             DROP TABLE {table}; ALTER TABLE copy RENAME TO {table}; CREATE INDEX IF NOT EXISTS orders_by_time ON orders (ordered_at)"
        ));
        assert_contains_all(&shop.serve().call_expecting_error("sales_summary", args), &[key, "duplicated"]);
        assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &[key, "duplicate"]);
    }
}

#[test]
fn statuses_that_are_not_set_up_are_refused() {
    let shop = Shop::new_small();
    shop.execute_sql("UPDATE orders SET status = '発送済'");
    assert_contains_all(&shop.serve().call_expecting_error("top_products", june()), &["revenue_statuses", "発送済"]);
    shop.configure("[shop]\nrevenue_statuses = ['発送済']");
    assert_eq!(shop.serve().fetch_revenue(june()), 17_000);
}

#[test]
fn the_least_schema_is_served_and_what_it_lacks_is_refused() {
    let shop = Shop::from_sql(
        "CREATE TABLE Orders (Order_Id INTEGER PRIMARY KEY, ordered_at DATETIME); CREATE TABLE order_items (order_id, product_id, quantity, amount);
         INSERT INTO orders VALUES (7, '2025-06-01'); INSERT INTO order_items VALUES ('7', 3, 2, 1.005)",
    );
    shop.configure("[shop]\ncurrency = 'usd'");
    let mut client = shop.serve();
    assert_eq!(client.call("top_products", json!({}))["rows"], json!([["3", null, null, 2, 1.01, 100.0, 100.0, "A"]]));
    assert_eq!(client.call("period_report", june())["totals"]["revenue"], 1.01);
    assert_eq!(client.call("get_order", json!({"order_id": 7}))["total"], 1.01);
    assert_contains_all(
        &client.call_expecting_error("sales_summary", json!({"metrics": ["refunds"]})),
        &["orders.refunded"],
    );
    assert_contains_all(
        &client.call_expecting_error("sales_summary", json!({"group_by": "channel"})),
        &["orders.channel"],
    );
}

#[test]
fn nothing_personal_or_unlisted_leaves_the_server() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    let order = client.call("get_order", json!({"order_id": "O1"}));
    assert_eq!(
        order["customer"],
        json!({"customer_id": "C00012", "name": "佐***", "email": "b***2@example.com", "phone": "***-****-5678", "prefecture": "東京都"})
    );
    let short = client.call("get_order", json!({"order_id": "O2"}));
    assert_eq!(
        short["customer"],
        json!({"customer_id": "C2", "name": "***", "email": "***@***", "phone": null, "prefecture": "大阪府"})
    );
    assert_eq!(client.call("get_order", json!({"order_id": "O3"}))["customer"], Value::Null);
    let described = client.call("describe_schema", json!({})).to_string();
    assert!(!described.contains("shipments") && !described.contains("address"), "{described}");
    assert_contains_all(&described, &[r#"{"name":"email","type":"text","restricted":true}"#]);

    for args in [
        json!({"customer_id": "buyer00012@example.com"}),
        json!({"channel": "tel 090-1234-5678"}),
        json!({"name": "佐藤 葵"}),
        json!({"090-1234-5678": 1}),
    ] {
        assert_no_personal_data(&client.call_expecting_error("search_orders", args));
    }
    client.call_expecting_error("get_order", json!({"order_id": "250-1234567-1234567"}));
    assert_no_personal_data(
        &(client.shut_down() + &shop.read_audit_text() + &shop.run_cli(&["check"]).assert_success()),
    );
    assert_contains_all(&shop.read_audit_text(), &["250-1234567-1234567"]);
}

#[test]
fn a_table_over_the_byte_limit_is_cut_and_says_so() {
    let shop = Shop::new_demo();
    shop.configure("max_result_bytes = 2000");
    let mut client = shop.serve();
    let cut = client.call("sales_summary", json!({"group_by": "customer", "limit": 500}));
    assert!(cut["truncated"] == true && cut.to_string().len() <= 2000 && !cut["rows"][0].is_null());
    assert_contains_all(
        &client.call_expecting_error("sales_summary", json!({"group_by": "day", "period": "last_quarter"})),
        &["coarser"],
    );
}

#[test]
fn everyday_questions_each_take_one_call() {
    let shop = Shop::new_demo();
    let mut client = shop.serve();
    let questions: Vec<Value> = serde_json::from_str(include_str!("questions.json")).unwrap();
    assert!(questions.len() >= 30);
    for question in questions {
        let answer = client.call(question[1].as_str().unwrap(), question[2].clone());
        assert_eq!(answer["demo"], true);
        let table = if answer["channels"].is_object() { &answer["channels"] } else { &answer };
        assert!(
            !table["rows"][0].is_null() || !answer["lines"][0].is_null() || !answer["tables"][0].is_null(),
            "{question}: {answer}"
        );
    }
}
