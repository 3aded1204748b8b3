//! Exports give the right money, can be imported again, and leave nothing private behind.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::support::exports::{EXPORTS, UNKNOWN, format_grid, get_export_path, read_grid};
use crate::support::{Shop, assert_contains_all, assert_no_personal_data, get_column, wait_until};

fn imported(name: &str) -> Shop {
    let shop = Shop::new_for_import();
    shop.run_cli(&["import", &get_export_path(name)]).assert_success();
    shop
}

fn edited(name: &str, from: &str, to: &str) -> String {
    let text = format_grid(&read_grid(name), b',');
    assert!(text.contains(from), "{from}");
    text.replace(from, to)
}

#[test]
fn every_layout_is_recognised_and_gives_its_totals_however_often_it_is_imported() {
    for (name, expected) in EXPORTS {
        let shop = imported(name);
        assert_eq!(shop.fetch_totals(), expected, "{name}");
        let before = shop.dump_order_data();
        assert_contains_all(
            &shop.run_cli(&["import", &get_export_path(name), &get_export_path(name)]).assert_success(),
            &["Change in revenue: 0 JPY"],
        );
        assert_eq!(shop.dump_order_data(), before, "{name}");
        assert_contains_all(&shop.run_cli(&["check"]).assert_success(), &["Faults\n  none", "completed"]);
        assert!(!String::from_utf8_lossy(&fs::read(shop.get_path("shop.db")).unwrap()).contains("Hidden St"), "{name}");
    }
}

#[test]
fn channels_share_one_database_and_its_customers() {
    let shop = Shop::new_for_import();
    let files = ["rakuten.csv", "amazon.txt", "shopify.csv", "eccube.csv", "woocommerce.csv"].map(get_export_path);
    let summary = shop.run_cli(&[&["import"], &files.each_ref().map(String::as_str)[..]].concat()).assert_success();
    assert_contains_all(
        &summary,
        &["2025-06-13 to 2025-07-01", "11,900", "46,317 JPY", "tax included", "another channel's orders): 1"],
    );
    let mut client = shop.serve();
    let by_channel = client.call("sales_summary", json!({"group_by": "channel", "basis": "completed"}));
    assert_eq!(get_column(&by_channel, "channel"), json!(["shopify", "eccube", "rakuten", "woocommerce", "amazon"]));
    assert_eq!(client.fetch_sql_rows("SELECT count(*) FROM orders WHERE prefecture = '東京都'"), json!([[6]]));

    // Both shops have an order 1001.
    assert_eq!(client.call("get_order", json!({"order_id": "1001"}))["channel"], "eccube");
    assert_eq!(client.call("get_order", json!({"order_id": "woocommerce:1001"}))["total"], 5500);
    let order = client.call("get_order", json!({"order_id": "#1001"}));
    assert_eq!((&order["lines"][0]["amount"], &order["lines"][1]["amount"]), (&json!(2400), &json!(1600)));
    assert_eq!(order["customer"]["customer_id"], "C000001");
    assert_eq!(client.call("search_orders", json!({"customer_id": "C000001"}))["total_count"], 5);
    assert_no_personal_data(&format!("{summary}{order}{}", client.fetch_sql_rows("SELECT * FROM customers")));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&shop.get_path("shop.db").metadata().unwrap()) & 0o77, 0);
}

#[test]
fn thousands_of_buyers_keep_their_orders_across_files_and_runs_with_ids_that_do_not_rank_their_addresses() {
    let shop = Shop::new_for_import();
    let columns = "order_id = 'n'\nordered_at = 'd'\nproduct_id = 'p'\nquantity = 'q'\nunit_price = 'v'\nemail = 'e'";
    fs::write(shop.get_path("mine.toml"), format!("[columns]\n{columns}")).unwrap();
    let buyer = |order: u32| order * 7919 % 4000 + 1;
    let export = |orders: std::ops::Range<u32>, domain: &str| {
        let row = |order| format!("{order},2025-06-01,T,1,{0},b{0:04}@{domain}\n", buyer(order));
        let mut rows: Vec<String> = orders.map(row).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut rows);
        format!("n,d,p,q,v,e\n{}", rows.concat())
    };
    fs::write(shop.get_path("first.csv"), export(1..2500, "example.com")).unwrap();
    shop.run_import(export(2000..3500, "EXAMPLE.com"), &["--layout", "mine.toml", "first.csv"]).assert_success();
    shop.run_import(export(3000..8001, "Example.com"), &["--layout", "mine.toml"]).assert_success();

    let mut client = shop.serve();
    let each = "SELECT customer_id, count(*) n, min(amount) least, max(amount) most FROM orders JOIN customers USING (customer_id) \
                JOIN order_items USING (order_id) GROUP BY 1";
    assert_eq!(
        client.fetch_sql_rows(&format!("SELECT count(*), sum(n = 2 AND least = most) FROM ({each})")),
        json!([[4000, 4000]])
    );
    let rising =
        format!("SELECT sum(rise) FROM (SELECT least > lag(least) OVER (ORDER BY customer_id) rise FROM ({each}))");
    assert!(client.fetch_sql_rows(&rising)[0][0].as_u64().unwrap() < 3000);
}

#[test]
fn an_unfinished_woocommerce_checkout_is_no_sale() {
    let shop = Shop::new_for_import();
    shop.run_import(edited("woocommerce.csv", "processing", "pending"), &[]).assert_success();
    assert_eq!(shop.serve().fetch_revenue(json!({})), 7150);
}

#[test]
fn a_newer_export_updates_orders_and_an_older_one_undoes_nothing() {
    let shop = imported("woocommerce.csv");
    let mut client = shop.serve();
    assert_eq!(client.fetch_revenue(json!({"basis": "completed"})), 7150);
    let newer = edited("woocommerce.csv", "11:00:00,completed", "11:00:00,refunded").replace("processing", "completed");
    shop.run_import(&newer, &["--dry-run"]).assert_success();
    assert_eq!(client.fetch_revenue(json!({"basis": "completed"})), 7150);
    shop.run_import(&newer, &[]).assert_success();
    assert_eq!(client.fetch_revenue(json!({})), 4950 + 3300);
    let older = fs::File::create(shop.get_path("older.csv")).unwrap();
    fs::write(shop.get_path("older.csv"), fs::read(get_export_path("woocommerce.csv")).unwrap()).unwrap();
    older.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(3600)).unwrap();
    assert_contains_all(&shop.run_cli(&["import", "older.csv"]).assert_success(), &["later state of their order): 2"]);
    assert_eq!(client.fetch_revenue(json!({})), 4950 + 3300);

    let other_store = edited("woocommerce.csv", "2025-06-1", "2025-05-1");
    assert_contains_all(&shop.run_import(&other_store, &[]).assert_failure(), &["row 2", "another store", "--channel"]);
    shop.run_import(&other_store, &["--channel", "outlet"]).assert_success();
    assert_eq!(client.fetch_revenue(json!({"channel": "outlet", "basis": "completed"})), 7150);
    // With the leading zeros that a spreadsheet had dropped.
    shop.run_import(newer.replace("\n100", "\n00100"), &[]).assert_success();
    assert_eq!(client.fetch_sql_rows("SELECT count(*) FROM orders"), json!([[8]]));
    // Of two spellings in a channel's first file, the earlier adds the order and the later updates it.
    for (channel, first, second) in [("a", "100", "00100"), ("b", "00100", "100"), ("c", "1 00", "100")] {
        let shop = Shop::new_for_import();
        let [first, second] = [first, second].map(|start| newer.replace("\n100", &format!("\n{start}")));
        shop.run_import(format!("{first}{}", second.split_once('\n').unwrap().1), &["--channel", channel])
            .assert_success();
        let mut client = shop.serve();
        assert_eq!(
            client.fetch_sql_rows(&format!("SELECT count(*) FROM orders WHERE channel = '{channel}'")),
            json!([[4]])
        );
        let id = format!("SELECT min(order_id) FROM orders WHERE channel = '{channel}'");
        assert!(
            client.fetch_sql_rows(&id)[0][0]
                .as_str()
                .unwrap()
                .ends_with(first.lines().nth(1).unwrap().split(',').next().unwrap())
        );
    }
}

#[test]
fn what_is_not_certain_stops_the_import_and_names_row_and_column() {
    for (name, from, to, parts) in [
        ("rakuten.csv", ",700,", ",buyer00012@example.com,", &["row 4", "ステータス", "not a status"][..]),
        ("rakuten.csv", "pot,3000,1", "pot,buyer00012@example.com,1", &["row 3", "単価", "not a number"]),
        ("rakuten.csv", "cup,2000,1", "cup,2000,2", &["row 4", "商品合計金額", "3000", "5000"]),
        ("rakuten.csv", ",100,2025", ",500,2025", &["row 7", "not determined"]),
        ("rakuten.csv", "送料合計", "送料", &["lacks", "送料合計"]),
        ("eccube.csv", "5472,500,1000", "5000,500,1000", &["row 2", "小計"]),
        ("shopify.csv", "JPY,2000", "USD,2000", &["row 4", "Currency", "USD", "--currency"]),
        ("shopify.csv", "1,急須,3000,POT-1,,,,,,,0,", "1,急須,300,POT-1,,,,,,,0,", &["row 2", "Subtotal"]),
        ("base.csv", "A1B2C3D4E5F60002", "1.23457E+15", &["row 5", "注文ID", "spreadsheet"]),
        ("base.csv", "A1B2C3D4E5F60002", "#REF!", &["row 5", "注文ID", "error value"]),
        ("base.csv", "A1B2C3D4E5F60002", "", &["row 5", "注文ID", "blank"]),
        ("base.csv", "2025-06-14 11:00:00", "45822.46", &["row 5", "注文日時", "not a date"]),
        ("base.csv", "1,2000,0,300", "1,2.000,0,300", &["row 5", "--decimal"]),
        ("base.csv", "1,2000,0,300", "1,2,000,0,300,,", &["row 5"]),
        ("base.csv", "湯のみ", "\"湯のみ", &["row 5", "quote"]),
        ("base.csv", "300,500,0", "300,600,0", &["row 3", "送料", "differs"]),
    ] {
        let shop = Shop::new_for_import();
        let error = shop.run_import(edited(name, from, to), &[&get_export_path("amazon.txt")]).assert_failure();
        assert_contains_all(&error, parts);
        assert_no_personal_data(&error);
        assert_eq!(fs::read_dir(shop.dir.path()).unwrap().count(), 1, "something was left behind");
    }

    let shop = Shop::new_for_import();
    assert_contains_all(
        &shop.run_import(edited("rakuten.csv", "cup,2000,1", "cup,2000,2"), &["--skip-bad-orders"]).assert_success(),
        &["for certain): 2", "row 4"],
    );
    assert_eq!(shop.fetch_totals(), [1, 4900, 600, UNKNOWN]);

    // The faults shown are the first in the file, whatever the orders' numbers.
    let mut rows = read_grid("base.csv");
    let order = rows[4].clone();
    rows.truncate(1);
    rows.extend((1..=30).rev().map(|n| [vec![format!("R{n}"), "soon".to_owned()], order[2..].to_vec()].concat()));
    let error = Shop::new_for_import().run_import(format_grid(&rows, b','), &[]).assert_failure();
    assert_contains_all(&error, &["30 of its 30", "imported:\n  row 2:", "row 11:"]);
    assert!(!error.contains("row 12:"), "{error}");
}

#[test]
fn day_and_month_are_never_guessed() {
    let export = "order,date,sku,qty,price\nA,1/6/2025,T,1,100\nB,2/6/2025,T,1,100\n";
    let shop = Shop::new_for_import();
    let columns = "order_id = 'order'\nordered_at = 'date'\nproduct_id = 'sku'\nquantity = 'qty'\nunit_price = 'price'";
    fs::write(shop.get_path("mine.toml"), format!("channel = 'my_shop'\n[columns]\n{columns}")).unwrap();
    for options in [&[][..], &["--layout", "mine.toml"]] {
        assert_contains_all(&shop.run_import(export, options).assert_failure(), &["row 2", "--date-order"]);
    }
    shop.run_import(export, &["--layout", "mine.toml", "--date-order", "dmy"]).assert_success();
    shop.run_import(export.replace("A,1/", "C,13/"), &["--layout", "mine.toml"]).assert_success();
    assert_eq!(shop.serve().fetch_revenue(json!({"period": "2025-06", "channel": "my_shop"})), 300);
    // With no header, the first row is a customer's, and is not printed.
    assert_no_personal_data(&shop.run_import("A,佐藤 葵,buyer00012@example.com,Tea,100\n", &[]).assert_failure());
}

#[test]
fn it_writes_into_no_database_but_its_own_and_keeps_to_one_currency() {
    let foreign = Shop::new_small();
    let before = fs::read(foreign.get_path("shop.db")).unwrap();
    assert_contains_all(
        &foreign.run_cli(&["import", &get_export_path("base.csv")]).assert_failure(),
        &["did not create"],
    );
    assert_eq!(fs::read(foreign.get_path("shop.db")).unwrap(), before);
    assert_contains_all(
        &Shop::new_demo().run_cli(&["import", &get_export_path("base.csv")]).assert_failure(),
        &["--db"],
    );

    let shop = imported("base.csv");
    assert_contains_all(
        &shop.run_cli(&["--read-only", "import", &get_export_path("base.csv")]).assert_failure(),
        &["MCP_READ_ONLY"],
    );
    shop.configure("[shop]\ncurrency = 'USD'");
    assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &["imported with currency = \"JPY\""]);
    assert_contains_all(
        &shop.run_cli(&["import", &get_export_path("base.csv")]).assert_failure(),
        &["imported with currency"],
    );
    shop.configure("");
    shop.execute_sql("PRAGMA user_version = 3");
    assert_contains_all(&shop.run_cli(&["import", &get_export_path("base.csv")]).assert_failure(), &["later version"]);
}

#[test]
fn a_killed_import_is_all_or_nothing_and_a_server_goes_on() {
    let shop = imported("base.csv");
    let (mut client, mut rows) = (shop.serve(), read_grid("base.csv"));
    shop.configure("");
    let order = rows[4].clone();
    let mut usual = std::time::Duration::ZERO;
    for round in 0..8 {
        rows.truncate(1);
        rows.extend((0..3000).map(|n| [vec![format!("R{round}-{n}")], order[1..].to_vec()].concat()));
        fs::write(shop.get_path("export"), format_grid(&rows, b',')).unwrap();
        let (before, started) = (client.fetch_revenue(json!({})).as_i64().unwrap(), std::time::Instant::now());
        let mut import = shop.build_command().args(["import", "export"]).stdout(Stdio::null()).spawn().unwrap();
        if round > 0 {
            std::thread::sleep(usual * (round + 1) / 8);
            import.kill().unwrap();
        }
        import.wait().unwrap();
        usual = if round == 0 { started.elapsed() } else { usual };
        let gained = client.fetch_revenue(json!({})).as_i64().unwrap() - before;
        assert!(gained == 6_000_000 || (gained == 0 && round > 0), "{gained}");
    }
}

#[test]
fn the_draft_of_a_killed_first_import_is_removed_by_the_next_and_another_databases_is_not() {
    let shop = Shop::new_for_import();
    let drafts = || {
        let names =
            fs::read_dir(shop.get_path("")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name.contains("importing")).collect::<Vec<_>>()
    };
    fs::copy(get_export_path("base.csv"), shop.get_path("a")).unwrap();
    for (earlier, db) in ["shop.db", "other.db"].into_iter().enumerate() {
        let mut import = shop.build_command().args(["--db", db, "import"]).args(["a"; 10_000]).spawn().unwrap();
        wait_until("it has begun", || drafts().len() > earlier);
        import.kill().unwrap();
        import.wait().unwrap();
    }
    shop.run_cli(&["import", "--dry-run", "a"]).assert_success();
    assert_eq!(drafts().len(), 2);
    shop.run_cli(&["import", "a"]).assert_success();
    assert!(matches!(&drafts()[..], [only] if only.starts_with(".other.db.")), "{:?}", drafts());
}

#[test]
fn oversized_and_foreign_files_are_refused() {
    let shop = Shop::new_for_import();
    assert_contains_all(
        &shop.run_import(edited("base.csv", "湯のみ", &"x".repeat(2 << 20)), &[]).assert_failure(),
        &["row 5", "1 MiB"],
    );
    assert_contains_all(&shop.run_import("", &[]).assert_failure(), &["empty"]);
    assert_contains_all(&shop.run_import(b"\xD0\xCF\x11\xE0 and so on", &[]).assert_failure(), &[".xls"]);
    assert_contains_all(&shop.run_import(b"PK\x03\x04 and so on", &[]).assert_failure(), &["ZIP"]);
    assert_contains_all(&shop.run_import([0_u8, 159, 146, 150].repeat(999), &[]).assert_failure(), &["no header"]);

    let mut bomb = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    bomb.start_file("xl/sharedStrings.xml", zip::write::SimpleFileOptions::default()).unwrap();
    let mut bytes = bomb.finish().unwrap().into_inner();
    let stated_size = bytes.windows(4).position(|window| window == b"PK\x01\x02").unwrap() + 24;
    bytes[stated_size..][..4].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    assert_contains_all(&shop.run_import(bytes, &[]).assert_failure(), &["unpacks to more"]);
}
