//! What the roles share when an app has several hosts: one is active, one stands by, and any others wait.
//!
//! Two machines cannot form a majority and a show must go on, so there is no consensus. In a partition both may be
//! active. When they meet one stands down, and the other merges its records.

mod copy;
mod failure_detector;
mod partner;
mod suspicion;

use sage_aggregation::Time;

pub(super) use self::copy::CopySender;
pub(super) use self::failure_detector::{FailureDetector, others_heard, reserve};
pub(super) use self::partner::Partner;
pub(super) use self::suspicion::Suspicion;
use super::Context;
use super::common::Common;
use crate::identity::{LinkId, NodeId};
use crate::show::{OperatorPress, Run};
use crate::wire::{Accept, Pairing, PressRequest, Report};

/// A change of role.
pub(super) enum Transition {
    /// No active host is heard. `is_alone` if nobody else is either, which suggests that this one has been cut off.
    TakeOver {
        is_alone: bool,
    },
    AcceptHandover(Handover),
    StandBy(Invitation),
    /// Another host is active, or another is its standby.
    Wait,
}

/// All that the next frame needs, besides the show.
pub(super) struct Handover {
    /// The tick of the other host's last frame.
    pub tick: u64,
    /// Summaries that can stand in until the holders report to the new host.
    pub reports: Vec<Report>,
    /// The presses that no frame has had.
    pub presses: Vec<PressRequest>,
    pub operator_presses: Vec<OperatorPress>,
}

/// An active host's offer to be its standby.
pub(super) struct Invitation {
    pub link: LinkId,
    pub from: NodeId,
    pub run: Run,
    /// When the run began, by the active host's clock.
    pub started: Time,
    pub pairing: Pairing,
}

/// The transition that an active host's `accept` calls for, unless a later one has overtaken it on another link.
pub(super) fn judge_invitation(
    cx: &Context<'_>,
    common: &mut Common,
    link: LinkId,
    from: NodeId,
    accept: Accept,
) -> Option<Transition> {
    let Accept { run, started, number } = accept;
    let pairing = Pairing { epoch: run.epoch, number };
    let followed = cx.host_link(common.name()).map(|host_link| host_link.settings().epoch);
    let is_later = |last: Pairing| pairing < last && (last.epoch == run.epoch || followed == Some(last.epoch));
    if common.offered.is_some_and(is_later) {
        return None;
    }
    common.offered = Some(pairing);
    // A standby sets its clock by the link, so the link must have been measured.
    cx.membership.links.offset(link)?;
    Some(Transition::StandBy(Invitation { link, from, run, started, pairing }))
}
