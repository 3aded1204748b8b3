//! The built-in groupings and metrics, and sorting and paging by them.

use serde_json::json;

use super::{assert_totals, fetch_summary_rows, select_columns, serve_shop};
use crate::support::{Deploy, assert_contains_all, test_on_every_engine};

test_on_every_engine!(
    each_grouping_splits_revenue,
    each_metric_has_its_defined_total,
    missing_costs_and_taxes_are_not_zero,
    share_and_cumulative_revenue_follow_the_sorted_rows,
    sort_by_and_offset_select_the_rows,
    order_level_metrics_are_refused_when_orders_are_split,
    date_field_selects_the_time_that_filters_and_groups,
);

fn each_grouping_splits_revenue(deploy: Deploy) {
    let (_shop, mut client) = serve_shop(deploy, "");
    for (grouping, expected) in [
        ("product", json!([["P2", 2, 6600], ["P1", 2, 3240], ["P3", 1, 1100]])),
        ("order_sequence", json!([[1, 2, 5460], [2, 1, 4380], [null, 1, 1100]])),
        ("months_since_first", json!([[0, 2, 5460], [1, 1, 4380], [null, 1, 1100]])),
        ("payment_method", json!([["card", 3, 7640], ["cod", 1, 3300]])),
        ("coupon_code", json!([["SALE10", 2, 5480], [null, 2, 5460]])),
        ("country", json!([["JP", 2, 6540], ["US", 1, 3300], [null, 1, 1100]])),
        ("brand", json!([["Acme", 3, 7700], ["Kiku", 2, 3240]])),
        ("tax_rate", json!([[8, 2, 3240], [10, 2, 6600], [null, 1, 1100]])),
        // C2's earlier orders were returned on `mall` and cancelled on `web`.
        ("first_channel", json!([["Amazon", 3, 9840], [null, 1, 1100]])),
    ] {
        let rows = fetch_summary_rows(&mut client, json!({"group_by": grouping}), &[grouping, "orders", "revenue"]);
        assert_eq!(rows, expected, "{grouping}");
    }
    let args = json!({"group_by": "order_value_band", "band_width": 2200});
    let bands = fetch_summary_rows(&mut client, args, &["order_value_band", "orders", "revenue"]);
    assert_eq!(bands, json!([[0, 2, 3260], [2200, 2, 7680]]));
    let mut days = fetch_summary_rows(&mut client, json!({"group_by": "day_of_month"}), &["day_of_month", "revenue"]);
    days.as_array_mut().unwrap().retain(|row| row[1] != 0);
    assert_eq!(days, json!([[1, 4380], [15, 3300], [20, 3260]]));
}

fn each_metric_has_its_defined_total(deploy: Deploy) {
    let expected = json!({
        "share": 100,
        "median_order_value": (2160 + 3300) / 2,
        "discounts": 120 + 300 + 100,
        "gross_sales": 10_940 + 520,
        "discount_rate": 4.5,
        "tax": 160 + 80 + 300 + 300,
        "revenue_ex_tax": 10_940 - 840,
        // The 1,080 refunded on the returned order was never in revenue.
        "net_revenue": 10_940 - 300,
        "total_charged": 2160 + 4880 + 3300 + 1400,
        // A line's own cost comes before its product's. A2's teapot has neither.
        "gross_profit": (2000 - 2 * 400) + (1000 - 500) + (3000 - 2000) + (1100 - 2 * 200),
        // 3,400 of 7,100.
        "gross_margin": 47.9,
        "revenue_without_cost": 3300,
        // Calendar days: 2, 1 and 11.
        "days_to_ship": 4.6667,
    });
    assert_totals(&mut serve_shop(deploy, "").1, expected);
}

fn missing_costs_and_taxes_are_not_zero(deploy: Deploy) {
    let (_shop, mut client) = serve_shop(deploy, "");
    let args = json!({"period": "2025-06", "channel": "web", "group_by": "product", "metrics": ["gross_profit", "gross_margin", "tax", "revenue_ex_tax"]});
    let report = client.call("sales_summary", args);
    assert_eq!(
        select_columns(
            &report,
            &["product", "gross_profit", "gross_margin", "revenue_without_cost", "tax", "revenue_ex_tax"]
        ),
        json!([["P2", null, null, 3300, 300, 3000], ["P3", 700, 63.6, 0, null, null], ["P1", 500, 50.0, 0, 80, 1000]])
    );
    assert_contains_all(&report["notes"].to_string(), &["no tax"]);
}

fn share_and_cumulative_revenue_follow_the_sorted_rows(deploy: Deploy) {
    let (_shop, mut client) = serve_shop(deploy, "");
    let names = ["share", "cumulative_revenue"];
    for (args, expected) in [
        (json!({"group_by": "product", "metrics": names}), json!([[60.3, 6600], [29.6, 9840], [10.1, 10_940]])),
        (json!({"group_by": "product", "metrics": names, "offset": 1, "limit": 1}), json!([[29.6, 9840]])),
        (json!({"group_by": "month", "metrics": names}), json!([[19.7, 2160], [80.3, 10_940]])),
        // Card in May and June, then cash on delivery.
        (
            json!({"group_by": "payment_method", "then_by": "month", "metrics": names}),
            json!([[19.7, 2160], [50.1, 7640], [0.0, 0], [30.2, 3300]]),
        ),
    ] {
        assert_eq!(fetch_summary_rows(&mut client, args.clone(), &names), expected, "{args}");
    }
}

fn sort_by_and_offset_select_the_rows(deploy: Deploy) {
    let (shop, mut client) = serve_shop(deploy, "");
    let rows = fetch_summary_rows(&mut client, json!({"group_by": "product", "sort_by": "tax"}), &["product", "tax"]);
    assert_eq!(rows, json!([["P2", 600], ["P1", 240], ["P3", null]]));
    for (tool, mut args, id_column) in
        [("sales_summary", json!({"group_by": "product"}), "product"), ("top_products", json!({}), "product_id")]
    {
        (args["sort_by"], args["limit"]) = (json!("gross_profit"), json!(2));
        for (offset, rows, is_truncated) in
            [(0, json!([["P1", 1700], ["P2", 1000]]), true), (2, json!([["P3", 700]]), false), (3, json!([]), false)]
        {
            args["offset"] = json!(offset);
            let page = client.call(tool, args.clone());
            assert_eq!(select_columns(&page, &[id_column, "gross_profit"]), rows, "{tool} {args}");
            assert_eq!(json!([page["truncated"], page["totals"]["gross_profit"]]), json!([is_truncated, 3400]));
        }
        shop.assert_error(&mut client, tool, json!({"sort_by": "channel"}), "invalid_argument");
    }
}

fn order_level_metrics_are_refused_when_orders_are_split(deploy: Deploy) {
    let (shop, mut client) = serve_shop(deploy, "");
    for metric in ["net_revenue", "total_charged", "days_to_ship", "shipping_fees", "refunds"] {
        for (tool, args) in [
            ("sales_summary", json!({"group_by": "brand", "metrics": [metric]})),
            ("sales_summary", json!({"where": [{"field": "tax_rate", "values": [8]}], "metrics": [metric]})),
            ("top_products", json!({"sort_by": metric})),
        ] {
            assert_contains_all(&shop.assert_error(&mut client, tool, args, "not_available"), &[metric]);
        }
    }
}

fn date_field_selects_the_time_that_filters_and_groups(deploy: Deploy) {
    let (shop, mut client) = serve_shop(deploy, "");
    // A4 shipped after the last day of `ordered_at`, and A3 has not shipped.
    let report = client.call("sales_summary", json!({"date_field": "shipped_at"}));
    assert_eq!(
        select_columns(&report, &["month", "revenue"]),
        json!([["2025-05", 2160], ["2025-06", 4380], ["2025-07", 1100]])
    );
    assert_contains_all(&report["notes"].to_string(), &["shipped_at"]);
    for tool in ["sales_summary", "top_products", "period_report"] {
        let report = client.call(tool, json!({"period": "2025-06", "date_field": "shipped_at"}));
        assert_eq!(report["totals"]["revenue"], 4380, "{tool}");
    }
    let args = json!({"date_from": "2025-06-01", "date_to": "2025-07-31", "date_field": "refunded_at", "metrics": ["refunds"]});
    assert_eq!(
        fetch_summary_rows(&mut client, args, &["month", "refunds"]),
        json!([["2025-06", 1080], ["2025-07", 300]])
    );
    let matches = client.call("search_orders", json!({"period": "2025-07", "date_field": "cancelled_at"}));
    assert_eq!(select_columns(&matches, &["order_id", "ordered_at"]), json!([["A5", "2025-06-10 08:00"]]));
    shop.assert_error(&mut client, "sales_summary", json!({"date_field": "signed_up_on"}), "invalid_argument");
}
