//! The last ballot of each source on one action.

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::{Datum, SourceKey, Stamp};

use super::Ballot;
use super::tally::{Answer, Tally};
use crate::app::App;

/// A clone shares its contents, and they are copied only if a ballot comes while the clone lasts.
#[derive(Clone, Debug, Default)]
pub(super) struct BallotBox {
    entries: Arc<BTreeMap<SourceKey, Entry>>,
    tally: Arc<Tally>,
    /// No ballot has been cast or repeated later than this.
    latest: u64,
}

/// A [`Ballot`] without what it has in common with others. A large quiz has a million.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub answer: Arc<Answer>,
    pub stamp: Option<Stamp>,
    pub at: u64,
    acted: u64,
}

impl Entry {
    pub fn to_ballot(&self, action: &str, source: SourceKey, round: u64) -> Ballot {
        Ballot {
            action: action.into(),
            source,
            group: self.answer.group.clone(),
            value: self.answer.value.clone(),
            stamp: self.stamp,
            at: self.at,
            acted: Some(self.acted).filter(|&acted| acted != self.at),
            round,
        }
    }
}

impl BallotBox {
    /// Puts in a ballot of the action with this `name`, and returns the one that it replaces.
    pub fn insert(&mut self, app: &App, name: &str, ballot: Ballot) -> Option<Entry> {
        let acted = ballot.acted();
        let tally = Arc::make_mut(&mut self.tally);
        let answer = tally.add(app, name, Answer { group: ballot.group, value: ballot.value });
        let entry = Entry { answer, stamp: ballot.stamp, at: ballot.at, acted };
        self.latest = self.latest.max(entry.at).max(acted);
        let replaced = Arc::make_mut(&mut self.entries).insert(ballot.source, entry)?;
        tally.remove(app, name, &replaced.answer);
        Some(replaced)
    }

    /// Counts the ballots as a new version of the app does.
    pub fn recount(&mut self, app: &App, name: &str) {
        self.tally = Arc::new(self.tally.recounted(app, name));
    }

    /// A box with only the ballots from after `time`, if there are any.
    pub fn after(&self, app: &App, name: &str, time: u64) -> Option<Self> {
        if self.latest <= time {
            return None;
        }
        let mut later = Self::default();
        for (&source, entry) in self.entries.iter().filter(|(_, entry)| entry.at.max(entry.acted) > time) {
            later.insert(app, name, entry.to_ballot(name, source, 0));
        }
        Some(later)
    }

    pub fn get(&self, source: SourceKey) -> Option<&Entry> {
        self.entries.get(&source)
    }

    /// The source's ballot as the app counts it, if it counts.
    pub fn counted(&self, app: &App, source: SourceKey) -> Option<Datum> {
        let vote = self.tally.vote(&self.get(source)?.answer)?;
        Some(vote.action(app).write(vote.value))
    }

    /// The ballots that are not withdrawn.
    pub fn cast(&self) -> impl Iterator<Item = (SourceKey, &Entry)> {
        self.entries.iter().filter(|(_, entry)| !entry.answer.value.is_null()).map(|(&source, entry)| (source, entry))
    }

    /// The ballots that the app has no place for.
    pub fn stranded(&self) -> impl Iterator<Item = (SourceKey, &Entry)> {
        self.cast().filter(|(_, entry)| self.tally.vote(&entry.answer).is_none())
    }

    pub fn stamps(&self) -> impl Iterator<Item = (SourceKey, Stamp)> {
        self.entries.iter().filter_map(|(&source, entry)| Some((source, entry.stamp?)))
    }

    /// How many ballots there are, withdrawals included.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    pub fn into_ballots(self, name: Arc<str>, round: u64) -> impl Iterator<Item = Ballot> {
        let entries = Arc::unwrap_or_clone(self.entries).into_iter();
        entries.map(move |(source, entry)| entry.to_ballot(&name, source, round))
    }
}
