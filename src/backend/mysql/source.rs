//! Runs each read in a transaction of its own, and says when a snapshot is too old.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mysql_async::Opts;
use parking_lot::Mutex;

use super::connect::build_options;
use super::reader::MysqlReader;
use super::schema::Schema;
use super::session::Session;
use crate::backend::context::QueryContext;
use crate::backend::row_source::{RowSource, SourceVersion, WriterWaitPolicy};
use crate::config::SecretUrl;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::SemanticModel;

/// Shared hosting allows an account few connections.
const MAX_IDLE_SESSIONS: usize = 2;

/// One database on a MySQL or MariaDB server.
pub struct MysqlSource {
    options: Opts,
    model: Arc<SemanticModel>,
    max_age: Duration,
    idle_sessions: Mutex<Vec<Session>>,
    /// The server does not say when its data has changed, so the version advances with time. This is the current one's
    /// number and start.
    version: Mutex<(i64, Option<Instant>)>,
    /// It comes with the time at which it was read.
    schema: Mutex<Option<(Arc<Schema>, Instant)>>,
}

impl MysqlSource {
    /// Validates `url` without connecting. What is read is taken for current for at most `max_age`.
    pub fn new(url: &SecretUrl, model: Arc<SemanticModel>, max_age: Duration) -> anyhow::Result<Self> {
        let (idle_sessions, version, schema) = Default::default();
        Ok(Self { options: build_options(url)?, model, max_age, idle_sessions, version, schema })
    }

    /// An idle session that fails has usually been closed by the server's idle timeout, so a new one replaces it.
    fn begin_transaction(&self, context: &QueryContext) -> Result<Session> {
        let idle_session = self.idle_sessions.lock().pop();
        let begin = |mut session: Session| session.begin_transaction(context).map(|()| session);
        idle_session
            .and_then(|session| begin(session).ok())
            .map_or_else(|| begin(Session::connect(&self.options, context)?), Ok)
    }

    fn get_schema(&self, session: &mut Session, context: &QueryContext) -> Result<Arc<Schema>> {
        let cached = self.schema.lock().clone();
        let is_current =
            |read_time: &Instant| read_time.elapsed() < self.max_age || *read_time >= context.get_start_time();
        if let Some((schema, _)) = cached.filter(|(_, read_time)| is_current(read_time)) {
            return Ok(schema);
        }
        let (read_time, schema) = (Instant::now(), Arc::new(Schema::read(session, &self.model, context)?));
        *self.schema.lock() = Some((schema.clone(), read_time));
        Ok(schema)
    }
}

impl RowSource for MysqlSource {
    type Error = ToolError;
    type Reader<'t> = MysqlReader<'t>;

    const IS_POLLED: bool = true;
    const STARTUP_TIMEOUT: Duration = Duration::from_secs(3);

    fn should_check_at_startup(&self, context: &QueryContext) -> bool {
        // A server that is down may come back, and each call checks the declarations until it does.
        !self.model.get_declared_columns().is_empty()
            && Session::connect(&self.options, context).map(|session| self.idle_sessions.lock().push(session)).is_ok()
    }

    fn fetch_version(&self, _: &QueryContext) -> Result<SourceVersion> {
        let (number, start_time) = &mut *self.version.lock();
        if start_time.is_none_or(|time| time.elapsed() >= self.max_age) {
            (*number, *start_time) = (*number + 1, Some(Instant::now()));
        }
        Ok(SourceVersion { generation: 0, commit_counter: *number })
    }

    /// InnoDB's readers block no writer, so there is no wait policy to follow.
    fn read<T>(
        &self,
        context: &QueryContext,
        _: WriterWaitPolicy,
        mut work: impl for<'t> FnMut(&Self::Reader<'t>) -> Result<T>,
    ) -> Result<T> {
        let mut session = self.begin_transaction(context)?;
        let result = self.get_schema(&mut session, context).and_then(|schema| {
            work(&MysqlReader { session: RefCell::new(&mut session), schema: &schema, shop: &self.model.shop, context })
        });
        if result.as_ref().is_err_and(|error| error.code == ErrorCode::DatabaseUnavailable) {
            self.schema.lock().take();
        }
        let session = session.end_transaction(&self.options);
        let mut idle_sessions = self.idle_sessions.lock();
        idle_sessions.extend(session);
        idle_sessions.truncate(MAX_IDLE_SESSIONS);
        result
    }
}
