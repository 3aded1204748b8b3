//! Strategies for tool calls that are valid for a given shop.

use std::fmt;

use itertools::Itertools;
use jiff::ToSpan;
use jiff::civil::date;
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use serde_json::{Value, json};

use crate::support::reference_impl::dimensions::{
    FILTER_ONLY_FIELDS, TIME_BUCKETS, format_bucket, get_date_field, is_temporal,
};
use crate::support::reference_impl::grouping::{Condition, FILTER_ARGUMENTS, list_conditions};
use crate::support::reference_impl::rfm::SEGMENTS;
use crate::support::reference_impl::{DATE_FIELDS, DateRange, ReferenceShop};

const OPERATORS: [&str; 9] = ["in", "in", "not_in", "not_in", "not_null", "is_null", "gte", "lte", "contains"];

/// A tool call, with the dates that it must resolve to.
#[derive(Clone)]
pub struct Query {
    pub tool: &'static str,
    pub args: Value,
    /// It is `None` for all the data.
    pub range: Option<DateRange>,
    pub previous_range: Option<DateRange>,
}

impl fmt::Debug for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.tool, self.args)
    }
}

impl Query {
    /// Sets an argument, or removes it if `value` is null.
    pub fn with_argument(mut self, name: &str, value: impl serde::Serialize) -> Self {
        self.args[name] = json!(value);
        self.args.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        self
    }

    pub fn list_groupings(&self) -> Vec<&str> {
        ["group_by", "then_by"].iter().filter_map(|name| self.args[name].as_str()).collect()
    }

    /// Returns the metrics in `metrics` and `sort_by`.
    pub fn list_metrics(&self) -> Vec<&str> {
        self.args["metrics"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&self.args["sort_by"]])
            .filter_map(Value::as_str)
            .collect()
    }

    /// Returns whether it selects customers by their first order.
    pub fn is_cohort_view(&self) -> bool {
        self.tool == "customer_report" && self.args["view"] != "rfm" && self.args["view"] != "list"
    }

    pub fn has_conflicting_arguments(&self) -> bool {
        let replaces_basis = list_conditions(&self.args).iter().any(Condition::replaces_basis);
        (self.is_cohort_view() && (replaces_basis || get_date_field(&self.args) != "ordered_at"))
            || (self.args["level"] == "category" && !self.args["product_id"].is_null())
    }

    /// Returns whether the groupings and filters leave `metric` defined.
    pub fn allows_metric(&self, shop: &ReferenceShop, metric: &str) -> bool {
        let conditions = list_conditions(&self.args);
        let mut dimensions = conditions.iter().map(|condition| condition.field.as_str()).chain(self.list_groupings());
        let splits_orders = self.tool == "top_products" || dimensions.any(|name| shop.is_line_dimension(name));
        match metric {
            "cancellation_rate" | "return_rate" | "new_customers"
                if self.args["date_field"].as_str().is_some_and(|name| name != "ordered_at") =>
            {
                false
            }
            "cancellation_rate" | "return_rate" => {
                !conditions.iter().any(|condition: &Condition| condition.field == "status")
            }
            _ => !(splits_orders && shop.has_order_level_input(metric)),
        }
    }
}

pub fn build_query_strategy(shop: &ReferenceShop) -> impl Strategy<Value = Query> {
    prop_oneof![
        6 => build_summary_strategy(shop),
        3 => build_ranking_strategy(shop),
        3 => build_cohort_strategy(shop),
        2 => build_rfm_strategy(shop),
        2 => build_affinity_strategy(shop),
        1 => build_search_strategy(shop),
        1 => build_selection_strategy(shop, "period_report", 1.0),
    ]
}

/// Generates the dates and the comparison, which a query that has dates gets with `comparison_probability`.
fn build_period_strategy(tool: &'static str, comparison_probability: f64) -> impl Strategy<Value = Query> {
    let kinds = u8::from(comparison_probability == 1.0)..5;
    let comparison =
        (proptest::bool::weighted(comparison_probability), select(&["previous_period", "previous_year"][..]));
    (kinds, 0..700, select(&[1, 10, 45, 200][..]), comparison).prop_map(
        move |(kind, start, day_count, (is_compared, compare))| {
            let first = date(2024, 1, 1) + i32::days(start);
            let (month, last) = (first.first_of_month(), first + (day_count - 1).days());
            let (args, range, preceding) = match kind {
                0 => return Query { tool, args: json!({}), range: None, previous_range: None },
                1 => (
                    json!({"period": format_bucket("month", month)}),
                    (month, month.last_of_month()),
                    (month - 1.month(), month - 1.day()),
                ),
                2 => (
                    json!({"period": "FY2025"}),
                    (date(2025, 4, 1), date(2026, 3, 31)),
                    (date(2024, 4, 1), date(2025, 3, 31)),
                ),
                _ => (
                    json!({"date_from": first, "date_to": last}),
                    (first, last),
                    (first - day_count.days(), first - 1.day()),
                ),
            };
            let previous_range = match compare {
                "previous_period" => preceding,
                _ if kind == 1 => (month - 1.year(), (month - 1.year()).last_of_month()),
                _ => (range.0 - 1.year(), range.1 - 1.year()),
            };
            Query { tool, args, range: Some(range), previous_range: is_compared.then_some(previous_range) }
                .with_argument("compare", is_compared.then_some(compare))
        },
    )
}

/// Generates the arguments that every tool takes: dates, `date_field`, `basis`, filters and `where`.
fn build_selection_strategy(
    shop: &ReferenceShop,
    tool: &'static str,
    comparison_probability: f64,
) -> impl Strategy<Value = Query> {
    let date_fields = DATE_FIELDS.into_iter().filter(|name| shop.has_column(&format!("orders.{name}"))).collect_vec();
    let fields = shop.list_dimensions().into_iter().filter(|name| !TIME_BUCKETS.contains(&name.as_str()));
    // Only `sales_summary` takes `band_width`.
    let fields = fields.filter(|name| tool == "sales_summary" || name != "order_value_band").collect_vec();
    let filters = &FILTER_ARGUMENTS[..if tool == "period_report" { 1 } else { 6 }];
    (
        build_period_strategy(tool, comparison_probability),
        weighted(0.3, select(date_fields)),
        select(&["completed", "ordered"][..]),
        select(&[1000.0, 2500.0, 99.5][..]),
        weighted(0.35, (subsequence(filters, 1..=filters.len().min(2)), any::<Index>())),
        weighted(0.6, vec((select(fields), select(&OPERATORS[..]), vec(any::<Index>(), 1..4)), 1..3)),
    )
        .prop_map(move |(query, date_field, basis, band_width, filters, conditions)| {
            let mut query = query
                .with_argument("date_field", date_field)
                .with_argument("basis", (tool != "search_orders").then_some(basis))
                .with_argument("band_width", (tool == "sales_summary").then_some(band_width));
            let (filters, index) = filters.unzip();
            for (argument, field, _) in filters.into_iter().flatten() {
                let value = sample_value(shop, &query.args, field, index.unwrap());
                query = query.with_argument(argument, value);
            }
            let conditions = conditions.map(|conditions| {
                conditions
                    .iter()
                    .map(|(field, operator, indexes)| build_condition(shop, &query.args, field, operator, indexes))
                    .collect_vec()
            });
            query.with_argument("where", conditions)
        })
}

/// Returns the first value of `field` that is not null, from the order at `index` onwards.
fn sample_value(shop: &ReferenceShop, args: &Value, field: &str, index: Index) -> Value {
    let orders = shop.orders.iter().cycle().skip(index.index(shop.orders.len())).take(shop.orders.len());
    orders
        .map(|order| shop.evaluate_dimension(field, args, order, order.lines.first()))
        .find(|value| !value.is_null())
        .unwrap_or_default()
}

fn build_condition(shop: &ReferenceShop, args: &Value, field: &str, operator: &str, indexes: &[Index]) -> Value {
    let mut values = indexes.iter().map(|&index| sample_value(shop, args, field, index)).collect_vec();
    let is_label = !shop.is_numeric_dimension(field) && !["weekday", "customer_type", "cohort"].contains(&field);
    match operator {
        _ if values[0].is_null() => return json!({"field": field, "op": "is_null"}),
        "is_null" | "not_null" => return json!({"field": field, "op": operator}),
        "gte" | "lte" if !["weekday", "customer_type", "prefecture"].contains(&field) => values.truncate(1),
        "contains" if is_label => {
            let shorten_label = |value: &Value| value.as_str().unwrap().trim().chars().take(2).collect::<String>();
            values = values.iter().map(|value| shorten_label(value).to_uppercase().into()).collect();
        }
        "in" | "not_in" => {}
        // The operator does not apply to the field, so the default one is tested.
        _ => return json!({"field": field, "values": values}),
    }
    json!({"field": field, "op": operator, "values": values})
}

fn build_sort_metric_strategy(shop: &ReferenceShop) -> impl Strategy<Value = Option<String>> + use<> {
    weighted(0.5, select(shop.list_metrics().into_iter().filter(|name| name != "cumulative_revenue").collect_vec()))
}

fn build_summary_strategy(shop: &ReferenceShop) -> impl Strategy<Value = Query> {
    let groupings =
        shop.list_dimensions().into_iter().filter(|name| !FILTER_ONLY_FIELDS.contains(&name.as_str())).collect_vec();
    (
        build_selection_strategy(shop, "sales_summary", 0.4),
        (select(groupings.clone()), weighted(0.5, select(groupings))),
        subsequence(shop.list_metrics(), 0..12),
        build_sort_metric_strategy(shop),
        (select(&[500, 3][..]), weighted(0.3, 1..6)),
        proptest::bool::weighted(0.06),
    )
        .prop_map(
            move |(query, (group_by, then_by), mut metrics, sort_by, (limit, offset), keeps_undefined_metrics)| {
                let then_by = then_by.filter(|name| *name != group_by);
                let query = query.with_argument("group_by", group_by).with_argument("then_by", then_by);
                let is_kept = |metric: &String| keeps_undefined_metrics || query.allows_metric(shop, metric);
                metrics.retain(is_kept);
                let groupings = query.list_groupings();
                let is_ranked = !groupings.iter().all(|name| is_temporal(name));
                let is_long = groupings.iter().any(|name| ["day", "week"].contains(name));
                let sort_by = sort_by.filter(|metric| is_ranked && is_kept(metric));
                query
                    .with_argument("metrics", metrics)
                    .with_argument("sort_by", sort_by)
                    .with_argument("limit", if is_long { 3 } else { limit })
                    .with_argument("offset", offset.filter(|_| is_ranked))
            },
        )
}

fn build_ranking_strategy(shop: &ReferenceShop) -> impl Strategy<Value = Query> {
    let selection = prop_oneof![
        (build_selection_strategy(shop, "top_products", 0.4), select(&["top", "bottom"][..])),
        (build_selection_strategy(shop, "top_products", 1.0), select(&["growth", "decline"][..])),
    ];
    let extras = (subsequence(shop.list_metrics(), 0..5), weighted(0.3, select(&[0, 1, 2, 5, 30][..])));
    (selection, select(&["revenue", "quantity"][..]), build_sort_metric_strategy(shop), weighted(0.4, 1..6), extras)
        .prop_map(move |((query, sort), metric, sort_by, offset, (mut metrics, min_orders))| {
            let is_by_change = ["growth", "decline"].contains(&sort);
            let sort_by = sort_by
                .filter(|metric| query.allows_metric(shop, metric) && !(is_by_change && metric.ends_with("_date")));
            metrics.retain(|metric| query.allows_metric(shop, metric));
            query
                .with_argument("metrics", metrics)
                .with_argument("min_orders", min_orders)
                .with_argument("sort", sort)
                .with_argument("metric", sort_by.is_none().then_some(metric))
                .with_argument("sort_by", sort_by)
                .with_argument("limit", 6)
                .with_argument("offset", offset)
        })
}

fn build_search_strategy(shop: &ReferenceShop) -> impl Strategy<Value = Query> {
    let sort = select(&["newest", "oldest", "largest"][..]);
    let bounds = (weighted(0.3, Just(1980)), weighted(0.3, Just(9000)));
    (build_selection_strategy(shop, "search_orders", 0.0), sort, weighted(0.3, 1..9), bounds).prop_map(
        |(query, sort, offset, (min_amount, max_amount))| {
            query
                .with_argument("sort", sort)
                .with_argument("offset", offset)
                .with_argument("min_amount", min_amount)
                .with_argument("max_amount", max_amount)
        },
    )
}

/// Generates a selection that is all the data half of the time, since a short period has few customers and pairs.
fn build_wide_selection_strategy(shop: &ReferenceShop, tool: &'static str) -> impl Strategy<Value = Query> {
    (build_selection_strategy(shop, tool, 0.0), any::<bool>()).prop_map(|(query, keeps_dates)| match keeps_dates {
        true => query,
        false => ["period", "date_from", "date_to"]
            .into_iter()
            .fold(Query { range: None, ..query }, |query, name| query.with_argument(name, ())),
    })
}

fn build_paged_customer_strategy(shop: &ReferenceShop) -> impl Strategy<Value = Query> {
    (build_wide_selection_strategy(shop, "customer_report"), weighted(0.4, 1..6), weighted(0.3, 1..6))
        .prop_map(|(query, limit, offset)| query.with_argument("limit", limit).with_argument("offset", offset))
}

fn build_cohort_strategy(shop: &ReferenceShop) -> impl Strategy<Value = Query> {
    let view = weighted(0.7, select(&["repeat", "retention"][..]));
    let group_by = weighted(0.85, select(&["cohort", "first_channel", "first_product", "first_category"][..]));
    let within_days = weighted(0.5, prop_oneof![1..120, 1..800]);
    (build_paged_customer_strategy(shop), view, group_by, within_days, proptest::bool::weighted(0.1)).prop_map(
        |(query, view, group_by, within_days, keeps_date_field)| {
            let is_repeat = view != Some("retention");
            (if keeps_date_field { query } else { query.with_argument("date_field", ()) })
                .with_argument("view", view)
                .with_argument("group_by", group_by.filter(|_| is_repeat))
                .with_argument("within_days", within_days.filter(|_| is_repeat))
        },
    )
}

fn build_rfm_strategy(shop: &ReferenceShop) -> impl Strategy<Value = Query> {
    let filters = (weighted(0.4, select(SEGMENTS.as_flattened())), weighted(0.4, 0..200));
    prop_oneof![
        build_wide_selection_strategy(shop, "customer_report").prop_map(|query| query.with_argument("view", "rfm")),
        (build_paged_customer_strategy(shop), filters).prop_map(|(query, (segment, min_recency_days))| {
            query
                .with_argument("view", "list")
                .with_argument("segment", segment)
                .with_argument("min_recency_days", min_recency_days)
        }),
    ]
}

fn build_affinity_strategy(shop: &ReferenceShop) -> impl Strategy<Value = Query> {
    (
        build_wide_selection_strategy(shop, "product_affinity"),
        weighted(0.6, select(&["product", "category"][..])),
        weighted(0.7, select(&["orders", "lift", "lift"][..])),
        weighted(0.25, any::<Index>()),
        weighted(0.6, 1..4),
        weighted(0.7, select(&[2, 200][..])),
    )
        .prop_map(|(query, level, sort, product_index, min_orders, limit)| {
            let product_id = product_index.map(|index| sample_value(shop, &query.args, "product", index));
            query
                .with_argument("level", level)
                .with_argument("sort", sort)
                .with_argument("product_id", product_id)
                .with_argument("min_orders", min_orders)
                .with_argument("limit", limit)
        })
}
