//! The terms on which a source takes part, which it is sent as `joined` when it joins and whenever they change.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use sage_aggregation::{ActionSpec, Time};
use sage_qos::Rules;

use super::offers::Ranking;
use super::rollout::{Pace, Rollout};
use super::session::Session;
use super::{Context, Sessions};
use crate::air::Level;
use crate::app::Assign;
use crate::identity::{LinkId, NodeId};
use crate::machine::Outbox;
use crate::membership::Members;
use crate::serving::ServedApp;
use crate::source_protocol::{Joined, Reply};
use crate::wire::settings::Settings;
use crate::wire::table::PublishedControls;
use crate::{limits, millis};

/// What can change in the terms of a running app.
#[derive(Default, PartialEq)]
pub(super) struct Terms {
    version: (u64, u32),
    live: bool,
    servers: Vec<NodeId>,
    period_ms: u32,
    /// The level, if it is one that changes terms.
    level: Level,
    rounds: BTreeMap<String, u64>,
    controls: PublishedControls,
    /// The app that phones should show.
    featured: Option<String>,
}

impl Sessions {
    /// Notes which terms have changed, and starts to send them.
    pub fn update_terms(&mut self, cx: &mut Context<'_>) {
        let (featured, mut is_pacing) = (cx.apps.featured(), false);
        for app in cx.apps.iter_mut() {
            let Some(roster) = self.rosters.get_mut(app.host_link.app().name()) else { continue };
            let mut terms = roster.terms.next(app, cx.members, featured.clone());
            // Nobody moves on a full channel, so news of the servers can wait.
            if terms.level.is_congested() && roster.terms.level.is_congested() {
                terms.servers.clone_from(&roster.terms.servers);
            }
            let (mut before, terms) = (std::mem::replace(&mut roster.terms, terms), &roster.terms);
            // One more server is no news to sources that have been told of enough.
            if before.servers.len() >= limits::OFFERS
                && before.servers.iter().all(|old| terms.servers.binary_search(old).is_ok())
            {
                before.servers.clone_from(&terms.servers);
            }
            if before != *terms {
                let level = app.host_link.air().level;
                let is_returning =
                    terms.level < before.level || (terms.level == before.level && roster.rollout.is_returning());
                // A new epoch voids presses that sources are still repeating, so it cannot wait.
                let pace = if terms.version.0 != before.version.0 {
                    Pace::Calm
                } else if is_returning && terms.controls.scene != before.controls.scene {
                    roster.full_pace(cx.members)
                } else if is_returning {
                    Pace::Returning { load: roster.traffic.loads[level.index()].into() }
                } else if level.is_congested() {
                    roster.full_pace(cx.members)
                } else {
                    Pace::Calm
                };
                // Sources with the oldest terms go first, since they cost most. A spare link may close before its turn.
                let passed_over = BTreeSet::from_iter(roster.rollout.outdated().iter().copied());
                let urgency = |link: &LinkId| {
                    let session = &self.sessions[link];
                    let is_primary = session.participant.as_ref().is_some_and(|own| !own.join.spare);
                    (
                        is_primary || !level.is_congested(),
                        passed_over.contains(link),
                        is_primary,
                        Reverse(session.level),
                    )
                };
                let mut outdated = Vec::from_iter(roster.links.iter().copied());
                outdated.sort_by_cached_key(urgency);
                roster.rollout = Rollout::new(outdated, pace);
            }
            if !roster.rollout.is_done() {
                app.parent.keep_lifetimes(cx.now);
            }
            is_pacing |= !roster.rollout.is_done() || app.host_link.air().probe.is_some();
        }
        if is_pacing {
            self.start_pacing(cx.now);
        }
    }
}

impl Terms {
    /// The round of a ballot, or 0 if the host has yet to say.
    pub fn round(&self, action: &str) -> u64 {
        self.rounds.get(action).copied().unwrap_or(0)
    }

    /// Whether these terms are of an earlier edit in the same run of the host.
    pub fn is_before_edit(&self, settings: &Settings) -> bool {
        self.version.0 == settings.epoch && self.version < settings.version()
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
        let (host_link, period) = (&app.host_link, app.parent.period());
        let level = period.level();
        session.set_level(level);
        let cued = host_link.cue(group).is_some();
        let (spec, group) = (host_link.app().spec(), &host_link.app().groups()[usize::from(group)]);
        let in_force =
            |lifetime_ms| u32::try_from(period.stretched(millis(lifetime_ms)).as_millis()).unwrap_or(u32::MAX);
        let stretched = |mut action: ActionSpec| {
            action.ttl_ms = action.ttl_ms.map(in_force);
            action
        };
        // The host's last word may be a few milliseconds newer than these terms.
        let (controls, rounds) = (host_link.controls(), host_link.table().map_or(&self.rounds, |table| &table.rounds));
        let published = controls.scene.as_ref().filter(|scene| host_link.app().scene(&scene.name).is_some());
        let scene = host_link.scene().and_then(|name| host_link.app().scene(name));
        let joined = Joined {
            app: spec.name.clone(),
            epoch: host_link.settings().epoch,
            group: group.name.clone(),
            period_ms: period.millis(),
            presence_ms: in_force(spec.presence_ms),
            actions: host_link.app().current_specs(group, host_link.scene()).into_iter().map(stretched).collect(),
            rounds: rounds.clone(),
            closed: controls.closed.clone(),
            language: spec.language.clone(),
            scene: scene.map(|scene| scene.name.clone()),
            scene_since: published.map(|scene| scene.since),
            label: scene.and_then(|scene| scene.label.clone()),
            remaining_ms: published.and_then(|scene| scene.closes_at).map(|time| time.millis_since(now)),
            correct: published.and_then(|scene| scene.correct.clone()),
            leaderboard: scene.is_some_and(|scene| scene.leaderboard),
            nicknames: host_link.app().has_leaderboard(),
            featured: self.featured.clone(),
            cued,
            controller: ranking.controller_url(host_link, session.ip),
            servers: ranking.others(session.ip),
            links: if level.is_congested() { 1 } else { rules.need(group.weights).min(2) as u8 },
            silence_ms: level.silence().as_millis() as u32,
            congested: level.is_congested(),
            live: host_link.is_live(),
            title: spec.title.clone(),
            groups: host_link
                .app()
                .looks()
                .filter(|look| spec.assign == Assign::Choose || look.name == group.name)
                .collect(),
        };
        session.reply(now, Reply::Joined(Box::new(joined)), out);
        session.send_news(now, host_link, out);
    }

    fn next(
        &self,
        ServedApp { host_link, parent, .. }: &ServedApp,
        members: &Members,
        featured: Option<String>,
    ) -> Self {
        let serving =
            members.all().filter(|(node, beacon)| *node != members.me() && beacon.serving.contains(&host_link.tag()));
        Self {
            version: host_link.settings().version(),
            live: host_link.is_live(),
            servers: serving.map(|(node, _)| node).collect(),
            period_ms: parent.period().millis(),
            level: parent.period().level().for_terms(),
            rounds: host_link.table().map_or(&self.rounds, |table| &table.rounds).clone(),
            controls: host_link.controls().clone(),
            featured,
        }
    }
}
