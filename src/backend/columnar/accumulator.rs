//! One accumulator for each kind of aggregation. Each takes a batch of rows at a time.

use std::sync::Arc;

use super::column_data::NumberColumn;
use super::distinct::{DistinctCounter, visit_by_slot};
use super::selection::Selection;
use super::store::ColumnStore;
use crate::model::expr::Expr;
use crate::model::measure::Aggregation;
use crate::types::dictionary::NONE;
use crate::types::money::{Fixed, compute_median};
use crate::types::statuses::Basis;
use crate::types::table::Table;
use crate::types::time_range::TimeRange;

/// Orders or lines, and the group of each.
#[derive(Clone, Copy)]
pub struct GroupedRows<'a> {
    pub rows: &'a [u32],
    /// The slot of each row, or one slot for them all.
    pub slots: &'a [u32],
}

/// The state of one measure.
#[derive(Clone)]
pub struct Accumulator {
    /// Whether its rows are lines. Otherwise they are orders, each once in a group.
    pub takes_lines: bool,
    state: State,
}

#[derive(Clone)]
enum State {
    Count(Vec<u32>),
    Sum(Arc<NumberColumn>, Vec<Fixed>),
    /// The maximum of each input XOR `mask`. With all bits set that reverses their order, which gives the minimum. Null is
    /// the least value, so an update needs no branch.
    Extremum {
        input: Arc<NumberColumn>,
        mask: i64,
        maxima: Vec<Fixed>,
    },
    /// With each customer's first order, it counts only those for whom that is in the row's range.
    Customers {
        counter: DistinctCounter,
        first_orders: Option<Arc<Vec<u32>>>,
    },
    /// `last_orders` has, for each slot, the last order that it got and the index of that order's sum.
    Median {
        input: Arc<NumberColumn>,
        sums: Vec<(u32, Fixed)>,
        last_orders: Vec<(u32, u32)>,
    },
}

impl GroupedRows<'_> {
    #[inline]
    fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        match self.slots {
            &[slot] => self.rows.iter().for_each(|&row| visit(row as usize, slot as usize)),
            slots => self.rows.iter().zip(slots).for_each(|(&row, &slot)| visit(row as usize, slot as usize)),
        }
    }
}

impl Accumulator {
    /// `uses_lines` says whether the query selects lines. If not, an order's lines are summed beforehand.
    pub fn new(
        store: &ColumnStore,
        aggregation: Aggregation,
        uses_lines: bool,
        basis: Basis,
        max_slot_count: usize,
    ) -> Self {
        let mut takes_lines = false;
        let mut get_input = |input: &'static Expr| {
            takes_lines = uses_lines && input.is_line_level();
            store.get_numbers(input, takes_lines)
        };
        let build_counter = || {
            let customer_count = store.get_foreign_key(Table::Customers).map_or(1, |ids| ids.dictionary.count_codes());
            DistinctCounter::new(customer_count as usize, max_slot_count)
        };
        let state = match aggregation {
            Aggregation::CountOrders => State::Count(Vec::new()),
            Aggregation::CountCustomers => State::Customers { counter: build_counter(), first_orders: None },
            Aggregation::CountNewCustomers => {
                State::Customers { counter: build_counter(), first_orders: Some(store.get_first_orders(basis)) }
            }
            Aggregation::Sum(input) => State::Sum(get_input(input), Vec::new()),
            Aggregation::Min(input) => State::Extremum { input: get_input(input), mask: !0, maxima: Vec::new() },
            Aggregation::Max(input) => State::Extremum { input: get_input(input), mask: 0, maxima: Vec::new() },
            Aggregation::MedianOfOrders(input) => {
                State::Median { input: get_input(input), sums: Vec::new(), last_orders: Vec::new() }
            }
        };
        Self { takes_lines, state }
    }

    /// Makes room for `slot_count` groups.
    pub fn resize(&mut self, slot_count: usize) {
        match &mut self.state {
            State::Count(counts) => counts.resize(slot_count, 0),
            State::Sum(_, sums) => sums.resize(slot_count, Fixed::ZERO),
            State::Extremum { maxima, .. } => maxima.resize(slot_count, Fixed::NULL),
            State::Median { last_orders, .. } => last_orders.resize(slot_count, (u32::MAX, 0)),
            State::Customers { .. } => {}
        }
    }

    /// `range` holds all the rows, if one does.
    pub fn update(&mut self, selection: &Selection, range: Option<TimeRange>, batch: GroupedRows) {
        let store = selection.store;
        match (&mut self.state, batch.slots) {
            (State::Count(counts), &[slot]) => counts[slot as usize] += batch.rows.len() as u32,
            (State::Count(counts), slots) => slots.iter().for_each(|&slot| counts[slot as usize] += 1),
            (State::Sum(input, sums), &[slot]) => {
                sums[slot as usize] += batch.rows.iter().map(|&row| input.values[row as usize]).sum()
            }
            (State::Sum(input, sums), _) => {
                let (values, sums) = (&input.values[..], &mut sums[..]);
                batch.for_each(|row, slot| sums[slot] += values[row]);
            }
            (State::Extremum { input, mask, maxima }, _) => {
                let (input, mask, maxima) = (&**input, *mask, &mut maxima[..]);
                batch.for_each(|row, slot| maxima[slot] = maxima[slot].max(apply_mask(input.get(row), mask)));
            }
            (State::Customers { counter, first_orders }, _) => {
                let Some(customers) = store.get_foreign_key(Table::Customers).map(|ids| &ids.codes[..]) else { return };
                let (orders_in_range, times) = (range.map(|range| store.find_orders_in(range)), selection.get_times());
                let is_in_same_range = |first: usize, order: usize| match &orders_in_range {
                    Some(orders) => orders.contains(&first),
                    None => {
                        first < store.count_orders()
                            && selection.find_range(store.ordered_at.get(first))
                                == times.and_then(|times| selection.find_range(times.get(order)))
                    }
                };
                batch.for_each(|order, slot| {
                    let customer = customers[order];
                    if customer != NONE
                        && first_orders
                            .as_ref()
                            .is_none_or(|first| is_in_same_range(first[customer as usize] as usize, order))
                    {
                        counter.insert(slot as u32, customer);
                    }
                });
            }
            (State::Median { input, sums, last_orders }, _) => batch.for_each(|row, slot| {
                let order = if self.takes_lines { store.order_of_line[row] } else { row as u32 };
                if last_orders[slot].0 != order {
                    last_orders[slot] = (order, sums.len() as u32);
                    sums.push((slot as u32, Fixed::ZERO));
                }
                sums[last_orders[slot].1 as usize].1 += input.values[row];
            }),
        }
    }

    /// Adds the state of `other`, which took other orders for the same measure and the same `slot_count` slots.
    pub fn merge(&mut self, other: Self, slot_count: usize) {
        self.resize(slot_count);
        match (&mut self.state, other.state) {
            (State::Count(counts), State::Count(other)) => {
                counts.iter_mut().zip(other).for_each(|(count, other)| *count += other)
            }
            (State::Sum(_, sums), State::Sum(_, other)) => {
                sums.iter_mut().zip(other).for_each(|(sum, other)| *sum += other)
            }
            (State::Extremum { maxima, .. }, State::Extremum { maxima: other, .. }) => {
                maxima.iter_mut().zip(other).for_each(|(maximum, other)| *maximum = other.max(*maximum));
            }
            (State::Customers { counter, .. }, State::Customers { counter: other, .. }) => counter.merge(other),
            (State::Median { sums, .. }, State::Median { sums: other, .. }) => sums.extend(other),
            _ => unreachable!("accumulators of different aggregations cannot be merged"),
        }
    }

    /// Returns the value of each of `used_slots`, out of `slot_count`.
    pub fn finish(mut self, used_slots: &[u32], slot_count: usize) -> Vec<Fixed> {
        self.resize(slot_count);
        let gather_counts =
            |counts: Vec<u32>| used_slots.iter().map(|&slot| Fixed::from_count(counts[slot as usize])).collect();
        let gather = |values: Vec<Fixed>| used_slots.iter().map(|&slot| values[slot as usize]).collect();
        match self.state {
            State::Count(counts) => gather_counts(counts),
            State::Customers { counter, .. } => gather_counts(counter.finish(slot_count)),
            State::Sum(_, values) => gather(values),
            State::Extremum { mask, maxima, .. } => {
                used_slots.iter().map(|&slot| apply_mask(maxima[slot as usize].to_option(), mask)).collect()
            }
            State::Median { sums, .. } => {
                let mut medians = vec![Fixed::NULL; slot_count];
                visit_by_slot(&sums, slot_count, |slot, values| {
                    medians[slot] = compute_median(values, |value| value).unwrap_or(Fixed::NULL)
                });
                gather(medians)
            }
        }
    }
}

#[inline]
fn apply_mask(value: Option<Fixed>, mask: i64) -> Fixed {
    value.map_or(Fixed::NULL, |value| Fixed::from_scaled(value.to_scaled() ^ mask))
}
