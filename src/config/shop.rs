//! The `[shop]` table of the config file.

use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::locale::{Locale, NamedTimeZone};
use super::preset::Preset;
use crate::types::calendar::LocalDateTime;
use crate::types::money::Currency;
use crate::types::pseudonym::Pseudonymizer;
use crate::types::statuses::{Basis, StatusClass, StatusList};

/// The shop's currency, time zone, fiscal year and status lists.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShopConfig {
    pub preset: Option<Preset>,
    pub table_prefix: Option<String>,
    pub currency: Currency,
    pub timezone: NamedTimeZone,
    stored_timezone: Option<NamedTimeZone>,
    #[serde(deserialize_with = "deserialize_month")]
    pub fiscal_year_start: u8,
    pub basis: Option<Basis>,
    pub revenue_statuses: StatusList,
    pub open_statuses: StatusList,
    pub cancelled_statuses: StatusList,
    pub returned_statuses: StatusList,
    pub skip_unreadable: bool,
    /// The optional columns that the model may see, each as `table.column`.
    pub extra_columns: Vec<String>,
    /// The operator's own text for the model.
    pub instructions: Option<String>,
    #[serde(skip)]
    pub pseudonymizer: Pseudonymizer,
    /// Whether the config file sets `currency`, and whether it sets `timezone`.
    #[serde(skip)]
    pub(super) is_locale_configured: [bool; 2],
}

impl Default for ShopConfig {
    fn default() -> Self {
        Self {
            preset: None,
            table_prefix: None,
            currency: Currency::YEN,
            timezone: NamedTimeZone(TimeZone::get("Asia/Tokyo").expect("the time zone database is compiled in")),
            stored_timezone: None,
            fiscal_year_start: 4,
            basis: None,
            revenue_statuses: StatusList::from_defaults(&["completed"]),
            open_statuses: StatusList::from_defaults(&["pending", "unpaid", "processing", "paid", "shipped"]),
            cancelled_statuses: StatusList::from_defaults(&["cancelled", "canceled", "キャンセル"]),
            returned_statuses: StatusList::from_defaults(&["returned", "refunded", "返品"]),
            skip_unreadable: false,
            extra_columns: Vec::new(),
            instructions: None,
            pseudonymizer: Pseudonymizer::default(),
            is_locale_configured: [false; 2],
        }
    }
}

impl ShopConfig {
    /// Returns the currency and the time zone, each if the config file sets it.
    pub fn get_configured_locale(&self) -> (Option<Currency>, Option<&NamedTimeZone>) {
        (self.is_locale_configured[0].then_some(self.currency), self.is_locale_configured[1].then_some(&self.timezone))
    }

    /// Takes the currency and the time zone of an imported database, each unless the config file sets it.
    pub fn adopt_locale(&mut self, locale: &Locale) {
        let (currency, timezone) = self.get_configured_locale();
        (self.currency, self.timezone) =
            (currency.unwrap_or(locale.currency), timezone.unwrap_or(&locale.timezone).clone());
    }
    /// Converts `instant` to the shop's time zone.
    pub fn to_shop_time(&self, instant: Timestamp) -> LocalDateTime {
        self.timezone.0.to_datetime(instant).into()
    }

    /// Returns the time zone of stored times that have no offset, if one is configured.
    pub fn stored_timezone(&self) -> Option<&NamedTimeZone> {
        self.stored_timezone.as_ref()
    }

    /// Returns a copy that parses times without an offset in `stored_timezone`, or in the shop's zone if it is `None`.
    pub fn with_stored_timezone(&self, stored_timezone: Option<NamedTimeZone>) -> Self {
        Self { stored_timezone, ..self.clone() }
    }

    /// Returns the basis of a call that names none. `is_managed` is true of imported and demo data.
    pub fn get_default_basis(&self, is_managed: bool) -> Basis {
        let is_ordered = is_managed && !self.revenue_statuses.is_configured;
        self.basis.unwrap_or(if is_ordered { Basis::Ordered } else { Basis::Completed })
    }

    /// Returns each status list with its class and its key in the config file.
    pub fn get_status_lists(&self) -> [(StatusClass, &'static str, &StatusList); 4] {
        [
            (StatusClass::REVENUE, "revenue_statuses", &self.revenue_statuses),
            (StatusClass::OPEN, "open_statuses", &self.open_statuses),
            (StatusClass::CANCELLED, "cancelled_statuses", &self.cancelled_statuses),
            (StatusClass::RETURNED, "returned_statuses", &self.returned_statuses),
        ]
    }

    /// Returns the names of the statuses for whose class `predicate` holds.
    pub fn list_statuses(&self, predicate: impl Fn(StatusClass) -> bool) -> Vec<&str> {
        let lists = self.get_status_lists().into_iter().filter(|(class, ..)| predicate(*class));
        lists.flat_map(|(.., statuses)| statuses.iter()).collect()
    }

    /// Returns the lists that `status` is in.
    pub fn classify_status(&self, status: &str) -> StatusClass {
        let lists = self.get_status_lists().into_iter();
        lists.filter(|(.., list)| list.contains(status)).map(|(class, ..)| class).collect()
    }

    /// Leaves each status in at most one of the open, cancelled and returned lists, where a configured list overrides
    /// a default one. A revenue status is never open.
    pub fn resolve_status_overlaps(&mut self) -> Result<(), String> {
        self.open_statuses.remove_all(&self.revenue_statuses);
        let lists = [&mut self.open_statuses, &mut self.cancelled_statuses, &mut self.returned_statuses];
        let configured: Vec<StatusList> =
            lists.iter().filter(|list| list.is_configured).map(|list| (**list).clone()).collect();
        for list in lists.into_iter().filter(|list| !list.is_configured) {
            configured.iter().for_each(|other| list.remove_all(other));
        }
        for [(_, key, list), (_, other_key, other)] in self.get_status_lists()[1..].iter().array_combinations() {
            if let Some(status) = list.iter().find(|status| other.contains(status)) {
                return Err(format!("{status:?} is in both shop.{key} and shop.{other_key}; keep it in one"));
            }
        }
        Ok(())
    }
}

fn deserialize_month<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    let month = u8::deserialize(deserializer)?;
    if (1..=12).contains(&month) { Ok(month) } else { Err(D::Error::custom("expected a month from 1 to 12")) }
}
