//! Whether deleting an order would cascade to other rows, or leave them pointing at nothing.

use itertools::Itertools;

use super::writer::{OF_ORDER, Writer, forms, quote, unsafe_change};
use crate::error::Result;
use crate::types::table::Table;

/// A key that names no column refers to its parent's primary key.
pub const KEYS_TO_ORDERS: &str = r#"
    SELECT child.name, key.id, key."table", key."from",
           coalesce(key."to", (SELECT name FROM pragma_table_xinfo(key."table") WHERE pk = key.seq + 1), 'order_id')
    FROM sqlite_schema AS child, pragma_foreign_key_list(child.name) AS key
    WHERE child.type = 'table' AND lower(key."table") IN ('orders', 'order_items')"#;

/// The table that has a foreign key, its number there, and the table that it refers to.
type Key = (String, i64, String);

impl Writer {
    pub fn check_nothing_refers_to(&self, id: &str) -> Result<()> {
        let columns: Vec<(Key, (String, String))> = self.query(KEYS_TO_ORDERS, [], |row| {
            Ok(((row.get(0)?, row.get(1)?, row.get(2)?), (row.get(3)?, row.get(4)?)))
        })?;
        for ((child, _, parent), pairs) in columns.into_iter().into_group_map() {
            let (from, to): (Vec<_>, Vec<_>) = pairs.iter().map(|(from, to)| (quote(from), quote(to))).unzip();
            let goes_too = [Table::Orders, Table::OrderItems].iter().any(|own| own.name().eq_ignore_ascii_case(&child));
            let sql = format!(
                "SELECT 1 FROM {} WHERE ({}) IN (SELECT {} FROM {parent} WHERE {OF_ORDER}) AND ({}) IS NOT TRUE LIMIT 1",
                quote(&child),
                from.join(", "),
                to.join(", "),
                if goes_too { OF_ORDER } else { "0" }
            );
            if !self.query(&sql, forms(id), |_| Ok(()))?.is_empty() {
                let tool_error = unsafe_change("Other rows in the database refer to this order through a foreign key");
                return Err(tool_error.with_operator_detail(format!("in the table {child}")));
            }
        }
        Ok(())
    }
}
