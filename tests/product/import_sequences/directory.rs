//! `--db DIRECTORY`.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};

use super::coverage::DOLLAR_EXPORT;
use super::{SHEET_HEADER, build_daily_sheet, build_june_range, build_sheet};
use crate::support::{Client, PERSONAL_VALUES, ProtocolVersion, Shop, assert_contains_all, assert_no_personal_data};

const CHANNELS_QUERY: &str = "SELECT channel, count(*) FROM orders GROUP BY 1 ORDER BY 1";

impl Shop {
    /// Serves the empty directory `exports`.
    pub(super) fn for_directory() -> Self {
        let mut shop = Self::new_demo();
        shop.db = Some(shop.get_path("exports"));
        fs::create_dir(shop.get_path("exports")).unwrap();
        shop.configure("");
        shop
    }
}

fn fetch_schema_text(client: &mut Client) -> String {
    client.call("describe_schema", json!({})).to_string()
}

/// Returns the path, size and modification time of `path` and of everything under it.
fn list_entries(path: &Path) -> Vec<String> {
    let metadata = path.metadata().unwrap();
    let children = fs::read_dir(path).into_iter().flatten().flat_map(|entry| list_entries(&entry.unwrap().path()));
    children.chain([format!("{path:?} {} {:?}", metadata.len(), metadata.modified())]).sorted().collect()
}

#[test]
fn added_replaced_and_removed_files_take_effect_before_the_next_answer() {
    let shop = Shop::for_directory();
    let mut client = shop.serve_at("2025-06-15 09:00");
    let mut assert_revenue = |expected: i64| {
        assert_eq!(client.fetch_revenue(json!({})), expected);
        assert_eq!(client.fetch_sql_rows("SELECT sum(amount) FROM order_items"), json!([[expected]]));
    };
    shop.write_export("exports/first.csv", build_daily_sheet("W", 1..=7), 1);
    assert_revenue(14_000);
    shop.write_export("exports/second.csv", build_daily_sheet("W", 7..=14).replace("1000", "2000"), 2);
    assert_revenue(12_000 + 32_000);
    shop.write_export("exports/second.csv", build_daily_sheet("W", 7..=14).replace("1000", "3000"), 3);
    assert_revenue(12_000 + 48_000);
    fs::remove_file(shop.get_path("exports/second.csv")).unwrap();
    assert_revenue(14_000);

    let summary = client.call("sales_summary", build_june_range(8, 14));
    assert_eq!(
        summary["missing_data"],
        json!([{"channel": "shop", "date_from": "2025-06-08", "date_to": "2025-06-14"}])
    );
    assert_eq!(summary["totals"]["revenue"], Value::Null);
    assert_contains_all(&fetch_schema_text(&mut client), &["second.csv was removed or overwritten"]);

    shop.write_export("exports/first.csv", build_daily_sheet("W", 7..=14), 4);
    let schema = fetch_schema_text(&mut client);
    assert!(schema.contains("first.csv was removed or overwritten") && !schema.contains("second.csv"), "{schema}");
}

#[test]
fn incomplete_and_unrelated_files_never_stop_the_server() {
    let shop = Shop::for_directory();
    shop.write_export("exports/first.csv", build_daily_sheet("W", 1..=7), 1);
    for (name, content) in [
        ("~$orders.xlsx", &b"\x05owner"[..]),
        (".~lock.first.csv#", b"owner,host"),
        ("orders.csv.crdownload", SHEET_HEADER.as_bytes()),
        ("manual.pdf", b"%PDF-1.7"),
        ("notes.txt", b"Download the orders every Monday.\n"),
        ("binary.txt", b"\x00\xff\xfe\x01\x80"),
        ("stock.csv", b"sku,product name,quantity\nTEA,Tea,40\n"),
        ("empty.csv", b""),
    ] {
        shop.write_export(&format!("exports/{name}"), content, 2);
    }
    let mut client = shop.serve();
    assert_eq!(client.fetch_revenue(json!({})), 14_000);
    let schema = fetch_schema_text(&mut client);
    assert!(!schema.contains("could not be read"), "{schema}");

    shop.write_export("exports/partial.xlsx", b"PK\x03\x04\x14\x00", 2);
    shop.write_export("exports/1/2/3/4/5/6/7/deep.csv", build_daily_sheet("D", 1..=7), 2);
    shop.write_export("exports/expenses.csv", "Date,Description,Amount\n2025-06-01,Rent,90000\n", 2);
    assert_contains_all(&fetch_schema_text(&mut client), &["partial.xlsx", "1/2/3/4/5/6", "expenses.csv"]);
    let export = build_daily_sheet("W", 8..=9);
    for length in (0..export.len()).step_by(11) {
        shop.write_export("exports/second.csv", &export[..length], 3);
        assert_eq!(client.fetch_revenue(build_june_range(1, 7)), 14_000, "{length}");
    }
    shop.write_export("exports/second.csv", &export, 3);
    assert_eq!(client.fetch_revenue(json!({})), 18_000);
    let schema = fetch_schema_text(&mut client);
    assert!(!schema.contains("second.csv"), "{schema}");
}

#[test]
fn an_unreadable_export_is_named_and_none_of_its_cells_is_quoted() {
    let shop = Shop::for_directory();
    shop.write_export("exports/web/good.csv", build_daily_sheet("W", 1..=7), 1);
    shop.write_export("exports/mall/good.csv", build_daily_sheet("M", 1..=7), 1);
    let mut client = shop.serve();
    for (index, value) in (0..9).cartesian_product(PERSONAL_VALUES) {
        // Each cell in turn holds a personal value, in a row whose quantity or price is invalid too.
        let mut cells = ["X1", "2025-06-08", "completed", "7", "", "TEA", "Tea", "many", "much"];
        cells[index] = value;
        shop.write_export("exports/mall/bad.csv", build_sheet(&[&cells.join(",")]), index as u64);
        let schema = fetch_schema_text(&mut client);
        assert_contains_all(&schema, &["mall/bad.csv", "could not be read"]);
        assert_no_personal_data(&schema);
    }
    assert_contains_all(&client.call("sales_summary", json!({})).to_string(), &["mall/bad.csv"]);
    assert!(!client.call("sales_summary", json!({"channel": "web"})).to_string().contains("bad.csv"));
    fs::remove_file(shop.get_path("exports/mall/bad.csv")).unwrap();
    assert!(!client.call("sales_summary", json!({})).to_string().contains("bad.csv"));
}

#[test]
fn a_subdirectory_is_a_channel_unless_it_is_a_date_or_an_archive() {
    let shop = Shop::for_directory();
    for (directory, prefix) in [("2025-06", "A"), ("Backup/June", "B"), ("楽天/2025年6月", "C"), ("FY2025 Q1/web", "D")]
    {
        shop.write_export(&format!("exports/{directory}/orders.csv"), build_daily_sheet(prefix, 1..=1), 1);
    }
    let mut client = shop.serve();
    assert_eq!(client.fetch_sql_rows(CHANNELS_QUERY), json!([["shop", 4], ["web", 2], ["楽天", 2]]));
    fs::rename(shop.get_path("exports/楽天"), shop.get_path("exports/mall")).unwrap();
    assert_eq!(client.fetch_sql_rows(CHANNELS_QUERY), json!([["mall", 2], ["shop", 4], ["web", 2]]));
    assert!(!fetch_schema_text(&mut client).contains("was removed"));
}

#[test]
fn products_csv_is_the_master() {
    let shop = Shop::for_directory();
    shop.write_export("exports/orders.csv", build_daily_sheet("W", 1..=1), 1);
    assert_contains_all(
        &shop.run_cli(&["import", "--products-template", "template.csv"]).assert_success(),
        &["Wrote 1 product to"],
    );
    let (mut client, query) =
        (shop.serve(), "SELECT DISTINCT product_id, product_name FROM order_items JOIN products USING (product_id)");
    for name in ["Sencha", "Green tea"] {
        shop.write_export("exports/products.csv", format!("product_id,product_name,aliases\nT1,{name},TEA\n"), 2);
        assert_eq!(client.fetch_sql_rows(query), json!([["T1", name]]));
    }
    fs::remove_file(shop.get_path("exports/products.csv")).unwrap();
    assert_eq!(client.fetch_sql_rows(query), json!([["TEA", "Tea"]]));
}

#[test]
fn an_empty_directory_takes_the_currency_of_its_first_files() {
    let shop = Shop::for_directory();
    let mut client = shop.serve();
    assert_eq!(client.fetch_sql_rows("SELECT count(*) FROM orders"), json!([[0]]));
    client.call("sales_summary", json!({}));
    shop.write_export("exports/sheet.csv", build_sheet(&["1,2025-06-30,completed,,,TEA,Tea,1,0.25"]), 1);
    assert_contains_all(&fetch_schema_text(&mut client), &["sheet.csv", "config file"]);

    shop.write_export("exports/shopify.csv", DOLLAR_EXPORT, 2);
    for client in [&mut client, &mut shop.serve()] {
        assert_eq!(client.fetch_sql_rows("SELECT sum(amount) FROM order_items"), json!([[12.75]]));
        let summary = client.call("sales_summary", build_june_range(30, 30));
        assert_eq!(json!([summary["currency"], summary["totals"]["revenue"]]), json!(["USD", 12.75]));
    }
}

#[test]
fn the_directory_is_only_read_and_is_served_in_read_only_mode() {
    let shop = Shop::for_directory().with_write_tools();
    shop.write_export("exports/web/orders.csv", build_daily_sheet("W", 1..=7), 1);
    let expected = list_entries(&shop.get_path("exports"));
    let mut command = shop.build_command();
    command.env("MCP_READ_ONLY", "1");
    assert_eq!(Client::start(command, ProtocolVersion::Legacy, json!({})).fetch_revenue(json!({})), 14_000);
    assert!(!shop.serve().list_tool_names().contains(&"delete_order".to_owned()));
    assert_contains_all(&shop.run_cli(&["import", "--undo"]).assert_failure(), &["names a directory"]);
    assert_contains_all(&shop.run_cli(&["import", "--list"]).assert_success(), &["web/orders.csv"]);
    shop.run_cli(&["check"]).assert_success();
    assert_eq!(list_entries(&shop.get_path("exports")), expected);
}

#[test]
fn servers_with_one_home_or_their_own_agree() {
    let shop = Shop::for_directory();
    let other_home = Shop::from_database(shop.get_path("exports"));
    let mut clients = [shop.serve(), shop.serve(), other_home.serve()];
    for day in 1..=6 {
        shop.write_export(&format!("exports/{}.csv", day % 3), build_daily_sheet("W", day..=day + 1), day.into());
        let ids = clients.each_mut().map(|client| client.send_call("sales_summary", json!({})));
        for (client, id) in clients.iter_mut().zip(ids) {
            let summary = Client::parse_tool_result(client.receive_response(id)["result"].take()).unwrap();
            assert_eq!(summary["totals"]["revenue"], (day.min(3) + 1) * 2000);
        }
    }
}

#[test]
fn revenue_is_null_while_the_only_file_is_an_unfinished_download() {
    let shop = Shop::for_directory();
    let (mut client, export) = (shop.serve_at("2025-06-08 09:00"), build_daily_sheet("W", 1..=7));
    for length in [0, 5, 25, SHEET_HEADER.len() + 1, SHEET_HEADER.len() + 12] {
        shop.write_export("exports/orders.csv", &export, 1);
        assert_eq!(client.fetch_revenue(json!({})), 14_000);
        shop.write_export("exports/orders.csv", &export[..length], 2);
        for args in [json!({}), build_june_range(1, 7), json!({"period": "last_month"})] {
            let summary = client.call("sales_summary", args);
            assert_eq!(summary["totals"]["revenue"], Value::Null, "{length} {summary}");
            assert_contains_all(&summary["notes"].to_string(), &["orders.csv"]);
        }
    }
}

#[test]
fn the_exports_setting_names_a_directory_in_place_of_a_database() {
    let mut shop = Shop::for_directory();
    shop.write_export("exports/orders.csv", build_daily_sheet("W", 1..=7), 1);
    assert_contains_all(&shop.run_cli(&["check", "--exports", "exports"]).assert_failure(), &["clear one"]);
    shop.db = None;
    assert_contains_all(&shop.run_cli(&["check", "--exports", "gone"]).assert_failure(), &["not a directory"]);
    let mut command = shop.build_command();
    command.env("EC_MCP_DB", "").env("EC_MCP_EXPORTS", shop.get_path("exports"));
    assert_eq!(Client::start(command, ProtocolVersion::Legacy, json!({})).fetch_revenue(json!({})), 14_000);
}

#[test]
fn the_private_databases_of_earlier_versions_are_deleted() {
    let shop = Shop::for_directory();
    for name in ["0.0.9", "999.0.0", "notes"] {
        shop.write_export(&format!("own-home/directories/{name}/0123456789abcdef.db"), "customers", 1);
    }
    shop.write_export("exports/orders.csv", build_daily_sheet("W", 1..=7), 1);
    shop.run_cli(&["check", "--home", "own-home"]).assert_success();
    let names = fs::read_dir(shop.get_path("own-home/directories")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.sorted().collect_vec(), [env!("CARGO_PKG_VERSION"), "999.0.0", "notes"]);
}

#[test]
fn a_problem_gives_a_step_that_works_in_a_directory() {
    let header = "Order ID,Date,Item,Qty,Price";
    for (content, parts) in [
        (format!("{header}\n1,2025-06-13,Tea,1,$1.50\n"), ["which currency", "config file"]),
        (format!("{header}\n1,6/7/2025,Tea,1,500\n"), ["which part is the day", "year first"]),
        (format!("{header}\n1,2025-06-13,Tea,1,500\n1,2025-06-14,Pot,1,900\n"), ["earlier row", "subdirectory"]),
        ("Order ID,Item,Qty\n1,Tea,2\n".to_owned(), ["ordered_at", "If another file has"]),
        ("Order ID,Booked,Item,Qty,Price\n1,2025-06-13,Tea,1,500\n".to_owned(), ["Booked", "Order Date"]),
        (
            format!(
                "{header},Discount\n1,2025-06-13,Tea,1,500,5\n2,2025-06-13,Tea,1,500,10\n3,2025-06-13,Tea,1,500,20\n"
            ),
            ["amount or a rate", "Discount Rate"],
        ),
    ] {
        let shop = Shop::for_directory();
        shop.write_export("exports/orders.csv", &content, 1);
        let notes = shop.serve().call("describe_schema", json!({}))["notes"].to_string();
        assert_contains_all(&notes, &parts);
        assert!(!notes.contains("--"), "{notes}");
    }
}

#[test]
fn check_lists_the_orders_that_were_set_aside() {
    let shop = Shop::for_directory();
    let rows = "X1,2025-06-05,completed,,,TEA,Tea,many,500\nW1-1,2025-06-02,completed,,,TEA,Tea,1,500\n";
    shop.write_export("exports/orders.csv", build_daily_sheet("W", 1..=7) + rows, 1);
    let output = shop.run_cli(&["check"]).assert_success();
    assert_contains_all(
        &output,
        &["orders.csv: order \"X1\", row 16: column \"quantity\"", "\"W1-1\", row 17", "subdirectory"],
    );
    assert!(!output.contains("--channel"), "{output}");
    shop.write_export("exports/orders.csv", build_daily_sheet("W", 1..=7), 2);
    assert!(!shop.run_cli(&["check"]).assert_success().contains("set aside"));
}

#[test]
fn a_table_with_unknown_headers_is_named_if_it_looks_like_orders() {
    let shop = Shop::for_directory();
    shop.write_export("exports/first.csv", build_daily_sheet("W", 1..=7), 1);
    shop.write_export("exports/members.csv", "Customer ID,Email,Joined\n7,aoi@example.com,2025-01-05\n", 1);
    let mut client = shop.serve();
    for (index, content) in [
        "Beleg;Tag;Kunde;Betrag\nA1;13.06.2025;Aoi Sato;1200,50\n",
        "Ref,Booked,Item,Amount\nA1,2025-06-13,Tea,1200\n",
        "A1,2025-06-13,Aoi Sato,1200\nA2,2025-06-14,Aoi Sato,900\n",
    ]
    .into_iter()
    .enumerate()
    {
        shop.write_export("exports/unknown.csv", content, index as u64);
        for text in [fetch_schema_text(&mut client), client.call("sales_summary", json!({})).to_string()] {
            assert_contains_all(&text, &["unknown.csv", "could not be read"]);
            assert!(!text.contains("members.csv") && !text.contains("Aoi"), "{text}");
        }
    }
}

#[test]
fn separate_files_of_orders_lines_and_products_are_joined_within_a_channel() {
    let shop = Shop::for_directory();
    let mut client = shop.serve();
    let query =
        "SELECT channel, status, sum(amount) FROM orders JOIN order_items USING (order_id) GROUP BY 1, 2 ORDER BY 1, 2";
    shop.write_export("exports/mall/orders.csv", build_daily_sheet("M", 1..=1), 1);
    shop.write_export("exports/web/lines.csv", "Order ID,Product ID,Qty\n1,B,2\n2,C,1\n", 1);
    assert_contains_all(&fetch_schema_text(&mut client), &["web/lines.csv"]);

    let orders = "Order ID,Order Date,Status\n1,2025-06-13,Shipped\n2,2025-06-14,Shipped\n";
    shop.write_export("exports/web/orders.csv", orders, 1);
    shop.write_export("exports/web/customers.csv", "Customer ID,Name\n7,Aoi\n", 1);
    shop.write_export("exports/web/stock.csv", "sku,product name,quantity\nB,Bowl,40\n", 1);
    shop.write_export("exports/products.csv", "Product ID,Product Name,Price\nB,Bowl,450\nC,Cup,700\n", 1);
    assert_eq!(client.fetch_sql_rows(query), json!([["mall", "completed", 2000], ["web", "completed", 1600]]));
    assert!(!fetch_schema_text(&mut client).contains(".csv"));

    // A newer file cancels one order, and adds another whose lines come later.
    let orders = "Order ID,Order Date,Status\n2,2025-06-14,Cancelled\n3,2025-06-15,Shipped\n";
    shop.write_export("exports/web/2025-07/orders.csv", orders, 2);
    assert_contains_all(&fetch_schema_text(&mut client), &["web/2025-07/orders.csv", "no lines in any file (rows 3)"]);
    shop.write_export("exports/web/2025-07/lines.csv", "Order ID,Product ID,Qty\n3,C,3\n", 2);
    assert_eq!(
        client.fetch_sql_rows(query),
        json!([["mall", "completed", 2000], ["web", "cancelled", 700], ["web", "completed", 3000]])
    );
    assert!(!fetch_schema_text(&mut client).contains(".csv"));

    fs::remove_dir_all(shop.get_path("exports/web/2025-07")).unwrap();
    assert_eq!(client.fetch_sql_rows(query), json!([["mall", "completed", 2000], ["web", "completed", 1600]]));
}

#[test]
fn complete_lines_take_their_status_and_a_blank_price_from_other_files() {
    let shop = Shop::for_directory();
    let lines =
        "Order ID,Date,Product ID,Qty,Unit Price\n1,2025-06-13,B,2,400\n2,2025-06-14,C,1,\n3,2025-06-14,B,1,400\n";
    shop.write_export("exports/lines.csv", lines, 1);
    shop.write_export("exports/prices.csv", "Product ID,Price\nC,900\n", 1);
    let mut client = shop.serve();
    assert_eq!(client.fetch_revenue(json!({})), 2100);
    let orders = "Order ID,Date,Status\n1,2025-06-13,Cancelled\n2,2025-06-14,Shipped\n3,2025-06-14,Shipped\n";
    shop.write_export("exports/orders.csv", orders, 2);
    assert_eq!(client.fetch_revenue(json!({})), 1300);
}

#[test]
fn an_unread_table_beside_a_readable_one_is_named() {
    let shop = Shop::for_directory();
    let mut archive = zip::ZipWriter::new(fs::File::create(shop.get_path("exports/june.zip")).unwrap());
    let unknown = "Beleg,Tag,Betrag\nA1,2025-06-13,1200\n".to_owned();
    for (name, content) in [("web.csv", build_daily_sheet("W", 1..=7)), ("unknown.csv", unknown)] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, content.as_bytes()).unwrap();
    }
    archive.finish().unwrap();
    let mut client = shop.serve();
    assert_contains_all(&fetch_schema_text(&mut client), &["june.zip", "only part", "unknown.csv"]);
    shop.write_export("exports/next.csv", build_daily_sheet("W", 8..=8), 1);
    assert_eq!(client.fetch_revenue(json!({})), 16_000);
    assert_eq!(shop.run_cli(&["import", "--list"]).assert_success().matches("june.zip").count(), 1);
}
