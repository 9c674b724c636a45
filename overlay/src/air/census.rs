//! How many people a full channel affects, and what their links have given up.

use serde::{Deserialize, Serialize};

use crate::millis;
use crate::timeouts::LONGEST_HOLD;

/// Fewer congested links than this are phones with poor reception.
const FEWEST_AFFECTED: u32 = 5;

/// The congested links of one app: at one server, or summed at its host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Census {
    /// The people whose link is congested.
    pub affected: u32,
    /// The longest hold and period among those.
    pub hold_ms: u32,
    pub period_ms: u32,
}

/// A census, and what it means for the people that it is out of.
#[derive(Clone, Copy, Default)]
pub(crate) struct Room {
    pub census: Census,
    pub people: u32,
    /// Whether enough of the people are affected to call the channel full.
    pub is_full: bool,
}

impl Room {
    /// It takes twice as many affected people for a full channel to begin as to go on.
    pub fn update(&mut self, census: Census, people: u32) {
        let affected = census.affected.saturating_mul(if self.is_full { 2 } else { 1 });
        *self = Self { census, people, is_full: affected >= FEWEST_AFFECTED.max(people / 12) };
    }
}

impl Census {
    pub fn merge(&mut self, other: Self) {
        self.affected = self.affected.saturating_add(other.affected);
        self.hold_ms = self.hold_ms.max(other.hold_ms).min(LONGEST_HOLD.as_millis() as u32);
        self.period_ms = self.period_ms.max(other.period_ms);
    }

    /// How far the slowest link has gone, from 0 to 9, in an app whose own period is `own_ms`.
    pub fn level(self, own_ms: u32) -> u32 {
        let holds = [1, 1, 1500, 3000, 6000, 12_000].map(|least| self.hold_ms >= least);
        let periods = [1, 2, 4].map(|times| self.period_ms > own_ms.saturating_mul(times));
        holds.into_iter().chain(periods).map(u32::from).sum()
    }

    /// What the affected links have given up, in order, in the operator's words.
    pub fn given_up(self) -> Vec<String> {
        let mut words = Vec::new();
        if self.hold_ms > 0 {
            let seconds = millis(self.hold_ms).as_secs_f64().ceil();
            words.push("phones get results less often".into());
            words.push("each phone has one link".into());
            words.push(format!("a silent phone's value counts for up to {seconds} s"));
        }
        if self.period_ms > 0 {
            let period_ms = self.period_ms.div_ceil(100).saturating_mul(100);
            words.push(format!("a phone that keeps moving sends a change as seldom as every {period_ms} ms"));
        }
        words
    }
}
