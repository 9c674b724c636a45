//! The period that a parent asks of its sources, and the lifetimes that follow from it.

use std::time::Duration;

use sage_aggregation::{Time, quoted};

use crate::membership::Members;
use crate::outbox::Outbox;
use crate::uplink::Uplink;

/// How long a source may take to hear that the period is shorter again.
const GRACE: Duration = Duration::from_secs(6);

/// The app's period, or a longer one that this server or one above it asks for.
pub(crate) struct PeriodInForce {
    base_ms: u32,
    current_ms: u32,
    /// A longer period that was lately in force. It sets lifetimes until `grace_until`.
    grace_ms: u32,
    grace_until: Time,
}

impl PeriodInForce {
    pub(super) fn new(base_ms: u32) -> Self {
        Self { base_ms, current_ms: base_ms, grace_ms: 0, grace_until: Time::LONG_AGO }
    }

    pub fn millis(&self) -> u32 {
        self.current_ms
    }

    /// A TTL or a presence grows with the period, or slowed sources would expire between sends.
    pub fn stretched(&self, lifetime: Duration) -> Duration {
        if self.current_ms <= self.base_ms { lifetime } else { lifetime * self.current_ms / self.base_ms }
    }

    /// How long something lasts that is said `now`, if the app gives it `usual`.
    pub(super) fn lifetime(&self, now: Time, usual: Duration) -> Duration {
        let lenient = if now < self.grace_until { usual * self.grace_ms / self.base_ms } else { usual };
        self.stretched(usual).max(lenient)
    }

    /// Takes on the longest period that is asked for, and says whether lifetimes have grown.
    pub(super) fn follow(
        &mut self,
        now: Time,
        uplink: &Uplink,
        own_ms: u32,
        members: &Members,
        out: &mut Outbox,
    ) -> bool {
        let (base, name) = (self.base_ms, quoted(uplink.app().name()));
        let ancestors = uplink.table().into_iter().flat_map(|table| table.ancestors(uplink.me()));
        let asked = (ancestors.chain([uplink.settings().host]))
            .filter_map(|node| members.beacon(node)?.periods.iter().find(|(tag, _)| *tag == uplink.tag()));
        let longest = (f64::from(base) * uplink.app().spec().adapt.max) as u32;
        let period = asked.map(|&(_, period)| period.min(longest)).fold(own_ms, u32::max);
        let before = std::mem::replace(&mut self.current_ms, period);
        if before <= base && period > base {
            let who = if own_ms == period { "this device" } else { "a server above this one" };
            out.warn(format!("{who} is overloaded, so sources of {name} send less often for now"));
        } else if before > base && period <= base {
            out.info(format!("{name} is back at its own period"));
        }
        if before > period.max(base) {
            self.grace_ms = if now < self.grace_until { before.max(self.grace_ms) } else { before };
            self.grace_until = now + GRACE;
        }
        period > before.max(base)
    }
}
