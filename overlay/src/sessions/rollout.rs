//! The pace at which an app's sources are sent new terms, holdings and cues.
//!
//! Terms are the largest message that a source gets. Sent to a whole room at once, they would themselves fill a channel
//! that is nearly full.

use std::time::Duration;

use crate::air::JAM_DELAY;
use crate::identity::LinkId;
use crate::timeouts::SHORTEST_RETURN;

/// Terms a second on a calm channel. More would hold up a tick.
const CALM_RATE: f64 = 12_800.0;
/// Terms a second to the whole room, on a full channel and in a jam. Terms that save packets pay for themselves within a
/// second, and in a jam there is nothing to lose.
const FULL_RATES: [f64; 2] = [150.0, 400.0];
/// Terms that take something back may add this share to the messages of their level.
const RETURN_SHARE: f64 = 1.0 / 12.0;

#[derive(Clone, Copy, Default)]
pub(super) enum Pace {
    #[default]
    Calm,
    /// The channel is full, and this server has this share of the app's links.
    Full { share: f64 },
    /// The terms are of a lower level, at which this server will have this many messages a second.
    Returning { load: f64 },
}

#[derive(Default)]
pub(super) struct Rollout {
    /// Links that have not been sent the current terms. The last goes first.
    outdated: Vec<LinkId>,
    count: usize,
    pace: Pace,
    credit: f64,
}

impl Rollout {
    pub fn new(outdated: Vec<LinkId>, pace: Pace) -> Self {
        Self { count: outdated.len(), outdated, pace, credit: 1.0 }
    }

    /// Adds a link, and goes on at `pace`.
    pub fn push(&mut self, link: LinkId, pace: Pace) {
        if self.is_done() {
            self.credit = 1.0;
        }
        self.outdated.push(link);
        self.pace = pace;
    }

    pub fn set_pace(&mut self, pace: Pace) {
        self.pace = pace;
    }

    pub fn is_done(&self) -> bool {
        self.outdated.is_empty()
    }

    pub fn outdated(&self) -> &[LinkId] {
        &self.outdated
    }

    pub fn is_returning(&self) -> bool {
        !self.is_done() && matches!(self.pace, Pace::Returning { .. })
    }

    /// The links to send terms to for the last `elapsed`, while the channel has this `delay`.
    pub fn take_due(&mut self, elapsed: Duration, delay: Duration) -> Vec<LinkId> {
        let rate = match self.pace {
            Pace::Calm => CALM_RATE,
            Pace::Full { share } => FULL_RATES[usize::from(delay >= JAM_DELAY)] * share,
            Pace::Returning { load } => (load * RETURN_SHARE).min(self.count as f64 / SHORTEST_RETURN.as_secs_f64()),
        };
        self.credit += rate.max(10.0) * elapsed.as_secs_f64();
        let due = self.credit as usize;
        self.credit = self.credit.fract();
        self.outdated.split_off(self.outdated.len().saturating_sub(due))
    }
}
