//! Layer 5: queries that no check on their text could stop, and what becomes of the processes that run them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Client, Shop, assert_contains_all, assert_no_personal_data, wait_until};

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
/// A single function call, which the progress handler never gets to interrupt.
const STUCK: &str = "SELECT instr(printf('%.*c',2000000,'a'), printf('%.*c',1000000,'a')||'b')";

/// The state and the parent of a process that has not ended.
fn read_process_status(pid: i32) -> Option<(String, u32)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?)).filter(|(state, _)| state != "Z")
}

fn list_workers(client: &Client) -> Vec<i32> {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| read_process_status(pid).is_some_and(|(_, parent)| parent == client.child.id())).collect()
}

/// A server with one worker, which is running `query` and has a very long timeout.
fn start_query(shop: &Shop, query: &str) -> (Client, u64, i32) {
    shop.configure("sql_seconds = 3000");
    let mut client = shop.serve();
    client.fetch_sql_rows("SELECT count(channel) FROM orders");
    let (id, worker) = (client.send_call("run_sql", json!({"query": query})), list_workers(&client)[0]);
    let is_running = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("stat")).unwrap().contains(") R ");
    std::thread::sleep(Duration::from_millis(100));
    wait_until("the query runs", || fs::read_dir(format!("/proc/{worker}/task")).unwrap().flatten().any(is_running));
    (client, id, worker)
}

#[test]
fn every_runaway_is_stopped_at_the_time_limit() {
    let shop = Shop::new_small();
    shop.configure("sql_seconds = 0.5");
    let mut client = shop.serve();
    let slow_rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
        SELECT sum(length(ltrim(printf('%.*c', 60000, 'a') || i, printf('%.*c', 60000, 'b') || 'a'))) FROM n";
    for query in [ENDLESS, STUCK, slow_rows] {
        assert_contains_all(
            &client.run_sql(query).unwrap_err(),
            &["0.5 s", "limits.sql_seconds", "ordered_at", "fixed tool"],
        );
    }
    assert_eq!(list_workers(&client), [0; 0]);
    assert_eq!(client.fetch_sql_rows("SELECT count(*) FROM orders"), json!([[6]]));
}

#[test]
fn memory_and_temporary_files_are_bounded() {
    let shop = Shop::new_small();
    shop.configure("sql_seconds = 50");
    let mut client = shop.serve();
    let count = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    assert_contains_all(
        &client.run_sql("SELECT zeroblob(900000000)||'a', zeroblob(900000000)||'a'").unwrap_err(),
        &["size of one value"],
    );
    let wide: Vec<String> = (0..400).map(|n| format!("printf('%.*c', 4000000, '{n}')")).collect();
    assert_contains_all(&client.run_sql(&format!("SELECT {}", wide.join(","))).unwrap_err(), &["memory"]);
    let medians = (0..200).map(|offset| format!("median(i + {offset})")).collect::<Vec<_>>().join(",");
    assert_contains_all(&client.run_sql(&format!("{count} SELECT {medians} FROM n")).unwrap_err(), &["memory"]);
    let report = fs::read_to_string(format!("/proc/{}/status", list_workers(&client)[0])).unwrap();
    let peak_kib: u64 = report.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kib < 160 << 10, "{peak_kib} KiB");
    assert_contains_all(
        &client.run_sql(&format!("{count} SELECT zeroblob(100000) || i FROM n ORDER BY -i")).unwrap_err(),
        &["disk space"],
    );
    assert_eq!(client.fetch_sql_rows("SELECT 1"), json!([[1]]));
}

#[test]
fn a_heavy_query_delays_nothing_and_stops_when_cancelled() {
    for query in [ENDLESS, STUCK] {
        let shop = Shop::new_small();
        let (mut client, id, worker) = start_query(&shop, query);
        assert_eq!(client.fetch_sql_rows("SELECT 2"), json!([[2]]));
        assert_eq!(client.fetch_revenue(json!({})), 10_000);
        client.cancel(id);
        wait_until("the worker ends", || read_process_status(worker).is_none());
        wait_until("the call is recorded", || shop.read_audit_text().contains("cancelled"));
    }
}

#[test]
fn a_running_query_holds_no_lock_and_its_worker_has_only_the_snapshot() {
    let shop = Shop::new_small();
    let (_client, _, worker) = start_query(&shop, &ENDLESS.replace("count(*) FROM n", "count(channel) FROM orders, n"));
    let writer = shop.connect();
    writer.busy_timeout(Duration::ZERO).unwrap();
    writer.execute_batch("UPDATE orders SET channel = 'x'").unwrap();
    for entry in fs::read_dir(format!("/proc/{worker}/fd")).unwrap() {
        let path = entry.unwrap().path();
        let (link, target) = (fs::symlink_metadata(&path).unwrap(), fs::metadata(&path).unwrap());
        if target.is_file() {
            // The mode of the link is that with which the file was opened.
            assert_eq!((link.mode() & 0o200, target.mode() & 0o077, target.nlink()), (0, 0, 0));
            let bytes = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
            assert_contains_all(&bytes, &["mall"]);
            assert_no_personal_data(&bytes);
        }
    }
}

#[test]
fn the_default_time_limit_grows_with_the_orders() {
    let shop = Shop::new_small();
    shop.configure(
        r#"[tables]
        orders = """WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i <= 200000)
            SELECT i AS order_id, '2025-01-01' AS ordered_at FROM n""""#,
    );
    assert_contains_all(&shop.serve().run_sql(ENDLESS).unwrap_err(), &["after 4 s", "limits.sql_seconds"]);
}

#[test]
fn a_killed_worker_costs_one_call() {
    let shop = Shop::new_small();
    let (mut client, id, worker) = start_query(&shop, ENDLESS);
    kill_process(Pid::from_raw(worker).unwrap(), Signal::KILL).unwrap();
    assert_contains_all(&client.receive_response(id).to_string(), &["isError\":true", "try again"]);
    assert_eq!(client.fetch_sql_rows("SELECT 1"), json!([[1]]));
    assert_eq!(shop.read_audit_outcomes(), ["ok", "worker_failed", "ok"]);
}

#[test]
fn no_worker_outlives_the_server() {
    let endings: [fn(&mut Client); 2] = [|client| drop(client.shut_down()), |client| client.child.kill().unwrap()];
    for (end, query) in itertools::iproduct!(endings, [ENDLESS, STUCK]) {
        let shop = Shop::new_small();
        let (mut client, _, worker) = start_query(&shop, query);
        end(&mut client);
        wait_until("the worker ends", || read_process_status(worker).is_none());
    }
}
