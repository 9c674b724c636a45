//! The active host's dealings with the app's other hosts: pairing, a rival, and a handover.

use sage_aggregation::{Time, quoted};

use super::Active;
use crate::host::Context;
use crate::host::common::{Common, Requester};
use crate::host::succession::{Handover, Partner, Transition};
use crate::identity::{LinkId, NodeId};
use crate::show::{Applied, Order, Record, SessionTag, ShowCommand};
use crate::timeouts::CROSSING_TIME;
use crate::wire::{Accept, Claim, Message, Pairing, StandbyMessage};

impl Active {
    /// Begins a run from where the other host has left off.
    pub(in crate::host) fn continue_from(cx: &mut Context<'_>, common: &mut Common, handover: Handover) -> Box<Self> {
        // Summaries and presses name actions by their place in the other host's app.
        let has_same_layout = common.show().stage.app.has_layout_of(&common.file.app);
        let mut active = Self::begin(cx, common);
        active.frames.continue_after(handover.tick);
        let app = &active.publication.settings.app;
        // The other host has kept these within the limit.
        let _ = active.frames.presses.fire(cx.now, app, handover.operator_presses);
        if has_same_layout {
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

    /// Gives the standby all that the next frame needs.
    pub(in crate::host) fn hand_over(&mut self, cx: &mut Context<'_>, common: &Common) -> Option<Transition> {
        let (link, standby) = self.replication.link().zip(self.standby(common))?;
        self.replication.send_all(common, cx.out);
        for message in self.frames.hand_over(self.tag()) {
            common.tell(link, message, cx.out);
        }
        Some(stand_down(cx, common, standby))
    }

    /// Leaves the app to another host. Parents send that one what has had no receipt.
    pub(in crate::host) fn withdraw(&mut self, cx: &mut Context<'_>, common: &mut Common) {
        self.publication.amend(cx, common, |settings| settings.is_withdrawn = true);
        common.suspicion = None;
    }

    pub(in crate::host) fn follow_role(&mut self, cx: &mut Context<'_>, common: &mut Common) {
        if !common.can_pair() {
            return;
        }
        let partner = common.partner.as_ref().filter(|_| common.suspicion.is_some());
        if let Some(link) = partner.and_then(|partner| cx.membership.links.to(cx.now, partner.node)) {
            common.tell(link, StandbyMessage::Probe(cx.now), cx.out);
        }
        self.election.check_isolation(cx, common);
        for link in self.election.rivals_to_tell(cx, common) {
            common.tell(link, StandbyMessage::Rival(self.claim(cx, common)), cx.out);
        }
        common.journal.record(cx.now, ShowCommand::Secrets(common.secrets()));
        self.publication.follow_tickets(cx, common);
        self.replication.follow_pace(cx, common);
        if let Some(link) = self.replication.link() {
            Partner::send_setup(common, link, cx.out);
        }
    }

    pub(in crate::host) fn on_message(
        &mut self,
        cx: &mut Context<'_>,
        common: &mut Common,
        link: LinkId,
        from: NodeId,
        message: StandbyMessage,
    ) -> Option<Transition> {
        let epoch = self.publication.settings.epoch;
        let current = Pairing { epoch, number: self.replication.pairings };
        match message {
            StandbyMessage::Follow(offered) => self.on_follow(cx, common, link, from, offered != Some(current)),
            StandbyMessage::Rival(theirs) => {
                let ours = self.claim(cx, common);
                let has_lost = self.election.judge(cx, common, from, ours, theirs)?;
                if has_lost {
                    return Some(stand_down(cx, common, from));
                }
                common.tell(link, StandbyMessage::StandDown { epoch: theirs.epoch }, cx.out);
            }
            StandbyMessage::StandDown { epoch: loser } if loser == epoch => return Some(stand_down(cx, common, from)),
            _ if self.replication.link() != Some(link) => {}
            StandbyMessage::Setup { app_file, secrets } => {
                Partner::on_setup(common, app_file);
                common.journal.record(cx.now, ShowCommand::Secrets(secrets));
                cx.out.request_upkeep();
            }
            StandbyMessage::Copy { pairing, session, records, end } if pairing == current => {
                for record in records {
                    self.merge(cx.now, common, record, session);
                }
                common.tell(link, StandbyMessage::Copied(pairing), cx.out);
                if end.is_some() {
                    if std::mem::take(&mut self.replication.has_added_to_ended_session) {
                        common.journal.archive_ended_session();
                    }
                    self.follow_changes(common, cx.out);
                    self.replication.start_copy(common, pairing, cx.out);
                    cx.out.request_upkeep();
                }
            }
            StandbyMessage::Copied(pairing) if pairing == current => self.replication.on_copied(cx.out),
            StandbyMessage::Stored(sequence) => self.replication.on_stored(sequence),
            StandbyMessage::Order { request, command, .. }
                if command.order == Order::HandOver && self.can_hand_over(common) =>
            {
                common.answer(cx, Requester { link, request }, Ok(Applied::default()));
                return self.hand_over(cx, common);
            }
            StandbyMessage::Order { request, command, featured } => {
                self.on_command(cx, common, Requester { link, request }, &command, featured);
            }
            _ => {}
        }
        None
    }

    fn merge(&mut self, now: Time, common: &mut Common, record: Record, session: SessionTag) {
        let before = common.journal.recent.len();
        common.journal.record(now, ShowCommand::Merge { record, session });
        let mut added = common.journal.recent[before..].iter();
        self.replication.has_added_to_ended_session |= added.any(|(own, _)| common.show().changes_last_archive(own));
    }

    /// Makes `from` the standby, unless there is another. `is_unaware` if it has not seen the last pairing.
    fn on_follow(&mut self, cx: &mut Context<'_>, common: &mut Common, link: LinkId, from: NodeId, is_unaware: bool) {
        let standby = self.standby(common);
        // A request that crossed the answer on a slow link must not begin the pairing again.
        let is_recent = |partner: &Partner| cx.now - partner.paired < CROSSING_TIME + cx.membership.links.slack;
        let has_crossed =
            is_unaware && self.replication.link() == Some(link) && common.partner.as_ref().is_some_and(is_recent);
        let Some(run) = common.show().run().filter(|_| !has_crossed && standby.is_none_or(|standby| standby == from))
        else {
            return;
        };
        self.replication.pair(link);
        common.partner = Some(Partner::new(cx, link, from));
        let accept = Accept { run, started: common.journal.clock.started, number: self.replication.pairings };
        common.tell(link, StandbyMessage::Accept(accept), cx.out);
        // The standby may have to take over before the next frame, and then goes on from this one.
        if common.last_tick.is_some() {
            let stage = &common.show().stage;
            let millis = common.journal.clock.millis_at(cx.now);
            cx.out.send(link, Message::Frame(stage.controls.filter(millis, &stage.app, common.journal.frame.clone())));
        }
        if standby.is_none() {
            cx.out.info(format!("{} stands by for {}", common.partner_name(), common.quoted_name()));
        }
    }

    fn claim(&self, cx: &Context<'_>, common: &Common) -> Claim {
        let people =
            common.journal.frame.groups.values().fold(0, |people, group| group.population.saturating_add(people));
        let is_heard = |&link: &LinkId| link != LinkId::LOCAL && cx.membership.links.is_responsive(cx.now, link);
        let servers = self.followers.links().filter(is_heard).count() as u32;
        let has_audience = common.suspicion.is_none() && !self.election.is_alone(cx.now);
        Claim {
            epoch: self.publication.settings.epoch,
            journal: common.show().run().map_or(0, |run| run.journal),
            audience: if has_audience { people.saturating_add(servers) } else { 0 },
            ballots: common.show().ballot_count() as u64,
            age_ms: cx.now.millis_since(self.election.since),
        }
    }
}

fn stand_down(cx: &mut Context<'_>, common: &Common, successor: NodeId) -> Transition {
    let name = cx.membership.members.beacon(successor).map_or(successor.short(), |beacon| beacon.name.clone());
    cx.out.info(format!("{} is the host of {} now", quoted(&name), common.quoted_name()));
    Transition::Wait
}
