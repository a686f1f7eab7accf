//! An index of terms and diagrams, and a cache of recent results. Most of a large proof's time goes to cache misses in them, so
//! both are small.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Finds things by their contents. It keeps only their numbers, and the caller the things.
#[derive(Default)]
pub(super) struct Index(HashTable<(u32, u32)>);

/// The table takes some bits from each end.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Index {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self(HashTable::with_capacity(capacity))
    }

    /// The number of the thing with this key, which `has_key` tells.
    pub(super) fn find(&self, key: impl Hash, has_key: impl Fn(u32) -> bool) -> Option<u32> {
        let hash = FxBuildHasher.hash_one(key) as u32;
        let is_it = |&(other, number): &(u32, u32)| other == hash && has_key(number);
        Some(self.0.find(spread(hash), is_it)?.1)
    }

    /// The same. If there is none, that is `next` from now on.
    #[inline]
    pub(super) fn number(
        &mut self,
        key: impl Hash,
        next: u32,
        has_key: impl Fn(u32) -> bool,
    ) -> u32 {
        let hash = FxBuildHasher.hash_one(key) as u32;
        let is_it = |&(other, number): &(u32, u32)| other == hash && has_key(number);
        let entry = self.0.entry(spread(hash), is_it, |&(hash, _)| spread(hash));
        entry.or_insert((hash, next)).get().1
    }
}

/// Results that can be worked out again. A new one takes the place of an older with the same hash.
pub(in crate::kernel) struct Recent<K, V>(Vec<Option<(K, V)>>);

impl<K: Copy + Eq + Hash, V: Copy> Recent<K, V> {
    /// `size` is a power of two.
    pub(super) fn new(size: usize) -> Self {
        Self(vec![None; size])
    }

    fn slot(&self, key: K) -> usize {
        FxBuildHasher.hash_one(key) as usize & (self.0.len() - 1)
    }

    pub(in crate::kernel) fn get(&self, key: K) -> Option<V> {
        let (own, value) = self.0[self.slot(key)]?;
        (own == key).then_some(value)
    }

    pub(in crate::kernel) fn insert(&mut self, key: K, value: V) {
        let slot = self.slot(key);
        self.0[slot] = Some((key, value));
    }
}
