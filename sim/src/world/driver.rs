//! Does for every device what the driver in `sage-node` does for one.
//!
//! Time passes in spans shorter than the quickest message. Within one, no device can affect another, so they take
//! their turns side by side on all cores. What they have caused is then done in the order of time.

use std::ops::RangeInclusive;
use std::time::Duration;

use rayon::prelude::*;
use sage_aggregation::Time;
use sage_overlay::{LinkId, Output, Record};

use super::World;
use crate::DeviceId;
use crate::device::{Device, Effect, Effects, Held};
use crate::network::{End, Packet};

const DISK_SYNC: Duration = Duration::from_millis(5);
const PEER_RETRY: Duration = Duration::from_secs(1);
/// Fewer turns than this in a span are not worth waking other threads for.
const SHARED_FROM: usize = 384;
/// A thread takes on the turns among this many devices at a time, up to the first server.
const SHARE: usize = 2048;

/// A reason for a device to take a turn: an input that has arrived, or else its alarm.
pub(super) type Visit = (DeviceId, Option<(Time, Held)>);

type Turn<'a> = (&'a mut Device, &'a mut [Visit]);

pub(super) enum Event {
    Arrival(End, Packet),
    /// What is stalled at this end of a link may get through.
    Retry(End),
    Alarm(DeviceId),
    /// For one start of one device.
    For(DeviceId, u32, Box<Happening>),
}

pub(super) enum Happening {
    Input(Held),
    Peers,
    /// It sends an mDNS query, if it still browses at this interval.
    Query(Duration),
    /// The dial ends, unless it has been answered.
    DialTimeout(LinkId),
    Synced(String, Vec<Record>),
}

impl World {
    /// Lets time pass.
    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        let span = self.delay.base.min(DISK_SYNC).saturating_sub(Duration::from_micros(1));
        while let Some(first) = self.events.pop(end) {
            let (span, mut next) = (first.0..=end.min(first.0 + span), Some(first));
            while let Some((at, event)) = next {
                self.now = at;
                self.happen(event);
                next = self.events.pop(*span.end());
            }
            self.take_turns(span);
        }
        self.now = end;
    }

    /// Gives a device a turn at once, with an input if there is one.
    pub(super) fn prod(&mut self, id: DeviceId, input: Option<Held>) {
        self.visits.push((id, input.map(|input| (self.now, input))));
        self.take_turns(self.now..=self.now);
    }

    /// Has an input ready for a device's turn in this span.
    pub(super) fn feed(&mut self, id: DeviceId, input: Held) {
        self.visits.push((id, Some((self.now, input))));
    }

    /// A device's deadline may have come nearer.
    pub(super) fn set_alarm(&mut self, id: DeviceId) {
        let device = &mut self.devices[id.0];
        let at = device.due().max(self.now);
        if at < device.alarm {
            device.alarm = at;
            self.events.push(at, Event::Alarm(id));
        }
    }

    pub(super) fn queue(&mut self, at: Time, id: DeviceId, happening: Happening) {
        self.events.push(at, Event::For(id, self.devices[id.0].life, Box::new(happening)));
    }

    fn happen(&mut self, event: Event) {
        let (id, happening) = match event {
            Event::Arrival(end, packet) => return self.arrive(end, packet),
            Event::Retry(end) => return self.retry(end),
            Event::Alarm(id) => return self.visits.push((id, None)),
            Event::For(id, life, happening) if self.devices[id.0].life == life => (id, *happening),
            Event::For(..) => return,
        };
        match happening {
            Happening::Input(input) => self.feed(id, input),
            Happening::Peers => {
                for peer in self.devices[id.0].peers.clone() {
                    self.feed(id, Held::found(peer.address(), None));
                }
                self.queue(self.now + PEER_RETRY, id, Happening::Peers);
            }
            Happening::Query(interval) if self.devices[id.0].browsing == Some(interval) => self.query(id, interval),
            Happening::Query(_) => {}
            Happening::DialTimeout(link) => {
                if self.devices[id.0].links.get(&link).is_none_or(|&end| !self.network.side(end).opened) {
                    self.close(id, link);
                    self.feed(id, Held::Closed(link));
                }
            }
            Happening::Synced(app, records) => {
                let ledger = self.devices[id.0].disk.entry(app.clone()).or_default();
                records.into_iter().for_each(|record| ledger.apply(record));
                self.feed(id, Held::Stored(app));
            }
        }
    }

    /// The result does not depend on how the turns are shared among threads.
    fn take_turns(&mut self, span: RangeInclusive<Time>) {
        sort(&mut self.visits, |&(id, _)| id);
        let (mut devices, mut passed) = (self.devices.iter_mut(), 0);
        let turns = self.visits.chunk_by_mut(|a, b| a.0 == b.0).filter_map(|visits| {
            let skipped = visits[0].0.0 - std::mem::replace(&mut passed, visits[0].0.0 + 1);
            Some((devices.nth(skipped)?, visits))
        });
        let mut turns: Vec<Turn<'_>> = turns.collect();
        let take = |turns: &mut [Turn<'_>], effects: &mut Effects| {
            for (device, visits) in turns {
                device.take_turn(visits[0].0, &span, visits.iter_mut().filter_map(|(_, input)| input.take()), effects);
            }
        };
        let mut effects = std::mem::take(&mut self.effects);
        if turns.len() < SHARED_FROM {
            take(&mut turns, &mut effects);
        } else {
            let share = |turns: &mut [Turn<'_>]| {
                let mut effects = Effects::with_capacity(4 * turns.len());
                turns.iter().for_each(|(device, _)| device.warm());
                take(turns, &mut effects);
                effects
            };
            let together = |a: &Turn<'_>, b: &Turn<'_>| {
                a.1[0].0.0 / SHARE == b.1[0].0.0 / SHARE && self.servers.binary_search(&a.1[0].0).is_err()
            };
            let shares = Vec::from_iter(turns.chunk_by_mut(together)).into_par_iter().with_max_len(1);
            let shares: Vec<Effects> = shares.map(share).collect();
            shares.into_iter().for_each(|share| effects.caused.extend(share.caused));
        }
        self.visits.clear();
        sort(&mut effects.caused, |&(at, ..)| at);
        self.network.warm(effects.caused.iter().filter_map(|(.., effect)| match effect {
            Effect::Send(end, _) => Some(end.other()),
            _ => None,
        }));
        for (at, id, effect) in effects.caused.drain(..) {
            self.now = at;
            match effect {
                Effect::Send(end, bytes) => self.send(end, bytes),
                Effect::Alarm(at) => self.events.push(at, Event::Alarm(id)),
                Effect::Other(output) => self.perform(id, *output),
            }
        }
        self.effects = effects;
    }

    fn perform(&mut self, id: DeviceId, output: Output) {
        let device = &mut self.devices[id.0];
        match output {
            Output::Dial(link, node, addresses) => self.dial(id, link, node, &addresses),
            Output::Close(link) => self.close(id, link),
            Output::Gossip(bytes) => self.gossip(id, bytes),
            Output::Browse(interval) => {
                device.browsing = interval;
                interval.into_iter().for_each(|interval| self.query(id, interval));
            }
            Output::Store(app, records) => self.queue(self.now + DISK_SYNC, id, Happening::Synced(app, records)),
            Output::Done(verdict) => {
                (device.log.verdict, device.log.ended) = (Some(verdict), Some(self.now));
                self.kill(id);
            }
            // A device deals with these in its own turn.
            Output::Send(..)
            | Output::Compute(_)
            | Output::Frame(_)
            | Output::Seen(_)
            | Output::Reply(_)
            | Output::Notice(_) => {}
            Output::Status(_) => {}
        }
    }

    /// Every server in reach answers. Other servers overhear the answer of one that asks.
    fn query(&mut self, id: DeviceId, interval: Duration) {
        self.queue(self.now + interval, id, Happening::Query(interval));
        let listeners: Vec<DeviceId> = match self.devices[id.0].serves() {
            true => {
                (0..self.devices.len()).map(DeviceId).filter(|other| self.devices[other.0].browsing.is_some()).collect()
            }
            false => self.servers.clone(),
        };
        for other in listeners.into_iter().filter(|&other| other != id) {
            for (server, listener) in [(other, id), (id, other)] {
                if self.multicast && self.devices[server.0].serves() && self.network.passes(server, listener) {
                    let at = self.now + self.delay.draw(&mut self.rng) * 2;
                    self.queue(at, listener, Happening::Input(Held::found(server.address(), Some(self.node(server)))));
                }
            }
        }
    }
}

/// Stable. The items are large and the keys small, so each item is moved once.
fn sort<T: Send, K: Ord + Send>(items: &mut [T], key: impl Fn(&T) -> K + Sync) {
    if items.len() < 4 * SHARED_FROM { items.sort_by_cached_key(key) } else { items.par_sort_by_cached_key(key) }
}
