//! The quiz that some seeds play beside their other actions: its scenes, its presenter and its players.

use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;
use sage_overlay::{HostRole, Order, Reply};

use super::people::choice;
use super::workload::FaultRun;
use super::{Answer, ChosenNickname, GivenOrder, Person};

/// The names of the scenes, in order.
pub const SCENES: [&str; 5] = ["title", "first", TIMED, "last", LEADERBOARD];
/// The scenes that are questions. A person's second choice is the right answer to each.
pub const QUESTIONS: [&str; 3] = ["first", TIMED, "last"];
/// The question that closes by itself.
pub const TIMED: &str = "timed";
pub const TIME_LIMIT: Duration = Duration::from_secs(2);
/// The last scene. It alone has a cue of its own, whose text is this name.
pub const LEADERBOARD: &str = "leaderboard";

/// Answers and nicknames are numbered from here, so that no reply is taken for one to a press or to the poll.
const FIRST_ANSWER: u64 = 1 << 32;
const FIRST_NICKNAME: u64 = 2 << 32;

/// The scenes, as an app file has them.
pub fn scenes(choices: &[String]) -> String {
    let correct = Vec::from_iter(choices.iter().skip(1).step_by(2));
    let question = format!("choices = {choices:?}, correct = {correct:?}");
    let seconds = TIME_LIMIT.as_secs();
    format!(
        "scene = [
            {{ label = 'title' }},
            {{ question = 'first', {question} }},
            {{ question = '{TIMED}', {question}, seconds = {seconds} }},
            {{ question = 'last', {question} }},
            {{ leaderboard = true, cue = {{ text = '{LEADERBOARD}' }} }},
        ]"
    )
}

impl FaultRun {
    /// If there is a quiz, plays its first question and moves on, so that the faults find scores and nicknames.
    pub fn begin_quiz(&mut self) {
        let Some(&host) = self.hosts_that_are(HostRole::Active).first().filter(|_| self.history.has_scenes()) else {
            return;
        };
        self.order(host, GivenOrder::new(Order::Next));
        self.advance(Duration::from_millis(800), true);
        self.order(host, GivenOrder::about(Order::Reveal, QUESTIONS[0]));
        self.order(host, GivenOrder::new(Order::Next));
    }

    /// If there is a quiz, gives one order about it, at the desk of an active host or of a standby.
    pub fn present(&mut self) {
        if !self.history.has_scenes() {
            return;
        }
        let Some(mut desk) = self.any_desk() else { return };
        if self.rng.random_bool(0.3) {
            desk = self.hosts_that_are(HostRole::Standby).pop().unwrap_or(desk);
        }
        let on_screen = self.history.frames.last().and_then(|shown| shown.frame.scene.as_deref());
        let any_question = *QUESTIONS.choose(&mut self.rng).expect("there are some");
        let question = QUESTIONS.into_iter().find(|&name| Some(name) == on_screen).unwrap_or(any_question);
        let order = match self.rng.random_range(0..16) {
            0 | 1 => GivenOrder::new(Order::Next),
            2 => GivenOrder::new(Order::Back),
            3..6 => GivenOrder::about(Order::Go, SCENES.choose(&mut self.rng).expect("there are some")),
            6..9 => GivenOrder::about(Order::Reveal, question),
            9 => GivenOrder::about(Order::Open, question),
            10..13 => {
                let group = self.any_group().filter(|_| self.rng.random_bool(0.5));
                GivenOrder { group, ..GivenOrder::about(Order::Cue, &format!("cue {}", self.history.orders.len())) }
            }
            13 | 14 => {
                let named = Vec::from_iter(self.history.people.iter().filter_map(|person| person.nicknames.last()));
                let Some(nickname) = named.choose(&mut self.rng) else { return };
                GivenOrder::about(Order::Unname, &nickname.text)
            }
            _ => GivenOrder::new(Order::Afresh),
        };
        self.order(desk, order);
    }

    /// Now and then a person answers the question on their first tab, or chooses a nickname there.
    pub fn play(&mut self, index: usize) {
        let now = self.world.now();
        let device = self.devices[index][0];
        let person = &mut self.history.people[index];
        let Some(scene) = &person.tabs[0].scene else { return };
        if let Some(question) = QUESTIONS.into_iter().find(|name| name == scene)
            && self.rng.random_bool(0.04)
        {
            let is_right = self.rng.random_bool(0.7);
            let number = FIRST_ANSWER + person.answers.len() as u64;
            if self.world.act_numbered(device, question, Some(choice(index, is_right)), number).is_ok() {
                person.answers.push(Answer { at: now, question, is_right, confirmed: None });
                self.trace(format!("person {index} answers {question}: {is_right}"));
            }
        }
        let nicknames = &mut self.history.people[index].nicknames;
        let chance = if nicknames.is_empty() { 0.05 } else { 0.004 };
        if nicknames.last().is_none_or(|last| last.answered.is_some()) && self.rng.random_bool(chance) {
            let text = format!("{index}/{}", nicknames.len());
            let number = FIRST_NICKNAME + nicknames.len() as u64;
            self.world.set_nickname(device, &text, number).expect("the nickname is valid");
            nicknames.push(ChosenNickname { at: now, text: text.clone(), answered: None, is_confirmed: false });
            self.trace(format!("person {index} chooses the nickname {text}"));
        }
    }

    /// Notes what a reply to one of a person's tabs says about the quiz.
    pub fn record_quiz_reply(&mut self, index: usize, place: usize, reply: &Reply) {
        let now = self.world.now();
        if matches!(reply, Reply::Standing(_) | Reply::Cue(_)) {
            self.trace(format!("person {index} is told on tab {place}: {}", serde_json::json!(reply)));
        }
        let Person { tabs, answers, nicknames, told_answers, .. } = &mut self.history.people[index];
        let mut answer_nickname = |number: u64, is_confirmed: bool| {
            if let Some(position) = number.checked_sub(FIRST_NICKNAME) {
                nicknames[position as usize].answered = Some(now);
                nicknames[position as usize].is_confirmed = is_confirmed;
            }
        };
        match reply {
            Reply::Joined(terms) => {
                tabs[place].scene = terms.scene.clone();
                if terms.correct.is_some() {
                    told_answers.push((now, terms.scene.clone().unwrap_or_default()));
                }
            }
            Reply::Standing(standing) => {
                tabs[place].standing = (**standing).clone();
                if standing.right.is_some() {
                    told_answers.push((now, standing.question.clone().unwrap_or_default()));
                }
            }
            Reply::Cue(cue) => tabs[place].cue = cue.text.clone(),
            Reply::Confirmed { seq: Some(number @ FIRST_ANSWER..), .. } => {
                answers[(number - FIRST_ANSWER) as usize].confirmed = Some(now);
            }
            Reply::Acked(numbers) => {
                for &number in numbers {
                    answer_nickname(number, true);
                }
            }
            Reply::Error(refusal) => answer_nickname(refusal.seq.unwrap_or(0), false),
            _ => {}
        }
    }
}

/// Whether `number` is that of a press or of a ballot in the poll.
pub fn is_outside_quiz(number: u64) -> bool {
    number < FIRST_ANSWER
}
