//! The operator's own dimensions, metrics and queries, as the config file spells them.

use std::collections::BTreeMap;

use serde::Deserialize;

/// A `[dimensions.NAME]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DimensionDeclaration {
    /// The column, as `table.column`.
    pub column: String,
    pub description: Option<String>,
}

/// A `[metrics.NAME]` table. It must have exactly one of the six operations.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MetricDeclaration {
    pub sum: Option<String>,
    pub avg: Option<String>,
    pub min: Option<String>,
    pub max: Option<String>,
    /// The names of the numerator and the denominator.
    pub ratio: Option<Vec<String>>,
    /// The names of the minuend and the subtrahend.
    pub difference: Option<Vec<String>>,
    #[serde(default)]
    pub unit: MetricUnit,
    pub description: Option<String>,
}

/// How a metric is rounded and shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MetricUnit {
    /// Rounded to the currency's minor unit.
    Money,
    /// Rounded to four decimals.
    #[default]
    Number,
    /// Rounded to one decimal.
    Percent,
    /// A number of days since `Day::EPOCH`, shown as a date. Only built-in metrics have it.
    #[serde(skip)]
    Date,
}

/// A `[queries.NAME]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueryDeclaration {
    pub description: String,
    pub sql: String,
    #[serde(default)]
    pub parameters: BTreeMap<String, ParameterDeclaration>,
}

/// One parameter of a saved query.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ParameterDeclaration {
    pub r#type: ParameterType,
    pub description: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ParameterType {
    String,
    Integer,
    Number,
    Date,
}
