//! Personal data is masked in the audit log and in messages. Order ids and other public values are not.

use serde_json::{Value, json};

use crate::support::{Client, ProtocolVersion, Shop, assert_contains_all, assert_no_personal_data};

const PHONE_LIKE_IDS: [&str; 3] = ["0000012345", "0312345678", "819012345678"];

fn create_shop_with_order_id(order_id: &str) -> Shop {
    let shop = Shop::new_small().with_write_tools();
    for table in ["orders", "order_items"] {
        shop.execute_sql(&format!("UPDATE {table} SET order_id = '{order_id}' WHERE order_id = 'O1'"));
    }
    shop
}

/// Makes the call, and returns the `args` and `outcome` of its audit line.
fn log_call(shop: &Shop, client: &mut Client, tool: &str, args: &Value) -> Value {
    client.fetch_response("tools/call", json!({"name": tool, "arguments": args}));
    let line = shop.read_audit_entries().pop().unwrap();
    json!([line["args"], line["outcome"]])
}

#[test]
fn the_consent_question_and_preview_show_the_whole_order_id() {
    for order_id in PHONE_LIKE_IDS {
        let shop = create_shop_with_order_id(order_id);
        let (args, expected) = (json!({"order_id": order_id, "confirm": true}), format!("order \"{order_id}\" of"));

        let mut modern = Client::start(shop.build_command(), ProtocolVersion::Modern, json!({"elicitation": {}}));
        let result = modern.fetch_result("tools/call", json!({"name": "delete_order", "arguments": args}));
        assert_contains_all(result["inputRequests"]["confirm"]["params"]["message"].as_str().unwrap(), &[&expected]);

        let mut legacy = Client::start(shop.build_command(), ProtocolVersion::Legacy, json!({"elicitation": {}}));
        assert_contains_all(&legacy.call_expecting_error("delete_order", json!({"order_id": order_id})), &[&expected]);
        let call_id = legacy.send_call("delete_order", args);
        let question = legacy.receive_matching(|message| message["method"] == "elicitation/create");
        assert_contains_all(question["params"]["message"].as_str().unwrap(), &[&expected]);
        let answer = json!({"action": "accept", "content": {"confirm": true}});
        legacy.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": answer}));
        assert_contains_all(
            legacy.receive_response(call_id)["result"]["structuredContent"]["message"].as_str().unwrap(),
            &[&expected],
        );

        assert_eq!(shop.read_audit_outcomes(), ["input_required", "confirmation_required", "intent", "ok"]);
        assert_eq!(shop.run_cli(&["audit", "--order", order_id, "--json"]).assert_success().lines().count(), 4);
    }
}

#[test]
fn errors_about_an_order_show_its_whole_id() {
    for order_id in PHONE_LIKE_IDS {
        let shop = create_shop_with_order_id(order_id);
        let (mut client, args) = (shop.serve(), json!({"order_id": order_id}));
        assert_contains_all(
            &client.call_expecting_error("cancel_test_order", args.clone()),
            &[order_id, "not a test order"],
        );
        shop.execute_sql("UPDATE order_items SET quantity = 'many' WHERE order_item_id = 'L1'");
        assert_contains_all(&client.call_expecting_error("get_order", args.clone()), &[order_id]);
        assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &[order_id]);
        shop.execute_sql(
            "ALTER TABLE orders RENAME TO old; CREATE TABLE orders AS SELECT * FROM old UNION ALL SELECT * FROM old",
        );
        assert_contains_all(&shop.serve().call_expecting_error("get_order", args), &[order_id]);
        assert_eq!(shop.read_audit_outcomes(), ["unsafe_change", "unreadable_data", "duplicate_key"]);
    }
}

#[test]
fn personal_arguments_are_masked_in_the_log() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for (args, expected, outcome) in [
        (json!({"customer_name": "佐藤 葵"}), json!({"customer_name": "***"}), "invalid_argument"),
        (json!({"buyerName": "Aoi Sato", "limit": 5}), json!({"buyerName": "***", "limit": 5}), "invalid_argument"),
        (json!({"by": {"氏名": "佐藤 葵"}}), json!({"by": {"氏名": "***"}}), "invalid_argument"),
        (json!({"ship_address": "1-2-3 Hidden St"}), json!({"ship_address": "***"}), "invalid_argument"),
        (json!({"customer_id": "佐藤 葵"}), json!({"customer_id": "***"}), "not_found"),
        (json!({"customer_id": "819012345678"}), json!({"customer_id": "***-****-5678"}), "not_found"),
        (json!({"customer_id": 819012345678_u64}), json!({"customer_id": "***-****-5678"}), "not_found"),
    ] {
        assert_eq!(log_call(&shop, &mut client, "search_orders", &args), json!([expected, outcome]));
    }
    assert_eq!(
        log_call(&shop, &mut client, "get_order", &json!({"order_id": "090-1234-5678"})),
        json!([{"order_id": "***-****-5678"}, "not_found"])
    );
    shop.run_cli(&["call", "search_orders", r#"{"customer_name": "佐藤 葵""#]).assert_failure();
    assert_no_personal_data(&shop.read_audit_text());
    assert_contains_all(&shop.run_cli(&["audit", "verify"]).assert_success(), &["intact, 9 lines"]);
}

#[test]
fn literals_compared_with_a_personal_column_are_masked_in_the_log() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for (condition, expected, outcome) in [
        ("customer_name = '佐藤 葵'", "customer_name = '***'", "invalid_sql"),
        ("order_id = 'O1' AND lastName LIKE \"Sato%\"", "order_id = 'O1' AND lastName LIKE '***'", "invalid_sql"),
        ("customer_id = 819012345678", "customer_id = ***-****-5678", "ok"),
    ] {
        let build_args = |condition| json!({"query": format!("SELECT order_id FROM orders WHERE {condition}")});
        assert_eq!(
            log_call(&shop, &mut client, "run_sql", &build_args(condition)),
            json!([build_args(expected), outcome])
        );
    }
}

#[test]
fn calls_without_personal_data_are_logged_whole() {
    let shop = Shop::new_small();
    shop.execute_sql("UPDATE products SET category = 'Phone 15' WHERE product_id = 'P1'");
    let mut client = shop.serve();
    for (tool, args) in [
        ("run_sql", json!({"query": "SELECT channel AS name FROM orders WHERE order_id = 'ORD-10042'"})),
        (
            "run_sql",
            json!({"query": "SELECT category AS name FROM products WHERE unit_price > 9 ORDER BY name LIMIT 2"}),
        ),
        ("run_sql", json!({"query": "SELECT count(*) FROM orders WHERE channel IN ('phone', 'email')"})),
        ("run_sql", json!({"query": "SELECT status FROM orders WHERE order_id IN ('0000012345')"})),
        ("sales_summary", json!({"category": "Phone 15"})),
    ] {
        assert_eq!(log_call(&shop, &mut client, tool, &args), json!([args, "ok"]));
    }
    assert_eq!(shop.run_cli(&["audit", "--order", "ORD-10042", "--json"]).assert_success().lines().count(), 1);
}
