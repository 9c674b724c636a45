//! Presses, ballots and joins, which wait for the host until it has sent a receipt for each.

use std::collections::{BTreeMap, BTreeSet};

use sage_aggregation::{Datum, Stamp, Time};

use crate::app::{ActionId, App};
use crate::identity::LinkId;
use crate::limits;
use crate::machine::Outbox;
use crate::serving::host_link::HostLink;
use crate::timeouts::REQUEST_BATCH_DELAY;
use crate::wire::{BallotRequest, HostRequest, JoinRequest, Message, PressRequest};

/// Keeps a message well under its limit.
const REQUESTS_PER_MESSAGE: usize = 4096;

pub(crate) struct HostQueue {
    /// The run of the presses that this queue numbers, for sources that do not.
    run: u32,
    next: u64,
    pending: BTreeMap<u64, Pending>,
    /// The numbered messages among the pending, so that repeats do not pile up while the host is slow.
    numbered: BTreeSet<(LinkId, u32, u64)>,
    /// Requests from this number on have not been sent on the current link.
    unsent: u64,
    deadline: Time,
}

/// A request, and what is needed to answer its source.
pub(crate) struct Pending {
    pub request: HostRequest,
    pub link: LinkId,
    /// The source's own number for the message.
    pub stamp: Option<Stamp>,
    /// A ballot's action and value, as the source wrote them.
    pub echo: Option<(String, Datum)>,
}

impl Pending {
    /// A request that the source did not number.
    pub fn unnumbered(link: LinkId, request: HostRequest) -> Self {
        Self { request, link, stamp: None, echo: None }
    }

    fn number(&self) -> Option<(LinkId, u32, u64)> {
        self.stamp.map(|Stamp { run, seq }| (self.link, run, seq))
    }
}

impl HostQueue {
    pub fn new(run: u32) -> Self {
        Self { run, next: 0, pending: BTreeMap::new(), numbered: BTreeSet::new(), unsent: 0, deadline: Time::NEVER }
    }

    pub fn deadline(&self) -> Time {
        self.deadline
    }

    pub fn len(&self) -> usize {
        self.pending.len()
    }

    /// A number for a message that has none, so that sending it on again is safe too.
    pub fn next_stamp(&mut self) -> Stamp {
        self.next += 1;
        Stamp { run: self.run, seq: self.next }
    }

    /// The app has been edited. Requests that it no longer has a place for are returned.
    pub fn translate(&mut self, older: &App, app: &App) -> Vec<Pending> {
        let unfit = self.pending.extract_if(.., |_, pending| {
            let (group, action, value) = match &mut pending.request {
                HostRequest::Press(PressRequest { group, action, value, .. }) => (group, action, Some(value)),
                HostRequest::Ballot(BallotRequest { group, action, value, .. }) => (group, action, value.as_mut()),
                HostRequest::Nickname { .. } => return false,
                HostRequest::Join(JoinRequest { group, .. }) => {
                    *group = app.kept_groups(older).find(|&(was, _)| Some(was) == *group).map(|(_, group)| group);
                    return false;
                }
            };
            let Some((place, moved)) =
                app.translate(older, ActionId { group: *group, action: *action }, value.as_deref().copied())
            else {
                return true;
            };
            (*group, *action) = (place.group, place.action);
            value.zip(moved).into_iter().for_each(|(value, moved)| *value = moved);
            false
        });
        let unfit = unfit.map(|(_, pending)| pending).collect();
        self.numbered = self.pending.values().filter_map(Pending::number).collect();
        unfit
    }

    /// Queues a request, and returns the number that its receipt will have, if there was room.
    pub fn push(&mut self, now: Time, pending: Pending) -> Option<u64> {
        if self.pending.len() >= limits::HOST_REQUESTS {
            return None;
        }
        let number = self.next;
        if pending.number().is_none_or(|number| self.numbered.insert(number)) {
            self.deadline = self.deadline.min(now + REQUEST_BATCH_DELAY);
            self.pending.insert(self.next, pending);
            self.next += 1;
        }
        Some(number)
    }

    /// The link to the host is new: what was sent on the last may not have arrived.
    pub fn resend_all(&mut self, now: Time) {
        (self.unsent, self.deadline) = (0, now);
    }

    /// The host has restarted. It may have counted the pending presses in its last run.
    pub fn void_presses(&mut self) {
        self.pending.retain(|_, pending| !matches!(pending.request, HostRequest::Press(_)));
        self.numbered = self.pending.values().filter_map(Pending::number).collect();
    }

    pub fn flush(&mut self, host_link: &HostLink, out: &mut Outbox) {
        self.deadline = Time::NEVER;
        let Some((link, offset)) = host_link.link_and_offset() else { return };
        let on_host_clock = |(&number, pending): (&u64, &Pending)| {
            let mut request = pending.request.clone();
            if let HostRequest::Ballot(BallotRequest { at, .. }) | HostRequest::Join(JoinRequest { at, .. }) =
                &mut request
            {
                *at = offset.to_theirs(*at);
            }
            (number, request)
        };
        let mut requests = self.pending.range(self.unsent..).map(on_host_clock).peekable();
        while requests.peek().is_some() {
            out.send(
                link,
                Message::HostRequests(host_link.tag(), requests.by_ref().take(REQUESTS_PER_MESSAGE).collect()),
            );
        }
        self.unsent = self.next;
    }

    /// Ends the request with this number.
    pub fn finish(&mut self, number: u64) -> Option<Pending> {
        let pending = self.pending.remove(&number)?;
        if let Some(number) = pending.number() {
            self.numbered.remove(&number);
        }
        Some(pending)
    }
}
