//! What the manual says that each command does. The model knows nothing of logs, hosts or links.

use std::collections::{BTreeMap, BTreeSet};

use sage_overlay::Order;
use serde_json::Value as Json;

use super::file::{BONUS, Edit, File, GROUPS, POLL, PRESS, Question, SPARE_CHOICE, TIMER_MS, WELCOME};
use super::history::{Removal, Removed};
use super::steps::{Act, Instruction, Step};

pub type Name = &'static str;

/// How many ballots a command has cleared, moved or brought back, or none if it was refused.
pub type Answer = Option<usize>;

#[derive(Clone, Default)]
pub struct Model {
    pub file: File,
    pub now_ms: u64,
    pub scene: Name,
    pub timer_start_ms: u64,
    /// The group of each person who has been let in.
    pub groups: BTreeMap<usize, Name>,
    /// By action and person. A withdrawn ballot is null.
    pub ballots: BTreeMap<(Name, usize), Ballot>,
    /// None once the operator has removed it.
    pub nicknames: BTreeMap<usize, Option<Name>>,
    pub closed: BTreeSet<Name>,
    pub hidden: BTreeSet<Name>,
    /// The people in the order in which they chose their nicknames.
    pub naming_order: Vec<usize>,
    /// By group and action.
    pub held: BTreeMap<(Name, Name), Held>,
    /// The text for each group.
    pub cues: BTreeMap<Name, String>,
    pub totals: BTreeMap<Name, u64>,
    /// None until an order has set it in this session.
    pub lock: Option<bool>,
    pub is_featured: bool,
    pub armed: Option<bool>,
    pub archives: Vec<Json>,
    /// The presses that the last step adds to the frames.
    pub fired: u64,
    /// The subjects of the lines on the desk, each with the order that it offers to undo.
    pub news: BTreeMap<Name, Option<usize>>,
    /// The wording for which the operator has kept each question's earlier votes.
    pub kept: BTreeMap<Name, u8>,
    pub dismissed: BTreeSet<String>,
    /// The orders that can be undone, oldest first.
    pub history: Vec<Removal>,
    /// Numbers the steps.
    pub step: usize,
}

#[derive(Clone)]
pub struct Ballot {
    pub group: Name,
    pub value: Json,
    pub at_ms: u64,
    /// The step in which the voter last acted.
    pub step: usize,
    /// The question as the voter saw it, and as the ballot is to be read.
    pub seen: Question,
    pub asked: Question,
}

/// A result that is frozen, with its tally, or overridden.
#[derive(Clone, Default)]
pub struct Held {
    pub value: Json,
    pub tally: Option<BTreeMap<Name, usize>>,
    /// The voters of a frozen ballot with `pick`, so that its shares hold still too.
    pub voters: Option<usize>,
}

pub fn accepted(is_accepted: bool) -> Answer {
    is_accepted.then_some(0)
}

impl Model {
    pub fn new() -> Self {
        let mut model = Self::default();
        model.clear_session();
        model
    }

    pub fn apply(&mut self, step: &Step) -> Answer {
        self.fired = 0;
        self.step += 1;
        match step {
            Step::Phone(person, act) => return self.act(*person, act),
            Step::Order(given) => return self.obey(given),
            Step::Edit(edit) => self.edit(edit),
            Step::Wait { .. } => {}
            Step::Idle => self.end_idle_session(),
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
        self.news.remove("edit");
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
        let can_undo =
            |step: usize| self.history.iter().any(|own| own.step == step && !(own.is_afresh && self.votes() > 0));
        let news = self.news.iter().filter(|(_, order)| order.is_none_or(can_undo));
        let mut subjects = Vec::from_iter(news.map(|(subject, _)| subject.to_string()));
        for question in self.file.questions() {
            let is_reworded = self.counted(question).any(|(_, ballot)| ballot.asked.wording != question.wording);
            if is_reworded && self.kept.get(question.name) != Some(&question.wording) {
                subjects.push(format!("reworded/{}", question.name));
            }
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
                accepted(self.lock != Some(true) || self.groups.contains_key(&person))?;
                self.join(person, group);
            }
            Act::Vote { action, value, .. } => return self.vote(person, action, value),
            Act::Nickname(nickname) => {
                accepted(self.nicknames.get(&person) != Some(&None))?;
                if self.nicknames.insert(person, Some(nickname)) != Some(Some(nickname)) {
                    self.naming_order.push(person);
                }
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
        let is_open = !self.closed.contains(name) && self.current_ballots().contains(&name);
        let same = self.ballots.get_mut(&(name, person)).filter(|held| held.value == *value);
        if !is_open {
            same?.step = self.step;
            return Some(0);
        }
        let at_ms = same.map_or(self.now_ms, |held| held.at_ms);
        let asked = self.file.question(name)?.clone();
        let ballot = Ballot {
            group: self.groups[&person],
            value: value.clone(),
            at_ms,
            step: self.step,
            seen: asked.clone(),
            asked,
        };
        self.ballots.insert((name, person), ballot);
        Some(0)
    }

    fn obey(&mut self, given: &Instruction) -> Answer {
        let text = given.value.as_str().unwrap_or_default();
        let scenes = self.file.scenes();
        let index = scenes.iter().position(|&scene| scene == self.scene)?;
        let groups = GROUPS.into_iter().filter(|&group| given.group.is_none_or(|named| named == group));
        match given.order {
            Order::Show => self.is_featured = true,
            Order::Lock | Order::Unlock => self.lock = Some(given.order == Order::Lock),
            Order::Arm | Order::Disarm => self.armed = Some(given.order == Order::Arm),
            Order::HandOver => {}
            Order::Next => self.go(scenes[(index + 1).min(scenes.len() - 1)]),
            Order::Back => self.go(scenes[index.saturating_sub(1)]),
            Order::Go => self.go(scenes.into_iter().find(|&scene| scene == text)?),
            Order::Press => self.fired = groups.count() as u64,
            Order::Cue => self.cues.extend(groups.map(|group| (group, text.into()))),
            Order::Reset if text == "reworded" => return self.reset_reworded(given.action?),
            Order::Reset => return self.reset(given.action),
            Order::Afresh => return Some(self.start_afresh("order")),
            Order::Resume => return self.resume(),
            Order::Undo => return self.undo(given.value.as_u64()),
            Order::Move => return self.move_votes(given.action?, &given.value),
            Order::Unname => {
                let person = *self
                    .naming_order
                    .iter()
                    .rfind(|person| self.nicknames.get(person).is_some_and(|held| *held == Some(text)))?;
                let nickname = self.nicknames.insert(person, None)??;
                self.record(Order::Unname, "order", Removed::Nickname(person, nickname));
            }
            Order::Dismiss => {
                accepted(self.notices().iter().any(|id| id == text))?;
                let subject = text.strip_prefix("game/")?;
                if let Some(question) = subject.strip_prefix("reworded/").and_then(|name| self.file.question(name)) {
                    self.kept.insert(question.name, question.wording);
                } else if self.news.remove(subject).is_none() {
                    self.dismissed.insert(text.into());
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
            self.begin(scene);
        }
    }

    pub fn begin(&mut self, scene: Name) {
        self.scene = scene;
        self.timer_start_ms = self.now_ms;
        self.cues = GROUPS.into_iter().filter(|_| scene == WELCOME).map(|group| (group, WELCOME.into())).collect();
    }

    pub fn switch(&mut self, order: Order, name: Name) -> Answer {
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
                self.held.insert((group, name), Held { value: given.value.clone(), ..Held::default() });
            } else {
                let result = question.map(|question| self.result(question, group)).unwrap_or_default();
                self.held.entry((group, name)).or_insert(result);
            }
        }
        Some(0)
    }

    /// A question is about to change or go. Earlier votes that have come to count for it are read against it from now on.
    pub fn settle_wording(&mut self, name: Name) {
        let Some(question) = self.file.question(name).cloned() else { return };
        let is_revealed = self.is_revealed(&question);
        let is_kept = self.kept.get(name) == Some(&question.wording);
        let all_count = self.counted(&question).count() == self.answers(name).count();
        for (_, ballot) in self.ballots.range_mut((name, 0)..(name, usize::MAX)) {
            if is_revealed || if ballot.asked.wording == question.wording { all_count } else { is_kept } {
                ballot.asked = question.clone();
            }
        }
    }

    fn edit(&mut self, edit: &Edit) {
        let old = self.file.clone();
        if let Edit::Reword(name, _) | Edit::RemoveChoice(name) | Edit::RestoreChoice(name) = edit {
            self.settle_wording(name);
        } else if let Edit::RemoveScene = edit {
            self.settle_wording(BONUS);
        }
        self.file.edit(edit);
        self.news.insert("edit", None);
        self.dismissed.clear();
        for question in self.file.questions() {
            if question.correct.is_some() && Some(question) != old.question(question.name) {
                self.hidden.insert(question.name);
            }
        }
        // A vote follows a correction of its question's answer, until the question itself changes.
        for ballot in self.ballots.values_mut() {
            let question = self.file.question(ballot.asked.name).filter(|now| now.is_version_of(&ballot.seen));
            ballot.asked = question.unwrap_or(&ballot.asked).clone();
        }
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
