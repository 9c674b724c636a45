//! When a device is free for more work.

use std::collections::VecDeque;
use std::time::Duration;

use sage_aggregation::Time;
use sage_overlay::{Job, Output};

use super::{Costs, Held};

pub(crate) struct Processor {
    /// With none, work takes no time.
    pub costs: Option<Box<Costs>>,
    pub slowness: f64,
    /// When it can start on the next input.
    pub(super) free_at: Time,
    /// What its last work puts out then.
    pub(super) pending: Vec<Output>,
    /// With when each arrived.
    pub(super) waiting: VecDeque<(Time, Held)>,
    /// The results of its scripts, with when each is ready.
    pub(super) computing: VecDeque<(Time, Held)>,
    /// When the work so far is done.
    done_at: Time,
    last_wake: Time,
    handshakes_done_at: Time,
}

impl Processor {
    /// Work that is done within this has its effect at once, which saves an event for nearly every message.
    const GRAIN: Duration = Duration::from_micros(500);
    /// How long input has the processor to itself after a timer, as in the real driver.
    const TURN: Duration = Duration::from_millis(2);

    pub(super) fn may_wake(&self, now: Time) -> bool {
        now - self.last_wake >= Self::TURN
    }

    pub(super) fn slowed(&self, cost: Duration) -> Duration {
        if self.slowness == 1.0 { cost } else { cost.mul_f64(self.slowness) }
    }

    /// Adds work.
    pub(super) fn spend(&mut self, now: Time, cost: Duration, is_wake: bool) {
        self.done_at = self.done_at.max(now) + cost;
        if is_wake {
            self.last_wake = self.done_at;
        }
        if self.done_at - now > Self::GRAIN {
            self.free_at = self.done_at;
        }
    }

    /// Runs a job after those before it, and says how long it takes.
    pub(super) fn compute(&mut self, now: Time, job: Job) -> Duration {
        let costs = self.costs.as_deref().copied().unwrap_or_default();
        let cost =
            self.slowed(job.folds().map_or(costs.fold, |sources| costs.script + costs.scripted_source * sources));
        let start = self.computing.back().map_or(now, |&(before, _)| before.max(now));
        self.computing.push_back((start + cost, Held::Computed(Box::new(job.run()))));
        cost
    }

    /// Queues a handshake, and returns when it is done.
    pub fn shake_hands(&mut self, now: Time) -> Time {
        let cost = self.slowed(self.costs.as_ref().map_or(Duration::ZERO, |costs| costs.handshake));
        self.handshakes_done_at = self.handshakes_done_at.max(now) + cost;
        self.handshakes_done_at
    }

    pub fn clear(&mut self) {
        *self = Self { costs: self.costs.take(), slowness: self.slowness, ..Self::default() };
    }
}

impl Default for Processor {
    fn default() -> Self {
        Self {
            costs: None,
            slowness: 1.0,
            free_at: Time::LONG_AGO,
            pending: Vec::new(),
            waiting: VecDeque::new(),
            computing: VecDeque::new(),
            done_at: Time::LONG_AGO,
            last_wake: Time::LONG_AGO,
            handshakes_done_at: Time::LONG_AGO,
        }
    }
}
