//! Scores and ranks. A right answer is one point. Speed only breaks ties, since the Wi-Fi is not fair.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use sage_aggregation::{Action, Datum, SourceKey};

use super::ballot_box::{BallotBox, Entry};
use crate::app::{App, Scene};

/// The scores over some questions. Adding or removing a question costs its own ballots, and no others.
#[derive(Clone, Debug, Default)]
pub(super) struct Scoreboard {
    /// Each question that counts, and when its first answer was given.
    questions: BTreeMap<String, u64>,
    players: BTreeMap<SourceKey, Points>,
    /// Every player, best first. It is sorted when it is first read after a change.
    ranking: OnceLock<Vec<(Merit, SourceKey)>>,
    /// Rises with each change.
    pub version: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Points {
    answered: u32,
    score: u32,
    /// How long after each question's first answer the right ones were given, in all.
    delay_ms: u64,
}

/// The lower, the better.
type Merit = (Reverse<u32>, u64);

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub source: SourceKey,
    pub score: u32,
    /// From 1. Players of equal merit share a rank.
    pub rank: u32,
}

/// A ballot that has a correct answer.
#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    scene: &'a Scene,
    action: &'a Action,
}

impl<'a> Question<'a> {
    pub fn named(app: &'a App, name: &str) -> Option<Self> {
        let scene = app.question(name).filter(|scene| scene.correct.is_some())?;
        Some(Self { scene, action: app.ballot(name)? })
    }

    pub fn is_right(self, answer: &Datum) -> bool {
        self.scene.is_right(self.action, answer)
    }

    pub fn is_judged_as(self, other: Self) -> bool {
        self.action == other.action && self.scene.correct == other.scene.correct
    }
}

impl Points {
    fn merit(self) -> Merit {
        (Reverse(self.score), self.delay_ms)
    }
}

impl Scoreboard {
    pub fn questions(&self) -> impl Iterator<Item = &str> {
        self.questions.keys().map(String::as_str)
    }

    pub fn counts(&self, question: &str) -> bool {
        self.questions.contains_key(question)
    }

    pub fn add_question(&mut self, question: Question<'_>, ballots: &BallotBox) {
        self.add_question_for(question, ballots, |_| true);
    }

    /// Adds a question for only the sources that `counts` is true of. It cannot be removed again.
    pub fn add_question_for(
        &mut self,
        question: Question<'_>,
        ballots: &BallotBox,
        counts: impl Fn(SourceKey) -> bool,
    ) {
        let first = ballots.cast().map(|(_, entry)| entry.at).min().unwrap_or(u64::MAX);
        self.questions.insert(question.scene.name.clone(), first);
        for (source, entry) in ballots.cast().filter(|&(source, _)| counts(source)) {
            self.add(question, first, source, entry);
        }
    }

    /// `question` and `ballots` are as the scoreboard has counted them.
    pub fn remove_question(&mut self, question: Question<'_>, ballots: &BallotBox) {
        if let Some(first) = self.questions.remove(&question.scene.name) {
            ballots.cast().for_each(|(source, entry)| self.remove(question, first, source, entry));
        }
    }

    /// The ballot of `source` in `ballots` has replaced `old`.
    pub fn on_ballot(&mut self, question: Question<'_>, ballots: &BallotBox, source: SourceKey, old: Option<&Entry>) {
        let Some(&first) = self.questions.get(&question.scene.name) else { return };
        let is_cast = |entry: &&Entry| !entry.answer.value.is_null();
        let old = old.filter(is_cast);
        let new = ballots.get(source).filter(is_cast);
        if old.map(|old| (old.at, &old.answer.value)) == new.map(|new| (new.at, &new.answer.value)) {
            return;
        }
        if let Some(old) = old {
            self.remove(question, first, source, old);
        }
        if let Some(new) = new {
            self.add(question, first, source, new);
        }
        // Every delay is measured from the first answer.
        let is_earlier = new.is_some_and(|new| new.at < first);
        let has_lost_first = old.is_some_and(|old| old.at == first) && new.is_none_or(|new| new.at != first);
        if is_earlier || has_lost_first {
            self.remove_question(question, ballots);
            self.add_question(question, ballots);
        }
    }

    pub fn players(&self) -> usize {
        self.players.len()
    }

    pub fn place(&self, source: SourceKey) -> Option<Place> {
        let points = self.players.get(&source)?;
        let better = self.ranking().partition_point(|&(merit, _)| merit < points.merit());
        Some(Place { source, score: points.score, rank: better as u32 + 1 })
    }

    /// Every player, best first.
    pub fn ranked(&self) -> impl Iterator<Item = Place> {
        self.ranking().iter().filter_map(|&(_, source)| self.place(source))
    }

    fn ranking(&self) -> &[(Merit, SourceKey)] {
        self.ranking.get_or_init(|| {
            let mut ranking = Vec::from_iter(self.players.iter().map(|(&source, points)| (points.merit(), source)));
            ranking.sort_unstable();
            ranking
        })
    }

    /// Delays wrap, so that [`Scoreboard::remove`] takes back exactly what this adds, whatever times a journal has.
    fn add(&mut self, question: Question<'_>, first: u64, source: SourceKey, entry: &Entry) {
        let points = self.points_mut(source);
        points.answered += 1;
        if question.is_right(&entry.answer.value) {
            points.score += 1;
            points.delay_ms = points.delay_ms.wrapping_add(entry.at.saturating_sub(first));
        }
    }

    fn remove(&mut self, question: Question<'_>, first: u64, source: SourceKey, entry: &Entry) {
        let points = self.points_mut(source);
        points.answered -= 1;
        if question.is_right(&entry.answer.value) {
            points.score -= 1;
            points.delay_ms = points.delay_ms.wrapping_sub(entry.at.saturating_sub(first));
        }
        if points.answered == 0 {
            self.players.remove(&source);
        }
    }

    fn points_mut(&mut self, source: SourceKey) -> &mut Points {
        self.ranking.take();
        self.version += 1;
        self.players.entry(source).or_default()
    }
}
