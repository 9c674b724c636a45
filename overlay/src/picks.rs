//! One summary per cell: the reason that no source ever counts twice.

use std::collections::BTreeMap;

use sage_aggregation::{Action, GroupSummary};

use crate::table::{self, CELLS};
use crate::wire::{Slice, Terms};

/// A summary serves its own report and stands in for missing ones until it has served this many.
const STAND_INS: u64 = 3;

/// The best summary seen of each cell: the freshest, then the most complete. Summaries of one cell replace
/// each other and are never merged, whatever sent them.
///
/// A holder that has only just been given a cell may not have heard every parent's replay yet. Its summary
/// is kept apart, and is not used while an older one that knows more can still stand in.
#[derive(Debug, Default)]
pub(crate) struct Picks(BTreeMap<(usize, bool), Pick>);

#[derive(Debug)]
pub(crate) struct Pick {
    pub tick: u64,
    pub terms: Terms,
    pub summary: GroupSummary,
}

impl Picks {
    pub fn offer(&mut self, cell: usize, pick: Pick) {
        let (key, worth) = ((cell, pick.terms.1), |pick: &Pick| (pick.tick, pick.summary.completeness()));
        if self.0.get(&key).is_none_or(|held| worth(&pick) > worth(held)) {
            self.0.insert(key, pick);
        }
    }

    /// Offers all of a report that is not from after `latest`: a wrong tick must not pin a cell.
    pub fn absorb(&mut self, slices: Vec<Slice>, latest: u64) {
        for Slice(tick, terms, covered, summaries) in
            slices.into_iter().filter(|slice| slice.0 <= latest).take(2 * CELLS)
        {
            let mut summaries: BTreeMap<u8, GroupSummary> = summaries.into_iter().collect();
            for cell in table::each(covered) {
                self.offer(cell, Pick { tick, terms, summary: summaries.remove(&(cell as u8)).unwrap_or_default() });
            }
        }
    }

    /// Empties the picks into a report.
    pub fn drain(&mut self) -> Vec<Slice> {
        let mut slices = BTreeMap::new();
        for ((cell, _), Pick { tick, terms, summary }) in std::mem::take(&mut self.0) {
            let Slice(_, _, covered, summaries) =
                slices.entry((tick, terms)).or_insert(Slice(tick, terms, 0, Vec::new()));
            *covered |= 1 << cell;
            summaries.extend((summary.0 > 0).then_some((cell as u8, summary)));
        }
        slices.into_values().collect()
    }

    /// Forgets summaries that are too old for `tick`, and merges the rest. Only the host does this.
    pub fn merge(&mut self, tick: u64, actions: &[Action]) -> GroupSummary {
        self.0.retain(|_, pick| tick.saturating_sub(pick.tick) < STAND_INS * u64::from(pick.terms.0));
        let mut merged = GroupSummary(0, vec![Default::default(); actions.len()]);
        for cell in 0..CELLS {
            let best = match (self.0.get(&(cell, false)), self.0.get(&(cell, true))) {
                (Some(proven), Some(new))
                    if new.tick > proven.tick && new.summary.completeness() >= proven.summary.completeness() =>
                {
                    Some(new)
                }
                (proven, new) => proven.or(new),
            };
            best.into_iter().for_each(|pick| merged.merge(actions, &pick.summary));
        }
        merged
    }
}
