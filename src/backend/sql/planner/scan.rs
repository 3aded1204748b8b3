//! Translates the model's primitives into SQL over one SELECT from `orders`, and joins what they turn out to read.

use itertools::Itertools;

use super::context::{FilterSql, PlanContext, PlanMode, Selection, accepts_null};
use super::history::History;
use crate::backend::sql::ast::{Alias, Field, JoinKind, Select, SqlExpr, SqlType};
use crate::backend::sql::values::{build_number_literal, round_to_fixed};
use crate::error::{Result, ToolError};
use crate::model::column::{Column, order_items, orders};
use crate::model::dimension::{Collation, DatePart, KeyExpr};
use crate::model::expr::Expr;
use crate::query::aggregate::OrderFlags;
use crate::query::filter::{Condition, Filter, GroupKey, NULL_KEY, Predicate};
use crate::types::calendar::{Day, LocalDateTime};
use crate::types::money::Fixed;
use crate::types::statuses::StatusClass;
use crate::types::table::Table;

const LINE_TOTALS: Alias = "line_totals";
const LINE_GROUPS: Alias = "line_groups";

/// A SELECT from `orders` that is being built.
pub struct OrderScan<'a> {
    pub context: PlanContext<'a>,
    pub selection: Selection<'a>,
    pub select: Select,
    /// The condition on the date column. Subqueries over lines repeat it, so that they read no more orders.
    pub time_predicate: SqlExpr,
    /// A row for each order that has lines, with aggregates over all of them.
    pub line_totals: Select,
    history: History,
    guards: Vec<SqlExpr>,
}

/// The rows that `OrderScan::join_line_groups` gives each order.
pub struct LineGroups {
    pub keys: Vec<SqlExpr>,
    pub sum: SqlExpr,
    /// The predicate that the order has a group, for a left join.
    pub exists: SqlExpr,
}

/// Returns whether the group keys of `key` are numbers in ten-thousandths.
pub fn is_scaled(key: KeyExpr) -> bool {
    matches!(key, KeyExpr::Number(_) | KeyExpr::Band(..))
}

impl<'a> OrderScan<'a> {
    /// Starts a SELECT that may group by `dimensions`. It does not apply the filters yet.
    pub fn new(context: PlanContext<'a>, selection: Selection<'a>, dimensions: &[KeyExpr]) -> Self {
        let schema = context.schema;
        let keys = dimensions.iter().copied().chain(selection.filters.iter().map(|filter| filter.key)).collect_vec();
        Self {
            context,
            select: schema.select_from(Table::Orders),
            time_predicate: schema.build_range_predicate(selection.date_column, &selection.ranges),
            line_totals: schema.select_from(Table::OrderItems),
            history: History::new(context, &selection, &keys),
            guards: Vec::new(),
            selection,
        }
    }

    /// Returns the finished SELECT.
    pub fn finish(self) -> Select {
        let Self { context: PlanContext { schema, .. }, mut select, mut line_totals, .. } = self;
        select.condition = self.time_predicate.clone().and(select.condition);
        schema.join_referenced_tables(&mut select);
        self.history.join_subqueries(&mut select);
        if select.needs_join(LINE_TOTALS) {
            let ([order_key, line_key], mut order_ids) = (schema.build_order_keys(), schema.select_from(Table::Orders));
            order_ids.add_column(order_key.clone());
            order_ids.add_condition(self.time_predicate);
            line_totals.add_condition(line_key.clone().test_in_subquery(order_ids));
            let condition = line_totals.add_group(line_key).to_expr(LINE_TOTALS).infix("=", order_key);
            schema.join_referenced_tables(&mut line_totals);
            select.add_join(JoinKind::Left, line_totals.into_subquery(LINE_TOTALS), condition);
        }
        select
    }

    /// Makes each row a line, and applies the line-level filters.
    pub fn join_lines(&mut self, kind: JoinKind) -> Result<()> {
        self.context.schema.join_table(&mut self.select, kind, orders::ORDER_ID, Table::OrderItems);
        self.apply_filters(true)
    }

    /// Applies the order-level filters.
    pub fn apply_order_filters(&mut self) -> Result<()> {
        self.apply_filters(false)
    }

    /// Keeps the orders of which some line passes all the line-level filters.
    pub fn apply_line_filters(&mut self) -> Result<()> {
        let (schema, filters) = (self.context.schema, self.selection.filters);
        let filters = filters.iter().filter(|filter| filter.key.is_line_level()).collect_vec();
        if filters.is_empty() {
            return Ok(());
        }
        // An order with no lines may pass too.
        if filters.iter().copied().all(accepts_null) {
            return self.join_line_groups(JoinKind::Inner, &[], None).map(drop);
        }
        let ([order_key, line_key], mut lines) = (schema.build_order_keys(), schema.select_from(Table::OrderItems));
        lines.add_column(line_key);
        for filter in filters {
            lines.add_condition(self.build_filter(filter)?);
        }
        schema.join_referenced_tables(&mut lines);
        self.select.add_condition(order_key.test_in_subquery(lines));
        Ok(())
    }

    /// Gives each order a row for each group of the line-level `keys` that its matching lines are in, with the sum of
    /// `input` over those lines.
    pub fn join_line_groups(&mut self, kind: JoinKind, keys: &[KeyExpr], input: Option<&Expr>) -> Result<LineGroups> {
        let order_key = self.context.schema.build_stored(orders::ORDER_ID);
        let mut lines = Self::new(self.context, self.selection.clone(), keys);
        lines.time_predicate = self.time_predicate.clone();
        lines.join_lines(JoinKind::Left)?;
        let id = lines.select.add_group(order_key.clone()).to_expr(LINE_GROUPS);
        let keys = keys.iter().map(|&key| lines.add_key(key, true).to_expr(LINE_GROUPS)).collect();
        let sum = input.map_or(SqlExpr::Null, |input| lines.build_value(input).pass_to("SUM"));
        let sum = SqlExpr::coalesce([lines.select.add_column(sum).to_expr(LINE_GROUPS), 0.into()]);
        self.select.add_join(kind, lines.finish().into_subquery(LINE_GROUPS), id.clone().infix("=", order_key));
        Ok(LineGroups { keys, sum, exists: !id.test_null() })
    }

    /// Returns the predicate of `filter`. It lets an unknown spelling pass, which `add_unknown_spelling_flag` then reports.
    pub fn build_filter(&mut self, filter: &Filter) -> Result<SqlExpr> {
        let context = self.context;
        let FilterSql { predicate, unknown_spelling_flag } = match (filter.key, &filter.condition) {
            (KeyExpr::Label(source), _) => {
                context.build_column_filter(filter, source, &context.schema.list_label_columns(source))?
            }
            (KeyExpr::FirstOrderLabel(source), _) => {
                context.build_label_filter(filter, source, self.build_key(filter.key, false))?
            }
            (KeyExpr::RangeIndex, _) | (_, Condition::OnLabels(_)) => return Err(ToolError::new_internal()),
            (key, Condition::OnKeys(predicate)) => {
                return Ok(build_key_predicate(self.build_key(key, false), is_scaled(key), predicate));
            }
        };
        self.guards.push(unknown_spelling_flag);
        Ok(predicate)
    }

    /// Selects an aggregate that is not null if a row passed a filter only because its spelling is unknown.
    pub fn add_unknown_spelling_flag(&mut self) -> Field {
        self.select.add_column(SqlExpr::any(self.guards.clone()).then(1).pass_to("MAX"))
    }

    /// Groups by `key`. See `build_key`.
    pub fn add_key(&mut self, key: KeyExpr, is_canonical: bool) -> Field {
        let value = self.build_key(key, is_canonical);
        self.select.add_group(value)
    }

    /// Returns the value of `key`. If `is_canonical`, the known spellings of a label have one value, as an aggregate
    /// that cannot be rolled up requires. A range's index is null, as it is derived from the interval.
    pub fn build_key(&mut self, key: KeyExpr, is_canonical: bool) -> SqlExpr {
        let (context, schema) = (self.context, self.context.schema);
        match key {
            KeyExpr::RangeIndex => SqlExpr::Null,
            KeyExpr::Label(source) => match &schema.list_label_columns(source)[..] {
                columns if !is_canonical => context.build_spelling(columns),
                &[column] if source.collation == Collation::Exact => schema.build_label(column),
                columns => context.build_canonical_label(source, schema.build_first_label(columns)),
            },
            KeyExpr::FirstOrderLabel(source) => {
                let label = self.history.first_labels.iter().find(|(own, _)| *own == source);
                let label = label.map_or(SqlExpr::Null, |(_, label)| label.clone());
                if is_canonical { context.build_canonical_label(source, label) } else { label }
            }
            KeyExpr::Number(input) => self.build_value(input),
            KeyExpr::Band(input, width) => {
                // `MOD` is exact where a division is not, and has the sign of its first argument.
                let build_remainder = |value| SqlExpr::call("MOD", [value, build_number_literal(width)]);
                let value = self.build_value(input);
                let remainder = build_remainder(build_remainder(value.clone()).infix("+", build_number_literal(width)));
                value.infix("-", remainder)
            }
            KeyExpr::DatePart(part) => self.build_date_part(part),
            KeyExpr::OrderSequence => self.history.sequence_number.clone(),
            KeyExpr::CustomerType => {
                let is_guest = !schema.build_present_predicate(orders::CUSTOMER_ID);
                SqlExpr::case([(is_guest, 0.into()), (self.history.is_repeat.clone(), 2.into())], 1.into())
            }
            KeyExpr::Cohort => self.history.cohort.clone(),
            KeyExpr::MonthsSinceFirst => {
                schema.build_month_number(schema.build_time(orders::ORDERED_AT)).infix("-", self.history.cohort.clone())
            }
        }
    }

    /// Returns the value of `expr` in whole units, or null where an input is blank or invalid.
    pub fn build_value(&mut self, expr: &Expr) -> SqlExpr {
        let schema = self.context.schema;
        match *expr {
            Expr::Column(column) if !schema.columns.is_queryable(column) => SqlExpr::Null,
            Expr::Column(column) => schema.build_fixed(column),
            Expr::Constant(number) => build_number_literal(number),
            Expr::IsPresent(&Expr::Column(column)) if !column.is_numeric() => {
                SqlExpr::Boolean(schema.columns.is_queryable(column))
                    .and(schema.build_present_predicate(column))
                    .to_indicator()
            }
            Expr::IsPresent(operand) => (!self.build_value(operand).test_null()).to_indicator(),
            Expr::Coalesce(first, second) => SqlExpr::coalesce([first, second].map(|it| self.build_value(it))),
            Expr::Subtract(first, second) => self.build_value(first).infix("-", self.build_value(second)),
            Expr::Multiply(first, second) => {
                let [first, second] = [first, second].map(|it| self.build_value(it).cast(SqlType::Decimal));
                round_to_fixed(first.infix("*", second))
            }
            Expr::DaysBetween(start, end) => {
                let [start, end] = [start, end].map(|column| schema.build_time(column).cast(SqlType::Date));
                schema.dialect.build_day_difference(start, end)
            }
            Expr::DayNumber(column) => {
                let epoch = SqlExpr::TypedLiteral(SqlType::Date, Day::EPOCH.to_string());
                schema.dialect.build_day_difference(epoch, schema.build_time(column).cast(SqlType::Date))
            }
            Expr::SumOverLines(input) => {
                let sum = self.build_value(input).pass_to("SUM");
                SqlExpr::coalesce([self.add_line_total(sum), 0.into()])
            }
        }
    }

    /// Returns `build_value` for `SUM`, which widens an integer by itself and is faster with a narrow one.
    pub fn build_summand(&mut self, expr: &Expr) -> SqlExpr {
        let schema = self.context.schema;
        let is_bare_integer = |column: Column| {
            column != order_items::AMOUNT
                && schema.columns.is_queryable(column)
                && schema.get_type(column) == SqlType::Integer
        };
        match *expr {
            Expr::Column(column) if is_bare_integer(column) => schema.build_stored(column),
            _ => self.build_value(expr),
        }
    }

    /// Returns the value of an aggregate over all of the order's lines. It is null if there are none.
    pub fn add_line_total(&mut self, aggregate: SqlExpr) -> SqlExpr {
        self.line_totals.add_column(aggregate).to_expr(LINE_TOTALS)
    }

    /// Returns the number of `boundaries` that are not after the order's date.
    pub fn build_interval_index(&self, boundaries: &[LocalDateTime]) -> SqlExpr {
        let (schema, column) = (self.context.schema, self.selection.date_column);
        schema.build_interval_index(column, schema.build_sortable_time(column), boundaries)
    }

    /// Returns the predicate that the customer's first counted order lies between the same `boundaries` as the order.
    pub fn build_new_customer_predicate(&self, boundaries: &[LocalDateTime]) -> SqlExpr {
        let first_time = self.history.first_time.clone();
        let first_index = self.context.schema.build_interval_index(orders::ORDERED_AT, first_time, boundaries);
        first_index.infix("=", self.build_interval_index(boundaries))
    }

    /// Returns the predicate that the order has `OrderFlags::UNPRICED`. It is null rather than false for some orders.
    pub fn build_unpriced_predicate(&mut self) -> SqlExpr {
        if self.context.mode == PlanMode::Optimistic {
            return SqlExpr::FALSE;
        }
        let has_no_price = self.context.schema.build_unpriced_line_predicate().to_indicator().pass_to("MIN");
        self.add_line_total(has_no_price).infix("=", 1).and(self.context.get_classifier().build_open_predicate())
    }

    /// Returns the predicate that the order has no lines.
    pub fn build_lineless_predicate(&mut self) -> SqlExpr {
        self.add_line_total(SqlExpr::count_rows()).test_null()
    }

    /// Returns the predicate that `is_included` holds for the flags of an order that is not a test.
    pub fn build_flags_predicate(&mut self, is_included: &dyn Fn(OrderFlags) -> bool) -> SqlExpr {
        let classifier = self.context.get_classifier();
        let [plain, unpriced, lineless] =
            [OrderFlags::empty(), OrderFlags::UNPRICED, OrderFlags::NO_LINES].map(|extra| {
                classifier.build_predicate(&|class| {
                    let is_possible = extra != OrderFlags::UNPRICED || class.contains(StatusClass::OPEN);
                    is_included(OrderFlags::from_class(class) | if is_possible { extra } else { OrderFlags::empty() })
                })
            });
        let mut branches = Vec::new();
        if unpriced != plain {
            branches.push((self.build_unpriced_predicate(), unpriced));
        }
        if lineless != plain {
            branches.push((self.build_lineless_predicate(), lineless));
        }
        SqlExpr::case(branches, plain)
    }

    fn apply_filters(&mut self, is_line_level: bool) -> Result<()> {
        for filter in self.selection.filters.iter().filter(|filter| filter.key.is_line_level() == is_line_level) {
            let predicate = self.build_filter(filter)?;
            self.select.add_condition(predicate);
        }
        Ok(())
    }

    fn build_date_part(&self, part: DatePart) -> SqlExpr {
        let (schema, column) = (self.context.schema, self.selection.date_column);
        let (dialect, time) = (schema.dialect, schema.build_time(column));
        match part {
            DatePart::Weekday => dialect.build_weekday(time),
            DatePart::DayOfMonth => dialect.build_date_part("DAY", time),
            DatePart::Hour => {
                let build_match = |channel: Option<&str>| match channel {
                    Some(channel) => schema.build_id_predicate(orders::CHANNEL, &[channel]),
                    None => !schema.build_present_predicate(orders::CHANNEL),
                };
                let channels = self.context.statistics.iter_midnight_channels(column);
                let is_date_only = SqlExpr::any(channels.map(build_match))
                    .and(schema.build_midnight_predicate(column))
                    .or(schema.build_bare_date_predicate(column));
                SqlExpr::case([(is_date_only, SqlExpr::Null)], dialect.build_date_part("HOUR", time))
            }
        }
    }
}

/// Returns `predicate` as SQL on `value`. If `is_scaled`, the keys are in ten-thousandths.
pub fn build_key_predicate(value: SqlExpr, is_scaled: bool, predicate: &Predicate<GroupKey>) -> SqlExpr {
    let build_literal = |&key: &GroupKey| match is_scaled {
        true => build_number_literal(Fixed::from_scaled(key)),
        false => key.into(),
    };
    let build_match = |keys: &[GroupKey]| {
        let is_listed = value.clone().test_in(keys.iter().filter(|&&key| key != NULL_KEY).map(build_literal));
        is_listed.or(SqlExpr::Boolean(keys.contains(&NULL_KEY)).and(value.clone().test_null()))
    };
    match predicate {
        Predicate::In(keys) => build_match(keys),
        Predicate::NotIn(keys) => build_match(keys).test_not_true(),
        Predicate::Contains(_) => SqlExpr::FALSE,
        Predicate::AtLeast(bound) => value.infix(">=", build_literal(bound)),
        Predicate::AtMost(bound) => value.infix("<=", build_literal(bound)),
        Predicate::IsNull => value.test_null(),
        Predicate::NotNull => !value.test_null(),
    }
}
