//! The prompts of a shop's routines.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Client, Shop, assert_contains_all};

fn fetch_prompt_text(client: &mut Client, name: &str, arguments: Value) -> String {
    let prompt = client.fetch_result("prompts/get", json!({"name": name, "arguments": arguments}));
    prompt["messages"][0]["content"]["text"].as_str().unwrap().to_owned()
}

#[test]
fn four_prompts_are_offered_and_two_take_a_month() {
    let shop = Shop::new_small();
    let mut client = shop.serve_at("2025-07-10 12:00");
    let list = client.fetch_result("prompts/list", json!({}));
    let signatures = list["prompts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|prompt| json!([prompt["name"], prompt["arguments"][0]["name"]]));
    assert_eq!(
        json!(signatures.sorted_by_key(Value::to_string).collect_vec()),
        json!([
            ["month_close", "month"],
            ["monthly_report", "month"],
            ["morning_check", null],
            ["weekly_meeting", null]
        ])
    );
    assert_contains_all(
        &fetch_prompt_text(&mut client, "morning_check", json!({})),
        &["yesterday", "forecast", "unshipped"],
    );
    assert_contains_all(&fetch_prompt_text(&mut client, "weekly_meeting", json!({})), &["last_week", "top_products"]);
    assert_contains_all(&fetch_prompt_text(&mut client, "month_close", json!({})), &["2025-06"]);
    assert_contains_all(&fetch_prompt_text(&mut client, "month_close", json!({"month": "2025年3月"})), &["2025-03"]);
    let response = client.fetch_response("prompts/get", json!({"name": "month_close", "arguments": {"month": "2025"}}));
    assert_eq!(response["error"]["code"], -32602);
}

#[test]
fn a_prompt_leaves_out_the_steps_of_disabled_tools() {
    let shop = Shop::new_small();
    shop.allow_tools(&["period_report", "export_csv"]);
    let mut client = shop.serve();
    for name in ["morning_check", "weekly_meeting", "month_close"] {
        let text = fetch_prompt_text(&mut client, name, json!({}));
        assert!(
            text.contains("period_report") && !text.contains("sales_summary") && !text.contains("search_orders"),
            "{text}"
        );
    }
}
