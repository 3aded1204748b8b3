//! Records what an import changes in the customers that were stored before it, so that it can be taken back.

use std::borrow::Cow;

use rusqlite::{Connection, Result};

const RECORD_MERGES_SQL: [&str; 4] = [
    "REPLACE INTO import_merged_customers SELECT old_id, new_id, ?1 FROM merged_customers",
    "INSERT OR IGNORE INTO import_old_customers
     SELECT ?1, customer_id, name, email, phone FROM merged_customers JOIN customers ON customer_id = old_id",
    "INSERT OR IGNORE INTO import_old_identities
     SELECT ?1, identity, old_id FROM import_identities CROSS JOIN merged_customers ON customer_id = old_id",
    "INSERT OR IGNORE INTO import_merged_orders
     SELECT ?1, store, number, old_id, new_id FROM (
         SELECT store, number, customer_id FROM import_orders CROSS JOIN orders USING (order_id)
         UNION ALL SELECT store, number, customer_id FROM import_versions
     ) CROSS JOIN merged_customers ON customer_id = old_id",
];
const REVERT_SQL: [&str; 6] = [
    "DELETE FROM import_merged_customers WHERE import = ?1",
    "REPLACE INTO customers (customer_id, name, email, phone)
     SELECT customer_id, name, email, phone FROM import_old_customers WHERE import = ?1",
    "DELETE FROM import_identities WHERE identity IN (SELECT identity FROM import_old_identities WHERE import = ?1)",
    "INSERT INTO import_identities
     SELECT identity, customer_id FROM import_old_identities WHERE import = ?1 AND customer_id NOT NULL",
    "UPDATE orders SET customer_id = old_id
     FROM import_merged_orders AS merged CROSS JOIN import_orders AS known USING (store, number)
     WHERE merged.import = ?1 AND orders.order_id = known.order_id AND customer_id = new_id",
    "UPDATE import_versions AS version SET customer_id = old_id FROM import_merged_orders AS merged
     WHERE merged.import = ?1 AND (version.store, version.number, customer_id) = (merged.store, merged.number, new_id)",
];
const JOURNAL_TABLES: [&str; 3] = ["import_old_customers", "import_old_identities", "import_merged_orders"];

/// The journal of one import.
pub struct CustomerJournal<'a> {
    pub connection: &'a Connection,
    pub import: i64,
}

impl CustomerJournal<'_> {
    /// Records the rows that applying `merged_customers` is about to change.
    pub fn record_merges(&self) -> Result<()> {
        self.execute_all(&RECORD_MERGES_SQL)
    }

    /// Records that a stored customer gets a further `identity`.
    pub fn record_new_identity(&self, identity: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO import_old_identities VALUES (?, ?, NULL)";
        self.connection.prepare_cached(sql)?.execute((self.import, identity)).map(drop)
    }

    /// Records a customer's name, e-mail address and phone number if `details` differ from them.
    pub fn record_details(&self, customer_id: &str, [name, email, phone]: &[Option<Cow<str>>; 3]) -> Result<()> {
        let mut insert = self.connection.prepare_cached(
            "INSERT OR IGNORE INTO import_old_customers SELECT ?, customer_id, name, email, phone FROM customers
             WHERE customer_id = ? AND (name, email, phone) IS NOT (coalesce(?, name), coalesce(?, email), coalesce(?, phone))",
        )?;
        insert.execute((self.import, customer_id, name, email, phone)).map(drop)
    }

    /// Deletes the journal. Its changes are reverted unless a later import remains, which may depend on them.
    pub fn revert_changes(&self) -> Result<()> {
        let later_import_query = "SELECT 1 FROM imports WHERE id > ? AND store NOT NULL AND NOT is_removed";
        if !self.connection.prepare_cached(later_import_query)?.exists([self.import])? {
            self.execute_all(&REVERT_SQL)?;
        }
        self.execute_all(&JOURNAL_TABLES.map(|table| format!("DELETE FROM {table} WHERE import = ?")))
    }

    fn execute_all(&self, statements: &[impl AsRef<str>]) -> Result<()> {
        statements.iter().try_for_each(|sql| self.connection.execute(sql.as_ref(), [self.import]).map(drop))
    }
}
