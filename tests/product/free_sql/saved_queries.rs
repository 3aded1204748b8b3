//! The operator's saved queries.

use std::fs;

use serde_json::json;

use crate::support::{Deploy, Shop, assert_contains_all, assert_json_eq, test_on_every_engine};

const QUERIES: &str = r#"
    [queries.large_orders]
    description = "Orders of at least this amount"
    sql = """SELECT order_id, sum(amount) AS total FROM orders JOIN order_items USING (order_id)
        WHERE channel = :channel AND ordered_at >= :since AND quantity > :above
        GROUP BY 1 HAVING sum(amount) >= :minimum AND sum(amount) < :minimum * 10 ORDER BY 1"""
    parameters.minimum = { type = "number", description = "In yen" }
    parameters.channel = { type = "string" }
    parameters.since = { type = "date" }
    parameters.above = { type = "integer" }
    [queries.order_count]
    description = "How many orders there are"
    sql = "SELECT count(*) AS order_count FROM orders"
    "#;

test_on_every_engine!(a_saved_query_runs_with_bound_parameters, a_bad_query_stops_start_up);

fn configure_queries(shop: Shop) -> Shop {
    shop.configure(QUERIES);
    shop.allow_tools(&["large_orders", "export_csv"]);
    shop
}

fn a_saved_query_runs_with_bound_parameters(deploy: Deploy) {
    let shop = configure_queries(deploy(Shop::new_small()));
    let mut client = shop.serve();
    let mut arguments = json!({"minimum": "1,000.5", "channel": "web", "since": "2025/6/1", "above": -1});
    assert_json_eq(&client.call("large_orders", arguments.clone())["rows"], json!([["O1", 4000], ["O3", 1500]]));
    for channel in ["web' OR '1' = '1", "web\\' --", ":minimum"] {
        arguments["channel"] = channel.into();
        assert_eq!(client.call("large_orders", arguments.clone())["rows"], json!([]));
    }
    let report = shop.run_cli(&["check"]).assert_success();
    assert_contains_all(&report, &["large_orders: runs, and returns order_id, total", "off: order_count"]);
}

fn a_bad_query_stops_start_up(deploy: Deploy) {
    let shop = deploy(Shop::new_small());
    for (sql, parameters, cause) in [
        ("SELECT chanel FROM orders", "{}", "chanel"),
        ("SELECT email FROM customers", "{}", "personal data"),
        ("DELETE FROM orders", "{}", "read-only"),
        ("SELECT 1; SELECT 2", "{}", "One statement"),
        ("SELECT :undeclared", "{}", ":undeclared"),
        ("SELECT 1", "{ unused = { type = 'date' } }", ":unused"),
    ] {
        shop.configure(&format!("[queries.faulty]\ndescription = 'x'\nsql = '{sql}'\nparameters = {parameters}"));
        assert_contains_all(&shop.run_cli(&[]).assert_failure(), &["queries.faulty", cause]);
    }
}

#[test]
fn a_saved_query_is_a_tool_only_while_the_allowlist_names_it() {
    let shop = configure_queries(Shop::new_small());
    let mut client = shop.serve();
    let tools = client.fetch_result("tools/list", json!({}))["tools"].take();
    assert_eq!(client.list_tool_names(), ["export_csv", "large_orders"]);
    assert_eq!(tools[1]["annotations"]["readOnlyHint"], true);
    assert_eq!(tools[1]["inputSchema"]["required"], json!(["above", "channel", "minimum", "since"]));
    assert_eq!(tools[1]["inputSchema"]["properties"]["minimum"], json!({"type": "number", "description": "In yen"}));
    for tool in ["order_count", "run_sql"] {
        assert!(client.fetch_response("tools/call", json!({"name": tool, "arguments": {}}))["error"].is_object());
    }
    shop.allow_tools(&["order_count", "export_csv"]);
    assert_eq!(client.call("order_count", json!({}))["rows"], json!([[6]]));
    let export = client.call("export_csv", json!({"tool": "order_count"}));
    assert_contains_all(&fs::read_to_string(export["path"].as_str().unwrap()).unwrap(), &["order_count\r\n6"]);
    assert_eq!(shop.read_audit_outcomes(), ["not_allowed", "not_allowed", "ok", "ok"]);
}

#[test]
fn a_bad_argument_is_refused_by_name() {
    let shop = configure_queries(Shop::new_small());
    let mut client = shop.serve();
    for (name, value) in [
        ("since", json!("June")),
        ("above", json!(1.5)),
        ("above", json!(1e30)),
        ("minimum", json!("many")),
        ("channel", json!(null)),
    ] {
        let mut arguments = json!({"minimum": 1, "channel": "web", "since": "2025-06-01", "above": 0});
        arguments[name] = value;
        assert_contains_all(&shop.assert_error(&mut client, "large_orders", arguments, "invalid_argument"), &[name]);
    }
}

#[test]
fn a_bad_declaration_is_refused_by_its_key_even_before_the_demo_shop_exists() {
    let shop = Shop::new_demo();
    for (name, rest, cause) in [
        ("run_sql", "description = 'x'\nsql = 'SELECT 1'", "built-in tool"),
        ("Large", "description = 'x'\nsql = 'SELECT 1'", "lower-case"),
        ("faulty", "description = ' '\nsql = 'SELECT 1'", "description"),
        ("faulty", "description = 'x'\nsql = 'SELECT chanel FROM orders'", "chanel"),
        ("faulty", "description = 'x'\nsql = 'SELECT :A'\nparameters.A = { type = 'date' }", "parameters.A"),
    ] {
        shop.configure(&format!("[queries.{name}]\n{rest}"));
        assert_contains_all(&shop.run_cli(&[]).assert_failure(), &[&format!("queries.{name}"), cause]);
    }
}

#[test]
fn check_reports_a_query_that_fails_only_when_it_runs() {
    let shop = Shop::new_small();
    shop.configure("[queries.faulty]\ndescription = 'x'\nsql = 'SELECT json(channel) FROM orders'");
    assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &["error: queries.faulty", "malformed JSON"]);
}
