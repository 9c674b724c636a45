//! One summary per cell: the reason that no source ever counts twice.

use std::collections::BTreeMap;

use sage_aggregation::{Action, GroupSummary};

use crate::Coverage;
use crate::table::{self, CELLS};
use crate::wire::{Slice, Validity};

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
    pub validity: Validity,
    pub summary: GroupSummary,
}

impl Picks {
    pub fn offer(&mut self, cell: usize, pick: Pick) {
        let (key, worth) = ((cell, pick.validity.1), |pick: &Pick| (pick.tick, pick.summary.completeness()));
        if self.0.get(&key).is_none_or(|held| worth(&pick) > worth(held)) {
            self.0.insert(key, pick);
        }
    }

    /// Offers all of a report. No tick is taken to be after `latest`: one that is too high would pin its cells.
    pub fn absorb(&mut self, slices: Vec<Slice>, latest: u64) {
        for Slice(tick, validity, covered, summaries) in slices.into_iter().take(2 * CELLS) {
            let tick = tick.min(latest);
            let mut summaries: BTreeMap<u8, GroupSummary> = summaries.into_iter().collect();
            for cell in table::each(covered) {
                self.offer(cell, Pick { tick, validity, summary: summaries.remove(&(cell as u8)).unwrap_or_default() });
            }
        }
    }

    /// Under a longer budget, holders closed ticks further ahead. Those must not outrank what they close now.
    pub fn pull_back(&mut self, latest: u64) {
        self.0.values_mut().for_each(|pick| pick.tick = pick.tick.min(latest));
    }

    /// Empties the picks into a report.
    pub fn drain(&mut self) -> Vec<Slice> {
        let mut slices = BTreeMap::new();
        for ((cell, _), Pick { tick, validity, summary }) in std::mem::take(&mut self.0) {
            let Slice(_, _, covered, summaries) =
                slices.entry((tick, validity)).or_insert(Slice(tick, validity, 0, Vec::new()));
            *covered |= 1 << cell;
            summaries.extend((summary.0 > 0).then_some((cell as u8, summary)));
        }
        slices.into_values().collect()
    }

    /// The app has been edited. `origins` says where each action's summaries were, if they still serve.
    pub fn rearrange(&mut self, origins: &[Option<usize>]) {
        for Pick { summary, .. } in self.0.values_mut() {
            summary.1 = origins
                .iter()
                .map(|origin| origin.and_then(|at| summary.1.get(at).cloned()).unwrap_or_default())
                .collect();
        }
    }

    /// How well the summaries that the last merge left cover `tick`.
    pub fn coverage(&self, tick: u64) -> Coverage {
        let share = |counts: &dyn Fn(&Pick) -> bool| {
            let has = |cell: &usize| self.0.range((*cell, false)..=(*cell, true)).any(|(_, pick)| counts(pick));
            (0..CELLS).filter(has).count() as f64 / CELLS as f64
        };
        Coverage {
            covered: share(&|_| true),
            fresh: share(&|pick| tick.saturating_sub(pick.tick) < pick.validity.0.into()),
        }
    }

    /// Forgets summaries that are too old for `tick`, and merges the rest. Only the host does this.
    pub fn merge(&mut self, tick: u64, actions: &[Action]) -> GroupSummary {
        self.0.retain(|_, pick| tick.saturating_sub(pick.tick) < STAND_INS * u64::from(pick.validity.0));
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
