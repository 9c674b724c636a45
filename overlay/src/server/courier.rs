//! Carries presses, ballots and requests for a group to the host, until it has a receipt for each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sage_aggregation::{Datum, Stamp, Time};

use crate::outbox::Outbox;
use crate::settings::AppTag;
use crate::wire::{Errand, Message};
use crate::{App, LinkId, limits};

/// How long an errand waits for others to travel with.
const GATHER: Duration = Duration::from_millis(8);
/// Keeps a message well under its limit.
const AT_ONCE: usize = 4096;

pub(super) struct Courier {
    /// The run of the presses that this courier numbers, for sources that do not.
    run: u32,
    next: u64,
    pending: BTreeMap<u64, Pending>,
    /// The numbered messages among them, so that repeats do not pile up while the host is slow.
    numbered: BTreeSet<(LinkId, u32, u64)>,
    /// Errands from this number on have not been sent on the current link.
    unsent: u64,
    pub deadline: Time,
}

/// An errand, and what is needed to answer its source.
pub(super) struct Pending {
    pub errand: Errand,
    pub client: LinkId,
    /// The source's own number for the message.
    pub stamp: Option<Stamp>,
    /// A ballot's action and value, as the source wrote them.
    pub echo: Option<(String, Datum)>,
    pub at: Time,
}

impl Pending {
    /// One that the source did not number.
    pub fn plain(now: Time, client: LinkId, errand: Errand) -> Self {
        Self { errand, client, stamp: None, echo: None, at: now }
    }

    fn number(&self) -> Option<(LinkId, u32, u64)> {
        self.stamp.map(|Stamp(run, seq)| (self.client, run, seq))
    }
}

impl Courier {
    pub fn new(run: u32) -> Self {
        Self { run, next: 0, pending: BTreeMap::new(), numbered: BTreeSet::new(), unsent: 0, deadline: Time::NEVER }
    }

    pub fn len(&self) -> usize {
        self.pending.len()
    }

    /// A number for a message that has none, so that sending it on again is safe too.
    pub fn take_stamp(&mut self) -> Stamp {
        self.next += 1;
        Stamp(self.run, self.next)
    }

    /// The app has been edited. Errands that it no longer has a place for are dropped.
    pub fn rearrange(&mut self, older: &App, app: &App) {
        self.pending.retain(|_, pending| {
            let (group, action, value) = match &mut pending.errand {
                Errand::Press { group, action, value, .. } => (group, action, Some(value)),
                Errand::Ballot { group, action, value, .. } => (group, action, value.as_mut()),
                // Their sources join again.
                Errand::Assign { .. } | Errand::Vouch(_) => return false,
            };
            let Some((place, moved)) = app.translate(older, (*group, *action), value.as_deref().copied()) else {
                return false;
            };
            (*group, *action) = place;
            value.zip(moved).into_iter().for_each(|(value, moved)| *value = moved);
            true
        });
        self.numbered = self.pending.values().filter_map(Pending::number).collect();
    }

    /// Says whether there was room.
    pub fn carry(&mut self, pending: Pending) -> bool {
        if self.pending.len() >= limits::ERRANDS {
            return false;
        }
        if pending.number().is_none_or(|number| self.numbered.insert(number)) {
            self.deadline = self.deadline.min(pending.at + GATHER);
            self.pending.insert(self.next, pending);
            self.next += 1;
        }
        true
    }

    /// The link to the host is new: what was sent on the last may not have arrived.
    pub fn start_over(&mut self, now: Time) {
        (self.unsent, self.deadline) = (0, now);
    }

    /// The host has restarted. It may have counted these in its last run.
    pub fn void_presses(&mut self) {
        self.pending.retain(|_, pending| !matches!(pending.errand, Errand::Press { .. }));
        self.numbered = self.pending.values().filter_map(Pending::number).collect();
    }

    pub fn flush(&mut self, now: Time, tag: AppTag, uplink: Option<LinkId>, out: &mut Outbox) {
        self.deadline = Time::NEVER;
        let Some(uplink) = uplink else { return };
        let aged = |(&number, pending): (&u64, &Pending)| {
            let mut errand = pending.errand.clone();
            if let Errand::Ballot { age_ms, .. } = &mut errand {
                *age_ms = now.millis_since(pending.at);
            }
            (number, errand)
        };
        let mut errands = self.pending.range(self.unsent..).map(aged).peekable();
        while errands.peek().is_some() {
            out.send(uplink, Message::Errands(tag, errands.by_ref().take(AT_ONCE).collect()));
        }
        self.unsent = self.next;
    }

    /// Ends the errand with this number.
    pub fn finish(&mut self, number: u64) -> Option<Pending> {
        let pending = self.pending.remove(&number)?;
        if let Some(number) = pending.number() {
            self.numbered.remove(&number);
        }
        Some(pending)
    }
}
