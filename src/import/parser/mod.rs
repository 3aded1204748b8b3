//! Turns the rows of one table into orders whose amounts are after discounts and include tax.

mod allocation;
mod batch;
mod buyers;
mod export;
mod line_parser;
mod locale;
mod order_parser;
mod refunds;
mod shipping_tax;

pub use self::allocation::TotalCheck;
pub use self::batch::{Problem, Severity};
pub use self::buyers::{BuyerMention, Buyers, IdentityKind};
pub use self::export::{ParseOptions, ParsedExport, ParsedOrder};
pub use self::locale::{KnownLocale, UnknownLocale, resolve_locale};
