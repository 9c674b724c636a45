//! The event queue.

use std::collections::{BTreeMap, VecDeque};

use sage_aggregation::Time;

/// Orders items by time, and then by when they were pushed. Items wait unsorted in slices of time, since one heap for a
/// large crowd would cost a cache miss at each of its levels.
pub(super) struct Queue<T> {
    /// The slice that items are being popped from.
    current_slice: i64,
    /// The items of `current_slice`, in order.
    current: VecDeque<(Time, T)>,
    later: BTreeMap<i64, Vec<(Time, T)>>,
}

impl<T> Queue<T> {
    const SLICE_MICROS: i64 = 256;

    pub fn push(&mut self, at: Time, item: T) {
        let (slice, items) = (at.micros() / Self::SLICE_MICROS, &mut self.current);
        if slice > self.current_slice {
            self.later.entry(slice).or_default().push((at, item));
        } else {
            items.insert(items.partition_point(|(earlier, _)| *earlier <= at), (at, item));
        }
    }

    /// The next item, unless it is after `end`.
    pub fn pop(&mut self, end: Time) -> Option<(Time, T)> {
        if self.current.is_empty() {
            let next = self.later.first_entry().filter(|next| *next.key() <= end.micros() / Self::SLICE_MICROS)?;
            let (slice, mut items) = next.remove_entry();
            items.sort_by_cached_key(|&(at, _)| at);
            (self.current_slice, self.current) = (slice, items.into());
        }
        self.current.pop_front_if(|(at, _)| *at <= end)
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { current_slice: i64::MIN, current: VecDeque::new(), later: BTreeMap::new() }
    }
}
