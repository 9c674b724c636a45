//! One task at its holder: the values in a group's cells, their fold, and the children's summaries.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{Action, History, Mark, Slot, Time, Update, Value};

use super::cell_summaries::{CellSummaries, CellSummary};
use super::script_folds::ScriptFolds;
use crate::air;
use crate::app::{App, Group};
use crate::identity::NodeId;
use crate::machine::Outbox;
use crate::serving::host_link::Schedule;
use crate::timeouts::{LONGEST_HOLD, REPLAY_TIME};
use crate::wire::table::{self, Assignment, Cells, cell_of};
use crate::wire::{Batch, Event, Report, Slice, Validity};
use crate::{limits, millis};

/// What a server has done as a holder since it started, for the apps that it still serves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Work {
    /// Events that reached the server in batches.
    pub events: u64,
    /// Times that the server folded its cells of a task.
    pub folds: u64,
    /// Sources in all of its folds.
    pub folded: u64,
}

impl std::iter::Sum for Work {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            events: a.events + b.events,
            folds: a.folds + b.folds,
            folded: a.folded + b.folded,
        })
    }
}

#[derive(Default)]
pub(super) struct HeldTask {
    /// Whatever parents have sent, held or not: they may have a new table before this server does.
    pub cells: BTreeMap<usize, History>,
    pub assignment: Option<Assignment>,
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
    /// Until when the channel counts as full. Its end brings a new table, whose replays hold up batches once more.
    full_until: Time,
}

impl HeldTask {
    pub fn new(job_owner: u32, index: u8, group: &Group) -> Self {
        Self { script_folds: ScriptFolds::new(job_owner, index, group), ..Self::default() }
    }

    pub fn unassign(&mut self) {
        self.assignment = None;
        self.summaries = CellSummaries::default();
        self.population = 0;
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
    pub fn on_batch(&mut self, sent: Time, mut batch: Batch, app: &App) {
        let actions = &app.groups()[usize::from(batch.group)].continuous;
        let presence = millis(app.spec().presence_ms);
        let most_stretch = app.spec().adapt.max.ceil() as u32;
        self.work.events += batch.events.len() as u64;
        if sent < self.full_until && self.parents.len() < limits::MEMBERS {
            self.parents.insert(batch.via, sent);
        }
        // Finding the records is mostly cache misses. In a pass of their own they overlap.
        batch.events.retain(|event| {
            self.cells.entry(cell_of(event.source)).or_default().admit(event.source, limits::CELL_SOURCES)
        });
        for event in batch.events {
            let Event { source, value, stamp, .. } = event;
            let slot = event.slot();
            let usual = match slot {
                Slot::Presence => presence,
                Slot::Action(index) => match actions.get(index) {
                    Some(action) if value.is_none_or(|value| action.admits(value)) => action.ttl(),
                    _ => continue,
                },
            };
            let mark = Mark { stamp, via: batch.via, at: sent - millis(event.age_ms) };
            // No parent can make anything last longer than adaptation could.
            let expiry = |lifetime_ms: u32, usual: Duration| {
                let longest = (usual * most_stretch).max(LONGEST_HOLD);
                (mark.at + millis(lifetime_ms)).min(sent + longest)
            };
            let record = self.cells.entry(cell_of(source)).or_default().record(source);
            if event.slot & Event::PRESENT != 0 {
                let until = expiry(batch.presence_ms.max(event.lifetime_ms), presence);
                record.apply(Slot::Presence, Update { value: Some(Value::default()), mark, until });
            }
            let before = match slot {
                Slot::Action(index) if actions[index].takes_all() => record.action(index).map(|&held| (index, held)),
                _ => None,
            };
            let is_applied = record.apply(slot, Update { value, mark, until: expiry(event.lifetime_ms, usual) });
            // An action that takes all must also fold a value that was replaced before a fold saw it.
            if is_applied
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
            return close;
        }
        close.min(schedule.fold_time(self.script_folds.tick.saturating_add(1)))
    }

    /// Starts the scripts that are due.
    pub fn start_scripts(&mut self, now: Time, schedule: &Schedule, group: &Group, out: &mut Outbox) {
        let Some(assignment) = self.assignment.as_ref().filter(|_| !self.script_folds.is_empty()) else { return };
        let tick = schedule.fold_due(now);
        self.folded_to = schedule.cutoff(tick);
        let held = |index: usize| {
            let fold = |history: &History| history.fold_action(self.folded_to, index, &group.continuous[index]);
            table::each(assignment.cells).filter_map(|cell| Some((cell, fold(self.cells.get(&cell)?)))).collect()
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
        let cutoff = schedule.cutoff(due);
        self.outlast_stalls(cutoff, schedule);
        let has_proven_cells = self.provisional.extract_if(.., |&mut (_, until)| now >= until).count() > 0;
        let is_between_folds = (due + 1..=due + u64::from(span)).contains(&self.next_fold);
        if has_proven_cells || !is_between_folds {
            self.fold(cells, cutoff, span, actions);
        }
        Some(self.summaries.drain()).filter(|slices| !slices.is_empty())
    }

    /// Folds `cells` for the tick that has just closed. The summaries serve for `span` ticks.
    fn fold(&mut self, cells: Cells, cutoff: Time, span: u8, actions: &[Action]) {
        let new_cells = self.provisional.iter().fold(0, |all, (cells, _)| all | cells);
        let script_age = self.script_folds.age(self.tick);
        self.next_fold = self.tick + u64::from(span);
        self.population = 0;
        for cell in table::each(cells) {
            let mut summary = self.cells.get(&cell).map(|history| history.fold(cutoff, actions)).unwrap_or_default();
            self.script_folds.fill(cell, &mut summary);
            self.population += summary.population;
            let validity = Validity { ticks: span, provisional: new_cells & 1 << cell != 0, script_age };
            self.summaries.offer(cell, CellSummary { tick: self.tick, validity, summary });
        }
        self.work.folds += 1;
        self.work.folded += u64::from(self.population);
    }

    /// Keeps what a parent last said while its link stalls. On a full channel its sources have no second link, so they
    /// would all drop out of the frames at once.
    fn outlast_stalls(&mut self, cutoff: Time, schedule: &Schedule) {
        if schedule.table.is_channel_full {
            self.full_until = cutoff + schedule.period + REPLAY_TIME;
        }
        self.parents.retain(|_, sent| cutoff - *sent < air::slack(Duration::ZERO, cutoff < self.full_until));
        for (&via, &sent) in self.parents.iter().filter(|&(_, &sent)| cutoff - sent > schedule.period / 2) {
            for history in self.cells.values_mut() {
                history.outlast(via, sent, cutoff);
            }
        }
    }
}
