//! Applies what imported exports leave unknown to one report: missing days, and facts that a channel cannot record.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::notes::Notes;
use super::results::{Group, Side};
use crate::backend::QuerySession;
use crate::config::ShopConfig;
use crate::error::Result;
use crate::model::dimension::{CHANNEL, KeyExpr};
use crate::model::measure::{ChannelScope, Measure};
use crate::model::metric::Metric;
use crate::query::aggregate::{AggregateQuery, AggregateResult};
use crate::query::filter::{Condition, Filter, GroupKey, Predicate};
use crate::query::labels::LabelDictionary;
use crate::query::provenance::{Gap, Provenance, merge_ranges};
use crate::types::calendar::{DateRange, Day};
use crate::types::capability::Capabilities;
use crate::types::comparison::Comparison;
use crate::types::money::Fixed;
use crate::types::text::{fold_label, format_list};
use crate::types::time_range::TimeRange;

const MAX_LISTED_GAPS: usize = 50;
const MAX_LISTED_FILES: usize = 10;

/// Days of one channel that no imported file covers.
#[derive(Serialize)]
pub struct MissingData {
    channel: String,
    date_from: String,
    date_to: String,
}

/// The coverage of the channels and days that one report selects. It is empty unless the data was imported.
#[derive(Default)]
pub struct ReportCoverage {
    provenance: Option<Arc<Provenance>>,
    channels: Vec<String>,
    days: Vec<DateRange>,
    gaps: Vec<Gap>,
    /// The first day that an export of any of the channels covers.
    first_day: Option<Day>,
    /// Whether no export has an order, so that no day is known to have none.
    has_no_exports: bool,
    /// The channels that have a leading gap within the report, on days that another channel's history includes.
    late_channels: Vec<String>,
    /// For each capability that some of the channels lack, their names.
    lacking_channels: Vec<(Capabilities, Vec<String>)>,
}

impl ReportCoverage {
    /// `days` are the dates of the orders that the report may read.
    pub fn new(provenance: Arc<Provenance>, filters: &[Filter], days: Vec<DateRange>, shop: &ShopConfig) -> Self {
        let mut names = LabelDictionary::new(CHANNEL.collation);
        let codes = provenance.channels.iter().map(|channel| names.intern(Some(channel.name.as_bytes()))).collect_vec();
        let masks = filters
            .iter()
            .filter(|filter| filter.key == KeyExpr::Label(CHANNEL))
            .filter_map(|filter| names.match_labels(filter, shop).ok())
            .collect_vec();
        let channels = provenance
            .channels
            .iter()
            .zip(codes)
            .filter(|&(_, code)| masks.iter().all(|mask| mask[code as usize]))
            .map(|(channel, _)| channel)
            .collect_vec();
        let list_lacking = |capability| {
            let lacking =
                channels.iter().filter(|channel| days.iter().any(|&days| channel.lacks_capability(capability, days)));
            Some((capability, lacking.map(|channel| channel.name.clone()).collect_vec()))
                .filter(|(_, names)| !names.is_empty())
        };
        let lacking_channels = Capabilities::all().iter().filter_map(list_lacking).collect();
        Self {
            first_day: channels.iter().filter_map(|channel| Some(channel.covered.first()?.first)).min(),
            channels: channels.iter().map(|channel| channel.name.clone()).collect(),
            has_no_exports: provenance.find_covered_days().is_none(),
            provenance: Some(provenance),
            days,
            lacking_channels,
            ..Self::default()
        }
    }

    /// Finds the gaps for a report of `period`. Whether the days before the first export are one depends on how many of
    /// them the report asks for.
    pub fn find_gaps(&mut self, period: TimeRange, comparison: Option<Comparison>, today: Day) {
        let Some(provenance) = &self.provenance else { return };
        let sides = [period, comparison.map_or(period, |it| it.previous)].map(TimeRange::to_days);
        self.gaps = provenance.list_gaps(sides[0].first.min(sides[1].first), today);
        self.gaps.retain(|gap| self.channels.contains(&gap.channel));
        let is_late = |gap: &&Gap| {
            let days = DateRange { first: self.first_day.unwrap_or(gap.days.last + 1), ..gap.days };
            gap.is_leading && sides.iter().any(|side| side.intersect(days).count_days() > 0)
        };
        self.late_channels =
            self.gaps.iter().filter(is_late).map(|gap| format!("{} ({})", gap.channel, gap.days.last + 1)).collect();
    }

    /// Returns the gaps within `ranges`.
    pub fn list_missing_data(&self, ranges: &[TimeRange]) -> Vec<MissingData> {
        let list_within = |channel: &String| {
            let gaps = self.gaps.iter().filter(|gap| gap.channel == *channel).cartesian_product(ranges);
            let parts = merge_ranges(
                gaps.map(|(gap, range)| gap.days.intersect(range.to_days())).filter(|days| days.count_days() > 0),
            );
            parts
                .into_iter()
                .map(|days| MissingData {
                    channel: channel.clone(),
                    date_from: days.first.to_string(),
                    date_to: days.last.to_string(),
                })
                .collect_vec()
        };
        self.channels.iter().flat_map(list_within).take(MAX_LISTED_GAPS).collect()
    }

    /// Marks the figures of `group` that a gap makes unknown. `channel` is the group's own, if it has one.
    pub fn mark_gaps(&self, group: &mut Group, channel: Option<&str>, current: TimeRange, previous: Option<TimeRange>) {
        let gaps = self
            .gaps
            .iter()
            .filter(|gap| channel.is_none_or(|channel| fold_label(channel) == fold_label(&gap.channel)));
        let mut is_uncovered = [self.has_no_exports, self.has_no_exports && previous.is_some()];
        for gap in gaps {
            let missing = TimeRange::from(gap.days);
            let find_overlaps = |missing: TimeRange| {
                [Some(current), previous].map(|range| range.is_some_and(|range| !range.intersect(missing).is_empty()))
            };
            let unknown = if channel.is_none() { self.get_unknown_days(gap).into() } else { missing };
            for (is_uncovered, overlaps) in is_uncovered.iter_mut().zip(find_overlaps(unknown)) {
                *is_uncovered |= overlaps;
            }
            // A channel that is missing from the whole of both sides causes no change.
            group.has_unknown_change |= find_overlaps(missing).contains(&true)
                && !(missing.contains_range(current) && previous.is_some_and(|range| missing.contains_range(range)));
        }
        for side in [Side::Current, Side::Previous] {
            group.is_unknown[side as usize] |= is_uncovered[side as usize] && !group.has_orders(side);
        }
        group.has_unknown_change |= group.is_unknown.contains(&true);
    }

    /// Returns the first and last of `days` on which the selected channels' total is unknown.
    pub fn find_gap_days(&self, days: DateRange) -> Option<DateRange> {
        let gaps =
            self.gaps.iter().map(|gap| self.get_unknown_days(gap).intersect(days)).filter(|days| days.count_days() > 0);
        gaps.reduce(|all, days| all.extend_to(days.first).extend_to(days.last))
    }

    /// A channel whose exports start later may have opened later, so it leaves the others' past as it is.
    fn get_unknown_days(&self, gap: &Gap) -> DateRange {
        match self.first_day.filter(|_| gap.is_leading) {
            Some(first_day) => DateRange { last: gap.days.last.min(first_day - 1), ..gap.days },
            None => gap.days,
        }
    }

    pub fn has_gaps(&self) -> bool {
        self.has_no_exports || !self.gaps.is_empty()
    }

    /// Adds a note on each thing that the exports leave out of a report of `metrics`.
    pub fn add_notes(&self, notes: &mut Notes, metrics: &[Metric], shop: &ShopConfig) {
        let Some(provenance) = &self.provenance else { return };
        for (capability, channels) in &self.lacking_channels {
            if *capability == Capabilities::REFUNDS_IN_ORDERS {
                notes.add(format!(
                    "In {}, each refund is a returned order of value 0 on the day of the refund. It is in refunds and \
                     net_revenue, and is not deducted from revenue.",
                    format_list(channels)
                ));
                continue;
            }
            let depends = |metric: &&Metric| {
                metric
                    .formula
                    .list_measures()
                    .iter()
                    .any(|measure| measure.channels.get_capability() == Some(*capability))
            };
            let names = metrics.iter().filter(depends).map(|metric| metric.name).collect_vec();
            if !names.is_empty() {
                let scope = match channels.len() == self.channels.len() {
                    true => ": each is null",
                    false => " there: each is null, or covers only the other channels",
                };
                let (channels, noun, names) = (format_list(channels), capability.get_noun(), format_list(names));
                notes
                    .add(format!("The exports of {channels} do not record {noun}, so {names} cannot be known{scope}."));
            }
        }
        if !self.late_channels.is_empty() {
            notes.add(format!(
                "The exports of these channels start later than the others': {}. If a channel opened then, nothing is missing \
                 before that day; otherwise the figures lack its earlier orders. A change across that day is null.",
                format_list(&self.late_channels)
            ));
        }
        let is_reported =
            |gap: &&Gap| self.has_no_exports || self.days.iter().any(|days| days.intersect(gap.days).count_days() > 0);
        let removed_files =
            self.gaps.iter().filter(is_reported).filter_map(|gap| gap.removed_file.as_ref()).unique().collect_vec();
        if !removed_files.is_empty() {
            notes.add(format!(
                "These files were removed or overwritten, and no other file covers all their dates: {}.",
                format_list(removed_files)
            ));
        }
        let is_selected = |day: Day| self.days.iter().any(|days| days.contains(day));
        let set_aside = provenance
            .set_aside
            .iter()
            .filter(|orders| self.channels.contains(&orders.channel) && orders.day.is_none_or(is_selected))
            .collect_vec();
        if !set_aside.is_empty() {
            notes.add(format!(
                "Orders of these dates that were set aside at import, and are in no figure: {}, whose readable lines come to {}. They are in {}.",
                set_aside.iter().map(|orders| orders.order_count).sum::<u32>(),
                shop.currency.format_amount(set_aside.iter().map(|orders| orders.amount).sum()),
                set_aside.iter().map(|orders| &orders.file).unique().take(MAX_LISTED_FILES).join(", ")
            ));
        }
        let is_excluded = |name: &String| {
            provenance.channels.iter().any(|channel| channel.name == *name) && !self.channels.contains(name)
        };
        let unreadable = provenance
            .unreadable_files
            .iter()
            .filter(|file| !file.channel.as_ref().is_some_and(is_excluded))
            .map(|file| &file.file)
            .collect_vec();
        if !unreadable.is_empty() {
            notes.add(format!(
                "These files could not be read, so the figures may be incomplete; describe_schema says why: {}.",
                format_list(unreadable)
            ));
        }
    }

    /// Runs `queries`, with each measure restricted to the channels of its scope.
    pub fn run_scoped_queries(
        &self,
        session: &mut dyn QuerySession,
        queries: &[AggregateQuery],
    ) -> Result<Vec<AggregateResult>> {
        // Each query is followed by one for each scope that restricts it.
        let list_scopes = |query: &AggregateQuery| {
            query
                .measures
                .iter()
                .map(|measure| measure.channels)
                .filter(|&scope| self.find_lacking(scope).is_some())
                .unique()
                .collect_vec()
        };
        let list_measures = |query: &AggregateQuery, is_included: &dyn Fn(ChannelScope) -> bool| {
            query
                .measures
                .iter()
                .filter(|measure| is_included(measure.channels))
                .map(|measure| measure.with_channels(ChannelScope::All))
                .unique()
                .collect_vec()
        };
        let mut unscoped = Vec::new();
        for query in queries {
            unscoped.push(AggregateQuery {
                measures: list_measures(query, &|scope| !matches!(scope, ChannelScope::Lacking(_))),
                ..query.clone()
            });
            for scope in list_scopes(query) {
                let filters =
                    query.filters.iter().cloned().chain([self.build_channel_filter(session, scope)]).collect();
                unscoped.push(AggregateQuery {
                    measures: list_measures(query, &|own| own == scope),
                    filters,
                    ..query.clone()
                });
            }
        }
        let mut results = unscoped.iter().zip(session.run_aggregates(&unscoped)?);
        let combine_results = |query: &AggregateQuery| {
            let (main_query, mut main) = results.next()?;
            let restricted = list_scopes(query).into_iter().zip(results.by_ref()).collect_vec();
            let find_index = |query: &AggregateQuery, measure: &Measure| {
                query.measures.iter().position(|own| *own == measure.with_channels(ChannelScope::All))
            };
            let collect_values = |measure: &Measure| match restricted
                .iter()
                .find(|(scope, _)| *scope == measure.channels)
            {
                Some((_, (query, result))) => {
                    let values: HashMap<_, _> =
                        result.keys.iter().zip(result.values.get(find_index(query, measure)?)?).collect();
                    Some(main.keys.iter().map(|keys| values.get(keys).map_or(Fixed::ZERO, |value| **value)).collect())
                }
                None if matches!(measure.channels, ChannelScope::Lacking(_)) => None,
                None => main.values.get(find_index(main_query, measure)?).cloned(),
            };
            main.values = query.measures.iter().map(collect_values).map(Option::unwrap_or_default).collect();
            Some(main)
        };
        Ok(queries.iter().filter_map(combine_results).collect())
    }

    fn find_lacking(&self, scope: ChannelScope) -> Option<&[String]> {
        self.lacking_channels
            .iter()
            .find(|(capability, _)| Some(*capability) == scope.get_capability())
            .map(|(_, names)| &names[..])
    }

    fn build_channel_filter(&self, session: &dyn QuerySession, scope: ChannelScope) -> Filter {
        let (names, channels) = (self.find_lacking(scope).unwrap_or_default(), session.get_dictionary(CHANNEL));
        let keys: Vec<GroupKey> = names
            .iter()
            .filter_map(|name| Some(channels.get_group_key(channels.find_spelling(name.as_bytes())?)))
            .collect();
        let predicate =
            if matches!(scope, ChannelScope::Lacking(_)) { Predicate::In(keys) } else { Predicate::NotIn(keys) };
        Filter { key: KeyExpr::Label(CHANNEL), condition: Condition::OnKeys(predicate), argument: "channel" }
    }
}
