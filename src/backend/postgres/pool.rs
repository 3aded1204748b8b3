//! Runs each transaction on a pooled connection, with retries and server-side cancellation.

use std::time::Duration;

use backon::Retryable;
use deadpool::managed::{Object, Pool, PoolError, QueueMode};
use tokio::sync::Mutex;
use tokio_postgres::{Client, Error};

use super::connect::Connector;
use super::errors::{is_transient, to_tool_error};
use crate::backend::context::QueryContext;
use crate::backend::runtime::{block_on_cleanup, block_on_query};
use crate::config::SecretUrl;
use crate::error::Result;

/// One connection for each call that the server runs concurrently.
const MAX_CONNECTIONS: usize = 16;
const MAX_IDLE_CONNECTIONS: usize = 4;
/// The first retry is immediate, because the usual cause is an idle connection that the server has closed.
const RETRY_DELAYS: [Duration; 2] = [Duration::ZERO, Duration::from_millis(200)];
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

/// The connections to one database, which are opened on demand.
pub struct ConnectionPool {
    pool: Pool<Connector>,
}

impl ConnectionPool {
    /// Validates `url` without connecting.
    pub fn new(url: &SecretUrl) -> anyhow::Result<Self> {
        let builder = Pool::builder(Connector::new(url)?).max_size(MAX_CONNECTIONS).queue_mode(QueueMode::Lifo);
        Ok(Self { pool: builder.build()? })
    }

    /// Returns the URL's `schema`.
    pub fn get_schema_name(&self) -> Option<&str> {
        self.pool.manager().schema_name.as_deref()
    }

    /// Runs the SQL from `build_begin`, then `operation`, then `ROLLBACK`. A transient error repeats all three.
    pub fn run_transaction<T>(
        &self,
        build_begin: impl Fn() -> String,
        is_user_query: bool,
        context: &QueryContext,
        operation: impl AsyncFn(&Client) -> Result<T, Error>,
    ) -> Result<T> {
        // Held outside the future, so that dropping it cannot return a connection to the pool in mid-transaction.
        let active_connection = Mutex::new(None);
        let attempt = || async {
            let mut slot = active_connection.lock().await;
            let client = slot.insert(self.pool.get().await?);
            let result = match client.batch_execute(&build_begin()).await {
                Ok(()) => operation(client).await,
                Err(error) => Err(error),
            };
            let is_reusable = client.batch_execute("ROLLBACK").await.is_ok();
            if let Some(client) = slot.take()
                && (!is_reusable || self.pool.status().available >= MAX_IDLE_CONNECTIONS)
            {
                drop(Object::take(client));
            }
            result.map_err(|error| PoolError::Backend(error.into()))
        };
        let result = block_on_query(context, attempt.retry(RETRY_DELAYS.into_iter()).when(is_transient));
        if let Some(client) = active_connection.into_inner().map(Object::take) {
            // Closing the connection would not stop the query until it next had something to send.
            block_on_cleanup(CANCEL_TIMEOUT, self.pool.manager().cancel_query(&client));
        }
        result?.map_err(|error| to_tool_error(&error, is_user_query, context))
    }
}
