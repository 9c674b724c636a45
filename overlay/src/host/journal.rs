//! A hosted app's ledger on its way to the disk and to the other host, and the answers that wait for it to get there.

use std::collections::VecDeque;

use sage_aggregation::Time;

use super::standby::Mirror;
use crate::identity::LinkId;
use crate::limits;
use crate::machine::{Outbox, Output};
use crate::show::{Ledger, Record, Run, Switch};
use crate::timeouts::MIRROR_TIMEOUT;
use crate::wire::{Holding, Message, Receipt, StandbyMessage};

pub(super) struct Journal {
    ledger: Ledger,
    /// The time `started` was `epoch` milliseconds after 1970. That count outlasts the run, and the host.
    started: Time,
    epoch: u64,
    /// Records for the next write, and what waits for it.
    unwritten: Vec<Record>,
    next: Batch,
    /// What waits for the write that is under way, if there is one.
    writing: Option<Batch>,
    /// What is on this disk, and waits for the other.
    written: VecDeque<Batch>,
    mirror: Option<Mirror>,
    /// How many records this host has made for the other, whether or not there was one.
    shared: u64,
    pace: MirrorPace,
    revision: u64,
}

/// Whether answers wait for the other host.
#[derive(Clone, Copy, PartialEq)]
enum MirrorPace {
    /// They do not, until it has so many of the shared records. `is_late` if it has failed to keep up.
    CatchingUp { to: u64, is_late: bool },
    /// They do. It is in step once it has so many, which answers that did not wait were about.
    Awaited { from: u64 },
}

/// What may be said once some records are durable.
#[derive(Default)]
pub(super) struct Batch {
    pub receipts: Vec<(LinkId, u64, Receipt)>,
    pub holdings: Vec<(LinkId, Holding)>,
    has_order: bool,
    /// How many of the other host's records the write covers, and the link that they came on.
    received: Option<(LinkId, u64)>,
    /// How many shared records the other host must have, and since when that has been so.
    needs: u64,
    since: Option<Time>,
}

impl Journal {
    /// A journal that is new gets `id`. Its clock starts at `wall_clock`, or else after every record.
    pub fn new(now: Time, ledger: Ledger, wall_clock: u64, id: u64) -> Self {
        let (latest, is_new) = (ledger.latest(), ledger.run().is_none());
        let epoch = if latest == 0 { wall_clock } else { wall_clock.max(latest.saturating_add(1)) };
        let (unwritten, next, writing, written, mirror) = Default::default();
        let pace = MirrorPace::CatchingUp { to: 0, is_late: false };
        let mut journal = Self {
            ledger,
            started: now,
            epoch,
            unwritten,
            next,
            writing,
            written,
            mirror,
            shared: 0,
            pace,
            revision: 0,
        };
        if is_new {
            journal.absorb(Record::Run(Run { journal: id, created: epoch.max(1), epoch }));
        }
        journal
    }

    /// Begins a run of the host, and returns its epoch: the time, or `least`, or the time of the latest record.
    pub fn begin_run(&mut self, now: Time, least: u64) -> u64 {
        (self.epoch, self.started) = (self.millis_at(now).max(least).max(self.ledger.latest()), now);
        self.append(Record::Run(Run { epoch: self.epoch, ..self.run_and_start().0 }));
        self.epoch
    }

    /// Takes on the journal and the clock of the active host. If that is another journal, this one is archived.
    pub fn follow_run(&mut self, run: Run, started: Time) {
        (self.epoch, self.started) = (run.epoch, started);
        self.absorb(Record::Run(run));
    }

    pub fn run_and_start(&self) -> (Run, Time) {
        (self.ledger.run().expect("`new` has given the ledger a run"), self.started)
    }

    pub fn id(&self) -> u64 {
        self.run_and_start().0.journal
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// A time as records have it.
    pub fn millis_at(&self, time: Time) -> u64 {
        self.epoch.saturating_add_signed(time.micros().saturating_sub(self.started.micros()) / 1000)
    }

    /// The reverse of [`Journal::millis_at`].
    pub fn time_of(&self, millis: u64) -> Time {
        let since_start = (i128::from(millis) - i128::from(self.epoch)).clamp(-(1 << 50), 1 << 50) as i64;
        Time::from_micros(self.started.micros().saturating_add(since_start * 1000))
    }

    /// Rises with each record that could change a score.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The time for an order of the operator's, which follows all that came before it.
    pub fn order_time(&self, now: Time) -> u64 {
        self.millis_at(now).max(self.ledger.latest().max(self.run_and_start().0.created).saturating_add(1))
    }

    pub fn set(&mut self, now: Time, switch: Switch) {
        self.append_order(Record::Switch { switch, at: self.order_time(now) });
    }

    /// Appends a record that the operator waits for.
    pub fn append_order(&mut self, record: Record) {
        self.await_as_order();
        self.append(record);
    }

    /// The operator waits for the next write.
    pub fn await_as_order(&mut self) {
        self.next.has_order = true;
    }

    /// Adds a record here, and shares it with the other host.
    pub fn append(&mut self, record: Record) {
        self.shared += 1;
        // A mirror that is too far behind stops, and the hosts pair again.
        self.mirror.take_if(|mirror| !mirror.push(record.clone()));
        // Joins go on while the disk fails. Past the limit, they are known for this run alone.
        match record {
            Record::Member(_) if self.is_full() => self.ledger.apply(record),
            _ => self.absorb(record),
        }
    }

    /// Adds a record that the other host has, or does not need.
    pub fn absorb(&mut self, record: Record) {
        self.revision += match &record {
            Record::Cast(ballot) => {
                let (controls, action) = (self.ledger.controls(), &*ballot.action);
                u64::from(controls.disclosed.contains_key(action) && !controls.hidden.contains(action))
            }
            Record::Member(_) | Record::Nickname(_) | Record::Secrets(_) => 0,
            Record::Switch { switch: Switch::Cue { .. } | Switch::Forced(_) | Switch::Released { .. }, .. } => 0,
            _ => 1,
        };
        self.unwritten.push(record.clone());
        self.ledger.apply(record);
    }

    /// Whether too much waits for the disk to take another ballot.
    pub fn is_full(&self) -> bool {
        self.next.receipts.len().max(self.unwritten.len()) >= limits::HOST_REQUESTS
    }

    /// Holds a receipt back until all that has been appended is durable.
    pub fn answer_when_durable(&mut self, link: LinkId, number: u64, receipt: Receipt) {
        self.next.receipts.push((link, number, receipt));
    }

    pub fn forget_answers(&mut self) {
        for batch in self.written.iter_mut().chain(&mut self.writing).chain([&mut self.next]) {
            (batch.receipts, batch.holdings) = Default::default();
        }
    }

    /// Whether an order has yet to be durable.
    pub fn is_saving_order(&self) -> bool {
        self.written.iter().chain(&self.writing).chain([&self.next]).any(|batch| batch.has_order)
    }

    pub fn is_writing(&self) -> bool {
        self.writing.is_some()
    }

    /// Starts a write of the app with this name. `holdings` are as the ledger has them now.
    pub fn write(&mut self, app: &str, holdings: Vec<(LinkId, Holding)>, out: &mut Outbox) {
        debug_assert!(!self.is_writing());
        self.writing = Some(Batch { holdings, needs: self.shared, ..std::mem::take(&mut self.next) });
        match self.unwritten.is_empty() {
            true => self.on_stored(app, out),
            false => out.push(Output::Store(app.into(), std::mem::take(&mut self.unwritten))),
        }
    }

    pub fn on_stored(&mut self, app: &str, out: &mut Outbox) {
        let Some(batch) = self.writing.take() else { return };
        if let Some((link, count)) = batch.received.filter(|&(link, _)| self.mirror() == Some(link)) {
            out.send(link, Message::Standby(app.into(), Box::new(StandbyMessage::Stored(count))));
        }
        // A batch with no answers still shows whether the other host keeps up.
        let has_answers = batch.has_order || !batch.receipts.is_empty() || !batch.holdings.is_empty();
        if has_answers || self.written.back().is_none_or(|last| last.needs < batch.needs) {
            self.written.push_back(batch);
        }
    }

    /// The next batch that is on every disk that it waits for.
    pub fn next_durable(&mut self) -> Option<Batch> {
        let (is_awaited, mirrored) = (matches!(self.pace, MirrorPace::Awaited { .. }), self.mirrored());
        self.written.pop_front_if(|batch| !is_awaited || mirrored >= Some(batch.needs))
    }
}

/// The other host's copy.
impl Journal {
    /// The link to the other host.
    pub fn mirror(&self) -> Option<LinkId> {
        self.mirror.as_ref().map(|mirror| mirror.link)
    }

    pub fn pair(&mut self, link: LinkId) {
        self.mirror = Some(Mirror::new(link, &self.ledger, self.shared));
        self.writing.iter_mut().chain([&mut self.next]).for_each(|batch| batch.received = None);
        if let MirrorPace::CatchingUp { is_late, .. } = &mut self.pace {
            *is_late = false;
        }
    }

    /// Answers go on waiting until they time out, since a link that was reset is back sooner.
    pub fn unpair(&mut self) {
        self.mirror = None;
    }

    /// Answers no longer wait for a host that this one has replaced.
    pub fn stop_waiting(&mut self) {
        self.pace = MirrorPace::CatchingUp { to: self.shared, is_late: false };
    }

    pub fn is_in_step(&self) -> bool {
        matches!(self.pace, MirrorPace::Awaited { from } if self.mirrored() >= Some(from))
    }

    /// Whether the other host has failed to keep up, and has not caught up since.
    pub fn is_behind(&self) -> bool {
        matches!(self.pace, MirrorPace::CatchingUp { is_late: true, .. })
    }

    pub fn on_received(&mut self, count: usize) {
        if let Some(mirror) = &mut self.mirror {
            mirror.received += count as u64;
            self.next.received = Some((mirror.link, mirror.received));
        }
    }

    pub fn on_mirrored(&mut self, count: u64) {
        self.mirror.iter_mut().for_each(|mirror| mirror.on_stored(count));
    }

    /// Goes on alone if the other host is silent or slow, and waits for it again once it has caught up.
    pub fn time_out(&mut self, now: Time, is_responsive: bool) {
        let waited = |batch: &mut Batch| now - *batch.since.get_or_insert(now);
        let longest = self.written.iter_mut().map(waited).max().unwrap_or_default();
        self.pace = match self.pace {
            _ if !is_responsive || longest >= MIRROR_TIMEOUT => {
                MirrorPace::CatchingUp { to: self.shared, is_late: true }
            }
            MirrorPace::CatchingUp { to, .. } if self.mirrored() >= Some(to) => {
                MirrorPace::Awaited { from: self.shared }
            }
            pace => pace,
        };
    }

    /// Sends the other host the records that it has room for, or else all.
    pub fn flush_mirror(&mut self, app: &str, ignores_window: bool, out: &mut Outbox) {
        let Some(mirror) = &mut self.mirror else { return };
        while let Some(records) = mirror.next(ignores_window) {
            out.send(mirror.link, Message::Standby(app.into(), Box::new(StandbyMessage::Records(records))));
        }
    }

    fn mirrored(&self) -> Option<u64> {
        self.mirror.as_ref()?.mirrored()
    }
}
