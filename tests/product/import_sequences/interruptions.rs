//! A run that is killed, or that runs out of disk space, is applied entirely or not at all.

use std::fs;
use std::process::Stdio;
use std::time::Instant;

use itertools::Itertools;

use super::SHEET_HEADER;
use crate::support::{Shop, get_repeat_count};

const FORMAT_1_DATABASE: &[u8] = include_bytes!("../../fixtures/0.1.0/imported.db");

fn build_export(numbers: std::ops::Range<u32>, status: &str) -> String {
    let build_row = |n: u32| format!("N{n},2025-06-01,{status},,b{}@example.com,P{},Item,1,1000\n", n / 2, n % 20);
    format!("{SHEET_HEADER}\n{}", numbers.map(build_row).join(""))
}

/// Kills `args` at times spread over its duration, each time on a new copy of `database`.
fn assert_atomic_under_kills(shop: &Shop, database: &[u8], args: &[&str], kill_count: u64) {
    let reset_database = || {
        ["shop.db-wal", "shop.db-shm"].iter().for_each(|name| _ = fs::remove_file(shop.get_path(name)));
        fs::write(shop.get_path("shop.db"), database).unwrap();
    };
    let spawn_run =
        || shop.build_command().env("EC_MCP_NOW", "2025-07-01 09:00").args(args).stdout(Stdio::null()).spawn().unwrap();
    reset_database();
    let (before, started) = (shop.dump_tables(), Instant::now());
    assert!(spawn_run().wait().unwrap().success());
    let (mut duration, after) = (started.elapsed(), shop.dump_tables());
    assert!(before != after);
    let (mut killed_count, mut committed_count) = (0, 0);
    while killed_count < kill_count {
        reset_database();
        let mut child = spawn_run();
        // The square root puts more of the kills near the commit.
        std::thread::sleep(duration.mul_f64(fastrand::f64().sqrt()));
        child.kill().unwrap();
        let (is_killed, state) = (!child.wait().unwrap().success(), shop.dump_tables());
        assert!(state == after || (state == before && is_killed), "{args:?} left a partial state");
        let integrity: String = shop.connect().query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
        assert_eq!(integrity, "ok");
        duration = duration.mul_f64(if is_killed { 1.03 } else { 0.9 });
        killed_count += u64::from(is_killed);
        committed_count += u64::from(is_killed && state == after);
    }
    println!("{args:?}: {killed_count} kills, of which {committed_count} came after the commit");
}

/// `IMPORT_KILLS` is the total number of kills.
#[test]
fn a_killed_import_undo_or_migration_leaves_the_state_before_or_after() {
    let (shop, kill_count) = (Shop::new_for_import(), get_repeat_count("IMPORT_KILLS", 9).div_ceil(3));
    let read_database = || fs::read(shop.get_path("shop.db")).unwrap();
    shop.import_export(&build_export(0..300, "pending"), 1, &[]).assert_success();
    let first_database = read_database();
    shop.import_export(&build_export(150..450, "completed"), 2, &[]).assert_success();
    let second_database = read_database();
    shop.write_export("small.csv", build_export(0..2, "completed"), 3);
    assert_atomic_under_kills(&shop, &first_database, &["import", "day2.csv"], kill_count);
    assert_atomic_under_kills(&shop, &second_database, &["import", "--undo"], kill_count);
    assert_atomic_under_kills(&shop, FORMAT_1_DATABASE, &["import", "small.csv"], kill_count);
}

#[test]
#[cfg(target_os = "linux")]
fn the_exit_status_says_whether_an_import_without_disk_space_was_stored() {
    use crate::support::{CommandOutput, assert_contains_all};

    let shop = Shop::new_for_import();
    shop.import_export(&build_export(0..3000, "completed"), 1, &[]).assert_success();
    shop.write_export("next.csv", build_export(3000..3300, "completed"), 2);
    let import_with_size_limit = |max_bytes: u64| {
        let (import, mut shell) = (shop.build_command(), std::process::Command::new("/bin/sh"));
        shell.env_clear().envs(import.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.args(["-c", &format!("trap '' XFSZ; ulimit -f {}; exec \"$0\" import next.csv", max_bytes / 512)]);
        CommandOutput::from(shell.arg(import.get_program()).current_dir(shop.dir.path()).output().unwrap())
    };
    // The -shm file fits, and the -wal file does not.
    assert_contains_all(&import_with_size_limit(40_000).assert_failure(), &["cannot import"]);
    assert!(!shop.has_order("N3000"));

    // The -wal file fits, and the checkpoint cannot extend the database.
    let output = import_with_size_limit(shop.get_path("shop.db").metadata().unwrap().len());
    assert_contains_all(&output.stderr, &["the changes are stored", "-wal"]);
    assert_contains_all(&output.assert_success(), &["Imported into"]);
    assert_eq!(shop.serve().fetch_revenue(serde_json::json!({})), 3_300_000);
}
