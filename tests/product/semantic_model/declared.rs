//! A declared dimension or metric works wherever a built-in one does.

use serde_json::json;

use super::{assert_totals, fetch_input_schema, fetch_summary_rows, select_columns, serve_shop};
use crate::support::{Deploy, assert_contains_all, assert_no_personal_data, get_column, test_on_every_engine};

test_on_every_engine!(
    dimensions_of_each_table_group_and_filter,
    metrics_of_each_kind_aggregate_and_sort,
    order_level_metrics_are_never_multiplied_by_lines,
    declarations_appear_in_schemas_and_check,
    declared_columns_appear_in_get_order_and_run_sql,
);

const DECLARATIONS: &str = "
    [dimensions]
    wrapping = { column = 'orders.gift_wrap', description = 'Type of wrapping' }
    points = { column = 'orders.points_used' }
    tier = { column = 'customers.tier' }
    supplier = { column = 'products.supplier' }
    size = { column = 'order_items.size' }

    [metrics]
    points_used = { sum = 'orders.points_used', unit = 'money', description = 'Paid in points' }
    mean_points = { avg = 'orders.points_used' }
    min_points = { min = 'orders.points_used' }
    max_points = { max = 'orders.points_used' }
    points_rate = { ratio = ['points_used', 'revenue'], unit = 'percent' }
    points_per_order = { ratio = ['points_used', 'orders'], unit = 'money' }
    cash_revenue = { difference = ['revenue', 'points_used'], unit = 'money' }
    handling_fees = { sum = 'order_items.handling_fee', unit = 'money' }
    mean_age = { avg = 'customers.age' }
    max_weight = { max = 'products.weight' }";

fn dimensions_of_each_table_group_and_filter(deploy: Deploy) {
    let (_shop, mut client) = serve_shop(deploy, DECLARATIONS);
    for (name, expected) in [
        ("wrapping", json!([["Ribbon", 6540], ["Box", 3300], [null, 1100]])),
        ("points", json!([[0, 1100], [100, 2160], [400, 4380], [null, 3300]])),
        ("tier", json!([["Gold", 6540], ["silver", 3300], [null, 1100]])),
        ("supplier", json!([["South", 7700], ["North", 3240]])),
        ("size", json!([["L", 6600], ["S", 4340]])),
    ] {
        for args in [json!({"group_by": name}), json!({"group_by": name, "then_by": "year"})] {
            assert_eq!(fetch_summary_rows(&mut client, args, &[name, "revenue"]), expected);
        }
        let args = json!({"period": "2025", "where": [{"field": name, "values": [expected[0][0]]}]});
        for tool in ["sales_summary", "top_products", "period_report"] {
            assert_eq!(client.call(tool, args.clone())["totals"]["revenue"], expected[0][1], "{tool} {args}");
        }
    }
    let args = json!({"group_by": "tier", "then_by": "size"});
    assert_eq!(
        fetch_summary_rows(&mut client, args, &["tier", "size", "revenue"]),
        json!([["Gold", "L", 3300], ["silver", "L", 3300], ["Gold", "S", 3240], [null, "S", 1100]])
    );
    let matches = client.call("search_orders", json!({"where": [{"field": "wrapping", "values": ["ＢＯＸ"]}]}));
    assert_eq!(get_column(&matches, "order_id"), json!(["A3", "A5"]));
}

fn metrics_of_each_kind_aggregate_and_sort(deploy: Deploy) {
    let (_shop, mut client) = serve_shop(deploy, DECLARATIONS);
    // The counted orders used 100, 400, null and 0 points.
    let totals = json!({
        "points_used": 500, "mean_points": 166.6667, "min_points": 0, "max_points": 400, "points_rate": 4.6,
        "points_per_order": 125, "cash_revenue": 10_440, "handling_fees": 100, "mean_age": 36.6667, "max_weight": 2,
    });
    assert_totals(&mut client, totals);
    for (metric, expected) in [
        ("points_used", json!([["Ribbon", 500], ["Box", 0], [null, 0]])),
        ("mean_points", json!([["Ribbon", 250], [null, 0], ["Box", null]])),
        ("min_points", json!([["Ribbon", 100], [null, 0], ["Box", null]])),
        ("max_points", json!([["Ribbon", 400], [null, 0], ["Box", null]])),
        ("points_rate", json!([["Ribbon", 7.6], ["Box", 0.0], [null, 0.0]])),
        ("cash_revenue", json!([["Ribbon", 6040], ["Box", 3300], [null, 1100]])),
        ("mean_age", json!([["Box", 50], ["Ribbon", 30], [null, null]])),
    ] {
        let rows =
            fetch_summary_rows(&mut client, json!({"group_by": "wrapping", "sort_by": metric}), &["wrapping", metric]);
        assert_eq!(rows, expected, "{metric}");
    }
    let ranking = client.call("top_products", json!({"sort_by": "max_weight"}));
    assert_eq!(select_columns(&ranking, &["product_id", "max_weight"]), json!([["P2", 2], ["P3", 0.3], ["P1", 0.1]]));
    let report = client
        .call("sales_summary", json!({"period": "2025-06", "compare": "previous_period", "metrics": ["points_used"]}));
    assert_eq!(select_columns(&report, &["points_used", "previous_points_used"]), json!([[400, 100]]));
}

fn order_level_metrics_are_never_multiplied_by_lines(deploy: Deploy) {
    let (shop, mut client) = serve_shop(deploy, DECLARATIONS);
    // A2 has two lines.
    let args = json!({"channel": "web", "metrics": ["points_used", "handling_fees", "units"], "group_by": "wrapping"});
    let rows = fetch_summary_rows(&mut client, args, &["points_used", "handling_fees", "units"]);
    assert_eq!(rows, json!([[400, 50, 2], [0, 40, 2]]));
    for metric in ["points_used", "points_rate", "mean_age"] {
        for args in [
            json!({"group_by": "product", "metrics": [metric]}),
            json!({"then_by": "size", "sort_by": metric}),
            json!({"category": "Kitchen", "metrics": [metric]}),
        ] {
            assert_contains_all(&shop.assert_error(&mut client, "sales_summary", args, "not_available"), &[metric]);
        }
    }
}

fn declarations_appear_in_schemas_and_check(deploy: Deploy) {
    let (shop, mut client) = serve_shop(deploy, DECLARATIONS);
    for (tool, names) in [
        ("sales_summary", &["wrapping", "supplier", "points_rate", "handling_fees"][..]),
        ("top_products", &["wrapping", "handling_fees"]),
        ("period_report", &["wrapping"]),
        ("search_orders", &["wrapping"]),
    ] {
        assert_contains_all(&fetch_input_schema(&mut client, tool), names);
    }
    let description = client.call("describe_schema", json!({}));
    assert_contains_all(&description.to_string(), &["wrapping", "Type of wrapping", "points_rate", "Paid in points"]);
    for (table, name, data_type) in [
        ("orders", "gift_wrap", "text"),
        ("orders", "points_used", "money"),
        ("customers", "age", "number"),
        ("products", "supplier", "text"),
        ("order_items", "size", "text"),
    ] {
        let table = description["tables"].as_array().unwrap().iter().find(|entry| entry["name"] == table).unwrap();
        assert!(table["columns"].as_array().unwrap().contains(&json!({"name": name, "type": data_type})), "{table}");
    }
    assert_contains_all(
        &shop.run_cli(&["check"]).assert_success(),
        &["wrapping", "supplier", "points_rate", "mean_age"],
    );
}

fn declared_columns_appear_in_get_order_and_run_sql(deploy: Deploy) {
    let (_shop, mut client) = serve_shop(deploy, DECLARATIONS);
    let order = client.call("get_order", json!({"order_id": "A2"}));
    assert_no_personal_data(&order.to_string());
    for (pointer, expected) in [
        ("/gift_wrap", json!("Ribbon")),
        ("/points_used", json!(400)),
        ("/customer/tier", json!("Gold")),
        ("/customer/age", json!(30)),
        ("/lines/0/size", json!("S")),
        ("/lines/1/handling_fee", json!(30)),
        ("/lines/1/supplier", json!("South")),
    ] {
        assert_eq!(order.pointer(pointer), Some(&expected), "{pointer} in {order}");
    }
    let query = "SELECT gift_wrap, tier, supplier, size, CAST(points_used + handling_fee AS BIGINT)
                 FROM orders JOIN order_items USING (order_id) JOIN products USING (product_id) JOIN customers USING (customer_id)
                 WHERE points_used > 150 AND is_revenue ORDER BY size";
    assert_eq!(
        client.fetch_sql_rows(query),
        json!([["Ribbon", "Gold", "South", "L", 430], ["Ribbon", "Gold", "North", "S", 420]])
    );
}
