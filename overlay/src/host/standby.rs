//! The standby: follows the active host's log, forwards orders to it, and takes over when it goes.
//!
//! A standby decides nothing. At a pairing it first offers its own records, which the active host merges. It then gets a
//! copy of the whole show, which replaces its own, and from there on applies each record that the active host appends.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::Time;

use super::common::{Common, Progress};
use super::journal::Clock;
use super::succession::{CopySender, FailureDetector, Handover, Invitation, Partner, Transition};
use super::{Context, Requester};
use crate::identity::LinkId;
use crate::machine::{Finished, Outbox};
use crate::show::{Command, OrderError, Record, Show};
use crate::timeouts::{FOLLOW_INTERVAL, FORWARD_TIMEOUT, MIRROR_TIMEOUT};
use crate::wire::{Pairing, Report, StandbyMessage};

/// Two clocks drift apart by at most one part in this many.
const MOST_DRIFT: u32 = 1000;

pub(super) struct Standby {
    pub detector: FailureDetector,
    pairing: Pairing,
    /// When the active host's run began, by its own clock.
    run_started: Time,
    /// The link to the active host, until it closes.
    link: Option<LinkId>,
    /// This host's own records, on their way to be merged.
    own_copy: CopySender,
    log: Log,
    /// Whether the active host is a guest, whose word does not count for all records.
    is_from_guest: bool,
    /// Whether this device lacks some of the show, until the copy is whole.
    pub is_incomplete: bool,
    /// Whether this host's show has nothing that the active host's lacks.
    is_merged: bool,
    /// Whether the active host has last said that this one is in step.
    is_told_in_step: bool,
    pub is_behind: bool,
    /// The orders that the active host has yet to answer or to save, by their numbers.
    forwarded: BTreeMap<u64, Forwarded>,
    /// The summaries of an active host that is handing over.
    handed_over: Vec<Report>,
}

/// How far this host has got with the active host's log.
enum Log {
    /// The copy so far. Until it is whole, a takeover goes on from the show that this host had. If it had none of this
    /// journal, the copy goes straight into the journal.
    Copying(Option<Box<Show>>),
    Following {
        /// The active host's sequence number of the last record that has been applied.
        applied: u64,
        /// The journal's own sequence number of the copy.
        copy: u64,
        /// The last sequence number that the active host has been told is on this disk.
        reported: Option<u64>,
    },
}

struct Forwarded {
    sent: Time,
    /// The active host's sequence number of the order's last record, once it has answered.
    sequence: Option<u64>,
}

impl Standby {
    /// Accepts a pairing. If this host `has_own_records`, which the active host may lack, it sends them first.
    pub fn begin(
        cx: &mut Context<'_>,
        common: &mut Common,
        invitation: Invitation,
        has_own_records: bool,
    ) -> Box<Self> {
        let Invitation { link, from, run, started, pairing, is_own, is_crew } = invitation;
        common.partner = Some(Partner::new(cx, link, from, is_own, is_crew));
        // A pairing that ended before any of its copy had come has left only the journal's name.
        let is_empty = common.emptied_at == Some(common.journal.appended);
        let is_same_journal = !is_empty && common.show().run().is_some_and(|own| own.journal == run.journal);
        if !is_same_journal {
            if let ballots @ 1.. = common.show().cast_count() {
                let app = common.quoted_name();
                cx.out.warn(format!(
                    "the {ballots} ballots that this host had for {app} are of another session, and are archived"
                ));
            }
            let mut show = if is_crew { Show::from_iter([Record::Run(run)]) } else { common.show().crews_part() };
            show.apply(Record::Run(run));
            common.journal.replace(show);
            common.apply_file(cx.now);
            common.emptied_at = Some(common.journal.appended);
        }
        // The active host has this one's secrets before the two are in step.
        Partner::send_setup(common, link, true, cx.out);
        let own = if is_same_journal && has_own_records { common.show().clone() } else { Show::default() };
        let kept = if is_crew { Show::default() } else { common.show().crews_part() };
        let mut detector = FailureDetector::new(cx.now);
        detector.host_heard = cx.now;
        let standby = Box::new(Self {
            detector,
            pairing,
            run_started: started,
            link: Some(link),
            own_copy: CopySender::start(common.id(), link, pairing, !is_crew, own, 0, cx.out),
            log: Log::Copying(is_same_journal.then(|| Box::new(kept))),
            is_from_guest: !is_crew,
            is_incomplete: !is_same_journal,
            is_merged: !has_own_records,
            is_told_in_step: false,
            is_behind: false,
            forwarded: BTreeMap::new(),
            handed_over: Vec::new(),
        });
        standby.follow_clock(cx, common);
        standby.ask_for_page(common, cx.out);
        standby
    }

    pub fn link(&self) -> Option<LinkId> {
        self.link
    }

    /// Whether this host's show is an earlier state of the one that `invitation` comes from.
    pub fn has_followed(&self, invitation: &Invitation) -> bool {
        self.is_merged && self.pairing.epoch == invitation.pairing.epoch
    }

    pub fn is_in_step(&self) -> bool {
        self.link.is_some() && self.is_told_in_step && !self.is_behind
    }

    pub fn follow_role(&mut self, cx: &mut Context<'_>, common: &mut Common) -> Option<Transition> {
        self.follow_clock(cx, common);
        let paired_for = common.partner.as_ref().map(|partner| cx.now - partner.paired).unwrap_or_default();
        let is_heard = self.link.is_none_or(|link| cx.membership.links.is_responsive(cx.now, link));
        self.is_behind = !is_heard || (!self.is_told_in_step && paired_for >= MIRROR_TIMEOUT);
        if let Some(link) = self.link {
            Partner::send_setup(common, link, true, cx.out);
        }
        self.give_up_orders(cx.now, common, |order| cx.now - order.sent >= FORWARD_TIMEOUT);
        if let Some(host_link) = FailureDetector::active_host(cx, common) {
            // The active host drops a standby that is too far behind, or has asked on another link that has failed since.
            let is_dropped = host_link.standby().is_none() && paired_for >= 2 * FOLLOW_INTERVAL;
            self.is_behind |= is_dropped;
            // The table may still name the standby that this one has replaced.
            let has_settled = self.is_told_in_step || self.link.is_none() || paired_for >= 2 * FOLLOW_INTERVAL;
            let is_other_run = host_link.settings().epoch != self.pairing.epoch;
            if host_link.standby().is_some_and(|standby| standby != host_link.me()) {
                if has_settled || is_other_run {
                    return Some(Transition::Wait);
                }
            } else if is_dropped || host_link.link() != self.link {
                self.detector.ask_to_follow(cx, common, host_link);
            }
        }
        self.detector.take_over_if_due(cx, common, !self.is_incomplete)
    }

    pub fn on_message(
        &mut self,
        cx: &mut Context<'_>,
        common: &mut Common,
        link: LinkId,
        message: StandbyMessage,
    ) -> Option<Transition> {
        if self.link != Some(link) {
            return None;
        }
        match message {
            StandbyMessage::Copy { pairing, records, end, .. } if pairing == self.pairing => {
                self.on_copy(cx.now, common, records, end);
                common.tell(link, StandbyMessage::Copied(pairing), cx.out);
            }
            StandbyMessage::Copied(pairing) if pairing == self.pairing => self.own_copy.on_copied(cx.out),
            StandbyMessage::Records { after, last, records } => match &mut self.log {
                Log::Following { applied, .. } if *applied == after => {
                    *applied = last;
                    for record in records {
                        if self.believes(cx.now, common, &record) {
                            common.journal.append(record);
                        }
                    }
                }
                // A message has been unreadable, and only a new pairing can fill the gap.
                _ => self.unpair(cx.now, common),
            },
            StandbyMessage::Setup { outputs, .. } => Partner::on_setup(common, outputs),
            StandbyMessage::Script(saved) if common.show().stage.app.find(&saved.group, &saved.action).is_some() => {
                common.scripts.retain(|held| (&held.group, &held.action) != (&saved.group, &saved.action));
                common.scripts.push(saved);
            }
            StandbyMessage::PagePart { hash, offset, bytes } if common.pages.on_part(hash, offset, &bytes) => {
                self.ask_for_page(common, cx.out);
            }
            StandbyMessage::InStep(is_told_in_step) => {
                self.is_told_in_step = is_told_in_step;
                self.is_behind &= !is_told_in_step;
            }
            StandbyMessage::Kept(pairing) if pairing == self.pairing => common.has_unique_records = false,
            StandbyMessage::Counted(presses) => {
                for (source, number) in presses {
                    common.press_numbers.note(source, number);
                }
            }
            StandbyMessage::Unfiltered(frame) => common.journal.frame = frame,
            StandbyMessage::Answer { request, result, sequence } => {
                self.forwarded.get_mut(&request).filter(|order| order.sequence.is_none())?.sequence = Some(sequence);
                if result.is_err() {
                    self.forwarded.remove(&request);
                }
                common.progress.push(Progress::Decided(request, result));
            }
            StandbyMessage::Saved { request, is_saved } => {
                self.forwarded.get(&request)?.sequence?;
                self.forwarded.remove(&request);
                common.progress.push(Progress::Saved(request, is_saved));
            }
            StandbyMessage::Summaries(report) => {
                self.handed_over.retain(|earlier| earlier.group != report.group);
                self.handed_over.push(report);
            }
            StandbyMessage::HandOver { tick, presses, operator_presses, is_chosen } if common.can_take_over() => {
                cx.out.info(format!("{} has handed {} over to this node", common.partner_name(), common.quoted_name()));
                let reports = std::mem::take(&mut self.handed_over);
                return Some(Transition::AcceptHandover(Handover {
                    tick,
                    reports,
                    presses,
                    operator_presses,
                    is_chosen,
                }));
            }
            _ => {}
        }
        None
    }

    /// Passes an order on to the active host, whose answer follows the order's records.
    pub fn forward(
        &mut self,
        cx: &mut Context<'_>,
        common: &mut Common,
        request: u64,
        command: &Command,
        featured: u64,
    ) {
        self.forwarded.insert(request, Forwarded { sent: cx.now, sequence: None });
        let Some(link) = self.link else { return self.give_up_orders(cx.now, common, |_| true) };
        let command = Box::new(command.clone());
        common.tell(link, StandbyMessage::Order { request, command, featured, given: cx.now }, cx.out);
    }

    pub fn ask_for_page(&self, common: &mut Common, out: &mut Outbox) {
        if let Some((link, request)) = self.link.and_then(|link| Some((link, common.pages.next_request()?))) {
            common.tell(link, request, out);
        }
    }

    pub fn on_computed(&mut self, finished: &Finished, out: &mut Outbox) {
        self.own_copy.on_computed(finished, out);
    }

    pub fn on_closed(&mut self, now: Time, common: &mut Common, link: LinkId) {
        if self.link == Some(link) {
            self.unpair(now, common);
        }
    }

    /// Nothing more will come from the active host in this pairing.
    fn unpair(&mut self, now: Time, common: &mut Common) {
        self.link = None;
        self.give_up_orders(now, common, |_| true);
    }

    /// Ends the pairing from this side. An active host with no records to send would not notice.
    pub fn leave(&mut self, cx: &mut Context<'_>, common: &mut Common) {
        if let Some(link) = self.link {
            common.tell(link, StandbyMessage::Leave(self.pairing), cx.out);
        }
        self.unpair(cx.now, common);
    }

    /// Tells the active host how much of its log is on this disk.
    pub fn flush(&mut self, common: &Common, out: &mut Outbox) {
        let journal = &common.journal;
        if let Log::Following { applied, copy, reported } = &mut self.log
            && let Some(link) = self.link.filter(|_| journal.stored >= *copy)
        {
            let stored = applied.saturating_sub(journal.appended - journal.stored);
            if *reported != Some(stored) {
                *reported = Some(stored);
                common.tell(link, StandbyMessage::Stored(stored), out);
            }
        }
    }

    /// Keeps the journal's clock with the active host's, since a merge compares their times. A slow round trip may be
    /// lopsided, so it replaces a quicker one only when the clocks may have drifted as far.
    fn follow_clock(&self, cx: &Context<'_>, common: &mut Common) {
        let links = &cx.membership.links;
        let Some(link) = self.link else { return };
        let Some((offset, round_trip)) = links.offset(link).zip(links.quickest_round_trip(link)) else { return };
        let is_worse = |(at, best): (Time, Duration)| round_trip > best + (cx.now - at) / MOST_DRIFT;
        let is_due = common.journal.clock.epoch != self.pairing.epoch || !common.clock_set.is_some_and(is_worse);
        let clock = Clock { epoch: self.pairing.epoch, started: offset.to_local(self.run_started) };
        if is_due && (!self.is_from_guest || common.is_plausible(cx.now, clock.millis_at(cx.now))) {
            common.journal.clock = clock;
            common.clock_set = Some((cx.now, round_trip));
        }
        if !self.is_from_guest {
            common.trusted_clock = common.journal.clock;
        }
    }

    /// Takes a part of the copy. The last has the sequence number at which the copy `end`s.
    fn on_copy(&mut self, now: Time, common: &mut Common, mut records: Vec<Record>, end: Option<u64>) {
        records.retain(|record| self.believes(now, common, record));
        let Log::Copying(copy) = &mut self.log else { return };
        for record in records {
            match copy {
                Some(show) => _ = show.apply(record),
                None => common.journal.append(record),
            }
        }
        if let Some(applied) = end {
            if let Some(show) = copy.take() {
                common.journal.replace(*show);
            }
            self.log = Log::Following { applied, copy: common.journal.appended, reported: None };
            self.is_merged = true;
            self.is_incomplete = false;
        }
    }

    fn believes(&self, now: Time, common: &Common, record: &Record) -> bool {
        !self.is_from_guest || common.believes_guest(now, record)
    }

    /// An order whose records have come waits for this disk alone from now on. Any other may be lost.
    fn give_up_orders(&mut self, now: Time, common: &mut Common, is_over: impl Fn(&Forwarded) -> bool) {
        let applied = if let Log::Following { applied, .. } = self.log { Some(applied) } else { None };
        for (request, order) in self.forwarded.extract_if(.., |_, order| is_over(order)) {
            if order.sequence.is_none() {
                let host = common.partner_name();
                let cause = format!(
                    "the active host {host} has not answered; if the order does not show in a moment, give it again"
                );
                common.progress.push(Progress::Decided(request, Err(OrderError::NoHost(cause))));
            } else if order.sequence <= applied {
                common.await_save(now, Requester { link: LinkId::LOCAL, request });
            } else {
                common.progress.push(Progress::Saved(request, false));
            }
        }
    }
}
