//! The log can be searched, verified and rotated, under any number of servers.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Shop, assert_contains_all};

fn with_calls(count: usize) -> Shop {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    (0..count).for_each(|_| drop(client.call("get_order", json!({"order_id": "O1"}))));
    shop
}

fn found(shop: &Shop, filters: &[&str]) -> Vec<String> {
    let lines = shop.run_cli(&[&["audit", "--json"], filters].concat()).assert_success();
    let line = |line: Value| format!("{} {}", line["tool"].as_str().unwrap(), line["outcome"].as_str().unwrap());
    lines.lines().map(|text| line(serde_json::from_str(text).unwrap())).collect()
}

#[test]
fn it_answers_who_asked_what_and_gives_an_orders_history() {
    let shop = Shop::new_small().with_write_tools();
    let mut client = shop.serve();
    client.call("get_order", json!({"order_id": "O2"}));
    client.fetch_sql_rows("SELECT 1 FROM orders WHERE order_id = 'O1'");
    client.delete_order("o1").unwrap();
    shop.configure("[audit]\nuser = 'accounts'");
    shop.run_cli(&["restore", "O1"]).assert_success();
    shop.run_cli(&["call", "nothing\u{1b}[2J"]).assert_failure();

    let history = [
        "run_sql ok",
        "delete_order confirmation_required",
        "delete_order intent",
        "delete_order ok",
        "restore intent",
        "restore ok",
    ];
    assert_eq!(found(&shop, &["--order", "O1"]), history);
    assert_eq!(found(&shop, &["--user", "accounts", "--outcome", "ok"]), ["restore ok"]);
    assert_eq!(found(&shop, &["--tool", "get_order", "--since", "yesterday"]), ["get_order ok"]);
    assert_eq!(found(&shop, &["--outcome", "refused"]).len(), 2);
    assert_eq!(found(&shop, &["--last", "3"]).len(), 3);
    assert!(found(&shop, &["--until", "2025-06-01 09:00"]).is_empty() && found(&shop, &["--since", "2199"]).is_empty());
    assert_contains_all(&shop.run_cli(&["audit", "--since", "soon"]).assert_failure(), &["not a time"]);
    assert!(!shop.run_cli(&["audit"]).assert_success().contains('\u{1b}'));

    let lines = shop.read_audit_entries();
    assert_eq!((&lines[4]["intent"], &lines[4]["order_id"]), (&lines[3]["hash"], &json!("O1")));
}

#[test]
fn verify_names_the_first_bad_line() {
    let shop = with_calls(5);
    let (text, head) = (shop.read_audit_text(), shop.read_audit_entries()[4]["hash"].as_str().unwrap().to_owned());
    assert_contains_all(&shop.run_cli(&["audit", "verify", "--head", &head]).assert_success(), &["5 lines", &head]);
    let line = |number: usize| text.lines().nth(number - 1).unwrap().to_owned();
    for (lines, bad) in [
        (vec![line(1), line(2).replace("O1", "O2"), line(3)], 2),
        (vec![line(1), line(2), line(3).replace("O1", "O2")], 3),
        (vec![line(1), line(3), line(4)], 2),
        (vec![line(2), line(3)], 1),
        (vec![line(1), line(3), line(2), line(4)], 2),
        (vec![line(1), line(2), line(2)], 3),
        (vec![line(1), line(2)[..40].to_owned(), line(3)], 2),
        (vec![line(1), "{}".to_owned(), line(2)], 2),
    ] {
        shop.write_home_file("audit.jsonl", &(lines.join("\n") + "\n"));
        assert_contains_all(&shop.run_cli(&["audit", "verify"]).assert_failure(), &[&format!("line {bad} is bad")]);
    }
    // Only a head that was kept elsewhere shows that the end is gone.
    shop.write_home_file("audit.jsonl", &(line(1) + "\n"));
    shop.run_cli(&["audit", "verify"]).assert_success();
    assert_contains_all(&shop.run_cli(&["audit", "verify", "--head", &head]).assert_failure(), &["cut short"]);
}

#[test]
fn a_torn_line_neither_blocks_the_server_nor_hides_tampering() {
    let shop = with_calls(3);
    let text = shop.read_audit_text();
    for lost in [1, 2, 70, 200] {
        shop.write_home_file("audit.jsonl", &text[..text.len() - lost]);
        shop.run_cli(&["audit", "verify"]).assert_success();
        (0..2).for_each(|_| drop(shop.run_cli(&["call", "describe_schema"]).assert_success()));
        assert_eq!(shop.run_cli(&["audit", "verify"]).assert_success().contains("crash: line 3"), lost > 1);
        let lines = shop.read_audit_text().lines().map(String::from).collect_vec();
        for removed in [1, 2, 3] {
            let kept = lines.iter().enumerate().filter(|(at, _)| *at != removed).map(|(_, line)| format!("{line}\n"));
            shop.write_home_file("audit.jsonl", &kept.collect::<String>());
            shop.run_cli(&["audit", "verify"]).assert_failure();
        }
    }
}

#[test]
fn eight_servers_and_ten_thousand_calls_leave_as_many_lines() {
    let shop = with_calls(0);
    call_from_eight_servers(&shop, 1250, || ());
    assert_eq!(shop.read_audit_entries().len(), 10_000);
    assert_contains_all(&shop.run_cli(&["audit", "verify"]).assert_success(), &["intact, 10000 lines"]);
}

#[test]
fn rotating_under_running_servers_loses_nothing() {
    let shop = with_calls(1);
    call_from_eight_servers(&shop, 100, || {
        (0..3).for_each(|_| drop(shop.run_cli(&["audit", "rotate"]).assert_success()))
    });
    assert_eq!(found(&shop, &["--tool", "get_order"]).len(), 801);
    assert_eq!(shop.run_cli(&["audit", "verify"]).assert_success().matches("intact").count(), 4);

    let files = std::fs::read_dir(shop.get_path("home")).unwrap().map(|entry| entry.unwrap().path());
    let archives = files.filter(|file| file.to_string_lossy().contains(".until-")).sorted().collect_vec();
    std::fs::remove_file(&archives[1]).unwrap();
    assert_contains_all(&shop.run_cli(&["audit", "verify"]).assert_failure(), &["does not follow"]);
    std::fs::remove_file(&archives[0]).unwrap();
    assert_contains_all(&shop.run_cli(&["audit", "verify"]).assert_success(), &["is not here"]);
}

fn call_from_eight_servers(shop: &Shop, calls: usize, meanwhile: impl FnOnce()) {
    std::thread::scope(|scope| {
        for _ in 0..8 {
            let mut client = shop.serve();
            scope.spawn(move || (0..calls).for_each(|_| drop(client.call("get_order", json!({"order_id": "O2"})))));
        }
        meanwhile();
    });
}
