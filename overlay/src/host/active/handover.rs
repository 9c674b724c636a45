//! The ways in which an active host gives an app up: a handover, and the end of the show.

use sage_aggregation::{Time, quoted};

use super::Active;
use super::line::Named;
use crate::host::common::Common;
use crate::host::crew::find_server;
use crate::host::succession::{Handover, Transition};
use crate::host::{Context, Requester};
use crate::identity::{LinkId, NodeId};
use crate::show::{Applied, Command, ShowCommand};
use crate::timeouts::{DISK_TIMEOUT, LINGER_TIME, NAMED_HANDOVER_TIMEOUT};
use crate::wire::settings::{RunState, Tenure};

impl Active {
    /// Begins a run from where the other host has left off.
    pub(in crate::host) fn continue_from(cx: &mut Context<'_>, common: &mut Common, handover: Handover) -> Box<Self> {
        // Summaries and presses name actions by their place in the other host's app.
        let theirs = common.show().stage.app.clone();
        // The other host's last frame may not have come, if this device has only just begun to follow it.
        let last_frame = common.last_tick.filter(|&(_, tick)| tick >= handover.tick);
        common.last_tick = last_frame.or(Some((cx.now, handover.tick)));
        let mut active = Self::begin(cx, common, if handover.is_chosen { Tenure::Chosen } else { Tenure::Carried });
        let app = &active.publication.settings.app;
        // The other host has kept these within the limit.
        let _ = active.frames.presses.fire(cx.now, app, handover.operator_presses);
        if theirs.has_layout_of(app) {
            for press in handover.presses {
                active.frames.presses.press(cx.now, app, &mut common.press_numbers, press);
            }
            for report in handover.reports {
                active.on_report(cx.now, report);
            }
        }
        active
    }

    pub(in crate::host) fn can_hand_over(&self, common: &Common) -> bool {
        common.suspicion.is_none() && self.replication.is_in_step()
    }

    /// Gives the standby all that the next frame needs. `is_chosen` if a plain server should keep the show afterwards.
    pub(in crate::host) fn hand_over(
        &mut self,
        cx: &mut Context<'_>,
        common: &mut Common,
        is_chosen: bool,
    ) -> Option<Transition> {
        let (link, standby) = self.replication.link().zip(self.standby(common))?;
        self.save_game(cx.now, common, cx.out);
        self.replication.send_all(common, cx.out);
        self.replication.send_scripts(None, common, self.frames.script_states(), cx.out);
        for message in self.frames.hand_over(self.tag(), is_chosen) {
            common.tell(link, message, cx.out);
        }
        self.line.heir = Some(standby);
        Some(stand_down(cx, common, standby))
    }

    /// The operator's order. A device that it names first becomes the standby, if it is not.
    pub(in crate::host) fn on_handover_order(
        &mut self,
        cx: &mut Context<'_>,
        common: &mut Common,
        requester: Requester,
        command: &Command,
    ) -> Option<Transition> {
        let named = command.value.as_ref().map(|_| self.find_successor(cx, common, command));
        let node = match named.unwrap_or_else(|| self.standby_in_step(common)) {
            Ok(node) => node,
            Err(cause) => {
                common.answer(cx, requester, Err(cause.into()));
                return None;
            }
        };
        self.give_up_named(cx, common, "another handover has been ordered since");
        // A standby that is about to lose its place would never hear the answer.
        let is_displaced = requester.link != LinkId::LOCAL && self.standby(common) != Some(node);
        if is_displaced {
            common.answer(cx, requester, Ok(Applied::default()));
        }
        self.line.named = Some(Named { node, requester: (!is_displaced).then_some(requester), since: cx.now });
        cx.out.request_upkeep();
        self.hand_over_to_named(cx, common)
    }

    /// Hands over to a named device that has got in step, or away from a failed disk. Ends a carried show that is empty.
    pub(super) fn leave_if_due(&mut self, cx: &mut Context<'_>, common: &mut Common) -> Option<Transition> {
        if let Some(transition) = self.hand_over_to_named(cx, common) {
            return Some(transition);
        }
        if self.line.named.as_ref().is_some_and(|named| cx.now - named.since >= NAMED_HANDOVER_TIMEOUT) {
            self.give_up_named(cx, common, "that node has not got in step in time, so this one goes on");
        }
        let app = common.quoted_name();
        let keeps_rig = common.rig().is_empty() || common.partner.as_ref().is_some_and(|partner| partner.is_own);
        let has_failed_disk = common.journal.writing_since().is_some_and(|since| cx.now - since >= DISK_TIMEOUT);
        let is_standby_ahead = self.can_hand_over(common) && self.replication.is_ahead_of_disk(&common.journal);
        if has_failed_disk && is_standby_ahead && keeps_rig && common.show().stage.app.has_ballots() {
            cx.out.warn(format!("this node cannot write the journal of {app}, so the show moves to the standby"));
            return self.hand_over(cx, common, true);
        }
        self.peopled_at = if common.population() > 0 { cx.now } else { self.peopled_at };
        if !common.is_own() && cx.now - self.peopled_at >= LINGER_TIME {
            cx.out.info(format!("{app} has ended: its host has gone, and nobody has been in it for ten minutes"));
            return Some(Transition::End);
        }
        None
    }

    /// Leaves the app to another host, or ends it. Parents send the next host what has had no receipt.
    pub(in crate::host) fn withdraw(&mut self, cx: &mut Context<'_>, common: &mut Common, state: RunState) {
        self.give_up_named(cx, common, "this node is no longer the active host");
        self.publication.amend(cx, common, |settings| settings.state = state);
        common.suspicion = None;
    }

    /// The host is stopping, and no other device hosts the app. No plain server should carry it on.
    /// Says whether the journal has anything that must reach the disk first.
    pub(in crate::host) fn end_show(&mut self, cx: &mut Context<'_>, common: &mut Common) -> bool {
        self.save_game(cx.now, common, cx.out);
        let is_shared = self.replication.link().is_some() || common.show().run().is_some_and(|run| run.is_shared);
        if is_shared {
            self.publication.amend(cx, common, |settings| settings.state = RunState::Ended);
            common.journal.record(cx.now, ShowCommand::Share(false));
        }
        is_shared || common.show().stage.game().state.is_some()
    }

    pub(in crate::host) fn has_host_standing_by(&self, common: &Common) -> bool {
        self.replication.link().is_some() && common.partner.as_ref().is_some_and(|partner| partner.is_own)
    }

    pub(in crate::host) fn began(&self) -> Time {
        self.election.since
    }

    fn hand_over_to_named(&mut self, cx: &mut Context<'_>, common: &mut Common) -> Option<Transition> {
        let in_step = self.standby_in_step(common).ok()?;
        let named = self.line.named.take_if(|named| named.node == in_step)?;
        if let Some(requester) = named.requester {
            common.answer(cx, requester, Ok(Applied::default()));
        }
        self.hand_over(cx, common, true)
    }

    fn give_up_named(&mut self, cx: &mut Context<'_>, common: &mut Common, cause: &str) {
        if let Some(requester) = self.line.named.take().and_then(|named| named.requester) {
            common.answer(cx, requester, Err(cause.into()));
        }
    }

    fn standby_in_step(&self, common: &Common) -> Result<NodeId, String> {
        let standby = self.standby(common).filter(|_| self.can_hand_over(common));
        standby.ok_or("a handover needs an active host, and a standby that is in step".into())
    }

    fn find_successor(&self, cx: &Context<'_>, common: &Common, command: &Command) -> Result<NodeId, String> {
        let (node, _) = find_server(cx.membership, common, command)?;
        let name = quoted(&cx.membership.members.name(node));
        let app = common.quoted_name();
        if node == cx.membership.members.me() {
            Err(format!("{name} is the active host of {app} already"))
        } else if self.line.has(node) {
            Ok(node)
        } else if !common.trust.has_server(node) && !common.is_open() {
            Err(format!("{name} is a guest; accept it first"))
        } else {
            Err(format!(
                "{name} cannot stand by for {app}: it does not answer, hosts another show, or lacks the app's algorithms"
            ))
        }
    }
}

pub(super) fn stand_down(cx: &mut Context<'_>, common: &Common, successor: NodeId) -> Transition {
    let name = quoted(&cx.membership.members.name(successor));
    cx.out.info(format!("{name} is the host of {} now", common.quoted_name()));
    Transition::Wait
}
