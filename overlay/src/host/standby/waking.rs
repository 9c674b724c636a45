//! A host that has not run for a while may have been replaced, and its silence about the other host says nothing.

use std::time::Duration;

use sage_aggregation::Time;

use super::takeover::{COMPANY_TIME, LISTENING_TIME};
use super::{HostedApp, LEASE, Surroundings};
use crate::wire::{HostRole, StandbyMessage};

/// What is read this soon after a stall may have arrived during it.
const BACKLOG_TIME: Duration = Duration::from_millis(500);
/// How long a host that has woken waits for its network. A laptop's Wi-Fi takes seconds to return.
const NETWORK_TIME: Duration = Duration::from_secs(15);

/// After a stall, a host neither makes frames nor takes over until it could have heard of the other.
pub(super) struct Doubt {
    pub woke: Time,
    until: Time,
}

impl HostedApp {
    /// The server has not run for this long.
    pub fn on_stall(&mut self, now: Time, stall: Duration) {
        let own = &mut self.succession;
        if stall < LEASE {
            return;
        }
        own.host_heard = now;
        // Only a standby takes over within a short stall.
        let had_standby = |linked: Time| own.role == HostRole::Active && now - linked <= stall + LEASE;
        if own.partner.as_ref().is_some_and(|partner| stall >= LISTENING_TIME || had_standby(partner.linked)) {
            own.doubt = Some(Doubt { woke: now, until: now + NETWORK_TIME });
        }
    }

    /// Goes on once others have been heard for a while, or nobody for long. The standby's echo ends the doubt sooner.
    pub(super) fn end_doubt(&mut self, cx: &mut Surroundings<'_>) {
        let (own, links) = (&mut self.succession, &cx.membership.links);
        let Some(doubt) = &mut own.doubt else { return };
        if links.all().map(|link| link.heard).fold(cx.source_heard, Time::max) > doubt.woke + BACKLOG_TIME {
            doubt.until = doubt.until.min(cx.now + COMPANY_TIME);
        }
        own.doubt.take_if(|doubt| cx.now >= doubt.until);
        let partner = own.partner.as_ref().filter(|_| own.doubt.is_some() && own.role == HostRole::Active);
        if let Some(link) = partner.and_then(|partner| links.to(cx.now, partner.node)) {
            self.tell(link, StandbyMessage::Probe(cx.now), cx.out);
        }
    }
}
