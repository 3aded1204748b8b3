//! Parses the text of `run_sql`, within limits that keep the parser from overflowing the stack.

use sqlparser::ast::{Query, Statement};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::printer::build_unsupported_error;
use crate::backend::sql::dialect::Grammar;
use crate::error::{ErrorCode, Result, ToolError};
use crate::query::sql::{build_multiple_statements_error, build_not_select_error};

/// The most tokens that a query may have.
pub const MAX_TOKENS: usize = 4000;

/// Parses one query of at most `max_tokens` tokens.
pub fn parse_query(text: &str, grammar: &Grammar, max_tokens: usize) -> Result<Box<Query>> {
    let build_error = |problem: &dyn std::fmt::Display| {
        let problem: String = problem.to_string().chars().take(300).collect();
        ToolError::new(
            ErrorCode::InvalidSql,
            format!("{problem}. Correct the query; describe_schema gives the dialect."),
        )
    };
    let tokens =
        Tokenizer::new(grammar.parser, text).with_unescape(false).tokenize().map_err(|error| build_error(&error))?;
    if tokens.iter().filter(|token| !matches!(token, Token::Whitespace(_))).count() > max_tokens {
        return Err(ToolError::new(
            ErrorCode::TooLarge,
            format!("The query has more than {MAX_TOKENS} tokens. Shorten it."),
        ));
    }
    // The parser would turn an escape that it does not know, such as \u3042, into its letters.
    let has_unknown_escape = |text: &str| {
        text.replace("\\\\", "").split('\\').skip(1).any(|rest| !rest.starts_with(['\'', '"', 'n', 'r', 't']))
    };
    let is_misread = |token: &Token| match token {
        Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) => {
            grammar.parser.supports_string_literal_backslash_escape() && has_unknown_escape(text)
        }
        _ => false,
    };
    if text.contains('\0') || tokens.iter().any(is_misread) {
        return Err(build_unsupported_error("escape in a string"));
    }
    let mut statements = Parser::parse_sql(grammar.parser, text).map_err(|error| build_error(&error))?;
    match (statements.pop(), statements.is_empty()) {
        (Some(Statement::Query(query)), true) => Ok(query),
        (Some(_), true) => Err(build_not_select_error()),
        (Some(_), false) => Err(build_multiple_statements_error()),
        (None, _) => Err(build_error(&"The query is empty")),
    }
}
