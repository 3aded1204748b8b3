//! Accepts only the syntax, functions and names that it knows, and prints the SQL that is sent.
//!
//! The parser's own printer is not used: it misquotes some strings. Its structs are destructured without `..` wherever
//! a new field could change a query's meaning, so that an upgrade which adds one fails to compile.

mod expression;
mod function;
mod parser;
mod printer;
mod query;
#[cfg(test)]
mod tests;

use foldhash::HashMap;
use itertools::Itertools;
use sqlparser::ast::Query;

use self::parser::{MAX_TOKENS, parse_query};
use self::printer::{Printer, build_unsupported_error};
use super::ast::{Select, SqlExpr, SqlType};
use super::dialect::SqlDialect;
use super::render::{Renderer, Statement};
use crate::error::Result;
use crate::model::available_columns::AvailableColumns;
use crate::model::column::Column;
use crate::query::sql::{SqlParameter, SqlStatement};
use crate::types::table::Table;

/// A query that the validator has accepted.
pub struct ValidatedQuery<'a> {
    query: Box<Query>,
    dialect: &'a dyn SqlDialect,
    available: &'a AvailableColumns,
    /// The value of each `:name`.
    parameters: HashMap<String, SqlExpr>,
    /// The tables that it names, each once.
    pub tables: Vec<Table>,
    /// The columns that it may read.
    pub columns: Vec<Column>,
}

/// The validator's own printing of a query, over exposed columns only. A driver runs no other SQL from the model.
pub struct ValidatedStatement(Statement);

/// Returns the name of every function that a query in `dialect` may call.
#[cfg(feature = "postgres")]
pub fn iter_allowed_functions(dialect: &dyn SqlDialect) -> impl Iterator<Item = &'static str> {
    [function::FUNCTIONS, dialect.get_grammar().functions].into_iter().flat_map(str::split_ascii_whitespace)
}

impl<'a> ValidatedQuery<'a> {
    /// Fails unless `statement` is one SELECT of known syntax over the exposed columns, with exactly its own parameters.
    pub fn new(statement: &SqlStatement, dialect: &'a dyn SqlDialect, available: &'a AvailableColumns) -> Result<Self> {
        let reprint = |text: &str, max_tokens| {
            let query = parse_query(text, dialect.get_grammar(), max_tokens)?;
            let mut printer = Printer::new(dialect, available, HashMap::default());
            let printed = print_statement(&mut printer, &query)?;
            let (tables, columns) = (printer.tables.iter().copied().unique().collect(), printer.list_used_columns());
            let values = statement.resolve_parameters(&printer.placeholders)?;
            let parameters = printer.placeholders.into_iter().zip(values.into_iter().map(bind_parameter)).collect();
            Result::Ok((printed, Self { query, dialect, available, parameters, tables, columns }))
        };
        // If the printed text were parsed differently from the tree that it came from, printing it again would differ.
        let (printed, _) = reprint(&statement.text, MAX_TOKENS)?;
        match reprint(&printed, MAX_TOKENS * 4) {
            Ok((reprinted, query)) if reprinted == printed => Ok(query),
            _ => Err(build_unsupported_error("way of writing the query")),
        }
    }

    /// Prints the query with each table replaced by `select_table`, which selects its exposed columns in order.
    pub fn to_statement(&self, select_table: impl Fn(Table) -> Select) -> Result<ValidatedStatement> {
        let mut renderer = Renderer::new(self.dialect);
        let render_table = |&table: &Table| {
            let columns = self.available.list_exposed(table);
            let get_name = |index: usize| self.dialect.quote_identifier(columns[index].name);
            (table, format!("({})", renderer.render_named_select(&select_table(table), get_name)))
        };
        let table_sql = self.tables.iter().map(render_table).collect();
        let mut printer = Printer::new(self.dialect, self.available, table_sql);
        let render_parameter = |(name, value): (&String, _)| (name.clone(), renderer.render_expr(value));
        printer.parameter_sql = self.parameters.iter().map(render_parameter).collect();
        let text = print_statement(&mut printer, &self.query)?;
        Ok(ValidatedStatement(renderer.into_statement(text)))
    }
}

impl ValidatedStatement {
    /// Returns the text and the parameters.
    pub fn as_statement(&self) -> &Statement {
        &self.0
    }

    /// Bypasses the validator, to test the account's privileges alone.
    #[cfg(all(test, feature = "postgres"))]
    pub fn from_unvalidated(text: &str) -> Self {
        Self(Statement { text: text.to_owned(), params: Vec::new() })
    }
}

/// A statement's parameters are all text, so any other type is cast.
fn bind_parameter(value: &SqlParameter) -> SqlExpr {
    match value {
        SqlParameter::Text(text) => SqlExpr::Parameter(text.clone()),
        SqlParameter::Integer(number) => SqlExpr::Parameter(number.to_string()).cast(SqlType::Integer),
        SqlParameter::Number(number) => SqlExpr::Parameter(number.to_string()).cast(SqlType::Decimal),
        SqlParameter::Date(text) => SqlExpr::Parameter(text.clone()).cast(SqlType::Date),
    }
}

fn print_statement(printer: &mut Printer, query: &Query) -> Result<String> {
    let (text, _) = printer.print_query(query, false)?;
    match printer.used_names.iter().find(|(_, name)| !printer.defined_names.contains(name)) {
        Some((_, name)) => Err(printer.build_unknown_error("column", name)),
        None => Ok(text),
    }
}
