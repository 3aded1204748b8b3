//! A layout resolved against one table's header.

use std::borrow::Cow;

use anyhow::{Result, bail};
use csv::StringRecord;
use itertools::Itertools;
use strum::{EnumCount, VariantArray};

use super::definition::{Alternatives, Condition, Layout, LineKind, Status};
use super::field::Field;
use super::header::{Header, get_cell};
use crate::import::values::{expand_exact_exponent, strip_zero_decimals};
use crate::types::text::{fold_label, format_list, quote_text};

/// Separates the values of a field that has several in one row. Amounts are added up.
pub const VALUE_SEPARATOR: char = '\u{1f}';
/// In a header, it stands for 1, 2, 3 and so on where one row holds several lines.
const LINE_NUMBER_PLACEHOLDER: &str = "{n}";

/// Reads fields, statuses and line kinds from the rows of one table.
pub struct Columns {
    pub layout: Layout,
    pub header: Header,
    /// For each line that a row can hold and each field, its sources in order of preference.
    sources: Vec<[Vec<Source>; Field::COUNT]>,
    status_rules: Vec<(Status, Vec<CellTest>)>,
    line_rules: Vec<(LineKind, Vec<CellTest>)>,
}

enum Source {
    Cell(usize),
    /// `date + time`, with the separator to put between them.
    Joined(Vec<usize>, char),
    /// `cell > key`, in a cell such as `name:Tea|quantity:2`.
    Packed(usize, String),
    /// `cell >> key`, in a cell that has several such records separated by semicolons.
    PackedList(usize, String),
}

struct CellTest {
    index: usize,
    patterns: Vec<String>,
}

impl Layout {
    /// Returns whether `header` has a column for `field`.
    pub fn has_source(&self, header: &Header, field: Field) -> bool {
        !self.list_sources(header, field, 1).is_empty()
    }

    /// Returns whether `header` is that of this layout's export.
    pub fn recognizes(&self, header: &Header) -> bool {
        self.recognised_by.iter().all(|name| header.find_column(name).is_some())
            && [Field::OrderId, Field::OrderedAt].iter().all(|&field| self.has_source(header, field))
    }

    fn list_sources(&self, header: &Header, field: Field, line_number: usize) -> Vec<Source> {
        let names = self.columns.get(&field).into_iter().flat_map(|names| names.as_slice());
        let names = names.filter(|name| line_number == 1 || name.contains(LINE_NUMBER_PLACEHOLDER));
        names
            .filter_map(|name| {
                Source::resolve(header, field, &name.replace(LINE_NUMBER_PLACEHOLDER, &line_number.to_string()))
            })
            .collect()
    }
}

impl Columns {
    /// Fails if `header` lacks a column without which the figures would be wrong.
    pub fn new(layout: Layout, header: Header) -> Result<Self> {
        let resolve_line =
            |number| std::array::from_fn(|index| layout.list_sources(&header, Field::VARIANTS[index], number));
        let has_line = |sources: &[Vec<Source>; Field::COUNT]| !sources[Field::Quantity as usize].is_empty();
        let sources = [resolve_line(1)].into_iter().chain((2..).map(resolve_line).take_while(has_line)).collect_vec();
        let has = |field: Field| !sources[0][field as usize].is_empty();
        let is_required = |field: Field| match field {
            Field::UnitPrice => !has(Field::Amount),
            Field::ProductId => !has(Field::Sku),
            Field::Discount => !has(Field::GrossDiscount),
            Field::Total => has(Field::Tax),
            _ => field.is_essential(),
        };
        let format_missing = |(field, names): (&Field, &Alternatives)| {
            format!("{} (for {field})", names.as_slice().iter().take(3).map(|name| quote_text(name)).join(" or "))
        };
        let mut missing = layout
            .columns
            .iter()
            .filter(|&(&field, _)| !has(field) && is_required(field))
            .map(format_missing)
            .collect_vec();
        let mut resolve_rule = |condition: &Condition, is_optional: bool| {
            let absent = condition.keys().filter(|name| !is_optional && header.find_column(name).is_none());
            missing.extend(absent.map(|name| quote_text(name)));
            let tests = condition.iter().map(|(name, values)| {
                Some(CellTest {
                    index: header.find_column(name)?,
                    patterns: values.as_slice().iter().map(|value| fold_label(value)).collect(),
                })
            });
            tests.collect::<Option<Vec<_>>>()
        };
        let status_rules =
            layout.statuses.iter().filter_map(|rule| Some((rule.status, resolve_rule(&rule.when, false)?))).collect();
        let line_rules = layout
            .lines
            .iter()
            .filter_map(|rule| Some((rule.kind, resolve_rule(&rule.when, rule.optional)?)))
            .collect();
        if !missing.is_empty() {
            bail!(
                "the {} layout needs columns that the header lacks: {}. Export again with them, or name others with --column FIELD=HEADER",
                layout.name,
                format_list(missing.iter().unique())
            );
        }
        Ok(Self { layout, header, sources, status_rules, line_rules })
    }

    pub fn count_lines_per_row(&self) -> usize {
        self.sources.len()
    }

    #[inline]
    pub fn has(&self, field: Field) -> bool {
        !self.sources[0][field as usize].is_empty()
    }

    /// Returns those of `fields` that the table has.
    pub fn filter_present(&self, fields: &[Field]) -> Vec<Field> {
        fields.iter().copied().filter(|&field| self.has(field)).collect()
    }

    /// Returns whether an amount or a quantity is read from the column at `index`.
    pub fn is_number_column(&self, index: usize) -> bool {
        let fields = Field::ORDER_AMOUNTS.iter().chain(Field::LINE_NUMBERS);
        let mut sources =
            self.sources.iter().cartesian_product(fields).flat_map(|(line, &field)| &line[field as usize]);
        sources.any(|source| source.get_first_index() == index)
    }

    /// Returns whether `row` repeats the header, as it does where two exports were pasted together.
    pub fn is_header(&self, row: &StringRecord) -> bool {
        let mut indexes = self.sources[0][Field::OrderedAt as usize].iter().map(Source::get_first_index);
        indexes.any(|index| get_cell(row, index) == self.header.names[index])
    }

    /// Returns the first of the field's columns that is not blank. `line` is 0 for a field of the order.
    #[inline]
    pub fn get_text<'r>(&self, row: &'r StringRecord, line: usize, field: Field) -> Cow<'r, str> {
        match &self.sources[line][field as usize][..] {
            [] => Cow::Borrowed(""),
            &[Source::Cell(index)] => get_cell(row, index).into(),
            sources => read_first_value(sources, row),
        }
    }

    /// Returns the quoted header of the column that `get_text` takes, for a message.
    pub fn format_column_name(&self, row: Option<&StringRecord>, line: usize, field: Field) -> String {
        let sources = &self.sources[line][field as usize];
        let used =
            sources.iter().find(|source| row.is_some_and(|row| !source.read_value(row).is_empty())).or(sources.first());
        used.map_or_else(|| field.to_string(), |source| quote_text(&self.header.names[source.get_first_index()]))
    }

    /// Returns `None` if the row has no status. The error is the index of a cell whose value no rule names.
    pub fn classify_status(&self, row: &StringRecord) -> Result<Option<Status>, usize> {
        if self.status_rules.is_empty() {
            return Ok(Some(Status::Completed));
        }
        if let Some(status) = find_first_match(&self.status_rules, row) {
            return Ok(Some(status));
        }
        let tests = || self.status_rules.iter().flat_map(|(_, tests)| tests);
        // A column that only marks rows to ignore, such as Amazon's sales channel, does not name a status.
        let status_tests =
            self.status_rules.iter().filter(|(status, _)| *status != Status::Ignored).flat_map(|(_, tests)| tests);
        let filled = status_tests.map(|test| test.index).filter(|&index| !get_cell(row, index).is_empty());
        filled
            .min_by_key(|&index| tests().any(|test| test.index == index && test.matches_row(row)))
            .map_or(Ok(None), Err)
    }

    pub fn classify_line(&self, row: &StringRecord) -> LineKind {
        find_first_match(&self.line_rules, row).unwrap_or(LineKind::Product)
    }

    /// Returns whether a rule that applies to this table gives `kind`.
    pub fn has_line_rule(&self, kind: LineKind) -> bool {
        self.line_rules.iter().any(|(own, _)| *own == kind)
    }

    /// Returns whether a rule of the layout gives `status`.
    pub fn can_express(&self, status: Status) -> bool {
        self.status_rules.iter().any(|(own, _)| *own == status)
    }
}

fn read_first_value<'r>(sources: &[Source], row: &'r StringRecord) -> Cow<'r, str> {
    sources.iter().map(|source| source.read_value(row)).find(|text| !text.is_empty()).unwrap_or_default()
}

fn join_values<'r>(values: impl Iterator<Item = &'r str>, separator: char) -> Cow<'r, str> {
    values.collect_vec().join(separator.encode_utf8(&mut [0; 4])).into()
}

fn find_first_match<T: Copy>(rules: &[(T, Vec<CellTest>)], row: &StringRecord) -> Option<T> {
    rules.iter().find(|(_, tests)| tests.iter().all(|test| test.matches_row(row))).map(|rule| rule.0)
}

impl CellTest {
    /// A pattern that ends in `*` matches a prefix, and one between two matches any part. Neither matches a blank.
    fn matches_row(&self, row: &StringRecord) -> bool {
        let value = get_cell(row, self.index);
        let value = match expand_exact_exponent(value) {
            Some(digits) => digits.into(),
            None if value.is_ascii() => Cow::from(value),
            None => fold_label(value).into(),
        };
        let value = strip_zero_decimals(&value);
        self.patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
            Some(part) if let Some(part) = part.strip_prefix('*') => {
                !value.is_empty() && value.to_ascii_lowercase().contains(part)
            }
            Some(prefix) => {
                !value.is_empty() && value.get(..prefix.len()).is_some_and(|own| own.eq_ignore_ascii_case(prefix))
            }
            None => value.eq_ignore_ascii_case(pattern),
        })
    }
}

impl Source {
    fn resolve(header: &Header, field: Field, name: &str) -> Option<Self> {
        if let Some(index) = header.find_column(name) {
            Some(Self::Cell(index))
        } else if let Some((cell, key)) = name.split_once(" >> ") {
            Some(Self::PackedList(header.find_column(cell)?, format!("{key}:")))
        } else if let Some((cell, key)) = name.split_once(" > ") {
            Some(Self::Packed(header.find_column(cell)?, format!("{key}:")))
        } else {
            let separator = if Field::ORDER_AMOUNTS.contains(&field) { VALUE_SEPARATOR } else { ' ' };
            Some(Self::Joined(
                name.split(" + ").map(|part| header.find_column(part)).collect::<Option<_>>()?,
                separator,
            ))
        }
    }

    #[inline]
    fn read_value<'r>(&self, row: &'r StringRecord) -> Cow<'r, str> {
        match self {
            Self::Cell(index) => get_cell(row, *index).into(),
            Self::Joined(indexes, separator) => join_values(
                indexes.iter().map(|&index| get_cell(row, index)).filter(|text| !text.is_empty()),
                *separator,
            ),
            // The search runs from the end, because the name comes first and can hold anything.
            Self::Packed(index, key) => get_cell(row, *index)
                .rsplit('|')
                .find_map(|part| part.strip_prefix(key.as_str()))
                .unwrap_or_default()
                .trim()
                .into(),
            Self::PackedList(index, key) => {
                let parts = get_cell(row, *index).split(['|', ';']);
                join_values(
                    parts.filter_map(|part| part.trim().strip_prefix(key.as_str())).map(str::trim),
                    VALUE_SEPARATOR,
                )
            }
        }
    }

    fn get_first_index(&self) -> usize {
        match self {
            Self::Cell(index) | Self::Packed(index, _) | Self::PackedList(index, _) => *index,
            Self::Joined(indexes, _) => indexes[0],
        }
    }
}
