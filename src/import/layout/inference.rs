//! Builds a layout for a table of order lines from its header and a sample of its rows.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Result, bail};
use csv::StringRecord;
use itertools::Itertools;
use strum::VariantArray;

use super::definition::{Alternatives, Layout, StatusRule};
use super::field::Field;
use super::header::{Header, get_cell};
use super::reconciliation::reconcile_amounts;
use super::synonyms::{SYNONYMS, parse_tax_label};
use crate::types::text::{find_nearest_name, fold_label, format_list, quote_text};

/// The channel of a table that has no layout, unless the operator names one.
const DEFAULT_CHANNEL: &str = "shop";

/// A numeric column whose header ends so holds ids or dates.
const NON_MONEY_SUFFIXES: [&str; 8] = ["id", "no", "number", "code", "item", "date", "番号", "日"];

/// For each field, the index of its column.
pub type ColumnMap = BTreeMap<Field, usize>;

/// The value of a `--column FIELD=HEADER` option. An empty header means that no column feeds the field.
#[derive(Clone)]
pub struct ColumnOverride {
    pub field: Field,
    pub header: String,
}

impl FromStr for ColumnOverride {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, header) = text.split_once('=').ok_or("write it as FIELD=HEADER, such as amount=\"Line total\"")?;
        let field = name.trim().to_ascii_lowercase().parse().map_err(|_| {
            let names = Field::VARIANTS.iter().map(Field::to_string).collect_vec();
            let nearest = find_nearest_name(name, names.iter().map(String::as_str)).unwrap_or_default();
            format!("there is no field {name:?}; the nearest is {nearest}. The fields are: {}", format_list(&names))
        })?;
        Ok(Self { field, header: header.trim().to_owned() })
    }
}

impl Layout {
    /// Makes each of `overrides` replace the layout's own column for its field.
    pub fn apply_overrides(&mut self, overrides: &[ColumnOverride]) {
        for ColumnOverride { field, header } in overrides {
            match header.is_empty() {
                true => self.columns.remove(field),
                false => self.columns.insert(*field, Alternatives::One(header.clone())),
            };
        }
    }
}

/// Returns the best column of `header` for each field, by `overrides` and then by the synonyms.
pub fn map_columns(header: &Header, overrides: &[ColumnOverride]) -> ColumnMap {
    let find_column = |name: &str| header.find_column(name).or_else(|| header.find_column(name.split(" + ").next()?));
    let named: ColumnMap = overrides.iter().filter_map(|it| Some((it.field, find_column(&it.header)?))).collect();
    let recognized =
        header.keys().iter().enumerate().filter_map(|(index, key)| Some((SYNONYMS.find_field(key)?, index)));
    let is_overridden = |field, index| overrides.iter().any(|it| it.field == field) || named.values().contains(&index);
    let best = recognized
        .sorted()
        .filter(|&((field, _), index)| !is_overridden(field, index))
        .unique_by(|((field, _), _)| *field as usize);
    best.map(|((field, _), index)| (field, index)).chain(named.clone()).collect()
}

/// Returns the layout that reads the columns of `map`. Fails if the table lacks an essential column, or if two readings
/// of `sample` would give different totals.
pub fn infer_layout(
    header: &Header,
    mut map: ColumnMap,
    overrides: &[ColumnOverride],
    sample: &[StringRecord],
) -> Result<Layout> {
    check_essential_columns(header, &map, sample)?;
    let fixed_fields = overrides.iter().map(|it| it.field).collect_vec();
    reconcile_amounts(header, &mut map, &fixed_fields, sample)?;
    // A column named `State` holds either regions or statuses.
    if let Some(&index) = map.get(&Field::Prefecture)
        && !fixed_fields.iter().any(|field| [Field::Prefecture, Field::Status].contains(field))
        && has_status_word(sample, index)
    {
        map.remove(&Field::Prefecture);
        map.entry(Field::Status).or_insert(index);
    }
    if map.contains_key(&Field::CustomerId) {
        map.remove(&Field::Customer).map(|index| *map.entry(Field::Name).or_insert(index));
    }
    let get_name = |index: usize| header.names[index].clone();
    let mut columns: BTreeMap<_, _> =
        map.iter().map(|(&field, &index)| (field, Alternatives::One(get_name(index)))).collect();
    let product_names = [Field::ProductId, Field::ProductName]
        .iter()
        .filter_map(|field| map.get(field).copied().map(get_name))
        .collect_vec();
    if !product_names.is_empty() {
        columns.insert(Field::ProductId, Alternatives::Several(product_names));
    }
    let date_index = map[&Field::OrderedAt];
    let has_time = |index: usize| sample.iter().any(|row| get_cell(row, index).contains([':', '：', '時']));
    if let Some(time_index) =
        SYNONYMS.find_time_of_day(header).filter(|&index| has_time(index) && !has_time(date_index))
    {
        columns.insert(
            Field::OrderedAt,
            Alternatives::One(format!("{} + {}", get_name(date_index), get_name(time_index))),
        );
    }
    let status_rules =
        map.get(&Field::Status).into_iter().cartesian_product(&SYNONYMS.statuses).map(|(&index, (&status, words))| {
            StatusRule { status, when: [(get_name(index), Alternatives::Several(words.clone()))].into() }
        });
    let mut layout = Layout {
        name: "inferred".to_owned(),
        channel: Some(DEFAULT_CHANNEL.to_owned()),
        statuses: status_rules.collect(),
        columns,
        ..Layout::default()
    };
    // After `--column amount=`, a column such as `Total` may have become the amount.
    let is_refilled =
        |it: &&ColumnOverride| it.field == Field::Amount && it.header.is_empty() && map.contains_key(&it.field);
    layout.apply_overrides(&overrides.iter().filter(|it| !is_refilled(it)).cloned().collect_vec());
    Ok(layout)
}

impl Layout {
    /// Returns which header feeds each field, as `--column` would name it.
    pub fn format_columns(&self) -> String {
        self.columns
            .iter()
            .filter_map(|(field, names)| Some(format!("{field}={}", quote_text(names.as_slice().first()?))))
            .join(", ")
    }

    /// Returns a message for each thing that the table holds or lacks and that could change its figures.
    pub fn list_caveats(&self, header: &Header, sample: &[StringRecord]) -> Vec<String> {
        let find_column = |names: &Alternatives| header.find_column(names.as_slice().first()?);
        let used = self.columns.values().filter_map(find_column).collect_vec();
        let format_unused = |words: &[String], is_numeric: bool| {
            let has_word = |key: &String| {
                words.iter().any(|word| key.contains(word))
                    && !NON_MONEY_SUFFIXES.iter().any(|suffix| is_numeric && key.ends_with(suffix))
            };
            let indexes = header.keys().iter().positions(has_word).filter(|index| !used.contains(index));
            let indexes = indexes.filter(|&index| is_numeric_column(sample, index) == is_numeric);
            let names = indexes.map(|index| quote_text(&header.names[index])).collect_vec();
            (!names.is_empty()).then(|| format_list(names))
        };
        let value_index =
            [Field::Amount, Field::UnitPrice].iter().find_map(|field| find_column(self.columns.get(field)?));
        let has_tax =
            [Field::LineTax, Field::Tax, Field::TaxPercent].iter().any(|field| self.columns.contains_key(field));
        let untaxed_index =
            value_index.filter(|&index| !has_tax && parse_tax_label(&header.keys()[index]) == Some(false));
        let messages = [
            format_unused(&SYNONYMS.money_words, true).map(|names| format!("columns that may hold money and were not used: {names}")),
            format_unused(&SYNONYMS.channel_words, false).map(|names| {
                format!("columns that may name a channel and were not used: {names}; a file's orders have one channel, which --channel names")
            }),
            untaxed_index.map(|index| {
                format!("column {} excludes tax and no column states the tax, so revenue excludes it too", quote_text(&header.names[index]))
            }),
        ];
        messages.into_iter().flatten().collect()
    }
}

fn has_status_word(sample: &[StringRecord], index: usize) -> bool {
    let cells: Vec<String> = sample.iter().map(|row| fold_label(get_cell(row, index))).unique().collect();
    SYNONYMS.statuses.values().flatten().any(|word| !word.is_empty() && cells.contains(&fold_label(word)))
}

/// Returns whether most of the filled cells at `index` are numbers or dates.
fn is_numeric_column(sample: &[StringRecord], index: usize) -> bool {
    let cells = sample.iter().map(|row| get_cell(row, index)).filter(|cell| !cell.is_empty());
    let counts = cells.counts_by(is_mostly_digits);
    counts.get(&true) > counts.get(&false)
}

fn is_mostly_digits(text: &str) -> bool {
    text.matches(char::is_numeric).count() > text.matches(char::is_alphabetic).count()
}

/// The message names only columns of numbers or dates, because a row of data with names may have been taken for `header`.
fn check_essential_columns(header: &Header, map: &ColumnMap, sample: &[StringRecord]) -> Result<()> {
    let essential = [&[Field::OrderedAt][..], &[Field::UnitPrice, Field::Amount, Field::Charged]];
    let missing = essential.iter().filter(|any_of| !any_of.iter().any(|field| map.contains_key(field)));
    let missing = missing.map(|any_of| any_of.iter().take(2).join(" or ")).join(", nor for ");
    if !missing.is_empty() {
        let candidates =
            header.names.iter().enumerate().filter(|&(index, name)| {
                !name.is_empty() && !is_mostly_digits(name) && is_numeric_column(sample, index)
            });
        bail!(
            "no column was recognised for {missing}. Name it with --column FIELD=HEADER, or give the file that has it in the same run. \
             The columns of numbers or dates are: {}",
            format_list(candidates.map(|(_, name)| quote_text(name)))
        );
    }
    Ok(())
}
