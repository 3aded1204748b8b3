//! The `where` argument, and which spellings of a label are one value.

use serde_json::json;

use super::{build_shop, fetch_summary_rows, serve_shop};
use crate::support::{Deploy, assert_contains_all, get_column, test_on_every_engine};

test_on_every_engine!(
    each_operator_selects_its_rows,
    conditions_combine_in_every_tool,
    invalid_conditions_are_refused,
    spellings_of_one_label_form_one_group,
);

fn each_operator_selects_its_rows(deploy: Deploy) {
    let (_shop, mut client) = serve_shop(deploy, "");
    for (condition, expected) in [
        (json!({"field": "payment_method", "values": ["ＣＯＤ"]}), 3300),
        (json!({"field": "country", "op": "in", "values": ["jp", "US"]}), 9840),
        (json!({"field": "channel", "op": "not_in", "values": ["amazon"]}), 5480),
        // A4 has no country.
        (json!({"field": "country", "op": "not_in", "values": ["JP"]}), 3300 + 1100),
        (json!({"field": "product_name", "op": "contains", "values": ["ｔｅａ"]}), 9840),
        (json!({"field": "product_name", "op": "contains", "values": ["%"]}), 0),
        (json!({"field": "order_amount", "op": "gte", "values": [3300]}), 4380 + 3300),
        (json!({"field": "order_amount", "op": "lte", "values": [3300]}), 2160 + 3300 + 1100),
        (json!({"field": "tax_rate", "op": "lte", "values": [8]}), 3240),
        (json!({"field": "coupon_code", "op": "is_null"}), 5460),
        (json!({"field": "coupon_code", "op": "not_null"}), 5480),
        (json!({"field": "order_sequence", "op": "gte", "values": [2]}), 4380),
        (json!({"field": "customer_type", "values": ["guest"]}), 1100),
        (json!({"field": "cohort", "values": ["2025-05"]}), 2160 + 4380),
        (json!({"field": "weekday", "values": ["sunday"]}), 4380 + 3300),
        (json!({"field": "hour", "op": "gte", "values": [12]}), 3300 + 1100),
        // Only `in` replaces the statuses of the basis.
        (json!({"field": "status", "values": ["cancelled", "returned"]}), 9720 + 1080),
        (json!({"field": "status", "op": "not_in", "values": ["cancelled"]}), 10_940),
    ] {
        assert_eq!(client.fetch_revenue(json!({"where": [condition]})), expected, "{condition}");
    }
}

fn conditions_combine_in_every_tool(deploy: Deploy) {
    let (_shop, mut client) = serve_shop(deploy, "");
    // Only A2's teapot passes: `order_amount` is that of the whole order.
    let conditions =
        json!([{"field": "brand", "values": ["acme"]}, {"field": "order_amount", "op": "gte", "values": [4000]}]);
    let args = json!({"period": "2025-06", "channel": "web", "where": conditions});
    for tool in ["sales_summary", "top_products", "period_report"] {
        assert_eq!(client.call(tool, args.clone())["totals"]["revenue"], 3300, "{tool}");
    }
    assert_eq!(get_column(&client.call("search_orders", args), "order_id"), json!(["A2"]));
}

fn invalid_conditions_are_refused(deploy: Deploy) {
    let (shop, mut client) = serve_shop(deploy, "");
    for (condition, code, message_part) in [
        (json!({"field": "channel", "values": ["ebay"]}), "invalid_argument", "mall"),
        (json!({"field": "channel", "op": "not_in", "values": ["amazn"]}), "invalid_argument", "amazn"),
        (json!({"field": "product", "op": "not_in", "values": ["P9"]}), "not_found", "P9"),
        (json!({"field": "month", "values": ["2025-06"]}), "invalid_argument", "month"),
        (json!({"field": "email", "op": "not_null"}), "invalid_argument", "field"),
        (json!({"field": "channel", "op": "like", "values": ["web"]}), "invalid_argument", "not_in"),
        (json!({"field": "channel"}), "invalid_argument", "values"),
        (json!({"field": "order_amount", "op": "gte", "values": [1, 2]}), "invalid_argument", "where"),
        (json!({"field": "order_amount", "op": "gte", "values": ["many"]}), "invalid_argument", "where"),
        (json!({"field": "order_amount", "op": "contains", "values": [1]}), "invalid_argument", "contains"),
        (json!({"field": "customer", "values": ["buyer00012@example.com"]}), "personal_data", "where"),
    ] {
        let message = shop.assert_error(&mut client, "sales_summary", json!({"where": [condition]}), code);
        assert_contains_all(&message, &[message_part]);
    }
}

fn spellings_of_one_label_form_one_group(deploy: Deploy) {
    let source = build_shop();
    source.execute_sql("UPDATE orders SET channel = 'ＷＥＢ' WHERE order_id = 'A4'");
    let shop = deploy(source);
    let mut client = shop.serve();
    let rows = fetch_summary_rows(&mut client, json!({"group_by": "channel"}), &["channel", "orders", "revenue"]);
    assert_eq!(rows, json!([["web", 2, 5480], ["Amazon", 2, 5460]]));
    assert_eq!(client.fetch_revenue(json!({"channel": "AMAZON"})), 5460);
    assert_eq!(client.call("describe_schema", json!({}))["channels"], json!(["Amazon", "mall", "web"]));
}
