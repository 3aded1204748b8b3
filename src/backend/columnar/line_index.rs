//! Finds the order that a line belongs to while the lines are loaded.

use std::cell::OnceCell;

use foldhash::HashMap;

use crate::model::cell::normalize_id;
use crate::types::dictionary::{StringArena, StringIndex};

/// Maps an `order_id` to its index among the source's orders.
#[derive(Default)]
pub struct OrderIndex {
    /// It is built only when a line belongs to neither the order last found nor the next.
    by_id: OnceCell<StringIndex>,
    /// The orders whose id `normalize_id` changes, by that form. It is built for the first line that matches no order.
    by_normalized_id: OnceCell<HashMap<Box<[u8]>, u32>>,
    last_found: u32,
}

impl OrderIndex {
    /// Indexes the ids now, and returns the index of each one that is not unique.
    pub fn find_duplicates(&mut self, ids: &StringArena) -> Vec<u32> {
        let mut duplicates = Vec::new();
        self.by_id = build_index(ids, |pair| duplicates.extend(pair)).into();
        duplicates
    }

    /// Lines nearly always come in the sequence of their orders, so that is tried first.
    #[inline]
    pub fn find_exact(&mut self, ids: &StringArena, id: &[u8]) -> Option<u32> {
        let nearby = (self.last_found..ids.len()).take(2).find(|&index| ids.get_bytes(index) == id);
        self.last_found = nearby.or_else(|| self.look_up(ids, id))?;
        Some(self.last_found)
    }

    /// Returns the order whose id differs from `id`, which no order has, only in case, spaces or number format.
    pub fn find_similar(&self, ids: &StringArena, id: &[u8]) -> Option<u32> {
        let by_normalized_id = self.by_normalized_id.get_or_init(|| {
            let normalized = (0..ids.len()).map(|index| (normalize_id(ids.get_bytes(index)), index));
            normalized
                .filter(|(id, index)| **id != *ids.get_bytes(*index))
                .map(|(id, index)| (id.into(), index))
                .collect()
        });
        let normalized = normalize_id(id);
        by_normalized_id
            .get(&*normalized)
            .copied()
            .or_else(|| (*normalized != *id).then(|| self.look_up(ids, &normalized))?)
    }

    fn look_up(&self, ids: &StringArena, id: &[u8]) -> Option<u32> {
        self.by_id.get_or_init(|| build_index(ids, drop)).find(ids, id)
    }
}

fn build_index(ids: &StringArena, mut on_duplicate: impl FnMut([u32; 2])) -> StringIndex {
    let mut index = StringIndex::with_capacity(ids.len() as usize);
    for current in (0..ids.len()).filter(|&current| !ids.get_bytes(current).is_empty()) {
        match index.find(ids, ids.get_bytes(current)) {
            Some(first) => on_duplicate([first, current]),
            None => index.insert(ids, current),
        }
    }
    index
}
