//! The model of one installation: the built-in entries and the operator's.

use itertools::Itertools;

use super::available_columns::AvailableColumns;
use super::column::{Column, Visibility};
use super::declarations::Declarations;
use super::dimension::{BUILT_IN_DIMENSIONS, Dimension};
use super::metric::{BUILT_IN_METRICS, Metric};
use crate::config::{Config, Preset, ShopConfig, TableMappings};
use crate::error::{ErrorCode, Result, ToolError};
use crate::types::table::Table;

/// Everything that can be asked about a shop, and the shop's own conventions.
pub struct SemanticModel {
    pub shop: ShopConfig,
    pub mappings: TableMappings,
    declarations: Declarations,
}

impl SemanticModel {
    /// Fails, naming the config key and the fix, if a declaration is invalid.
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        Ok(Self {
            shop: config.shop.clone(),
            mappings: config.tables.clone(),
            declarations: Declarations::new(config)?,
        })
    }

    pub fn iter_dimensions(&self) -> impl Iterator<Item = &Dimension> {
        BUILT_IN_DIMENSIONS.iter().chain(&self.declarations.dimensions)
    }

    pub fn iter_metrics(&self) -> impl Iterator<Item = &Metric> {
        BUILT_IN_METRICS.iter().chain(&self.declarations.metrics)
    }

    pub fn find_dimension(&self, name: &str) -> Option<Dimension> {
        self.iter_dimensions().find(|dimension| dimension.name == name).copied()
    }

    pub fn find_metric(&self, name: &str) -> Option<Metric> {
        self.iter_metrics().find(|metric| metric.name == name).copied()
    }

    /// Returns each column that `shop.extra_columns` or a declaration names, with the config key that does.
    pub fn get_declared_columns(&self) -> &[(String, Column)] {
        &self.declarations.columns
    }

    /// Returns the names of the declared dimensions and metrics, each list with the name of its config table.
    pub fn list_declared_names(&self) -> [(&'static str, Vec<&'static str>); 2] {
        [
            ("dimensions", self.declarations.dimensions.iter().map(|dimension| dimension.name).collect()),
            ("metrics", self.declarations.metrics.iter().map(|metric| metric.name).collect()),
        ]
    }

    /// Returns the columns that a database which `import` or `demo` is yet to create can have.
    pub fn list_managed_columns(&self) -> AvailableColumns {
        let built_in = Table::ALL.iter().flat_map(|&table| Column::list_built_in(table));
        let columns = built_in.chain(self.declarations.columns.iter().map(|(_, column)| column)).copied().unique();
        let stored = columns.filter(|column| column.visibility != Visibility::Derived).collect();
        AvailableColumns { stored, ..AvailableColumns::new(true) }
    }

    /// Adds the source's `table` to `available`. `column_names` are its readable columns, or `None` if it is absent.
    ///
    /// Fails if the source lacks a required table or column, or a column that the config names. In a mapped schema, an
    /// optional table that merely shares its name with one of ours is left out.
    pub fn add_source_table(
        &self,
        available: &mut AvailableColumns,
        table: Table,
        column_names: Option<&[&str]>,
    ) -> Result<()> {
        if column_names.is_none() && table.is_required() {
            return Err(build_schema_error(&format!("it has no table `{}`", table.name())));
        }
        let is_in_source = |column: &Column| {
            column_names.unwrap_or_default().iter().any(|name| name.eq_ignore_ascii_case(column.name))
        };
        let declared = self.declarations.columns.iter().filter(|(_, column)| column.table == table);
        if let Some((key, column)) = declared.clone().find(|(_, column)| !is_in_source(column)) {
            let problem = format!(
                "{key} names {column}, which the database lacks or cannot read. Ask the operator to correct the name, or to select the column in [tables]."
            );
            return Err(ToolError::new(ErrorCode::DatabaseUnavailable, problem));
        }
        let has_all_optional = available.is_managed || self.mappings.is_from_preset(table);
        let is_enabled = |column: &Column| match column.visibility {
            Visibility::Optional => has_all_optional || declared.clone().any(|(_, declared)| declared == column),
            visibility => visibility != Visibility::Derived,
        };
        let known = Column::list_built_in(table).iter().chain(declared.clone().map(|(_, column)| column));
        let columns = known.copied().unique().filter(is_enabled).filter(is_in_source).collect_vec();
        let is_foreign_table = !self.mappings.is_mapped(table) && !self.mappings.is_empty() && !table.is_required();
        match Column::list_required(table).iter().find(|any_of| !any_of.iter().any(|column| columns.contains(column))) {
            None => available.stored.extend(columns),
            Some(_) if column_names.is_none() || is_foreign_table => {}
            Some(missing) => {
                let names = missing.iter().map(|column| column.name).join("` or `");
                return Err(build_schema_error(&format!(
                    "`{}` has no column `{names}` that can be read",
                    table.name()
                )));
            }
        }
        Ok(())
    }
}

/// Returns the error for a schema that could not be read. If the tables are a known shop system's and the operator has not
/// mapped them, it names the preset's settings.
pub fn add_preset_suggestion(error: ToolError, model: &SemanticModel, table_names: &[String]) -> ToolError {
    let has_own_mapping = model.mappings.is_mapped(Table::Orders) && !model.mappings.is_from_preset(Table::Orders);
    let suggestion = Preset::suggest_settings(table_names).filter(|_| !has_own_mapping);
    match suggestion.filter(|_| error.code == ErrorCode::DatabaseUnavailable) {
        Some(settings) => {
            let problem = format!(
                "The database's tables cannot be read with these settings. They look like a shop system's: ask the operator to make sure that the config file has {settings} under [shop]."
            );
            ToolError::new(error.code, problem).with_operator_detail(error.get_detail())
        }
        None => error,
    }
}

/// Returns the error for a database whose tables cannot be served as they are.
pub fn build_schema_error(cause: &str) -> ToolError {
    ToolError::new(
        ErrorCode::DatabaseUnavailable,
        format!(
            "The database is not fit to serve: {cause}. Ask the operator to map its schema with [tables] in the config file."
        ),
    )
}
