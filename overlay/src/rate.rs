//! A limit on how often something happens.

use std::time::Duration;

use sage_aggregation::Time;

/// A token bucket, kept as the time at which it will be full again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rate {
    cost: Duration,
    burst: Duration,
    full_at: Time,
}

impl Rate {
    /// One every `cost`, and up to `burst` at once.
    pub fn new(cost: Duration, burst: u32) -> Self {
        Self { cost, burst: cost * (burst - 1), full_at: Time::LONG_AGO }
    }

    /// When the next is allowed.
    pub fn next(&self) -> Time {
        self.full_at - self.burst
    }

    /// Whether it is as if none had been taken.
    pub fn is_full(&self, now: Time) -> bool {
        self.full_at <= now
    }

    /// Takes one, if it is allowed.
    pub fn take(&mut self, now: Time) -> bool {
        let allowed = self.next() <= now;
        if allowed {
            self.full_at = self.full_at.max(now) + self.cost;
        }
        allowed
    }
}
