//! The active host's dealings with the app's other hosts and its standby: pairing, merging, and a rival.

use sage_aggregation::Time;

use super::Active;
use super::handover::stand_down;
use crate::host::common::Common;
use crate::host::succession::{Partner, Transition};
use crate::host::{Context, Requester};
use crate::identity::{LinkId, NodeId};
use crate::show::{Applied, FileNews, Order, Record, SessionTag, ShowCommand};
use crate::timeouts::{CONCURRENT_ORDERS, CROSSING_TIME, PAGE_PART_INTERVAL};
use crate::wire::{Accept, Claim, Message, Pairing, StandbyMessage};

impl Active {
    pub(in crate::host) fn follow_role(&mut self, cx: &mut Context<'_>, common: &mut Common) -> Option<Transition> {
        if common.is_replayed() {
            return None;
        }
        let partner = common.partner.as_ref().filter(|_| common.suspicion.is_some());
        if let Some(link) = partner.and_then(|partner| cx.membership.links.to(cx.now, partner.node)) {
            common.tell(link, StandbyMessage::Probe(cx.now), cx.out);
        }
        self.election.check_isolation(cx, common);
        for link in self.election.rivals_to_tell(cx, common) {
            common.tell(link, StandbyMessage::Rival(self.claim(cx, common)), cx.out);
        }
        if let Some(secrets) = common.secrets().filter(|_| common.show().run().is_some_and(|run| run.is_shared)) {
            common.journal.record(cx.now, ShowCommand::Secrets(secrets));
        }
        self.publication.follow_setup(cx, common);
        self.replication.follow_trust(cx, common);
        self.replication.follow_pace(cx, common);
        if common.suspicion.is_none() {
            self.follow_line(cx, common);
        }
        if let Some(link) = self.replication.link() {
            Partner::send_setup(common, link, false, cx.out);
            self.replication.send_scripts(Some(cx.now), common, self.frames.script_states(), cx.out);
            self.send_page_part(cx, common, link);
        }
        self.leave_if_due(cx, common)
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
        let is_crew = common.trust.is_crew(cx.membership, link);
        match message {
            StandbyMessage::Follow(offered) => self.on_follow(cx, common, link, from, offered != Some(current)),
            StandbyMessage::Rival(theirs) => {
                let ours = self.claim(cx, common);
                let has_lost = self.election.judge(cx, common, link, from, ours, theirs)?;
                if has_lost {
                    return Some(stand_down(cx, common, from));
                }
                common.tell(link, StandbyMessage::StandDown { epoch: theirs.epoch }, cx.out);
            }
            StandbyMessage::StandDown { epoch: loser } if loser == epoch && (is_crew || common.trust.is_guest()) => {
                return Some(stand_down(cx, common, from));
            }
            StandbyMessage::Copy { pairing, journal, session, records, end }
                if pairing == (Pairing { epoch, number: 0 }) =>
            {
                let is_same_journal = journal == common.show().run().map(|run| run.journal);
                if is_same_journal {
                    self.merge(cx, common, is_crew, records, session, end.is_some());
                }
                common.tell(link, StandbyMessage::Copied(pairing), cx.out);
                if end.is_some() {
                    let result = is_same_journal.then(Applied::default).ok_or("it is another journal".into());
                    common.answer(cx, Requester { link, request: 0 }, result);
                }
            }
            _ if self.replication.link() != Some(link) => {}
            StandbyMessage::Setup { outputs, secrets, file } if is_crew => {
                Partner::on_setup(common, outputs);
                common.journal.record(cx.now, ShowCommand::Secrets(*secrets));
                self.replication.standbys_file = file;
                self.follow_standbys_file(cx, common);
                cx.out.request_upkeep();
            }
            StandbyMessage::Copy { pairing, session, records, end, .. } if pairing == current => {
                self.replication.has_copied = true;
                self.merge(cx, common, is_crew, records, session, end.is_some());
                common.tell(link, StandbyMessage::Copied(pairing), cx.out);
                if end.is_some() {
                    self.follow_changes(common, cx.out);
                    self.replication.start_copy(common, pairing, cx.out);
                    self.follow_standbys_file(cx, common);
                    cx.out.request_upkeep();
                }
            }
            StandbyMessage::Copied(pairing) if pairing == current => self.replication.on_copied(cx.out),
            StandbyMessage::Leave(pairing) if pairing == current => self.replication.on_closed(link),
            StandbyMessage::Stored(sequence) => self.replication.on_stored(sequence),
            StandbyMessage::WantPage { hash, offset } => self.replication.wanted_page = Some((hash, offset)),
            StandbyMessage::TakeBack if is_crew && !common.is_own() && self.can_hand_over(common) => {
                return self.hand_over(cx, common, false);
            }
            // A guest could otherwise run the show for good, once it has been the standby.
            StandbyMessage::Order { request, .. } if !is_crew => {
                let host = cx.membership.members.name(cx.membership.members.me());
                let cause = format!("this node is a guest, and gives no orders; use the desk of {host}");
                common.answer(cx, Requester { link, request }, Err(cause.into()));
            }
            StandbyMessage::Order { request, command, given, .. }
                if command.order != Order::Game && self.is_overtaken(cx, link, given) =>
            {
                let cause = "that order was held up, and a later one has overtaken it; give it again if it still fits";
                common.answer(cx, Requester { link, request }, Err(cause.into()));
            }
            StandbyMessage::Order { request, command, .. } if command.order == Order::HandOver => {
                return self.on_handover_order(cx, common, Requester { link, request }, &command);
            }
            StandbyMessage::Order { request, command, featured, .. } => {
                self.on_command(cx, common, Requester { link, request }, &command, featured);
            }
            _ => {}
        }
        None
    }

    /// Whether this host's own desk has given an order well after the standby's gave one, at `given` by its clock.
    fn is_overtaken(&self, cx: &Context<'_>, link: LinkId, given: Time) -> bool {
        let given = cx.membership.links.offset(link).map(|offset| offset.to_local(given));
        given.is_some_and(|given| self.own_order_at - given > CONCURRENT_ORDERS)
    }

    /// Takes in a part of another device's copy.
    fn merge(
        &mut self,
        cx: &mut Context<'_>,
        common: &mut Common,
        is_from_crew: bool,
        records: Vec<Record>,
        session: SessionTag,
        is_last: bool,
    ) {
        let before = common.journal.recent.len();
        // Crew take a guest's records only as its standby. Otherwise a guest could give orders by handing some in.
        let is_guest = common.trust.is_guest();
        for record in records.into_iter().filter(|record| is_from_crew || is_guest && !record.is_crews_alone()) {
            common.journal.record(cx.now, ShowCommand::Merge { record, session });
        }
        let mut added = common.journal.recent[before..].iter();
        self.replication.has_added_to_ended_session |= added.any(|(own, _)| common.show().changes_last_archive(own));
        if is_last && std::mem::take(&mut self.replication.has_added_to_ended_session) {
            common.journal.archive_ended_session();
        }
        self.follow_app(cx, common);
    }

    /// Takes an edit of the standby's file. That waits for the standby's own records, which say what the file was before.
    fn follow_standbys_file(&mut self, cx: &mut Context<'_>, common: &mut Common) {
        let has_merged = self.replication.has_merged();
        if let Some(app) = &self.replication.standbys_file.take_if(|_| has_merged) {
            let news = FileNews { host: self.standby(common), app, was_stopped: false, leads: false };
            common.journal.record(cx.now, ShowCommand::File(news));
            self.follow_app(cx, common);
        }
    }

    /// Pages yield to the crowd.
    fn send_page_part(&mut self, cx: &mut Context<'_>, common: &Common, link: LinkId) {
        let has_room = !self.congestion.room.is_full && !cx.membership.links.is_sparing();
        if has_room
            && self.replication.page_sent.is_none_or(|sent| cx.now - sent >= PAGE_PART_INTERVAL)
            && let Some(part) = self.replication.wanted_page.take().and_then(|(hash, at)| common.pages.part(hash, at))
        {
            self.replication.page_sent = Some(cx.now);
            common.tell(link, part, cx.out);
        }
    }

    /// Makes `from` the standby, if it is first in line. `is_unaware` if it has not seen the last pairing.
    fn on_follow(&mut self, cx: &mut Context<'_>, common: &mut Common, link: LinkId, from: NodeId, is_unaware: bool) {
        let standby = self.standby(common);
        // A request that crossed the answer on a slow link must not begin the pairing again.
        let is_recent = |partner: &Partner| cx.now - partner.paired < CROSSING_TIME + cx.membership.links.slack;
        let has_crossed =
            is_unaware && self.replication.link() == Some(link) && common.partner.as_ref().is_some_and(is_recent);
        if !self.line.has(from) {
            self.find_candidates(cx, common);
        }
        // After a stall, only the standby from before it can vouch that nobody has taken over.
        let is_too_soon = common.suspicion.is_some() && common.partner.as_ref().is_some_and(|own| own.node != from);
        if has_crossed || is_too_soon || !self.line.lets_follow(from, standby) {
            return;
        }
        common.journal.record(cx.now, ShowCommand::Share(true));
        let Some(run) = common.show().run() else { return };
        let is_crew = common.trust.is_crew(cx.membership, link);
        let is_own = cx.membership.members.beacon(from).is_some_and(|beacon| !beacon.own_apps.is_empty());
        self.line.on_paired(from);
        self.replication.pair(link, is_crew);
        common.partner = Some(Partner::new(cx, link, from, is_own, is_crew));
        if let Some(secrets) = common.secrets() {
            common.journal.record(cx.now, ShowCommand::Secrets(secrets));
        }
        let accept = Accept {
            run,
            started: common.journal.clock.started,
            number: self.replication.pairings,
            is_own: common.is_own(),
            has_votes: common.show().has_votes_to_keep(),
        };
        common.tell(link, StandbyMessage::Accept(accept), cx.out);
        // The standby may have to take over before the next frame, and then goes on from this one.
        if common.last_tick.is_some() {
            let stage = &common.show().stage;
            let millis = common.journal.clock.millis_at(cx.now);
            let frame = stage.controls.filter(millis, &stage.app, common.journal.frame.clone());
            cx.out.send(link, Message::Frame(self.game.add_to(cx.now, common.show(), &frame).unwrap_or(frame)));
        }
        if standby != Some(from) {
            let (partner, app) = (common.partner_name(), common.quoted_name());
            cx.out.info(format!("{partner} stands by for {app}"));
            if common.is_own() && !is_own {
                cx.out.info(format!("Ctrl-C ends {app}; to leave it running on {partner}, hand it over first"));
            }
        }
    }

    fn claim(&self, cx: &Context<'_>, common: &Common) -> Claim {
        let is_heard = |&link: &LinkId| link != LinkId::LOCAL && cx.membership.links.is_responsive(cx.now, link);
        let servers = self.followers.links().filter(is_heard).count() as u32;
        let has_audience = common.suspicion.is_none() && !self.election.is_alone(cx.now);
        Claim {
            epoch: self.publication.settings.epoch,
            journal: common.show().run().map_or(0, |run| run.journal),
            audience: if has_audience { common.population().saturating_add(servers) } else { 0 },
            has_votes: common.show().has_votes_to_keep(),
            ballots: common.show().ballot_count() as u64,
            age_ms: cx.now.millis_since(self.election.since),
        }
    }
}
