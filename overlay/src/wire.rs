//! What nodes say to each other: CBOR, as the list `[version, body]`.
//!
//! Within a version, messages and named fields may be added, and a node ignores those that it does
//! not know. The few structures that are sent per event are lists, and cannot grow.

use std::net::SocketAddr;
use std::sync::Arc;

use sage_aggregation::{Frame, GroupSummary, SourceKey, Stamp, Time, Value, quoted};
use sage_qos::{Proposal, TaskId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::key::Proof;
use crate::settings::{AppTag, Signed};
use crate::table::{self, Amendment, Cells, Table};
use crate::{NetworkKey, NodeId, Reply, Request, Status};

/// The version of the format between nodes.
const VERSION: u8 = 1;

/// Everything that travels on a link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    /// First, from both sides.
    Hello(Hello),

    // Between servers.
    Ping(Ping),
    /// A member, and for how many milliseconds more the sender believes in it.
    Member(NodeId, u32, Box<Beacon>),
    Settings(Announcement),
    /// To a host: the sender has these settings and the host's clock, and wants the table.
    Ready(AppTag),
    /// The answer to that. Amendments follow it.
    Table(AppTag, Arc<Table>),
    Amendment(AppTag, Box<Amendment>),
    Batch(Batch),
    Report(Report),
    /// To a host, each with a number for its receipt.
    Errands(AppTag, Vec<(u64, Errand)>),
    Receipts(AppTag, Vec<(u64, Receipt)>),
    /// To a host: whether the sender wants frames.
    Subscribe(AppTag, bool),
    /// From a host to a server, and from there to an observer.
    Frame(Arc<Frame>),

    // Between a server and a source or observer.
    Request(Request),
    Reply(Reply),
    /// A heartbeat, with how many messages the server has had since the hello. A link can fail in one direction.
    Heard(u64),
    /// Asks for the frames of the app with this name.
    Watch(String),
    AskStatus,
    Status(Box<Status>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub serves: bool,
    /// Of the network key. It covers both ends' ids, so it is useless on any other link.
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
    /// The last ping heard: when it was sent by its sender's clock, and when it arrived by ours.
    pub echo: Option<(Time, Time)>,
    /// Whether the sender has a use for the link.
    pub need: bool,
}

/// A server's heartbeat and proposal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Beacon {
    /// Higher at each start.
    pub incarnation: u64,
    pub seq: u64,
    /// By its own clock.
    pub sent: Time,
    /// The next will come within this.
    pub interval_ms: u32,
    pub leaving: bool,
    pub listen: Vec<SocketAddr>,
    pub http: Vec<SocketAddr>,
    pub proposal: Proposal,
    pub replication_limit: u32,
    pub clients: u32,
    /// The most source links that it takes, unless an app says otherwise.
    pub room: u32,
    pub hosting: Vec<AppTag>,
    /// The apps whose host it hears, and for which it is therefore of use to a source.
    pub serving: Vec<AppTag>,
    /// How many sources it folds for each task.
    pub folding: Vec<(TaskId, u32)>,
    /// The period that it asks of those below it, for each app where that is not the app's own.
    pub periods: Vec<(AppTag, u32)>,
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

/// Events of one group, from a parent to a holder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub tag: AppTag,
    pub group: u8,
    /// Names the parent.
    pub via: u32,
    /// The holder, if the parent cannot reach it and asks the host to pass the batch on.
    pub to: Option<NodeId>,
    /// By the host's clock.
    pub sent: Time,
    pub events: Vec<Event>,
}

/// (source, slot, value, stamp, age, lifetime). Slot 0 is presence, and continuous actions follow; with
/// [`Event::PRESENT`] added, the same message also renewed the source's presence.
/// The source spoke `age` ms before the batch was sent, and the value lasts `lifetime` ms from then.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Event(pub SourceKey, pub u8, pub Option<Value>, pub Option<Stamp>, pub u32, pub u32);

impl Event {
    pub const PRESENT: u8 = 64;
}

/// Summaries of one group's cells, on their way to the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub tag: AppTag,
    pub group: u8,
    pub slices: Vec<Slice>,
    /// The longest that a script has lately taken to fold, here or below.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fold_ms: Option<u32>,
}

impl Report {
    /// The same, as one report for each cell.
    pub fn by_cell(self) -> impl Iterator<Item = Self> {
        let Self { tag, group, slices, fold_ms } = self;
        slices.into_iter().flat_map(move |Slice(tick, validity, cells, mut summaries)| {
            table::each(cells).map(move |cell| {
                let own = summaries.extract_if(.., |(place, _)| usize::from(*place) == cell).collect();
                Self { tag, group, slices: vec![Slice(tick, validity, 1 << cell, own)], fold_ms }
            })
        })
    }
}

/// (tick, its validity, the cells that this speaks for, a summary of each of them that is not empty).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Slice(pub u64, pub Validity, pub Cells, pub Vec<(u8, GroupSummary)>);

/// (the ticks until the holder's next report, whether the holder has only just been given these cells).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Validity(pub u8, pub bool);

/// Something that only the host can do for a source. Sending one again is harmless.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Errand {
    Press {
        source: SourceKey,
        group: u8,
        action: u8,
        number: PressNumber,
        value: Value,
    },
    Ballot {
        source: SourceKey,
        group: u8,
        action: u8,
        stamp: Option<Stamp>,
        age_ms: u32,
        /// As the parent knew it then.
        round: u64,
        value: Option<Value>,
    },
    /// Asks for a group; or reminds a restarted host of the one that the source `had`.
    Assign {
        source: SourceKey,
        had: Option<u8>,
        /// It has its group, and asks only to be let in although joins are locked.
        chosen: Option<u8>,
    },
    /// Joins have been locked, and this source was in before.
    Vouch(SourceKey),
}

/// What makes a press safe to send again.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum PressNumber {
    Source(Stamp),
    /// The source gave none. A parent's arrive in order, so the host need only remember the last.
    Parent(Stamp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Receipt {
    /// The press is counted, or the ballot is on disk.
    Done,
    /// A later ballot of the same source stands.
    Superseded,
    /// The errand is past a limit, or does not fit the app.
    Refused,
    Group(u8),
    /// The operator has closed that ballot.
    Closed,
    /// The operator has locked joins.
    Locked,
}

/// Everything that travels by gossip.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Rumour {
    /// The author's own.
    Beacon(Beacon),
    Settings(Announcement),
    /// A host no longer hears this member, which should speak up or be dropped.
    Suspect(NodeId),
}

impl Rumour {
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

/// Why a message was not read. Nothing has changed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum WireError {
    #[error("it speaks version {0} of the protocol and this node speaks {VERSION}; run the same release everywhere")]
    Version(u8),
    /// Also what a message from a later release looks like.
    #[error("it sent a message that this node cannot read: {0}")]
    Unreadable(String),
}

const LIST_OF_TWO: u8 = 0x82;

pub(crate) fn encode(body: &impl Serialize) -> Vec<u8> {
    cbor4ii::serde::to_vec(Vec::with_capacity(64), &(VERSION, body)).expect("a Vec takes any number of bytes")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, WireError> {
    match *bytes {
        [LIST_OF_TWO, VERSION, ref body @ ..] => {
            cbor4ii::serde::from_slice(body).map_err(|error| WireError::Unreadable(quoted(&error.to_string())))
        }
        // CBOR writes a number below 24 as one byte.
        [LIST_OF_TWO, version @ 0..24, ..] => Err(WireError::Version(version)),
        _ => Err(WireError::Unreadable("it has no version".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_starts_with_its_version() {
        let mut bytes = encode(&Message::AskStatus);
        assert_eq!(bytes, b"\x82\x01\x69AskStatus");
        bytes[1] = 2;
        assert_eq!(decode::<Message>(&bytes).unwrap_err(), WireError::Version(2));
    }

    #[test]
    fn fields_from_a_later_release_are_ignored() {
        // [1, {"Hello": {"serves": true, "proof": null, "colour": [1, null]}}]
        let later = b"\x82\x01\xa1\x65Hello\xa3\x66serves\xf5\x65proof\xf6\x66colour\x82\x01\xf6";
        assert!(matches!(decode(later), Ok(Message::Hello(Hello { serves: true, proof: None }))));
    }

    #[test]
    fn a_claim_of_a_huge_list_is_refused_without_allocating_it() {
        let bytes = b"\x82\x01\xa1\x67Errands\x82\x01\x9b\x7f\xff\xff\xff\xff\xff\xff\xff";
        assert!(matches!(decode::<Message>(bytes), Err(WireError::Unreadable(_))));
    }
}
