//! Presses, ballots and requests for a group, on their way from a parent to the host, and the host's receipts.

use sage_aggregation::{SourceKey, Stamp, Value};
use serde::{Deserialize, Serialize};

/// Something that only the host can do for a source. Sending one again is harmless.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum HostRequest {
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
        /// The round, as the parent knew it when the ballot was cast.
        round: u64,
        value: Option<Value>,
    },
    /// Asks for a group; or reminds a restarted host of the one that the source `had`.
    Assign {
        source: SourceKey,
        had: Option<u8>,
        /// The source has its group, and asks only to be let in although joins are locked.
        chosen: Option<u8>,
    },
    /// Joins have been locked, and this source was in before.
    Readmit(SourceKey),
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
    /// The press is counted, or the ballot is on disk.
    Done,
    /// A later ballot of the same source stands.
    Superseded,
    /// The request is past a limit, or does not fit the app.
    Refused,
    Group(u8),
    /// The operator has closed that ballot.
    Closed,
    /// The operator has locked joins.
    Locked,
}
