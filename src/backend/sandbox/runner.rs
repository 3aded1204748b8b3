//! Gives each query a snapshot of the current data that has the columns it reads, and runs it there.

use std::io;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::pool::{QuerySlots, WorkerPool};
use super::protocol::{ColumnId, QueryFailure, WorkerReply, WorkerRequest};
use crate::backend::columnar::{ColumnStore, StoreCache};
use crate::backend::context::QueryContext;
use crate::backend::row_source::{RowReader, RowSource, SourceVersion, WriterWaitPolicy};
use crate::backend::snapshot::SnapshotFile;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::column::Column;
use crate::query::data_quality::Fault;
use crate::query::sql::{
    QueryInputs, SourceFaults, SqlRequest, SqlResult, SqlStatement, build_unknown_name_error, compute_default_timeout,
};

/// The first attempt may only find the columns, and a further one is needed only if the schema changes meanwhile.
const MAX_ATTEMPTS: usize = 4;

/// Runs SQL on the column store of one source.
pub struct Sandbox<S> {
    stores: Arc<StoreCache<S>>,
    slots: QuerySlots,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
}

/// A snapshot file and the workers that have it open. It is empty until a query needs a store.
struct Snapshot {
    version: Option<SourceVersion>,
    available: AvailableColumns,
    default_timeout: Duration,
    store: OnceLock<(Weak<ColumnStore>, SourceFaults)>,
    file: Mutex<SnapshotFile>,
    workers: WorkerPool,
}

impl<S: RowSource> Sandbox<S> {
    /// Does no I/O.
    pub fn new(stores: Arc<StoreCache<S>>) -> Self {
        Self { stores, slots: QuerySlots::default(), snapshot: Mutex::default() }
    }

    /// Fails if `statement` does not compile against the `available` columns. It reads no data.
    pub fn check_statement(
        &self,
        statement: &SqlStatement,
        available: AvailableColumns,
        context: &QueryContext,
    ) -> Result<()> {
        let mut current = self.snapshot.lock();
        let snapshot = match current.take().filter(|snapshot| snapshot.available == available) {
            Some(snapshot) => snapshot,
            None => Snapshot::new(None, available, 0)?.into(),
        };
        self.send_request(current.insert(snapshot), statement, None, false, context).map(drop)
    }

    /// Runs `request`. `context` limits the loading, which does not count against the query's own timeout.
    pub fn run_query(&self, request: &SqlRequest, context: &QueryContext) -> Result<SqlResult> {
        let result = self.run_attempts(request, context);
        // The snapshot is dropped if its store is not kept between calls.
        self.snapshot.lock().take_if(|it| it.store.get().is_some_and(|(store, _)| store.strong_count() == 0));
        result
    }

    fn run_attempts(&self, request: &SqlRequest, context: &QueryContext) -> Result<SqlResult> {
        let (mut store, mut columns) = (self.stores.find_complete_store(context)?, Vec::<Column>::new());
        let skip_unreadable = self.stores.model.shop.skip_unreadable;
        for _ in 0..MAX_ATTEMPTS {
            let snapshot = self.open_snapshot(store.as_ref(), context)?;
            if let Some(store) = &store {
                columns
                    .iter()
                    .try_for_each(|it| snapshot.file.lock().add_table(store, it.table))
                    .map_err(build_file_error)?;
            }
            let query_context = context.restart_as_sql(request.timeout.unwrap_or(snapshot.default_timeout));
            let slot = self.slots.acquire_slot(&query_context)?;
            // While this call waits, another may fill an empty snapshot from a store that is too old for this one.
            let reply =
                self.send_request(&snapshot, request.statement, Some(request), store.is_some(), &query_context)?;
            drop(slot);
            columns = reply.columns.into_iter().map(|id| snapshot.get_column(id)).collect();
            match (reply.result, snapshot.store.get()) {
                (None, _) => store = Some(self.stores.get_complete_store(&columns, context)?),
                (Some(result), None) => return Ok(result),
                (Some(mut result), Some((_, faults))) => {
                    result.notes.extend(faults.check_inputs(&QueryInputs::from_columns(&columns), skip_unreadable)?);
                    return Ok(result);
                }
            }
        }
        Err(ToolError::new(ErrorCode::DatabaseBusy, "The database's tables keep changing. Try again in a few seconds."))
    }

    /// Returns the snapshot of `store`, or an empty one of the current schema.
    fn open_snapshot(&self, store: Option<&Arc<ColumnStore>>, context: &QueryContext) -> Result<Arc<Snapshot>> {
        let version = Some(self.stores.fetch_version_since(context.get_start_time(), context)?);
        let is_usable = |snapshot: &Arc<Snapshot>| match (snapshot.store.get(), store) {
            (Some((own, _)), _) => store.is_some_and(|store| own.as_ptr() == Arc::as_ptr(store)),
            (None, _) => snapshot.version == version && store.is_none_or(|it| it.available == snapshot.available),
        };
        let mut current = self.snapshot.lock();
        let snapshot = match (current.take().filter(is_usable), store) {
            (Some(snapshot), _) => snapshot,
            (None, Some(store)) if store.count_orders() > 0 => {
                Snapshot::new(version, store.available.clone(), store.count_orders() as u64)?.into()
            }
            (None, _) => self.stores.source.read(context, WriterWaitPolicy::Brief, |reader| {
                let available = store.map_or(reader.get_columns(), |store| &store.available);
                Ok(Snapshot::new(version, available.clone(), reader.count_orders()?)?.into())
            })?,
        };
        store.inspect(|store| _ = snapshot.store.get_or_init(|| (Arc::downgrade(store), store.find_source_faults())));
        Ok(current.insert(snapshot).clone())
    }
    /// Without a `request`, the worker only compiles `statement`.
    fn send_request(
        &self,
        snapshot: &Snapshot,
        statement: &SqlStatement,
        request: Option<&SqlRequest>,
        may_read_tables: bool,
        context: &QueryContext,
    ) -> Result<WorkerReply> {
        let (shop, output) = (&self.stores.model.shop, request.map(|request| request.output).unwrap_or_default());
        let now = request.map(|request| shop.timezone.0.to_zoned_datetime(request.now.to_civil()));
        let message = WorkerRequest {
            statement: statement.clone(),
            tables: Vec::new(),
            now: now.transpose().map_err(|_| ToolError::new_internal())?,
            may_read_tables,
            max_rows: output.max_rows,
            max_bytes: output.max_bytes,
            is_streamed: output.sink.is_some(),
            skip_unreadable: shop.skip_unreadable,
            timeout: context.get_remaining_time(),
        };
        let tables = snapshot.file.lock().tables().clone();
        snapshot.workers.send_request(message, tables, output.sink, context)?.map_err(|failure| match failure {
            QueryFailure::Tool(error) => error,
            QueryFailure::UnknownName(message) => build_unknown_name_error(&message, &snapshot.available),
            QueryFailure::InvalidValue(id, key) => Fault::InvalidValue(snapshot.get_column(id)).to_error(&key),
            QueryFailure::Timeout => context.build_timeout_error(),
        })
    }
}

impl Snapshot {
    fn new(version: Option<SourceVersion>, available: AvailableColumns, order_count: u64) -> Result<Self> {
        let (file, reader) = SnapshotFile::new(&available).map_err(build_file_error)?;
        let (default_timeout, workers) = (compute_default_timeout(order_count), WorkerPool::new(reader));
        Ok(Self { version, available, default_timeout, store: OnceLock::new(), file: file.into(), workers })
    }

    fn get_column(&self, (table, index): ColumnId) -> Column {
        self.available.list_exposed(table)[index]
    }
}

fn build_file_error(error: io::Error) -> ToolError {
    let problem = "Free SQL cannot write its temporary file. Ask the operator to free space in the temporary directory, or to set TMPDIR.";
    ToolError::new(ErrorCode::WorkerFailed, problem).with_operator_detail(error)
}
