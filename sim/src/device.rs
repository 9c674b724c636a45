//! One simulated device: its machine, its clock and its disk.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, Time};
use sage_overlay::{Ballot, LinkId, Machine, NodeId, Observer, Reply, Server, ServerConfig, Source};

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
    /// The bytes that it has sent on links.
    pub bytes_sent: u64,
}

pub(crate) enum Role {
    /// With the configuration to restart it from.
    Server(Box<Server>, Box<ServerConfig>),
    Source(Box<Source>),
    Observer(Box<Observer>),
    /// A WebSocket that a test speaks JSON on.
    Socket,
}

pub(crate) struct Device {
    pub node: NodeId,
    pub role: Role,
    pub running: bool,
    /// Counts its starts, so that what was meant for an earlier one is dropped.
    pub life: u32,
    /// No two devices agree on the time.
    pub clock_offset: Duration,
    /// When its next wake is queued for.
    pub alarm: Time,
    /// When it last woke, and how often at that instant.
    woke: (Time, u32),
    pub links: BTreeMap<LinkId, End>,
    pub accepted: u64,
    pub browsing: Option<Duration>,
    pub peers: Vec<DeviceId>,
    /// Stored ballots, by app.
    pub disk: BTreeMap<String, Vec<Ballot>>,
    pub log: Log,
}

impl Device {
    pub fn new(node: NodeId, role: Role, clock_offset: Duration) -> Self {
        Self {
            node,
            role,
            running: true,
            life: 0,
            clock_offset,
            alarm: Time::NEVER,
            woke: (Time::LONG_AGO, 0),
            links: BTreeMap::new(),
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

    /// Its alarm goes off. A deadline that waking does not move would burn a real device's CPU.
    pub fn ring(&mut self, now: Time) {
        self.alarm = Time::NEVER;
        self.woke = (now, if self.woke.0 == now { self.woke.1 + 1 } else { 0 });
        assert!(self.woke.1 < 10_000, "{:?} spins at {now:?}", self.node);
    }

    pub fn serves(&self) -> bool {
        self.running && matches!(self.role, Role::Server(..))
    }

    pub fn local(&self, time: Time) -> Time {
        time + self.clock_offset
    }

    pub fn global(&self, local: Time) -> Time {
        local - self.clock_offset
    }
}
