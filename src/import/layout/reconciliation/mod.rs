//! Decides from a sample of rows what a table's money columns mean: whether each belongs to the line or to the order,
//! and which of them the line's amount already contains. Arithmetic decides first, then headers, then the operator.

mod columns;

use anyhow::{Result, bail, ensure};
use csv::StringRecord;
use itertools::{Itertools, izip};

use super::field::Field;
use super::formula::{
    Formula, Term, Values, convert_to_fraction, differs_by_japanese_tax, find_order_value, infer_tax_inclusion,
    measure_agreement,
};
use super::header::Header;
use super::inference::ColumnMap;
use super::sample::{Sample, Variation};
use super::synonyms::SYNONYMS;
use crate::import::values::list_symbol_currencies;
use crate::types::text::quote_text;

/// With fewer orders of several lines, a repeated value could be a coincidence.
const MIN_REPEATING_ORDERS: usize = 3;
/// A discount this small is no plausible amount of money.
const MAX_CERTAIN_RATE: f64 = 0.2;
const TOTAL_WORDS: [&str; 3] = ["total", "合計", "請求"];
const ORDER_WORDS: [&str; 4] = ["order", "grand", "注文", "請求"];

struct Reconciler<'a> {
    header: &'a Header,
    map: &'a mut ColumnMap,
    /// The fields that the operator named, which are never reinterpreted.
    fixed_fields: &'a [Field],
    /// The fields whose meaning a formula has proved.
    proved_fields: Vec<Field>,
    /// Whether the lines' values contain their tax, if a header or a formula shows that.
    includes_tax: Option<bool>,
    /// A column that names a final amount, although nothing shows that the discount was deducted from it.
    undiscounted_total_index: Option<usize>,
    sample: Sample<'a>,
}

/// Moves each money column of `map` to the field that its values show it to be. Fails where they leave two readings.
pub fn reconcile_amounts(
    header: &Header,
    map: &mut ColumnMap,
    fixed_fields: &[Field],
    rows: &[StringRecord],
) -> Result<()> {
    let sample = Sample::new(rows, map);
    let mut reconciler = Reconciler {
        header,
        map,
        fixed_fields,
        proved_fields: Vec::new(),
        includes_tax: None,
        undiscounted_total_index: None,
        sample,
    };
    reconciler.detect_percent_signs();
    reconciler.explain_amount_columns()?;
    reconciler.check_competing_columns()?;
    reconciler.resolve_discount()?;
    reconciler.detect_order_amounts()?;
    reconciler.check_pending_discount()?;
    reconciler.resolve_tax()
}

impl Reconciler<'_> {
    fn detect_percent_signs(&mut self) {
        for (field, rate_field) in [(Field::LineDiscount, Field::DiscountRate), (Field::LineTax, Field::TaxRate)] {
            if self.list_cells(field).iter().any(|cell| cell.ends_with(['%', '％'])) {
                self.move_column(field, rate_field);
            }
        }
    }

    /// Relates each column such as `Amount`, `Sales` or `Total` to the lines' values, and keeps one as their amount.
    fn explain_amount_columns(&mut self) -> Result<()> {
        let best = [self.get_index(Field::Amount), self.remove_column(Field::Charged)];
        let others = [Field::Amount, Field::Charged].map(|field| self.list_unused_columns(field));
        let mut indexes = best.into_iter().flatten().chain(others.concat()).unique().collect_vec();
        indexes.retain(|&index| self.sample.list_values(Some(index)).iter().any(Option::is_some));
        self.includes_tax = self.get_index(Field::UnitPrice).and_then(|index| self.get_tax_label(index));
        let (has_price, named_index) = (
            self.map.contains_key(&Field::UnitPrice),
            self.get_index(Field::Amount).filter(|_| self.is_fixed(Field::Amount)),
        );
        if has_price && !indexes.is_empty() {
            self.map.remove(&Field::Amount);
        }
        // A joined order's net amount is not what was charged.
        if self.get_index(Field::Total).is_some_and(|index| self.has_word(index, &["net"])) {
            self.remove_column(Field::Total);
        }
        let mut is_explained = false;
        for (position, &index) in indexes.iter().enumerate() {
            if position == 0 && !has_price {
                self.adopt_amount(index);
            } else if self.explain_column(index, named_index == Some(index)) {
                is_explained = true;
                if self.is_total(index) || self.has_word(index, &["net"]) {
                    self.undiscounted_total_index = Some(index);
                }
            } else if named_index.is_none() {
                self.keep_order_total(index)?;
            }
            if named_index == Some(index) && self.get_index(Field::Amount) != named_index {
                self.adopt_amount(index);
            }
        }
        if !has_price && let Some(index) = best.into_iter().flatten().next() {
            self.map.entry(Field::Amount).or_insert(index);
        }
        if is_explained { Ok(()) } else { self.interpret_lone_amount() }
    }

    /// Returns whether a formula relates the column at `index` to the lines' values, and applies what that shows.
    /// `is_named` means that the operator named it as the amount.
    fn explain_column(&mut self, index: usize, is_named: bool) -> bool {
        let (base, stated, operands) =
            (self.list_line_values(), self.sample.list_values(Some(index)), self.build_operands());

        let is_order_value = self.sample.orders.len() < self.sample.lines.len()
            && self.sample.find_variation(Some(index), &base) != Variation::ByLine;
        let order_formula =
            (is_order_value && !is_named).then(|| operands.find_formula(&base, &stated, &self.sample.orders));
        let line_formula = operands.find_formula(&base, &stated, &self.sample.lines);
        // Where nearly all orders have one line, a line's formula also fits an order's total.
        let is_repeated = matches!(self.sample.find_variation(Some(index), &base), Variation::Repeated(_));
        if let Some(formula) = order_formula.flatten().filter(|_| is_repeated || line_formula.is_none()) {
            self.mark_as_pending(formula);
            if self.is_total(index) {
                self.map.entry(Field::Total).or_insert(index);
                self.includes_tax = self.includes_tax.or(Some(true));
            }
        } else if let Some(formula) = line_formula {
            let is_replaceable = !self.is_fixed(Field::Amount)
                && (formula.discount == Term::Omitted || !self.is_any_fixed(&[Field::LineDiscount, Field::Discount]))
                && (formula.tax == Term::Omitted
                    || !self.is_any_fixed(&[Field::LineTax, Field::Tax, Field::TaxPercent]));
            if is_named || (is_replaceable && formula.shipping == Term::Omitted) {
                self.adopt_amount(index);
                self.mark_as_included(formula);
            } else {
                self.mark_as_pending(formula);
            }
            // Past the sample, a total has the discounts in it that the sample lacks.
            if self.is_total(index)
                && !self.has_values(Field::LineDiscount)
                && self.get_index(Field::Amount) == Some(index)
            {
                self.move_column(Field::LineDiscount, Field::IncludedLineDiscount);
            }
        } else if is_named {
            return false;
        } else if let Some(formula) =
            operands.find_formula(&stated, &base, &self.sample.lines).filter(|it| it.shipping == Term::Omitted)
        {
            self.mark_as_included(formula);
        } else if self.is_taxed_version(index, &base, &stated, &operands.quantities) && !is_repeated {
            if !self.is_fixed(Field::Amount) {
                self.adopt_amount(index);
                self.includes_tax = Some(true);
            }
        } else {
            return self.includes_tax == Some(true)
                && (self.get_tax_label(index) == Some(false)
                    || differs_by_japanese_tax(&stated, &base, &operands.quantities));
        }
        true
    }

    /// Returns whether the column at `index` is the lines' values with a tax that no column states.
    fn is_taxed_version(&self, index: usize, base: &Values, stated: &Values, quantities: &Values) -> bool {
        let is_labelled = self.get_tax_label(index) == Some(true) || self.includes_tax == Some(false);
        let is_plausible = |(base, stated): (&Option<f64>, &Option<f64>)| {
            base.zip(*stated).is_none_or(|(base, stated)| (base.abs()..=base.abs() * 1.3).contains(&stated.abs()))
        };
        self.includes_tax != Some(true)
            && ![Field::LineDiscount, Field::DiscountRate].iter().any(|&field| self.has_values(field))
            && match self.has_values(Field::ShippingFee) || !is_labelled {
                true => !self.header.keys()[index].is_ascii() && differs_by_japanese_tax(base, stated, quantities),
                false => base.iter().zip(stated).all(is_plausible),
            }
    }

    fn adopt_amount(&mut self, index: usize) {
        self.map.insert(Field::Amount, index);
        self.includes_tax = self.get_tax_label(index).or(self.includes_tax);
    }

    /// Records that the lines' values already contain the terms of `formula`.
    fn mark_as_included(&mut self, formula: Formula) {
        if formula.discount != Term::Omitted {
            let index = self.remove_column(Field::LineDiscount).or_else(|| self.remove_column(Field::Discount));
            let is_amount = matches!(formula.discount, Term::PerLine | Term::Rate);
            self.map.extend(index.filter(|_| is_amount).map(|index| (Field::IncludedLineDiscount, index)));
            self.remove_column(Field::DiscountRate);
        }
        if formula.tax != Term::Omitted {
            self.includes_tax = Some(true);
            self.move_column(Field::LineTax, Field::IncludedTax);
        }
    }

    /// Records that the terms of `formula` are yet to be applied to the lines' values.
    fn mark_as_pending(&mut self, formula: Formula) {
        match formula.discount {
            Term::PerLine => _ = self.remove_column(Field::DiscountRate),
            Term::PerOrder => self.move_column(Field::LineDiscount, Field::Discount),
            Term::Percent => self.move_column(Field::LineDiscount, Field::DiscountRate),
            Term::Rate => _ = self.remove_column(Field::LineDiscount),
            Term::Omitted | Term::PerUnit => {}
        }
        if formula.tax == Term::PerOrder {
            self.move_column(Field::LineTax, Field::Tax);
        }
        if formula.shipping == Term::PerLine && self.sample.orders.len() < self.sample.lines.len() {
            self.move_column(Field::ShippingFee, Field::LineShippingFee);
        }
        self.proved_fields.extend((formula.discount == Term::PerLine).then_some(Field::LineDiscount));
        if formula.discount != Term::Omitted {
            self.proved_fields.extend([Field::Discount, Field::DiscountRate]);
        }
        self.proved_fields.extend((formula.tax == Term::PerLine).then_some(Field::LineTax));
        if formula.tax != Term::Omitted {
            self.includes_tax = Some(false);
        }
    }

    /// Keeps a column that no formula explains as the stated total, if it belongs to the order.
    fn keep_order_total(&mut self, index: usize) -> Result<()> {
        let name = quote_text(&self.header.names[index]);
        let is_order_value = match self.sample.find_variation(Some(index), &self.list_line_values()) {
            Variation::Unknown => self.has_word(index, &ORDER_WORDS),
            variation => variation != Variation::ByLine,
        };
        let (source, choice) = match self.get_index(Field::Amount) {
            Some(other) => {
                (format!("column {}", self.quote_header(other)), format!("amount={}", self.quote_header(other)))
            }
            None => ("price × quantity".to_owned(), "amount= --column charged=".to_owned()),
        };
        ensure!(
            is_order_value,
            "column {name} differs from {source}, and no discount, tax or shipping column explains it. \
             Use it as each line's amount with --column amount={name}, or use {source} with --column {choice}"
        );
        self.map.entry(Field::Total).or_insert(index);
        Ok(())
    }

    /// Interprets by its header an amount that no other column confirms.
    fn interpret_lone_amount(&mut self) -> Result<()> {
        let Some(index) = self.get_index(Field::Amount) else { return Ok(()) };
        let is_net = SYNONYMS.find_field(&self.header.keys()[index]).is_some_and(|(field, _)| field == Field::Charged);
        if !self.is_fixed(Field::Amount) {
            let (name, min_count) = (self.quote_header(index), if is_net { 1 } else { MIN_REPEATING_ORDERS });
            let line_keys = izip!(self.list_products(), self.list_cells(Field::Quantity)).collect_vec();
            let doubt = match self.sample.find_variation(Some(index), &line_keys) {
                Variation::Repeated(count) if count >= min_count => {
                    "repeats on the rows of an order, so it may be the order's total"
                }
                _ if self.is_total(index) && self.has_values(Field::ShippingFee) => "may contain the shipping fee",
                _ => "",
            };
            ensure!(
                doubt.is_empty(),
                "column {name} {doubt}. Name each line's price with --column unit_price=HEADER, \
                 or confirm that it is each line's amount with --column amount={name}"
            );
        }
        let term = if self.is_fraction_column(Field::LineDiscount) { Term::Percent } else { Term::PerLine };
        let has_order_discount = (self.has_values(Field::Discount)
            && self.sample.orders.len() < self.sample.lines.len())
            || (term == Term::PerLine && matches!(self.find_discount_variation(), Variation::Repeated(_)));
        if is_net && has_order_discount {
            self.undiscounted_total_index = Some(index);
        } else if is_net {
            self.move_column(Field::Discount, Field::IncludedDiscount);
            self.mark_as_included(Formula { discount: term, tax: Term::Omitted, shipping: Term::Omitted });
        }
        Ok(())
    }

    /// Fails if a second column of discounts, taxes or shipping fees has other values than the one that is used.
    fn check_competing_columns(&self) -> Result<()> {
        for field in [Field::LineDiscount, Field::LineTax, Field::ShippingFee] {
            let Some(index) = self.get_index(field).filter(|_| !self.is_settled(field)) else { continue };
            let values = self.list_values(field);
            let is_competing = |&other: &usize| {
                let mut pairs = self.sample.list_values(Some(other)).into_iter().zip(&values);
                pairs.any(|(other, own)| other.is_some_and(|it| it.abs() >= 1.0) && other != *own)
            };
            if let Some(other) = self.list_unused_columns(field).into_iter().find(is_competing) {
                let (name, other) = (self.quote_header(index), self.quote_header(other));
                bail!(
                    "columns {name} and {other} could each be {field}; add them up in one column, or choose with --column {field}={name}"
                );
            }
        }
        Ok(())
    }

    /// Decides whether a discount that is yet to be deducted is an amount or a rate.
    fn resolve_discount(&mut self) -> Result<()> {
        if let Some(index) = self.get_index(Field::LineDiscount).filter(|_| !self.is_settled(Field::LineDiscount)) {
            let (cells, name) = (self.list_cells(Field::LineDiscount), self.quote_header(index));
            let is_money = self.has_word(index, &["amount", "amt", "value", "額"])
                || self.map.contains_key(&Field::DiscountRate)
                || cells.iter().chain([&&*self.header.names[index]]).any(|text| list_symbol_currencies(text).is_some());
            let values = self.list_magnitudes(Field::LineDiscount);
            let is_fraction = self.is_fraction_column(Field::LineDiscount);
            let is_like_percent = values.iter().all(|value| value % 5.0 == 0.0 && *value <= 50.0)
                && values.iter().map(|value| value.to_bits()).unique().count() >= 3
                && !cells.iter().any(|cell| cell.contains(['.', ',', '-']));
            if !is_money && is_fraction && values.iter().any(|&value| value <= MAX_CERTAIN_RATE) {
                self.move_column(Field::LineDiscount, Field::DiscountRate);
            } else if !is_money && (is_fraction || is_like_percent) {
                bail!(
                    "column {name} could be an amount or a rate; say which with --column line_discount={name} or --column discount_rate={name}"
                );
            }
        }
        let Some(index) = self.get_index(Field::DiscountRate) else { return Ok(()) };
        let (name, rates) = (self.quote_header(index), self.list_magnitudes(Field::DiscountRate));
        ensure!(
            rates.iter().map(|&rate| rate < 1.0).all_equal()
                || self.list_cells(Field::DiscountRate).iter().any(|cell| cell.ends_with(['%', '％'])),
            "column {name} has rates below 1 and rates from 1, so it could hold fractions or percentages; write them with a percent sign"
        );
        let pairs = izip!(
            self.list_values(Field::LineDiscount),
            self.list_values(Field::DiscountRate),
            self.list_line_values()
        )
        .filter_map(|(amount, rate, value)| Some((amount?.abs(), (value? * convert_to_fraction(rate?.abs())).abs())))
        .filter(|&(amount, by_rate)| amount != 0.0 && by_rate != 0.0)
        .collect_vec();
        if !pairs.is_empty() && !self.is_fixed(Field::DiscountRate) {
            ensure!(
                measure_agreement(pairs.into_iter()).is_some(),
                "column {name} does not give the discount amounts; deduct both with --column discount_rate={name}, or only the amounts with --column discount_rate="
            );
            self.remove_column(Field::DiscountRate);
        }
        Ok(())
    }

    fn detect_order_amounts(&mut self) -> Result<()> {
        let values = self.list_line_values();
        let find_variation = |field| self.sample.find_variation(self.get_index(field), &values);
        let (shipping, tax) = (find_variation(Field::ShippingFee), find_variation(Field::LineTax));
        if shipping == Variation::ByLine || !self.map.contains_key(&Field::OrderId) {
            self.move_column(Field::ShippingFee, Field::LineShippingFee);
        }
        if matches!(tax, Variation::Repeated(_)) && !self.is_settled(Field::LineTax) {
            self.move_column(Field::LineTax, Field::Tax);
        }
        let Some(index) = self.get_index(Field::LineDiscount).filter(|_| !self.is_settled(Field::LineDiscount)) else {
            return Ok(());
        };
        match (self.find_discount_variation(), self.quote_header(index)) {
            (Variation::Repeated(MIN_REPEATING_ORDERS..), _) => self.move_column(Field::LineDiscount, Field::Discount),
            (Variation::Repeated(_), name) => bail!(
                "column {name} could be each line's discount or the order's; say which with --column line_discount={name} or --column discount={name}"
            ),
            _ => {}
        }
        Ok(())
    }

    /// Fails if a discount would be deducted from a column that may be after it.
    fn check_pending_discount(&self) -> Result<()> {
        let fields = [Field::LineDiscount, Field::Discount, Field::DiscountRate];
        let pending = fields.into_iter().find(|&field| self.has_values(field) && !self.is_settled(field));
        if let Some((total_index, field)) = self.undiscounted_total_index.zip(pending)
            && let Some(index) = self.get_index(field)
        {
            let (total, name) = (self.quote_header(total_index), self.quote_header(index));
            bail!(
                "nothing shows whether column {total} is before or after the discount in column {name}; \
                 deduct it with --column {field}={name}, or ignore it with --column {field}="
            );
        }
        Ok(())
    }

    /// Decides whether the lines' values contain the tax. Without evidence, an amount of tax is added to all but a total.
    fn resolve_tax(&mut self) -> Result<()> {
        if self.is_any_fixed(&[Field::LineTax, Field::Tax, Field::TaxPercent]) {
            return Ok(());
        }
        let total_index = self.get_index(Field::Amount).filter(|&index| self.is_total(index));
        let infer_by_rates = |is_discounted| infer_tax_inclusion(&self.list_taxed_values(is_discounted));
        let includes_tax = self.includes_tax.or_else(|| infer_by_rates(true)).or_else(|| infer_by_rates(false));
        let has_amounts =
            [Field::LineTax, Field::Tax, Field::IncludedTax].iter().any(|field| self.map.contains_key(field));
        // With an order's tax, each order's total shows whether its prices contain it.
        let has_totals = self.map.contains_key(&Field::Total) && !self.map.contains_key(&Field::IncludedTax);
        match includes_tax.or(total_index.map(|_| true)) {
            Some(true) => {
                self.move_column(Field::LineTax, Field::IncludedTax);
                if !has_totals || self.map.contains_key(&Field::IncludedTax) {
                    self.remove_column(Field::Tax);
                }
            }
            Some(false) if !has_amounts => self.move_column(Field::TaxRate, Field::TaxPercent),
            None if !has_amounts && !self.is_fixed(Field::TaxRate) && self.has_values(Field::TaxRate) => {
                let name = self.get_index(Field::TaxRate).map(|index| self.quote_header(index)).unwrap_or_default();
                bail!(
                    "nothing shows whether the prices contain the tax of column {name}; \
                     give --column tax_rate={name} if they do, or --column tax_percent={name} to add it"
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns the value, the tax and the tax rate of each taxed line, or else of each taxed order.
    fn list_taxed_values(&self, is_discounted: bool) -> Vec<(f64, f64, f64)> {
        let (values, operands) = (self.list_line_values(), self.build_operands());
        let groups = if self.map.contains_key(&Field::LineTax) { &self.sample.lines } else { &self.sample.orders };
        let terms = [
            (Field::LineDiscount, Term::PerLine),
            (Field::Discount, Term::PerOrder),
            (Field::DiscountRate, Term::Rate),
        ];
        let term = terms.into_iter().find(|(field, _)| is_discounted && self.map.contains_key(field));
        let discount = term.map_or(Term::Omitted, |(_, term)| term);
        let formula = Formula { discount, tax: Term::Omitted, shipping: Term::Omitted };
        let build_row = |rows: &Vec<usize>| {
            let tax = find_order_value(rows.iter().map(|&row| Some(operands.taxes[row]))).filter(|&tax| tax != 0.0)?;
            Some((operands.compute_total(formula, &values, rows)?, tax, operands.tax_rates[*rows.first()?]))
        };
        groups.iter().filter_map(build_row).collect()
    }
}
