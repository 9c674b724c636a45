//! A holder's scripted actions. Their folds run as jobs, and a report carries the last that has finished, so
//! the other actions of the group never wait.
//!
//! Many replicas take turns to fold. All of them keep the values, and report every tick.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{GroupSummary, Summary, Time, Value};

use crate::app::Group;
use crate::limits;
use crate::machine::{Job, JobKey, JobPacer, Outbox, Output};

#[derive(Default)]
pub(super) struct ScriptFolds {
    /// The last tick for which folds were wanted.
    pub tick: u64,
    /// Which replica the holder works on, of how many.
    pub replica: u8,
    pub replicas: u8,
    /// By index among the continuous actions.
    actions: BTreeMap<usize, Fold>,
    job_owner: u32,
    group: u8,
}

#[derive(Default)]
struct Fold {
    pacer: JobPacer,
    /// The summary of each cell, from the last fold that has finished.
    done: BTreeMap<usize, Summary>,
    /// The tick of the last fold that was started.
    started_for: u64,
    /// The tick of the fold in `done`.
    done_for: u64,
    /// Values that were replaced before any fold saw them, with their cells.
    superseded: Vec<(usize, Value)>,
}

impl ScriptFolds {
    pub fn new(job_owner: u32, index: u8, group: &Group) -> Self {
        let scripted = group.continuous.iter().enumerate().filter(|(_, action)| action.is_scripted());
        let actions = scripted.map(|(index, _)| (index, Fold::default())).collect();
        Self { tick: 0, replica: 0, replicas: 1, job_owner, group: index, actions }
    }

    pub fn is_empty(&self) -> bool {
        self.actions.is_empty()
    }

    /// Keeps a value for the next fold of an action that takes all.
    pub fn keep_superseded(&mut self, index: usize, cell: usize, value: Value) {
        if let Some(fold) = self.actions.get_mut(&index).filter(|fold| fold.superseded.len() < limits::HOST_REQUESTS) {
            fold.superseded.push((cell, value));
        }
    }

    /// Starts what is due for `tick`. `held` gives the summaries of the holder's cells.
    pub fn start(
        &mut self,
        now: Time,
        tick: u64,
        group: &Group,
        held: impl Fn(usize) -> BTreeMap<usize, Summary>,
        out: &mut Outbox,
    ) {
        let is_new = self.tick != tick;
        self.tick = tick;
        let every = u64::from(group.ticks_per_fold(self.replicas));
        let is_own_turn = tick % every == u64::from(self.replica) % every;
        for (&index, fold) in &mut self.actions {
            fold.pacer.wanted |= is_new && (is_own_turn || fold.done_for == 0);
            if !fold.pacer.start(now) {
                continue;
            }
            fold.started_for = tick;
            let action = &group.continuous[index];
            let mut cells = held(index);
            for (cell, value) in fold.superseded.drain(..) {
                if let Some(summary) = cells.get_mut(&cell) {
                    summary.add_again(action, value);
                }
            }
            if let Some(script) = &group.scripts[index] {
                if script.folds() && !cells.is_empty() {
                    let key = JobKey { owner: self.job_owner, group: self.group, action: index as u8 };
                    out.push(Output::Compute(Box::new(Job::fold(key, action.clone(), script.clone(), cells))));
                    continue;
                }
                // Values travel as they are only for an algorithm, which no server but the host has.
                cells.values_mut().for_each(Summary::forget_values);
            }
            fold.finish(now, cells, true);
        }
    }

    /// The job for the action with this index has ended.
    pub fn finish(&mut self, now: Time, index: u8, cells: &BTreeMap<usize, Summary>, succeeded: bool) {
        if let Some(fold) = self.actions.get_mut(&usize::from(index)) {
            fold.finish(now, cells.clone(), succeeded);
        }
    }

    /// Puts the scripted actions' summaries of `cell` in their places.
    pub fn fill(&self, cell: usize, summary: &mut GroupSummary) {
        for (&index, fold) in &self.actions {
            if let Some(place) = summary.actions.get_mut(index) {
                *place = fold.done.get(&cell).cloned().unwrap_or_default();
            }
        }
    }

    /// The holder has lost its assignment.
    pub fn forget(&mut self) {
        for fold in self.actions.values_mut() {
            fold.done.clear();
            fold.done_for = 0;
            fold.superseded.clear();
        }
    }

    /// By how many ticks the oldest of the finished folds is behind `tick`.
    pub fn age(&self, tick: u64) -> u8 {
        let ages = self.actions.values().map(|fold| tick.saturating_sub(fold.done_for));
        ages.max().map_or(0, |age| age.try_into().unwrap_or(u8::MAX))
    }

    pub fn slowest(&self) -> Option<Duration> {
        self.actions.values().map(|fold| fold.pacer.took).max()
    }
}

impl Fold {
    fn finish(&mut self, now: Time, cells: BTreeMap<usize, Summary>, succeeded: bool) {
        self.pacer.finish(now, succeeded);
        self.done = cells;
        self.done_for = self.started_for;
    }
}
