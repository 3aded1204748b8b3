//! The date functions: SQLite's own results, with the shop's clock and zone.

use proptest::prelude::*;
use proptest::sample::select;
use rusqlite::Connection;
use serde_json::json;

use super::plain_sqlite::query_rows;
use crate::support::Shop;
use crate::support::generation::check_property;

#[test]
fn now_and_localtime_are_the_shops() {
    let shop = Shop::new_small();
    let mut client = shop.serve_at("2026-03-01 02:30");
    for (expression, expected) in [
        ("date('now')", "2026-03-01"),
        ("date()", "2026-03-01"),
        ("CURRENT_TIMESTAMP", "2026-03-01 02:30:00"),
        ("strftime('%d %H')", "01 02"),
        ("date('NOW', '-7 days')", "2026-02-22"),
        ("date('now', 'start of month')", "2026-03-01"),
        ("datetime('now', '-3 hours')", "2026-02-28 23:30:00"),
        ("datetime('now', 'localtime')", "2026-03-01 02:30:00"),
        ("datetime('now', 'localtime', 'localtime', '+1 hour')", "2026-03-01 03:30:00"),
        ("datetime('now', '+9 hours')", "2026-03-01 02:30:00"),
        ("date('now', '+09:00', '-1 day')", "2026-02-28"),
        ("datetime('now', 'utc')", "2026-02-28 17:30:00"),
        ("datetime(0, 'unixepoch', 'localtime')", "1970-01-01 09:00:00"),
        ("datetime('2025-06-01 08:00', 'utc')", "2025-05-31 23:00:00"),
        ("timediff('now', '2026-02-28 02:30')", "+0000-00-01 00:00:00.000"),
        ("(julianday('now') - julianday('2026-02-27 14:30')) || ''", "1.5"),
    ] {
        assert_eq!(client.fetch_sql_rows(&format!("SELECT {expression}")), json!([[expected]]), "{expression}");
    }
    shop.configure("[shop]\ntimezone = 'America/New_York'");
    let query = "SELECT date('now'), time('now', '-4 hours'), time('now', '-5 hours'), time('now', '-24 hours'),
        time('2026-01-01 12:00', 'localtime'), time('2026-07-01 12:00', 'localtime'), time('2026-07-01 12:00', 'utc')";
    assert_eq!(
        shop.serve_at("2026-07-01 22:00").fetch_sql_rows(query),
        json!([["2026-07-01", "22:00:00", "21:00:00", "22:00:00", "07:00:00", "08:00:00", "16:00:00"]])
    );
}

#[test]
fn other_arguments_give_the_results_of_plain_sqlite() {
    let (shop, plain) = (Shop::new_small(), Connection::open_in_memory().unwrap());
    let mut client = shop.serve();
    let function = select(
        &[
            "date(",
            "time(",
            "datetime(",
            "julianday(",
            "unixepoch(",
            "strftime('%Y-%m-%d %H:%M:%S', ",
            "strftime('%w/%W', ",
            "strftime('%Y年%m月', ",
            "strftime('%j %s %%', ",
            "strftime('%', ",
            "strftime('', ",
            "strftime(NULL, ",
        ][..],
    );
    let date = (select(&[1899, 1900, 1969, 2024, 2025, 2026, 2200][..]), 1..14, 1..33)
        .prop_map(|(year, month, day)| format!("'{year}-{month:02}-{day:02}"));
    let time =
        select(&["'", "'", " 00:00'", " 23:59:59'", " 09:05'", " 24:00'", " 12:60'", "T10:00'", " 10:00+09:00'"][..]);
    let stored = (date, time).prop_map(|(date, time)| date + time);
    let value =
        prop_oneof![9 => stored, 1 => select(&["NULL", "2460000.5", "'2025/6/1'", "''"][..]).prop_map(String::from)];
    let modifier = select(
        &[
            "'start of day'",
            "'start of month'",
            "'start of year'",
            "'weekday 0'",
            "'weekday 1'",
            "'weekday 5'",
            "'-6 days'",
            "'+1 day'",
            "'30000 days'",
            "'1.5 days'",
            "'+9 hours'",
            "'-30 hours'",
            "'-1 month'",
            "'subsec'",
            "'x'",
            "NULL",
        ][..],
    );
    let call = (function, value, proptest::collection::vec(modifier, 0..3)).prop_map(|(function, value, modifiers)| {
        format!("{function}{value}{})", modifiers.iter().flat_map(|modifier| [", ", modifier]).collect::<String>())
    });
    check_property(1, 150, proptest::collection::vec(call, 1..60), |calls| {
        let query = format!("SELECT {}", calls.join(", "));
        prop_assert_eq!(client.fetch_sql_rows(&query), json!(query_rows(&plain, &query)));
        Ok(())
    });
}
