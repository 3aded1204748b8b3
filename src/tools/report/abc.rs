//! ABC analysis: classes of products by their cumulative share of revenue.

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::cells::{NumericColumn, format_rate};
use super::keys::compare_keys;
use crate::backend::QuerySession;
use crate::config::MetricUnit::Percent;
use crate::model::dimension::{KeyExpr, PRODUCT};
use crate::query::filter::GroupKey;
use crate::types::money::Fixed;

pub const SHARE_COLUMNS: [NumericColumn; 2] = [("share", Percent), ("cumulative_share", Percent)];
pub const CLASS_COLUMN: &str = "abc_class";
const CLASSES: [&str; 3] = ["A", "B", "C"];
/// A product is in a class while the share of those before it is under the class's percentage.
const CLASS_LIMITS: [i128; 2] = [80, 95];
/// The Pareto curve has a point after each of this many equal parts of the products.
const CURVE_POINTS: usize = 20;

/// The products that were sold, by revenue, descending.
pub struct AbcAnalysis {
    /// Each product's revenue, and that of the products before it.
    revenues: HashMap<GroupKey, [Fixed; 2]>,
    cumulative_revenues: Vec<Fixed>,
    class_counts: [usize; CLASSES.len()],
    total: Fixed,
}

impl AbcAnalysis {
    /// `products` has the revenue of each.
    pub fn new(session: &dyn QuerySession, mut products: Vec<(GroupKey, Fixed)>) -> Self {
        products.sort_unstable_by(|a, b| {
            b.1.cmp(&a.1).then_with(|| compare_keys(session, KeyExpr::Label(PRODUCT), a.0, b.0))
        });
        let (total, mut preceding) = (products.iter().map(|&(_, revenue)| revenue).sum(), Fixed::ZERO);
        let (revenues, cumulative_revenues, class_counts) = Default::default();
        let mut analysis = Self { revenues, cumulative_revenues, class_counts, total };
        analysis.revenues.reserve(products.len());
        for (product, revenue) in products {
            analysis.revenues.insert(product, [revenue, preceding]);
            analysis.class_counts[analysis.find_class(revenue, preceding)] += 1;
            preceding += revenue;
            analysis.cumulative_revenues.push(preceding);
        }
        analysis
    }

    /// Returns the values of `SHARE_COLUMNS` and `CLASS_COLUMN`, which are null unless the total is positive.
    pub fn format_product(&self, product: GroupKey) -> [Value; 3] {
        let [revenue, preceding] = self.revenues.get(&product).copied().unwrap_or([Fixed::ZERO, self.total]);
        let values = [
            self.format_share(revenue),
            self.format_share(preceding + revenue),
            CLASSES[self.find_class(revenue, preceding)].into(),
        ];
        if self.total > Fixed::ZERO { values } else { Default::default() }
    }

    /// Returns the number of products in each class, unless the total is not positive.
    pub fn format_class_counts(&self) -> Option<Map<String, Value>> {
        let counts = CLASSES.iter().zip(self.class_counts).map(|(&class, count)| (class.to_owned(), count.into()));
        (self.total > Fixed::ZERO).then(|| counts.collect())
    }

    /// Returns points of the Pareto curve, each a number of products and their cumulative share.
    pub fn list_curve_points(&self) -> Vec<(usize, Value)> {
        let ([a, b, _], count) = (self.class_counts, self.cumulative_revenues.len());
        let ranks = (1..=CURVE_POINTS).map(|point| (point * count).div_ceil(CURVE_POINTS)).chain([a, a + b]);
        let ranks = ranks.filter(|&rank| rank > 0 && self.total > Fixed::ZERO).sorted().dedup();
        ranks.map(|rank| (rank, self.format_share(self.cumulative_revenues[rank - 1]))).collect()
    }

    fn find_class(&self, revenue: Fixed, preceding: Fixed) -> usize {
        let is_under =
            |&limit: &i128| i128::from(preceding.to_scaled()) * 100 < i128::from(self.total.to_scaled()) * limit;
        CLASS_LIMITS.iter().position(is_under).filter(|_| revenue > Fixed::ZERO).unwrap_or(CLASS_LIMITS.len())
    }

    fn format_share(&self, revenue: Fixed) -> Value {
        format_rate(revenue.to_decimal(), self.total.to_decimal())
    }
}
