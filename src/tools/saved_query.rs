//! The operator's saved queries, each of which is a tool that runs one fixed SELECT with bound parameters.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::context::ReportContext;
use super::json_schema::JsonObject;
use super::run_sql::{MAX_QUERY_CHARS, SqlRows, run_statement};
use crate::config::{ParameterType, QueryDeclaration};
use crate::error::ToolError;
use crate::model::check_identifier;
use crate::query::sql::{SqlParameter, SqlStatement};
use crate::types::calendar::Day;
use crate::types::text::quote_text;
use crate::types::time_parser::parse_date;

/// A declaration whose names and lengths are valid. Its SQL is checked by the backend.
pub struct SavedQuery {
    pub name: String,
    pub declaration: QueryDeclaration,
}

impl SavedQuery {
    pub(super) fn new(name: &str, declaration: &QueryDeclaration) -> Result<Self> {
        check_identifier(name)?;
        ensure!(
            !declaration.description.trim().is_empty(),
            "description is empty; tell the model what the query answers"
        );
        ensure!(
            declaration.sql.chars().count() <= MAX_QUERY_CHARS,
            "sql is longer than {MAX_QUERY_CHARS} characters; shorten it"
        );
        for name in declaration.parameters.keys() {
            check_identifier(name).map_err(|error| error.context(format!("parameters.{name}")))?;
            // The pipeline passes an argument of this name through without converting it.
            ensure!(name != "confirm", "parameters.confirm is a reserved name; rename it");
        }
        Ok(Self { name: name.to_owned(), declaration: declaration.clone() })
    }

    /// Returns the tool's input schema, in which every parameter is required.
    pub(super) fn build_input_schema(&self) -> JsonObject {
        let parameters = &self.declaration.parameters;
        let properties = parameters.iter().map(|(name, parameter)| {
            let is_date = parameter.r#type == ParameterType::Date;
            let mut property = json!({"type": if is_date { "string" } else { parameter.r#type.into() }});
            let description = parameter.description.as_deref().into_iter().chain(is_date.then_some("(YYYY-MM-DD)"));
            if let Some(description) = description.map(String::from).reduce(|first, second| first + " " + &second) {
                property["description"] = description.into();
            }
            (name.clone(), property)
        });
        JsonObject::from_iter([
            ("type".to_owned(), "object".into()),
            ("properties".to_owned(), Value::Object(properties.collect())),
            ("required".to_owned(), parameters.keys().cloned().collect()),
            ("additionalProperties".to_owned(), false.into()),
        ])
    }

    /// `arguments` must have been coerced to the input schema.
    pub(super) fn run(&self, context: &ReportContext, arguments: &JsonObject) -> Result<SqlRows, ToolError> {
        let mut statement = SqlStatement::from_text(&self.declaration.sql);
        for (name, parameter) in &self.declaration.parameters {
            let value = arguments.get(name).ok_or_else(ToolError::new_internal)?;
            let text = value.as_str().unwrap_or_default();
            let value = match parameter.r#type {
                ParameterType::String => SqlParameter::Text(text.to_owned()),
                ParameterType::Integer => SqlParameter::Integer(value.as_i64().ok_or_else(ToolError::new_internal)?),
                ParameterType::Number => SqlParameter::Number(value.as_f64().ok_or_else(ToolError::new_internal)?),
                ParameterType::Date => {
                    SqlParameter::Date(parse_date(text).map(|day| day.to_string()).ok_or_else(|| {
                        ToolError::from_invalid_argument(
                            name,
                            format!("{} is not a date. Write YYYY-MM-DD.", quote_text(text)),
                        )
                    })?)
                }
            };
            statement.parameters.push((name.clone(), value));
        }
        run_statement(context, &statement, None)
    }

    /// Returns the statement with a placeholder value for each parameter: 1, or `today` for a date.
    pub fn build_sample_statement(&self, today: Day) -> SqlStatement {
        let parameters = self.declaration.parameters.iter().map(|(name, parameter)| {
            let value = match parameter.r#type {
                ParameterType::String => SqlParameter::Text("1".to_owned()),
                ParameterType::Integer => SqlParameter::Integer(1),
                ParameterType::Number => SqlParameter::Number(1.0),
                ParameterType::Date => SqlParameter::Date(today.to_string()),
            };
            (name.clone(), value)
        });
        SqlStatement { text: self.declaration.sql.clone(), parameters: parameters.collect() }
    }
}
