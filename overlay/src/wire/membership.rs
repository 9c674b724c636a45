//! The messages by which servers know of each other and of the running apps.

use std::net::SocketAddr;

use sage_aggregation::Time;
use sage_qos::{Proposal, TaskId};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use super::settings::{AppTag, Signed};
use super::{decode, encode};
use crate::identity::{NetworkKey, NodeId, Proof};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub serves: bool,
    /// The proof of the network key covers both ends' ids, so it is useless on any other link.
    pub proof: Option<Proof>,
}

impl Hello {
    pub fn new(serves: bool, key: Option<&NetworkKey>, from: NodeId, to: NodeId) -> Self {
        Self { serves, proof: key.map(|key| key.prove(&[b"link", from.bytes(), to.bytes()])) }
    }

    pub fn check(&self, key: Option<&NetworkKey>, from: NodeId, to: NodeId) -> Result<(), &'static str> {
        NetworkKey::check(key, &[b"link", from.bytes(), to.bytes()], self.proof.as_ref())
    }
}

/// Keeps a link alive, and measures its delay and the other side's clock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ping {
    pub sent: Time,
    pub echo: Option<Echo>,
    /// Whether the sender has a use for the link.
    pub need: bool,
}

/// The last ping that a server has heard.
#[derive(Clone, Copy, Debug, Serialize_tuple, Deserialize_tuple)]
pub(crate) struct Echo {
    /// By the clock of that ping's sender.
    pub sent: Time,
    /// By the clock of the server that echoes it.
    pub arrived: Time,
}

/// A server's heartbeat and proposal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Beacon {
    /// Higher at each start of the server.
    pub incarnation: u64,
    pub seq: u64,
    /// When the beacon was made, by its author's clock.
    pub sent: Time,
    /// The next beacon will come within this.
    pub interval_ms: u32,
    pub leaving: bool,
    /// What people call the device.
    pub name: String,
    pub listen: Vec<SocketAddr>,
    pub http: Vec<SocketAddr>,
    pub proposal: Proposal,
    pub replication_limit: u32,
    pub clients: u32,
    /// The most source links that the server takes, unless an app says otherwise.
    pub room: u32,
    pub hosting: Vec<AppTag>,
    /// The apps that the server would host if their host failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reserves: Vec<Reserve>,
    /// The apps whose host the server hears, and for which it is therefore of use to a source.
    pub serving: Vec<AppTag>,
    /// How many sources the server folds for each task.
    pub folding: Vec<(TaskId, u32)>,
    /// The period that the server asks of those below it, for each app where that is not the app's own.
    pub periods: Vec<(AppTag, u32)>,
    /// The server through which this one reaches a host, if it has no link of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relay: Option<NodeId>,
    /// Whether the server has found that not all members can reach each other.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sees_islands: bool,
}

/// A host that is not active. Of several, the standby takes over, or else the one whose journal was used last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize_tuple, Deserialize_tuple)]
pub(crate) struct Reserve {
    /// A hash of the app's name.
    pub app: u64,
    pub is_standby: bool,
    pub last_act: u64,
}

/// A member's beacon, on a link.
#[derive(Clone, Debug, Serialize_tuple, Deserialize_tuple)]
pub(crate) struct MemberInfo {
    pub node: NodeId,
    /// How much longer the sender takes the member to be alive.
    pub life_ms: u32,
    pub beacon: Beacon,
}

/// Settings, and what the sender knows of their host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Announcement {
    pub tag: AppTag,
    pub counter: u32,
    pub signed: Signed,
    /// How long the app has been running.
    pub age_ms: u32,
    /// How long its host has been silent.
    pub silent_ms: u32,
}

/// Everything that travels by gossip.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Gossip {
    /// The author's own beacon.
    Beacon(Box<Beacon>),
    Settings(Announcement),
    /// A host no longer hears this member, which should speak up or be dropped.
    Suspect(NodeId),
}

impl Gossip {
    /// Gossip passes through nodes that the author never greeted, so it carries its own proof.
    pub fn seal(&self, key: Option<&NetworkKey>, author: NodeId) -> Vec<u8> {
        let body = encode(self);
        let proof = key.map(|key| key.prove(&[b"gossip", author.bytes(), &body]));
        encode(&(ByteBuf::from(body), proof))
    }

    pub fn open(bytes: &[u8], key: Option<&NetworkKey>, author: NodeId) -> Option<Self> {
        let (body, proof): (ByteBuf, Option<Proof>) = decode(bytes).ok()?;
        NetworkKey::check(key, &[b"gossip", author.bytes(), &body], proof.as_ref()).ok()?;
        decode(&body).ok()
    }
}
