//! Counts the links that a full channel affects, for the host and for this server's own time-outs.

use std::time::Duration;

use sage_aggregation::Time;

use super::pacer::Part;
use super::{Context, Sessions, presence};
use crate::air::{Census, Room};
use crate::identity::{AppId, LinkId};
use crate::millis;
use crate::timeouts::{CENSUS_INTERVAL, CENSUS_REPORT_INTERVAL, JAM_SLACK};
use crate::wire::Message;

/// The delay of fewer links than this says nothing of the channel.
const FEWEST_LINKS: usize = 8;
/// A delay of most links that no passing burst explains.
const JAM_DELAY: Duration = Duration::from_millis(375);
/// A jam is over when half of the links have spoken so lately, or when it has not been seen for `JAM_MEMORY`.
const LATELY: Duration = Duration::from_secs(2);
const JAM_MEMORY: Duration = Duration::from_secs(30);

/// One app's last census at this server.
#[derive(Default)]
pub(super) struct LocalCensus {
    room: Room,
    /// The links that want results, and that are sent them without asking.
    pub result_readers: u32,
    /// The census that the host was last sent, and when.
    reported: Census,
    reported_at: Time,
}

impl Sessions {
    /// Takes the census if it is due, and tells each app's host. While no link is congested there is nothing to tell.
    pub fn take_census(&mut self, cx: &mut Context<'_>) {
        if cx.now - self.counted_at < CENSUS_INTERVAL {
            return;
        }
        self.counted_at = cx.now;
        let lag = self.lag(cx.now);
        let mut seen_delays = Vec::new();
        let mut links = 0;
        let mut lately_heard = 0;
        let mut told_delays = Vec::new();
        for app in cx.apps.iter() {
            let Some(roster) = self.rosters.get_mut(&app.id()) else { continue };
            let local = &mut roster.census;
            let mut census = Census::default();
            let mut people = 0;
            local.result_readers = 0;
            let presence = presence(app);
            // A person counts once, however many tabs they have, and is as slow as the slowest.
            let mut last_counted = None;
            let mut last_affected = None;
            let mut last_timed = None;
            for &(source, link) in &roster.by_source {
                let Some(session) = self.sessions.get_mut(&link) else { continue };
                let Some(participant) = &session.participant else { continue };
                if session.pace.needs_terms(cx.now) && app.host_link.app().adapts() {
                    self.pacer.mark(cx.now, Part::Terms, [link]);
                }
                let pace = session.pace.latest();
                local.result_readers += u32::from(participant.join.results && !session.gets_results_with_echoes());
                // TCP may deliver what a source said during a partition long after that has healed.
                let age = cx.now - session.heard + millis(session.pace.held_up_ms);
                let is_present = !participant.join.spare && age < presence.max(pace.hold());
                if is_present && last_counted.replace(source) != Some(source) {
                    people += 1;
                    told_delays.push(millis(pace.queue_ms) / 2);
                }
                if is_present && pace.is_congested() {
                    let affected = u32::from(last_affected.replace(source) != Some(source));
                    census.merge(Census { affected, hold_ms: pace.hold_ms, period_ms: pace.period_ms });
                }
                links += 1;
                lately_heard += usize::from(cx.now - session.heard < LATELY);
                // This shows a jam a second or two before any source can tell of it.
                if cx.now - session.heard < 2 * CENSUS_INTERVAL && last_timed.replace(source) != Some(source) {
                    seen_delays.push(millis(session.pace.held_up_ms).saturating_sub(lag));
                }
            }
            if !app.host_link.app().adapts() {
                census = Census { affected: census.affected, ..Census::default() };
            }
            census.period_ms = census.period_ms.min(app.host_link.app().longest_period_ms());
            local.room.update(census, people);
            let has_news = census.affected > 0 || local.reported.affected > 0;
            if let Some(link) = app.host_link.link().filter(|_| has_news)
                && (link == LinkId::LOCAL || cx.now - local.reported_at >= CENSUS_REPORT_INTERVAL)
            {
                cx.out.send(link, Message::Census(app.host_link.tag(), census));
                local.reported = census;
                local.reported_at = cx.now;
            }
        }
        let seen_delay = median(&mut seen_delays);
        self.queue = seen_delay.max(median(&mut told_delays));
        // Little gets through a jam, so the lack of further delays does not show that it is over.
        if seen_delay >= JAM_DELAY {
            self.jammed_at = Some(cx.now);
        } else if 2 * lately_heard >= links {
            self.jammed_at = None;
        }
        self.jammed_at.take_if(|at| cx.now - *at >= JAM_MEMORY);
        self.distance = cx.apps.host_links().map(|host_link| host_link.distance).max().unwrap_or_default();
        self.peak_queue.note(cx.now, self.queue);
        let mut adapting = cx.apps.iter().filter(|app| app.host_link.app().adapts());
        self.is_crowded = adapting
            .any(|app| self.jammed_at.is_some() || app.host_link.is_channel_full() || self.room(app.id()).is_full);
    }

    /// The last census of an app at this server.
    pub fn room(&self, app: AppId) -> Room {
        self.rosters.get(&app).map(|roster| roster.census.room).unwrap_or_default()
    }

    /// How long the messages of most sources are queueing on their way here.
    pub fn queue_delay(&self) -> Duration {
        self.queue
    }

    /// What the channel adds to this server's time-outs on other servers.
    pub fn slack(&self, now: Time) -> Duration {
        let for_jam = if self.jammed_at.is_some() { JAM_SLACK } else { Duration::ZERO };
        crate::air::slack(self.peak_queue.get(now), self.is_crowded) + for_jam
    }
}

fn median(delays: &mut [Duration]) -> Duration {
    if delays.len() < FEWEST_LINKS { Duration::ZERO } else { *delays.select_nth_unstable(delays.len() / 2).1 }
}
