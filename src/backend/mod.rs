//! Answers typed requests from a shop's database. Nothing here can write to it.

#[cfg(feature = "bigquery")]
mod bigquery;
mod columnar;
mod columnar_backend;
mod context;
mod inspection;
mod interface;
#[cfg(feature = "mysql")]
mod mysql;
mod order;
#[cfg(feature = "postgres")]
mod postgres;
mod row_source;
#[cfg(feature = "network")]
mod runtime;
mod sandbox;
mod snapshot;
#[cfg(feature = "warehouse")]
mod sql;
mod sqlite;

use std::sync::Arc;

use self::columnar_backend::ColumnarBackend;
pub use self::context::{BytesBilledCounter, QueryContext};
pub use self::interface::{Backend, QuerySession};
pub use self::sandbox::{WORKER_COMMAND, serve_as_worker};
use self::sqlite::SqliteSource;
pub use self::sqlite::{
    IMPORT_APPLICATION_ID, IMPORT_FORMAT, SqliteError, list_id_forms, query_import_locale, read_import_locale,
};
use crate::config::{Location, Preset, Settings};
use crate::model::SemanticModel;

/// Whether there will be more calls, for which a snapshot is worth its load.
#[derive(Clone, Copy, PartialEq)]
pub enum RunMode {
    OneCall,
    Session,
}

/// Creates the backend that `settings` names. It does no I/O.
pub fn create_backend(
    settings: &Settings,
    model: Arc<SemanticModel>,
    run_mode: RunMode,
) -> anyhow::Result<Box<dyn Backend>> {
    let config = &settings.config;
    let snapshot_mib = if run_mode == RunMode::Session { config.limits.snapshot_mib } else { 0 };
    if let (Location::BigQuery(_), Some(preset)) | (Location::Postgres(_), Some(preset @ Preset::WooCommerce)) =
        (&settings.database, config.shop.preset)
    {
        anyhow::bail!(
            "shop.preset: {preset} does not run on this kind of database; map its tables with [tables] instead"
        );
    }
    match &settings.database {
        Location::Demo(path) | Location::File(path) | Location::Directory { database: path, .. } => {
            Ok(Box::new(ColumnarBackend::new(SqliteSource::new(path, model.clone()), model, snapshot_mib)))
        }
        #[cfg(feature = "mysql")]
        Location::Mysql(url) => {
            let max_age = std::time::Duration::from_secs(config.limits.snapshot_max_age_seconds.into());
            Ok(Box::new(ColumnarBackend::new(
                mysql::MysqlSource::new(url, model.clone(), max_age)?,
                model,
                snapshot_mib,
            )))
        }
        #[cfg(not(feature = "mysql"))]
        Location::Mysql(_) => Err(build_missing_feature_error("mysql")),
        #[cfg(feature = "postgres")]
        Location::Postgres(url) => Ok(Box::new(sql::SqlBackend::new(postgres::Postgres::new(url, config)?, model))),
        #[cfg(feature = "bigquery")]
        Location::BigQuery(dataset) => {
            Ok(Box::new(sql::SqlBackend::new(bigquery::BigQuery::new(dataset, settings)?, model)))
        }
        #[cfg(not(feature = "postgres"))]
        Location::Postgres(_) => Err(build_missing_feature_error("postgres")),
        #[cfg(not(feature = "bigquery"))]
        Location::BigQuery(_) => Err(build_missing_feature_error("bigquery")),
    }
}

#[cfg(not(all(feature = "mysql", feature = "postgres", feature = "bigquery")))]
fn build_missing_feature_error(feature: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "this binary was built without {feature}; install it again with `cargo install --locked --path . --features {feature}`"
    )
}
