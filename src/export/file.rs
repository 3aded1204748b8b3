//! A new file in the export directory, which gets its name only once it is complete and its call is audited.

use std::fs::File;
use std::path::{Component, Path, PathBuf};

use tempfile::NamedTempFile;

use super::csv_writer::build_write_error;
use crate::config::{Location, Settings};
use crate::error::Result;
use crate::platform;
use crate::types::calendar::LocalDateTime;

const DEFAULT_DIRECTORY: &str = "exports";
const PARTIAL_SUFFIX: &str = ".partial";

/// A file that is being written. It is deleted unless it is published.
pub struct ExportFile {
    temporary_file: NamedTempFile,
    path: PathBuf,
}

/// Returns the directory in which `export_csv` writes, or the reason that it is disabled.
pub fn resolve_export_directory(settings: &Settings) -> Result<PathBuf, &'static str> {
    let configured = settings.config.export.directory.as_deref().map(platform::expand_tilde);
    // A client starts the server in any working directory, so a relative path is taken from the home.
    let directory = settings.home.join(configured.as_deref().unwrap_or(DEFAULT_DIRECTORY.as_ref()));
    let is_within = |served: &Path| resolve_path(&directory).starts_with(resolve_path(served));
    match &settings.database {
        _ if settings.read_only => Err("MCP_READ_ONLY or --read-only is set"),
        Location::Directory { path, .. } if is_within(path) => {
            Err("export.directory is within the served directory, where its files would be imported as orders")
        }
        _ => Ok(directory),
    }
}

/// Returns the canonical path that `path` will have once its missing directories are created.
fn resolve_path(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}

impl ExportFile {
    /// Creates a file that only this user can read, named after `tool_name`, `now` and a random part.
    pub fn create(directory: &Path, tool_name: &str, now: LocalDateTime) -> Result<Self> {
        platform::create_private_dir(directory).map_err(build_write_error)?;
        let prefix = format!("{tool_name}-{}-", now.to_civil().strftime("%Y%m%d-%H%M%S"));
        let temporary_file = tempfile::Builder::new().prefix(&prefix).suffix(PARTIAL_SUFFIX).tempfile_in(directory);
        let temporary_file = temporary_file.map_err(build_write_error)?;
        Ok(Self { path: temporary_file.path().with_extension("csv"), temporary_file })
    }

    pub fn as_file(&self) -> &File {
        self.temporary_file.as_file()
    }

    /// Returns the path that `publish` gives it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails rather than replace a file.
    pub fn publish(self) -> Result<()> {
        self.temporary_file.persist_noclobber(&self.path).map(drop).map_err(|failure| build_write_error(failure.error))
    }
}
