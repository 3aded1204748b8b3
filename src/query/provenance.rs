//! What the exports behind an imported database cover, and what they leave unknown.

use itertools::Itertools;

use crate::types::calendar::{DateRange, Day};
use crate::types::capability::Capabilities;
use crate::types::money::Fixed;
use crate::types::time_range::TimeRange;

/// Days that no export covers are missing if the channel's usual rate would put this many orders there.
const MIN_EXPECTED_ORDERS: f64 = 5.0;
/// For a gap of a week or more, fewer suffice.
const MIN_EXPECTED_ORDERS_IN_WEEK: f64 = 3.0;

const MAX_PROBLEMS_OF_A_KIND: usize = 20;
const MAX_SUMMARY_ITEMS: usize = 10;

/// One imported table.
pub struct ImportedRange {
    pub channel: String,
    pub file: String,
    /// From its first order to its last.
    pub days: DateRange,
    /// It is 0 where the database does not know its imports, so that no gap follows from it.
    pub order_count: u32,
    pub capabilities: Capabilities,
    /// Whether its file has been removed from the served directory, or overwritten.
    pub is_removed: bool,
}

/// The orders of one file and day that were set aside.
pub struct SetAsideOrders {
    pub channel: String,
    pub file: String,
    pub day: Option<Day>,
    pub order_count: u32,
    pub amount: Fixed,
}

/// One order that was set aside, and why.
pub struct SetAsideDetail {
    pub file: String,
    pub number: String,
    pub problem: String,
}

/// A file of the served directory that looks like orders and cannot be read.
pub struct UnreadableFile {
    pub file: String,
    pub channel: Option<String>,
    pub problem: String,
}

/// Days of one channel whose orders are not in the data.
#[derive(Clone)]
pub struct Gap {
    pub channel: String,
    pub days: DateRange,
    /// The file that covered them until it was removed or overwritten.
    pub removed_file: Option<String>,
    /// Whether they precede every export of the channel, which may not have been open yet.
    pub is_leading: bool,
}

/// The coverage of an imported database.
pub struct Provenance {
    pub channels: Vec<ChannelCoverage>,
    pub set_aside: Vec<SetAsideOrders>,
    /// The first of those orders, for the operator.
    pub set_aside_details: Vec<SetAsideDetail>,
    pub unreadable_files: Vec<UnreadableFile>,
}

/// The coverage of one channel.
pub struct ChannelCoverage {
    pub name: String,
    /// Ascending and disjoint.
    pub covered: Vec<DateRange>,
    orders_per_day: f64,
    removed: Vec<Gap>,
    /// The days on which only exports without a capability cover the channel.
    unrecorded: Vec<(Capabilities, DateRange)>,
}

impl Provenance {
    pub fn new(
        imports: Vec<ImportedRange>,
        set_aside: Vec<SetAsideOrders>,
        unreadable_files: Vec<UnreadableFile>,
    ) -> Self {
        let by_channel = imports.into_iter().into_group_map_by(|import| import.channel.clone());
        let channels = by_channel.into_iter().map(|(name, imports)| ChannelCoverage::new(name, &imports));
        Self {
            channels: channels.sorted_by(|a, b| a.name.cmp(&b.name)).collect(),
            set_aside,
            set_aside_details: Vec::new(),
            unreadable_files,
        }
    }

    /// Returns the days from the first covered day of any channel to the last, or `None` if no export has an order.
    pub fn find_covered_days(&self) -> Option<DateRange> {
        let ranges = self.channels.iter().flat_map(|channel| &channel.covered).copied();
        ranges.reduce(|all, days| all.extend_to(days.first).extend_to(days.last))
    }

    /// Returns the days up to `today` that each channel's exports plainly miss. The search starts at `first_day`, or at
    /// the first day of any channel if that is earlier.
    pub fn list_gaps(&self, first_day: Day, today: Day) -> Vec<Gap> {
        let first = self.find_covered_days().map_or(first_day, |days| days.first.min(first_day));
        self.channels.iter().flat_map(|channel| channel.list_gaps(DateRange { first, last: today })).collect()
    }

    /// Returns one note on all that the data lacks, for a query whose dates and channels are not known.
    pub fn format_summary(&self, today: Day) -> Option<String> {
        let gaps = self.list_gaps(today, today);
        let set_aside_count: u32 = self.set_aside.iter().map(|orders| orders.order_count).sum();
        let omissions = [
            format_first(gaps.iter().map(|gap| format!("{} {}", gap.channel, gap.days)))
                .map(|list| format!("dates that no file covers ({list})")),
            format_first(self.unreadable_files.iter().map(|file| file.file.clone()))
                .map(|list| format!("files that could not be read ({list})")),
            (set_aside_count > 0).then(|| format!("orders that were set aside ({set_aside_count})")),
        ];
        let omissions = omissions.into_iter().flatten().join("; ");
        let start = self.find_covered_days().map(|days| format!("The imported exports start on {}.", days.first));
        let caveat = (!omissions.is_empty()).then(|| {
            format!("A sum or count may be too low, and a 0 may mean no data, because the data lacks: {omissions}.")
        });
        start.into_iter().chain(caveat).reduce(|start, caveat| format!("{start} {caveat}"))
    }

    /// Returns a sentence on each unreadable file, each file with orders set aside, and each gap before a channel's end.
    pub fn list_problems(&self, today: Day) -> Vec<String> {
        let unreadable = self
            .unreadable_files
            .iter()
            .map(|file| format!("The file {} looks like orders and could not be read: {}", file.file, file.problem));
        let counts_by_file =
            self.set_aside.iter().map(|orders| (&orders.file, orders.order_count)).into_grouping_map().sum();
        let set_aside = counts_by_file
            .into_iter()
            .sorted()
            .map(|(file, count)| format!("Orders of {file} that were set aside, and are in no figure: {count}."));
        let is_inner = |gap: &Gap| {
            let mut spans = self
                .channels
                .iter()
                .filter(|channel| channel.name == gap.channel)
                .filter_map(|channel| channel.covered.first().zip(channel.covered.last()));
            spans.any(|(first, last)| first.first < gap.days.first && gap.days.last < last.last)
        };
        let gaps = self.list_gaps(today, today).into_iter().filter_map(|gap| match &gap.removed_file {
            Some(file) => Some(format!(
                "The file {file} was removed or overwritten, so {} has no data for {}.",
                gap.channel, gap.days
            )),
            None => is_inner(&gap).then(|| format!("No file of {} covers {}.", gap.channel, gap.days)),
        });
        unreadable
            .take(MAX_PROBLEMS_OF_A_KIND)
            .chain(set_aside.take(MAX_PROBLEMS_OF_A_KIND))
            .chain(gaps.take(MAX_PROBLEMS_OF_A_KIND))
            .collect()
    }
}

impl ChannelCoverage {
    fn new(name: String, imports: &[ImportedRange]) -> Self {
        let (removed, current): (Vec<_>, Vec<_>) = imports.iter().partition(|import| import.is_removed);
        let covered = merge_ranges(current.iter().map(|import| import.days));
        let build_gap = |import: &ImportedRange, days| Gap {
            channel: name.clone(),
            days,
            removed_file: Some(import.file.clone()),
            is_leading: false,
        };
        let removed = removed.into_iter().flat_map(|import| {
            subtract_ranges(import.days, &covered).into_iter().map(move |days| build_gap(import, days))
        });
        let unrecorded = Capabilities::all().iter().flat_map(|capability| {
            let recorded = merge_ranges(
                current.iter().filter(|import| import.capabilities.contains(capability)).map(|import| import.days),
            );
            covered.iter().flat_map(move |&days| subtract_ranges(days, &recorded)).map(move |days| (capability, days))
        });
        let rate_sources = if current.is_empty() { imports.iter().collect() } else { current.clone() };
        // A file's days run from its first order to its last, so one order of each is no evidence of a rate.
        let order_count: u32 = rate_sources.iter().map(|import| import.order_count.saturating_sub(1)).sum();
        let day_count: i32 = rate_sources.iter().map(|import| import.days.count_days()).sum();
        let (removed, unrecorded) = (removed.collect(), unrecorded.collect());
        Self {
            orders_per_day: f64::from(order_count) / f64::from(day_count.max(1)),
            removed,
            unrecorded,
            covered,
            name,
        }
    }

    /// Returns whether the channel's exports of any of `days` cannot record `capability`.
    pub fn lacks_capability(&self, capability: Capabilities, days: DateRange) -> bool {
        self.unrecorded
            .iter()
            .any(|&(own, unrecorded)| own == capability && unrecorded.intersect(days).count_days() > 0)
    }

    fn list_gaps(&self, span: DateRange) -> impl Iterator<Item = Gap> {
        let is_plain_gap = |days: &DateRange| {
            let threshold = if days.count_days() >= 7 { MIN_EXPECTED_ORDERS_IN_WEEK } else { MIN_EXPECTED_ORDERS };
            f64::from(days.count_days()) * self.orders_per_day >= threshold
        };
        let removed_days = merge_ranges(self.removed.iter().map(|gap| gap.days));
        let first_day = self.covered.iter().chain(&removed_days).map(|days| days.first).min();
        let is_leading = move |days: DateRange| first_day.is_some_and(|first_day| days.last < first_day);
        let uncovered = subtract_ranges(span, &self.covered)
            .into_iter()
            .filter(is_plain_gap)
            .flat_map(move |days| subtract_ranges(days, &removed_days));
        uncovered
            .map(move |days| Gap { channel: self.name.clone(), days, removed_file: None, is_leading: is_leading(days) })
            .chain(self.removed.iter().cloned())
    }
}

/// Joins the first `MAX_SUMMARY_ITEMS` of `items` and counts the rest. Returns `None` if there are none.
fn format_first(mut items: impl Iterator<Item = String>) -> Option<String> {
    let list = items.by_ref().take(MAX_SUMMARY_ITEMS).join(", ");
    match items.count() {
        0 => Some(list).filter(|list| !list.is_empty()),
        omitted_count => Some(format!("{list} and {omitted_count} more")),
    }
}

/// Returns the union of `ranges`, ascending and disjoint.
pub fn merge_ranges(ranges: impl Iterator<Item = DateRange>) -> Vec<DateRange> {
    TimeRange::merge_all(ranges.map(TimeRange::from)).into_iter().map(TimeRange::to_days).collect()
}

/// Returns the parts of `days` that are in none of `others`, which are ascending and disjoint.
fn subtract_ranges(days: DateRange, others: &[DateRange]) -> Vec<DateRange> {
    let starts = [days.first].into_iter().chain(others.iter().map(|other| other.last + 1));
    let ends = others.iter().map(|other| other.first - 1).chain([days.last]);
    starts
        .zip(ends)
        .map(|(first, last)| DateRange { first, last }.intersect(days))
        .filter(|part| part.count_days() > 0)
        .collect()
}
