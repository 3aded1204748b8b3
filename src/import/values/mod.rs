//! Parses cells as spreadsheets and people write them.

mod dates;
mod ids;
mod numbers;
mod regions;

pub use self::dates::{DateOrder, ParsedTime, TimeParser, split_offset};
pub use self::ids::{check_legible, expand_exact_exponent, normalize_order_number, parse_id, strip_zero_decimals};
pub use self::numbers::{DecimalMark, NumberParser, list_symbol_currencies};
pub use self::regions::normalize_region;
