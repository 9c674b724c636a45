//! The period that a parent asks of its sources, and the lifetimes that follow from it.

use std::time::Duration;

use sage_aggregation::{Time, quoted};

use crate::machine::Outbox;
use crate::membership::Members;
use crate::serving::host_link::HostLink;
use crate::timeouts::{CROWDED_TERMS_TIME, LIFETIME_GRACE};

/// The app's period, or a longer one that this server or one above it asks for.
pub(crate) struct PeriodInForce {
    base_ms: u32,
    current_ms: u32,
    /// A longer period that was lately in force. It sets lifetimes until `grace_until`.
    grace_ms: u32,
    grace_until: Time,
    /// Until when this server's own burst of terms may hold up renewals.
    pub(super) burst_until: Time,
    /// How much later than the schedule allows this server's batches arrive. Values must last that much longer.
    pub(super) lateness: Duration,
}

impl PeriodInForce {
    pub(super) fn new(base_ms: u32) -> Self {
        Self {
            base_ms,
            current_ms: base_ms,
            grace_ms: base_ms,
            grace_until: Time::LONG_AGO,
            burst_until: Time::LONG_AGO,
            lateness: Duration::ZERO,
        }
    }

    pub fn millis(&self) -> u32 {
        self.current_ms
    }

    /// A TTL or a presence grows with the period, or slowed sources would expire between sends.
    pub fn stretched(&self, lifetime: Duration) -> Duration {
        self.stretched_by(self.current_ms, lifetime)
    }

    /// How long something lasts that is said `now`, if the app gives it `usual`.
    pub(super) fn lifetime(&self, now: Time, usual: Duration) -> Duration {
        let lenient = if now < self.grace_until { self.stretched_by(self.grace_ms, usual) } else { usual };
        let for_burst = if now < self.burst_until { CROWDED_TERMS_TIME } else { Duration::ZERO };
        self.stretched(usual).max(lenient) + self.lateness + for_burst
    }

    /// Some sources have yet to be sent the terms, so a grace that is running starts again.
    pub(super) fn extend_grace(&mut self, now: Time) {
        if now < self.grace_until {
            self.grace_until = now + LIFETIME_GRACE;
        }
    }

    fn stretched_by(&self, period_ms: u32, usual: Duration) -> Duration {
        usual * period_ms.max(self.base_ms) / self.base_ms
    }

    /// Takes on the longest period that this server (`own_ms`) or one above it asks for because of overload. Says
    /// whether lifetimes have grown.
    pub(super) fn follow_overload(
        &mut self,
        now: Time,
        host_link: &HostLink,
        own_ms: u32,
        members: &Members,
        out: &mut Outbox,
    ) -> bool {
        let base = self.base_ms;
        let longest = host_link.app().longest_period_ms();
        let ancestors = host_link.table().into_iter().flat_map(|table| table.ancestors(host_link.me()));
        let above = ancestors.chain([host_link.settings().host]).filter_map(|node| members.beacon(node));
        let asked = above.filter_map(|beacon| beacon.periods.iter().find(|(tag, _)| *tag == host_link.tag()));
        let period = asked.map(|&(_, period)| period.min(longest)).fold(own_ms, u32::max);
        let before_ms = std::mem::replace(&mut self.current_ms, period);
        let name = quoted(host_link.app().name());
        if before_ms <= base && period > base {
            let who = if own_ms == period { "this node" } else { "a node above this one" };
            out.warn(format!("{who} is overloaded, so sources of {name} send less often for now"));
        } else if before_ms > base && period <= base {
            out.info(format!("{name} is back at its own period"));
        }
        if before_ms > period.max(base) {
            self.grace_ms = if now < self.grace_until { self.grace_ms.max(before_ms) } else { before_ms };
            self.grace_until = now + LIFETIME_GRACE;
        }
        period > before_ms.max(base)
    }
}
