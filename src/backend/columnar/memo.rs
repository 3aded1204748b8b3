//! Values that are computed once, however many threads ask for them.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

/// A map whose values are computed on first use.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<Arc<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> Memo<K, V> {
    /// `compute` runs outside the map's lock, so it may ask for other keys.
    pub fn get_or_compute(&self, key: K, compute: impl FnOnce() -> Arc<V>) -> Arc<V> {
        let entry = self.0.lock().entry(key).or_default().clone();
        entry.get_or_init(compute).clone()
    }
}
