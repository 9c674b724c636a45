//! When a device is free for more work.

use std::collections::VecDeque;
use std::time::Duration;

use sage_aggregation::Time;
use sage_overlay::{Job, Output};

use super::{Costs, OwnedInput};

pub(crate) struct Processor {
    /// Without costs, work takes no time.
    pub costs: Option<Box<Costs>>,
    pub slowness: f64,
    /// When the processor can start on the next input.
    pub(super) free_at: Time,
    /// The outputs of the last input, which are emitted at `free_at`.
    pub(super) pending: Vec<Output>,
    /// Inputs that wait for the processor, with when each arrived.
    pub(super) waiting: VecDeque<(Time, OwnedInput)>,
    /// The results of scripts, with when each is ready.
    pub(super) computing: VecDeque<(Time, OwnedInput)>,
    /// When the work so far is done.
    done_at: Time,
    last_wake: Time,
    handshakes_done_at: Time,
}

impl Processor {
    /// Work that is done within this time has its effect at once, which saves an event for nearly every message.
    const INSTANT_WORK: Duration = Duration::from_micros(500);
    /// How long input has the processor to itself after a timer, as in the real driver.
    const INPUT_SLICE: Duration = Duration::from_millis(2);

    pub(super) fn may_wake(&self, now: Time) -> bool {
        now - self.last_wake >= Self::INPUT_SLICE
    }

    pub(super) fn slowed(&self, cost: Duration) -> Duration {
        if self.slowness == 1.0 { cost } else { cost.mul_f64(self.slowness) }
    }

    pub(super) fn add_work(&mut self, now: Time, cost: Duration, is_wake: bool) {
        self.done_at = self.done_at.max(now) + cost;
        if is_wake {
            self.last_wake = self.done_at;
        }
        if self.done_at - now > Self::INSTANT_WORK {
            self.free_at = self.done_at;
        }
    }

    /// Queues a script's job behind earlier jobs, and returns how long it takes.
    pub(super) fn compute(&mut self, now: Time, job: Job) -> Duration {
        let costs = self.costs.as_deref().copied().unwrap_or_default();
        let cost =
            self.slowed(job.folds().map_or(costs.fold, |sources| costs.script + costs.scripted_source * sources));
        let start = self.computing.back().map_or(now, |&(before, _)| before.max(now));
        self.computing.push_back((start + cost, OwnedInput::Computed(Box::new(job.run()))));
        cost
    }

    /// Queues a handshake, and returns when it is done.
    pub fn queue_handshake(&mut self, now: Time) -> Time {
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
