//! Keeps a snapshot of the whole shop for as long as the data is unchanged, and shares each load among the calls that
//! are waiting for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::{Mutex, MutexGuard};

use super::loader::{LoadExtent, can_load_subset, load_store};
use super::session::ColumnarSession;
use super::store::ColumnStore;
use crate::backend::context::QueryContext;
use crate::backend::row_source::{RowSource, SourceVersion, WriterWaitPolicy};
use crate::error::{ErrorCode, Result};
use crate::model::SemanticModel;
use crate::model::column::{Column, customers, order_items, orders, products};
use crate::query::scope::QueryScope;

const BACKGROUND_LOAD_TIMEOUT: Duration = Duration::from_secs(600);
/// Freeing a snapshot stalls every thread for milliseconds, so a short read gets this long to finish first.
const FREE_DELAY: Duration = Duration::from_millis(30);
const MIN_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Most sessions use these, so every snapshot for a report has them. Any other column joins when a call first needs it.
pub const INITIAL_COLUMNS: [Column; 15] = [
    orders::ORDERED_AT,
    orders::STATUS,
    orders::CUSTOMER_ID,
    orders::CHANNEL,
    orders::SHIPPING_FEE,
    orders::PREFECTURE,
    orders::REFUNDED,
    customers::CUSTOMER_ID,
    customers::PREFECTURE,
    order_items::PRODUCT_ID,
    order_items::QUANTITY,
    order_items::AMOUNT,
    products::PRODUCT_ID,
    products::PRODUCT_NAME,
    products::CATEGORY,
];

/// When free SQL causes a second load, that load takes these too, so that a third is rare.
const COMMON_SQL_COLUMNS: [Column; 3] = [order_items::UNIT_PRICE, products::UNIT_PRICE, customers::SIGNED_UP_ON];

/// Provides column stores of one source's current data.
pub struct StoreCache<S> {
    pub source: S,
    pub model: Arc<SemanticModel>,
    max_bytes: usize,
    state: Mutex<CacheState>,
    /// It is held while every order is read, so that memory holds one such load at a time.
    full_load_lock: Mutex<()>,
    subset_load_lock: Mutex<()>,
    is_loading_in_background: AtomicBool,
    /// The last version that was fetched, and when its fetch began.
    last_version: Mutex<Option<(SourceVersion, Instant)>>,
}

struct CacheState {
    snapshot: Option<Snapshot>,
    /// The columns that the next snapshot will have.
    columns: Vec<Column>,
    /// How long the data must stay unchanged before a background load is worth trying.
    backoff: Duration,
    can_keep_snapshot: bool,
}

struct Snapshot {
    store: Arc<ColumnStore>,
    version: SourceVersion,
    load_start: Instant,
    /// When it will have lasted as long as its load took.
    break_even_time: Instant,
    was_used: bool,
}

impl CacheState {
    fn add_columns<'a>(&mut self, columns: impl IntoIterator<Item = &'a Column>) {
        self.columns = self.columns.iter().copied().chain(columns.into_iter().copied()).unique().collect();
    }

    fn increase_backoff(&mut self) {
        self.backoff = (self.backoff * 2).clamp(MIN_BACKOFF, MAX_BACKOFF);
    }
}

impl<S: RowSource> StoreCache<S> {
    /// No snapshot is kept that would take more than `max_bytes`.
    pub fn new(source: S, model: Arc<SemanticModel>, max_bytes: usize) -> Self {
        let state = CacheState {
            snapshot: None,
            columns: Vec::new(),
            backoff: Duration::ZERO,
            can_keep_snapshot: max_bytes > 0,
        };
        let (full_load_lock, subset_load_lock, is_loading_in_background, last_version) = Default::default();
        Self {
            source,
            model,
            max_bytes,
            state: state.into(),
            full_load_lock,
            subset_load_lock,
            is_loading_in_background,
            last_version,
        }
    }

    /// Returns a version that has every commit made before `start_time`, so that one call asks the source only once.
    pub fn fetch_version_since(&self, start_time: Instant, context: &QueryContext) -> Result<SourceVersion> {
        if let Some((version, _)) = self.last_version.lock().filter(|&(_, fetch_start)| fetch_start > start_time) {
            return Ok(version);
        }
        let (fetch_start, version) = (Instant::now(), self.source.fetch_version(context)?);
        *self.last_version.lock() = Some((version, fetch_start));
        Ok(version)
    }

    /// Opens a session that sees every commit made before this call.
    pub fn open_session(self: &Arc<Self>, scope: &QueryScope, context: &QueryContext) -> Result<ColumnarSession> {
        let (call_start, mut columns) = (context.get_start_time(), scope.list_columns());
        // Whether a time is only a date depends on the rest of its channel.
        columns.extend(scope.needs_time_of_day().then_some(orders::CHANNEL));
        columns.push(order_items::AMOUNT);
        if let Some(store) = self.find_snapshot(&columns, call_start, context)? {
            return ColumnarSession::new(store, scope);
        }
        self.state.lock().add_columns(INITIAL_COLUMNS.iter().chain(&columns));
        if let Some(store) = self.load_subset(&columns, scope, context)?
            && let Ok(session) = ColumnarSession::new(store, scope)
            && session.resolves_like_whole_shop(scope)
        {
            self.start_background_load();
            return Ok(session);
        }
        ColumnarSession::new(self.load_all_orders(&columns, LoadExtent::AllOrders(scope), context)?, scope)
    }

    /// Returns a store of every row of the tables that `columns` are in.
    pub fn get_complete_store(&self, columns: &[Column], context: &QueryContext) -> Result<Arc<ColumnStore>> {
        // A store has these whenever it has their table.
        let get_stored = |&column: &Column| match column {
            orders::ORDER_ID | orders::IS_TEST | orders::IS_REVENUE | orders::STATUS => orders::ORDERED_AT,
            order_items::ORDER_ID => order_items::AMOUNT,
            _ => column,
        };
        let (columns, mut state) = (&columns.iter().map(get_stored).collect_vec(), self.state.lock());
        if !state.columns.is_empty() && !columns.iter().all(|column| state.columns.contains(column)) {
            state.add_columns(INITIAL_COLUMNS.iter().chain(&COMMON_SQL_COLUMNS));
        }
        state.add_columns(columns);
        let columns = if state.can_keep_snapshot { state.columns.clone() } else { columns.to_vec() };
        drop(state);
        match self.find_snapshot(&columns, context.get_start_time(), context)? {
            Some(store) => Ok(store),
            None => self.load_all_orders(&columns, LoadExtent::Complete { max_bytes: usize::MAX }, context),
        }
    }

    /// Returns the snapshot if it is current and no further column has been asked for. What a caller gets thus does not
    /// depend on whether a background load has finished.
    pub fn find_complete_store(&self, context: &QueryContext) -> Result<Option<Arc<ColumnStore>>> {
        let columns = self.state.lock().columns.clone();
        self.find_snapshot(&columns, context.get_start_time(), context)
    }

    /// Returns the snapshot if it has `columns` and every commit made before `call_start`.
    fn find_snapshot(
        &self,
        columns: &[Column],
        call_start: Instant,
        context: &QueryContext,
    ) -> Result<Option<Arc<ColumnStore>>> {
        let has_snapshot = self.state.lock().snapshot.is_some();
        let version = has_snapshot.then(|| self.fetch_version_since(call_start, context)).transpose()?;
        let mut state = self.state.lock();
        if let Some(snapshot) = &mut state.snapshot
            && (Some(snapshot.version) == version || snapshot.load_start >= call_start)
            && columns.iter().all(|column| snapshot.store.requested_columns.contains(column))
        {
            snapshot.was_used = true;
            Self::record_read_time(snapshot.load_start, context);
            return Ok(Some(snapshot.store.clone()));
        }

        Ok(None)
    }

    /// Returns `None` if the scope cannot be read apart, or if calls are queueing, which one shared load serves best.
    fn load_subset(
        &self,
        columns: &[Column],
        scope: &QueryScope,
        context: &QueryContext,
    ) -> Result<Option<Arc<ColumnStore>>> {
        if S::IS_POLLED {
            return Ok(None);
        }
        let _guard = match self.subset_load_lock.try_lock() {
            Some(guard) => guard,
            None if self.state.lock().can_keep_snapshot => return Ok(None),
            None => acquire_lock(&self.subset_load_lock, context)?,
        };
        self.source.read(context, WriterWaitPolicy::Brief, |reader| {
            let load = || load_store(reader, &self.model, columns, LoadExtent::Subset(scope)).map(Arc::new);
            can_load_subset(reader, scope)?.then(load).transpose()
        })
    }

    /// Loads a snapshot, or `uncached_extent` if the shop is too large to keep one.
    fn load_all_orders(
        &self,
        columns: &[Column],
        uncached_extent: LoadExtent,
        context: &QueryContext,
    ) -> Result<Arc<ColumnStore>> {
        let _guard = acquire_lock(&self.full_load_lock, context)?;
        if let Some(store) = self.find_snapshot(columns, context.get_start_time(), context)? {
            return Ok(store);
        }
        Self::record_read_time(Instant::now(), context);
        match self.load_snapshot(context, WriterWaitPolicy::Brief)? {
            Some(store) => Ok(store),
            None => self.source.read(context, WriterWaitPolicy::Brief, |reader| {
                load_store(reader, &self.model, columns, uncached_extent).map(Arc::new)
            }),
        }
    }

    /// Replaces the snapshot. Returns `None` if the shop is too large to keep. The caller holds `full_load_lock`.
    fn load_snapshot(&self, context: &QueryContext, wait_policy: WriterWaitPolicy) -> Result<Option<Arc<ColumnStore>>> {
        let (previous, columns) = {
            let mut state = self.state.lock();
            if !state.can_keep_snapshot {
                return Ok(None);
            }
            (state.snapshot.take(), state.columns.clone())
        };
        drop(previous);
        // Taken first: a commit during the load then makes the snapshot look stale, never the other way round.
        let (load_start, version) = (Instant::now(), self.source.fetch_version(context)?);
        let extent = LoadExtent::Complete { max_bytes: self.max_bytes };
        match self.source.read(context, wait_policy, |reader| load_store(reader, &self.model, &columns, extent)) {
            Ok(store) => {
                let (store, break_even_time) = (Arc::new(store), Instant::now() + load_start.elapsed());
                self.state.lock().snapshot =
                    Some(Snapshot { store: store.clone(), version, load_start, break_even_time, was_used: false });
                Ok(Some(store))
            }
            Err(error) if error.code == ErrorCode::TooLarge => {
                tracing::warn!("the shop is larger than limits.snapshot_mib, so each report reads the database");
                self.state.lock().can_keep_snapshot = false;
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn record_read_time(time: Instant, context: &QueryContext) {
        if S::IS_POLLED {
            context.record_read_time(time);
        }
    }

    fn start_background_load(self: &Arc<Self>) {
        if !self.state.lock().can_keep_snapshot || self.is_loading_in_background.swap(true, Relaxed) {
            return;
        }
        let cache = self.clone();
        std::thread::spawn(move || {
            if cache.load_after_backoff().is_err() {
                cache.state.lock().increase_backoff();
            }
            cache.is_loading_in_background.store(false, Relaxed);
        });
    }

    /// The backoff doubles with each snapshot that went stale before it had repaid its load.
    fn load_after_backoff(&self) -> Result<()> {
        let context = QueryContext::without_cancellation(BACKGROUND_LOAD_TIMEOUT);
        let (version, wait_start) = (self.source.fetch_version(&context)?, Instant::now());
        let stale = self
            .state
            .lock()
            .snapshot
            .take_if(|snapshot| snapshot.version != version && snapshot.load_start < wait_start);
        if let Some(stale) = stale {
            match stale.was_used && stale.break_even_time <= wait_start {
                true => self.state.lock().backoff = Duration::ZERO,
                false => self.state.lock().increase_backoff(),
            }
            std::thread::sleep(FREE_DELAY);
        }
        while wait_start.elapsed() < self.state.lock().backoff {
            std::thread::sleep(MIN_BACKOFF / 5);
            if self.source.fetch_version(&context)? != version {
                return Ok(());
            }
        }
        let _guard = self.full_load_lock.lock();
        let columns = self.state.lock().columns.clone();
        if self.find_snapshot(&columns, wait_start, &context)?.is_none() {
            self.load_snapshot(&context, WriterWaitPolicy::Never)?;
        }
        Ok(())
    }
}

fn acquire_lock<'a>(lock: &'a Mutex<()>, context: &QueryContext) -> Result<MutexGuard<'a, ()>> {
    loop {
        match lock.try_lock_for(LOCK_POLL_INTERVAL) {
            Some(guard) => return Ok(guard),
            None => context.check()?,
        }
    }
}
