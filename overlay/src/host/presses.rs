//! Presses count once: the host is the one place that has seen them all.

use std::collections::{BTreeMap, VecDeque};

use sage_aggregation::{Action, Kind, Outcome, PressWindow, SourceKey, Stamp, Time, Value};

use super::recent::Recent;
use crate::wire::Receipt;
use crate::{App, limits};

#[derive(Debug, Default)]
pub(super) struct Presses {
    /// The highest numbers counted in each run, in order. They have gaps, since a source numbers its
    /// other messages too, and over two links they arrive in any order.
    counted: Recent<(SourceKey, u32), VecDeque<u64>>,
    /// By group and action.
    windows: BTreeMap<(u8, u8), PressWindow>,
}

impl Presses {
    pub fn press(
        &mut self,
        now: Time,
        app: &App,
        place: (u8, u8),
        source: SourceKey,
        stamp: Stamp,
        value: Value,
    ) -> Receipt {
        let Some(action) = app.action(place.0, place.1, Kind::Discrete).filter(|action| action.admits(value)) else {
            return Receipt::Refused;
        };
        let Stamp(run, seq) = stamp;
        let counted = self.counted.get_or_insert_with((source, run), VecDeque::new);
        match counted.binary_search(&seq) {
            Ok(_) => return Receipt::Done,
            // Too old to tell from a repeat.
            Err(0) if counted.len() == limits::PRESS_MEMORY => return Receipt::Refused,
            Err(index) => counted.insert(index, seq),
        }
        if counted.len() > limits::PRESS_MEMORY {
            counted.pop_front();
        }
        self.windows.entry(place).or_default().press(now, action, source, value);
        Receipt::Done
    }

    pub fn close(&mut self, now: Time, action: &Action, place: (u8, u8), population: u32) -> Option<Outcome> {
        self.windows.get_mut(&place)?.close(now, action, population)
    }
}
