//! The currency and time zone of an imported database.

use std::fmt;

use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::types::money::Currency;

/// The currency and time zone that stored orders are in.
#[derive(Clone)]
pub struct Locale {
    pub currency: Currency,
    pub timezone: NamedTimeZone,
    pub timezone_origin: TimezoneOrigin,
}

/// How certain a time zone is. Only a stated one binds the config file and later imports.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum TimezoneOrigin {
    /// The operator gave it, or the files are Japanese.
    Stated,
    /// It fits the offsets or the label in a file.
    Inferred,
    /// Nothing shows it, and no stored time depends on it.
    Assumed,
}

impl Locale {
    /// Returns whether the orders can be served with this `currency` and `timezone`, where each is given.
    pub fn is_compatible_with(&self, currency: Option<Currency>, timezone: Option<&NamedTimeZone>) -> bool {
        currency.is_none_or(|currency| currency == self.currency)
            && timezone.is_none_or(|zone| {
                zone.name() == self.timezone.name() || self.timezone_origin != TimezoneOrigin::Stated
            })
    }

    /// Tells the operator which settings a database has taken.
    pub fn format_summary(&self) -> String {
        let origin = match self.timezone_origin {
            TimezoneOrigin::Stated => "",
            TimezoneOrigin::Inferred => ", which fits the file's times; --timezone corrects it",
            TimezoneOrigin::Assumed => ", which only decides what \"today\" is; --timezone sets another",
        };
        format!(
            "the database's currency is {} and its time zone {}{origin}",
            self.currency.code(),
            self.timezone.name()
        )
    }
}

/// Writes a sentence that names the settings as the config file does.
impl fmt::Display for Locale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "The orders were imported with currency = {:?} and timezone = {:?}.",
            self.currency.code(),
            self.timezone.name()
        )
    }
}

/// A time zone that is deserialized from its IANA name.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct NamedTimeZone(pub TimeZone);

impl NamedTimeZone {
    /// Returns the IANA name.
    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }
}

impl TryFrom<String> for NamedTimeZone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        TimeZone::get(name.trim())
            .map(Self)
            .map_err(|_| format!("{name:?} is not a time zone such as \"Asia/Tokyo\" or \"UTC\""))
    }
}
