//! Ballots: which one stands, and when it is confirmed.

use std::collections::BTreeMap;

use sage_aggregation::{Datum, Kind, SourceKey, Stamp, Time};

use super::HostedApp;
use super::holdings::Untold;
use super::journal::Batch;
use super::tallies::Tallies;
use crate::app::{ActionId, App};
use crate::collections::RecentMap;
use crate::identity::{LinkId, NodeId, hash};
use crate::limits;
use crate::machine::Outbox;
use crate::show::{Ballot, Ledger, Record};
use crate::wire::{BallotRequest, Message, Receipt};

pub(super) struct Ballots {
    pub tallies: Tallies,
    pub untold: Untold,
    /// The numbers of the ballots that each action's last reset voided. A source that names no round may send one again.
    voided: BTreeMap<String, BTreeMap<SourceKey, Stamp>>,
    /// The parent of each source's last ballot, if that had no number.
    unnumbered: BTreeMap<SourceKey, NodeId>,
    /// The highest number of each run that another run's ballot has superseded, by [`run_key`]. A copy that comes late on a
    /// new link may seem younger than it is.
    superseded: RecentMap<(SourceKey, u64), u64>,
}

impl Ballots {
    pub fn new(app: &App, ledger: &Ledger) -> Self {
        let (untold, voided, unnumbered, superseded) = Default::default();
        Self { tallies: Tallies::new(app, ledger), untold, voided, unnumbered, superseded }
    }

    fn is_superseded(&self, action: &str, source: SourceKey, stamp: Option<Stamp>) -> bool {
        stamp.is_some_and(|stamp| self.superseded.get(&run_key(action, source, stamp)) >= Some(&stamp.seq))
    }

    fn supersede(&mut self, action: &str, source: SourceKey, loser: Option<Stamp>, winner: Option<Stamp>) {
        if let Some(loser) = loser.filter(|loser| winner.is_none_or(|winner| winner.run != loser.run)) {
            let highest = self.superseded.get_or_insert_with(run_key(action, source, loser), || 0);
            *highest = loser.seq.max(*highest);
        }
    }
}

/// Names one run's ballots on one action.
fn run_key(action: &str, source: SourceKey, stamp: Stamp) -> (SourceKey, u64) {
    (source, hash(&[action.as_bytes(), &stamp.run.to_be_bytes()]))
}

/// Whether a ballot with this number and time is a later act than the one that is `held`, or the same.
pub(super) fn follows(stamp: Option<Stamp>, at: u64, held: &Ballot) -> bool {
    match (stamp, held.stamp) {
        (Some(new), Some(held)) if new.run == held.run => new.seq >= held.seq,
        _ => at >= held.at,
    }
}

impl HostedApp {
    /// Counts a ballot from now on, or says why not. Its receipt must wait for the disk.
    pub(super) fn cast(&mut self, now: Time, parent: NodeId, request: BallotRequest) -> Result<(), Receipt> {
        let BallotRequest { source, group, action, stamp, at, claimed_ms, round, value } = request;
        let at = at - crate::millis(claimed_ms);
        let (app, ledger) = (&self.settings.app, self.journal.ledger());
        let action = app.action(ActionId { group, action }, Kind::Ballot);
        let action = action.filter(|action| value.is_none_or(|value| action.admits(value))).ok_or(Receipt::Unfit)?;
        let (name, current) = (action.name(), ledger.round(action.name()));
        let voided = self.ballots.voided.get(name).and_then(|voided| voided.get(&source)).zip(stamp);
        // Round 0 is one that the voter was not told. A round is named by its start, so the ballot's time decides.
        let is_of_other_round = if round == 0 { self.journal.millis_at(at) < current } else { round != current };
        if is_of_other_round || voided.is_some_and(|(old, new)| old.run == new.run && old.seq >= new.seq) {
            return Err(Receipt::Reset);
        }
        let (value, at) =
            (value.map(|value| action.write(value)).unwrap_or_default(), self.journal.millis_at(at.min(now)));
        let held = ledger.ballot(name, source);
        // One parent's messages arrive in order, while estimates of time carry the link's jitter.
        let is_in_order = stamp.is_none() && self.ballots.unnumbered.get(&source) == Some(&parent);
        let is_closed = ledger.controls().closed.contains(name) || !self.is_current(name);
        let is_superseded = |held: &Ballot| {
            held.stamp.map(|own| own.run) != stamp.map(|new| new.run) && self.ballots.is_superseded(name, source, stamp)
        };
        match held {
            Some(held) if stamp.is_some() && held.stamp == stamp => return Ok(()),
            Some(held) if !is_in_order && (!follows(stamp, at, held) || is_superseded(held)) => {
                self.ballots.supersede(name, source, stamp, held.stamp);
                return if held.value == value { Ok(()) } else { Err(Receipt::Superseded) };
            }
            // The repeat changes no result, but a ballot that was cast before it and is still on its way must not stand.
            Some(held) if is_closed && held.value == value => {
                self.record_ballot(Ballot { stamp, at, ..held.clone() });
                return Ok(());
            }
            _ if is_closed => return Err(Receipt::Closed),
            None if ledger.ballot_count() >= limits::BALLOTS => return Err(Receipt::Busy),
            _ => {}
        }
        match stamp {
            None => self.ballots.unnumbered.insert(source, parent),
            Some(_) => self.ballots.unnumbered.remove(&source),
        };
        let group = app.groups()[usize::from(group)].name.as_str().into();
        self.record_ballot(Ballot { action: name.into(), source, group, value, stamp, at, round: current });
        // The ballot may have crossed its voter's change of group on another link.
        self.move_ballots_with(source);
        Ok(())
    }

    /// Puts `ballot` in the ledger, in place of its source's last.
    pub(super) fn record_ballot(&mut self, mut ballot: Ballot) {
        let ledger = self.journal.ledger();
        let held = ledger.ballot(&ballot.action, ballot.source);
        let after = held.map_or(0, |held| held.at.saturating_add(1));
        self.ballots.supersede(&ballot.action, ballot.source, held.and_then(|held| held.stamp), ballot.stamp);
        (ballot.at, ballot.round) = (ballot.at.max(after), ledger.round(&ballot.action));
        self.ballots.tallies.count(&self.settings.app, &ballot);
        self.ballots.untold.note_ballot(ballot.source, &ballot.action);
        self.journal.append(Record::Cast(ballot));
    }

    /// Moves the open ballots of a source that shows them into its group. A simple source's stay until it votes again.
    pub(super) fn move_ballots_with(&mut self, source: SourceKey) {
        let (app, ledger) = (&self.settings.app, self.journal.ledger());
        let Some(member) = ledger.member(source).filter(|_| self.parents.wanting_ballots(source).next().is_some())
        else {
            return;
        };
        let is_open = |name: &str| !ledger.controls().closed.contains(name) && self.is_current(name);
        let open = self.ballots.tallies.of(source).filter(|(_, name, _)| is_open(name));
        let left_behind =
            open.filter_map(|(_, name, _)| ledger.ballot(name, source)).filter(|held| held.group != member.group);
        let moved = left_behind.map(|held| Ballot { group: member.group.clone(), ..held.clone() });
        for ballot in Vec::from_iter(moved.filter(|ballot| ballot.fits(app))) {
            self.record_ballot(ballot);
        }
    }

    /// Begins a round of `action`, and says how many ballots that has voided.
    pub(super) fn begin_round(&mut self, action: &str, round: u64) -> usize {
        let cast = || self.journal.ledger().ballots_of(action);
        let cleared = cast().filter(|ballot| !ballot.value.is_null()).count();
        cast().for_each(|ballot| self.ballots.untold.note_ballot(ballot.source, action));
        let voided = self.ballots.voided.entry(action.into()).or_default();
        if voided.len() >= limits::REMEMBERED {
            voided.clear();
        }
        voided.extend(cast().filter_map(|ballot| Some((ballot.source, ballot.stamp?))));
        self.ballots.tallies.clear(action);
        self.notices.on_reset(action);
        self.journal.append_order(Record::Reset { reset: action.into(), round });
        cleared
    }

    /// The ballots of `action` that the app has no place for.
    pub(super) fn unfit_ballots(&self, action: &str) -> impl Iterator<Item = &Ballot> {
        self.journal.ledger().ballots_of(action).filter(|ballot| !ballot.value.is_null() && !ballot.fits(self.app()))
    }

    /// Gives the votes for a choice that is gone to another choice, and says how many they were.
    pub(super) fn move_votes(&mut self, action: &str, from: &str, to: &Datum) -> usize {
        let stranded = self.unfit_ballots(action).filter(|ballot| ballot.value.as_str() == Some(from));
        let moved = stranded.map(|ballot| Ballot { value: to.clone(), ..ballot.clone() });
        let moved = Vec::from_iter(moved.filter(|ballot| ballot.fits(self.app())));
        moved.into_iter().map(|ballot| self.record_ballot(ballot)).count()
    }

    /// Starts a write unless one is under way, so that a slow disk means larger batches, and sends the answers that
    /// are due.
    pub(super) fn store(&mut self, out: &mut Outbox) {
        self.journal.flush_mirror(self.settings.app.name(), false, out);
        self.follow_scores();
        if !self.journal.is_writing() {
            let holdings = self.take_holdings();
            self.journal.write(self.settings.app.name(), holdings, out);
        }
        while let Some(batch) = self.journal.next_durable() {
            self.answer(batch, out);
        }
    }

    pub fn on_stored(&mut self, out: &mut Outbox) {
        self.journal.on_stored(self.settings.app.name(), out);
        self.store(out);
    }

    /// Receipts go first, so that a parent can tell a holding which is no news to the voter.
    fn answer(&self, Batch { receipts, holdings, .. }: Batch, out: &mut Outbox) {
        for (link, receipts) in by_link(receipts.into_iter().map(|(link, number, receipt)| (link, (number, receipt)))) {
            out.send(link, Message::Receipts(self.tag, receipts));
        }
        for (link, holdings) in by_link(holdings.into_iter()) {
            self.send_holdings(link, holdings, out);
        }
    }
}

fn by_link<T>(items: impl Iterator<Item = (LinkId, T)>) -> BTreeMap<LinkId, Vec<T>> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    items.for_each(|(link, item)| grouped.entry(link).or_default().push(item));
    grouped
}
