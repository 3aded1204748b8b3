//! The data that the parser passes to the store.

use serde::{Deserialize, Serialize};

use super::layout::Status;
use crate::types::money::Fixed;

/// What one export says of an order. It is part of the stored format, as the JSON of a superseded version.
#[derive(Clone, Hash, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderState {
    /// An unfinished checkout, or an order of another channel.
    Ignored,
    Deleted,
    Placed(Box<OrderRecord>),
}

/// A row of `orders`, with its lines. Times are in the shop's time zone.
#[derive(Clone, Default, Hash, PartialEq, Serialize, Deserialize)]
pub struct OrderRecord {
    pub ordered_at: String,
    pub status: String,
    /// The store fills it in, and keeps it in a column of its own so that customers can be merged.
    #[serde(skip)]
    pub customer_id: Option<String>,
    /// The values of `Field::ORDER_LABELS`.
    pub labels: [Option<String>; 4],
    /// The times of shipment, cancellation and refund.
    pub event_times: [Option<String>; 3],
    pub shipping_fee: Option<Fixed>,
    pub refunded: Option<Fixed>,
    pub total: Option<Fixed>,
    pub lines: Vec<LineRecord>,
}

/// A row of `order_items`.
#[derive(Clone, Hash, PartialEq, Serialize, Deserialize)]
pub struct LineRecord {
    /// The product's code in its channel.
    pub product_code: Option<String>,
    pub quantity: Fixed,
    pub unit_price: Option<Fixed>,
    pub amount: Fixed,
    pub discount: Option<Fixed>,
    pub tax: Option<Fixed>,
    pub tax_rate: Option<Fixed>,
    pub cost: Option<Fixed>,
}

/// What an export says of a product.
#[derive(Clone, Default)]
pub struct ProductDetails {
    pub name: Option<String>,
    pub category: Option<String>,
    pub brand: Option<String>,
}

/// A row of the product master.
pub struct MasterProduct {
    pub id: String,
    pub name: Option<String>,
    pub category: Option<String>,
    pub brand: Option<String>,
    pub cost: Option<Fixed>,
    pub aliases: Vec<String>,
}

impl OrderState {
    pub fn as_record(&self) -> Option<&OrderRecord> {
        if let Self::Placed(record) = self { Some(record) } else { None }
    }

    /// Returns whether an order moves forward from `earlier` to this state: placed, paid, fulfilled, refunded, taken back.
    pub fn is_forward_of(&self, earlier: &Self) -> bool {
        let get_refund = |state: &Self| state.as_record().and_then(|record| record.refunded).unwrap_or_default();
        (self.get_stage(), get_refund(self)) > (earlier.get_stage(), get_refund(earlier))
    }

    fn get_stage(&self) -> u8 {
        match self {
            Self::Ignored => 0,
            Self::Placed(record) => match record.status.parse() {
                Ok(Status::Unpaid) => 1,
                Ok(Status::Completed) => 3,
                Ok(Status::Cancelled | Status::Returned) => 4,
                _ => 2,
            },
            Self::Deleted => 5,
        }
    }
}

impl OrderRecord {
    /// Returns the date of `ordered_at` as `YYYY-MM-DD`.
    pub fn get_date(&self) -> &str {
        self.ordered_at.get(..10).unwrap_or_default()
    }

    pub fn sum_amounts(&self) -> Fixed {
        self.lines.iter().map(|line| line.amount).sum()
    }

    /// Takes from `other` the customer, refund and labels that this lacks, as an export with fewer columns does.
    pub fn fill_missing_values(&mut self, other: &Self) {
        self.customer_id = self.customer_id.take().or_else(|| other.customer_id.clone());
        self.refunded = self.refunded.or(other.refunded);
        for (label, other_label) in self.labels.iter_mut().zip(&other.labels) {
            *label = label.take().or_else(|| other_label.clone());
        }
    }

    /// Returns whether both orders have lines, and no product is in both.
    pub fn has_disjoint_products(&self, other: &Self) -> bool {
        let is_in_other = |line: &LineRecord| other.lines.iter().any(|own| own.product_code == line.product_code);
        !self.lines.is_empty() && !other.lines.is_empty() && !self.lines.iter().any(is_in_other)
    }
}

impl ProductDetails {
    /// Takes over the values of `newer`. Two variants of one product, `Shirt - S` and `Shirt - L`, leave the name `Shirt`.
    pub fn update_from(&mut self, newer: Self) {
        let get_stem = |name: &str| name.rsplit_once(" - ").map_or(name, |(stem, _)| stem).to_owned();
        self.name = match (self.name.take(), newer.name) {
            (Some(old), Some(new)) if old != new && [&old, &get_stem(&old)].contains(&&get_stem(&new)) => {
                Some(get_stem(&new))
            }
            (old, new) => new.or(old),
        };
        self.category = newer.category.or(self.category.take());
        self.brand = newer.brand.or(self.brand.take());
    }

    /// Returns these details after `update_from`.
    pub fn merge_newer(mut self, newer: Self) -> Self {
        self.update_from(newer);
        self
    }
}
