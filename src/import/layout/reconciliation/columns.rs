//! Reads the sampled columns by field, and moves them between fields.

use itertools::{Itertools, izip};

use super::{Reconciler, TOTAL_WORDS};
use crate::import::layout::field::Field;
use crate::import::layout::formula::{Operands, Values};
use crate::import::layout::sample::Variation;
use crate::import::layout::synonyms::{SYNONYMS, parse_tax_label};
use crate::types::text::quote_text;

impl Reconciler<'_> {
    pub(super) fn build_operands(&self) -> Operands {
        let list_numbers = |fields: &[Field]| {
            let index = fields.iter().find_map(|&field| self.get_index(field));
            self.sample.list_values(index).into_iter().map(Option::unwrap_or_default).collect()
        };
        Operands {
            quantities: self.list_values(Field::Quantity),
            discounts: list_numbers(&[Field::LineDiscount, Field::Discount]),
            discount_rates: list_numbers(&[Field::DiscountRate]),
            taxes: list_numbers(&[Field::LineTax, Field::Tax]),
            tax_rates: list_numbers(&[Field::TaxRate, Field::TaxPercent]),
            shipping_fees: list_numbers(&[Field::ShippingFee, Field::LineShippingFee]),
        }
    }

    pub(super) fn find_discount_variation(&self) -> Variation {
        let line_keys = izip!(self.list_line_values(), self.list_products()).collect_vec();
        self.sample.find_variation(self.get_index(Field::LineDiscount), &line_keys)
    }

    /// Returns each row's amount, or else its price × quantity.
    pub(super) fn list_line_values(&self) -> Values {
        izip!(self.list_values(Field::Amount), self.list_values(Field::UnitPrice), self.list_values(Field::Quantity))
            .map(|(amount, price, quantity)| amount.or(price.map(|price| price * quantity.unwrap_or(1.0))))
            .collect()
    }

    /// Returns the columns that are recognised as `field` and feed no field, unless the operator named that field.
    pub(super) fn list_unused_columns(&self, field: Field) -> Vec<usize> {
        let is_candidate = |key: &String| SYNONYMS.find_field(key).is_some_and(|(own, _)| own == field);
        let indexes = self.header.keys().iter().positions(is_candidate);
        indexes.filter(|index| !self.is_fixed(field) && !self.map.values().contains(index)).collect()
    }

    pub(super) fn list_products(&self) -> Vec<&str> {
        self.sample.list_cells(self.get_index(Field::ProductId).or(self.get_index(Field::ProductName)))
    }

    pub(super) fn list_cells(&self, field: Field) -> Vec<&str> {
        self.sample.list_cells(self.get_index(field))
    }

    pub(super) fn list_values(&self, field: Field) -> Values {
        self.sample.list_values(self.get_index(field))
    }

    /// Returns the absolute values other than 0, without those of a closing row of sums.
    pub(super) fn list_magnitudes(&self, field: Field) -> Vec<f64> {
        let values = self.list_values(field);
        self.sample
            .lines
            .iter()
            .flatten()
            .filter_map(|&row| values[row])
            .map(f64::abs)
            .filter(|&it| it != 0.0)
            .collect()
    }

    pub(super) fn has_values(&self, field: Field) -> bool {
        !self.list_magnitudes(field).is_empty()
    }

    pub(super) fn is_fraction_column(&self, field: Field) -> bool {
        let values = self.list_magnitudes(field);
        values.iter().all(|&value| value <= 1.0) && values.iter().any(|&value| value < 1.0)
    }

    /// Returns whether the header at `index` names what was paid, unlike `Subtotal` or `Line total`.
    pub(super) fn is_total(&self, index: usize) -> bool {
        let field = SYNONYMS.find_field(&self.header.keys()[index]).map(|(field, _)| field);
        field == Some(Field::Charged) && self.has_word(index, &TOTAL_WORDS)
    }

    pub(super) fn has_word(&self, index: usize, words: &[&str]) -> bool {
        words.iter().any(|word| self.header.keys()[index].contains(word))
    }

    pub(super) fn get_tax_label(&self, index: usize) -> Option<bool> {
        parse_tax_label(&self.header.keys()[index])
    }

    pub(super) fn get_index(&self, field: Field) -> Option<usize> {
        self.map.get(&field).copied()
    }

    pub(super) fn is_fixed(&self, field: Field) -> bool {
        self.fixed_fields.contains(&field)
    }

    pub(super) fn is_any_fixed(&self, fields: &[Field]) -> bool {
        fields.iter().any(|&field| self.is_fixed(field) && self.map.contains_key(&field))
    }

    pub(super) fn is_settled(&self, field: Field) -> bool {
        self.is_fixed(field) || self.proved_fields.contains(&field)
    }

    /// Drops the column if the operator gave the field `to` no column.
    pub(super) fn move_column(&mut self, from: Field, to: Field) {
        if !self.is_any_fixed(&[to])
            && let Some(index) = self.remove_column(from)
            && !self.is_fixed(to)
        {
            self.map.insert(to, index);
        }
    }

    pub(super) fn remove_column(&mut self, field: Field) -> Option<usize> {
        (!self.is_fixed(field)).then(|| self.map.remove(&field))?
    }

    pub(super) fn quote_header(&self, index: usize) -> String {
        quote_text(&self.header.names[index])
    }
}
