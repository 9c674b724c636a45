//! Does for every device what the driver in `sage-node` does for one.

use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::Time;
use sage_overlay::{Finished, Input, LinkId, Machine, NodeId, Output, Record};

use super::World;
use crate::DeviceId;
use crate::device::Role;
use crate::network::End;
use crate::processor::{Held, Meter};

const DISK_SYNC: Duration = Duration::from_millis(5);
const PEER_RETRY: Duration = Duration::from_secs(1);

pub(super) enum Event {
    /// Something may have reached this end of a link.
    Arrival(End),
    /// For one start of one device.
    Wake(DeviceId, u32),
    For(DeviceId, u32, Box<Happening>),
}

pub(super) enum Happening {
    Peers,
    /// It sends an mDNS query, if it still browses at this interval.
    Query(Duration),
    Found(DeviceId),
    Reached(LinkId),
    /// The dial ends, unless it has been answered.
    DialTimeout(LinkId),
    Gossip(NodeId, Arc<[u8]>),
    Synced(String, Vec<Record>),
    Computed(Finished),
    /// Its processor has finished the work that causes these.
    Finished(Vec<Output>),
}

impl World {
    pub(super) fn happen(&mut self, event: Event) {
        let (id, happening) = match event {
            Event::Arrival(end) => return self.arrive(end),
            Event::Wake(id, life) if (life, self.now) == (self.devices[id.0].life, self.devices[id.0].alarm) => {
                self.devices[id.0].ring(self.now);
                return self.feed(id, Input::Wake);
            }
            Event::For(id, life, happening) if self.devices[id.0].life == life => (id, *happening),
            _ => return,
        };
        match happening {
            Happening::Peers => {
                self.devices[id.0]
                    .peers
                    .clone()
                    .into_iter()
                    .for_each(|peer| self.feed(id, Input::Found(peer.address(), None)));
                self.queue(self.now + PEER_RETRY, id, Happening::Peers);
            }
            Happening::Query(interval) if self.devices[id.0].browsing == Some(interval) => self.query(id, interval),
            Happening::Query(_) => {}
            Happening::Reached(link) => self.feed(id, Input::Reached(link)),
            Happening::Found(server) => self.feed(id, Input::Found(server.address(), Some(self.node(server)))),
            Happening::DialTimeout(link) => {
                if self.devices[id.0].links.get(&link).is_none_or(|&end| !self.network.side(end).opened) {
                    self.close(id, link);
                    self.feed(id, Input::Closed(link));
                }
            }
            Happening::Gossip(author, bytes) => {
                self.devices[id.0].log.gossip_bytes += bytes.len() as u64;
                self.feed(id, Input::Gossip(author, &bytes));
            }
            Happening::Synced(app, records) => {
                let ledger = self.devices[id.0].disk.entry(app.clone()).or_default();
                records.into_iter().for_each(|record| ledger.apply(record));
                self.feed(id, Input::Stored(&app));
            }
            Happening::Computed(finished) => self.feed(id, Input::Computed(&finished)),
            Happening::Finished(outputs) => {
                self.devices[id.0].processor.busy = false;
                outputs.into_iter().for_each(|output| self.perform(id, output));
                self.resume(id);
            }
        }
    }

    /// Gives a device an input: now, or when its processor is free.
    pub(super) fn feed(&mut self, id: DeviceId, input: Input<'_>) {
        match &mut self.devices[id.0].processor {
            processor if processor.is_free() => self.handle(id, input, Duration::ZERO),
            processor => processor.waiting.extend(Held::new(input).map(|held| (self.now, held))),
        }
    }

    /// Works through what has waited. A timer that is due goes first.
    pub(super) fn resume(&mut self, id: DeviceId) {
        while self.devices[id.0].running && self.devices[id.0].processor.is_free() {
            let device = &mut self.devices[id.0];
            let now = device.local(self.now);
            let due = device.machine().is_some_and(|machine| machine.deadline() <= now);
            // Timers and input take turns, so that neither starves the other.
            if due && (device.processor.waiting.is_empty() || device.processor.may_wake(self.now)) {
                self.handle(id, Input::Wake, Duration::ZERO);
            } else if let Some((since, held)) = device.processor.waiting.pop_front() {
                self.handle(id, held.input(), self.now - since);
            } else {
                return self.set_alarm(id);
            }
        }
    }

    fn handle(&mut self, id: DeviceId, input: Input<'_>, waited: Duration) {
        let (device, mut outputs) = (&mut self.devices[id.0], std::mem::take(&mut self.outputs));
        let now = device.local(self.now);
        let cost = match (&mut device.role, device.processor.costs) {
            _ if !device.running => return,
            (Role::Server(server, _), Some(costs)) => {
                let meter = Meter::start(server, &input);
                server.handle(now, Input::Behind(waited), &mut outputs);
                server.handle(now, input, &mut outputs);
                meter.read(server, &outputs, costs).mul_f64(device.processor.slowness)
            }
            _ => {
                device.machine().into_iter().for_each(|machine| machine.handle(now, input, &mut outputs));
                Duration::ZERO
            }
        };
        device.log.busy += cost;
        let delay = device.processor.spend(self.now, cost, matches!(input, Input::Wake));
        if delay.is_zero() {
            outputs.drain(..).for_each(|output| self.perform(id, output));
            self.outputs = outputs;
            self.set_alarm(id);
        } else {
            self.queue(self.now + delay, id, Happening::Finished(outputs));
        }
    }

    pub(super) fn set_alarm(&mut self, id: DeviceId) {
        let device = &mut self.devices[id.0];
        let Some(deadline) = device.machine().map(|machine| machine.deadline()) else { return };
        let at = device.global(deadline).max(self.now);
        if at < device.alarm {
            device.alarm = at;
            self.events.push(at, Event::Wake(id, device.life));
        }
    }

    pub(super) fn queue(&mut self, at: Time, id: DeviceId, happening: Happening) {
        self.events.push(at, Event::For(id, self.devices[id.0].life, Box::new(happening)));
    }

    fn perform(&mut self, id: DeviceId, output: Output) {
        let device = &mut self.devices[id.0];
        match output {
            _ if !device.running => {}
            Output::Dial(link, node, addresses) => self.dial(id, link, node, &addresses),
            Output::Send(link, bytes) => self.send(id, link, bytes),
            Output::Close(link) => self.close(id, link),
            Output::Gossip(bytes) => self.gossip(id, bytes.into()),
            Output::Browse(interval) => {
                device.browsing = interval;
                interval.into_iter().for_each(|interval| self.query(id, interval));
            }
            Output::Frame(frame) | Output::Seen(frame) => device.log.frames.push((self.now, frame)),
            Output::Store(app, records) => self.queue(self.now + DISK_SYNC, id, Happening::Synced(app, records)),
            Output::Compute(job) => {
                let (done, cost) = device.processor.compute(self.now, &job);
                device.log.scripting += cost;
                device.log.script_folds += u64::from(job.folds().is_some());
                self.queue(done, id, Happening::Computed(job.run()));
            }
            Output::Reply(reply) => device.log.replies.push(reply),
            Output::Notice(notice) => device.log.notices.push(notice.text),
            Output::Status(_) => {}
            Output::Done(verdict) => {
                (device.log.verdict, device.log.ended) = (Some(verdict), Some(self.now));
                self.kill(id);
            }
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
                    self.queue(at, listener, Happening::Found(server));
                }
            }
        }
    }
}
