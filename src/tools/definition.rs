//! What a tool consists of, and the steps that every tool call shares.

use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::coercion::coerce_arguments;
use super::context::ReportContext;
use super::export_csv::Exporter;
use super::json_schema::{JsonObject, build_input_schema};
use super::response::{OverflowPolicy, ToolResponse, replace_contact_details};
use super::saved_query::SavedQuery;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::SemanticModel;
use crate::mutation::{MutationContext, MutationService};

/// The resources that one admitted call may use.
pub struct ToolContext<'a> {
    pub report: ReportContext<'a>,
    pub is_demo: bool,
    /// The mutation service, which only write tools receive.
    pub mutation_service: Option<&'a MutationService>,
    pub mutation: MutationContext<'a>,
    /// Only `export_csv` receives it.
    pub exporter: Option<Exporter<'a>>,
}

/// What a tool does to the shop's data.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    /// It leaves the data as it is, and creates a file.
    Exports,
    Updates,
    Deletes,
}

impl Effect {
    /// Returns whether it changes the shop's data.
    pub fn is_mutation(self) -> bool {
        matches!(self, Self::Updates | Self::Deletes)
    }
}

/// A tool's function, with its argument and result types erased.
type Handler = Box<dyn Fn(&ToolContext, JsonObject) -> Result<(Value, OverflowPolicy)> + Send + Sync>;

/// One tool of one installation.
pub struct Tool {
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub effect: Effect,
    pub has_chart: bool,
    handler: Handler,
    build_input_schema: fn(&SemanticModel) -> JsonObject,

    input_schema: OnceLock<Arc<JsonObject>>,
}

impl ToolContext<'_> {
    pub(super) fn get_mutation_service(&self) -> Result<&MutationService> {
        self.mutation_service.ok_or_else(ToolError::new_internal)
    }
}

impl Tool {
    /// Defines a read-only tool whose oversized results are truncated.
    pub(super) fn new<A: DeserializeOwned + JsonSchema + 'static, R: Serialize + 'static>(
        name: &'static str,
        title: &'static str,
        description: &'static str,
        run: fn(&ToolContext, A) -> Result<R>,
    ) -> Self {
        Self::with_overflow_policy(name, title, description, run, |_| OverflowPolicy::Truncate)
    }

    /// Defines a read-only tool. Its schema is derived from the arguments of `run`, so it cannot drift from them.
    pub(super) fn with_overflow_policy<A: DeserializeOwned + JsonSchema + 'static, R: Serialize + 'static>(
        name: &'static str,
        title: &'static str,
        description: &'static str,
        run: fn(&ToolContext, A) -> Result<R>,
        select_policy: fn(&R) -> OverflowPolicy,
    ) -> Self {
        let handler = move |context: &ToolContext, arguments: JsonObject| {
            let arguments = serde_json::from_value(arguments.into())
                .map_err(|error| ToolError::new(ErrorCode::InvalidArgument, error.to_string()))?;
            let result = run(context, arguments)?;
            Ok((serde_json::to_value(&result).map_err(|_| ToolError::new_internal())?, select_policy(&result)))
        };
        Self {
            name,
            title,
            description,
            effect: Effect::Reads,
            has_chart: false,
            handler: Box::new(handler),
            build_input_schema: build_input_schema::<A>,

            input_schema: OnceLock::new(),
        }
    }

    /// Defines the tool of a saved query. Its texts are leaked once at start-up.
    pub(super) fn from_saved_query(query: Arc<SavedQuery>) -> Self {
        let (name, description) = (&*query.name.clone().leak(), query.declaration.description.clone().leak());
        let input_schema = OnceLock::from(Arc::new(query.build_input_schema()));
        let handler = move |context: &ToolContext, arguments: JsonObject| {
            let result = serde_json::to_value(query.run(&context.report, &arguments)?);
            Ok((result.map_err(|_| ToolError::new_internal())?, OverflowPolicy::Truncate))
        };
        let (effect, handler, build_input_schema) = (Effect::Reads, Box::new(handler), |_: &_| JsonObject::new());
        Self { name, title: name, description, effect, has_chart: false, handler, build_input_schema, input_schema }
    }

    pub(super) fn with_chart(self) -> Self {
        Self { has_chart: true, ..self }
    }

    pub(super) fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    /// Returns the input schema, which is built on first use. `model` must be that of the tool's registry.
    pub(super) fn get_input_schema(&self, model: &SemanticModel) -> &Arc<JsonObject> {
        self.input_schema.get_or_init(|| Arc::new((self.build_input_schema)(model)))
    }

    /// Coerces `arguments`, runs the tool, and applies the privacy and size limits to its result.
    /// `clippy.toml` reserves this for the pipeline.
    pub fn run(&self, context: &ToolContext, arguments: &Value) -> Result<ToolResponse> {
        let report = &context.report;
        let arguments = coerce_arguments(arguments, self.get_input_schema(report.model))?;
        let (mut result, overflow_policy) = (self.handler)(context, arguments)?;
        replace_contact_details(&mut result, &report.config.shop.pseudonymizer);
        if context.is_demo {
            result["demo"] = true.into();
        }
        if let Some(age) = report.query_context.get_data_age() {
            result["data_as_of"] = report.now.add_seconds(-(age.as_secs_f64().round() as i64)).to_string().into();
        }
        if let Some(bytes_billed) = report.query_context.bytes_billed.get_total() {
            result["bytes_billed"] = bytes_billed.into();
        }
        ToolResponse::new(result, report.get_max_result_bytes(), overflow_policy)
    }
}
