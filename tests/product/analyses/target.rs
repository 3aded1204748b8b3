//! `target` in `period_report`.

use serde_json::json;

use super::build_daily_shop;
use crate::support::{Shop, assert_json_eq};

#[test]
fn the_remaining_amount_is_spread_over_the_days_left_and_rounded_up() {
    let shop = build_daily_shop("2025-05-01", "2025-06-10", "500");
    let report = shop.serve_at("2025-06-10 18:00").call("period_report", json!({"target": 30_000}));
    assert_eq!(json!([report["date_from"], report["date_to"]]), json!(["2025-06-01", "2025-06-30"]));
    // 20,000 ÷ 21 is 952.4.
    let expected =
        json!({"amount": 30_000, "attainment": 33.3, "remaining": 20_000, "remaining_days": 21, "daily_needed": 953});
    assert_json_eq(&report["target"], expected);
    assert_json_eq(&report["daily_revenue"], json!(vec![1000; 10]));

    shop.configure("[shop]\ncurrency = 'USD'\ntimezone = 'Asia/Tokyo'");
    let report = shop.serve_at("2025-06-10 18:00").call("period_report", json!({"target": 30_000.5}));
    assert_json_eq(&report["target"]["daily_needed"], json!(952.41));
}

#[test]
fn the_days_left_follow_the_period() {
    let shop = Shop::new_small();
    for (now, period, target, expected) in [
        ("2025-06-30 23:59", "2025-06", 10_000, json!([80, 2000, 1, 2000])),
        ("2025-06-30 23:59", "2025-06", 4000, json!([200, 0, 1, 0])),
        ("2025-07-01 00:00", "2025-06", 10_000, json!([80, 2000, 0, null])),
        ("2025-07-01 00:00", "2025-08", 3100, json!([0, 3100, 31, 100])),
    ] {
        let report = shop.serve_at(now).call("period_report", json!({"period": period, "target": target}));
        let figures = ["attainment", "remaining", "remaining_days", "daily_needed"].map(|name| &report["target"][name]);
        assert_json_eq(&json!(figures), expected);
    }
}

#[test]
fn a_target_applies_to_the_filtered_revenue_and_must_be_positive() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    let report = client.call("period_report", json!({"period": "2025-06", "channel": "mall", "target": 5000}));
    assert_json_eq(&report["target"]["attainment"], json!(50));
    assert!(client.call("period_report", json!({"period": "2025-06"}))["target"].is_null());
    for target in [json!(0), json!(-1), json!("many"), json!(1e300)] {
        shop.assert_error(&mut client, "period_report", json!({"target": target}), "invalid_argument");
    }
}
