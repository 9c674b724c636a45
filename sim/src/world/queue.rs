//! What is going to happen, in order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use sage_aggregation::Time;
use slab::Slab;

/// By time, and then in the order of pushing.
pub(super) struct Queue<T> {
    order: BinaryHeap<Reverse<(Time, u64, usize)>>,
    items: Slab<T>,
    pushed: u64,
}

impl<T> Queue<T> {
    pub fn push(&mut self, at: Time, item: T) {
        self.pushed += 1;
        self.order.push(Reverse((at, self.pushed, self.items.insert(item))));
    }

    /// The next item, unless it is after `end`.
    pub fn pop(&mut self, end: Time) -> Option<(Time, T)> {
        self.order.peek().filter(|next| next.0.0 <= end)?;
        self.order.pop().map(|Reverse((at, _, slot))| (at, self.items.remove(slot)))
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { order: BinaryHeap::new(), items: Slab::new(), pushed: 0 }
    }
}
