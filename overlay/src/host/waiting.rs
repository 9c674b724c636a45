//! A host that has yet to find out whether there is another, or is third in line.

use sage_aggregation::Time;

use super::Context;
use super::common::Common;
use super::succession::{FailureDetector, Transition};

pub(super) struct Waiting {
    pub detector: FailureDetector,
}

impl Waiting {
    pub fn new(now: Time) -> Self {
        Self { detector: FailureDetector::new(now) }
    }

    /// Asks to be the standby if the active host has none, and becomes active if there is no such host.
    pub fn follow_role(&mut self, cx: &mut Context<'_>, common: &Common) -> Option<Transition> {
        if let Some(host_link) = FailureDetector::active_host(cx, common)
            && host_link.standby().is_none_or(|standby| standby == host_link.me())
        {
            self.detector.ask_to_follow(cx, common, host_link);
        }
        self.detector.take_over_if_due(cx, common, false)
    }
}
