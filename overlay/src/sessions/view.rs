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
use super::terms::at_pace;
use super::{Context, Roster, Sessions, presence};
use crate::identity::LinkId;
use crate::machine::Outbox;
use crate::membership::Members;
use crate::serving::ServedApp;
use crate::source_protocol::{EchoReply, Joined, Reply};
use crate::timeouts::{CROWDED_TERMS_TIME, PACE_INTERVAL};

/// Messages a second from one server on a calm channel. More would hold up a tick.
const CALM_BUDGET: f64 = 12_800.0;
/// Messages a second to the whole room on a full channel, of each part but the terms.
const CROWDED_RATE: f64 = 150.0;
/// Messages a second from a server, however small its share of the room.
const LEAST_BUDGET: f64 = 10.0;
/// A link whose delay is this long is sent no results at all.
const JAM_MS: u32 = 250;
/// The parts that share a packet with terms, on a full channel.
const COMPANIONS: [Part; 3] = [Part::Ballots, Part::Standing, Part::Cue];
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
        self.send_stale(cx, Part::Result);
        self.pacer.schedule(cx.now + PACE_INTERVAL);
    }

    /// Sends the terms that answer joins, without waiting for the pacer's next run.
    pub(super) fn send_first_terms(&mut self, cx: &mut Context<'_>) {
        self.send_stale(cx, Part::FirstTerms);
        self.pacer.schedule(self.pacer.deadline());
    }

    /// Answers a message that asks for an echo. A slowed link gets its result in the same packet.
    pub(super) fn echo(&mut self, cx: &mut Context<'_>, link: LinkId, echo: EchoReply) {
        let Some(session) = self.sessions.get_mut(&link) else { return };
        session.reply(cx.now, Reply::Echo(echo), cx.out);
        let Some(participant) = session.participant.as_ref().filter(|_| session.gets_results_with_echoes()) else {
            return;
        };
        let Some(roster) = self.rosters.get(&participant.app) else { return };
        // A result is read against the terms, so it must not overtake them.
        if session.pace.current().queue_ms < JAM_MS
            && !self.pacer.has_stale_terms(link)
            && let Some(result) = roster.result_for(session)
        {
            session.reply(cx.now, result, cx.out);
        }
    }

    fn send_stale(&mut self, cx: &mut Context<'_>, last: Part) {
        self.pacer.refill(cx.now, &self.rates(cx));
        let mut views = BTreeMap::new();
        while let Some((part, link)) = self.pacer.next(last) {
            let Some(session) = self.sessions.get_mut(&link) else { continue };
            let Some(participant) = &session.participant else { continue };
            let Some(roster) = self.rosters.get(&participant.app) else { continue };
            let Some(app) = cx.apps.get(participant.app) else { continue };
            let view =
                views.entry(participant.app).or_insert_with(|| AppView::new(cx.now, cx.rules, app, roster, cx.members));
            let Some(mut reply) = view.derive(part, session, &mut self.pacer) else { continue };
            if let Reply::Joined(terms) = &mut reply {
                terms.congested |= self.is_crowded && session.pace.is_own();
            }
            session.reply(cx.now, reply, cx.out);
            self.pacer.charge(part);
            if part <= Part::SpareTerms && self.is_crowded {
                view.send_companions(session, &mut self.pacer, cx.out);
            }
        }
    }

    fn rates(&self, cx: &Context<'_>) -> Rates {
        let share = share_of_room(cx.members);
        let rosters = || self.rosters.values();
        let cue_links = rosters().map(|roster| roster.primary_links.len() as f64).sum::<f64>();
        let results = |roster: &Roster| {
            let readers =
                if self.is_crowded { roster.census.result_readers as usize } else { roster.result_links.len() };
            readers.max(1) as f64 * roster.results.rate_for_each()
        };
        let calm = Rates {
            budget: CALM_BUDGET,
            holdings: CALM_BUDGET,
            cues: (ROOM_CUE_RATE * share).min(SOURCE_CUE_RATE * cue_links),
            cue_burst: CUE_BURST * cue_links,
            results: rosters().filter(|roster| !roster.result_links.is_empty()).map(results).sum(),
        };
        if !self.is_crowded {
            return calm;
        }
        let links = f64::from(cx.members.own().clients);
        let each_part = (CROWDED_RATE * share).max(LEAST_BUDGET);
        Rates {
            budget: (links / CROWDED_TERMS_TIME.as_secs_f64()).clamp(each_part, CALM_BUDGET),
            holdings: each_part,
            cues: calm.cues.min(each_part),
            cue_burst: each_part * PACE_INTERVAL.as_secs_f64(),
            ..calm
        }
    }
}

impl Roster {
    fn result_for(&self, session: &mut Session) -> Option<Reply> {
        let participant = session.participant.as_mut().filter(|participant| participant.join.results)?;
        self.results.take(participant.group?, &mut participant.result)
    }
}

impl<'a> AppView<'a> {
    fn new(now: Time, rules: Rules, app: &'a ServedApp, roster: &'a Roster, members: &'a Members) -> Self {
        Self { now, rules, app, roster, members, ranking: None, group_terms: BTreeMap::new(), scene_ballots: None }
    }

    /// Sends the stale parts that can share a packet with the message that has just been sent.
    fn send_companions(&mut self, session: &mut Session, pacer: &mut Pacer, out: &mut Outbox) {
        for part in COMPANIONS {
            if pacer.take(part, session.link)
                && let Some(reply) = self.derive(part, session, pacer)
            {
                session.reply(self.now, reply, out);
            }
        }
    }

    /// The message that brings `part` of a session's view up to date, if it is not. A source with no group has no view.
    fn derive(&mut self, part: Part, session: &mut Session, pacer: &mut Pacer) -> Option<Reply> {
        let host_link = &self.app.host_link;
        let participant = session.participant.as_mut()?;
        let group = participant.group?;
        match part {
            Part::FirstTerms | Part::Terms | Part::SpareTerms => {
                if let Some(held) = participant.held.as_mut().filter(|_| participant.join.scenes) {
                    held.enter_scene(self.scene_ballots.get_or_insert_with(|| SceneBallots::new(host_link)));
                }
                participant.mark_holding(self.now, session.link, pacer);
                let ranking = self.ranking.get_or_insert_with(|| Ranking::new(self.members, host_link));
                let group_terms = self.group_terms.entry(group);
                let terms = group_terms.or_insert_with(|| self.roster.terms.of(self.now, self.app, group, self.rules));
                let terms = Joined {
                    controller: ranking.controller_url(host_link, session.ip),
                    servers: ranking.others(self.app, &participant.join, session.ip),
                    id_keepers: ranking.id_keepers(host_link, session.ip),
                    spare: participant.join.spare,
                    ..terms.clone()
                };
                Some(Reply::Joined(Box::new(at_pace(terms, session.pace.take_for_terms(host_link.app())))))
            }
            Part::Ballots => {
                let scene = self.scene_ballots.get_or_insert_with(|| SceneBallots::new(host_link));
                participant.held.as_mut()?.take_ballots(participant.join.scenes.then_some(&*scene))
            }
            Part::Standing => participant.held.as_mut()?.take_standing(),
            Part::Cue => session.take_cue(host_link),
            Part::Result => {
                let is_awake = self.now - session.heard < presence(self.app).max(session.pace.current().hold());
                if is_awake && session.takes_paced_result(self.now) { self.roster.result_for(session) } else { None }
            }
        }
    }
}

/// This server's part of the source links to all servers.
fn share_of_room(members: &Members) -> f64 {
    let all: u64 = members.all().map(|(_, beacon)| u64::from(beacon.clients)).sum();
    f64::from(members.own().clients) / all.max(1) as f64
}
