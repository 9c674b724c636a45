//! One simulated device: its machine, its clock and its disk.

mod costs;
mod event_loop;
mod owned_input;
mod processor;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use litemap::LiteMap;
use sage_aggregation::{Frame, Time};
use sage_overlay::{
    Applied, JournalId, JournalWrite, LinkId, Machine, NodeId, Observer, OrderError, Reply, Server, ServerConfig, Show,
    Snapshot, Source,
};

pub use self::costs::Costs;
pub(crate) use self::event_loop::{Effect, Effects, TimedEffect};
pub(crate) use self::owned_input::OwnedInput;
use self::processor::Processor;
use crate::Islands;
use crate::network::End;

/// Names a device in a [`crate::World`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceId(pub(crate) usize);

impl DeviceId {
    /// Where browsers reach the device on the first island.
    pub fn http(self) -> SocketAddr {
        http_beside(Islands::FIRST.addresses(self).next().expect("there is one island"))
    }
}

/// Where browsers reach the device that nodes reach at `listen`.
pub(crate) fn http_beside(listen: SocketAddr) -> SocketAddr {
    (listen.ip(), 8400).into()
}

/// A device's outputs and counters. Times are by the world's clock.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Log {
    /// The frames that the device emitted as a host, or received as a watcher.
    pub frames: Vec<(Time, Arc<Frame>)>,
    /// The frames that a host sent to its outputs.
    pub driven: Vec<(Time, Arc<Frame>)>,
    /// The device's log lines.
    pub notices: Vec<String>,
    /// The sessions that a host has archived.
    pub archives: Vec<sage_overlay::SessionResults>,
    /// The replies that a native source received.
    pub replies: Vec<Reply>,
    /// The JSON messages that a socket received.
    pub messages: Vec<serde_json::Value>,
    /// The result that the machine ended with, if it has ended.
    pub exit_result: Option<Result<(), String>>,
    /// When the machine ended by itself.
    pub ended: Option<Time>,
    /// While this is set, every message and all gossip that reaches the device is added to it.
    pub heard: Option<Vec<(Time, Vec<u8>)>>,
    /// Bytes sent on links.
    pub bytes_sent: u64,
    /// Bytes received on links.
    pub bytes_received: u64,
    /// Messages sent on links.
    pub messages_sent: u64,
    /// Messages received on links.
    pub messages_received: u64,
    /// Bytes of gossip received.
    pub gossip_bytes: u64,
    /// How often the device's timer has fired.
    pub wakes: u64,
    /// How long the device's processor has been busy.
    pub busy: Duration,
    /// How long scripts have run, on a core of their own.
    pub scripting: Duration,
    /// How many folds scripts have started.
    pub script_folds: u64,
}

pub(crate) enum Role {
    /// A server, and the configuration to restart it from.
    Server(Box<Server>, Box<ServerConfig>),
    Source(Box<Source>),
    Observer(Box<Observer>),
    /// A WebSocket that a test speaks JSON on.
    Socket,
}

/// A device's clock. No two devices agree on the time, or quite on its speed.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    /// One moment by the world's clock.
    global_anchor: Time,
    /// The moment of `global_anchor` by this clock.
    local_anchor: Time,
    /// How fast this clock runs, in parts per million above the world's.
    drift: i64,
}

impl Clock {
    const MILLION: i128 = 1_000_000;

    pub fn new(offset: Duration) -> Self {
        Self { global_anchor: Time::ZERO, local_anchor: Time::ZERO + offset, drift: 0 }
    }

    pub fn set_drift(&mut self, now: Time, drift: i64) {
        *self = Self { global_anchor: now, local_anchor: self.local(now), drift };
    }

    pub fn local(&self, time: Time) -> Time {
        let passed = time - self.global_anchor;
        if self.drift == 0 {
            return self.local_anchor + passed;
        }
        self.local_anchor
            + Duration::from_micros(
                (passed.as_micros() as i128 * (Self::MILLION + i128::from(self.drift)) / Self::MILLION) as u64,
            )
    }

    /// The first moment at which this clock shows `local`.
    pub fn global(&self, local: Time) -> Time {
        let passed = local - self.local_anchor;
        if self.drift == 0 {
            return self.global_anchor + passed;
        }
        let speed = (Self::MILLION + i128::from(self.drift)) as u128;
        self.global_anchor + Duration::from_micros((passed.as_micros() * Self::MILLION as u128).div_ceil(speed) as u64)
    }
}

pub(crate) struct Device {
    pub node: NodeId,
    pub role: Role,
    pub running: bool,
    pub frozen: bool,
    /// Whether the device's source costs the network what a page does, and cannot use multicast.
    pub is_browser: bool,
    /// Counts the device's starts, so that events for an earlier start are dropped.
    pub generation: u32,
    pub clock: Clock,
    pub processor: Processor,
    /// When the device's next wake is queued for.
    pub alarm: Time,
    last_wake: Time,
    /// How often the device has woken again at `last_wake`.
    repeated_wakes: u32,
    pub links: LiteMap<LinkId, End>,
    /// The links from this server to other servers, which gossip uses.
    pub server_links: Vec<End>,
    pub accepted: u64,
    pub browsing: Option<Duration>,
    pub peers: Vec<DeviceId>,
    /// Each app's journal.
    pub disk: BTreeMap<JournalId, Show>,
    /// While this is set no write finishes, and these are the ones that wait.
    pub stuck_writes: Option<Vec<(JournalId, JournalWrite)>>,
    /// Until when, by its own clock, a host may drive each app's outputs.
    pub leases: LiteMap<String, Time>,
    /// The answer to the last command or edit.
    pub answer: Option<Box<Result<Applied, OrderError>>>,
    /// The requests about a game since the server last started, each with its answer once that has come.
    pub game_requests: BTreeMap<u64, Option<Result<Applied, OrderError>>>,
    /// The number of the last command or edit, and of the last that has been saved or refused.
    pub requests: u64,
    pub finished: u64,
    pub log: Log,
}

impl Device {
    pub fn new(node: NodeId, role: Role, clock: Clock) -> Self {
        Self {
            node,
            role,
            running: true,
            frozen: false,
            is_browser: false,
            generation: 0,
            clock,
            processor: Processor::default(),
            alarm: Time::NEVER,
            last_wake: Time::LONG_AGO,
            repeated_wakes: 0,
            links: LiteMap::new(),
            server_links: Vec::new(),
            accepted: 0,
            browsing: None,
            peers: Vec::new(),
            disk: BTreeMap::new(),
            stuck_writes: None,
            leases: LiteMap::new(),
            answer: None,
            game_requests: BTreeMap::new(),
            requests: 0,
            finished: 0,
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

    /// Changes an app's journal. A whole show goes through its records, as it does on a real disk.
    pub fn write(&mut self, id: JournalId, write: JournalWrite) {
        self.log.archives.extend(write.archives.iter().map(Snapshot::results));
        let stored = self.disk.entry(id).or_default();
        if let Some(show) = write.replacement {
            *stored = show.into_records().collect();
        }
        for record in write.records {
            stored.apply(record);
        }
        if let Some(show) = write.compacted {
            *stored = show.into_records().collect();
        }
    }

    pub fn serves(&self) -> bool {
        self.running && matches!(self.role, Role::Server(..))
    }

    pub fn local(&self, time: Time) -> Time {
        self.clock.local(time)
    }
}
