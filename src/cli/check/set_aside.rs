//! Lists the orders that an import set aside.

use crate::config::Location;
use crate::import::adapt_advice;
use crate::query::provenance::{Provenance, SetAsideDetail};
use crate::types::text::quote_order_id;

/// Returns a line for each of the first orders, and one that counts the rest.
pub fn list_set_aside_orders(provenance: &Provenance, location: &Location) -> Vec<String> {
    let format_order = |SetAsideDetail { file, number, problem }: &SetAsideDetail| {
        let problem = if matches!(location, Location::Directory { .. }) { &adapt_advice(problem) } else { problem };
        format!("{file}: order {}, {problem}", quote_order_id(number))
    };
    let order_count: usize = provenance.set_aside.iter().map(|orders| orders.order_count as usize).sum();
    let omitted_count = order_count.saturating_sub(provenance.set_aside_details.len());
    let rest = (omitted_count > 0).then(|| format!("and {omitted_count} more"));
    provenance.set_aside_details.iter().map(format_order).chain(rest).collect()
}
