//! Prints expressions as they were written, with no parentheses added, so the engine's own precedence applies.

use sqlparser::ast::*;

use super::printer::{DATE_PARTS, Printer, build_unsupported_error, ensure_supported, find_allowed_word};
use crate::error::Result;
use crate::model::check_identifier;

const OPERATORS: &str = "+ - * / || = <> < <= > >= AND OR NOT";
const TYPES: &str = "BIGINT BOOL BOOLEAN DATE DECIMAL INT INTEGER INTERVAL NUMERIC SMALLINT TIME TIMESTAMP";

impl Printer<'_> {
    pub(super) fn print_expression(&mut self, expression: &Expr) -> Result<String> {
        self.descend(|printer| printer.print_operation(expression))
    }

    fn print_operation(&mut self, expression: &Expr) -> Result<String> {
        let not = |negated: &bool| if *negated { "NOT " } else { "" };
        let operator =
            |word: String| find_allowed_word([OPERATORS, self.dialect.get_grammar().operators], &word, "operator");
        match expression {
            Expr::Identifier(name) => self.print_column(name),
            Expr::CompoundIdentifier(parts) => self.print_qualified_column(parts),
            Expr::Value(value) => self.print_literal(&value.value),
            Expr::Function(function) => self.print_call(function),
            Expr::Nested(inner) => self.fill_template("({})", &[inner]),
            Expr::Tuple(items) => self.print_tuple(items),
            Expr::UnaryOp { op, expr } => self.fill_template(&format!("{} {{}}", operator(op.to_string())?), &[expr]),
            Expr::BinaryOp { left, op, right } => {
                self.fill_template(&format!("{{}} {} {{}}", operator(op.to_string())?), &[left, right])
            }
            Expr::IsNull(value) => self.fill_template("{} IS NULL", &[value]),
            Expr::IsNotNull(value) => self.fill_template("{} IS NOT NULL", &[value]),
            Expr::IsTrue(value) => self.fill_template("{} IS TRUE", &[value]),
            Expr::IsNotTrue(value) => self.fill_template("{} IS NOT TRUE", &[value]),
            Expr::IsFalse(value) => self.fill_template("{} IS FALSE", &[value]),
            Expr::IsNotFalse(value) => self.fill_template("{} IS NOT FALSE", &[value]),
            Expr::IsDistinctFrom(one, other) => self.fill_template("{} IS DISTINCT FROM {}", &[one, other]),
            Expr::IsNotDistinctFrom(one, other) => self.fill_template("{} IS NOT DISTINCT FROM {}", &[one, other]),
            Expr::Between { expr, negated, low, high } => {
                self.fill_template(&format!("{{}} {}BETWEEN {{}} AND {{}}", not(negated)), &[expr, low, high])
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                let word = if matches!(expression, Expr::Like { .. }) { "LIKE" } else { "ILIKE" };
                Ok(self.fill_template(&format!("{{}} {}{word} {{}}", not(negated)), &[expr, pattern])?
                    + &self.print_optional("ESCAPE", escape_char.as_deref())?)
            }
            Expr::In { expr, target, negated, global: false } => {
                let candidates = match target {
                    InTarget::List(items) => self.print_tuple(items)?,
                    InTarget::Subquery(query) => self.print_subquery(query)?,
                    _ => return Err(build_unsupported_error("kind of IN")),
                };
                Ok(format!("{} {}IN {candidates}", self.print_expression(expr)?, not(negated)))
            }
            Expr::Exists { subquery, negated } => {
                Ok(format!("{}EXISTS {}", not(negated), self.print_subquery(subquery)?))
            }
            Expr::Subquery(query) => self.print_subquery(query),
            other => self.print_special_form(other),
        }
    }

    fn print_special_form(&mut self, expression: &Expr) -> Result<String> {
        match expression {
            Expr::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                let mut text = format!("CASE{}", self.print_optional("", operand.as_deref())?);
                for CaseWhen { condition, result } in conditions {
                    text += &self.fill_template(" WHEN {} THEN {}", &[condition, result])?;
                }
                Ok(format!("{text}{} END", self.print_optional("ELSE", else_result.as_deref())?))
            }
            Expr::Cast {
                kind: kind @ (CastKind::Cast | CastKind::DoubleColon | CastKind::SafeCast),
                expr,
                data_type,
                format: None,
            } => {
                let word = if *kind == CastKind::SafeCast { "SAFE_CAST" } else { "CAST" };
                self.fill_template(&format!("{word}({{}} AS {})", self.print_data_type(data_type)?), &[expr])
            }
            Expr::TypedString(TypedString { data_type, value, uses_odbc_syntax: false }) => {
                Ok(format!("{} {}", self.print_data_type(data_type)?, self.print_literal(&value.value)?))
            }
            Expr::Interval(Interval {
                value,
                leading_field,
                leading_precision: None,
                last_field: None,
                fractional_seconds_precision: None,
            }) => {
                let part = leading_field.as_ref().map(find_date_part).transpose()?;
                self.fill_template(format!("INTERVAL {{}} {}", part.unwrap_or_default()).trim_end(), &[value])
            }
            Expr::Extract { field, syntax: _, expr } => {
                self.fill_template(&format!("EXTRACT({} FROM {{}})", find_date_part(field)?), &[expr])
            }
            Expr::AtTimeZone { timestamp, time_zone } => {
                self.fill_template("{} AT TIME ZONE {}", &[timestamp, time_zone])
            }
            Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                self.fill_template("CEIL({})", &[expr])
            }
            Expr::Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                self.fill_template("FLOOR({})", &[expr])
            }
            Expr::Position { expr, r#in } => self.fill_template("strpos({}, {})", &[r#in, expr]),
            Expr::Substring { expr, substring_from: Some(from), substring_for, special: _, shorthand } => {
                let word = if *shorthand { "SUBSTR" } else { "SUBSTRING" };
                Ok(self.fill_template(&format!("{word}({{}}, {{}}"), &[expr, from])?
                    + &self.print_optional(",", substring_for.as_deref())?
                    + ")")
            }
            Expr::Trim { trim_where: None, trim_what: None, expr, trim_characters } => Ok(self
                .fill_template("TRIM({}", &[expr])?
                + &self.print_clause(",", trim_characters.as_deref().unwrap_or_default(), Self::print_expression)?
                + ")"),
            Expr::GroupingSets(sets) => {
                Ok(format!("GROUPING SETS ({})", self.print_list(sets, |printer, set| printer.print_tuple(set))?))
            }
            Expr::Rollup(sets) | Expr::Cube(sets) => {
                let sets = self.print_list(sets, |printer, set| {
                    if let [one] = &set[..] { printer.print_expression(one) } else { printer.print_tuple(set) }
                })?;
                Ok(format!("{} ({sets})", if matches!(expression, Expr::Cube(_)) { "CUBE" } else { "ROLLUP" }))
            }
            _ => Err(build_unsupported_error("kind of expression")),
        }
    }

    /// `template` is always a constant of this module. The printed `values` are never searched for `{}`.
    fn fill_template(&mut self, template: &str, values: &[&Expr]) -> Result<String> {
        let mut text = String::new();
        for (index, fragment) in template.split("{}").enumerate() {
            text += fragment;
            text += &values.get(index).map_or(Ok(String::new()), |value| self.print_expression(value))?;
        }
        Ok(text)
    }

    pub(super) fn print_optional(&mut self, keyword: &str, value: Option<&Expr>) -> Result<String> {
        self.print_clause(keyword, value.as_slice(), |printer, value| printer.print_expression(value))
    }

    pub(super) fn print_tuple(&mut self, items: &[Expr]) -> Result<String> {
        Ok(format!("({})", self.print_list(items, Self::print_expression)?))
    }

    fn print_subquery(&mut self, query: &Query) -> Result<String> {
        Ok(format!("({})", self.print_query(query, false)?.0))
    }

    pub(super) fn print_column(&mut self, name: &Ident) -> Result<String> {
        let (name, printed) = self.resolve_name(name)?;
        self.used_names.push((None, name));
        Ok(printed)
    }

    /// In PostgreSQL, `c.f` calls the function `f` if `c` has no such column.
    fn print_qualified_column(&mut self, parts: &[Ident]) -> Result<String> {
        let [table, column] = parts else { return Err(build_unsupported_error("name of three or more parts")) };
        let ((relation, table), (name, column)) = (self.find_relation(table)?, self.resolve_name(column)?);
        if !relation.columns.contains(&name) {
            return Err(self.build_unknown_error("column", &name));
        }
        self.used_names.push((relation.table, name));
        Ok(format!("{table}.{column}"))
    }

    fn print_literal(&mut self, value: &Value) -> Result<String> {
        match value {
            Value::Null => Ok("NULL".to_owned()),
            Value::Boolean(flag) => Ok(if *flag { "TRUE" } else { "FALSE" }.to_owned()),
            Value::Number(digits, false)
                if digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') && digits.parse::<f64>().is_ok() =>
            {
                Ok(digits.clone())
            }
            Value::SingleQuotedString(text)
            | Value::DoubleQuotedString(text)
            | Value::EscapedStringLiteral(text)
            | Value::SingleQuotedRawStringLiteral(text)
            | Value::DoubleQuotedRawStringLiteral(text)
                if !text.contains('\0') =>
            {
                Ok(self.dialect.quote_string(text))
            }
            Value::Placeholder(placeholder)
                if placeholder.strip_prefix(':').is_some_and(|name| check_identifier(name).is_ok()) =>
            {
                self.placeholders.push(placeholder.clone());
                Ok(self.parameter_sql.get(placeholder).unwrap_or(placeholder).clone())
            }
            _ => Err(build_unsupported_error("kind of value, or a parameter,")),
        }
    }

    fn print_data_type(&self, data_type: &DataType) -> Result<String> {
        let text = data_type.to_string();
        let (name, size) = text.split_at(text.find('(').unwrap_or(text.len()));
        let digits = size.strip_prefix('(').and_then(|size| size.strip_suffix(')'));
        ensure_supported(
            size.is_empty()
                || digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b',')),
            "type",
        )?;
        Ok(find_allowed_word([TYPES, self.dialect.get_grammar().types], &name.replace(' ', "_"), "type")?
            .replace('_', " ")
            + size)
    }
}

fn find_date_part(field: &DateTimeField) -> Result<&'static str> {
    find_allowed_word([DATE_PARTS, ""], &field.to_string(), "date part")
}
