//! `forecast` in `period_report`.

use serde_json::{Value, json};

use super::{build_daily_shop, get_notes, import_daily_orders};
use crate::support::{Deploy, Shop, assert_contains_all, assert_json_eq, test_on_every_engine};

/// It varies from day to day without a weekly pattern.
const VARYING_AMOUNT: &str = "500 + unixepoch(day) / 86400 * 7919 % 401";

test_on_every_engine!(a_constant_shop_is_forecast_exactly, later_orders_do_not_affect_the_forecast);

fn fetch_month_report(shop: &Shop, now: &str) -> Value {
    shop.serve_at(now).call("period_report", json!({"period": "this_month"}))
}

#[track_caller]
fn assert_exact_forecast(report: &Value, revenue: i64, as_of: &str) {
    let forecast = &report["forecast"];
    assert_json_eq(&json!([forecast["low"], forecast["expected"], forecast["high"]]), json!(vec![revenue; 3]));
    assert_contains_all(forecast["as_of"].as_str().unwrap(), &[as_of]);
}

#[track_caller]
fn assert_no_forecast(report: &Value) {
    assert!(report["forecast"].is_null() && get_notes(report).contains("forecast"), "{report}");
}

fn a_constant_shop_is_forecast_exactly(deploy: Deploy) {
    let shop = deploy(build_daily_shop("2024-06-01", "2025-06-10", "500"));
    assert_exact_forecast(&fetch_month_report(&shop, "2025-06-10 18:00"), 30_000, "2025-06-10 18:0");
    // Today has no order yet, so the whole of it is estimated.
    assert_exact_forecast(&fetch_month_report(&shop, "2025-06-11 18:00"), 30_000, "2025-06-11");
}

#[test]
fn the_weekday_pattern_is_used_on_the_first_day() {
    let shop = build_daily_shop("2024-06-01", "2025-05-31", "iif(strftime('%w', day) = '0', 4000, 500)");
    // June 2025 has five Sundays.
    assert_exact_forecast(&fetch_month_report(&shop, "2025-06-01 00:00"), 5 * 8000 + 25 * 1000, "2025-06-01");
}

fn later_orders_do_not_affect_the_forecast(deploy: Deploy) {
    let [current, with_later_orders] =
        ["DELETE FROM order_items", "UPDATE order_items SET amount = 1000000"].map(|change| {
            let shop = build_daily_shop("2024-06-01", "2025-07-20", VARYING_AMOUNT);
            shop.execute_sql(&format!(
                "{change} WHERE order_id IN (SELECT order_id FROM orders WHERE ordered_at > '2025-06-10 12:00');
             DELETE FROM orders WHERE order_id NOT IN (SELECT order_id FROM order_items)"
            ));
            fetch_month_report(&deploy(shop), "2025-06-10 12:00")["forecast"].take()
        });
    let [low, expected, high] = ["low", "expected", "high"].map(|name| current[name].as_i64().unwrap());
    assert!(30_000 < low && low < expected && expected < high && high < 54_000, "{current}");
    assert_eq!(with_later_orders, current);
}

#[test]
fn a_finished_period_has_no_forecast() {
    let shop = build_daily_shop("2024-06-01", "2025-06-10", "500");
    let report = shop.serve_at("2025-06-10 18:00").call("period_report", json!({"period": "last_month"}));
    assert!(report["forecast"].is_null() && !get_notes(&report).contains("forecast"), "{report}");
}

#[test]
fn a_short_history_gives_no_forecast() {
    assert_no_forecast(&fetch_month_report(&build_daily_shop("2025-04-01", "2025-06-03", "500"), "2025-06-03 18:00"));
    let report = fetch_month_report(&build_daily_shop("2025-01-01", "2025-06-03", "500"), "2025-06-03 18:00");
    assert_exact_forecast(&report, 30_000, "2025-06-03");
}

#[test]
fn a_database_without_recent_orders_gives_no_forecast() {
    assert_no_forecast(&fetch_month_report(&build_daily_shop("2024-06-01", "2025-06-10", "500"), "2025-06-20 12:00"));
}

#[test]
fn stale_imports_are_forecast_from_the_last_day_of_every_channel() {
    let shop = Shop::new_for_import();
    import_daily_orders(&shop, "web", "2024-10-01", "2025-06-15");
    assert_exact_forecast(&fetch_month_report(&shop, "2025-06-20 12:00"), 30_000, "2025-06-15");
    import_daily_orders(&shop, "mall", "2024-10-01", "2025-06-10");
    assert_exact_forecast(&fetch_month_report(&shop, "2025-06-20 12:00"), 60_000, "2025-06-10");
    let args = json!({"period": "this_month", "channel": "web"});
    assert_exact_forecast(&shop.serve_at("2025-06-20 12:00").call("period_report", args), 30_000, "2025-06-15");
}

#[test]
fn a_gap_between_imports_is_not_taken_for_zero_sales() {
    for (gap_start, gap_end, as_of) in [
        ("2024-09-30", "2024-11-01", Some("2025-06-15")),
        ("2025-04-30", "2025-05-20", None),
        ("2025-06-02", "2025-06-10", Some("2025-06-02")),
    ] {
        let shop = Shop::new_for_import();
        import_daily_orders(&shop, "web", "2024-06-01", gap_start);
        import_daily_orders(&shop, "web", gap_end, "2025-06-15");
        let report = fetch_month_report(&shop, "2025-06-15 18:00");
        match as_of {
            Some(as_of) => assert_exact_forecast(&report, 30_000, as_of),
            None => assert_no_forecast(&report),
        }
    }
}
