//! One order in full.

use crate::model::column::Column;
use crate::types::calendar::LocalDateTime;
use crate::types::money::Fixed;
use crate::types::personal::Masked;

/// A parsed value of an optional or declared column.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FieldValue {
    Null,
    Text(String),
    Number(Fixed),
    Time(LocalDateTime),
}

/// The optional and declared columns of one row.
pub type OptionalFields = Vec<(Column, FieldValue)>;

/// An order with its lines and its masked customer. An amount is `None` where the source has no such column.
pub struct OrderDetail {
    pub id: String,
    pub ordered_at: LocalDateTime,
    pub channel: Option<String>,
    pub status: Option<String>,
    pub prefecture: Option<String>,
    pub shipping_fee: Option<Fixed>,
    pub refunded: Option<Fixed>,
    pub is_test: bool,
    pub lines: Vec<LineDetail>,
    pub amount: Fixed,
    pub customer: Option<CustomerDetail>,
    pub optional_fields: OptionalFields,
}

/// A line with its product.
pub struct LineDetail {
    pub product_id: Option<String>,
    pub product_name: Option<String>,
    pub category: Option<String>,
    pub quantity: Fixed,
    pub unit_price: Option<Fixed>,
    pub amount: Fixed,
    /// Those of the line, followed by those of its product.
    pub optional_fields: OptionalFields,
}

/// A customer, with the personal values masked.
#[derive(Default)]
pub struct CustomerDetail {
    pub customer_id: String,
    pub name: Option<Masked>,
    pub email: Option<Masked>,
    pub phone: Option<Masked>,
    pub prefecture: Option<String>,
    pub optional_fields: OptionalFields,
}
