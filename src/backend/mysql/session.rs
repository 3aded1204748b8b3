//! One connection, whose settings are pinned and which can only read.

use std::time::Duration;

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Column, Conn, Error, Opts, Value};

use super::errors::{build_warning_error, to_tool_error};
use super::row::MysqlRow;
use crate::backend::context::QueryContext;
use crate::backend::runtime::{block_on_cleanup, block_on_query};
use crate::error::{Result, ToolError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);
/// The server's defaults could change a result. Unlike a read-only transaction, a read-only session stops DDL too.
const SESSION_SQL: [&str; 2] = [
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "SET NAMES utf8mb4, SESSION time_zone = '+00:00', sql_mode = 'PIPES_AS_CONCAT,NO_UNSIGNED_SUBTRACTION', \
     div_precision_increment = 12, sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_auto_is_null = 0, \
     sql_notes = 0,  lock_wait_timeout = 3",
];
/// These only say that a mapping uses deprecated syntax.
const HARMLESS_WARNINGS: [u32; 5] = [1287, 1681, 3005, 3719, 3778];

pub struct Session {
    connection: Conn,
    pub is_mariadb: bool,
    /// Whether every response so far was read to its end.
    is_idle: bool,
}

impl Session {
    pub fn connect(options: &Opts, context: &QueryContext) -> Result<Self> {
        let connect = async {
            let mut connection = Conn::new(options.clone()).await?;
            for sql in SESSION_SQL {
                connection.query_drop(sql).await?;
            }
            let version: Option<String> = connection.query_first("SELECT VERSION()").await?;
            Ok(Self { connection, is_mariadb: version.is_some_and(|it| it.contains("MariaDB")), is_idle: true })
        };
        block_on_query(context, async { tokio::time::timeout(CONNECT_TIMEOUT, connect).await })?
            .map_err(|_| ToolError::from_lost_connection("MySQL").with_operator_detail("connecting timed out"))?
            .map_err(|error| to_tool_error(&error, context))
    }

    /// Starts a transaction that sees one state of the data, and whose statements the server ends with the call.
    pub fn begin_transaction(&mut self, context: &QueryContext) -> Result<()> {
        let timeout = context.get_remaining_time() + Duration::from_millis(1);
        // Each server rejects the other's variable.
        let limit = match self.is_mariadb {
            true => format!("SET SESSION max_statement_time = {:.3}", timeout.as_secs_f64()),
            false => format!("SET SESSION max_execution_time = {}", timeout.as_millis()),
        };
        self.run(context, async |connection| {
            connection.query_drop(limit).await?;
            connection.query_drop("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY").await
        })
    }

    /// Ends the transaction, and returns the session if it can be used again. Otherwise it stops the running statement,
    /// which closing the connection would do only when the server next had something to send.
    pub fn end_transaction(mut self, options: &Opts) -> Option<Self> {
        if self.is_idle {
            let context = QueryContext::without_cancellation(CANCEL_TIMEOUT);
            return self.run(&context, async |connection| connection.query_drop("ROLLBACK").await).ok().map(|()| self);
        }
        block_on_cleanup(CANCEL_TIMEOUT, async {
            let mut other = Conn::new(options.clone()).await?;
            other.query_drop(format!("KILL QUERY {}", self.connection.id())).await?;
            other.disconnect().await
        });
        None
    }

    /// Returns the columns of `select` without running it.
    pub fn describe_select(&mut self, select: &str, context: &QueryContext) -> Result<Vec<Column>> {
        self.run(context, async |connection| Ok(connection.prep(select).await?.columns().to_vec()))
    }

    pub fn fetch_rows<T: FromRow + Send + 'static>(&mut self, select: &str, context: &QueryContext) -> Result<Vec<T>> {
        self.run(context, async |connection| connection.exec(select, ()).await)
    }

    /// Streams the rows of `select` to `visit`. It fails if the server warned, since MySQL turns `'12abc'` into 12 with
    /// only a warning. The statement is prepared, so the server takes its text for one statement at most.
    pub fn visit_rows(
        &mut self,
        select: &str,
        parameters: Vec<Value>,
        context: &QueryContext,
        mut visit: impl FnMut(&MysqlRow) -> Result<()>,
    ) -> Result<()> {
        let visited = self.run(context, async |connection| {
            let mut rows = connection.exec_iter(select, parameters).await?;
            while let Some(row) = rows.next().await? {
                let columns = row.columns();
                if let Err(error) = visit(&MysqlRow::new(row.unwrap(), &columns)) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(()))
        })?;
        visited.inspect_err(|_| self.is_idle = false)?;
        let warning_count = usize::from(self.connection.get_warnings());
        if warning_count == 0 {
            return Ok(());
        }
        let warnings: Vec<(String, u32, Vec<u8>)> =
            self.run(context, async |connection| connection.query("SHOW WARNINGS").await)?;
        // The server may list fewer than it counts.
        let mut numbers =
            warnings.into_iter().map(|(_, number, _)| number).chain(std::iter::repeat(0)).take(warning_count);
        numbers
            .find(|number| !HARMLESS_WARNINGS.contains(number))
            .map_or(Ok(()), |number| Err(build_warning_error(number)))
    }

    fn run<T>(
        &mut self,
        context: &QueryContext,
        operation: impl AsyncFnOnce(&mut Conn) -> Result<T, Error>,
    ) -> Result<T> {
        context.check()?;
        self.is_idle = false;
        let result = block_on_query(context, operation(&mut self.connection))?;
        self.is_idle = true;
        result.map_err(|error| to_tool_error(&error, context))
    }
}
