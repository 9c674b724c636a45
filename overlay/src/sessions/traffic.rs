//! What a server's sources cost the channel: the report to the host, and the rate of a probe.

use std::time::Duration;

use sage_aggregation::{Time, renewal_interval};

use super::pacer::Part;
use super::results::SHORTEST_PAUSE;
use super::session::SessionMap;
use super::{Context, Roster, Sessions, presence};
use crate::air::{AirReport, LONGEST_PROBE, Level, Loads, QUEUE_DELAY, probe_gain};
use crate::identity::LinkId;
use crate::millis;
use crate::serving::ServedApp;
use crate::serving::host_link::HostLink;
use crate::serving::parent::GroupMember;
use crate::timeouts::{AIR_REPORT_INTERVAL, SPARE_QUIET, URGENT_AIR_REPORT_INTERVAL};
use crate::wire::Message;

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
    last_report: AirReport,
    reported_at: Time,
    delay_before_probe: Duration,
}

/// What one source does at one level.
struct Usage {
    links: f64,
    /// The renewals a second on each link.
    renewals: f64,
    /// The most changes a second that the period allows.
    most_changes: f64,
}

impl Sessions {
    /// Tells each app's host about the channel. While that is calm, there is nothing to tell.
    pub fn report_air(&mut self, cx: &mut Context<'_>) {
        self.meter.close_window(cx.now, cx.apps.host_links().any(|link| link.air().probe.is_some()));
        let delay = self.meter.delay();
        for app in cx.apps.iter() {
            let Some(roster) = self.rosters.get_mut(app.host_link.app().name()) else { continue };
            let air = app.host_link.air();
            if air.probe.is_none() {
                roster.traffic.delay_before_probe = delay;
                if air.level > Level::CALM && cx.now - roster.traffic.estimated_at >= AIR_REPORT_INTERVAL {
                    roster.estimate(cx, app, &mut self.sessions);
                }
            }
            let Some(link) = app.host_link.link() else { continue };
            let lacks_level = |link: &LinkId| {
                roster.links.contains(link) && self.sessions[link].level.for_terms() != air.level.for_terms()
            };
            let sending_terms = self.pacer.outdated_terms().any(lacks_level);
            let traffic = &mut roster.traffic;
            let is_notable = delay.max(millis(traffic.last_report.delay_ms)) >= QUEUE_DELAY / 2;
            let interval = if link == LinkId::LOCAL {
                Duration::ZERO
            } else if is_notable || sending_terms != traffic.last_report.sending_terms {
                URGENT_AIR_REPORT_INTERVAL
            } else if air.level > Level::CALM {
                AIR_REPORT_INTERVAL
            } else {
                continue;
            };
            if cx.now - traffic.reported_at >= interval {
                let delay_ms = delay.as_millis() as u32;
                let window_ms = self.meter.window_length().as_millis() as u32;
                traffic.last_report = AirReport { delay_ms, window_ms, sending_terms, loads: traffic.loads };
                traffic.reported_at = cx.now;
                cx.out.send(link, Message::Air(app.host_link.tag(), traffic.last_report.clone()));
            }
        }
    }

    /// While an app's probe is under way, each of its links is due a heartbeat.
    pub(super) fn mark_probes(&mut self, cx: &Context<'_>) {
        self.pacer.clear(Part::Probe);
        for host_link in cx.apps.host_links() {
            if let Some(roster) = self.rosters.get(host_link.app().name())
                && roster.traffic.probe_rate(cx.now, host_link, self.meter.delay()).is_some()
            {
                self.pacer.mark(cx.now, Part::Probe, roster.links.iter().copied());
            }
        }
    }
}

impl Traffic {
    /// The heartbeats a second of the probe that is under way, if one is.
    pub fn probe_rate(&self, now: Time, host_link: &HostLink, delay: Duration) -> Option<f64> {
        let air = host_link.air();
        let elapsed = now - host_link.schedule()?.offset.to_local(air.probe?);
        // The host's order to stop may itself be in the queue.
        let is_running = elapsed < LONGEST_PROBE && delay < self.delay_before_probe + PROBE_LIMIT;
        is_running.then(|| f64::from(self.loads[air.level.index()]) * (probe_gain(elapsed) - 1.0))
    }
}

impl Roster {
    /// Works out the messages of each level, from what each source holds and how much it has been sending.
    fn estimate(&mut self, cx: &Context<'_>, app: &ServedApp, sessions: &mut SessionMap) {
        let host_link = &app.host_link;
        let spec = host_link.app().spec();
        let current = host_link.air().level;
        let servers = cx.members.all().filter(|(_, beacon)| beacon.serving.contains(&host_link.tag())).count().max(1);
        let elapsed = cx.now - self.traffic.estimated_at;
        self.traffic.estimated_at = cx.now;
        let mut loads = [0.0; Level::COUNT];
        for link in &self.links {
            let Some(session) = sessions.get_mut(link) else { continue };
            let rate = session.update_rate(elapsed, 2 * AIR_REPORT_INTERVAL);
            // A source is counted once, by the server that it depends on.
            let Some(own) = session.participant.as_ref().filter(|own| !own.join.spare) else { continue };
            let Some(group) = own.group.filter(|_| cx.now - session.heard < presence(app)) else { continue };
            let ttl = app.parent.shortest_ttl(cx.now, host_link, GroupMember { group, source: own.source });
            let copies = cx.rules.need(host_link.app().groups()[usize::from(group)].weights);
            let usage_at = |level: Level| {
                let links = if level.is_congested() { 1 } else { servers.min(copies.min(2) as usize) };
                let period_ms = level.period_ms(spec.period_ms, spec.adapt.max);
                let stretched = |usual: Duration| (usual * period_ms / spec.period_ms).max(level.lifetime());
                let renewal = match ttl {
                    Some(ttl) => renewal_interval(stretched(ttl), millis(period_ms), links > 1),
                    None => stretched(millis(spec.presence_ms)) / 3,
                };
                let most_changes = 1000.0 / f64::from(period_ms);
                Usage { links: links as f64, renewals: 1.0 / renewal.as_secs_f64(), most_changes }
            };
            let usage = usage_at(current);
            let is_held_back = current > Level::SPARSEST && rate >= 0.9 * usage.most_changes;
            for (level, load) in Level::all().zip(&mut loads) {
                let Usage { links, renewals, most_changes } = usage_at(level);
                let changes = if is_held_back { most_changes } else { (rate - usage.renewals).max(0.0) };
                let most = most_changes.max(renewals).max(if level > current { 0.0 } else { rate });
                let sent = (changes + renewals).min(most);
                let heartbeats = session.heartbeat(level).map_or(0.0, |interval| 1.0 / interval.as_secs_f64());
                *load += links * sent + heartbeats * (1.0 + (links - 1.0) / f64::from(SPARE_QUIET));
            }
        }
        let readers = self.result_links.len() as f64;
        for (level, load) in Level::all().zip(loads) {
            let results = (readers / SHORTEST_PAUSE.as_secs_f64()).min(readers * self.results.rate_for_each(level));
            let peers = if level == Level::CALM { servers - 1 } else { (servers - 1).min(1) };
            let total = load + RESULT_WEIGHT * results + SERVER_MESSAGES * peers as f64;
            self.traffic.loads[level.index()] = total as f32;
        }
    }
}
