//! Reads and writes one store's rows of `orders` and `order_items`.

use std::borrow::Cow;

use anyhow::Result;
use itertools::Itertools;
use rusqlite::types::ValueRef;
use rusqlite::{OptionalExtension, Row};

use super::bulk::{convert_amount, convert_text, insert_rows};

use super::database::Database;
use super::products::ProductResolver;
use crate::import::record::{LineRecord, OrderRecord};
use crate::model::cell::Cell;
use crate::types::money::Currency;

const ORDER_COLUMNS: &str = "ordered_at, status, customer_id, prefecture, country, payment_method, coupon_code, \
                             shipped_at, cancelled_at, refunded_at, shipping_fee, refunded, total";
const LINE_COLUMNS: &str = "quantity, unit_price, amount, discount, tax, tax_rate, cost";

/// One numbering of orders, with the name that reports give it.
#[derive(Clone)]
pub struct Store {
    pub id: i64,
    pub channel: String,
}

/// Writes one store's orders.
pub struct OrderWriter<'a> {
    database: &'a Database,
    store: &'a Store,
    pub products: ProductResolver<'a>,

    has_indexes: bool,
}

impl<'a> OrderWriter<'a> {
    pub fn new(database: &'a Database, store: &'a Store, products: ProductResolver<'a>) -> Self {
        Self { database, store, products, has_indexes: false }
    }

    /// Returns the order's id, which is `preferred_id` unless another channel's order has that.
    pub fn insert_order<'i>(&mut self, preferred_id: &'i str, record: &OrderRecord) -> Result<Cow<'i, str>> {
        let mut id = Cow::from(preferred_id);
        while self.has_order_between(&id, &id)? {
            id = format!("{}:{id}", self.store.channel).into();
        }
        self.write_orders(&[(&id, record)])?;
        Ok(id)
    }

    /// Does what `insert_order` does for each of `orders`, whose preferred ids differ.
    pub fn insert_orders<'i>(&mut self, orders: &[(&'i str, &OrderRecord)]) -> Result<Vec<Cow<'i, str>>> {
        let ids = orders.iter().map(|&(id, _)| id);
        match ids.clone().minmax().into_option() {
            Some((first, last)) if !self.has_order_between(first, last)? => {
                self.write_orders(orders).map(|()| ids.map_into().collect())
            }
            _ => orders.iter().map(|&(id, record)| self.insert_order(id, record)).collect(),
        }
    }

    fn has_order_between(&self, first_id: &str, last_id: &str) -> rusqlite::Result<bool> {
        self.database.prepare_cached("SELECT 1 FROM orders WHERE order_id BETWEEN ? AND ?")?.exists([first_id, last_id])
    }

    fn write_orders(&mut self, orders: &[(&str, &OrderRecord)]) -> Result<()> {
        let order_rows = orders.iter().map(|&(id, record)| build_order_row(id, &self.store.channel, record));
        let sql = format!("INSERT OR FAIL INTO orders (order_id, channel, {ORDER_COLUMNS}) VALUES {{rows}}");
        insert_rows(self.database, &sql, &order_rows.collect_vec())?;

        let mut lines = Vec::new();
        for (id, line) in orders.iter().flat_map(|&(id, record)| record.lines.iter().map(move |line| (id, line))) {
            let product = line.product_code.as_deref().map(|code| self.products.resolve_product(code)).transpose()?;
            lines.push((id, product, line));
        }
        let line_rows = lines.into_iter().map(|(id, product, line)| {
            build_line_row(
                id,
                product.map_or(ValueRef::Null, |index| ValueRef::Text(self.products.get_id(index))),
                line,
            )
        });
        let sql = format!(
            "INSERT OR FAIL INTO order_items (order_id, product_id, source_code, {LINE_COLUMNS}) VALUES {{rows}}"
        );
        Ok(insert_rows(self.database, &sql, &line_rows.collect_vec())?)
    }

    /// Deletes an order with its lines.
    pub fn delete_order(&mut self, id: &str) -> Result<()> {
        for sql in ["DELETE FROM order_items WHERE order_id = ?", "DELETE FROM orders WHERE order_id = ?"] {
            self.database.prepare_cached(sql)?.execute([id])?;
        }
        Ok(())
    }

    pub fn read_order(&mut self, id: &str) -> Result<Option<OrderRecord>> {
        if !std::mem::replace(&mut self.has_indexes, true) {
            self.database.create_indexes()?;
        }
        read_order(self.database, self.store, id)
    }
}

/// Returns `None` if `store` has no order with this `id`. The base indexes must exist.
pub fn read_order(database: &Database, store: &Store, id: &str) -> Result<Option<OrderRecord>> {
    // The currency matters only for text, and `import` stores numbers.
    let get_amount = |row: &Row, index| Cell::from(row.get_ref(index).ok()?).parse_number(Currency::YEN).ok();
    let get_text = |row: &Row, index| Cell::from(row.get_ref(index).ok()?).to_text();
    let mut select_lines = database.prepare_cached(&format!(
        "SELECT coalesce(source_code, product_id), {LINE_COLUMNS} FROM order_items WHERE order_id = ? ORDER BY rowid"
    ))?;
    let lines = select_lines.query_map([id], |row| {
        let [quantity, unit_price, amount, discount, tax, tax_rate, cost] =
            std::array::from_fn(|index| get_amount(row, index + 1));
        let [quantity, amount] = [quantity, amount].map(Option::unwrap_or_default);
        Ok(LineRecord { product_code: get_text(row, 0), quantity, unit_price, amount, discount, tax, tax_rate, cost })
    })?;
    let lines = lines.collect::<Result<_, _>>()?;
    let mut select_order =
        database.prepare_cached(&format!("SELECT {ORDER_COLUMNS} FROM orders WHERE order_id = ? AND channel = ?"))?;
    let record = select_order.query_row([id, &store.channel], |row| {
        let [ordered_at, status] = [0, 1].map(|index| get_text(row, index).unwrap_or_default());
        let [shipping_fee, refunded, total] = [10, 11, 12].map(|index| get_amount(row, index));
        let (labels, event_times) =
            ([3, 4, 5, 6].map(|index| get_text(row, index)), [7, 8, 9].map(|index| get_text(row, index)));
        Ok(OrderRecord {
            ordered_at,
            status,
            customer_id: get_text(row, 2),
            labels,
            event_times,
            shipping_fee,
            refunded,
            total,
            lines,
        })
    });
    Ok(record.optional()?)
}

fn build_order_row<'a>(id: &'a str, channel: &'a str, record: &'a OrderRecord) -> [ValueRef<'a>; 15] {
    let [id, channel, ordered_at, status] = [id, channel, &record.ordered_at, &record.status].map(ValueRef::from);
    let [prefecture, country, payment, coupon] = record.labels.each_ref().map(convert_text);
    let [shipped_at, cancelled_at, refunded_at] = record.event_times.each_ref().map(convert_text);
    let [shipping_fee, refunded, total] = [record.shipping_fee, record.refunded, record.total].map(convert_amount);
    [
        id,
        channel,
        ordered_at,
        status,
        convert_text(&record.customer_id),
        prefecture,
        country,
        payment,
        coupon,
        shipped_at,
        cancelled_at,
        refunded_at,
        shipping_fee,
        refunded,
        total,
    ]
}

fn build_line_row<'a>(order_id: &'a str, product_id: ValueRef<'a>, line: &'a LineRecord) -> [ValueRef<'a>; 10] {
    let source_code =
        Some(convert_text(&line.product_code)).filter(|&code| code != product_id).unwrap_or(ValueRef::Null);
    let [quantity, unit_price, amount, discount, tax, tax_rate, cost] =
        [Some(line.quantity), line.unit_price, Some(line.amount), line.discount, line.tax, line.tax_rate, line.cost]
            .map(convert_amount);
    [order_id.into(), product_id, source_code, quantity, unit_price, amount, discount, tax, tax_rate, cost]
}
