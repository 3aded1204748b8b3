//! A change touches one order, and can be undone exactly, whenever the program dies.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;
use itertools::Itertools;
use serde_json::json;

use crate::support::edge_case_data;
use crate::support::generation::choose_one;
use crate::support::{
    BINARY, Client, ProtocolVersion, Shop, assert_contains_all, assert_no_personal_data, get_repeat_count,
};

const EDGE_CASE_VALUES: [&str; 12] = [
    "NULL",
    "0",
    "-9223372036854775808",
    "1.0",
    "0.1 + 0.2",
    "-9e999",
    "5e-324",
    "'007'",
    "''",
    "x''",
    "CAST(x'82A000' AS TEXT)",
    "'髙﨑 \"\n🍣'",
];

fn build_writable_shop() -> Shop {
    Shop::new_small().with_write_tools()
}

#[test]
fn delete_then_restore_leaves_every_table_as_it_was() {
    for seed in 0..get_repeat_count("UNDO_SHOPS", 4) {
        let (shop, rng) = (edge_case_data::build_shop(seed).with_write_tools(), &mut Rng::with_seed(seed));
        for table in ["orders", "order_items"] {
            let odd = EDGE_CASE_VALUES.iter().enumerate().map(|(n, value)| format!("WHEN {n} THEN {value}")).join(" ");
            shop.execute_sql(&format!(
                r#"ALTER TABLE {table} ADD "odd ""one"; ALTER TABLE {table} ADD derived AS (length(order_id));
                   UPDATE {table} SET "odd ""one" = CASE (rowid + {seed}) % 12 {odd} END"#
            ));
        }
        shop.execute_sql(choose_one(rng, &["PRAGMA journal_mode = WAL", ""]));
        let rowids = || {
            let sql =
                "SELECT group_concat(rowid || order_id || quantity) FROM (SELECT rowid, * FROM order_items ORDER BY 1)";
            shop.connect().query_row(sql, [], |row| row.get::<_, String>(0)).unwrap()
        };
        let (before, rowids_before, mut client) = (shop.dump_tables(), rowids(), shop.serve());
        // The first orders are among those by which the database is known again.
        let mut ids = (0..12)
            .map(|_| rng.u32(..500))
            .chain([0, 1, 2, 3, 499, 99])
            .unique()
            .map(|id| id.to_string())
            .collect_vec();
        for id in &ids {
            client.delete_order(id).unwrap();
            assert!(!shop.has_order(id));
        }
        rng.shuffle(&mut ids);
        ids.iter().for_each(|id| drop(shop.run_cli(&["restore", id]).assert_success()));
        assert!(shop.dump_tables() == before && rowids() == rowids_before, "seed {seed}");
        assert_contains_all(&shop.run_cli(&["restore"]).assert_success(), &["nothing to restore"]);
    }
}

#[test]
fn every_kind_of_key_is_restored_even_into_an_empty_shop() {
    for (orders, items) in [
        (
            "order_id INTEGER PRIMARY KEY, ordered_at)",
            "id INTEGER PRIMARY KEY AUTOINCREMENT, order_id, product_id, quantity, amount)",
        ),
        (
            "order_id TEXT PRIMARY KEY, ordered_at) WITHOUT ROWID",
            "id INT PRIMARY KEY, order_id ANY, product_id ANY, quantity ANY, amount ANY) STRICT",
        ),
    ] {
        let shop = Shop::from_sql(&format!(
            "CREATE TABLE Orders({orders}; CREATE TABLE order_items({items};
             INSERT INTO orders VALUES (1, '2025-06-01'), (2, '2025-06-02');
             INSERT INTO order_items VALUES (7, 1, 'P', 1, 10), (8, '1', 'P', 1, 10), (9, 2.0, 'P', 1, 10), (10, '01', 'P', 1, 10)"
        ))
        .with_write_tools();
        let (before, mut client) = (shop.dump_tables(), shop.serve());
        ["1", "2"].iter().for_each(|id| drop(client.delete_order(id).unwrap()));
        assert_eq!(client.fetch_sql_rows("SELECT order_id FROM order_items"), json!([["01"]]));
        ["1", "2"].iter().for_each(|id| drop(shop.run_cli(&["restore", id]).assert_success()));
        assert_eq!(shop.dump_tables(), before);
    }
}

#[test]
fn a_change_that_would_reach_other_rows_is_refused() {
    for (schema, reason) in [
        ("CREATE TABLE secret (o REFERENCES orders ON DELETE CASCADE); INSERT INTO secret VALUES ('O1')", "foreign key"),
        ("CREATE TABLE secret (o REFERENCES orders (order_id)); INSERT INTO secret VALUES ('O1')", "foreign key"),
        (
            "CREATE TABLE secret (o, l, FOREIGN KEY (o, l) REFERENCES order_items (order_id, order_item_id) ON DELETE SET NULL);
             INSERT INTO secret VALUES ('O1', 'L2')",
            "foreign key",
        ),
        ("ALTER TABLE orders ADD secret REFERENCES orders; UPDATE orders SET secret = 'O1' WHERE order_id = 'O2'", "foreign key"),
        ("CREATE TRIGGER secret AFTER DELETE ON order_items BEGIN DELETE FROM shipments; END", "trigger"),
        ("CREATE TRIGGER secret AFTER DELETE ON orders BEGIN DELETE FROM orders; END", "trigger"),
        ("CREATE TRIGGER secret BEFORE DELETE ON orders BEGIN SELECT RAISE(IGNORE); END", "trigger"),
        ("CREATE TRIGGER t BEFORE DELETE ON orders BEGIN SELECT RAISE(FAIL, 'secret'); END", "trigger"),
        ("ALTER TABLE orders RENAME TO secret; CREATE VIEW orders AS SELECT * FROM secret", "ordinary table"),
    ] {
        let shop = build_writable_shop();
        shop.execute_sql(schema);
        let before = shop.dump_tables();
        let refusal = shop.serve().delete_order("O1").unwrap_err();
        assert!(refusal.contains(reason) && !refusal.contains("secret"), "{schema}: {refusal}");
        assert_eq!(shop.dump_tables(), before);
        assert_contains_all(&shop.run_cli(&["restore"]).assert_success(), &["nothing to restore"]);
    }

    let shop = build_writable_shop();
    shop.execute_sql(
        "CREATE TABLE payments (o REFERENCES orders ON DELETE CASCADE); INSERT INTO payments VALUES ('O2');
         CREATE TRIGGER a AFTER UPDATE ON orders BEGIN DELETE FROM payments; END;
         CREATE TRIGGER b AFTER INSERT ON order_items BEGIN DELETE FROM payments; END",
    );
    let (before, mut client) = (shop.dump_tables(), shop.serve());
    assert_contains_all(&client.call_expecting_error("cancel_test_order", json!({"order_id": "T1"})), &["trigger"]);
    client.delete_order("O1").unwrap();
    shop.run_cli(&["restore", "O1"]).assert_success();
    assert_eq!(shop.dump_tables(), before);
}

#[test]
fn restore_never_overwrites_and_keeps_to_its_own_database() {
    let shop = build_writable_shop();
    shop.execute_sql("CREATE UNIQUE INDEX one_amount ON order_items (amount)");
    let mut client = shop.serve();
    ["O1", "O2", "O3"].iter().for_each(|id| drop(client.delete_order(id).unwrap()));
    client.call("cancel_test_order", json!({"order_id": "T1"}));
    shop.execute_sql(
        "INSERT INTO orders (order_id, ordered_at) VALUES ('O1', '2025-07-01');
         UPDATE order_items SET amount = 2500 WHERE order_id = 'O4';
         UPDATE orders SET status = 'shipped' WHERE order_id = 'T1'",
    );
    let newer = shop.dump_tables();
    for (id, reason) in
        [("O1", "never overwritten"), ("T1", "never overwritten"), ("O2", "UNIQUE"), ("O9", "no undo record")]
    {
        assert_contains_all(&shop.run_cli(&["restore", id]).assert_failure(), &[reason]);
    }
    assert_eq!(shop.dump_tables(), newer);
    assert_contains_all(&shop.run_cli(&["restore"]).assert_success(), &["O3", "can be restored", "has changed since"]);

    std::fs::copy(shop.get_path("shop.db"), shop.get_path("copy.db")).unwrap();
    assert_contains_all(&shop.run_cli(&["--db", "copy.db", "restore", "O3"]).assert_failure(), &["no undo record"]);
    shop.execute_sql("UPDATE orders SET ordered_at = '2020-01-01'");
    assert_contains_all(&shop.run_cli(&["restore", "O3"]).assert_failure(), &["no longer the database"]);
    // A backup put back under the same name is the same shop.
    std::fs::rename(shop.get_path("copy.db"), shop.get_path("shop.db")).unwrap();
    shop.execute_sql("ALTER TABLE orders ADD later DEFAULT 5");
    shop.run_cli(&["restore", "O3"]).assert_success();

    assert_contains_all(&shop.run_cli(&["restore", "O2", "--erase"]).assert_success(), &["erased: 1"]);
    assert!(!shop.run_cli(&["restore"]).assert_success().contains("O2"));
    assert_no_personal_data(&shop.read_audit_text());
}

#[test]
fn changes_to_one_order_are_undone_in_reverse_order() {
    let shop = build_writable_shop();
    let (before, mut client) = (shop.dump_tables(), shop.serve());
    client.call("cancel_test_order", json!({"order_id": "T1"}));
    client.delete_order("T1").unwrap();
    assert_contains_all(&shop.run_cli(&["restore", "T1"]).assert_success(), &["deleted"]);
    assert_contains_all(&shop.run_cli(&["restore", "T1"]).assert_success(), &["cancelled"]);
    assert_eq!(shop.dump_tables(), before);
    assert_eq!(
        client.fetch_response("tools/call", json!({"name": "restore", "arguments": {}}))["error"]["code"],
        -32602
    );
}

#[test]
#[cfg(unix)]
fn nothing_is_changed_when_the_home_is_unwritable_or_full() {
    for blocked in ["undo", "approvals", "audit.jsonl"] {
        let shop = build_writable_shop();
        let before = shop.dump_tables();
        std::os::unix::fs::symlink("/dev/full", shop.get_path("home").join(blocked)).unwrap();
        assert_contains_all(&shop.serve().delete_order("O1").unwrap_err(), &["cannot be written"]);
        assert_eq!(shop.dump_tables(), before);
    }

    // A limit on file size stands in for a full disk: there is room for the database, but not for the record.
    let shop = build_writable_shop();
    shop.execute_sql("ALTER TABLE orders ADD scan; UPDATE orders SET scan = zeroblob(400000) WHERE order_id = 'O1'");
    let (before, mut command) = (shop.dump_tables(), Command::new("/bin/sh"));
    command.args(["-c", "trap '' XFSZ; ulimit -f 1200; exec \"$0\"", BINARY]);
    command.envs(shop.build_command().get_envs().map(|(name, value)| (name, value.unwrap())));
    assert_contains_all(
        &Client::start(command, ProtocolVersion::Legacy, json!({})).delete_order("O1").unwrap_err(),
        &["free space"],
    );
    assert_eq!(shop.dump_tables(), before);
    assert_eq!(shop.read_audit_outcomes(), ["confirmation_required", "intent", "undo_failed"]);
}

#[test]
fn a_killed_delete_leaves_the_order_intact_or_restorable_and_audited() {
    let (shop, rng) = (build_writable_shop(), &mut Rng::with_seed(4));
    let (whole, delete) = (shop.dump_tables(), ["call", "delete_order", r#"{"order_id": "O1", "confirm": true}"#]);
    let preview = || shop.run_cli(&["call", "delete_order", r#"{"order_id": "O1"}"#]).assert_failure();
    let intents = || shop.read_audit_text().matches(r#""outcome":"intent""#).count();
    preview();
    let started = Instant::now();
    shop.run_cli(&delete).assert_success();
    let (usual, deleted) = (started.elapsed(), shop.dump_tables());
    let (mut state, mut interrupted) = (deleted.clone(), 0);

    let kills = get_repeat_count("CRASH_KILLS", 20);
    while interrupted < kills {
        if rng.u8(..10) == 0 {
            shop.execute_sql(choose_one(rng, &["PRAGMA journal_mode = WAL", "PRAGMA journal_mode = DELETE"]));
        }
        let args = if state == whole { (preview(), &delete[..]).1 } else { &["restore", "O1"] };
        let intents_before = intents();
        let mut child = shop.build_command().args(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_secs_f64(usual.as_secs_f64() * rng.f64()));
        child.kill().unwrap();
        interrupted += u64::from(!child.wait().unwrap().success());

        let listed = shop.run_cli(&["restore"]).assert_success();
        let now = shop.dump_tables();
        assert!(now == whole || (now == deleted && listed.contains("can be restored")), "{listed}");
        assert!(now == state || intents() > intents_before, "a change is not on record");
        state = now;
    }
    if state != whole {
        shop.run_cli(&["restore", "O1"]).assert_success();
    }
    assert_eq!(shop.dump_tables(), whole);
    shop.run_cli(&["audit", "verify"]).assert_success();
}
