//! What is going to happen, in order.

use std::collections::{BTreeMap, VecDeque};

use sage_aggregation::Time;

/// By time, and then in the order of pushing. Items wait unsorted in slices of time, since one heap for a large
/// crowd would cost a cache miss at each of its levels.
pub(super) struct Queue<T> {
    /// The slice that is being taken, and its items in order.
    current: (i64, VecDeque<(Time, T)>),
    later: BTreeMap<i64, Vec<(Time, T)>>,
}

impl<T> Queue<T> {
    const SLICE_MICROS: i64 = 256;

    pub fn push(&mut self, at: Time, item: T) {
        let (slice, (current, items)) = (at.micros() / Self::SLICE_MICROS, &mut self.current);
        if slice > *current {
            self.later.entry(slice).or_default().push((at, item));
        } else {
            items.insert(items.partition_point(|(earlier, _)| *earlier <= at), (at, item));
        }
    }

    /// The next item, unless it is after `end`.
    pub fn pop(&mut self, end: Time) -> Option<(Time, T)> {
        if self.current.1.is_empty() {
            let next = self.later.first_entry().filter(|next| *next.key() <= end.micros() / Self::SLICE_MICROS)?;
            let (slice, mut items) = next.remove_entry();
            items.sort_by_cached_key(|&(at, _)| at);
            self.current = (slice, items.into());
        }
        self.current.1.pop_front_if(|(at, _)| *at <= end)
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { current: (i64::MIN, VecDeque::new()), later: BTreeMap::new() }
    }
}
