//! What the manual says that each command does. The model knows nothing of logs, hosts or links.

use std::collections::{BTreeMap, BTreeSet};

use sage_overlay::Order;
use serde_json::{Value as Json, json};

use super::file::{Edit, File, GROUPS, POLL, PRESS, Question, SPARE_CHOICE, TIMER_MS, WELCOME};
use super::steps::{Act, Instruction, Step};

pub type Name = &'static str;

/// How many ballots a command has cleared or moved, or none if it was refused.
pub type Answer = Option<usize>;

#[derive(Clone, Default)]
pub struct Model {
    pub file: File,
    pub now_ms: u64,
    pub scene: Name,
    timer_start_ms: u64,
    /// The group of each person who has been let in.
    pub groups: BTreeMap<usize, Name>,
    /// By action and person. A withdrawn ballot is null.
    pub ballots: BTreeMap<(Name, usize), Ballot>,
    /// None once the operator has removed it.
    pub nicknames: BTreeMap<usize, Option<Name>>,
    pub closed: BTreeSet<Name>,
    pub hidden: BTreeSet<Name>,
    /// By group and action.
    pub held: BTreeMap<(Name, Name), Held>,
    /// The text for each group.
    pub cues: BTreeMap<Name, String>,
    pub totals: BTreeMap<Name, u64>,
    pub is_locked: bool,
    pub is_featured: bool,
    pub armed: Option<bool>,
    pub archives: Vec<Json>,
    /// The presses that the last step adds to the frames.
    pub fired: u64,
    /// The notice about the last edit or the last start afresh.
    last_change: Option<Name>,
    /// The wording that each reworded question had when its votes were cast.
    reworded: BTreeMap<Name, u8>,
    dismissed: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Ballot {
    pub group: Name,
    pub value: Json,
    pub at_ms: u64,
}

/// A result that is frozen, with its tally, or overridden.
#[derive(Clone, Default)]
pub struct Held {
    pub value: Json,
    pub tally: Option<BTreeMap<Name, usize>>,
}

fn accepted(is_accepted: bool) -> Answer {
    is_accepted.then_some(0)
}

impl Model {
    pub fn new() -> Self {
        let mut model = Self::default();
        model.start_afresh();
        model.last_change = None;
        model
    }

    pub fn apply(&mut self, step: &Step) -> Answer {
        self.fired = 0;
        match step {
            Step::Phone(person, act) => return self.act(*person, act),
            Step::Order(given) => return self.obey(given),
            Step::Edit(edit) => self.edit(edit),
            Step::Wait { .. } => {}
        }
        Some(0)
    }

    pub fn set_time(&mut self, now_ms: u64) {
        self.now_ms = now_ms;
        if self.closing_time().is_some_and(|time| time <= now_ms) {
            self.closed.insert(self.scene);
        }
    }

    /// A host has started with no other running.
    pub fn on_cold_start(&mut self) {
        self.totals.clear();
        self.armed = None;
        self.last_change = None;
    }

    /// A timer that the last step has set going on a stopped host starts only when a host runs, at `start_ms`.
    pub fn postpone_new_timer(&mut self, start_ms: u64) {
        if self.timer_start_ms == self.now_ms {
            self.timer_start_ms = start_ms;
        }
    }

    pub fn closing_time(&self) -> Option<u64> {
        let is_running = self.file.question(self.scene)?.is_timed && !self.closed.contains(self.scene);
        is_running.then_some(self.timer_start_ms + TIMER_MS)
    }

    pub fn current_ballots(&self) -> Vec<Name> {
        self.file.questions().map(|question| question.name).filter(|&name| name == POLL || name == self.scene).collect()
    }

    /// The people who have answered a question, whether or not their answers still count.
    pub fn answers(&self, name: Name) -> impl Iterator<Item = (usize, &Ballot)> {
        let all = self.ballots.range((name, 0)..(name, usize::MAX));
        all.filter(|(_, ballot)| !ballot.value.is_null()).map(|(&(_, person), ballot)| (person, ballot))
    }

    pub fn counted(&self, question: &Question) -> impl Iterator<Item = (usize, &Ballot)> {
        self.answers(question.name).filter(|(_, ballot)| question.admits(&ballot.value))
    }

    pub fn is_revealed(&self, question: &Question) -> bool {
        question.correct.is_some() && !self.hidden.contains(question.name)
    }

    pub fn notices(&self) -> Vec<String> {
        let mut subjects = Vec::from_iter(self.last_change.map(str::to_owned));
        subjects.extend(self.reworded.keys().map(|name| format!("reworded/{name}")));
        for question in self.file.questions() {
            if self.answers(question.name).count() > self.counted(question).count() {
                subjects.push(format!("stranded/{}/{SPARE_CHOICE}", question.name));
            }
        }
        subjects.sort();
        subjects.iter().map(|subject| format!("game/{subject}")).filter(|id| !self.dismissed.contains(id)).collect()
    }

    fn act(&mut self, person: usize, act: &Act) -> Answer {
        match act {
            Act::Join { group } => {
                accepted(!self.is_locked || self.groups.contains_key(&person))?;
                self.join(person, group);
            }
            Act::Vote { action, value, .. } => return self.vote(person, action, value),
            Act::Nickname(nickname) => {
                accepted(self.nicknames.get(&person) != Some(&None))?;
                self.nicknames.insert(person, Some(nickname));
            }
            Act::Press => {
                let group = self.groups[&person];
                if !self.held.contains_key(&(group, PRESS)) {
                    *self.totals.entry(group).or_default() += 1;
                    self.fired = 1;
                }
            }
        }
        Some(0)
    }

    /// Open ballots follow their voter into another group.
    fn join(&mut self, person: usize, group: Name) {
        if self.groups.insert(person, group) == Some(group) {
            return;
        }
        for name in self.current_ballots() {
            if let Some(ballot) = self.ballots.get_mut(&(name, person))
                && !self.closed.contains(name)
                && self.file.question(name).is_some_and(|question| question.admits(&ballot.value))
            {
                ballot.group = group;
            }
        }
    }

    /// The same answer again is confirmed even after the close, and keeps its time.
    fn vote(&mut self, person: usize, name: Name, value: &Json) -> Answer {
        accepted(value.is_null() || self.file.question(name)?.admits(value))?;
        let same = self.ballots.get(&(name, person)).filter(|held| held.value == *value);
        if self.closed.contains(name) || !self.current_ballots().contains(&name) {
            return accepted(same.is_some());
        }
        let at_ms = same.map_or(self.now_ms, |held| held.at_ms);
        self.ballots.insert((name, person), Ballot { group: self.groups[&person], value: value.clone(), at_ms });
        Some(0)
    }

    fn obey(&mut self, given: &Instruction) -> Answer {
        let text = given.value.as_str().unwrap_or_default();
        let scenes = self.file.scenes();
        let index = scenes.iter().position(|&scene| scene == self.scene)?;
        let groups = GROUPS.into_iter().filter(|&group| given.group.is_none_or(|named| named == group));
        match given.order {
            Order::Show => self.is_featured = true,
            Order::Lock | Order::Unlock => self.is_locked = given.order == Order::Lock,
            Order::Arm | Order::Disarm => self.armed = Some(given.order == Order::Arm),
            Order::HandOver => {}
            Order::Next => self.go(scenes[(index + 1).min(scenes.len() - 1)]),
            Order::Back => self.go(scenes[index.saturating_sub(1)]),
            Order::Go => self.go(scenes.into_iter().find(|&scene| scene == text)?),
            Order::Press => self.fired = groups.count() as u64,
            Order::Cue => self.cues.extend(groups.map(|group| (group, text.into()))),
            Order::Reset => return self.reset(given.action),
            Order::Afresh => return Some(self.start_afresh()),
            Order::Move => return self.move_votes(given.action?, &given.value),
            Order::Unname => {
                let bearers = Vec::from_iter(self.nicknames.values_mut().filter(|held| **held == Some(text)));
                accepted(!bearers.is_empty())?;
                for nickname in bearers {
                    *nickname = None;
                }
            }
            Order::Dismiss => {
                accepted(self.notices().iter().any(|id| id == text))?;
                match text.strip_prefix("game/reworded/") {
                    Some(name) => self.reworded.retain(|&reworded, _| reworded != name),
                    None => self.dismissed.extend([text.into()]),
                }
            }
            Order::Open | Order::Close | Order::Hide | Order::Reveal => {
                for name in given.action.map_or(self.current_ballots(), |name| vec![name]) {
                    self.switch(given.order, name)?;
                }
            }
            Order::Freeze | Order::Override | Order::Release => {
                for group in groups {
                    self.hold(given, group)?;
                }
            }
            other => panic!("the model has no rule for {other:?}"),
        }
        Some(0)
    }

    fn go(&mut self, scene: Name) {
        if scene != self.scene {
            self.scene = scene;
            self.timer_start_ms = self.now_ms;
            self.cues = GROUPS.into_iter().filter(|_| scene == WELCOME).map(|group| (group, WELCOME.into())).collect();
        }
    }

    fn switch(&mut self, order: Order, name: Name) -> Answer {
        let is_scored = self.file.question(name)?.correct.is_some();
        if order == Order::Open {
            let has_ballots = self.ballots.keys().any(|(action, _)| *action == name);
            if name == self.scene && (self.closed.contains(name) || !has_ballots) {
                self.timer_start_ms = self.now_ms;
            }
            self.closed.remove(name);
        }
        if order == Order::Close || (order == Order::Reveal && is_scored) {
            self.closed.insert(name);
        }
        if order == Order::Hide || (order == Order::Open && is_scored) {
            self.hidden.insert(name);
        }
        if order == Order::Reveal {
            self.hidden.remove(name);
        }
        Some(0)
    }

    fn hold(&mut self, given: &Instruction, group: Name) -> Answer {
        let mut names = match (given.action, given.order) {
            (Some(name), _) => vec![name],
            (None, Order::Release) => self.file.questions().map(|question| question.name).collect(),
            (None, _) => self.current_ballots(),
        };
        if given.action.is_none() {
            names.push(PRESS);
        }
        for name in names {
            let question = self.file.question(name);
            accepted(question.is_some() || name == PRESS)?;
            if given.order == Order::Release {
                self.held.remove(&(group, name));
            } else if given.order == Order::Override {
                accepted(given.value.is_number() || question?.choices.iter().any(|choice| given.value == *choice))?;
                self.held.insert((group, name), Held { value: given.value.clone(), tally: None });
            } else {
                let result = question.map(|question| self.result(question, group)).unwrap_or_default();
                self.held.entry((group, name)).or_insert(result);
            }
        }
        Some(0)
    }

    fn reset(&mut self, action: Option<Name>) -> Answer {
        let is_meant = |name: &str| action.is_none_or(|action| action == name);
        let questions = Vec::from_iter(self.file.questions().filter(|question| is_meant(question.name)).cloned());
        accepted(!questions.is_empty() || is_meant(PRESS))?;
        if is_meant(PRESS) {
            self.totals.clear();
        }
        let voided = self.ballots.extract_if(.., |(name, _), _| is_meant(name));
        let cleared = voided.filter(|(_, ballot)| !ballot.value.is_null()).count();
        self.reworded.retain(|name, _| !is_meant(name));
        for question in questions.iter().filter(|question| question.is_timed || question.correct.is_some()) {
            self.switch(Order::Open, question.name);
        }
        Some(cleared)
    }

    fn start_afresh(&mut self) -> usize {
        let cleared = self.ballots.values().filter(|ballot| !ballot.value.is_null()).count();
        if cleared > 0 {
            self.archives.push(json!({"ballots": cleared, "scores": self.archived_scores()}));
        }
        *self = Self {
            file: self.file.clone(),
            now_ms: self.now_ms,
            groups: self.groups.clone(),
            hidden: self.file.questions().filter(|own| own.correct.is_some()).map(|own| own.name).collect(),
            is_featured: self.is_featured,
            archives: self.archives.clone(),
            last_change: Some("afresh"),
            ..Self::default()
        };
        self.go(WELCOME);
        cleared
    }

    /// Moves the votes for the spare choice, if an edit has removed it.
    fn move_votes(&mut self, name: Name, to: &Json) -> Answer {
        let question = self.file.question(name)?;
        accepted(question.admits(to) && !question.choices.contains(&SPARE_CHOICE))?;
        let mut moved = 0;
        for ((action, _), ballot) in &mut self.ballots {
            if *action == name && ballot.value == SPARE_CHOICE {
                ballot.value = to.clone();
                moved += 1;
            }
        }
        Some(moved)
    }

    fn edit(&mut self, edit: &Edit) {
        let old = self.file.clone();
        self.file.edit(edit);
        self.last_change = Some("edit");
        self.dismissed.clear();
        let mut reworded = BTreeMap::new();
        for question in self.file.questions() {
            let Some(before) = old.question(question.name) else { continue };
            if question.correct.is_some() && question != before {
                self.hidden.insert(question.name);
            }
            let original = self.reworded.get(question.name).copied().unwrap_or(before.wording);
            if original != question.wording && self.counted(question).next().is_some() {
                reworded.insert(question.name, original);
            }
        }
        self.reworded = reworded;
        if let Edit::RemoveChoice(name) = edit {
            self.held.retain(|(_, action), held| action != name || held.value != SPARE_CHOICE);
        }
        // The show goes on with the scene that takes the place of one that is removed.
        let scenes = self.file.scenes();
        if !scenes.contains(&self.scene) {
            self.go(scenes[old.scenes().iter().position(|&scene| scene == self.scene).unwrap()]);
        }
    }
}
