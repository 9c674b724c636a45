//! The period that a parent asks of its sources, and the lifetimes that follow from it.

use std::time::Duration;

use sage_aggregation::{Time, quoted};

use crate::air::Level;
use crate::machine::Outbox;
use crate::membership::Members;
use crate::serving::host_link::HostLink;
use crate::timeouts::LIFETIME_GRACE;

/// The app's period, or a longer one that the channel, this server or one above it asks for.
pub(crate) struct PeriodInForce {
    base_ms: u32,
    current_ms: u32,
    /// The period that servers ask for because they are overloaded.
    overload_ms: u32,
    level: Level,
    /// A longer period and a higher level that were lately in force. They set lifetimes until `grace_until`.
    grace: (u32, Level),
    grace_until: Time,
    /// How much later than the schedule allows this server's batches arrive. Values must last that much longer.
    pub(super) lateness: Duration,
}

impl PeriodInForce {
    pub(super) fn new(base_ms: u32) -> Self {
        Self {
            base_ms,
            current_ms: base_ms,
            overload_ms: base_ms,
            level: Level::CALM,
            grace: (0, Level::CALM),
            grace_until: Time::LONG_AGO,
            lateness: Duration::ZERO,
        }
    }

    pub fn millis(&self) -> u32 {
        self.current_ms
    }

    /// Keeps the level through an edit of the app.
    pub(super) fn inherit(&mut self, old: &Self) {
        self.level = old.level;
    }

    pub fn level(&self) -> Level {
        self.level
    }

    /// A TTL or a presence grows with the period and the level, or slowed sources would expire between sends.
    pub fn stretched(&self, lifetime: Duration) -> Duration {
        self.stretched_by((self.current_ms, self.level), lifetime)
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

    fn stretched_by(&self, (period_ms, level): (u32, Level), usual: Duration) -> Duration {
        level.lifetime().max(if period_ms <= self.base_ms { usual } else { usual * period_ms / self.base_ms })
    }

    /// Takes on the longest period that is asked for, and says whether lifetimes have grown.
    pub(super) fn follow(
        &mut self,
        now: Time,
        host_link: &HostLink,
        own_ms: u32,
        members: &Members,
        out: &mut Outbox,
    ) -> bool {
        let (base, name) = (self.base_ms, quoted(host_link.app().name()));
        let ancestors = host_link.table().into_iter().flat_map(|table| table.ancestors(host_link.me()));
        let asked = (ancestors.chain([host_link.settings().host]))
            .filter_map(|node| members.beacon(node)?.periods.iter().find(|(tag, _)| *tag == host_link.tag()));
        let longest = (f64::from(base) * host_link.app().spec().adapt.max) as u32;
        let period = asked.map(|&(_, period)| period.min(longest)).fold(own_ms, u32::max);
        let before = std::mem::replace(&mut self.overload_ms, period);
        if before <= base && period > base {
            let who = if own_ms == period { "this device" } else { "a server above this one" };
            out.warn(format!("{who} is overloaded, so sources of {name} send less often for now"));
        } else if before > base && period <= base {
            out.info(format!("{name} is back at its own period"));
        }
        let level = host_link.air().level;
        let for_air = level.period_ms(base, host_link.app().spec().adapt.max);
        let period = if for_air > base { period.max(for_air) } else { period };
        let before = (std::mem::replace(&mut self.current_ms, period), std::mem::replace(&mut self.level, level));
        if before.0 > period.max(base) || before.1.lifetime() > level.lifetime() {
            let running = if now < self.grace_until { self.grace } else { before };
            (self.grace, self.grace_until) = ((before.0.max(running.0), before.1.max(running.1)), now + LIFETIME_GRACE);
        }
        period > before.0.max(base) || level.lifetime() > before.1.lifetime()
    }
}
