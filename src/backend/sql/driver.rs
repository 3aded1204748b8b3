//! What the executor needs from an engine's client.

use std::time::Duration;

use super::ast::SqlType;
use super::dialect::SqlDialect;
use super::render::Statement;
use super::rows::Rows;
use super::schema::{Relation, Schema};
use super::validator::ValidatedStatement;
use crate::backend::context::QueryContext;
use crate::error::Result;
use crate::types::table::Table;

/// Runs statements on one database, read-only.
pub trait SqlDriver: Send + Sync {
    /// Returns the dialect in which statements must be written.
    fn get_dialect(&self) -> &'static dyn SqlDialect;

    /// Returns the age below which cached metadata is not read again, even if it makes a call fail.
    fn get_min_refresh_interval(&self) -> Duration;

    /// Returns a token that differs after any committed write, or `None` if the engine has none.
    fn fetch_data_version(&self, _context: &QueryContext) -> Result<Option<String>> {
        Ok(None)
    }

    /// Describes `table`, or the operator's `mapping` for it. Returns `None` if there is no such table.
    fn find_relation(&self, table: Table, mapping: Option<&str>, context: &QueryContext) -> Result<Option<Relation>>;

    /// Runs a generated statement, every column of which is text.
    fn run_statement(&self, statement: &Statement, context: &QueryContext) -> Result<Rows>;

    /// Runs a query of `run_sql`. It stops after `max_rows`, or soon after `max_bytes`.
    fn run_user_query(
        &self,
        query: &ValidatedStatement,
        max_rows: usize,
        max_bytes: usize,
        context: &QueryContext,
    ) -> Result<TypedRows>;

    /// Describes each privilege of the account that `run_sql` must not have.
    fn find_unsafe_privileges(&self, schema: &Schema, context: &QueryContext) -> Result<Vec<String>>;

    /// Returns the lines of a script that creates an account with no such privilege.
    fn build_account_script(&self, schema: &Schema) -> Vec<String>;
}

/// Rows with the name and the type of each column.
pub struct TypedRows {
    pub columns: Vec<(String, SqlType)>,
    pub rows: Rows,
}
