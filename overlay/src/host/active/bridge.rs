//! Keeps outputs steady through a takeover. Frames say truly that few people count yet, but a lamp must not jump to
//! `rest` and back.

use std::sync::Arc;

use sage_aggregation::{Action, Frame, Kind, Time};

use crate::app::App;
use crate::timeouts::LONGEST_BRIDGE;

/// The last results of the host before, for the actions whose crowd is not back yet.
pub(super) struct Bridge {
    held: Frame,
    until: Time,
}

impl Bridge {
    pub fn new(now: Time, app: &App, last: &Frame) -> Self {
        let mut held = last.clone();
        for (group, results) in &mut held.groups {
            // A ballot's result is in the journal, unless a script has yet to decide it.
            let needs_crowd = |action: &Action| match action.kind() {
                Kind::Discrete => false,
                kind => kind == Kind::Continuous || action.is_scripted(),
            };
            results.actions.retain(|action, _| app.find(group, action).is_some_and(needs_crowd));
        }
        Self { held, until: now + LONGEST_BRIDGE }
    }

    /// `frame`, with the held result of each action that has less than nine tenths of its weight. None once all have.
    pub fn span(&mut self, now: Time, frame: &Frame) -> Option<Arc<Frame>> {
        for (group, results) in &mut self.held.groups {
            results.actions.retain(|action, held| {
                frame.outcome(group, action).is_some_and(|new| u64::from(new.weight) * 10 < u64::from(held.weight) * 9)
            });
        }
        if now >= self.until || self.held.groups.values().all(|results| results.actions.is_empty()) {
            return None;
        }
        let mut bridged = frame.clone();
        for (group, results) in &mut bridged.groups {
            results.actions.extend(self.held.groups.get(group).into_iter().flat_map(|held| held.actions.clone()));
        }
        Some(Arc::new(bridged))
    }
}
