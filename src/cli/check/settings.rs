//! The sections of `check` that list the settings and the tools.

use super::faults::Faults;
use crate::config::{Location, ShopConfig};
use crate::pipeline::CallPipeline;

use crate::query::sql::{MAX_DEFAULT_TIMEOUT, compute_default_timeout};
use crate::types::table::Table;
use crate::types::text::format_list;

/// Returns one line per setting, and adds an error to `faults` if the audit log is not writable.
pub fn describe_settings(pipeline: &CallPipeline, shop: &ShopConfig, faults: &mut Faults) -> Vec<String> {
    let settings = &pipeline.settings;
    let limits = &settings.config.limits;
    if let Err(error) = pipeline.audit.check_writable() {
        faults.errors.push(format!("the audit log cannot be written ({error}), so every call is refused"));
    }
    let mapped = Table::ALL.iter().filter(|&&table| settings.config.tables.is_mapped(table)).map(|table| table.name());
    let sql_timeout = match limits.sql_seconds {
        None if !matches!(settings.database, Location::Postgres(_) | Location::BigQuery(_)) => {
            format!(
                "{:?} for free SQL for each 200,000 orders, at most {MAX_DEFAULT_TIMEOUT:?}",
                compute_default_timeout(1)
            )
        }
        timeout => format!("{:?} for free SQL", timeout.unwrap_or(MAX_DEFAULT_TIMEOUT)),
    };
    let bigquery = &settings.config.bigquery;
    let billing = matches!(settings.database, Location::BigQuery(_)).then(|| {
        format!("billing limits: {} GiB a query, {} GiB a day", bigquery.max_gib_per_query, bigquery.max_gib_per_day)
    });
    [
        format!("database: {}", settings.database),
        format!("home: {}", settings.home.display()),
        format!("config: {}", settings.config_file.as_ref().map_or("none".into(), |file| file.to_string_lossy())),
        format!("allowlist: {}", pipeline.allowlist.path().display()),
        format!("audit log: {}", settings.audit_log.display()),
        format!("read-only: {}", settings.read_only),
        format!("a delete needs a person's own answer: {}", settings.config.changes.require_human),
        format!(
            "mapped tables: {}{}",
            format_list(mapped),
            shop.preset.map(|it| format!("; preset: {it}")).unwrap_or_default()
        ),
        format!("currency: {}; fiscal year starts in month {}", shop.currency.code(), shop.fiscal_year_start),
        format!(
            "time zone: {}; stored times are in {}",
            shop.timezone.name(),
            shop.stored_timezone().unwrap_or(&shop.timezone).name()
        ),
        format!(
            "revenue statuses: {}; open statuses: {}",
            format_list(shop.revenue_statuses.iter()),
            format_list(shop.open_statuses.iter())
        ),
        format!(
            "cancelled statuses: {}; returned statuses: {}",
            format_list(shop.cancelled_statuses.iter()),
            format_list(shop.returned_statuses.iter())
        ),
        format!("orders with unreadable values: {}", if shop.skip_unreadable { "left out" } else { "reports refuse" }),
        format!("time limits: {:?} for reports, {sql_timeout}", limits.report_seconds),
        format!(
            "size limits: {} rows of free SQL, {} bytes a result, {} MiB for the snapshot",
            limits.max_rows, limits.max_result_bytes, limits.snapshot_mib
        ),
        format!("rate limits: {} calls and {} writes a minute", limits.calls_per_minute, limits.writes_per_minute),
    ]
    .into_iter()
    .chain(billing)
    .chain(
        matches!(settings.database, Location::Mysql(_))
            .then(|| format!("a snapshot is at most {} s old", limits.snapshot_max_age_seconds)),
    )
    .collect()
}

/// Returns the enabled and disabled tools, and adds any allowlist problem to `faults`.
pub fn describe_tools(pipeline: &CallPipeline, faults: &mut Faults) -> Vec<String> {
    let enabled = pipeline.read_enabled_tools();
    let disabled = pipeline.registry.iter().filter(|tool| !enabled.contains(tool.name)).map(|tool| {
        let disabled_reason = pipeline.find_disabled_reason(tool);
        format!("off: {} ({})", tool.name, disabled_reason.unwrap_or("not on the allowlist"))
    });
    let lines = [format!("on: {}", format_list(enabled.list_names()))].into_iter().chain(disabled).collect();
    if enabled.tools.is_empty() { &mut faults.errors } else { &mut faults.warnings }.extend(enabled.problem);
    lines
}
