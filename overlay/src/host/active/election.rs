//! Two active hosts have met. The one with the higher epoch decides which goes on, so they cannot disagree.

use sage_aggregation::Time;

use crate::host::Context;
use crate::host::common::Common;
use crate::host::succession::{is_senior, others_heard};
use crate::identity::{LinkId, NodeId};
use crate::timeouts::{CLAIM_INTERVAL, COMPANY_TIME, SOLITUDE};
use crate::wire::Claim;

pub(in crate::host) struct Election {
    /// When this host became active.
    pub since: Time,
    /// Until this time the host counts as having had nobody around, which suggests that it was the one cut off.
    alone_until: Time,
    /// Whether this host has taken over as the standby, and not at its start or as a plain server.
    pub was_standby: bool,
    /// The epoch of the last rival that was told to stand down.
    beaten: Option<u64>,
    next_claim: Time,
}

impl Election {
    pub fn new(now: Time) -> Self {
        Self { since: now, alone_until: Time::LONG_AGO, was_standby: false, beaten: None, next_claim: now }
    }

    pub fn set_alone(&mut self, is_alone: bool) {
        self.alone_until = if is_alone { Time::NEVER } else { Time::LONG_AGO };
    }

    pub fn is_alone(&self, now: Time) -> bool {
        now < self.alone_until
    }

    /// Notes whether this host hears anybody while its partner is silent.
    pub fn check_isolation(&mut self, cx: &Context<'_>, common: &Common) {
        let quiet = cx.now - others_heard(cx, common);
        let is_apart = common
            .partner
            .as_ref()
            .is_some_and(|partner| cx.membership.links.responsive_to(cx.now, partner.node).is_none());
        if quiet >= SOLITUDE && is_apart {
            self.alone_until = Time::NEVER;
        } else if self.alone_until == Time::NEVER && quiet < SOLITUDE.min(cx.now - self.since) {
            self.alone_until = cx.now + COMPANY_TIME;
        }
    }

    /// The links to the other active hosts, if it is time to send them this one's claim.
    pub fn rivals_to_tell(&mut self, cx: &Context<'_>, common: &Common) -> Vec<LinkId> {
        let members = &cx.membership.members;
        let rivals = cx.membership.catalog.claims(common.id(), members).filter(|rival| rival.host != members.me());
        let links = Vec::from_iter(rivals.filter_map(|rival| cx.membership.links.responsive_to(cx.now, rival.host)));
        if links.is_empty() || cx.now < self.next_claim {
            return Vec::new();
        }
        self.next_claim = cx.now + CLAIM_INTERVAL;
        links
    }

    /// Whether this host has lost to the claim that has come `from` a rival. None if that is not for it to say.
    pub fn judge(
        &mut self,
        cx: &Context<'_>,
        common: &Common,
        link: LinkId,
        from: NodeId,
        ours: Claim,
        theirs: Claim,
    ) -> Option<bool> {
        let members = &cx.membership.members;
        // A claim may be from before its sender stood down, on a link that was stalled.
        let mut claims = cx.membership.catalog.claims(common.id(), members);
        let is_current = claims.any(|rival| rival.host == from && rival.epoch == theirs.epoch);
        // Crew never stand down for a guest.
        let is_guest = common.trust.is_guest();
        if is_current && is_guest == is_senior(cx, common, link, from) {
            return Some(is_guest);
        }
        if !is_current || (ours.epoch, members.me()) < (theirs.epoch, from) {
            return None;
        }
        let weight = |claim: Claim| (claim.has_votes, claim.audience, claim.ballots, claim.age_ms);
        let has_lost = if self.beaten == Some(theirs.epoch) {
            false
        } else if ours.journal == theirs.journal {
            // The host that took over goes on if it has an audience. Without one it may only have been cut off.
            // If neither has one, only a host that has seen the other fall silent goes on.
            ours.audience == 0 && (theirs.audience > 0 || !self.was_standby)
        } else {
            weight(ours) <= weight(theirs)
        };
        if !has_lost {
            self.beaten = Some(theirs.epoch);
        }
        Some(has_lost)
    }
}
