//! The syntax tree of generated SQL.
//!
//! The constructors fold constants. A column that the source lacks is `SqlExpr::Null`, so whatever depends on it drops
//! out of the statement.

use itertools::Itertools;

/// The name of a table or subquery in a `FROM` clause.
pub type Alias = &'static str;

/// The type of a stored column or of a cast.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SqlType {
    Integer,
    Decimal,
    Float,
    /// A float of four bytes.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    Single,
    Text,
    Boolean,
    Date,
    /// A time with no zone.
    Civil,
    Instant,
    Other,
}

/// A handle to a result column of one `Select`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field(pub usize);

/// A scalar or aggregate expression.
#[derive(Clone, Debug, PartialEq)]
pub enum SqlExpr {
    Null,
    Boolean(bool),
    Integer(i64),
    /// A string constant from the program or the config.
    String(String),
    /// A string from a call or from the data. It is bound, and never printed.
    Parameter(String),
    TypedLiteral(SqlType, String),
    Keyword(&'static str),
    Column(Alias, String),
    /// A result column of a subquery.
    Field(Alias, Field),
    Operation(Operator, Vec<Self>),
    InSubquery(Box<Self>, Box<Select>),
}

/// How the operands of `SqlExpr::Operation` are combined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Infix(&'static str),
    Prefix(&'static str),
    Postfix(&'static str),
    Function(&'static str),
    CountDistinct,
    Cast(SqlType),
    #[cfg(feature = "bigquery")]
    Extract(&'static str),
    /// The operands are pairs of a condition and a result, and then perhaps a default.
    Case,
    /// The first operand is compared with each of the others.
    InList,
    /// An array literal, after this keyword.
    Array(&'static str),
    /// The operands are a function call, `partition_count` partition keys, and then the sort keys.
    Window {
        partition_count: usize,
    },
}

/// What a `FROM` or `JOIN` reads.
#[derive(Clone, Debug, PartialEq)]
pub enum TableRef {
    /// A qualified name, or the operator's mapping in parentheses.
    Relation(String, Alias),
    Subquery(Box<Select>, Alias),
}

/// Whether a join keeps the rows that have no match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JoinKind {
    Inner,
    Left,
}

/// One `SELECT`. With groups and no aggregates, it returns each group once.
#[derive(Clone, Debug, PartialEq)]
pub struct Select {
    pub columns: Vec<SqlExpr>,
    pub from: TableRef,
    pub joins: Vec<(JoinKind, TableRef, SqlExpr)>,
    pub condition: SqlExpr,
    pub groups: Vec<Field>,
    pub having: SqlExpr,
    pub sort_keys: Vec<SqlExpr>,
    pub is_descending: bool,
    pub limit: Option<usize>,
    pub offset: usize,
}

impl Field {
    /// A column that is always null, and so is not selected.
    pub const NULL: Self = Self(usize::MAX);

    /// Returns a reference to this column of the subquery `alias`.
    pub fn to_expr(self, alias: Alias) -> SqlExpr {
        if self == Self::NULL { SqlExpr::Null } else { SqlExpr::Field(alias, self) }
    }
}

impl From<i64> for SqlExpr {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<&'static str> for SqlExpr {
    fn from(text: &'static str) -> Self {
        Self::String(text.to_owned())
    }
}

impl std::ops::Not for SqlExpr {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Boolean(value) => Self::Boolean(!value),
            other => Self::apply(Operator::Prefix("NOT"), [other]),
        }
    }
}

impl SqlExpr {
    pub const TRUE: Self = Self::Boolean(true);
    pub const FALSE: Self = Self::Boolean(false);

    /// Applies an operator whose result is null if any operand is.
    pub fn apply(operator: Operator, operands: impl IntoIterator<Item = Self>) -> Self {
        let operands = operands.into_iter().collect_vec();
        if operands.contains(&Self::Null) { Self::Null } else { Self::Operation(operator, operands) }
    }

    /// Calls a function whose result is null if any argument is.
    pub fn call(name: &'static str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::apply(Operator::Function(name), arguments)
    }

    /// Returns the conjunction of `conditions`.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::connect("AND", true, conditions)
    }

    /// Returns the disjunction of `conditions`.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::connect("OR", false, conditions)
    }

    fn connect(keyword: &'static str, identity: bool, conditions: impl IntoIterator<Item = Self>) -> Self {
        let mut operands = conditions.into_iter().filter(|it| *it != Self::Boolean(identity)).collect_vec();
        match operands.len() {
            _ if operands.contains(&Self::Boolean(!identity)) => Self::Boolean(!identity),
            0 | 1 => operands.pop().unwrap_or(Self::Boolean(identity)),
            _ => Self::Operation(Operator::Infix(keyword), operands),
        }
    }

    /// Returns the result of the first branch whose condition holds, or else `default`.
    pub fn case(branches: impl IntoIterator<Item = (Self, Self)>, mut default: Self) -> Self {
        let mut operands = Vec::new();
        for (condition, result) in branches {
            match condition {
                Self::Boolean(true) => {
                    default = result;
                    break;
                }
                Self::Boolean(false) | Self::Null => {}
                _ => operands.extend([condition, result]),
            }
        }
        if operands.iter().skip(1).step_by(2).all(|result| *result == default) {
            return default;
        }
        operands.extend((default != Self::Null).then_some(default));
        Self::Operation(Operator::Case, operands)
    }

    /// Returns the first of `values` that is not null.
    pub fn coalesce(values: impl IntoIterator<Item = Self>) -> Self {
        let mut values = values.into_iter().filter(|value| *value != Self::Null).collect_vec();
        if values.len() > 1 { Self::call("COALESCE", values) } else { values.pop().unwrap_or(Self::Null) }
    }

    /// Returns `COUNT(*)`.
    pub fn count_rows() -> Self {
        Self::call("COUNT", [Self::Keyword("*")])
    }

    /// Returns the number of distinct values that are not null.
    pub fn count_distinct(self) -> Self {
        Self::apply(Operator::CountDistinct, [self])
    }

    /// Passes this value to a function of one argument.
    pub fn pass_to(self, function: &'static str) -> Self {
        Self::call(function, [self])
    }

    /// Applies an arithmetic, comparison or other infix operator.
    pub fn infix(self, operator: &'static str, right: impl Into<Self>) -> Self {
        Self::apply(Operator::Infix(operator), [self, right.into()])
    }

    /// Converts this value to `sql_type`.
    pub fn cast(self, sql_type: SqlType) -> Self {
        Self::apply(Operator::Cast(sql_type), [self])
    }

    /// Returns the predicate that both conditions hold.
    pub fn and(self, other: Self) -> Self {
        Self::all([self, other])
    }

    /// Returns the predicate that either condition holds.
    pub fn or(self, other: Self) -> Self {
        Self::any([self, other])
    }

    /// Returns `value` where this condition holds, and null elsewhere.
    pub fn then(self, value: impl Into<Self>) -> Self {
        Self::case([(self, value.into())], Self::Null)
    }

    /// Returns 1 where this condition holds, and 0 elsewhere.
    pub fn to_indicator(&self) -> Self {
        Self::case([(self.clone(), 1.into())], 0.into())
    }

    /// Returns the predicate that this value is null.
    pub fn test_null(self) -> Self {
        if self == Self::Null { Self::TRUE } else { Self::apply(Operator::Postfix("IS NULL"), [self]) }
    }

    /// Returns the predicate that this condition is false or null.
    pub fn test_not_true(self) -> Self {
        match self {
            Self::Null | Self::Boolean(_) => Self::Boolean(self != Self::TRUE),
            _ => Self::apply(Operator::Postfix("IS NOT TRUE"), [self]),
        }
    }

    /// Returns the predicate that this value equals one of `items`.
    pub fn test_in(self, items: impl IntoIterator<Item = Self>) -> Self {
        let operands = std::iter::once(self).chain(items).collect_vec();
        if operands.len() == 1 { Self::FALSE } else { Self::apply(Operator::InList, operands) }
    }

    /// Returns the predicate that `select`, which has one column, returns this value.
    pub fn test_in_subquery(self, select: Select) -> Self {
        if self == Self::Null { self } else { Self::InSubquery(Box::new(self), Box::new(select)) }
    }

    /// Turns a function call into a window function.
    pub fn over(self, partition_keys: Vec<Self>, sort_keys: Vec<Self>) -> Self {
        let [partition_keys, sort_keys] =
            [partition_keys, sort_keys].map(|keys| keys.into_iter().filter(|key| !key.is_constant()).collect_vec());
        let operator = Operator::Window { partition_count: partition_keys.len() };
        Self::apply(operator, std::iter::once(self).chain(partition_keys).chain(sort_keys))
    }

    /// Returns whether it has a parameter outside any subquery.
    pub fn has_parameter(&self) -> bool {
        match self {
            Self::Operation(_, operands) => operands.iter().any(Self::has_parameter),
            _ => matches!(self, Self::Parameter(_)),
        }
    }

    fn is_constant(&self) -> bool {
        matches!(self, Self::Null | Self::Boolean(_) | Self::Integer(_) | Self::String(_))
    }

    fn reads_alias(&self, alias: Alias) -> bool {
        match self {
            Self::Column(own, _) | Self::Field(own, _) => *own == alias,
            Self::Operation(_, operands) => operands.iter().any(|operand| operand.reads_alias(alias)),
            // No subquery is correlated.
            Self::InSubquery(subject, _) => subject.reads_alias(alias),
            _ => false,
        }
    }
}

impl TableRef {
    fn get_alias(&self) -> Alias {
        let (Self::Relation(_, alias) | Self::Subquery(_, alias)) = self;
        alias
    }
}

impl Select {
    /// Returns a `SELECT` of no columns from every row of `from`.
    pub fn new(from: TableRef) -> Self {
        Self {
            columns: Vec::new(),
            from,
            joins: Vec::new(),
            condition: SqlExpr::TRUE,
            groups: Vec::new(),
            having: SqlExpr::TRUE,
            sort_keys: Vec::new(),
            is_descending: false,
            limit: None,
            offset: 0,
        }
    }

    /// Selects `value`, unless it is selected already.
    pub fn add_column(&mut self, value: SqlExpr) -> Field {
        if value == SqlExpr::Null {
            return Field::NULL;
        }
        Field(self.columns.iter().position(|column| *column == value).unwrap_or_else(|| {
            self.columns.push(value);
            self.columns.len() - 1
        }))
    }

    /// Selects `key` and groups by it.
    pub fn add_group(&mut self, key: SqlExpr) -> Field {
        let is_constant = key.is_constant();
        let field = self.add_column(key);
        if !is_constant && !self.groups.contains(&field) {
            self.groups.push(field);
        }
        field
    }

    /// Keeps only the rows for which `condition` holds.
    pub fn add_condition(&mut self, condition: SqlExpr) {
        self.condition = std::mem::replace(&mut self.condition, SqlExpr::TRUE).and(condition);
    }

    /// Joins `table`, unless its alias is in use already.
    pub fn add_join(&mut self, kind: JoinKind, table: TableRef, condition: SqlExpr) {
        if !self.has_alias(table.get_alias()) {
            self.joins.push((kind, table, condition));
        }
    }

    /// Returns this `SELECT` with a `LIMIT`.
    pub fn with_limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Returns this `SELECT` as a source of rows for another.
    pub fn into_subquery(self, alias: Alias) -> TableRef {
        TableRef::Subquery(Box::new(self), alias)
    }

    /// Returns whether an expression reads `alias`, and no join supplies it yet.
    pub fn needs_join(&self, alias: Alias) -> bool {
        let mut expressions = self.columns.iter().chain([&self.condition, &self.having]).chain(&self.sort_keys);
        !self.has_alias(alias) && expressions.any(|expression| expression.reads_alias(alias))
    }

    fn has_alias(&self, alias: Alias) -> bool {
        self.from.get_alias() == alias || self.joins.iter().any(|(_, table, _)| table.get_alias() == alias)
    }
}
