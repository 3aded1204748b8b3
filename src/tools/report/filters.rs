//! The arguments that select orders, and their translation into filters.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::keys::parse_key;
use crate::error::{Result, ToolError};
use crate::model::SemanticModel;
use crate::model::dimension::{CATEGORY, CHANNEL, CUSTOMER, KeyExpr, PREFECTURE, PRODUCT, STATUS};
use crate::query::filter::{Condition, Filter, Predicate};
use crate::types::money::{Currency, Fixed};

const WHERE: &str = "where";

#[derive(Default, Deserialize, JsonSchema)]
pub struct FilterArguments {
    pub channel: Option<String>,

    pub status: Option<String>,
    pub category: Option<String>,
    pub product_id: Option<String>,
    pub prefecture: Option<String>,
    pub customer_id: Option<String>,

    pub r#where: Option<Vec<WhereCondition>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WhereCondition {
    #[schemars(extend("x-names" = "filter_fields"))]
    field: String,

    op: Option<Operator>,
    values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operator {
    #[default]
    In,
    NotIn,
    Contains,
    Gte,
    Lte,
    IsNull,
    NotNull,
}

impl FilterArguments {
    /// Returns the filters, with `band_width` as the width of any value band that they name.
    pub fn into_filters(self, model: &SemanticModel, band_width: Option<Fixed>) -> Result<Vec<Filter>> {
        let shorthands = [
            ("channel", CHANNEL, self.channel),
            ("status", STATUS, self.status),
            ("category", CATEGORY, self.category),
            ("product_id", PRODUCT, self.product_id),
            ("prefecture", PREFECTURE, self.prefecture),
            ("customer_id", CUSTOMER, self.customer_id),
        ];
        let shorthands = shorthands
            .into_iter()
            .filter_map(|(argument, source, value)| Some(Ok(Filter::from_label(source, value?, argument))));
        let band_width = band_width.unwrap_or_else(|| get_default_band_width(model.shop.currency));
        shorthands
            .chain(self.r#where.into_iter().flatten().map(|condition| condition.into_filter(model, band_width)))
            .collect()
    }
}

impl WhereCondition {
    fn into_filter(self, model: &SemanticModel, band_width: Fixed) -> Result<Filter> {
        let key = model.find_dimension(&self.field).ok_or_else(ToolError::new_internal)?.to_key(band_width);
        let (operator, values) = (self.op.unwrap_or_default(), self.values.unwrap_or_default());
        let condition = match operator {
            _ if values.iter().any(String::is_empty) => {
                Err("a value is blank. Use the op is_null or not_null for blanks.".to_owned())
            }
            _ if key.get_label_source().is_some() => operator.build_predicate(values).map(Condition::OnLabels),
            Operator::Contains => Err("contains applies only to text. Use in, gte or lte.".to_owned()),
            _ => {
                let keys = values.iter().map(|value| parse_key(key, value, model.shop.currency)).try_collect();
                keys.and_then(|keys| operator.build_predicate(keys)).map(Condition::OnKeys)
            }
        };
        let condition = condition
            .map_err(|problem| ToolError::from_invalid_argument(WHERE, format!("for {}, {problem}", self.field)))?;
        Ok(Filter { key, condition, argument: WHERE })
    }
}

impl Operator {
    fn build_predicate<T>(self, mut values: Vec<T>) -> Result<Predicate<T>, String> {
        match (self, values.len()) {
            (Self::In, 1..) => Ok(Predicate::In(values)),
            (Self::NotIn, 1..) => Ok(Predicate::NotIn(values)),
            (Self::Contains, 1..) => Ok(Predicate::Contains(values)),
            (Self::Gte, 1) => Ok(Predicate::AtLeast(values.remove(0))),
            (Self::Lte, 1) => Ok(Predicate::AtMost(values.remove(0))),
            (Self::IsNull, 0) => Ok(Predicate::IsNull),
            (Self::NotNull, 0) => Ok(Predicate::NotNull),
            (Self::In | Self::NotIn | Self::Contains, _) => Err("`values` is empty. Give at least one.".to_owned()),
            (Self::Gte | Self::Lte, count) => {
                Err(format!("`values` has {count} items. Give exactly one for gte and lte."))
            }
            (Self::IsNull | Self::NotNull, _) => {
                Err("is_null and not_null take no `values`. Leave them out.".to_owned())
            }
        }
    }
}

/// Returns a thousand minor units: 1,000 yen or 10 dollars.
pub fn get_default_band_width(currency: Currency) -> Fixed {
    Fixed::from_scaled(currency.get_minor_unit().to_scaled() * 1000)
}

/// Returns whether `filters` name the statuses to count, which then replace those of the basis.
pub fn selects_statuses(filters: &[Filter]) -> bool {
    filters.iter().any(|filter| {
        filter.key == KeyExpr::Label(STATUS) && matches!(filter.condition, Condition::OnLabels(Predicate::In(_)))
    })
}
