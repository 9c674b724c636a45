//! A holder's scripted actions. Their folds run as jobs, and a report carries the last that has finished, so
//! the other actions of the group never wait.
//!
//! Many replicas take turns to fold. All of them keep the values, and report every tick.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{GroupSummary, Summary, Time, Value};

use crate::app::Group;
use crate::limits;
use crate::machine::{Job, JobKey, JobPacer, Outbox, Output, Stage};

#[derive(Default)]
pub(super) struct ScriptFolds {
    /// The last tick for which folds were wanted.
    pub tick: u64,
    /// The holder's replica, and how many the task has.
    pub turn: (u8, u8),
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
    /// The ticks of the last fold that was started, and of the one in `done`.
    started_for: u64,
    done_for: u64,
    /// Values that were replaced before any fold saw them, with their cells.
    superseded: Vec<(usize, Value)>,
}

impl ScriptFolds {
    pub fn new(job_owner: u32, index: u8, group: &Group) -> Self {
        let scripted = group.continuous.iter().enumerate().filter(|(_, action)| action.is_scripted());
        Self {
            tick: 0,
            turn: (0, 1),
            job_owner,
            group: index,
            actions: scripted.map(|(index, _)| (index, Fold::default())).collect(),
        }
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
        let (is_new, (replica, replicas)) = (std::mem::replace(&mut self.tick, tick) != tick, self.turn);
        let every = u64::from(group.ticks_per_fold(replicas));
        for (&slot, fold) in &mut self.actions {
            fold.pacer.wanted |= is_new && (tick % every == u64::from(replica) % every || fold.done_for == 0);
            if !fold.pacer.start(now) {
                continue;
            }
            fold.started_for = tick;
            let (action, mut cells) = (&group.continuous[slot], held(slot));
            for (cell, value) in fold.superseded.drain(..) {
                cells.get_mut(&cell).into_iter().for_each(|summary| summary.add_again(action, value));
            }
            match &group.scripts[slot] {
                Some(script) if script.folds() && !cells.is_empty() => {
                    let (key, stage) = (
                        JobKey { owner: self.job_owner, group: self.group, action: slot as u8 },
                        Stage::Fold(script.clone(), cells),
                    );
                    out.push(Output::Compute(Box::new(Job { key, action: action.clone(), stage })));
                }
                script => {
                    // Values travel as they are only for an algorithm, which no server but the host has.
                    if script.is_some() {
                        cells.values_mut().for_each(Summary::forget_values);
                    }
                    fold.pacer.finish(now, true);
                    (fold.done, fold.done_for) = (cells, tick);
                }
            }
        }
    }

    pub fn finish(&mut self, now: Time, slot: u8, cells: &BTreeMap<usize, Summary>, succeeded: bool) {
        if let Some(fold) = self.actions.get_mut(&usize::from(slot)) {
            fold.pacer.finish(now, succeeded);
            (fold.done, fold.done_for) = (cells.clone(), fold.started_for);
        }
    }

    /// Puts the scripted actions' summaries of `cell` in their places.
    pub fn fill(&self, cell: usize, summary: &mut GroupSummary) {
        for (&slot, fold) in &self.actions {
            summary
                .actions
                .get_mut(slot)
                .into_iter()
                .for_each(|place| *place = fold.done.get(&cell).cloned().unwrap_or_default());
        }
    }

    /// The holder has lost its assignment.
    pub fn forget(&mut self) {
        self.actions.values_mut().for_each(|fold| (fold.done, fold.done_for, fold.superseded) = Default::default());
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
