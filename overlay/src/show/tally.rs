//! The count of one action's ballots, kept up ballot by ballot.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use sage_aggregation::{Action, Datum, Histogram, Kind, Summary, Value};

use crate::app::{ActionId, App};

/// A group, a value and a version. All the ballots that have the same three share one answer.
#[derive(Debug)]
pub(super) struct Answer {
    pub group: String,
    /// Null for a withdrawal.
    pub value: Datum,
    /// As in a [`super::Ballot`].
    pub version: u32,
}

/// What an answer is in one version of the app.
#[derive(Clone, Copy, Debug)]
pub(super) struct Vote {
    pub id: ActionId,
    pub value: Value,
    /// Whether the value has all of the answer's picks.
    pub is_whole: bool,
}

#[derive(Clone, Copy, Debug)]
struct Count {
    ballots: u32,
    /// None for a withdrawal, and for an answer that the app has no place for.
    vote: Option<Vote>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    answers: BTreeMap<Arc<Answer>, Count>,
    /// The ballots that count, in all and by their version.
    pub votes: usize,
    votes_by_version: BTreeMap<u32, usize>,
    /// The ballots that the app has no place for.
    uncounted: usize,
    /// How many ballots have each choice that is gone; and under none, how many fit in no other way.
    pub stranded: BTreeMap<Option<String>, usize>,
    /// By the index of the group.
    results: BTreeMap<u8, GroupResult>,
}

/// Each part is worked out from the answers when it is first read. Only the current scene's are ever read.
#[derive(Clone, Debug, Default)]
struct GroupResult {
    summary: OnceLock<Arc<Summary>>,
    histogram: OnceLock<Option<Histogram>>,
}

impl Answer {
    /// What the answer counts as for the ballot with this name. Where some of its picks are gone, the others count.
    pub fn vote(&self, app: &App, name: &str) -> Option<Vote> {
        let id = app.id_of(&self.group, name)?;
        let action = app.action(id, Kind::Ballot)?;
        if let Ok(value) = action.read(&self.value) {
            return Some(Vote { id, value: value?, is_whole: true });
        }
        let picks = self.value.choices().iter().filter(|pick| has_choice(action, pick)).cloned().collect();
        Some(Vote { id, value: action.read(&Datum::Choices(picks)).ok()??, is_whole: false })
    }

    /// The answer's choices that are gone, if the action still has choices for the answer's group.
    pub fn lost_choices(&self, app: &App, name: &str) -> Vec<String> {
        let Some(action) = app.find(&self.group, name).filter(|action| action.spec().choices.is_some()) else {
            return Vec::new();
        };
        self.value.choices().iter().filter(|choice| !has_choice(action, choice)).cloned().collect()
    }

    /// Where an answer that does not count whole is in [`Tally::stranded`].
    fn stranded_under(&self, app: &App, name: &str) -> Vec<Option<String>> {
        let lost = self.lost_choices(app, name);
        if lost.is_empty() { vec![None] } else { lost.into_iter().map(Some).collect() }
    }

    fn numbers(&self) -> impl Iterator<Item = u64> {
        let axes = if let Datum::List(axes) = &self.value { &axes[..] } else { &[] };
        self.value.as_f64().into_iter().chain(axes.iter().copied()).map(f64::to_bits)
    }

    fn kind(&self) -> u8 {
        match self.value {
            Datum::Null => 0,
            Datum::Flag(_) => 1,
            Datum::List(_) | Datum::Choices(_) => 2,
            _ => 3,
        }
    }
}

/// The order has no meaning, beyond telling answers apart.
impl Ord for Answer {
    fn cmp(&self, other: &Self) -> Ordering {
        let texts = (self.value.choices(), &self.group).cmp(&(other.value.choices(), &other.group));
        let values = texts.then_with(|| self.numbers().cmp(other.numbers())).then(self.kind().cmp(&other.kind()));
        values.then(self.version.cmp(&other.version))
    }
}

impl PartialOrd for Answer {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Answer {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Answer {}

impl Vote {
    pub fn action(self, app: &App) -> &Action {
        app.action(self.id, Kind::Ballot).expect("an edit counts every answer again")
    }
}

impl Tally {
    /// Counts one more ballot of the action with this `name`, and returns the answer for it to share.
    pub fn add(&mut self, app: &App, name: &str, answer: Answer) -> Arc<Answer> {
        let shared = self.answers.get_key_value(&answer).map_or_else(|| Arc::new(answer), |(known, _)| known.clone());
        self.add_many(app, name, &shared, 1);
        shared
    }

    /// Takes back a ballot that has been added.
    pub fn remove(&mut self, app: &App, name: &str, answer: &Answer) {
        let Some(count) = self.answers.get_mut(answer) else { return };
        count.ballots -= 1;
        let Count { ballots, vote } = *count;
        if ballots == 0 {
            self.answers.remove(answer);
        }
        if let Some(vote) = vote {
            self.votes -= 1;
            self.votes_by_version.entry(answer.version).and_modify(|votes| *votes -= 1);
            let result = self.results.entry(vote.id.group).or_default();
            result.histogram.take();
            let summary = result.summary.get_mut().map(Arc::make_mut);
            if !summary.is_some_and(|summary| summary.remove(vote.action(app), vote.value)) {
                result.summary.take();
            }
        }
        if !answer.value.is_null() && vote.is_none_or(|vote| !vote.is_whole) {
            self.uncounted -= usize::from(vote.is_none());
            for choice in answer.stranded_under(app, name) {
                self.stranded.entry(choice).and_modify(|ballots| *ballots -= 1);
            }
            self.stranded.retain(|_, ballots| *ballots > 0);
        }
    }

    /// The same ballots, as another version of the app counts them.
    pub fn recounted(&self, app: &App, name: &str) -> Self {
        let mut tally = Self::default();
        for (answer, count) in &self.answers {
            tally.add_many(app, name, answer, count.ballots);
        }
        tally
    }

    pub fn vote(&self, answer: &Answer) -> Option<Vote> {
        self.answers.get(answer)?.vote
    }

    /// The ballots that are not withdrawn, whether they count or not.
    pub fn cast(&self) -> usize {
        self.votes + self.uncounted
    }

    /// The ballots that count and have one of these versions.
    pub fn votes_in(&self, versions: &[u32]) -> usize {
        versions.iter().filter_map(|version| self.votes_by_version.get(version)).sum()
    }

    /// Whether any ballot that is not withdrawn has this version.
    pub fn has_cast(&self, version: u32) -> bool {
        self.answers.keys().any(|answer| answer.version == version && !answer.value.is_null())
    }

    /// Whether any ballot has this version. A withdrawal may be the operator's, and be undone.
    pub fn has_version(&self, version: u32) -> bool {
        self.answers.keys().any(|answer| answer.version == version)
    }

    pub fn summary(&self, action: &Action, group: u8) -> Option<&Arc<Summary>> {
        Some(self.results.get(&group)?.summary.get_or_init(|| {
            let mut summary = Summary::default();
            for (value, ballots) in self.votes_of(group) {
                (0..ballots).for_each(|_| summary.add(action, value));
            }
            Arc::new(summary)
        }))
    }

    pub fn histogram(&self, action: &Action, group: u8) -> Option<Histogram> {
        let make = || Histogram::of(&self.numbers(action, group), action.spec().range?);
        self.results.get(&group)?.histogram.get_or_init(make).clone()
    }

    /// Each number that a group has answered with how many gave it, in rising order.
    pub fn numbers(&self, action: &Action, group: u8) -> Vec<(f64, u32)> {
        let number = |(value, ballots)| Some((action.write_as_given(value).as_f64()?, ballots));
        let mut numbers = Vec::from_iter(self.votes_of(group).filter_map(number));
        numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Ballots for two wordings may have the same number.
        let same_numbers = numbers.chunk_by(|a, b| a.0 == b.0);
        same_numbers.map(|same| (same[0].0, same.iter().map(|&(_, ballots)| ballots).sum())).collect()
    }

    fn votes_of(&self, group: u8) -> impl Iterator<Item = (Value, u32)> {
        let votes = self.answers.values().filter_map(|count| Some((count.vote?, count.ballots)));
        votes.filter(move |(vote, _)| vote.id.group == group).map(|(vote, ballots)| (vote.value, ballots))
    }

    fn add_many(&mut self, app: &App, name: &str, answer: &Arc<Answer>, ballots: u32) {
        let count =
            self.answers.entry(answer.clone()).or_insert_with(|| Count { ballots: 0, vote: answer.vote(app, name) });
        count.ballots += ballots;
        if let Some(vote) = count.vote {
            self.votes += ballots as usize;
            *self.votes_by_version.entry(answer.version).or_default() += ballots as usize;
            let result = self.results.entry(vote.id.group).or_default();
            result.histogram.take();
            if let Some(summary) = result.summary.get_mut().map(Arc::make_mut) {
                (0..ballots).for_each(|_| summary.add(vote.action(app), vote.value));
            }
        }
        if !answer.value.is_null() && count.vote.is_none_or(|vote| !vote.is_whole) {
            self.uncounted += if count.vote.is_none() { ballots as usize } else { 0 };
            for choice in answer.stranded_under(app, name) {
                *self.stranded.entry(choice).or_default() += ballots as usize;
            }
        }
    }
}

fn has_choice(action: &Action, choice: &str) -> bool {
    action.read(&choice.into()).is_ok()
}
