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
    /// What is on its way to this side, and the earliest that it can arrive.
    pub inbox: VecDeque<(Time, Packet)>,
}

#[derive(Default)]
pub(crate) struct Network {
    links: Vec<[Side; 2]>,
    unplugged: BTreeSet<DeviceId>,
    cuts: BTreeSet<(DeviceId, DeviceId)>,
}

impl Network {
    /// Returns the dialling end.
    pub fn add(&mut self, from: DeviceId, link: LinkId, to: DeviceId) -> End {
        let side = |device, link| Side { device, link, inbox: VecDeque::new() };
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

    pub fn passes(&self, from: DeviceId, to: DeviceId) -> bool {
        !self.unplugged.contains(&from) && !self.unplugged.contains(&to) && !self.cuts.contains(&(from, to))
    }

    pub fn unplug(&mut self, device: DeviceId) {
        self.unplugged.insert(device);
    }

    pub fn cut(&mut self, from: DeviceId, to: DeviceId) {
        self.cuts.insert((from, to));
    }

    pub fn heal(&mut self) {
        self.unplugged.clear();
        self.cuts.clear();
    }
}
