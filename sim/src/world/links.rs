//! Moves bytes between devices.

use std::collections::{BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use sage_aggregation::Time;
use sage_overlay::{Input, LinkId, NodeId};

use super::World;
use super::driver::{Event, Happening};
use crate::DeviceId;
use crate::device::Role;
use crate::network::{End, Packet};

/// One-way trips before a dial is answered: TCP, then protocol negotiation, Noise and a stream.
const HANDSHAKE_TRIPS: u32 = 7;
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
/// A signature, an author and a topic.
const GOSSIP_OVERHEAD: usize = 150;

impl World {
    /// Delivers `bytes` on the first open link from one device to another, whatever they are.
    pub fn inject(&mut self, from: DeviceId, to: DeviceId, bytes: &[u8]) {
        let leads_there =
            |(_, end): &(&LinkId, &End)| self.network.is_open(**end) && self.network.device(end.other()) == to;
        if let Some((&link, _)) = self.devices[from.0].links.iter().find(leads_there) {
            self.send(from, link, bytes.into());
        }
    }

    /// Publishes `bytes` as a server's rumour, whatever they are.
    pub fn spread(&mut self, author: DeviceId, bytes: &[u8]) {
        self.gossip(author, bytes.into());
    }

    /// When a message of this size, sent now, has crossed the air.
    fn transmit(&mut self, bytes: usize) -> Time {
        let Some(airtime) = self.airtime else { return self.now };
        self.air = (self.air.0.max(self.now) + airtime.of(bytes), self.air.1 + airtime.of(bytes));
        self.air.0
    }

    /// Puts a packet on its way to `end`, which takes so many one-way trips.
    pub(super) fn post(&mut self, end: End, packet: Packet, trips: u32) {
        self.post_after(Duration::ZERO, end, packet, trips);
    }

    fn post_after(&mut self, wait: Duration, end: End, packet: Packet, trips: u32) {
        let size = if let Packet::Bytes(bytes) = &packet { bytes.len() } else { 0 };
        let sent = (0..trips).map(|_| self.transmit(size)).last().unwrap_or(self.now);
        let earliest = sent + wait + self.delay.draw(&mut self.rng) * trips + self.loss.stall(&mut self.rng);
        let inbox = &mut self.network.side(end).inbox;
        let at = inbox.back().map_or(earliest, |(before, _)| earliest.max(*before));
        inbox.push_back((at, packet));
        self.events.push(at, Event::Arrival(end));
    }

    pub(super) fn send(&mut self, id: DeviceId, link: LinkId, bytes: Vec<u8>) {
        if let Some(&end) = self.devices[id.0].links.get(&link) {
            let log = &mut self.devices[id.0].log;
            (log.bytes_sent, log.messages_sent) = (log.bytes_sent + bytes.len() as u64, log.messages_sent + 1);
            if self.loss.resets > 0.0 && self.rng.random_bool(self.loss.resets) {
                self.post(end, Packet::Close, 1);
                self.post(end.other(), Packet::Close, 1);
            }
            self.taps.iter_mut().for_each(|taps| taps.push(bytes.clone()));
            self.post(end.other(), Packet::Bytes(bytes), 1);
        }
    }

    pub(super) fn close(&mut self, id: DeviceId, link: LinkId) {
        if let Some(end) = self.devices[id.0].links.remove(&link) {
            self.network.side(end).link = None;
            self.post(end.other(), Packet::Close, 1);
        }
    }

    pub(super) fn dial(&mut self, id: DeviceId, link: LinkId, node: Option<NodeId>, addresses: &[SocketAddr]) {
        let target =
            addresses.iter().find_map(|&address| DeviceId::at(address)).filter(|target| target.0 < self.devices.len());
        let Some(target) = target.filter(|&target| self.network.passes(id, target) && self.network.passes(target, id))
        else {
            return self.queue(self.now + DIAL_TIMEOUT, id, Happening::DialTimeout(link));
        };
        if target == id || !self.devices[target.0].serves() || node.is_some_and(|node| node != self.node(target)) {
            let refused = self.now + self.delay.draw(&mut self.rng) * 2;
            return self.queue(refused, id, Happening::DialTimeout(link));
        }
        let end = self.network.add(id, link, target);
        self.network.side(end.other()).life = self.devices[target.0].life;
        self.devices[id.0].links.insert(link, end);
        let wait = self.devices[target.0].processor.shake_hands(self.now) - self.now;
        self.post_after(wait, end.other(), Packet::Open, HANDSHAKE_TRIPS);
        if !self.devices[id.0].serves() {
            self.queue(self.now + self.delay.base * 2, id, Happening::Reached(link));
        }
        self.queue(self.now + DIAL_TIMEOUT, id, Happening::DialTimeout(link));
    }

    pub(super) fn arrive(&mut self, end: End) {
        let (id, from) = (self.network.device(end), self.network.device(end.other()));
        if self.devices[id.0].processor.frozen {
            return self.network.hold(end);
        }
        while self.network.passes(from, id)
            && let Some((_, packet)) = self.network.side(end).inbox.pop_front_if(|(at, _)| *at <= self.now)
        {
            self.devices[from.0].log.last_delivered = self.now;
            let from_socket = matches!(self.devices[from.0].role, Role::Socket);
            let device = &mut self.devices[id.0];
            if let Packet::Bytes(bytes) = &packet {
                device.log.bytes_received += bytes.len() as u64;
                device.log.messages_received += 1;
            }
            match (packet, self.network.side(end).link) {
                (Packet::Open, None) if end.1 == 1 && device.serves() && self.network.side(end).life == device.life => {
                    let link = LinkId::inbound(device.accepted);
                    device.accepted += 1;
                    device.links.insert(link, end);
                    self.network.side(end).link = Some(link);
                    if from_socket {
                        self.feed(id, Input::Accepted(link, from.address()));
                    } else {
                        if self.devices[from.0].serves() {
                            self.befriend(end);
                        }
                        self.post(end.other(), Packet::Open, 1);
                        self.feed(id, Input::Opened(link, self.node(from), from.address()));
                    }
                }
                (Packet::Open, None) => self.post(end.other(), Packet::Close, 1),
                (Packet::Open, Some(link)) => {
                    self.network.side(end).opened = true;
                    self.feed(id, Input::Opened(link, self.node(from), from.address()));
                }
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
    pub(super) fn gossip(&mut self, author: DeviceId, bytes: Arc<[u8]>) {
        self.devices[author.0].log.rumours += 1;
        self.taps.iter_mut().for_each(|taps| taps.push(bytes.to_vec()));
        let (mut reached, mut frontier) = (BTreeSet::from([author]), VecDeque::from([(author, self.now)]));
        while let Some((from, at)) = frontier.pop_front().filter(|_| reached.len() < self.servers.len()) {
            let ends: Vec<End> = self.devices[from.0].server_links.clone();
            for end in ends {
                let to = self.network.device(end.other());
                if self.network.is_open(end) && self.network.passes(from, to) && reached.insert(to) {
                    let sent = at.max(self.transmit(bytes.len() + GOSSIP_OVERHEAD));
                    let at = sent + self.delay.draw(&mut self.rng) + self.loss.stall(&mut self.rng);
                    self.queue(at, to, Happening::Gossip(self.node(author), bytes.clone()));
                    frontier.extend((!self.devices[to.0].processor.frozen).then_some((to, at)));
                }
            }
        }
    }

    /// Notes a link that gossip can use, and forgets those that have closed.
    fn befriend(&mut self, end: End) {
        for end in [end, end.other()] {
            let links = &mut self.devices[self.network.device(end).0].server_links;
            links.retain(|&old| self.network.is_open(old));
            links.push(end);
        }
    }
}
