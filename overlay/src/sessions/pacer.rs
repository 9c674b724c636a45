//! Decides which source is sent which part of its view next, within the server's one budget.
//!
//! The pacer holds no messages, only marks. However often a part changes before its turn, it costs one message.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use sage_aggregation::Time;

use crate::identity::LinkId;
use crate::timeouts::PACE_INTERVAL;

/// What a source may be due, in order of priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    /// The terms that answer a join or a change of group. They never wait.
    FirstTerms,
    Terms,
    /// The terms of a spare link, which may close before its turn.
    SpareTerms,
    Ballots,
    Standing,
    Cue,
    Result,
}

/// Messages a second from this server: the budget, and the most that some parts may have.
#[derive(Default)]
pub(super) struct Rates {
    pub budget: f64,
    /// The limit for ballots, and for standings.
    pub holdings: f64,
    pub cues: f64,
    /// The cues that may leave at once after a pause, if the budget has room.
    pub cue_burst: f64,
    pub results: f64,
}

#[derive(Default)]
pub(super) struct Pacer {
    queues: BTreeMap<Part, Queue>,
    budget: Allowance,
    refilled_at: Time,
    next_run: Option<Time>,
}

/// The links on which one part is stale. They are served in a circle, so a change in mid-round starves nobody.
#[derive(Default)]
struct Queue {
    stale: BTreeSet<LinkId>,
    last_served: Option<LinkId>,
    /// The part's own limit, if it has one.
    limit: Option<Allowance>,
}

/// A leaky bucket of messages, whose rate may change at any time.
#[derive(Default)]
struct Allowance {
    spent: f64,
    burst: f64,
}

impl Pacer {
    pub fn deadline(&self) -> Time {
        self.next_run.unwrap_or(Time::NEVER)
    }

    /// Notes that `part` may have changed for these links.
    pub fn mark(&mut self, now: Time, part: Part, links: impl IntoIterator<Item = LinkId>) {
        let stale = &mut self.queues.entry(part).or_default().stale;
        stale.extend(links);
        if !stale.is_empty() {
            self.next_run.get_or_insert(now);
        }
    }

    /// Whether `part` is stale on any of these links.
    pub fn is_stale(&self, part: Part, links: &BTreeSet<LinkId>) -> bool {
        self.queues.get(&part).is_some_and(|queue| !queue.stale.is_disjoint(links))
    }

    /// Whether the link has yet to be sent its terms, or a change of them.
    pub fn has_stale_terms(&self, link: LinkId) -> bool {
        self.queues.range(..=Part::SpareTerms).any(|(_, queue)| queue.stale.contains(&link))
    }

    /// The links that have yet to be sent a change of terms.
    pub fn outdated_terms(&self) -> impl Iterator<Item = &LinkId> {
        self.queues.range(Part::Terms..=Part::SpareTerms).flat_map(|(_, queue)| &queue.stale)
    }

    /// Takes the mark of `part` on `link` out of its turn, and says whether there was one.
    pub fn take(&mut self, part: Part, link: LinkId) -> bool {
        self.queues.get_mut(&part).is_some_and(|queue| queue.stale.remove(&link))
    }

    pub fn forget(&mut self, link: LinkId) {
        for queue in self.queues.values_mut() {
            queue.stale.remove(&link);
        }
    }

    /// Credits the time since the last call. A run that is a little late may catch up.
    pub fn refill(&mut self, now: Time, rates: &Rates) {
        let elapsed = now - self.refilled_at;
        let lateness = self.next_run.map_or(Duration::ZERO, |due| now - due);
        let window = (PACE_INTERVAL + lateness).min(5 * PACE_INTERVAL).as_secs_f64();
        self.refilled_at = now;
        self.budget.refill(elapsed, rates.budget, rates.budget * window);
        let mut limit = |part: Part, rate: f64, burst: f64| {
            self.queues.entry(part).or_default().limit.get_or_insert_default().refill(elapsed, rate, burst);
        };
        limit(Part::Ballots, rates.holdings, rates.holdings * window);
        limit(Part::Standing, rates.holdings, rates.holdings * window);
        limit(Part::Cue, rates.cues, rates.cue_burst);
        limit(Part::Result, rates.results, rates.results * window);
    }

    /// Takes the most urgent mark that can be afforded, of the parts up to `last`.
    pub fn next(&mut self, last: Part) -> Option<(Part, LinkId)> {
        let (&part, queue) = self.queues.range_mut(..=last).find(|(part, queue)| {
            let is_exempt = **part == Part::FirstTerms;
            let is_within_limit = queue.limit.as_ref().is_none_or(Allowance::has_room);
            !queue.stale.is_empty() && is_within_limit && (is_exempt || self.budget.has_room())
        })?;
        let onwards = queue.last_served.and_then(|served| queue.stale.range((Excluded(served), Unbounded)).next());
        let link = *onwards.or(queue.stale.first())?;
        queue.stale.remove(&link);
        queue.last_served = Some(link);
        // One message brings the terms up to date, for whatever reasons they were stale.
        for (_, queue) in self.queues.range_mut(part..).take_while(|(other, _)| **other <= Part::SpareTerms) {
            queue.stale.remove(&link);
        }
        Some((part, link))
    }

    /// Counts a message that was sent. A mark that turned out to be no news costs nothing.
    pub fn charge(&mut self, part: Part) {
        self.budget.spent += 1.0;
        if let Some(limit) = &mut self.queues.entry(part).or_default().limit {
            limit.spent += 1.0;
        }
    }

    /// Sets the time of the next run, if anything is left for it.
    pub fn schedule(&mut self, at: Time) {
        self.next_run = self.queues.values().any(|queue| !queue.stale.is_empty()).then_some(at);
    }
}

impl Allowance {
    fn refill(&mut self, elapsed: Duration, rate: f64, burst: f64) {
        // What was spent at a higher rate would take too long to pay back at a lower one.
        let owed = self.spent.min(burst + 1.0);
        self.spent = (owed - rate * elapsed.as_secs_f64()).max(0.0);
        self.burst = burst;
    }

    fn has_room(&self) -> bool {
        self.spent < self.burst
    }
}
