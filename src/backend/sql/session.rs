//! One call's queries: loads the metadata that they need, and plans again when a result shows that it was stale.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use itertools::Itertools;

use super::ast::Select;
use super::batch::Batch;
use super::cache::METADATA_TTL;
use super::decoder::aggregate::decode_aggregates;
use super::decoder::cohorts::{decode_cohort_month, decode_repeats};
use super::decoder::outcome::Outcome;
use super::decoder::search::decode_search;
use super::dictionaries::Dictionaries;
use super::planner::cohorts::{plan_repeats, plan_retention};
use super::planner::context::{PlanContext, PlanMode};
use super::planner::pairs::{PairLayout, plan_pairs};
use super::planner::scan::build_key_predicate;
use super::planner::{aggregate, search};
use super::reader::SourceReader;
use super::rows::Row;
use super::statistics::{MetadataCache, Statistics};
use crate::backend::interface::QuerySession;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::column::{order_items, products};
use crate::model::dimension::{CATEGORY, Collation, KeyExpr, LabelSource, PRODUCT, PRODUCT_NAME, STATUS};
use crate::query::aggregate::{AggregateQuery, AggregateResult};
use crate::query::cohort::{CohortMonth, CohortQuery, RepeatStatistics};
use crate::query::filter::{Condition, Filter, GroupKey, NULL_KEY};
use crate::query::labels::LabelDictionary;
use crate::query::pairs::{ItemPair, PairQuery};
use crate::query::scope::{QueryScope, SourceMetadata};
use crate::query::search::{SearchQuery, SearchResult};
use crate::types::table::Table;

/// It allows for one exact plan, and for labels that change while the call runs.
const MAX_PLAN_ATTEMPTS: usize = 6;

/// A `QuerySession` on a SQL engine.
pub struct SqlSession<'a> {
    reader: SourceReader<'a>,
    cache: &'a MetadataCache,
    statistics: Arc<Statistics>,
    /// Whether the data has changed since `statistics` were read.
    has_stale_statistics: bool,
    metadata: SourceMetadata,
    dictionaries: Dictionaries,
    /// The filters whose labels have been looked up.
    resolved_filters: Vec<Filter>,
    /// The name and the category key of each row of `products`, if the scope describes products.
    products: Option<HashMap<GroupKey, (Option<String>, GroupKey)>>,
    /// Once a call has needed an exact plan, its later statements start with one.
    mode: PlanMode,
}

impl<'a> SqlSession<'a> {
    /// Fails if a filter of `scope` names a value that the shop never had.
    pub fn new(reader: SourceReader<'a>, cache: &'a MetadataCache, scope: &QueryScope) -> Result<Self> {
        let (statistics, has_stale_statistics) = cache.refresh_statistics(&reader)?;
        let metadata = SourceMetadata {
            columns: reader.schema.columns.clone(),
            covered_days: None,
            has_date_only_values: statistics.has_date_only_values(scope.date_column),
            statuses: Vec::new(),
        };
        let (dictionaries, resolved_filters) = Default::default();
        let mode = PlanMode::Optimistic;
        let mut session = Self {
            reader,
            cache,
            statistics,
            has_stale_statistics,
            metadata,
            dictionaries,
            resolved_filters,
            products: None,
            mode,
        };
        if [PRODUCT, PRODUCT_NAME].iter().all(|&source| scope.dimensions.contains(&KeyExpr::Label(source))) {
            session.load_products()?;
        }
        session.load_labels(scope.iter_keys().chain([KeyExpr::Label(STATUS)]), scope.filters.iter())?;
        session.load_metadata(scope)?;
        Ok(session)
    }

    fn get_plan_context(&self) -> PlanContext<'_> {
        let Self { reader, statistics, dictionaries, mode, .. } = self;
        PlanContext { schema: &reader.schema, statistics, dictionaries, mode: *mode }
    }

    fn load_spellings(&mut self, sources: &[LabelSource], max_age: Duration) -> Result<()> {
        self.dictionaries.load_spellings(&self.reader, &self.cache.spellings, sources, max_age)
    }

    fn load_metadata(&mut self, scope: &QueryScope) -> Result<()> {
        let schema = self.reader.schema.clone();
        let list_statuses =
            |session: &Self| session.get_dictionary(STATUS).list_labels().into_iter().map_into().collect();
        self.metadata.statuses = list_statuses(self);
        // A scope with no measures only describes the shop, for which cached metadata will do.
        if !scope.measures.is_empty() || scope.lists_orders {
            if !self.metadata.has_counted_status(&schema.shop, schema.columns.get_default_basis(&schema.shop)) {
                self.load_spellings(&[STATUS], self.reader.driver.get_min_refresh_interval())?;
                self.metadata.statuses = list_statuses(self);
            }
            let is_covered = self.statistics.get_covered_days().is_some_and(|days| {
                !scope.ranges.is_empty() && scope.ranges.iter().all(|it| it.to_days().intersect(days) == it.to_days())
            });
            if !is_covered {
                self.statistics.update_covered_days(&self.reader)?;
            }
        }
        self.metadata.covered_days = self.statistics.get_covered_days();
        Ok(())
    }

    /// Reads the current rows of `products`, which also yields all their names and categories.
    fn load_products(&mut self) -> Result<()> {
        let (schema, mut products) = (&*self.reader.schema, HashMap::default());
        if schema.columns.has_table(Table::Products) {
            let (mut select, mut batch) = (schema.select_from(Table::Products), Batch::default());
            let [id, name, category] = [products::PRODUCT_ID, products::PRODUCT_NAME, products::CATEGORY]
                .map(|column| select.add_column(schema.build_text(column)));
            let select = batch.add_select(select);
            for row in self.reader.run_batch(&batch)?.iter_rows(select) {
                let [id, _, category] = [(PRODUCT, id), (PRODUCT_NAME, name), (CATEGORY, category)]
                    .map(|(source, field)| self.dictionaries.intern(source, row.get_label(field)));
                products.entry(id).or_insert_with(|| (row.get_label(name).map(String::from), category));
            }
        }
        products.remove(&NULL_KEY);
        self.products = Some(products);
        Ok(())
    }

    /// Gives each label of `keys` a dictionary, and makes sure that each of `filters` can be resolved against its own.
    fn load_labels<'f>(
        &mut self,
        keys: impl Iterator<Item = KeyExpr>,
        filters: impl Iterator<Item = &'f Filter>,
    ) -> Result<()> {
        let sources = keys.filter_map(|key| key.get_label_source()).unique();
        let new_sources = sources.filter(|&source| !self.dictionaries.contains(source)).collect_vec();
        self.load_spellings(&new_sources, METADATA_TTL)?;
        let mut current_sources = if self.products.is_some() { vec![PRODUCT_NAME, CATEGORY] } else { Vec::new() };
        for filter in filters {
            let source = filter.key.get_label_source().filter(|_| !self.resolved_filters.contains(filter));
            let Some(source) = source else { continue };
            let is_resolvable = |session: &Self| {
                session.get_dictionary(source).match_labels(filter, &session.reader.schema.shop).map(drop)
            };
            if source.collation == Collation::Exact {
                self.dictionaries.load_ids(&self.reader, source, filter)?;
            } else if !self.dictionaries.is_guarded(source) && !current_sources.contains(&source) {
                self.load_spellings(&[source], Duration::ZERO)?;
                current_sources.push(source);
            } else if is_resolvable(self).is_err() {
                // The cache may be the only reason to fail.
                self.load_spellings(&[source], self.reader.driver.get_min_refresh_interval())?;
            }
            is_resolvable(self)?;
            self.resolved_filters.push(filter.clone());
        }
        Ok(())
    }

    /// Runs the SELECT that `plan_select` returns, and passes its rows to `decode`. The same statement has the aggregates of
    /// `checked_queries`, which find the faults and the unknown spellings among its orders.
    fn run_checked_select<L, T>(
        &mut self,
        checked_queries: &[AggregateQuery],
        plan_select: impl Fn(PlanContext) -> Result<(Select, L)>,
        decode: impl Fn(&mut Dictionaries, &L, Vec<Row>) -> Result<T>,
    ) -> Result<T> {
        let filters = self.prepare_queries(checked_queries)?;
        self.run_until_complete(&filters, |session| {
            let mut plan = aggregate::plan_aggregates(session.get_plan_context(), checked_queries)?;
            let (select, layout) = plan_select(session.get_plan_context())?;
            let select = plan.batch.add_select(select);
            plan.merged_labels
                .extend(checked_queries.iter().flat_map(|it| &it.dimensions).filter_map(KeyExpr::get_label_source));
            let result = session.reader.run_batch(&plan.batch)?;
            let outcome =
                decode_aggregates(&session.reader.schema, &mut session.dictionaries, checked_queries, &plan, &result)?;
            outcome.try_map(|_| decode(&mut session.dictionaries, &layout, result.iter_rows(select).collect()))
        })
    }

    /// Loads the labels of `queries`, chooses the plan's mode, and returns their filters.
    fn prepare_queries<'q>(&mut self, queries: &'q [AggregateQuery]) -> Result<Vec<&'q Filter>> {
        let filters = queries.iter().flat_map(|query| &query.filters).collect_vec();
        self.load_labels(queries.iter().flat_map(AggregateQuery::iter_keys), filters.iter().copied())?;
        self.mode = aggregate::choose_mode(self.get_plan_context(), queries);
        Ok(filters)
    }

    /// Calls `attempt` until its plan's assumptions hold.
    fn run_until_complete<T>(
        &mut self,
        filters: &[&Filter],
        attempt: impl Fn(&mut Self) -> Result<Outcome<T>>,
    ) -> Result<T> {
        for _ in 0..MAX_PLAN_ATTEMPTS {
            let code_counts = self.dictionaries.count_label_codes();
            let outcome = attempt(self);
            for (source, _) in code_counts.iter().filter(|&&(it, count)| self.get_dictionary(it).count_codes() > count)
            {
                self.cache.spellings.invalidate(source.columns);
            }
            match outcome? {
                Outcome::Complete(result) => return Ok(result),
                Outcome::NeedsExactPlan => self.mode = PlanMode::Exact,
                Outcome::NeedsNewPlan => {}
                Outcome::NeedsSpellings => {
                    let sources = filters.iter().filter_map(|filter| filter.key.get_label_source());
                    self.load_spellings(&sources.unique().collect_vec(), Duration::ZERO)?;
                }
            }
        }
        Err(ToolError::new(ErrorCode::DatabaseBusy, "The shop's labels kept changing during the query. Try again."))
    }
}

impl QuerySession for SqlSession<'_> {
    fn get_metadata(&self) -> &SourceMetadata {
        &self.metadata
    }

    fn get_caveat(&self) -> Option<&'static str> {
        self.has_stale_statistics.then_some(
            "The whole database is checked every 10 minutes, and has changed since. Figures are current, but a new \
             duplicate order, invalid or unmatched line, or order without lines or time of day may be unreported.",
        )
    }

    fn get_dictionary(&self, source: LabelSource) -> &LabelDictionary {
        self.dictionaries.get(source)
    }

    fn run_aggregates(&mut self, queries: &[AggregateQuery]) -> Result<Vec<AggregateResult>> {
        let filters = self.prepare_queries(queries)?;
        self.run_until_complete(&filters, |session| {
            let plan = aggregate::plan_aggregates(session.get_plan_context(), queries)?;
            let result = session.reader.run_batch(&plan.batch)?;
            decode_aggregates(&session.reader.schema, &mut session.dictionaries, queries, &plan, &result)
        })
    }

    fn search_orders(&mut self, query: &SearchQuery) -> Result<SearchResult> {
        self.load_labels(query.filters.iter().map(|filter| filter.key), query.filters.iter())?;
        self.mode = search::choose_mode(self.get_plan_context(), query);
        self.run_until_complete(&query.filters.iter().collect_vec(), |session| {
            let plan = search::plan_search(session.get_plan_context(), query)?;
            let result = session.reader.run_batch(&plan.batch)?;
            decode_search(&session.reader.schema, &session.statistics, query, &plan, &result)
        })
    }

    fn compute_repeats(
        &mut self,
        query: &CohortQuery,
        within_days: Option<i32>,
    ) -> Result<Vec<(GroupKey, RepeatStatistics)>> {
        let dimension = query.first_orders.dimensions.first().copied();
        self.run_checked_select(
            &[query.first_orders.clone(), query.all_orders.clone()],
            |context| plan_repeats(context, query, within_days),
            |dictionaries, layout, rows| decode_repeats(dictionaries, dimension, layout, rows),
        )
    }

    fn compute_retention(&mut self, query: &CohortQuery) -> Result<Vec<CohortMonth>> {
        self.run_checked_select(
            &[query.first_orders.clone(), query.all_orders.clone()],
            |context| plan_retention(context, query),
            |_, layout, rows| rows.into_iter().map(|row| decode_cohort_month(layout, row)).collect(),
        )
    }

    fn find_pairs(&mut self, query: &PairQuery) -> Result<Vec<ItemPair>> {
        self.load_labels(query.lines.iter_keys(), query.first_item.iter())?;
        let decode = |dictionaries: &mut Dictionaries, layout: &PairLayout, rows: Vec<Row>| {
            let decode_pair = |row: Row| ItemPair {
                keys: layout.labels.map(|field| dictionaries.intern(query.item, row.get_label(field))),
                item_order_counts: layout.item_order_counts.map(|field| row.get_count(field)),
                order_count: row.get_count(layout.order_count),
            };
            Ok(rows.into_iter().map(decode_pair).collect())
        };
        self.run_checked_select(std::slice::from_ref(&query.lines), |context| plan_pairs(context, query), decode)
    }

    fn list_products(&mut self, filters: &[Filter]) -> Result<Vec<GroupKey>> {
        self.load_labels(filters.iter().map(|filter| filter.key), filters.iter())?;
        let (context, schema) = (self.get_plan_context(), &*self.reader.schema);
        let mut select = schema.select_from(Table::Products);
        let unfiltered = select.clone();
        for filter in filters {
            let column = match filter.key.list_columns()[..] {
                [order_items::PRODUCT_ID] => products::PRODUCT_ID,
                [column] if column.table == Table::Products => column,
                _ => continue,
            };
            select.add_condition(match (filter.key.get_label_source(), &filter.condition) {
                (Some(source), _) => context.build_column_filter(filter, source, &[column])?.predicate,
                (None, Condition::OnKeys(predicate)) => {
                    build_key_predicate(schema.build_fixed(column), true, predicate)
                }
                (None, Condition::OnLabels(_)) => return Err(ToolError::new_internal()),
            });
        }
        let ids = match &self.products {
            Some(products) if select == unfiltered => return Ok(products.keys().copied().sorted().collect()),
            _ if !schema.columns.has_table(Table::Products) => Vec::new(),
            _ => self.reader.fetch_texts(select, schema.build_text(products::PRODUCT_ID))?,
        };
        let ids = ids.iter().filter(|id| !id.is_empty()).unique();
        Ok(ids.map(|id| self.dictionaries.intern(PRODUCT, Some(id))).collect())
    }

    fn describe_product(&self, product: GroupKey) -> [Option<String>; 2] {
        let Some((name, category)) = self.products.as_ref().and_then(|it| it.get(&product)) else {
            return [None, None];
        };
        [name.clone(), self.get_dictionary(CATEGORY).get_label(*category).map(String::from)]
    }
}
