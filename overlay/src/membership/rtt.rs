//! A link's delay, and the clock at its other end.

use std::collections::VecDeque;
use std::time::Duration;

use sage_aggregation::Time;

use crate::wire::{Echo, Ping};

/// How far another device's clock is ahead of this one's, in microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Offset(i64);

impl Offset {
    /// A wild time is brought to where a schedule can still be counted from it, and so move on.
    pub fn to_local(self, theirs: Time) -> Time {
        Time::from_micros(theirs.micros().saturating_sub(self.0).clamp(-(1 << 61), 1 << 61))
    }

    /// One step of a slow average towards `measured`, or all the way if that is of another clock.
    pub fn towards(self, measured: Self) -> Self {
        const JUMP_MICROS: u64 = 50_000;
        if self.0.abs_diff(measured.0) > JUMP_MICROS { measured } else { Self(self.0 + (measured.0 - self.0) / 64) }
    }

    pub fn to_theirs(self, local: Time) -> Time {
        Time::from_micros(local.micros().saturating_add(self.0))
    }
}

/// The last few round trips of a link, measured as NTP does.
#[derive(Debug, Default)]
pub(super) struct RttEstimator {
    samples: VecDeque<Sample>,
    /// The last ping heard, to be echoed.
    pub echo: Option<Echo>,
    /// When the last of this side's pings that was echoed was sent.
    answered: Option<Time>,
}

#[derive(Debug)]
struct Sample {
    at: Time,
    round_trip: Duration,
    offset: Offset,
}

impl RttEstimator {
    const SAMPLES: usize = 12;
    /// Pings that arrive within this of each other have come together.
    const BURST: Duration = Duration::from_millis(50);
    /// The shortest time-out after which TCP sends again.
    const STALL: Duration = Duration::from_millis(200);

    /// Says whether the ping echoes one that had not been echoed yet. Only such pings are measured: after a
    /// stall, many arrive at once with the same stale echo.
    pub fn on_ping(&mut self, now: Time, ping: &Ping) -> bool {
        self.echo = Some(Echo { sent: ping.sent, arrived: now });
        let Some(echo) = ping.echo.filter(|echo| Some(echo.sent) > self.answered) else { return false };
        self.answered = Some(echo.sent);
        let round_trip = (now - echo.sent).saturating_sub(ping.sent - echo.arrived);
        let offset = (ping.sent + round_trip / 2).micros().saturating_sub(now.micros());
        // What a stall has held up arrives at once. As several samples, it would pass for the link's usual delay.
        if self.samples.back().is_some_and(|last| now - last.at < Self::BURST && last.round_trip > Self::STALL) {
            return true;
        }
        if self.samples.len() == Self::SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(Sample { at: now, round_trip, offset: Offset(offset) });
        true
    }

    /// The offset by the quickest round trip, which had the least room to be lopsided.
    pub fn offset(&self) -> Option<Offset> {
        self.samples.iter().rev().min_by_key(|sample| sample.round_trip).map(|sample| sample.offset)
    }

    /// The round trip that [`RttEstimator::offset`] is by. The offset may be wrong by half of it.
    pub fn quickest(&self) -> Option<Duration> {
        self.samples.iter().map(|sample| sample.round_trip).min()
    }

    /// A one-way delay that most messages beat. The worst round trips are left out: one
    /// retransmission is covered by a stand-in, and should not slow every later frame. Nor should a
    /// bad spell that the last few show to be over.
    pub fn delay(&self) -> Option<Duration> {
        let mut round_trips: Vec<Duration> = self.samples.iter().map(|sample| sample.round_trip).collect();
        round_trips.sort_unstable();
        let quickest = *round_trips.first()?;
        let lately = self.samples.iter().rev().take(3).map(|sample| sample.round_trip).max()?;
        Some(round_trips[(round_trips.len() - 1) * 3 / 4].min(lately) - quickest / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::millis;

    /// The delay after 12 quick round trips and 7 pings that each arrive as `arrival` says, given when it was sent.
    fn delay_after(arrival: impl Fn(u32) -> u32) -> Duration {
        let mut link = RttEstimator::default();
        let at = |ms| Time::ZERO + millis(ms);
        for count in 0..19 {
            let sent = 400 * count + 5;
            let ping = Ping { sent: at(sent), echo: Some(Echo { sent: at(sent - 5), arrived: at(sent) }), need: true };
            assert!(link.on_ping(at(if count < 12 { sent + 5 } else { arrival(sent) }), &ping));
        }
        link.delay().unwrap()
    }

    #[test]
    fn one_long_stall_is_not_the_delay_and_a_slow_link_is() {
        assert_eq!(delay_after(|_| 7800), millis(5));
        assert_eq!(delay_after(|sent| sent + 500), millis(500));
    }
}
