//! Concurrent reports on a large shop share one load, and do not make the shop's own writer fail.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Client, INDEXES, Shop, TABLES, get_repeat_count};

const REPORT_COUNT: usize = 16;
const GROUPINGS: [&str; 4] = ["month", "channel", "category", "customer_type"];

/// Each order has two lines of 100 yen.
fn build_large_shop(order_count: u64, journal_mode: &str) -> Shop {
    let shop = Shop::from_sql(&format!(
        "{TABLES}
         WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {order_count})
         INSERT INTO orders (order_id, ordered_at, customer_id, channel, status)
         SELECT printf('O%08d', i), datetime('2024-01-01', (i % 17000) || ' hours'), 'C' || (i % 9000), 'c' || (i % 3), 'completed' FROM n;
         INSERT INTO products (product_id, category) VALUES ('P1', 'Tea'), ('P2', 'Pots');
         INSERT INTO order_items (order_id, product_id, quantity, amount) SELECT order_id, product_id, 1, 100 FROM orders, products;
         {INDEXES}
         PRAGMA journal_mode = {journal_mode}"
    ));
    shop.configure("report_seconds = 55");
    shop
}

fn read_peak_memory_kib(client: &Client) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", client.child.id())).unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// Sends every request before it reads any response. Returns the responses.
fn run_reports(client: &mut Client, groupings: &[&str]) -> Vec<Value> {
    for grouping in groupings {
        client.send_call("sales_summary", json!({"group_by": grouping}));
    }
    groupings.iter().map(|_| client.receive_matching(|message| message["method"].is_null())).collect()
}

/// Runs `action` while another connection commits repeatedly, and panics if a commit fails.
fn run_with_live_writer<T>(shop: &Shop, action: impl FnOnce() -> T) -> T {
    /// Stops the writer even if `action` panics.
    struct StopGuard<'a>(&'a AtomicBool);
    impl Drop for StopGuard<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }

    let (writer, is_stopped) = (shop.connect(), &AtomicBool::new(false));
    writer.busy_timeout(Duration::from_secs(5)).unwrap();
    std::thread::scope(|scope| {
        let _guard = StopGuard(is_stopped);
        scope.spawn(move || {
            // Revenue moves between two lines in one commit, so only an inconsistent read changes the total.
            let sql = "UPDATE order_items SET amount = amount + iif(order_id = 'O00000001', 1, -1)
                       WHERE order_id IN ('O00000001', (SELECT max(order_id) FROM orders)) AND product_id = 'P1'";
            while !is_stopped.load(SeqCst) {
                assert_eq!(writer.execute(sql, []).unwrap(), 2);
                std::thread::sleep(Duration::from_millis(20));
            }
        });
        action()
    })
}

fn check_concurrent_reports(order_count: u64, journal_mode: &str) {
    let shop = build_large_shop(order_count, journal_mode);
    let mut sequential_client = shop.serve();
    let idle_kib = read_peak_memory_kib(&sequential_client);
    for grouping in GROUPINGS {
        assert_eq!(sequential_client.fetch_revenue(json!({"group_by": grouping})), order_count * 200);
    }
    let sequential_kib = read_peak_memory_kib(&sequential_client) - idle_kib;

    let (mut client, groupings) = (shop.serve(), GROUPINGS.into_iter().cycle().take(REPORT_COUNT).collect_vec());
    for mut response in run_with_live_writer(&shop, || run_reports(&mut client, &groupings)) {
        assert_eq!(
            Client::parse_tool_result(response["result"].take()).unwrap()["totals"]["revenue"],
            order_count * 200
        );
    }
    // An old and a new snapshot may exist together, and each call has its own thread.
    let (concurrent_kib, limit_kib) =
        (read_peak_memory_kib(&client) - idle_kib, 3 * sequential_kib + REPORT_COUNT as u64 * 512);
    println!("{journal_mode}: {sequential_kib} KiB in sequence, {concurrent_kib} KiB at once");
    assert!(concurrent_kib < limit_kib, "memory grew by {concurrent_kib} KiB, and by {sequential_kib} KiB in sequence");
}

#[test]
fn concurrent_reports_succeed_under_a_wal_writer() {
    check_concurrent_reports(get_repeat_count("CONCURRENCY_ORDERS", 150_000), "WAL");
}

/// A read that blocks this writer for two seconds is abandoned, so the shop is small enough for a debug build.
#[test]
fn concurrent_reports_succeed_under_a_rollback_journal_writer() {
    check_concurrent_reports(20_000, "DELETE");
}
