//! The parts of BigQuery's REST resources that the driver sends and reads. The API omits empty fields.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::backend::sql::ast::SqlType;

/// A 64-bit integer, which the API writes as a decimal string.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Int64(pub u64);

/// The body of `jobs.insert`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobRequest<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_reference: Option<JobReference>,
    pub configuration: JobConfiguration<'a>,
}

/// Identifies a job. A dry run has no id.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobReference {
    pub project_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
}

/// Whether a job only validates its query or runs it.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum JobConfiguration<'a> {
    DryRun { dry_run: bool, query: QueryConfiguration<'a> },
    Run { query: QueryConfiguration<'a>, job_timeout_ms: Int64, labels: JobLabels },
}

/// The labels by which the operator finds this program's jobs.
#[derive(Serialize)]
pub struct JobLabels {
    pub app: &'static str,
}

/// A query with its parameters and billing limit.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QueryConfiguration<'a> {
    pub query: &'a str,
    pub use_legacy_sql: bool,
    pub default_dataset: DatasetReference<'a>,
    pub parameter_mode: &'static str,
    pub query_parameters: Vec<QueryParameter<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum_bytes_billed: Option<Int64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub connection_properties: Vec<ConnectionProperty<'a>>,
}

/// A setting of one query, such as its `time_zone`.
#[derive(Serialize)]
pub struct ConnectionProperty<'a> {
    pub key: &'static str,
    pub value: &'a str,
}

/// Identifies a dataset.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DatasetReference<'a> {
    pub project_id: &'a str,
    pub dataset_id: &'a str,
}

/// A named query parameter.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QueryParameter<'a> {
    name: String,
    parameter_type: ParameterType,
    parameter_value: ParameterValue<'a>,
}

#[derive(Serialize)]
struct ParameterType {
    r#type: &'static str,
}

#[derive(Serialize)]
struct ParameterValue<'a> {
    value: &'a str,
}

/// The response of `jobs.insert` and `jobs.get`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Job {
    pub job_reference: Option<JobReference>,
    pub status: Option<JobStatus>,
    statistics: Option<JobStatistics>,
}

/// The state of a job.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobStatus {
    pub error_result: Option<ErrorDetail>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobStatistics {
    total_bytes_processed: Option<Int64>,
    query: Option<QueryStatistics>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueryStatistics {
    statement_type: Option<String>,
    total_bytes_processed: Option<Int64>,
    total_bytes_billed: Option<Int64>,
}

/// The query string of `jobs.getQueryResults`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageRequest<'a> {
    pub location: Option<&'a str>,
    pub timeout_ms: u32,
    #[serde(rename = "formatOptions.useInt64Timestamp")]
    pub use_int64_timestamp: bool,
    pub max_results: Option<usize>,
    pub page_token: Option<&'a str>,
}

/// The response of `jobs.getQueryResults`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResultPage {
    pub job_complete: bool,
    pub schema: Option<TableSchema>,
    pub rows: Option<Vec<TableRow>>,
    pub page_token: Option<String>,
    pub errors: Option<Vec<ErrorDetail>>,
}

/// One row of a result.
#[derive(Deserialize)]
pub struct TableRow {
    #[serde(rename = "f")]
    pub cells: Vec<TableCell>,
}

/// One value of a result: null, a string, or a nested record or array.
#[derive(Deserialize)]
pub struct TableCell {
    #[serde(rename = "v", default)]
    value: Value,
}

/// The response of `tables.get`.
#[derive(Deserialize)]
pub struct TableMetadata {
    pub schema: Option<TableSchema>,
}

/// The columns of a table or a result.
#[derive(Default, Deserialize)]
pub struct TableSchema {
    fields: Option<Vec<TableField>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TableField {
    name: String,
    r#type: String,
    mode: Option<String>,
}

/// The request and the response of `tables.testIamPermissions`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Permissions {
    pub permissions: Vec<String>,
}

/// The body of a response with an error status.
#[derive(Deserialize)]
pub struct ErrorResponse {
    pub error: ErrorList,
}

/// The errors of one request, of which the first is the cause.
#[derive(Deserialize)]
pub struct ErrorList {
    pub errors: Vec<ErrorDetail>,
}

/// One error or warning.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ErrorDetail {
    pub reason: String,
    /// The message can quote the data, unless it comes from a dry run.
    pub message: String,
}

impl TryFrom<String> for Int64 {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl From<Int64> for String {
    fn from(number: Int64) -> Self {
        number.0.to_string()
    }
}

impl<'a> QueryParameter<'a> {
    /// Creates the `STRING` parameter `@p{number}`.
    pub fn new(number: usize, value: &'a str) -> Self {
        Self {
            name: format!("p{number}"),
            parameter_type: ParameterType { r#type: "STRING" },
            parameter_value: ParameterValue { value },
        }
    }
}

impl Job {
    /// Returns whether BigQuery classified the statement as a `SELECT`.
    pub fn is_select(&self) -> bool {
        self.get_query_statistics().is_some_and(|query| query.statement_type.as_deref() == Some("SELECT"))
    }

    /// Returns the bytes that the query reads, which a dry run estimates.
    pub fn get_bytes_processed(&self) -> Option<u64> {
        let total = self.statistics.as_ref()?.total_bytes_processed;
        Some(total.or_else(|| self.get_query_statistics()?.total_bytes_processed)?.0)
    }

    /// Returns the bytes that the finished job was billed for. Row-level security hides them.
    pub fn get_bytes_billed(&self) -> Option<u64> {
        Some(self.get_query_statistics()?.total_bytes_billed?.0)
    }

    fn get_query_statistics(&self) -> Option<&QueryStatistics> {
        self.statistics.as_ref()?.query.as_ref()
    }
}

impl TableCell {
    /// Converts the value to text, and a timestamp from microseconds to RFC 3339.
    pub fn into_text(self, column_type: SqlType) -> Option<String> {
        let text = match self.value {
            Value::Null => return None,
            Value::String(text) => text,
            nested => nested.to_string(),
        };
        let microseconds = text.parse().ok().filter(|_| column_type == SqlType::Instant);
        let timestamp = microseconds.and_then(|microseconds| jiff::Timestamp::from_microsecond(microseconds).ok());
        Some(timestamp.map_or(text, |timestamp| timestamp.to_string()))
    }
}

impl TableSchema {
    /// Returns the name and the type of each column.
    pub fn into_columns(self) -> Vec<(String, SqlType)> {
        let to_column = |field: TableField| {
            let column_type = match field.r#type.as_str() {
                _ if field.mode.as_deref() == Some("REPEATED") => SqlType::Other,
                "INTEGER" | "INT64" => SqlType::Integer,
                "NUMERIC" | "BIGNUMERIC" => SqlType::Decimal,
                "FLOAT" | "FLOAT64" => SqlType::Float,
                "STRING" => SqlType::Text,
                "BOOLEAN" | "BOOL" => SqlType::Boolean,
                "DATE" => SqlType::Date,
                "DATETIME" => SqlType::Civil,
                "TIMESTAMP" => SqlType::Instant,
                _ => SqlType::Other,
            };
            (field.name, column_type)
        };
        self.fields.into_iter().flatten().map(to_column).collect()
    }
}
