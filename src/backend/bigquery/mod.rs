//! BigQuery, through its REST API.

mod api;
mod dialect;
mod errors;
mod job;
mod resources;
mod spending;

use std::time::Duration;

use itertools::Itertools;

pub use self::dialect::BigQueryDialect;
use self::errors::ErrorSource;
use self::job::{JobRunner, ResultLimits};
use crate::backend::context::QueryContext;
use crate::backend::runtime::block_on_query;
use crate::backend::sql::ast::SqlType;
use crate::backend::sql::dialect::SqlDialect;
use crate::backend::sql::driver::{SqlDriver, TypedRows};
use crate::backend::sql::render::Statement;
use crate::backend::sql::rows::Rows;
use crate::backend::sql::schema::{Relation, Schema, SourceColumn, parenthesize_mapping};
use crate::backend::sql::validator::ValidatedStatement;
use crate::config::{Dataset, Settings};
use crate::error::Result;
use crate::model::column::is_personal_column_name;
use crate::types::table::Table;

const READ_PERMISSION: &str = "bigquery.tables.getData";
const WRITE_PERMISSIONS: [&str; 3] = ["bigquery.tables.updateData", "bigquery.tables.update", "bigquery.tables.delete"];

/// The driver for BigQuery.
pub struct BigQuery {
    jobs: JobRunner,
}

impl BigQuery {
    /// Returns a driver that has sent no request yet.
    pub fn new(dataset: &Dataset, settings: &Settings) -> anyhow::Result<Self> {
        Ok(Self { jobs: JobRunner::new(dataset, settings)? })
    }

    /// Policy tags and the like show only when a query names the column.
    fn can_read(&self, from: &str, column: &str, context: &QueryContext) -> Result<bool> {
        let probe = Statement {
            text: format!("SELECT {} FROM {from} AS t", BigQueryDialect.quote_identifier(column)),
            params: Vec::new(),
        };
        match block_on_query(context, self.jobs.dry_run(&probe))? {
            Ok(_) => Ok(true),
            Err(failed) if failed.detail.reason == "accessDenied" => Ok(false),
            Err(failed) => Err(failed.into_tool_error(true, false, context)),
        }
    }

    /// Google says that this test is not meant for authorisation, so an answer without the permission to read, which the
    /// account must have, is not believed.
    fn can_write(&self, table: Table, context: &QueryContext) -> Result<bool> {
        let permissions = [&WRITE_PERMISSIONS[..], &[READ_PERMISSION]].concat();
        match block_on_query(context, self.jobs.api.test_permissions(table.name(), &permissions))? {
            Ok(granted) => Ok(granted != [READ_PERMISSION]),
            // The emulator does not implement it.
            Err(failed) if self.jobs.api.is_emulator && matches!(failed.source, ErrorSource::Http(404 | 405 | 501)) => {
                Ok(false)
            }
            Err(failed) => Err(failed.into_tool_error(true, false, context)),
        }
    }
}

impl SqlDriver for BigQuery {
    fn get_dialect(&self) -> &'static dyn SqlDialect {
        &BigQueryDialect
    }

    fn get_min_refresh_interval(&self) -> Duration {
        Duration::from_secs(60)
    }

    fn find_relation(&self, table: Table, mapping: Option<&str>, context: &QueryContext) -> Result<Option<Relation>> {
        let (from, columns) = match mapping.map(parenthesize_mapping) {
            Some(from) => {
                let probe = Statement { text: format!("SELECT * FROM {from} AS t LIMIT 0"), params: Vec::new() };
                (from, self.jobs.run_query(&probe, None, context)?.columns)
            }
            None => match block_on_query(context, self.jobs.api.get_table(table.name()))? {
                Ok(found) => (
                    format!("`{}.{}.{}`", self.jobs.dataset.project, self.jobs.dataset.name, table.name()),
                    found.schema.unwrap_or_default().into_columns(),
                ),
                Err(failed) if failed.source == ErrorSource::Http(404) => return Ok(None),
                Err(failed) => return Err(failed.into_tool_error(true, false, context)),
            },
        };
        let build_column = |(name, sql_type): (String, SqlType)| {
            let is_personal = table == Table::Customers && is_personal_column_name(&name);
            let is_readable = !is_personal || self.can_read(&from, &name, context)?;
            Ok(SourceColumn { name, sql_type, is_readable, is_indexed: false })
        };
        let columns = columns.into_iter().map(build_column).collect::<Result<_>>()?;
        Ok(Some(Relation { sql: from, columns, ..Relation::default() }))
    }

    fn run_statement(&self, statement: &Statement, context: &QueryContext) -> Result<Rows> {
        Ok(self.jobs.run_query(statement, None, context)?.rows)
    }

    fn run_user_query(
        &self,
        query: &ValidatedStatement,
        rows: usize,
        bytes: usize,
        context: &QueryContext,
    ) -> Result<TypedRows> {
        self.jobs.run_query(query.as_statement(), Some(ResultLimits { max_rows: rows, max_bytes: bytes }), context)
    }

    fn find_unsafe_privileges(&self, schema: &Schema, context: &QueryContext) -> Result<Vec<String>> {
        let (mut privileges, customers) = (Vec::new(), Table::Customers);
        for column in schema.columns.iter_stored(customers).filter(|column| column.is_personal()) {
            let is_readable = self.can_read(&schema.get_relation(customers).sql, column.name, context)?;
            privileges.extend(is_readable.then(|| format!("can read customers.{}", column.name)));
        }
        // A mapping can read tables of any name, about which nothing can be asked.
        for table in schema.columns.iter_tables().filter(|&table| !schema.get_relation(table).sql.starts_with('(')) {
            privileges
                .extend(self.can_write(table, context)?.then(|| format!("may be able to write to {}", table.name())));
        }
        Ok(privileges)
    }

    fn build_account_script(&self, schema: &Schema) -> Vec<String> {
        let Dataset { project, name } = &self.jobs.dataset;
        let views = format!("{project}.{name}_public");
        let view = |table: Table| {
            let columns = schema
                .columns
                .iter_stored(table)
                .filter(|column| !column.is_personal())
                .map(|column| column.name)
                .join(", ");
            format!(
                "CREATE VIEW `{views}.{}` AS SELECT {columns} FROM {};",
                table.name(),
                schema.get_relation(table).sql
            )
        };
        let statements = [
            format!(
                "To switch it on, run this as an administrator, and serve bigquery://{project}/{name}_public with no [tables]:"
            ),
            format!("CREATE SCHEMA `{views}`; -- in the same location, and authorized to read {name}"),
            schema.columns.iter_tables().map(view).join("\n"),
            format!("GRANT `roles/bigquery.dataViewer` ON SCHEMA `{views}` TO \"serviceAccount:ACCOUNT\";"),
            format!("-- Give that account roles/bigquery.jobUser on {project}, and nothing else."),
        ];
        statements.iter().flat_map(|text| text.lines()).map(String::from).collect()
    }
}
