//! A layout: which header feeds which field, what the statuses mean, and which rows are not products.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::field::Field;
use crate::config::{NamedTimeZone, parse_toml, read_text};
use crate::import::values::DateOrder;
use crate::types::money::Currency;

/// The name and the definition of each built-in layout.
pub const BUILT_IN_LAYOUTS: [(&str, &str); 9] = [
    ("shopify", include_str!("../../../data/layouts/shopify.toml")),
    ("amazon", include_str!("../../../data/layouts/amazon.toml")),
    ("rakuten", include_str!("../../../data/layouts/rakuten.toml")),
    ("base", include_str!("../../../data/layouts/base.toml")),
    ("eccube", include_str!("../../../data/layouts/eccube.toml")),
    ("woocommerce", include_str!("../../../data/layouts/woocommerce.toml")),
    ("colorme", include_str!("../../../data/layouts/colorme.toml")),
    ("etsy", include_str!("../../../data/layouts/etsy.toml")),
    ("square", include_str!("../../../data/layouts/square.toml")),
];

/// A layout file. `docs/layouts.md` describes each key.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Layout {
    #[serde(skip)]
    pub name: String,
    pub channel: Option<String>,
    pub recognised_by: Vec<String>,
    pub currency: Option<Currency>,
    pub timezone: Option<NamedTimeZone>,
    pub offsets_are_local: bool,
    pub date_order: Option<DateOrder>,
    pub tabs_are_unquoted: bool,
    pub blank_amount_is_zero: bool,
    pub blank_amount_is_unpriced: bool,
    pub omits_returns: bool,
    pub undetermined: Option<String>,
    pub shipping_tax_percent: Option<u8>,
    pub included_tax_is_added_in: Vec<Currency>,
    pub columns: BTreeMap<Field, Alternatives>,
    pub statuses: Vec<StatusRule>,
    pub lines: Vec<LineRule>,
}

/// One text, or several in order of preference.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected text, or a list of texts")]
pub enum Alternatives {
    One(String),
    Several(Vec<String>),
}

/// For each header, the values of which its cell must have one.
pub type Condition = BTreeMap<String, Alternatives>;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatusRule {
    pub status: Status,
    pub when: Condition,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LineRule {
    pub kind: LineKind,
    pub when: Condition,
    /// Whether the rule is dropped, rather than the file refused, if one of its columns is absent.
    #[serde(default)]
    pub optional: bool,
}

/// What a status rule can say of an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::IntoStaticStr, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Unpaid,
    Pending,
    Completed,
    Cancelled,
    Returned,
    /// An unfinished checkout, or an order of another channel.
    Ignored,
    /// The shop has removed the order.
    Deleted,
}

/// What a line rule can say of a row.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Product,
    /// A product to which its share of the order's tax is added.
    BeforeTax,
    /// Its amount belongs to the product above it.
    Option,
    /// It is in the order's subtotal, and is not a sale until it is spent.
    GiftCard,
    /// A refunded item. Those of one order and time form a returned order of their own, which holds the refund.
    Credit,
    Shipping,
    Discount,
    /// It is in the order's total, and is neither merchandise nor shipping.
    Fee,
    Ignored,
}

impl LineKind {
    /// Returns whether such a line is in its order's subtotal as a line of its own.
    pub fn is_item(self) -> bool {
        matches!(self, Self::Product | Self::BeforeTax | Self::GiftCard | Self::Credit)
    }
}

impl Alternatives {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Several(several) => several,
        }
    }
}

impl Layout {
    /// Returns every built-in layout, or only the one called `name`.
    pub fn list_built_in(name: Option<&str>) -> Result<Vec<Self>> {
        let selected = BUILT_IN_LAYOUTS.iter().filter(|(own, _)| name.is_none_or(|name| name == *own));
        selected.map(|(name, text)| Self::parse(name, text)).collect()
    }

    /// Reads the operator's layout file.
    pub fn load(path: &Path) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let layout = read_text(path).map_err(anyhow::Error::from).and_then(|text| Self::parse(&name, &text));
        layout.with_context(|| format!("cannot use the layout {}", path.display()))
    }

    fn parse(name: &str, text: &str) -> Result<Self> {
        let layout = Self { name: name.to_owned(), ..parse_toml(text)? };
        for any_of in [&[Field::OrderedAt][..], &[Field::UnitPrice, Field::Amount]] {
            ensure!(
                any_of.iter().any(|field| layout.columns.contains_key(field)),
                "[columns] needs {}",
                any_of.iter().join(" or ")
            );
        }
        Ok(layout)
    }
}
