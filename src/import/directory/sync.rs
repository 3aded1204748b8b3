//! Brings the private database up to date with the directory.

use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use indicatif::ProgressBar;
use itertools::Itertools;
use parking_lot::Mutex;

use super::cleanup::delete_earlier_versions;
use super::join::{JoinTraits, plan_joins};
use super::listing::{ListedFile, Listing};
use super::loader::{FileLoader, PlannedFile};
use crate::config::{Locale, ShopConfig};
use crate::error::{ErrorCode, ToolError};
use crate::import::importer::Importer;
use crate::import::options::ImportOptions;
use crate::import::reader::TableReader;
use crate::import::store::{BadOrderPolicy, Database, OpenMode, delete_unused_rows, remove_import};
use crate::platform;
use crate::types::calendar::LocalDateTime;

/// All files are one run, so that an order which is split between two of them is noticed.
const DIRECTORY_RUN: i64 = 1;
/// Forgets a removed file that was only a master, was moved, or whose days one other file covers.
const FORGET_REPLACED_SQL: &str = "
    DELETE FROM imports AS old WHERE is_removed AND (first_day IS NULL OR EXISTS (
        SELECT 1 FROM imports AS new WHERE NOT new.is_removed AND new.first_day <= old.first_day AND new.last_day >= old.last_day
            AND (new.store = old.store OR (new.first_day, new.last_day, new.row_count, new.capabilities, new.modified_at)
                = (old.first_day, old.last_day, old.row_count, old.capabilities, old.modified_at))))";

/// A directory of exports and its private database.
pub struct ExportDirectory {
    directory: PathBuf,
    database_path: PathBuf,
    shop: ShopConfig,
    /// The listing that the database was last brought up to, and the database's locale then.
    synced: Mutex<Option<(Listing, Option<Locale>)>>,
}

/// A row of `import_files`.
struct StoredFile {
    stamp: String,
    has_failed: bool,
    traits: JoinTraits,
    join_stamp: Option<String>,
}

impl ExportDirectory {
    /// Does no I/O.
    pub fn new(directory: &Path, database_path: &Path, shop: &ShopConfig) -> Self {
        Self {
            directory: directory.to_owned(),
            database_path: database_path.to_owned(),
            shop: shop.clone(),
            synced: Mutex::default(),
        }
    }

    /// Applies every added, replaced and removed file, and returns the locale of the orders, if there are any.
    pub fn sync_database(&self, now: LocalDateTime) -> Result<Option<Locale>, ToolError> {
        let build_error = |problem: &str, error: anyhow::Error| {
            ToolError::new(
                ErrorCode::DatabaseUnavailable,
                format!("{problem}. Ask the operator to run `ec-orders-mcp check`."),
            )
            .with_operator_detail(format!("{error:#}"))
        };
        let mut synced = self.synced.lock();
        let listing = Listing::read(&self.directory)
            .map_err(|error| build_error("The directory of exports cannot be read", error.into()))?;
        if let Some((_, locale)) = synced.as_ref().filter(|(known, _)| *known == listing && self.database_path.exists())
        {
            return Ok(locale.clone());
        }
        let locale = self
            .apply_listing(&listing, now)
            .map_err(|error| build_error("The exports could not be stored in the server's home", error))?;
        Ok(synced.insert((listing, locale)).1.clone())
    }

    fn apply_listing(&self, listing: &Listing, now: LocalDateTime) -> Result<Option<Locale>> {
        let version_directory = platform::get_parent_directory(&self.database_path);
        platform::create_private_dir(version_directory)?;
        delete_earlier_versions(version_directory);
        // Several servers can serve one directory from one home.
        let lock_file = platform::build_private_file_options()
            .create(true)
            .append(true)
            .open(self.database_path.with_extension("lock"))?;
        lock_file.lock()?;
        let (is_new, database) =
            (!self.database_path.exists(), Database::open(&self.database_path, OpenMode::Private)?);
        let (options, progress) = (ImportOptions::default(), ProgressBar::hidden());
        let (stored, finder) = (read_stored_files(&database)?, options.build_finder()?);
        let reader = TableReader { finder: &finder, options: &options.read, progress: &progress };
        let find_unchanged =
            |file: &ListedFile| stored.get(&file.name).filter(|known| known.stamp == file.format_stamp());
        let find_traits = |file| match find_unchanged(file).filter(|known| !known.has_failed) {
            Some(known) => (file, known.traits),
            None => (file, JoinTraits::scan_file(&reader, file)),
        };
        let files = listing.files.iter().map(find_traits).collect_vec();
        let groups = plan_joins(&files);
        let groups_by_file: HashMap<_, _> = groups
            .iter()
            .flat_map(|group| {
                group.files.iter().filter(|file| !file.is_product_master()).map(move |file| (&file.name, group))
            })
            .collect();
        let (mut current_names, mut pending) = (HashSet::default(), Vec::new());
        for &(file, traits) in &files {
            let group = groups_by_file.get(&file.name).copied();
            let known =
                find_unchanged(file).filter(|known| known.join_stamp.as_ref() == group.map(|group| &group.stamp));
            current_names.extend(known.map(|_| &file.name));
            // A file that failed is tried again, since another file may have been the cause.
            pending.extend(known.is_none_or(|known| known.has_failed).then_some(PlannedFile { file, traits, group }));
        }
        pending.sort_by_key(|&PlannedFile { file, .. }| (file.is_product_master(), file.modified, &file.name));
        let stale = stored.keys().filter(|name| !current_names.contains(name)).collect_vec();
        if !is_new && stale.is_empty() && pending.is_empty() {
            return database.read_locale();
        }

        remove_files(&database, &stale)?;
        if !stale.is_empty() && !database.prepare("SELECT 1 FROM import_orders")?.exists([])? {
            database.write_locale(None)?;
        }
        let mut importer = Importer::new(&database, &self.shop, &options, now, &progress)?;
        (importer.policy, importer.run) = (BadOrderPolicy::SkipFew, DIRECTORY_RUN);
        let loader = FileLoader { database: &database, importer: &importer };
        let failed = loader.load_files(&pending)?;
        if failed.len() < pending.len() {
            loader.load_files(&failed)?;
        }
        if !stale.is_empty() {
            database.execute_batch(FORGET_REPLACED_SQL)?;
            delete_unused_rows(&database)?;
        }
        let locale = database.read_locale()?;
        database.commit()?;
        Ok(locale)
    }
}

/// Removes the latest import first, so that its changes to customers can be reverted.
fn remove_files(database: &Database, names: &[&String]) -> Result<()> {
    let mut select = database.prepare("SELECT id, file FROM imports WHERE NOT is_removed ORDER BY id DESC")?;
    let imports: Vec<(i64, String)> = select.query_map([], |row| row.try_into())?.try_collect()?;
    for (import, _) in imports.iter().filter(|(_, file)| names.contains(&file)) {
        remove_import(database, *import)?;
    }
    for name in names {
        database.execute("DELETE FROM import_files WHERE file = ?", [name])?;
    }
    Ok(())
}

fn read_stored_files(database: &Database) -> Result<HashMap<String, StoredFile>> {
    let mut select = database.prepare("SELECT file, stamp, has_failed, join_traits, join_stamp FROM import_files")?;
    let files = select.query_map([], |row| {
        let (name, stamp, has_failed, traits, join_stamp) = row.try_into()?;
        Ok((name, StoredFile { stamp, has_failed, traits: JoinTraits::from_bits_truncate(traits), join_stamp }))
    })?;
    Ok(files.try_collect()?)
}
