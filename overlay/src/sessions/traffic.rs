//! What a server's sources cost the channel: the report to the host, and the heartbeats of a probe.

use std::time::Duration;

use sage_aggregation::{Keyed, Time, renewal_interval};

use super::results::SHORTEST_PAUSE;
use super::session::Session;
use super::{Context, Roster, Sessions};
use crate::air::{AirReport, LONGEST_PROBE, Level, Loads, QUEUE_DELAY, probe_gain};
use crate::identity::LinkId;
use crate::machine::Outbox;
use crate::millis;
use crate::serving::ServedApp;
use crate::serving::parent::GroupMember;
use crate::source_protocol::Reply;
use crate::timeouts::SPARE_QUIET;
use crate::wire::Message;

const ESTIMATE_INTERVAL: Duration = Duration::from_secs(1);
/// A server stops probing by itself once it has added this much to the queue.
const PROBE_LIMIT: Duration = Duration::from_millis(100);
/// A result is larger than other messages, and a channel charges a little for that.
const RESULT_WEIGHT: f64 = 1.25;
/// Messages a second to each other server while it folds, and otherwise to the host.
const SERVER_MESSAGES: f64 = 18.0;

#[derive(Default)]
pub(super) struct Traffic {
    pub loads: Loads,
    estimated_at: Time,
    /// The last report, and when it was sent.
    reported: (AirReport, Time),
    /// The queue before the probe.
    delay_before: Duration,
    /// The probe's heartbeats that are due, and the link that had the last.
    probe_debt: f64,
    probe_cursor: Option<LinkId>,
}

impl Sessions {
    /// Tells each app's host about the channel. While that is calm, there is nothing to tell.
    pub fn report_air(&mut self, cx: &mut Context<'_>) {
        self.meter.close_window(cx.now, cx.apps.host_links().any(|link| link.air().probe.is_some()));
        let (now, delay) = (cx.now, self.meter.delay());
        let window_ms = self.meter.window_length().as_millis() as u32;
        for app in cx.apps.iter() {
            let Some(roster) = self.rosters.get_mut(app.host_link.app().name()) else { continue };
            let (air, traffic) = (app.host_link.air(), &roster.traffic);
            if air.level > Level::CALM && air.probe.is_none() && now - traffic.estimated_at >= ESTIMATE_INTERVAL {
                let servers =
                    cx.members.all().filter(|(_, beacon)| beacon.serving.contains(&app.host_link.tag())).count();
                let need = |group: u8| cx.rules.need(app.host_link.app().groups()[usize::from(group)].weights);
                roster.estimate(now, app, servers.max(1), need, &mut self.sessions);
            }
            if air.probe.is_none() {
                roster.traffic.delay_before = delay;
            }
            let lacks_level =
                |link| self.sessions.get(link).is_some_and(|own| own.level.for_terms() != air.level.for_terms());
            let sending_terms = roster.rollout.outdated().iter().any(lacks_level);
            let Traffic { loads, reported: (last, at), .. } = &mut roster.traffic;
            let delay_ms = delay.as_millis() as u32;
            let is_notable = delay.max(millis(last.delay_ms)) >= QUEUE_DELAY / 2;
            let interval = match () {
                () if app.host_link.link() == Some(LinkId::LOCAL) => Duration::ZERO,
                () if is_notable || sending_terms != last.sending_terms => Duration::from_millis(190),
                () if air.level > Level::CALM => ESTIMATE_INTERVAL,
                () => continue,
            };
            if let Some(link) = app.host_link.link().filter(|_| now - *at >= interval) {
                (*last, *at) = (AirReport { delay_ms, window_ms, sending_terms, loads: *loads }, now);
                cx.out.send(link, Message::Air(app.host_link.tag(), last.clone()));
            }
        }
    }
}

impl Roster {
    /// Works out the messages of each level, from what each source holds and how much it has been sending.
    fn estimate(
        &mut self,
        now: Time,
        ServedApp { host_link, parent, .. }: &ServedApp,
        servers: usize,
        copies: impl Fn(u8) -> u32,
        sessions: &mut Keyed<LinkId, Session>,
    ) {
        let (spec, current) = (host_link.app().spec(), host_link.air().level);
        let elapsed = now - std::mem::replace(&mut self.traffic.estimated_at, now);
        let presence = parent.period().stretched(millis(spec.presence_ms));
        let mut loads = [0.0; Level::COUNT];
        for link in &self.links {
            let Some(session) = sessions.get_mut(link) else { continue };
            let rate = session.update_rate(elapsed, 2 * ESTIMATE_INTERVAL);
            // A source is counted once, by the server that it depends on.
            let Some(own) = session.participant.as_ref().filter(|own| !own.join.spare) else { continue };
            let Some(group) = own.group.filter(|_| now - session.heard < presence) else { continue };
            let ttl = parent.shortest_ttl(now, host_link, GroupMember { group, source: own.source });
            // The links that the source keeps, the renewals that it sends on each, and the most changes that it may send.
            let pace = |level: Level| {
                let links = if level.is_congested() { 1 } else { servers.min(copies(group).min(2) as usize) };
                let period_ms = level.period_ms(spec.period_ms, spec.adapt.max);
                let stretched = |usual: Duration| (usual * period_ms / spec.period_ms).max(level.lifetime());
                let renewal = match ttl {
                    Some(ttl) => renewal_interval(stretched(ttl), millis(period_ms), links > 1),
                    None => stretched(millis(spec.presence_ms)) / 3,
                };
                (links as f64, 1.0 / renewal.as_secs_f64(), 1000.0 / f64::from(period_ms))
            };
            let (_, renewals_now, most_now) = pace(current);
            let is_held_back = current > Level::SPARSEST && rate >= 0.9 * most_now;
            for (level, load) in Level::all().zip(&mut loads) {
                let (links, renewals, most) = pace(level);
                let changes = if is_held_back { most } else { (rate - renewals_now).max(0.0) };
                let sent = (changes + renewals).min(most.max(renewals).max(if level > current { 0.0 } else { rate }));
                let heartbeats = session.heartbeat(level).map_or(0.0, |interval| 1.0 / interval.as_secs_f64());
                *load += links * sent + heartbeats * (1.0 + (links - 1.0) / f64::from(SPARE_QUIET));
            }
        }
        let readers = self.result_links.len() as f64;
        self.traffic.loads = std::array::from_fn(|index| {
            let level = Level::from(index as u8);
            let results = (readers / SHORTEST_PAUSE.as_secs_f64()).min(readers * self.results.rate_for_each(level));
            let peers = if level == Level::CALM { servers - 1 } else { (servers - 1).min(1) };
            (loads[index] + RESULT_WEIGHT * results + SERVER_MESSAGES * peers as f64) as f32
        });
    }

    /// Sends a probe's heartbeats for the last `elapsed`, and says whether one is under way.
    pub(super) fn send_probe(
        &mut self,
        (now, elapsed): (Time, Duration),
        app: &ServedApp,
        delay: Duration,
        sessions: &mut Keyed<LinkId, Session>,
        out: &mut Outbox,
    ) -> bool {
        let (air, Traffic { loads, delay_before, probe_debt, probe_cursor, .. }) =
            (app.host_link.air(), &mut self.traffic);
        let start = air.probe.zip(app.host_link.schedule()).map(|(start, schedule)| schedule.offset.to_local(start));
        // The host's order to stop may itself be in the queue.
        let Some(start) = start.filter(|&start| now - start < LONGEST_PROBE && delay < *delay_before + PROBE_LIMIT)
        else {
            return false;
        };
        *probe_debt += f64::from(loads[air.level.index()]) * (probe_gain(now - start) - 1.0) * elapsed.as_secs_f64();
        let after = probe_cursor.map(|cursor| self.links.range(cursor..).skip(1));
        for &link in after.into_iter().flatten().chain(&self.links).take(self.links.len()) {
            if *probe_debt < 1.0 {
                return true;
            } else if let Some(session) = sessions.get_mut(&link).filter(|session| session.takes_probes(now)) {
                session.reply(now, Reply::Here, out);
                (*probe_debt, *probe_cursor) = (*probe_debt - 1.0, Some(link));
            }
        }
        *probe_debt = 0.0;
        true
    }
}
