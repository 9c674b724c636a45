//! All that a server does for one app, and its link to that app's host.

mod terms;
mod versions;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Slot, SourceKey, Stamp, Time, Value, quoted};

use self::terms::Told;
use super::courier::Courier;
use super::holder::Holder;
use super::relay::{Relay, Sender};
use super::results::Results;
use super::schedule::Schedule;
use super::{Links, Work};
use crate::adapt::Governor;
use crate::job::{JobKey, Product};
use crate::outbox::Outbox;
use crate::recent::Recent;
use crate::settings::{AppTag, Settings};
use crate::table::Table;
use crate::wire::{Batch, Message, Report};
use crate::{AdapterMaker, App, Finished, LinkId, NodeId, limits, millis};

pub(super) struct Service {
    pub settings: Arc<Settings>,
    pub tag: AppTag,
    pub name: Arc<str>,
    /// The links of this app's sources.
    pub clients: BTreeSet<LinkId>,
    /// Those of them that want results.
    pub listeners: BTreeSet<LinkId>,
    pub results: Results,
    pub courier: Courier,
    /// What those sources were last told.
    pub told: Told,
    /// Those that have yet to be.
    pub untold: Vec<LinkId>,
    /// Sources that have been here, for whom it vouches when joins are locked.
    pub met: Recent<SourceKey, (), { limits::MET }>,
    pub governor: Governor,
    /// The period in force: this server's own, or a longer one that a server above it asks for.
    pub period_ms: u32,
    /// A longer period that was lately in force, and until when it still sets lifetimes.
    grace: (u32, Time),
    me: NodeId,
    /// Names this parent in batches.
    via: u32,
    uplink: Option<Uplink>,
    schedule: Option<Schedule>,
    /// Whether the host is heard; unknown until it first is.
    live: Option<bool>,
    /// Until then the lack of a table is put down to an edit of the app.
    changing_until: Option<Time>,
    relay: Relay,
    next_batch: Time,
    holders: Vec<Holder>,
}

struct Uplink {
    link: LinkId,
    subscribed: bool,
}

impl Service {
    /// `nonce` must differ for each service of each server.
    pub fn new(me: NodeId, settings: Arc<Settings>, nonce: u32, adapter: Option<&AdapterMaker>) -> Self {
        let groups = settings.app.groups().len();
        Self {
            tag: settings.tag(),
            name: settings.app.name().into(),
            governor: Governor::new(
                settings.app.period(),
                settings.app.spec().adaptation,
                settings.app.spec().adapt,
                adapter,
            ),
            period_ms: settings.app.spec().period_ms,
            holders: settings.app.groups().iter().map(Holder::new).collect(),
            settings,
            clients: BTreeSet::new(),
            listeners: BTreeSet::new(),
            results: Results::default(),
            courier: Courier::new(nonce),
            grace: (0, Time::LONG_AGO),
            told: Told::default(),
            untold: Vec::new(),
            met: Recent::default(),
            changing_until: None,
            me,
            via: nonce,
            uplink: None,
            schedule: None,
            live: None,
            relay: Relay::new(groups),
            next_batch: Time::NEVER,
        }
    }

    pub fn app(&self) -> &App {
        &self.settings.app
    }

    pub fn is_live(&self) -> bool {
        self.live == Some(true)
    }

    pub fn is_uplink(&self, link: LinkId) -> bool {
        self.uplink() == Some(link)
    }

    pub fn table(&self) -> Option<&Table> {
        self.schedule.as_ref().map(|schedule| &*schedule.table)
    }

    /// The sources that this server folds, for each group.
    pub fn folding(&self) -> impl Iterator<Item = u32> {
        self.holders.iter().map(|holder| holder.population)
    }

    /// The servers that this one should have links to.
    pub fn needs(&self) -> impl Iterator<Item = NodeId> {
        let parents = self.holders.iter().filter_map(|holder| holder.seat()?.parent);
        parents.chain(self.relay.holders()).chain([self.settings.host])
    }

    pub fn group_of(&self, now: Time, source: SourceKey) -> Option<u8> {
        self.relay.group_of(now, source)
    }

    /// A source of a group is present, or has left.
    pub fn attend(&mut self, now: Time, who: (u8, SourceKey), stamp: Option<Stamp>, present: bool) {
        self.relay.record(
            now,
            who,
            stamp,
            [(Slot::Presence, present.then(Value::default), self.lifetime(now, self.presence()))],
        );
        self.plan_batch(now);
    }

    /// A source holds a value of the continuous action with this index and TTL, and so is present.
    pub fn hold(
        &mut self,
        now: Time,
        who: (u8, SourceKey),
        stamp: Option<Stamp>,
        (index, ttl): (usize, Duration),
        value: Option<Value>,
    ) {
        let presence = (Slot::Presence, Some(Value::default()), self.lifetime(now, self.presence()));
        self.relay.record(now, who, stamp, [(Slot::Action(index), value, self.lifetime(now, ttl)), presence]);
        self.plan_batch(now);
    }

    /// What a TTL or the presence comes to at the moment.
    fn lifetime(&self, now: Time, usual: Duration) -> Duration {
        let lenient = if now < self.grace.1 { usual * self.grace.0 / self.app().spec().period_ms } else { usual };
        self.stretched(usual).max(lenient)
    }

    fn plan_batch(&mut self, now: Time) {
        if let Some(schedule) = self.schedule.as_ref().filter(|_| self.next_batch == Time::NEVER) {
            self.next_batch = schedule.next_batch(now);
        }
    }

    /// See [`Relay::pass`].
    pub fn pass(&mut self, who: (u8, SourceKey), index: usize) {
        self.relay.pass(who, index);
    }

    pub fn work(&self) -> impl Iterator<Item = Work> {
        self.holders.iter().map(|holder| holder.work)
    }

    /// The sources that it has records of, as their parent.
    pub fn relayed(&self) -> usize {
        self.relay.len()
    }

    pub fn fullest_cell(&self) -> usize {
        self.holders.iter().map(Holder::fullest).max().unwrap_or(0)
    }

    /// Follows the links: to the host, and to the holders.
    pub fn tend(&mut self, now: Time, links: &Links, wants_frames: bool, out: &mut Outbox) {
        let wants_frames = wants_frames || !self.listeners.is_empty();
        let timed = links.to(now, self.settings.host).and_then(|link| Some((link, links.offset(link)?)));
        match timed {
            Some((link, _)) if !self.is_uplink(link) => {
                out.send(link, Message::Ready(self.tag));
                self.uplink = Some(Uplink { link, subscribed: false });
                self.courier.start_over(now);
            }
            None if self.uplink().is_some_and(|link| links.offset(link).is_none()) => self.detach(now),
            _ => {}
        }
        if let Some(uplink) = self.uplink.as_mut().filter(|uplink| uplink.subscribed != wants_frames) {
            uplink.subscribed = wants_frames;
            out.send(uplink.link, Message::Subscribe(self.tag, wants_frames));
        }
        if let Some((schedule, (_, offset))) = self.schedule.as_mut().zip(timed) {
            schedule.offset = offset;
        }
        // Holders that had yet to hear of the edit could not read the batches since.
        if self.changing_until.take_if(|until| now >= *until).is_some() {
            self.relay.unroute();
        }
        self.route(now, links, out);
        let live = (self.schedule.is_some() || self.changing_until.is_some())
            && self.uplink().is_some_and(|link| links.is_audible(now, link));
        let (name, host) = (quoted(self.app().name()), self.settings.host);
        match (self.live, live) {
            (None, false) => return,
            _ if host == self.me => {}
            (None, true) => out.tell(format!("serving {name}, hosted by {}", host.short())),
            (Some(true), false) => out.warn(format!("lost the host of {name}; keeping its sources until it is back")),
            (Some(false), true) => out.tell(format!("the host of {name} is back")),
            _ => {}
        }
        self.live = Some(live);
    }

    pub fn adopt_table(&mut self, now: Time, link: LinkId, table: Arc<Table>, links: &Links, out: &mut Outbox) {
        let fits = self.is_uplink(link) && table.groups.len() == self.holders.len() && table.is_within_limits();
        let Some(offset) = links.offset(link).filter(|_| fits) else { return };
        let schedule = Schedule::new(table, offset, self.app().period());
        for (holder, seats) in self.holders.iter_mut().zip(&schedule.table.groups) {
            holder.reseat(now, seats.iter().find(|seat| seat.node == self.me).map(|seat| (seat, &schedule)));
        }
        self.next_batch = self.next_batch.min(schedule.next_batch(now));
        self.schedule = Some(schedule);
        self.route(now, links, out);
    }

    pub fn absorb_batch(&mut self, now: Time, batch: Batch) {
        let (group, presence) = (usize::from(batch.group), self.presence());
        // By the host's clock, a batch that was held up on its way is known to be old.
        let sent = self.schedule.as_ref().map_or(now, |schedule| schedule.offset.to_local(batch.sent).min(now));
        if let Some((holder, group)) = self.holders.get_mut(group).zip(self.settings.app.groups().get(group)) {
            holder.absorb(sent, batch, &group.continuous, presence, self.settings.app.spec().adapt.max);
        }
    }

    pub fn absorb_report(&mut self, report: Report, out: &mut Outbox) {
        match self.holders.get_mut(usize::from(report.group)).filter(|holder| holder.seat().is_some()) {
            Some(holder) => holder.absorb_report(report),
            // The child has another table. Its report is good all the same.
            // On the host itself it is from before an edit, and would come back here for ever.
            None => out.send_all(self.uplink().filter(|&link| link != LinkId::LOCAL), &Message::Report(report)),
        }
    }

    pub fn deadline(&self) -> Time {
        let closes =
            self.schedule.iter().flat_map(|schedule| self.holders.iter().map(|holder| holder.deadline(schedule)));
        closes.fold(self.next_batch.min(self.courier.deadline), Time::min)
    }

    /// Sends the batches and errands that are due.
    pub fn flush(&mut self, now: Time, out: &mut Outbox) {
        if now >= self.courier.deadline {
            self.courier.flush(now, self.tag, self.uplink(), out);
        }
        if let Some(schedule) = self.schedule.as_ref().filter(|_| now >= self.next_batch) {
            self.next_batch = Time::NEVER;
            self.relay.flush(&Sender { now, tag: self.tag, via: self.via, schedule }, out);
        }
    }

    /// Sends them whether they are due or not.
    pub fn flush_all(&mut self, now: Time, out: &mut Outbox) {
        (self.courier.deadline, self.next_batch) = (now, now);
        self.flush(now, out);
    }

    /// Closes the ticks that are due.
    pub fn report(&mut self, now: Time, links: &Links, out: &mut Outbox) {
        let Some((schedule, uplink)) = self.schedule.as_ref().zip(self.uplink()) else { return };
        // Only its own overload makes a holder fold less often. Those above have their own spans.
        let span = self.governor.period_ms().div_ceil(self.app().spec().period_ms) as u8;
        for ((index, holder), group) in (0..).zip(&mut self.holders).zip(self.settings.app.groups()) {
            holder.prepare(now, schedule, (self.via, index, group), out);
            let Some(slices) = holder.close(now, schedule, span, &group.continuous) else { continue };
            // A holder that cannot hear its parent goes straight to the host.
            let parent = holder.seat().and_then(|seat| links.audible_to(now, seat.parent?));
            let report = Report { tag: self.tag, group: index, slices, fold_ms: holder.take_fold_ms() };
            out.send_report(parent.unwrap_or(uplink), report);
        }
    }

    pub fn computed(&mut self, now: Time, finished: &Finished, out: &mut Outbox) {
        let JobKey(owner, index, slot) = finished.key;
        let holder = self.holders.get_mut(usize::from(index)).filter(|_| owner == self.via);
        if let (Some(holder), Product::Folded(cells, went_well)) = (holder, &finished.product) {
            holder.folds.finish(now, slot, cells, *went_well);
            let group = &self.settings.app.groups()[usize::from(index)];
            self.schedule.iter().for_each(|schedule| holder.prepare(now, schedule, (owner, index, group), out));
        }
    }

    pub fn sweep(&mut self, now: Time) {
        self.relay.sweep(now);
        // A holder judges TTLs at the cutoff, which is behind the clock.
        let cutoff = self.schedule.as_ref().map_or(now, |schedule| schedule.cutoff(schedule.tick_due(now, 0)));
        self.holders.iter_mut().for_each(|holder| holder.sweep(cutoff));
    }

    fn route(&mut self, now: Time, links: &Links, out: &mut Outbox) {
        if let Some((schedule, uplink)) = self.schedule.as_ref().zip(self.uplink()) {
            let sender = Sender { now, tag: self.tag, via: self.via, schedule };
            self.relay.route(&sender, links, uplink, self.settings.host, out);
        }
    }

    fn detach(&mut self, now: Time) {
        (self.uplink, self.schedule, self.next_batch) = (None, None, Time::NEVER);
        self.relay.unroute();
        self.holders.iter_mut().for_each(|holder| holder.reseat(now, None));
    }

    fn uplink(&self) -> Option<LinkId> {
        self.uplink.as_ref().map(|uplink| uplink.link)
    }

    fn presence(&self) -> Duration {
        millis(self.app().spec().presence_ms)
    }
}
