//! Examples of the customer, basket and outlook analyses, with figures that are computed by hand.

mod baskets;
mod customers;
mod faults;
mod forecast;
mod prompts;
mod target;
mod unshipped;
mod unusual_days;

use serde_json::Value;

use crate::support::{INDEXES, Shop, TABLES};

const VIEWS: [&str; 4] = ["repeat", "retention", "rfm", "list"];

/// Returns the checks that run on every engine.
#[cfg(all(feature = "postgres", feature = "bigquery"))]
pub fn iter_checks() -> impl Iterator<Item = &'static crate::warehouses::engines::NamedCheck> {
    [baskets::CHECKS, customers::CHECKS, faults::CHECKS, forecast::CHECKS, unshipped::CHECKS].into_iter().flatten()
}

/// Returns a shop with orders at 09:00 and 15:00 on each day from `first_date` to `last_date`. Each is worth
/// `amount_sql`, an expression of `day`, and is left out where that is null.
fn build_daily_shop(first_date: &str, last_date: &str, amount_sql: &str) -> Shop {
    Shop::from_sql(&format!(
        "{TABLES}{INDEXES}
         CREATE TEMP TABLE sales AS
             WITH days(day) AS (SELECT '{first_date}' UNION ALL SELECT date(day, '1 day') FROM days WHERE day < '{last_date}')
             SELECT day || column1 AS time, {amount_sql} AS amount FROM days, (VALUES (' 09:00'), (' 15:00'));
         DELETE FROM sales WHERE amount IS NULL;
         INSERT INTO customers (customer_id) VALUES ('C1');
         INSERT INTO products (product_id) VALUES ('P1');
         INSERT INTO orders (order_id, ordered_at, channel, status) SELECT 'O' || rowid, time, 'web', 'completed' FROM sales;
         INSERT INTO order_items (order_id, product_id, quantity, amount) SELECT 'O' || rowid, 'P1', 1, amount FROM sales"
    ))
}

/// Returns an export with two orders of 500 on each day from `first_date` to `last_date`. It names no buyers.
fn build_daily_sheet(id_prefix: &str, first_date: &str, last_date: &str) -> String {
    let [first, last] = [first_date, last_date].map(|date| date.parse::<jiff::civil::Date>().unwrap());
    let mut sheet = "order id,order date,status,sku,product name,quantity,unit price\n".to_owned();
    for day in first.series(jiff::Span::new().days(1)).take_while(|&day| day <= last) {
        for hour in ["09", "15"] {
            sheet += &format!("{id_prefix}-{day}-{hour},{day} {hour}:00,completed,TEA,Tea,1,500\n");
        }
    }
    sheet
}

fn import_daily_orders(shop: &Shop, channel: &str, first_date: &str, last_date: &str) {
    shop.run_import(build_daily_sheet(channel, first_date, last_date), &["--channel", channel]).assert_success();
}

fn get_notes(report: &Value) -> String {
    report["notes"].to_string()
}
