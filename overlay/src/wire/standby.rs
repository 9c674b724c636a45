//! What the devices that have an app's journal say to each other.

use std::collections::VecDeque;
use std::sync::Arc;

use sage_aggregation::{Frame, ScriptState, SourceKey, Time};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{PressNumber, PressRequest, Report, encode};
use crate::app::App;
use crate::limits;
use crate::show::{Applied, Command, OperatorPress, OrderError, Record, Run, Secrets, SessionTag};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum StandbyMessage {
    /// To the active host: the sender wants to be its standby. It names the last pairing that it has been offered.
    Follow(Option<Pairing>),
    /// The answer, from a host that has no other standby.
    Accept(Accept),
    /// What the sender's own user has given it: a hash of its outputs, its secrets, and a standby's file. It is sent to
    /// crew, at a pairing and after an edit.
    Setup {
        outputs: u64,
        secrets: Box<Secrets>,
        file: Option<Arc<App>>,
    },
    /// A part of the sender's whole show: first the standby's, to be merged, and then the active host's. The last part
    /// has the sequence number at which the copy ends.
    Copy {
        pairing: Pairing,
        journal: Option<u64>,
        session: SessionTag,
        records: Vec<Record>,
        end: Option<u64>,
    },
    /// One part of a copy has arrived.
    Copied(Pairing),
    /// The records of the active host's log from after the sequence number `after` up to `last`. A guest gets only some.
    Records {
        after: u64,
        last: u64,
        records: Vec<Record>,
    },
    /// The log up to this sequence number is on the standby's disk.
    Stored(u64),
    /// The standby's own records are on the active host's disk.
    Kept(Pairing),
    /// The sender no longer stands by.
    Leave(Pairing),
    /// Whether the standby has all that the active host has confirmed.
    InStep(bool),
    /// An order from the standby's desk. `featured` is the highest that the standby knows.
    Order {
        request: u64,
        command: Box<Command>,
        featured: u64,
        /// When the order was given, by the standby's clock.
        given: Time,
    },
    /// What the order has changed, or why it was refused. `sequence` is the number of its last record.
    Answer {
        request: u64,
        result: Result<Applied, OrderError>,
        sequence: u64,
    },
    /// Whether the order's records have become durable in time.
    Saved {
        request: u64,
        is_saved: bool,
    },
    /// Presses that the active host has counted.
    Counted(Vec<(SourceKey, PressNumber)>),
    /// The active host's frame before the operator's controls, if they have changed it.
    Unfiltered(Arc<Frame>),
    /// From a host that has been stalled: asks whether the receiver still stands by.
    Probe(Time),
    /// The answer, from a host that does.
    Echo(Time),
    /// Before a handover: summaries that can stand in until the holders report to the new host.
    Summaries(Report),
    /// The sender has made its last frame, and has had these presses since. `is_chosen` unless it had no choice.
    HandOver {
        tick: u64,
        presses: Vec<PressRequest>,
        operator_presses: Vec<OperatorPress>,
        is_chosen: bool,
    },
    /// From a returning host that is in step, to the plain server that carries its show.
    TakeBack,
    /// The state of a script, if it has changed.
    Script(SavedScript),
    /// From the standby: it wants the page's file with this hash, from this byte on.
    WantPage {
        hash: u64,
        offset: u32,
    },
    PagePart {
        hash: u64,
        offset: u32,
        bytes: ByteBuf,
    },
    /// The sender is active, and hears that the receiver is too.
    Rival(Claim),
    /// The receiver's claim has lost.
    StandDown {
        epoch: u64,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Accept {
    pub run: Run,
    /// When the run began, by the active host's clock.
    pub started: Time,
    /// How many pairings the run has offered, this one included.
    pub number: u64,
    /// Whether the sender's own user has had it host the app.
    pub is_own: bool,
    pub has_votes: bool,
}

/// The `this` of one action's script in one group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedScript {
    pub group: String,
    pub action: String,
    /// A hash of the script's text.
    pub source: u64,
    pub state: Arc<ScriptState>,
}

/// Names a pairing by the epoch of the active host and the number of its [`Accept`]. Number 0 is no pairing: a device
/// that is further down the line only hands its records in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Pairing {
    pub epoch: u64,
    pub number: u64,
}

/// What two active hosts compare to decide which stands down.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub epoch: u64,
    pub journal: u64,
    /// The people and the servers that follow the host.
    pub audience: u32,
    pub has_votes: bool,
    pub ballots: u64,
    /// How long the host has been active.
    pub age_ms: u32,
}

/// Takes from `queue` up to `most` records that fit in one message, and at least one.
pub(crate) fn next_records(queue: &mut VecDeque<Record>, most: usize) -> Vec<Record> {
    let mut bytes = 0;
    let fitting = queue.iter().take(most).take_while(|record| {
        bytes += encode(record).len();
        bytes < limits::MESSAGE_BYTES / 2
    });
    let count = fitting.count().max(1).min(queue.len());
    queue.drain(..count).collect()
}
