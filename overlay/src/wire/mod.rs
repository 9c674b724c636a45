//! The wire protocol: what nodes send each other on links and by gossip.
//!
//! Within a version, messages and named fields may be added, and a node ignores those that it does
//! not know. The few structures that are sent per event are lists, and cannot grow.

mod codec;
mod cues;
mod data;
mod host_requests;
mod membership;
mod orders;
pub(crate) mod settings;
mod standby;
mod status;
pub(crate) mod table;
mod trust;

use std::sync::Arc;

use sage_aggregation::{Frame, SourceKey};
use serde::{Deserialize, Serialize};

pub(crate) use self::codec::{decode, encode};
pub(crate) use self::cues::{CueChange, GroupCues, TimedCue};
pub(crate) use self::data::{Batch, Event, Report, Slice, Validity};
pub(crate) use self::host_requests::{
    BallotRequest, Holding, HostRequest, JoinRequest, PressNumber, PressRequest, Receipt,
};
pub(crate) use self::membership::{
    Announcement, Beacon, Echo, Gossip, Hello, MemberInfo, Ping, Relay, Reserve, Version,
};
pub(crate) use self::orders::{ForwardedOrder, TokenCheck};
use self::settings::AppTag;
pub(crate) use self::standby::{Accept, Claim, Pairing, SavedScript, StandbyMessage, next_records};
pub use self::status::{
    AirStatus, AppStatus, HostRole, HostingStatus, NodeStatus, ProposalStatus, QosStatus, SeatStatus, Status,
    TableStatus, TaskStatus, WaitingStatus,
};
use self::table::{Amendment, Table};
pub(crate) use self::trust::{Commission, Enlistment, Exclusion, Introduction, ListedFile, PageList};
use crate::air::Census;
use crate::identity::{AppId, ShowId};
use crate::show::{Applied, OrderError};
use crate::source_protocol::{EchoReply, Pace, Reply, Request};

/// Everything that travels on a link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    /// The first message, from both sides.
    Hello(Hello),

    // Between servers.
    Introduction(Box<Introduction>),
    Ping(Ping),
    Member(Box<MemberInfo>),
    Settings(Announcement),
    Relay(Relay),
    /// To a host: the sender has these settings and the host's clock, and wants the table.
    Ready(AppTag),
    /// The host's answer to `Ready`. Amendments follow it.
    Table(AppTag, Arc<Table>),
    Amendment(AppTag, Box<Amendment>),
    /// From a host: every group's cue in answer to `Ready`, and then those that change.
    Cues(AppTag, Vec<CueChange>),
    Batch(Batch),
    Report(Report),
    /// Presses, ballots and joins, to a host. Each has a number for its receipt.
    HostRequests(AppTag, Vec<(u64, HostRequest)>),
    Receipts(AppTag, Vec<(u64, Receipt)>),
    /// From a host: what it holds for some of the receiver's sources, once that is durable.
    Holdings(AppTag, Vec<Holding>),
    /// From a host: one of the receiver's sources has changed group on another link.
    Moved {
        tag: AppTag,
        source: SourceKey,
        group: u8,
    },
    /// To a host: the sender's congested links. It is sent only while there are any.
    Census(AppTag, Census),
    /// To a host: what the sender wants of the frames.
    Subscribe {
        tag: AppTag,
        wanted: Subscription,
    },
    /// From a host to a server, and from there to an observer.
    Frame(Arc<Frame>),
    /// From a host: a frame without its game's state. It is no use to a reader of frames.
    Results(Arc<Frame>),
    /// From a host to its crew: the tokens for which they may pass orders on.
    Tokens(AppTag, Vec<TokenCheck>),
    Order(Box<ForwardedOrder>),
    /// The answer to the order with this number. Unless it was refused, `OrderSaved` follows.
    OrderAnswer(u64, Box<Result<Applied, OrderError>>),
    OrderSaved(u64, bool),

    Exclusion(Box<Exclusion>),
    Enlistment(Box<Enlistment>),
    Commission(Box<Commission>),
    /// Between the devices that have an app's journal.
    Standby(AppId, Box<StandbyMessage>),

    // Between a server and a client.
    /// A request; when it was sent by the client's clock, in milliseconds; whether it wants an echo; and a new pace.
    Request(Request, u32, bool, Option<Pace>),
    Reply(Reply),
    /// A heartbeat or an echo, with how many messages the server has had since the hello. A link can fail in one
    /// direction.
    Heard(u64, Option<EchoReply>),
    /// Asks for the frames of the show's app with this name.
    Watch(ShowId, String),
    AskStatus,
    Status(Box<Status>),
}

/// What a server needs of an app's frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Subscription {
    Nothing,
    /// Enough for phones and for a standby. A game's state can be many times the size of that, on the crowd's Wi-Fi.
    Results,
    Frames,
}

impl Message {
    /// The app, if this is a message that only a server of that app may send.
    pub fn served_tag(&self) -> Option<AppTag> {
        match self {
            Self::Ready(tag) | Self::Subscribe { tag, .. } | Self::Census(tag, _) | Self::HostRequests(tag, _) => {
                Some(*tag)
            }
            Self::Batch(Batch { tag, .. }) | Self::Report(Report { tag, .. }) => Some(*tag),
            _ => None,
        }
    }
}
