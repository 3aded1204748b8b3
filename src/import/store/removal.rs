//! Takes imports back.

use anyhow::{Result, ensure};
use itertools::Itertools;
use rusqlite::Connection;

use super::channels::{list_stores, refresh_channel};
use super::customer_journal::CustomerJournal;
use super::database::Database;
use super::orders::Store;
use super::products::{remove_product_master, remove_product_versions};
use super::versions::VersionTable;

/// Takes back every import of the last run, and returns their files.
pub fn undo_last_run(database: &Database) -> Result<Vec<String>> {
    let mut select = database.prepare(
        "SELECT id, file FROM imports WHERE run = (SELECT max(run) FROM imports) AND run > 0 ORDER BY id DESC",
    )?;
    let imports: Vec<(i64, String)> = select.query_map([], |row| row.try_into())?.try_collect()?;
    ensure!(!imports.is_empty(), "it has no import that can be taken back; those of an earlier release cannot");
    for (import, _) in &imports {
        remove_import(database, *import)?;
        database.execute("DELETE FROM imports WHERE id = ?", [import])?;
    }
    delete_unused_rows(database)?;
    Ok(imports.into_iter().rev().map(|(_, file)| file).dedup().collect())
}

/// Removes what `import` brought, so that each order gets its best remaining version. Its row stays, marked as removed.
pub fn remove_import(database: &Database, import: i64) -> Result<()> {
    let store_id: Option<i64> =
        database.query_row("SELECT store FROM imports WHERE id = ?", [import], |row| row.get(0))?;
    match list_stores(database)?.iter().find(|store| Some(store.id) == store_id) {
        Some(store) => {
            remove_versions(database, store, import)?;
            remove_product_versions(database, store.id, import)?;
            CustomerJournal { connection: database, import }.revert_changes()?;
        }
        None => remove_product_master(database, import)?,
    }
    Ok(database.execute_batch(&format!(
        "DELETE FROM import_set_aside WHERE import = {import}; UPDATE imports SET is_removed = 1 WHERE id = {import}"
    ))?)
}

/// Deletes the customers and stores that the removal of imports has left without a reference.
pub fn delete_unused_rows(database: &Database) -> Result<()> {
    delete_released_customers(database)?;
    database.execute_batch(
        "DELETE FROM import_stores WHERE id NOT IN (SELECT store FROM imports WHERE store NOT NULL)
             AND NOT EXISTS (SELECT 1 FROM import_orders WHERE store = id);
         DELETE FROM import_settings WHERE NOT EXISTS (SELECT 1 FROM import_orders)",
    )?;
    list_stores(database)?.iter_mut().try_for_each(|store| refresh_channel(database, store))
}

fn delete_released_customers(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(
        "DELETE FROM released_customers WHERE customer_id IN (
             SELECT customer_id FROM orders WHERE customer_id IN released_customers
             UNION SELECT customer_id FROM import_versions WHERE customer_id IN released_customers);
         DELETE FROM customers WHERE customer_id IN released_customers;
         DELETE FROM import_identities WHERE customer_id IN released_customers;
         DELETE FROM import_old_customers WHERE customer_id IN released_customers",
    )
}

fn remove_versions(database: &Database, store: &Store, import: i64) -> Result<()> {
    let mut select = database.prepare("SELECT number FROM import_orders WHERE store = ?1 AND import = ?2 UNION SELECT number FROM import_versions WHERE store = ?1 AND import = ?2")?;
    let numbers: Vec<String> = select.query_map([store.id, import], |row| row.get(0))?.try_collect()?;
    let mut table = VersionTable::new(database, store, None)?;
    for number in numbers {
        let Some(stored) = table.find_order(&number)?.filter(|stored| !stored.is_removed_by_user) else { continue };
        let (current, mut versions) = table.read_versions(&number, &stored)?;
        let mut release = database.prepare_cached("INSERT OR IGNORE INTO released_customers VALUES (?)")?;
        for record in versions.iter().filter_map(|version| version.state.as_record()) {
            release.execute([&record.customer_id])?;
        }
        // An order that `delete_order` had removed may have kept the version of an import that is gone.
        versions.retain(|version| version.import != import && table.imports.contains_key(&version.import));
        table.replace_versions(&number, &stored, &current, &number, versions)?;
    }
    Ok(())
}
