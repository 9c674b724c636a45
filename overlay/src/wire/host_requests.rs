//! Presses, ballots and joins, on their way from a parent to the host, and the host's answers.

use sage_aggregation::{Datum, Named, SourceKey, Stamp, Time, Value};
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

use crate::show::Standing;

/// Something that only the host can do for a source. Sending one again is harmless.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum HostRequest {
    Press(PressRequest),
    Ballot(BallotRequest),
    Join(JoinRequest),
    /// `at` is when the parent was given the nickname, by the same clocks as in a [`BallotRequest`].
    Nickname {
        source: SourceKey,
        nickname: String,
        stamp: Option<Stamp>,
        at: Time,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct PressRequest {
    pub source: SourceKey,
    pub group: u8,
    pub action: u8,
    pub number: PressNumber,
    pub value: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BallotRequest {
    pub source: SourceKey,
    pub group: u8,
    pub action: u8,
    pub stamp: Option<Stamp>,
    /// When the voter acted, as far as the link's measured delay shows it. It is by the parent's clock while the request
    /// waits, and by the host's on the wire.
    pub at: Time,
    /// How much earlier than `at` the voter claims to have acted. The claim only orders the voter's own ballots.
    pub claimed_ms: u32,
    /// The round that the voter saw, or 0 if they saw none. For a simple source it is the parent's, when the ballot came.
    pub round: u64,
    pub value: Option<Value>,
}

/// A source is at this parent. A parent sends it at each join, and for all its sources on each new link to the host.
#[derive(Clone, Debug, Serialize_tuple, Deserialize_tuple)]
pub(crate) struct JoinRequest {
    pub source: SourceKey,
    /// As in [`crate::Member`].
    pub credentials: Vec<u64>,
    pub group: Option<u8>,
    /// Whether the person has just chosen `group`. If not, it is one that they remember, and the host's record wins.
    pub is_choice: bool,
    /// Whether the parent has let the source in already, so that a lock does not concern it.
    pub is_inside: bool,
    pub wants_ballots: bool,
    /// As in a [`BallotRequest`].
    pub at: Time,
}

/// What the host holds for one source.
#[derive(Clone, Debug, Serialize_tuple, Deserialize_tuple)]
pub(crate) struct Holding {
    pub source: SourceKey,
    /// Whether `ballots` are all that count. If not, they are those that have changed, with a null for each that is gone.
    pub is_whole: bool,
    pub ballots: Named<Datum>,
    pub standing: Option<Standing>,
}

/// What makes a press safe to send again.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum PressNumber {
    Source(Stamp),
    /// The source gave no number. A parent's numbers arrive in order, so the host need only remember the last.
    Parent(Stamp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Receipt {
    /// The press is counted, or the ballot or nickname is on disk.
    Done,
    /// A later ballot of the same source stands.
    Superseded,
    /// The request is past a limit, and may be sent again.
    Busy,
    /// The request does not fit the app, or is a press too old to tell from a repeat.
    Unfit,
    /// The source is in, in this group.
    Group(u8),
    /// The ballot's round, or the nickname's session, is over.
    Reset,
    /// The ballot is closed, the action is of another scene, or the operator has removed the nickname.
    Closed,
    /// The operator has locked joins.
    Locked,
}
