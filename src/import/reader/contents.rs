//! Judges by its cells what a table holds, where its header does not show orders.

use csv::StringRecord;
use itertools::Itertools;
use jiff::tz::TimeZone;

use crate::import::layout::{ColumnMap, Field, Header, get_cell, map_columns};
use crate::import::values::TimeParser;
use crate::types::text::normalize_nfkc;

const MAX_INSPECTED_ROWS: usize = 60;
/// A row with fewer filled cells is a title, a note or a daily total.
const MIN_FILLED_CELLS: usize = 3;
const CURRENCY_SYMBOLS: [char; 8] = ['¥', '\\', '$', '€', '£', '₹', '₩', '円'];
const CUSTOMER_FIELDS: [Field; 4] = [Field::CustomerId, Field::Customer, Field::Email, Field::Phone];

/// What a table without a recognised header seems to hold. A later variant is the stronger finding.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contents {
    #[default]
    Other,
    Customers,
    Orders,
}

/// Classifies a table by its first `rows`, which include any header.
pub fn classify_contents(rows: &[StringRecord]) -> Contents {
    let has_dated_amounts = has_dated_amounts(rows.iter());
    let Some((first_row, rest)) = rows.split_first() else { return Contents::Other };
    let header = Header::new(first_row);
    let map = map_columns(&header, &[]);
    // A customer's number and the day that they signed up look like an amount and a date.
    let has_customer_key = (map.get(&Field::CustomerId).copied().or(header.find_column("id")) == Some(0))
        && rest.iter().map(|row| get_cell(row, 0)).filter(|key| !key.is_empty()).all_unique();
    if has_customer_column(&map) && !map.contains_key(&Field::OrderId) && (has_customer_key || !has_dated_amounts) {
        Contents::Customers
    } else if has_dated_amounts {
        Contents::Orders
    } else {
        Contents::Other
    }
}

pub fn has_customer_column(map: &ColumnMap) -> bool {
    CUSTOMER_FIELDS.iter().any(|field| map.contains_key(field))
}

/// Returns whether at least half of the first `rows` have a date, and a number in another cell.
pub fn has_dated_amounts<'a>(rows: impl Iterator<Item = &'a StringRecord>) -> bool {
    let parser = TimeParser { shop_zone: TimeZone::UTC, file_zone: None, ignores_offsets: false };
    // Of the plain numbers, only one such as 20250601 is taken for a date.
    let is_date = |cell: &str| (!is_amount(cell) || cell.len() == 8) && parser.parse_time(cell).is_some();
    let inspect_row = |row: &StringRecord| {
        let cells = (0..row.len()).map(|index| get_cell(row, index)).filter(|cell| !cell.is_empty()).collect_vec();
        let (dates, others): (Vec<&str>, Vec<&str>) = cells.iter().partition(|cell| is_date(cell));
        (cells.len() >= MIN_FILLED_CELLS).then(|| !dates.is_empty() && others.into_iter().any(is_amount))
    };
    let counts = rows.take(MAX_INSPECTED_ROWS).filter_map(inspect_row).counts();
    counts.contains_key(&true) && counts.get(&true) >= counts.get(&false)
}

fn is_amount(cell: &str) -> bool {
    let cell = normalize_nfkc(cell);
    let number = cell.trim_matches(|c: char| CURRENCY_SYMBOLS.contains(&c) || c == '-' || c == ' ');
    number.starts_with(|c: char| c.is_ascii_digit())
        && number.matches('.').count() <= 1
        && number.chars().all(|c| c.is_ascii_digit() || ".,' ".contains(c))
}
