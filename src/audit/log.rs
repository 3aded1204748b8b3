//! Appends lines to the audit log under a file lock.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;

use super::chain::Link;
use super::event::AuditEvent;
use crate::config::Settings;
use crate::error::{ErrorCode, Result, ToolError};
use crate::platform;

/// How long another process may hold the file lock before calls are rejected.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// A source of the current time.
pub type Clock = fn() -> Timestamp;

/// The writer of the audit log.
pub struct AuditLog {
    pub(super) path: PathBuf,
    user: Option<String>,
    pub(super) clock: Clock,
    /// Threads queue here rather than spin on the file's lock.
    write_mutex: Mutex<()>,
}

#[derive(Serialize)]
pub(super) struct Line<'a> {
    ts: String,
    user: &'a str,
    #[serde(flatten)]
    event: &'a AuditEvent,
}

impl AuditLog {
    pub fn new(settings: &Settings, clock: Clock) -> Self {
        Self {
            path: settings.audit_log.clone(),
            user: settings.config.audit.user.clone(),
            clock,
            write_mutex: Mutex::default(),
        }
    }

    /// Appends `event` and returns the line's hash. If this fails, the call must be rejected.
    pub fn record_event(&self, event: &AuditEvent) -> Result<String> {
        self.append_event(event).map_err(|error| {
            tracing::error!("cannot write the audit log {}: {error}", self.path.display());
            ToolError::new(ErrorCode::AuditFailed, "The call is refused because the audit log cannot be written. Ask the operator to run `ec-orders-mcp check`.")
        })
    }

    /// Fails if the log cannot be opened and locked for appending.
    pub fn check_writable(&self) -> io::Result<()> {
        self.open_locked().map(drop)
    }

    fn append_event(&self, event: &AuditEvent) -> io::Result<String> {
        let guard = self.write_mutex.lock();
        let (mut file, length) = self.open_locked()?;
        let (bytes, hash) = Link::read_from_tail(&mut file, length)?.encode_line(&self.build_line(event))?;
        // A full disk may accept part of the line. Truncating is safe, because the lock is still held.
        file.write_all(&bytes).inspect_err(|_| drop(file.set_len(length)))?;
        if event.is_write() {
            // Other writers need not wait for the sync.
            file.unlock()?;
            drop(guard);
            file.sync_data()?;
            platform::sync_directory(platform::get_parent_directory(&self.path))?;
        }
        Ok(hash)
    }

    pub(super) fn build_line<'a>(&'a self, event: &'a AuditEvent) -> Line<'a> {
        static ACCOUNT: LazyLock<String> =
            LazyLock::new(|| whoami::username().unwrap_or_else(|_| "unknown".to_owned()));
        Line { ts: format!("{:.3}", (self.clock)()), user: self.user.as_deref().unwrap_or_else(|| &ACCOUNT), event }
    }

    /// Returns the locked file and its length. It is reopened each time, so that it can be rotated while a server runs.
    pub(super) fn open_locked(&self) -> io::Result<(File, u64)> {
        let open = || platform::build_private_file_options().read(true).append(true).create(true).open(&self.path);
        let start_time = Instant::now();
        loop {
            let file = open().or_else(|_| {
                platform::create_private_dir(platform::get_parent_directory(&self.path)).and_then(|()| open())
            })?;
            match file.try_lock() {
                Ok(()) => {
                    let metadata = file.metadata()?;
                    if !metadata.is_file() {
                        return Err(io::Error::other("it is not a regular file"));
                    }
                    if platform::is_same_file(&metadata, &self.path) {
                        return Ok((file, metadata.len()));
                    }
                }
                Err(fs::TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(200)),
                Err(fs::TryLockError::Error(error)) => return Err(error),
            }
            if start_time.elapsed() > LOCK_TIMEOUT {
                return Err(io::Error::other(format!("another process has held its lock for {LOCK_TIMEOUT:?}")));
            }
        }
    }
}
