//! Two active hosts have met. The one with the higher epoch decides which goes on, so they cannot disagree.

use std::time::Duration;

use sage_aggregation::quoted;

use super::{HostedApp, Surroundings};
use crate::identity::{LinkId, NodeId};
use crate::wire::{Claim, HostRole, StandbyMessage};

const CLAIM_INTERVAL: Duration = Duration::from_millis(200);

impl HostedApp {
    /// Tells each other active host that this one is active too.
    pub(super) fn press_claim(&mut self, cx: &mut Surroundings<'_>) {
        let (members, links) = (&cx.membership.members, &cx.membership.links);
        let rivals =
            cx.membership.catalog.claims(self.app().name(), members).filter(|rival| rival.host != members.me());
        let rivals = Vec::from_iter(rivals.filter_map(|rival| links.responsive_to(cx.now, rival.host)));
        if !rivals.is_empty() && cx.now >= self.succession.next_message {
            self.succession.next_message = cx.now + CLAIM_INTERVAL;
            rivals.into_iter().for_each(|link| self.tell(link, StandbyMessage::Rival(self.claim(cx)), cx.out));
        }
    }

    pub(super) fn on_rival(&mut self, cx: &mut Surroundings<'_>, link: LinkId, from: NodeId, theirs: Claim) {
        let (ours, members) = (self.claim(cx), &cx.membership.members);
        // A claim may be from before its sender stood down, on a link that was stalled.
        let is_current = cx
            .membership
            .catalog
            .claims(self.app().name(), members)
            .any(|rival| (rival.host, rival.epoch) == (from, theirs.epoch));
        if !is_current || (ours.epoch, members.me()) < (theirs.epoch, from) {
            return;
        }
        let weight = |claim: Claim| (claim.audience, claim.ballots, claim.age_ms);
        let has_lost = match ours.journal == theirs.journal {
            _ if self.succession.beaten == Some(theirs.epoch) => false,
            // The host that took over goes on, unless it was the one that was cut off.
            true => ours.audience == 0 && theirs.audience > 0,
            false => weight(ours) <= weight(theirs),
        };
        if has_lost {
            self.stand_down(cx, from);
        } else {
            self.succession.beaten = Some(theirs.epoch);
            self.tell(link, StandbyMessage::StandDown { epoch: theirs.epoch }, cx.out);
        }
    }

    /// Leaves the app to `successor`.
    pub(super) fn stand_down(&mut self, cx: &mut Surroundings<'_>, successor: NodeId) {
        let name = cx.membership.members.beacon(successor).map_or(successor.short(), |beacon| beacon.name.clone());
        cx.out.info(format!("{} is the host of {} now", quoted(&name), quoted(self.app().name())));
        let own = &mut self.succession;
        (own.role, own.since, own.doubt, own.next_message) = (HostRole::Waiting, cx.now, None, cx.now);
        // Parents send the successor what has had no receipt.
        self.journal.unpair();
        self.journal.forget_answers();
        self.ready.clear();
        self.subscribers.clear();
        self.amend_settings(cx, |settings| settings.is_withdrawn = true);
        self.renew_lease(cx.now, cx.out);
    }

    fn claim(&self, cx: &Surroundings<'_>) -> Claim {
        let people = self.last_frame.groups.values().fold(0, |people, group| group.population.saturating_add(people));
        let servers =
            self.ready.keys().filter(|&&link| link != LinkId::LOCAL && cx.membership.links.is_responsive(cx.now, link));
        let has_audience = self.succession.makes_frames() && cx.now >= self.succession.alone_until;
        Claim {
            epoch: self.settings.epoch,
            journal: self.journal.id(),
            audience: if has_audience { people.saturating_add(servers.count() as u32) } else { 0 },
            ballots: self.ballot_count() as u64,
            age_ms: cx.now.millis_since(self.succession.since),
        }
    }
}
