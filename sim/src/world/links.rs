//! Moves bytes between devices.

use std::collections::{BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use sage_aggregation::Time;
use sage_overlay::{LinkId, NodeId};

use super::World;
use super::driver::{DeviceEvent, Event};
use crate::channel::Load;
use crate::device::{OwnedInput, Role};
use crate::network::{Dropped, End, Packet, PageStep, Payload};
use crate::{DeviceId, Islands, Loss};

/// One-way trips before a dial is answered: TCP, then protocol negotiation, Noise and a stream.
const HANDSHAKE_TRIPS: u32 = 7;
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
/// TCP's wait before it sends a dropped SYN again, and the longest that it waits for anything.
const SYN_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(120);

impl World {
    /// Delivers `bytes` on the first open link from one device to another, whatever they are.
    pub fn inject(&mut self, from: DeviceId, to: DeviceId, bytes: &[u8]) {
        let leads_there =
            |(_, end): &(&LinkId, &End)| self.network.is_open(**end) && self.network.device(end.other()) == to;
        if let Some((&link, _)) = self.devices[from.0].links.iter().find(leads_there) {
            self.send_on(from, link, bytes.into());
        }
    }

    /// Publishes `bytes` as a server's gossip, whatever they are.
    pub fn inject_gossip(&mut self, author: DeviceId, bytes: &[u8]) {
        self.gossip(author, bytes.into());
    }

    /// Takes airtime for so many trips of a message between two devices, and returns when the last has crossed the
    /// channel; or none if the channel is too full to take it.
    fn transmit(&mut self, devices: [DeviceId; 2], load: Load, trips: u32) -> Option<Time> {
        let Some(airtime) = self.airtime else { return Some(self.now) };
        let is_cabled = |device: &DeviceId| airtime.cabled_servers && self.servers.binary_search(device).is_ok();
        let wireless = devices.iter().filter(|device| !is_cabled(device)).count() as u32;
        self.channel.transmit(self.now, airtime, load, wireless * trips)
    }

    /// Puts a packet on its way to `end`, which takes so many one-way trips.
    pub(super) fn post(&mut self, end: End, packet: Packet, trips: u32) {
        self.post_after(Duration::ZERO, end, packet, trips);
    }

    fn post_after(&mut self, wait: Duration, end: End, packet: Packet, trips: u32) {
        if let Some(dropped) = self.network.dropped.get_mut(&end) {
            return dropped.packets.push((packet, trips));
        }
        let bytes = self.size_on_link(end, &packet);
        if self.is_on_wifi(end) {
            let packet = if trips > 1 { Packet::Handshake(trips - 1) } else { packet };
            return self.write_to_flow(end, packet, bytes);
        }
        let shares_packet = std::mem::replace(&mut self.network.side(end).last_sent, self.now) == self.now;
        let load = Load { bytes, shares_packet };
        match self.transmit([end, end.other()].map(|end| self.network.device(end)), load, trips) {
            Some(sent) => self.arrive_after(sent - self.now, wait, end, packet, trips),
            None => {
                let timeout = if matches!(packet, Packet::Open | Packet::Page(PageStep::Dial, _)) {
                    SYN_RETRY
                } else {
                    Loss::RETRY
                };
                self.retry_later(end, Dropped { packets: vec![(packet, trips)], timeout });
            }
        }
    }

    /// A browser's message is JSON, which is about half as long again as the CBOR that is simulated.
    fn size_on_link(&self, end: End, packet: &Packet) -> usize {
        if self.airtime.is_none() && !self.is_on_wifi(end) {
            return packet.len();
        }
        let is_browser = |end| self.devices[self.network.device(end).0].is_browser;
        let is_json = matches!(packet, Packet::Bytes(_)) && (is_browser(end) || is_browser(end.other()));
        if is_json { packet.len() * 3 / 2 + 20 } else { packet.len() }
    }

    /// Sends again what the channel has dropped. TCP puts all that has been waiting into as few packets as it can.
    pub(super) fn resend(&mut self, end: End) {
        let Some(dropped) = self.network.dropped.remove(&end) else { return };
        let bytes = dropped.packets.iter().map(|(packet, _)| self.size_on_link(end, packet)).sum();
        let load = Load { bytes, shares_packet: false };
        let trips = dropped.packets.iter().map(|&(_, trips)| trips).max().unwrap_or(1);
        let Some(sent) = self.transmit([end, end.other()].map(|end| self.network.device(end)), load, trips) else {
            return self.retry_later(end, Dropped { timeout: (dropped.timeout * 2).min(LONGEST_RETRY), ..dropped });
        };
        for (packet, trips) in dropped.packets {
            self.arrive_after(sent - self.now, Duration::ZERO, end, packet, trips);
        }
    }

    fn retry_later(&mut self, end: End, dropped: Dropped) {
        self.events.push(self.now + dropped.timeout, Event::Resend(end));
        self.network.dropped.insert(end, dropped);
    }

    /// Schedules the arrival of a packet. Each of its trips is `queued` for the channel, and a handshake may `wait` too.
    pub(super) fn arrive_after(&mut self, queued: Duration, wait: Duration, end: End, packet: Packet, trips: u32) {
        let dialler = self.network.device(end.other());
        if let Some(link) = self.network.side(end.other()).link.filter(|_| trips == HANDSHAKE_TRIPS)
            && matches!(packet, Packet::Open)
            && !self.devices[dialler.0].serves()
        {
            let reached = self.now + (self.delay.base + queued) * 2;
            self.schedule(reached, dialler, DeviceEvent::Input(OwnedInput::Reached(link)));
        }
        let sent = self.now + queued * trips + wait;
        let extra = [end, end.other()].map(|end| self.network.extra_delay.get(&self.network.device(end)));
        let delay = self.delay.draw(&mut self.rng) + extra.into_iter().flatten().sum::<Duration>();
        let earliest = sent + delay * trips + self.loss.stall(&mut self.rng);
        let last = &mut self.network.side(end).last_arrival;
        *last = earliest.max(*last);
        self.events.push(*last, Event::Arrival(end, packet));
    }

    pub(super) fn send_on(&mut self, id: DeviceId, link: LinkId, bytes: Vec<u8>) {
        if let Some(end) = self.devices[id.0].sending(link, &bytes) {
            self.send(end, bytes.into());
        }
    }

    pub(super) fn send(&mut self, end: End, bytes: Payload) {
        if self.loss.resets > 0.0 && self.rng.random_bool(self.loss.resets) {
            self.post(end, Packet::Close, 1);
            self.post(end.other(), Packet::Close, 1);
        }
        self.captured.iter_mut().for_each(|captured| captured.push(bytes.to_vec()));
        self.post(end.other(), Packet::Bytes(bytes), 1);
    }

    pub(super) fn close(&mut self, id: DeviceId, link: LinkId) {
        if let Some(end) = self.devices[id.0].links.remove(&link) {
            self.network.side(end).link = None;
            // A socket that is closed before its SYN has got through sends nothing more.
            let is_unsent = |dropped: &Dropped| !end.was_dialled() && matches!(dropped.packets[0], (Packet::Open, _));
            if self.network.dropped.get(&end.other()).is_some_and(is_unsent) {
                self.network.dropped.remove(&end.other());
            } else {
                self.post(end.other(), Packet::Close, 1);
            }
        }
    }

    pub(super) fn dial(&mut self, id: DeviceId, link: LinkId, node: Option<NodeId>, addresses: &[SocketAddr]) {
        let mut places = addresses.iter().copied().filter_map(Islands::locate);
        let near = places.find(|(island, _)| !island.shared(self.network.islands_of(id)).is_empty());
        let target = near.map(|(_, target)| target).filter(|target| target.0 < self.devices.len());
        let Some(target) = target.filter(|&target| self.network.passes(id, target) && self.network.passes(target, id))
        else {
            return self.schedule(self.now + DIAL_TIMEOUT, id, DeviceEvent::DialTimeout(link));
        };
        if target == id || !self.devices[target.0].serves() || node.is_some_and(|node| node != self.node(target)) {
            let refused = self.now + self.delay.draw(&mut self.rng) * 2;
            return self.schedule(refused, id, DeviceEvent::DialTimeout(link));
        }
        let end = self.network.add(id, link, target);
        self.network.side(end.other()).generation = self.devices[target.0].generation;
        self.devices[id.0].links.insert(link, end);
        if self.devices[id.0].is_browser {
            // The hellos that follow stand for the WebSocket's handshake.
            self.post(end.other(), Packet::Open, 1);
        } else {
            let wait = self.devices[target.0].processor.queue_handshake(self.now) - self.now;
            self.post_after(wait, end.other(), Packet::Open, HANDSHAKE_TRIPS);
        }
        self.schedule(self.now + DIAL_TIMEOUT, id, DeviceEvent::DialTimeout(link));
    }

    pub(super) fn arrive(&mut self, end: End, packet: Packet) {
        if self.now > self.network.side(end).severed && !matches!(packet, Packet::Close) {
            return;
        }
        if self.network.can_deliver(end) && !self.network.stalled.contains_key(&end) {
            return self.deliver(end, packet);
        }
        self.network.stalled.entry(end).or_default().push_back((self.now, packet));
        self.retry(end);
    }

    pub(super) fn retry(&mut self, end: End) {
        self.network.hold_if_frozen(end);
        while self.network.can_deliver(end)
            && let Some(packet) = self.network.unstall(end, self.now)
        {
            self.deliver(end, packet);
        }
    }

    fn deliver(&mut self, end: End, packet: Packet) {
        let (id, from) = (self.network.device(end), self.network.device(end.other()));
        self.network.note_delivery(end, self.now);
        let device = &mut self.devices[id.0];
        match (packet, self.network.side(end).link) {
            (Packet::Handshake(left), link) => {
                if let Some(link) = link.filter(|_| left == HANDSHAKE_TRIPS - 2 && !device.serves()) {
                    self.queue_input(id, OwnedInput::Reached(link));
                }
                if end.was_dialled() || link.is_some() {
                    self.post(end.other(), if left > 1 { Packet::Handshake(left - 1) } else { Packet::Open }, 1);
                }
            }
            (Packet::Page(step, _), _) => self.on_page_step(end, step),
            (Packet::Gossip(message), Some(_)) => self.queue_input(id, OwnedInput::Gossip(message)),
            (Packet::Open, None)
                if end.was_dialled() && device.serves() && self.network.side(end).generation == device.generation =>
            {
                let link = LinkId::inbound(device.accepted);
                device.accepted += 1;
                device.links.insert(link, end);
                self.network.side(end).link = Some(link);
                if matches!(self.devices[from.0].role, Role::Socket) {
                    self.queue_input(id, OwnedInput::Accepted(link, Box::new(self.network.address(from, id))));
                } else {
                    if self.devices[from.0].serves() {
                        self.add_server_link(end);
                    }
                    self.post(end.other(), Packet::Open, 1);
                    self.queue_input(
                        id,
                        OwnedInput::Opened(link, Box::new((self.node(from), self.network.address(from, id)))),
                    );
                }
            }
            (Packet::Open, None) => self.post(end.other(), Packet::Close, 1),
            (Packet::Open, Some(link)) => {
                self.network.side(end).opened = true;
                self.queue_input(
                    id,
                    OwnedInput::Opened(link, Box::new((self.node(from), self.network.address(from, id)))),
                );
            }
            (Packet::Bytes(bytes), Some(link)) => self.queue_input(id, OwnedInput::Received(link, bytes)),
            (Packet::Close, Some(link)) => {
                device.links.remove(&link);
                self.network.side(end).link = None;
                self.queue_input(id, OwnedInput::Closed(link));
            }
            (_, None) => {}
        }
    }

    /// Gossip reaches the servers that open links lead to, hop by hop, and is not kept for others.
    pub(super) fn gossip(&mut self, author: DeviceId, bytes: Vec<u8>) {
        self.captured.iter_mut().for_each(|captured| captured.push(bytes.clone()));
        let load = Load { bytes: bytes.len() + Packet::GOSSIP_OVERHEAD, shares_packet: false };
        let message = Arc::new((self.node(author), bytes));
        let (mut reached, mut frontier) = (BTreeSet::from([author]), VecDeque::from([(author, self.now)]));
        while let Some((from, at)) = frontier.pop_front().filter(|_| reached.len() < self.servers.len()) {
            let ends: Vec<End> = self.devices[from.0].server_links.clone();
            for end in ends {
                let to = self.network.device(end.other());
                if !self.network.is_open(end) || !self.network.passes(from, to) || reached.contains(&to) {
                    continue;
                }
                if self.is_on_wifi(end.other()) {
                    reached.insert(to);
                    self.post(end.other(), Packet::Gossip(message.clone()), 1);
                    frontier.extend((!self.devices[to.0].frozen).then_some((to, at)));
                } else if let Some(sent) = self.transmit([from, to], load, 1) {
                    reached.insert(to);
                    let sent = at.max(sent);
                    let at = sent + self.delay.draw(&mut self.rng) + self.loss.stall(&mut self.rng);
                    self.schedule(at, to, DeviceEvent::Input(OwnedInput::Gossip(message.clone())));
                    frontier.extend((!self.devices[to.0].frozen).then_some((to, at)));
                }
            }
        }
    }

    /// Notes a link that gossip can use, and forgets links that have closed.
    fn add_server_link(&mut self, end: End) {
        for end in [end, end.other()] {
            let links = &mut self.devices[self.network.device(end).0].server_links;
            links.retain(|&old| self.network.is_open(old));
            links.push(end);
        }
    }
}
