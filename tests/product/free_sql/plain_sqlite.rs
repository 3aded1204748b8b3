//! Generated queries give the rows that plain SQLite gives on a copy of the public columns.

use fastrand::Rng;
use itertools::Itertools;
use proptest::prelude::*;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::generator::{QueryGenerator, TABLES};
use crate::support::generation::{check_property, choose_one};
use crate::support::{Shop, get_repeat_count, normalize_numbers};

const MAX_ROWS: usize = 3000;
/// The types of the ids of `customers` and `products`, of the two `order_id` columns, and of prices.
const SCHEMAS: [[&str; 4]; 4] = [
    ["TEXT", "TEXT", "TEXT", "INTEGER"],
    ["INTEGER", "INTEGER", "INTEGER", "REAL"],
    ["TEXT", "INTEGER", "TEXT", "NUMERIC"],
    ["NUMERIC", "TEXT", "NUMERIC", "REAL"],
];

/// Builds a shop with nulls, orphans, and more lines than one batch of a scan. Text ids look like numbers if `seed` is even.
fn build_shop(seed: u64, [id, order_id, line_order_id, price]: [&str; 4]) -> Shop {
    let shop = Shop::from_sql(&format!(
        "CREATE TABLE customers (customer_id {id}, prefecture TEXT, signed_up_on TEXT, email TEXT);
         CREATE TABLE products (product_id {id}, product_name TEXT, category TEXT, unit_price {price});
         CREATE TABLE orders (order_id {order_id}, customer_id {id}, ordered_at TEXT, channel TEXT, shipping_fee {price});
         CREATE TABLE order_items (order_id {line_order_id}, product_id {id}, quantity INTEGER, unit_price {price}, order_item_id TEXT)"
    ));
    let (rng, mut db) = (&mut Rng::with_seed(seed), shop.connect());
    let db = db.transaction().unwrap();
    let insert = |table: &str, values: &[&dyn rusqlite::ToSql]| {
        db.execute(&format!("INSERT INTO {table} VALUES (?{})", ", ?".repeat(values.len() - 1)), values).unwrap()
    };
    let format_id = |prefix: &str, number: u8| match (number, number % 3, id) {
        (0, ..) => None,
        (_, 0, "TEXT" | "NUMERIC") => Some(format!("{prefix}{number}")),
        _ if id == "TEXT" && !seed.is_multiple_of(2) => Some(format!("{prefix}{number}")),
        (_, 1, "TEXT") => Some(format!("0{number}")),
        _ => Some(number.to_string()),
    };
    let format_order_id = |number: u8| match [order_id, line_order_id] == ["TEXT"; 2] && !seed.is_multiple_of(2) {
        true => format!("O{number}"),
        false => number.to_string(),
    };
    let prices = [Some(2.0), Some(2.5), Some(7.0), Some(500.0), Some(-1.0), Some(0.123_456_75), None];
    for number in 0..28 {
        let [prefecture, signed_up_on, name, category] = [
            [Some("東京都"), Some("大阪府"), Some("7"), None],
            [Some("2025-02-14"), Some("2024-12-01"), Some("2025-02-10 12:00"), None],
            [Some("Tea"), Some("tea"), Some("Tea "), Some("07")],
            [Some("Tea"), Some("Pots"), Some("web"), None],
        ]
        .map(|options| choose_one(rng, &options));
        insert("customers", params![format_id("C", number), prefecture, signed_up_on, "a@example.com"]);
        insert("products", params![format_id("P", number), name, category, choose_one(rng, &prices)]);
    }
    for number in 0..60 {
        let time = format!("2025-{:02}-{:02} 12:00{}", rng.u8(1..7), rng.u8(9..15), choose_one(rng, &["", "", ":30"]));
        let (customer, channel) = (format_id("C", rng.u8(..30)), choose_one(rng, &[Some("web"), Some("mall"), None]));
        insert("orders", params![format_order_id(number), customer, time, channel, choose_one(rng, &prices)]);
    }
    for number in 0..300 {
        let (order, product) = (format_order_id(rng.u8(5..64)), format_id("P", rng.u8(..30)));
        insert("order_items", params![order, product, rng.u8(1..4), choose_one(rng, &prices), format!("L{number}")]);
    }
    db.commit().unwrap();
    shop.configure(&format!("sql_seconds = 60\nmax_rows = {MAX_ROWS}\nmax_result_bytes = 10000000"));
    shop
}

fn copy_public_columns(shop: &Shop) -> Connection {
    let plain = Connection::open_in_memory().unwrap();
    plain.execute("ATTACH ? AS source", [shop.get_path("shop.db").to_str()]).unwrap();
    for (table, columns) in TABLES {
        let sql = format!("CREATE TABLE main.{table} AS SELECT {} FROM source.{table}", columns.join(", "));
        plain.execute_batch(&sql).unwrap();
    }
    plain
}

pub fn query_rows(connection: &Connection, sql: &str) -> Vec<Value> {
    let convert_cell = |cell: ValueRef| match cell {
        ValueRef::Integer(number) => json!(number),
        ValueRef::Real(number) => json!(number),
        ValueRef::Text(text) => json!(str::from_utf8(text).unwrap()),
        ValueRef::Null | ValueRef::Blob(_) => Value::Null,
    };
    let mut statement = connection.prepare(sql).unwrap();
    let width = statement.column_count();
    let rows =
        statement.query_map([], |row| Ok((0..width).map(|index| convert_cell(row.get_ref_unwrap(index))).collect()));
    rows.unwrap().take(MAX_ROWS + 1).try_collect().unwrap()
}

#[test]
fn generated_queries_give_the_rows_of_plain_sqlite() {
    let (query_count, mut nonempty_count) = (get_repeat_count("SQLITE_QUERIES", 1200), 0);
    for (seed, schema) in (0..).zip(SCHEMAS.into_iter().flat_map(|schema| [schema; 2])) {
        let shop = build_shop(seed, schema);
        let (plain, mut client) = (copy_public_columns(&shop), shop.serve());
        let strategy = any::<u64>().no_shrink().prop_map(QueryGenerator::generate_query);
        check_property(seed, query_count / 8, strategy, |(query, is_ordered)| {
            let (actual, expected) = (client.fetch_sql_rows(&query), query_rows(&plain, &query));
            if expected.len() > MAX_ROWS && !is_ordered {
                prop_assert_eq!(actual.as_array().unwrap().len(), MAX_ROWS);
                return Ok(());
            }
            // Of equal numbers such as 2 and 2.0, a set operation or a group may keep either.
            let [mut actual, mut expected] = [actual.as_array().unwrap(), &expected].map(|rows| {
                rows.iter()
                    .take(MAX_ROWS)
                    .map(|row| normalize_numbers(row).to_string().replace("-0.0,", "0.0,").replace("-0.0]", "0.0]"))
                    .collect_vec()
            });
            if !is_ordered {
                actual.sort();
                expected.sort();
            }
            nonempty_count += u64::from(!expected.is_empty());
            let difference = actual.iter().zip_longest(&expected).find(|pair| pair.both().is_none_or(|(a, b)| a != b));
            prop_assert_eq!(difference, None);
            Ok(())
        });
    }
    assert!(nonempty_count > query_count / 2, "only {nonempty_count} queries had rows to compare");
}
