//! Conditions on the value of a dimension.

use crate::model::dimension::{KeyExpr, LabelSource};

/// The value of a `KeyExpr`, as that type documents it.
pub type GroupKey = i64;

/// The key of a null value, for every dimension.
pub const NULL_KEY: GroupKey = i64::MIN;

/// A condition on values of type `T`. Only `NotIn` and `IsNull` hold for a null.
#[derive(Clone, Debug, PartialEq)]
pub enum Predicate<T> {
    In(Vec<T>),
    NotIn(Vec<T>),
    /// The value has one of these as a substring. It applies to labels only.
    Contains(Vec<T>),
    AtLeast(T),
    AtMost(T),
    IsNull,
    NotNull,
}

/// A condition, on labels as they were typed or on keys.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// `LabelDictionary::match_labels` decides which labels it holds for.
    OnLabels(Predicate<String>),
    /// For a label, the keys are group codes from an earlier result of the same session, and may include `NULL_KEY`.
    OnKeys(Predicate<GroupKey>),
}

/// Keeps the orders, or for a line-level key the lines, whose `key` meets `condition`.
#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    pub key: KeyExpr,
    pub condition: Condition,
    /// The argument that it came from, for error messages.
    pub argument: &'static str,
}

impl Filter {
    /// Returns the filter that keeps the rows whose `source` is `label`.
    pub fn from_label(source: LabelSource, label: String, argument: &'static str) -> Self {
        Self { key: KeyExpr::Label(source), condition: Condition::OnLabels(Predicate::In(vec![label])), argument }
    }
}

impl Predicate<GroupKey> {
    pub fn matches_key(&self, key: GroupKey) -> bool {
        match self {
            Self::In(keys) => keys.contains(&key),
            Self::NotIn(keys) => !keys.contains(&key),
            Self::Contains(_) => false,
            Self::AtLeast(bound) => key != NULL_KEY && key >= *bound,
            Self::AtMost(bound) => key != NULL_KEY && key <= *bound,
            Self::IsNull => key == NULL_KEY,
            Self::NotNull => key != NULL_KEY,
        }
    }
}
