//! Keeps the served database current, and provides the model and the backend for it.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{Backend, RunMode, create_backend};
use crate::config::{Locale, Location, Settings};
use crate::demo::DemoShop;
use crate::error::{Result, ToolError};
use crate::import::ExportDirectory;
use crate::model::SemanticModel;
use crate::types::calendar::LocalDateTime;

/// A backend with the model that it was created for.
pub struct DataSource {
    pub model: Arc<SemanticModel>,
    pub backend: Box<dyn Backend>,
}

/// The data source of one process.
pub struct SourceProvider {
    source: Mutex<Arc<DataSource>>,
    updater: Option<Updater>,
    run_mode: RunMode,
}

/// Writes the database before a call reads it.
enum Updater {
    Demo(DemoShop),
    Directory(Box<ExportDirectory>),
}

impl SourceProvider {
    /// Does no I/O. Fails if a declaration in the config file is invalid.
    pub fn new(settings: &Settings, run_mode: RunMode) -> anyhow::Result<Self> {
        let updater = match &settings.database {
            Location::Demo(path) => Some(Updater::Demo(DemoShop::new(path.clone()))),
            Location::Directory { path, database } => {
                Some(Updater::Directory(ExportDirectory::new(path, database, &settings.config.shop).into()))
            }
            _ => None,
        };
        Ok(Self { source: create_source(settings, None, run_mode)?.into(), updater, run_mode })
    }

    /// Returns whether the database is written by the first call, and so need not exist before.
    pub fn is_generated(&self) -> bool {
        self.updater.is_some()
    }

    /// Returns the source as the last call left it.
    pub fn get_last_source(&self) -> Arc<DataSource> {
        self.source.lock().clone()
    }

    /// Returns the source after bringing the demo shop up to `now`, or the private database up to its directory.
    pub fn refresh_source(&self, settings: &Settings, now: impl FnOnce() -> LocalDateTime) -> Result<Arc<DataSource>> {
        let locale = match &self.updater {
            Some(Updater::Demo(shop)) => shop.advance_to(now()).map(|()| None)?,
            Some(Updater::Directory(directory)) => directory.sync_database(now())?,
            None => None,
        };
        let mut source = self.source.lock();
        // A directory's first files decide the currency and the time zone.
        let shop = &source.model.shop;
        if let Some(locale) =
            locale.filter(|locale| locale.currency != shop.currency || locale.timezone.name() != shop.timezone.name())
        {
            *source = create_source(settings, Some(&locale), self.run_mode)
                .map_err(|error| ToolError::new_internal().with_operator_detail(error))?;
        }
        Ok(source.clone())
    }
}

fn create_source(settings: &Settings, locale: Option<&Locale>, run_mode: RunMode) -> anyhow::Result<Arc<DataSource>> {
    let mut model = SemanticModel::new(&settings.config)?;
    locale.into_iter().for_each(|locale| model.shop.adopt_locale(locale));
    let model = Arc::new(model);
    Ok(Arc::new(DataSource { backend: create_backend(settings, model.clone(), run_mode)?, model }))
}
