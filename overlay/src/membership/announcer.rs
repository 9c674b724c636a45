//! When this server gossips its beacon.

use sage_aggregation::Time;

use super::Members;
use crate::timeouts::{BEACON_LOAD_INTERVAL, BEACON_MIN_INTERVAL};
use crate::wire::Beacon;

#[derive(Default)]
pub(super) struct Announcer {
    /// The last beacon gossiped.
    last: Option<Beacon>,
}

impl Announcer {
    pub fn is_due(&self, now: Time, own: &Beacon) -> bool {
        let Some(last) = &self.last else { return true };
        let is_urgent = (&own.proposal.tasks, own.proposal.class, &own.listen, &own.http, &own.serving, &own.periods)
            != (&last.proposal.tasks, last.proposal.class, &last.listen, &last.http, &last.serving, &last.periods);
        let is_urgent = is_urgent
            || (&own.reserves, own.relay, own.proposal.capacity)
                != (&last.reserves, last.relay, last.proposal.capacity);
        let interval = match own.clients.abs_diff(last.clients) > last.clients / 10 {
            _ if is_urgent => BEACON_MIN_INTERVAL,
            true => BEACON_LOAD_INTERVAL.max(last.interval() / 4),
            false => last.interval(),
        };
        now - last.sent >= interval
    }

    /// A host suspects that this server is dead, so the next beacon is due.
    pub fn refute(&mut self, now: Time) {
        self.last.take_if(|last| now - last.sent >= BEACON_MIN_INTERVAL);
    }

    pub fn next_beacon(&mut self, now: Time, members: &mut Members) -> Beacon {
        members.renew(now);
        members.forget_own_referrals();
        self.last.insert(members.own().clone()).clone()
    }
}
