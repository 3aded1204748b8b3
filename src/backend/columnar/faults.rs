//! Applies the data-quality rules to a column store.

use std::sync::Arc;

use itertools::Itertools;

use super::selection::{CompiledFilter, Selection, build_flag_mask};
use super::store::{ColumnStore, OrderFault};
use crate::error::Result;
use crate::model::column::orders;
use crate::query::aggregate::{AggregateQuery, OrderFlags};
use crate::query::data_quality::Fault;
use crate::query::sql::SourceFaults;
use crate::types::dictionary::NONE;
use crate::types::statuses::Basis;
use crate::types::table::Table;

impl<'a> Selection<'a> {
    /// Selects the orders that some measure of `query` takes. Fails if a fault could affect its result.
    pub fn from_query(
        store: &'a ColumnStore,
        query: &'a AggregateQuery,
        filters: Vec<Arc<CompiledFilter>>,
    ) -> Result<Self> {
        let flag_mask = build_flag_mask(store, |flags| {
            query.measures.iter().any(|measure| query.is_order_taken(measure.statuses, flags))
        });
        let (ranges, date_column) = (&query.ranges, query.date_column);
        let mut selection = Self { store, filters, ranges, date_column, flag_mask, excluded_orders: Vec::new() };
        selection.exclude_faulty_orders(query.skip_unreadable, |fault, flags| fault.affects_query(query, flags))?;
        if query.needs_history() && !query.skip_unreadable {
            store.check_history(query.basis)?;
        }
        Ok(selection)
    }
    /// Fails over the first order that may be selected and has a fault for which `is_relevant` holds. With
    /// `skip_unreadable`, it excludes such orders instead.
    pub fn exclude_faulty_orders(
        &mut self,
        skip_unreadable: bool,
        is_relevant: impl Fn(Fault, OrderFlags) -> bool,
    ) -> Result<()> {
        let mut known_relevance = foldhash::HashMap::default();
        for faults in self.store.order_faults.chunk_by(|a, b| a.order == b.order) {
            let (order, flags) = (faults[0].order, self.store.flags[faults[0].order as usize]);
            let relevant = faults
                .iter()
                .filter(|it| *known_relevance.entry((it.fault, flags)).or_insert_with(|| is_relevant(it.fault, flags)));
            let Some(worst) = relevant.min_by_key(|it| it.fault.is_skippable()) else { continue };
            if self.may_select(order, &faults.iter().map(|it| it.fault).collect_vec()) {
                if !(skip_unreadable && worst.fault.is_skippable()) {
                    return Err(worst.fault.to_error(&self.store.get_fault_key(worst)));
                }
                self.excluded_orders.push(order);
            }
        }
        Ok(())
    }
}

impl ColumnStore {
    /// Fails if an order could be a customer's first, had it a readable time and test flag.
    pub(super) fn check_history(&self, basis: Basis) -> Result<()> {
        let is_undated_purchase = |it: &&OrderFault| {
            matches!(it.fault, Fault::InvalidValue(orders::ORDERED_AT | orders::IS_TEST))
                && self.flags[it.order as usize].is_purchase(basis)
                && self.get_foreign_key(Table::Customers).is_some_and(|ids| ids.codes[it.order as usize] != NONE)
        };
        self.order_faults
            .iter()
            .find(is_undated_purchase)
            .map_or(Ok(()), |it| Err(it.fault.to_error(&self.get_fault_key(it))))
    }

    /// Returns each fault that occurs, with the keys of the rows that have it.
    pub fn list_faults(&self) -> Vec<(Fault, Vec<String>)> {
        let of_rows = self.row_faults.iter().map(|&(fault, row)| OrderFault { order: 0, fault, row });
        let mut faults: Vec<(Fault, Vec<String>)> = Vec::new();
        for found in self.order_faults.iter().copied().filter(|it| it.row == NONE).chain(of_rows) {
            match faults.iter_mut().find(|(fault, _)| *fault == found.fault) {
                Some((_, keys)) => keys.push(self.get_fault_key(&found)),
                None => faults.push((found.fault, vec![self.get_fault_key(&found)])),
            }
        }
        faults
    }

    /// Returns the faults that could make the answer to free SQL wrong.
    pub fn find_source_faults(&self) -> SourceFaults {
        let examples = self.list_faults().into_iter().map(|(fault, mut keys)| (fault, keys.swap_remove(0))).collect();
        let basis = self.available.get_default_basis(&self.model.shop);
        SourceFaults {
            examples,
            status_error: self.build_metadata(orders::ORDERED_AT).check_counted_status(&self.model.shop, basis).err(),
        }
    }

    /// Returns the ids of the orders that the default basis counts and that have no lines.
    pub fn list_lineless_orders(&self) -> Vec<String> {
        let basis = self.available.get_default_basis(&self.model.shop);
        let orders =
            self.flags.iter().positions(|flags| flags.contains(OrderFlags::NO_LINES) && flags.is_purchase(basis));
        orders.map(|order| self.get_order_id(order).into_owned()).collect()
    }

    pub(super) fn has_fault(&self, order: usize, predicate: impl Fn(Fault) -> bool) -> bool {
        let faults = &self.order_faults[self.order_faults.partition_point(|it| (it.order as usize) < order)..];
        faults.iter().take_while(|it| it.order as usize == order).any(|it| predicate(it.fault))
    }

    fn get_fault_key(&self, found: &OrderFault) -> String {
        match self.get_foreign_key(found.fault.get_table()) {
            Some(ids) => ids.dictionary.get_spelling(found.row).unwrap_or_default().into_owned(),
            None => self.get_order_id(found.order as usize).into_owned(),
        }
    }
}
