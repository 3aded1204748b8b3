//! Adds one export's orders to a store.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::mpsc::{channel, sync_channel};

use anyhow::{Result, bail};
use foldhash::HashSet;
use indicatif::ProgressBar;
use itertools::Itertools;

use super::channels::{ChannelRequest, refresh_channel};
use super::customers::CustomerResolver;
use super::database::Database;
use super::history::{ImportSource, read_import_times};
use super::orders::Store;
use super::products::ProductSource;
use super::versions::{NumberedVersion, Resolution, StoredOrder, Version, VersionTable, hash_state};
use crate::config::ShopConfig;
use crate::import::layout::Status;
use crate::import::parser::{ParsedExport, ParsedOrder, Problem, Severity, TotalCheck};
use crate::import::record::{OrderRecord, OrderState};
use crate::import::values::normalize_order_number;
use crate::types::calendar::DateRange;
use crate::types::capability::Capabilities;
use crate::types::money::Fixed;
use crate::types::text::quote_order_id;

const MAX_LISTED_PROBLEMS: usize = 10;
const ORDERS_PER_CHUNK: usize = 512;
const MAX_QUEUED_CHUNKS: usize = 8;

/// What happens when some orders of an export are invalid.
#[derive(Clone, Copy, PartialEq)]
pub enum BadOrderPolicy {
    Fail,
    Skip,
    /// They are set aside, unless they are half of the export or show it to be another store's.
    SkipFew,
}

/// One export, and where it goes.
pub struct MergeRequest<'a> {
    pub export: &'a ParsedExport,
    pub source: &'a ImportSource,
    pub store: Store,
    pub channel: ChannelRequest,
    pub shop: &'a ShopConfig,
    pub policy: BadOrderPolicy,
    /// It advances by the second value over the whole export.
    pub progress: (&'a ProgressBar, u64),
}

/// What one export did to the database.
#[derive(Default)]
pub struct MergeOutcome {
    pub channel: String,
    /// The channel's name before, if this import changed it.
    pub previous_channel: Option<String>,
    pub days: Option<DateRange>,
    pub added_count: u32,
    pub updated_count: u32,
    /// Of the export's counted orders.
    pub revenue: Fixed,
    pub revenue_change: Fixed,
    /// The number of rows that were not used, by reason.
    pub unused_rows: BTreeMap<&'static str, u32>,
    /// The numbers of the orders that need the operator's attention, by reason.
    pub flagged_orders: BTreeMap<String, Vec<String>>,
    /// The orders that were set aside, each with its value, in the file's order.
    pub set_aside: Vec<(String, Fixed, Problem)>,
}

struct Merger<'a> {
    database: &'a Database,
    request: &'a MergeRequest<'a>,
    import: i64,
    /// Whether no other import into the store has a newer file.
    is_newest: bool,
    /// It is false while the store is new and no number has had a second spelling.
    may_have_orders: bool,
    versions: VersionTable<'a>,
    /// These two are written together, after each chunk and before any order whose number may be among them.
    new_orders: Vec<NumberedVersion>,
    repetitions: Vec<NumberedVersion>,
    /// The hashes of their numbers.
    pending_numbers: HashSet<u64>,
    customers: CustomerResolver<'a>,
    counted_statuses: Vec<&'a str>,
    has_foreign_orders: bool,
    /// By import of the same run: an order that seems to be split between it and this one, unless they also share whole orders.
    split_orders: BTreeMap<i64, Option<String>>,
    outcome: MergeOutcome,
}

/// Records the import, and merges each order of the export with its stored versions.
pub fn merge_export(database: &Database, mut request: MergeRequest) -> Result<MergeOutcome> {
    let (export, days) = (request.export, request.export.find_days());
    let is_newest = read_import_times(database, request.store.id)?
        .values()
        .all(|other| other.modified_at <= request.source.modified_at);
    let import = request.source.insert_import(database, export.count_orders())?;
    let (first_day, last_day) = days.map(|days| (days.first.to_string(), days.last.to_string())).unzip();
    database.execute(
        "UPDATE imports SET (store, requested_channel, is_channel_named, first_day, last_day, capabilities) = (?, ?, ?, ?, ?, ?) WHERE id = ?",
        (request.store.id, &request.channel.name, request.channel.is_named, first_day, last_day, export.capabilities.bits(), import),
    )?;
    let previous_channel = request.store.channel.clone();
    refresh_channel(database, &mut request.store)?;
    let (store, basis) = (&request.store, request.shop.get_default_basis(true));
    let mut merger = Merger {
        database,
        request: &request,
        import,
        is_newest,
        may_have_orders: database.prepare("SELECT 1 FROM import_orders WHERE store = ?")?.exists([store.id])?,
        versions: VersionTable::new(database, store, Some(ProductSource { export, import, is_newest }))?,
        customers: CustomerResolver::new(database, &export.buyers, store, import)?,
        counted_statuses: request.shop.list_statuses(|class| class.is_counted(basis)),
        has_foreign_orders: false,
        new_orders: Vec::new(),
        repetitions: Vec::new(),
        pending_numbers: HashSet::default(),
        split_orders: BTreeMap::new(),
        outcome: MergeOutcome {
            channel: store.channel.clone(),
            previous_channel: Some(previous_channel).filter(|name| *name != store.channel),
            days,
            ..MergeOutcome::default()
        },
    };
    merger.add_unused_rows("notes and sums that belong to no order", export.count_other_rows());
    merger.merge_orders()?;
    merger.check_problems()?;
    merger.customers.store_customers(is_newest)?;
    Ok(merger.outcome)
}

impl Merger<'_> {
    /// A second thread builds the records while this one writes them.
    fn merge_orders(&mut self) -> Result<()> {
        let (export, (progress, length)) = (self.request.export, self.request.progress);
        let (indexes, (sender, chunks)) = (export.list_order_indexes(), sync_channel(MAX_QUEUED_CHUNKS));
        let build_order = move |&index: &u32| {
            let order = export.build_order(index);
            (normalize_order_number(&order.number).into_owned(), order.state.as_ref().map_or(0, hash_state), order)
        };
        // Freeing is much faster on the thread that allocated.
        let (return_written, written) = channel::<Vec<NumberedVersion>>();
        std::thread::scope(|scope| {
            let build_chunk = move |chunk: &[u32]| {
                written.try_iter().for_each(drop);
                sender.send(chunk.iter().map(build_order).collect_vec())
            };
            // Sending fails only after this thread has returned an error.
            scope.spawn(move || indexes.chunks(ORDERS_PER_CHUNK).try_for_each(build_chunk).is_ok());
            for chunk in chunks {
                progress.inc(length * chunk.len() as u64 / export.count_orders() as u64);
                chunk.into_iter().try_for_each(|(number, hash, order)| self.merge_order(order, number, hash))?;
                self.write_pending_versions()?.into_iter().for_each(|versions| _ = return_written.send(versions));
            }
            Ok(())
        })
    }

    /// Returns the versions that it wrote.
    fn write_pending_versions(&mut self) -> Result<[Vec<NumberedVersion>; 2]> {
        self.versions.insert_orders(&self.new_orders)?;
        self.versions.insert_repetitions(&self.repetitions)?;
        self.pending_numbers.clear();
        Ok([&mut self.new_orders, &mut self.repetitions].map(std::mem::take))
    }

    /// `number` is the order's, normalised, and `hash` is the `hash_state` of its state.
    fn merge_order(&mut self, mut order: ParsedOrder, number: String, hash: i64) -> Result<()> {
        let mut state = match std::mem::replace(&mut order.state, Ok(OrderState::Ignored)) {
            Ok(state) => state,
            Err(problem) => return self.set_aside_order(&order, problem),
        };
        self.may_have_orders |= number != order.number;
        let export = self.request.export;
        let may_have_surplus = self.may_have_orders && !export.capabilities.contains(Capabilities::ORDER_IDS);
        let number_hash = self.pending_numbers.hasher().hash_one(&number);
        if may_have_surplus || self.pending_numbers.contains(&number_hash) {
            self.write_pending_versions()?;
        }
        self.pending_numbers.insert(number_hash);
        if may_have_surplus {
            self.versions.insert_absent_versions(&number, self.import)?;
        }
        let stored = if self.may_have_orders { self.versions.find_order(&number)? } else { None };
        if stored.as_ref().is_some_and(|stored| stored.is_removed_by_user) {
            self.flag_order("removed by delete_order, and left out until `restore` brings them back", &order);
            return Ok(());
        }
        match &mut state {
            OrderState::Placed(record) => {
                record.customer_id = order.buyer.map(|buyer| self.customers.resolve_customer(buyer));
                self.flag_record(record, &order);
            }
            _ => self
                .add_unused_rows("unfinished checkouts, deleted orders, or another channel's orders", order.row_count),
        }
        let updated_at =
            order.updated_at.and_then(|time| self.request.shop.timezone.0.to_timestamp(time.to_civil()).ok());
        let version =
            Version { import: self.import, updated_at: updated_at.map(|time| time.as_nanosecond() as i64), state };
        let revenue = self.compute_revenue(&version.state);
        self.outcome.revenue += revenue;
        if may_have_surplus {
            for [before, after] in self.versions.supersede_surplus_rows(&number, self.import, export)? {
                self.outcome.revenue_change += self.compute_revenue(&after) - self.compute_revenue(&before);
            }
        }
        match stored {
            None => {
                self.outcome.added_count += u32::from(version.state.as_record().is_some());
                self.outcome.revenue_change += revenue;
                self.new_orders.push(NumberedVersion { number, preferred_id: order.number, version, hash });
            }
            Some(stored) if self.is_repetition(&stored, &version, hash) => {
                self.split_orders.insert(stored.import, None);
                self.versions.store_products(&version.state)?;
                self.repetitions.push(NumberedVersion { number, preferred_id: order.number, version, hash });
            }
            Some(stored) => self.update_order(&order, &stored, version)?,
        }
        Ok(())
    }

    /// Returns whether `version` is the stored state again and the newest, so that it cannot change which state wins.
    fn is_repetition(&self, stored: &StoredOrder, version: &Version, hash: i64) -> bool {
        let customer_id = version.state.as_record().and_then(|record| record.customer_id.as_ref());
        let is_newest = version.updated_at == stored.updated_at && (self.is_newest || stored.updated_at.is_some());
        hash == stored.hash && customer_id == stored.customer_id.as_ref() && is_newest && stored.import != self.import
    }

    fn update_order(&mut self, order: &ParsedOrder, stored: &StoredOrder, version: Version) -> Result<()> {
        let number = normalize_order_number(&order.number);
        let (current, mut versions) = self.versions.read_versions(&number, stored)?;
        if let Some((record, stored_record)) = version.state.as_record().zip(current.as_record()) {
            if let Some(evidence) = find_conflict(record, stored_record) {
                self.has_foreign_orders = true;
                self.outcome.revenue = self.outcome.revenue - self.compute_revenue(&version.state);
                let text = format!(
                    "its order number is already in this channel, {evidence}, so this is probably another store's export; give that its own --channel"
                );
                return self.set_aside_order(order, Problem::new(order.first_row, text));
            }
            let may_be_split = order.total_check != TotalCheck::Matches
                && record.status == stored_record.status
                && record.has_disjoint_products(stored_record);
            let candidate = self.split_orders.entry(stored.import).or_insert_with(|| Some(order.number.clone()));
            candidate.take_if(|_| !may_be_split);
        }
        self.versions.store_products(&version.state)?;
        versions.retain(|other| other.import != self.import);
        versions.push(version.clone());
        let Some(Resolution { state, winner, overruled_import }) =
            self.versions.replace_versions(&number, stored, &current, &order.number, versions)?
        else {
            return Ok(());
        };
        self.outcome.revenue_change += self.compute_revenue(&state) - self.compute_revenue(&current);
        match (&current, &state) {
            (before, after) if before == after => {}
            (OrderState::Placed(_), OrderState::Placed(_)) => self.outcome.updated_count += 1,
            (OrderState::Placed(_), _) => {
                self.flag_order("removed, because the export shows them as unfinished or deleted", order)
            }
            (_, after) => self.outcome.added_count += u32::from(after.as_record().is_some()),
        }
        if winner.state != version.state {
            self.add_unused_rows("the database has a later state of their order", order.row_count);
        }
        if overruled_import == Some(self.import) {
            self.flag_order("left unchanged, because this file ends on an earlier date than the one that they came from and may be an old copy", order);
        } else if overruled_import.is_some() && state != current {
            self.flag_order(
                "changed although a newer file has them, because that ends on an earlier date and may be an old copy",
                order,
            );
        }
        Ok(())
    }

    fn set_aside_order(&mut self, order: &ParsedOrder, problem: Problem) -> Result<()> {
        let mut insert = self.database.prepare_cached("INSERT INTO import_set_aside VALUES (?, ?, ?, ?, ?)")?;
        insert.execute((
            self.import,
            normalize_order_number(&order.number),
            order.day.map(|day| day.to_string()),
            order.amount.to_f64(),
            problem.to_string(),
        ))?;
        self.add_unused_rows("orders that cannot be read for certain", order.row_count);
        self.outcome.set_aside.push((order.number.clone(), order.amount, problem));
        Ok(())
    }

    fn check_problems(&mut self) -> Result<()> {
        let (order_count, source) = (self.request.export.count_orders(), self.request.source);
        self.outcome.set_aside.sort_by_key(|(.., problem)| problem.row);
        let invalid = self
            .outcome
            .set_aside
            .iter()
            .map(|(.., problem)| problem)
            .filter(|problem| problem.severity == Severity::Invalid)
            .collect_vec();
        let (must_fail, advice) = match self.request.policy {
            BadOrderPolicy::Fail => (true, "Correct that, or leave them out with --skip-bad-orders"),
            BadOrderPolicy::Skip => (false, ""),
            BadOrderPolicy::SkipFew => (
                self.has_foreign_orders || invalid.len() * 2 >= order_count,
                "Correct that; another store's files go in a subdirectory of their own",
            ),
        };
        if must_fail && !invalid.is_empty() {
            let problems = invalid.iter().take(MAX_LISTED_PROBLEMS).map(|problem| format!("\n  {problem}")).join("");
            bail!("{} of its {order_count} orders cannot be imported:{problems}\n{advice}", invalid.len());
        }
        for (import, number) in &self.split_orders {
            if let Some((other, number)) =
                self.versions.imports.get(import).filter(|other| other.run == source.run).zip(number.as_ref())
            {
                bail!(
                    "order {} is also in {} with other products, so its rows seem to be split between the two. Put them in one file; \
                     if one export replaces the other, import each with a command of its own",
                    quote_order_id(number),
                    other.file
                );
            }
        }
        Ok(())
    }

    fn flag_record(&mut self, record: &OrderRecord, order: &ParsedOrder) {
        if order.total_check == TotalCheck::Differs {
            self.flag_order(
                "their stated total differs from the sum of their parts, and is kept as total_charged",
                order,
            );
        }
        if record.status.parse::<Status>().is_err() && self.request.shop.classify_status(&record.status).is_empty() {
            self.flag_order(
                &format!(
                    "kept under the unknown status {:?}, which is not counted unless a status list in [shop] names it",
                    record.status
                ),
                order,
            );
        }
    }

    fn flag_order(&mut self, reason: &str, order: &ParsedOrder) {
        self.outcome.flagged_orders.entry(reason.to_owned()).or_default().push(order.number.clone());
    }

    fn add_unused_rows(&mut self, reason: &'static str, row_count: u32) {
        if row_count > 0 {
            *self.outcome.unused_rows.entry(reason).or_default() += row_count;
        }
    }

    fn compute_revenue(&self, state: &OrderState) -> Fixed {
        let is_counted = |record: &&OrderRecord| {
            self.counted_statuses.iter().any(|status| status.eq_ignore_ascii_case(&record.status))
        };
        state.as_record().filter(is_counted).map_or(Fixed::ZERO, OrderRecord::sum_amounts)
    }
}

/// Returns why `record` cannot be a later state of `stored`, if it cannot.
fn find_conflict(record: &OrderRecord, stored: &OrderRecord) -> Option<String> {
    let has_other_buyer =
        record.customer_id.as_ref().zip(stored.customer_id.as_ref()).is_some_and(|(own, other)| own != other);
    if record.get_date() != stored.get_date() {
        Some(format!("dated {}", stored.get_date()))
    } else {
        (has_other_buyer && record.has_disjoint_products(stored))
            .then(|| "with another buyer and other products".to_owned())
    }
}
