//! A map of bounded size that forgets what has gone unused.

use std::collections::BTreeMap;

/// A map that always has the last `KEPT` keys used. It has two generations: when the young one is full, the old one goes.
#[derive(Debug)]
pub(crate) struct RecentMap<K, V, const KEPT: usize = { crate::limits::REMEMBERED }> {
    young: BTreeMap<K, V>,
    old: BTreeMap<K, V>,
}

impl<K: Ord, V, const KEPT: usize> RecentMap<K, V, KEPT> {
    pub fn contains(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.young.get(key).or_else(|| self.old.get(key))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.young.iter().chain(&self.old)
    }

    pub fn get_or_insert_with(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        if self.young.len() >= KEPT && !self.young.contains_key(&key) {
            self.old = std::mem::take(&mut self.young);
        }
        let old = self.old.remove(&key);
        self.young.entry(key).or_insert_with(|| old.unwrap_or_else(make))
    }
}

impl<K, V, const KEPT: usize> Default for RecentMap<K, V, KEPT> {
    fn default() -> Self {
        Self { young: BTreeMap::new(), old: BTreeMap::new() }
    }
}
