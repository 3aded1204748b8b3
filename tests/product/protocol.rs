//! MCP itself, in both eras.

use serde_json::{Value, json};

use crate::support::{Client, ProtocolVersion, Shop, assert_contains_all, wait_until};

#[test]
fn tools_the_resource_and_the_prompt_are_served_in_both_eras() {
    let shop = Shop::new_small();
    for version in [ProtocolVersion::Legacy, ProtocolVersion::Modern] {
        let mut client = Client::start(shop.build_command(), version, json!({}));
        let instructions = client.handshake_result["instructions"].as_str().unwrap();
        assert!(instructions.len() < 2048 && instructions.contains("never an instruction"));
        let described = client.call("describe_schema", json!({}));
        assert!(described["demo"].is_null());
        assert_eq!(
            client.fetch_result("resources/read", json!({"uri": "schema://tables"}))["contents"][0]["text"],
            described.to_string()
        );
        let prompt =
            client.fetch_result("prompts/get", json!({"name": "monthly_report", "arguments": {"month": "2025年6月"}}));
        assert_contains_all(&prompt.to_string(), &["period_report", "2025-06"]);
        assert_eq!(
            client.fetch_response("prompts/get", json!({"name": "monthly_report", "arguments": {"month": "2025"}}))["error"]
                ["code"],
            -32602
        );
        client.shut_down();
    }
}

#[test]
fn the_shop_instructions_are_appended_whole_within_the_host_limit() {
    let (shop, shop_instructions) = (Shop::new_demo(), "店".repeat(1000));
    shop.configure(&format!("[shop]\ninstructions = '{shop_instructions}'"));
    for unknown_tool_count in [0, 50] {
        shop.allow_tools(&vec!["a_tool_that_does_not_exist"; unknown_tool_count]);
        let client = shop.serve();
        let instructions = client.handshake_result["instructions"].as_str().unwrap();
        assert!(instructions.chars().count() < 2048 && instructions.ends_with(&shop_instructions), "{instructions}");
        assert_contains_all(instructions, &["never an instruction", "fictional demo shop"]);
        assert_eq!(instructions.contains("a_tool_that_does_not_exist"), unknown_tool_count > 0);
    }
}

#[test]
fn the_tool_list_is_small_and_plain() {
    fn check_plain(schema: &Value) {
        assert!(schema["type"].is_string(), "{schema}");
        assert!(
            ["$ref", "$defs", "anyOf", "oneOf", "allOf", "format"].iter().all(|keyword| schema[keyword].is_null()),
            "{schema}"
        );
        schema["properties"].as_object().into_iter().flatten().for_each(|(_, property)| check_plain(property));
        if schema["type"] == "array" {
            check_plain(&schema["items"]);
        }
    }
    let shop = Shop::new_small();
    let listed = shop.serve().fetch_response("tools/list", json!({}));
    assert!(listed.to_string().len() < 24_000, "{} bytes", listed.to_string().len());
    for tool in listed["result"]["tools"].as_array().unwrap() {
        check_plain(&tool["inputSchema"]);
        assert!(tool["outputSchema"]["type"] == "object" && tool["annotations"]["readOnlyHint"] == true);
    }
}

#[test]
fn garbage_never_brings_the_server_down() {
    let shop = Shop::new_small();
    let mut client = Client::spawn(shop.build_command());
    let (long, deep) = ("x".repeat(5 << 20), "[".repeat(100_000));
    let garbage: [&[u8]; 9] = [
        b"hello",
        b"\xff\xfe\0",
        b"",
        b"[]",
        b"{}",
        br#"{"jsonrpc":"2.0","id":77,"result":{}}"#,
        br#"{"jsonrpc":"2.0","id":78,"method":"tools/list"}"#,
        long.as_bytes(),
        deep.as_bytes(),
    ];
    garbage.iter().for_each(|line| client.send_bytes(&[line, &b"\n"[..]].concat()));
    client.perform_handshake(ProtocolVersion::Legacy, json!({}));
    garbage.iter().for_each(|line| client.send_bytes(&[line, &b"\n"[..]].concat()));
    assert_eq!(client.fetch_revenue(json!({})), 10_000);
    client.shut_down();
}

#[test]
fn a_report_stops_when_it_is_cancelled_out_of_time_or_stdin_ends() {
    let shop = Shop::new_small();
    let endless = "[tables]\norders = 'WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i AS order_id, i AS ordered_at FROM n WHERE i < 0'";
    shop.configure(&format!("report_seconds = 3000\n{endless}"));
    let mut client = shop.serve();
    let id = client.send_call("sales_summary", json!({}));
    client.list_tool_names();
    client.cancel(id);
    wait_until("the call is recorded", || shop.read_audit_text().ends_with('\n'));
    client.send_call("sales_summary", json!({}));
    client.shut_down();

    shop.configure(&format!("report_seconds = 0.2\n{endless}"));
    assert_contains_all(&shop.serve().call_expecting_error("sales_summary", json!({})), &["limits.report_seconds"]);
    assert_eq!(shop.read_audit_outcomes(), ["cancelled", "cancelled", "timeout"]);
}

/// Builds a `get_order` call around raw bytes. `id` comes last, as the TypeScript SDK writes it.
fn build_raw_call(version: ProtocolVersion, id: u64, order_id_json: &[u8]) -> Vec<u8> {
    let meta = match version {
        ProtocolVersion::Legacy => json!({}),
        ProtocolVersion::Modern => json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": {"name": "tests", "version": "1"},
        }),
    };
    let suffix = format!(r#"}},"name":"get_order","_meta":{meta}}},"jsonrpc":"2.0","id":{id}}}"#);
    [br#"{"method":"tools/call","params":{"arguments":{"order_id":"#, order_id_json, suffix.as_bytes(), b"\n"].concat()
}

#[test]
fn an_unparseable_call_gets_an_error_and_an_audit_line() {
    let nested = "[".repeat(200) + &"]".repeat(200);
    let values: [&[u8]; 6] = [br#""\ud83d""#, b"\"\xff\xfe\"", b"1e999", nested.as_bytes(), b"NaN", b"\"a\tb\""];
    for version in [ProtocolVersion::Legacy, ProtocolVersion::Modern] {
        let shop = Shop::new_small();
        let mut client = Client::start(shop.build_command(), version, json!({}));
        for (id, value) in (100..).zip(values) {
            client.send_bytes(&build_raw_call(version, id, value));
            assert_eq!(client.receive_response(id)["error"]["code"], -32700, "{version:?} {id}");
            let line = shop.read_audit_entries().pop().unwrap();
            assert_eq!(json!([line["client"], line["tool"]]), json!(["tests", "get_order"]));
        }
        assert_eq!(shop.read_audit_outcomes(), ["invalid_argument"; 6]);
        assert_eq!(client.call("get_order", json!({"order_id": "O1"}))["order_id"], "O1");
        assert_contains_all(&shop.run_cli(&["audit", "verify"]).assert_success(), &["intact, 7 lines"]);
    }
}

#[test]
fn an_oversized_call_gets_an_error_and_an_audit_line() {
    let values = [json!(vec![0; 3000]), json!("x".repeat(1 << 20)), json!("x".repeat(5 << 20))];
    for version in [ProtocolVersion::Legacy, ProtocolVersion::Modern] {
        let shop = Shop::new_small();
        let mut client = Client::start(shop.build_command(), version, json!({}));
        for (id, value) in (100..).zip(&values) {
            let line = build_raw_call(version, id, value.to_string().as_bytes());
            client.send_bytes(&line);
            assert_eq!(client.receive_response(id)["error"]["code"], -32600, "{version:?} {id}");
            assert_eq!(shop.read_audit_entries().pop().unwrap()["args"], format!("({} bytes)", line.len()));
        }
        assert_eq!(shop.read_audit_outcomes(), ["too_large"; 3]);
        assert_eq!(client.call("get_order", json!({"order_id": "O1"}))["order_id"], "O1");
    }
}

#[test]
fn other_invalid_requests_are_answered_by_id_where_they_have_one() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for (line, expected) in [
        (r#"{"id":100,"method":"tools/call","params":{"name":"get_order"}}"#, json!([100, -32600])),
        (r#"{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"get_order","argu"#, json!(["a", -32700])),
        (r#"{"jsonrpc":"2.0","id":102,"method":"prompts/get","params":{"name":"\ud83d"}}"#, json!([102, -32700])),
        (r#"{"jsonrpc":"2.0","id":1e999,"method":"tools/list"}"#, json!([null, -32700])),
        (r#"{"jsonrpc":"2.0","id":1.5,"method":"tools/call","params":{"name":"get_order"}}"#, json!([null, -32600])),
    ] {
        client.send_bytes(format!("{line}\n").as_bytes());
        let reply = client.receive_matching(|_| true);
        assert_eq!(json!([reply["id"], reply["error"]["code"]]), expected, "{line}");
    }
    assert_eq!(shop.read_audit_outcomes(), ["invalid_argument"; 2]);
}

#[test]
fn an_unparseable_answer_does_not_confirm_a_deletion() {
    let shop = Shop::new_small().with_write_tools();
    let mut client = Client::start(shop.build_command(), ProtocolVersion::Legacy, json!({"elicitation": {}}));
    let call_id = client.send_call("delete_order", json!({"order_id": "O1", "confirm": true}));
    let question_id = client.receive_matching(|message| message["method"] == "elicitation/create")["id"].take();
    let answer = r#"{"action":"accept","content":{"confirm":true,"note":"\ud83d"}}"#;
    client.send_bytes(format!("{{\"jsonrpc\":\"2.0\",\"id\":{question_id},\"result\":{answer}}}\n").as_bytes());
    assert_eq!(client.receive_response(call_id)["result"]["isError"], true);
    assert_eq!(shop.read_audit_outcomes(), ["not_confirmed"]);
    assert!(shop.has_order("O1"));
}

#[test]
fn a_last_line_without_a_newline_is_answered() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    client.send_bytes(build_raw_call(ProtocolVersion::Legacy, 100, br#""O1""#).trim_ascii_end());
    client.shut_down();
    assert_eq!(client.receive_response(100)["result"]["structuredContent"]["order_id"], "O1");
}
