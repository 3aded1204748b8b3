//! The allowlist, the rate limit and the audit line.

use std::fs;

use serde_json::json;

use crate::support::{Client, ProtocolVersion, Shop, assert_contains_all};

#[test]
fn a_broken_allowlist_enables_nothing_and_says_why() {
    let shop = Shop::new_small();
    assert!(shop.serve().list_tool_names().contains(&"get_order".to_owned()));
    fs::remove_file(shop.get_path("home/allowlist.json")).unwrap();
    for text in [
        None,
        Some("{"),
        Some(r#"[["get_order"]]"#),
        Some(r#"{"tools": "get_order"}"#),
        Some(r#"{"tools": ["get_order", 1]}"#),
    ] {
        text.inspect(|text| shop.write_home_file("allowlist.json", text));
        let mut client = shop.serve();
        assert!(client.list_tool_names().is_empty(), "{text:?}");
        assert_contains_all(
            client.handshake_result["instructions"].as_str().unwrap(),
            &["No tool is enabled", "allowlist"],
        );
        assert_contains_all(&client.shut_down(), &["No tool is enabled", "allowlist.json"]);
        shop.run_cli(&["check"]).assert_failure();
    }
    shop.write_home_file("allowlist.json", "\u{feff}{\"tools\": [\"get_order\", \"get_ordre\"]}");
    let mut client = shop.serve();
    assert_eq!(client.list_tool_names(), ["get_order"]);
    assert_contains_all(&client.shut_down(), &["get_ordre"]);
}

#[test]
fn a_named_allowlist_is_never_created() {
    for name in ["elsewhere.json", "home/allowlist.json"] {
        let shop = Shop::new_small();
        let mut command = shop.build_command();
        command.env("EC_MCP_ALLOWLIST", shop.get_path(name));
        assert!(Client::start(command, ProtocolVersion::Legacy, json!({})).list_tool_names().is_empty());
        assert!(!shop.get_path(name).exists());
    }
}

#[test]
fn an_edit_applies_at_once_and_clients_are_told() {
    for version in [ProtocolVersion::Legacy, ProtocolVersion::Modern] {
        let shop = Shop::new_small();
        let mut client = Client::start(shop.build_command(), version, json!({}));
        if version == ProtocolVersion::Modern {
            client.send_request("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
            client.receive_matching(|message| message["method"].is_string());
        }
        client.call("get_order", json!({"order_id": "O1"}));
        shop.allow_tools(&["sales_summary"]);
        let [off, unknown] = ["get_order", "no_such_tool"]
            .map(|name| client.fetch_response("tools/call", json!({"name": name}))["error"].take());
        assert_eq!((&off, &off["code"]), (&unknown, &json!(-32602)));
        client.receive_matching(|message| message["method"] == "notifications/tools/list_changed");
        assert_eq!(client.list_tool_names(), ["sales_summary"]);
        assert_eq!(client.fetch_result("resources/list", json!({}))["resources"], json!([]));
        assert_eq!(client.fetch_result("prompts/list", json!({}))["prompts"], json!([]));
        assert!(client.fetch_response("resources/read", json!({"uri": "schema://tables"}))["error"].is_object());
        assert!(client.fetch_response("prompts/get", json!({"name": "monthly_report"}))["error"].is_object());
        assert_eq!(shop.read_audit_outcomes()[..3], ["ok", "not_allowed", "unknown_tool"]);
        client.shut_down();
    }
}

#[test]
fn servers_that_start_together_in_a_new_home_all_work() {
    let shop = Shop::new_demo();
    let calls: Vec<_> = (0..4)
        .map(|_| {
            shop.build_command()
                .args(["call", "describe_schema", "--json"])
                .stdout(std::process::Stdio::null())
                .spawn()
                .unwrap()
        })
        .collect();
    assert!(calls.into_iter().all(|mut call| call.wait().unwrap().success()));
    #[cfg(unix)]
    for name in ["home", "home/audit.jsonl", "home/demo.db", "home/allowlist.json"] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&shop.get_path(name).metadata().unwrap()) & 0o077, 0, "{name}");
    }
}

#[test]
fn the_rate_limit_says_when_to_retry() {
    let shop = Shop::new_small();
    shop.write_home_file("config.toml", "[limits]\ncalls_per_minute = 2");
    let mut client = shop.serve();
    let outcomes = [(); 3].map(|()| client.try_call("get_order", json!({"order_id": "O1"})));
    assert_contains_all(outcomes[2].as_ref().unwrap_err(), &["Retry in"]);
    assert_eq!(shop.read_audit_outcomes(), ["ok", "ok", "rate_limited"]);
}

#[test]
fn every_call_is_on_record_before_its_reply() {
    let shop = Shop::new_small();
    shop.configure("[audit]\nuser = 'back-office'");
    let mut client = shop.serve();
    client.call("search_orders", json!({"channel": "mall"}));
    let line = &shop.read_audit_entries()[0];
    assert_eq!(
        json!([line["user"], line["client"], line["tool"], line["args"], line["rows"]]),
        json!(["back-office", "tests", "search_orders", {"channel": "mall"}, 2])
    );
    assert!(line["ts"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok() && line["ms"].is_number());

    client.fetch_response("tools/call", json!({"name": "get_order", "arguments": [1]}));
    client.fetch_response("tools/call", json!({"arguments": {}}));
    assert!(client.fetch_response("tools/call", json!({"name": "describe_schema", "arguments": null}))["result"]["structuredContent"].is_object());
    shop.run_cli(&["call", "get_order", "{oops"]).assert_failure();
    assert_eq!(shop.read_audit_outcomes(), ["ok", "invalid_argument", "unknown_tool", "ok", "invalid_argument"]);
    assert_eq!(shop.read_audit_entries()[1]["prev"], line["hash"]);
}

#[test]
fn a_call_that_cannot_be_recorded_is_refused() {
    let shop = Shop::new_small();
    fs::create_dir(shop.get_path("home/audit.jsonl")).unwrap();
    let mut client = shop.serve();
    assert_contains_all(&client.call_expecting_error("get_order", json!({"order_id": "O1"})), &["audit log"]);
    assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &["audit log"]);
    fs::remove_dir(shop.get_path("home/audit.jsonl")).unwrap();
    client.call("get_order", json!({"order_id": "O1"}));
}
