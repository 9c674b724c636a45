//! One app at a device that has its journal. This routes inputs to the role; `roles.rs` changes it.

use std::sync::Arc;

use sage_aggregation::{Frame, Time, plain_line};

use super::active::{Active, Requests};
use super::common::{Common, Progress};
use super::standby::Standby;
use super::succession::Predecessor;
use super::waiting::Waiting;
use super::{Context, Requester};
use crate::identity::{AppId, LinkId, NodeId};
use crate::limits;
use crate::machine::{Edit, Finished, JournalId, Lease, Outbox, Output, PageFiles};
use crate::show::{Applied, Command, KeyControls, Order, OrderError, Show};
use crate::wire::settings::AppTag;
use crate::wire::{Commission, HostRole, Reserve, StandbyMessage};

pub(crate) struct HostedApp {
    pub(super) common: Common,
    pub(super) role: Role,
    pub(super) predecessor: Predecessor,
    /// What the outputs have been told.
    pub(super) lease: Lease,
    key_controls: Option<KeyControls>,
}

/// A change of role builds a new value, so there is nothing to reset by hand.
pub(super) enum Role {
    Active(Box<Active>),
    Standby(Box<Standby>),
    Waiting(Waiting),
}

impl HostedApp {
    pub(super) fn waiting(now: Time, common: Common) -> Self {
        let role = Role::Waiting(Waiting::new(now));
        Self { common, role, predecessor: Predecessor::default(), lease: Lease::NONE, key_controls: None }
    }

    pub fn id(&self) -> AppId {
        self.common.id()
    }

    /// Whether this device's own user has had it host the app.
    pub fn is_own(&self) -> bool {
        self.common.is_own()
    }

    /// Whether a plain server only keeps the journal, and has no place in the line.
    pub fn is_dormant(&self) -> bool {
        self.common.is_dormant
    }

    /// Whether a plain server has no more use for the journal. One with ballots that no other device may have is kept.
    pub(super) fn can_be_discarded(&self) -> bool {
        let is_precious = self.common.has_unique_records && self.show().has_secrets();
        self.is_dormant() && !is_precious && !self.common.journal.is_writing() && self.common.progress.is_empty()
    }

    /// Whether all of the journal is on the disk.
    pub fn is_stored(&self) -> bool {
        self.common.journal.is_stored() || self.show().app().is_none()
    }

    pub fn has_journal(&self, id: &JournalId) -> bool {
        id.app == self.name() && id.carried == (!self.is_own()).then_some(self.common.trust.show)
    }

    /// Whether this host is active, and `node` could be its standby.
    pub(super) fn is_in_line(&self, node: NodeId) -> bool {
        self.active().is_some_and(|active| active.line.has(node))
    }

    /// The name of the standby, if that is a plain server.
    pub(super) fn carrier(&self) -> Option<String> {
        let partner = self.common.partner.as_ref().filter(|partner| !partner.is_own)?;
        self.active().and(self.pair_link()).map(|_| plain_line(&partner.name))
    }

    /// Whether the app's own pages are in this device's own folder.
    pub fn has_own_pages(&self) -> bool {
        self.common.has_own_pages()
    }

    /// A file of the app's own pages.
    pub fn page_file(&self, name: &str) -> Option<Arc<[u8]>> {
        self.common.pages.files.get(name).cloned()
    }

    pub fn set_page_files(&mut self, files: &PageFiles) {
        if self.common.has_own_pages() {
            self.common.pages.set(files.clone());
        }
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
        let is_standby = matches!(&self.role, Role::Standby(standby) if !standby.is_incomplete);
        (self.active().is_none() && self.common.can_take_over())
            .then(|| super::succession::reserve(&self.common, is_standby))
    }

    pub fn deadline(&self) -> Time {
        self.making_frames().map_or(Time::NEVER, |active| active.deadline(&self.common))
    }

    pub fn can_hand_over(&self) -> bool {
        self.active().is_some_and(|active| active.can_hand_over(&self.common))
    }

    /// Whether an order would go into a journal that is not the show's.
    pub(super) fn is_third_in_line(&self) -> bool {
        matches!(self.role, Role::Waiting(_)) && (self.common.last_tick.is_some() || !self.is_own())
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
            Role::Waiting(waiting) => waiting.on_computed(finished, out),
        }
    }

    pub fn on_closed(&mut self, now: Time, link: LinkId) {
        match &mut self.role {
            Role::Active(active) => active.on_closed(link),
            Role::Standby(standby) => standby.on_closed(now, &mut self.common, link),
            Role::Waiting(_) => {}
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
        if self.is_own() {
            out.push(Output::Frame(frame.clone()));
        }
        if self.is_own() && is_standby {
            out.push(Output::Drive(frame.clone()));
        }
    }

    pub(super) fn on_requests(&mut self, cx: &mut Context<'_>, requests: Requests) {
        if let Role::Active(active) = &mut self.role {
            active.on_requests(cx, &mut self.common, requests);
        }
    }

    pub(super) fn on_command(&mut self, cx: &mut Context<'_>, request: u64, command: &Command, featured: u64) {
        let requester = Requester { link: LinkId::LOCAL, request };
        let common = &mut self.common;
        match &mut self.role {
            Role::Active(active) if command.order == Order::HandOver => {
                let transition = active.on_handover_order(cx, common, requester, command);
                self.change_role(cx, transition);
            }
            Role::Active(active) => active.on_command(cx, common, requester, command, featured),
            Role::Standby(standby) => standby.forward(cx, common, request, command, featured),
            Role::Waiting(_) if command.order == Order::Game => {
                let cause = "this host has only just started, and is listening for another; try again in a moment";
                common.answer(cx, requester, Err(OrderError::NoHost(cause.into())));
            }
            // A host that has only just started takes orders as it did while it was stopped.
            Role::Waiting(_) => {
                common.apply_file(cx.now);
                let result = common.journal.execute_order(cx.now, command, featured, false).map(|(applied, _)| applied);
                common.answer(cx, requester, result.map_err(OrderError::Invalid));
            }
        }
    }

    pub(super) fn on_edit(&mut self, cx: &mut Context<'_>, request: u64, edit: &Edit) {
        let result = self.common.file.as_mut().map_or(Ok(()), |file| file.edit(edit)).map(|()| Applied::default());
        if let (Ok(_), Role::Active(active)) = (&result, &mut self.role) {
            active.on_edit(cx, &mut self.common);
        }
        self.common.answer(cx, Requester { link: LinkId::LOCAL, request }, result.map_err(OrderError::Invalid));
        cx.out.request_upkeep();
    }

    /// The active host wants this device as its standby, or has news for it. A host takes pages only from crew.
    pub(super) fn on_commission(
        &mut self,
        cx: &mut Context<'_>,
        link: LinkId,
        commission: Commission,
        is_from_crew: bool,
    ) {
        let common = &mut self.common;
        common.is_dormant = false;
        common.carried_rig = commission.rig.iter().take(limits::RIG_NAMES).map(|name| plain_line(name)).collect();
        common.carried_checks = commission.token_checks.into_iter().take(limits::HOSTS).collect();
        if !common.is_own() || (is_from_crew && !common.has_own_pages()) {
            common.pages.want(commission.pages);
        }
        // The end of a hand-in that is under way would take the device out of the line again.
        if !common.is_own() && matches!(self.role, Role::Waiting(_)) {
            self.role = Role::Waiting(Waiting::new(cx.now));
        }
        match &self.role {
            Role::Standby(standby) if standby.link() == Some(link) => standby.ask_for_page(common, cx.out),
            Role::Standby(_) | Role::Waiting(_) => common.tell(link, StandbyMessage::Follow(common.offered), cx.out),
            Role::Active(_) => {}
        }
        cx.out.request_upkeep();
    }

    /// Takes a message from another device that has the app's journal.
    pub fn on_message(&mut self, cx: &mut Context<'_>, link: LinkId, from: NodeId, message: StandbyMessage) {
        let is_active = self.active().is_some();
        let common = &mut self.common;
        let transition = match (&mut self.role, message) {
            _ if common.is_replayed() || !common.may_mirror(cx.membership, link) => None,
            (_, StandbyMessage::Accept(accept)) => {
                super::succession::judge_invitation(cx, common, link, from, accept).filter(|_| !is_active)
            }
            (_, StandbyMessage::Echo(sent)) if common.partner.as_ref().is_some_and(|own| own.node == from) => {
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
            (Role::Waiting(waiting), message) => {
                waiting.on_message(cx, common, link, message);
                None
            }
        };
        self.change_role(cx, transition);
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
        // No later run could use a journal that lacks its app.
        if common.show().app().is_some()
            && let Some(write) = common.journal.start_write(cx.now)
        {
            cx.out.push(Output::Store(common.journal_id(), Box::new(write)));
        }
        common.report_saved(cx, durable);
        let key_controls = common.show().controls().for_keys();
        if common.is_own() && self.key_controls.as_ref() != Some(&key_controls) {
            cx.out.push(Output::Keys(common.name().into(), key_controls.clone()));
            self.key_controls = Some(key_controls);
        }
        std::mem::take(&mut common.progress)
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
}
