//! One access point and its stations, which contend for the air as 802.11 has them do.
//!
//! Each sender counts down a random number of idle slots, and sends when it reaches zero. Two that reach it together
//! collide, and draw again from twice as many. The access point is one sender like any other, though it has the traffic
//! to all its stations. There are no hidden stations, changes of rate or sleeping radios.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use rand::RngExt;

// 802.11n's best-effort class, with one stream at 65 Mbit/s. Times are in microseconds.
const SLOT: f64 = 9.0;
/// What each attempt costs besides its bytes: the space between frames, the preamble, and the acknowledgement.
const ATTEMPT: f64 = 43.0 + 36.0 + 48.0;
const BITS_A_MICROSECOND: f64 = 65.0;
/// The radio's headers and cipher, for each packet.
const FRAMING_BYTES: usize = 74;
/// The most packets for one receiver that an attempt carries.
const AGGREGATE: usize = 32;
const RETRIES: u32 = 7;
const FIRST_WINDOW: u64 = 16;
const STATION_WINDOW: u64 = 1024;
const ACCESS_POINT_WINDOW: u64 = 64;
/// Packets that may wait at a station, and at the access point for all stations together.
const STATION_QUEUE: usize = 1000;
const ACCESS_POINT_QUEUE: usize = 4096;

/// An access point that carries packets of type `P`. The caller numbers the stations.
pub struct AccessPoint<P> {
    /// The share of the time that neighbouring networks take, below 1.
    pub busy: f64,
    /// What each station has to send, and what the access point has for each, with the packets' sizes.
    uplink: BTreeMap<usize, VecDeque<(usize, P)>>,
    downlink: BTreeMap<usize, VecDeque<(usize, P)>>,
    downlink_packets: usize,
    /// The stations that the access point has packets for. It serves them in turn.
    turns: VecDeque<usize>,
    /// The idle slots so far.
    slot: u64,
    /// Each sender that has packets: the slot in which it will send, and how often it has collided.
    countdowns: BTreeSet<(u64, Sender, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sender {
    AccessPoint,
    Station(usize),
}

/// One use of the air. After a collision it has no packets.
pub struct Attempt<P> {
    /// How long it takes, with the idle slots before it.
    pub length: Duration,
    /// The packets that reach the access point at its end.
    pub up: Vec<P>,
    /// The packets that reach their station at its end.
    pub down: Vec<P>,
}

impl<P> AccessPoint<P> {
    /// An access point whose neighbours take the share `busy` of the time.
    pub fn new(busy: f64) -> Self {
        Self {
            busy,
            uplink: BTreeMap::new(),
            downlink: BTreeMap::new(),
            downlink_packets: 0,
            turns: VecDeque::new(),
            slot: 0,
            countdowns: BTreeSet::new(),
        }
    }

    /// Queues a packet of so many `bytes` at a station. A full queue drops it.
    pub fn send_up(&mut self, station: usize, bytes: usize, packet: P, rng: &mut impl RngExt) {
        let queue = self.uplink.entry(station).or_default();
        if queue.len() == STATION_QUEUE {
            return;
        }
        queue.push_back((bytes, packet));
        if queue.len() == 1 {
            self.start_countdown(Sender::Station(station), 0, rng);
        }
    }

    /// Queues a packet of so many `bytes` at the access point, for a station. A full queue drops it.
    pub fn send_down(&mut self, station: usize, bytes: usize, packet: P, rng: &mut impl RngExt) {
        if self.downlink_packets == ACCESS_POINT_QUEUE {
            return;
        }
        let queue = self.downlink.entry(station).or_default();
        queue.push_back((bytes, packet));
        if queue.len() == 1 {
            self.turns.push_back(station);
        }
        self.downlink_packets += 1;
        if self.downlink_packets == 1 {
            self.start_countdown(Sender::AccessPoint, 0, rng);
        }
    }

    /// Plays the next attempt, unless nobody has anything to send.
    pub fn contend(&mut self, rng: &mut impl RngExt) -> Option<Attempt<P>> {
        let &(slot, ..) = self.countdowns.first()?;
        let idle = (slot - self.slot) as f64 * SLOT;
        self.slot = slot;
        let mut senders = Vec::new();
        while let Some(&(_, sender, collisions)) = self.countdowns.first().filter(|first| first.0 == slot) {
            self.countdowns.pop_first();
            senders.push((sender, collisions));
        }
        let bytes = senders.iter().map(|&(sender, _)| self.bytes_to_send(sender)).max().unwrap_or(0);
        let micros = (idle + ATTEMPT + 8.0 * bytes as f64 / BITS_A_MICROSECOND) / (1.0 - self.busy);
        let mut attempt = Attempt { length: Duration::from_secs_f64(micros / 1e6), up: Vec::new(), down: Vec::new() };
        let has_collided = senders.len() > 1;
        for (sender, collisions) in senders {
            if has_collided && collisions < RETRIES {
                self.start_countdown(sender, collisions + 1, rng);
                continue;
            }
            let (packets, has_more) = self.take(sender);
            match sender {
                _ if has_collided => {}
                Sender::AccessPoint => attempt.down = packets,
                Sender::Station(_) => attempt.up = packets,
            }
            if has_more {
                self.start_countdown(sender, 0, rng);
            }
        }
        Some(attempt)
    }

    fn start_countdown(&mut self, sender: Sender, collisions: u32, rng: &mut impl RngExt) {
        let widest = if sender == Sender::AccessPoint { ACCESS_POINT_WINDOW } else { STATION_WINDOW };
        let window = (FIRST_WINDOW << collisions).min(widest);
        self.countdowns.insert((self.slot + rng.random_range(0..window), sender, collisions));
    }

    fn bytes_to_send(&self, sender: Sender) -> usize {
        let queue = match sender {
            Sender::AccessPoint => &self.downlink[&self.turns[0]],
            Sender::Station(station) => &self.uplink[&station],
        };
        queue.iter().take(AGGREGATE).map(|(bytes, _)| bytes + FRAMING_BYTES).sum()
    }

    /// Takes the packets of a sender's attempt, and says whether it has more.
    fn take(&mut self, sender: Sender) -> (Vec<P>, bool) {
        let (queues, station) = match sender {
            Sender::AccessPoint => (&mut self.downlink, self.turns.pop_front().expect("a sender has packets")),
            Sender::Station(station) => (&mut self.uplink, station),
        };
        let queue = queues.get_mut(&station).expect("a sender has packets");
        let packets = Vec::from_iter(queue.drain(..queue.len().min(AGGREGATE)).map(|(_, packet)| packet));
        let has_more = !queue.is_empty();
        if sender != Sender::AccessPoint {
            return (packets, has_more);
        }
        if has_more {
            self.turns.push_back(station);
        }
        self.downlink_packets -= packets.len();
        (packets, self.downlink_packets > 0)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::Xoshiro256PlusPlus;

    use super::*;

    /// The packets that go up and down in a second, when so many stations always have one of 100 bytes to send, and the
    /// access point has one for each of `receivers`.
    fn saturate(senders: usize, receivers: usize) -> [usize; 2] {
        const SECONDS: usize = 5;
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(0);
        let mut air = AccessPoint::new(0.0);
        let mut carried = [0; 2];
        let mut time = Duration::ZERO;
        while time.as_secs() < SECONDS as u64 {
            for station in 0..senders {
                if air.uplink.get(&station).is_none_or(VecDeque::is_empty) {
                    air.send_up(station, 100, (), rng);
                }
            }
            for station in 0..receivers {
                if air.downlink.get(&station).is_none_or(VecDeque::is_empty) {
                    air.send_down(station, 100, (), rng);
                }
            }
            let attempt = air.contend(rng).unwrap();
            time += attempt.length;
            carried[0] += attempt.up.len();
            carried[1] += attempt.down.len();
        }
        carried.map(|packets| packets / SECONDS)
    }

    #[test]
    fn a_saturated_channel_carries_less_as_more_stations_wait_and_is_within_a_fifth_of_ns_3() {
        // ns-3 3.37, with 802.11n at MCS 7 and no aggregation.
        for (stations, reference) in [(1, 4663), (5, 5210), (20, 4863), (50, 4403), (100, 3890), (200, 3105)] {
            let [carried, _] = saturate(stations, 0);
            assert!((reference * 4 / 5..=reference).contains(&carried), "{carried} from {stations} stations");
        }
    }

    #[test]
    fn the_access_point_gets_only_a_few_stations_share_for_all_its_stations() {
        let [up, down] = saturate(50, 50);
        assert!((up / 50..up / 5).contains(&down), "{up} up and {down} down");
    }
}
