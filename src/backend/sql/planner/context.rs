//! What planning depends on besides the queries, and the SQL for labels, which depends on the dictionaries.

use itertools::Itertools;

use crate::backend::sql::ast::{SqlExpr, SqlType};
use crate::backend::sql::dictionaries::Dictionaries;
use crate::backend::sql::schema::Schema;
use crate::backend::sql::statistics::Statistics;
use crate::backend::sql::statuses::StatusClassifier;
use crate::error::Result;
use crate::model::column::Column;
use crate::model::dimension::{Collation, LabelSource, STATUS};
use crate::query::filter::{Condition, Filter, NULL_KEY, Predicate};
use crate::types::dictionary::NONE;
use crate::types::statuses::Basis;
use crate::types::time_range::TimeRange;

/// How a statement deals with faults and unpriced orders.
#[derive(Clone, Copy, PartialEq)]
pub enum PlanMode {
    /// It assumes that there are none, and only detects whether that is wrong.
    Optimistic,
    /// It attributes them to orders, which takes a join to the totals of each order's lines.
    Exact,
}

/// The inputs of the planner.
#[derive(Clone, Copy)]
pub struct PlanContext<'a> {
    pub schema: &'a Schema,
    pub statistics: &'a Statistics,
    pub dictionaries: &'a Dictionaries,
    pub mode: PlanMode,
}

/// The orders that one SELECT reads.
#[derive(Clone)]
pub struct Selection<'a> {
    pub ranges: Vec<TimeRange>,
    pub date_column: Column,
    pub filters: &'a [Filter],
    pub basis: Basis,
}

/// A filter as SQL.
pub struct FilterSql {
    pub predicate: SqlExpr,
    /// It holds for a row that passed only because its spelling is unknown.
    pub unknown_spelling_flag: SqlExpr,
}

impl<'a> PlanContext<'a> {
    /// Returns the builder of predicates on the status.
    pub fn get_classifier(self) -> StatusClassifier<'a> {
        StatusClassifier { schema: self.schema, spellings: self.dictionaries.get(STATUS) }
    }

    /// Returns the spelling that `columns` give a row. A blank one may be left as it is.
    pub fn build_spelling(self, columns: &[Column]) -> SqlExpr {
        match *columns {
            [column] => self.schema.build_comparable(column),
            _ => self.schema.build_first_label(columns),
        }
    }

    /// Maps the known spellings of each group to one of them. `label` is text, and null where it is blank.
    pub fn build_canonical_label(self, source: LabelSource, label: SqlExpr) -> SqlExpr {
        if source.collation == Collation::Exact {
            return label;
        }
        let dictionary = self.dictionaries.get(source);
        let variants = (1..dictionary.count_codes()).filter(|&code| dictionary.get_group_code(code) != code);
        let variants_by_group = variants.into_group_map_by(|&code| dictionary.get_group_code(code));
        let build_branch = |(group, codes): (u32, Vec<u32>)| {
            let spellings = codes.into_iter().filter_map(|code| dictionary.get_spelling(code)).collect_vec();
            let canonical = dictionary.get_spelling(group).map_or(SqlExpr::Null, |it| SqlExpr::Parameter(it.into()));
            (self.schema.build_list_predicate(label.clone(), &spellings), canonical)
        };
        let branches = variants_by_group.into_iter().sorted().map(build_branch).collect_vec();
        SqlExpr::case(branches, label)
    }

    /// Compiles a filter on `source`, whose values are in `columns`.
    pub fn build_column_filter(self, filter: &Filter, source: LabelSource, columns: &[Column]) -> Result<FilterSql> {
        let &[column] = columns else {
            return self.build_label_filter(filter, source, self.schema.build_first_label(columns));
        };
        let is_present = self.schema.build_present_predicate(column);
        self.compile_filter(filter, source, is_present, &|values| self.schema.build_id_predicate(column, values))
    }

    /// Compiles a filter on `source`, whose value is the text `label`, or null where it is blank.
    pub fn build_label_filter(self, filter: &Filter, source: LabelSource, label: SqlExpr) -> Result<FilterSql> {
        let build_match = |values: &[_]| self.schema.build_list_predicate(label.clone().cast(SqlType::Text), values);
        self.compile_filter(filter, source, !label.clone().test_null(), &build_match)
    }

    fn compile_filter(
        self,
        filter: &Filter,
        source: LabelSource,
        is_present: SqlExpr,
        build_match: &dyn Fn(&[String]) -> SqlExpr,
    ) -> Result<FilterSql> {
        let dictionary = self.dictionaries.get(source);
        let matches = dictionary.match_labels(filter, &self.schema.shop)?;
        let match_spellings = |expected: bool| {
            let codes = (1..dictionary.count_codes()).filter(|&code| matches[code as usize] == expected);
            build_match(&codes.filter_map(|code| dictionary.get_spelling(code)).map(String::from).collect_vec())
        };
        let is_guarded = self.dictionaries.is_guarded(source);
        let is_negated = matches!(
            filter.condition,
            Condition::OnLabels(Predicate::NotIn(_) | Predicate::NotNull)
                | Condition::OnKeys(Predicate::NotIn(_) | Predicate::NotNull)
        );
        let passes = match is_guarded || is_negated {
            true => (!match_spellings(false)).and(is_present.clone()),
            false => match_spellings(true),
        };
        Ok(FilterSql {
            predicate: passes.clone().or(SqlExpr::Boolean(matches[NONE as usize]).and(!is_present)),
            unknown_spelling_flag: SqlExpr::all([
                if is_guarded { !match_spellings(true) } else { SqlExpr::FALSE },
                passes,
            ]),
        })
    }
}

/// Returns whether `filter` holds where its key is null.
pub fn accepts_null(filter: &Filter) -> bool {
    match &filter.condition {
        Condition::OnLabels(predicate) => matches!(predicate, Predicate::NotIn(_) | Predicate::IsNull),
        Condition::OnKeys(predicate) => predicate.matches_key(NULL_KEY),
    }
}
