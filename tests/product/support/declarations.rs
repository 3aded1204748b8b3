//! Generated configs: optional columns, dimensions and metrics over the columns of `edge_case_data`.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};

pub const OPTIONAL_COLUMNS: [&str; 13] = [
    "orders.payment_method",
    "orders.coupon_code",
    "orders.country",
    "orders.shipped_at",
    "orders.cancelled_at",
    "orders.refunded_at",
    "orders.total",
    "order_items.discount",
    "order_items.tax",
    "order_items.tax_rate",
    "order_items.cost",
    "products.brand",
    "products.cost",
];
const DIMENSION_COLUMNS: [&str; 8] = [
    "orders.gift_wrap",
    "orders.points_used",
    "orders.channel",
    "orders.shipping_fee",
    "customers.tier",
    "customers.age",
    "products.supplier",
    "order_items.size",
];
/// The first four can be summed.
const METRIC_COLUMNS: [&str; 6] = [
    "orders.points_used",
    "order_items.handling_fee",
    "orders.shipping_fee",
    "order_items.quantity",
    "customers.age",
    "products.weight",
];
const BUILT_IN_OPERANDS: [(&str, &str); 5] = [
    ("revenue", "money"),
    ("average_order_value", "money"),
    ("orders", "number"),
    ("units", "number"),
    ("customers", "number"),
];

#[derive(Clone, Debug)]
pub struct DeclaredMetric {
    pub name: String,
    pub operation: &'static str,
    /// One column, or the names of two metrics.
    pub operands: Vec<String>,
    pub unit: &'static str,
}

#[derive(Clone, Debug, Default)]
pub struct Declarations {
    /// Whether the currency is USD, which has a minor unit, instead of JPY.
    pub uses_dollars: bool,
    pub extra_columns: Vec<&'static str>,
    /// Names with their columns.
    pub dimensions: Vec<(String, &'static str)>,
    pub metrics: Vec<DeclaredMetric>,
}

impl Declarations {
    pub fn build_strategy() -> impl Strategy<Value = Self> {
        let unit = || select(&["money", "number", "percent"][..]);
        let aggregate = (select(&["sum", "sum", "avg", "min", "max"][..]), any::<Index>(), unit());
        let formula = (select(&["ratio", "difference"][..]), any::<[Index; 2]>(), unit());
        let extra_columns = subsequence(&OPTIONAL_COLUMNS[..], 11..=13);
        let dimensions = subsequence(&DIMENSION_COLUMNS[..], 3..=7);
        (any::<bool>(), extra_columns, dimensions, vec(aggregate, 3..7), vec(formula, 2..5)).prop_map(
            |(uses_dollars, extra_columns, dimensions, aggregates, formulas)| {
                let dimensions = dimensions.into_iter().map(|column| (column.replace('.', "_"), column)).collect();
                let mut declarations = Self { uses_dollars, extra_columns, dimensions, metrics: Vec::new() };
                for (operation, index, unit) in aggregates {
                    let column = index.get(&METRIC_COLUMNS[..if operation == "sum" { 4 } else { 6 }]);
                    declarations.add_metric(operation, &[column], unit);
                }
                for (operation, indexes, unit) in formulas {
                    declarations.add_formula(operation, indexes, unit);
                }
                declarations
            },
        )
    }

    fn add_metric(&mut self, operation: &'static str, operands: &[&str], unit: &'static str) {
        let (name, operands) =
            (format!("{operation}_{}", self.metrics.len()), operands.iter().map(|&name| name.into()));
        self.metrics.push(DeclaredMetric { name, operation, operands: operands.collect(), unit });
    }

    /// The operands are built in or declared earlier, and those of a difference have one unit.
    fn add_formula(&mut self, operation: &'static str, indexes: [Index; 2], unit: &'static str) {
        let declared = self.metrics.clone();
        let mut candidates = declared.iter().map(|metric| (&*metric.name, metric.unit)).collect_vec();
        candidates.extend(BUILT_IN_OPERANDS);
        let (first, first_unit) = *indexes[0].get(&candidates);
        candidates.retain(|&(_, unit)| operation == "ratio" || unit == first_unit);
        self.add_metric(operation, &[first, indexes[1].get(&candidates).0], unit);
    }

    pub fn find_metric(&self, name: &str) -> Option<&DeclaredMetric> {
        self.metrics.iter().find(|metric| metric.name == name)
    }

    pub fn to_toml(&self) -> String {
        let currency = if self.uses_dollars { "USD" } else { "JPY" };
        let mut toml = format!(
            "[shop]\ncurrency = '{currency}'\ntimezone = 'Asia/Tokyo'\nextra_columns = {:?}\n",
            self.extra_columns
        );
        for (name, column) in &self.dimensions {
            toml += &format!("[dimensions.{name}]\ncolumn = '{column}'\n");
        }
        for DeclaredMetric { name, operation, operands, unit } in &self.metrics {
            let operands = if let [column] = &operands[..] { format!("{column:?}") } else { format!("{operands:?}") };
            toml += &format!("[metrics.{name}]\n{operation} = {operands}\nunit = '{unit}'\n");
        }
        toml
    }
}
