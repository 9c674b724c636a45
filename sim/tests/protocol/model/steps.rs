//! The commands that the test gives, and how it draws them.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use sage_overlay::Order;
use serde_json::{Value as Json, json};

use super::file::{BONUS, Edit, Form, GROUPS, LEADERBOARD, POLL, PRESS, SPARE_CHOICE};
use super::reference::Model;

pub const PEOPLE: usize = 6;
/// A ballot that claims to be an hour old must not win ties.
const AGES_MS: [u32; 3] = [0, 0, 3_600_000];
const NICKNAMES: [&str; 3] = ["Owl", "Fox", "Elk"];

#[derive(Clone, Debug)]
pub enum Step {
    Phone(usize, Act),
    Order(Instruction),
    Edit(Edit),
    Wait {
        ms: u64,
    },
    /// The hosts stay stopped for a week.
    Idle,
}

#[derive(Clone, Debug)]
pub enum Act {
    Join { group: &'static str },
    Vote { action: &'static str, value: Json, age_ms: u32 },
    Nickname(&'static str),
    Press,
}

/// An order with what it names. A `go` has its scene as `value`, a cue its text, and an undo a place in the
/// desk's list.
#[derive(Clone, Debug)]
pub struct Instruction {
    pub order: Order,
    pub group: Option<&'static str>,
    pub action: Option<&'static str>,
    pub value: Json,
    pub fades: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Join,
    Vote(Form),
    Withdraw,
    Repeat,
    Nickname,
    Press,
    Order(Order),
    Reword,
    RemoveChoice,
    RestoreChoice,
    Correct,
    AddScene,
    RemoveScene,
    ResetReworded,
    Wait,
    Idle,
}

/// Every kind of step, and how often it is drawn.
pub const KINDS: &[(Kind, u32)] = &[
    (Kind::Join, 8),
    (Kind::Vote(Form::Choice), 20),
    (Kind::Vote(Form::PickTwo), 20),
    (Kind::Vote(Form::Number), 20),
    (Kind::Withdraw, 2),
    (Kind::Repeat, 3),
    (Kind::Nickname, 4),
    (Kind::Press, 2),
    (Kind::Order(Order::Show), 1),
    (Kind::Order(Order::Open), 4),
    (Kind::Order(Order::Close), 1),
    (Kind::Order(Order::Hide), 1),
    (Kind::Order(Order::Reveal), 6),
    (Kind::Order(Order::Reset), 1),
    (Kind::Order(Order::Freeze), 1),
    (Kind::Order(Order::Override), 1),
    (Kind::Order(Order::Release), 2),
    (Kind::Order(Order::Lock), 1),
    (Kind::Order(Order::Unlock), 1),
    (Kind::Order(Order::Move), 2),
    (Kind::Order(Order::Dismiss), 2),
    (Kind::Order(Order::HandOver), 1),
    (Kind::Order(Order::Next), 3),
    (Kind::Order(Order::Back), 2),
    (Kind::Order(Order::Go), 6),
    (Kind::Order(Order::Afresh), 1),
    (Kind::Order(Order::Resume), 1),
    (Kind::Order(Order::Undo), 4),
    (Kind::Order(Order::Unname), 1),
    (Kind::Order(Order::Cue), 2),
    (Kind::Order(Order::Press), 1),
    (Kind::Order(Order::Arm), 1),
    (Kind::Order(Order::Disarm), 1),
    (Kind::Reword, 2),
    (Kind::RemoveChoice, 2),
    (Kind::RestoreChoice, 2),
    (Kind::Correct, 1),
    (Kind::AddScene, 2),
    (Kind::RemoveScene, 2),
    (Kind::ResetReworded, 2),
    (Kind::Wait, 1),
    (Kind::Idle, 4),
];

impl Step {
    pub fn order(order: Order, action: Option<&'static str>, value: Json) -> Self {
        Self::Order(Instruction { order, group: None, action, value, fades: false })
    }
}

pub struct Dice(pub Xoshiro256PlusPlus);

impl Dice {
    pub fn weighted<T: Copy>(&mut self, items: &[(T, u32)]) -> T {
        items.choose_weighted(&mut self.0, |(_, weight)| *weight).unwrap().0
    }

    /// A step of this kind, which the model may well refuse. None if the show has nothing for the kind to work on.
    pub fn step(&mut self, kind: Kind, model: &Model) -> Option<Step> {
        let person = self.0.random_range(0..PEOPLE);
        let all = Vec::from_iter(model.file.questions().map(|question| question.name));
        let name = if self.0.random_bool(0.7) { self.any(&model.current_ballots())? } else { self.any(&all)? };
        let question = model.file.question(name)?;
        let has_spare = question.choices.contains(&SPARE_CHOICE);
        let age_ms = self.any(&AGES_MS)?;
        let act = |act| model.groups.contains_key(&person).then_some(Step::Phone(person, act));
        let vote = |value| act(Act::Vote { action: name, value, age_ms });
        let edit = |edit, is_change: bool| is_change.then_some(Step::Edit(edit));
        match kind {
            Kind::Join => Some(Step::Phone(person, Act::Join { group: self.any(&GROUPS)? })),
            Kind::Vote(form) => vote(self.answer(form)?).filter(|_| question.form == form),
            Kind::Withdraw => vote(Json::Null),
            Kind::Repeat => vote(model.ballots.get(&(name, person))?.value.clone()),
            Kind::Nickname => act(Act::Nickname(self.any(&NICKNAMES)?)),
            Kind::Press => act(Act::Press),
            Kind::Order(order) => self.instruction(order, name, model).map(Step::Order),
            Kind::Reword => {
                let wording = self.0.random_range(0..3);
                edit(Edit::Reword(name, wording), wording != question.wording)
            }
            Kind::RemoveChoice => edit(Edit::RemoveChoice(name), question.form == Form::Choice && has_spare),
            Kind::RestoreChoice => edit(Edit::RestoreChoice(name), question.form == Form::Choice && !has_spare),
            Kind::Correct => {
                let correct = match question.form {
                    Form::Choice => json!(self.any(&["A", "B"])?),
                    Form::PickTwo => json!(["A", self.any(&["B", "C"])?]),
                    Form::Number => json!([self.any(&[20, 40])?, 80]),
                };
                let is_change = question.correct.as_ref().is_some_and(|old| *old != correct);
                edit(Edit::Correct(name, correct), is_change)
            }
            Kind::AddScene => edit(Edit::AddScene, !model.file.has_bonus),
            Kind::RemoveScene => edit(Edit::RemoveScene, model.file.has_bonus),
            Kind::ResetReworded => Some(Step::order(Order::Reset, Some(name), json!("reworded"))),
            Kind::Idle => Some(Step::Idle),
            Kind::Wait => Some(Step::Wait { ms: self.0.random_range(1000..14_000) }),
        }
    }

    /// The steps of a scored question that everybody answers. Single steps seldom add up to a full leaderboard.
    pub fn round(&mut self, model: &Model) -> Option<Vec<Step>> {
        let question = self.any(&Vec::from_iter(model.file.questions().filter(|own| own.correct.is_some())))?;
        let mut steps =
            vec![Step::order(Order::Go, None, json!(question.name)), Step::order(Order::Open, None, Json::Null)];
        let mut people = Vec::from_iter(model.groups.keys());
        people.shuffle(&mut self.0);
        for &person in people {
            let value = self.answer(question.form)?;
            steps.push(Step::Phone(person, Act::Vote { action: question.name, value, age_ms: self.any(&AGES_MS)? }));
        }
        steps.push(Step::order(Order::Reveal, None, Json::Null));
        steps.push(Step::order(Order::Go, None, json!(LEADERBOARD)));
        Some(steps)
    }

    fn instruction(&mut self, order: Order, ballot: &'static str, model: &Model) -> Option<Instruction> {
        let mut given = Instruction { order, group: None, action: None, value: Json::Null, fades: false };
        if matches!(order, Order::Freeze | Order::Override | Order::Release | Order::Press | Order::Cue) {
            given.group = self.any(&[None, Some(GROUPS[0]), Some(GROUPS[1])])?;
        }
        match order {
            Order::Open | Order::Close | Order::Hide | Order::Reveal => {
                given.action = self.any(&[None, None, Some(ballot), Some(ballot), Some("nothing")])?;
            }
            Order::Reset | Order::Release => {
                given.action = self.any(&[None, Some(ballot), Some(ballot), Some(PRESS), Some("nothing")])?;
                given.fades = order == Order::Release && self.0.random();
            }
            Order::Freeze => given.action = self.any(&[None, Some(POLL), Some(PRESS)])?,
            Order::Override => {
                let is_number = model.file.question(ballot)?.form == Form::Number;
                given.action = Some(ballot);
                given.value = self.answer(if is_number { Form::Number } else { Form::Choice })?;
                given.fades = self.0.random();
            }
            Order::Move => {
                given.action = Some(ballot);
                given.value = self.answer(Form::Choice)?;
                model.file.question(ballot).filter(|question| question.form == Form::Choice)?;
            }
            Order::Go => given.value = json!(self.any(&[model.file.scenes(), vec![BONUS]].concat())?),
            Order::Dismiss => given.value = json!(self.any(&[model.notices(), vec!["game/edit".into()]].concat())?),
            Order::Undo if self.0.random() => given.value = json!(self.0.random_range(0..3)),
            Order::Unname => given.value = json!(self.any(&NICKNAMES)?),
            Order::Cue => given.value = json!(self.any(&[None, Some("Goal"), Some("Stand up")])?),
            _ => {}
        }
        Some(given)
    }

    fn answer(&mut self, form: Form) -> Option<Json> {
        Some(match form {
            Form::Choice => json!(self.any(&["A", "B", "C"])?),
            Form::PickTwo => json!(self.any(&[&["A", "B"][..], &["A", "B"], &["A", "C"], &["B"], &["A", "B", "C"]])?),
            Form::Number => json!(self.0.random_range(0..=100)),
        })
    }

    pub fn any<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.choose(&mut self.0).cloned()
    }
}
