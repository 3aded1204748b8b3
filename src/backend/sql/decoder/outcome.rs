//! What running one plan leads to.

use crate::error::Result;

/// The result of a statement, or the assumption of its plan that turned out to be wrong.
pub enum Outcome<T> {
    Complete(T),
    /// An optimistic plan met a fault or an unpriced line.
    NeedsExactPlan,
    /// A filter met a spelling that its dictionary lacks.
    NeedsSpellings,
    /// The plan merged or classified spellings, and the result has added one to their dictionary.
    NeedsNewPlan,
}

impl<T> Outcome<T> {
    /// Converts a complete result.
    pub fn try_map<U>(self, convert: impl FnOnce(T) -> Result<U>) -> Result<Outcome<U>> {
        Ok(match self {
            Self::Complete(result) => Outcome::Complete(convert(result)?),
            Self::NeedsExactPlan => Outcome::NeedsExactPlan,
            Self::NeedsSpellings => Outcome::NeedsSpellings,
            Self::NeedsNewPlan => Outcome::NeedsNewPlan,
        })
    }
}
