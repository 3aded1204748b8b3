//! Parses the `period` argument, such as `2025-Q2` or `last_month`.

use super::calendar::{CalendarUnit, DateRange, Day};
use super::text::{fold_label, quote_text};
use super::time_parser::parse_date;

const SUPPORTED_FORMATS: &str = "2025-06, 2025, FY2025, 2025-Q2, FY2025-Q1, 2025-06-15, today, yesterday, last_30_days, or \
                     this_ or last_ followed by week, month, quarter, year, fiscal_quarter or fiscal_year";

/// The dates that a period name resolves to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub days: DateRange,
}

impl Period {
    /// Parses `input`. Relative names are resolved against `today`; `fiscal_start` is the fiscal year's first month.
    pub fn parse(input: &str, today: Day, fiscal_start: u8) -> Result<Self, String> {
        let name = fold_label(input).replace(' ', "_");
        Self::parse_relative(&name, today, fiscal_start)
            .or_else(|| Self::parse_absolute(&name.replace('_', ""), fiscal_start))
            .ok_or_else(|| format!("{} is not a period. Use {SUPPORTED_FORMATS}.", quote_text(input)))
    }

    fn from_bucket(unit: CalendarUnit, index: i32) -> Self {
        Self { days: unit.get_bucket_days(index) }
    }

    fn parse_relative(name: &str, today: Day, fiscal_start: u8) -> Option<Self> {
        let (offset, unit) = match name {
            "today" => (0, "day"),
            "yesterday" => (1, "day"),
            _ => {
                name.strip_prefix("this_").map(|unit| (0, unit)).or(name.strip_prefix("last_").map(|unit| (1, unit)))?
            }
        };
        let unit = match unit {
            "day" => CalendarUnit::Day,
            "week" => CalendarUnit::Week,
            "month" => CalendarUnit::Month,
            "quarter" => CalendarUnit::Quarter,
            "year" => CalendarUnit::Year,
            "fiscal_quarter" => CalendarUnit::FiscalQuarter(fiscal_start),
            "fiscal_year" => CalendarUnit::FiscalYear(fiscal_start),
            days => {
                let count: i32 =
                    days.strip_suffix("_days")?.parse().ok().filter(|n| offset == 1 && (1..=36_500).contains(n))?;
                return Some(Self { days: DateRange { first: today - count, last: today - 1 } });
            }
        };
        Some(Self::from_bucket(unit, unit.get_bucket_index(today) - offset))
    }

    fn parse_absolute(name: &str, fiscal_start: u8) -> Option<Self> {
        if let Some(day) = parse_date(name) {
            return Some(Self::from_bucket(CalendarUnit::Day, CalendarUnit::Day.get_bucket_index(day)));
        }
        let is_fiscal = name.starts_with("fy") || name.contains("年度");
        let (year, rest) = name.trim_start_matches("fy").split_at_checked(4)?;
        let year = i32::from(Day::new(year.parse().ok()?, 1, 1)?.to_date().year());
        let parse_bucket_index = |text: &str, count: i32| {
            text.parse::<i32>().ok().filter(|n| (1..=count).contains(n)).map(|n| year * count + n - 1)
        };
        let rest = rest.trim_start_matches(['-', '/', '.', '年', '度']);
        Some(match (rest.strip_prefix('q'), is_fiscal) {
            (Some(quarter), true) => {
                Self::from_bucket(CalendarUnit::FiscalQuarter(fiscal_start), parse_bucket_index(quarter, 4)?)
            }
            (Some(quarter), false) => Self::from_bucket(CalendarUnit::Quarter, parse_bucket_index(quarter, 4)?),
            (None, true) if rest.is_empty() => Self::from_bucket(CalendarUnit::FiscalYear(fiscal_start), year),
            (None, true) => return None,
            (None, false) if rest.is_empty() => Self::from_bucket(CalendarUnit::Year, year),
            (None, false) => {
                Self::from_bucket(CalendarUnit::Month, parse_bucket_index(rest.trim_end_matches('月'), 12)?)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_period(name: &str, today: &str) -> Period {
        Period::parse(name, parse_date(today).unwrap(), 4).unwrap()
    }

    #[test]
    fn names_resolve_to_their_days() {
        for (name, days) in [
            ("２０２５年６月", "2025-06-01 to 2025-06-30"),
            ("2025/6", "2025-06-01 to 2025-06-30"),
            ("fy2025", "2025-04-01 to 2026-03-31"),
            ("2025年度", "2025-04-01 to 2026-03-31"),
            ("FY2025-Q4", "2026-01-01 to 2026-03-31"),
            ("2025 q2", "2025-04-01 to 2025-06-30"),
            ("Last Month", "2024-12-01 to 2024-12-31"),
            ("this_week", "2024-12-30 to 2025-01-05"),
            ("last_quarter", "2024-10-01 to 2024-12-31"),
            ("this_fiscal_year", "2024-04-01 to 2025-03-31"),
            ("last_30_days", "2024-12-03 to 2025-01-01"),
            ("yesterday", "2025-01-01 to 2025-01-01"),
        ] {
            assert_eq!(parse_period(name, "2025-01-02").days.to_string(), days, "{name}");
        }
        for name in ["2025-13", "2025-Q5", "next_month", "last_0_days", "25", "FY2025-06", "2025-06-31", "あいう"] {
            assert!(Period::parse(name, parse_date("2025-01-02").unwrap(), 4).is_err(), "{name}");
        }
    }
}
