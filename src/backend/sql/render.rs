//! Turns syntax trees into the text and the parameters of a statement.

use foldhash::HashMap;
use itertools::Itertools;

use super::ast::{Field, JoinKind, Operator, Select, SqlExpr, SqlType, TableRef};
use super::dialect::SqlDialect;

/// SQL text with its parameters, which are all strings.
pub struct Statement {
    pub text: String,
    pub params: Vec<String>,
}

/// Renders the parts of one statement, and collects their parameters.
pub struct Renderer<'a> {
    dialect: &'a dyn SqlDialect,
    parameter_numbers: HashMap<String, usize>,
}

impl<'a> Renderer<'a> {
    /// Returns a renderer that has bound no parameter.
    pub fn new(dialect: &'a dyn SqlDialect) -> Self {
        Self { dialect, parameter_numbers: HashMap::default() }
    }

    /// Returns the statement `text`, whose parts this renderer has rendered.
    pub fn into_statement(self, text: String) -> Statement {
        let params = self.parameter_numbers.into_iter().sorted_by_key(|(_, number)| *number);
        Statement { text, params: params.map(|(value, _)| value).collect() }
    }

    /// Renders the union of `selects`. Each row has its columns as text, and then the index of its `Select`.
    pub fn render_union(&mut self, selects: &[Select]) -> String {
        let width = selects.iter().map(|select| select.columns.len()).max().unwrap_or_default();
        let text_type = self.dialect.get_type_name(SqlType::Text);
        let render_branch = |(select_index, select): (usize, &Select)| {
            let render_column = |index| match index < select.columns.len() {
                true => format!("CAST(c{index} AS {text_type}) AS t{index}, "),
                false => format!("CAST(NULL AS {text_type}) AS t{index}, "),
            };
            let columns = (0..width).map(render_column).join("");
            format!("SELECT {columns}'{select_index}' AS branch FROM ({}) AS q", self.render_select(select))
        };
        format!("SELECT * FROM ({}) AS branches", selects.iter().enumerate().map(render_branch).join("\nUNION ALL "))
    }

    /// Renders `select` with the given column names.
    pub fn render_named_select(&mut self, select: &Select, get_name: impl Fn(usize) -> String) -> String {
        let columns = select.columns.iter().enumerate();
        let columns = columns.map(|(index, column)| format!("{} AS {}", self.render_expr(column), get_name(index)));
        let columns = columns.pad_using(1, |_| "1 AS c0".to_owned()).join(", ");
        let mut text = format!("SELECT {columns} FROM {}", self.render_table(&select.from));
        for (kind, table, condition) in &select.joins {
            let keyword = if *kind == JoinKind::Left { "LEFT" } else { "INNER" };
            text += &format!(" {keyword} JOIN {} ON {}", self.render_table(table), self.render_expr(condition));
        }
        if select.condition != SqlExpr::TRUE {
            text += &format!(" WHERE {}", self.render_expr(&select.condition));
        }
        if self.dialect.supports_group_by_all() && select.groups.iter().any(|it| select.columns[it.0].has_parameter()) {
            // BigQuery's emulator expands an ordinal, and then takes the two copies of a parameter for different ones.
            text += " GROUP BY ALL";
        } else if !select.groups.is_empty() {
            // The last groups have the most values, and a sort is fastest when its first key decides most comparisons.
            text += &format!(" GROUP BY {}", select.groups.iter().rev().map(|Field(index)| index + 1).join(", "));
        }
        if select.having != SqlExpr::TRUE {
            text += &format!(" HAVING {}", self.render_expr(&select.having));
        }
        if !select.sort_keys.is_empty() {
            let direction = if select.is_descending { " DESC" } else { "" };
            let mut keys = select.sort_keys.iter().map(|key| self.render_expr(key) + direction);
            text += &format!(" ORDER BY {}", keys.join(", "));
        }
        text.extend(select.limit.map(|limit| format!(" LIMIT {limit}")));
        text.extend((select.offset > 0).then(|| format!(" OFFSET {}", select.offset)));
        text
    }

    fn render_select(&mut self, select: &Select) -> String {
        self.render_named_select(select, |index| format!("c{index}"))
    }

    fn render_table(&mut self, table: &TableRef) -> String {
        match table {
            TableRef::Relation(sql, alias) => format!("{sql} AS {alias}"),
            TableRef::Subquery(select, alias) => format!("({}) AS {alias}", self.render_select(select)),
        }
    }

    /// Renders `expr`, and binds its parameters.
    pub fn render_expr(&mut self, expr: &SqlExpr) -> String {
        let dialect = self.dialect;
        match expr {
            SqlExpr::Null => "NULL".to_owned(),
            SqlExpr::Boolean(value) => if *value { "TRUE" } else { "FALSE" }.to_owned(),
            SqlExpr::Integer(number) => number.to_string(),
            SqlExpr::String(text) => dialect.quote_string(text),
            SqlExpr::Parameter(value) => {
                let next_number = self.parameter_numbers.len() + 1;
                // PostgreSQL's text cannot hold a NUL, so no stored value equals one anyway.
                let entry = self.parameter_numbers.entry(value.replace('\0', "\u{fffd}"));
                dialect.format_placeholder(*entry.or_insert(next_number))
            }
            SqlExpr::TypedLiteral(sql_type, text) => {
                format!("{} {}", dialect.get_type_name(*sql_type), dialect.quote_string(text))
            }
            SqlExpr::Keyword(keyword) => (*keyword).to_owned(),
            SqlExpr::Column(alias, name) => format!("{alias}.{}", dialect.quote_identifier(name)),
            SqlExpr::Field(alias, Field(index)) => format!("{alias}.c{index}"),
            SqlExpr::Operation(operator, operands) => {
                let operands = operands.iter().map(|operand| self.render_expr(operand)).collect_vec();
                self.render_operation(*operator, &operands)
            }
            SqlExpr::InSubquery(subject, select) => {
                format!("({} IN ({}))", self.render_expr(subject), self.render_select(select))
            }
        }
    }

    fn render_operation(&self, operator: Operator, operands: &[String]) -> String {
        let list = || operands.join(", ");
        match operator {
            Operator::Infix(symbol) => format!("({})", operands.join(&format!(" {symbol} "))),
            Operator::Prefix(keyword) => format!("({keyword} {})", list()),
            Operator::Postfix(keywords) => format!("({} {keywords})", list()),
            Operator::Function(name) => format!("{name}({})", list()),
            Operator::CountDistinct => format!("COUNT(DISTINCT {})", list()),
            Operator::Cast(sql_type) => format!("CAST({} AS {})", list(), self.dialect.get_type_name(sql_type)),
            #[cfg(feature = "bigquery")]
            Operator::Extract(part) => format!("EXTRACT({part} FROM {})", list()),
            Operator::Array(keyword) => format!("{keyword}[{}]", list()),
            Operator::InList => format!("({} IN ({}))", operands[0], operands[1..].join(", ")),
            Operator::Case => {
                let render_branch = |branch: &[String]| match branch {
                    [condition, result] => format!("WHEN {condition} THEN {result}"),
                    default => format!("ELSE {}", default.concat()),
                };
                format!("CASE {} END", operands.chunks(2).map(render_branch).join(" "))
            }
            Operator::Window { partition_count } => {
                let (partition_keys, sort_keys) = operands[1..].split_at(partition_count);
                let clauses = [("PARTITION BY", partition_keys), ("ORDER BY", sort_keys)];
                let clauses = clauses.into_iter().filter(|(_, keys)| !keys.is_empty());
                let window = clauses.map(|(keywords, keys)| format!("{keywords} {}", keys.join(", "))).join(" ");
                format!("{} OVER ({window})", operands[0])
            }
        }
    }
}
