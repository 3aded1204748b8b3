//! Refuses the usual ways of writing a mapping that MySQL evaluates to a wrong value with no warning.

use regex_lite::Regex;

use super::session::Session;
use crate::backend::context::QueryContext;
use crate::error::{ErrorCode, Result, ToolError};
use crate::types::table::Table;

/// Each pattern comes with its problem and the fix.
const UNSAFE_PATTERNS: [(&str, &str); 2] = [
    (
        r"(\bAS\s|,)\s*(DECIMAL|DEC)\s*\)",
        "casts to a DECIMAL with no scale, which drops fractions; write DECIMAL(26,8)",
    ),
    (
        r#"\bCONVERT_TZ\s*\(([^()]|\([^()]*\))*,\s*['"][a-z]"#,
        "gives CONVERT_TZ the name of a zone, for which most servers return NULL; select the stored time and set shop.stored_timezone",
    ),
];
/// Matches `{column}` as an operand of arithmetic, or as the argument of a numeric function or cast.
const NUMERIC_USE_PATTERN: &str = concat!(
    r"[-+*/]\s*{column}|{column}\s*[-+*/]|\b(SUM|AVG|ROUND|ABS)\s*\(\s*{column}",
    r"|\b(CAST|CONVERT)\s*\(\s*(\w+\s*\(\s*)*{column}([^()+]*\))*\s*(AS|,)\s*(DEC|DOUBLE|FLOAT|REAL)",
);
const TEXT_COLUMNS_SQL: &str = "SELECT table_name, column_name FROM information_schema.columns
    WHERE table_schema = DATABASE() AND (data_type LIKE '%text' OR data_type LIKE '%blob')";

/// Fails, naming the fix, if `select` has one of those forms.
pub fn check_mapping(session: &mut Session, table: Table, select: &str, context: &QueryContext) -> Result<()> {
    let mut patterns = UNSAFE_PATTERNS.map(|(pattern, problem)| (pattern.to_owned(), problem.to_owned())).to_vec();
    // MariaDB warns whenever it truncates text to a number. MySQL does not for a TEXT or BLOB column.
    let text_columns: Vec<(String, String)> =
        if session.is_mariadb { Vec::new() } else { session.fetch_rows(TEXT_COLUMNS_SQL, context)? };
    for (_, name) in
        text_columns.iter().filter(|(table, name)| contains_word(select, table) && contains_word(select, name))
    {
        let column = format!(r"(`?\w+`?\.)?`?\b{}\b`?", regex_lite::escape(name));
        let problem = format!(
            "takes the text in {name} for a number, and '12abc' would become 12; write CONCAT({name}) + 0, for which MySQL reports that"
        );
        patterns.push((NUMERIC_USE_PATTERN.replace("{column}", &column), problem));
    }
    let is_found = |pattern: &str| Regex::new(&format!("(?i){pattern}")).is_ok_and(|regex| regex.is_match(select));
    patterns.into_iter().find(|(pattern, _)| is_found(pattern)).map_or(Ok(()), |(_, problem)| {
        let problem = format!("Ask the operator to correct tables.{} in the config file. It {problem}.", table.name());
        Err(ToolError::new(ErrorCode::DatabaseUnavailable, problem))
    })
}

/// Returns whether `sql` has `word` as a whole identifier.
pub fn contains_word(sql: &str, word: &str) -> bool {
    sql.split(|c: char| !c.is_alphanumeric() && c != '_').any(|own| own == word)
}
