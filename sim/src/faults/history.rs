//! What really happened in a run. Times are the world's.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, Time};
use sage_overlay::{App, NodeId, TableStatus};

/// Each person has two choices of their own in every action, so a frame's tallies show exactly who was
/// counted, how often, and with which value.
pub const MOST_PEOPLE: usize = 32;

/// All that the checkers know.
#[derive(Clone, Debug)]
pub struct History {
    /// Replays the run.
    pub seed: u64,
    /// The app.
    pub app: App,
    /// Of its continuous actions.
    pub ttl: Duration,
    /// The host's frames.
    pub frames: Vec<Shown>,
    /// The crowd.
    pub people: Vec<Person>,
    /// When the network was healthy, and had been for 5 s.
    pub calm: Vec<Range<Time>>,
    /// The death of one server in a calm spell.
    pub death: Option<Death>,
    /// When the host was frozen or short of processor.
    pub host_stalls: Vec<Range<Time>>,
    /// Five seconds after the last fault.
    pub settled: Time,
    /// Each server's view of who holds each task, from time to time.
    pub placements: Vec<(Time, Vec<Vec<NodeId>>)>,
    /// Each server's tables, from time to time.
    pub tables: Vec<(Time, TableStatus)>,
    /// What went wrong when, and what devices logged.
    pub trace: Vec<(Time, String)>,
}

/// One frame.
#[derive(Clone, Debug)]
pub struct Shown {
    /// When the host emitted it.
    pub at: Time,
    /// When that run of the host began.
    pub run: Time,
    /// The frame.
    pub frame: Arc<Frame>,
    /// The hop budgets of the whole tree.
    pub budgets: Duration,
    /// The longest period that was lately in force, over the app's.
    pub stretch: u32,
}

/// One source id. It may be on two devices.
#[derive(Clone, Debug, Default)]
pub struct Person {
    /// When it started.
    pub arrived: Option<Time>,
    /// When it stopped, without a goodbye or with one.
    pub left: Option<Time>,
    /// When what it had sent by then reached a server, which a fault can delay by seconds.
    pub echoes: Vec<Time>,
    /// The group that it was told, from when.
    pub groups: Vec<(Time, String)>,
    /// Which of its two choices it held, and its tilt, from when.
    pub held: Vec<(Time, bool, f64)>,
    /// When it pressed.
    pub pressed: Vec<Time>,
    /// How many presses were acknowledged.
    pub acked: usize,
    /// Its ballots.
    pub cast: Vec<(Time, bool)>,
    /// When it learnt that the ballot with this index was on disk.
    pub confirmed: Vec<(Time, usize)>,
}

/// One server dies, and nothing else happens for a while.
#[derive(Clone, Debug)]
pub struct Death {
    /// From the death until the next fault.
    pub during: Range<Time>,
    /// For each person, whether replicas should have hidden it.
    pub hidden: Vec<bool>,
}

impl Shown {
    /// How often each group counted a person's two choices of `action`.
    pub fn counts(&self, action: &str, person: usize) -> impl Iterator<Item = [u64; 2]> {
        let tallies = self.frame.groups.values().filter_map(move |group| group.actions.get(action)?.tally.as_ref());
        tallies.map(move |tally| [tally[2 * person], tally[2 * person + 1]])
    }

    /// The choices of a person that are counted, in any group.
    pub fn values(&self, action: &str, person: usize) -> Vec<bool> {
        self.counts(action, person)
            .flat_map(|counts| [false, true].into_iter().filter(move |&side| counts[usize::from(side)] > 0))
            .collect()
    }
}

impl Person {
    /// When it was last heard before `time`, if it had left by then.
    pub fn gone_since(&self, time: Time) -> Option<Time> {
        self.echoes.iter().rfind(|&&echo| echo <= time).copied().or(self.left.filter(|&left| left <= time))
    }

    /// Its group at that time.
    pub fn group_at(&self, time: Time) -> Option<&String> {
        self.groups.iter().rfind(|(since, _)| *since <= time).map(|(_, group)| group)
    }

    /// Whether it was holding a value throughout `span`.
    pub fn holds_throughout(&self, span: Range<Time>) -> bool {
        self.held.first().is_some_and(|first| first.0 <= span.start) && self.left.is_none_or(|left| left >= span.end)
    }
}

/// For messages.
pub fn seconds(time: Time) -> String {
    format!("{:.3} s", (time - Time::ZERO).as_secs_f64())
}
