//! Counts the distinct values in each slot.

/// The first slots get a bit for each value, as many as fit in this.
const MAX_BITMAP_BYTES: usize = 1 << 22;
const MIN_BITMAP_SLOTS: usize = 16;

/// Counts distinct codes for each slot.
#[derive(Clone)]
pub struct DistinctCounter {
    words_per_slot: usize,
    bitmaps: Vec<u64>,
    /// The slot and value of each row of the other slots, to be counted at the end.
    overflow: Vec<(u32, u32)>,
}

impl DistinctCounter {
    pub fn new(value_count: usize, max_slot_count: usize) -> Self {
        let words_per_slot = value_count.div_ceil(64);
        let slot_count = (MAX_BITMAP_BYTES / 8 / words_per_slot).max(MIN_BITMAP_SLOTS).min(max_slot_count);
        Self { words_per_slot, bitmaps: vec![0; slot_count * words_per_slot], overflow: Vec::new() }
    }

    #[inline]
    pub fn insert(&mut self, slot: u32, value: u32) {
        match self.bitmaps.get_mut(slot as usize * self.words_per_slot + value as usize / 64) {
            Some(word) => *word |= 1 << (value % 64),
            None => self.overflow.push((slot, value)),
        }
    }

    /// Adds the values of `other`, which has the same dimensions.
    pub fn merge(&mut self, other: Self) {
        self.bitmaps.iter_mut().zip(other.bitmaps).for_each(|(word, other)| *word |= other);
        self.overflow.extend(other.overflow);
    }

    /// Returns the count for each of `slot_count` slots.
    pub fn finish(self, slot_count: usize) -> Vec<u32> {
        let mut counts: Vec<u32> = self
            .bitmaps
            .chunks(self.words_per_slot)
            .map(|words| words.iter().map(|word| word.count_ones()).sum())
            .collect();
        counts.resize(slot_count, 0);
        // With each slot's values together, one stamp for each value tells its first occurrence.
        let mut last_slots = vec![u32::MAX; if self.overflow.is_empty() { 0 } else { self.words_per_slot * 64 }];
        visit_by_slot(&self.overflow, slot_count, |slot, values| {
            for &value in values.iter() {
                counts[slot] +=
                    u32::from(std::mem::replace(&mut last_slots[value as usize], slot as u32) != slot as u32);
            }
        });
        counts
    }
}

/// Sorts `pairs` by slot, by counting, and visits each slot that has values.
pub fn visit_by_slot<T: Copy + Default>(pairs: &[(u32, T)], slot_count: usize, mut visit: impl FnMut(usize, &mut [T])) {
    if pairs.is_empty() {
        return;
    }
    let mut offsets = vec![0_u32; slot_count + 1];
    pairs.iter().for_each(|&(slot, _)| offsets[slot as usize + 1] += 1);
    (1..offsets.len()).for_each(|slot| offsets[slot] += offsets[slot - 1]);
    let mut values = vec![T::default(); pairs.len()];
    for &(slot, value) in pairs {
        values[offsets[slot as usize] as usize] = value;
        offsets[slot as usize] += 1;
    }
    let mut start = 0;
    for (slot, &end) in offsets[..slot_count].iter().enumerate() {
        if start < end {
            visit(slot, &mut values[start as usize..end as usize]);
        }
        start = end;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn counts_are_exact_in_slots_with_and_without_a_bitmap() {
        // With this many values, only the first 32 slots have a bitmap.
        let (value_count, slot_count) = (1 << 20, 50);
        let mut counters = [(); 2].map(|()| DistinctCounter::new(value_count, slot_count));
        let (mut rng, mut expected) = (fastrand::Rng::with_seed(1), vec![HashSet::new(); slot_count]);
        for _ in 0..5000 {
            // The last slot stays empty.
            let (slot, value) = (rng.usize(..slot_count - 1), rng.u32(..100) * 10_007);
            counters[rng.usize(..2)].insert(slot as u32, value);
            expected[slot].insert(value);
        }
        let [mut counter, other] = counters;
        counter.merge(other);
        assert!(!counter.overflow.is_empty());
        assert_eq!(counter.finish(slot_count), expected.iter().map(|values| values.len() as u32).collect::<Vec<_>>());
    }
}
