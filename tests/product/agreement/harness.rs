//! Sends each generated query to several engines, and compares their results with each other and with the reference.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::civil::{Date, date};
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use serde_json::{Value, json};

use super::queries::{Query, build_query_strategy};
use super::{affinity, cohorts, period, products, rfm, search, summary};
use crate::support::declarations::Declarations;
use crate::support::generation::{Sampler, check_property};
use crate::support::reference_impl::ReferenceShop;
use crate::support::reference_impl::dimensions::{Key, fold_text, get_date_field};
use crate::support::{Client, Shop, get_column};

const LARGE_RESULT_LIMIT: &str = "max_result_bytes = 50000000\n";
/// It is after every generated period, so none is unfinished.
pub const TODAY: Date = date(2027, 1, 1);

struct Engine {
    name: &'static str,
    client: Client,
    shop: Shop,
}

pub struct Harness {
    pub source: Shop,
    declarations: Declarations,
    /// The first one serves `source` from a snapshot.
    engines: Vec<Engine>,
    next_seed: u64,
}

impl Harness {
    /// Serves `source`, with a snapshot, under the declarations that `seed` generates.
    pub fn new(source: Shop, seed: u64) -> Self {
        Self::with_declarations(source, Sampler::new(seed).draw(Declarations::build_strategy()), seed)
    }

    pub fn with_declarations(source: Shop, declarations: Declarations, seed: u64) -> Self {
        let shop = Shop::from_database(source.db.clone().unwrap()).with_write_tools();
        Self { source, declarations, engines: Vec::new(), next_seed: seed * 1000 }.add_engine("snapshot", shop, "")
    }

    /// Adds an engine that reads the SQLite file for each call.
    pub fn with_direct_reads(self) -> Self {
        let shop = Shop::from_database(self.source.db.clone().unwrap());
        self.add_engine("snapshot_mib = 0", shop, "snapshot_mib = 0\n")
    }

    /// Adds a `shop` that has the same data as the source. `limits` continues its `[limits]` table.
    pub fn add_engine(mut self, name: &'static str, shop: Shop, limits: &str) -> Self {
        shop.configure(&format!("{LARGE_RESULT_LIMIT}{limits}{}", self.declarations.to_toml()));
        self.engines.push(Engine { name, client: shop.serve_at(&format!("{TODAY} 12:00")), shop });
        self
    }

    /// Returns the home and the client of the server that has a snapshot.
    pub fn get_snapshot_server(&mut self) -> (&Shop, &mut Client) {
        let engine = &mut self.engines[0];
        (&engine.shop, &mut engine.client)
    }

    /// A call about all the data loads the snapshot, and a second one uses it.
    pub fn load_snapshot(&mut self) {
        for _ in 0..2 {
            self.engines[0].client.call("sales_summary", json!({"basis": "ordered", "metrics": ["units"]}));
        }
    }

    /// Returns the label that each group of `dimension` is shown with, which is what breaks ties between groups.
    pub fn fetch_shown_labels(&mut self, dimension: &str) -> BTreeMap<Key, Key> {
        let args = json!({"group_by": dimension, "then_by": "status", "basis": "ordered", "limit": 500});
        let labels = get_column(&self.engines[0].client.call("sales_summary", args), dimension);
        let build_entry = |label: &Value| {
            (Key::from_json(dimension, label), label.as_str().map_or(Key::Null, |text| Key::Text(text.into())))
        };
        labels.as_array().unwrap().iter().map(build_entry).collect()
    }

    /// Checks `query_count` generated queries against the present contents of the source.
    pub fn check_queries(&mut self, query_count: u64) {
        let reference = ReferenceShop::read(&self.source.connect(), self.declarations.clone());
        self.next_seed += 1;
        // The test runner shows this only for a failure.
        println!("{}", self.declarations.to_toml());
        check_property(self.next_seed, query_count, build_query_strategy(&reference), |query| {
            self.check_query(&reference, query)
        });
    }

    /// Checks `calls`, each a tool and arguments without dates.
    #[cfg(all(feature = "postgres", feature = "bigquery"))]
    pub fn check_calls(&mut self, calls: impl IntoIterator<Item = (&'static str, Value)>) {
        let reference = ReferenceShop::read(&self.source.connect(), self.declarations.clone());
        for (tool, args) in calls {
            let query = Query { tool, args, range: None, previous_range: None };
            self.check_query(&reference, query.clone()).unwrap_or_else(|error| panic!("{query:?}: {error}"));
        }
    }

    fn check_query(&mut self, reference: &ReferenceShop, query: Query) -> TestCaseResult {
        if !query.list_metrics().iter().all(|metric| query.allows_metric(reference, metric)) {
            return self.check_error(&query, "not_available");
        }
        if query.has_conflicting_arguments() {
            return self.check_error(&query, "invalid_argument");
        }
        let query = self.resolve_hour_conditions(reference, query)?;
        match query.tool {
            "sales_summary" => summary::check_summary(self, reference, &query),
            "top_products" => products::check_ranking(self, reference, &query),
            "period_report" => period::check_period_report(self, reference, &query),
            "customer_report" if query.is_cohort_view() => cohorts::check_cohort_view(self, reference, &query),
            "customer_report" => rfm::check_rfm_view(self, reference, &query),
            "product_affinity" => affinity::check_affinity(self, reference, &query),
            _ => search::check_search(self, reference, &query),
        }
    }

    /// A condition on the hour is refused if a matching order has only a date. Returns `query` with such orders excluded.
    fn resolve_hour_conditions(&mut self, reference: &ReferenceShop, query: Query) -> Result<Query, TestCaseError> {
        let mut conditions = query.args["where"].as_array().cloned().unwrap_or_default();
        let (hour_conditions, mut others): (Vec<_>, Vec<_>) =
            conditions.iter().cloned().partition(|item| item["field"] == "hour");
        if hour_conditions.iter().all(|item| item["values"].is_null())
            || hour_conditions.iter().any(|item| item["op"] == "not_null")
        {
            return Ok(query);
        }
        others.push(json!({"field": "hour", "op": "is_null"}));
        let mut date_only_args = query.clone().with_argument("where", others).args;
        if query.tool == "product_affinity" {
            date_only_args["product_id"] = Value::Null;
        }
        let range = query.range.unwrap_or_else(|| reference.find_covered_range(get_date_field(&query.args)));
        let mut ranges = [range].into_iter().chain(query.previous_range);
        if ranges.any(|range| !reference.group_orders(&date_only_args, Some(range), &[]).0.is_empty()) {
            self.check_error(&query, "not_available")?;
            conditions.push(json!({"field": "hour", "op": "not_null"}));
        }
        Ok(query.with_argument("where", conditions))
    }

    /// Returns the result of the first engine, after checking that each of the others gives the same.
    pub fn call_engines(&mut self, tool: &str, args: &Value) -> Result<Value, TestCaseError> {
        let ids = self.engines.iter_mut().map(|engine| engine.client.send_call(tool, args.clone())).collect_vec();
        let mut results = Vec::new();
        for (Engine { name, client, .. }, id) in self.engines.iter_mut().zip(ids) {
            let result = Client::parse_tool_result(client.receive_response(id)["result"].take());
            results.push((*name, result.map_err(|message| TestCaseError::fail(format!("{name}: {message}")))?));
        }
        for (name, result) in &results[1..] {
            if let Some(difference) = find_difference(&results[0].1, result) {
                return Err(TestCaseError::fail(format!("snapshot and {name} differ for {args} at {difference}")));
            }
        }
        Ok(results.swap_remove(0).1)
    }

    pub fn check_error(&mut self, query: &Query, code: &str) -> TestCaseResult {
        for Engine { name, client, shop } in &mut self.engines {
            let message = client.try_call(query.tool, query.args.clone()).err();
            prop_assert_eq!(shop.read_audit_outcomes().pop().unwrap(), code, "{}: {:?}", name, message);
        }
        Ok(())
    }
}

/// Returns the path and the values of the first difference. Text is compared without case and width, since a group is
/// shown with one of the spellings that the engine has read.
fn find_difference(first: &Value, second: &Value) -> Option<String> {
    match (first, second) {
        (Value::String(a), Value::String(b)) if fold_text(a) == fold_text(b) => None,
        // The emulator pads a NUMERIC that is cast to text to nine decimals.
        (Value::String(a), Value::String(b)) if a.parse().is_ok_and(|number: f64| format!("{number:.9}") == *b) => None,
        // A prefecture may also be spelled without its suffix.
        (Value::String(a), Value::String(b))
            if [(a, b), (b, a)].iter().any(|(a, b)| a.strip_suffix(['都', '府']) == Some(b)) =>
        {
            None
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).enumerate().find_map(|(index, (a, b))| Some(format!("[{index}]{}", find_difference(a, b)?)))
        }
        (Value::Object(a), Value::Object(b)) => {
            let mut names =
                a.keys().chain(b.keys()).filter(|name| !["sql", "bytes_billed", "data_as_of"].contains(&name.as_str()));
            names.find_map(|name| Some(format!(".{name}{}", find_difference(&first[name], &second[name])?)))
        }
        _ => (first != second).then(|| format!(": {first} and {second}")),
    }
}
