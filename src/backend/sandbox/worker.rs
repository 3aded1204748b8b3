//! The worker process, which reads one request per line and writes one reply per line.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use serde_json::Value;

use super::date_functions::{SharedClock, register_date_functions};
use super::protocol::{QueryFailure, WorkerMessage, WorkerReply, WorkerRequest, write_message};
use super::query::CheckedQuery;
use super::tables::{QueryState, SharedState};
use super::{authorizer, functions, memory, tables};
use crate::backend::snapshot::{MappedTable, SnapshotMapper};
use crate::error::ToolError;
use crate::platform;
use crate::query::row_sink::RowSink;
use crate::query::sql::SqlOutput;

/// These two limits are multiplied by the largest table's row count divided by `ROWS_PER_LIMIT`, rounded up.
const MAX_HEAP_BYTES: usize = 64 << 20;
const MAX_TEMP_FILE_BYTES: usize = 256 << 20;
const ROWS_PER_LIMIT: usize = 1_000_000;
const MAX_OPEN_FILES: u64 = 24;
const STACK_BYTES: usize = 8 << 20;
const STEPS_PER_DEADLINE_CHECK: i32 = 10_000;
const SQLITE_LIMITS: [(Limit, i32); 6] = [
    (Limit::SQLITE_LIMIT_LENGTH, 4 << 20),
    (Limit::SQLITE_LIMIT_EXPR_DEPTH, 500),
    (Limit::SQLITE_LIMIT_COMPOUND_SELECT, 200),
    (Limit::SQLITE_LIMIT_COLUMN, 500),
    (Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 1000),
    (Limit::SQLITE_LIMIT_ATTACHED, 0),
];
const SKIPPED_VALUES_NOTE: &str =
    "Stored values that cannot be read were taken as NULL; the reports leave those orders out altogether.";

/// An in-memory connection that contains only the virtual tables.
struct Session {
    connection: Connection,
    state: SharedState,
    clock: SharedClock,
}

/// Serves requests from stdin until it is closed. The handle that would be stderr is the snapshot.
pub fn serve_as_worker() -> anyhow::Result<()> {
    let worker = Arc::new(Mutex::new((SnapshotMapper::new(platform::duplicate_stderr()?), None)));
    // While one thread runs a query, the other waits on stdin. The process thus exits when its parent does, even in the
    // middle of a function that cannot be interrupted.
    let serve = move || {
        let handle_line = |line: String| handle_request(&mut worker.lock(), serde_json::from_str(&line)?);
        let mut lines = std::iter::from_fn(|| io::stdin().lines().next()?.ok());
        let outcome = catch_unwind(AssertUnwindSafe(|| lines.try_for_each(handle_line)));
        std::process::exit(i32::from(!matches!(outcome, Ok(Ok(())))))
    };
    let spawn = |serve| std::thread::Builder::new().stack_size(STACK_BYTES).spawn(serve);
    spawn(serve.clone()).and_then(|_| spawn(serve))?.join().map_err(|_| ToolError::new_internal().into())
}

fn handle_request(
    (mapper, session): &mut (SnapshotMapper, Option<Session>),
    mut request: WorkerRequest,
) -> anyhow::Result<()> {
    let deadline = Instant::now() + request.timeout;
    let session = match session {
        Some(session) if request.tables.is_empty() => session,
        _ => session.insert(Session::new(request.tables.drain(..).map(|it| mapper.map_table(it)).try_collect()?)?),
    };
    session.connection.progress_handler(STEPS_PER_DEADLINE_CHECK, Some(move || Instant::now() >= deadline))?;
    *session.state.lock() = QueryState {
        skip_unreadable: request.skip_unreadable,
        may_have_row_list: super::row_list::may_have_row_list(&request.statement.text),
        ..QueryState::default()
    };
    let reply = session.run_query(request).map_err(|failure| session.state.lock().failure.take().unwrap_or(failure));
    Ok(write_message(io::stdout(), &WorkerMessage::Reply(reply))?)
}

/// Sends each batch of rows to the server.
struct BatchSender;

impl RowSink for BatchSender {
    fn write_rows(&self, columns: &[String], rows: Vec<Vec<Value>>) -> Result<(), ToolError> {
        let batch = WorkerMessage::Batch { columns: columns.to_vec(), rows };
        write_message(io::stdout(), &batch).map_err(|_| ToolError::new_internal())
    }
}

impl Session {
    fn new(tables: Vec<&'static MappedTable>) -> anyhow::Result<Self> {
        let row_counts = tables.iter().filter_map(|table| Some(table.columns[0].1.as_ref()?.codes.len()));
        let scale = row_counts.fold(1, usize::max).div_ceil(ROWS_PER_LIMIT);
        platform::set_resource_limits((MAX_TEMP_FILE_BYTES * scale) as u64, MAX_OPEN_FILES)?;
        memory::set_memory_limit(MAX_HEAP_BYTES * scale);
        let (mut connection, state, clock) =
            (Connection::open_in_memory()?, SharedState::default(), SharedClock::default());
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        // With one more thread, a large sort runs while its rows are still being produced.
        connection.execute_batch("PRAGMA query_only = ON; PRAGMA threads = 1")?;

        SQLITE_LIMITS.iter().try_for_each(|&(limit, value)| connection.set_limit(limit, value).map(drop))?;
        functions::register_functions(&connection)?;
        register_date_functions(&connection, &clock)?;
        tables::register_tables(&connection, &tables, &state)?;
        authorizer::install_authorizer(&mut connection, tables, state.clone())?;
        Ok(Self { connection, state, clock })
    }

    fn run_query(&self, request: WorkerRequest) -> Result<WorkerReply, QueryFailure> {
        let query = CheckedQuery::prepare(&self.connection, &request.statement)?;
        let used = self.state.lock().columns.clone();
        let columns = used.iter().map(|&(table, index)| (table.table, index)).collect();
        let has_data =
            |&(table, index): &(&MappedTable, usize)| request.may_read_tables && table.columns[index].1.is_some();
        let Some(now) = request.now.filter(|_| used.iter().all(has_data)) else {
            return Ok(WorkerReply { columns, result: None });
        };
        if let [(MappedTable { table, columns: data }, _)] = used[..]
            && let Some(key) = &data[0].1
            && let result @ Some(_) = query.try_count_rows(&self.connection, table.name(), key.codes.len())
        {
            return Ok(WorkerReply { columns, result });
        }
        *self.clock.lock() = now;
        let sink = request.is_streamed.then_some(&BatchSender as &dyn RowSink);
        let mut result = query.run(SqlOutput { max_rows: request.max_rows, max_bytes: request.max_bytes, sink })?;
        result.notes.extend(self.state.lock().has_skipped_value.then(|| SKIPPED_VALUES_NOTE.to_owned()));
        Ok(WorkerReply { columns, result: Some(result) })
    }
}
