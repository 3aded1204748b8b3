//! Starting up, and the commands `call`, `demo` and `check`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{CommandOutput, Shop, assert_contains_all, get_column};

#[test]
fn with_no_settings_the_demo_shop_answers_and_keeps_up_with_the_calendar() {
    let shop = Shop::new_demo();
    fs::create_dir(shop.get_path("home")).unwrap();
    shop.run_cli(&["demo", "--out", "home/demo.db", "--orders", "50", "--until", "2020-01-31"]).assert_success();
    let answer = shop.serve().call("sales_summary", json!({"period": "last_month", "group_by": "channel"}));
    let mut channels: Vec<String> = serde_json::from_value(get_column(&answer, "channel")).unwrap();
    channels.sort();
    assert_eq!(
        json!([answer["demo"], channels]),
        json!([true, ["marketplace_a", "marketplace_b", "marketplace_c", "own_store"]])
    );
    assert_contains_all(&shop.run_cli(&["check"]).assert_success(), &["fictional", "Faults\n  none"]);
}

#[test]
fn demo_is_the_same_for_the_same_arguments_and_never_overwrites() {
    let shop = Shop::new_demo();
    let make =
        |name, seed| shop.run_cli(&["demo", "--out", name, "--orders", "300", "--seed", seed, "--until", "2025/6/30"]);
    let [a, b, c] = [("a.db", "5"), ("b.db", "5"), ("c.db", "6")]
        .map(|(name, seed)| (make(name, seed).assert_success(), fs::read(shop.get_path(name)).unwrap()).1);
    assert!(a == b && a != c);
    assert_contains_all(&make("a.db", "6").assert_failure(), &["a.db", "already exists"]);
    let found: Value = serde_json::from_str(
        &shop.run_cli(&["--db", "a.db", "call", "search_orders", r#"{"sort": "oldest"}"#, "--json"]).assert_success(),
    )
    .unwrap();
    assert_eq!(json!([found["total_count"], found["rows"][0][0]]), json!([300, "ORD-10001"]));
}

#[test]
fn a_named_database_that_cannot_be_served_stops_the_start() {
    let shop = Shop::from_sql("CREATE TABLE orders (order_id)");
    fs::write(shop.get_path("notes.txt"), "not a database, though long enough to have a header").unwrap();
    let whole = fs::read(Shop::new_small().get_path("shop.db")).unwrap();
    fs::write(shop.get_path("cut.db"), &whole[..5000]).unwrap();
    for (file, cause) in [
        ("typo.db", "does not exist"),
        ("notes.txt", "not a SQLite database"),
        ("cut.db", "corrupt"),
        ("shop.db", "ordered_at"),
    ] {
        assert_contains_all(&shop.run_cli(&["--db", file]).assert_failure(), &[file, cause]);
    }
    assert!(!shop.get_path("typo.db").exists() && !shop.get_path("home/demo.db").exists());
}

#[test]
fn a_path_may_hold_characters_that_mean_something_in_a_uri() {
    let shop = Shop::new_small();
    fs::rename(shop.get_path("shop.db"), shop.get_path("店 #1%41.db")).unwrap();
    assert_contains_all(&shop.run_cli(&["--db", "店 #1%41.db", "call", "sales_summary"]).assert_success(), &["10,000"]);
}

#[test]
fn a_leading_tilde_is_the_home_directory() {
    let shop = Shop::new_small();
    let args = ["--db", "~/shop.db", "--audit-log", "~/other.jsonl", "call", "sales_summary"];
    assert_contains_all(
        &CommandOutput::from(
            shop.build_command().env("HOME", shop.get_path("")).current_dir("/").args(args).output().unwrap(),
        )
        .assert_success(),
        &["10,000"],
    );
    assert!(shop.get_path("other.jsonl").exists());
}

#[test]
fn a_bad_config_names_the_file_and_the_cause() {
    let shop = Shop::new_small();
    for (text, cause) in [
        ("[shop]\ntimezon = 'UTC'", "nearest known key is `timezone`"),
        ("[limit]", "nearest known key is `limits`"),
        ("[shop]\ntimezone = 'Tokyo'", "not a time zone"),
        ("[shop]\ncurrency = 'YEN'", "ISO 4217"),
        ("[shop]\nfiscal_year_start = 13", "1 to 12"),
        ("[limits]\nsql_seconds = -1", "above 0"),
        ("[shop", "line 1"),
    ] {
        shop.write_home_file("config.toml", text);
        assert_contains_all(&shop.run_cli(&[]).assert_failure(), &["config.toml", cause]);
    }
    shop.write_home_file("config.toml", "[tables]\norders = 'SELECT \"OrderId\" AS order_id, ordered_at FROM orders'");
    assert_contains_all(&shop.run_cli(&[]).assert_failure(), &["orders", "OrderId"]);
    assert_contains_all(&shop.run_cli(&["--config", "gone.toml"]).assert_failure(), &["gone.toml"]);
}

#[test]
fn flags_beat_variables_and_the_working_directory_is_ignored() {
    let shop = Shop::new_small();
    fs::write(shop.get_path("config.toml"), "broken").unwrap();
    let ran = CommandOutput::from(
        shop.build_command()
            .env("EC_MCP_DB", "gone.db")
            .env("EC_MCP_CONFIG", "")
            .args(["check", "--db", "shop.db"])
            .output()
            .unwrap(),
    );
    assert_contains_all(&ran.assert_success(), &["Fit to serve"]);
}

#[test]
fn call_prints_a_table_with_no_control_characters() {
    let shop = Shop::new_small();
    shop.execute_sql("UPDATE products SET product_name = char(27) || '[2J急須' || char(155) WHERE product_id = 'P2'");
    let [table, json] = [&["call", "top_products"][..], &["call", "top_products", "--json"]]
        .map(|args| shop.run_cli(args).assert_success());
    assert_contains_all(&table, &["急須", "5,500"]);
    assert!(!(table + &json).contains(['\u{1b}', '\u{9b}']));
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["rows"][0][1], "\u{1b}[2J急須\u{9b}");
}

#[test]
fn check_shows_what_is_seen_what_is_not_and_what_looks_wrong() {
    let shop = Shop::new_small();
    shop.execute_sql("UPDATE orders SET customer_id = 'taro.y@example.com' WHERE order_id = 'O2'; INSERT INTO order_items VALUES ('L9', 'LOST', 'P1', 1, 1, NULL)");
    let report = shop.run_cli(&["check"]).assert_success();
    let parts = [
        "customers: customer_id, prefecture, signed_up_on\n",
        "name, email, phone",
        "customers.address",
        "shipments",
        "LOST",
        "GONE",
        "9,000",
    ];
    assert_contains_all(&report, &parts);
    assert_contains_all(&report, &["orders.customer_id is visible to the model and seems to hold e-mail"]);
    assert!(!report.contains("taro.y@"));
}

#[test]
#[cfg(not(feature = "postgres"))]
fn a_binary_without_an_engine_says_how_to_get_it() {
    assert_contains_all(
        &Shop::new_demo().run_cli(&["--db", "postgres://localhost/shop"]).assert_failure(),
        &["--features postgres"],
    );
}

#[test]
fn call_lines_up_wide_characters_and_gives_csv_with_no_formula() {
    let shop = Shop::new_small();
    shop.execute_sql("UPDATE products SET product_name = iif(product_id = 'P1', '＝煎茶', '=HYPERLINK(\"x\"), ' || char(27)); UPDATE order_items SET amount = -500 WHERE order_id = 'O3'");
    let table = shop.run_cli(&["call", "top_products"]).assert_success();
    assert_contains_all(&table, &["5,500", "████████████", "░"]);
    let width = |line: &str| line.chars().map(|c| if c > '\u{3000}' { 2 } else { 1 }).sum::<usize>();
    let widths: std::collections::BTreeSet<_> = table.lines().filter(|line| line.starts_with('│')).map(width).collect();
    assert_eq!(widths.len(), 1, "{table}");

    let ran = shop.run_cli(&["call", "top_products", "--csv"]);
    assert_contains_all(&ran.stderr, &["Not in revenue"]);
    assert_eq!(
        ran.assert_success(),
        "\u{feff}product_id,product_name,category,quantity,revenue,share,cumulative_share,abc_class\r\n\
         P2,\"'=HYPERLINK(\"\"x\"\"), \\u{1b}\",Kitchen,2,5500,68.8,68.8,A\r\n\
         P1,'＝煎茶,Drinks,3,3000,37.5,106.3,A\r\nGONE,,,3,-500,-6.3,100.0,C\r\n"
    );
    assert_contains_all(
        &shop.run_cli(&["call", "period_report", r#"{"period": "2025-06"}"#, "--csv"]).assert_success(),
        &["totals\r\norders,", "products\r\nproduct_id,"],
    );
}
