//! Filtering and grouping orders and their lines.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use itertools::Itertools;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::dimensions::{Key, format_bucket, get_date_field};
use super::{DateRange, Line, Order, ReferenceShop};

/// Each filter argument, with the `where` field and operator that it stands for.
pub const FILTER_ARGUMENTS: [(&str, &str, &str); 8] = [
    ("channel", "channel", "in"),
    ("status", "status", "in"),
    ("prefecture", "prefecture", "in"),
    ("customer_id", "customer", "in"),
    ("category", "category", "in"),
    ("product_id", "product", "in"),
    ("min_amount", "order_amount", "gte"),
    ("max_amount", "order_amount", "lte"),
];

pub struct Condition {
    pub field: String,
    pub operator: String,
    values: Vec<Key>,
}

/// The part of one order that falls in one group.
pub struct OrderPart<'a> {
    pub order: &'a Order,
    pub lines: Vec<&'a Line>,
    pub is_counted: bool,
    pub is_from_new_customer: bool,
}

#[derive(Default)]
pub struct Groups<'a>(pub BTreeMap<Vec<Key>, Vec<OrderPart<'a>>>);

impl<'a> Groups<'a> {
    pub fn get_parts(&self, keys: &[Key]) -> &[OrderPart<'a>] {
        self.0.get(keys).map_or(&[], Vec::as_slice)
    }

    pub fn has_counted_order(&self, keys: &[Key]) -> bool {
        self.get_parts(keys).iter().any(|part| part.is_counted)
    }

    /// Returns the keys of the groups that have a counted order.
    pub fn iter_counted_keys(&self) -> impl Iterator<Item = &Vec<Key>> {
        self.0.keys().filter(|keys| self.has_counted_order(keys))
    }
}

/// Returns the conditions of `where` and of the filter arguments in `args`.
pub fn list_conditions(args: &Value) -> Vec<Condition> {
    let given = FILTER_ARGUMENTS.iter().filter(|(argument, ..)| !args[argument].is_null());
    let filters = given.map(|(argument, field, op)| json!({"field": field, "op": op, "values": [args[argument]]}));
    let parse_condition = |item: Value| {
        let field = item["field"].as_str().unwrap();
        let values = item["values"].as_array().into_iter().flatten().map(|value| Key::from_json(field, value));
        Condition {
            field: field.into(),
            operator: item["op"].as_str().unwrap_or("in").into(),
            values: values.collect(),
        }
    };
    filters.chain(args["where"].as_array().into_iter().flatten().cloned()).map(parse_condition).collect()
}

impl Condition {
    pub fn replaces_basis(&self) -> bool {
        self.field == "status" && self.operator == "in"
    }

    pub fn matches_value(&self, value: &Value) -> bool {
        let key = match Key::from_json(&self.field, value) {
            // `contains` sees a prefecture's suffix, so 東京都 contains 京都.
            Key::Text(text) if self.operator == "contains" && text == "東京" => Key::Text("東京都".into()),
            key => key,
        };
        let compare_to_bound = || match (&key, &self.values[0]) {
            (Key::Null, _) => None,
            (Key::Text(text), Key::Text(bound)) if bound.parse::<Decimal>().is_ok() => {
                Some(text.parse::<Decimal>().ok()?.cmp(&bound.parse().unwrap()))
            }
            (key, bound) => Some(key.cmp(bound)),
        };
        match self.operator.as_str() {
            "in" => self.values.contains(&key),
            "not_in" => !self.values.contains(&key),
            "contains" => self
                .values
                .iter()
                .any(|part| matches!((&key, part), (Key::Text(text), Key::Text(part)) if text.contains(part))),
            "gte" => compare_to_bound().is_some_and(Ordering::is_ge),
            "lte" => compare_to_bound().is_some_and(Ordering::is_le),
            "is_null" => key == Key::Null,
            "not_null" => key != Key::Null,
            other => panic!("unknown operator {other:?}"),
        }
    }
}

impl ReferenceShop {
    /// Returns the orders in `range` that pass the filters in `args`, each with the lines that do. An order with no
    /// lines has the one line `None`.
    pub fn filter_orders(&self, args: &Value, (first, last): DateRange) -> Vec<(&Order, Vec<Option<&Line>>)> {
        let (conditions, date_field) = (list_conditions(args), get_date_field(args));
        let is_in_range = |order: &&Order| order.get_date(date_field).is_some_and(|day| (first..=last).contains(&day));
        let mut matches = Vec::new();
        for order in self.orders.iter().filter(is_in_range) {
            let mut lines = order.lines.iter().map(Some).pad_using(1, |_| None).collect_vec();
            for condition in &conditions {
                lines.retain(|&line| {
                    condition.matches_value(&self.evaluate_dimension(&condition.field, args, order, line))
                });
            }
            matches.extend((!lines.is_empty()).then_some((order, lines)));
        }
        matches
    }

    /// Returns no groups if `range` is `None`.
    pub fn group_orders(&self, args: &Value, range: Option<DateRange>, dimensions: &[&str]) -> Groups<'_> {
        let mut groups = Groups::default();
        let Some(range) = range else { return groups };
        let counts_every_status =
            dimensions.contains(&"status") || list_conditions(args).iter().any(Condition::replaces_basis);
        for (order, lines) in self.filter_orders(args, range).into_iter().filter(|(order, _)| !order.is_test()) {
            let is_counted =
                !order.is_unpriced() && (counts_every_status || order.is_on_basis(args["basis"] == "ordered"));
            let day = order.get_date(get_date_field(args)).unwrap();
            let first_day = self.iter_history(args, order).next().and_then(|first| first.get_date("ordered_at"));
            let is_from_new_customer = first_day.is_some_and(|first_day| {
                (range.0..=range.1).contains(&first_day)
                    && dimensions.iter().all(|name| format_bucket(name, first_day) == format_bucket(name, day))
            });
            let build_keys = |line: &Option<&Line>| {
                dimensions
                    .iter()
                    .map(|name| Key::from_json(name, &self.evaluate_dimension(name, args, order, *line)))
                    .collect_vec()
            };
            for (keys, lines) in lines.into_iter().into_group_map_by(build_keys) {
                let lines = lines.into_iter().flatten().collect();
                groups.0.entry(keys).or_default().push(OrderPart { order, lines, is_counted, is_from_new_customer });
            }
        }
        groups
    }
}
