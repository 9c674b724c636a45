//! When and how an app changes its role at this device. The outputs' lease follows the role.

use std::time::Duration;

use sage_aggregation::{Time, quoted};

use super::Context;
use super::active::Active;
use super::common::Common;
use super::hosted_app::{HostedApp, Role};
use super::standby::Standby;
use super::succession::{FailureDetector, Predecessor, Suspicion, Transition};
use super::waiting::Waiting;
use crate::machine::{Lease, Outbox, Output};
use crate::show::{Command, Order, ShowCommand};
use crate::timeouts::OUTPUT_LEASE;
use crate::wire::settings::{RunState, Tenure};

impl HostedApp {
    /// Starts a host. It first listens for an active one, if another device may have the show.
    pub(super) fn start(cx: &mut Context<'_>, common: Common) -> Self {
        let mut hosted = Self::waiting(cx.now, common);
        if hosted.common.is_replayed() || !hosted.may_run_elsewhere() {
            hosted.role = Role::Active(Active::begin(cx, &mut hosted.common, Tenure::Own));
            hosted.predecessor.note_run(&hosted.common);
        }
        hosted
    }

    /// Compares this host's role with what it should be.
    pub fn follow_role(&mut self, cx: &mut Context<'_>) {
        let common = &mut self.common;
        common.suspicion.take_if(|suspicion| suspicion.is_over(cx));
        let active_since = if let Role::Active(active) = &self.role { Some(active.began()) } else { None };
        if !common.is_dormant && self.predecessor.has_ended_show(cx, common, active_since) {
            cx.out.info(format!("{} has ended, so this node no longer stands by for it", common.quoted_name()));
            return self.resign(cx);
        }
        let table = FailureDetector::active_host(cx, common).and_then(|host_link| host_link.table());
        let is_expelled = table.is_some_and(|table| table.expelled.contains(&common.config.device.id()));
        if is_expelled && !common.is_own() && !common.is_dormant {
            cx.out.info(format!(
                "the operator has expelled this node, so it no longer stands by for {}",
                common.quoted_name()
            ));
            return self.resign(cx);
        }
        let in_step = if let Role::Standby(standby) = &self.role {
            standby.link().filter(|_| standby.is_in_step())
        } else {
            None
        };
        let taking_back = active_since.is_none().then(|| self.predecessor.follow(cx, common, in_step)).flatten();
        let transition = match &mut self.role {
            _ if taking_back.is_some() => taking_back,
            Role::Active(active) => active.follow_role(cx, common),
            Role::Standby(standby) => standby.follow_role(cx, common),
            Role::Waiting(waiting) => waiting.follow_role(cx, common),
        };
        self.change_role(cx, transition);
        let link = self.pair_link();
        if let Some(partner) = &mut self.common.partner {
            partner.keep_in_touch(cx, link.is_some());
        }
    }

    /// The server has not run for this long. Its silence about the other host says nothing.
    pub fn on_stall(&mut self, now: Time, stall: Duration) {
        if stall < OUTPUT_LEASE {
            return;
        }
        self.note_host_heard(now);
        if let Some(partner) = &self.common.partner
            && let Some(suspicion) = Suspicion::after_stall(now, stall, partner, self.active().is_some())
        {
            self.common.suspicion = Some(suspicion);
        }
    }

    /// The device has come onto a network, having had none. The show may be running there.
    pub fn on_network_return(&mut self, now: Time, out: &mut Outbox) {
        if !self.may_run_elsewhere() || self.common.population() > 0 {
            return;
        }
        match &mut self.role {
            Role::Active(active) => {
                active.election.set_alone(true);
                self.common.suspicion = Some(Suspicion::after_network_return(now));
            }
            Role::Waiting(waiting) => waiting.detector.listen_again(now),
            Role::Standby(_) => {}
        }
        self.renew_lease(now, out);
    }

    /// A plain server gives up its place in the line.
    pub(super) fn resign(&mut self, cx: &mut Context<'_>) {
        if !self.is_dormant() {
            self.change_role(cx, Some(Transition::Wait));
            self.common.retire();
        }
    }

    /// A host is about to join another show. It listens for that one's host, as it does at a start.
    pub(super) fn leave_show(&mut self, cx: &mut Context<'_>) {
        self.change_role(cx, Some(Transition::End));
        self.predecessor = Predecessor::default();
        self.common.partner = None;
        self.common.offered = None;
    }

    /// The server is stopping. It hands the app over, unless that would leave a plain server with a show that its host's
    /// user has ended. Says whether the server should wait: for the new host, or for the journal to say that it has ended.
    pub fn on_stop(&mut self, cx: &mut Context<'_>) -> bool {
        let is_wanted = !self.is_own() || self.common.partner.as_ref().is_some_and(|partner| partner.is_own);
        let hands_over = is_wanted && self.can_hand_over();
        let Role::Active(active) = &mut self.role else {
            let other = FailureDetector::active_host(cx, &self.common).filter(|_| self.is_own());
            if let Some(host) = other.map(|host_link| cx.membership.members.name(host_link.settings().host)) {
                cx.out.info(format!("{} goes on, since {} has it", self.common.quoted_name(), quoted(&host)));
            }
            return false;
        };
        if hands_over {
            let transition = active.hand_over(cx, &mut self.common, false);
            self.change_role(cx, transition);
        } else if self.common.is_own() && !active.has_host_standing_by(&self.common) {
            return active.end_show(cx, &mut self.common);
        }
        hands_over
    }

    /// The server is stopping. Its last word on the outputs must hold while they fade.
    pub fn end_lease(&mut self, out: &mut Outbox) {
        if self.is_own() && self.making_frames().is_some() {
            out.push(Output::Lease(self.name().into(), Lease { until: Time::NEVER, ..self.lease }));
        }
    }

    pub(super) fn change_role(&mut self, cx: &mut Context<'_>, transition: Option<Transition>) {
        let common = &mut self.common;
        if let Some(transition) = transition {
            let was_standby = matches!(self.role, Role::Standby(_));
            let mut is_in_log = false;
            match &mut self.role {
                Role::Active(active) if matches!(transition, Transition::End) => {
                    active.withdraw(cx, common, RunState::Ended)
                }
                Role::Active(active) => active.withdraw(cx, common, RunState::Withdrawn { heir: active.line.heir }),
                Role::Standby(standby) => {
                    standby.leave(cx, common);
                    is_in_log =
                        matches!(&transition, Transition::StandBy(invitation) if standby.has_followed(invitation));
                }
                Role::Waiting(_) => {}
            }
            self.role = match transition {
                Transition::TakeOver { is_alone } => {
                    let mut active = Active::begin(cx, common, Tenure::Carried);
                    active.election.set_alone(is_alone);
                    active.election.was_standby = was_standby && common.is_own();
                    Role::Active(active)
                }
                Transition::AcceptHandover(handover) => Role::Active(Active::continue_from(cx, common, handover)),
                Transition::StandBy(invitation) => {
                    let standby = Standby::begin(cx, common, invitation, !is_in_log);
                    if !was_standby {
                        cx.out.info(format!(
                            "standing by for {}, which {} hosts",
                            common.quoted_name(),
                            common.partner_name()
                        ));
                    }
                    Role::Standby(standby)
                }
                Transition::Wait => Role::Waiting(Waiting::new(cx.now)),
                Transition::End => {
                    common.retire();
                    Role::Waiting(Waiting::new(cx.now))
                }
            };
            if self.active().is_some() {
                self.on_active(cx.now);
            }
        }
        self.renew_lease(cx.now, cx.out);
    }

    pub(super) fn note_host_heard(&mut self, now: Time) {
        match &mut self.role {
            Role::Standby(standby) => standby.detector.host_heard = now,
            Role::Waiting(waiting) => waiting.detector.host_heard = now,
            Role::Active(_) => {}
        }
    }

    /// Whether another device may have the show.
    fn may_run_elsewhere(&self) -> bool {
        let Common { trust, config, .. } = &self.common;
        trust.mandate.as_ref().is_none_or(|mandate| mandate.founder() != config.device.id())
            || self.show().run().is_some_and(|run| run.is_shared)
            || self.show().devices.files.iter().any(|file| file.host != self.common.me())
    }

    /// After a restart whatever has the focus is unknown, so keys that a plain server has kept as armed do not stay so.
    fn on_active(&mut self, now: Time) {
        let common = &mut self.common;
        let is_from_carrier = common.is_own() && common.partner.as_ref().is_some_and(|partner| !partner.is_own);
        if is_from_carrier && !self.predecessor.has_run && common.show().controls().armed == Some(true) {
            let command = &Command::new(Order::Disarm);
            common.journal.record(now, ShowCommand::Order { command, crowd: None, featured: 0 });
        }
        self.predecessor.note_run(common);
    }

    fn renew_lease(&mut self, now: Time, out: &mut Outbox) {
        let lease = match self.making_frames().filter(|_| self.is_own()) {
            Some(_) if self.common.partner.as_ref().is_some_and(|partner| partner.is_own) => {
                Lease { until: now + OUTPUT_LEASE, is_shared: true }
            }
            Some(_) => Lease { until: Time::NEVER, is_shared: false },
            None => Lease::NONE,
        };
        if lease != self.lease {
            self.lease = lease;
            out.push(Output::Lease(self.name().into(), lease));
        }
    }
}
