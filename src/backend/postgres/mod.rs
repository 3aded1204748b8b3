//! PostgreSQL. Each statement has a read-only transaction of its own, which is always rolled back, and nothing outlives
//! it: no setting and no named statement, so a standby or a pooler in transaction mode serves as well.

mod catalogue;
mod connect;
#[cfg(test)]
mod defence_layer_tests;
mod dialect;
mod errors;
mod pool;
mod tls;

use std::time::Duration;

use futures_util::TryStreamExt;
use itertools::Itertools;
use tokio_postgres::types::Type as Oid;
use tokio_postgres::{Client, Error};

pub use self::dialect::PostgresDialect;
use self::pool::ConnectionPool;
use crate::backend::context::QueryContext;
use crate::backend::sql::ast::SqlType;
use crate::backend::sql::dialect::SqlDialect;
use crate::backend::sql::driver::{SqlDriver, TypedRows};
use crate::backend::sql::render::Statement;
use crate::backend::sql::rows::{Row, Rows};
use crate::backend::sql::schema::{Relation, Schema, SourceColumn, parenthesize_mapping};
use crate::backend::sql::validator::ValidatedStatement;
use crate::config::{Config, SecretUrl};
use crate::error::Result;
use crate::types::table::Table;

const LOCK_TIMEOUT_MS: u128 = 3000;

/// The driver for PostgreSQL.
pub struct Postgres {
    pool: ConnectionPool,
    zone: String,
    /// A mapping names its tables as the account's own search path finds them.
    is_mapped: bool,
}

impl Postgres {
    /// Returns a driver that has not connected yet.
    pub fn new(url: &SecretUrl, config: &Config) -> anyhow::Result<Self> {
        let zone = PostgresDialect.quote_string(config.shop.timezone.name());
        Ok(Self { pool: ConnectionPool::new(url)?, zone, is_mapped: !config.tables.is_empty() })
    }

    fn run_transaction<T>(
        &self,
        is_user_query: bool,
        context: &QueryContext,
        work: impl AsyncFn(&Client) -> Result<T, Error>,
    ) -> Result<T> {
        self.pool.run_transaction(|| self.build_begin_sql(is_user_query, context), is_user_query, context, work)
    }

    /// A standby refuses SERIALIZABLE, which may be the account's default. A parallel append would give the large
    /// part of a statement a single worker.
    fn build_begin_sql(&self, is_user_query: bool, context: &QueryContext) -> String {
        let pinned = match (is_user_query && !self.is_mapped, self.pool.get_schema_name()) {
            (true, _) => "SET LOCAL search_path = pg_catalog, pg_temp".to_owned(),
            (false, Some(name)) => format!("SET LOCAL search_path = {}", PostgresDialect.quote_string(name)),
            (false, None) => String::new(),
        };
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; SET LOCAL statement_timeout = {}; SET LOCAL lock_timeout = {LOCK_TIMEOUT_MS};
             SET LOCAL TimeZone = {}; SET LOCAL DateStyle = ISO; SET LOCAL standard_conforming_strings = on; SET LOCAL jit = off;
             SET LOCAL enable_parallel_append = off; SET LOCAL extra_float_digits = 1; {pinned}",
            context.get_remaining_time().as_millis() + 1,
            self.zone
        )
    }
}

impl SqlDriver for Postgres {
    fn get_dialect(&self) -> &'static dyn SqlDialect {
        &PostgresDialect
    }

    fn get_min_refresh_interval(&self) -> Duration {
        Duration::from_secs(1)
    }

    /// Equal snapshots see the same rows. A write to any database of the cluster changes the snapshot.
    fn fetch_data_version(&self, context: &QueryContext) -> Result<Option<String>> {
        let statement = Statement { text: "SELECT pg_catalog.pg_current_snapshot()::text".into(), params: Vec::new() };
        let rows = self.run_statement(&statement, context)?;
        Ok(rows.iter().flat_map(Row::iter_texts).flatten().next().map(String::from))
    }

    fn find_relation(&self, table: Table, mapping: Option<&str>, context: &QueryContext) -> Result<Option<Relation>> {
        let Some(sql) = mapping.map(parenthesize_mapping) else { return catalogue::find_table(self, table, context) };
        let probe = Statement { text: format!("SELECT * FROM {sql} AS t LIMIT 0"), params: Vec::new() };
        let columns = self.run_transaction(false, context, async |client| describe_columns(client, &probe).await)?;
        let build_column = |(name, sql_type)| SourceColumn { name, sql_type, is_readable: true, is_indexed: false };
        let columns = columns.into_iter().map(build_column).collect();
        Ok(Some(Relation { sql, columns, has_unique_key: false, has_opaque_order: true }))
    }

    fn run_statement(&self, statement: &Statement, context: &QueryContext) -> Result<Rows> {
        self.run_transaction(false, context, async |client| {
            fetch_rows(client, &statement.text, &statement.params, usize::MAX).await
        })
    }

    /// Values are cut and turned into text by the server, so no type needs decoding and none can be huge.
    fn run_user_query(
        &self,
        query: &ValidatedStatement,
        max_rows: usize,
        max_bytes: usize,
        context: &QueryContext,
    ) -> Result<TypedRows> {
        let Statement { text, params } = query.as_statement();
        self.run_transaction(true, context, async |client| {
            let columns = describe_columns(
                client,
                &Statement { text: format!("SELECT * FROM ({text}) AS q LIMIT 0"), params: params.clone() },
            )
            .await?;
            let names = (0..columns.len()).map(|index| format!("c{index}"));
            let value = |(name, (_, sql_type)): (String, &(String, SqlType))| {
                format!(
                    "left({name}{}::text, {max_bytes})",
                    if *sql_type == SqlType::Instant { "::timestamp" } else { "" }
                )
            };
            let values = names.clone().zip(&columns).map(value).join(", ");
            let select = format!("SELECT {values} FROM ({text}) AS q ({}) LIMIT {max_rows}", names.clone().join(", "));
            Ok(TypedRows { rows: fetch_rows(client, &select, params, max_bytes).await?, columns })
        })
    }

    fn find_unsafe_privileges(&self, schema: &Schema, context: &QueryContext) -> Result<Vec<String>> {
        catalogue::find_unsafe_privileges(self, schema, self.is_mapped, context)
    }

    fn build_account_script(&self, schema: &Schema) -> Vec<String> {
        catalogue::build_account_script(schema)
    }
}

/// By the extended protocol, which takes one statement only. Rows past `max_bytes` are dropped as they come.
async fn fetch_rows(client: &Client, sql: &str, params: &[String], max_bytes: usize) -> Result<Rows, Error> {
    let mut stream = std::pin::pin!(client.query_typed_raw(sql, params.iter().map(|value| (value, Oid::TEXT))).await?);
    let mut rows = Rows::default();
    while let Some(row) = stream.try_next().await? {
        if rows.count_bytes() <= max_bytes {
            (0..row.len())
                .map(|index| row.try_get::<_, Option<&str>>(index))
                .process_results(|cells| rows.push(cells))?;
        }
    }
    Ok(rows)
}

/// The driver tells columns only along with a row, so the statement, which has none, is joined to one.
async fn describe_columns(client: &Client, statement: &Statement) -> Result<Vec<(String, SqlType)>, Error> {
    let sql = format!("SELECT q.* FROM (SELECT) AS one LEFT JOIN ({}) AS q ON TRUE", statement.text);
    let mut stream =
        std::pin::pin!(client.query_typed_raw(&sql, statement.params.iter().map(|value| (value, Oid::TEXT))).await?);
    let row = stream.try_next().await?;
    let columns = row.iter().flat_map(|row| row.columns());
    Ok(columns.map(|column| (column.name().to_owned(), catalogue::convert_type(column.type_()))).collect())
}
