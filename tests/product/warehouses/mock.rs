//! A scripted stand-in for BigQuery's REST API, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::Shop;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Table,
    Permissions,
    DryRun,
    Insert,
    Results,
    Job,
    Cancel,
}

#[derive(Clone)]
pub struct Request {
    pub kind: Kind,
    pub head: String,
    pub body: Value,
    /// How many of its kind came before.
    pub earlier: usize,
}

/// A status and a body. Status 0 closes the connection without a word.
pub type Reply = (u16, Value);

pub struct Mock {
    pub shop: Shop,
    requests: Arc<Mutex<Vec<Request>>>,
}

pub const MIB: u64 = 1 << 20;

pub fn error(status: u16, reason: &str) -> Reply {
    (status, json!({"error": {"errors": [{"reason": reason, "message": "near buyer00012@example.com, 佐藤 葵"}]}}))
}

pub fn dry_run(statement_type: &str, bytes: u64) -> Reply {
    let statistics = json!({"totalBytesProcessed": bytes.to_string(), "query": {"statementType": statement_type}});
    (200, json!({"jobReference": {"location": "asia-northeast1"}, "statistics": statistics}))
}

pub fn page(numbers: &[u32], next: Option<&str>) -> Reply {
    let rows: Vec<Value> = numbers.iter().map(|number| json!({"f": [{"v": number.to_string()}]})).collect();
    (
        200,
        json!({"jobComplete": true, "schema": {"fields": [{"name": "n", "type": "INTEGER"}]}, "rows": rows, "pageToken": next}),
    )
}

fn usual(request: &Request) -> Reply {
    let names = ["order_id", "ordered_at", "customer_id", "product_id", "quantity", "amount", "email"];
    match request.kind {
        Kind::Table => (200, json!({"schema": {"fields": names.map(|name| json!({"name": name, "type": "STRING"}))}})),
        Kind::DryRun if request.body.to_string().contains("`email`") => error(403, "accessDenied"),
        Kind::DryRun => dry_run("SELECT", 100 * MIB),
        Kind::Results => page(&[1], None),
        Kind::Job => (
            200,
            json!({"status": {"state": "DONE"}, "statistics": {"query": {"totalBytesBilled": (100 * MIB).to_string()}}}),
        ),
        Kind::Permissions => (200, json!({"permissions": ["bigquery.tables.getData"]})),
        Kind::Insert | Kind::Cancel => (200, json!({})),
    }
}

impl Mock {
    /// `script` answers the requests that it wants to, and a healthy service the rest. `config` continues `[limits]`.
    pub fn start(config: &str, script: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (shop, requests) =
            (Shop::from_database("bigquery://test/shop".into()), Arc::<Mutex<Vec<Request>>>::default());
        let (limits, caps) = config.split_once("[bigquery]").unwrap_or((config, ""));
        shop.configure(&format!(
            "{limits}\n[bigquery]\nendpoint = 'http://{}'\n{caps}",
            listener.local_addr().unwrap()
        ));
        let shared = Arc::new((requests.clone(), script));
        let serve = move |mut stream: TcpStream| {
            let (requests, script) = &*shared;
            let Some(mut request) = read(&stream) else { return };
            let mut earlier = requests.lock().unwrap();
            request.earlier = earlier.iter().filter(|other| other.kind == request.kind).count();
            earlier.push(request.clone());
            drop(earlier);
            let (status, body) = script(&request).unwrap_or_else(|| usual(&request));
            if status != 0 {
                let body = body.to_string();
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        };
        std::thread::spawn(move || {
            for stream in listener.incoming().map(Result::unwrap) {
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        });
        Self { shop, requests }
    }

    pub fn seen(&self, kind: Kind) -> Vec<Request> {
        self.requests.lock().unwrap().iter().filter(|request| request.kind == kind).cloned().collect()
    }
}

pub fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body: Value = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
    let kinds = [
        (":testIam", Kind::Permissions),
        ("/tables/", Kind::Table),
        ("/cancel", Kind::Cancel),
        ("/queries/", Kind::Results),
        ("/jobs/", Kind::Job),
    ];
    let first = head.first()?;
    let posted = if body["configuration"]["dryRun"] == true { Kind::DryRun } else { Kind::Insert };
    let kind = kinds.into_iter().find(|(part, _)| first.contains(part)).map_or(posted, |(_, kind)| kind);
    Some(Request { kind, head: head.join("\n"), body, earlier: 0 })
}
