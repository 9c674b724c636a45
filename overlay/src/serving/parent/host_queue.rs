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
    /// The number of the next request.
    next: u64,
    pending: BTreeMap<u64, Pending>,
    /// The numbered messages among the pending, so that repeats do not pile up while the host is slow.
    numbered: BTreeSet<(LinkId, u32, u64)>,
    /// Requests from this number on have not been sent on the current link.
    unsent: u64,
    pub deadline: Time,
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
        let unfit = self.pending.extract_if(.., |_, pending| !translate(&mut pending.request, older, app));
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
        self.unsent = 0;
        self.deadline = now;
    }

    /// The host has restarted. It may have counted the pending presses in its last run.
    pub fn void_presses(&mut self) {
        self.pending.retain(|_, pending| !matches!(pending.request, HostRequest::Press(_)));
        self.numbered = self.pending.values().filter_map(Pending::number).collect();
    }

    /// Sends the requests that the current link has not carried yet.
    pub fn flush(&mut self, host_link: &HostLink, out: &mut Outbox) {
        self.deadline = Time::NEVER;
        let Some(link) = host_link.link() else { return };
        let on_host_clock = |(&number, pending): (&u64, &Pending)| {
            let mut request = pending.request.clone();
            match &mut request {
                HostRequest::Ballot(ballot) => ballot.at = host_link.offset.to_theirs(ballot.at),
                HostRequest::Join(join) => join.at = host_link.offset.to_theirs(join.at),
                HostRequest::Nickname { at, .. } => *at = host_link.offset.to_theirs(*at),
                HostRequest::Press(_) => {}
            }
            (number, request)
        };
        let mut requests = self.pending.range(self.unsent..).map(on_host_clock).peekable();
        while requests.peek().is_some() {
            let some = requests.by_ref().take(REQUESTS_PER_MESSAGE).collect();
            out.send(link, Message::HostRequests(host_link.tag(), some));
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

/// Rewrites a request that was made under an `older` layout, and says whether `app` has a place for it.
fn translate(request: &mut HostRequest, older: &App, app: &App) -> bool {
    let (group, action, value) = match request {
        HostRequest::Press(PressRequest { group, action, value, .. }) => (group, action, Some(value)),
        HostRequest::Ballot(BallotRequest { group, action, value, .. }) => (group, action, value.as_mut()),
        HostRequest::Nickname { .. } => return true,
        HostRequest::Join(JoinRequest { group, .. }) => {
            *group = app.kept_groups(older).find(|&(was, _)| Some(was) == *group).map(|(_, group)| group);
            return true;
        }
    };
    let was = ActionId { group: *group, action: *action };
    let Some((place, moved)) = app.translate(older, was, value.as_deref().copied()) else { return false };
    *group = place.group;
    *action = place.action;
    if let Some((value, moved)) = value.zip(moved) {
        *value = moved;
    }
    true
}
