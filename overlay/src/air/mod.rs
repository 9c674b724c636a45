//! The air: fits a crowd into the radio channel that it shares.
//!
//! Each link controls itself. A source's [`CongestionController`] measures its own round trip, chooses its pace, and
//! tells its server. A source that measures nothing gets an [`AssignedPace`] from its server instead. Servers take a
//! [`Census`] of their congested links, by which the host tells the operator and spares the channel its own traffic.

mod assigned;
mod census;
mod controller;
mod delay;
mod floor;

use std::time::Duration;

use sage_aggregation::Time;
use serde::Serialize;

pub(crate) use self::assigned::AssignedPace;
pub(crate) use self::census::{Census, Room};
pub(crate) use self::controller::CongestionController;
pub(crate) use self::delay::LinkDelay;
use crate::timeouts::{CONGESTION_SLACK, LONGEST_HOLD, LONGEST_QUEUE_SLACK};

/// A channel is taken to carry a crowd only if it has room for this many times its packets.
const MARGIN: f64 = 1.2;

/// What a slow network adds to a time-out. Servers add it, once, to each time-out on another server's silence.
///
/// A packet that is lost waits in the queue again, so one part is a multiple of the `queue` that this server has lately
/// measured. The other part comes while the channel `is_full`, and also covers a queue that only other servers can see.
pub(crate) fn slack(queue: Duration, is_full: bool) -> Duration {
    let for_full = if is_full { CONGESTION_SLACK } else { Duration::ZERO };
    (queue * 8).min(LONGEST_QUEUE_SLACK) + for_full
}

/// A time as a source's `sent_ms`.
pub(crate) fn wrapping_millis(time: Time) -> u32 {
    (time.micros() / 1000) as u32
}

/// How many people a channel carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ChannelCapacity {
    /// The packets that the channel carries each second, both ways together.
    pub packets_a_second: u32,
    /// People who all change a value in every period.
    pub people_moving: u32,
    /// People who each change a value every other second, once Sage has given up all but the period.
    pub people_at_most: u32,
}

impl ChannelCapacity {
    /// The estimate for an app with this period.
    pub fn new(packets_a_second: u32, period: Duration) -> Self {
        // Each message is a packet, and so is its acknowledgement.
        let messages = f64::from(packets_a_second) / 2.0 / MARGIN;
        let renewals = 3.0 / LONGEST_HOLD.as_secs_f64();
        let echoes = renewals / 2.0;
        let people = |sent: f64| (messages / (sent.max(renewals) + echoes)) as u32;
        let moving = 1.0 / period.as_secs_f64();
        let people_moving = people(moving);
        let people_at_most = people(moving.min(0.5 + renewals / 2.0));
        Self { packets_a_second, people_moving, people_at_most }
    }
}

impl std::fmt::Display for ChannelCapacity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { packets_a_second, people_moving, people_at_most } = self;
        write!(
            f,
            "{packets_a_second} packets a second, enough for about {people_moving} people who never stop moving, or {people_at_most} who change every other second"
        )
    }
}
