//! Encodings, workbooks and ZIP archives, and their limits.

use std::io::{Cursor, Write};

use encoding_rs::{EUC_JP, Encoding, SHIFT_JIS, UTF_8, WINDOWS_1251, WINDOWS_1252};
use rust_xlsxwriter::Workbook;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::exports::get_export_path;
use crate::support::{Shop, assert_contains_all};

const HEADER: &str = "Order,Date,Item,Qty,Amount";
const REVENUE: &str = "SELECT sum(amount) FROM order_items";
const PRODUCT_NAMES: &str = "SELECT product_name FROM products";

fn build_table(order: u32, item: &str, amount: u32) -> String {
    format!("{HEADER}\r\n{order},2025-06-13,{item},1,{amount}\r\n")
}

/// Each sheet is a name and comma-separated rows.
fn build_workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let mut workbook = Workbook::new();
    for (name, rows) in sheets {
        let sheet = workbook.add_worksheet().set_name(*name).unwrap();
        sheet.write_row_matrix(0, 0, rows.lines().map(|row| row.split(','))).unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

fn build_archive(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in entries {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Replaces the unpacked size that the directory of `archive` states for its first entry.
fn set_stated_size(mut archive: Vec<u8>, size: u32) -> Vec<u8> {
    let offset = archive.windows(4).position(|window| window == b"PK\x01\x02").unwrap() + 24;
    archive[offset..][..4].copy_from_slice(&size.to_le_bytes());
    archive
}

#[test]
fn the_encoding_of_a_short_file_is_detected_and_named() {
    let cases: [(&'static Encoding, &[&str]); 4] = [
        (SHIFT_JIS, &["茶", "米", "鞄", "靴下", "りんご", "ﾏｸﾞ", "ｺｰﾋｰ", "髙級茶①", "Tシャツ", "抹茶 100g"]),
        (WINDOWS_1252, &["Crème brûlée", "Teapot® 5°", "Café", "Men’s shirt", "Größe", "CRÈME", "Piñata"]),
        (EUC_JP, &["湯のみとお茶のセット"]),
        (WINDOWS_1251, &["Чайник заварочный"]),
    ];
    for (encoding, items) in cases {
        for item in items {
            let shop = Shop::new_for_import();
            let summary = shop.run_import(encoding.encode(&build_table(1, item, 400)).0, &[]).assert_success();
            assert_eq!(shop.query_text(PRODUCT_NAMES), *item);
            assert_contains_all(&summary, &[&format!("read as {}", encoding.name())]);
        }
    }
    Shop::new_for_import()
        .run_import(SHIFT_JIS.encode("日付,品名,金額\r\n2025-06-13,米,400\r\n").0, &[])
        .assert_success();
    let utf16 = format!("\u{feff}{}", build_table(1, "Bowl", 400))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    assert_contains_all(&Shop::new_for_import().run_import(utf16, &[]).assert_success(), &["read as UTF-16LE"]);
}

#[test]
fn the_encoding_option_overrides_detection() {
    for (label, encoding, item) in
        [("cp932", SHIFT_JIS, "Cr鑪e"), ("windows-1251", WINDOWS_1251, "ЧАЙ"), ("utf-8", UTF_8, "茶")]
    {
        let shop = Shop::new_for_import();
        shop.run_import(encoding.encode(&build_table(1, item, 400)).0, &["--encoding", label]).assert_success();
        assert_eq!(shop.query_text(PRODUCT_NAMES), item);
    }
    let (shop, table) = (Shop::new_for_import(), build_table(1, "茶", 400));
    assert_contains_all(
        &shop.run_import(SHIFT_JIS.encode(&table).0, &["--encoding", "utf-8"]).assert_failure(),
        &["row 2", "encoding"],
    );
    assert_contains_all(&shop.run_import(&table, &["--encoding", "klingon"]).assert_failure(), &["shift_jis"]);
}

#[test]
fn every_sheet_of_orders_is_read_unless_the_sheet_option_selects_some() {
    let (april, may) = (build_table(1, "Bowl", 400), build_table(2, "Cup", 900));
    let workbook = build_workbook(&[
        ("April", &april),
        ("Complaints", "Order,Date,Reason\n1,2025-06-20,Late"),
        ("May", &may),
        ("Memo", "Call back"),
    ]);
    let shop = Shop::new_for_import();
    assert_contains_all(
        &shop.run_import(&workbook, &[]).assert_success(),
        &["(Complaints): it was not read", "\"Memo\" was not read"],
    );
    assert_eq!(shop.query_text(REVENUE), "1300");

    let shop = Shop::new_for_import();
    assert_contains_all(
        &shop.run_import(&workbook, &["--sheet", "June"]).assert_failure(),
        &["no sheet \"June\"", "April"],
    );
    shop.run_import(&workbook, &["--sheet", "may"]).assert_success();
    assert_eq!(shop.query_text(REVENUE), "900");
}

#[test]
fn a_sheet_of_orders_without_a_header_is_refused_by_name() {
    let workbook = build_workbook(&[("April", &build_table(1, "Bowl", 400)), ("May", "2,2025-05-13,Cup,1,900")]);
    let shop = Shop::new_for_import();
    assert_contains_all(&shop.run_import(&workbook, &[]).assert_failure(), &["\"May\"", "no header", "--sheet"]);
    shop.run_import(&workbook, &["--sheet", "April"]).assert_success();
}

#[test]
fn an_xls_workbook_gives_its_text_numbers_and_dates() {
    let shop = Shop::new_for_import();
    shop.run_cli(&["import", &get_export_path("plain.xls")]).assert_success();
    assert_eq!(
        shop.query_text(
            "SELECT order_id, ordered_at, product_id, amount FROM orders JOIN order_items USING (order_id) ORDER BY 1"
        ),
        "1001|2025-06-13 10:30|煎茶|2400; 1002|2025-06-14 00:00|急須|3000"
    );
}

#[test]
fn an_xls_workbook_that_spans_too_many_cells_is_refused() {
    let mut workbook = std::fs::read(get_export_path("plain.xls")).unwrap();
    let dimensions = workbook.windows(4).position(|window| window == b"\x00\x02\x0e\x00").unwrap();
    workbook[dimensions + 8..][..8].copy_from_slice(&[0, 0, 1, 0, 0, 0, 0, 1]);
    assert_contains_all(&Shop::new_for_import().run_import(workbook, &[]).assert_failure(), &["span more than"]);
}

#[test]
fn every_table_in_an_archive_is_read() {
    let (shop, workbook) = (Shop::new_for_import(), build_workbook(&[("May", &build_table(2, "Cup", 900))]));
    let archive = build_archive(&[
        ("orders/1.csv", build_table(1, "Bowl", 400).as_bytes()),
        ("orders/2.xlsx", &workbook),
        ("__MACOSX/orders/._1.csv", b"\0\x05"),
        ("logo.png", b"\x89PNG"),
        ("readme.txt", b"Exported in June"),
    ]);
    assert_contains_all(&shop.run_import(archive, &[]).assert_success(), &["\"readme.txt\" was not read"]);
    assert_eq!(shop.query_text(REVENUE), "1300");

    let shop = Shop::new_for_import();
    let tables: [(_, &[u8]); 2] =
        [("orders.csv", b"Order,Date\n1,2025-06-13\n"), ("lines.csv", b"Order,Item,Amount\n1,Bowl,400\n")];
    shop.run_import(build_archive(&tables), &[]).assert_success();
    assert_eq!(shop.query_text(REVENUE), "400");
}

#[test]
fn an_archive_that_is_damaged_nested_or_too_large_is_refused() {
    let table = build_table(1, "Bowl", 400);
    let archive = build_archive(&[("orders.csv", table.as_bytes())]);
    let names: Vec<_> = (0..=10_000).map(|index| index.to_string()).collect();
    let empty_entries: Vec<_> = names.iter().map(|name| (name.as_str(), &[][..])).collect();
    for (content, expected) in [
        (set_stated_size(archive.clone(), 3 << 30), "unpacks to more than 2 GiB"),
        (set_stated_size(build_archive(&[("xl/worksheets/sheet1.xml", b"")]), 3 << 30), "unpacks to more"),
        (build_archive(&empty_entries), "10,000 files"),
        (set_stated_size(archive.clone(), 10), "damaged"),
        (archive[..archive.len() / 2].to_vec(), "incomplete"),
        (build_archive(&[("inner.zip", &archive)]), "within a ZIP"),
        (build_archive(&[("bad.csv", table.replace("400", "many").as_bytes())]), "entry bad.csv"),
    ] {
        assert_contains_all(&Shop::new_for_import().run_import(content, &[]).assert_failure(), &[expected]);
    }
}
