//! Links as TCP makes them: ordered, late, and stalled rather than lossy.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use sage_aggregation::Time;
use sage_overlay::{LinkId, NodeId};

use crate::{DeviceId, Islands};

/// The one-way delay of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delay {
    /// The least that a message takes.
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
    /// No loss, as on a wire.
    pub const NONE: Self = Self { stalls: 0.0, resets: 0.0 };
    /// Linux's shortest retransmission time-out.
    pub(crate) const RETRY: Duration = Duration::from_millis(200);

    pub(crate) fn stall(self, rng: &mut impl RngExt) -> Duration {
        if self.stalls == 0.0 || !rng.random_bool(self.stalls) {
            return Duration::ZERO;
        }
        let tries = 1 + rng.random::<u32>().trailing_ones().min(3);
        Self::RETRY * (2_u32.pow(tries) - 1)
    }
}

/// One side of a link: twice the link's index, and one more for the side that was dialled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct End(usize);

impl End {
    pub fn other(self) -> Self {
        Self(self.0 ^ 1)
    }

    pub fn was_dialled(self) -> bool {
        self.0 & 1 == 1
    }
}

/// A message's bytes. Most messages are a source's, and small. On the heap, each would be freed by another thread than
/// made it.
pub(crate) type Payload = smallvec::SmallVec<[u8; 32]>;

pub(crate) enum Packet {
    /// One trip of a handshake that crosses an access point, with the trips that are left before the link is open.
    Handshake(u32),
    Open,
    Bytes(Payload),
    /// Gossip that crosses an access point, with its author.
    Gossip(Arc<(NodeId, Vec<u8>)>),
    /// One step of a browser's request for a page, with the bytes of its body.
    Page(PageStep, usize),
    Close,
}

/// The packets of one HTTP request, which go each way in turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PageStep {
    Dial,
    Accept,
    Request,
    Response,
    Close,
    Closed,
}

impl Packet {
    /// A signature, an author and a topic.
    pub const GOSSIP_OVERHEAD: usize = 150;
    /// The head of an HTTP request, or a message of a handshake.
    const HEAD_BYTES: usize = 300;

    pub fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Gossip(message) => message.1.len() + Self::GOSSIP_OVERHEAD,
            Self::Handshake(_) | Self::Page(PageStep::Request, _) => Self::HEAD_BYTES,
            Self::Page(PageStep::Response, bytes) => Self::HEAD_BYTES + bytes,
            _ => 0,
        }
    }
}

/// Packets that wait for TCP to send them again.
pub(crate) struct Dropped {
    /// Each packet, with the one-way trips that it takes.
    pub packets: Vec<(Packet, u32)>,
    /// The wait before the next try. It doubles with each.
    pub timeout: Duration,
}

pub(crate) struct Side {
    pub device: DeviceId,
    /// None before the side has accepted the link, and after it has forgotten it.
    pub link: Option<LinkId>,
    /// Which start of the device was dialled.
    pub generation: u32,
    /// Whether the dial has been answered.
    pub opened: bool,
    /// When the last packet that was sent to this side arrives.
    pub last_arrival: Time,
    /// When the last packet to this side was sent.
    pub last_sent: Time,
    /// Packets that would arrive after this are dropped: they had yet to leave the other side when that was killed.
    pub severed: Time,
    /// When the last burst of packets to this side began to be delivered, and when its last was.
    delivered: [Time; 2],
}

/// Packets that are further apart than this are of two bursts.
const BURST_GAP: std::time::Duration = std::time::Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct Network {
    sides: Vec<Side>,
    /// Packets that a cut or a frozen device holds up, and the packets behind them, with when each may be delivered.
    pub stalled: BTreeMap<End, VecDeque<(Time, Packet)>>,
    /// What a full channel has dropped on its way to each end, and what has been sent behind it.
    pub dropped: BTreeMap<End, Dropped>,
    /// What each device on a poor link adds to the delay.
    pub extra_delay: BTreeMap<DeviceId, Duration>,
    /// The devices that are not just on the first island.
    pub islands: BTreeMap<DeviceId, Islands>,
    pub unplugged: BTreeSet<DeviceId>,
    pub cuts: BTreeSet<(DeviceId, DeviceId)>,
    /// The frozen devices, each with the ends at which something has arrived meanwhile.
    pub frozen: BTreeMap<DeviceId, BTreeSet<End>>,
}

impl Network {
    /// Adds a link, and returns its dialling end.
    pub fn add(&mut self, from: DeviceId, link: LinkId, to: DeviceId) -> End {
        let side = |device, link| Side {
            device,
            link,
            generation: 0,
            opened: false,
            last_arrival: Time::LONG_AGO,
            last_sent: Time::LONG_AGO,
            severed: Time::NEVER,
            delivered: [Time::ZERO; 2],
        };
        self.sides.extend([side(from, Some(link)), side(to, None)]);
        End(self.sides.len() - 2)
    }

    pub fn side(&mut self, end: End) -> &mut Side {
        &mut self.sides[end.0]
    }

    pub fn device(&self, end: End) -> DeviceId {
        self.sides[end.0].device
    }

    /// Loads these sides into the cache. In one tight loop the misses overlap.
    pub fn prefetch(&self, ends: impl Iterator<Item = End>) {
        std::hint::black_box(ends.map(|end| self.sides[end.0].last_arrival.max(self.sides[end.0].delivered[1])).max());
    }

    pub fn is_open(&self, end: End) -> bool {
        [end, end.other()].iter().all(|end| self.sides[end.0].link.is_some())
    }

    pub fn note_delivery(&mut self, end: End, now: Time) {
        let [first, last] = &mut self.sides[end.0].delivered;
        (*first, *last) = (if now - *last > BURST_GAP { now } else { *first }, now);
    }

    /// When the last burst on each link from one of these devices began and ended.
    pub fn last_deliveries(&self, from: &[DeviceId]) -> impl Iterator<Item = Time> {
        let sent = (0..self.sides.len()).map(End).filter(|end| from.contains(&self.device(end.other())));
        sent.flat_map(|end| self.sides[end.0].delivered)
    }

    /// Takes the first packet that is stalled at `end`, if it may be delivered by `now`.
    pub fn unstall(&mut self, end: End, now: Time) -> Option<Packet> {
        let packets = self.stalled.get_mut(&end)?;
        let (_, packet) = packets.pop_front_if(|(at, _)| *at <= now)?;
        if packets.is_empty() {
            self.stalled.remove(&end);
        }
        Some(packet)
    }

    pub fn hold_if_frozen(&mut self, end: End) {
        self.frozen.entry(self.device(end)).and_modify(|held| _ = held.insert(end));
    }

    pub fn can_deliver(&self, end: End) -> bool {
        !self.frozen.contains_key(&self.device(end)) && self.passes(self.device(end.other()), self.device(end))
    }

    pub fn passes(&self, from: DeviceId, to: DeviceId) -> bool {
        !self.unplugged.contains(&from)
            && !self.unplugged.contains(&to)
            && !self.cuts.contains(&(from, to))
            && !self.islands_of(from).shared(self.islands_of(to)).is_empty()
    }

    pub fn islands_of(&self, device: DeviceId) -> Islands {
        self.islands.get(&device).copied().unwrap_or_default()
    }

    /// The address that `viewer` would use for `device`: one on an island of both, if there is any.
    pub fn address(&self, device: DeviceId, viewer: DeviceId) -> SocketAddr {
        let own = self.islands_of(device);
        let mut addresses = own.shared(self.islands_of(viewer)).addresses(device).chain(own.addresses(device));
        addresses.next().expect("a device is on an island")
    }
}
