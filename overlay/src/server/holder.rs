//! The holder's part: folds the cells of one group, and reports them with its children's once a tick.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{Action, History, Mark, Slot, Time, Update, Value};

use super::Work;
use super::folds::Folds;
use super::schedule::Schedule;
use crate::app::Group;
use crate::outbox::Outbox;
use crate::picks::{Pick, Picks};
use crate::table::{self, Cells, Seat, cell_of};
use crate::wire::{Batch, Event, Report, Slice, Validity};
use crate::{limits, millis};

/// Long enough for a replay to reach a holder that is busy with the crowd of a server that has just died.
const WARMING: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Holder {
    /// Whatever parents have sent, held or not: they may have a new table before this server does.
    pub cells: BTreeMap<usize, History>,
    seat: Option<Seat>,
    /// New cells, and until when parents may still be replaying them.
    warming: Vec<(Cells, Time)>,
    /// The children's summaries since the last report.
    picks: Picks,
    /// The last tick closed.
    tick: u64,
    /// The sources in its cells at that tick.
    pub population: u32,
    /// The first tick for which it must fold again.
    next_fold: u64,
    pub folds: Folds,
    /// The cutoff of the last of those.
    folded_to: Time,
    /// The longest that a child's scripts have taken, by its reports since the last of this holder.
    below_ms: Option<u32>,
    pub work: Work,
}

impl Holder {
    pub fn new(group: &Group) -> Self {
        Self { folds: Folds::new(group), ..Self::default() }
    }

    pub fn seat(&self) -> Option<&Seat> {
        self.seat.as_ref()
    }

    pub fn reseat(&mut self, now: Time, seat: Option<(&Seat, &Schedule)>) {
        let Some((seat, schedule)) = seat else {
            (self.seat, self.picks, self.population) = (None, Picks::default(), 0);
            self.folds.forget();
            return self.warming.clear();
        };
        let gained = seat.cells & !self.seat.as_ref().map_or(0, |old| old.cells);
        if gained != 0 {
            self.next_fold = 0;
            self.warming.push((gained, now + WARMING + schedule.budget() * 2));
        }
        if self.seat.is_none() {
            self.tick = schedule.tick_due(now, seat.depth.into());
        }
        self.seat = Some(seat.clone());
    }

    /// `sent` is the batch's time on this server's clock.
    pub fn absorb(&mut self, sent: Time, mut batch: Batch, actions: &[Action], presence: Duration, most_stretch: f64) {
        self.work.events += batch.events.len() as u64;
        // Finding the records is mostly cache misses. In a pass of their own they overlap.
        batch.events.retain(|&Event(source, ..)| {
            self.cells.entry(cell_of(source)).or_default().admit(source, limits::CELL_SOURCES)
        });
        for Event(source, slot, value, stamp, age_ms, lifetime_ms) in batch.events {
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
                (mark.at + lifetime).min(sent + usual * most_stretch.ceil() as u32)
            };
            let (record, lifetime) = (cell.record(source), millis(lifetime_ms));
            if renews {
                // It is stretched as much as the value's TTL is.
                let stretched = if lifetime > usual {
                    presence.mul_f64(lifetime.div_duration_f64(usual).min(most_stretch))
                } else {
                    presence
                };
                record.apply(
                    Slot::Presence,
                    Update { value: Some(Value::default()), mark, until: until(stretched, presence) },
                );
            }
            let until = until(lifetime, usual);
            let before = match slot {
                Slot::Action(index) if actions[index].takes_all() => record.action(index).map(|&held| (index, held)),
                _ => None,
            };
            if record.apply(slot, Update { value, mark, until })
                && let Some((index, Update { value: Some(passed), mark: said, .. })) = before
                && said.stamp != stamp
                && said.at > self.folded_to
            {
                self.folds.pass(index, cell_of(source), passed);
            }
        }
    }

    pub fn absorb_report(&mut self, report: Report) {
        self.picks.absorb(report.slices, u64::MAX);
        self.below_ms = self.below_ms.max(report.fold_ms);
    }

    pub fn deadline(&self, schedule: &Schedule) -> Time {
        let Some(seat) = &self.seat else { return Time::NEVER };
        let close = schedule.close_time(self.tick.saturating_add(1), seat.depth.into());
        if self.folds.is_empty() { close } else { close.min(schedule.fold_time(self.folds.tick.saturating_add(1))) }
    }

    /// Starts the scripts that are due.
    pub fn prepare(&mut self, now: Time, schedule: &Schedule, owner: (u32, u8, &Group), out: &mut Outbox) {
        let Some(seat) = self.seat.as_ref().filter(|_| !self.folds.is_empty()) else { return };
        let tick = schedule.fold_due(now);
        self.folded_to = schedule.cutoff(tick);
        let held = |index: usize| {
            let histories = table::each(seat.cells).filter_map(|cell| Some((cell, self.cells.get(&cell)?)));
            histories
                .map(|(cell, history)| (cell, history.fold_action(self.folded_to, index, &owner.2.continuous[index])))
                .collect()
        };
        self.folds.start(now, tick, owner, held, out);
    }

    /// For a report: the longest that a script has taken here or below.
    pub fn take_fold_ms(&mut self) -> Option<u32> {
        self.folds.slowest().map(|took| took.as_millis() as u32).max(self.below_ms.take())
    }

    /// Closes the tick if it is due, and returns the report. Its own cells are folded once in `span` ticks.
    pub fn close(&mut self, now: Time, schedule: &Schedule, span: u8, actions: &[Action]) -> Option<Vec<Slice>> {
        let seat = self.seat.as_ref()?;
        let due = schedule.tick_due(now, seat.depth.into());
        // If the host's clock has fallen behind, waiting for the next tick by the old count could take hours.
        self.tick = self.tick.min(due.saturating_add(1));
        if due <= self.tick {
            return None;
        }
        self.tick = due;
        let warmed = self.warming.extract_if(.., |&mut (_, until)| now >= until).count() > 0;
        if warmed || !(due + 1..=due + u64::from(span)).contains(&self.next_fold) {
            let new = self.warming.iter().fold(0, |cells, (warming, _)| cells | warming);
            (self.next_fold, self.population) = (due + u64::from(span), 0);
            for cell in table::each(seat.cells) {
                let mut summary = self
                    .cells
                    .get(&cell)
                    .map(|history| history.fold(schedule.cutoff(due), actions))
                    .unwrap_or_default();
                self.folds.fill(cell, &mut summary);
                self.population += summary.0;
                self.picks.offer(cell, Pick { tick: due, validity: Validity(span, new >> cell & 1 == 1), summary });
            }
            self.work.folds += 1;
            self.work.folded += u64::from(self.population);
        }
        Some(self.picks.drain()).filter(|slices| !slices.is_empty())
    }

    /// The sources in its fullest cell.
    pub fn fullest(&self) -> usize {
        self.cells.values().map(|history| history.sources().len()).max().unwrap_or(0)
    }

    pub fn sweep(&mut self, now: Time) {
        self.cells.values_mut().for_each(|history| history.sweep(now));
    }
}
