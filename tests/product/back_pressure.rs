//! Memory stays bounded whatever a client sends, and no reply is lost. Linux only: memory is read from `/proc`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::support::{Client, ProtocolVersion, Shop, wait_until};

const MAX_MEMORY_MIB: u64 = 128;
const ENDLESS_REPORT_CONFIG: &str = "report_seconds = 3000\n[tables]\norders = 'WITH n(i) AS \
    (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i AS order_id, i AS ordered_at FROM n WHERE i < 0'";

/// A server whose output is not read until `read_replies`.
struct UnreadServer {
    child: Child,
    sender: Option<JoinHandle<Option<ChildStdin>>>,
}

#[derive(Deserialize)]
struct Reply {
    id: u64,
    result: Option<ToolResult>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    tools: Option<IgnoredAny>,
    structured_content: Option<IgnoredAny>,
}

impl UnreadServer {
    /// Sends requests with the ids 1 to `request_count`, from a thread because the server may stop reading.
    fn start(shop: &Shop, method: &str, params: &Value, request_count: u64, closes_input: bool) -> Self {
        let mut child = shop.build_command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdin, mut params) = (child.stdin.take().unwrap(), params.clone());
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let suffix = format!(r#""jsonrpc":"2.0","method":"{method}","params":{params}}}"#);
        let sender = thread::spawn(move || {
            (1..=request_count)
                .try_for_each(|id| stdin.write_all(format!("{{\"id\":{id},{suffix}\n").as_bytes()))
                .ok()?;
            (!closes_input).then_some(stdin)
        });
        Self { child, sender: Some(sender) }
    }

    /// Waits until the server uses no more CPU time, checking its memory meanwhile.
    fn wait_until_stalled(&self, limit_mib: u64) {
        let read_cpu_ticks = || {
            let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
            stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2).join(" ")
        };
        let mut previous_ticks = String::new();
        while std::mem::replace(&mut previous_ticks, read_cpu_ticks()) != previous_ticks {
            thread::sleep(Duration::from_millis(300));
            assert_memory_below(&self.child, limit_mib);
        }
    }

    fn read_replies(&mut self, reply_count: u64) -> Vec<Reply> {
        let lines = BufReader::new(self.child.stdout.as_mut().unwrap()).lines().take(reply_count as usize);
        let replies: Vec<Reply> = lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
        assert!(replies.iter().map(|reply| reply.id).sorted().eq(1..=reply_count), "{} replies", replies.len());
        replies
    }

    fn assert_clean_exit(&mut self) {
        drop(self.sender.take().unwrap().join().unwrap());
        wait_until("the server exits", || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for UnreadServer {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[track_caller]
fn assert_memory_below(child: &Child, limit_mib: u64) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak_kib = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    let peak_mib = peak_kib.parse::<u64>().unwrap() / 1024;
    assert!(peak_mib < limit_mib, "peak memory is {peak_mib} MiB");
    peak_mib
}

/// `request_count` must be large enough that buffering every request or reply would exceed `limit_mib`.
fn assert_bounded_and_answered(shop: &Shop, method: &str, params: Value, request_count: u64, limit_mib: u64) {
    let mut server = UnreadServer::start(shop, method, &params, request_count, false);
    server.wait_until_stalled(limit_mib);
    for reply in server.read_replies(request_count) {
        assert!(
            reply.result.is_some_and(|result| result.tools.or(result.structured_content).is_some()),
            "{}",
            reply.id
        );
    }
    println!("{method}: peak memory is {} MiB", assert_memory_below(&server.child, limit_mib));
    server.assert_clean_exit();
}

#[test]
fn unread_tool_lists_use_bounded_memory_and_all_arrive() {
    assert_bounded_and_answered(&Shop::new_small(), "tools/list", json!({}), 8000, 64);
}

#[test]
fn unread_calls_use_bounded_memory_and_all_arrive() {
    let shop = Shop::new_small();
    assert_bounded_and_answered(
        &shop,
        "tools/call",
        json!({"name": "get_order", "arguments": {"order_id": "O1"}}),
        20_000,
        MAX_MEMORY_MIB,
    );
    assert_eq!(shop.read_audit_outcomes(), ["ok"; 20_000]);
}

#[test]
fn unread_large_replies_use_bounded_memory_and_all_arrive() {
    let shop = Shop::new_small();
    shop.configure("sql_seconds = 600");
    let call = json!({"name": "run_sql", "arguments": {"query": "SELECT printf('%39000s', 'x')"}});
    assert_bounded_and_answered(&shop, "tools/call", call, 2000, MAX_MEMORY_MIB);
    assert_eq!(shop.read_audit_outcomes(), ["ok"; 2000]);
}

#[test]
fn large_requests_beyond_the_backlog_wait_in_the_pipe() {
    assert_bounded_and_answered(&Shop::new_small(), "tools/list", json!({"cursor": "x".repeat(500_000)}), 250, 80);
}

#[test]
fn a_large_array_argument_is_refused_without_being_decoded() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for element_count in [1_900_000, 500_000] {
        let call = json!({"name": "sales_summary", "arguments": {"metrics": vec![0; element_count]}});
        let reply = client.fetch_response("tools/call", call);
        println!("peak memory is {} MiB", assert_memory_below(&client.child, 64));
        assert_eq!(reply["error"]["code"], -32600);
    }
    assert_eq!(shop.read_audit_outcomes(), ["too_large"; 2]);
}

#[test]
fn replies_survive_the_end_of_input_until_the_client_reads() {
    let shop = Shop::new_small();
    let mut server = UnreadServer::start(&shop, "tools/list", &json!({}), 500, true);
    // Longer than the 5 s for which rmcp keeps unwritten replies after the end of input.
    thread::sleep(Duration::from_secs(7));
    assert!(server.read_replies(500).iter().all(|reply| reply.result.is_some()));
    server.assert_clean_exit();
}

#[test]
fn the_server_exits_when_the_client_closes_its_output() {
    let shop = Shop::new_small();
    let mut server = UnreadServer::start(&shop, "tools/list", &json!({}), 500, false);
    server.wait_until_stalled(MAX_MEMORY_MIB);
    drop(server.child.stdout.take());
    wait_until("the server exits", || server.child.try_wait().unwrap().is_some());
    server.assert_clean_exit();
}

#[test]
fn cancellations_reach_running_and_queued_calls_and_free_their_slots() {
    let shop = Shop::new_small();
    shop.configure(ENDLESS_REPORT_CONFIG);
    let mut client = shop.serve();
    for round in 1..=2 {
        let ids = (0..150).map(|_| client.send_call("sales_summary", json!({}))).collect_vec();
        ids.into_iter().rev().for_each(|id| client.cancel(id));
        wait_until("every call is recorded", || shop.read_audit_text().matches('\n').count() == round * 150);
    }
    let list_id = client.send_request("tools/list", json!({}));
    assert_eq!(client.receive_matching(|_| true)["id"], list_id, "a cancelled call gets no reply");
    assert_eq!(shop.read_audit_outcomes(), ["cancelled"; 300]);
    client.shut_down();
}

#[test]
fn the_end_of_input_cancels_running_and_queued_calls() {
    let shop = Shop::new_small();
    shop.configure(ENDLESS_REPORT_CONFIG);
    let mut client = shop.serve();
    (0..150).for_each(|_| _ = client.send_call("sales_summary", json!({})));
    client.shut_down();
    assert_eq!(shop.read_audit_outcomes(), ["cancelled"; 150]);
}

#[test]
fn duplicate_request_ids_do_not_leak_slots() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    let call = json!({"jsonrpc": "2.0", "id": "same", "method": "tools/call", "params": {"name": "describe_schema"}});
    client.send_bytes(format!("{call}\n").repeat(300).as_bytes());
    assert_eq!(client.call("get_order", json!({"order_id": "O1"}))["order_id"], "O1");
    client.shut_down();
    assert_eq!(shop.read_audit_entries().len(), 301);
}

#[test]
fn an_elicitation_response_overtakes_queued_calls() {
    let shop = Shop::new_small().with_write_tools();
    shop.configure("sql_seconds = 3000");
    let mut client = Client::start(shop.build_command(), ProtocolVersion::Legacy, json!({"elicitation": {}}));
    let call_id = client.send_call("delete_order", json!({"order_id": "O1", "confirm": true}));
    let question = client.receive_matching(|message| message["method"] == "elicitation/create");
    let query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
    (0..100).for_each(|_| _ = client.send_call("run_sql", json!({"query": query})));
    client.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "decline"}}));
    assert_eq!(client.receive_response(call_id)["result"]["isError"], true);
    assert_eq!(shop.read_audit_outcomes(), ["not_confirmed"]);
    client.shut_down();
}

#[test]
fn subscriptions_are_limited_and_do_not_block_calls() {
    let shop = Shop::new_small();
    let mut client = Client::start(shop.build_command(), ProtocolVersion::Modern, json!({}));
    let filter = json!({"notifications": {"toolsListChanged": true}});
    let open_subscription = |client: &mut Client| {
        let id = client.send_request("subscriptions/listen", filter.clone());
        (id, client.receive_matching(|_| true))
    };
    let subscriptions = (0..64).map(|_| open_subscription(&mut client)).collect_vec();
    assert!(subscriptions.iter().all(|(_, reply)| reply["method"] == "notifications/subscriptions/acknowledged"));
    assert_eq!(open_subscription(&mut client).1["error"]["code"], -32600);

    client.cancel(subscriptions[0].0);
    assert_eq!(client.call("get_order", json!({"order_id": "O1"}))["order_id"], "O1");
    assert_eq!(open_subscription(&mut client).1["method"], "notifications/subscriptions/acknowledged");
    shop.allow_tools(&["get_order"]);
    client.receive_matching(|message| message["method"] == "notifications/tools/list_changed");
    client.shut_down();
}
