//! One task at its holder: the values in a group's cells, their fold, and the children's summaries.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{Action, History, Mark, Slot, Time, Update, Value};

use super::Work;
use super::cell_summaries::{CellSummaries, CellSummary};
use super::script_folds::ScriptFolds;
use crate::air::{self, Level};
use crate::app::{App, Group};
use crate::identity::NodeId;
use crate::machine::Outbox;
use crate::serving::host_link::Schedule;
use crate::timeouts::REPLAY_TIME;
use crate::wire::table::{self, Assignment, Cells, cell_of};
use crate::wire::{Batch, Event, Report, Slice, Validity};
use crate::{limits, millis};

#[derive(Default)]
pub(super) struct HeldTask {
    /// Whatever parents have sent, held or not: they may have a new table before this server does.
    pub cells: BTreeMap<usize, History>,
    assignment: Option<Assignment>,
    /// New cells, and until when parents may still be replaying them.
    provisional: Vec<(Cells, Time)>,
    /// The children's summaries since the last report.
    summaries: CellSummaries,
    /// The last tick closed.
    tick: u64,
    /// The sources in the held cells at the last tick closed.
    pub population: u32,
    /// The first tick for which the holder must fold again.
    next_fold: u64,
    pub script_folds: ScriptFolds,
    /// The cutoff of the last tick for which scripts were started.
    folded_to: Time,
    /// How long the scripts of the holders below have taken, by the reports since this holder's last.
    below_ms: BTreeMap<NodeId, u32>,
    pub work: Work,
    /// When each parent last sent a batch, while the channel is full.
    parents: BTreeMap<u32, Time>,
}

impl HeldTask {
    pub fn new(job_owner: u32, index: u8, group: &Group) -> Self {
        Self { script_folds: ScriptFolds::new(job_owner, index, group), ..Self::default() }
    }

    pub fn assignment(&self) -> Option<&Assignment> {
        self.assignment.as_ref()
    }

    pub fn unassign(&mut self) {
        (self.assignment, self.summaries, self.population) = (None, CellSummaries::default(), 0);
        self.script_folds.forget();
        self.provisional.clear();
    }

    pub fn assign(&mut self, now: Time, assignment: &Assignment, schedule: &Schedule) {
        let gained = assignment.cells & !self.assignment.as_ref().map_or(0, |old| old.cells);
        if gained != 0 {
            self.next_fold = 0;
            self.provisional.push((gained, now + REPLAY_TIME + schedule.budget() * 2));
        }
        if self.assignment.is_none() {
            self.tick = schedule.tick_due(now, assignment.depth.into());
        }
        self.assignment = Some(assignment.clone());
    }

    /// `sent` is the batch's time on this server's clock.
    pub fn on_batch(&mut self, sent: Time, mut batch: Batch, app: &App, level: Level) {
        let actions = &app.groups()[usize::from(batch.group)].continuous;
        let (presence, most_stretch) = (millis(app.spec().presence_ms), app.spec().adapt.max);
        self.work.events += batch.events.len() as u64;
        if level.is_congested() && self.parents.len() < limits::MEMBERS {
            self.parents.insert(batch.via, sent);
        }
        // Finding the records is mostly cache misses. In a pass of their own they overlap.
        batch.events.retain(|&Event { source, .. }| {
            self.cells.entry(cell_of(source)).or_default().admit(source, limits::CELL_SOURCES)
        });
        for Event { source, slot, value, stamp, age_ms, lifetime_ms } in batch.events {
            let renews = slot & Event::PRESENT != 0;
            let (slot, usual) = match usize::from(slot & !Event::PRESENT).checked_sub(1) {
                None => (Slot::Presence, presence),
                Some(index) => match actions.get(index) {
                    Some(action) if value.is_none_or(|value| action.admits(value)) => {
                        (Slot::Action(index), action.ttl())
                    }
                    _ => continue,
                },
            };
            let cell = self.cells.entry(cell_of(source)).or_default();
            let mark = Mark { stamp, via: batch.via, at: sent - millis(age_ms) };
            let until = |lifetime: Duration, usual: Duration| {
                let longest = (usual * most_stretch.ceil() as u32).max(Level::SPARSEST.lifetime());
                (mark.at + lifetime).min(sent + longest)
            };
            let (record, lifetime) = (cell.record(source), millis(lifetime_ms));
            if renews {
                let until = until(millis(batch.presence_ms), presence);
                record.apply(Slot::Presence, Update { value: Some(Value::default()), mark, until });
            }
            let until = until(lifetime, usual);
            let before = match slot {
                Slot::Action(index) if actions[index].takes_all() => record.action(index).map(|&held| (index, held)),
                _ => None,
            };
            if record.apply(slot, Update { value, mark, until })
                && let Some((index, Update { value: Some(superseded), mark: said, .. })) = before
                && said.stamp != stamp
                && said.at > self.folded_to
            {
                self.script_folds.keep_superseded(index, cell_of(source), superseded);
            }
        }
    }

    pub fn on_report(&mut self, report: Report) {
        self.summaries.absorb(report.slices, u64::MAX);
        self.below_ms.extend(report.fold_ms.into_iter().take(table::CELLS.saturating_sub(self.below_ms.len())));
    }

    pub fn deadline(&self, schedule: &Schedule) -> Time {
        let Some(assignment) = &self.assignment else { return Time::NEVER };
        let close = schedule.close_time(self.tick.saturating_add(1), assignment.depth.into());
        if self.script_folds.is_empty() {
            close
        } else {
            close.min(schedule.fold_time(self.script_folds.tick.saturating_add(1)))
        }
    }

    /// Starts the scripts that are due.
    pub fn start_scripts(&mut self, now: Time, schedule: &Schedule, group: &Group, out: &mut Outbox) {
        let Some(assignment) = self.assignment.as_ref().filter(|_| !self.script_folds.is_empty()) else { return };
        let tick = schedule.fold_due(now);
        self.folded_to = schedule.cutoff(tick);
        let held = |index: usize| {
            let histories = table::each(assignment.cells).filter_map(|cell| Some((cell, self.cells.get(&cell)?)));
            histories
                .map(|(cell, history)| (cell, history.fold_action(self.folded_to, index, &group.continuous[index])))
                .collect()
        };
        self.script_folds.start(now, tick, group, held, out);
    }

    /// For a report: how long scripts have taken here and below.
    pub fn take_fold_ms(&mut self, me: NodeId) -> Vec<(NodeId, u32)> {
        let own = self.script_folds.slowest().map(|took| (me, took.as_millis() as u32));
        std::mem::take(&mut self.below_ms).into_iter().chain(own).collect()
    }

    /// Closes the tick if it is due, and returns the report. The held cells are folded once in `span` ticks.
    pub fn close_tick(&mut self, now: Time, schedule: &Schedule, span: u8, actions: &[Action]) -> Option<Vec<Slice>> {
        let assignment = self.assignment.as_ref()?;
        let due = schedule.tick_due(now, assignment.depth.into());
        // If the host's clock has fallen behind, waiting for the next tick by the old count could take hours.
        self.tick = self.tick.min(due.saturating_add(1));
        if due <= self.tick {
            return None;
        }
        self.tick = due;
        let cells = assignment.cells;
        self.outlast_stalls(schedule.cutoff(due), schedule.table.air.level);
        let proven = self.provisional.extract_if(.., |&mut (_, until)| now >= until).count() > 0;
        if proven || !(due + 1..=due + u64::from(span)).contains(&self.next_fold) {
            let new = self.provisional.iter().fold(0, |cells, (provisional, _)| cells | provisional);
            (self.next_fold, self.population) = (due + u64::from(span), 0);
            for cell in table::each(cells) {
                let mut summary = self
                    .cells
                    .get(&cell)
                    .map(|history| history.fold(schedule.cutoff(due), actions))
                    .unwrap_or_default();
                self.script_folds.fill(cell, &mut summary);
                self.population += summary.population;
                self.summaries.offer(
                    cell,
                    CellSummary {
                        tick: due,
                        validity: Validity {
                            ticks: span,
                            provisional: new >> cell & 1 == 1,
                            script_age: self.script_folds.age(due),
                        },
                        summary,
                    },
                );
            }
            self.work.folds += 1;
            self.work.folded += u64::from(self.population);
        }
        Some(self.summaries.drain()).filter(|slices| !slices.is_empty())
    }

    /// Keeps what a parent last said while its link stalls. On a full channel its sources have no second link, so they
    /// would all drop out of the frames at once.
    fn outlast_stalls(&mut self, cutoff: Time, level: Level) {
        self.parents.retain(|_, sent| cutoff - *sent < air::slack(Duration::ZERO, level));
        for (&via, &sent) in self.parents.iter().filter(|&(_, &sent)| cutoff - sent > level.renewal() / 2) {
            self.cells.values_mut().for_each(|history| history.outlast(via, sent, cutoff));
        }
    }

    pub fn fullest_cell(&self) -> usize {
        self.cells.values().map(|history| history.sources().len()).max().unwrap_or(0)
    }
}
