//! Presses count once: the host is the one place that has seen them all, and its standby is told their numbers.

use std::collections::VecDeque;

use sage_aggregation::{SourceKey, Stamp};

use crate::collections::RecentMap;
use crate::limits;
use crate::wire::{PressNumber, Receipt};

#[derive(Default)]
pub(super) struct PressNumbers {
    /// The highest numbers counted in each run, in order. The numbers have gaps, since a source numbers its
    /// other messages too, and over two links they arrive in any order.
    counted: RecentMap<(SourceKey, u32), VecDeque<u64>>,
    /// The last number from each parent.
    relayed: RecentMap<u32, Option<u64>>,
}

impl PressNumbers {
    /// Remembers a press. If it is not new, this is its receipt.
    pub fn note(&mut self, source: SourceKey, number: PressNumber) -> Option<Receipt> {
        let Stamp { run, seq } = match number {
            PressNumber::Source(stamp) => stamp,
            PressNumber::Parent(Stamp { run, seq }) => {
                let last = self.relayed.get_or_insert_with(run, || None);
                if *last >= Some(seq) {
                    return Some(Receipt::Done);
                }
                *last = Some(seq);
                return None;
            }
        };
        let counted = self.counted.get_or_insert_with((source, run), VecDeque::new);
        match counted.binary_search(&seq) {
            Ok(_) => return Some(Receipt::Done),
            // The press is too old to tell from a repeat.
            Err(0) if counted.len() == limits::PRESS_MEMORY => return Some(Receipt::Unfit),
            Err(index) => counted.insert(index, seq),
        }
        if counted.len() > limits::PRESS_MEMORY {
            counted.pop_front();
        }
        None
    }
}
