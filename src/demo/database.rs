//! Stores generated orders in a SQLite file, as they stand at a given time.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags, Statement, params};
use tempfile::NamedTempFile;

use super::basket::sum_amounts;
use super::generator::{DemoOptions, Order, OrderGenerator};
use super::profile::ShopProfile;
use crate::platform;
use crate::types::calendar::LocalDateTime;
use crate::types::table::{BASE_INDEXES_SQL, BASE_TABLES_SQL, DEMO_APPLICATION_ID};
use crate::types::time_range::TimeRange;

const DEMO_SCHEMA_SQL: &str = include_str!("../../data/demo.sql");
const FIRST_ORDER_NUMBER: u64 = 10_001;
/// The origin of the times in `demo_state`.
const EPOCH: LocalDateTime = TimeRange::ALL.start;
/// The number of orders between two calls of the progress callback.
const PROGRESS_INTERVAL: u32 = 1024;

/// Writes a demo shop to `path`, which must not exist. `report_progress` receives the number of orders written.
pub fn create_database(path: &Path, options: DemoOptions, report_progress: &dyn Fn(u32)) -> Result<()> {
    ensure!(path.symlink_metadata().is_err(), "the file already exists; choose another name");
    let (file, _) = write_temporary_file(path, options, options.end, report_progress)?;
    file.persist_noclobber(path).map_err(io::Error::from)?;
    Ok(())
}

/// Makes the file at `path` hold the events before `end`. Returns the time of the next event, or `options.end`.
///
/// A file with the same fingerprint is updated in place, so that a deleted order stays deleted. Any other is replaced.
pub fn update_database(path: &Path, options: DemoOptions, end: LocalDateTime) -> Result<LocalDateTime> {
    match open_matching_database(path, options) {
        Ok((_, written_until, next_event_at)) if written_until <= end && end <= next_event_at => Ok(next_event_at),
        Ok((connection, written_until, _)) if written_until <= end => {
            connection.execute_batch("PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE")?;
            let range = TimeRange { start: written_until, end };
            let next_event_at = write_events(&connection, &ShopProfile::load()?, options, range, &|_| ())?;
            connection.execute_batch("COMMIT")?;
            Ok(next_event_at)
        }
        _ => {
            let (file, next_event_at) = write_temporary_file(path, options, end, &|_| ())?;
            file.persist(path)?;
            Ok(next_event_at)
        }
    }
}

/// Returns a connection with the file's `written_until` and `next_event_at`. It fails for another fingerprint.
#[expect(clippy::disallowed_methods, reason = "writes to the demo database")]
fn open_matching_database(
    path: &Path,
    options: DemoOptions,
) -> rusqlite::Result<(Connection, LocalDateTime, LocalDateTime)> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let sql = "SELECT written_until, next_event_at FROM demo_state WHERE fingerprint = ?";
    let (written_until, next_event_at) = connection.query_row(sql, [options.to_fingerprint()], |row| row.try_into())?;
    Ok((connection, EPOCH.add_seconds(written_until), EPOCH.add_seconds(next_event_at)))
}

/// Writes the events before `end` to a new file in the directory of `path`. Also returns the next event's time.
#[expect(clippy::disallowed_methods, reason = "writes to the demo database")]
fn write_temporary_file(
    path: &Path,
    options: DemoOptions,
    end: LocalDateTime,
    report_progress: &dyn Fn(u32),
) -> Result<(NamedTempFile, LocalDateTime)> {
    let file = NamedTempFile::new_in(platform::get_parent_directory(path))
        .context("its directory is missing or not writable")?;
    let connection = Connection::open(file.path())?;
    connection
        .execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; BEGIN")?;
    connection.execute_batch(BASE_TABLES_SQL)?;
    connection.execute_batch(DEMO_SCHEMA_SQL)?;
    connection.pragma_update(None, "application_id", DEMO_APPLICATION_ID)?;
    let profile = ShopProfile::load()?;
    insert_products(&connection, &profile)?;
    let next_event_at = write_events(&connection, &profile, options, TimeRange { start: EPOCH, end }, report_progress)?;
    connection.execute_batch(BASE_INDEXES_SQL)?;
    connection.execute_batch("COMMIT")?;
    Ok((file, next_event_at))
}

fn insert_products(connection: &Connection, profile: &ShopProfile) -> Result<()> {
    let mut statement = connection.prepare(
        "INSERT INTO products (product_id, product_name, category, unit_price, brand, cost) VALUES (?, ?, ?, ?, ?, ?)",
    )?;
    for (index, product) in profile.products.iter().enumerate() {
        let product_id = format_product_id(index);
        statement.execute(params![
            product_id,
            product.name,
            product.category,
            product.price,
            product.brand,
            product.cost
        ])?;
    }
    Ok(())
}

/// Inserts the orders placed in `range`, and updates earlier ones that change in it. Returns the next event's time.
fn write_events(
    connection: &Connection,
    profile: &ShopProfile,
    options: DemoOptions,
    range: TimeRange,
    report_progress: &dyn Fn(u32),
) -> Result<LocalDateTime> {
    let mut writer = OrderWriter::new(connection, range.end)?;
    let (mut next_event_at, mut line_count) = (options.end, 0);
    for order in OrderGenerator::new(profile, options) {
        if order.ordered_at >= range.end {
            next_event_at = next_event_at.min(order.ordered_at);
            break;
        }
        if order.ordered_at >= range.start {
            writer.insert_customer(&order)?;
            writer.insert_order(&order)?;
            writer.insert_lines(&order, line_count)?;
        } else if order.lifecycle.find_next_event(range.start).is_some_and(|time| time < range.end) {
            writer.update_order(&order)?;
        }
        next_event_at = next_event_at.min(order.lifecycle.find_next_event(range.end).unwrap_or(options.end));
        line_count += order.lines.len() as u64;
        if order.index.is_multiple_of(PROGRESS_INTERVAL) {
            report_progress(order.index);
        }
    }
    connection.execute(
        "REPLACE INTO demo_state (rowid, fingerprint, written_until, next_event_at) VALUES (1, ?, ?, ?)",
        params![options.to_fingerprint(), range.end - EPOCH, next_event_at - EPOCH],
    )?;
    Ok(next_event_at)
}

/// The prepared statements that store orders as they stand just before `end`.
struct OrderWriter<'a> {
    end: LocalDateTime,
    customer_insert: Statement<'a>,
    order_insert: Statement<'a>,
    order_update: Statement<'a>,
    line_insert: Statement<'a>,
}

impl<'a> OrderWriter<'a> {
    fn new(connection: &'a Connection, end: LocalDateTime) -> Result<Self> {
        Ok(Self {
            end,
            customer_insert: connection.prepare(
                "INSERT INTO customers (customer_id, prefecture, signed_up_on, name, email, phone)
                 VALUES (?, ?, ?, ?, ?, ?)",
            )?,
            order_insert: connection.prepare(
                "INSERT INTO orders (order_id, ordered_at, customer_id, channel, shipping_fee, prefecture, is_test,
                     payment_method, coupon_code, country, total, status, refunded, shipped_at, cancelled_at, refunded_at)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?,
            order_update: connection.prepare(
                "UPDATE orders SET status = ?, refunded = ?, shipped_at = ?, cancelled_at = ?, refunded_at = ?
                 WHERE order_id = ?",
            )?,
            line_insert: connection.prepare(
                "INSERT INTO order_items (order_item_id, order_id, product_id, quantity, unit_price, amount, discount,
                     tax, tax_rate, cost)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?,
        })
    }

    /// Inserts the buyer of `order`, if this is a customer's first order.
    fn insert_customer(&mut self, order: &Order) -> Result<()> {
        let Some((number, registration)) = order.buyer.customer_number.zip(order.buyer.registration.as_ref()) else {
            return Ok(());
        };
        self.customer_insert.execute(params![
            format_customer_id(number),
            order.buyer.destination.get_prefecture(),
            order.ordered_at.day.to_string(),
            format!("{} {}", registration.family_name, registration.given_name),
            format!("buyer{number:05}@example.com"),
            // No real number starts with 090-0.
            format!("090-0{:03}-{:04}", registration.phone_digits / 10_000, registration.phone_digits % 10_000),
        ])?;
        Ok(())
    }

    fn insert_order(&mut self, order: &Order) -> Result<()> {
        let (buyer, lifecycle) = (&order.buyer, order.lifecycle.truncate_at(self.end));
        let (order_value, shipping_fee) = (sum_amounts(&order.lines), order.compute_shipping_fee());
        self.order_insert.execute(params![
            format_order_id(order),
            order.ordered_at.to_string(),
            buyer.customer_number.map(format_customer_id),
            order.channel.name,
            shipping_fee,
            // A customer's prefecture is in `customers`.
            buyer.destination.get_prefecture().filter(|_| buyer.customer_number.is_none()),
            order.is_test,
            order.payment_method.name,
            order.coupon.map(|coupon| &coupon.code),
            buyer.destination.get_country(),
            order_value + shipping_fee,
            lifecycle.get_status(),
            lifecycle.compute_refund(order_value),
            format_time(lifecycle.shipped_at),
            format_time(lifecycle.cancelled_at),
            format_time(lifecycle.refunded_at),
        ])?;
        Ok(())
    }

    fn update_order(&mut self, order: &Order) -> Result<()> {
        let lifecycle = order.lifecycle.truncate_at(self.end);
        self.order_update.execute(params![
            lifecycle.get_status(),
            lifecycle.compute_refund(sum_amounts(&order.lines)),
            format_time(lifecycle.shipped_at),
            format_time(lifecycle.cancelled_at),
            format_time(lifecycle.refunded_at),
            format_order_id(order),
        ])?;
        Ok(())
    }

    /// `line_count` is the number of lines of all earlier orders.
    fn insert_lines(&mut self, order: &Order, line_count: u64) -> Result<()> {
        let order_id = format_order_id(order);
        for (line_number, line) in (line_count + 1..).zip(&order.lines) {
            self.line_insert.execute(params![
                format!("L{line_number:08}"),
                order_id,
                format_product_id(line.product_index),
                line.quantity,
                line.product.price,
                line.compute_amount(),
                line.discount,
                line.compute_tax(),
                line.product.tax_rate,
                line.product.cost.map(|cost| (cost as f64 * order.cost_factor) as i64),
            ])?;
        }
        Ok(())
    }
}

fn format_order_id(order: &Order) -> String {
    format!("ORD-{}", FIRST_ORDER_NUMBER + u64::from(order.index))
}

fn format_customer_id(number: u32) -> String {
    format!("C{number:05}")
}

fn format_product_id(index: usize) -> String {
    format!("P{:04}", index + 1)
}

fn format_time(time: Option<LocalDateTime>) -> Option<String> {
    time.map(|time| time.to_string())
}
