//! Undo records: one JSON file for each change, kept until it is undone or erased.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::image::Image;
use super::writer::Witness;
use crate::error::{ErrorCode, Result, ToolError};
use crate::platform;

const FORMAT: u32 = 1;

pub struct Undo {
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub database: String,
    pub order_id: String,
    pub edit: Edit,
    pub at: Timestamp,
    pub witnesses: Vec<Witness>,
    pub before: Image,
}

#[derive(PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Edit {
    Deleted,
    /// With the status that it was given.
    Cancelled(String),
}

/// A record's file, named by a hash of its database and order, and by its place among that order's changes.
pub struct Saved(pub PathBuf);

impl Record {
    pub fn new(
        database: &Path,
        id: &str,
        edit: Edit,
        at: Timestamp,
        witnesses: Vec<Witness>,
        before: Image,
    ) -> Result<Self> {
        Ok(Self {
            format: FORMAT,
            database: true_name(database)?,
            order_id: id.to_owned(),
            edit,
            at,
            witnesses,
            before,
        })
    }
}

/// The same by whichever link the file is reached.
pub fn true_name(database: &Path) -> Result<String> {
    let missing = |error| {
        ToolError::new(ErrorCode::DatabaseUnavailable, "The database file cannot be found.").with_operator_detail(error)
    };
    Ok(fs::canonicalize(database).map_err(missing)?.to_string_lossy().into_owned())
}

/// Returns what `true_name` may have been for a file that is no longer at `path`, the most literal first.
pub fn list_path_spellings(path: &Path) -> Vec<String> {
    let directory = fs::canonicalize(platform::get_parent_directory(path)).ok();
    let spellings = [
        Some(path.to_owned()),
        std::path::absolute(path).ok(),
        directory.zip(path.file_name()).map(|(directory, name)| directory.join(name)),
        fs::canonicalize(path).ok(),
    ];
    spellings.iter().flatten().map(|path| path.to_string_lossy().into_owned()).unique().collect()
}

impl Undo {
    pub fn in_home(home: &Path) -> Self {
        Self { folder: home.join("undo") }
    }

    /// Whole and on the disk, or not there at all. The database's write lock keeps two savers apart.
    pub fn save(&self, record: &Record) -> Result<Saved> {
        let earlier = self.of_order(&record.database, &record.order_id)?;
        let last = earlier.last().and_then(|saved| saved.0.file_stem()?.to_str()?.split('-').nth(1)?.parse().ok());
        // No name is ever used twice, so erasing a record late cannot hit a newer one.
        let (place, unique) = (last.unwrap_or(0_u64) + 1, fastrand::u32(..));
        let name = format!("{}-{place:06}-{unique:08x}.json", prefix(&record.database, &record.order_id));
        let write = || -> io::Result<Saved> {
            platform::create_private_dir(&self.folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&serde_json::to_vec(record)?)?;
            draft.as_file().sync_all()?;
            draft.persist_noclobber(self.folder.join(&name))?;
            platform::sync_directory(&self.folder)?;
            platform::sync_directory(platform::get_parent_directory(&self.folder))?;
            Ok(Saved(self.folder.join(name)))
        };
        write().map_err(cannot_write)
    }

    /// Oldest first.
    pub fn of_order(&self, database: &str, id: &str) -> Result<Vec<Saved>> {
        self.named(&prefix(database, id))
    }

    pub fn all(&self) -> Result<Vec<Saved>> {
        self.named("")
    }

    fn named(&self, start: &str) -> Result<Vec<Saved>> {
        let entries: Vec<fs::DirEntry> = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            entries => entries.and_then(Iterator::collect).map_err(cannot_write)?,
        };
        let is_wanted = |name: &str| name.starts_with(start) && name.ends_with(".json");
        let wanted = entries.iter().filter(|entry| entry.file_name().to_str().is_some_and(is_wanted));
        Ok(wanted.map(fs::DirEntry::path).sorted().map(Saved).collect())
    }
}

impl Saved {
    #[expect(clippy::disallowed_methods, reason = "reads an undo record")]
    pub fn read(&self) -> Result<Record> {
        let problem = match fs::read(&self.0).map(|json| serde_json::from_slice::<Record>(&json)) {
            Ok(Ok(record)) if record.format == FORMAT => return Ok(record),
            // Serde's own words could quote a personal value.
            Ok(_) => "it is damaged, or from a later version of this program".to_owned(),
            Err(error) => error.to_string(),
        };
        let tool_error = ToolError::new(ErrorCode::UndoFailed, "An undo record cannot be read.");
        Err(tool_error.with_operator_detail(format!("{}: {problem}", self.0.display())))
    }

    pub fn erase(self) -> Result<()> {
        fs::remove_file(&self.0)
            .and_then(|()| platform::sync_directory(platform::get_parent_directory(&self.0)))
            .map_err(cannot_write)
    }
}

fn prefix(database: &str, id: &str) -> String {
    hex::encode(&Sha256::digest(format!("{database}\0{id}"))[..16])
}

pub fn cannot_write(error: io::Error) -> ToolError {
    let problem = "The home folder, which keeps approvals and undo records, cannot be written. Ask the operator to check its \
                   permissions and free space.";
    ToolError::new(ErrorCode::UndoFailed, problem).with_operator_detail(error)
}
