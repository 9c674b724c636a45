//! The orders that concern the whole server, and its end.

use std::time::Duration;

use sage_aggregation::{Datum, Time};

use super::Server;
use crate::machine::Output;
use crate::show::{Applied, Command, Order};

/// How long a server that has handed over goes on, so that the new host gets its sources' values.
const HANDOVER_TIME: Duration = Duration::from_millis(700);

impl Server {
    pub(super) fn on_command(&mut self, now: Time, command: &Command) {
        let Self { membership, apps, host, out, .. } = self;
        let answer = match (command.order, command.value.as_ref().and_then(Datum::as_str)) {
            (Order::Dismiss, Some(id)) if membership.members.dismiss(id) || host.dismiss(id) => Ok(Applied::default()),
            (Order::Dismiss, _) => Err("there is no such notice".into()),
            (Order::HandOver, _) => match self.hand_over(now, command.app.as_deref()) {
                true => Ok(Applied::default()),
                false => Err("only the active host can hand over, and only to a standby that is in step".into()),
            },
            _ => {
                let featured = apps.host_links().map(|link| link.controls().featured).max().unwrap_or(0);
                host.on_command(now, command, featured, out)
            }
        };
        self.out.push(Output::Answer(answer));
        // The table has the order before anybody can act on its answer.
        self.timers.upkeep_now(now);
    }

    pub(super) fn on_stop(&mut self, now: Time) {
        if self.stop_by.is_none() {
            self.stop_by = Some(if self.hand_over(now, None) { now + HANDOVER_TIME } else { now });
            self.stop_if_due(now);
        }
    }

    /// Says goodbye, once every app that was handed over has its table from the new host.
    pub(super) fn stop_if_due(&mut self, now: Time) {
        let Self { membership, sessions, apps, host, out, .. } = self;
        let is_served = || apps.host_links().all(|link| !link.settings().is_withdrawn && link.table().is_some());
        let is_handed_over = || {
            host.iter().all(|hosted| {
                hosted.is_published()
                    || apps
                        .named(hosted.app().name())
                        .is_some_and(|app| app.host_link.settings().host != app.host_link.me())
            })
        };
        if self.stop_by.take_if(|by| now >= *by || (is_served() && is_handed_over())).is_some() {
            // What sources said last, their leaves above all, should not go down with this server.
            apps.iter_mut().for_each(|app| app.parent.flush(now, Time::NEVER, &app.host_link, out));
            host.iter_mut().for_each(|hosted| hosted.end_lease(out));
            membership.leave(now, out);
            sessions.close_all(out);
            out.push(Output::Done(Ok(())));
        }
    }

    /// Hands the app with this name over, or else all. Says whether any could be.
    fn hand_over(&mut self, now: Time, name: Option<&str>) -> bool {
        let mut has_any = false;
        self.with_hosted(now, |hosted, cx| {
            if hosted.can_hand_over() && name.is_none_or(|name| name == hosted.app().name()) {
                hosted.hand_over(cx);
                has_any = true;
            }
        });
        has_any
    }
}
