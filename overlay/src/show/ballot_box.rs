//! The last ballot of each source on one action, and the wordings that those ballots were cast for.

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::{Datum, SourceKey, Stamp};

use super::tally::{Answer, Tally};
use super::{Ballot, Record, Stage, Wording};
use crate::app::App;

/// A clone shares its contents, and they are copied only if a ballot comes while the clone lasts.
#[derive(Clone, Debug, Default)]
pub(super) struct BallotBox {
    entries: Arc<BTreeMap<SourceKey, Entry>>,
    tally: Arc<Tally>,
    /// What the ballots of each version are read against, once the app has another version.
    pub wordings: BTreeMap<u32, Wording>,
    /// No ballot has been cast or repeated later than this.
    pub latest: u64,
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
            version: self.answer.version,
        }
    }
}

impl BallotBox {
    /// Puts in a ballot of the action with this `name`, and returns the one that it replaces.
    pub fn insert(&mut self, app: &App, name: &str, ballot: Ballot) -> Option<Entry> {
        let acted = ballot.acted();
        let tally = Arc::make_mut(&mut self.tally);
        let answer = tally.add(app, name, Answer { group: ballot.group, value: ballot.value, version: ballot.version });
        let entry = Entry { answer, stamp: ballot.stamp, at: ballot.at, acted };
        self.latest = self.latest.max(entry.at).max(acted);
        let replaced = Arc::make_mut(&mut self.entries).insert(ballot.source, entry)?;
        tally.remove(app, name, &replaced.answer);
        Some(replaced)
    }

    /// Puts in all the ballots of a `later` box.
    pub fn overlay(&mut self, app: &App, name: &str, later: Self) {
        for (&source, entry) in later.entries.iter() {
            self.insert(app, name, entry.to_ballot(name, source, 0));
        }
        self.wordings.extend(later.wordings);
    }

    /// Counts the ballots as `app` does, which an edit at `time` has made of the one on the `stage`.
    pub fn follow_edit(&mut self, stage: &Stage, app: &App, name: &str, time: u64) {
        if stage.versions.get(name).copied() != app.version_of(name) {
            self.keep_wording(stage, name, time);
        }
        self.recount(app, name);
    }

    /// Remembers the action as the `stage` has it: for its own version, and for each earlier one that has come to mean
    /// the same, by a move, a reveal or the operator's word. Versions that have no ballots are forgotten.
    pub fn keep_wording(&mut self, stage: &Stage, name: &str, until: u64) {
        if let Some((version, app)) = stage.versions.get(name).copied().zip(stage.app.only(name)) {
            let wording = Wording { app: Arc::new(app), until };
            // Votes that the operator has withdrawn have not come to mean anything, and may be brought back.
            for (_, earlier) in self.wordings.iter_mut().filter(|&(&version, _)| self.tally.has_cast(version)) {
                let is_reworded = stage.app.rewords(&earlier.app, name);
                let is_kept =
                    if is_reworded { stage.keeps_reworded_votes(name) } else { self.tally.stranded.is_empty() };
                if is_kept || stage.is_disclosed(name) {
                    *earlier = wording.clone();
                }
            }
            self.wordings.entry(Ballot::UNKNOWN_VERSION).or_insert(wording.clone());
            self.wordings.insert(version, wording);
        }
        self.wordings.retain(|&version, _| self.tally.has_version(version));
    }

    /// The wordings of all versions but the one that `app` has.
    pub fn earlier_wordings(&self, app: &App, name: &str) -> impl Iterator<Item = (u32, &Wording)> {
        let current = if self.wordings.is_empty() { None } else { app.version_of(name) };
        let all = self.wordings.iter().map(|(&version, wording)| (version, wording));
        all.filter(move |&(version, _)| Some(version) != current)
    }

    pub fn recount(&mut self, app: &App, name: &str) {
        self.tally = Arc::new(self.tally.recounted(app, name));
    }

    /// The versions of the action that `app` words otherwise.
    pub fn reworded_versions(&self, app: &App, name: &str) -> Vec<u32> {
        let reworded = self.earlier_wordings(app, name).filter(|(_, wording)| app.rewords(&wording.app, name));
        reworded.map(|(version, _)| version).collect()
    }

    /// The ballots up to `time`, and the later ones if there are any.
    pub fn split_at(self, app: &App, name: &str, time: u64) -> (Self, Option<Self>) {
        if self.latest <= time {
            return (self, None);
        }
        let is_later = |entry: &Entry| entry.at.max(entry.acted) > time;
        (self.filtered(app, name, |entry| !is_later(entry)), Some(self.filtered(app, name, is_later)))
    }

    /// Some of the ballots, as `app` counts them.
    pub fn filtered(&self, app: &App, name: &str, is_kept: impl Fn(&Entry) -> bool) -> Self {
        let mut kept = Self { wordings: self.wordings.clone(), ..Self::default() };
        for (&source, entry) in self.entries.iter().filter(|(_, entry)| is_kept(entry)) {
            kept.insert(app, name, entry.to_ballot(name, source, 0));
        }
        kept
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

    /// The ballots that the app has no place for, or no place for one of whose picks.
    pub fn stranded(&self) -> impl Iterator<Item = (SourceKey, &Entry)> {
        self.cast().filter(|(_, entry)| self.tally.vote(&entry.answer).is_none_or(|vote| !vote.is_whole))
    }

    /// Everybody who has a ballot, or has withdrawn one.
    pub fn sources(&self) -> impl Iterator<Item = SourceKey> {
        self.entries.keys().copied()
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

    pub fn wording_records(&self, name: &str) -> impl Iterator<Item = Record> {
        let record = |(&version, wording): (&u32, &Wording)| Record::Wording {
            ballot: name.into(),
            version,
            wording: wording.clone(),
        };
        self.wordings.iter().map(record)
    }

    pub fn into_ballots(self, name: Arc<str>, round: u64) -> impl Iterator<Item = Ballot> {
        let entries = Arc::unwrap_or_clone(self.entries).into_iter();
        entries.map(move |(source, entry)| entry.to_ballot(&name, source, round))
    }
}
