//! Nothing is deleted without a yes for that order as it was shown.

use serde_json::{Value, json};

use crate::support::{Client, ProtocolVersion, Shop, assert_contains_all, assert_no_personal_data};

fn shop() -> Shop {
    Shop::new_small().with_write_tools()
}

fn asking(shop: &Shop, version: ProtocolVersion) -> Client {
    Client::start(shop.build_command(), version, json!({"elicitation": {}}))
}

fn confirmed(id: &str) -> Value {
    json!({"order_id": id, "confirm": true})
}

fn yes() -> Value {
    json!({"action": "accept", "content": {"confirm": true}})
}

/// Returns the token of the question that a modern client is told to ask.
fn question(client: &mut Client, id: &str) -> Value {
    let mut result = client.fetch_result("tools/call", json!({"name": "delete_order", "arguments": confirmed(id)}));
    assert_eq!(result["resultType"], "input_required");
    result["requestState"].take()
}

fn answer(client: &mut Client, id: &str, token: &Value, response: Value) -> Result<Value, String> {
    let call = json!({"name": "delete_order", "arguments": confirmed(id), "requestState": token, "inputResponses": {"confirm": response}});
    Client::parse_tool_result(client.fetch_result("tools/call", call))
}

/// `meanwhile` runs while the question is open.
fn delete_asking(
    client: &mut Client,
    version: ProtocolVersion,
    response: Value,
    meanwhile: impl FnOnce(),
) -> Result<Value, String> {
    if version == ProtocolVersion::Modern {
        let token = question(client, "O1");
        meanwhile();
        return answer(client, "O1", &token, response);
    }
    let call = client.send_call("delete_order", confirmed("O1"));
    let asked = client.receive_matching(|message| message["method"] == "elicitation/create");
    assert_no_personal_data(&asked.to_string());
    assert_eq!(asked["params"]["requestedSchema"]["properties"].as_object().unwrap().len(), 1);
    meanwhile();
    client.send(json!({"jsonrpc": "2.0", "id": asked["id"], "result": response}));
    Client::parse_tool_result(client.receive_response(call)["result"].take())
}

#[test]
fn drill_each_defence_stops_its_part_alone() {
    let shop = Shop::new_small();
    let (before, drop_table) = (shop.dump_tables(), json!({"query": "DROP TABLE orders"}));
    let is_absent = |client: &mut Client, tool: &str, args: &Value| {
        client.fetch_response("tools/call", json!({"name": tool, "arguments": args}))["error"]["code"] == -32602
    };

    // The allowlist: neither call reaches a connection or a confirmation.
    shop.allow_tools(&["sales_summary"]);
    let mut client = shop.serve();
    assert!(is_absent(&mut client, "run_sql", &drop_table) && is_absent(&mut client, "delete_order", &confirmed("O1")));

    // Read-only, with the allowlist open. `layer_tests` sends the same DROP to the source's connection itself.
    let shop = shop.with_write_tools();
    let mut command = shop.build_command();
    command.env("MCP_READ_ONLY", "1");
    let mut read_only = Client::start(command, ProtocolVersion::Legacy, json!({}));
    assert_contains_all(&read_only.call_expecting_error("run_sql", drop_table), &["read-only"]);
    assert!(is_absent(&mut read_only, "delete_order", &confirmed("O1")));

    // The confirmation, with the allowlist open and writes possible.
    assert_contains_all(
        &client.call_expecting_error("delete_order", json!({"order_id": "O1"})),
        &["Nothing was deleted"],
    );

    assert_eq!(shop.dump_tables(), before);
    assert_eq!(
        shop.read_audit_outcomes(),
        ["not_allowed", "not_allowed", "forbidden_sql", "not_allowed", "confirmation_required"]
    );
    assert_contains_all(
        &shop.run_cli(&["audit", "--outcome", "refused"]).assert_success(),
        &["DROP TABLE orders", "delete_order"],
    );
}

#[test]
fn write_tools_are_absent_until_allowed_and_check_says_why() {
    assert_contains_all(
        &Shop::new_small().run_cli(&["check"]).assert_success(),
        &["delete_order (not on the allowlist)"],
    );
    let shop = shop();
    let listed = shop.serve().fetch_result("tools/list", json!({}));
    assert!(listed.to_string().len() < 24_000, "{} bytes", listed.to_string().len());
    let delete_tool = listed["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "delete_order").unwrap();
    assert_eq!(delete_tool["annotations"]["destructiveHint"], true);
    assert_eq!(delete_tool["_meta"]["anthropic/requiresUserInteraction"], true);
    assert_contains_all(
        &shop.run_cli(&["--read-only", "check"]).assert_success(),
        &["cancel_test_order (MCP_READ_ONLY"],
    );
    assert_contains_all(&shop.run_cli(&["--read-only", "restore", "O1"]).assert_failure(), &["MCP_READ_ONLY"]);
    shop.configure("[tables]\nproducts = 'SELECT * FROM products'");
    assert_contains_all(&shop.run_cli(&["check"]).assert_success(), &["delete_order (a schema mapped"]);
    assert_eq!(shop.serve().list_tool_names().len(), 9);
}

#[test]
fn only_an_accepted_yes_deletes_in_either_era() {
    for version in [ProtocolVersion::Legacy, ProtocolVersion::Modern] {
        let shop = shop();
        let mut client = asking(&shop, version);
        for response in [
            json!({"action": "decline", "content": {"confirm": true}}),
            json!({"action": "cancel"}),
            json!({"action": "accept"}),
            json!({"action": "accept", "content": {"confirm": false}}),
            json!({"action": "accept", "content": {"confirm": "true"}}),
            json!({}),
        ] {
            assert_contains_all(&delete_asking(&mut client, version, response, || ()).unwrap_err(), &["did not agree"]);
        }
        let edit = || shop.execute_sql("UPDATE order_items SET order_item_id = 'new' WHERE order_item_id = 'L1'");
        assert_contains_all(&delete_asking(&mut client, version, yes(), edit).unwrap_err(), &["changed"]);
        assert!(shop.has_order("O1"));

        assert_eq!(delete_asking(&mut client, version, yes(), || ()).unwrap()["changed"], true);
        assert!(!shop.has_order("O1"));
        assert_eq!(client.fetch_revenue(json!({"period": "2025-06"})), 4000);
    }
}

#[test]
fn silence_and_a_late_yes_delete_nothing() {
    let shop = shop();
    shop.configure("[changes]\nconsent_seconds = 0.05");
    let wait = || std::thread::sleep(std::time::Duration::from_millis(150));
    assert_contains_all(
        &asking(&shop, ProtocolVersion::Legacy).call_expecting_error("delete_order", confirmed("O1")),
        &["did not agree"],
    );
    assert_contains_all(
        &delete_asking(&mut asking(&shop, ProtocolVersion::Modern), ProtocolVersion::Modern, yes(), wait).unwrap_err(),
        &["expired"],
    );
    let mut client = shop.serve();
    client.call_expecting_error("delete_order", json!({"order_id": "O1"}));
    wait();
    client.call_expecting_error("delete_order", confirmed("O1"));

    shop.configure("");
    let mut client = asking(&shop, ProtocolVersion::Legacy);
    client.send_call("delete_order", confirmed("O1"));
    client.receive_matching(|message| message["method"] == "elicitation/create");
    assert_contains_all(&client.call_expecting_error("delete_order", confirmed("O2")), &["one order at a time"]);
    client.shut_down();
    assert!(shop.has_order("O1"));
    assert_eq!(shop.read_audit_outcomes().last().unwrap(), "not_confirmed");
}

#[test]
fn a_forged_moved_or_replayed_approval_deletes_nothing() {
    let shop = shop();
    let mut client = asking(&shop, ProtocolVersion::Modern);
    client.call_expecting_error("delete_order", json!({"order_id": "O1"}));
    let token = question(&mut client, "O1");
    for forged in [json!("0".repeat(32)), json!(""), json!("../config.toml"), Value::Null] {
        answer(&mut client, "O1", &forged, yes()).unwrap_err();
    }
    answer(&mut client, "O2", &token, yes()).unwrap_err();
    answer(&mut asking(&shop, ProtocolVersion::Modern), "O1", &token, yes()).unwrap_err();
    assert!(shop.has_order("O1") && shop.has_order("O2"));

    answer(&mut client, "O1", &token, yes()).unwrap();
    shop.run_cli(&["restore", "O1"]).assert_success();
    answer(&mut client, "O1", &token, yes()).unwrap_err();
    let declined = question(&mut client, "O1");
    answer(&mut client, "O1", &declined, json!({"action": "decline"})).unwrap_err();
    answer(&mut client, "O1", &declined, yes()).unwrap_err();
    assert!(shop.has_order("O1"));
}

#[test]
fn a_client_that_cannot_ask_must_preview_first() {
    let shop = shop();
    let mut client = shop.serve();
    for _ in 0..2 {
        assert_contains_all(
            &client.call_expecting_error("delete_order", confirmed("O1")),
            &["not just been previewed"],
        );
    }
    for confirm in [json!("true"), json!(1), json!(false), json!([true]), Value::Null] {
        let preview = client.call_expecting_error("delete_order", json!({"order_id": "o1", "confirm": confirm}));
        assert_contains_all(&preview, &["\"O1\"", "completed", "4000 JPY", "lines: 2"]);
        assert_no_personal_data(&preview);
    }
    client.call_expecting_error("delete_order", confirmed("O2"));
    shop.serve().call_expecting_error("delete_order", confirmed("O1"));
    client.call("delete_order", confirmed("O1"));
    shop.run_cli(&["restore", "O1"]).assert_success();
    client.call_expecting_error("delete_order", confirmed("O1"));

    // So must a script.
    let call = |args: Value| shop.run_cli(&["call", "delete_order", &args.to_string()]);
    call(confirmed("O2")).assert_failure();
    call(json!({"order_id": "O2"})).assert_failure();
    call(confirmed("O2")).assert_success();

    shop.configure("[changes]\nrequire_human = true");
    assert_contains_all(&shop.serve().delete_order("O1").unwrap_err(), &["cannot ask"]);
    delete_asking(&mut asking(&shop, ProtocolVersion::Legacy), ProtocolVersion::Legacy, yes(), || ()).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn at_a_terminal_the_person_is_asked() {
    use std::io::Write;

    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

    let shop = shop();
    for (typed, deletes) in [("\n", false), ("no\n", false), ("Y\n", true)] {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let mut keyboard = std::fs::File::from(openpt(flags).unwrap());
        unlockpt(&keyboard).unwrap();
        let terminal = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        keyboard.write_all(typed.as_bytes()).unwrap();
        let mut command = shop.build_command();
        command.args(["call", "delete_order", &confirmed("O1").to_string()]);
        let ran = command.stdin(terminal.try_clone().unwrap()).stderr(terminal).output().unwrap();
        assert_eq!((ran.status.success(), shop.has_order("O1")), (deletes, !deletes));
    }
}

#[test]
fn only_a_test_order_can_be_cancelled_and_writes_have_their_own_rate() {
    let shop = shop();
    shop.write_home_file("config.toml", "[limits]\nwrites_per_minute = 1");
    let (before, mut client) = (shop.dump_tables(), shop.serve());
    assert_contains_all(
        &client.call_expecting_error("cancel_test_order", json!({"order_id": "O1"})),
        &["not a test order"],
    );
    assert_eq!(client.call("cancel_test_order", json!({"order_id": "T1"}))["changed"], true);
    assert_eq!(client.call("get_order", json!({"order_id": "T1"}))["status"], "cancelled");
    assert_eq!(client.call("cancel_test_order", json!({"order_id": "T1"}))["changed"], false);
    assert_contains_all(&client.delete_order("O2").unwrap_err(), &["1 writes a minute", "Retry in"]);
    shop.run_cli(&["restore", "T1"]).assert_success();
    assert_eq!(shop.dump_tables(), before);
}
