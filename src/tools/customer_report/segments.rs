//! RFM scores, and the segments that they define.

use schemars::JsonSchema;
use serde::Deserialize;

use self::Segment::*;

/// The highest score. The lowest is 1.
pub const MAX_SCORE: usize = 5;

/// By the recency score, and then by the mean of the frequency and monetary scores, rounded down.
const SEGMENTS: [[Segment; MAX_SCORE]; MAX_SCORE] = [
    [Dormant, Dormant, AtRisk, AtRisk, PreviouslyLoyal],
    [Dormant, Dormant, AtRisk, AtRisk, PreviouslyLoyal],
    [AlmostLost, AlmostLost, NeedsAttention, Loyal, Loyal],
    [Promising, Active, Active, Loyal, Loyal],
    [New, Active, Active, Champions, Champions],
];

// Reports list them in this order.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Segment {
    Champions,
    Loyal,
    Active,
    New,
    Promising,
    NeedsAttention,
    AlmostLost,
    AtRisk,
    PreviouslyLoyal,
    Dormant,
}

/// The values above which a customer scores 2, 3, 4 and 5.
///
/// A score is 1, plus the number of whole fifths of the customers who have a lower value. So equal values score equally.
pub struct Quintiles<T>(pub [T; MAX_SCORE - 1]);

impl Segment {
    /// Returns the segment of a cell of the grid. Both scores are counted from 1.
    pub fn from_scores(recency_score: usize, value_score: usize) -> Self {
        SEGMENTS[recency_score - 1][value_score - 1]
    }
}

impl<T: Copy + Ord> Quintiles<T> {
    /// Returns `None` if there are no `values`.
    pub fn new(mut values: Vec<T>) -> Option<Self> {
        let (count, mut start) = (values.len(), 0);
        (count > 0).then(|| {
            Self(std::array::from_fn(|fifth| {
                let index = ((fifth + 1) * count).div_ceil(MAX_SCORE) - 1;
                let threshold = *values[start..].select_nth_unstable(index - start).1;
                start = index;
                threshold
            }))
        })
    }

    #[inline]
    pub fn compute_score(&self, value: T) -> usize {
        1 + self.0.iter().filter(|&&threshold| value > threshold).count()
    }
}
