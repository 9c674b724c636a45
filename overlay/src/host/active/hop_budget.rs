//! The hop budget: how long each level of the tree waits for the one below.

use std::time::Duration;

use sage_aggregation::Time;

/// Follows the slowest holder's delay: up at once, down only when that has lasted. It moves in
/// coarse steps, because every change is a new table.
#[derive(Debug)]
pub(super) struct HopBudget {
    millis: u32,
    /// When the current budget was last not too much.
    needed_at: Time,
}

impl HopBudget {
    const MAX: Duration = Duration::from_secs(1);
    const STEPS: [u32; 13] = [10, 15, 20, 30, 45, 70, 100, 150, 220, 330, 500, 700, 1000];
    /// Extra time for folding, and for timers that fire late.
    const SLACK: Duration = Duration::from_millis(4);
    const DECREASE_DELAY: Duration = Duration::from_secs(3);

    pub fn millis(&self) -> u32 {
        self.millis
    }

    pub fn follow(&mut self, now: Time, delay: Duration) {
        let wanted = (delay + Self::SLACK).min(Self::MAX);
        let enough = Self::STEPS.into_iter().find(|&step| crate::millis(step) >= wanted).unwrap_or(self.millis);
        // A small change may be noise. After a large one, waiting would only keep frames stale.
        let delay_before = if enough * 4 <= self.millis { Self::DECREASE_DELAY / 6 } else { Self::DECREASE_DELAY };
        if enough >= self.millis || now - self.needed_at >= delay_before {
            *self = Self { millis: enough, needed_at: now };
        }
    }
}

impl Default for HopBudget {
    fn default() -> Self {
        Self { millis: Self::STEPS[0], needed_at: Time::LONG_AGO }
    }
}
