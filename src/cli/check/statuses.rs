//! The table of order counts and revenue by status that `check` prints.

use std::io::{self, Write};

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::faults::Faults;
use crate::backend::QuerySession;
use crate::cli::render;
use crate::model::column::orders;
use crate::model::dimension::{KeyExpr, STATUS};
use crate::model::measure::{ORDER_COUNT_MEASURE, REVENUE_MEASURE};
use crate::pipeline::CallPipeline;
use crate::query::aggregate::{AggregateQuery, CountedStatuses};
use crate::types::text::{format_list, quote_text};
use crate::types::time_range::TimeRange;

/// Prints the table, and adds a warning to `faults` for each unclassified status.
pub fn print_orders_by_status(
    pipeline: &CallPipeline,
    session: &mut dyn QuerySession,
    faults: &mut Faults,
) -> Result<()> {
    let (shop, metadata) = (&pipeline.settings.config.shop, session.get_metadata().clone());
    let basis = metadata.columns.get_default_basis(shop);
    let query = AggregateQuery {
        dimensions: vec![KeyExpr::Label(STATUS)],
        measures: vec![ORDER_COUNT_MEASURE, REVENUE_MEASURE],
        filters: Vec::new(),
        ranges: vec![TimeRange::ALL],
        date_column: orders::ORDERED_AT,
        counted: CountedStatuses::All,
        basis,
        skip_unreadable: true,
    };
    let Some(covered) = metadata.covered_days else { return Ok(()) };
    let result = match session.run_aggregates(&[query]) {
        Ok(mut results) => results.pop().unwrap_or_default(),
        Err(error) => {
            faults.errors.push(format!("a report on all orders fails: {error}"));
            return Ok(());
        }
    };
    let mut rows = Vec::new();
    for index in (0..result.keys.len()).sorted_by_key(|&index| std::cmp::Reverse(result.values[1][index])) {
        let status = session.get_dictionary(STATUS).get_label(result.keys[index][0]);
        let class = metadata.columns.classify_status(shop, status.as_deref());
        if class.is_empty() {
            let name = status.as_deref().map_or("a blank status".to_owned(), quote_text);
            faults.warnings.push(format!("{name} is in no status list of [shop], so it counts on neither basis"));
        }
        let lists = shop
            .get_status_lists()
            .into_iter()
            .filter(|(list_class, ..)| class.contains(*list_class))
            .map(|(_, key, _)| key);
        let counted = if class.is_counted(basis) { "yes" } else { "no" };
        let status = status.map(|status| shop.pseudonymizer.replace_contacts(&status).into_owned());
        rows.push([
            Value::from(status),
            result.values[0][index].to_json(),
            shop.currency.format_amount(result.values[1][index]),
            format_list(lists).into(),
            counted.into(),
        ]);
    }
    let table = render::table(["status", "orders", "value", "list", "revenue"].map(String::from), &rows);
    Ok(writeln!(io::stdout(), "Orders from {covered}, without test orders; the default basis is {basis}\n{table}\n")?)
}
