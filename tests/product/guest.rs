//! The database belongs to the shop's own application, which must never notice us.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;

use crate::support::{Shop, assert_contains_all};

const DOUBLE: &str = "UPDATE order_items SET quantity = quantity * 2, amount = amount * 2";

#[test]
fn no_lock_is_held_while_idle_and_the_file_is_untouched() {
    let shop = Shop::new_small();
    let before = fs::read(shop.get_path("shop.db")).unwrap();
    let mut client = shop.serve();
    assert_eq!(client.fetch_revenue(json!({})), 10_000);
    client.call("get_order", json!({"order_id": "O1"}));
    assert_eq!(before, fs::read(shop.get_path("shop.db")).unwrap());
    let writer = shop.connect();
    writer.busy_timeout(Duration::ZERO).unwrap();
    writer.execute_batch(DOUBLE).unwrap();
    assert_eq!(client.fetch_revenue(json!({})), 20_000);
}

#[test]
fn a_lock_is_waited_for_but_not_for_ever() {
    let shop = Shop::new_small();
    let writer = shop.connect();
    writer.execute_batch(&format!("BEGIN EXCLUSIVE; {DOUBLE}")).unwrap();
    let mut client = shop.serve();
    assert_contains_all(&client.call_expecting_error("sales_summary", json!({})), &["locked", "Try again"]);
    let id = client.send_call("sales_summary", json!({}));
    std::thread::sleep(Duration::from_millis(100));
    writer.execute_batch("COMMIT").unwrap();
    assert_eq!(client.receive_response(id)["result"]["structuredContent"]["totals"]["revenue"], 20_000);
}

#[test]
fn a_long_read_gives_way_to_the_writer_and_recommends_wal() {
    let shop = Shop::new_small();
    shop.configure("[tables]\norders = 'WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT orders.* FROM n CROSS JOIN orders WHERE i + is_test < 0'");
    let mut client = shop.serve();
    let id = client.send_call("sales_summary", json!({}));
    let writer = shop.connect();
    writer.busy_timeout(Duration::from_secs(5)).unwrap();
    while shop.read_audit_text().is_empty() {
        writer.execute_batch("UPDATE products SET unit_price = unit_price + 1").unwrap();
        std::thread::sleep(Duration::from_millis(100));
    }
    assert_contains_all(&client.receive_response(id).to_string(), &["WAL"]);
}

#[test]
fn a_file_that_is_replaced_overwritten_or_removed_is_noticed() {
    let (shop, other) = (Shop::new_small(), Shop::new_small());
    shop.execute_sql("UPDATE products SET unit_price = 1");
    other.execute_sql(DOUBLE);
    let mut client = shop.serve();
    assert_eq!(client.fetch_revenue(json!({})), 10_000);
    // Both files have had as many commits, so SQLite's own change counter is the same.
    fs::write(shop.get_path("shop.db"), fs::read(other.get_path("shop.db")).unwrap()).unwrap();
    assert_eq!(client.fetch_revenue(json!({})), 20_000);
    fs::remove_file(shop.get_path("shop.db")).unwrap();
    assert_contains_all(&client.call_expecting_error("sales_summary", json!({})), &["does not exist"]);
    fs::rename(Shop::new_small().get_path("shop.db"), shop.get_path("shop.db")).unwrap();
    assert_eq!(client.fetch_revenue(json!({})), 10_000);
}

#[test]
fn a_replaced_file_is_refused_while_the_old_wal_remains() {
    let shop = Shop::new_small();
    let writer = shop.connect();
    writer.execute_batch(&format!("PRAGMA journal_mode = WAL; {DOUBLE}")).unwrap();
    let mut client = shop.serve();
    assert_eq!(client.fetch_revenue(json!({})), 20_000);
    fs::rename(Shop::new_small().get_path("shop.db"), shop.get_path("shop.db")).unwrap();
    for _ in 0..2 {
        assert_contains_all(&client.call_expecting_error("sales_summary", json!({})), &["replaced", "-wal"]);
    }
    ["shop.db-wal", "shop.db-shm"].iter().for_each(|name| fs::remove_file(shop.get_path(name)).unwrap());
    assert_eq!(client.fetch_revenue(json!({})), 10_000);
}

#[test]
fn a_hot_journal_is_named_and_left_alone() {
    let (shop, crashed) = (Shop::new_small(), Shop::new_small());
    let writer = crashed.connect();
    writer.execute_batch(&format!("BEGIN; {DOUBLE}")).unwrap();
    writer.cache_flush().unwrap();
    ["shop.db", "shop.db-journal"]
        .iter()
        .for_each(|name| assert!(fs::copy(crashed.get_path(name), shop.get_path(name)).is_ok()));
    assert_contains_all(&shop.run_cli(&["call", "sales_summary"]).assert_failure(), &["hot journal", "shop.db"]);
    assert!(shop.get_path("shop.db-journal").exists());
}

#[cfg(unix)]
#[test]
#[ignore = "needs root, to run the server as another user"]
fn another_users_wal_database_gets_no_files_of_ours() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::CommandExt;

    let shop = Shop::new_small();
    shop.execute_sql("PRAGMA journal_mode = WAL");
    fs::copy(crate::support::BINARY, shop.get_path("server")).unwrap();
    ["", "home"]
        .iter()
        .for_each(|name| fs::set_permissions(shop.get_path(name), fs::Permissions::from_mode(0o777)).unwrap());
    let call = || {
        let mut command = std::process::Command::new(shop.get_path("server"));
        command
            .args(["--home", "home", "--db", "shop.db", "call", "sales_summary"])
            .current_dir(shop.get_path(""))
            .uid(65_534)
            .gid(65_534);
        crate::support::CommandOutput::from(command.output().unwrap())
    };
    assert_contains_all(&call().assert_failure(), &["another user"]);
    assert!(!shop.get_path("shop.db-wal").exists() && !shop.get_path("shop.db-shm").exists());
    let application = shop.connect();
    application.execute_batch(DOUBLE).unwrap();
    assert_contains_all(&call().assert_success(), &["20,000"]);
}

#[test]
fn under_a_stream_of_commits_answers_are_current_and_the_writer_never_fails() {
    for mode in ["DELETE", "WAL"] {
        let shop = Shop::new_small();
        let (writer, committed) = (shop.connect(), &AtomicU64::new(0));
        writer.execute_batch(&format!("PRAGMA journal_mode = {mode}; PRAGMA busy_timeout = 5000")).unwrap();
        std::thread::scope(|scope| {
            let writing = scope.spawn(move || {
                for count in 1..=60 {
                    writer.execute("INSERT INTO order_items VALUES (NULL, 'O1', 'P1', 1, 1, NULL)", []).unwrap();
                    committed.store(count, SeqCst);
                    std::thread::sleep(std::time::Duration::from_millis(10));
                }
            });
            let mut client = shop.serve();
            while !writing.is_finished() {
                let least = 10_000 + committed.load(SeqCst);
                assert!(client.fetch_revenue(json!({})).as_u64().unwrap() >= least);
            }
            assert_eq!(client.fetch_revenue(json!({})), 10_060);
        });
    }
}
