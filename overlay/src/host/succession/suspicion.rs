//! A host that has not run for a while may have been replaced. It neither makes frames nor takes over until it could
//! have heard of the other.

use std::time::Duration;

use sage_aggregation::Time;

use super::Partner;
use crate::host::Context;
use crate::timeouts::{COMPANY_TIME, LISTENING_TIME, NETWORK_RETURN, OUTPUT_LEASE, STALL_BACKLOG};

pub(in crate::host) struct Suspicion {
    woke: Time,
    until: Time,
}

impl Suspicion {
    /// None if `partner` cannot have taken over during the stall.
    pub fn after_stall(now: Time, stall: Duration, partner: &Partner, is_active: bool) -> Option<Self> {
        // Only a standby takes over within a short stall.
        let had_standby = is_active && now - partner.linked <= stall + OUTPUT_LEASE;
        (stall >= LISTENING_TIME || had_standby).then_some(Self { woke: now, until: now + NETWORK_RETURN })
    }

    /// The device has only now come onto a network, where the show may be running.
    pub fn after_network_return(now: Time) -> Self {
        Self { woke: now, until: now + LISTENING_TIME }
    }

    /// Whether others have been heard for a while, or nobody for long.
    pub fn is_over(&mut self, cx: &Context<'_>) -> bool {
        let heard = cx.membership.links.all().map(|link| link.heard).fold(cx.source_heard, Time::max);
        if heard > self.woke + STALL_BACKLOG {
            self.until = self.until.min(cx.now + COMPANY_TIME);
        }
        cx.now >= self.until
    }

    /// Whether the standby's echo of a probe that was `sent` then shows that it still stands by.
    pub fn is_ended_by(&self, sent: Time) -> bool {
        sent >= self.woke
    }
}
