//! Evaluates dimensions into columns of small codes.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::history::NO_ORDER;
use super::store::{ColumnStore, KeyColumn, KeyDecoder};
use crate::model::column::Column;
use crate::model::dimension::{DatePart, KeyExpr, LabelSource};
use crate::query::filter::{GroupKey, NULL_KEY};
use crate::query::labels::LabelDictionary;
use crate::types::calendar::{CalendarUnit, Day};
use crate::types::dictionary::NONE;
use crate::types::statuses::Basis;
use crate::types::table::Table;

impl ColumnStore {
    /// Returns the column of `key`, which is not `RangeIndex`.
    pub(super) fn get_key_column(&self, key: KeyExpr, basis: Basis, date_column: Column) -> Arc<KeyColumn> {
        let compute = || Arc::new(self.compute_key_column(key, basis, date_column));
        match key {
            // Each call can bring a new width, so caching bands would take memory without bound.
            KeyExpr::Band(..) => compute(),
            _ => self.derived_keys.get_or_compute(
                (key, key.needs_history().then_some(basis), key.is_temporal().then_some(date_column)),
                compute,
            ),
        }
    }

    /// Returns the column of a label, whose codes are group codes.
    pub(super) fn get_label_column(&self, source: LabelSource) -> Arc<KeyColumn> {
        self.derived_keys
            .get_or_compute((KeyExpr::Label(source), None, None), || Arc::new(self.compute_label_column(source)))
    }

    fn compute_key_column(&self, key: KeyExpr, basis: Basis, date_column: Column) -> KeyColumn {
        let is_line_level = key.is_line_level();
        let rows = 0..self.count_rows(is_line_level);
        let customers = || {
            self.get_foreign_key(Table::Customers)
                .map_or_else(|| Arc::new(vec![NONE; rows.len()]), |ids| ids.codes.clone())
        };
        let get_month = |order: usize| {
            Some(self.ordered_at.days[order])
                .filter(|&day| day != Day::UNKNOWN)
                .map(|day| CalendarUnit::Month.get_bucket_index(day))
        };
        let list_cohorts = || {
            self.get_first_orders(basis)
                .iter()
                .map(|&order| (order != NO_ORDER).then(|| get_month(order as usize))?)
                .collect_vec()
        };
        match key {
            KeyExpr::RangeIndex => encode_keys(false, rows.map(|_| Some(0))),
            KeyExpr::Label(source) => self.compute_label_column(source),
            KeyExpr::Number(input) | KeyExpr::Band(input, _) => {
                let numbers = self.get_numbers(input, is_line_level);
                let width = if let KeyExpr::Band(_, width) = key { width.to_scaled() } else { 1 };
                encode_keys(
                    is_line_level,
                    rows.map(|row| numbers.get(row).map(|number| number.to_scaled().div_euclid(width) * width)),
                )
            }
            KeyExpr::DatePart(part) => {
                let get_part = |row: usize| {
                    let times = self.get_times(date_column).filter(|times| times.days[row] != Day::UNKNOWN)?;
                    match part {
                        DatePart::Weekday => Some(times.days[row].get_weekday().into()),
                        DatePart::Hour => (!times.is_date_only[row]).then(|| (times.seconds[row] / 3600).into()),
                        DatePart::DayOfMonth => Some(times.days[row].to_date().day().into()),
                    }
                };
                encode_keys(false, rows.map(get_part))
            }
            KeyExpr::OrderSequence => encode_keys(
                false,
                self.compute_sequence_numbers(basis).into_iter().map(|number| (number > 0).then_some(number.into())),
            ),
            KeyExpr::CustomerType => encode_keys(
                false,
                self.compute_sequence_numbers(basis).into_iter().map(|number| Some(number.min(2).into())),
            ),
            KeyExpr::Cohort => {
                let KeyColumn { inputs: codes, decoder, .. } =
                    encode_keys(false, list_cohorts().into_iter().map(|month| month.map(GroupKey::from)));
                KeyColumn {
                    is_line_level,
                    inputs: customers(),
                    code_of_input: Some(Arc::unwrap_or_clone(codes)),
                    decoder,
                }
            }
            KeyExpr::MonthsSinceFirst => {
                let (cohorts, customers) = (list_cohorts(), customers());
                encode_keys(
                    false,
                    rows.map(|order| Some((get_month(order)? - cohorts[customers[order] as usize]?).into())),
                )
            }
            KeyExpr::FirstOrderLabel(source) => {
                let labels = self.get_label_column(source);
                let get_code = |&order: &u32| if order == NO_ORDER { NONE } else { labels.get_code(order as usize) };
                let code_of_input = Some(self.get_first_orders(basis).iter().map(get_code).collect());
                KeyColumn { is_line_level, inputs: customers(), code_of_input, decoder: labels.decoder.clone() }
            }
        }
    }

    fn compute_label_column(&self, source: LabelSource) -> KeyColumn {
        let is_line_level = KeyExpr::Label(source).is_line_level();
        let mut columns = source.columns.iter().filter_map(|&column| self.build_stored_labels(column)).collect_vec();
        if let [_] = columns[..] {
            return columns.remove(0);
        }
        // The columns have dictionaries of their own, so their labels are merged into a new one.
        let (mut dictionary, mut codes) =
            (LabelDictionary::new(source.collation), vec![NONE; self.count_rows(is_line_level)]);
        for column in &columns {
            let KeyDecoder::Labels(own) = &column.decoder else { continue };
            let mut intern = |code| {
                let merged = dictionary.intern(own.get_spelling(code).as_deref().map(str::as_bytes));
                dictionary.get_group_code(merged)
            };
            let merged_codes = (0..own.count_codes()).map(&mut intern).collect_vec();
            for (row, code) in codes.iter_mut().enumerate().filter(|(_, code)| **code == NONE) {
                *code = merged_codes[column.get_code(row) as usize];
            }
        }
        KeyColumn {
            is_line_level,
            inputs: Arc::new(codes),
            code_of_input: None,
            decoder: KeyDecoder::Labels(Arc::new(dictionary)),
        }
    }

    fn build_stored_labels(&self, column: Column) -> Option<KeyColumn> {
        let labels = self.get_labels(column)?;
        let get_group_code = |code| labels.dictionary.get_group_code(code);
        let all_codes = 0..labels.dictionary.count_codes();
        let (inputs, code_of_input) = match self.get_foreign_key(column.table) {
            Some(ids) => (ids.codes.clone(), Some(labels.codes.iter().copied().map(get_group_code).collect())),
            None if all_codes.clone().all(|code| get_group_code(code) == code) => (labels.codes.clone(), None),
            None => (labels.codes.clone(), Some(all_codes.map(get_group_code).collect())),
        };
        Some(KeyColumn {
            is_line_level: column.is_line_level(),
            inputs,
            code_of_input,
            decoder: KeyDecoder::Labels(labels.dictionary.clone()),
        })
    }
}

fn encode_keys(is_line_level: bool, keys: impl Iterator<Item = Option<GroupKey>>) -> KeyColumn {
    let (mut codes_by_key, mut distinct_keys) = (HashMap::default(), Vec::new());
    let encode = |key: Option<GroupKey>| {
        *codes_by_key.entry(key.unwrap_or(NULL_KEY)).or_insert_with_key(|&key| {
            distinct_keys.push(key);
            distinct_keys.len() as u32 - 1
        })
    };
    let inputs = Arc::new(keys.map(encode).collect());
    KeyColumn { is_line_level, inputs, code_of_input: None, decoder: KeyDecoder::Keys(distinct_keys) }
}
