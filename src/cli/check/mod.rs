//! The `check` command, which reports the settings, the exposed data and the faults for review before serving.

mod faults;
mod saved_queries;
mod set_aside;
mod settings;
mod statuses;
mod visibility;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use self::faults::{Faults, find_faults};
use self::saved_queries::run_saved_queries;
use self::set_aside::list_set_aside_orders;
use self::settings::{describe_settings, describe_tools};
use self::statuses::print_orders_by_status;
use self::visibility::{format_columns, list_declarations, list_hidden_data};
use crate::backend::QueryContext;
use crate::cli::progress::with_spinner;
use crate::model::column::Column;
use crate::model::measure::{ORDER_COUNT_MEASURE, REVENUE_MEASURE};
use crate::pipeline::CallPipeline;
use crate::query::scope::QueryScope;
use crate::types::text::escape_control_chars;

const CHECK_TIMEOUT: Duration = Duration::from_secs(3600);

/// Prints the report, and fails if it contains an error.
pub fn run(pipeline: &CallPipeline) -> Result<()> {
    let mut faults = Faults::default();
    let describe_failure = || format!("cannot serve {}", pipeline.settings.database);
    let source = with_spinner(|| pipeline.refresh_source()).with_context(describe_failure)?;
    let (backend, shop) = (&source.backend, &source.model.shop);
    print_section("Settings", describe_settings(pipeline, shop, &mut faults))?;
    print_section("Tools", describe_tools(pipeline, &mut faults))?;

    let context = QueryContext::without_cancellation(CHECK_TIMEOUT);
    let scope =
        QueryScope { measures: vec![ORDER_COUNT_MEASURE, REVENUE_MEASURE], ..QueryScope::from_dimensions(Vec::new()) };
    let inspection = with_spinner(|| backend.inspect_source(&context)).with_context(describe_failure)?;
    let mut session = with_spinner(|| backend.open_session(&scope, &context)).with_context(describe_failure)?;
    let available = &session.get_metadata().columns;
    let visible = available
        .iter_tables()
        .map(|table| format!("{}: {}", table.name(), format_columns(available, table, Column::is_public)));
    print_section("The model can see", visible.chain(list_declarations(&source.model)).collect())?;
    print_section("The model cannot see", list_hidden_data(available, &inspection))?;
    find_faults(shop, session.get_metadata(), &inspection, &mut faults);
    if available.is_imported {
        let provenance = backend.fetch_provenance(&context)?;
        faults.warnings.extend(provenance.list_problems(pipeline.get_shop_time().day));
        if !provenance.set_aside.is_empty() {
            print_section("Orders set aside", list_set_aside_orders(&provenance, &pipeline.settings.database))?;
        }
    }
    let has_saved_queries = !pipeline.registry.saved_queries().is_empty();
    if has_saved_queries {
        print_section("Saved queries", with_spinner(|| run_saved_queries(pipeline, &source, &context, &mut faults)))?;
    }
    if !inspection.account_problems.is_empty()
        && (has_saved_queries || pipeline.read_enabled_tools().contains("run_sql"))
    {
        faults.warnings.push("run_sql refuses with this account; the other tools work".to_owned());
        print_section("Free SQL", inspection.account_problems)?;
    }
    print_orders_by_status(shop, &mut *session, &mut faults)?;

    let fault_lines = faults
        .errors
        .iter()
        .map(|error| format!("error: {error}"))
        .chain(faults.warnings.iter().map(|warning| format!("warning: {warning}")));
    print_section(
        "Faults",
        Some(fault_lines.collect_vec()).filter(|lines| !lines.is_empty()).unwrap_or_else(|| vec!["none".to_owned()]),
    )?;
    ensure!(faults.errors.is_empty(), "not fit to serve until the errors above are corrected");
    Ok(writeln!(io::stdout(), "Fit to serve.")?)
}

fn print_section(title: &str, lines: Vec<String>) -> io::Result<()> {
    writeln!(
        io::stdout(),
        "{title}\n{}",
        lines.iter().map(|line| format!("  {}\n", escape_control_chars(line))).join("")
    )
}
