//! Masks the literals of a query that refers to a personal column, which it may compare with any of them.
//!
//! The text need not be valid SQL, or of one dialect, so it is only split into tokens.

use std::borrow::Cow;
use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::{Match, Regex};

use super::identifiers::is_personal_identifier;
use crate::model::column::Column;
use crate::types::personal::MASK;
use crate::types::table::Table;

/// One alternative per line: strings, quoted identifiers, comments, words and numbers, and any other character. An
/// unterminated token extends to the end of the text.
const TOKEN_PATTERN: &str = r#"(?sx)
    '(?:[^']|'')*'? | \$[A-Za-z_]*\$.*?(?:\$[A-Za-z_]*\$|$)
    | "(?:[^"]|"")*"? | `[^`]*`? | \[[^\]]*\]?
    | --[^\n]* | /\*.*?(?:\*/|$)
    | \w+ | [^\x00-\x7f]+
    | \S"#;

#[derive(Clone, Copy, PartialEq)]
enum TokenKind {
    Literal,
    Comment,
    /// An identifier, or a string in SQLite and BigQuery.
    Quoted,
    Word,
    Punctuation,
}

struct Token<'a> {
    kind: TokenKind,
    span: Match<'a>,
}

/// Returns `text` with its literals and comments masked if it refers to a personal column.
pub fn redact_sql(text: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(TOKEN_PATTERN).expect("the pattern is a constant"));

    if !has_personal_word(text) {
        return text.into();
    }
    let (comments, tokens): (Vec<_>, Vec<_>) =
        TOKEN.find_iter(text).map(Token::new).partition(|token| token.kind == TokenKind::Comment);
    let is_sensitive = refers_to_personal_column(&tokens);
    let masked_comments = comments.iter().filter(|comment| is_sensitive || has_personal_word(comment.span.as_str()));
    let masked_values = (0..tokens.len()).filter(|&index| is_sensitive && may_be_personal_value(&tokens, index));
    let masked_tokens =
        masked_values.map(|index| &tokens[index]).merge_by(masked_comments, |a, b| a.span.start() < b.span.start());

    let (mut redacted, mut offset) = (String::new(), 0);
    for Token { span, .. } in masked_tokens {
        redacted.extend([&text[offset..span.start()], "'", MASK, "'"]);
        // Dialects disagree on whether a backslash escapes a quote, so the rest may be inside this literal.
        if span.as_str().contains("\\'") || span.as_str().contains("\\\"") {
            return redacted.into();
        }
        offset = span.end();
    }
    (redacted + &text[offset..]).into()
}

impl<'a> Token<'a> {
    fn new(span: Match<'a>) -> Self {
        let kind = match span.as_str().as_bytes() {
            [b'\'' | b'0'..=b'9', ..] | [b'$', _, ..] => TokenKind::Literal,
            [b'-' | b'/', _, ..] => TokenKind::Comment,
            [b'"' | b'`' | b'[', ..] => TokenKind::Quoted,
            [byte] if *byte != b'_' && !byte.is_ascii_alphabetic() => TokenKind::Punctuation,
            _ => TokenKind::Word,
        };
        Self { kind, span }
    }

    fn as_identifier(&self) -> Option<&'a str> {
        let name = self.span.as_str().trim_matches(['"', '`', '[', ']']);
        matches!(self.kind, TokenKind::Word | TokenKind::Quoted).then_some(name)
    }

    fn is_any_of(&self, words: &[&str]) -> bool {
        let text = self.as_identifier().unwrap_or(self.span.as_str());
        words.iter().any(|word| word.eq_ignore_ascii_case(text))
    }
}

fn has_personal_word(text: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(is_personal_identifier)
}

/// An output alias such as `channel AS name` is not a reference, nor is listing that alias without comparing it.
fn refers_to_personal_column(tokens: &[Token]) -> bool {
    let has_word = |word| tokens.iter().any(|token| token.is_any_of(&[word]));
    // A natural join compares columns by their aliases alone.
    let (has_natural_join, reads_customers) = (has_word("natural"), has_word(Table::Customers.name()));
    let (mut aliases, mut listed_names, mut is_in_by_clause) = (Vec::new(), Vec::new(), false);
    for (index, token) in tokens.iter().enumerate() {
        if token.is_any_of(&["select", "by"]) {
            is_in_by_clause = token.is_any_of(&["by"]);
        }
        // A single-quoted key is how Python prints a dictionary.
        let is_key =
            token.kind == TokenKind::Literal && tokens.get(index + 1).is_some_and(|next| next.is_any_of(&[":"]));
        let name = token.as_identifier().or(is_key.then(|| token.span.as_str().trim_matches('\'')));
        let Some(name) = name.filter(|name| is_personal_identifier(name)) else { continue };
        match &tokens[..index] {
            [.., value, keyword] if keyword.is_any_of(&["as"]) && !has_natural_join => {
                if matches!(value.kind, TokenKind::Literal | TokenKind::Quoted) && !is_schema_name(value) {
                    return true;
                }
                aliases.push(name);
            }
            // Outside ORDER BY and GROUP BY, a column of `customers` takes precedence over an alias.
            _ if is_list_item(tokens, index) && (is_in_by_clause || !reads_customers) => listed_names.push(name),
            _ => return true,
        }
    }
    listed_names.iter().any(|name| !aliases.iter().any(|alias| alias.eq_ignore_ascii_case(name)))
}

fn is_list_item(tokens: &[Token], index: usize) -> bool {
    const TERMINATORS: &[&str] = &[",", ";", "from", "asc", "desc", "nulls", "having", "order", "limit"];
    let preceding = match &tokens[..index] {
        [preceding @ .., _qualifier, dot] if dot.is_any_of(&["."]) => preceding,
        preceding => preceding,
    };
    preceding.last().is_some_and(|token| token.is_any_of(&[",", "select", "distinct", "by"]))
        && tokens.get(index + 1).is_none_or(|token| token.is_any_of(TERMINATORS))
}

fn is_schema_name(token: &Token) -> bool {
    Table::ALL.iter().any(|table| {
        token.is_any_of(&[table.name()])
            || Column::list_built_in(*table).iter().any(|column| token.is_any_of(&[column.name]))
    })
}

fn may_be_personal_value(tokens: &[Token], index: usize) -> bool {
    let token = &tokens[index];
    match token.kind {
        // Kept, so that `audit --order` finds the query.
        TokenKind::Literal => {
            !matches!(&tokens[..index], [.., column, operator] if column.is_any_of(&["order_id"]) && operator.is_any_of(&["="]))
        }
        TokenKind::Quoted => !is_schema_name(token) && !token.as_identifier().is_some_and(is_personal_column_name),
        TokenKind::Word => !token.span.as_str().is_ascii(),
        TokenKind::Comment | TokenKind::Punctuation => false,
    }
}

/// Excludes values that merely contain a personal word, such as `Mail Street` or `taro@mail.example`.
fn is_personal_column_name(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') && is_personal_identifier(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_without_a_personal_reference_are_unchanged() {
        for query in [
            "SELECT channel AS name FROM orders WHERE order_id = 'ORD-10042' AND status = 'paid' LIMIT 5",
            "SELECT channel AS \"name\", 1 FROM orders WHERE status = '済' GROUP BY name ORDER BY name DESC",
            "WITH t AS (SELECT category AS name FROM products) SELECT t.name FROM t LIMIT 3",
            "SELECT prefecture AS name FROM customers WHERE prefecture = '東京都' ORDER BY 1, name",
            "SELECT customer_id AS customer FROM orders WHERE channel = 'phone'",
            "SELECT product_name FROM products WHERE product_name LIKE '%name tag%' -- 名札",
        ] {
            assert_eq!(redact_sql(query), query);
        }
    }

    #[test]
    fn literals_are_masked_in_every_dialect() {
        for (query, expected) in [
            ("WHERE customer_name = 'Aoi Sato' LIMIT 1", "WHERE customer_name = '***' LIMIT '***'"),
            ("WHERE \"Aoi Sato\" = c.\"NAME\"", "WHERE '***' = c.\"NAME\""),
            ("WHERE name = $x$Aoi Sato$x$", "WHERE name = '***'"),
            (r"WHERE name = 'O\'Brien' OR x", "WHERE name = '***'"),
            ("WHERE name = 'O''Brien", "WHERE name = '***'"),
            ("WHERE name = 佐藤 /* Aoi */", "WHERE name = '***' '***'"),
            ("WHERE 氏名 = 'Aoi'", "WHERE '***' = '***'"),
            ("WHERE order_id = 'O1' AND tel = 5678", "WHERE order_id = 'O1' AND tel = '***'"),
            ("SELECT 1 -- name: Aoi Sato", "SELECT 1 '***'"),
            ("SELECT 'Aoi' AS name", "SELECT '***' AS name"),
            ("NATURAL JOIN (SELECT trim('Aoi') AS name)", "NATURAL JOIN (SELECT trim('***') AS name)"),
            ("SELECT x AS name WHERE name = 'Aoi'", "SELECT x AS name WHERE name = '***'"),
            (
                "SELECT x AS name WHERE 'Aoi' IN (SELECT name FROM customers)",
                "SELECT x AS name WHERE '***' IN (SELECT name FROM customers)",
            ),
            ("{'name': 'Aoi'}", "{'***': '***'}"),
        ] {
            assert_eq!(redact_sql(query), expected);
        }
    }
}
