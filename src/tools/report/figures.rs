//! The numeric columns of a report, and their rounded values.

use foldhash::HashMap;
use itertools::Itertools;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde_json::{Map, Value};

use super::results::{Comparability, ComparedResult, Group, Side, Totals};
use crate::config::MetricUnit;
use crate::error::{Result, ToolError};
use crate::model::SemanticModel;
use crate::model::metric::{AVERAGE_ORDER_VALUE_METRIC, Metric, ORDERS_METRIC, REVENUE_METRIC, Window};
use crate::query::filter::GroupKey;
use crate::types::calendar::Day;
use crate::types::money::{Currency, format_decimal, format_percentage};

const NUMBER_DECIMALS: u32 = 4;

/// The metrics that every sales summary starts with.
pub const SUMMARY_METRICS: [Metric; 3] = [ORDERS_METRIC, REVENUE_METRIC, AVERAGE_ORDER_VALUE_METRIC];
/// The figures that every comparison adds.
pub const REVENUE_COMPARISON: [Figure; 3] = [
    Figure::Value(REVENUE_METRIC, Side::Previous),
    Figure::Change(REVENUE_METRIC),
    Figure::ChangePercent(REVENUE_METRIC),
];

/// A numeric column of a report.
#[derive(Clone, Copy)]
pub enum Figure {
    Value(Metric, Side),
    Change(Metric),
    ChangePercent(Metric),
}

/// Computes the figures of a report's rows, which must be passed in their order.
pub struct FigureFormatter<'a> {
    figures: &'a [Figure],
    totals: &'a Totals,
    /// What a share is a part of.
    share_totals: &'a Totals,
    currency: Currency,
    /// By the figure's index and the row's partition.
    running_totals: HashMap<(usize, GroupKey), Decimal>,
}

/// Returns `base`, then the metrics with these `names`, each followed by its companion, without duplicates.
pub fn resolve_metrics<'a>(
    model: &SemanticModel,
    base: &[Metric],
    names: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<Metric>> {
    let mut metrics = base.to_vec();
    for name in names {
        let metric = model.find_metric(name).ok_or_else(ToolError::new_internal)?;
        metrics.extend([metric].into_iter().chain(metric.companion.and_then(|name| model.find_metric(name))));
    }
    Ok(metrics.into_iter().unique_by(|metric| metric.name).collect())
}

/// Returns the current value of each of `metrics`, and for a comparison their previous values and the revenue's change.
pub fn list_figures(metrics: &[Metric], is_compared: bool) -> Vec<Figure> {
    let previous = metrics
        .iter()
        .filter(|metric| metric.name != REVENUE_METRIC.name)
        .map(|&metric| Figure::Value(metric, Side::Previous));
    let comparison = REVENUE_COMPARISON.into_iter().chain(previous).filter(|_| is_compared);
    metrics.iter().map(|&metric| Figure::Value(metric, Side::Current)).chain(comparison).collect()
}

/// Returns the unit of each metric by name.
pub fn list_units(metrics: &[Metric]) -> Map<String, Value> {
    metrics.iter().map(|metric| (metric.name.to_owned(), <&str>::from(metric.unit).into())).collect()
}

impl Figure {
    pub fn format_name(&self) -> String {
        match self {
            Self::Value(metric, Side::Current) => metric.name.to_owned(),
            Self::Value(metric, Side::Previous) => format!("previous_{}", metric.name),
            Self::Change(metric) => format!("{}_change", metric.name),
            Self::ChangePercent(metric) => format!("{}_change_pct", metric.name),
        }
    }
}

impl<'a> FigureFormatter<'a> {
    pub fn new(figures: &'a [Figure], totals: &'a Totals, currency: Currency) -> Self {
        Self { figures, totals, share_totals: totals, currency, running_totals: HashMap::default() }
    }

    /// Takes each row's share of `share_totals`, for rows that have orders which the report's totals leave out.
    pub fn with_share_totals(self, share_totals: &'a Totals) -> Self {
        Self { share_totals, ..self }
    }

    /// Returns the figures of the totals by name.
    pub fn format_totals(&self) -> Map<String, Value> {
        let values =
            Self::new(self.figures, self.totals, self.currency).format_row(&self.totals.result, &self.totals.group, 0);
        self.figures.iter().map(Figure::format_name).zip(values).collect()
    }

    /// Returns the figures of `group`. A running total covers the earlier rows that had the same `partition`.
    pub fn format_row(&mut self, result: &ComparedResult, group: &Group, partition: GroupKey) -> Vec<Value> {
        let figures = self.figures;
        let format_figure = |(index, figure)| {
            let (value, unit) = self.compute_figure(result, group, figure, (index, partition))?;
            Some(match unit {
                MetricUnit::Money => format_decimal(value, self.currency.minor_digits),
                MetricUnit::Number => format_decimal(value, NUMBER_DECIMALS),
                MetricUnit::Percent => format_percentage(value),
                MetricUnit::Date => (Day::EPOCH + value.to_i32()?).to_string().into(),
            })
        };
        figures.iter().enumerate().map(format_figure).map(Value::from).collect()
    }

    fn compute_figure(
        &mut self,
        result: &ComparedResult,
        group: &Group,
        figure: &Figure,
        running_total_key: (usize, GroupKey),
    ) -> Option<(Decimal, MetricUnit)> {
        let evaluate = |metric: &Metric, side| result.evaluate_formula(metric.formula, group, side);
        let compute_change = |metric| evaluate(metric, Side::Current)?.checked_sub(evaluate(metric, Side::Previous)?);
        let compute_percentage = |part: Decimal, whole| part.checked_div(whole)?.checked_mul(Decimal::ONE_HUNDRED);
        match (figure, group.comparability.max(self.totals.group.comparability)) {
            (Figure::Value(_, Side::Previous), Comparability::NoWindow) => None,
            (&Figure::Value(_, side), _) if group.is_unknown[side as usize] => None,
            (Figure::Change(_) | Figure::ChangePercent(_), _) if group.has_unknown_change => None,
            (&Figure::Value(ref metric, side), _) => {
                let value = evaluate(metric, side)?;
                let value = match metric.window {
                    None => value,
                    Some(Window::ShareOfTotal) => compute_percentage(
                        value,
                        self.share_totals.result.evaluate_formula(metric.formula, &self.share_totals.group, side)?,
                    )?,
                    Some(Window::RunningTotal) => *self
                        .running_totals
                        .entry(running_total_key)
                        .and_modify(|total| *total += value)
                        .or_insert(value),
                };
                Some((value, metric.unit))
            }
            (Figure::Change(metric), Comparability::Full | Comparability::NoPercentage) => {
                Some((compute_change(metric)?, metric.unit))
            }
            // A rise is positive even from a negative base.
            (Figure::ChangePercent(metric), Comparability::Full) => Some((
                compute_percentage(compute_change(metric)?, evaluate(metric, Side::Previous)?.abs())?,
                MetricUnit::Percent,
            )),
            _ => None,
        }
    }
}
