//! One summary per cell: the reason that no source ever counts twice.

use std::collections::BTreeMap;

use sage_aggregation::{Action, GroupSummary};

use crate::table::{self, CELLS};
use crate::wire::Slice;

/// The best summary seen of each cell: the freshest, then the most complete.
///
/// Summaries of one cell replace each other and are never merged, whatever sent them.
#[derive(Debug, Default)]
pub(crate) struct Picks(BTreeMap<usize, (u64, GroupSummary)>);

impl Picks {
    pub fn offer(&mut self, cell: usize, tick: u64, summary: GroupSummary) {
        let beats = |(held_tick, held): &(u64, GroupSummary)| {
            (tick, summary.completeness()) > (*held_tick, held.completeness())
        };
        if self.0.get(&cell).is_none_or(beats) {
            self.0.insert(cell, (tick, summary));
        }
    }

    /// Offers all of a report that is not from after `latest`: a wrong tick must not pin a cell.
    pub fn absorb(&mut self, slices: Vec<Slice>, latest: u64) {
        for Slice(tick, covered, summaries) in slices.into_iter().filter(|slice| slice.0 <= latest).take(CELLS) {
            let mut summaries: BTreeMap<u8, GroupSummary> = summaries.into_iter().collect();
            for cell in table::each(covered) {
                self.offer(cell, tick, summaries.remove(&(cell as u8)).unwrap_or_default());
            }
        }
    }

    /// Empties the picks into a report.
    pub fn drain(&mut self) -> Vec<Slice> {
        let mut slices = BTreeMap::new();
        for (cell, (tick, summary)) in std::mem::take(&mut self.0) {
            let Slice(_, covered, summaries) = slices.entry(tick).or_insert(Slice(tick, 0, Vec::new()));
            *covered |= 1 << cell;
            summaries.extend((summary.0 > 0).then_some((cell as u8, summary)));
        }
        slices.into_values().collect()
    }

    /// Forgets summaries from before `earliest`, and merges the rest. Only the host does this.
    pub fn merge_since(&mut self, earliest: u64, actions: &[Action]) -> GroupSummary {
        self.0.retain(|_, (tick, _)| *tick >= earliest);
        let mut merged = GroupSummary(0, vec![Default::default(); actions.len()]);
        self.0.values().for_each(|(_, summary)| merged.merge(actions, summary));
        merged
    }
}
