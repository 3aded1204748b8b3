//! The record of each import.

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::Connection;

use crate::types::calendar::LocalDateTime;

/// Where one imported table came from.
#[derive(Clone)]
pub struct ImportSource {
    /// The imports of one command share it, and are taken back together.
    pub run: i64,
    pub imported_at: LocalDateTime,
    pub file: String,
    /// The file's modification time in nanoseconds since 1970.
    pub modified_at: i64,
}

/// What decides among the versions of an order.
#[derive(Clone, Default)]
pub struct ImportTimes {
    pub run: i64,
    pub file: String,
    pub modified_at: i64,
    pub last_day: Option<String>,
}

/// A row of `import --list`.
pub struct ListedImport {
    pub run: i64,
    pub imported_at: Option<String>,
    pub file: String,
    /// It is `None` for a product master.
    pub channel: Option<String>,
    pub days: Option<String>,
    pub row_count: u32,
    pub set_aside_count: u32,
}

impl ImportSource {
    /// Adds a row to `imports`, and returns its id.
    pub(super) fn insert_import(&self, connection: &Connection, row_count: usize) -> Result<i64> {
        let sql = "INSERT INTO imports (run, imported_at, file, modified_at, row_count) VALUES (?, ?, ?, ?, ?)";
        connection
            .execute(sql, (self.run, self.imported_at.to_string(), &self.file, self.modified_at, row_count as i64))?;
        Ok(connection.last_insert_rowid())
    }
}

/// Returns the times of each import into `store` by its id.
pub(super) fn read_import_times(connection: &Connection, store: i64) -> Result<HashMap<i64, ImportTimes>> {
    let mut statement = connection.prepare_cached(
        "SELECT id, run, file, modified_at, last_day FROM imports WHERE store = ? AND NOT is_removed",
    )?;
    let rows = statement.query_map([store], |row| {
        Ok((
            row.get(0)?,
            ImportTimes { run: row.get(1)?, file: row.get(2)?, modified_at: row.get(3)?, last_day: row.get(4)? },
        ))
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// Returns every import, the oldest first.
pub fn list_imports(connection: &Connection) -> Result<Vec<ListedImport>> {
    let mut statement = connection.prepare(
        "SELECT run, imported_at, file, channel, first_day || ' to ' || last_day, row_count, coalesce(set_aside_count, 0)
         FROM imports LEFT JOIN import_stores ON import_stores.id = store
         LEFT JOIN (SELECT import, count(*) AS set_aside_count FROM import_set_aside GROUP BY 1) ON import = imports.id ORDER BY imports.id",
    )?;
    let rows = statement.query_map([], |row| {
        let (run, imported_at, file, channel, days, row_count, set_aside_count) = row.try_into()?;
        Ok(ListedImport { run, imported_at, file, channel, days, row_count, set_aside_count })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}
