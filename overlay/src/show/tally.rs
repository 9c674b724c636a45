//! The count of one action's ballots, kept up ballot by ballot.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use sage_aggregation::{Action, Datum, Histogram, Kind, Summary, Value};

use crate::app::{ActionId, App};

/// A group and a value. All the ballots that have both share one answer.
#[derive(Debug)]
pub(super) struct Answer {
    pub group: String,
    /// Null for a withdrawal.
    pub value: Datum,
}

/// What an answer is in one version of the app.
#[derive(Clone, Copy, Debug)]
pub(super) struct Vote {
    pub id: ActionId,
    pub value: Value,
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
    /// The ballots that count.
    pub votes: usize,
    /// The ballots that the app has no place for: by their choice if only that is gone, and the others under none.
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
    /// What the answer counts as for the ballot with this name.
    pub fn vote(&self, app: &App, action: &str) -> Option<Vote> {
        let id = app.id_of(&self.group, action)?;
        Some(Vote { id, value: app.action(id, Kind::Ballot)?.read(&self.value).ok()?? })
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
        texts.then_with(|| self.numbers().cmp(other.numbers())).then(self.kind().cmp(&other.kind()))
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
            let result = self.results.entry(vote.id.group).or_default();
            result.histogram.take();
            let summary = result.summary.get_mut().map(Arc::make_mut);
            if !summary.is_some_and(|summary| summary.remove(vote.action(app), vote.value)) {
                result.summary.take();
            }
        } else if !answer.value.is_null() {
            let choice = lost_choice(app, name, answer);
            self.stranded.entry(choice).and_modify(|ballots| *ballots -= 1);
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
        self.votes + self.stranded.values().sum::<usize>()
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
        let number = |(value, ballots)| Some((action.write(value).as_f64()?, ballots));
        let mut numbers = Vec::from_iter(self.votes_of(group).filter_map(number));
        numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
        // A range that an edit has narrowed makes one number of several answers.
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
            let result = self.results.entry(vote.id.group).or_default();
            result.histogram.take();
            if let Some(summary) = result.summary.get_mut().map(Arc::make_mut) {
                (0..ballots).for_each(|_| summary.add(vote.action(app), vote.value));
            }
        } else if !answer.value.is_null() {
            *self.stranded.entry(lost_choice(app, name, answer)).or_default() += ballots as usize;
        }
    }
}

/// The choice of an answer that does not count, if the action still has choices for the answer's group.
fn lost_choice(app: &App, name: &str, answer: &Answer) -> Option<String> {
    app.find(&answer.group, name)?.spec().choices.as_ref()?;
    answer.value.as_str().map(Into::into)
}
