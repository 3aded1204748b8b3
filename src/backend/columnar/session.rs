//! One call's queries on a column store.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::aggregate::run_aggregate;
use super::cohorts::{compute_repeats, compute_retention};
use super::pairs::find_pairs;
use super::search::run_search;
use super::selection::CompiledFilter;
use super::store::{ColumnStore, KeyDecoder};
use crate::backend::interface::QuerySession;
use crate::error::Result;
use crate::model::column::{Column, order_items, products};
use crate::model::dimension::{Collation, KeyExpr, LabelSource, STATUS};
use crate::query::aggregate::{AggregateQuery, AggregateResult};
use crate::query::cohort::{CohortMonth, CohortQuery, RepeatStatistics};
use crate::query::data_quality::Fault;
use crate::query::filter::{Condition, Filter, GroupKey, Predicate};
use crate::query::labels::LabelDictionary;
use crate::query::pairs::{ItemPair, PairQuery};
use crate::query::scope::{QueryScope, SourceMetadata};
use crate::query::search::{SearchQuery, SearchResult};
use crate::types::statuses::Basis;
use crate::types::table::Table;

/// Fewer orders than this are aggregated before another thread has woken.
const MIN_PARALLEL_ORDERS: usize = 150_000;

/// A `QuerySession` on a column store.
pub struct ColumnarSession {
    store: Arc<ColumnStore>,
    metadata: SourceMetadata,
    /// That of the status is first.
    dictionaries: Vec<(LabelSource, Arc<LabelDictionary>)>,
    /// The scope's filters on labels, which its queries share.
    label_filters: Vec<(Filter, Arc<CompiledFilter>)>,
}

impl ColumnarSession {
    /// Fails if a filter names a label that the store does not have.
    pub(super) fn new(store: Arc<ColumnStore>, scope: &QueryScope) -> Result<Self> {
        let sources = [STATUS].into_iter().chain(scope.iter_keys().filter_map(|key| key.get_label_source()));
        let get_dictionary = |source| match &store.get_label_column(source).decoder {
            KeyDecoder::Labels(dictionary) => Some((source, dictionary.clone())),
            KeyDecoder::Keys(_) => None,
        };
        let dictionaries = sources.filter_map(get_dictionary).collect();
        let compile = |filter: &Filter| {
            Result::Ok((
                filter.clone(),
                Arc::new(CompiledFilter::new(&store, filter, Basis::Completed, scope.date_column)?),
            ))
        };
        let filters = scope.filters.iter().chain(&scope.extra_filters);
        let label_filters =
            filters.filter(|filter| matches!(filter.key, KeyExpr::Label(_))).map(compile).try_collect()?;
        Ok(Self { metadata: store.build_metadata(scope.date_column), store, dictionaries, label_filters })
    }

    /// Returns whether a store of some of the orders understands the scope as one of them all would. A label or a status
    /// that is missing from a few days may still be one that the shop has.
    pub(super) fn resolves_like_whole_shop(&self, scope: &QueryScope) -> bool {
        let is_resolved = |(filter, compiled): &(Filter, Arc<CompiledFilter>)| match (filter.key, &filter.condition) {
            (KeyExpr::Label(source), Condition::OnLabels(Predicate::In(values) | Predicate::NotIn(values))) => {
                match source.collation {
                    Collation::Exact => {
                        values.iter().all(|id| self.get_dictionary(source).find_spelling(id.as_bytes()).is_some())
                    }
                    Collation::Lowercase => {
                        values.len() == 1 && compiled.get_mask().is_some_and(|mask| !mask.iter().all_equal())
                    }
                    Collation::Folded | Collation::Prefecture => true,
                }
            }
            _ => true,
        };
        self.label_filters.iter().all(is_resolved)
            && self.metadata.has_counted_status(&self.store.model.shop, Basis::Completed)
            && !(self.store.has_midnight_channel && scope.needs_time_of_day())
            // The line may belong to an order that was not read.
            && !self.store.order_faults.iter().any(|it| it.fault == Fault::MismatchedLine)
    }

    fn compile_query_filters(&self, query: &AggregateQuery) -> Result<Vec<Arc<CompiledFilter>>> {
        self.compile_filters(&query.filters, query.basis, query.date_column)
    }

    fn compile_filters(
        &self,
        filters: &[Filter],
        basis: Basis,
        date_column: Column,
    ) -> Result<Vec<Arc<CompiledFilter>>> {
        let compile = |filter: &Filter| match self.label_filters.iter().find(|(known, _)| known == filter) {
            Some((_, compiled)) => Ok(compiled.clone()),
            None => CompiledFilter::new(&self.store, filter, basis, date_column).map(Arc::new),
        };
        filters.iter().map(compile).collect()
    }
}

impl QuerySession for ColumnarSession {
    fn get_metadata(&self) -> &SourceMetadata {
        &self.metadata
    }

    fn get_dictionary(&self, source: LabelSource) -> &LabelDictionary {
        &self.dictionaries.iter().find(|(own, _)| *own == source).expect("the label is in the session's scope").1
    }

    fn run_aggregates(&mut self, queries: &[AggregateQuery]) -> Result<Vec<AggregateResult>> {
        let run = |query| run_aggregate(&self.store, query, self.compile_query_filters(query)?);
        let ranges = queries.iter().flat_map(|query| &query.ranges);
        if ranges.map(|&range| self.store.find_orders_in(range).len()).sum::<usize>() < MIN_PARALLEL_ORDERS {
            return queries.iter().map(run).collect();
        }
        // The grouped queries come last and take longest, so they start first.
        let results: Vec<_> = queries.par_iter().rev().with_max_len(1).map(run).collect();
        results.into_iter().rev().collect()
    }

    fn search_orders(&mut self, query: &SearchQuery) -> Result<SearchResult> {
        run_search(&self.store, query, self.compile_filters(&query.filters, query.basis, query.date_column)?)
    }

    fn compute_repeats(
        &mut self,
        query: &CohortQuery,
        within_days: Option<i32>,
    ) -> Result<Vec<(GroupKey, RepeatStatistics)>> {
        compute_repeats(&self.store, query, self.compile_query_filters(&query.first_orders)?, within_days)
    }

    fn compute_retention(&mut self, query: &CohortQuery) -> Result<Vec<CohortMonth>> {
        compute_retention(&self.store, query, self.compile_query_filters(&query.first_orders)?)
    }

    fn find_pairs(&mut self, query: &PairQuery) -> Result<Vec<ItemPair>> {
        let mut lines = query.lines.clone();
        lines.filters.push(PairQuery::build_quantity_filter());
        find_pairs(&self.store, query, self.compile_query_filters(&lines)?, self.get_dictionary(query.item))
    }

    fn list_products(&mut self, filters: &[Filter]) -> Result<Vec<GroupKey>> {
        let mut codes = (1..=self.store.listed_row_counts[Table::Products as usize]).collect_vec();
        for filter in filters {
            match (&filter.key.list_columns()[..], &filter.condition) {
                (&[column], _)
                    if column == order_items::PRODUCT_ID || (column.table == Table::Products && column.is_text()) =>
                {
                    let compiled = self.compile_filters(std::slice::from_ref(filter), Basis::Completed, column)?;
                    codes.retain(|&code| compiled[0].get_mask().is_some_and(|mask| mask[code as usize]));
                }
                (&[column], Condition::OnKeys(predicate)) if column.table == Table::Products => {
                    codes.retain(|&code| predicate.matches_key(self.store.get_number_key(column, code as usize)));
                }
                _ => {}
            }
        }
        Ok(codes.into_iter().map(GroupKey::from).collect())
    }

    fn describe_product(&self, product: GroupKey) -> [Option<String>; 2] {
        let [name, category] = [products::PRODUCT_NAME, products::CATEGORY].map(|column| {
            let labels = self.store.get_labels(column)?;
            Some((&labels.dictionary, labels.codes[usize::try_from(product).ok()?]))
        });
        let name = name.and_then(|(names, code)| names.get_spelling(code));
        [name, category.and_then(|(categories, code)| categories.get_label(categories.get_group_key(code)))]
            .map(|label| label.map(String::from))
    }
}
