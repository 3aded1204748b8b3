//! The arguments that reports share: dates, amounts, the basis and the comparison.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Result, ToolError};
use crate::model::column::{Column, orders};
use crate::tools::context::ReportContext;
use crate::types::calendar::LocalDateTime;
use crate::types::comparison::{Baseline, RelativeBaseline};
use crate::types::money::Fixed;
use crate::types::period::Period;
use crate::types::statuses::Basis;
use crate::types::text::quote_text;
use crate::types::time_parser::{parse_date, parse_local_time};
use crate::types::time_range::TimeRange;

#[derive(Default, Deserialize, JsonSchema)]
pub struct DateArguments {
    /// 2025-06, 2025, FY2025, 2025-Q2, today, yesterday, last_N_days (to yesterday), this_/last_week|month|quarter|year|fiscal_year
    pub period: Option<String>,
    /// YYYY-MM-DD[ HH:MM]; date_to is inclusive
    pub date_from: Option<String>,

    pub date_to: Option<String>,

    /// Default ordered_at
    date_field: Option<DateField>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "the variants are column names")]
enum DateField {
    #[default]
    OrderedAt,
    ShippedAt,
    CancelledAt,
    RefundedAt,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct ReportOptions {
    /// Leave out for the shop's default
    pub basis: Option<Basis>,
    /// The preceding months or days, or the same dates a year earlier
    pub compare: Option<RelativeBaseline>,

    pub compare_from: Option<String>,
    pub compare_to: Option<String>,
}

/// The start and the exclusive end of a range, each `None` if it was left open.
pub type Bounds = [Option<LocalDateTime>; 2];

impl DateArguments {
    pub fn get_date_column(&self) -> Column {
        match self.date_field.unwrap_or_default() {
            DateField::OrderedAt => orders::ORDERED_AT,
            DateField::ShippedAt => orders::SHIPPED_AT,
            DateField::CancelledAt => orders::CANCELLED_AT,
            DateField::RefundedAt => orders::REFUNDED_AT,
        }
    }

    /// Returns whether the call gives neither a period nor a date.
    pub fn is_empty(&self) -> bool {
        self.period.is_none() && self.date_from.is_none() && self.date_to.is_none()
    }

    pub fn parse_bounds(&self, context: &ReportContext) -> Result<Bounds> {
        match (&self.period, parse_bounds(context, [("date_from", &self.date_from), ("date_to", &self.date_to)])?) {
            (None, bounds) => Ok(bounds),
            (Some(name), [None, None]) => {
                let period = Period::parse(name, context.now.day, context.config.shop.fiscal_year_start)
                    .map_err(|problem| ToolError::from_invalid_argument("period", problem))?;
                let range = TimeRange::from(period.days);
                Ok([Some(range.start), Some(range.end)])
            }
            (Some(_), _) => {
                Err(ToolError::from_invalid_argument("period", "give either this or date_from and date_to, not both."))
            }
        }
    }
}

impl ReportOptions {
    /// Compares with the previous period, unless the call names another comparison.
    pub fn with_default_comparison(self) -> Self {
        let has_window = self.compare_from.is_some() || self.compare_to.is_some();
        Self { compare: self.compare.or((!has_window).then_some(RelativeBaseline::PreviousPeriod)), ..self }
    }

    pub fn parse_baseline(&self, context: &ReportContext) -> Result<Option<Baseline>> {
        let bounds = parse_bounds(context, [("compare_from", &self.compare_from), ("compare_to", &self.compare_to)])?;
        match (self.compare, bounds) {
            (compare, [None, None]) => Ok(compare.map(Baseline::Relative)),
            (None, [Some(start), Some(end)]) => Ok(Some(Baseline::Explicit(TimeRange { start, end }))),
            (None, _) => Err(ToolError::from_invalid_argument("compare_from", "give both this and compare_to.")),
            (Some(_), _) => Err(ToolError::from_invalid_argument(
                "compare",
                "give either this or compare_from and compare_to, not both.",
            )),
        }
    }
}

/// Converts the numeric argument called `name`, if it is given.
pub fn parse_amount(name: &str, amount: Option<f64>) -> Result<Option<Fixed>> {
    let convert =
        |amount| Fixed::from_f64(amount).ok_or_else(|| ToolError::from_invalid_argument(name, "it is too large."));
    amount.map(convert).transpose()
}

/// Parses two inclusive arguments, each given with its name.
fn parse_bounds(context: &ReportContext, [from, to]: [(&str, &Option<String>); 2]) -> Result<Bounds> {
    let parse =
        |(name, text): (&str, &Option<String>)| text.as_deref().map(|text| parse_span(context, name, text)).transpose();
    match [parse(from)?.map(|span| span.start), parse(to)?.map(|span| span.end)] {
        [Some(start), Some(end)] if start >= end => {
            let [first, last] = TimeRange { start, end }.format_bounds();
            Err(ToolError::from_invalid_argument(from.0, format!("{first} is after {}, {last}. Swap them.", to.0)))
        }
        bounds => Ok(bounds),
    }
}

/// Returns the day that a date names, or the rest of the minute that a time names.
fn parse_span(context: &ReportContext, name: &str, text: &str) -> Result<TimeRange> {
    if let Some(day) = parse_date(text) {
        return Ok(TimeRange { start: day.into(), end: (day + 1).into() });
    }
    let start = parse_local_time(text.as_bytes(), &context.model.shop.timezone.0, None).ok_or_else(|| {
        let problem = "is not a date or time that exists. Write it as YYYY-MM-DD or YYYY-MM-DD HH:MM.";
        ToolError::from_invalid_argument(name, format!("{} {problem}", quote_text(text)))
    })?;
    Ok(TimeRange { start, end: start.to_minute_end() })
}
