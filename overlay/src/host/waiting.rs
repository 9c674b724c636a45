//! A device that has yet to find out whether there is an active host, or is further down the line than the standby.

use sage_aggregation::Time;

use super::Context;
use super::common::Common;
use super::succession::{CopySender, FailureDetector, Transition};
use crate::identity::LinkId;
use crate::machine::{Finished, Outbox};
use crate::serving::host_link::HostLink;
use crate::timeouts::{HAND_IN_RETRY, UNANSWERED_BACKOFF};
use crate::wire::{Pairing, StandbyMessage};

pub(super) struct Waiting {
    pub detector: FailureDetector,
    since: Time,
    hand_in: Option<HandIn>,
}

/// This device's records on their way to the active host, which may lack some: ballots from a partition, say.
struct HandIn {
    link: LinkId,
    pairing: Pairing,
    copy: CopySender,
    /// When the active host last answered.
    heard: Time,
    is_done: bool,
}

impl Waiting {
    pub fn new(now: Time) -> Self {
        Self { detector: FailureDetector::new(now), since: now, hand_in: None }
    }

    /// Asks to be the standby if the active host has none, and becomes active if there is no such host.
    pub fn follow_role(&mut self, cx: &mut Context<'_>, common: &mut Common) -> Option<Transition> {
        // Another server has become the standby in this one's place.
        if common.show().app().is_none() && cx.now - self.since >= UNANSWERED_BACKOFF {
            common.retire();
        }
        if let Some(host_link) = FailureDetector::active_host(cx, common) {
            if !common.is_dormant && host_link.standby().is_none_or(|standby| standby == host_link.me()) {
                self.detector.ask_to_follow(cx, common, host_link);
            } else if common.show().run().is_some() {
                self.hand_in(cx, common, host_link);
            }
        }
        self.detector.take_over_if_due(cx, common, false)
    }

    pub fn on_message(&mut self, cx: &mut Context<'_>, common: &mut Common, link: LinkId, message: StandbyMessage) {
        let Some(hand_in) = self.hand_in.as_mut().filter(|hand_in| hand_in.link == link) else { return };
        match message {
            StandbyMessage::Copied(pairing) if pairing == hand_in.pairing => {
                hand_in.heard = cx.now;
                hand_in.copy.on_copied(cx.out);
            }
            // The journal is another one than the active host's, or its records are on that host's disk.
            StandbyMessage::Answer { request: 0, result: Err(_), .. }
            | StandbyMessage::Saved { request: 0, is_saved: true }
                if hand_in.copy.is_sent() =>
            {
                hand_in.is_done = true;
                common.has_unique_records &= !matches!(message, StandbyMessage::Saved { .. });
                common.retire();
            }
            _ => {}
        }
    }

    pub fn on_computed(&mut self, finished: &Finished, out: &mut Outbox) {
        if let Some(hand_in) = &mut self.hand_in {
            hand_in.copy.on_computed(finished, out);
        }
    }

    /// Sends this device's records, once to each run of the active host.
    fn hand_in(&mut self, cx: &mut Context<'_>, common: &Common, host_link: &HostLink) {
        let Some(link) = host_link.link().filter(|&link| common.may_mirror(cx.membership, link)) else { return };
        let pairing = Pairing { epoch: host_link.settings().epoch, number: 0 };
        let is_under_way = |hand_in: &HandIn| hand_in.link == link && cx.now - hand_in.heard < HAND_IN_RETRY;
        if self.hand_in.as_ref().is_some_and(|own| own.pairing == pairing && (own.is_done || is_under_way(own))) {
            return;
        }
        let is_for_guest = !common.trust.is_crew(cx.membership, link);
        let copy = CopySender::start(common.id(), link, pairing, is_for_guest, common.show().clone(), 0, cx.out);
        self.hand_in = Some(HandIn { link, pairing, copy, heard: cx.now, is_done: false });
    }
}
