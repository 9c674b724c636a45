//! A source's view: its terms, ballots, standing, cue and result.
//!
//! Whatever changes the state only marks parts as stale in the pacer. Each part is derived from the state when its
//! turn comes, and is sent if it is news to the source.

use std::collections::BTreeMap;

use sage_aggregation::Time;
use sage_qos::Rules;

use super::holdings::SceneBallots;
use super::offers::Ranking;
use super::pacer::{Pacer, Part, Rates};
use super::session::Session;
use super::{Context, Roster, Sessions, presence};
use crate::air::JAM_DELAY;
use crate::membership::Members;
use crate::serving::ServedApp;
use crate::source_protocol::{Joined, Reply};
use crate::timeouts::PACE_INTERVAL;

/// Messages a second from one server on a calm channel. More would hold up a tick.
const CALM_BUDGET: f64 = 12_800.0;
/// Messages a second to the whole room on a full channel.
pub(super) const FULL_BUDGET: f64 = 150.0;
/// The room's budget in a jam. Terms that save packets pay for themselves within a second, and there is nothing to lose.
const JAM_BUDGET: f64 = 400.0;
/// Messages a second from a server, however small its share of the room.
pub(super) const LEAST_BUDGET: f64 = 10.0;
/// Cues a second to the whole room, in the long run. A game may send one with every frame.
const ROOM_CUE_RATE: f64 = 1000.0;
const SOURCE_CUE_RATE: f64 = 20.0;
/// The cues in a row that each source gets at once, after a pause.
const CUE_BURST: f64 = 4.0;

/// The state from which the views of one app's sources are derived, and what they share during one run of the pacer.
struct AppView<'a> {
    now: Time,
    rules: Rules,
    app: &'a ServedApp,
    roster: &'a Roster,
    members: &'a Members,
    ranking: Option<Ranking<'a>>,
    group_terms: BTreeMap<u8, Joined>,
    scene_ballots: Option<SceneBallots<'a>>,
}

impl Sessions {
    /// Sends as many stale parts as the budget allows.
    pub fn send_paced(&mut self, cx: &mut Context<'_>) {
        self.mark_probes(cx);
        self.send_stale(cx, Part::Probe);
        self.pacer.schedule(cx.now + PACE_INTERVAL);
    }

    /// Sends the terms that answer joins, without waiting for the pacer's next run.
    pub(super) fn send_first_terms(&mut self, cx: &mut Context<'_>) {
        self.send_stale(cx, Part::FirstTerms);
        self.pacer.schedule(self.pacer.deadline());
    }

    fn send_stale(&mut self, cx: &mut Context<'_>, last: Part) {
        self.pacer.refill(cx.now, &self.rates(cx));
        let mut views = BTreeMap::new();
        while let Some((part, link)) = self.pacer.next(last) {
            let Some(session) = self.sessions.get_mut(&link) else { continue };
            let Some(participant) = &session.participant else { continue };
            let Some((name, roster)) = self.rosters.get_key_value(&participant.app) else { continue };
            let Some(app) = cx.apps.named(name) else { continue };
            let view = views.entry(name).or_insert_with(|| AppView {
                now: cx.now,
                rules: cx.rules,
                app,
                roster,
                members: cx.members,
                ranking: None,
                group_terms: BTreeMap::new(),
                scene_ballots: None,
            });
            if let Some(reply) = view.derive(part, session, &mut self.pacer) {
                session.reply(cx.now, reply, cx.out);
                self.pacer.charge(part);
            }
        }
    }

    fn rates(&self, cx: &Context<'_>) -> Rates {
        let mut rates = Rates::default();
        let mut cue_links = 0.0;
        for app in cx.apps.iter() {
            let Some(roster) = self.rosters.get(app.host_link.app().name()) else { continue };
            let level = app.host_link.air().level;
            rates.is_congested |= level.is_congested() && !roster.links.is_empty();
            rates.return_terms += roster.return_rate.unwrap_or(0.0);
            rates.results += roster.result_links.len() as f64 * roster.results.rate_for_each(level);
            rates.probe += roster.traffic.probe_rate(cx.now, &app.host_link, self.meter.delay()).unwrap_or(0.0);
            cue_links += roster.primary_links.len() as f64;
        }
        let share = share_of_room(cx.members);
        let room_budget = if self.meter.delay() >= JAM_DELAY { JAM_BUDGET } else { FULL_BUDGET };
        rates.budget = if rates.is_congested { (room_budget * share).max(LEAST_BUDGET) } else { CALM_BUDGET };
        rates.cues = (ROOM_CUE_RATE * share).min(SOURCE_CUE_RATE * cue_links);
        rates.cue_burst = CUE_BURST * cue_links;
        rates
    }
}

impl AppView<'_> {
    /// The message that brings `part` of a session's view up to date, if it is not. A source with no group has no view.
    fn derive(&mut self, part: Part, session: &mut Session, pacer: &mut Pacer) -> Option<Reply> {
        let host_link = &self.app.host_link;
        let participant = session.participant.as_mut()?;
        let group = participant.group?;
        match part {
            Part::FirstTerms | Part::Terms | Part::SpareTerms | Part::ReturnTerms => {
                if let Some(held) = participant.held.as_mut().filter(|_| participant.join.scenes) {
                    held.enter_scene(self.scene_ballots.get_or_insert_with(|| SceneBallots::new(host_link)));
                }
                participant.mark_holding(self.now, session.link, pacer);
                session.set_level(self.app.parent.period().level());
                let ranking = self.ranking.get_or_insert_with(|| Ranking::new(self.members, host_link));
                let group_terms = self.group_terms.entry(group);
                let terms = group_terms.or_insert_with(|| self.roster.terms.of(self.now, self.app, group, self.rules));
                Some(Reply::Joined(Box::new(Joined {
                    controller: ranking.controller_url(host_link, session.ip),
                    servers: ranking.others(session.ip),
                    ..terms.clone()
                })))
            }
            Part::Ballots => {
                let scene = self.scene_ballots.get_or_insert_with(|| SceneBallots::new(host_link));
                participant.held.as_mut()?.take_ballots(participant.join.scenes.then_some(&*scene))
            }
            Part::Standing => participant.held.as_mut()?.take_standing(),
            Part::Cue => session.take_cue(host_link),
            Part::Result if self.now - session.heard >= presence(self.app) => None,
            Part::Result => self.roster.results.take(group, &mut participant.result),
            Part::Probe => session.takes_probes(self.now).then_some(Reply::Here),
        }
    }
}

/// This server's part of the source links to all servers.
pub(super) fn share_of_room(members: &Members) -> f64 {
    let all: u64 = members.all().map(|(_, beacon)| u64::from(beacon.clients)).sum();
    f64::from(members.own().clients) / all.max(1) as f64
}
