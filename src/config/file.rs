//! The schema and validation of the config file.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use super::declarations::{DimensionDeclaration, MetricDeclaration, QueryDeclaration};
use super::mappings::TableMappings;
use super::shop::ShopConfig;
use super::text_file::read_text;

use crate::types::statuses::Basis;
use crate::types::text::find_nearest_name;

/// The parsed config file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub shop: ShopConfig,
    pub limits: Limits,
    pub tables: TableMappings,
    pub changes: MutationConfig,
    pub bigquery: BigQueryConfig,
    pub audit: AuditConfig,
    pub export: ExportConfig,
    pub dimensions: BTreeMap<String, DimensionDeclaration>,
    pub metrics: BTreeMap<String, MetricDeclaration>,
    pub queries: BTreeMap<String, QueryDeclaration>,
}

/// The `[limits]` table.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "deserialize_optional_seconds")]
    pub sql_seconds: Option<Duration>,
    #[serde(deserialize_with = "deserialize_seconds")]
    pub report_seconds: Duration,
    pub max_rows: NonZeroU32,
    pub max_result_bytes: usize,
    pub calls_per_minute: NonZeroU32,
    pub writes_per_minute: NonZeroU32,
    pub snapshot_mib: usize,
    pub snapshot_max_age_seconds: u32,
}

impl Default for Limits {
    fn default() -> Self {
        let to_non_zero = |number| NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN);
        Self {
            sql_seconds: None,
            report_seconds: Duration::from_secs(30),
            max_rows: to_non_zero(200),
            max_result_bytes: 40_000,
            calls_per_minute: to_non_zero(300),
            writes_per_minute: to_non_zero(10),
            snapshot_mib: 2048,
            snapshot_max_age_seconds: 60,
        }
    }
}

/// The `[changes]` table.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MutationConfig {
    pub require_human: bool,
    #[serde(deserialize_with = "deserialize_seconds")]
    pub consent_seconds: Duration,
}

impl MutationConfig {
    /// The default and maximum of `consent_seconds`.
    pub const MAX_CONSENT_TTL: Duration = Duration::from_secs(600);
}

impl Default for MutationConfig {
    fn default() -> Self {
        Self { require_human: false, consent_seconds: Self::MAX_CONSENT_TTL }
    }
}

/// The `[bigquery]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BigQueryConfig {
    pub location: Option<String>,
    pub max_gib_per_query: f64,
    pub max_gib_per_day: f64,
    pub use_metadata_server: bool,
    pub endpoint: Option<String>,
}

impl Default for BigQueryConfig {
    fn default() -> Self {
        Self {
            location: None,
            max_gib_per_query: 10.0,
            max_gib_per_day: 100.0,
            use_metadata_server: false,
            endpoint: None,
        }
    }
}

/// The `[export]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExportConfig {
    pub directory: Option<String>,
}

/// The `[audit]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditConfig {
    pub user: Option<String>,
}

impl Config {
    /// Reads, parses and validates the config file at `file`.
    pub fn load(file: &Path) -> Result<Self> {
        Self::parse(&read_text(file)?)
    }

    /// Adds the preset's tables, and its settings except for those among the file's own `keys`.
    fn apply_preset(&mut self, keys: &toml::Table) -> Result<()> {
        let Some(preset) = self.shop.preset else {
            ensure!(
                self.shop.table_prefix.is_none(),
                "shop.table_prefix applies only to a preset; set shop.preset too"
            );
            return Ok(());
        };
        self.tables.preset = preset.load_definitions(self.shop.table_prefix.as_deref())?;
        let own_settings = keys.get("shop").and_then(toml::Value::as_table).cloned().unwrap_or_default();
        let settings = self.tables.preset.iter().flat_map(|definition| definition.shop.clone()).chain(own_settings);
        self.shop = settings.collect::<toml::Table>().try_into()?;
        self.shop.basis.get_or_insert(Basis::Ordered);
        Ok(())
    }

    /// Parses and validates `text`.
    pub fn parse(text: &str) -> Result<Self> {
        let (mut config, keys): (Self, toml::Table) = (parse_toml(text)?, parse_toml(text)?);
        config.apply_preset(&keys)?;
        config.shop.is_locale_configured =
            ["currency", "timezone"].map(|key| keys.get("shop").is_some_and(|shop| shop.get(key).is_some()));
        config.shop.resolve_status_overlaps().map_err(anyhow::Error::msg)?;
        let shop = &config.shop;
        ensure!(
            shop.revenue_statuses.iter().next().is_some(),
            "shop.revenue_statuses is empty; list the statuses that count as revenue"
        );

        ensure!(
            config.limits.max_result_bytes >= 500,
            "limits.max_result_bytes is too small for any result; use 500 or more"
        );
        ensure!(
            config.changes.consent_seconds <= MutationConfig::MAX_CONSENT_TTL,
            "changes.consent_seconds is at most 600"
        );
        let billing_limits = [config.bigquery.max_gib_per_query, config.bigquery.max_gib_per_day];
        ensure!(
            billing_limits.iter().all(|&gib| gib > 0.0),
            "bigquery.max_gib_per_query and max_gib_per_day must be above 0"
        );
        Ok(config)
    }
}

/// Deserializes `text`. The error for an unknown key suggests the nearest known key.
pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(suggest_nearest_key)
}

/// Adds a suggestion to a serde error of the form "unknown field `input`, expected one of `a`, `b`".
fn suggest_nearest_key(error: toml::de::Error) -> anyhow::Error {
    let mut names = error.message().split('`').skip(1).step_by(2);
    let input = names.next().filter(|_| error.message().starts_with("unknown "));
    match input.and_then(|input| find_nearest_name(input, names)) {
        Some(key) => anyhow!("{error}The nearest known key is `{key}`."),
        None => error.into(),
    }
}

fn deserialize_seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let seconds = f64::deserialize(deserializer)?;
    if seconds > 0.0 && seconds <= 3600.0 {
        Ok(Duration::from_secs_f64(seconds))
    } else {
        Err(D::Error::custom("expected a number of seconds above 0 and at most 3600"))
    }
}

fn deserialize_optional_seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    deserialize_seconds(deserializer).map(Some)
}
