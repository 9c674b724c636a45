//! The air: fits a crowd into the radio channel that it shares.
//!
//! Each server's [`DelayMeter`] sees how long its sources' messages have queued, and reports that to the host. The
//! host's [`AirController`] chooses one [`Level`] for the app, which travels in the table and sets every source's terms.
//! To come back down, servers first send a rising stream of heartbeats, which shows how much room the channel has.

mod controller;
mod level;
mod meter;

use std::time::Duration;

use sage_aggregation::Time;
use serde::{Deserialize, Serialize};

pub(crate) use self::controller::AirController;
pub(crate) use self::level::{Level, Loads};
pub(crate) use self::meter::{DelayMeter, LinkDelay};
use crate::timeouts::{CONGESTION_SLACK, LONGEST_QUEUE_SLACK};

/// What a slow network adds to a time-out. Servers add it, once, to each time-out on another server's silence.
///
/// A packet that is lost waits in the queue again, so one part is a multiple of the `queue` that this server has lately
/// measured. The other part comes with a congested `level`, and also covers a queue that only other servers can see. What
/// every server must agree on, such as a source's terms, is worked out with no queue.
pub(crate) fn slack(queue: Duration, level: Level) -> Duration {
    let for_level = if level.is_congested() { CONGESTION_SLACK } else { Duration::ZERO };
    (queue * 8).min(LONGEST_QUEUE_SLACK) + for_level
}

/// The host's decision about the channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Air {
    pub level: Level,
    /// When the probe that is under way began, by the host's clock.
    pub probe: Option<Time>,
}

impl Air {
    pub fn is_calm(&self) -> bool {
        *self == Self::default()
    }
}

/// What one server sees of the channel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AirReport {
    /// How long its sources' messages are queueing.
    pub delay_ms: u32,
    /// How long it took to measure that.
    pub window_ms: u32,
    /// Whether some of its sources have yet to be sent the terms of the level.
    pub sending_terms: bool,
    /// What its sources would exchange with it at each level.
    pub loads: Loads,
}

/// Delay above this is a queue.
pub(crate) const QUEUE_DELAY: Duration = Duration::from_millis(30);
/// Delay above this is a queue that no passing burst explains.
pub(crate) const JAM_DELAY: Duration = Duration::from_millis(150);
/// A server ends a probe by itself after this long.
pub(crate) const LONGEST_PROBE: Duration = Duration::from_secs(8);

/// By how much a probe has multiplied the traffic after `elapsed`. It rises slowly enough that a full channel shows
/// before its queue reaches a tenth of a second.
pub(crate) fn probe_gain(elapsed: Duration) -> f64 {
    // About e^(0.6 t). A power of whole numbers is the same on every platform, which `exp` is not.
    let root = 1.0 + 0.6 * elapsed.min(LONGEST_PROBE).as_secs_f64() / 64.0;
    (0..6).fold(root, |power, _| power * power)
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
        let messages = f64::from(packets_a_second) / 2.0 / controller::MARGIN;
        let heartbeats = 1.0 / Level::SPARSEST.heartbeat().as_secs_f64();
        let renewals = 1.0 / Level::SPARSEST.renewal().as_secs_f64();
        let people = |sent: f64| (messages / (sent.max(renewals) + heartbeats)) as u32;
        let moving = 1.0 / period.as_secs_f64();
        Self {
            packets_a_second,
            people_moving: people(moving),
            people_at_most: people(moving.min(0.5 + renewals / 2.0)),
        }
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
