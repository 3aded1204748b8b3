//! Finds how a column of amounts follows from the lines' values and the discount, tax and shipping columns.

use itertools::{Itertools, iproduct};

/// A formula explains a column if it holds for this share of the sampled values.
const MIN_AGREEMENT: f64 = 0.98;
const JAPANESE_TAX_RATES: [f64; 2] = [0.08, 0.1];
const COMMON_VAT_RATES: [f64; 8] = [0.1, 0.15, 0.19, 0.2, 0.21, 0.22, 0.23, 0.25];

/// A column's number in each sampled row.
pub type Values = Vec<Option<f64>>;

/// How a column enters a formula.
#[derive(Clone, Copy, PartialEq)]
pub enum Term {
    Omitted,
    PerLine,
    PerOrder,
    PerUnit,
    /// The column of amounts holds rates.
    Percent,
    /// The separate column of rates applies.
    Rate,
}

#[derive(Clone, Copy)]
pub struct Formula {
    pub discount: Term,
    pub tax: Term,
    pub shipping: Term,
}

/// The columns that a formula can use, with 0 for a blank.
pub struct Operands {
    pub quantities: Values,
    pub discounts: Vec<f64>,
    pub discount_rates: Vec<f64>,
    pub taxes: Vec<f64>,
    pub tax_rates: Vec<f64>,
    pub shipping_fees: Vec<f64>,
}

impl Operands {
    /// Returns the formula that gives `stated` from `base` for the most `groups` of row indexes, the simplest among equals.
    pub fn find_formula(&self, base: &Values, stated: &Values, groups: &[Vec<usize>]) -> Option<Formula> {
        use Term::*;
        let formulas = iproduct!(
            [Omitted, PerLine, PerOrder],
            [Omitted, PerLine, PerOrder, Rate],
            [Omitted, PerLine, PerOrder, Rate, Percent, PerUnit]
        );
        let measure_formula = |(shipping, tax, discount)| {
            let formula = Formula { discount, tax, shipping };
            let pairs = groups.iter().filter_map(|rows| {
                Some((find_order_value(rows.iter().map(|&row| stated[row]))?, self.compute_total(formula, base, rows)?))
            });
            Some((formula, measure_agreement(pairs)?))
        };
        // No field deducts a discount per unit, so it only explains a line's amount.
        let has_several_lines = groups.iter().any(|rows| rows.len() > 1);
        let best = formulas
            .filter(|&(shipping, _, discount)| discount != PerUnit || (shipping == Omitted && !has_several_lines))
            .filter_map(measure_formula)
            .min_by(|(_, a), (_, b)| b.total_cmp(a));
        best.map(|(formula, _)| formula)
    }

    /// Returns the result of `formula` for the lines at `rows`, whose values are in `base`.
    pub fn compute_total(&self, formula: Formula, base: &Values, rows: &[usize]) -> Option<f64> {
        let get_order_value = |term, values: &[f64]| {
            let value = find_order_value(rows.iter().map(|&row| Some(values[row])));
            value.filter(|_| term == Term::PerOrder).unwrap_or_default()
        };
        let compute_line = |&row: &usize| {
            let (gross, discount) = (base[row]?, self.discounts[row].abs());
            let net = gross
                - match formula.discount {
                    Term::PerLine => discount.copysign(gross),
                    Term::PerUnit => discount * self.quantities[row].unwrap_or(1.0),
                    Term::Percent => gross * convert_to_fraction(discount),
                    Term::Rate => gross * convert_to_fraction(self.discount_rates[row].abs()),
                    _ => 0.0,
                };
            let tax = match formula.tax {
                Term::PerLine => self.taxes[row],
                Term::Rate => net * convert_to_fraction(self.tax_rates[row]),
                _ => 0.0,
            };
            Some(net + tax + f64::from(formula.shipping == Term::PerLine) * self.shipping_fees[row])
        };
        let lines: f64 = rows.iter().map(compute_line).sum::<Option<_>>()?;
        Some(
            lines - get_order_value(formula.discount, &self.discounts).abs()
                + get_order_value(formula.tax, &self.taxes)
                + get_order_value(formula.shipping, &self.shipping_fees),
        )
    }
}

/// Returns an order's value in a column that repeats it on each row, or states it on one.
pub fn find_order_value(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    values.flatten().reduce(|first, next| if first == 0.0 { next } else { first })
}

/// Returns the share of `pairs` that are equal apart from rounding, if it reaches `MIN_AGREEMENT`.
pub fn measure_agreement(pairs: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let counts = pairs.counts_by(|(stated, computed)| {
        let rounding = if stated.fract() == 0.0 && stated.abs() >= 100.0 { 1.0 } else { 0.011 };
        (stated - computed).abs() < f64::max(rounding, stated.abs() / 2000.0)
    });
    Some(*counts.get(&true)? as f64 / counts.values().sum::<usize>() as f64).filter(|&share| share >= MIN_AGREEMENT)
}

/// Returns whether each of `gross` is its value in `net` with Japan's consumption tax.
pub fn differs_by_japanese_tax(net: &Values, gross: &Values, quantities: &Values) -> bool {
    itertools::multizip((net, gross, quantities)).all(|(net, gross, quantity)| {
        // Each unit's tax may have been rounded.
        let tolerance = quantity.unwrap_or(1.0).abs().max(1.0);
        net.zip(*gross).is_none_or(|(net, gross)| {
            gross.fract() == 0.0 && JAPANESE_TAX_RATES.iter().any(|rate| (net * (1.0 + rate) - gross).abs() < tolerance)
        })
    })
}

/// Returns whether values contain their tax, if the usual rates fit only one reading. Each of `rows` has a value, its
/// tax, and its stated rate or 0.
pub fn infer_tax_inclusion(rows: &[(f64, f64, f64)]) -> Option<bool> {
    let is_whole =
        rows.iter().all(|(value, tax, _)| value.fract() == 0.0 && tax.fract() == 0.0 && value.abs() >= 100.0);
    let (rates, tolerance) = if is_whole { (&JAPANESE_TAX_RATES[..], 1.0) } else { (&COMMON_VAT_RATES[..], 0.0075) };
    let fits_rates = |rates: &[f64], is_included: bool| {
        rows.iter().all(|&(value, tax, stated_rate)| {
            let fits_rate =
                |&rate: &f64| (value * rate / (1.0 + f64::from(is_included) * rate) - tax).abs() < tolerance;
            if stated_rate == 0.0 { rates.iter().any(fits_rate) } else { fits_rate(&convert_to_fraction(stated_rate)) }
        })
    };
    // A sales tax is added, at one rate in steps of a quarter percent.
    let fits_sales_tax = !is_whole && (1..=60).any(|step| fits_rates(&[f64::from(step) / 400.0], false));
    let (is_included, is_added) = (fits_rates(rates, true), fits_rates(rates, false) || fits_sales_tax);
    (is_included != is_added).then_some(is_included)
}

/// Returns 0.08 for a rate that is written as `8` or as `0.08`.
pub fn convert_to_fraction(rate: f64) -> f64 {
    if rate < 1.0 { rate } else { rate / 100.0 }
}
