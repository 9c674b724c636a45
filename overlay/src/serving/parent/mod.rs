//! The parent: passes on what its sources say in one app. Values go to the holders, and presses and ballots to the host.

mod host_queue;
mod period;
mod values;

use std::time::Duration;

use sage_aggregation::{Slot, SourceKey, Stamp, Time, Value};

pub(crate) use self::host_queue::{HostQueue, Pending};
pub(crate) use self::period::PeriodInForce;
pub(crate) use self::values::GroupMember;
use self::values::{BatchHeader, Values};
use crate::app::App;
use crate::machine::Outbox;
use crate::membership::{Links, Members};
use crate::millis;
use crate::serving::host_link::{HostLink, Schedule};
use crate::timeouts::CROWDED_TERMS_TIME;

pub(crate) struct Parent {
    pub host_queue: HostQueue,
    pub(super) values: Values,
    period: PeriodInForce,
    /// Names this parent in batches.
    via: u32,
    next_batch: Time,
    /// When to send the host what has changed since the last batch.
    next_late_batch: Time,
}

/// Who has said something, and when.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub now: Time,
    pub who: GroupMember,
    pub stamp: Option<Stamp>,
    /// The least time that it lasts, by the pace of the source's link.
    pub hold: Duration,
}

impl Parent {
    /// `nonce` must differ for each parent of each server.
    pub fn new(app: &App, nonce: u32) -> Self {
        Self {
            host_queue: HostQueue::new(nonce),
            values: Values::new(app.groups().len()),
            period: PeriodInForce::new(app.spec().period_ms),
            via: nonce,
            next_batch: Time::NEVER,
            next_late_batch: Time::NEVER,
        }
    }

    pub fn period(&self) -> &PeriodInForce {
        &self.period
    }

    /// The sources that the parent has records of.
    pub fn sources(&self) -> usize {
        self.values.len()
    }

    pub fn group_of(&self, now: Time, source: SourceKey) -> Option<u8> {
        self.values.group_of(now, source)
    }

    /// Some sources have yet to hear of shorter lifetimes, so the longer ones must hold.
    pub fn keep_lifetimes(&mut self, now: Time) {
        self.period.extend_grace(now);
    }

    /// A source is present, or has left.
    pub fn set_presence(&mut self, host_link: &HostLink, Origin { now, who, stamp, hold }: Origin, present: bool) {
        let lifetime = self.presence(now, host_link).max(hold);
        self.values.record(now, who, stamp, [(Slot::Presence, present.then(Value::default), lifetime)]);
        self.plan_batch(now, host_link);
    }

    /// A source holds a value of the continuous action with this index, and so is present.
    pub fn set_value(&mut self, host_link: &HostLink, origin: Origin, index: usize, value: Option<Value>) {
        let Origin { now, who, mut stamp, hold } = origin;
        let action = &host_link.app().groups()[usize::from(who.group)].continuous[index];
        if action.takes_all() {
            // A number tells a holder a further value from a replay of the last.
            stamp = stamp.or_else(|| Some(self.host_queue.next_stamp()));
            self.values.keep_superseded(who, index);
        }
        let held = (Slot::Action(index), value, self.period.lifetime(now, action.ttl()).max(hold));
        let present = (Slot::Presence, Some(Value::default()), self.presence(now, host_link).max(hold));
        self.values.record(now, who, stamp, [held, present]);
        self.plan_batch(now, host_link);
    }

    /// Takes on the longest period that this server (`own_ms`) or one above it asks for.
    pub fn follow_period(&mut self, now: Time, host_link: &HostLink, own_ms: u32, members: &Members, out: &mut Outbox) {
        if self.period.follow_overload(now, host_link, own_ms, members, out) {
            self.prolong(now, host_link);
        }
    }

    /// The whole room is about to be sent terms on a full channel. That makes a queue, which values must outlast.
    pub fn expect_burst(&mut self, now: Time, host_link: &HostLink) {
        self.period.burst_until = now + 2 * CROWDED_TERMS_TIME;
        self.prolong(now, host_link);
    }

    pub fn on_table(&mut self, now: Time, schedule: &Schedule) {
        self.next_batch = self.next_batch.min(schedule.next_batch(now));
    }

    /// Finds the way to each holder of the table, and replays what a holder lacks.
    pub fn route(&mut self, now: Time, host_link: &HostLink, links: &Links, out: &mut Outbox) {
        let delay = host_link.link().filter(|_| host_link.is_distant()).and_then(|link| links.delay(link));
        self.period.lateness = delay.map_or(Duration::ZERO, |delay| 2 * delay + host_link.app().period() / 2);
        if let Some((header, link)) = self.header(now, host_link).zip(host_link.link()) {
            self.values.route(&header, links, link, host_link.settings().host, out);
        }
    }

    /// There is no table any more, so no batch can be sent.
    pub fn detach(&mut self) {
        self.cancel_batches();
        self.values.forget_routes();
    }

    /// Takes over the values of the parent for an `older` layout, as far as `app` has a place for them.
    pub fn inherit(&mut self, old: &Self, older: &App, app: &App) {
        self.values.inherit(&old.values, older, app);
    }

    pub fn deadline(&self) -> Time {
        self.next_batch.min(self.next_late_batch).min(self.host_queue.deadline)
    }

    /// Sends the host requests and the batches that are due by `due`.
    pub fn flush(&mut self, now: Time, due: Time, host_link: &HostLink, out: &mut Outbox) {
        if due >= self.host_queue.deadline {
            self.host_queue.flush(host_link, out);
        }
        if let Some(header) = self.header(now, host_link).filter(|_| due >= self.next_batch) {
            self.cancel_batches();
            self.values.flush(&header, out);
        } else if due >= self.next_late_batch {
            self.next_late_batch = Time::NEVER;
            if let Some(header) = self.header(now, host_link) {
                self.values.preview(&header, host_link.settings().host, out);
            }
        }
    }

    /// Gives the values that are held the lifetimes that are now in force.
    fn prolong(&mut self, now: Time, host_link: &HostLink) {
        let app = host_link.app();
        self.values.prolong(now, |group, slot| match slot {
            Slot::Presence => self.period.lifetime(now, millis(app.spec().presence_ms)),
            Slot::Action(index) => self.period.lifetime(now, app.groups()[group].continuous[index].ttl()),
        });
        self.plan_batch(now, host_link);
    }

    /// How long a source that speaks `now` stays present.
    fn presence(&self, now: Time, host_link: &HostLink) -> Duration {
        self.period.lifetime(now, millis(host_link.app().spec().presence_ms))
    }

    fn cancel_batches(&mut self) {
        self.next_batch = Time::NEVER;
        self.next_late_batch = Time::NEVER;
    }

    fn header<'a>(&self, now: Time, host_link: &'a HostLink) -> Option<BatchHeader<'a>> {
        let presence = self.presence(now, host_link);
        Some(BatchHeader { now, tag: host_link.tag(), via: self.via, presence, schedule: host_link.schedule()? })
    }

    fn plan_batch(&mut self, now: Time, host_link: &HostLink) {
        if let Some(schedule) = host_link.schedule().filter(|_| self.next_batch == Time::NEVER) {
            self.next_batch = schedule.next_batch(now);
            self.next_late_batch = schedule.late_batch(now, host_link.me() == host_link.settings().host);
        }
    }
}
