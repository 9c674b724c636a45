//! Which agent's frames a run reports: the host's, and a successor's while the host makes none.

use std::time::Duration;

use sage_aggregation::Time;

/// The host is the first agent.
const HOST: usize = 0;

#[derive(Clone, Copy)]
pub(super) struct FrameMaker {
    /// None if the agent has restarted since its last frame.
    agent: Option<usize>,
    /// When tick 0 was due, by that agent's ticks.
    origin: Time,
    last_frame: Time,
}

impl FrameMaker {
    pub const HOST: Self = Self { agent: Some(HOST), origin: Time::ZERO, last_frame: Time::ZERO };

    pub fn on_restart(&mut self, agent: usize) {
        self.agent.take_if(|maker| *maker == agent);
    }

    /// When the frame that `agent` has made `at` that time was due. None if another agent's frames are reported.
    pub fn due(&mut self, agent: usize, at: Time, tick: u64, period: Duration) -> Option<Time> {
        let since_origin = period * tick as u32;
        if self.agent != Some(agent) {
            if agent != HOST && at - self.last_frame < 2 * period {
                return None;
            }
            self.agent = Some(agent);
            self.origin = at - since_origin;
        }
        self.last_frame = at;
        Some(self.origin + since_origin)
    }
}
