//! Checks on the database file that SQLite does not make, or makes too late.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::errors::{SqliteError, build_unavailable_error};
use crate::platform::{self, FileId};

/// The file metadata that changes whenever the file is replaced or written to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileStamp {
    id: FileId,
    length: u64,
    modified: Option<SystemTime>,
}

/// A handle that every connection keeps open, because closing any handle releases all of the process's locks on the
/// file.
pub struct OpenFile {
    handle: Mutex<File>,
    id: FileId,
    wal_path: PathBuf,
    shm_path: PathBuf,
    /// The identity of the `-wal` file at the last read.
    wal_id: Mutex<Option<FileId>>,
}

impl OpenFile {
    /// Opens the file at `path` if it is safe to read. Reuses `previous` if the file has not been replaced.
    pub fn open_checked(path: &Path, previous: Option<&Arc<Self>>) -> Result<(Arc<Self>, FileStamp), SqliteError> {
        let metadata = fs::metadata(path).map_err(map_open_error)?;
        if !metadata.is_file() {
            return Err(build_unavailable_error("The database path is not a file.", "to name the SQLite file itself"));
        }
        let id = platform::get_file_id(path, &metadata).map_err(map_open_error)?;
        let file = match previous {
            Some(previous) if previous.id == id => previous.clone(),
            Some(replaced) if replaced.has_stale_wal() => {
                return Err(build_unavailable_error(
                    "The database file was replaced, but the old file's -wal is still beside it and would be mixed into it.",
                    "to stop the shop's application and remove the old -wal and -shm files",
                ));
            }
            _ => Arc::new(Self::open(path, id).map_err(map_open_error)?),
        };
        if !platform::creates_files_as_owner_of(&metadata)
            && file.is_wal()
            && !(file.wal_path.exists() && file.shm_path.exists())
        {
            return Err(build_unavailable_error(
                "The database is in WAL mode, belongs to another user and is not open in its application. Reading it now \
                 would create -wal and -shm files that block the shop's own writes.",
                "to keep the shop's application running, or to run this server as the file's owner",
            ));
        }
        Ok((file, FileStamp { id, length: metadata.len(), modified: metadata.modified().ok() }))
    }

    fn open(path: &Path, id: FileId) -> io::Result<Self> {
        // SQLite creates the `-wal` and `-shm` files in the directory of a symlink's target.
        let target = fs::canonicalize(path)?.into_os_string();
        let append_suffix =
            |suffix: &str| PathBuf::from_iter([[target.as_os_str(), suffix.as_ref()].join("".as_ref())]);
        Ok(Self {
            handle: File::open(path)?.into(),
            id,
            wal_path: append_suffix("-wal"),
            shm_path: append_suffix("-shm"),
            wal_id: Mutex::default(),
        })
    }

    /// Returns whether the database is in WAL mode, in which bytes 18 and 19 of the header are 2.
    pub fn is_wal(&self) -> bool {
        let (mut handle, mut header) = (self.handle.lock(), [0; 20]);
        handle.rewind().and_then(|()| handle.read_exact(&mut header)).is_ok() && header[18] == 2
    }

    /// Records the identity of the `-wal` file. Call it during a WAL read, when that file belongs to this database.
    pub fn record_wal_id(&self) {
        *self.wal_id.lock() = self.stat_wal().map(|(id, _)| id);
    }

    fn has_stale_wal(&self) -> bool {
        self.stat_wal().is_some_and(|(id, length)| length > 0 && Some(id) == *self.wal_id.lock())
    }

    fn stat_wal(&self) -> Option<(FileId, u64)> {
        let metadata = fs::metadata(&self.wal_path).ok()?;
        Some((platform::get_file_id(&self.wal_path, &metadata).ok()?, metadata.len()))
    }
}

fn map_open_error(error: io::Error) -> SqliteError {
    match error.kind() {
        io::ErrorKind::NotFound => {
            build_unavailable_error("The database file does not exist.", "to check the path in EC_MCP_DB or --db")
        }
        kind => build_unavailable_error(
            &format!("The database file cannot be opened: {kind}."),
            "to check its path and permissions",
        ),
    }
}
