//! Opens, creates and migrates the database. One run is one transaction, and a new file appears only when complete.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;

use crate::backend::{IMPORT_APPLICATION_ID, IMPORT_FORMAT, query_import_locale};
use crate::config::Locale;
use crate::platform;
use crate::types::table::{BASE_INDEXES_SQL, BASE_TABLES_SQL, OPTIONAL_COLUMNS_SQL};

const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
const CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(2);
const STATEMENT_CACHE_CAPACITY: usize = 64;
const SETTINGS_TABLE_SQL: &str = "CREATE TABLE import_settings (currency TEXT NOT NULL, timezone TEXT NOT NULL);";
const IMPORT_TABLES_SQL: &str = include_str!("../../../data/import.sql");
const MIGRATION_SQL: &str = include_str!("../../../data/import_from_format_1.sql");
/// The customers that may have lost their last reference, and those that are being merged.
const TEMPORARY_TABLES_SQL: &str = "
    CREATE TEMP TABLE released_customers (customer_id TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TEMP TABLE merged_customers (old_id TEXT PRIMARY KEY, new_id TEXT) WITHOUT ROWID";

/// What may be at the database's path.
#[derive(Clone, Copy, PartialEq)]
pub enum OpenMode {
    /// A database that `import` created.
    Existing,
    /// That, or nothing.
    ExistingOrNew,
    /// The path is the server's own, so a file there is not inspected. Closing a second handle on it would release the
    /// locks of this process's readers.
    Private,
}

/// A connection in a write transaction, which is rolled back unless it is committed.
pub struct Database {
    connection: Connection,
    path: PathBuf,
    /// A new database is this file until the commit.
    temporary_file: Option<NamedTempFile>,
}

impl Deref for Database {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Database {
    /// Begins the transaction, in which a database of an earlier format is migrated.
    #[expect(clippy::disallowed_methods, reason = "writes to the database that import manages")]
    pub fn open(path: &Path, mode: OpenMode) -> Result<Self> {
        let exists = path.symlink_metadata().is_ok();
        ensure!(exists || mode != OpenMode::Existing, "it does not exist; check the path in --db");
        if exists && mode != OpenMode::Private {
            check_application_id(path)?;
        }
        let temporary_file = (!exists).then(|| create_temporary_file(path, mode)).transpose()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(temporary_file.as_ref().map_or(path, NamedTempFile::path), flags)?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(STATEMENT_CACHE_CAPACITY);
        // Otherwise SQLite compiles some statements again for each new parameter value.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        // Temporary data stays in memory, so that no personal value reaches a temporary file.
        connection.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA cache_size = -32768; PRAGMA secure_delete = FAST; PRAGMA threads = 2; PRAGMA temp_store = MEMORY")?;
        if exists {
            connection.execute_batch("BEGIN IMMEDIATE").context("another program keeps it locked")?;
            migrate_format(&connection)?;
        } else {
            connection.execute_batch(&format!(
                "PRAGMA journal_mode = MEMORY; PRAGMA application_id = {IMPORT_APPLICATION_ID}; PRAGMA user_version = {IMPORT_FORMAT};
                 BEGIN; {BASE_TABLES_SQL} {SETTINGS_TABLE_SQL} {OPTIONAL_COLUMNS_SQL} {IMPORT_TABLES_SQL}"
            ))?;
        }
        connection.execute_batch(TEMPORARY_TABLES_SQL)?;
        Ok(Self { connection, path: path.to_owned(), temporary_file })
    }

    /// Returns the currency and time zone of the stored orders, if any were ever stored.
    pub fn read_locale(&self) -> Result<Option<Locale>> {
        Ok(query_import_locale(self)?)
    }

    pub fn write_locale(&self, locale: Option<&Locale>) -> Result<()> {
        self.execute("DELETE FROM import_settings", [])?;
        if let Some(Locale { currency, timezone, timezone_origin }) = locale {
            self.execute(
                "INSERT INTO import_settings VALUES (?, ?, ?)",
                [currency.code(), timezone.name(), timezone_origin.into()],
            )?;
        }
        Ok(())
    }

    /// A new database gets the base indexes as late as possible, which is much faster than maintaining them.
    pub fn create_indexes(&self) -> rusqlite::Result<()> {
        self.execute_batch(BASE_INDEXES_SQL)
    }

    /// Runs `work`, and takes back its changes if it fails.
    pub fn run_in_savepoint<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
        self.execute_batch("SAVEPOINT file")?;
        let result = work();
        self.execute_batch(if result.is_ok() { "RELEASE file" } else { "ROLLBACK TO file; RELEASE file" })?;
        Ok(result)
    }

    pub fn commit(self) -> Result<()> {
        self.create_indexes()?;
        self.execute_batch("COMMIT")?;
        let Some(temporary_file) = self.temporary_file else {
            remove_temporary_files(&self.path);
            // The commit is durable already. The checkpoint only makes the main file complete by itself.
            let checkpoint = self
                .connection
                .busy_timeout(CHECKPOINT_TIMEOUT)
                .and_then(|()| self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"));
            if let Err(error) = checkpoint {
                tracing::warn!(
                    "the changes are stored, but part of them stays in the -wal file, which must be kept with the database: {error}"
                );
            }
            return Ok(());
        };
        // In WAL mode, servers go on reading during an import, and after one that was killed.
        self.connection.execute_batch("PRAGMA journal_mode = WAL")?;
        self.connection.close().map_err(|(_, error)| error)?;
        temporary_file.as_file().sync_all()?;
        temporary_file
            .persist_noclobber(&self.path)
            .map_err(io::Error::from)
            .context("another program has just created it; import again")?;
        remove_temporary_files(&self.path);
        Ok(platform::sync_directory(platform::get_parent_directory(&self.path))?)
    }
}

fn migrate_format(connection: &Connection) -> Result<()> {
    let format: i32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(format <= IMPORT_FORMAT, "it is of format {format}, from a later version of this program; upgrade");
    if format == 1 {
        connection
            .execute_batch(&format!(
                "ALTER TABLE import_orders RENAME TO old_orders; ALTER TABLE import_buyers RENAME TO old_buyers;
             {OPTIONAL_COLUMNS_SQL} {IMPORT_TABLES_SQL} {MIGRATION_SQL} PRAGMA user_version = {IMPORT_FORMAT}"
            ))
            .context("cannot migrate it from format 1")?;
    }
    Ok(())
}

/// Reads only the header, because merely opening another program's database for writing can change it.
fn check_application_id(path: &Path) -> Result<()> {
    let mut header = Vec::new();
    File::open(path)?.take(72).read_to_end(&mut header)?;
    let is_imported =
        header.starts_with(b"SQLite format 3\0") && header.get(68..) == Some(&IMPORT_APPLICATION_ID.to_be_bytes());
    ensure!(is_imported, "`import` did not create it, and writes into no other file; name a new one with --db");
    Ok(())
}

fn create_temporary_file(path: &Path, mode: OpenMode) -> Result<NamedTempFile> {
    let [wal, shm] =
        ["-wal", "-shm"].map(|suffix| PathBuf::from(OsString::from_iter([path.as_os_str(), suffix.as_ref()])));
    let has_unsaved_changes = mode != OpenMode::Private && wal.metadata().is_ok_and(|wal| wal.len() > 0);
    ensure!(
        !has_unsaved_changes,
        "{} is left from an earlier database, and would be mixed into it; remove that",
        wal.display()
    );
    // A server that had the removed database open keeps these, and they would make the new one look corrupt.
    [wal, shm].iter().for_each(|companion| _ = fs::remove_file(companion));
    let file = tempfile::Builder::new()
        .prefix(&build_temporary_prefix(path))
        .tempfile_in(platform::get_parent_directory(path));
    file.context("its directory is missing or not writable")
}

fn build_temporary_prefix(path: &Path) -> OsString {
    OsString::from_iter([".".as_ref(), path.file_name().unwrap_or_default(), ".importing-".as_ref()])
}

/// A killed first import leaves its temporary file, with customers' details in it.
fn remove_temporary_files(path: &Path) {
    let prefix = build_temporary_prefix(path);
    for entry in fs::read_dir(platform::get_parent_directory(path)).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_encoded_bytes()) {
            // The import has succeeded either way, and the next one tries again.
            _ = fs::remove_file(entry.path());
        }
    }
}
