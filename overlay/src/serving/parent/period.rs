//! The period that a parent asks of its sources, and the lifetimes that follow from it.

use std::time::Duration;

use sage_aggregation::{Time, quoted};

use crate::air::Level;
use crate::machine::Outbox;
use crate::membership::Members;
use crate::serving::host_link::HostLink;
use crate::timeouts::LIFETIME_GRACE;

/// The app's period, or a longer one that the channel, this server or one above it asks for.
#[derive(Default)]
pub(crate) struct PeriodInForce {
    base_ms: u32,
    current: Pace,
    /// The period that servers ask for because they are overloaded.
    overload_ms: u32,
    /// A slower pace that was lately in force. It sets lifetimes until `grace_until`.
    grace: Pace,
    grace_until: Time,
    /// How much later than the schedule allows this server's batches arrive. Values must last that much longer.
    pub(super) lateness: Duration,
}

/// What decides how often sources send.
#[derive(Clone, Copy, Default)]
struct Pace {
    period_ms: u32,
    level: Level,
}

impl PeriodInForce {
    pub(super) fn new(base_ms: u32) -> Self {
        let current = Pace { period_ms: base_ms, level: Level::CALM };
        Self { base_ms, current, overload_ms: base_ms, grace_until: Time::LONG_AGO, ..Self::default() }
    }

    pub fn millis(&self) -> u32 {
        self.current.period_ms
    }

    /// Keeps the level through an edit of the app.
    pub(super) fn inherit(&mut self, old: &Self) {
        self.current.level = old.current.level;
    }

    pub fn level(&self) -> Level {
        self.current.level
    }

    /// A TTL or a presence grows with the period and the level, or slowed sources would expire between sends.
    pub fn stretched(&self, lifetime: Duration) -> Duration {
        self.stretched_by(self.current, lifetime)
    }

    /// How long something lasts that is said `now`, if the app gives it `usual`.
    pub(super) fn lifetime(&self, now: Time, usual: Duration) -> Duration {
        let lenient = if now < self.grace_until { self.stretched_by(self.grace, usual) } else { usual };
        self.stretched(usual).max(lenient) + self.lateness
    }

    /// Some sources have yet to be sent the terms, so a grace that is running starts again.
    pub(super) fn extend_grace(&mut self, now: Time) {
        if now < self.grace_until {
            self.grace_until = now + LIFETIME_GRACE;
        }
    }

    fn stretched_by(&self, pace: Pace, usual: Duration) -> Duration {
        let stretched = usual * pace.period_ms.max(self.base_ms) / self.base_ms;
        stretched.max(pace.level.lifetime())
    }

    /// Takes on the longest period that this server (`own_ms`) or one above it asks for because of overload.
    pub(super) fn follow_overload(&mut self, host_link: &HostLink, own_ms: u32, members: &Members, out: &mut Outbox) {
        let base = self.base_ms;
        let longest = (f64::from(base) * host_link.app().spec().adapt.max) as u32;
        let ancestors = host_link.table().into_iter().flat_map(|table| table.ancestors(host_link.me()));
        let above = ancestors.chain([host_link.settings().host]).filter_map(|node| members.beacon(node));
        let asked = above.filter_map(|beacon| beacon.periods.iter().find(|(tag, _)| *tag == host_link.tag()));
        let period = asked.map(|&(_, period)| period.min(longest)).fold(own_ms, u32::max);
        let name = quoted(host_link.app().name());
        if self.overload_ms <= base && period > base {
            let who = if own_ms == period { "this device" } else { "a server above this one" };
            out.warn(format!("{who} is overloaded, so sources of {name} send less often for now"));
        } else if self.overload_ms > base && period <= base {
            out.info(format!("{name} is back at its own period"));
        }
        self.overload_ms = period;
    }

    /// Puts in force what overload and the channel ask for, and says whether lifetimes have grown.
    pub(super) fn update(&mut self, now: Time, host_link: &HostLink) -> bool {
        let base = self.base_ms;
        let level = host_link.air().level;
        let for_air = level.period_ms(base, host_link.app().spec().adapt.max);
        let period_ms = if for_air > base { self.overload_ms.max(for_air) } else { self.overload_ms };
        let before = self.current;
        self.current = Pace { period_ms, level };
        let outlasts =
            |a: Pace, b: Pace| a.period_ms > b.period_ms.max(base) || a.level.lifetime() > b.level.lifetime();
        if outlasts(before, self.current) {
            let running = if now < self.grace_until { self.grace } else { before };
            self.grace =
                Pace { period_ms: before.period_ms.max(running.period_ms), level: before.level.max(running.level) };
            self.grace_until = now + LIFETIME_GRACE;
        }
        outlasts(self.current, before)
    }
}
