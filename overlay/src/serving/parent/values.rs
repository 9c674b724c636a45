//! The sources' latest values at their parent, which sends them in batches to the holders of their cells.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{History, Keyed, Mark, Record, Slot, SourceKey, Stamp, Time, Update, Value};

use super::GroupMember;
use crate::app::App;
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::machine::Outbox;
use crate::membership::Links;
use crate::serving::host_link::Schedule;
use crate::wire::settings::AppTag;
use crate::wire::table::{self, CELLS, Cells, cell_of};
use crate::wire::{Batch, Event, Message};

/// Keeps a batch well under the size of a message.
const BATCH_EVENTS: usize = 8192;
/// Links to this many holders of a group are kept ready, used or not.
const FEW_HOLDERS: usize = 16;

pub(super) struct Values {
    groups: Vec<GroupValues>,
}

/// One group's sources at this parent.
#[derive(Default)]
struct GroupValues {
    history: History,
    /// The cells that the sources are in.
    used: Cells,
    /// The slots of each source that have changed since the last batch, one bit each.
    changed: Keyed<SourceKey, u64>,
    /// Values of actions that take all, which were replaced before they were in a batch.
    superseded: Vec<(SourceKey, Slot, Update)>,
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
pub(super) struct BatchHeader<'a> {
    pub now: Time,
    pub tag: AppTag,
    pub via: u32,
    pub presence: Duration,
    pub schedule: &'a Schedule,
}

impl Values {
    pub fn new(groups: usize) -> Self {
        Self { groups: (0..groups).map(|_| GroupValues::default()).collect() }
    }

    /// In one message, a source has said that each slot has this value for so long.
    pub fn record(
        &mut self,
        now: Time,
        GroupMember { group, source }: GroupMember,
        stamp: Option<Stamp>,
        said: impl IntoIterator<Item = (Slot, Option<Value>, Duration)>,
    ) {
        let (values, mut changed) = (&mut self.groups[usize::from(group)], 0);
        let record = values.history.record(source);
        values.used |= 1 << cell_of(source);
        for (slot, value, lifetime) in said {
            if record.apply(slot, Update { value, mark: Mark { stamp, via: 0, at: now }, until: now + lifetime }) {
                // A leave withdraws every value, and must do so even if a join follows it within one batch.
                changed |= if slot == Slot::Presence && value.is_none() { u64::MAX } else { 1 << number(slot) };
            }
        }
        if changed != 0 {
            *values.changed.entry(source).or_default() |= changed;
        }
    }

    /// What `source` last said about the action with this index is about to be replaced, and must reach the holders all the same.
    pub fn keep_superseded(&mut self, GroupMember { group, source }: GroupMember, index: usize) {
        let (values, slot) = (&mut self.groups[usize::from(group)], Slot::Action(index));
        let is_unsent = values.changed.get(&source).is_some_and(|slots| slots >> number(slot) & 1 == 1);
        let held = values.history.get(source).and_then(|record| record.action(index));
        let has_room = !values.routes.is_empty() && values.superseded.len() < limits::HOST_REQUESTS;
        values.superseded.extend(held.filter(|_| is_unsent && has_room).map(|&update| (source, slot, update)));
    }

    pub fn inherit(&mut self, old: &Self, older: &App, app: &App) {
        for (was, group) in app.kept_groups(older) {
            self.groups[usize::from(group)].history =
                app.translate_history(older, was, &old.groups[usize::from(was)].history);
        }
    }

    /// Sources are about to be told to send less often, so what they have sent must last longer.
    pub fn prolong(&mut self, now: Time, lifetime: impl Fn(usize, Slot) -> Duration) {
        for (group, values) in self.groups.iter_mut().enumerate() {
            for source in values.history.sources().collect::<Vec<_>>() {
                values.history.record(source).prolong(now, |slot| lifetime(group, slot));
                values.changed.insert(source, u64::MAX);
            }
        }
    }

    /// The sources that the parent has records of.
    pub fn len(&self) -> usize {
        self.groups.iter().map(|values| values.history.sources().len()).sum()
    }

    /// The group in which this parent has `source` present.
    pub fn group_of(&self, now: Time, source: SourceKey) -> Option<u8> {
        let has = |values: &GroupValues| values.history.get(source).is_some_and(|record| record.is_present(now));
        self.groups.iter().position(has).map(|group| group as u8)
    }

    /// The continuous actions of which a source holds a value.
    pub fn held(&self, now: Time, GroupMember { group, source }: GroupMember) -> impl Iterator<Item = usize> {
        let updates = self.groups[usize::from(group)].history.get(source).into_iter().flat_map(Record::updates);
        updates.filter_map(move |(slot, update)| match slot {
            Slot::Action(index) if update.value.is_some() && update.until > now => Some(index),
            _ => None,
        })
    }

    /// The holders that this parent should have links to. Of many, it is only those that it has sources for, or
    /// pings would grow with the square of the servers. The host passes batches on until a link is made.
    pub fn holders(&self) -> impl Iterator<Item = NodeId> {
        self.groups.iter().filter(|values| values.used != 0).flat_map(|values| {
            let needed = values
                .routes
                .iter()
                .filter(|(_, route)| values.routes.len() <= FEW_HOLDERS || route.cells & values.used != 0);
            needed.map(|(&node, _)| node)
        })
    }

    /// Follows the table and the links. A holder that has new cells or a new route gets all that
    /// this parent knows of them, so holders never hand anything over.
    pub fn route(
        &mut self,
        header: &BatchHeader<'_>,
        links: &Links,
        host_link: LinkId,
        host: NodeId,
        out: &mut Outbox,
    ) {
        for ((group, values), assignments) in (0..).zip(&mut self.groups).zip(&header.schedule.table.groups) {
            let (mut before, mut replay) = (std::mem::take(&mut values.routes), None);
            for assignment in assignments.iter().filter(|assignment| assignment.cells != 0) {
                let direct = links.responsive_to(header.now, assignment.node);
                let route = Route {
                    link: direct.unwrap_or(host_link),
                    indirect: direct.is_none() && assignment.node != host,
                    cells: assignment.cells,
                };
                let had =
                    before.remove(&assignment.node).filter(|old| old.link == route.link).map_or(0, |old| old.cells);
                values.routes.insert(assignment.node, route);
                if route.cells & !had != 0 {
                    let everything = || {
                        by_cell(
                            header.now,
                            &[],
                            values.history.records().map(|(source, record)| (source, u64::MAX, record)),
                        )
                    };
                    let route = Route { cells: route.cells & !had, ..route };
                    header.send(group, assignment.node, route, replay.get_or_insert_with(everything), out);
                }
            }
        }
    }

    /// Forgets who is up to date, so that everything is sent again.
    pub fn forget_routes(&mut self) {
        self.groups.iter_mut().for_each(|values| values.routes.clear());
    }

    pub fn flush(&mut self, header: &BatchHeader<'_>, out: &mut Outbox) {
        for (group, values) in (0..).zip(&mut self.groups) {
            let changed = values
                .changed
                .drain(..)
                .filter_map(|(source, slots)| Some((source, slots, values.history.get(source)?)));
            let events = by_cell(header.now, &std::mem::take(&mut values.superseded), changed);
            values.routes.iter().for_each(|(&holder, &route)| header.send(group, holder, route, &events, out));
        }
    }

    /// Sends one holder what has changed, ahead of the batch that will bring the same to all.
    pub fn preview(&self, header: &BatchHeader<'_>, holder: NodeId, out: &mut Outbox) {
        for (group, values) in (0..).zip(&self.groups) {
            let Some(&route) = values.routes.get(&holder) else { continue };
            let changed = values.changed.iter();
            let changed = changed.filter_map(|(&source, &slots)| Some((source, slots, values.history.get(source)?)));
            header.send(group, holder, route, &by_cell(header.now, &[], changed), out);
        }
    }

    pub fn sweep(&mut self, now: Time) {
        for values in &mut self.groups {
            values.history.sweep(now);
            values.used = values.history.sources().fold(0, |used, source| used | 1 << cell_of(source));
            values.changed.retain(|&source, _| values.history.get(source).is_some());
        }
    }
}

impl BatchHeader<'_> {
    fn send(&self, group: u8, holder: NodeId, route: Route, events: &[Vec<Event>; CELLS], out: &mut Outbox) {
        let &Self { now, tag, via, presence, schedule } = self;
        let presence_ms = u32::try_from(presence.as_millis()).unwrap_or(u32::MAX);
        let cells = || table::each(route.cells).map(|cell| &events[cell]);
        let (mut events, mut left) = (cells().flatten().cloned(), cells().map(Vec::len).sum::<usize>());
        while left > 0 {
            let mut batch = Vec::with_capacity(left.min(BATCH_EVENTS));
            batch.extend(events.by_ref().take(BATCH_EVENTS));
            left -= batch.len();
            let (to, sent) = (route.indirect.then_some(holder), schedule.offset.to_theirs(now));
            out.send(route.link, Message::Batch(Batch { tag, group, via, to, sent, presence_ms, events: batch }));
        }
    }
}

/// The events for some slots of some sources, after the `superseded` values. They are sorted once, however
/// many holders there are.
fn by_cell<'a>(
    now: Time,
    superseded: &[(SourceKey, Slot, Update)],
    records: impl Iterator<Item = (SourceKey, u64, &'a Record)>,
) -> [Vec<Event>; CELLS] {
    let mut cells = [const { Vec::new() }; CELLS];
    superseded
        .iter()
        .for_each(|(source, slot, update)| cells[cell_of(*source)].push(event(now, *source, *slot, update)));
    for (source, slots, record) in records {
        let (events, changed) =
            (&mut cells[cell_of(source)], || record.updates().filter(|&(slot, _)| slots >> number(slot) & 1 == 1));
        // Most often one message has renewed both the presence and a value, and one event can say both.
        let presence = changed()
            .next()
            .filter(|&(slot, update)| slot == Slot::Presence && update.value.is_some() && slots != u64::MAX);
        let merged =
            presence.and_then(|(_, presence)| changed().skip(1).find(|(_, update)| update.mark == presence.mark));
        for (slot, update) in changed().skip(usize::from(merged.is_some())) {
            let mut event = event(now, source, slot, update);
            event.slot |= if merged.is_some_and(|(merged, _)| merged == slot) { Event::PRESENT } else { 0 };
            events.push(event);
        }
    }
    cells
}

fn event(now: Time, source: SourceKey, slot: Slot, &Update { value, mark, until }: &Update) -> Event {
    let (age_ms, lifetime_ms) = (now.millis_since(mark.at), until.millis_since(mark.at));
    Event { source, slot: number(slot), value, stamp: mark.stamp, age_ms, lifetime_ms }
}

fn number(slot: Slot) -> u8 {
    match slot {
        Slot::Presence => 0,
        Slot::Action(index) => index as u8 + 1,
    }
}
