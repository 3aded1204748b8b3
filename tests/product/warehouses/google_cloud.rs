//! What BigQuery and Google's sign-in do that the emulator does not, against scripted mocks.

use std::io::Write;
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;

use serde_json::json;

use super::mock::{Kind, MIB, Mock, read};
use crate::support::{Client, ProtocolVersion, Shop, assert_contains_all, wait_until};

const QUERY: &str = "SELECT count(*) AS n FROM customers";

/// The token server refuses every request, so BigQuery itself is never contacted.
#[test]
fn sign_in_asks_for_the_granted_scope_and_reads_the_credentials_again_after_a_refusal() {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let token_uri = format!("http://{}/token", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            _ = sender.send(read(&stream).unwrap().body.to_string());
            _ = write!(stream, "HTTP/1.1 400 X\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{{}}");
        }
    });
    let shop = Shop::from_database("bigquery://test/shop".into());
    let mut command = shop.build_command();
    command.env("GOOGLE_APPLICATION_CREDENTIALS", shop.get_path("home/credentials.json"));
    let mut client = Client::start(command, ProtocolVersion::Legacy, json!({}));
    for token in ["expired", "renewed"] {
        let credentials = json!({"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": token, "token_uri": token_uri});
        shop.write_home_file("credentials.json", &credentials.to_string());
        assert_contains_all(&client.run_sql(QUERY).unwrap_err(), &["credentials"]);
        assert_contains_all(&requests.try_iter().last().unwrap(), &[token, "auth/cloud-platform"]);
    }
}

#[test]
fn a_job_whose_bytes_are_hidden_counts_as_its_limit() {
    let mock = Mock::start("[bigquery]\nmax_gib_per_query = 1\nmax_gib_per_day = 2", |request| match request.kind {
        Kind::DryRun if request.body.to_string().contains("count(*)") => {
            Some((200, json!({"statistics": {"query": {"statementType": "SELECT"}}})))
        }
        Kind::Job => Some((200, json!({"status": {"state": "DONE"}, "statistics": {"query": {}}}))),
        _ => None,
    });
    let mut client = mock.shop.serve();
    (0..2).for_each(|_| assert_eq!(client.run_sql(QUERY).unwrap()["bytes_billed"], 1024 * MIB));
    assert_contains_all(&client.run_sql(QUERY).unwrap_err(), &["today's budget"]);
}

#[test]
fn a_429_with_no_reason_is_retried() {
    let mock =
        Mock::start("", |request| (request.kind == Kind::Insert && request.earlier == 0).then(|| (429, json!({}))));
    assert_eq!(mock.shop.serve().fetch_sql_rows(QUERY), json!([[1]]));
    assert_eq!(mock.seen(Kind::Insert).len(), 2);
}

#[test]
fn free_sql_runs_in_the_shops_time_zone() {
    let mock = Mock::start("", |_| None);
    mock.shop.serve().fetch_sql_rows(QUERY);
    let properties = &mock.seen(Kind::Insert)[0].body["configuration"]["query"]["connectionProperties"];
    assert_eq!(*properties, json!([{"key": "time_zone", "value": "Asia/Tokyo"}]));
}

#[test]
fn the_four_tables_are_described_concurrently() {
    let request_count = AtomicUsize::new(0);
    let mock = Mock::start("", move |request| {
        if request.kind == Kind::Table {
            request_count.fetch_add(1, SeqCst);
            wait_until("all four requests are open", || request_count.load(SeqCst) >= 4);
        }
        None
    });
    mock.shop.serve().fetch_sql_rows(QUERY);
    assert_eq!(mock.seen(Kind::Table).len(), 4);
}
