//! Runs a `CohortQuery` over each customer's orders, which are laid out in the sequence of the first ones.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::history::NO_ORDER;
use super::selection::{CompiledFilter, Selection};
use super::store::{ColumnStore, CustomerOrders};
use crate::error::Result;
use crate::model::expr::ORDER_AMOUNT;
use crate::query::aggregate::AggregateQuery;
use crate::query::cohort::{CohortMonth, CohortQuery, RepeatStatistics};
use crate::query::filter::GroupKey;
use crate::types::calendar::{CalendarUnit, Day};
use crate::types::money::Fixed;
use crate::types::table::Table;
use crate::types::time_range::TimeRange;

/// Returns the statistics of each group that has a customer. Only orders at most `within_days` after the first count.
pub fn compute_repeats(
    store: &ColumnStore,
    query: &CohortQuery,
    filters: Vec<Arc<CompiledFilter>>,
    within_days: Option<i32>,
) -> Result<Vec<(GroupKey, RepeatStatistics)>> {
    let first_orders = &query.first_orders;
    let column = first_orders
        .dimensions
        .first()
        .map(|&key| store.get_key_column(key, first_orders.basis, first_orders.date_column));
    let mut groups = vec![RepeatStatistics::default(); column.as_ref().map_or(1, |it| it.count_codes() as usize)];
    let (selection, orders) = select_customers(store, query, filters)?;
    let mut customer = 0;
    selection.visit_orders(column.as_deref(), |first_order, codes| {
        let span = orders.seek_customer(&mut customer, first_order);
        let (days, amounts) = (&orders.days[span.clone()], &orders.amounts[span]);
        let count = within_days.map_or(days.len(), |window| days.partition_point(|&day| day - days[0] <= window));
        let (days_to_second_order, revenue) =
            ((count > 1).then(|| days[1] - days[0]), amounts[..count].iter().copied().sum());
        for &code in codes {
            groups[code as usize].add_customers(1, days_to_second_order, count > 2, revenue);
        }
    });
    let groups = (0..).zip(groups).filter(|(_, group)| group.customer_count > 0);
    Ok(groups.map(|(code, group)| (column.as_ref().map_or(0, |it| it.decode_key(code)), group)).collect())
}

/// Returns each month in which a cohort ordered.
pub fn compute_retention(
    store: &ColumnStore,
    query: &CohortQuery,
    filters: Vec<Arc<CompiledFilter>>,
) -> Result<Vec<CohortMonth>> {
    let (selection, orders) = select_customers(store, query, filters)?;
    let Some(covered) = store.covered_days else { return Ok(Vec::new()) };
    let months = covered.iter().map(|day| CalendarUnit::Month.get_bucket_index(day)).collect_vec();
    let get_month = |day: Day| months[(day - covered.first) as usize];
    let (mut cells, mut customer) = (Vec::<CohortMonth>::new(), 0);
    let last_month = get_month(covered.last);
    selection.visit_orders(None, |first_order, _| {
        let (cohort, span) =
            (get_month(store.ordered_at.days[first_order]), orders.seek_customer(&mut customer, first_order));
        // First orders ascend, so a customer's cohort is the last one or a new one.
        if cells.last().is_none_or(|cell| cell.cohort != cohort) {
            cells.extend((cohort..=last_month).map(|month| CohortMonth {
                cohort,
                month,
                customer_count: 0,
                revenue: Fixed::ZERO,
            }));
        }
        let (last_cell, mut previous_month) = (cells.len() - 1, cohort - 1);
        for (&day, &amount) in orders.days[span.clone()].iter().zip(&orders.amounts[span]) {
            let month = get_month(day);
            let cell = &mut cells[last_cell - (last_month - month) as usize];
            cell.customer_count += u32::from(std::mem::replace(&mut previous_month, month) != month);
            cell.revenue += amount;
        }
    });
    cells.retain(|cell| cell.customer_count > 0);
    Ok(cells)
}

/// Returns the selection of the first orders, after checking the faults of the later ones too.
fn select_customers<'a>(
    store: &'a ColumnStore,
    query: &'a CohortQuery,
    filters: Vec<Arc<CompiledFilter>>,
) -> Result<(Selection<'a>, Arc<CustomerOrders>)> {
    let selection = Selection::from_query(store, &query.first_orders, filters)?;
    Selection::from_query(store, &query.all_orders, Vec::new())?;
    // An order that is skipped here and not above precedes the range, so its customer is not selected.
    let readable = AggregateQuery { ranges: vec![TimeRange::ALL], skip_unreadable: true, ..query.all_orders.clone() };
    let readable_orders = Selection::from_query(store, &readable, Vec::new())?;
    let build = || Arc::new(CustomerOrders::new(&readable_orders, &store.get_first_orders(readable.basis)));
    Ok((selection, store.customer_orders.get_or_compute(readable.basis, build)))
}

impl CustomerOrders {
    /// `first_orders` is indexed by customer code.
    fn new(selection: &Selection, first_orders: &[u32]) -> Self {
        let store = selection.store;
        let Some(customers) = store.get_foreign_key(Table::Customers).map(|ids| &ids.codes[..]) else {
            return Self::default();
        };
        let mut order_counts = vec![0_u32; first_orders.len()];
        selection.visit_orders(None, |order, _| order_counts[customers[order] as usize] += 1);
        let sorted_orders =
            first_orders.iter().copied().filter(|&order| order != NO_ORDER).sorted_unstable().collect_vec();
        let (mut offsets, mut next_indexes, mut total) = (vec![0], vec![None; first_orders.len()], 0);
        for customer in sorted_orders.iter().map(|&order| customers[order as usize] as usize) {
            next_indexes[customer] = Some(total);
            total += order_counts[customer];
            offsets.push(total);
        }
        let (mut days, mut amounts) = (vec![Day::UNKNOWN; total as usize], vec![Fixed::ZERO; total as usize]);
        let order_amounts = store.get_numbers(&ORDER_AMOUNT, false);
        selection.visit_orders(None, |order, _| {
            if let Some(index) = &mut next_indexes[customers[order] as usize] {
                (days[*index as usize], amounts[*index as usize]) =
                    (store.ordered_at.days[order], order_amounts.values[order]);
                *index += 1;
            }
        });
        Self { first_orders: sorted_orders, offsets, days, amounts }
    }

    /// Advances `customer` to the one who placed `first_order`, and returns the span of that customer's orders.
    #[inline]
    fn seek_customer(&self, customer: &mut usize, first_order: usize) -> Range<usize> {
        *customer += self.first_orders[*customer..].iter().take_while(|&&order| (order as usize) < first_order).count();
        self.offsets[*customer] as usize..self.offsets[*customer + 1] as usize
    }
}
