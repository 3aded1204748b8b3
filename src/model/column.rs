//! The built-in columns of the four tables.

use std::fmt;

use crate::types::table::Table;

/// How a column's stored values are parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum DataType {
    /// Text or an integer that is matched exactly.
    Id,
    /// Text whose spellings in another case or width are one value.
    #[strum(serialize = "text")]
    Label,
    Time,
    Money,
    Number,
    Flag,
}

/// Whether the model may see a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Visibility {
    Public,
    /// Public in imported and demo data, and where `shop.extra_columns` or a declaration names it.
    Optional,
    /// Public, and computed rather than read from the source.
    Derived,
    /// Shown only masked, by `get_order`.
    Personal,
    /// Read to validate the data, and never shown.
    Internal,
}

/// A column of one table. The names of declared columns are leaked once at start-up, which keeps this type `Copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    pub table: Table,
    pub name: &'static str,
    pub data_type: DataType,
    pub visibility: Visibility,
}

/// Defines a module of `Column` constants for one table, and `ALL`, which lists them.
macro_rules! define_columns {
    ($module:ident, $table:ident: $($constant:ident = $name:literal $data_type:ident $visibility:ident,)*) => {
        #[doc = concat!("The columns of `", stringify!($module), "`.")]
        pub mod $module {
            use super::{Column, DataType, Table, Visibility};

            $(pub const $constant: Column = Column {
                table: Table::$table,
                name: $name,
                data_type: DataType::$data_type,
                visibility: Visibility::$visibility,
            };)*
            pub const ALL: &[Column] = &[$($constant),*];
        }
    };
}

define_columns! { customers, Customers:
    CUSTOMER_ID = "customer_id" Id Public,
    PREFECTURE = "prefecture" Label Public,
    SIGNED_UP_ON = "signed_up_on" Label Public,
    NAME = "name" Label Personal,
    EMAIL = "email" Label Personal,
    PHONE = "phone" Label Personal,
}

define_columns! { products, Products:
    PRODUCT_ID = "product_id" Id Public,
    PRODUCT_NAME = "product_name" Label Public,
    CATEGORY = "category" Label Public,
    UNIT_PRICE = "unit_price" Money Public,
    BRAND = "brand" Label Optional,
    COST = "cost" Money Optional,
}

define_columns! { orders, Orders:
    ORDER_ID = "order_id" Id Public,
    ORDERED_AT = "ordered_at" Time Public,
    CUSTOMER_ID = "customer_id" Id Public,
    CHANNEL = "channel" Label Public,
    STATUS = "status" Label Public,
    SHIPPING_FEE = "shipping_fee" Money Public,
    PREFECTURE = "prefecture" Label Public,
    REFUNDED = "refunded" Money Public,
    IS_TEST = "is_test" Flag Public,
    IS_REVENUE = "is_revenue" Flag Derived,
    CURRENCY = "currency" Label Internal,
    PAYMENT_METHOD = "payment_method" Label Optional,
    COUPON_CODE = "coupon_code" Label Optional,
    COUNTRY = "country" Label Optional,
    SHIPPED_AT = "shipped_at" Time Optional,
    CANCELLED_AT = "cancelled_at" Time Optional,
    REFUNDED_AT = "refunded_at" Time Optional,
    TOTAL = "total" Money Optional,
}

define_columns! { order_items, OrderItems:
    ORDER_ID = "order_id" Id Public,
    ORDER_ITEM_ID = "order_item_id" Id Public,
    PRODUCT_ID = "product_id" Id Public,
    QUANTITY = "quantity" Number Public,
    UNIT_PRICE = "unit_price" Money Public,
    AMOUNT = "amount" Money Public,
    DISCOUNT = "discount" Money Optional,
    TAX = "tax" Money Optional,
    TAX_RATE = "tax_rate" Number Optional,
    COST = "cost" Money Optional,
}

/// The columns that every source has for the model, whether it stores them or not. `amount` is the line's value: the
/// stored one where given, else `quantity × unit_price`.
pub const IMPLIED_COLUMNS: [Column; 3] = [order_items::AMOUNT, orders::IS_TEST, orders::IS_REVENUE];

impl Column {
    /// Returns the built-in columns of `table`.
    pub fn list_built_in(table: Table) -> &'static [Self] {
        match table {
            Table::Customers => customers::ALL,
            Table::Products => products::ALL,
            Table::Orders => orders::ALL,
            Table::OrderItems => order_items::ALL,
        }
    }

    /// Returns the key of `table`; for `order_items`, the key of the order that a line belongs to.
    pub fn get_key(table: Table) -> Self {
        Self::list_built_in(table)[0]
    }

    /// Returns the columns whose values no two rows of `table` may share.
    pub fn list_identity(table: Table) -> &'static [Self] {
        &Self::list_built_in(table)[..if table == Table::OrderItems { 2 } else { 1 }]
    }

    /// Returns sets of columns of `table`. A source must have at least one column of each set.
    pub fn list_required(table: Table) -> &'static [&'static [Self]] {
        use order_items::{AMOUNT, ORDER_ID, PRODUCT_ID, QUANTITY, UNIT_PRICE};
        match table {
            Table::Customers => &[&[customers::CUSTOMER_ID]],
            Table::Products => &[&[products::PRODUCT_ID]],
            Table::Orders => &[&[orders::ORDER_ID], &[orders::ORDERED_AT]],
            Table::OrderItems => &[&[ORDER_ID], &[PRODUCT_ID], &[QUANTITY], &[UNIT_PRICE, AMOUNT]],
        }
    }

    /// Returns the stored columns from which this column's value is computed.
    pub fn list_inputs(self) -> Vec<Self> {
        match self {
            orders::IS_REVENUE => vec![orders::STATUS, orders::IS_TEST, orders::CURRENCY],
            order_items::AMOUNT => vec![order_items::QUANTITY, order_items::UNIT_PRICE, self],
            _ => vec![self],
        }
    }

    /// Returns the table whose column of the same name this one joins: the child of a key, or the parent of a reference.
    pub fn find_linked_table(self) -> Option<Table> {
        match self {
            customers::CUSTOMER_ID | order_items::ORDER_ID => Some(Table::Orders),
            products::PRODUCT_ID | orders::ORDER_ID => Some(Table::OrderItems),
            orders::CUSTOMER_ID => Some(Table::Customers),
            order_items::PRODUCT_ID => Some(Table::Products),
            _ => None,
        }
    }

    pub fn is_public(self) -> bool {
        !matches!(self.visibility, Visibility::Personal | Visibility::Internal)
    }

    pub fn is_personal(self) -> bool {
        self.visibility == Visibility::Personal
    }

    pub fn is_numeric(self) -> bool {
        matches!(self.data_type, DataType::Money | DataType::Number)
    }

    pub fn is_text(self) -> bool {
        matches!(self.data_type, DataType::Id | DataType::Label)
    }

    /// Returns whether the column has a value for each line rather than for each order.
    pub fn is_line_level(self) -> bool {
        matches!(self.table, Table::OrderItems | Table::Products)
    }
}

/// Writes `table.column`.
impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.table.name(), self.name)
    }
}

/// Returns whether `name` is that of a personal column, in any letter case.
pub fn is_personal_column_name(name: &str) -> bool {
    customers::ALL.iter().any(|column| column.is_personal() && column.name.eq_ignore_ascii_case(name))
}
