//! The ledger's ballots, counted as the app has a place for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::{Action, Histogram, Kind, SourceKey, Summary, Value};

use crate::app::App;
use crate::show::{Ballot, Ledger};

impl Ballot {
    /// Whether the app still has the ballot's group, action and value.
    pub fn fits(&self, app: &App) -> bool {
        self.read(app).is_some()
    }

    /// The ballot's group, action and value in `app`. A withdrawal has no value.
    fn read<'a>(&self, app: &'a App) -> Option<(u8, &'a Action, Option<Value>)> {
        let action = app.find(&self.group, &self.action).filter(|action| action.kind() == Kind::Ballot)?;
        Some((app.group_named(&self.group)?, action, action.read(&self.value).ok()?))
    }
}

/// One tally for each name, so that a source's ballot counts in one group only.
#[derive(Default)]
pub(crate) struct Tallies(BTreeMap<String, Tally>);

#[derive(Default)]
struct Tally {
    votes: BTreeMap<SourceKey, Vote>,
    /// Each group's summary, until a vote in it is replaced.
    summaries: BTreeMap<u8, Arc<Summary>>,
    /// Each group's histogram, until any vote is cast.
    histograms: BTreeMap<u8, Option<Histogram>>,
}

#[derive(Clone, Copy)]
struct Vote {
    group: u8,
    value: Value,
}

impl Tallies {
    pub fn new(app: &App, ledger: &Ledger) -> Self {
        let mut tallies = Self::default();
        for name in app.ballots() {
            if tallies.0.insert(name.into(), Tally::default()).is_none() {
                ledger.ballots_of(name).for_each(|ballot| tallies.count(app, ballot));
            }
        }
        tallies
    }

    /// Counts `ballot` in place of its source's last.
    pub fn count(&mut self, app: &App, ballot: &Ballot) {
        let Some(Tally { votes, summaries, histograms }) = self.0.get_mut(&*ballot.action) else { return };
        histograms.clear();
        if let Some(old) = votes.remove(&ballot.source) {
            summaries.remove(&old.group);
        }
        if let Some((group, action, Some(value))) = ballot.read(app) {
            votes.insert(ballot.source, Vote { group, value });
            summaries.entry(group).and_modify(|summary| Arc::make_mut(summary).add(action, value));
        }
    }

    pub fn clear(&mut self, action: &str) {
        self.0.entry(action.into()).and_modify(|tally| *tally = Tally::default());
    }

    /// How many votes count for `action`, in all groups.
    pub fn votes(&self, action: &str) -> usize {
        self.0.get(action).map_or(0, |tally| tally.votes.len())
    }

    /// The votes of `source` that count: each one's group, the name of its action, and its value.
    pub fn of(&self, source: SourceKey) -> impl Iterator<Item = (u8, &str, Value)> {
        let own = self.0.iter().filter_map(move |(name, tally)| Some((name, tally.votes.get(&source)?)));
        own.map(|(name, vote)| (vote.group, name.as_str(), vote.value))
    }

    /// The votes of one group, if they are numbers on one axis.
    pub fn numbers(&self, action: &Action, group: u8) -> Vec<f64> {
        let votes = self.0.get(action.name()).into_iter().flat_map(|tally| tally.votes.values());
        votes.filter(|vote| vote.group == group).filter_map(|vote| action.write(vote.value).as_f64()).collect()
    }

    pub fn histogram(&mut self, action: &Action, group: u8) -> Option<Histogram> {
        if let Some(known) = self.0.get(action.name())?.histograms.get(&group) {
            return known.clone();
        }
        let histogram = action.spec().range.and_then(|range| Histogram::of(self.numbers(action, group), range));
        self.0.get_mut(action.name())?.histograms.entry(group).or_insert(histogram).clone()
    }

    pub fn summary(&mut self, action: &Action, group: u8) -> &Arc<Summary> {
        let Tally { votes, summaries, .. } = self.0.entry(action.name().into()).or_default();
        summaries.entry(group).or_insert_with(|| {
            let mut summary = Summary::default();
            votes.values().filter(|vote| vote.group == group).for_each(|vote| summary.add(action, vote.value));
            summary.into()
        })
    }
}
