//! What each order status means, and which statuses a report counts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text::{fold_label, normalize_nfkc};

/// Which orders count as sales.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(description = "")]
pub enum Basis {
    Completed,
    Ordered,
}

bitflags::bitflags! {
    /// The lists that a status is in. It is empty for an unclassified status.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct StatusClass: u8 {
        const REVENUE = 1;
        const OPEN = 1 << 1;
        const CANCELLED = 1 << 2;
        const RETURNED = 1 << 3;
    }
}

impl StatusClass {
    /// Returns whether orders of this class count as sales on `basis`.
    #[inline]
    pub fn is_counted(self, basis: Basis) -> bool {
        self.contains(Self::REVENUE) || (basis == Basis::Ordered && self.contains(Self::OPEN))
    }
}

/// In a filter, it stands for each status for which `is_unshipped` holds.
pub const UNSHIPPED: &str = "unshipped";

/// Returns whether an order with the folded `status`, which is of `class`, is waiting to be shipped. A shop may count such
/// orders as revenue, and may call orders open until they are delivered.
pub fn is_unshipped(status: &str, class: StatusClass) -> bool {
    const BEFORE_SHIPMENT: [&str; 4] = ["pending", "unpaid", "processing", "paid"];
    const AFTER_SHIPMENT: [&str; 8] =
        ["shipped", "delivered", "dispatched", "in_transit", "発送済", "出荷済", "配送中", "発送完了"];
    let is_live = !class.intersects(StatusClass::CANCELLED | StatusClass::RETURNED);
    let is_open = class.contains(StatusClass::OPEN) || BEFORE_SHIPMENT.contains(&status);
    is_live && is_open && !AFTER_SHIPMENT.iter().any(|prefix| status.starts_with(prefix))
}

/// A list of status names, matched regardless of case and width.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct StatusList {
    /// Each name as it was spelled, and folded.
    names: Vec<(String, String)>,
    /// Whether the config file gives this list.
    pub is_configured: bool,
}

impl From<Vec<String>> for StatusList {
    fn from(names: Vec<String>) -> Self {
        let names = names.into_iter().map(|name| (name.clone(), fold_label(&name)));
        Self { names: names.collect(), is_configured: true }
    }
}

impl StatusList {
    /// Creates a list that is not from the config file.
    pub fn from_defaults(names: &[&str]) -> Self {
        Self { is_configured: false, ..names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>().into() }
    }

    /// Returns whether `status` is in the list.
    pub fn contains(&self, status: &str) -> bool {
        let status = normalize_nfkc(status);
        let status = if status.is_ascii() { status } else { status.to_lowercase().into() };
        self.names.iter().any(|(_, folded)| folded.eq_ignore_ascii_case(&status))
    }

    /// Iterates over the names as they were spelled.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(|(name, _)| name.as_str())
    }

    /// Removes the statuses that are also in `other`.
    pub fn remove_all(&mut self, other: &Self) {
        self.names.retain(|(name, _)| !other.contains(name));
    }
}
