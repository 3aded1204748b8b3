//! Compact string storage and dictionary encoding.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Byte strings stored contiguously and addressed by index.
pub struct StringArena {
    bytes: Vec<u8>,
    offsets: Vec<u32>,
}

impl Default for StringArena {
    fn default() -> Self {
        Self { bytes: Vec::new(), offsets: vec![0] }
    }
}

impl StringArena {
    /// The limit that callers enforce with `count_bytes`, so that the 32-bit offsets cannot overflow.
    pub const MAX_BYTES: usize = u32::MAX as usize / 2;

    /// Appends `text` and returns its index.
    #[inline]
    pub fn push(&mut self, text: &[u8]) -> u32 {
        self.bytes.extend_from_slice(text);
        self.offsets.push(self.bytes.len() as u32);
        self.len() - 1
    }

    /// Returns the string at `index`.
    #[inline]
    pub fn get_bytes(&self, index: u32) -> &[u8] {
        &self.bytes[self.offsets[index as usize] as usize..self.offsets[index as usize + 1] as usize]
    }

    /// Returns the string at `index`, with invalid UTF-8 replaced.
    pub fn get_text(&self, index: u32) -> Cow<'_, str> {
        // `from_utf8` is several times faster on valid text.
        let bytes = self.get_bytes(index);
        str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
    }

    /// Returns the number of strings.
    #[inline]
    pub fn len(&self) -> u32 {
        self.offsets.len() as u32 - 1
    }

    /// Returns the size of the strings and their offsets.
    pub fn count_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.offsets[..])
    }
}

/// A hash index from a string to its position in a `StringArena`.
#[derive(Default)]
pub struct StringIndex {
    positions: HashTable<u32>,
    hasher: RandomState,
}

impl StringIndex {
    /// Creates an index that holds `capacity` strings without reallocating.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { positions: HashTable::with_capacity(capacity), hasher: RandomState::default() }
    }

    /// Returns the position of `text` in `strings`.
    #[inline]
    pub fn find(&self, strings: &StringArena, text: &[u8]) -> Option<u32> {
        self.positions.find(self.hasher.hash_one(text), |&position| strings.get_bytes(position) == text).copied()
    }

    /// Indexes the string at `position`, which must not be indexed already.
    #[inline]
    pub fn insert(&mut self, strings: &StringArena, position: u32) {
        let hash = |&position: &u32| self.hasher.hash_one(strings.get_bytes(position));
        self.positions.insert_unique(hash(&position), position, hash);
    }
}

/// The code of an absent label, in every dictionary.
pub const NONE: u32 = 0;

/// Assigns consecutive codes to distinct labels, in insertion order.
pub struct Dictionary {
    strings: StringArena,
    index: StringIndex,
}

impl Default for Dictionary {
    fn default() -> Self {
        let mut strings = StringArena::default();
        strings.push(b"");
        Self { strings, index: StringIndex::default() }
    }
}

impl Dictionary {
    /// Returns the code of `label`, inserting it if it is new.
    #[inline]
    pub fn intern(&mut self, label: Option<&[u8]>) -> u32 {
        let Some(label) = label else { return NONE };
        self.find_code(label).unwrap_or_else(|| {
            if self.index.positions.len() == self.index.positions.capacity() {
                self.grow();
            }
            let code = self.strings.push(label);
            self.index.insert(&self.strings, code);
            code
        })
    }

    /// Rebuilds the index in code order. The table's own rehash reads labels in random order, which misses the CPU
    /// cache.
    #[cold]
    fn grow(&mut self) {
        self.index = StringIndex::with_capacity(self.index.positions.len() + 1);
        (1..self.count_codes()).for_each(|code| self.index.insert(&self.strings, code));
    }

    /// Returns the code of `label`, if it has been interned.
    #[inline]
    pub fn find_code(&self, label: &[u8]) -> Option<u32> {
        self.index.find(&self.strings, label)
    }

    /// Returns the label of `code`, or `None` for `NONE`.
    pub fn get_text(&self, code: u32) -> Option<Cow<'_, str>> {
        (code != NONE).then(|| self.strings.get_text(code))
    }

    /// Returns the label of `code`, which is empty for `NONE`.
    #[inline]
    pub fn get_bytes(&self, code: u32) -> &[u8] {
        self.strings.get_bytes(code)
    }

    /// Iterates over each code and its label, excluding `NONE`.
    pub fn iter_labels(&self) -> impl Iterator<Item = (u32, Cow<'_, str>)> {
        (1..self.count_codes()).map(|code| (code, self.strings.get_text(code)))
    }

    /// Returns the number of codes, including `NONE`.
    pub fn count_codes(&self) -> u32 {
        self.strings.len()
    }

    /// Returns the size of the labels and their index.
    pub fn count_bytes(&self) -> usize {
        self.strings.count_bytes() + self.index.positions.allocation_size()
    }
}
