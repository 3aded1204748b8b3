//! `unusual_days` in `period_report`.

use serde_json::{Value, json};

use super::{build_daily_shop, import_daily_orders};
use crate::support::{Shop, assert_json_eq};

fn fetch_unusual_days(shop: &Shop, now: &str) -> Value {
    shop.serve_at(now).call("period_report", json!({"period": "2025-06"}))["unusual_days"].take()
}

fn fetch_june_days(amount_sql: &str) -> Value {
    fetch_unusual_days(&build_daily_shop("2025-01-01", "2025-06-30", amount_sql), "2025-07-01 12:00")
}

#[test]
fn a_spike_and_a_day_without_orders_are_listed() {
    let days = fetch_june_days("CASE day WHEN '2025-06-04' THEN 2500 WHEN '2025-06-17' THEN NULL ELSE 500 END");
    assert_eq!(days["columns"], json!(["date", "revenue", "usual_revenue", "revenue_change_pct"]));
    assert_json_eq(&days["rows"], json!([["2025-06-04", 5000, 1000, 400], ["2025-06-17", 0, 1000, -100]]));
}

#[test]
fn a_weekly_pattern_and_a_small_change_are_not_listed() {
    let amount_sql = "CASE WHEN day = '2025-06-04' THEN 600 WHEN strftime('%w', day) = '0' THEN 4000
                      WHEN strftime('%w', day) = '1' THEN NULL ELSE 500 END";
    assert_eq!(fetch_june_days(amount_sql)["rows"], json!([]));
}

#[test]
fn an_ordinary_sale_in_a_quiet_shop_is_not_listed() {
    for interval in [3, 5, 11] {
        let days = fetch_june_days(&format!("iif(unixepoch(day) / 86400 % {interval} = 0, 500, NULL)"));
        assert!(days["rows"][0].is_null(), "one day in {interval} has orders: {days}");
    }
}

#[test]
fn today_and_later_days_are_not_listed() {
    let shop = build_daily_shop("2025-01-01", "2025-06-10", "iif(day = '2025-06-10', 10, 500)");
    assert_eq!(fetch_unusual_days(&shop, "2025-06-10 16:00")["rows"], json!([]));
}

#[test]
fn a_short_history_gives_null() {
    let shop = build_daily_shop("2025-06-08", "2025-06-30", "iif(day = '2025-06-17', 9000, 500)");
    assert_eq!(fetch_unusual_days(&shop, "2025-07-01 12:00"), Value::Null);
}

#[test]
fn days_that_exports_miss_are_not_listed() {
    let shop = Shop::new_for_import();
    import_daily_orders(&shop, "web", "2025-03-01", "2025-06-30");
    import_daily_orders(&shop, "mall", "2025-03-01", "2025-06-08");
    import_daily_orders(&shop, "mall", "2025-06-16", "2025-06-25");
    assert_eq!(fetch_unusual_days(&shop, "2025-07-01 12:00")["rows"], json!([]));
}
