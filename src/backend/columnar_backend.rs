//! The backend for any `RowSource`: reports run on the column store, and `run_sql` in the sandbox.
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;

use super::columnar::{INITIAL_COLUMNS, StoreCache};
use super::context::QueryContext;
use super::inspection::{check_declared_numbers, inspect_tables};
use super::interface::{Backend, QuerySession};
use super::order::{KeyLookup, read_order};
use super::row_source::{RowReader, RowSource, SourceVersion, WriterWaitPolicy};
use super::sandbox::Sandbox;

use crate::error::{ErrorCode, Result};
use crate::model::SemanticModel;
use crate::model::available_columns::AvailableColumns;
use crate::model::column::Visibility;
use crate::query::inspection::Inspection;
use crate::query::order::OrderDetail;
use crate::query::provenance::Provenance;
use crate::query::scope::QueryScope;
use crate::query::sql::{DialectName, SqlRequest, SqlResult, SqlStatement};

const COMPILE_TIMEOUT: Duration = Duration::from_secs(10);

/// A value that is computed from one version of the data, and kept until the next.
type VersionedValue<T> = Mutex<Option<(SourceVersion, Arc<T>)>>;

pub struct ColumnarBackend<S> {
    stores: Arc<StoreCache<S>>,
    sandbox: Sandbox<S>,
    columns: VersionedValue<AvailableColumns>,
    provenance: VersionedValue<Provenance>,
}

impl<S: RowSource> ColumnarBackend<S> {
    /// No snapshot larger than `snapshot_mib` is kept between calls.
    pub fn new(source: S, model: Arc<SemanticModel>, snapshot_mib: usize) -> Self {
        let stores = Arc::new(StoreCache::new(source, model, snapshot_mib.saturating_mul(1 << 20)));
        Self { sandbox: Sandbox::new(stores.clone()), stores, columns: Mutex::default(), provenance: Mutex::default() }
    }

    fn get_or_compute<T>(
        &self,
        cache: &VersionedValue<T>,
        context: &QueryContext,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let version = self.stores.fetch_version_since(context.get_start_time(), context)?;
        if let Some((_, value)) = cache.lock().as_ref().filter(|(cached, _)| *cached == version) {
            return Ok(value.clone());
        }
        let value = Arc::new(compute()?);
        *cache.lock() = Some((version, value.clone()));
        Ok(value)
    }
}

impl<S: RowSource> Backend for ColumnarBackend<S>
where
    for<'t> S::Reader<'t>: KeyLookup<Error = S::Error>,
{
    fn get_dialect(&self) -> DialectName {
        DialectName::Sqlite
    }

    /// A database that is merely busy passes, and is checked again by the first call.
    fn check_source(&self) -> Result<()> {
        let (context, source) = (QueryContext::without_cancellation(S::STARTUP_TIMEOUT), &self.stores.source);
        if !source.should_check_at_startup(&context) {
            return Ok(());
        }
        match source
            .read(&context, WriterWaitPolicy::Brief, |reader| check_declared_numbers(reader, &self.stores.model))
        {
            Err(error) if !matches!(error.code, ErrorCode::DatabaseBusy | ErrorCode::Timeout) => Err(error),
            _ => Ok(()),
        }
    }

    fn fetch_columns(&self, context: &QueryContext) -> Result<AvailableColumns> {
        let read = || {
            self.stores
                .source
                .read(context, WriterWaitPolicy::Brief, |transaction| Ok(RowReader::get_columns(transaction).clone()))
        };
        self.get_or_compute(&self.columns, context, read).map(Arc::unwrap_or_clone)
    }

    fn fetch_provenance(&self, context: &QueryContext) -> Result<Arc<Provenance>> {
        let read =
            || self.stores.source.read(context, WriterWaitPolicy::Brief, |transaction| transaction.read_provenance());
        self.get_or_compute(&self.provenance, context, read)
    }

    fn fetch_order(&self, id: &str, context: &QueryContext) -> Result<OrderDetail> {
        self.stores.source.read(context, WriterWaitPolicy::Brief, |transaction| read_order(transaction, id))
    }

    fn check_sql(&self, statement: &SqlStatement, available: Option<AvailableColumns>) -> Result<()> {
        let fetch_columns = || self.fetch_columns(&QueryContext::without_cancellation(S::STARTUP_TIMEOUT)).ok();
        let available = available.or_else(fetch_columns).unwrap_or_else(|| self.stores.model.list_managed_columns());
        self.sandbox.check_statement(statement, available, &QueryContext::without_cancellation(COMPILE_TIMEOUT))
    }

    fn run_sql(&self, request: &SqlRequest, context: &QueryContext) -> Result<SqlResult> {
        self.sandbox.run_query(request, context)
    }

    fn open_session<'a>(&'a self, scope: &QueryScope, context: &'a QueryContext) -> Result<Box<dyn QuerySession + 'a>> {
        Ok(Box::new(self.stores.open_session(scope, context)?))
    }

    fn inspect_source(&self, context: &QueryContext) -> Result<Inspection> {
        let inspection =
            self.stores.source.read(context, WriterWaitPolicy::Brief, |transaction| inspect_tables(transaction))?;
        let available = self.fetch_columns(context)?;
        let stored = available.iter_tables().flat_map(|table| available.iter_stored(table));
        let columns =
            stored.filter(|column| column.visibility == Visibility::Optional).chain(INITIAL_COLUMNS).collect_vec();
        let store = self.stores.get_complete_store(&columns, context)?;
        Ok(Inspection { faults: store.list_faults(), lineless_orders: store.list_lineless_orders(), ..inspection })
    }
}
