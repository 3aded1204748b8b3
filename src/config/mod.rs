//! The operator's settings: global flags, the config file and the database location.

mod declarations;
mod file;
mod locale;
mod location;
mod mappings;
mod preset;
mod pseudonym_key;
mod settings;
mod shop;
mod text_file;

pub use declarations::{DimensionDeclaration, MetricDeclaration, MetricUnit, ParameterType, QueryDeclaration};
pub use file::{Config, MutationConfig, parse_toml};
pub use locale::{Locale, NamedTimeZone, TimezoneOrigin};
pub use location::Location;
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub use location::SecretUrl;
pub use mappings::{Mapping, TableMappings, TypeNames};
pub use preset::Preset;
pub use settings::{Settings, SettingsFlags};
pub use shop::ShopConfig;
pub use text_file::read_text;
#[cfg(feature = "bigquery")]
pub use {file::BigQueryConfig, location::Dataset};
