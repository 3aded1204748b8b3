//! Reads the result of a `CohortQuery`.

use foldhash::HashMap;

use super::aggregate::{read_key, read_number};
use crate::backend::sql::dictionaries::Dictionaries;
use crate::backend::sql::planner::cohorts::{RepeatLayout, RetentionLayout};
use crate::backend::sql::rows::Row;
use crate::error::Result;
use crate::model::dimension::KeyExpr;
use crate::query::cohort::{CohortMonth, RepeatStatistics};
use crate::query::filter::GroupKey;

/// Rolls `rows` up into the groups of `dimension`, whose labels it adds to `dictionaries`.
pub fn decode_repeats(
    dictionaries: &mut Dictionaries,
    dimension: Option<KeyExpr>,
    layout: &RepeatLayout,
    rows: Vec<Row>,
) -> Result<Vec<(GroupKey, RepeatStatistics)>> {
    let mut groups: HashMap<GroupKey, RepeatStatistics> = HashMap::default();
    for row in rows {
        let key = dimension.map_or(Ok(0), |dimension| read_key(dictionaries, dimension, row, layout.key))?;
        groups.entry(key).or_default().add_customers(
            row.get_count(layout.customer_count),
            row.has_value(layout.days_to_second_order)
                .then(|| row.get_count(layout.days_to_second_order).cast_signed()),
            row.has_value(layout.has_third_order),
            read_number(row, layout.revenue)?.unwrap_or_default(),
        );
    }
    Ok(groups.into_iter().collect())
}

pub fn decode_cohort_month(layout: &RetentionLayout, row: Row) -> Result<CohortMonth> {
    Ok(CohortMonth {
        cohort: row.get_count(layout.cohort).cast_signed(),
        month: row.get_count(layout.month).cast_signed(),
        customer_count: row.get_count(layout.customer_count),
        revenue: read_number(row, layout.revenue)?.unwrap_or_default(),
    })
}
