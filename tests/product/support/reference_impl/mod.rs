//! A brute-force implementation of the documented definitions. It shares no code with the server.
//!
//! This file reads the tables; the submodules group the rows and compute the metrics.

pub mod baskets;
pub mod customers;
pub mod dimensions;
pub mod grouping;
pub mod metrics;
pub mod rfm;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use rusqlite::Connection;
use rusqlite::types::Value as SqlValue;
use rust_decimal::{Decimal, RoundingStrategy};

use super::declarations::{Declarations, OPTIONAL_COLUMNS};

const COMPLETED: &[&str] = &["completed"];
const OPEN: &[&str] = &["pending", "unpaid", "processing", "paid", "shipped"];
const CANCELLED: &[&str] = &["cancelled", "canceled", "キャンセル"];
const RETURNED: &[&str] = &["returned", "refunded", "返品"];
pub const DATE_FIELDS: [&str; 4] = ["ordered_at", "shipped_at", "cancelled_at", "refunded_at"];

/// The first and the last day.
pub type DateRange = (Date, Date);
/// The values that are not blank, by `table.column`.
pub type Row = HashMap<String, String>;

#[derive(Default)]
pub struct Line {
    /// It includes the columns of the line's product.
    pub row: Row,
    pub amount: Decimal,
}

pub struct Order {
    pub id: String,
    /// It includes the columns of the order's customer.
    pub row: Row,
    /// The values of `DATE_FIELDS` in shop time, each with whether it has a time of day.
    times: HashMap<&'static str, (DateTime, bool)>,
    status: String,
    pub lines: Vec<Line>,
    /// For the `completed` and the `ordered` basis, the indexes of the customer's counted orders, oldest first.
    histories: [Rc<[usize]>; 2],
}

pub struct ReferenceShop {
    pub orders: Vec<Order>,
    pub products: BTreeMap<String, Row>,
    pub declarations: Declarations,
    columns: HashSet<String>,
}

pub fn parse_number(row: &Row, column: &str) -> Option<Decimal> {
    row.get(column).map(|text| text.replace(',', "").parse().unwrap())
}

pub fn round_half_away(number: Decimal, decimals: u32) -> Decimal {
    number.round_dp_with_strategy(decimals, RoundingStrategy::MidpointAwayFromZero)
}

fn parse_tokyo_time(text: &str) -> DateTime {
    let with_offset = text.parse::<Timestamp>().map(|instant| jiff::tz::offset(9).to_datetime(instant));
    with_offset.or_else(|_| text.parse()).or_else(|_| DateTime::strptime("%Y/%m/%d %H:%M", text)).unwrap()
}

impl Order {
    fn new(row: Row, lines: Vec<Line>) -> Self {
        let parse_time = |field| {
            let text = row.get(&format!("orders.{field}"))?;
            Some((field, (parse_tokyo_time(text), text.contains(':'))))
        };
        Self {
            id: row["orders.order_id"].clone(),
            times: DATE_FIELDS.into_iter().filter_map(parse_time).collect(),
            status: row.get("orders.status").map(|status| dimensions::fold_text(status)).unwrap_or_default(),
            histories: Default::default(),
            row,
            lines,
        }
    }

    pub fn sum_amounts(&self) -> Decimal {
        self.lines.iter().map(|line| line.amount).sum()
    }

    pub fn get_date(&self, date_field: &str) -> Option<Date> {
        self.times.get(date_field).map(|(time, _)| time.date())
    }

    pub fn get_sort_key(&self) -> (DateTime, usize, &str) {
        (self.times["ordered_at"].0, self.id.len(), &self.id)
    }

    fn has_status(&self, statuses: &[&str]) -> bool {
        statuses.contains(&self.status.as_str())
    }

    fn is_test(&self) -> bool {
        parse_number(&self.row, "orders.is_test").is_some_and(|flag| !flag.is_zero())
    }

    fn is_unpriced(&self) -> bool {
        self.has_status(OPEN) && !self.lines.is_empty() && self.lines.iter().all(|line| line.amount.is_zero())
    }

    fn is_on_basis(&self, counts_open_orders: bool) -> bool {
        self.has_status(COMPLETED) || (counts_open_orders && self.has_status(OPEN))
    }
}

impl ReferenceShop {
    pub fn read(db: &Connection, declarations: Declarations) -> Self {
        let mut shop = Self { orders: Vec::new(), products: BTreeMap::new(), declarations, columns: HashSet::new() };
        let index_rows = |rows: Vec<Row>, key: &str| rows.into_iter().map(|row| (row[key].clone(), row)).collect();
        shop.products = index_rows(shop.read_table(db, "products"), "products.product_id");
        let customers: BTreeMap<_, _> = index_rows(shop.read_table(db, "customers"), "customers.customer_id");
        let mut lines: HashMap<String, Vec<Line>> = HashMap::new();
        for mut row in shop.read_table(db, "order_items") {
            row.extend(shop.products.get(&row["order_items.product_id"]).cloned().unwrap_or_default());
            let [amount, quantity, unit_price] =
                ["amount", "quantity", "unit_price"].map(|name| parse_number(&row, &format!("order_items.{name}")));
            let amount = amount.unwrap_or_else(|| round_half_away(quantity.unwrap() * unit_price.unwrap(), 4));
            lines.entry(row["order_items.order_id"].clone()).or_default().push(Line { row, amount });
        }
        for mut row in shop.read_table(db, "orders") {
            row.extend(row.get("orders.customer_id").and_then(|id| customers.get(id)).cloned().unwrap_or_default());
            let lines = lines.remove(&row["orders.order_id"]).unwrap_or_default();
            shop.orders.push(Order::new(row, lines));
        }
        shop.orders.sort_by(|a, b| a.get_sort_key().cmp(&b.get_sort_key()));
        shop.assign_histories();
        shop
    }

    /// Reads `table` without the optional columns that the config does not list.
    fn read_table(&mut self, db: &Connection, table: &str) -> Vec<Row> {
        let mut statement = db.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let is_visible =
            |name: &str| !OPTIONAL_COLUMNS.contains(&name) || self.declarations.extra_columns.contains(&name);
        let names = statement.column_names().map(|name| format!("{table}.{name}"));
        let columns = names.enumerate().filter(|(_, name)| is_visible(name)).collect_vec();
        self.columns.extend(columns.iter().map(|(_, name)| name.clone()));
        let convert_to_text = |value| match value {
            SqlValue::Integer(number) => Some(number.to_string()),
            SqlValue::Real(number) => Some(number.to_string()),
            SqlValue::Text(text) if !text.trim().is_empty() => Some(text),
            _ => None,
        };
        let read_row = |row: &rusqlite::Row| {
            Ok(columns
                .iter()
                .filter_map(|(index, name)| Some((name.clone(), convert_to_text(row.get_unwrap(*index))?)))
                .collect())
        };
        statement.query_map([], read_row).unwrap().map(Result::unwrap).collect()
    }

    fn assign_histories(&mut self) {
        let get_customer = |order: &Order| order.row.get("orders.customer_id").cloned();
        for counts_open_orders in [false, true] {
            let is_counted =
                |order: &Order| order.is_on_basis(counts_open_orders) && !order.is_test() && !order.is_unpriced();
            let counted = self.orders.iter().enumerate().filter(|(_, order)| is_counted(order));
            let histories = counted.filter_map(|(index, order)| Some((get_customer(order)?, index))).into_group_map();
            for order in &mut self.orders {
                if let Some(history) = get_customer(order).and_then(|customer| histories.get(&customer)) {
                    order.histories[usize::from(counts_open_orders)] = history[..].into();
                }
            }
        }
    }

    pub fn has_column(&self, column: &str) -> bool {
        self.columns.contains(column)
    }

    pub fn find_product_name(&self, product_id: &str) -> Option<&String> {
        self.products.get(product_id)?.get("products.product_name")
    }

    /// Returns the first and the last day in `date_field`.
    pub fn find_covered_range(&self, date_field: &str) -> DateRange {
        self.orders.iter().filter_map(|order| order.get_date(date_field)).minmax().into_option().unwrap()
    }

    pub fn round_money(&self, amount: Decimal) -> Decimal {
        round_half_away(amount, if self.declarations.uses_dollars { 2 } else { 0 })
    }
}
