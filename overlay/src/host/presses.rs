//! Presses count once: the host is the one place that has seen them all.

use std::collections::{BTreeMap, VecDeque};

use sage_aggregation::{Action, Kind, Outcome, PressWindow, SourceKey, Stamp, Summary, Time};

use crate::app::{ActionId, App};
use crate::collections::RecentMap;
use crate::limits;
use crate::wire::{PressNumber, PressRequest, Receipt};

#[derive(Debug, Default)]
pub(super) struct Presses {
    /// The highest numbers counted in each run, in order. The numbers have gaps, since a source numbers its
    /// other messages too, and over two links they arrive in any order.
    counted: RecentMap<(SourceKey, u32), VecDeque<u64>>,
    /// The last number from each parent.
    relayed: RecentMap<u32, Option<u64>>,
    windows: BTreeMap<ActionId, PressWindow>,
    recent: Vec<PressRequest>,
}

impl Presses {
    pub fn press(&mut self, now: Time, app: &App, press: PressRequest) -> Receipt {
        let PressRequest { source, group, action, number, value } = press;
        let id = ActionId { group, action };
        let Some(action) = app.action(id, Kind::Discrete).filter(|action| action.admits(value)) else {
            return Receipt::Unfit;
        };
        if let Some(receipt) = self.note(source, number) {
            return receipt;
        }
        self.window(id).press(now, action, source, value);
        self.recent.extend((self.recent.len() < limits::HOST_REQUESTS).then_some(press));
        Receipt::Done
    }

    pub fn window(&mut self, id: ActionId) -> &mut PressWindow {
        self.windows.entry(id).or_default()
    }

    /// The presses that have been counted since the last call.
    pub fn take_recent(&mut self) -> Vec<PressRequest> {
        std::mem::take(&mut self.recent)
    }

    /// Another host has counted these presses.
    pub fn remember(&mut self, counted: Vec<(SourceKey, PressNumber)>) {
        counted.into_iter().for_each(|(source, number)| _ = self.note(source, number));
    }

    /// Drops the presses that no frame has had, at the start of a run.
    pub fn void(&mut self) {
        (self.windows, self.recent) = Default::default();
    }

    /// Remembers a press. If it is not new, this is its receipt.
    fn note(&mut self, source: SourceKey, number: PressNumber) -> Option<Receipt> {
        let Stamp { run, seq } = match number {
            PressNumber::Source(stamp) => stamp,
            PressNumber::Parent(Stamp { run, seq }) => {
                let last = self.relayed.get_or_insert_with(run, || None);
                return (std::mem::replace(last, (*last).max(Some(seq))) >= Some(seq)).then_some(Receipt::Done);
            }
        };
        let counted = self.counted.get_or_insert_with((source, run), VecDeque::new);
        match counted.binary_search(&seq) {
            Ok(_) => return Some(Receipt::Done),
            // Too old to tell from a repeat.
            Err(0) if counted.len() == limits::PRESS_MEMORY => return Some(Receipt::Unfit),
            Err(index) => counted.insert(index, seq),
        }
        if counted.len() > limits::PRESS_MEMORY {
            counted.pop_front();
        }
        None
    }

    /// The presses that a script has yet to see.
    pub fn take(&mut self, action: &Action, id: ActionId) -> Summary {
        self.window(id).take(action)
    }

    /// The app has been edited. Presses that wait are kept for actions that are as they were.
    pub fn translate(&mut self, older: &App, app: &App) {
        let moved = |(id, window): (ActionId, PressWindow)| {
            let (new, _) = app.translate(older, id, None)?;
            let is_same = app.action(new, Kind::Discrete) == older.action(id, Kind::Discrete);
            is_same.then_some((new, window))
        };
        self.windows = std::mem::take(&mut self.windows).into_iter().filter_map(moved).collect();
    }

    /// Drops the presses of an action whose scene has ended.
    pub fn discard(&mut self, id: ActionId) {
        self.windows.remove(&id);
    }

    pub fn close(&mut self, now: Time, action: &Action, id: ActionId, population: u32) -> Option<Outcome> {
        self.windows.get_mut(&id)?.close(now, action, population)
    }
}
