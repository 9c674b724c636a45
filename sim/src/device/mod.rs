//! One simulated device: its machine, its clock and its disk.

mod costs;
mod held;
mod processor;
mod turn;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use litemap::LiteMap;
use sage_aggregation::{Frame, Time};
use sage_overlay::{Ledger, LinkId, Machine, NodeId, Observer, Reply, Server, ServerConfig, Source};

pub use self::costs::Costs;
pub(crate) use self::held::Held;
use self::processor::Processor;
pub(crate) use self::turn::{Effect, Effects};
use crate::network::End;

/// Names a device in a [`crate::World`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceId(pub(crate) usize);

impl DeviceId {
    const FIRST: u32 = Ipv4Addr::new(10, 0, 0, 1).to_bits();

    /// Where other nodes reach it.
    pub fn address(self) -> SocketAddr {
        (Ipv4Addr::from_bits(Self::FIRST + self.0 as u32), 7400).into()
    }

    /// Where browsers reach it.
    pub fn http(self) -> SocketAddr {
        (self.address().ip(), 8400).into()
    }

    pub(crate) fn at(address: SocketAddr) -> Option<Self> {
        let SocketAddr::V4(address) = address else { return None };
        Some(Self(address.ip().to_bits().checked_sub(Self::FIRST)? as usize))
    }
}

/// What a device has put out. Times are the world's.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Log {
    /// The frames that it hosted, or else watched.
    pub frames: Vec<(Time, Arc<Frame>)>,
    /// Its log lines.
    pub notices: Vec<String>,
    /// What servers told it, as a native source.
    pub replies: Vec<Reply>,
    /// What a server told it, as a socket.
    pub messages: Vec<serde_json::Value>,
    /// How it ended, if it has.
    pub verdict: Option<Result<(), String>>,
    /// When it ended by itself.
    pub ended: Option<Time>,
    /// The bytes that it has sent on links.
    pub bytes_sent: u64,
    /// The bytes that it has received on links.
    pub bytes_received: u64,
    /// The messages that it has sent on links.
    pub messages_sent: u64,
    /// The messages that it has received on links.
    pub messages_received: u64,
    /// The bytes of rumours that it has received.
    pub gossip_bytes: u64,
    /// How often its timer has gone off.
    pub wakes: u64,
    /// How long its processor has been busy.
    pub busy: Duration,
    /// How long its scripts have run, beside that.
    pub scripting: Duration,
    /// How many folds they have started.
    pub script_folds: u64,
}

pub(crate) enum Role {
    /// With the configuration to restart it from.
    Server(Box<Server>, Box<ServerConfig>),
    Source(Box<Source>),
    Observer(Box<Observer>),
    /// A WebSocket that a test speaks JSON on.
    Socket,
}

/// No two devices agree on the time, or quite on its speed.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    /// A moment by the world's time, and by this clock.
    anchor: (Time, Time),
    /// Parts in a million that it runs fast.
    drift: i64,
}

impl Clock {
    const MILLION: i128 = 1_000_000;

    pub fn new(offset: Duration) -> Self {
        Self { anchor: (Time::ZERO, Time::ZERO + offset), drift: 0 }
    }

    pub fn set_drift(&mut self, now: Time, drift: i64) {
        *self = Self { anchor: (now, self.local(now)), drift };
    }

    pub fn local(&self, time: Time) -> Time {
        let passed = time - self.anchor.0;
        if self.drift == 0 {
            return self.anchor.1 + passed;
        }
        self.anchor.1
            + Duration::from_micros(
                (passed.as_micros() as i128 * (Self::MILLION + i128::from(self.drift)) / Self::MILLION) as u64,
            )
    }

    /// The first moment at which this clock shows `local`.
    pub fn global(&self, local: Time) -> Time {
        let passed = local - self.anchor.1;
        if self.drift == 0 {
            return self.anchor.0 + passed;
        }
        let speed = (Self::MILLION + i128::from(self.drift)) as u128;
        self.anchor.0 + Duration::from_micros((passed.as_micros() * Self::MILLION as u128).div_ceil(speed) as u64)
    }
}

pub(crate) struct Device {
    pub node: NodeId,
    pub role: Role,
    pub running: bool,
    pub frozen: bool,
    /// Counts its starts, so that what was meant for an earlier one is dropped.
    pub life: u32,
    pub clock: Clock,
    pub processor: Processor,
    /// When its next wake is queued for.
    pub alarm: Time,
    /// When it last woke, and how often at that instant.
    woke: (Time, u32),
    pub links: LiteMap<LinkId, End>,
    /// Those that lead from a server to a server.
    pub server_links: Vec<End>,
    pub accepted: u64,
    pub browsing: Option<Duration>,
    pub peers: Vec<DeviceId>,
    /// Stored ballots, by app.
    pub disk: BTreeMap<String, Ledger>,
    pub log: Log,
}

impl Device {
    pub fn new(node: NodeId, role: Role, clock: Clock) -> Self {
        Self {
            node,
            role,
            running: true,
            frozen: false,
            life: 0,
            clock,
            processor: Processor::default(),
            alarm: Time::NEVER,
            woke: (Time::LONG_AGO, 0),
            links: LiteMap::new(),
            server_links: Vec::new(),
            accepted: 0,
            browsing: None,
            peers: Vec::new(),
            disk: BTreeMap::new(),
            log: Log::default(),
        }
    }

    pub fn machine(&mut self) -> Option<&mut dyn Machine> {
        match &mut self.role {
            _ if !self.running => None,
            Role::Server(server, _) => Some(&mut **server),
            Role::Source(source) => Some(&mut **source),
            Role::Observer(observer) => Some(&mut **observer),
            Role::Socket => None,
        }
    }

    /// Counts a message, and returns the end that it leaves from, unless the link has gone.
    pub fn sending(&mut self, link: LinkId, bytes: &[u8]) -> Option<End> {
        let end = *self.links.get(&link)?;
        self.log.bytes_sent += bytes.len() as u64;
        self.log.messages_sent += 1;
        Some(end)
    }

    pub fn serves(&self) -> bool {
        self.running && matches!(self.role, Role::Server(..))
    }

    pub fn local(&self, time: Time) -> Time {
        self.clock.local(time)
    }
}
