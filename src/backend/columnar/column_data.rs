//! The values of one column, parsed by its type.

use std::sync::Arc;

use crate::config::ShopConfig;
use crate::model::cell::{Cell, InvalidValue, compute_line_amount};
use crate::model::column::{Column, DataType, customers, orders};
use crate::model::dimension::Collation;
use crate::query::labels::LabelDictionary;
use crate::types::calendar::{Day, LocalDateTime};
use crate::types::dictionary::NONE;
use crate::types::money::Fixed;

/// Numbers, with nulls stored as zeros so that a sum needs no branch.
#[derive(Default)]
pub struct NumberColumn {
    pub values: Vec<Fixed>,
    /// It is shorter than `values` if the last of them are not null.
    is_null: Vec<bool>,
    /// Each row whose stored number `values` cannot hold exactly, with that number, or `None` if it is unreadable.
    pub exceptions: Vec<(u32, Option<f64>)>,
    /// Whether a whole number was stored as a float, which SQL divides differently from an integer.
    pub has_whole_floats: bool,
}

/// Times in the shop's zone. A null has `Day::UNKNOWN`, which is before every range.
#[derive(Default)]
pub struct TimeColumn {
    pub days: Vec<Day>,
    pub seconds: Vec<u32>,
    pub is_date_only: Vec<bool>,
    /// The rows whose value is unreadable.
    pub invalid_rows: Vec<u32>,
}

/// Spelling codes and the dictionary that decodes them.
#[derive(Clone)]
pub struct LabelColumn {
    pub codes: Arc<Vec<u32>>,
    pub dictionary: Arc<LabelDictionary>,
    /// Whether any label was stored as a number.
    pub has_numbers: bool,
}

/// A column that is being loaded.
pub enum ColumnBuilder {
    Labels { codes: Vec<u32>, dictionary: Box<LabelDictionary>, has_numbers: bool },
    Numbers(NumberColumn),
    Times(TimeColumn),
}

/// A loaded column.
pub enum ColumnData {
    Labels(LabelColumn),
    Numbers(Arc<NumberColumn>),
    Times(Arc<TimeColumn>),
}

impl NumberColumn {
    #[inline]
    pub fn push(&mut self, value: Option<Fixed>) {
        if value.is_none() {
            self.is_null.resize(self.values.len(), false);
            self.is_null.push(true);
        }
        self.values.push(value.unwrap_or_default());
    }

    /// Appends the result of parsing `cell`. An unreadable value is null.
    #[inline]
    fn push_parsed<E>(&mut self, cell: Cell, parsed: Result<Option<Fixed>, E>) -> Result<(), E> {
        let row = self.values.len() as u32;
        match (cell, &parsed) {
            (_, Err(_)) => self.exceptions.push((row, None)),
            (Cell::Real(stored), Ok(Some(rounded))) if rounded.to_f64() != stored => {
                self.exceptions.push((row, Some(stored)))
            }
            _ => self.has_whole_floats |= is_whole_float(cell),
        }
        self.push(parsed.as_ref().ok().copied().flatten());
        parsed.map(drop)
    }

    /// Appends a line's value, as `compute_line_amount` gives it, and returns it.
    #[inline]
    pub fn push_line_amount(
        &mut self,
        [quantity, price, amount]: [Cell; 3],
        shop: &ShopConfig,
    ) -> Result<Fixed, Column> {
        let value = compute_line_amount(quantity, price, amount, shop.currency);
        self.has_whole_floats |= amount.is_blank() && (is_whole_float(quantity) || is_whole_float(price));
        self.push_parsed(amount, value.map(Some)).and(value)
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<Fixed> {
        (self.is_null.get(row) != Some(&true)).then(|| self.values[row])
    }
}

impl FromIterator<Option<Fixed>> for NumberColumn {
    fn from_iter<I: IntoIterator<Item = Option<Fixed>>>(values: I) -> Self {
        let values = values.into_iter();
        let mut column = Self { values: Vec::with_capacity(values.size_hint().0), ..Self::default() };
        values.for_each(|value| column.push(value));
        column
    }
}

impl TimeColumn {
    #[inline]
    pub fn get(&self, row: usize) -> LocalDateTime {
        LocalDateTime { day: self.days[row], second: self.seconds[row] }
    }

    /// Returns the number of values before `time`, in a column that is sorted.
    pub fn count_before(&self, time: LocalDateTime) -> usize {
        let day_start = self.days.partition_point(|&day| day < time.day);
        let day_length = self.days[day_start..].partition_point(|&day| day == time.day);
        day_start + self.seconds[day_start..][..day_length].partition_point(|&second| second < time.second)
    }

    /// An unreadable time keeps the date that it starts with, which limits the queries that it can affect.
    #[inline]
    fn push_cell(&mut self, cell: Cell, shop: &ShopConfig) -> Result<(), InvalidValue> {
        let parsed = cell.parse_time(shop);
        let time = parsed.unwrap_or_else(|InvalidValue| cell.parse_leading_date().unwrap_or(Day::UNKNOWN).into());
        self.days.push(time.day);
        self.seconds.push(time.second);
        self.is_date_only.push(time.second == 0 && parsed.is_ok() && cell.is_date_only());
        if parsed.is_ok() || cell.is_blank() {
            return Ok(());
        }
        self.invalid_rows.push(self.days.len() as u32 - 1);
        Err(InvalidValue)
    }
}

impl ColumnBuilder {
    pub fn new(column: Column) -> Self {
        let collation = match column {
            orders::STATUS => Collation::Lowercase,
            orders::PREFECTURE | customers::PREFECTURE => Collation::Prefecture,
            _ if column.data_type == DataType::Id => Collation::Exact,
            _ => Collation::Folded,
        };
        match column.data_type {
            DataType::Id | DataType::Label | DataType::Flag => Self::Labels {
                codes: Vec::new(),
                dictionary: LabelDictionary::new(collation).into(),
                has_numbers: false,
            },
            DataType::Money | DataType::Number => Self::Numbers(NumberColumn::default()),
            DataType::Time => Self::Times(TimeColumn::default()),
        }
    }

    /// Appends a value. A blank is null, and so is a value that cannot be parsed, which is also an error.
    #[inline]
    pub fn push_cell(&mut self, cell: Cell, shop: &ShopConfig) -> Result<(), InvalidValue> {
        match self {
            Self::Labels { codes, dictionary, has_numbers } => {
                *has_numbers |= cell.is_number();
                codes.push(dictionary.intern(cell.to_label().as_deref()));
                Ok(())
            }
            Self::Numbers(numbers) => numbers.push_parsed(cell, cell.parse_optional_number(shop.currency)),
            Self::Times(times) => times.push_cell(cell, shop),
        }
    }

    pub fn count_rows(&self) -> usize {
        match self {
            Self::Labels { codes, .. } => codes.len(),
            Self::Numbers(numbers) => numbers.values.len(),
            Self::Times(times) => times.days.len(),
        }
    }

    pub fn count_bytes(&self) -> usize {
        match self {
            Self::Labels { codes, dictionary, .. } => size_of_val(&codes[..]) + dictionary.count_bytes(),
            Self::Numbers(numbers) => self.count_rows() * 9 + size_of_val(&numbers.exceptions[..]),
            Self::Times(_) => self.count_rows() * 9,
        }
    }

    /// Appends nulls until it has `row_count` rows.
    pub fn pad_with_nulls(&mut self, row_count: usize) {
        match self {
            Self::Labels { codes, .. } => codes.resize(row_count, NONE),
            Self::Numbers(numbers) => (numbers.values.len()..row_count).for_each(|_| numbers.push(None)),
            Self::Times(times) => {
                times.days.resize(row_count, Day::UNKNOWN);
                times.seconds.resize(row_count, 0);
                times.is_date_only.resize(row_count, false);
            }
        }
    }

    /// Moves each row to its index in `destinations`.
    pub fn permute_rows(&mut self, destinations: &[u32]) {
        match self {
            Self::Labels { codes, .. } => permute(codes, destinations),
            Self::Numbers(NumberColumn { values, is_null, exceptions, .. }) => {
                exceptions.iter_mut().for_each(|(row, _)| *row = destinations[*row as usize]);
                permute(values, destinations);
                if !is_null.is_empty() {
                    is_null.resize(values.len(), false);
                    permute(is_null, destinations);
                }
            }
            Self::Times(times) => {
                times.invalid_rows.iter_mut().for_each(|row| *row = destinations[*row as usize]);
                permute(&mut times.days, destinations);
                permute(&mut times.seconds, destinations);
                permute(&mut times.is_date_only, destinations);
            }
        }
    }

    pub fn finish(self) -> ColumnData {
        match self {
            Self::Labels { codes, dictionary, has_numbers } => {
                ColumnData::Labels(LabelColumn { codes: Arc::new(codes), dictionary: dictionary.into(), has_numbers })
            }
            Self::Numbers(numbers) => ColumnData::Numbers(Arc::new(numbers)),
            Self::Times(times) => ColumnData::Times(Arc::new(times)),
        }
    }
}

#[inline]
fn is_whole_float(cell: Cell) -> bool {
    matches!(cell, Cell::Real(number) if number.fract() == 0.0)
}

/// Moves each value to its index in `destinations`. Done a vector at a time, sorting never copies a whole table.
pub fn permute<T: Copy>(values: &mut Vec<T>, destinations: &[u32]) {
    let mut moved = values.clone();
    values.iter().zip(destinations).for_each(|(&value, &destination)| moved[destination as usize] = value);
    *values = moved;
}
