//! A holder's scripted actions. Their folds run as jobs, and a report carries the last that has finished, so
//! the other actions of the group never wait.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{GroupSummary, Summary, Time, Value};

use crate::app::Group;
use crate::job::{JobKey, Pace, Stage};
use crate::outbox::Outbox;
use crate::{Job, Output, limits};

#[derive(Default)]
pub(super) struct Folds {
    /// The last tick for which they were wanted.
    pub tick: u64,
    /// By index among the continuous actions.
    actions: BTreeMap<usize, Fold>,
}

#[derive(Default)]
struct Fold {
    pace: Pace,
    /// By cell.
    done: BTreeMap<usize, Summary>,
    /// Values that were replaced before any fold saw them, with their cells.
    passed: Vec<(usize, Value)>,
}

impl Folds {
    pub fn new(group: &Group) -> Self {
        let scripted = group.continuous.iter().enumerate().filter(|(_, action)| action.is_scripted());
        Self { tick: 0, actions: scripted.map(|(index, _)| (index, Fold::default())).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.actions.is_empty()
    }

    /// Keeps a value for the next fold of an action that takes all.
    pub fn pass(&mut self, index: usize, cell: usize, value: Value) {
        if let Some(fold) = self.actions.get_mut(&index).filter(|fold| fold.passed.len() < limits::ERRANDS) {
            fold.passed.push((cell, value));
        }
    }

    /// Starts what is due for `tick`. `held` gives the summaries of the holder's cells.
    pub fn start(
        &mut self,
        now: Time,
        tick: u64,
        (owner, index, group): (u32, u8, &Group),
        held: impl Fn(usize) -> BTreeMap<usize, Summary>,
        out: &mut Outbox,
    ) {
        let is_new = std::mem::replace(&mut self.tick, tick) != tick;
        for (&slot, fold) in &mut self.actions {
            fold.pace.wanted |= is_new;
            if !fold.pace.start(now) {
                continue;
            }
            let (action, mut cells) = (&group.continuous[slot], held(slot));
            for (cell, value) in fold.passed.drain(..) {
                cells.get_mut(&cell).into_iter().for_each(|summary| summary.add_again(action, value));
            }
            match &group.scripts[slot] {
                Some(script) if script.folds() => {
                    let (key, stage) = (JobKey(owner, index, slot as u8), Stage::Fold(script.clone(), cells));
                    out.push(Output::Compute(Box::new(Job { key, action: action.clone(), stage })));
                }
                script => {
                    // Values travel as they are only for an algorithm, which no server but the host has.
                    if script.is_some() {
                        cells.values_mut().for_each(Summary::forget_values);
                    }
                    fold.pace.finish(now, true);
                    fold.done = cells;
                }
            }
        }
    }

    pub fn finish(&mut self, now: Time, slot: u8, cells: &BTreeMap<usize, Summary>, went_well: bool) {
        if let Some(fold) = self.actions.get_mut(&usize::from(slot)) {
            fold.pace.finish(now, went_well);
            fold.done = cells.clone();
        }
    }

    /// Puts the scripted actions' summaries of `cell` in their places.
    pub fn fill(&self, cell: usize, summary: &mut GroupSummary) {
        for (&slot, fold) in &self.actions {
            summary
                .1
                .get_mut(slot)
                .into_iter()
                .for_each(|place| *place = fold.done.get(&cell).cloned().unwrap_or_default());
        }
    }

    /// The holder has lost its seat.
    pub fn forget(&mut self) {
        self.actions.values_mut().for_each(|fold| (fold.done, fold.passed) = Default::default());
    }

    pub fn slowest(&self) -> Option<Duration> {
        self.actions.values().map(|fold| fold.pace.took).max()
    }
}
