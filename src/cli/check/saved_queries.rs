//! The section of `check` that runs each saved query.

use super::faults::Faults;
use crate::backend::QueryContext;
use crate::pipeline::{CallPipeline, DataSource};
use crate::query::sql::{SqlOutput, SqlRequest};

/// Runs each saved query with placeholder arguments. Returns a line for each, and adds each failure to `faults`.
pub fn run_saved_queries(
    pipeline: &CallPipeline,
    source: &DataSource,
    context: &QueryContext,
    faults: &mut Faults,
) -> Vec<String> {
    let (limits, now, mut lines) = (&pipeline.settings.config.limits, pipeline.get_shop_time(), Vec::new());
    let output = SqlOutput { max_rows: limits.max_rows.get() as usize, max_bytes: limits.max_result_bytes, sink: None };
    for query in pipeline.registry.saved_queries() {
        let (name, statement) = (&query.name, &query.build_sample_statement(now.day));
        let request = SqlRequest { statement, output, now, timeout: limits.sql_seconds };
        match source.backend.run_sql(&request, context) {
            Ok(result) => lines.push(format!("{name}: runs, and returns {}", result.columns.join(", "))),
            Err(error) => {
                lines.push(format!("{name}: fails"));
                faults.errors.push(format!("queries.{name}: {error}"));
            }
        }
    }
    lines
}
