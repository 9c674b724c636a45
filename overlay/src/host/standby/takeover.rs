//! When a host that is not active becomes so.

use std::time::Duration;

use sage_aggregation::{Time, quoted};

use super::{HostedApp, Partner, Surroundings};
use crate::identity::{NodeId, hash};
use crate::wire::{Beacon, HostRole, Reserve};

/// A device that has been silent for this long, and for what a full channel adds, counts as gone.
const SILENCE: Duration = Duration::from_millis(1200);
/// How long a host that is not the standby listens for an active one. Another server dials it at least every 2 s.
pub(super) const LISTENING_TIME: Duration = Duration::from_millis(2200);
/// A host that has heard nobody for this long is alone. A source speaks every 1.7 s, unless its app sets `presence_ms`.
const SOLITUDE: Duration = Duration::from_millis(2500);
/// How long company must last before a host that was alone no longer counts as the one that was cut off.
pub(super) const COMPANY_TIME: Duration = Duration::from_millis(1500);

impl HostedApp {
    /// What the beacon says of this host while it could take over.
    pub fn reserve(&self) -> Option<Reserve> {
        let (app, is_standby) = (hash(&[self.app().name().as_bytes()]), self.succession.role == HostRole::Standby);
        (!self.is_published()).then_some(Reserve {
            app,
            is_standby,
            last_act: if is_standby { 0 } else { self.journal.ledger().last_act() },
        })
    }

    /// Notes whether this host hears anybody while its partner is silent.
    pub(super) fn note_company(&mut self, cx: &Surroundings<'_>) {
        let (quiet, own) = (cx.now - self.others_heard(cx), &mut self.succession);
        let is_apart = |partner: &Partner| cx.membership.links.responsive_to(cx.now, partner.node).is_none();
        if quiet >= SOLITUDE && own.partner.as_ref().is_some_and(is_apart) {
            own.alone_until = Time::NEVER;
        } else if own.alone_until == Time::NEVER && quiet < cx.now - own.since && quiet < SOLITUDE {
            own.alone_until = cx.now + COMPANY_TIME;
        }
    }

    /// Takes over once neither this host nor any server that it hears can hear an active one.
    pub(super) fn take_over_if_due(&mut self, cx: &mut Surroundings<'_>) {
        let (now, members, catalog) = (cx.now, &cx.membership.members, &cx.membership.catalog);
        let patience = SILENCE + cx.membership.links.slack;
        let audible =
            || members.all().filter(|&(node, _)| node != members.me() && now - members.heard(node) < patience);
        let rivals =
            Vec::from_iter(catalog.claims(self.app().name(), members).filter(|rival| rival.host != members.me()));
        let Some(own) = self.reserve() else { return };
        let heard = rivals.iter().map(|rival| members.heard(rival.host)).fold(self.succession.host_heard, Time::max);
        self.succession.host_heard = heard;
        let has_precedence = |(node, beacon): (NodeId, &Beacon)| {
            let rank = |reserve: &Reserve, node| (reserve.is_standby, reserve.last_act, node);
            rivals.iter().any(|rival| beacon.serving.contains(&rival.tag()))
                // The settings of an app that may be this one are on their way.
                || (!own.is_standby && beacon.hosting.iter().any(|&tag| !catalog.knows(tag)))
                || beacon.reserves.iter().any(|other| other.app == own.app && rank(other, node) > rank(&own, members.me()))
        };
        let is_due = match own.is_standby {
            true => rivals.is_empty() || now - heard >= patience,
            false => now - heard.max(self.succession.since) >= patience.max(LISTENING_TIME),
        };
        if is_due && self.succession.doubt.is_none() && !audible().any(has_precedence) {
            if let Some(partner) = self.succession.partner.as_ref().filter(|_| own.is_standby) {
                let (host, app) = (quoted(&partner.name), quoted(self.app().name()));
                cx.out.warn(format!("{host} has stopped answering; this host takes {app} over"));
            }
            let is_alone = now - self.others_heard(cx) >= SILENCE * 2 / 3;
            self.become_active(cx);
            self.succession.alone_until = if is_alone { Time::NEVER } else { Time::LONG_AGO };
        }
    }

    /// Without a key, a host is active while the app's name means its own app.
    pub(super) fn follow_name(&mut self, cx: &mut Surroundings<'_>) {
        let is_meant =
            self.replayed || cx.host_link.is_none_or(|host_link| host_link.settings().host == host_link.me());
        let role = if is_meant { HostRole::Active } else { HostRole::Waiting };
        if std::mem::replace(&mut self.succession.role, role) != role && is_meant {
            self.continue_ticks(cx.now);
        }
    }

    /// Begins a run, with the journal as it is.
    pub(super) fn become_active(&mut self, cx: &mut Surroundings<'_>) {
        let known = cx.membership.catalog.highest_epoch(self.app().name());
        self.journal.unpair();
        self.journal.stop_waiting();
        self.succession.role = HostRole::Active;
        self.start_run(cx.now, known.map_or(0, |epoch| epoch.saturating_add(1)));
        if self.succession.last_tick.is_some() {
            self.script_results.restart(&self.settings);
        }
        self.continue_ticks(cx.now);
        let own = &mut self.succession;
        (own.since, own.doubt, own.alone_until) = (cx.now, None, Time::LONG_AGO);
        self.publish(cx.now, cx.membership, cx.out);
    }

    /// When a source, or a server that does not host this app, was last heard.
    fn others_heard(&self, cx: &Surroundings<'_>) -> Time {
        let partner = self.succession.partner.as_ref().map(|partner| partner.node);
        let others = cx.membership.links.all().filter(|link| Some(link.node) != partner);
        others.map(|link| link.heard).fold(cx.source_heard, Time::max)
    }
}
