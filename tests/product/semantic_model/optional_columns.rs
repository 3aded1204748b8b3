//! An optional column exists for the model only while `shop.extra_columns` lists it.

use serde_json::json;

use super::{assert_totals, build_shop, serve_shop};
use crate::support::declarations::OPTIONAL_COLUMNS;
use crate::support::{Deploy, assert_contains_all, test_on_every_engine};

test_on_every_engine!(unlisted_columns_are_invisible, listed_columns_are_shown, listing_one_column_reveals_no_other);

fn unlisted_columns_are_invisible(deploy: Deploy) {
    let shop = deploy(build_shop());
    let mut client = shop.serve();
    let tables = client.call("describe_schema", json!({}))["tables"].to_string();
    let order = client.call("get_order", json!({"order_id": "A2"}));
    assert_eq!(order["total"], 4880);
    let order = order.to_string().replace("\"total\"", "").replace("total_charged", "total");
    for (table, name) in
        OPTIONAL_COLUMNS.map(|column| column.split_once('.').unwrap()).into_iter().chain([("orders", "gift_wrap")])
    {
        let all_columns = client
            .run_sql(&format!("SELECT * FROM {table}"))
            .map_or_else(|message| message, |result| result.to_string());
        for text in [&tables, &order, &all_columns] {
            assert!(!text.contains(&format!("\"{name}\"")), "{name} is in {text}");
        }
        client.run_sql(&format!("SELECT {name} FROM {table}")).unwrap_err();
    }
    let groupings = ["payment_method", "coupon_code", "country", "brand", "tax_rate"];
    let metrics = [
        "discounts",
        "gross_sales",
        "discount_rate",
        "tax",
        "revenue_ex_tax",
        "total_charged",
        "gross_profit",
        "gross_margin",
        "days_to_ship",
    ];
    let calls = (groupings.into_iter())
        .flat_map(|name| [json!({"group_by": name}), json!({"where": [{"field": name, "op": "is_null"}]})])
        .chain(metrics.map(|name| json!({"metrics": [name]})))
        .chain(["shipped_at", "cancelled_at", "refunded_at"].map(|name| json!({"date_field": name})));
    for args in calls {
        assert_contains_all(
            &shop.assert_error(&mut client, "sales_summary", args, "not_available"),
            &["extra_columns"],
        );
    }
}

fn listed_columns_are_shown(deploy: Deploy) {
    let (_shop, mut client) = serve_shop(deploy, "");
    let order = client.call("get_order", json!({"order_id": "A4"}));
    for (pointer, expected) in [
        ("/total", json!(1400)),
        ("/total_charged", json!(1400)),
        ("/payment_method", json!("card")),
        ("/coupon_code", json!("SALE10")),
        ("/country", json!(null)),
        ("/shipped_at", json!("2025-07-01 01:00")),
        ("/lines/0/discount", json!(100)),
        ("/lines/0/tax", json!(null)),
        ("/lines/0/brand", json!("Acme")),
    ] {
        assert_eq!(order.pointer(pointer), Some(&expected), "{pointer} in {order}");
    }
    let tables = client.call("describe_schema", json!({}))["tables"].to_string();
    for (column, value_count) in OPTIONAL_COLUMNS.into_iter().zip([6, 2, 5, 3, 1, 2, 6, 6, 6, 6, 2, 3, 2]) {
        let (table, name) = column.split_once('.').unwrap();
        assert_contains_all(&tables, &[&format!("\"{name}\"")]);
        assert_eq!(
            client.fetch_sql_rows(&format!("SELECT count({name}) FROM {table}")),
            json!([[value_count]]),
            "{column}"
        );
    }
}

fn listing_one_column_reveals_no_other(deploy: Deploy) {
    let shop = deploy(build_shop());
    shop.configure("[shop]\nextra_columns = ['products.cost']");
    let mut client = shop.serve();
    // Neither the lines' own costs nor their taxes are known, and the teapot has no cost.
    assert_totals(
        &mut client,
        json!({"gross_profit": (3240 - 3 * 400) + (1100 - 2 * 200), "revenue_without_cost": 6600}),
    );
    shop.assert_error(&mut client, "sales_summary", json!({"group_by": "brand"}), "not_available");
    client.run_sql("SELECT cost FROM order_items").unwrap_err();
}

#[test]
fn check_suggests_the_unlisted_columns_that_the_database_has() {
    let shop = build_shop();
    shop.execute_sql("ALTER TABLE orders DROP country");
    let report = shop.run_cli(&["check"]).assert_success();
    assert_contains_all(&report, &["extra_columns"]);
    for column in OPTIONAL_COLUMNS {
        assert_eq!(report.contains(column), column != "orders.country", "{column} in {report}");
    }
}
