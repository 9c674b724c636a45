//! The presses of one discrete action in one group, until they show in a frame or expire.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Action, Outcome, SourceKey, Summary, Time, Value};

/// Collects presses between ticks, and across them for a quorum.
#[derive(Debug, Default)]
pub struct PressWindow {
    /// When each source last pressed.
    pressed: BTreeMap<SourceKey, Time>,
    summary: Summary,
}

impl PressWindow {
    /// Adds a press. The caller has already dropped repeats of the same press.
    pub fn press(&mut self, now: Time, action: &Action, source: SourceKey, value: Value) {
        match self.pressed.insert(source, now) {
            None => self.summary.add(action, value),
            Some(_) => self.summary.add_again(action, value),
        }
    }

    /// Ends a tick. Presses that make an outcome are spent.
    pub fn close(&mut self, now: Time, action: &Action, population: u32) -> Option<Outcome> {
        let window = action.spec().window_ms.map(|ms| Duration::from_millis(ms.into()));
        let outcome = match window {
            None => self.summary.outcome(action, population),
            Some(window) => self.fullest(action, window).outcome(action, population),
        };
        match window {
            Some(window) if outcome.is_none() => self.pressed.retain(|_, &mut at| now - at < window),
            _ => self.pressed.clear(),
        }
        self.summary = Summary::default();
        outcome
    }

    /// The most sources that pressed within one window of each other. Looking only at the window
    /// that ends now would miss a quorum that was met between two ticks.
    fn fullest(&self, action: &Action, window: Duration) -> Summary {
        let mut times: Vec<Time> = self.pressed.values().copied().collect();
        times.sort_unstable();
        let within = |(first, &start): (usize, &Time)| times.partition_point(|&at| at - start <= window) - first;
        let most = times.iter().enumerate().map(within).max().unwrap_or(0);
        let mut summary = Summary::default();
        (0..most).for_each(|_| summary.add(action, Value::default()));
        summary
    }
}
