//! The parent's part: keeps its sources' latest values, and passes them to the holders of their cells.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{History, Mark, Record, Slot, SourceKey, Stamp, Time, Update, Value};

use super::Links;
use super::schedule::Schedule;
use crate::outbox::Outbox;
use crate::settings::AppTag;
use crate::table::{Cells, cell_of};
use crate::wire::{Batch, Event, Message};
use crate::{LinkId, NodeId, limits};

/// Keeps a batch well under the size of a message.
const BATCH_EVENTS: usize = 8192;

pub(super) struct Relay {
    groups: Vec<Feed>,
}

/// One group's sources at this parent.
#[derive(Default)]
struct Feed {
    history: History,
    /// The slots of each source that have changed since the last batch, one bit each.
    changed: BTreeMap<SourceKey, u64>,
    /// Values of actions that take all, which were replaced before they were in a batch.
    passed: Vec<(SourceKey, Slot, Update)>,
    /// Holders that are up to date but for `changed`.
    routes: BTreeMap<NodeId, Route>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Route {
    link: LinkId,
    /// The link is to the host, which passes batches on.
    indirect: bool,
    cells: Cells,
}

/// What every batch of one app says about itself.
pub(super) struct Sender<'a> {
    pub now: Time,
    pub tag: AppTag,
    pub via: u32,
    pub schedule: &'a Schedule,
}

impl Relay {
    pub fn new(groups: usize) -> Self {
        Self { groups: (0..groups).map(|_| Feed::default()).collect() }
    }

    /// A source has said that `slot` is `value` for the next `lifetime`.
    pub fn record(
        &mut self,
        now: Time,
        (group, source): (u8, SourceKey),
        stamp: Option<Stamp>,
        slot: Slot,
        value: Option<Value>,
        lifetime: Duration,
    ) {
        let feed = &mut self.groups[usize::from(group)];
        let update = Update { value, mark: Mark { stamp, via: 0, at: now }, until: now + lifetime };
        if feed.history.record(source).apply(slot, update) {
            // A leave withdraws every value, and must do so even if a join follows it within one batch.
            let left = slot == Slot::Presence && value.is_none();
            *feed.changed.entry(source).or_default() |= if left { u64::MAX } else { 1 << number(slot) };
        }
    }

    /// What `source` last said in `slot` is about to be replaced, and must reach the holders all the same.
    pub fn pass(&mut self, (group, source): (u8, SourceKey), index: usize) {
        let (feed, slot) = (&mut self.groups[usize::from(group)], Slot::Action(index));
        let is_unsent = feed.changed.get(&source).is_some_and(|slots| slots >> number(slot) & 1 == 1);
        let held = feed.history.get(source).and_then(|record| record.action(index));
        let has_room = !feed.routes.is_empty() && feed.passed.len() < limits::ERRANDS;
        feed.passed.extend(held.filter(|_| is_unsent && has_room).map(|&update| (source, slot, update)));
    }

    pub fn history(&mut self, group: usize) -> &mut History {
        &mut self.groups[group].history
    }

    /// Sources are about to be told to send less often, so what they have sent must last longer.
    pub fn prolong(&mut self, now: Time, lifetime: impl Fn(usize, Slot) -> Duration) {
        for (group, feed) in self.groups.iter_mut().enumerate() {
            for source in feed.history.sources().collect::<Vec<_>>() {
                feed.history.record(source).prolong(now, |slot| lifetime(group, slot));
                feed.changed.insert(source, u64::MAX);
            }
        }
    }

    /// The sources that it has records of.
    pub fn len(&self) -> usize {
        self.groups.iter().map(|feed| feed.history.sources().len()).sum()
    }

    /// The group in which this parent has `source` present.
    pub fn group_of(&self, now: Time, source: SourceKey) -> Option<u8> {
        let has = |feed: &Feed| feed.history.get(source).is_some_and(|record| record.is_present(now));
        self.groups.iter().position(has).map(|group| group as u8)
    }

    /// The holders that this parent should have links to.
    pub fn holders(&self) -> impl Iterator<Item = NodeId> {
        let in_use = self.groups.iter().filter(|feed| feed.history.sources().len() > 0);
        in_use.flat_map(|feed| feed.routes.keys().copied())
    }

    /// Follows the table and the links. A holder that has new cells or a new route gets all that
    /// this parent knows of them, so holders never hand anything over.
    pub fn route(&mut self, sender: &Sender<'_>, links: &Links, uplink: LinkId, host: NodeId, out: &mut Outbox) {
        for ((group, feed), seats) in (0..).zip(&mut self.groups).zip(&sender.schedule.table.groups) {
            let mut before = std::mem::take(&mut feed.routes);
            for seat in seats.iter().filter(|seat| seat.cells != 0) {
                let direct = links.audible_to(sender.now, seat.node);
                let route = Route {
                    link: direct.unwrap_or(uplink),
                    indirect: direct.is_none() && seat.node != host,
                    cells: seat.cells,
                };
                let had = before.remove(&seat.node).filter(|old| old.link == route.link).map_or(0, |old| old.cells);
                feed.routes.insert(seat.node, route);
                if route.cells & !had != 0 {
                    let everything = feed.history.sources().map(|source| (source, u64::MAX));
                    feed.send(sender, group, seat.node, Route { cells: route.cells & !had, ..route }, everything, out);
                }
            }
        }
    }

    /// Forgets who is up to date, so that everything is sent again.
    pub fn unroute(&mut self) {
        self.groups.iter_mut().for_each(|feed| feed.routes.clear());
    }

    pub fn flush(&mut self, sender: &Sender<'_>, out: &mut Outbox) {
        for (group, feed) in (0..).zip(&mut self.groups) {
            let changed = std::mem::take(&mut feed.changed);
            for (&holder, &route) in &feed.routes {
                feed.send(sender, group, holder, route, changed.iter().map(|(&source, &slots)| (source, slots)), out);
            }
            feed.passed.clear();
        }
    }

    pub fn sweep(&mut self, now: Time) {
        for feed in &mut self.groups {
            feed.history.sweep(now);
            feed.changed.retain(|&source, _| feed.history.get(source).is_some());
        }
    }
}

impl Feed {
    fn send(
        &self,
        sender: &Sender<'_>,
        group: u8,
        holder: NodeId,
        route: Route,
        sources: impl Iterator<Item = (SourceKey, u64)>,
        out: &mut Outbox,
    ) {
        let &Sender { now, tag, via, schedule } = sender;
        let in_cells = sources.filter(|&(source, _)| route.cells >> cell_of(source) & 1 == 1);
        let records = in_cells.filter_map(|(source, slots)| Some((source, slots, self.history.get(source)?)));
        let passed = self.passed.iter().filter(|&&(source, ..)| route.cells >> cell_of(source) & 1 == 1);
        let passed = passed.map(|(source, slot, update)| event(now, *source, *slot, update));
        let mut events =
            passed.chain(records.flat_map(|(source, slots, record)| events(now, source, slots, record))).peekable();
        while events.peek().is_some() {
            let (to, sent) = (route.indirect.then_some(holder), schedule.offset.to_theirs(now));
            let events = events.by_ref().take(BATCH_EVENTS).collect();
            out.send(route.link, Message::Batch(Batch { tag, group, via, to, sent, events }));
        }
    }
}

fn events(now: Time, source: SourceKey, slots: u64, record: &Record) -> impl Iterator<Item = Event> {
    let changed = record.updates().filter(move |&(slot, _)| slots >> number(slot) & 1 == 1);
    changed.map(move |(slot, update)| event(now, source, slot, update))
}

fn event(now: Time, source: SourceKey, slot: Slot, &Update { value, mark, until }: &Update) -> Event {
    Event(source, number(slot), value, mark.stamp, now.millis_since(mark.at), until.millis_since(mark.at))
}

fn number(slot: Slot) -> u8 {
    match slot {
        Slot::Presence => 0,
        Slot::Action(index) => index as u8 + 1,
    }
}
