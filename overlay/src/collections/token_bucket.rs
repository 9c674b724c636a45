//! A limit on how often something happens.

use std::time::Duration;

use sage_aggregation::Time;

/// A token bucket, kept as the time at which it will be full again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TokenBucket {
    /// The time that one token takes to come back. Both spans have 32 bits, because each session has three buckets.
    cost_micros: u32,
    /// How long before it is full the bucket has a token.
    burst_micros: u32,
    full_at: Time,
}

impl TokenBucket {
    /// One token every `cost`, and up to `burst` at once.
    pub fn new(cost: Duration, burst: u32) -> Self {
        let cost_micros = cost.as_micros() as u32;
        Self { cost_micros, burst_micros: cost_micros * (burst - 1), full_at: Time::LONG_AGO }
    }

    /// When the next token can be taken.
    pub fn next(&self) -> Time {
        Time::from_micros(self.full_at.micros().saturating_sub(self.burst_micros.into()))
    }

    /// Whether the bucket is as if no token had been taken.
    pub fn is_full(&self, now: Time) -> bool {
        self.full_at <= now
    }

    /// Takes a token, if there is one.
    pub fn take(&mut self, now: Time) -> bool {
        self.take_for(now, now)
    }

    /// Takes a token for something that may have been waiting `since` an earlier time. A backlog can then use all the
    /// tokens of the time that it took to build up.
    pub fn take_for(&mut self, since: Time, now: Time) -> bool {
        let allowed = self.next() <= now;
        if allowed {
            self.full_at = Time::from_micros(self.full_at.max(since).micros().saturating_add(self.cost_micros.into()));
        }
        allowed
    }
}
