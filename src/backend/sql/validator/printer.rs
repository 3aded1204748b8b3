//! The state of printing one query: its scopes, the names that it uses, and its depth.

use foldhash::HashMap;
use sqlparser::ast::{Ident, ObjectName, ObjectNamePart};

use crate::backend::sql::dialect::SqlDialect;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::column::{Column, is_personal_column_name};
use crate::query::sql::{build_personal_data_error, build_unknown_name_error};
use crate::types::table::Table;
use crate::types::text::quote_text;

const MAX_DEPTH: usize = 100;
const MAX_NAME_BYTES: usize = 63;
/// The date parts that a query may name.
pub const DATE_PARTS: &str = "YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND DOW ISODOW DOY EPOCH ISOYEAR ISOWEEK DAYOFWEEK \
    DAYOFYEAR DATE WEEK(MONDAY) WEEK(SUNDAY)";

/// Prints the syntax that it recognises, and rejects all else. The other files of this module add its `print_` methods.
pub struct Printer<'a> {
    pub dialect: &'a dyn SqlDialect,
    pub available: &'a AvailableColumns,
    /// The SQL that replaces each table. A table that it lacks keeps its name.
    pub table_sql: HashMap<Table, String>,
    /// The SQL that replaces each `:name`. One that it lacks is printed as it is.
    pub parameter_sql: HashMap<String, String>,
    /// Each `:name` that the query has.
    pub placeholders: Vec<String>,
    /// Whether CTEs get generated names, which is needed once tables are replaced.
    pub renames_ctes: bool,
    pub ctes: Vec<ScopedRelation>,
    /// What the enclosing `FROM` clauses have brought into scope, innermost last.
    pub relations: Vec<ScopedRelation>,
    /// The model's tables that the query names.
    pub tables: Vec<Table>,
    /// The column names that the query uses, each with its table where that is certain.
    pub used_names: Vec<(Option<Table>, String)>,
    /// The column names that the query defines or that its tables have.
    pub defined_names: Vec<String>,
    depth: usize,
}

/// A table, subquery or CTE under the name that the query gives it.
#[derive(Clone)]
pub struct ScopedRelation {
    pub name: String,
    /// It is set for a table of the model.
    pub table: Option<Table>,
    pub columns: Vec<String>,
}

impl<'a> Printer<'a> {
    /// Returns a printer with nothing in scope.
    pub fn new(
        dialect: &'a dyn SqlDialect,
        available: &'a AvailableColumns,
        table_sql: HashMap<Table, String>,
    ) -> Self {
        let (ctes, relations, tables, used_names, defined_names) = Default::default();
        let renames_ctes = !table_sql.is_empty();
        Self {
            dialect,
            available,
            table_sql,
            parameter_sql: HashMap::default(),
            placeholders: Vec::new(),
            renames_ctes,
            ctes,
            relations,
            tables,
            used_names,
            defined_names,
            depth: 0,
        }
    }

    /// Returns the columns that the printed query may read. A bare name counts for each of its tables that has it.
    pub fn list_used_columns(&self) -> Vec<Column> {
        let is_used = |column: &Column| {
            self.used_names.iter().any(|(table, name)| name == column.name && table.is_none_or(|it| it == column.table))
        };
        let tables = self.available.iter_tables().filter(|table| self.tables.contains(table));
        tables.flat_map(|table| self.available.list_exposed(table)).filter(is_used).collect()
    }

    /// Returns an identifier as the engine compares it, and as it is printed.
    pub fn resolve_name(&self, ident: &Ident) -> Result<(String, String)> {
        let has_unsafe_char = ident.value.contains(|c: char| "\"'`\\.".contains(c) || c.is_control());
        if ident.value.is_empty() || ident.value.len() > MAX_NAME_BYTES || has_unsafe_char {
            return Err(build_unsupported_error("name with a quote, dot or backslash in it, or over 63 bytes,"));
        }
        let keeps_case = self.dialect.get_grammar().quotes_keep_case;
        let compared = if keeps_case && ident.quote_style.is_some() {
            ident.value.clone()
        } else {
            ident.value.to_ascii_lowercase()
        };
        let printed = self.dialect.quote_identifier(if keeps_case { &compared } else { &ident.value });
        Ok((compared, printed))
    }

    /// Returns the error for a name that is not in scope. `kind` is `table` or `column`.
    pub fn build_unknown_error(&self, kind: &str, name: &str) -> ToolError {
        if kind == "column" && is_personal_column_name(name) {
            return build_personal_data_error();
        }
        build_unknown_name_error(&format!("no such {kind}: {}", quote_text(name)), self.available)
    }

    /// Calls `print` one level deeper. A chain such as `1 + 1 + …` is as deep as it is long.
    pub fn descend<T>(&mut self, print: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(ToolError::new(
                ErrorCode::TooLarge,
                format!("The query is nested or chained more than {MAX_DEPTH} deep. Simplify it."),
            ));
        }
        self.depth += 1;
        let printed = print(self);
        self.depth -= 1;
        printed
    }

    /// Prints `items`, separated by commas.
    pub fn print_list<T>(&mut self, items: &[T], print: impl Fn(&mut Self, &T) -> Result<String>) -> Result<String> {
        Ok(items.iter().map(|item| print(self, item)).collect::<Result<Vec<_>>>()?.join(", "))
    }

    /// Prints `keyword` and `items`, or nothing if there are no items.
    pub fn print_clause<T>(
        &mut self,
        keyword: &str,
        items: &[T],
        print: impl Fn(&mut Self, &T) -> Result<String>,
    ) -> Result<String> {
        Ok(if items.is_empty() { String::new() } else { format!(" {keyword} {}", self.print_list(items, print)?) })
    }
}

/// Returns the error for a `construct` that the validator does not accept.
pub fn build_unsupported_error(construct: &str) -> ToolError {
    let advice =
        "Plain SELECTs work: joins, subqueries, CTEs, windows, and text, date, maths and statistics functions.";
    ToolError::new(ErrorCode::ForbiddenSql, format!("That {construct} is not available. {advice}"))
}

/// Fails with the error for `construct` unless `is_supported`.
pub fn ensure_supported(is_supported: bool, construct: &str) -> Result<()> {
    if is_supported { Ok(()) } else { Err(build_unsupported_error(construct)) }
}

/// Returns the entry of `allowlists` that equals `word` in any case. That entry is what gets printed.
pub fn find_allowed_word(allowlists: [&'static str; 2], word: &str, construct: &str) -> Result<&'static str> {
    let mut allowed = allowlists.iter().flat_map(|list| list.split_ascii_whitespace());
    let entry = allowed.find(|entry| entry.eq_ignore_ascii_case(word));
    entry.ok_or_else(|| build_unsupported_error(&format!("{construct} ({})", quote_text(word))))
}

/// Returns the only part of `name`, and fails if it is qualified.
pub fn get_unqualified_name(name: &ObjectName) -> Result<&Ident> {
    match &name.0[..] {
        [ObjectNamePart::Identifier(ident)] => Ok(ident),
        _ => Err(build_unsupported_error("name with a schema or dataset before it")),
    }
}
