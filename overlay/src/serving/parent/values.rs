//! The sources' latest values at their parent, which sends them in batches to the holders of their cells.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::{History, Keyed, Mark, Record, Slot, SourceKey, Stamp, Time, Update, Value};

use crate::app::App;
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::machine::Outbox;
use crate::membership::Links;
use crate::serving::host_link::Schedule;
use crate::wire::settings::AppTag;
use crate::wire::table::{self, Assignment, CELLS, Cells, cell_of};
use crate::wire::{Batch, Event, Message};

/// Keeps a batch well under the size of a message.
const BATCH_EVENTS: usize = 8192;
/// Links to this many holders of a group are kept ready, used or not.
const FEW_HOLDERS: usize = 16;

/// A set of slots, with one bit for each slot's number.
type Slots = u64;
const ALL_SLOTS: Slots = Slots::MAX;

/// A source, and the group that it is in.
#[derive(Clone, Copy)]
pub(crate) struct GroupMember {
    pub group: u8,
    pub source: SourceKey,
}

pub(crate) struct Values {
    groups: Vec<GroupValues>,
}

/// One group's sources at this parent.
#[derive(Default)]
struct GroupValues {
    history: History,
    /// The cells that the sources are in.
    used: Cells,
    /// The slots of each source that have changed since the last batch.
    changed: Keyed<SourceKey, Slots>,
    /// Values of actions that take all, which were replaced before they were in a batch.
    superseded: Vec<(SourceKey, Slot, Update)>,
    /// Holders that are up to date but for `changed`.
    routes: BTreeMap<NodeId, Route>,
}

#[derive(Clone, Copy)]
struct Route {
    link: LinkId,
    /// The link is to the host, which passes batches on.
    indirect: bool,
    cells: Cells,
}

/// What every batch of one app says about itself.
pub(crate) struct BatchHeader<'a> {
    pub now: Time,
    pub tag: AppTag,
    /// Names the parent.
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
        who: GroupMember,
        stamp: Option<Stamp>,
        said: impl IntoIterator<Item = (Slot, Option<Value>, Duration)>,
    ) {
        let values = &mut self.groups[usize::from(who.group)];
        values.used |= 1 << cell_of(who.source);
        let record = values.history.record(who.source);
        let mut changed = 0;
        for (slot, value, lifetime) in said {
            if record.apply(slot, Update { value, mark: Mark { stamp, via: 0, at: now }, until: now + lifetime }) {
                // A leave withdraws every value, and must do so even if a join follows it within one batch.
                changed |= if slot == Slot::Presence && value.is_none() { ALL_SLOTS } else { bit(slot) };
            }
        }
        if changed != 0 {
            *values.changed.entry(who.source).or_default() |= changed;
        }
    }

    /// What `source` last said about the action with this index is about to be replaced, and must reach the holders all the same.
    pub fn keep_superseded(&mut self, GroupMember { group, source }: GroupMember, index: usize) {
        let values = &mut self.groups[usize::from(group)];
        let slot = Slot::Action(index);
        let is_unsent = values.changed.get(&source).is_some_and(|slots| slots & bit(slot) != 0);
        let has_room = !values.routes.is_empty() && values.superseded.len() < limits::HOST_REQUESTS;
        let held = values.history.get(source).and_then(|record| record.action(index));
        if let Some(&update) = held.filter(|_| is_unsent && has_room) {
            values.superseded.push((source, slot, update));
        }
    }

    pub fn inherit(&mut self, old: &Self, older: &App, app: &App) {
        for (was, group) in app.kept_groups(older) {
            let history = &old.groups[usize::from(was)].history;
            self.groups[usize::from(group)].history = app.translate_history(older, was, history);
        }
    }

    /// Sources are about to be told to send less often, so what they have sent must last longer.
    pub fn prolong(&mut self, now: Time, lifetime: impl Fn(usize, Slot) -> Duration) {
        for (group, values) in self.groups.iter_mut().enumerate() {
            for source in values.history.sources().collect::<Vec<_>>() {
                values.history.record(source).prolong(now, |slot| lifetime(group, slot));
                values.changed.insert(source, ALL_SLOTS);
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

    /// The holders that this parent should have links to. Of many, it is only those that it has sources for, or
    /// pings would grow with the square of the servers. The host passes batches on until a link is made.
    pub fn holders(&self) -> impl Iterator<Item = NodeId> {
        self.groups.iter().filter(|values| values.used != 0).flat_map(|values| {
            let is_needed = |route: &Route| values.routes.len() <= FEW_HOLDERS || route.cells & values.used != 0;
            values.routes.iter().filter(move |(_, route)| is_needed(route)).map(|(&node, _)| node)
        })
    }

    /// Follows the table and the links. A holder that has new cells or a new route gets all that
    /// this parent knows of them, so holders never hand anything over.
    pub fn route(&mut self, header: &BatchHeader<'_>, links: &Links, to_host: LinkId, host: NodeId, out: &mut Outbox) {
        for ((group, values), assignments) in (0..).zip(&mut self.groups).zip(&header.schedule.table.groups) {
            let mut before = std::mem::take(&mut values.routes);
            let mut replay = None;
            for &Assignment { node, cells, .. } in assignments.iter().filter(|assignment| assignment.cells != 0) {
                // Only the host knows whether a circuit's relays are crew.
                let direct = links.direct_to(header.now, node);
                let route =
                    Route { link: direct.unwrap_or(to_host), indirect: direct.is_none() && node != host, cells };
                let had = before.remove(&node).filter(|old| old.link == route.link).map_or(0, |old| old.cells);
                values.routes.insert(node, route);
                let gained = cells & !had;
                if gained != 0 {
                    let everything = values.history.records().map(|(source, record)| (source, ALL_SLOTS, record));
                    let events = replay.get_or_insert_with(|| by_cell(header.now, &[], everything));
                    header.send(group, node, Route { cells: gained, ..route }, events, out);
                }
            }
        }
    }

    /// Forgets who is up to date, so that everything is sent again.
    pub fn forget_routes(&mut self) {
        for values in &mut self.groups {
            values.routes.clear();
        }
    }

    /// Sends every holder what has changed.
    pub fn flush(&mut self, header: &BatchHeader<'_>, out: &mut Outbox) {
        for (group, values) in (0..).zip(&mut self.groups) {
            let superseded = std::mem::take(&mut values.superseded);
            let events = by_cell(header.now, &superseded, values.changes());
            values.changed.clear();
            for (&holder, &route) in &values.routes {
                header.send(group, holder, route, &events, out);
            }
        }
    }

    /// Sends one holder what has changed, ahead of the batch that will bring the same to all.
    pub fn preview(&self, header: &BatchHeader<'_>, holder: NodeId, out: &mut Outbox) {
        for (group, values) in (0..).zip(&self.groups) {
            let Some(&route) = values.routes.get(&holder) else { continue };
            header.send(group, holder, route, &by_cell(header.now, &[], values.changes()), out);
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

impl GroupValues {
    fn changes(&self) -> impl Iterator<Item = (SourceKey, Slots, &Record)> {
        self.changed.iter().filter_map(|(&source, &slots)| Some((source, slots, self.history.get(source)?)))
    }
}

impl BatchHeader<'_> {
    /// Sends `holder` the events of the route's cells.
    fn send(&self, group: u8, holder: NodeId, route: Route, events: &[Vec<Event>; CELLS], out: &mut Outbox) {
        let &Self { now, tag, via, presence, schedule } = self;
        let presence_ms = u32::try_from(presence.as_millis()).unwrap_or(u32::MAX);
        let to = route.indirect.then_some(holder);
        let sent = schedule.offset.to_theirs(now);
        let mut left: usize = table::each(route.cells).map(|cell| events[cell].len()).sum();
        let mut events = table::each(route.cells).flat_map(|cell| &events[cell]).cloned();
        while left > 0 {
            let mut batch = Vec::with_capacity(left.min(BATCH_EVENTS));
            batch.extend(events.by_ref().take(BATCH_EVENTS));
            left -= batch.len();
            out.send(route.link, Message::Batch(Batch { tag, group, via, to, sent, presence_ms, events: batch }));
        }
    }
}

/// The events for some slots of some sources, after the `superseded` values. They are sorted once, however
/// many holders there are.
fn by_cell<'a>(
    now: Time,
    superseded: &[(SourceKey, Slot, Update)],
    records: impl Iterator<Item = (SourceKey, Slots, &'a Record)>,
) -> [Vec<Event>; CELLS] {
    let mut cells = [const { Vec::new() }; CELLS];
    for &(source, slot, ref update) in superseded {
        cells[cell_of(source)].push(event(now, source, slot, update));
    }
    for (source, slots, record) in records {
        let changed = || record.updates().filter(|&(slot, _)| slots & bit(slot) != 0);
        // Most often one message has renewed both the presence and a value, and one event can say both.
        let carrier = match changed().next() {
            Some((Slot::Presence, presence)) if presence.value.is_some() && slots != ALL_SLOTS => {
                changed().skip(1).find(|(_, update)| update.mark == presence.mark).map(|(slot, _)| slot)
            }
            _ => None,
        };
        for (slot, update) in changed().filter(|&(slot, _)| slot != Slot::Presence || carrier.is_none()) {
            let mut event = event(now, source, slot, update);
            if carrier == Some(slot) {
                event.slot |= Event::PRESENT;
            }
            cells[cell_of(source)].push(event);
        }
    }
    cells
}

fn event(now: Time, source: SourceKey, slot: Slot, &Update { value, mark, until }: &Update) -> Event {
    let age_ms = now.millis_since(mark.at);
    let lifetime_ms = until.millis_since(mark.at);
    Event { source, slot: Event::number_of(slot), value, stamp: mark.stamp, age_ms, lifetime_ms }
}

fn bit(slot: Slot) -> Slots {
    1 << Event::number_of(slot)
}
