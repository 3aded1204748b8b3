//! What the config's declarations do when the server starts.

use itertools::Itertools;
use serde_json::json;

use super::{build_shop, serve_shop};
use crate::support::{Client, ProtocolVersion, assert_contains_all};

const MAX_TOOL_LIST_BYTES: usize = 24_000;

#[test]
fn an_invalid_declaration_stops_startup_with_its_key_and_the_fix() {
    let shop = build_shop();
    let long_instructions = format!("shop.instructions = '{}'", "x".repeat(1001));
    for (config, message_parts) in [
        ("dimensions.wrap.column = 'orders.gift_warp'", &["dimensions.wrap", "orders.gift_warp", "[tables]"][..]),
        ("metrics.fee.sum = 'order_items.fee'", &["metrics.fee", "order_items.fee", "[tables]"]),
        ("dimensions.wrap.column = 'shipments.wrap'", &["dimensions.wrap", "TABLE.COLUMN"]),
        ("dimensions.wrap.column = 'lower(orders.gift_wrap)'", &["dimensions.wrap", "[tables]"]),
        ("dimensions.contact.column = 'customers.EMAIL'", &["dimensions.contact", "personal"]),
        ("dimensions.buyer.column = 'customers.name'", &["dimensions.buyer", "personal"]),
        ("metrics.digits.max = 'customers.phone'", &["metrics.digits", "personal"]),
        ("metrics.a.ratio = ['b', 'orders']\nmetrics.b.ratio = ['a', 'orders']", &["metrics.a", "cycle"]),
        ("metrics.a.difference = ['a', 'orders']", &["metrics.a", "cycle"]),
        ("metrics.a.ratio = ['revenu', 'orders']", &["metrics.a", "\"revenue\""]),
        ("metrics.a.ratio = ['revenue']", &["metrics.a", "two metrics"]),
        ("metrics.a.difference = ['revenue', 'orders']", &["metrics.a", "units"]),
        ("metrics.a.unit = 'money'", &["metrics.a", "exactly one"]),
        ("metrics.a = { min = 'customers.age', max = 'customers.age' }", &["metrics.a", "exactly one"]),
        ("metrics.a = { sum = 'orders.points_used', unit = 'yen' }", &["yen", "money"]),
        ("metrics.revenue.sum = 'orders.points_used'", &["metrics.revenue", "reserved"]),
        ("metrics.previous_points.sum = 'orders.points_used'", &["metrics.previous_points", "reserved"]),
        ("dimensions.month.column = 'orders.gift_wrap'", &["dimensions.month", "reserved"]),
        ("dimensions.a.column = 'orders.gift_wrap'\nmetrics.a.max = 'customers.age'", &["dimensions.a", "in use"]),
        ("dimensions.'Gift Wrap'.column = 'orders.gift_wrap'", &["dimensions.Gift Wrap", "lower-case"]),
        ("metrics.a.sum = 'orders.channel'", &["metrics.a", "numbers"]),
        ("metrics.a.sum = 'orders.gift_wrap'", &["metrics.a", "orders.gift_wrap", "not numbers"]),
        ("metrics.a.sum = 'customers.age'", &["metrics.a", "[tables]"]),
        ("dimensions.a.column = 'orders.shipped_at'", &["dimensions.a", "time"]),
        ("shop.extra_columns = ['customers.email']", &["shop.extra_columns", "orders.payment_method"]),
        (&long_instructions, &["shop.instructions", "1000"]),
    ] {
        shop.write_home_file("config.toml", config);
        // With no arguments the binary serves, and would exit with success at the end of its input.
        for args in [&[][..], &["check"]] {
            let output = shop.run_cli(args);
            assert!(!output.succeeded, "{args:?} accepted {config}");
            assert_contains_all(&output.assert_failure(), message_parts);
        }
    }
}

#[test]
fn instructions_reach_the_client_in_both_protocol_versions() {
    let instructions = "marketplace_a は楽天. Sales start on the 4th at 20:00.";
    let shop = build_shop();
    for version in [ProtocolVersion::Legacy, ProtocolVersion::Modern] {
        let [default_text, text] = [String::new(), format!("[shop]\ninstructions = '{instructions}'")].map(|config| {
            shop.configure(&config);
            Client::start(shop.build_command(), version, json!({})).handshake_result["instructions"]
                .as_str()
                .unwrap()
                .to_owned()
        });
        assert_contains_all(&text, &[&default_text, instructions]);
    }
}

#[test]
fn the_tool_list_stays_small_with_twenty_declarations() {
    let description = "description = 'What the shop calls this figure, and how its staff use it in the monthly report'";
    let declare_pair = |index| {
        format!(
            "dimensions.gift_wrapping_{index} = {{ column = 'orders.gift_wrap', {description} }}\n\
             metrics.loyalty_points_{index} = {{ sum = 'orders.points_used', {description} }}\n"
        )
    };
    let (shop, _) = serve_shop(&|shop| shop, "");
    let (shop, declarations) = (shop.with_write_tools(), (0..10).map(declare_pair).join(""));
    shop.write_home_file(
        "config.toml",
        &(declarations + &std::fs::read_to_string(shop.get_path("home/config.toml")).unwrap()),
    );
    let list = shop.serve().fetch_result("tools/list", json!({})).to_string();
    assert_contains_all(&list, &["gift_wrapping_9", "loyalty_points_9", "delete_order"]);
    assert!(list.len() < MAX_TOOL_LIST_BYTES, "tools/list has {} bytes", list.len());
}

/// Released tools and arguments must keep their names, so any change to this snapshot needs a review.
#[test]
fn tools_have_their_documented_arguments() {
    let list = build_shop()
        .with_extra_tools(&["delete_order", "cancel_test_order", "export_csv"])
        .serve()
        .fetch_result("tools/list", json!({}));
    let format_signature = |tool: &serde_json::Value| {
        let arguments =
            tool["inputSchema"]["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
        format!("{}({})", tool["name"].as_str().unwrap(), arguments.sorted().join(", "))
    };
    insta::assert_snapshot!(list["tools"].as_array().unwrap().iter().map(format_signature).sorted().join("\n"), @r"
    cancel_test_order(order_id)
    customer_report(basis, category, channel, customer_id, date_field, date_from, date_to, group_by, limit, min_orders, min_recency_days, offset, period, prefecture, product_id, segment, status, view, where, within_days)
    delete_order(confirm, order_id)
    describe_schema()
    export_csv(arguments, tool)
    get_order(order_id)
    period_report(basis, channel, compare, compare_from, compare_to, date_field, date_from, date_to, period, target, where)
    product_affinity(basis, category, channel, customer_id, date_field, date_from, date_to, level, limit, min_orders, period, prefecture, product_id, product_name, sort, status, where)
    run_sql(max_rows, query)
    sales_summary(band_width, basis, category, channel, compare, compare_from, compare_to, customer_id, date_field, date_from, date_to, group_by, limit, metrics, offset, period, prefecture, product_id, sort_by, status, then_by, where)
    search_orders(category, channel, customer_id, date_field, date_from, date_to, is_test, limit, max_amount, min_amount, offset, period, prefecture, product_id, sort, status, where)
    top_products(basis, category, channel, compare, compare_from, compare_to, customer_id, date_field, date_from, date_to, limit, metric, metrics, min_orders, offset, period, prefecture, product_id, sort, sort_by, status, where)
    ");
}
