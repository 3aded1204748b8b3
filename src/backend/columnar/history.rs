//! Each customer's sequence of counted orders.

use std::sync::Arc;

use itertools::Itertools;

use super::store::ColumnStore;
use crate::model::column::orders;
use crate::types::dictionary::NONE;
use crate::types::statuses::Basis;
use crate::types::table::Table;

/// The first order of a customer who has no counted order.
pub const NO_ORDER: u32 = u32::MAX;

impl ColumnStore {
    /// Returns, for each customer code, the index of the first counted order or `NO_ORDER`.
    pub(super) fn get_first_orders(&self, basis: Basis) -> Arc<Vec<u32>> {
        self.first_orders.get_or_compute(basis, || {
            let mut first_orders = vec![NO_ORDER; self.count_customer_codes()];
            self.visit_history(basis, |order, customer, is_purchase| {
                if is_purchase && first_orders[customer] == NO_ORDER {
                    first_orders[customer] = order as u32;
                }
            });
            Arc::new(first_orders)
        })
    }

    /// Returns, for each order, one more than the number of the customer's earlier counted orders; 0 for a guest.
    pub(super) fn compute_sequence_numbers(&self, basis: Basis) -> Vec<u32> {
        let (mut purchase_counts, mut numbers) = (vec![0; self.count_customer_codes()], vec![0; self.count_orders()]);
        self.visit_history(basis, |order, customer, is_purchase| {
            numbers[order] = purchase_counts[customer] + 1;
            purchase_counts[customer] += u32::from(is_purchase);
        });
        numbers
    }

    fn count_customer_codes(&self) -> usize {
        self.get_foreign_key(Table::Customers).map_or(1, |ids| ids.dictionary.count_codes() as usize)
    }

    /// Visits each order that has a customer, in each customer's sequence, with the customer's code and whether it counts.
    fn visit_history(&self, basis: Basis, mut visit: impl FnMut(usize, usize, bool)) {
        let Some(customers) = self.get_foreign_key(Table::Customers) else { return };
        let invalid = self.order_faults.iter().filter(|it| it.fault.invalidates_order(orders::ORDERED_AT));
        let invalid_orders = invalid.map(|fault| fault.order as usize).collect_vec();
        let (mut start, mut ties) = (0, Vec::new());
        // Orders are sorted by time only, so those of the same second are put in order here.
        while start < self.count_orders() {
            let time = self.ordered_at.get(start);
            ties.clear();
            ties.extend((start..self.count_orders()).take_while(|&order| self.ordered_at.get(order) == time));
            ties.sort_unstable_by(|&a, &b| {
                customers.codes[a].cmp(&customers.codes[b]).then_with(|| self.compare_orders(a, b))
            });
            for &order in ties.iter().filter(|&&order| customers.codes[order] != NONE) {
                let is_purchase = self.flags[order].is_purchase(basis) && invalid_orders.binary_search(&order).is_err();
                visit(order, customers.codes[order] as usize, is_purchase);
            }
            start += ties.len();
        }
    }
}
