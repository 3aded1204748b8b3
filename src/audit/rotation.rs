//! Archives the log while servers are writing to it.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use itertools::Itertools;

use super::chain::Link;
use super::event::AuditEvent;
use super::log::AuditLog;
use crate::platform;

/// An archive's name is the log's name, this separator, and the time in UTC.
const ARCHIVE_SEPARATOR: &str = ".until-";

impl AuditLog {
    /// Archives the log and returns the archive's path. The log's path always exists, so no writer starts a third file.
    pub fn rotate(&self) -> io::Result<PathBuf> {
        let (mut file, length) = self.open_locked()?;
        let event = AuditEvent::from_rotation(Link::read_from_tail(&mut file, length)?.into_head());
        let directory = platform::get_parent_directory(&self.path);
        let mut new_log = tempfile::NamedTempFile::new_in(directory)?;
        new_log.write_all(&Link::genesis().encode_line(&self.build_line(&event))?.0)?;
        new_log.as_file().sync_all()?;
        file.sync_all()?;

        let mut archive = self.path.clone().into_os_string();
        archive.push(format!("{ARCHIVE_SEPARATOR}{}", (self.clock)().strftime("%Y%m%dT%H%M%S%.6fZ")));
        fs::hard_link(&self.path, &archive)?;
        new_log.persist(&self.path).inspect_err(|_| drop(fs::remove_file(&archive)))?;
        platform::sync_directory(directory)?;
        Ok(archive.into())
    }

    /// Returns the archived logs, oldest first, and then the current one.
    pub fn list_files(&self) -> io::Result<Vec<PathBuf>> {
        self.path.metadata()?;
        let prefix = format!("{}{ARCHIVE_SEPARATOR}", self.path.file_name().unwrap_or_default().display());
        let entries = fs::read_dir(platform::get_parent_directory(&self.path))?.flatten();
        let archives = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
        Ok(archives.map(|entry| entry.path()).sorted().chain([self.path.clone()]).collect())
    }
}
