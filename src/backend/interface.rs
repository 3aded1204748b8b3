//! What every backend provides.

use std::sync::Arc;

use super::context::QueryContext;
use crate::error::{Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::dimension::LabelSource;
use crate::query::aggregate::{AggregateQuery, AggregateResult};
use crate::query::cohort::{CohortMonth, CohortQuery, RepeatStatistics};
use crate::query::filter::{Filter, GroupKey};
use crate::query::inspection::Inspection;
use crate::query::labels::LabelDictionary;
use crate::query::order::OrderDetail;
use crate::query::pairs::{ItemPair, PairQuery};
use crate::query::provenance::Provenance;
use crate::query::scope::{QueryScope, SourceMetadata};
use crate::query::search::{SearchQuery, SearchResult};
use crate::query::sql::{DialectName, SqlRequest, SqlResult, SqlStatement};

/// A shop's database, read-only.
pub trait Backend: Send + Sync {
    /// Returns the SQL dialect of `run_sql`.
    fn get_dialect(&self) -> DialectName;

    /// Fails if the source cannot be served, as far as that can be told without delaying start-up.
    fn check_source(&self) -> Result<()>;

    /// Returns the columns that exist for the model.
    fn fetch_columns(&self, context: &QueryContext) -> Result<AvailableColumns>;

    /// Returns what the exports behind an imported database cover. Call it only if the columns say that it is one.
    fn fetch_provenance(&self, _context: &QueryContext) -> Result<Arc<Provenance>> {
        Err(ToolError::new_internal())
    }

    /// Returns the order that `id` names, exactly or by a unique similar spelling.
    fn fetch_order(&self, id: &str, context: &QueryContext) -> Result<OrderDetail>;

    /// Fails if `statement` could never run. `available` stands in for the source's columns if it does not exist yet. A
    /// source that is merely busy or down passes.
    fn check_sql(&self, statement: &SqlStatement, available: Option<AvailableColumns>) -> Result<()>;

    /// Runs one SELECT over the public columns.
    fn run_sql(&self, request: &SqlRequest, context: &QueryContext) -> Result<SqlResult>;

    /// Opens a session on the current data. It fails if a filter of `scope` names a value that the shop never had, but
    /// not for faults in the data. A column that the source lacks is null.
    fn open_session<'a>(&'a self, scope: &QueryScope, context: &'a QueryContext) -> Result<Box<dyn QuerySession + 'a>>;

    /// Scans the source for `check`.
    fn inspect_source(&self, context: &QueryContext) -> Result<Inspection>;
}

/// Answers the queries of one call, within its `QueryScope`.
pub trait QuerySession {
    fn get_metadata(&self) -> &SourceMetadata;

    /// Returns a note that every report of this session must carry, if some data-quality check is out of date.
    fn get_caveat(&self) -> Option<&'static str> {
        None
    }

    /// Returns the dictionary of `dimension::STATUS` or of a label in the scope. It covers every key returned so far.
    /// Unless the collation is `Exact`, in a scope without ranges or filters it has every label that the shop has.
    fn get_dictionary(&self, source: LabelSource) -> &LabelDictionary;

    /// Returns a result for each query, or the error of the first that fails. A backend may share work among them.
    fn run_aggregates(&mut self, queries: &[AggregateQuery]) -> Result<Vec<AggregateResult>>;

    fn search_orders(&mut self, query: &SearchQuery) -> Result<SearchResult>;

    /// Returns the statistics of each group that has a customer. Only orders at most `within_days` after the first count.
    fn compute_repeats(
        &mut self,
        query: &CohortQuery,
        within_days: Option<i32>,
    ) -> Result<Vec<(GroupKey, RepeatStatistics)>>;

    /// Returns each month in which a cohort ordered, in no particular order.
    fn compute_retention(&mut self, query: &CohortQuery) -> Result<Vec<CohortMonth>>;

    /// Returns the first `query.limit` pairs, in no particular order.
    fn find_pairs(&mut self, query: &PairQuery) -> Result<Vec<ItemPair>>;

    /// Returns the keys of the products in the `products` table, sold or not, that pass those of `filters` that are on
    /// a product's id or columns. The scope must have `dimension::PRODUCT`.
    fn list_products(&mut self, filters: &[Filter]) -> Result<Vec<GroupKey>>;

    /// Returns a product's name as it is stored and its category's label. The scope must have `dimension::PRODUCT`,
    /// `PRODUCT_NAME` and `CATEGORY`.
    fn describe_product(&self, product: GroupKey) -> [Option<String>; 2];
}
