//! Value types that do no I/O: dates, money, masks and text.

pub mod calendar;
pub mod comparison;
pub mod dictionary;
pub mod money;
pub mod period;
pub mod personal;
pub mod pseudonym;
pub mod statuses;
pub mod table;
pub mod text;
pub mod time_parser;
pub mod time_range;
mod unicode;
