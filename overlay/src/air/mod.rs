//! The air: fits a crowd into the radio channel that it shares.
//!
//! Each server's [`DelayMeter`] sees how long its sources' messages have queued, and reports that to the host. The
//! host's [`AirController`] chooses one [`Level`] for the app, which travels in the table and sets every source's terms.
//! To come back down, servers first send a rising stream of heartbeats, which shows how much room the channel has.

mod controller;
mod level;
mod meter;

use std::time::Duration;

use serde::Serialize;

pub(crate) use self::controller::{Air, AirController, AirReport, JAM_DELAY, LONGEST_PROBE, QUEUE_DELAY, probe_gain};
pub(crate) use self::level::{Level, Loads, slack};
pub(crate) use self::meter::{DelayMeter, LinkDelay};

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
