//! What the manual says of the orders that remove something, and of undoing them.

use std::collections::{BTreeMap, BTreeSet};

use sage_overlay::Order;
use serde_json::Value as Json;

use super::file::{PRESS, Question, SPARE_CHOICE, WELCOME};
use super::reference::{Answer, Ballot, Model, Name, accepted};

#[derive(Clone)]
pub struct Removal {
    pub order: Order,
    pub step: usize,
    /// Whether the operator has started afresh.
    pub is_afresh: bool,
    removed: Removed,
}

#[derive(Clone)]
pub enum Removed {
    Votes(Votes),
    Nickname(usize, Name),
    Session(Box<Model>),
}

#[derive(Clone, Default)]
pub struct Votes {
    /// None stands for all.
    action: Option<Name>,
    ballots: BTreeMap<(Name, usize), Ballot>,
    /// The questions that the order has opened, and those that it has hidden.
    closed: BTreeSet<Name>,
    revealed: Vec<Question>,
    is_set_aside: bool,
}

fn count(ballots: &BTreeMap<(Name, usize), Ballot>) -> usize {
    ballots.values().filter(|ballot| !ballot.value.is_null()).count()
}

impl Model {
    pub fn votes(&self) -> usize {
        count(&self.ballots)
    }

    pub fn record(&mut self, order: Order, subject: Name, removed: Removed) {
        self.history.push(Removal {
            order,
            step: self.step,
            is_afresh: order == Order::Afresh && subject == "order",
            removed,
        });
        self.news.insert(subject, Some(self.step));
    }

    pub fn reset(&mut self, action: Option<Name>) -> Answer {
        let is_meant = |name: &str| action.is_none_or(|action| action == name);
        let questions = Vec::from_iter(self.file.questions().filter(|question| is_meant(question.name)).cloned());
        accepted(!questions.is_empty() || is_meant(PRESS))?;
        if is_meant(PRESS) {
            self.totals.clear();
        }
        for question in &questions {
            self.settle_wording(question.name);
        }
        let ballots = self.ballots.extract_if(.., |(name, _), _| is_meant(name)).collect();
        let mut votes = Votes { action, ballots, ..Votes::default() };
        for question in questions.iter().filter(|question| question.is_timed || question.correct.is_some()) {
            self.reopen(question, &mut votes);
        }
        let cleared = count(&votes.ballots);
        if cleared > 0 {
            self.record(Order::Reset, "order", Removed::Votes(votes));
        }
        Some(cleared)
    }

    /// The votes from before a rewording are withdrawn, and the others stay.
    pub fn reset_reworded(&mut self, name: Name) -> Answer {
        let question = self.file.question(name)?.clone();
        let mut votes = self.change_votes(name, &Json::Null, |ballot| ballot.asked.wording != question.wording);
        let cleared = votes.ballots.len();
        accepted(cleared > 0)?;
        if question.is_timed || question.correct.is_some() {
            self.reopen(&question, &mut votes);
        }
        self.record(Order::Reset, "order", Removed::Votes(votes));
        Some(cleared)
    }

    /// A question has just been reworded while no host ran.
    pub fn set_votes_aside(&mut self, name: Name) {
        let question = self.file.question(name).unwrap().clone();
        let wordings = Vec::from_iter(self.answers(name).map(|(_, ballot)| ballot.asked.wording));
        if wordings.is_empty() || wordings.contains(&question.wording) {
            return;
        }
        self.archive_session();
        self.settle_wording(name);
        let ballots = self.ballots.extract_if(.., |(action, _), _| *action == name).collect();
        let mut votes = Votes { action: Some(name), ballots, is_set_aside: true, ..Votes::default() };
        self.reopen(&question, &mut votes);
        self.record(Order::Reset, "set-aside", Removed::Votes(votes));
    }

    /// Moves the votes for the spare choice, if an edit has removed it.
    pub fn move_votes(&mut self, name: Name, to: &Json) -> Answer {
        let question = self.file.question(name)?;
        accepted(question.admits(to) && !question.choices.contains(&SPARE_CHOICE))?;
        let votes = self.change_votes(name, to, |ballot| ballot.value == SPARE_CHOICE);
        let moved = votes.ballots.len();
        if moved > 0 {
            self.record(Order::Move, "order", Removed::Votes(votes));
        }
        Some(moved)
    }

    pub fn start_afresh(&mut self, subject: Name) -> usize {
        let ended = self.end_session();
        let cleared = ended.votes();
        self.record(Order::Afresh, subject, Removed::Session(Box::new(ended.without_older_sessions())));
        cleared
    }

    pub fn end_idle_session(&mut self) {
        if self.is_used() {
            self.start_afresh("idle");
        }
        self.news.remove("order");
    }

    /// The answer is the sum of the votes that go and those that come back.
    pub fn resume(&mut self) -> Answer {
        let last = self.last_session()?.clone();
        let mut ended = self.end_session();
        self.lock = ended.lock.or(Some(false));
        ended.history.retain(|removal| !matches!(removal.removed, Removed::Session(_)));
        let votes = ended.votes() + last.votes();
        self.record(Order::Resume, "order", Removed::Session(Box::new(ended)));
        self.restore_session(last);
        Some(votes)
    }

    /// Undoes the order at this `place` in the desk's list, or the first there.
    pub fn undo(&mut self, place: Option<u64>) -> Answer {
        let index = self.history.len().checked_sub(1 + place.unwrap_or(0) as usize)?;
        if let Removed::Votes(votes) = &self.history[index].removed {
            let overlaps = |later: &Votes| votes.action.zip(later.action).is_none_or(|(own, other)| own == other);
            let mut later = self.history[index + 1..].iter();
            accepted(!later.any(|later| matches!(&later.removed, Removed::Votes(later) if overlaps(later))))?;
        }
        if self.history[index].order == Order::Resume {
            return self.resume();
        }
        let Removal { step, removed, .. } = self.history.remove(index);
        let restored = match removed {
            Removed::Votes(votes) => self.restore_votes(votes, step),
            Removed::Nickname(person, nickname) => {
                self.nicknames.insert(person, Some(nickname));
                self.naming_order.push(person);
                0
            }
            Removed::Session(last) => {
                self.archive_session();
                self.restore_session(*last)
            }
        };
        self.news.insert("order", None);
        Some(restored)
    }

    pub fn last_session(&self) -> Option<&Model> {
        let last = self.ended_session()?;
        Some(last.last_session().filter(|_| last.votes() == 0).unwrap_or(last))
    }

    pub fn clear_session(&mut self) {
        *self = Self {
            file: self.file.clone(),
            now_ms: self.now_ms,
            step: self.step,
            groups: self.groups.clone(),
            hidden: self.file.questions().filter(|own| own.correct.is_some()).map(|own| own.name).collect(),
            is_featured: self.is_featured,
            archives: self.archives.clone(),
            ..Self::default()
        };
        self.begin(WELCOME);
    }

    fn end_session(&mut self) -> Model {
        self.archive_session();
        let ended = self.clone();
        self.clear_session();
        ended
    }

    fn archive_session(&mut self) {
        if self.votes() > 0 {
            self.archives.push(self.archive());
        }
    }

    fn ended_session(&self) -> Option<&Model> {
        self.history
            .iter()
            .rev()
            .find_map(|own| if let Removed::Session(last) = &own.removed { Some(&**last) } else { None })
    }

    /// Only the last session with votes is kept, and one in which nothing happened is passed over.
    fn without_older_sessions(mut self) -> Model {
        if let Some(last) = self.ended_session().filter(|_| !self.is_used()) {
            return last.clone();
        }
        let mut last = self.last_session().filter(|last| self.votes() == 0 && last.votes() > 0).cloned();
        if let Some(index) = self.history.iter().rposition(|own| matches!(own.removed, Removed::Session(_))) {
            match last.take() {
                Some(last) => self.history[index].removed = Removed::Session(Box::new(last)),
                None => _ = self.history.remove(index),
            }
        }
        self
    }

    fn is_used(&self) -> bool {
        let has_switches = self.lock == Some(true) || !self.closed.is_empty() || !self.held.is_empty();
        let can_undo = self.history.iter().any(|own| !matches!(own.removed, Removed::Session(_)));
        self.votes() > 0 || !self.nicknames.is_empty() || has_switches || can_undo || self.scene != WELCOME
    }

    fn restore_session(&mut self, mut last: Model) -> usize {
        for question in last.file.clone().questions() {
            if self.file.question(question.name).is_none_or(|now| !now.is_version_of(question)) {
                last.settle_wording(question.name);
            }
        }
        let scenes = self.file.scenes();
        let place = last.file.scenes().iter().position(|&scene| scene == last.scene).unwrap();
        self.begin(if scenes.contains(&last.scene) { last.scene } else { scenes[place.min(scenes.len() - 1)] });
        self.totals.clear();
        self.lock = self.lock.or(last.lock.filter(|&is_locked| is_locked));
        self.closed = last.closed;
        self.hidden = last.hidden;
        self.held = last.held;
        self.kept = last.kept;
        self.dismissed = last.dismissed;
        for question in self.file.questions() {
            if question.correct.is_some() && last.file.question(question.name) != Some(question) {
                self.hidden.insert(question.name);
            }
            let is_possible = |value: &Json| *value != SPARE_CHOICE || question.choices.contains(&SPARE_CHOICE);
            self.held.retain(|(_, action), held| *action != question.name || is_possible(&held.value));
        }
        self.history.extend(last.history);
        self.history.sort_by_key(|removal| removal.step);
        self.naming_order = [last.naming_order, self.naming_order.clone()].concat();
        self.nicknames = last.nicknames.into_iter().chain(self.nicknames.clone()).collect();
        self.restore_ballots(last.ballots, 0)
    }

    fn restore_votes(&mut self, votes: Votes, step: usize) -> usize {
        self.closed.extend(votes.closed);
        for question in votes.revealed.iter().filter(|&old| self.file.question(old.name) == Some(old)) {
            self.hidden.remove(question.name);
        }
        if let Some(question) = votes.action.and_then(|name| self.file.question(name)).filter(|_| votes.is_set_aside) {
            self.kept.insert(question.name, question.wording);
        }
        self.restore_ballots(votes.ballots, step)
    }

    /// A ballot that was cast after `step` stands.
    fn restore_ballots(&mut self, ballots: BTreeMap<(Name, usize), Ballot>, step: usize) -> usize {
        let mut restored = 0;
        for (key, mut ballot) in ballots {
            let held = self.ballots.get(&key);
            if held.is_none_or(|held| held.step < step && held.step == ballot.step) {
                ballot.group = held.map_or(ballot.group, |held| held.group);
                let question = self.file.question(key.0).filter(|now| now.is_version_of(&ballot.seen));
                ballot.asked = question.unwrap_or(&ballot.asked).clone();
                restored += usize::from(!ballot.value.is_null());
                self.ballots.insert(key, ballot);
            }
        }
        restored
    }

    fn change_votes(&mut self, name: Name, value: &Json, is_meant: impl Fn(&Ballot) -> bool) -> Votes {
        let mut votes = Votes { action: Some(name), ..Votes::default() };
        for (&key, ballot) in &mut self.ballots {
            if key.0 == name && !ballot.value.is_null() && is_meant(ballot) {
                votes.ballots.insert(key, ballot.clone());
                ballot.value = value.clone();
            }
        }
        votes
    }

    fn reopen(&mut self, question: &Question, votes: &mut Votes) {
        votes.closed.extend(self.closed.get(question.name));
        votes.revealed.extend(self.is_revealed(question).then(|| question.clone()));
        self.switch(Order::Open, question.name);
        if question.name == self.scene {
            self.timer_start_ms = self.now_ms;
        }
    }
}
