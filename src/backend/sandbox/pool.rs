//! Reuses worker processes, and kills one whose call is cancelled or has timed out.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::protocol::{QueryFailure, WORKER_COMMAND, WorkerMessage, WorkerReply, WorkerRequest, write_message};
use crate::backend::context::QueryContext;
use crate::backend::snapshot::TableLayout;
use crate::error::{ErrorCode, Result, ToolError};
use crate::platform;
use crate::query::row_sink::RowSink;

const MAX_QUERIES: usize = 3;
/// The time in which a worker may stop its query itself, and so be reused.
const KILL_GRACE_PERIOD: Duration = Duration::from_millis(80);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Limits the queries that run at once.
#[derive(Default)]
pub struct QuerySlots([Mutex<()>; MAX_QUERIES]);

/// The processes that have one snapshot open, spawned on demand.
pub struct WorkerPool {
    snapshot: File,
    idle_workers: Mutex<Vec<Worker>>,
}

struct Worker {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// The tables that it was last sent.
    tables: Arc<Vec<TableLayout>>,
    watchdog_state: Arc<Mutex<WatchdogState>>,
    watchdog: Thread,
}

struct WatchdogState {
    process: Child,
    /// The context of the running query.
    query_context: Option<QueryContext>,
    is_watchdog_parked: bool,
}

impl QuerySlots {
    /// Waits for a free slot until `context` times out.
    pub fn acquire_slot(&self, context: &QueryContext) -> Result<MutexGuard<'_, ()>> {
        loop {
            if let Some(slot) = self.0.iter().find_map(Mutex::try_lock) {
                return Ok(slot);
            }
            if context.sleep_poll_interval().is_err() {
                let problem = format!(
                    "{MAX_QUERIES} other queries were running for the whole time limit. Send them one at a time."
                );
                return context.check_not_cancelled().and(Err(ToolError::new(ErrorCode::Timeout, problem)));
            }
        }
    }
}

impl WorkerPool {
    /// `snapshot` must be a read-only handle.
    pub fn new(snapshot: File) -> Self {
        Self { snapshot, idle_workers: Mutex::default() }
    }

    /// Sends `request` to a worker, with `tables` if it has not had them yet.
    pub fn send_request(
        &self,
        mut request: WorkerRequest,
        tables: Arc<Vec<TableLayout>>,
        sink: Option<&dyn RowSink>,
        context: &QueryContext,
    ) -> Result<Result<WorkerReply, QueryFailure>> {
        let idle_worker = self.idle_workers.lock().pop().filter(Worker::is_alive);
        let outcome = idle_worker.map_or_else(|| Worker::spawn(&self.snapshot), Ok).and_then(|mut worker| {
            if !Arc::ptr_eq(&worker.tables, &tables) {
                (request.tables, worker.tables) = (tables.to_vec(), tables);
            }
            let reply = worker.execute_request(&request, sink, context)?;
            self.idle_workers.lock().push(worker);
            Ok(reply)
        });
        outcome.or_else(|error| {
            context.check()?;
            tracing::warn!("a SQL worker ended unexpectedly: {error}");
            let problem = "The query's process ended, perhaps over its limit on temporary disk space. Narrow the query and try again.";
            Err(ToolError::new(ErrorCode::WorkerFailed, problem))
        })
    }
}

impl Worker {
    fn spawn(snapshot: &File) -> io::Result<Self> {
        let mut command = Command::new(platform::get_executable_path()?);
        command.arg(WORKER_COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped());
        for variable in ["EC_MCP_DB", "EC_MCP_EXPORTS", "MYSQL_PWD"] {
            command.env_remove(variable);
        }
        // The standard handles are the only ones that a child inherits on every platform.
        let mut process = command.stderr(snapshot.try_clone()?).spawn()?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let watchdog_state =
            Arc::new(Mutex::new(WatchdogState { process, query_context: None, is_watchdog_parked: false }));
        let weak = Arc::downgrade(&watchdog_state);
        let watchdog = thread::Builder::new().spawn(move || run_watchdog(&weak))?.thread().clone();
        Ok(Self { input, output: BufReader::new(output), tables: Arc::default(), watchdog_state, watchdog })
    }

    fn is_alive(&self) -> bool {
        matches!(self.watchdog_state.lock().process.try_wait(), Ok(None))
    }

    fn execute_request(
        &mut self,
        request: &WorkerRequest,
        sink: Option<&dyn RowSink>,
        query_context: &QueryContext,
    ) -> io::Result<Result<WorkerReply, QueryFailure>> {
        let mut watchdog_state = self.watchdog_state.lock();
        watchdog_state.query_context = Some(query_context.clone());
        if watchdog_state.is_watchdog_parked {
            self.watchdog.unpark();
        }
        drop(watchdog_state);
        write_message(&self.input, request)?;
        let mut written = Ok(());
        let reply = loop {
            let mut line = Vec::new();
            self.output.read_until(b'\n', &mut line)?;
            match serde_json::from_slice(&line)? {
                WorkerMessage::Reply(reply) => break reply,
                // After a failure the rest is still read, so that the worker can be reused.
                WorkerMessage::Batch { columns, rows } => {
                    written =
                        written.and_then(|()| sink.ok_or_else(ToolError::new_internal)?.write_rows(&columns, rows))
                }
            }
        };
        // The watchdog takes the context when it kills the process, which must then not be reused.
        self.watchdog_state.lock().query_context.take().ok_or(io::ErrorKind::TimedOut)?;
        Ok(written.map_err(QueryFailure::from).and(reply))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.watchdog.unpark();
    }
}

impl Drop for WatchdogState {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn run_watchdog(watchdog_state: &Weak<Mutex<WatchdogState>>) {
    loop {
        thread::sleep(POLL_INTERVAL);
        let Some(strong) = watchdog_state.upgrade() else { return };
        let mut state = strong.lock();
        if state.query_context.take_if(|query_context| query_context.is_overdue_by(KILL_GRACE_PERIOD)).is_some() {
            let _ = state.process.kill();
        }
        let is_idle = state.query_context.is_none();
        state.is_watchdog_parked = is_idle;
        drop(state);
        drop(strong);
        if is_idle {
            thread::park();
        }
    }
}
