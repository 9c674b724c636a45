//! The terms on which a source takes part, which it is sent as `joined` when it joins and whenever they change.

use std::collections::BTreeMap;

use sage_aggregation::{ActionSpec, Time};
use sage_qos::Rules;

use super::offers::Ranking;
use super::session::Session;
use super::{Context, Sessions};
use crate::app::Assign;
use crate::membership::Members;
use crate::outbox::Outbox;
use crate::parent::Pending;
use crate::served_app::ServedApp;
use crate::wire::HostRequest;
use crate::wire::table::Switches;
use crate::{Joined, LinkId, NodeId, Reply, limits, millis};

/// Sending new terms to thousands at once would hold up a tick.
const SENT_AT_ONCE: usize = 128;

/// What can change in the terms of a running app.
#[derive(Default, PartialEq)]
pub(super) struct Terms {
    version: (u64, u32),
    live: bool,
    servers: Vec<NodeId>,
    period_ms: u32,
    rounds: BTreeMap<String, u64>,
    switches: Switches,
    /// The app that phones should show.
    featured: Option<String>,
}

impl Sessions {
    /// Notes which terms have changed, and sends them to some of the sources that lack them.
    pub fn update_terms(&mut self, cx: &mut Context<'_>) {
        let featured = cx.apps.featured();
        for app in cx.apps.iter_mut() {
            let Some(roster) = self.rosters.get_mut(app.uplink.app().name()) else { continue };
            let terms = roster.terms.next(app, cx.members, featured.clone());
            let (mut before, terms) = (std::mem::replace(&mut roster.terms, terms), &roster.terms);
            // One more server is no news to sources that have been told of enough.
            if before.servers.len() >= limits::OFFERS
                && before.servers.iter().all(|old| terms.servers.binary_search(old).is_ok())
            {
                before.servers.clone_from(&terms.servers);
            }
            if before != *terms {
                roster.outdated = roster.links.iter().copied().collect();
            }
            // Only the host can tell another server that a source was in before the lock.
            if terms.switches.locked && (!before.switches.locked || before.version != terms.version) {
                for &source in roster.admitted.keys() {
                    app.parent.host_queue.push(Pending::unnumbered(
                        cx.now,
                        LinkId::LOCAL,
                        HostRequest::Readmit(source),
                    ));
                }
            }
            if roster.outdated.is_empty() {
                continue;
            }
            let links = roster.outdated.split_off(roster.outdated.len().saturating_sub(SENT_AT_ONCE));
            let ranking = Ranking::new(cx.members, &app.uplink);
            for link in links.into_iter().filter(|link| roster.links.contains(link)) {
                if let Some(session) = self.sessions.get_mut(&link) {
                    terms.send(cx.now, session, app, cx.rules, &ranking, cx.out);
                }
            }
            if !roster.outdated.is_empty() {
                cx.out.request_upkeep();
            }
        }
    }
}

impl Terms {
    /// The round of a ballot, or 0 if the host has yet to say.
    pub fn round(&self, action: &str) -> u64 {
        self.rounds.get(action).copied().unwrap_or(0)
    }

    pub fn send(
        &self,
        now: Time,
        session: &mut Session,
        app: &ServedApp,
        rules: Rules,
        ranking: &Ranking<'_>,
        out: &mut Outbox,
    ) {
        let Some(group) = session.participant.as_ref().and_then(|participant| participant.group) else { return };
        let (uplink, period) = (&app.uplink, app.parent.period());
        let (spec, group) = (uplink.app().spec(), &uplink.app().groups()[usize::from(group)]);
        let in_force =
            |lifetime_ms| u32::try_from(period.stretched(millis(lifetime_ms)).as_millis()).unwrap_or(u32::MAX);
        let stretched = |mut action: ActionSpec| {
            action.ttl_ms = action.ttl_ms.map(in_force);
            action
        };
        let joined = Joined {
            app: spec.name.clone(),
            epoch: uplink.settings().epoch,
            group: group.name.clone(),
            period_ms: period.millis(),
            presence_ms: in_force(spec.presence_ms),
            actions: group.specs().into_iter().map(stretched).collect(),
            rounds: self.rounds.clone(),
            closed: self.switches.closed.clone(),
            featured: self.featured.clone(),
            servers: ranking.others(session.ip),
            links: rules.need(group.weights).min(2) as u8,
            live: uplink.is_live(),
            title: spec.title.clone(),
            groups: uplink
                .app()
                .looks()
                .filter(|look| spec.assign == Assign::Choose || look.name == group.name)
                .collect(),
        };
        session.reply(now, Reply::Joined(Box::new(joined)), out);
    }

    fn next(&self, ServedApp { uplink, parent, .. }: &ServedApp, members: &Members, featured: Option<String>) -> Self {
        let serving =
            members.all().filter(|(node, beacon)| *node != members.me() && beacon.serving.contains(&uplink.tag()));
        Self {
            version: uplink.settings().version(),
            live: uplink.is_live(),
            servers: serving.map(|(node, _)| node).collect(),
            period_ms: parent.period().millis(),
            rounds: uplink.table().map_or(&self.rounds, |table| &table.rounds).clone(),
            switches: uplink.switches().clone(),
            featured,
        }
    }
}
