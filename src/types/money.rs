//! Fixed-point amounts, currencies and rounding.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

use rust_decimal::prelude::{FromPrimitive, ToPrimitive};
use rust_decimal::{Decimal, RoundingStrategy};
use serde::Deserialize;
use serde_json::Value;

/// Money or a quantity, in ten-thousandths of a unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, serde::Serialize)]
pub struct Fixed(i64);

const SCALE_DIGITS: u32 = 4;
const ONE: i64 = 10_i64.pow(SCALE_DIGITS);

impl Fixed {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(ONE);
    /// Stands for an absent value where an `Option` would double the memory. No arithmetic may be done on it.
    pub const NULL: Self = Self(i64::MIN);

    /// Takes a number of ten-thousandths.
    #[inline]
    pub const fn from_scaled(scaled: i64) -> Self {
        Self(scaled)
    }

    /// Returns the number of ten-thousandths.
    #[inline]
    pub const fn to_scaled(self) -> i64 {
        self.0
    }

    /// Converts `count`, which cannot overflow.
    #[inline]
    pub fn from_count(count: u32) -> Self {
        Self(i64::from(count) * ONE)
    }

    /// Converts to a `Decimal` without loss.
    pub fn to_decimal(self) -> Decimal {
        Decimal::new(self.0, SCALE_DIGITS)
    }

    /// Returns `None` for `NULL`.
    #[inline]
    pub fn to_option(self) -> Option<Self> {
        (self != Self::NULL).then_some(self)
    }

    /// Returns `None` if `number` is out of range.
    pub fn from_f64(number: f64) -> Option<Self> {
        Self::from_decimal(Decimal::from_f64(number)?)
    }

    /// Converts `units`, or returns `None` on overflow.
    #[inline]
    pub fn from_integer(units: i64) -> Option<Self> {
        units.checked_mul(ONE).map(Self)
    }

    /// Rounds `number` half away from zero to four decimals, or returns `None` on overflow.
    pub fn from_decimal(number: Decimal) -> Option<Self> {
        let scaled = number.checked_mul(ONE.into())?;
        scaled.round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero).to_i64().map(Self)
    }

    /// Parses a number in a database engine's text format.
    #[cfg(feature = "warehouse")]
    pub fn parse(text: &str) -> Option<Self> {
        text.parse().map_or_else(|_| Self::from_decimal(text.parse().ok()?), Self::from_integer)
    }

    /// Returns the value as an integer, or `None` if it has a fraction.
    #[inline]
    pub fn to_integer(self) -> Option<i64> {
        (self.0 % ONE == 0).then_some(self.0 / ONE)
    }

    /// Converts to a float, which may lose precision.
    pub fn to_f64(self) -> f64 {
        self.0 as f64 / ONE as f64
    }

    /// Returns the absolute value, saturating on overflow.
    pub fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    /// Returns the mean of the two, rounded half away from zero.
    pub fn compute_midpoint(self, other: Self) -> Self {
        Self(divide_rounded(i128::from(self.0) + i128::from(other.0), 2) as i64)
    }

    /// Returns the product, rounded half away from zero.
    pub fn checked_mul(self, factor: Self) -> Option<Self> {
        divide_rounded(i128::from(self.0) * i128::from(factor.0), ONE.into()).try_into().ok().map(Self)
    }

    /// Returns whether the value is greater than `percent` percent of `total`.
    pub fn exceeds_percent_of(self, total: Self, percent: i128) -> bool {
        i128::from(self.0) * 100 > i128::from(total.0) * percent
    }

    /// Returns the absolute value in ten-thousandths.
    pub fn unsigned_abs(self) -> u64 {
        self.0.unsigned_abs()
    }

    /// Returns whether any sum of `amounts`, and the difference of two such sums, fits without overflow.
    pub fn can_sum(amounts: &[Self]) -> bool {
        amounts.iter().map(|amount| u128::from(amount.unsigned_abs())).sum::<u128>() < (i64::MAX / 2) as u128
    }

    /// Returns the unrounded value as a JSON number.
    pub fn to_json(self) -> Value {
        build_json_number(self.0.into(), SCALE_DIGITS)
    }
}

// Sums are checked beforehand with `can_sum`; wrapping keeps data that fails that check from panicking first.
impl Add for Fixed {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl AddAssign for Fixed {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Fixed {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl Sub for Fixed {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

/// An ISO 4217 currency and the number of decimals in its minor unit.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Currency {
    iso: iso_currency::Currency,
    pub minor_digits: u32,
}

impl Currency {
    pub const YEN: Self = Self { iso: iso_currency::Currency::JPY, minor_digits: 0 };

    /// Returns the ISO 4217 code.
    pub fn code(self) -> &'static str {
        self.iso.code()
    }

    /// Returns `amount × numerator ÷ denominator`, rounded to the minor unit, or 0 unless `denominator` is positive.
    pub fn scale_amount(self, amount: Fixed, numerator: Fixed, denominator: Fixed) -> Fixed {
        if numerator == Fixed::ZERO || denominator <= Fixed::ZERO {
            return Fixed::ZERO;
        }
        let unit = self.get_minor_unit().0;
        Fixed(
            (divide_rounded(
                i128::from(amount.0) * i128::from(numerator.0),
                i128::from(denominator.0) * i128::from(unit),
            ) as i64)
                .saturating_mul(unit),
        )
    }

    /// Returns the lower-case ways in which a `currency` column may name this currency.
    pub fn list_spellings(self) -> Vec<String> {
        let signs: &[&str] = if self == Self::YEN { &["円", "¥"] } else { &[] };
        signs.iter().chain([&self.code()]).map(|spelling| spelling.to_lowercase()).collect()
    }

    /// Returns `amount` as a JSON number, rounded half away from zero to the minor unit.
    pub fn format_amount(self, amount: Fixed) -> Value {
        build_json_number(self.to_minor_units(amount, 1, 1), self.minor_digits)
    }

    /// Splits `total` into `base × numerator ÷ denominator` and the remainder, such that the rounded parts add up.
    pub fn split_amount(self, total: Fixed, base: Fixed, numerator: i64, denominator: i64) -> (Value, Value) {
        let total = self.to_minor_units(total, 1, 1);
        let part = if denominator == 0 { total } else { self.to_minor_units(base, numerator, denominator) };
        (build_json_number(part, self.minor_digits), build_json_number(total - part, self.minor_digits))
    }

    /// Returns the value of one minor unit.
    pub fn get_minor_unit(self) -> Fixed {
        Fixed(10_i64.pow(SCALE_DIGITS.saturating_sub(self.minor_digits)))
    }

    /// Adds `percent` percent to `amount`, rounding the increment to the minor unit. Returns `None` on overflow.
    pub fn add_percent(self, amount: Fixed, percent: Fixed) -> Option<Fixed> {
        let added = i64::try_from(self.to_minor_units(amount, percent.0, 100 * ONE)).ok()?;
        amount.0.checked_add(added.checked_mul(self.get_minor_unit().0)?).map(Fixed)
    }

    /// Allocates `total` in minor units, in proportion to the positive `weights`. The shares sum to `total` exactly.
    pub fn allocate(self, total: Fixed, weights: &[Fixed]) -> impl Iterator<Item = Fixed> {
        let total_weight: Fixed = weights.iter().map(|&weight| weight.max(Fixed::ZERO)).sum();
        // Rounding the cumulative share, not each share, leaves no remainder.
        weights.iter().scan((Fixed::ZERO, Fixed::ZERO), move |(cumulative_weight, allocated), &weight| {
            *cumulative_weight += weight.max(Fixed::ZERO);
            let part = || {
                Fixed(
                    self.to_minor_units(total, cumulative_weight.0, total_weight.0.max(1)) as i64
                        * self.get_minor_unit().0,
                )
            };
            let cumulative_share = if *cumulative_weight == total_weight { total } else { part() };
            Some(cumulative_share - std::mem::replace(allocated, cumulative_share))
        })
    }

    fn to_minor_units(self, amount: Fixed, numerator: i64, denominator: i64) -> i128 {
        divide_rounded(
            i128::from(amount.0) * i128::from(numerator),
            i128::from(self.get_minor_unit().0) * i128::from(denominator),
        )
    }
}

impl TryFrom<String> for Currency {
    type Error = String;

    fn try_from(code: String) -> Result<Self, String> {
        let iso = iso_currency::Currency::from_code(&code.trim().to_uppercase())
            .ok_or_else(|| format!("{code:?} is not an ISO 4217 currency code such as \"JPY\" or \"USD\""))?;
        Ok(Self { iso, minor_digits: iso.exponent().unwrap_or(0).into() })
    }
}

/// Returns `value` as a JSON number, rounded half away from zero to `decimals`. A whole number has no fraction.
pub fn format_decimal(value: Decimal, decimals: u32) -> Value {
    let rounded = value.round_dp_with_strategy(decimals, RoundingStrategy::MidpointAwayFromZero);
    build_json_number(rounded.mantissa(), rounded.scale())
}

/// Returns a percentage as a JSON number with one decimal.
pub fn format_percentage(value: Decimal) -> Value {
    format_decimal(value, 1).as_f64().into()
}

/// Returns the median of `values`, which it reorders. With an even count, it is the mean of the middle two.
pub fn compute_median<T: Copy + Ord>(values: &mut [T], to_fixed: impl Fn(T) -> Fixed) -> Option<Fixed> {
    let count = values.len();
    let (below, &mut middle, _) = (count > 0).then(|| values.select_nth_unstable(count / 2))?;
    let lower = below.iter().copied().max().filter(|_| count.is_multiple_of(2)).unwrap_or(middle);
    Some(to_fixed(lower).compute_midpoint(to_fixed(middle)))
}

/// Divides, rounding half away from zero. `denominator` must be positive.
fn divide_rounded(numerator: i128, denominator: i128) -> i128 {
    (2 * numerator + numerator.signum() * denominator) / (2 * denominator)
}

fn build_json_number(scaled: i128, digits: u32) -> Value {
    let scale = 10_i128.pow(digits);
    match i64::try_from(scaled / scale) {
        Ok(integer) if scaled % scale == 0 => integer.into(),
        _ => (scaled as f64 / scale as f64).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocated_shares_are_proportional_and_sum_to_the_total() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let weights: Vec<Fixed> = (0..rng.usize(1..7)).map(|_| Fixed(rng.i64(1..9000) * ONE)).collect();
            let (total, total_weight) = (Fixed(rng.i64(-5000..5000) * ONE), weights.iter().copied().sum::<Fixed>());
            let shares: Vec<Fixed> = Currency::YEN.allocate(total, &weights).collect();
            assert_eq!(shares.iter().copied().sum::<Fixed>(), total);
            for (share, weight) in shares.iter().zip(&weights) {
                let expected = total.to_f64() * weight.to_f64() / total_weight.to_f64();
                assert!(share.to_integer().is_some() && (share.to_f64() - expected).abs() <= 1.0);
            }
        }
    }

    #[test]
    fn halves_round_away_from_zero() {
        let dollar = Currency::try_from("usd".to_owned()).unwrap();
        assert_eq!(Currency::YEN.format_amount(Fixed(25_000)), 3);
        assert_eq!(Currency::YEN.format_amount(Fixed(-25_000)), -3);
        assert_eq!(Currency::YEN.format_amount(Fixed(24_999)), 2);
        assert_eq!(dollar.format_amount(Fixed(10_050)), 1.01);
        assert_eq!(format_percentage(Decimal::new(625, 2)), 6.3);
        assert_eq!(format_decimal(Decimal::new(-1005, 3), 2), -1.01);
    }
}
