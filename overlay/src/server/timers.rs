//! The order in which a server's roles get their turn by the clock.
//!
//! In its upkeep each role compares what is with what should be, rather than reacting to each event, so there is no
//! order of events that it can miss.

use std::time::Duration;

use sage_aggregation::Time;

use super::Server;
use crate::host::Host;
use crate::machine::{Machine, Output};
use crate::sessions::Sessions;
use crate::timeouts::{SWEEP_INTERVAL, UPKEEP_DELAY, UPKEEP_INTERVAL};
use crate::wire::Subscription;

pub(super) struct Timers {
    next_upkeep: Time,
    next_sweep: Time,
    pub is_resting: bool,
}

impl Timers {
    pub fn new(now: Time) -> Self {
        Self { next_upkeep: now, next_sweep: now, is_resting: false }
    }

    pub fn deadline(&self) -> Time {
        self.next_upkeep
    }

    /// How long the server has been kept from running, if it has missed an upkeep.
    pub fn stall(&self, now: Time) -> Option<Duration> {
        Some(now - self.next_upkeep).filter(|&late| late > UPKEEP_INTERVAL).map(|late| late + UPKEEP_INTERVAL)
    }

    pub fn upkeep_now(&mut self, now: Time) {
        self.next_upkeep = self.next_upkeep.min(now);
    }

    pub fn upkeep_soon(&mut self, now: Time) {
        self.next_upkeep = self.next_upkeep.min(now + UPKEEP_DELAY);
    }
}

impl Server {
    /// Ticks run from the leaves to the root, so that a lone host's own events make this tick's frame.
    pub(super) fn on_wake(&mut self, now: Time) {
        self.note_lag(now, now - self.deadline());
        self.apps.iter_mut().for_each(|app| app.parent.flush(now, now, &app.host_link, &mut self.out));
        self.deliver_local(now);
        self.apps.iter_mut().for_each(|app| app.report(now, &self.membership.links, &mut self.out));
        self.deliver_local(now);
        if now >= self.host.deadline() {
            self.with_host(now, |host, cx| host.iter_mut().for_each(|app| app.on_wake(now, cx.out)));
        }
        if now >= self.timers.next_upkeep {
            self.timers.next_upkeep = now + UPKEEP_INTERVAL;
            self.out.take_upkeep_request();
            self.upkeep(now);
            let rest_end = self.membership.rest_end().filter(|_| self.sessions.is_empty() && self.stop_by.is_none());
            self.timers.is_resting = rest_end.is_some();
            self.timers.next_upkeep = self.timers.next_upkeep.max(rest_end.unwrap_or(now));
        }
        if now >= self.sessions.deadline() {
            self.with_sessions(now, Sessions::send_paced);
        }
        self.stop_if_due(now);
    }

    fn upkeep(&mut self, now: Time) {
        self.with_sessions(now, Sessions::take_census);
        self.deliver_local(now);
        self.follow_expulsions(now);
        self.forwarded.expire(now, &mut self.out);
        let Self { membership, sessions, apps, host, out, .. } = self;
        membership.links.slack = sessions.slack(now);
        membership.members.is_sparing = membership.links.is_sparing();
        membership.follow_idleness(now, host.iter().any(|hosted| !hosted.is_dormant()));
        membership.expire_members(now, out);
        host.suspect_silent_members(now, membership, out);
        membership.pace_browsing(out);
        membership.catalog.maintain(now, &membership.members, &membership.links);
        let changes = apps.follow_catalog(now, membership, out);
        self.with_sessions(now, |sessions, cx| sessions.on_app_changes(cx, changes));

        let Self { membership, sessions, apps, host, out, .. } = self;
        host.republish(now, membership, out);
        apps.follow_load(now, membership, out);
        for app in apps.iter_mut() {
            let is_remote = app.host_link.settings().host != app.host_link.me();
            let as_standby = match host.get(app.id()).filter(|hosted| is_remote && !hosted.is_dormant()) {
                // A second host prints and records the active host's frames.
                Some(hosted) if hosted.is_own() => Subscription::Frames,
                Some(_) => Subscription::Results,
                None => Subscription::Nothing,
            };
            app.follow_links(now, membership, as_standby.max(sessions.subscription(app.id())), out);
        }
        // A server that is stopping takes nothing back.
        if self.stop_by.is_none() {
            self.with_host(now, Host::follow_roles);
        }
        self.membership.select_tasks(now, self.apps.tasks(), self.apps.is_cut_off());
        let unsafe_links = self.with_host(now, Host::upkeep);

        let Self { membership, sessions, apps, timers, out, .. } = self;
        membership.announce(now, apps.serving(), apps.folding(), out);
        let is_sweep = now >= timers.next_sweep;
        if is_sweep {
            timers.next_sweep = now + SWEEP_INTERVAL;
            apps.iter_mut().for_each(|app| app.sweep(now));
            sessions.sweep(now);
        }

        let mut expired = membership.maintain_links(now, apps.needed_links(), out);
        expired.extend(unsafe_links);
        expired.extend(sessions.keep_alive(now, out));
        for link in expired {
            self.on_closed(now, link);
            self.out.push(Output::Close(link));
        }
        self.with_sessions(now, |sessions, cx| {
            sessions.update_terms(cx);
            sessions.follow_hosts(cx);
            sessions.release_throttled_joins(cx);
            if is_sweep {
                sessions.check_patterns(cx);
            }
        });
    }
}
