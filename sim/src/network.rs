//! Links as TCP makes them: ordered, late, and stalled rather than lossy.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use rand::RngExt;
use sage_aggregation::Time;
use sage_overlay::LinkId;

use crate::DeviceId;

/// The one-way delay of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delay {
    /// The least that it takes.
    pub base: Duration,
    /// The most that is added at random.
    pub jitter: Duration,
}

impl Delay {
    /// A quiet LAN.
    pub const LAN: Self = Self { base: Duration::from_millis(1), jitter: Duration::from_millis(2) };

    pub(crate) fn draw(self, rng: &mut impl RngExt) -> Duration {
        self.base + Duration::from_micros(rng.random_range(0..=self.jitter.as_micros() as u64))
    }
}

/// Lost packets, as a program on TCP sees them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Loss {
    /// The chance that a message must be sent again. Loss comes in bursts, so each further try fails
    /// half the time, and doubles the wait. Everything behind the message waits too.
    pub stalls: f64,
    /// The chance that a message breaks its link.
    pub resets: f64,
}

impl Loss {
    /// A wire.
    pub const NONE: Self = Self { stalls: 0.0, resets: 0.0 };
    /// Linux's shortest.
    const RETRY: Duration = Duration::from_millis(200);

    pub(crate) fn stall(self, rng: &mut impl RngExt) -> Duration {
        if self.stalls == 0.0 || !rng.random_bool(self.stalls) {
            return Duration::ZERO;
        }
        let tries = 1 + rng.random::<u32>().trailing_ones().min(3);
        Self::RETRY * (2_u32.pow(tries) - 1)
    }
}

/// One radio channel. Every message crosses it twice: to the access point, and from there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Airtime {
    /// For each packet, whatever its size: contention, preamble, and the acknowledgements of Wi-Fi and TCP.
    pub per_packet: Duration,
    /// The speed of the rest.
    pub megabits: f64,
}

impl Airtime {
    const PACKET_BYTES: usize = 1448;
    const HEADER_BYTES: usize = 100;

    pub(crate) fn of(self, bytes: usize) -> Duration {
        let packets = bytes.div_ceil(Self::PACKET_BYTES).max(1);
        let bits = 8 * (bytes + packets * Self::HEADER_BYTES);
        2 * (self.per_packet * packets as u32 + Duration::from_secs_f64(bits as f64 / self.megabits / 1e6))
    }
}

/// One side of a link: the link's index, and 0 for the side that dialled or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct End(pub usize, pub usize);

impl End {
    pub fn other(self) -> Self {
        Self(self.0, 1 - self.1)
    }
}

pub(crate) enum Packet {
    Open,
    Bytes(Vec<u8>),
    Close,
}

pub(crate) struct Side {
    pub device: DeviceId,
    /// None before the side has accepted the link, and after it has forgotten it.
    pub link: Option<LinkId>,
    /// Which start of the device was dialled.
    pub life: u32,
    /// Whether the dial has been answered.
    pub opened: bool,
    /// What is on its way to this side, and the earliest that it can arrive.
    pub inbox: VecDeque<(Time, Packet)>,
}

#[derive(Default)]
pub(crate) struct Network {
    links: Vec<[Side; 2]>,
    unplugged: BTreeSet<DeviceId>,
    cuts: BTreeSet<(DeviceId, DeviceId)>,
    /// The ends at which something has arrived while their device was frozen.
    held: BTreeSet<(DeviceId, End)>,
}

impl Network {
    /// Returns the dialling end.
    pub fn add(&mut self, from: DeviceId, link: LinkId, to: DeviceId) -> End {
        let side = |device, link| Side { device, link, life: 0, opened: false, inbox: VecDeque::new() };
        self.links.push([side(from, Some(link)), side(to, None)]);
        End(self.links.len() - 1, 0)
    }

    pub fn side(&mut self, end: End) -> &mut Side {
        &mut self.links[end.0][end.1]
    }

    pub fn device(&self, end: End) -> DeviceId {
        self.links[end.0][end.1].device
    }

    pub fn is_open(&self, end: End) -> bool {
        self.links[end.0].iter().all(|side| side.link.is_some())
    }

    /// The ends that have something waiting for them.
    pub fn stalled(&self) -> Vec<End> {
        let ends = (0..self.links.len()).flat_map(|index| [End(index, 0), End(index, 1)]);
        ends.filter(|end| !self.links[end.0][end.1].inbox.is_empty()).collect()
    }

    pub fn hold(&mut self, end: End) {
        self.held.insert((self.device(end), end));
    }

    /// Takes the ends that were held for `device`.
    pub fn held_for(&mut self, device: DeviceId) -> Vec<End> {
        let range = (device, End(0, 0))..=(device, End(usize::MAX, 1));
        self.held.extract_if(range, |_| true).map(|(_, end)| end).collect()
    }

    pub fn passes(&self, from: DeviceId, to: DeviceId) -> bool {
        !self.unplugged.contains(&from) && !self.unplugged.contains(&to) && !self.cuts.contains(&(from, to))
    }

    pub fn unplug(&mut self, device: DeviceId) {
        self.unplugged.insert(device);
    }

    pub fn cut(&mut self, from: DeviceId, to: DeviceId) {
        self.cuts.insert((from, to));
    }

    pub fn plug_in(&mut self, device: DeviceId) {
        self.unplugged.remove(&device);
    }

    pub fn heal(&mut self) {
        self.unplugged.clear();
        self.cuts.clear();
    }
}
