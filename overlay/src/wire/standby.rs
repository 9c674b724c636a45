//! What the hosts of one app say to each other.

use sage_aggregation::{Datum, Frame, SourceKey, Time};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

use super::{PressNumber, PressRequest, Report};
use crate::show::{Record, Run};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum StandbyMessage {
    /// To the active host: the sender wants to be its standby. It names the last pairing that it has been offered.
    Follow(Option<Pairing>),
    /// The answer, from a host that has none. It had its `run`'s epoch when its clock showed `started`.
    Accept { run: Run, started: Time, number: u64 },
    /// The next records for the receiver's journal: first all that the sender had, and then each new one.
    Records(Vec<Record>),
    /// So many of the receiver's records are on the sender's disk.
    Stored(u64),
    /// Sent whenever it changes. Only the active host's `in_step` counts.
    State { app_file: u64, in_step: bool },
    /// Presses that the active host has counted.
    Counted(Vec<(SourceKey, PressNumber)>),
    /// The active host's frame before the operator's controls, if they have changed it.
    Unfiltered(Arc<Frame>),
    /// To the active host: presses that the operator has fired on the standby's desk.
    Fire(Vec<OperatorPress>),
    /// From a host that has been stalled: asks whether the receiver still stands by.
    Probe(Time),
    /// The answer, from a host that does.
    Echo(Time),
    /// Before a handover: summaries that can stand in until the holders report to the new host.
    Summaries(Report),
    /// The sender has made its last frame, and has counted these presses since.
    HandOver { tick: u64, presses: Vec<PressRequest> },
    /// The sender is active, and hears that the receiver is too.
    Rival(Claim),
    /// The receiver's claim has lost.
    StandDown { epoch: u64 },
}

/// A press that the operator fires. It has names, since the two hosts' files may differ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OperatorPress {
    pub group: String,
    pub action: String,
    /// The choice, if the action has any.
    pub value: Datum,
}

/// What an active host has going for it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub epoch: u64,
    pub journal: u64,
    /// The people and the servers that follow the host.
    pub audience: u32,
    pub ballots: u64,
    /// How long the host has been active.
    pub age_ms: u32,
}

/// The epoch of the active host, and the number of its `Accept`.
pub(crate) type Pairing = (u64, u64);
