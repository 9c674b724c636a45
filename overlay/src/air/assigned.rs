//! The pace that a server assigns to a source which asks for no echoes, and so cannot choose its own.
//!
//! The server sees only the way up, and each change costs a message with new terms. So the steps are few and large.

use std::time::Duration;

use sage_aggregation::Time;

use crate::source_protocol::Pace;
use crate::timeouts::{LIFETIME_GRACE, LONGEST_HOLD};

/// A message that was held up for this long has stalled.
const STALL: Duration = Duration::from_millis(150);
/// Stalled messages that arrive within this of each other are one stall.
const ONE_STALL: Duration = Duration::from_millis(500);
/// A second stall within this time is more than a lost packet.
const STALL_MEMORY: Duration = Duration::from_secs(5);
/// The time without a stall before each step back.
const CALM_TIME: Duration = Duration::from_secs(10);
const SHORTEST_HOLD: Duration = Duration::from_millis(1500);

pub(crate) struct AssignedPace {
    hold: Duration,
    /// The last stall, and when it was seen.
    stall: Duration,
    stalled_at: Time,
    /// The hold before the last step back, and when that was.
    hold_before: Duration,
    returned_at: Time,
}

impl AssignedPace {
    /// Notes that a message was held up for `delay`. A link gets an assigned pace at its first stall.
    pub fn on_delay(assigned: &mut Option<Box<Self>>, now: Time, delay: Duration) {
        if delay < STALL {
            return;
        }
        let own = assigned.get_or_insert_with(|| {
            Box::new(Self {
                hold: Duration::ZERO,
                stall: delay,
                stalled_at: Time::LONG_AGO,
                hold_before: Duration::ZERO,
                returned_at: Time::LONG_AGO,
            })
        });
        let since_last = now - own.stalled_at;
        if since_last < ONE_STALL.max(own.hold / 3) {
            return;
        }
        if since_last < STALL_MEMORY + own.hold {
            own.hold = (2 * own.hold).max(3 * delay).clamp(SHORTEST_HOLD, LONGEST_HOLD);
        }
        own.stall = delay;
        own.stalled_at = now;
    }

    /// Takes a step back, if the link has been calm for long enough.
    pub fn relax(&mut self, now: Time) {
        if !self.hold.is_zero() && now - self.stalled_at.max(self.returned_at) >= CALM_TIME {
            self.hold_before = self.hold;
            self.returned_at = now;
            self.hold = if self.hold / 4 >= SHORTEST_HOLD { self.hold / 4 } else { Duration::ZERO };
        }
    }

    /// The pace that the source's terms should have.
    pub fn pace(&self) -> Pace {
        let queue_ms = if self.hold.is_zero() { 0 } else { self.stall.min(LONGEST_HOLD).as_millis() as u32 };
        Pace { hold_ms: self.hold.as_millis() as u32, queue_ms, period_ms: 0 }
    }

    /// How long values last. A longer hold stands until the source has had time to hear of the shorter.
    pub fn hold(&self, now: Time) -> Duration {
        if now - self.returned_at < LIFETIME_GRACE { self.hold.max(self.hold_before) } else { self.hold }
    }
}
