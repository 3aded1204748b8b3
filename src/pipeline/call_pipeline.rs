//! The steps of a call: allowlist, rate limit, execution and audit.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use serde_json::Value;

use super::allowlist::{Allowlist, EnabledTools};
use super::call::Call;
use super::data_source::{DataSource, SourceProvider};
use super::rate_limit::RateLimit;
use crate::audit::{AuditEvent, AuditLog, Clock};
use crate::backend::{QueryContext, RunMode, read_import_locale};
use crate::config::{Location, Settings};
use crate::error::{ErrorCode, Result, ToolError};
use crate::export::{CsvWriter, ExportFile, resolve_export_directory};
use crate::mutation::{Intent, MutationContext, MutationService};
use crate::tools::{Effect, ExportGuard, ExportedFile, ReportContext, Tool, ToolContext, ToolRegistry, ToolResponse};
use crate::types::calendar::LocalDateTime;
use crate::types::text::{format_list, quote_text};

/// The state that all calls of one process share.
pub struct CallPipeline {
    pub settings: Settings,

    pub registry: ToolRegistry,
    pub allowlist: Allowlist,
    /// The mutation service, or the reason that writes are disabled.
    pub mutation_service: Result<MutationService, &'static str>,
    /// Where `export_csv` writes, or the reason that it is disabled.
    export_directory: Result<PathBuf, &'static str>,
    pub audit: AuditLog,
    sources: SourceProvider,
    call_rate_limit: RateLimit,
    write_rate_limit: RateLimit,
    clock: Clock,
}

/// Writes the audit line that must precede a change to the order with the given id.
type RecordIntent<'a> = &'a dyn Fn(&str) -> Result<Intent>;

/// The file that `export_csv` has written, with its row count, until the call is audited.
type PendingExport = OnceCell<(ExportFile, usize)>;

impl CallPipeline {
    /// Fails if a declaration in the config file is invalid. Of the database, it reads only an imported one's locale.
    pub fn new(mut settings: Settings, run_mode: RunMode, clock: Clock) -> anyhow::Result<Self> {
        if let Location::File(path) = &settings.database
            && let Some(locale) = read_import_locale(path)
        {
            settings.config.shop.adopt_locale(&locale);
        }
        let (config, sources) = (&settings.config, SourceProvider::new(&settings, run_mode)?);
        Ok(Self {
            registry: ToolRegistry::new(sources.get_last_source().model.clone(), &config.queries)?,
            sources,
            allowlist: Allowlist::install(&settings),
            call_rate_limit: RateLimit::new(config.limits.calls_per_minute, "calls"),
            write_rate_limit: RateLimit::new(config.limits.writes_per_minute, "writes"),
            mutation_service: MutationService::from_settings(&settings, run_mode),
            export_directory: resolve_export_directory(&settings),
            audit: AuditLog::new(&settings, clock),
            clock,
            settings,
        })
    }

    /// Fails if the configured database cannot be served, or a saved query could never run on it.
    pub fn validate_database(self) -> anyhow::Result<Self> {
        let (source, is_generated) = (self.sources.get_last_source(), self.sources.is_generated());
        if !is_generated {
            source.backend.check_source().with_context(|| format!("cannot serve {}", self.settings.database))?;
        }
        for query in self.registry.saved_queries() {
            let statement = query.build_sample_statement(self.get_shop_time().day);
            let available = is_generated.then(|| source.model.list_managed_columns());
            source.backend.check_sql(&statement, available).with_context(|| format!("queries.{}", query.name))?;
        }
        Ok(self)
    }

    /// Authorises, runs and audits `call`.
    pub fn execute_call(&self, call: Call) -> Result<ToolResponse> {
        let export = OnceCell::new();
        let response = self.run_audited(&call, |record_intent| {
            let tool = self.authorize_tool(call.tool_name)?;
            self.call_rate_limit.acquire_permit()?;
            let (response, row_count) = self.run_tool(tool, &call, record_intent, &export)?;
            Ok((response, export.get().map_or(row_count, |&(_, row_count)| row_count)))
        })?;
        export.into_inner().map_or(Ok(()), |(file, _)| file.publish())?;
        Ok(response)
    }

    /// Audits a call that is not run. Returns `error`, or the failure to write the audit line.
    pub fn reject_call(&self, call: &Call, error: ToolError) -> ToolError {
        self.audit.record_event(&build_event(call, Err(error.code), Instant::now())).err().unwrap_or(error)
    }

    /// Runs `operation`, which returns its result and a row count, and audits the outcome.
    pub fn run_audited<T>(&self, call: &Call, operation: impl FnOnce(RecordIntent) -> Result<(T, usize)>) -> Result<T> {
        let (start_time, intent) = (Instant::now(), OnceCell::new());
        let result = operation(&|order_id| {
            self.write_rate_limit.acquire_permit()?;
            let intent_hash = self.audit.record_event(&build_event(call, Ok(0), start_time).into_intent(order_id))?;
            intent.get_or_init(|| (order_id.to_owned(), intent_hash));
            #[expect(clippy::disallowed_methods, reason = "the intent has just been audited")]
            Ok(Intent::new((self.clock)()))
        });
        let outcome = result.as_ref().map(|(_, row_count)| *row_count).map_err(|error| error.code);
        let event = build_event(call, outcome, start_time);
        match intent.into_inner() {
            None => self.audit.record_event(&event),
            Some((order_id, intent_hash)) => {
                self.audit.record_event(&event.with_intent(order_id, intent_hash)).map_err(|error| {
                    let message = "The change WAS made and can be undone, but the audit log holds only its intent. Tell the operator.";
                    if result.is_ok() { ToolError::new(error.code, message) } else { error }
                })
            }
        }?;
        result.map(|(value, _)| value)
    }

    fn authorize_tool(&self, tool_name: &str) -> Result<&Tool> {
        // One message for both codes, so that the model cannot tell a disabled tool from an unknown one.
        let build_error = |code| ToolError::new(code, "tool not found");
        let tool = self.registry.find_tool(tool_name).ok_or_else(|| build_error(ErrorCode::UnknownTool))?;
        if self.read_enabled_tools().contains(tool_name) { Ok(tool) } else { Err(build_error(ErrorCode::NotAllowed)) }
    }

    /// Runs the tool called `tool_name` for the `export_csv` call `call`, and leaves its file in `export`.
    fn export_tool(
        &self,
        tool_name: &str,
        arguments: &Value,
        call: &Call,
        export: &PendingExport,
    ) -> Result<ExportedFile> {
        let mut read_tools = self.read_enabled_tools();
        read_tools.tools.retain(|tool| tool.effect == Effect::Reads);
        let tool = read_tools.tools.iter().find(|tool| tool.name == tool_name).ok_or_else(|| {
            let problem = format!("{} is not one of: {}.", quote_text(tool_name), format_list(read_tools.list_names()));
            ToolError::from_invalid_argument("tool", problem)
        })?;
        let directory = self.export_directory.as_ref().map_err(|_| ToolError::new_internal())?;
        let file = ExportFile::create(directory, tool.name, self.get_shop_time())?;
        let writer = CsvWriter::new(file.as_file())?;
        let exported_call = Call {
            cancellation: call.cancellation.clone(),
            bytes_billed: call.bytes_billed.clone(),
            row_sink: Some(&writer),
            ..Call::new(call.client_name, tool.name, arguments)
        };
        let (response, _) = self.run_tool(tool, &exported_call, &|_| Err(ToolError::new_internal()), export)?;
        let (row_count, path) = (writer.finish(&response.value)?, file.path().display().to_string());
        export.get_or_init(|| (file, row_count));
        Ok(ExportedFile { path, row_count, result: response.value })
    }

    /// Returns the response, and the number of rows in it or streamed past it.
    fn run_tool(
        &self,
        tool: &Tool,
        call: &Call,
        record_intent: RecordIntent,
        export: &PendingExport,
    ) -> Result<(ToolResponse, usize)> {
        let (config, source) = (&self.settings.config, self.refresh_source()?);
        let backend = &*source.backend;
        let query_context = QueryContext::new(config.limits.report_seconds, call.cancellation.clone())
            .with_bytes_billed(call.bytes_billed.clone());
        let row_sink = call.row_sink.map(|sink| ExportGuard::new(sink, &config.shop.pseudonymizer));
        let exporter = |tool_name: &str, arguments: &Value| self.export_tool(tool_name, arguments, call, export);
        let context = ToolContext {
            exporter: (tool.effect == Effect::Exports).then_some(&exporter),
            report: ReportContext {
                backend,
                config,
                model: &source.model,
                query_context: &query_context,
                now: self.get_shop_time(),
                row_sink: row_sink.as_ref(),
            },
            is_demo: self.settings.database.is_demo(),
            mutation_service: self.mutation_service.as_ref().ok().filter(|_| tool.effect.is_mutation()),
            mutation: MutationContext {
                backend,
                query_context: &query_context,
                confirmation: &call.confirmation,
                record_intent,
            },
        };
        #[expect(clippy::disallowed_methods, reason = "the call is authorised and will be audited")]
        let outcome = catch_unwind(AssertUnwindSafe(|| tool.run(&context, call.arguments)));
        let response = outcome.unwrap_or_else(|_| Err(ToolError::new_internal()))?;
        let row_count = response.count_rows() + row_sink.map_or(0, |sink| sink.count_rows());
        Ok((response, row_count))
    }

    /// Returns why `tool` is off whatever the allowlist says, if it is.
    pub fn find_disabled_reason(&self, tool: &Tool) -> Option<&'static str> {
        match tool.effect {
            Effect::Reads => None,
            Effect::Exports => self.export_directory.as_ref().err().copied(),
            Effect::Updates | Effect::Deletes => self.mutation_service.as_ref().err().copied(),
        }
    }

    /// Reads the allowlist and returns its tools, without those that the settings disable.
    pub fn read_enabled_tools(&self) -> EnabledTools<'_> {
        let mut enabled = self.allowlist.read_tools(&self.registry);
        enabled.tools.retain(|tool| self.find_disabled_reason(tool).is_none());
        enabled
    }

    /// Logs a warning if `enabled` was read from a missing or invalid allowlist.
    pub fn log_allowlist_problem(&self, enabled: &EnabledTools) {
        if let Some(problem) = &enabled.problem {
            tracing::warn!("{problem} Edit {}", self.allowlist.path().display());
        }
    }

    /// Returns the current time in the shop's time zone.
    pub fn get_shop_time(&self) -> LocalDateTime {
        self.settings
            .fixed_now
            .unwrap_or_else(|| self.sources.get_last_source().model.shop.to_shop_time((self.clock)()))
    }

    /// Returns the model and the backend, after bringing the demo shop or a directory's database up to date.
    pub fn refresh_source(&self) -> Result<Arc<DataSource>> {
        self.sources.refresh_source(&self.settings, || self.get_shop_time())
    }
}

fn build_event(call: &Call, outcome: Result<usize, ErrorCode>, start_time: Instant) -> AuditEvent {
    AuditEvent::new(call.client_name, call.tool_name, call.arguments, outcome)
        .with_cost(start_time.elapsed(), call.bytes_billed.get_total())
}
