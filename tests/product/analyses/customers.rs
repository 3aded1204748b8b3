//! `customer_report` and the order dates, where generated queries do not reach.

use serde_json::json;

use super::{VIEWS, build_daily_sheet, get_notes, import_daily_orders};
use crate::support::{Deploy, Shop, assert_contains_all, assert_json_eq, get_column, test_on_every_engine};

test_on_every_engine!(within_days_includes_its_last_day, recency_is_as_of_today_in_an_unfinished_period);

fn within_days_includes_its_last_day(deploy: Deploy) {
    let shop = deploy(Shop::new_small());
    let mut client = shop.serve();
    // C00012 orders again after 12 days. C2's only counted order is 15 days before the data ends.
    for (within_days, expected) in [
        (11, json!([2, 0, 2250])),
        (12, json!([2, 1, 4250])),
        (15, json!([2, 1, 4250])),
        (16, json!([1, 1, 6000])),
        (42, json!([0, 0, null])),
    ] {
        let report = client.call("customer_report", json!({"within_days": within_days}));
        assert_json_eq(
            &json!(["customers", "repeat_customers", "lifetime_value"].map(|name| &report["totals"][name])),
            expected,
        );
    }
}

fn recency_is_as_of_today_in_an_unfinished_period(deploy: Deploy) {
    let shop = deploy(Shop::new_small());
    let report = shop.serve_at("2025-07-10 12:00").call("customer_report", json!({"view": "list", "period": "2025"}));
    assert_eq!(json!([report["as_of"], get_column(&report, "recency_days")]), json!(["2025-07-10", [39, 25]]));
}

#[test]
fn rfm_gives_the_interval_between_orders_and_the_top_decile() {
    // 11 customers, of whom customer n orders n × 100 once, and C11 also orders 2,400 ten days later.
    let shop = Shop::new_small_with(
        "DELETE FROM order_items; DELETE FROM orders;
         WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12)
         INSERT INTO orders (order_id, customer_id, ordered_at, channel, status)
         SELECT i, 'C' || min(i, 11), iif(i = 12, '2025-06-11 09:00', '2025-06-01 09:00'), 'web', 'completed' FROM n;
         INSERT INTO order_items (order_id, product_id, quantity, amount)
         SELECT order_id, 'P1', 1, order_id * iif(order_id + 0 = 12, 200, 100) FROM orders",
    );
    let mut client = shop.serve();
    let report = client.call("customer_report", json!({"view": "rfm"}));
    assert_json_eq(&report["totals"]["days_between_orders"], json!(10));
    assert_json_eq(&report["top_decile"], json!({"customers": 2, "revenue": 4500, "revenue_share_percent": 50}));
    let list = client.call("customer_report", json!({"view": "list", "min_orders": 2}));
    assert_eq!(json!([get_column(&list, "customer_id"), list["total_count"]]), json!([["C11"], 1]));
}

#[test]
fn guests_and_small_samples_are_noted() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for view in VIEWS {
        let notes = get_notes(&client.call("customer_report", json!({"view": view})));
        assert_contains_all(&notes, &["1 of the orders are guests'"]);
        assert!(["rfm", "list"].contains(&view) || notes.contains(" 30 "), "{view}: {notes}");
    }
    assert_contains_all(&get_notes(&client.call("product_affinity", json!({}))), &[" 30 "]);
}

#[test]
fn an_argument_of_another_view_is_refused() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for (owner, name, value) in [
        ("repeat", "group_by", json!("first_channel")),
        ("repeat", "within_days", json!(30)),
        ("list", "segment", json!("new")),
        ("list", "min_recency_days", json!(0)),
    ] {
        for view in VIEWS.into_iter().filter(|&view| view != owner) {
            let message = shop.assert_error(
                &mut client,
                "customer_report",
                json!({"view": view, name: value}),
                "invalid_argument",
            );
            assert_contains_all(&message, &[name]);
        }
    }
}

#[test]
fn extreme_numbers_are_answered_or_refused_as_arguments() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for number in [0, i32::MAX as u64, u32::MAX.into(), u64::MAX] {
        for (tool, args) in [
            ("customer_report", json!({"within_days": number})),
            ("customer_report", json!({"view": "retention", "limit": number, "offset": number})),
            ("customer_report", json!({"view": "list", "min_recency_days": number, "offset": number})),
            ("product_affinity", json!({"min_orders": number, "limit": number})),
            ("top_products", json!({"min_orders": number, "offset": number})),
        ] {
            let result = client.try_call(tool, args.clone());
            let outcome = shop.read_audit_outcomes().pop().unwrap();
            assert!(["ok", "invalid_argument"].contains(&outcome.as_str()), "{tool} {args}: {result:?}");
            assert!(
                number == 0 || result.is_err() || result.as_ref().unwrap()["rows"] == json!([]),
                "{tool} {args}: {result:?}"
            );
        }
    }
}

#[test]
fn a_retention_table_over_the_size_limit_is_refused() {
    let shop = Shop::new_small_with("UPDATE orders SET ordered_at = '2015-05-20 09:00' WHERE order_id = 'O0'");
    shop.configure("max_result_bytes = 2000");
    shop.assert_error(&mut shop.serve(), "customer_report", json!({"view": "retention"}), "too_large");
}

#[test]
fn exports_without_buyers_are_refused() {
    let shop = Shop::new_for_import();
    import_daily_orders(&shop, "mall", "2025-06-01", "2025-06-10");
    let mut client = shop.serve_at("2025-06-10 18:00");
    for view in VIEWS {
        shop.assert_error(&mut client, "customer_report", json!({"view": view}), "not_available");
    }
    assert_eq!(client.call("product_affinity", json!({}))["totals"]["orders"], 20);

    let sheet =
        "order id,order date,status,customer id,sku,quantity,unit price\nW1,2025-06-10,completed,C1,TEA,1,500\n";
    shop.run_import(sheet, &["--channel", "web"]).assert_success();
    for view in VIEWS {
        assert_eq!(client.call("customer_report", json!({"view": view}))["totals"]["customers"], 1);
        shop.assert_error(&mut client, "customer_report", json!({"view": view, "channel": "mall"}), "not_available");
    }
}

#[test]
fn a_month_that_exports_partly_miss_is_marked() {
    let shop = Shop::new_for_import();
    for (first_date, last_date) in [("2025-03-01", "2025-04-10"), ("2025-04-21", "2025-06-15")] {
        let sheet = build_daily_sheet("web", first_date, last_date).replace("unit price\n", "unit price,customer id\n");
        shop.run_import(sheet.replace(",500\n", ",500,C1\n"), &["--channel", "web"]).assert_success();
    }
    let report =
        shop.serve_at("2025-06-15 18:00").call("customer_report", json!({"view": "retention", "period": "2025-03"}));
    assert_eq!(get_column(&report, "is_partial"), json!([false, true, false, true]));
}

#[test]
fn describe_schema_gives_the_dates_of_each_channel_and_what_the_data_lacks() {
    let schema = Shop::new_small().serve().call("describe_schema", json!({}));
    assert_eq!(
        schema["channel_dates"]["rows"],
        json!([["mall", "2025-06-10", "2025-06-15"], ["web", "2025-05-20", "2025-06-30"]])
    );
    assert_contains_all(&schema["not_in_data"].to_string(), &["traffic", "stock", "advertising"]);
}
