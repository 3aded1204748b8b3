//! Each export, saved again as people and spreadsheets do it, gives the same orders.

use itertools::Itertools;
use jiff::civil::DateTime;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use crate::support::Shop;
use crate::support::exports::{EXPORTS, Grid, format_grid, get_export_path, read_grid};

const MONEY: [&str; 15] = [
    "購入商品 販売価格(消費税込)",
    "Price",
    "Item Total",
    "Subtotal",
    "Total",
    "Lineitem price",
    "item-price",
    "単価",
    "商品合計金額",
    "価格",
    "合計金額",
    "小計",
    "item_total",
    "order_total",
    "Product Item 1 Total",
];

fn with_cells(grid: &Grid, respell: impl Fn(&str, &str) -> Option<String>) -> Grid {
    let row = |row: &Vec<String>| {
        row.iter().zip(&grid[0]).map(|(cell, header)| respell(header, cell).unwrap_or(cell.clone())).collect()
    };
    [grid[0].clone()].into_iter().chain(grid[1..].iter().map(row)).collect()
}

fn with_money(grid: &Grid, respell: impl Fn(i64) -> String) -> Grid {
    with_cells(grid, |header, cell| {
        cell.parse::<f64>().ok().filter(|_| MONEY.contains(&header)).map(|yen| respell(yen as i64))
    })
}

/// A spreadsheet leaves times with an offset alone.
fn plain_time(cell: &str) -> Option<DateTime> {
    DateTime::strptime("%F %T", cell.replace('/', "-")).ok()
}

fn with_dates(grid: &Grid, format: &str) -> Grid {
    with_cells(grid, |_, cell| plain_time(cell).map(|time| time.strftime(format).to_string()))
}

fn grouped(yen: i64, separator: char) -> String {
    if yen < 1000 { yen.to_string() } else { format!("{}{separator}{:03}", yen / 1000, yen % 1000) }
}

fn workbook(grid: &Grid) -> Vec<u8> {
    let (mut book, time_format) = (Workbook::new(), Format::new().set_num_format("yyyy/m/d h:mm"));
    book.add_worksheet().write(0, 0, "Notes").unwrap();
    let sheet = book.add_worksheet();
    for (row, cells) in (2..).zip(grid) {
        for (column, cell) in (1..).zip(cells).filter(|(_, cell)| !cell.is_empty()) {
            match (cell.parse::<f64>(), plain_time(cell)) {
                (Ok(number), _) if !cell.starts_with("09") => sheet.write(row, column, number),
                (_, Some(time)) => sheet.write_with_format(
                    row,
                    column,
                    ExcelDateTime::parse_from_str(&time.to_string()).unwrap(),
                    &time_format,
                ),
                _ => sheet.write(row, column, cell),
            }
            .unwrap();
        }
    }
    book.save_to_buffer().unwrap()
}

fn variants(grid: &Grid) -> Vec<(&'static str, Vec<u8>)> {
    let (csv, line) = (|grid: &Grid| format_grid(grid, b',').into_bytes(), |text: &str| vec![text.to_owned()]);
    let utf16 = |text: String| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let with_header =
        |respell: fn(&str) -> String| [&[grid[0].iter().map(|name| respell(name)).collect()], &grid[1..]].concat();
    let blank = vec![String::new(); grid[0].len()];
    // Of two columns with one header, the first counts, so those keep their places.
    let reordered = |row: &Vec<String>| [&row[3..4], &row[1..3], &row[..1], &row[4..], &row[..1]].concat();
    let latin = format_grid(grid, b',').replace('ō', "o").replace('Ō', "O");
    vec![
        ("UTF-8", csv(grid)),
        ("a byte order mark", [b"\xEF\xBB\xBF".to_vec(), csv(grid)].concat()),
        ("Shift_JIS", encoding_rs::SHIFT_JIS.encode(&latin).0.into_owned()),
        ("UTF-16 and tabs", utf16(format_grid(grid, b'\t').replace("玄関に\n", "玄関に"))),
        (
            "semicolons and decimal commas",
            format_grid(&with_money(grid, |yen| format!("{},00", grouped(yen, '.'))), b';').into_bytes(),
        ),
        ("yen signs", csv(&with_money(grid, |yen| format!("¥{}", grouped(yen, ','))))),
        (
            "title and blank rows",
            csv(&[
                &[line("6月の注文"), blank.clone()],
                &grid[..2],
                &[blank.clone(), line("")],
                &grid[2..],
                &[blank, line("以上")],
            ]
            .concat()),
        ),
        ("old Mac line ends", format_grid(grid, b',').replace("\r\n", "\r").into_bytes()),
        ("padded headers", csv(&with_header(|name| format!(" {name}　")))),
        ("capital headers", csv(&with_header(str::to_uppercase))),
        ("reordered and duplicate headers", csv(&grid.iter().map(reordered).collect())),
        ("Japanese dates", csv(&with_dates(grid, "%Y/%-m/%-d %-H:%M"))),
        ("American dates", csv(&with_dates(grid, "%-m/%-d/%Y %-I:%M %p"))),
        ("European dates", csv(&with_dates(grid, "%d.%m.%Y %H:%M"))),
        ("a workbook", workbook(grid)),
    ]
}

#[test]
fn saved_in_any_way_an_export_gives_the_same_database() {
    for (name, _) in EXPORTS {
        let original = Shop::new_for_import();
        original.run_cli(&["import", &get_export_path(name)]).assert_success();
        for (way, content) in variants(&read_grid(name)) {
            let shop = Shop::new_for_import();
            let ran = shop.run_import(content, &[]);
            assert!(ran.succeeded, "{name} with {way}: {}", ran.stderr);
            assert_eq!(shop.dump_order_data(), original.dump_order_data(), "{name} with {way}");
        }
    }
}

#[test]
fn rows_in_another_order_give_the_same_totals() {
    for (name, expected) in EXPORTS {
        let (rows, shop) = (read_grid(name), Shop::new_for_import());
        let mixed =
            rows[..1].iter().chain(rows[1..].iter().rev().step_by(2)).chain(rows[1..].iter().rev().skip(1).step_by(2));
        shop.run_import(format_grid(&mixed.cloned().collect_vec(), b','), &[]).assert_success();
        assert_eq!(shop.fetch_totals(), expected, "{name}");
    }
}
