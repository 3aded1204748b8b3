//! Splits one figure for an order's tax among its goods, its shipping and its fees.

use crate::types::money::{Currency, Fixed};

/// Outside Japan, a tax rate is likelier the coarser the step of which it is a multiple.
const RATE_STEPS_PERCENT: [f64; 4] = [1.0, 0.5, 0.25, 0.125];
const JAPANESE_REDUCED_PERCENT: u32 = 8;

/// An order's amounts, and the one tax that it states.
pub struct TaxedAmounts {
    pub goods: Fixed,
    pub shipping: Fixed,
    pub fees: Fixed,
    pub tax: Fixed,
    /// Whether the three amounts contain the tax.
    pub is_included: bool,
    pub line_count: u32,
}

impl TaxedAmounts {
    /// Returns the tax on shipping and that on fees. `standard_percent` is their rate where the amounts show no other.
    pub fn estimate_other_taxes(&self, currency: Currency, standard_percent: u8) -> [Fixed; 2] {
        let others = [self.shipping, self.fees];
        // Each line's tax may have been rounded.
        let tolerance = Fixed::from_scaled(currency.get_minor_unit().to_scaled() * i64::from(self.line_count.max(1)));
        let all = self.goods + self.shipping + self.fees;
        if currency != Currency::YEN {
            match [self.goods, all].map(|base| self.find_rate_step(base, tolerance)) {
                [Some(of_goods), of_all] if of_all.is_none_or(|of_all| of_goods <= of_all) => return [Fixed::ZERO; 2],
                [_, Some(_)] => return others.map(|amount| currency.scale_amount(self.tax, amount, all)),
                _ => {}
            }
        }
        let compute_tax = |amount, percent: u32| {
            currency.scale_amount(
                amount,
                Fixed::from_count(percent),
                Fixed::from_count(100 + percent * u32::from(self.is_included)),
            )
        };
        let [on_shipping, on_fees] = others.map(|amount| compute_tax(amount, standard_percent.into()));
        let fits_goods = |tax: Fixed, percent| (tax - compute_tax(self.goods, percent)).abs() <= tolerance;
        let exceeds_goods_tax = self.tax > compute_tax(self.goods, standard_percent.into()) + tolerance;
        let is_reduced_rate = !fits_goods(self.tax, standard_percent.into())
            && fits_goods(self.tax - on_shipping - on_fees, JAPANESE_REDUCED_PERCENT);
        if exceeds_goods_tax || is_reduced_rate { [on_shipping.min(self.tax), on_fees] } else { [Fixed::ZERO; 2] }
    }

    /// Returns the index of the coarsest step of which a multiple, as a rate on `base`, gives the tax.
    fn find_rate_step(&self, base: Fixed, tolerance: Fixed) -> Option<usize> {
        let (tax, base) = (self.tax.to_f64(), if self.is_included { base - self.tax } else { base }.to_f64());
        let compute_nearest_tax = |step: f64| (tax / base * 100.0 / step).round() * step / 100.0 * base;
        RATE_STEPS_PERCENT.iter().position(|&step| (compute_nearest_tax(step) - tax).abs() <= tolerance.to_f64())
    }
}
