//! The orders that concern the whole server, and its end.

use sage_aggregation::{Datum, Time};

use super::Server;
use crate::host::{HostedApp, Requester};
use crate::machine::Output;
use crate::serving::host_link::HostLink;
use crate::show::{Command, Order};
use crate::timeouts::HANDOVER_TIME;

impl Server {
    pub(super) fn on_command(&mut self, now: Time, request: u64, command: &Command) {
        // A notice about a lost server is this device's own, and in no show.
        let id = command.value.as_ref().and_then(Datum::as_str).filter(|_| command.order == Order::Dismiss);
        if id.is_some_and(|id| self.membership.members.dismiss(id)) {
            Requester::local(request).answer_done(&mut self.out);
        } else if !self.forward(now, request, command) {
            self.take_order(now, Requester::local(request), command);
        }
    }

    pub(super) fn take_order(&mut self, now: Time, requester: Requester, command: &Command) {
        self.with_host(now, |host, cx| host.on_command(cx, requester, command));
        // The table has the order before anybody can act on its answer. It has nothing of a game.
        if command.order != Order::Game {
            self.timers.upkeep_now(now);
        }
    }

    pub(super) fn on_stop(&mut self, now: Time) {
        if self.stop_by.is_none() {
            let must_wait =
                self.with_host(now, |host, cx| host.iter_mut().fold(false, |any, hosted| hosted.on_stop(cx) | any));
            self.stop_by = Some(if must_wait { now + HANDOVER_TIME } else { now });
            self.stop_if_due(now);
        }
    }

    /// Says goodbye, once every app that was handed over has its table from the new host, and the others are on the disk.
    pub(super) fn stop_if_due(&mut self, now: Time) {
        let Self { membership, sessions, apps, host, out, .. } = self;
        let Some(stop_by) = self.stop_by else { return };
        let is_served = |link: &HostLink| {
            link.settings().host != link.me() && link.settings().is_running() && link.table().is_some()
        };
        let is_settled = |hosted: &HostedApp| {
            hosted.tag().is_some() && hosted.is_stored()
                || hosted.is_dormant()
                || apps.get(hosted.id()).is_some_and(|app| is_served(&app.host_link))
        };
        if now < stop_by && !host.iter().all(is_settled) {
            return;
        }
        self.stop_by = None;
        // What sources said last, their leaves above all, should not go down with this server.
        apps.iter_mut().for_each(|app| app.parent.flush(now, Time::NEVER, &app.host_link, out));
        host.iter_mut().for_each(|hosted| hosted.end_lease(out));
        membership.leave(now, out);
        sessions.close_all(out);
        out.push(Output::Done(Ok(())));
    }
}
