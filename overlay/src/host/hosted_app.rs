//! One app at one of its hosts. This routes inputs to the role, and changes the role.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, SourceKey, Time};

use super::active::Active;
use super::common::{Common, Progress, Requester};
use super::standby::Standby;
use super::succession::{Suspicion, Transition};
use super::waiting::Waiting;
use super::{Context, HostConfig, Hosting};
use crate::identity::{LinkId, NodeId};
use crate::machine::{Edit, Finished, Lease, Outbox, Output};
use crate::show::{Applied, Command, KeyControls, Order, Show};
use crate::timeouts::OUTPUT_LEASE;
use crate::wire::settings::AppTag;
use crate::wire::{HostRequest, HostRole, Reserve, StandbyMessage};

pub(crate) struct HostedApp {
    pub(super) common: Common,
    pub(super) role: Role,
    /// What the outputs have been told.
    lease: Lease,
    key_controls: Option<KeyControls>,
}

/// A change of role builds a new value, so there is nothing to reset by hand.
pub(super) enum Role {
    Active(Box<Active>),
    Standby(Box<Standby>),
    Waiting(Waiting),
}

impl HostedApp {
    pub fn new(cx: &mut Context<'_>, config: Arc<HostConfig>, hosting: Hosting) -> Self {
        let mut common = Common::new(cx.now, config, hosting);
        let role = if common.can_pair() {
            Role::Waiting(Waiting::new(cx.now))
        } else {
            Role::Active(Active::begin(cx, &mut common))
        };
        Self { common, role, lease: Lease::NONE, key_controls: None }
    }

    pub fn name(&self) -> &str {
        self.common.name()
    }

    pub fn show(&self) -> &Show {
        self.common.show()
    }

    /// The tag of the settings, if they name this host.
    pub fn tag(&self) -> Option<AppTag> {
        self.active().map(Active::tag)
    }

    /// What the beacon says of this host while it could take over.
    pub fn reserve(&self) -> Option<Reserve> {
        let is_standby = matches!(self.role, Role::Standby(_));
        self.active().is_none().then(|| super::succession::reserve(&self.common, is_standby))
    }

    pub fn deadline(&self) -> Time {
        self.making_frames().map_or(Time::NEVER, |active| active.deadline(&self.common))
    }

    pub fn can_hand_over(&self) -> bool {
        self.active().is_some_and(|active| active.can_hand_over(&self.common))
    }

    /// Whether an order would go into a journal that is not the show's.
    pub(super) fn is_third_in_line(&self) -> bool {
        matches!(self.role, Role::Waiting(_)) && self.common.last_tick.is_some()
    }

    pub fn on_wake(&mut self, now: Time, out: &mut Outbox) {
        if now >= self.deadline()
            && let Role::Active(active) = &mut self.role
        {
            active.on_wake(now, &mut self.common, out);
        }
    }

    pub fn on_replay(&mut self, now: Time, frame: Arc<Frame>, out: &mut Outbox) {
        if let Role::Active(active) = &mut self.role {
            active.replay(now, &mut self.common, frame, out);
        }
    }

    pub fn set_headcounts(&mut self, headcounts: &[u32]) {
        if let Role::Active(active) = &mut self.role {
            active.balance.set_headcounts(headcounts);
        }
    }

    pub fn on_stored(&mut self) {
        self.common.journal.on_stored();
    }

    pub fn on_journal_lost(&mut self) {
        self.common.journal.write_whole();
    }

    pub fn on_computed(&mut self, now: Time, finished: &Finished, out: &mut Outbox) {
        match &mut self.role {
            Role::Active(active) => active.on_computed(now, &self.common, finished, out),
            Role::Standby(standby) => standby.on_computed(finished, out),
            Role::Waiting(_) => {}
        }
    }

    pub fn on_closed(&mut self, now: Time, link: LinkId) {
        match &mut self.role {
            Role::Active(active) => active.on_closed(link),
            Role::Standby(standby) => standby.on_closed(now, &mut self.common, link),
            Role::Waiting(_) => {}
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

    /// Passes on a frame of the active host, if that is another.
    pub fn on_frame(&mut self, now: Time, frame: &Arc<Frame>, out: &mut Outbox) {
        // Two hosts that were both active were a little apart. Ticks go back only if the app has started again.
        let just_ahead = frame.tick..frame.tick.saturating_add(8);
        let is_repeat = self.common.last_tick.is_some_and(|(_, last)| just_ahead.contains(&last));
        if self.role() == HostRole::Active || is_repeat {
            return;
        }
        self.common.last_tick = Some((now, frame.tick));
        let is_standby = matches!(self.role, Role::Standby(_));
        // A standby is sent the frame as it was before the controls, if they have changed it.
        if !is_standby || !self.show().controls().alters_frames() {
            self.common.journal.frame = frame.clone();
        }
        out.push(Output::Frame(frame.clone()));
        if is_standby {
            out.push(Output::Drive(frame.clone()));
        }
    }

    /// `known` are the sources among the joins that any app of this host has let in.
    pub(super) fn on_requests(
        &mut self,
        cx: &mut Context<'_>,
        link: LinkId,
        from: NodeId,
        requests: Vec<(u64, HostRequest)>,
        known: &BTreeSet<SourceKey>,
    ) {
        if let Role::Active(active) = &mut self.role {
            active.on_requests(cx, &mut self.common, link, from, requests, known);
        }
    }

    pub(super) fn on_command(&mut self, cx: &mut Context<'_>, request: u64, command: &Command, featured: u64) {
        let requester = Requester { link: LinkId::LOCAL, request };
        if command.order == Order::HandOver && self.hand_over(cx) {
            return self.common.answer(cx, requester, Ok(Applied::default()));
        }
        let common = &mut self.common;
        match &mut self.role {
            Role::Active(active) => active.on_command(cx, common, requester, command, featured),
            Role::Standby(standby) => standby.forward(cx, common, request, command, featured),
            // A host that has only just started takes orders as it did while it was stopped.
            Role::Waiting(_) => {
                common.apply_file(cx.now);
                let result = common.journal.execute_order(cx.now, command, featured, false).map(|(applied, _)| applied);
                common.answer(cx, requester, result);
            }
        }
    }

    pub(super) fn on_edit(&mut self, cx: &mut Context<'_>, request: u64, edit: &Edit) {
        let result = self.common.file.edit(edit).map(|()| Applied::default());
        if let (Ok(_), Role::Active(active)) = (&result, &mut self.role) {
            active.on_edit(cx, &mut self.common);
        }
        self.common.answer(cx, Requester { link: LinkId::LOCAL, request }, result);
    }

    /// Takes a message from another host of the app.
    pub fn on_message(&mut self, cx: &mut Context<'_>, link: LinkId, from: NodeId, message: StandbyMessage) {
        let is_active = self.active().is_some();
        let common = &mut self.common;
        let transition = match (&mut self.role, message) {
            _ if !common.can_pair() => None,
            (_, StandbyMessage::Accept(accept)) => {
                super::succession::judge_invitation(cx, common, link, from, accept).filter(|_| !is_active)
            }
            (_, StandbyMessage::Echo(sent)) => {
                common.suspicion.take_if(|suspicion| suspicion.is_ended_by(sent));
                None
            }
            (Role::Active(active), message) => active.on_message(cx, common, link, from, message),
            (_, StandbyMessage::Probe(sent)) => {
                common.tell(link, StandbyMessage::Echo(sent), cx.out);
                self.note_host_heard(cx.now);
                None
            }
            (Role::Standby(standby), message) => standby.on_message(cx, common, link, message),
            (Role::Waiting(_), _) => None,
        };
        self.change_role(cx, transition);
    }

    /// Gives the app to the standby, and says whether that could be done.
    pub fn hand_over(&mut self, cx: &mut Context<'_>) -> bool {
        let can_hand_over = self.can_hand_over();
        if can_hand_over && let Role::Active(active) = &mut self.role {
            let transition = active.hand_over(cx, &self.common);
            self.change_role(cx, transition);
        }
        can_hand_over
    }

    /// Compares this host's role with what it should be.
    pub fn follow_role(&mut self, cx: &mut Context<'_>) {
        let common = &mut self.common;
        common.suspicion.take_if(|suspicion| suspicion.is_over(cx));
        let transition = match &mut self.role {
            Role::Active(active) => {
                active.follow_role(cx, common);
                None
            }
            Role::Standby(standby) => standby.follow_role(cx, common),
            Role::Waiting(waiting) => waiting.follow_role(cx, common),
        };
        self.change_role(cx, transition);
        let link = self.pair_link();
        if let Some(partner) = &mut self.common.partner {
            partner.keep_in_touch(cx, link.is_some());
        }
    }

    /// Keeps the table, the cues and the channel's level up to date.
    pub fn upkeep(&mut self, cx: &mut Context<'_>) {
        if let Role::Active(active) = &mut self.role {
            active.upkeep(cx, &mut self.common);
        }
    }

    /// Writes, mirrors and answers whatever the last input has caused, and returns what has become of orders.
    pub(super) fn flush(&mut self, cx: &mut Context<'_>) -> Vec<Progress> {
        let common = &mut self.common;
        let mut durable = common.journal.stored;
        match &mut self.role {
            Role::Active(active) => durable = active.flush(common, cx.out),
            Role::Standby(standby) => standby.flush(common, cx.out),
            Role::Waiting(_) => {}
        }
        common.journal.recent.clear();
        if let Some(write) = common.journal.start_write() {
            cx.out.push(Output::Store(common.name().into(), Box::new(write)));
        }
        common.report_saved(cx, durable);
        let key_controls = common.show().controls().for_keys();
        if self.key_controls.as_ref() != Some(&key_controls) {
            cx.out.push(Output::Keys(common.name().into(), key_controls.clone()));
            self.key_controls = Some(key_controls);
        }
        std::mem::take(&mut common.progress)
    }

    /// The server is stopping. Its last word on the outputs must hold while they fade.
    pub fn end_lease(&mut self, out: &mut Outbox) {
        if self.making_frames().is_some() {
            out.push(Output::Lease(self.name().into(), Lease { until: Time::NEVER, ..self.lease }));
        }
    }

    pub(super) fn active(&self) -> Option<&Active> {
        if let Role::Active(active) = &self.role { Some(active) } else { None }
    }

    pub fn active_mut(&mut self) -> Option<&mut Active> {
        if let Role::Active(active) = &mut self.role { Some(active) } else { None }
    }

    /// The active role, if its frames are the app's.
    pub(super) fn making_frames(&self) -> Option<&Active> {
        self.active().filter(|_| self.common.suspicion.is_none())
    }

    pub(super) fn role(&self) -> HostRole {
        match &self.role {
            Role::Active(_) => HostRole::Active,
            Role::Standby(_) => HostRole::Standby,
            Role::Waiting(_) => HostRole::Waiting,
        }
    }

    /// The link on which the journal is mirrored.
    pub(super) fn pair_link(&self) -> Option<LinkId> {
        match &self.role {
            Role::Active(active) => active.replication.link(),
            Role::Standby(standby) => standby.link(),
            Role::Waiting(_) => None,
        }
    }

    fn note_host_heard(&mut self, now: Time) {
        match &mut self.role {
            Role::Standby(standby) => standby.detector.host_heard = now,
            Role::Waiting(waiting) => waiting.detector.host_heard = now,
            Role::Active(_) => {}
        }
    }

    fn change_role(&mut self, cx: &mut Context<'_>, transition: Option<Transition>) {
        let common = &mut self.common;
        if let Some(transition) = transition {
            let was_standby = matches!(self.role, Role::Standby(_));
            let mut is_in_log = false;
            match &mut self.role {
                Role::Active(active) => active.withdraw(cx, common),
                Role::Standby(standby) => {
                    standby.unpair(cx.now, common);
                    is_in_log =
                        matches!(&transition, Transition::StandBy(invitation) if standby.has_followed(invitation));
                }
                Role::Waiting(_) => {}
            }
            self.role = match transition {
                Transition::TakeOver { is_alone } => {
                    let mut active = Active::begin(cx, common);
                    active.election.set_alone(is_alone);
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
            };
        }
        self.renew_lease(cx.now, cx.out);
    }

    fn renew_lease(&mut self, now: Time, out: &mut Outbox) {
        let lease = match self.making_frames() {
            Some(_) if self.common.partner.is_some() => Lease { until: now + OUTPUT_LEASE, is_shared: true },
            Some(_) => Lease { until: Time::NEVER, is_shared: false },
            None => Lease::NONE,
        };
        if lease != self.lease {
            self.lease = lease;
            out.push(Output::Lease(self.name().into(), lease));
        }
    }
}
