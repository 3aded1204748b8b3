//! Pools the connections to one SQLite file, and retries reads that meet its writer.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::connection::SourceConnection;
use super::errors::SqliteError;
use super::file::{FileStamp, OpenFile};
use super::transaction::ReadTransaction;
use crate::backend::context::QueryContext;
use crate::backend::row_source::{RowSource, SourceVersion, WriterWaitPolicy};
use crate::error::Result;
use crate::model::SemanticModel;

/// How long a locked database is waited for.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);
/// With less time left than this, the lock is reported rather than the timeout.
const MIN_RETRY_TIME: Duration = Duration::from_millis(20);
const MAX_IDLE_CONNECTIONS: usize = 4;
const MAX_RETRIES_AFTER_YIELD: usize = 2;

/// The SQLite file at one path.
pub struct SqliteSource {
    path: PathBuf,
    model: Arc<SemanticModel>,
    pool: Mutex<ConnectionPool>,
    active_read_count: AtomicUsize,
}

/// The connections to one generation of the file.
#[derive(Default)]
struct ConnectionPool {
    idle: Vec<SourceConnection>,
    /// Commit counters are comparable only within one connection, so one is reserved for them.
    version_connection: Option<SourceConnection>,
    file: Option<Arc<OpenFile>>,
    stamp: Option<FileStamp>,
    generation: u64,
}

impl RowSource for SqliteSource {
    type Error = SqliteError;
    type Reader<'t> = ReadTransaction<'t>;

    const IS_POLLED: bool = false;
    const STARTUP_TIMEOUT: Duration = Duration::from_millis(200);

    fn fetch_version(&self, context: &QueryContext) -> Result<SourceVersion> {
        retry_while_locked(context, WriterWaitPolicy::Brief, || {
            let mut pool = self.pool.lock();
            let (file, generation) = self.refresh_pool(&mut pool)?;
            let connection = pool.version_connection.take().map_or_else(|| self.open_connection(file), Ok)?;
            Ok(SourceVersion {
                generation,
                commit_counter: pool.version_connection.insert(connection).fetch_commit_counter()?,
            })
        })
    }

    fn read<T>(
        &self,
        context: &QueryContext,
        wait_policy: WriterWaitPolicy,
        mut work: impl for<'t> FnMut(&Self::Reader<'t>) -> Result<T, SqliteError>,
    ) -> Result<T> {
        retry_while_locked(context, wait_policy, || {
            let mut pool = self.pool.lock();
            let (file, generation) = self.refresh_pool(&mut pool)?;
            let idle = pool.idle.pop();
            drop(pool);
            let mut connection = idle.map_or_else(|| self.open_connection(file), Ok)?;
            let result = connection.run_transaction(&self.active_read_count, context, wait_policy, &mut work);
            let mut pool = self.pool.lock();
            if pool.generation == generation
                && pool.idle.len() < MAX_IDLE_CONNECTIONS
                && !result.as_ref().is_err_and(SqliteError::invalidates_connection)
            {
                pool.idle.push(connection);
            }
            result
        })
    }
}

impl SqliteSource {
    /// Does no I/O: each read opens the file that is at `path` at that time.
    pub fn new(path: &Path, model: Arc<SemanticModel>) -> Self {
        Self { path: path.to_owned(), model, pool: Mutex::default(), active_read_count: AtomicUsize::new(0) }
    }

    fn open_connection(&self, file: Arc<OpenFile>) -> Result<SourceConnection, SqliteError> {
        SourceConnection::open(&self.path, file, self.model.clone())
    }

    /// Drops every connection if the file was replaced or modified, because SQLite's page cache can miss a copy over it.
    fn refresh_pool(&self, pool: &mut ConnectionPool) -> Result<(Arc<OpenFile>, u64), SqliteError> {
        let (file, stamp) = OpenFile::open_checked(&self.path, pool.file.as_ref())?;
        if pool.stamp != Some(stamp) {
            *pool = ConnectionPool {
                file: Some(file.clone()),
                stamp: Some(stamp),
                generation: pool.generation + 1,
                ..ConnectionPool::default()
            };
        }
        Ok((file, pool.generation))
    }
}

fn retry_while_locked<T>(
    context: &QueryContext,
    wait_policy: WriterWaitPolicy,
    mut attempt: impl FnMut() -> Result<T, SqliteError>,
) -> Result<T> {
    let mut remaining_retries = if wait_policy == WriterWaitPolicy::Never { 0 } else { MAX_RETRIES_AFTER_YIELD };
    let mut wait_start = Instant::now();
    loop {
        context.check()?;
        match attempt() {
            Ok(result) => return Ok(result),
            Err(SqliteError::YieldedToWriter) if remaining_retries > 0 => {
                (remaining_retries, wait_start) = (remaining_retries - 1, Instant::now())
            }
            Err(failure)
                if failure.is_lock_contention()
                    && wait_start.elapsed() < LOCK_TIMEOUT
                    && context.get_remaining_time() > MIN_RETRY_TIME => {}
            Err(failure) => return Err(failure.into_tool_error(context)),
        }
        context.sleep_poll_interval()?;
    }
}
