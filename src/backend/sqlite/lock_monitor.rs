//! Detects a waiting writer, so that a read can release its lock. In rollback-journal mode, reads block writes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, ffi};

use crate::backend::context::QueryContext;
use crate::backend::row_source::WriterWaitPolicy;

/// The number of virtual machine steps between calls of the progress handler.
const STEPS_PER_CHECK: i32 = 4000;
/// The maximum time that a writer is blocked, with a margin below the documented two seconds.
const MAX_WRITER_WAIT: Duration = Duration::from_millis(1800);
const PROBE_INTERVAL: Duration = Duration::from_millis(10);

/// Queries locks through SQLite's own handle on the database file.
#[derive(Clone, Copy)]
pub struct LockProbe(*mut ffi::sqlite3_file);

// SAFETY: it is used only by the thread that is using its connection, and moves between threads with it.
#[expect(unsafe_code)]
unsafe impl Send for LockProbe {}

#[expect(unsafe_code)]
impl LockProbe {
    /// Creates a probe, which must not be used after `connection` is closed.
    pub(super) fn new(connection: &Connection) -> Self {
        let mut file: *mut ffi::sqlite3_file = std::ptr::null_mut();
        // SAFETY: this file control writes one pointer, which stays valid while the connection is open.
        unsafe {
            ffi::sqlite3_file_control(
                connection.handle(),
                c"main".as_ptr(),
                ffi::SQLITE_FCNTL_FILE_POINTER,
                (&raw mut file).cast(),
            )
        };
        Self(file)
    }

    /// Returns whether a writer holds the RESERVED lock, which it keeps while it waits for readers to finish.
    pub fn has_pending_writer(self) -> bool {
        let mut reserved = 0;
        // SAFETY: the reader that owns this probe also owns its connection, and the method only queries a lock.
        unsafe {
            if let Some(check) = self.0.as_ref().and_then(|file| file.pMethods.as_ref()?.xCheckReservedLock) {
                check(self.0, &raw mut reserved);
            }
        }
        reserved != 0
    }
}

/// Interrupts a read on timeout, on cancellation, or when a writer has waited for `max_writer_wait`.
pub struct ReadMonitor {
    query_context: QueryContext,
    max_writer_wait: Duration,
    writer: Mutex<WriterState>,
}

struct WriterState {
    /// The probe, or `None` in WAL mode, where reads block no writer, and after the read has finished.
    probe: Option<LockProbe>,
    last_probe_time: Instant,
    waiting_since: Option<Instant>,
    has_yielded: bool,
}

impl ReadMonitor {
    pub(super) fn new(
        query_context: &QueryContext,
        probe: Option<LockProbe>,
        wait_policy: WriterWaitPolicy,
    ) -> Arc<Self> {
        let max_writer_wait = if wait_policy == WriterWaitPolicy::Brief { MAX_WRITER_WAIT } else { Duration::ZERO };
        let writer = WriterState { probe, last_probe_time: Instant::now(), waiting_since: None, has_yielded: false };
        Arc::new(Self { query_context: query_context.clone(), max_writer_wait, writer: writer.into() })
    }

    /// Installs the monitor as the progress handler of `connection`.
    pub fn attach_to(self: &Arc<Self>, connection: &mut Connection) -> rusqlite::Result<()> {
        let monitor = self.clone();
        connection.progress_handler(
            STEPS_PER_CHECK,
            Some(move || monitor.should_yield() || monitor.query_context.check().is_err()),
        )
    }

    /// Stops probing and returns whether the read yielded to a writer.
    pub(super) fn finish(&self) -> bool {
        let mut writer = self.writer.lock();
        writer.probe = None;
        writer.has_yielded
    }

    fn should_yield(&self) -> bool {
        let (now, mut writer) = (Instant::now(), self.writer.lock());
        if let Some(probe) = writer.probe.filter(|_| now - writer.last_probe_time >= PROBE_INTERVAL) {
            writer.waiting_since =
                probe.has_pending_writer().then(|| writer.waiting_since.unwrap_or(writer.last_probe_time));
            writer.last_probe_time = now;
        }
        writer.has_yielded |= writer.waiting_since.is_some_and(|since| now - since >= self.max_writer_wait);
        writer.has_yielded
    }
}
