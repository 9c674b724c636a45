//! Carries the links of devices that are on an access point: TCP, over a radio with contention.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::Time;

use super::World;
use super::driver::Event;
use crate::DeviceId;
use crate::network::{End, Packet};
use crate::radio::{AccessPoint, Attempt};
use crate::tcp::{ACK_DELAY, Ack, Flow, HEADER_BYTES};

/// Names an access point in a [`World`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessPointId(usize);

#[derive(Default)]
pub(super) struct Wifi {
    radios: Vec<Radio>,
    /// The devices that are on an access point. All others are on a cable.
    stations: BTreeMap<DeviceId, AccessPointId>,
    /// By the end that each leads to.
    pub flows: BTreeMap<End, Flow>,
}

struct Radio {
    access_point: AccessPoint<Datagram>,
    /// The attempt that is on the air.
    attempt: Option<Attempt<Datagram>>,
    used: Duration,
}

/// A segment, or an acknowledgement alone.
struct Datagram {
    to: End,
    segment: Option<u64>,
    /// How many segments the sender has in order, from the other direction.
    ack: u64,
    bytes: usize,
}

pub(super) enum WifiEvent {
    AttemptEnds(AccessPointId),
    /// The flow to this end may have segments to send.
    Send(End),
    Resend(End),
    /// The receiver at this end may owe an acknowledgement.
    Ack(End),
}

impl Wifi {
    /// For how long the busiest access point has been in use.
    pub fn most_used(&self) -> Duration {
        self.radios.iter().map(|radio| radio.used).max().unwrap_or_default()
    }

    pub fn clear_counters(&mut self) {
        for radio in &mut self.radios {
            radio.used = Duration::ZERO;
        }
    }
}

impl World {
    /// Adds an access point, on a channel of its own of which neighbouring networks take the share `busy`.
    pub fn add_access_point(&mut self, busy: f64) -> AccessPointId {
        self.wifi.radios.push(Radio { access_point: AccessPoint::new(busy), attempt: None, used: Duration::ZERO });
        AccessPointId(self.wifi.radios.len() - 1)
    }

    /// Changes the share of an access point's time that its neighbours take.
    pub fn set_busy(&mut self, access_point: AccessPointId, busy: f64) {
        self.wifi.radios[access_point.0].access_point.busy = busy;
    }

    /// Puts a device on an access point, or on a cable. Its links stay open.
    pub fn associate(&mut self, device: DeviceId, access_point: Option<AccessPointId>) {
        match access_point {
            Some(access_point) => self.wifi.stations.insert(device, access_point),
            None => self.wifi.stations.remove(&device),
        };
    }

    #[cfg(feature = "cli")]
    pub(crate) fn access_point_of(&self, device: DeviceId) -> Option<AccessPointId> {
        self.wifi.stations.get(&device).copied()
    }

    /// Puts every device on a cable. What the access points still hold leaves as on an idle channel.
    pub fn leave_access_points(&mut self) {
        self.wifi.stations.clear();
        for radio in &mut self.wifi.radios {
            radio.access_point.busy = 0.0;
        }
    }

    /// Whether what is sent to `end` crosses an access point, or must wait for something that does.
    pub(super) fn is_on_wifi(&self, end: End) -> bool {
        let is_station = |end| self.wifi.stations.contains_key(&self.network.device(end));
        is_station(end) || is_station(end.other()) || self.wifi.flows.get(&end).is_some_and(|flow| !flow.is_delivered())
    }

    /// Writes a packet to the flow that leads to `end`. All that is written at this instant leaves together.
    pub(super) fn write_to_flow(&mut self, end: End, packet: Packet, bytes: usize) {
        self.flow(end).write(packet, bytes);
        self.events.push(self.now, Event::Wifi(WifiEvent::Send(end)));
    }

    pub(super) fn on_wifi_event(&mut self, event: WifiEvent) {
        let now = self.now;
        match event {
            WifiEvent::AttemptEnds(id) => self.end_attempt(id),
            WifiEvent::Send(end) => self.send_segments(end),
            WifiEvent::Resend(end) => {
                if self.flow(end).resend_at == now {
                    self.flow(end).on_timeout();
                    self.send_segments(end);
                }
            }
            WifiEvent::Ack(end) => {
                if self.flow(end).on_ack_timer() {
                    self.send_datagram(end.other(), None);
                }
            }
        }
    }

    fn flow(&mut self, end: End) -> &mut Flow {
        self.wifi.flows.entry(end).or_default()
    }

    fn send_segments(&mut self, end: End) {
        let now = self.now;
        let before = self.flow(end).resend_at;
        while let Some(segment) = self.flow(end).next_segment(now) {
            self.send_datagram(end, Some(segment));
        }
        self.follow_resend_timer(end, before);
    }

    fn follow_resend_timer(&mut self, end: End, before: Time) {
        let at = self.flow(end).resend_at;
        if at != before && at != Time::NEVER {
            self.events.push(at, Event::Wifi(WifiEvent::Resend(end)));
        }
    }

    /// Sends the segment with this number and size, or an acknowledgement alone.
    fn send_datagram(&mut self, to: End, segment: Option<(u64, usize)>) {
        let now = self.now;
        let ack = self.flow(to.other()).take_ack(now, segment.is_some());
        let bytes = HEADER_BYTES + segment.map_or(0, |(_, bytes)| bytes);
        let datagram = Datagram { to, segment: segment.map(|(number, _)| number), ack, bytes };
        let sender = self.network.device(to.other());
        match self.wifi.stations.get(&sender) {
            Some(&id) => {
                self.wifi.radios[id.0].access_point.send_up(sender.0, bytes, datagram, &mut self.rng);
                self.begin_attempt(id);
            }
            None => self.pass_on(datagram),
        }
    }

    /// A datagram is on the cable between the access points.
    fn pass_on(&mut self, datagram: Datagram) {
        let receiver = self.network.device(datagram.to);
        match self.wifi.stations.get(&receiver) {
            Some(&id) => {
                self.wifi.radios[id.0].access_point.send_down(receiver.0, datagram.bytes, datagram, &mut self.rng);
                self.begin_attempt(id);
            }
            None => self.receive_datagram(datagram),
        }
    }

    fn receive_datagram(&mut self, Datagram { to, segment, ack, .. }: Datagram) {
        let now = self.now;
        let before = self.flow(to.other()).resend_at;
        self.flow(to.other()).on_ack(now, ack);
        self.follow_resend_timer(to.other(), before);
        self.events.push(now, Event::Wifi(WifiEvent::Send(to.other())));
        let Some(number) = segment else { return };
        let (packets, ack) = self.flow(to).on_segment(now, number);
        for packet in packets {
            self.arrive_after(Duration::ZERO, Duration::ZERO, to, packet, 1);
        }
        match ack {
            Ack::Now => self.send_datagram(to.other(), None),
            Ack::Delayed => self.events.push(now + ACK_DELAY, Event::Wifi(WifiEvent::Ack(to))),
        }
    }

    fn begin_attempt(&mut self, id: AccessPointId) {
        let radio = &mut self.wifi.radios[id.0];
        if radio.attempt.is_none()
            && let Some(attempt) = radio.access_point.contend(&mut self.rng)
        {
            radio.used += attempt.length;
            self.events.push(self.now + attempt.length, Event::Wifi(WifiEvent::AttemptEnds(id)));
            radio.attempt = Some(attempt);
        }
    }

    fn end_attempt(&mut self, id: AccessPointId) {
        let Some(Attempt { up, down, .. }) = self.wifi.radios[id.0].attempt.take() else { return };
        for datagram in up {
            self.pass_on(datagram);
        }
        for datagram in down {
            self.receive_datagram(datagram);
        }
        self.begin_attempt(id);
    }
}
