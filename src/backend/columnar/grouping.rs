//! Gives each combination of dimension codes a slot in the accumulators.

use foldhash::HashMap;

use crate::query::aggregate::MAX_DIMENSIONS;

/// A slot for every combination costs a pass over them all, which is worth it up to this many for each row.
const MAX_DENSE_SLOTS_PER_ROW: u64 = 4;
const MIN_DENSE_SLOTS: u64 = 4096;
const MAX_DENSE_SLOTS: u64 = 1 << 23;

type Codes = [u32; MAX_DIMENSIONS];

/// The groups that a query has met.
#[derive(Clone)]
pub enum GroupTable {
    /// A combination's slot follows from its codes.
    Dense { width: u32, is_used: Vec<bool> },
    /// Slots are numbered as their combinations are met.
    Sparse { slots: HashMap<Codes, u32>, groups: Vec<Codes> },
}

impl GroupTable {
    /// `code_counts` has 1 for a dimension that the query lacks.
    pub fn new(code_counts: Codes, row_count: usize) -> Self {
        let slot_count = u64::from(code_counts[0]) * u64::from(code_counts[1]);
        if slot_count <= (row_count as u64 * MAX_DENSE_SLOTS_PER_ROW).clamp(MIN_DENSE_SLOTS, MAX_DENSE_SLOTS) {
            Self::Dense { width: code_counts[1], is_used: vec![false; slot_count as usize] }
        } else {
            Self::Sparse { slots: HashMap::default(), groups: Vec::new() }
        }
    }

    pub fn count_slots(&self) -> usize {
        match self {
            Self::Dense { is_used, .. } => is_used.len(),
            Self::Sparse { groups, .. } => groups.len(),
        }
    }

    /// Replaces each row's first code with its slot. `second_codes` is empty for a query with one dimension.
    pub fn assign_slots(&mut self, codes: &mut [u32], second_codes: &[u32]) {
        match self {
            Self::Dense { width, is_used } => {
                codes.iter_mut().zip(second_codes).for_each(|(code, second)| *code = *code * *width + second);
                codes.iter().for_each(|&slot| is_used[slot as usize] = true);
            }
            Self::Sparse { slots, groups } => {
                for (row, code) in codes.iter_mut().enumerate() {
                    *code =
                        *slots.entry([*code, second_codes.get(row).copied().unwrap_or(0)]).or_insert_with_key(|&key| {
                            groups.push(key);
                            groups.len() as u32 - 1
                        });
                }
            }
        }
    }

    /// Adds the groups of `other`. Both tables must be dense, since only then do their slots correspond.
    pub fn merge(&mut self, other: Self) {
        let (Self::Dense { is_used, .. }, Self::Dense { is_used: other, .. }) = (self, other) else {
            unreachable!("a sparse group table cannot be merged")
        };
        is_used.iter_mut().zip(other).for_each(|(is_used, other)| *is_used |= other);
    }

    pub fn list_used_slots(&self) -> Vec<u32> {
        let mut slots: Vec<u32> = (0..self.count_slots() as u32).collect();
        if let Self::Dense { is_used, .. } = self {
            super::selection::retain_rows(&mut slots, |slot| is_used[slot]);
        }
        slots
    }

    #[inline]
    pub fn get_codes(&self, slot: u32) -> Codes {
        match self {
            Self::Dense { width: 1, .. } => [slot, 0],
            Self::Dense { width, .. } => [slot / width, slot % width],
            Self::Sparse { groups, .. } => groups[slot as usize],
        }
    }
}
