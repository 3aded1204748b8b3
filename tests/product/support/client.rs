//! A bare MCP client that shares no code with the server.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProtocolVersion {
    Legacy,
    Modern,
}

pub struct Client {
    pub child: Child,
    stdin: Option<ChildStdin>,
    messages: Receiver<Value>,
    meta: Option<Value>,
    next_id: u64,
    pub handshake_result: Value,
}

impl Client {
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (sender, messages) = channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || {
            for line in stdout.lines() {
                let _ = sender.send(serde_json::from_str(&line.unwrap()).expect("stdout carries protocol only"));
            }
        });
        Self { stdin: child.stdin.take(), child, messages, meta: None, next_id: 0, handshake_result: Value::Null }
    }

    pub fn start(command: Command, version: ProtocolVersion, capabilities: Value) -> Self {
        let mut client = Self::spawn(command);
        client.perform_handshake(version, capabilities);
        client
    }

    pub fn perform_handshake(&mut self, version: ProtocolVersion, capabilities: Value) {
        let info = json!({"name": "tests", "version": "1"});
        if version == ProtocolVersion::Legacy {
            self.handshake_result = self.fetch_result(
                "initialize",
                json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": info}),
            );
            self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        } else {
            self.meta = Some(json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": capabilities,
                "io.modelcontextprotocol/clientInfo": info,
            }));
            self.handshake_result = self.fetch_result("server/discover", json!({}));
        }
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, message: Value) {
        self.send_bytes(format!("{message}\n").as_bytes());
    }

    pub fn send_request(&mut self, method: &str, mut params: Value) -> u64 {
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        self.next_id += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params}));
        self.next_id
    }

    pub fn send_call(&mut self, tool: &str, args: Value) -> u64 {
        self.send_request("tools/call", json!({"name": tool, "arguments": args}))
    }

    pub fn cancel(&mut self, id: u64) {
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    #[track_caller]
    pub fn receive_matching(&mut self, predicate: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message = self.messages.recv_timeout(Duration::from_secs(60)).expect("no response within 60 s");
            if predicate(&message) {
                return message;
            }
        }
    }

    #[track_caller]
    pub fn receive_response(&mut self, id: u64) -> Value {
        self.receive_matching(|message| message["id"] == id && message["method"].is_null())
    }

    #[track_caller]
    pub fn fetch_response(&mut self, method: &str, params: Value) -> Value {
        let id = self.send_request(method, params);
        self.receive_response(id)
    }

    #[track_caller]
    pub fn fetch_result(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.fetch_response(method, params);
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    pub fn list_tool_names(&mut self) -> Vec<String> {
        let listed = self.fetch_result("tools/list", json!({}));
        listed["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Returns the structured result, or the error message.
    #[track_caller]
    pub fn try_call(&mut self, tool: &str, args: Value) -> Result<Value, String> {
        Self::parse_tool_result(self.fetch_result("tools/call", json!({"name": tool, "arguments": args})))
    }

    #[track_caller]
    pub fn parse_tool_result(mut result: Value) -> Result<Value, String> {
        let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{result}")).to_owned();
        if result["isError"] == true {
            assert!(result["structuredContent"].is_null());
            return Err(text);
        }
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), result["structuredContent"]);
        Ok(result["structuredContent"].take())
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, args: Value) -> Value {
        match self.try_call(tool, args.clone()) {
            Ok(result) => result,
            Err(message) => panic!("{tool} {args} failed: {message}"),
        }
    }

    #[track_caller]
    pub fn call_expecting_error(&mut self, tool: &str, args: Value) -> String {
        match self.try_call(tool, args.clone()) {
            Ok(result) => panic!("{tool} {args} succeeded: {result}"),
            Err(message) => message,
        }
    }

    #[track_caller]
    pub fn fetch_revenue(&mut self, args: Value) -> Value {
        self.call("sales_summary", args)["totals"]["revenue"].take()
    }

    /// Closes stdin, expects a clean exit, and returns the log.
    #[track_caller]
    pub fn shut_down(&mut self) -> String {
        self.stdin = None;
        super::wait_until("the server exits", || self.child.try_wait().unwrap().is_some());
        let mut log = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut log).unwrap();
        assert!(self.child.wait().unwrap().success(), "{log}");
        log
    }

    /// Deletes an order in two calls, as a client without elicitation does.
    #[track_caller]
    pub fn delete_order(&mut self, id: &str) -> Result<Value, String> {
        let preview = self.call_expecting_error("delete_order", json!({"order_id": id}));
        if !preview.contains("would delete") {
            return Err(preview);
        }
        self.try_call("delete_order", json!({"order_id": id, "confirm": true}))
    }

    pub fn run_sql(&mut self, query: &str) -> Result<Value, String> {
        self.try_call("run_sql", json!({"query": query}))
    }

    #[track_caller]
    pub fn fetch_sql_rows(&mut self, query: &str) -> Value {
        self.call("run_sql", json!({"query": query}))["rows"].take()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
