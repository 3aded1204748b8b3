//! What reports say of the dates, facts and settings that the imports did or did not bring.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{build_daily_sheet, build_june_range};
use crate::support::{Client, Shop, assert_contains_all, exports, get_column};

pub const DOLLAR_EXPORT: &str = "\
Name,Financial Status,Fulfillment Status,Currency,Subtotal,Shipping,Taxes,Total,Discount Amount,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Lineitem discount,Cancelled at
#1,paid,fulfilled,USD,12.50,0,0,12.50,0,2025-06-30 23:30:00 -0400,1,Tea,12.50,TEA,0,
";

#[test]
fn returns_and_refunds_are_null_for_a_channel_that_cannot_record_them() {
    let shop = Shop::new_for_import();
    let [amazon, rakuten, base] = ["amazon.txt", "rakuten.csv", "base.csv"].map(exports::get_export_path);
    shop.run_cli(&["import", &amazon, &rakuten, &base]).assert_success();
    let (mut client, metrics) = (shop.serve(), ["refunds", "return_rate"]);
    let summary = client.call("sales_summary", json!({"metrics": metrics}));
    assert_eq!(metrics.map(|name| summary["totals"].get(name)), [Some(&Value::Null); 2], "{summary}");

    shop.run_cli(&["import", &exports::get_export_path("woocommerce.csv")]).assert_success();
    let summary = client.call("sales_summary", json!({"metrics": metrics, "group_by": "channel"}));
    let [channels, refunds, rates] = ["channel", "refunds", "return_rate"].map(|name| get_column(&summary, name));
    for index in 0..4 {
        let expected = if channels[index] == "woocommerce" { json!([400, 0]) } else { json!([null, null]) };
        assert_eq!(json!([refunds[index], rates[index].as_f64().map(|rate| rate as i64)]), expected, "{summary}");
    }
    assert_contains_all(&summary["notes"].to_string(), &["amazon, base, rakuten", "do not record refunds"]);
}

#[test]
fn days_that_were_never_imported_are_missing_data() {
    let shop = Shop::new_for_import();
    shop.import_export(&build_daily_sheet("W", 2..=8), 1, &["--channel", "web"]).assert_success();
    shop.import_export(&build_daily_sheet("W", 16..=29), 2, &["--channel", "web"]).assert_success();
    let mut client = shop.serve_at("2025-06-30 09:00");
    let report = client.call("period_report", build_june_range(9, 15));
    assert_eq!(report["missing_data"], json!([{"channel": "web", "date_from": "2025-06-09", "date_to": "2025-06-15"}]));
    assert!(!report.to_string().contains("-100"), "{report}");
    assert_eq!(client.fetch_revenue(build_june_range(9, 15)), Value::Null);
    assert_contains_all(&client.call("describe_schema", json!({})).to_string(), &["No file of web covers"]);
    let fetch_sql_notes = |client: &mut Client| {
        client.call("run_sql", json!({"query": "SELECT count(*) FROM orders"}))["notes"].to_string()
    };
    assert_contains_all(&fetch_sql_notes(&mut client), &["start on 2025-06-02", "web 2025-06-09 to 2025-06-15"]);

    shop.import_export(&build_daily_sheet("W", 9..=15), 3, &["--channel", "web"]).assert_success();
    assert!(!fetch_sql_notes(&mut client).contains("lacks"));
    shop.import_export(&build_daily_sheet("M", 2..=22), 4, &["--channel", "mall"]).assert_success();
    assert_eq!(client.call("period_report", build_june_range(9, 15)).get("missing_data"), None);
    let report = client.call("period_report", build_june_range(23, 29));
    assert_eq!(
        report["missing_data"],
        json!([{"channel": "mall", "date_from": "2025-06-23", "date_to": "2025-06-29"}])
    );
    assert!(!report.to_string().contains("-100") && !report.to_string().contains("-50"), "{report}");
}

#[test]
fn skipped_orders_are_listed_and_noted_in_reports_until_they_are_corrected() {
    let shop = Shop::new_for_import();
    let build_export = |quantity: &str| {
        let build_rows = |index| {
            format!(
                "X{index},2025-06-05,completed,,,TEA,Tea,1,500\nX{index},2025-06-05,completed,,,POT,Pot,{quantity},3000\n"
            )
        };
        build_daily_sheet("W", 1..=30) + &(1..=12).map(build_rows).join("")
    };
    assert_contains_all(
        &shop.import_export(&build_export("many"), 1, &[]).assert_failure(),
        &["12 of its", "--skip-bad-orders"],
    );
    let output = shop.import_export(&build_export("many"), 1, &["--skip-bad-orders"]).assert_success();
    assert_contains_all(&output, &["orders set aside: 12", "6,000 JPY", "X1", "X12"]);
    let mut client = shop.serve();
    let mut fetch_report = |first_day| client.call("sales_summary", build_june_range(first_day, 30)).to_string();
    assert_contains_all(&fetch_report(5), &["set aside", "12", "day1.csv"]);
    assert!(!fetch_report(6).contains("set aside"));

    shop.import_export(&build_export("1"), 2, &[]).assert_success();
    assert!(!fetch_report(5).contains("set aside"));
    shop.run_cli(&["import", "--undo"]).assert_success();
    assert_contains_all(&fetch_report(5), &["set aside"]);
}

#[test]
fn the_currency_and_time_zone_of_the_files_are_served_without_a_config() {
    let shop = Shop::new_for_import();
    assert_contains_all(&shop.import_export(DOLLAR_EXPORT, 1, &[]).assert_success(), &["USD", "America/New_York"]);
    let mut client = shop.serve();
    let summary = client.call("sales_summary", build_june_range(30, 30));
    assert_eq!(json!([summary["currency"], summary["totals"]["revenue"]]), json!(["USD", 12.5]));
    assert_eq!(
        client.fetch_sql_rows("SELECT ordered_at, amount FROM orders JOIN order_items USING (order_id)"),
        json!([["2025-06-30 23:30", 12.5]])
    );
    assert_contains_all(&shop.run_cli(&["check"]).assert_success(), &["USD", "America/New_York"]);
    assert_contains_all(
        &shop.run_cli(&["import", &exports::get_export_path("base.csv")]).assert_failure(),
        &["JPY", "USD"],
    );

    shop.run_cli(&["import", "--undo"]).assert_success();
    assert_contains_all(
        &shop.run_cli(&["import", &exports::get_export_path("base.csv")]).assert_success(),
        &["JPY", "Asia/Tokyo"],
    );
}

#[test]
fn days_before_the_first_export_are_missing_data() {
    let shop = Shop::new_for_import();
    shop.import_export(&build_daily_sheet("W", 16..=29), 1, &[]).assert_success();
    let mut client = shop.serve_at("2025-06-30 09:00");
    let summary = client.call("sales_summary", json!({"period": "last_month", "compare": "previous_period"}));
    assert_eq!(
        summary["missing_data"],
        json!([{"channel": "shop", "date_from": "2025-04-01", "date_to": "2025-05-31"}])
    );
    for name in ["orders", "revenue", "previous_revenue", "revenue_change"] {
        assert_eq!(summary["totals"].get(name), Some(&Value::Null), "{summary}");
    }
    // One quiet day before the first order is no gap, and an open start asks for no earlier day.
    for range in [build_june_range(15, 29), json!({})] {
        let summary = client.call("sales_summary", range);
        assert_eq!((summary.get("missing_data"), &summary["totals"]["revenue"]), (None, &json!(28_000)));
    }
}

#[test]
fn a_channel_that_starts_later_leaves_the_past_of_the_others_known() {
    let shop = Shop::new_for_import();
    shop.import_export(&build_daily_sheet("W", (1..=28).filter(|&day| day != 3)), 1, &["--channel", "web"])
        .assert_success();
    shop.import_export(&build_daily_sheet("M", 22..=28), 2, &["--channel", "mall"]).assert_success();
    let mut client = shop.serve_at("2025-06-29 09:00");
    assert_eq!(client.fetch_revenue(build_june_range(3, 3)), 0);
    assert_eq!(client.fetch_revenue(json!({"period": "last_month"})), Value::Null);
    assert_eq!(client.fetch_revenue(json!({"channel": "mall", "date_to": "2025-06-14"})), Value::Null);
    for (first_day, expected_change) in [(8, json!(2000)), (22, Value::Null)] {
        let mut args = build_june_range(first_day, first_day + 6);
        args["compare"] = "previous_period".into();
        let summary = client.call("sales_summary", args);
        assert_eq!(summary["totals"]["revenue_change"], expected_change, "{summary}");
        assert_contains_all(&summary["notes"].to_string(), &["start later", "mall (2025-06-22)"]);
    }
}

#[test]
fn the_note_on_an_unrecorded_figure_mentions_other_channels_only_if_there_are_some() {
    let shop = Shop::new_for_import();
    for (export, has_other_channels) in [("amazon.txt", false), ("shopify.csv", true)] {
        shop.run_cli(&["import", &exports::get_export_path(export)]).assert_success();
        let notes = shop.serve().call("sales_summary", json!({"metrics": ["refunds"]}))["notes"].to_string();
        assert_contains_all(&notes, &["amazon do not record refunds"]);
        assert_eq!(notes.contains("other channels"), has_other_channels, "{notes}");
    }
}
