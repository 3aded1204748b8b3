//! Limits a worker's memory: SQLite's heap, and separately the buffers that a query makes this program allocate.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rusqlite::{Error, Result, ffi};

static RESERVED_BYTES: AtomicUsize = AtomicUsize::new(0);
static MAX_RESERVED_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The size of one buffer, which counts against the limit until this is dropped.
#[derive(Default)]
pub struct MemoryReservation(usize);

pub fn set_memory_limit(bytes: usize) {
    MAX_RESERVED_BYTES.store(bytes, Relaxed);
    // SAFETY: it only sets a number. The pragma of the same name cannot raise a limit.
    #[expect(unsafe_code)]
    unsafe {
        ffi::sqlite3_hard_heap_limit64(bytes as i64)
    };
}

impl MemoryReservation {
    /// Raises the reservation to the capacity of `buffer`, and fails if that passes the limit.
    #[inline]
    pub fn cover_buffer<T>(&mut self, buffer: &Vec<T>) -> Result<()> {
        let added_bytes = (buffer.capacity() * size_of::<T>()).saturating_sub(self.0);
        self.0 += added_bytes;
        if added_bytes > 0
            && RESERVED_BYTES.fetch_add(added_bytes, Relaxed) + added_bytes > MAX_RESERVED_BYTES.load(Relaxed)
        {
            return Err(Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_NOMEM), None));
        }
        Ok(())
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        RESERVED_BYTES.fetch_sub(self.0, Relaxed);
    }
}
