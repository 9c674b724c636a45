//! How a host that is not active finds the one that is, and when it takes over.

use sage_aggregation::Time;

use super::Transition;
use crate::host::Context;
use crate::host::common::Common;
use crate::identity::NodeId;
use crate::serving::host_link::HostLink;
use crate::timeouts::{FOLLOW_INTERVAL, LISTENING_TIME, TAKEOVER_SILENCE};
use crate::wire::settings::RunState;
use crate::wire::{Beacon, Reserve, StandbyMessage};

pub(in crate::host) struct FailureDetector {
    /// When another host was last known to be active.
    pub host_heard: Time,
    /// When this host began to listen.
    since: Time,
    next_request: Time,
}

impl FailureDetector {
    pub fn new(now: Time) -> Self {
        Self { host_heard: Time::LONG_AGO, since: now, next_request: now }
    }

    /// This server's link to the active host, if it hears one.
    pub fn active_host<'a>(cx: &Context<'a>, common: &Common) -> Option<&'a HostLink> {
        let is_active = |host_link: &&HostLink| host_link.is_live() && host_link.table().is_some();
        cx.host_link(common.id()).filter(is_active).filter(|host_link| host_link.settings().host != host_link.me())
    }

    /// The device listens for as long again, as after its start.
    pub fn listen_again(&mut self, now: Time) {
        self.since = now;
    }

    pub fn ask_to_follow(&mut self, cx: &mut Context<'_>, common: &Common, host_link: &HostLink) {
        if let Some(link) = host_link.link().filter(|_| cx.now >= self.next_request) {
            self.next_request = cx.now + FOLLOW_INTERVAL;
            common.tell(link, StandbyMessage::Follow(common.offered), cx.out);
        }
    }

    /// Takes over once neither this host nor any server that it hears can hear an active one.
    pub fn take_over_if_due(&mut self, cx: &mut Context<'_>, common: &Common, is_standby: bool) -> Option<Transition> {
        if !common.can_take_over() {
            return None;
        }
        let members = &cx.membership.members;
        let catalog = &cx.membership.catalog;
        let silence = TAKEOVER_SILENCE + cx.membership.links.slack;
        let rivals = Vec::from_iter(catalog.claims(common.id(), members).filter(|rival| rival.host != members.me()));
        self.host_heard = rivals.iter().map(|rival| members.heard(rival.host)).fold(self.host_heard, Time::max);
        let host_link = cx.host_link(common.id());
        // If the host has left the app to another device, that one's settings are on their way.
        let state = host_link.map(|host_link| host_link.settings().state);
        let has_other_heir = matches!(state, Some(RunState::Withdrawn { heir }) if heir != Some(members.me()));
        let is_due = if is_standby {
            (rivals.is_empty() && !has_other_heir) || cx.now - self.host_heard >= silence
        } else {
            cx.now - self.host_heard.max(self.since) >= silence.max(LISTENING_TIME)
        };

        // What a server that is not known as crew says can delay a start, but not prevent it.
        let is_overdue = !common.trust.has_key && cx.now - self.host_heard.max(self.since) >= 3 * LISTENING_TIME;
        let own = reserve(common, is_standby);
        let rank = |reserve: &Reserve, node| (reserve.is_standby, reserve.last_act, node);
        let has_precedence = |(node, beacon): (NodeId, &Beacon)| {
            let hears_host = rivals.iter().any(|rival| beacon.serving.contains(&rival.tag()));
            // The settings of an app that may be this one are on their way.
            let is_in_show = beacon.shows.contains(&common.trust.show) && !is_standby && !is_overdue;
            let may_be_host = is_in_show && beacon.hosting.iter().any(|&tag| !catalog.knows(tag));
            let is_ahead = |other: &Reserve| other.app == own.app && rank(other, node) > rank(&own, members.me());
            let is_crew = common.trust.has_server(node) || host_link.is_some_and(|host_link| host_link.admits(node));
            let is_believed = is_crew || !common.is_guarded() || !is_overdue && !is_standby;
            may_be_host || is_believed && (hears_host || beacon.reserves.iter().any(is_ahead))
        };
        let is_audible =
            |&(node, _): &(NodeId, &Beacon)| node != members.me() && cx.now - members.heard(node) < silence;
        if !is_due || common.suspicion.is_some() || members.all().filter(is_audible).any(has_precedence) {
            return None;
        }
        if is_standby {
            cx.out.warn(format!(
                "{} has stopped answering; this node takes {} over",
                common.partner_name(),
                common.quoted_name()
            ));
        }
        Some(Transition::TakeOver { is_alone: cx.now - others_heard(cx, common) >= TAKEOVER_SILENCE * 2 / 3 })
    }
}

/// What the beacon says of a host that could take over.
pub(in crate::host) fn reserve(common: &Common, is_standby: bool) -> Reserve {
    let last_act = if is_standby { 0 } else { common.show().last_act };
    Reserve { app: common.id().0, is_standby, last_act }
}

/// When a source, or a server other than the partner, was last heard.
pub(in crate::host) fn others_heard(cx: &Context<'_>, common: &Common) -> Time {
    let partner = common.partner.as_ref().map(|partner| partner.node);
    let others = cx.membership.links.all().filter(|link| Some(link.node) != partner);
    others.map(|link| link.heard).fold(cx.source_heard, Time::max)
}
