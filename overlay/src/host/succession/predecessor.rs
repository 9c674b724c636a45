//! The run that this device has last followed: whether it has ended the show, and whether a host should take it back.

use sage_aggregation::Time;

use super::{FailureDetector, Transition, is_senior};
use crate::host::Context;
use crate::host::common::Common;
use crate::identity::LinkId;
use crate::timeouts::{FOLLOW_INTERVAL, GUEST_GRACE, LISTENING_TIME};
use crate::wire::StandbyMessage;
use crate::wire::settings::Tenure;

#[derive(Default)]
pub(in crate::host) struct Predecessor {
    /// Whether this device has been active since it started.
    pub has_run: bool,
    /// The first epoch that this device has run or followed, and the last that it has followed.
    first_epoch: Option<u64>,
    last_epoch: Option<u64>,
    /// Since when a guest has had a show that this host wants back.
    wanted_since: Option<Time>,
    asked: Option<Time>,
}

impl Predecessor {
    pub fn note_run(&mut self, common: &Common) {
        self.has_run = true;
        self.first_epoch.get_or_insert(common.journal.clock.epoch);
        self.wanted_since = None;
    }

    /// Whether a plain server should leave the line. It may have taken over just before that news came.
    pub fn has_ended_show(&self, cx: &Context<'_>, common: &Common, active_since: Option<Time>) -> bool {
        let epoch = self.last_epoch.max(common.offered.map(|pairing| pairing.epoch));
        !common.is_own()
            && active_since.is_none_or(|since| cx.now - since < LISTENING_TIME)
            && epoch.is_some_and(|epoch| cx.membership.catalog.has_ended(common.id(), epoch))
    }

    /// A host asks a plain server for its show once it is `in_step` on that link. A guest that does not give it back
    /// loses it. A show that was handed over on purpose stays, unless this host has started since.
    pub fn follow(&mut self, cx: &mut Context<'_>, common: &Common, in_step: Option<LinkId>) -> Option<Transition> {
        let wanted_since = self.wanted_since.take();
        let host_link = FailureDetector::active_host(cx, common)?;
        let settings = host_link.settings();
        let first_epoch = *self.first_epoch.get_or_insert(settings.epoch);
        self.last_epoch = Some(settings.epoch);
        let is_guest = !is_senior(cx, common, host_link.link()?, settings.host);
        let is_wanted = match settings.tenure {
            _ if !common.is_own() => false,
            // A guest takes no edit.
            Tenure::Chosen => first_epoch >= settings.epoch || (is_guest && common.has_unseen_file()),
            Tenure::Carried => true,
            Tenure::Own => is_guest,
        };
        if !is_wanted {
            return None;
        }
        if let Some(link) = in_step.filter(|_| self.asked.is_none_or(|at| cx.now - at >= FOLLOW_INTERVAL)) {
            self.asked = Some(cx.now);
            common.tell(link, StandbyMessage::TakeBack, cx.out);
        }
        let since = *self.wanted_since.insert(wanted_since.filter(|_| is_guest).unwrap_or(cx.now));
        (cx.now - since >= GUEST_GRACE + cx.membership.links.slack).then_some(Transition::TakeOver { is_alone: false })
    }
}
