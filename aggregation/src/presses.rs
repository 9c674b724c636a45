//! The presses of one discrete action in one group, until they show in a frame or expire.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Action, AggregateKind, Outcome, QuorumProgress, SourceKey, Summary, Time, Value};

/// Collects presses between ticks, and across them for a quorum.
#[derive(Debug, Default)]
pub struct PressWindow {
    /// Each source's last press.
    pressed: BTreeMap<SourceKey, (Time, Value)>,
    summary: Summary,
}

impl PressWindow {
    /// Adds a press. The caller has already dropped repeats of the same press.
    pub fn press(&mut self, now: Time, action: &Action, source: SourceKey, value: Value) {
        match self.pressed.insert(source, (now, value)) {
            None => self.summary.add(action, value),
            Some(_) => self.summary.add_again(action, value),
        }
    }

    /// Ends a tick. Presses that make an outcome are spent.
    pub fn close(&mut self, now: Time, action: &Action, population: u32) -> Option<Outcome> {
        let window = action.spec().window_ms.map(|ms| Duration::from_millis(ms.into()));
        let outcome = match window {
            None => self.summary.outcome(action, population),
            Some(window) => self.largest_quorum(action, window).outcome(action, population),
        };
        match window {
            Some(window) if outcome.is_none() => self.pressed.retain(|_, &mut (at, _)| now - at < window),
            _ => self.pressed.clear(),
        }
        self.summary = Summary::default();
        outcome
    }

    /// How far the quorum has come, if the action is one, in a tick that has just been closed with this `outcome`.
    pub fn progress(&self, action: &Action, population: u32, outcome: Option<&Outcome>) -> Option<QuorumProgress> {
        let needed = action.quorum_of(population).filter(|_| action.spec().aggregate == AggregateKind::Quorum)?;
        let pressed = outcome.map_or(self.pressed.len() as u32, |fired| fired.weight);
        Some(QuorumProgress { pressed, needed })
    }

    /// Takes the presses so far, for a script.
    pub fn take(&mut self, action: &Action) -> Summary {
        let Self { pressed, mut summary } = std::mem::take(self);
        if !action.takes_all() {
            summary = Summary::default();
            pressed.into_values().for_each(|(_, value)| summary.add(action, value));
        }
        summary
    }

    /// The most sources that pressed within one window of each other. Looking only at the window
    /// that ends now would miss a quorum that was met between two ticks.
    fn largest_quorum(&self, action: &Action, window: Duration) -> Summary {
        let mut times: Vec<Time> = self.pressed.values().map(|&(at, _)| at).collect();
        times.sort_unstable();
        let within = |(first, &start): (usize, &Time)| times.partition_point(|&at| at - start <= window) - first;
        let most = times.iter().enumerate().map(within).max().unwrap_or(0);
        let mut summary = Summary::default();
        (0..most).for_each(|_| summary.add(action, Value::default()));
        summary
    }
}
