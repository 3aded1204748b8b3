//! The `Backend` over a SQL driver, with its caches.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::cache::{Cached, METADATA_TTL};
use super::driver::SqlDriver;
use super::inspect::inspect_source;
use super::reader::SourceReader;
use super::run_sql::{PreflightCache, UserQueryRunner};
use super::schema::{Relation, Schema};
use super::session::SqlSession;
use super::statistics::MetadataCache;
use super::validator::ValidatedQuery;
use crate::backend::context::{CancellationToken, QueryContext};
use crate::backend::interface::{Backend, QuerySession};
use crate::backend::order::read_order;

use crate::config::{Mapping, Preset, TypeNames};
use crate::error::{Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::{SemanticModel, add_preset_suggestion};
use crate::query::inspection::Inspection;
use crate::query::order::OrderDetail;
use crate::query::scope::QueryScope;
use crate::query::sql::{DialectName, MAX_DEFAULT_TIMEOUT, SqlRequest, SqlResult, SqlStatement};
use crate::types::table::Table;

/// How long start-up may wait for the schema against which declarations are checked.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(3);

const TYPE_NAMES: TypeNames = TypeNames { decimal: "NUMERIC", text: "TEXT" };

/// Answers queries by sending SQL to PostgreSQL or BigQuery.
pub struct SqlBackend {
    driver: Box<dyn SqlDriver>,
    model: Arc<SemanticModel>,

    schema: Cached<Schema>,
    metadata: MetadataCache,
    preflight: PreflightCache,
}

impl SqlBackend {
    /// Returns a backend that has not contacted its database yet.
    pub fn new(driver: impl SqlDriver + 'static, model: Arc<SemanticModel>) -> Self {
        Self {
            driver: Box::new(driver),

            schema: Cached::default(),
            metadata: MetadataCache::default(),
            preflight: PreflightCache::new(&model),
            model,
        }
    }

    /// Returns the runner of one call of `run_sql`.
    pub fn open_runner<'a>(&'a self, context: &'a QueryContext) -> Result<UserQueryRunner<'a>> {
        Ok(UserQueryRunner { reader: self.open_reader(context)?, metadata: &self.metadata, preflight: &self.preflight })
    }

    fn open_reader<'a>(&'a self, context: &'a QueryContext) -> Result<SourceReader<'a>> {
        let load = || {
            let schema = Schema::new(&self.model, self.driver.get_dialect(), self.fetch_relations(context)?);
            schema.map_err(|error| add_preset_suggestion(error, &self.model, &self.find_preset_tables(context)))
        };
        let schema = self.schema.get_or_load(METADATA_TTL, context, load)?;
        Ok(SourceReader { driver: &*self.driver, schema, schema_cache: &self.schema, context })
    }

    fn fetch_relations(&self, context: &QueryContext) -> Result<Vec<Option<Relation>>> {
        // The only preset that a warehouse can hold stores its orders in one way.
        let mappings = self.model.mappings.resolve(TYPE_NAMES, |_| Result::Ok(false))?;
        let find_relation = |(&table, mapping): (_, Option<Mapping>)| {
            self.driver.find_relation(table, mapping.map(|mapping| mapping.to_select()).as_deref(), context)
        };
        let tables = Table::ALL.iter().zip(mappings);
        if self.get_dialect() != DialectName::BigQuery {
            return tables.map(find_relation).try_collect();
        }
        // Each request to BigQuery takes long, and needs no connection of its own.
        std::thread::scope(|scope| {
            let threads = tables.map(|table| scope.spawn(move || find_relation(table))).collect_vec();
            threads.into_iter().map(|thread| thread.join().map_err(|_| ToolError::new_internal())?).collect()
        })
    }

    /// Returns the table by which EC-CUBE is recognised, if this is PostgreSQL and has it.
    fn find_preset_tables(&self, context: &QueryContext) -> Vec<String> {
        let name = Preset::EcCube.get_marker_table();
        let exists = self.get_dialect() == DialectName::Postgres
            && self.driver.find_relation(Table::OrderItems, Some(&format!("SELECT 1 FROM {name}")), context).is_ok();
        exists.then(|| name.to_owned()).into_iter().collect()
    }
}

impl Backend for SqlBackend {
    fn get_dialect(&self) -> DialectName {
        self.driver.get_dialect().get_name()
    }

    fn check_source(&self) -> Result<()> {
        if self.model.get_declared_columns().is_empty() {
            return Ok(());
        }
        let context = QueryContext::new(STARTUP_TIMEOUT, CancellationToken::default());
        // A server that is down may come back, and each call checks the declarations until it does.
        let Ok(relations) = self.fetch_relations(&context) else { return Ok(()) };
        let load = || Schema::new(&self.model, self.driver.get_dialect(), relations);
        self.schema.get_or_load(Duration::ZERO, &context, load).map(drop)
    }

    fn fetch_columns(&self, context: &QueryContext) -> Result<AvailableColumns> {
        Ok(self.open_reader(context)?.schema.columns.clone())
    }

    fn fetch_order(&self, id: &str, context: &QueryContext) -> Result<OrderDetail> {
        read_order(&self.open_reader(context)?, id)
    }

    fn check_sql(&self, statement: &SqlStatement, _: Option<AvailableColumns>) -> Result<()> {
        // Without the schema, the validator still knows the syntax and every column that the model could have.
        let available = self.fetch_columns(&QueryContext::without_cancellation(STARTUP_TIMEOUT));
        let available = available.unwrap_or_else(|_| self.model.list_managed_columns());
        ValidatedQuery::new(statement, self.driver.get_dialect(), &available).map(drop)
    }

    fn run_sql(&self, request: &SqlRequest, context: &QueryContext) -> Result<SqlResult> {
        let context = context.restart_as_sql(request.timeout.unwrap_or(MAX_DEFAULT_TIMEOUT));
        self.open_runner(&context)?.run_query(request.statement, request.output)
    }

    fn open_session<'a>(&'a self, scope: &QueryScope, context: &'a QueryContext) -> Result<Box<dyn QuerySession + 'a>> {
        Ok(Box::new(SqlSession::new(self.open_reader(context)?, &self.metadata, scope)?))
    }

    fn inspect_source(&self, context: &QueryContext) -> Result<Inspection> {
        inspect_source(&self.open_reader(context)?, &self.metadata)
    }
}
