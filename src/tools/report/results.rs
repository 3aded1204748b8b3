//! The result of one query for the period, joined by group to that for the comparison window.

use foldhash::HashMap;
use itertools::Itertools;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use crate::model::measure::Measure;
use crate::model::metric::Formula;
use crate::query::aggregate::{AggregateResult, GroupKeys};
use crate::types::money::Fixed;

/// The index of a group on a side that has no order for it.
const ABSENT: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Current,
    Previous,
}

/// Which figures of a comparison are meaningful. Each variant has fewer than the one before.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Eq, Ord)]
pub enum Comparability {
    #[default]
    Full,
    /// One side lies partly outside the data.
    NoPercentage,
    /// The two sides of a time row differ in length, or one starts before the data.
    NoChange,
    /// A time row has no counterpart, as 29 February has none.
    NoWindow,
}

/// The same measures on both sides. Without a comparison, the previous side has no groups.
#[derive(Default)]
pub struct ComparedResult {
    pub measures: Vec<Measure>,
    pub current: AggregateResult,
    pub previous: AggregateResult,
}

/// One group of a `ComparedResult`.
#[derive(Clone, Copy)]
pub struct Group {
    pub keys: GroupKeys,
    pub comparability: Comparability,
    /// For each side, whether it has no orders on days that the data misses, so that its figures are null and not 0.
    pub is_unknown: [bool; 2],
    /// Whether days that the data misses may have caused its change.
    pub has_unknown_change: bool,
    /// Its index in the result of each side.
    indexes: [u32; 2],
}

impl Group {
    /// Returns a group that has no order on either side.
    pub fn from_keys(keys: GroupKeys) -> Self {
        Self {
            keys,
            comparability: Comparability::Full,
            is_unknown: [false; 2],
            has_unknown_change: false,
            indexes: [ABSENT; 2],
        }
    }

    pub fn has_orders(&self, side: Side) -> bool {
        self.indexes[side as usize] != ABSENT
    }
}

impl ComparedResult {
    /// Iterates over every group that occurs on either side.
    pub fn iter_groups(&self) -> impl ExactSizeIterator<Item = Group> {
        let (mut previous_indexes, mut previous_only) = (Vec::new(), Vec::new());
        if !self.previous.keys.is_empty() {
            previous_indexes.resize(self.current.keys.len(), ABSENT);
            let current_indexes: HashMap<&GroupKeys, usize> = self.current.keys.iter().zip(0..).collect();
            for (index, keys) in (0..).zip(&self.previous.keys) {
                match current_indexes.get(keys) {
                    Some(&current_index) => previous_indexes[current_index] = index,
                    None => previous_only.push(Group { indexes: [ABSENT, index], ..Group::from_keys(*keys) }),
                }
            }
        }
        let current_keys = &self.current.keys[..];
        (0..current_keys.len() + previous_only.len()).map(move |index| match current_keys.get(index) {
            Some(&keys) => Group {
                indexes: [index as u32, previous_indexes.get(index).copied().unwrap_or(ABSENT)],
                ..Group::from_keys(keys)
            },
            None => previous_only[index - current_keys.len()],
        })
    }

    /// Returns the `count` groups with the highest current value of `formula` and any that tie with them, without building
    /// the others. Returns `None` unless `formula` is one measure, and those values are all positive.
    pub fn list_leading_groups(&self, formula: &Formula, count: usize) -> Option<Vec<Group>> {
        let measure = get_only_measure(formula)?;
        let values = self.current.values.get(self.measures.iter().position(|own| own == measure)?)?;
        let threshold = values.iter().copied().k_largest_relaxed(count.min(values.len())).next_back()?;
        if count >= values.len() || threshold <= Fixed::ZERO {
            return None;
        }
        let build_group =
            |index: usize| Group { indexes: [index as u32, ABSENT], ..Group::from_keys(self.current.keys[index]) };
        let leading = values.iter().positions(|&value| value >= threshold).map(build_group);
        let mut groups: HashMap<GroupKeys, Group> = leading.map(|group| (group.keys, group)).collect();
        for (index, keys) in (0..).zip(&self.previous.keys) {
            groups.entry(*keys).and_modify(|group| group.indexes[Side::Previous as usize] = index);
        }
        Some(groups.into_values().collect())
    }

    /// Returns the value of `formula`, whose measures must be among this result's.
    pub fn evaluate_formula(&self, formula: &Formula, group: &Group, side: Side) -> Option<Decimal> {
        formula.evaluate(&|measure| self.build_measure_reader(measure, side)(group))
    }

    /// Returns a function that gives the value of `formula` precisely enough to sort by. It is much faster than
    /// `evaluate_formula` for a single measure.
    pub fn build_score_reader<'a>(&'a self, formula: &'a Formula, side: Side) -> impl Fn(&Group) -> Option<f64> + 'a {
        let read_measure = get_only_measure(formula).map(|measure| self.build_measure_reader(measure, side));
        move |group| match &read_measure {
            Some(read_measure) => read_measure(group).map(|value| value.to_scaled() as f64),
            None => self.evaluate_formula(formula, group, side)?.to_f64(),
        }
    }

    /// Returns a function that gives the value of `measure` in a group.
    pub fn build_measure_reader<'a>(
        &'a self,
        measure: &Measure,
        side: Side,
    ) -> impl Fn(&Group) -> Option<Fixed> + use<'a> {
        let result = if side == Side::Current { &self.current } else { &self.previous };
        let index = self.measures.iter().position(|own| own == measure).expect("the query has the measure");
        let (values, empty_value) =
            (result.values.get(index).map_or(&[][..], Vec::as_slice), AggregateResult::get_empty_value(measure));
        move |group| {
            Some(*values.get(group.indexes[side as usize] as usize).unwrap_or(&empty_value))
                .filter(|&value| value != Fixed::NULL)
        }
    }
}

/// Returns the measure whose value `formula` has wherever it is not null.
fn get_only_measure(formula: &Formula) -> Option<&Measure> {
    match formula {
        Formula::Measure(measure) | Formula::NullIfAny(Formula::Measure(measure), _) => Some(measure),
        _ => None,
    }
}

/// The result of a query without dimensions.
pub struct Totals {
    pub result: ComparedResult,
    pub group: Group,
}

impl Totals {
    pub fn new(result: ComparedResult) -> Self {
        let group = result.iter_groups().next().unwrap_or(Group::from_keys([0; 2]));
        Self { result, group }
    }

    /// Returns the value of a measure that is never null.
    pub fn get_value(&self, measure: &Measure, side: Side) -> Fixed {
        self.result.build_measure_reader(measure, side)(&self.group).unwrap_or_default()
    }

    pub fn get_count(&self, measure: &Measure, side: Side) -> i64 {
        self.get_value(measure, side).to_integer().unwrap_or_default()
    }
}
