//! Does for every device what the driver in `sage-node` does for one.

use std::collections::{BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::Time;
use sage_overlay::{Ballot, Input, LinkId, NodeId, Output};

use super::World;
use crate::DeviceId;
use crate::device::Role;
use crate::network::{End, Packet};

/// One-way trips before a dial is answered: TCP, then protocol negotiation, Noise and a stream.
const HANDSHAKE_TRIPS: u32 = 7;
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
const DISK_SYNC: Duration = Duration::from_millis(5);
const PEER_RETRY: Duration = Duration::from_secs(1);

pub(super) enum Event {
    /// Something may have reached this end of a link.
    Arrival(End),
    /// For one start of one device.
    For(DeviceId, u32, Box<Event>),
    Wake,
    Peers,
    /// It sends an mDNS query, if it still browses at this interval.
    Query(Duration),
    Found(DeviceId),
    DialFailed(LinkId),
    Gossip(NodeId, Arc<[u8]>),
    Synced(String, Vec<Ballot>),
}

impl World {
    pub(super) fn happen(&mut self, event: Event) {
        let (id, event) = match event {
            Event::Arrival(end) => return self.arrive(end),
            Event::For(id, life, event) if self.devices[id.0].life == life => (id, *event),
            _ => return,
        };
        match event {
            Event::Wake if self.devices[id.0].alarm == self.now => {
                self.devices[id.0].ring(self.now);
                self.feed(id, Input::Wake);
            }
            Event::Peers => {
                self.devices[id.0]
                    .peers
                    .clone()
                    .into_iter()
                    .for_each(|peer| self.feed(id, Input::Found(peer.address(), None)));
                self.queue(self.now + PEER_RETRY, id, Event::Peers);
            }
            Event::Query(interval) if self.devices[id.0].browsing == Some(interval) => self.query(id, interval),
            Event::Found(server) => self.feed(id, Input::Found(server.address(), Some(self.node(server)))),
            Event::DialFailed(link) => self.feed(id, Input::Closed(link)),
            Event::Gossip(author, bytes) => self.feed(id, Input::Gossip(author, &bytes)),
            Event::Synced(app, ballots) => {
                self.devices[id.0].disk.entry(app.clone()).or_default().extend(ballots);
                self.feed(id, Input::Stored(&app));
            }
            _ => {}
        }
    }

    pub(super) fn feed(&mut self, id: DeviceId, input: Input<'_>) {
        let (now, mut outputs) = (self.devices[id.0].local(self.now), Vec::new());
        let Some(machine) = self.devices[id.0].machine() else { return };
        machine.handle(now, input, &mut outputs);
        outputs.into_iter().for_each(|output| self.perform(id, output));
        self.set_alarm(id);
    }

    pub(super) fn set_alarm(&mut self, id: DeviceId) {
        let device = &mut self.devices[id.0];
        let Some(deadline) = device.machine().map(|machine| machine.deadline()) else { return };
        let at = device.global(deadline).max(self.now);
        if at < device.alarm {
            device.alarm = at;
            self.queue(at, id, Event::Wake);
        }
    }

    pub(super) fn queue(&mut self, at: Time, id: DeviceId, event: Event) {
        self.queued += 1;
        self.events.insert((at, self.queued), Event::For(id, self.devices[id.0].life, Box::new(event)));
    }

    pub(super) fn queue_arrival(&mut self, at: Time, end: End) {
        self.queued += 1;
        self.events.insert((at, self.queued), Event::Arrival(end));
    }

    /// Puts a packet on its way to `end`, which takes so many one-way trips.
    pub(super) fn post(&mut self, end: End, packet: Packet, trips: u32) {
        let earliest = self.now + self.delay.draw(&mut self.rng) * trips;
        let inbox = &mut self.network.side(end).inbox;
        let at = inbox.back().map_or(earliest, |(before, _)| earliest.max(*before));
        inbox.push_back((at, packet));
        self.queue_arrival(at, end);
    }

    pub(super) fn send(&mut self, id: DeviceId, link: LinkId, bytes: Vec<u8>) {
        if let Some(&end) = self.devices[id.0].links.get(&link) {
            self.devices[id.0].log.bytes_sent += bytes.len() as u64;
            self.post(end.other(), Packet::Bytes(bytes), 1);
        }
    }

    pub(super) fn close(&mut self, id: DeviceId, link: LinkId) {
        if let Some(end) = self.devices[id.0].links.remove(&link) {
            self.network.side(end).link = None;
            self.post(end.other(), Packet::Close, 1);
        }
    }

    fn perform(&mut self, id: DeviceId, output: Output) {
        let device = &mut self.devices[id.0];
        match output {
            Output::Dial(link, node, addresses) => self.dial(id, link, node, &addresses),
            Output::Send(link, bytes) => self.send(id, link, bytes),
            Output::Close(link) => self.close(id, link),
            Output::Gossip(bytes) => self.gossip(id, bytes.into()),
            Output::Browse(interval) => {
                device.browsing = interval;
                interval.into_iter().for_each(|interval| self.query(id, interval));
            }
            Output::Frame(frame) | Output::Seen(frame) => device.log.frames.push((self.now, frame)),
            Output::Store(app, ballots) => self.queue(self.now + DISK_SYNC, id, Event::Synced(app, ballots)),
            Output::Reply(reply) => device.log.replies.push(reply),
            Output::Notice(notice) => device.log.notices.push(notice.text),
            Output::Status(_) => {}
            Output::Done(verdict) => {
                device.log.verdict = Some(verdict);
                self.kill(id);
            }
        }
    }

    fn dial(&mut self, id: DeviceId, link: LinkId, node: Option<NodeId>, addresses: &[SocketAddr]) {
        let target =
            addresses.iter().find_map(|&address| DeviceId::at(address)).filter(|target| target.0 < self.devices.len());
        let Some(target) = target.filter(|&target| self.network.passes(id, target) && self.network.passes(target, id))
        else {
            return self.queue(self.now + DIAL_TIMEOUT, id, Event::DialFailed(link));
        };
        if target == id || !self.devices[target.0].serves() || node.is_some_and(|node| node != self.node(target)) {
            let refused = self.now + self.delay.draw(&mut self.rng) * 2;
            return self.queue(refused, id, Event::DialFailed(link));
        }
        let end = self.network.add(id, link, target);
        self.devices[id.0].links.insert(link, end);
        self.post(end.other(), Packet::Open, HANDSHAKE_TRIPS);
    }

    fn arrive(&mut self, end: End) {
        let (id, from) = (self.network.device(end), self.network.device(end.other()));
        while self.network.passes(from, id)
            && let Some((_, packet)) = self.network.side(end).inbox.pop_front_if(|(at, _)| *at <= self.now)
        {
            let from_socket = matches!(self.devices[from.0].role, Role::Socket);
            let device = &mut self.devices[id.0];
            match (packet, self.network.side(end).link) {
                (Packet::Open, None) if end.1 == 1 && device.serves() => {
                    let link = LinkId::inbound(device.accepted);
                    device.accepted += 1;
                    device.links.insert(link, end);
                    self.network.side(end).link = Some(link);
                    if from_socket {
                        self.feed(id, Input::Accepted(link, from.address()));
                    } else {
                        self.post(end.other(), Packet::Open, 1);
                        self.feed(id, Input::Opened(link, self.node(from), from.address()));
                    }
                }
                (Packet::Open, None) => self.post(end.other(), Packet::Close, 1),
                (Packet::Open, Some(link)) => self.feed(id, Input::Opened(link, self.node(from), from.address())),
                (Packet::Bytes(bytes), Some(_)) if matches!(device.role, Role::Socket) => {
                    device.log.messages.push(serde_json::from_slice(&bytes).expect("a server sends JSON to a socket"));
                }
                (Packet::Bytes(bytes), Some(link)) => self.feed(id, Input::Received(link, &bytes)),
                (Packet::Close, Some(link)) => {
                    device.links.remove(&link);
                    self.network.side(end).link = None;
                    self.feed(id, Input::Closed(link));
                }
                (_, None) => {}
            }
        }
    }

    /// Gossip reaches the servers that open links lead to, hop by hop, and is not kept for others.
    fn gossip(&mut self, author: DeviceId, bytes: Arc<[u8]>) {
        let (mut reached, mut frontier) = (BTreeSet::from([author]), VecDeque::from([(author, self.now)]));
        while let Some((from, at)) = frontier.pop_front().filter(|_| reached.len() < self.servers.len()) {
            for to in self.linked(from) {
                if self.network.passes(from, to) && reached.insert(to) {
                    let at = at + self.delay.draw(&mut self.rng);
                    self.queue(at, to, Event::Gossip(self.node(author), bytes.clone()));
                    frontier.push_back((to, at));
                }
            }
        }
    }

    /// Every server in reach answers. Other servers overhear the answer of one that asks.
    fn query(&mut self, id: DeviceId, interval: Duration) {
        self.queue(self.now + interval, id, Event::Query(interval));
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
                    self.queue(at, listener, Event::Found(server));
                }
            }
        }
    }
}
