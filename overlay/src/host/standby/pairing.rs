//! How a host becomes the standby, and what keeps the pair together.

use std::time::Duration;

use sage_aggregation::{Time, quoted};

use super::{HostedApp, Partner, Surroundings};
use crate::identity::{LinkId, NodeId};
use crate::show::Run;
use crate::wire::{HostRole, Message, Pairing, StandbyMessage};

const ASKING_INTERVAL: Duration = Duration::from_millis(500);
/// How long after an answer a request may still arrive that was sent before it, besides what a full channel adds.
const CROSSING_TIME: Duration = Duration::from_secs(3);
/// How long a partner that has gone is dialled more often than other servers. Until the two meet, both may be active.
const SEARCH_TIME: Duration = Duration::from_secs(600);

impl HostedApp {
    /// Asks the active host to be its standby, unless it has one.
    pub(super) fn ask_to_follow(&mut self, cx: &mut Surroundings<'_>) {
        let Some(host_link) = cx.host_link.filter(|host_link| host_link.is_live() && host_link.table().is_some())
        else {
            return;
        };
        // The active host drops a standby that is too far behind, or has asked on another link that has failed since.
        let has_waited =
            self.succession.partner.as_ref().is_some_and(|partner| cx.now - partner.paired >= 2 * ASKING_INTERVAL);
        let is_dropped = host_link.standby().is_none() && has_waited;
        if host_link.standby().is_some_and(|standby| standby != host_link.me()) {
            self.succession.role = HostRole::Waiting;
            self.journal.unpair();
        } else if let Some(link) = host_link.link().filter(|&link| is_dropped || self.journal.mirror() != Some(link))
            && cx.now >= self.succession.next_message
        {
            self.succession.next_message = cx.now + ASKING_INTERVAL;
            self.tell(link, StandbyMessage::Follow(self.succession.offered), cx.out);
        }
    }

    pub(super) fn on_follow(
        &mut self,
        cx: &mut Surroundings<'_>,
        link: LinkId,
        from: NodeId,
        offered: Option<Pairing>,
    ) {
        let (standby, (run, started)) = (self.standby(), self.journal.run_and_start());
        // A request that crossed the answer on a slow link must not begin the pairing again.
        let is_recent = |partner: &Partner| cx.now - partner.paired < CROSSING_TIME + cx.membership.links.slack;
        let has_crossed = self.journal.mirror() == Some(link)
            && offered != Some((run.epoch, self.succession.pairings))
            && self.succession.partner.as_ref().is_some_and(is_recent);
        if has_crossed || standby.is_some_and(|standby| standby != from) {
            return;
        }
        self.succession.pairings += 1;
        self.tell(link, StandbyMessage::Accept { run, started, number: self.succession.pairings }, cx.out);
        self.pair(cx, link, from);
        // The standby may have to take over before the next frame, and then goes on from this one.
        if self.succession.last_tick.is_some() {
            cx.out.send(
                link,
                Message::Frame(self.controls().apply(
                    self.journal.millis_at(cx.now),
                    &self.settings.app,
                    self.last_frame.clone(),
                )),
            );
        }
        if standby.is_none() {
            cx.out.info(format!("{} stands by for {}", self.partner_name(), quoted(self.app().name())));
        }
    }

    pub(super) fn on_accept(&mut self, cx: &mut Surroundings<'_>, link: LinkId, from: NodeId, run: Run, started: Time) {
        let Some(offset) = cx.membership.links.offset(link) else { return };
        let ledger = self.journal.ledger();
        let unrelated =
            ledger.ballots().filter(|ballot| !ballot.value.is_null() && self.journal.id() != run.journal).count();
        self.journal.follow_run(run, offset.to_local(started));
        self.pair(cx, link, from);
        let app = quoted(self.app().name());
        if unrelated > 0 {
            cx.out.warn(format!(
                "the {unrelated} ballots that this host had for {app} are of another session, and are archived"
            ));
        }
        if std::mem::replace(&mut self.succession.role, HostRole::Standby) != HostRole::Standby {
            cx.out.info(format!("standing by for {app}, which {} hosts", self.partner_name()));
        }
    }

    /// The link of the pair has closed.
    pub fn on_pair_closed(&mut self, link: LinkId) {
        if self.journal.mirror() == Some(link) {
            self.journal.unpair();
        }
    }

    /// Stops waiting for a partner that is silent or slow, tells it how things stand, and looks for one that has gone.
    pub(super) fn keep_pair(&mut self, cx: &mut Surroundings<'_>) {
        self.share_secrets(cx);
        let (now, links) = (cx.now, &cx.membership.links);
        self.journal.time_out(now, self.journal.mirror().is_none_or(|link| links.is_responsive(now, link)));
        let (state, link) = ((self.app_file, self.journal.is_in_step()), self.journal.mirror());
        let Some(partner) = &mut self.succession.partner else { return };
        if let Some(beacon) = cx.membership.members.beacon(partner.node) {
            partner.listen.clone_from(&beacon.listen);
        }
        if link.is_some() {
            partner.linked = now;
        }
        if now - partner.linked < SEARCH_TIME && links.slack.is_zero() {
            cx.membership.seek(now, partner.node, &partner.listen, cx.out);
        }
        if let Some(link) = link.filter(|_| partner.ours.replace(state) != Some(state)) {
            self.tell(link, StandbyMessage::State { app_file: state.0, in_step: state.1 }, cx.out);
        }
    }

    /// Whether this host and its partner have the same journal.
    pub(super) fn is_in_step(&self) -> bool {
        let is_told =
            self.succession.partner.as_ref().and_then(|partner| partner.theirs).is_some_and(|(_, in_step)| in_step);
        self.journal.is_in_step() && (is_told || self.succession.role == HostRole::Active)
    }

    pub(super) fn has_other_app_file(&self) -> bool {
        let theirs = self.succession.partner.as_ref().and_then(|partner| partner.theirs);
        theirs.is_some_and(|(app_file, _)| app_file != self.app_file)
    }

    pub(super) fn partner_name(&self) -> String {
        quoted(self.succession.partner.as_ref().map_or("", |partner| &partner.name))
    }

    fn pair(&mut self, cx: &mut Surroundings<'_>, link: LinkId, node: NodeId) {
        let beacon = cx.membership.members.beacon(node);
        let (name, listen) =
            beacon.map_or((node.short(), Vec::new()), |beacon| (beacon.name.clone(), beacon.listen.clone()));
        let is_relayed = cx.membership.links.is_relayed(link);
        self.succession.partner =
            Some(Partner { node, name, listen, is_relayed, paired: cx.now, linked: cx.now, theirs: None, ours: None });
        self.journal.pair(link);
        cx.out.request_upkeep();
    }
}
