//! Cues, on their way from a host to its servers.

use std::sync::Arc;

use sage_aggregation::Time;
use serde::{Deserialize, Serialize};

use crate::app::Cue;

/// A cue that stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TimedCue {
    /// Names the cue, and is the same at every host.
    pub id: u64,
    /// When it began, by the host's clock.
    pub started: Time,
    pub cue: Cue,
}

/// What some groups show from now on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CueChange {
    /// The groups' indexes.
    pub groups: Vec<u8>,
    pub cue: Option<Arc<TimedCue>>,
}

/// The cue of each group, by the group's index.
pub(crate) type GroupCues = Vec<Option<Arc<TimedCue>>>;

impl PartialEq for TimedCue {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.cue == other.cue
    }
}

impl CueChange {
    /// What turns `last` into `next`, with each cue once. A group that `last` lacks counts as changed.
    pub fn between(last: &[Option<Arc<TimedCue>>], next: &GroupCues) -> Vec<Self> {
        let mut changes = Vec::<Self>::new();
        for (group, cue) in (0..).zip(next).filter(|&(group, cue)| last.get(usize::from(group)) != Some(cue)) {
            match changes.iter_mut().find(|change| change.cue == *cue) {
                Some(change) => change.groups.push(group),
                None => changes.push(Self { groups: vec![group], cue: cue.clone() }),
            }
        }
        changes
    }
}
