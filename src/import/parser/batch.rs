//! One table's orders as its rows gave them, packed so that millions of lines fit in memory.

use std::fmt;

use super::buyers::BuyerMention;
use crate::import::layout::{Columns, Field, LineKind, Status};
use crate::import::record::ProductDetails;
use crate::import::values::ParsedTime;
use crate::types::dictionary::{Dictionary, NONE};
use crate::types::money::Fixed;

const NO_LINE: u32 = u32::MAX;

pub struct OrderBatch {
    /// An order's code here is one more than its index in `orders`.
    pub numbers: Dictionary,
    pub orders: Vec<PackedOrder>,
    /// An amount that no row states is `Fixed::NULL`.
    pub amounts: FieldMatrix<Fixed>,
    pub times: FieldMatrix<Option<ParsedTime>>,
    /// Codes in `label_texts`.
    pub labels: FieldMatrix<u32>,
    pub label_texts: Dictionary,
    pub product_codes: Dictionary,
    /// By product code.
    pub product_details: Vec<ProductDetails>,
    /// Notes and sums, which belong to no order.
    pub other_row_count: u32,
    /// The order index and the number of a last row that ends in a number without a line end, so may be truncated.
    pub unterminated_row: Option<(usize, u32)>,
    /// Each line with the index of its order's previous one.
    lines: Vec<(u32, PackedLine)>,
}

/// For each order, a value for each field of one group that the table has.
pub struct FieldMatrix<T> {
    pub fields: Vec<Field>,
    values: Vec<T>,
    absent: T,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OrderStatus {
    Known(Status),
    /// The code in `label_texts` of a status that no rule names.
    Unknown(u32),
}

pub struct PackedOrder {
    pub first_row: u32,
    pub row_count: u32,
    pub status: Option<OrderStatus>,
    pub buyer: Option<BuyerMention>,
    /// Whether it has a row that the layout does not ignore.
    pub has_counted_row: bool,
    pub has_undetermined_amount: bool,
    pub has_blank_price: bool,
    pub problem: Option<Box<Problem>>,
    last_line: u32,
}

/// A row's line. An optional number is `Fixed::NULL` where it is absent.
#[derive(Clone, Copy)]
pub struct PackedLine {
    pub kind: LineKind,
    pub product: u32,
    pub quantity: Fixed,
    pub unit_price: Fixed,
    /// With tax, and after `discount`.
    pub amount: Fixed,
    pub discount: Fixed,
    pub tax: Fixed,
    pub tax_rate: Fixed,
    pub cost: Fixed,
}

/// Why an order cannot be stored. Its text quotes no cell, since a misplaced one may hold anything.
#[derive(Clone, Debug)]
pub struct Problem {
    pub row: u32,
    pub text: String,
    pub severity: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    /// The file may be damaged or misread, so the import stops unless `--skip-bad-orders` is given.
    Invalid,
    /// The file is sound and this order has no usable value, so it is always set aside.
    Unusable,
}

impl OrderBatch {
    pub fn new(columns: &Columns) -> Self {
        let (numbers, orders, label_texts, product_codes, product_details, other_row_count, lines) = Default::default();
        Self {
            amounts: FieldMatrix::new(columns.filter_present(Field::ORDER_AMOUNTS), Fixed::NULL),
            times: FieldMatrix::new(columns.filter_present(Field::ORDER_TIMES), None),
            labels: FieldMatrix::new(columns.filter_present(Field::ORDER_LABELS), NONE),
            numbers,
            orders,
            label_texts,
            product_codes,
            product_details,
            other_row_count,
            unterminated_row: None,
            lines,
        }
    }

    /// Returns the index of the order with this `number`, which is added with `row` as its first if it is new.
    pub fn intern_order(&mut self, number: &str, row: u32) -> usize {
        let index = self.numbers.intern(Some(number.as_bytes())) as usize - 1;
        if index == self.orders.len() {
            let (row_count, status, buyer, problem, [has_counted_row, has_undetermined_amount, has_blank_price]) =
                Default::default();
            self.orders.push(PackedOrder {
                first_row: row,
                last_line: NO_LINE,
                row_count,
                status,
                buyer,
                problem,
                has_counted_row,
                has_undetermined_amount,
                has_blank_price,
            });
            self.amounts.add_order();
            self.times.add_order();
            self.labels.add_order();
        }
        index
    }

    pub fn get_amount(&self, order: usize, field: Field) -> Option<Fixed> {
        self.amounts.get(order, field).to_option()
    }

    pub fn add_line(&mut self, order: usize, line: PackedLine) {
        let previous = std::mem::replace(&mut self.orders[order].last_line, self.lines.len() as u32);
        self.lines.push((previous, line));
    }

    /// Returns an order's lines in the table's order.
    pub fn list_lines(&self, order: usize) -> Vec<PackedLine> {
        let entries = std::iter::successors(self.lines.get(self.orders[order].last_line as usize), |(previous, _)| {
            self.lines.get(*previous as usize)
        });
        let mut lines: Vec<_> = entries.map(|&(_, line)| line).collect();
        lines.reverse();
        lines
    }

    /// Returns the index of the product with this `code`, or `NONE` if that is blank.
    pub fn intern_product(&mut self, code: &str, [name, category, brand]: [&str; 3]) -> u32 {
        let index = self.product_codes.intern((!code.is_empty()).then_some(code.as_bytes()));
        self.product_details.resize(self.product_codes.count_codes() as usize, ProductDetails::default());
        let known = &mut self.product_details[index as usize];
        let is_new = |known: &Option<String>, text: &str| known.is_none() && !text.is_empty();
        let is_variant = name.contains(" - ") && known.name.as_deref() != Some(name);
        if is_variant || is_new(&known.name, name) || is_new(&known.category, category) || is_new(&known.brand, brand) {
            let [name, category, brand] =
                [name, category, brand].map(|text| (!text.is_empty()).then(|| text.to_owned()));
            known.update_from(ProductDetails { name, category, brand });
        }
        index
    }
}

impl<T: Clone> FieldMatrix<T> {
    fn new(fields: Vec<Field>, absent: T) -> Self {
        Self { fields, values: Vec::new(), absent }
    }

    fn add_order(&mut self) {
        self.values.resize(self.values.len() + self.fields.len(), self.absent.clone());
    }

    pub fn get(&self, order: usize, field: Field) -> &T {
        self.fields
            .iter()
            .position(|&own| own == field)
            .map_or(&self.absent, |index| &self.values[order * self.fields.len() + index])
    }

    /// `field_index` is an index into `fields`.
    pub fn get_mut(&mut self, order: usize, field_index: usize) -> &mut T {
        &mut self.values[order * self.fields.len() + field_index]
    }

    /// Iterates over every value with its order's index and its field.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Field, &T)> + Clone {
        self.values
            .iter()
            .enumerate()
            .map(|(index, value)| (index / self.fields.len(), self.fields[index % self.fields.len()], value))
    }
}

impl PackedLine {
    /// Returns a line that has only an amount.
    pub fn from_amount(kind: LineKind, amount: Fixed) -> Self {
        let [unit_price, tax, tax_rate, cost] = [Fixed::NULL; 4];
        Self {
            kind,
            product: NONE,
            quantity: Fixed::ONE,
            amount,
            discount: Fixed::ZERO,
            unit_price,
            tax,
            tax_rate,
            cost,
        }
    }
}

impl Problem {
    pub fn new(row: u32, text: impl Into<String>) -> Self {
        Self { row, text: text.into(), severity: Severity::Invalid }
    }

    pub fn into_unusable(self) -> Self {
        Self { severity: Severity::Unusable, ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "row {}: {}", self.row, self.text)
    }
}

impl std::error::Error for Problem {}
