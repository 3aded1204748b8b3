//! The values that a layout can take from a table.

use serde::Deserialize;
use strum::VariantArray;

/// A key of a layout's `[columns]`. The variants are in groups, which the constants below slice.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    strum::Display,
    strum::EnumCount,
    strum::EnumString,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    Discount,
    GrossDiscount,
    ReimbursedDiscount,
    IncludedDiscount,
    Adjustment,
    ShippingFee,
    ShippingDiscount,
    ShippingTax,
    Fees,
    FeesTax,
    Tax,
    Refunded,
    Subtotal,
    SubtotalAfterDiscount,
    Total,
    Charged,

    OrderedAt,
    UpdatedAt,
    ShippedAt,
    CancelledAt,
    RefundedAt,

    Prefecture,
    Country,
    PaymentMethod,
    CouponCode,

    OrderId,
    Status,
    Currency,
    Timezone,
    CustomerId,
    Customer,
    Email,
    Name,
    Phone,

    Sku,
    ProductId,
    Variant,
    ProductName,
    Category,
    Brand,

    Quantity,
    UnitPrice,
    Amount,
    AmountBeforeTax,
    TaxPercent,
    TaxRate,
    LineTax,
    IncludedTax,
    LineDiscount,
    DiscountRate,
    IncludedLineDiscount,
    Cost,
    LineShippingFee,
    LineShippingDiscount,
}

impl Field {
    /// An order's amounts, which are stated once or repeated on its rows.
    pub const ORDER_AMOUNTS: &[Self] = Self::list_between(Self::Discount, Self::Charged);
    pub const ORDER_TIMES: &[Self] = Self::list_between(Self::OrderedAt, Self::RefundedAt);
    pub const ORDER_LABELS: &[Self] = Self::list_between(Self::Prefecture, Self::CouponCode);
    pub const LINE_NUMBERS: &[Self] = Self::list_between(Self::Quantity, Self::LineShippingDiscount);
    pub const LINE_FIELDS: &[Self] = Self::list_between(Self::Sku, Self::LineShippingDiscount);

    const fn list_between(first: Self, last: Self) -> &'static [Self] {
        Self::VARIANTS.split_at(last as usize + 1).0.split_at(first as usize).1
    }

    /// Returns whether a table that lacks a column which its layout names for this field would give wrong figures.
    pub fn is_essential(self) -> bool {
        use Field::*;
        matches!(
            self,
            OrderId
                | OrderedAt
                | Status
                | ProductId
                | Quantity
                | UnitPrice
                | Amount
                | Discount
                | ShippingFee
                | Tax
                | TaxPercent
                | SubtotalAfterDiscount
                | Total
                | LineDiscount
                | DiscountRate
                | LineShippingFee
        )
    }
}
