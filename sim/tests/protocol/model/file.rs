//! The app file of the model's show, and the edits that it can have.

use serde_json::{Value as Json, json};

pub const GROUPS: [&str; 2] = ["red", "blue"];
/// The ballot and the press that are in no scene.
pub const POLL: &str = "poll";
pub const PRESS: &str = "fire";
/// The first scene, and the text of its cue.
pub const WELCOME: &str = "welcome";
pub const LEADERBOARD: &str = "leaderboard";
/// The question and the choice that edits remove and restore.
pub const BONUS: &str = "bonus";
pub const SPARE_CHOICE: &str = "C";
pub const TIMER_MS: u64 = 12_000;

#[derive(Clone)]
pub struct File {
    questions: Vec<Question>,
    pub has_bonus: bool,
}

#[derive(Clone, PartialEq)]
pub struct Question {
    pub name: &'static str,
    pub form: Form,
    /// Which of its wordings the question has.
    pub wording: u8,
    pub choices: Vec<&'static str>,
    pub correct: Option<Json>,
    pub is_timed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Choice,
    PickTwo,
    /// From 0 to 100.
    Number,
}

#[derive(Clone, Debug)]
pub enum Edit {
    Reword(&'static str, u8),
    RemoveChoice(&'static str),
    RestoreChoice(&'static str),
    Correct(&'static str, Json),
    AddScene,
    RemoveScene,
}

impl Default for File {
    fn default() -> Self {
        let question = |name, form, correct, is_timed| {
            let choices = if form == Form::Number { Vec::new() } else { vec!["A", "B", SPARE_CHOICE] };
            Question { name, form, wording: 0, choices, correct, is_timed }
        };
        let questions = vec![
            question(POLL, Form::Choice, None, false),
            question("prime", Form::Choice, Some(json!("A")), true),
            question(BONUS, Form::Choice, None, true),
            question("keys", Form::Number, Some(json!([20, 80])), false),
            question("used", Form::PickTwo, Some(json!(["A", "B"])), false),
        ];
        Self { questions, has_bonus: false }
    }
}

impl File {
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.questions.iter().filter(|question| question.name != BONUS || self.has_bonus)
    }

    pub fn question(&self, name: &str) -> Option<&Question> {
        self.questions().find(|question| question.name == name)
    }

    pub fn scenes(&self) -> Vec<&'static str> {
        let asked = self.questions().map(|question| question.name).filter(|&name| name != POLL);
        [WELCOME].into_iter().chain(asked).chain([LEADERBOARD]).collect()
    }

    pub fn edit(&mut self, edit: &Edit) {
        match edit {
            Edit::Reword(name, wording) => self.question_mut(name).wording = *wording,
            Edit::RemoveChoice(name) => self.question_mut(name).choices = vec!["A", "B"],
            Edit::RestoreChoice(name) => self.question_mut(name).choices = vec!["A", "B", SPARE_CHOICE],
            Edit::Correct(name, correct) => self.question_mut(name).correct = Some(correct.clone()),
            Edit::AddScene => self.has_bonus = true,
            Edit::RemoveScene => self.has_bonus = false,
        }
    }

    pub fn toml(&self) -> String {
        let mut text = "name = 'game'\nperiod_ms = 100\n".to_owned();
        for group in GROUPS {
            text += &format!("[[group]]\nname = '{group}'\n");
        }
        text += &format!("[[action]]\nname = '{PRESS}'\n");
        text += &format!("[[scene]]\nlabel = '{WELCOME}'\ncue = {{ text = '{WELCOME}' }}\n");
        for Question { name, form, wording, choices, correct, is_timed } in self.questions() {
            text += if *name == POLL { "[[action]]\nkind = 'ballot'\nlabel" } else { "[[scene]]\nquestion" };
            text += &format!(" = '{name} {wording}'\nname = '{name}'\n");
            text += &match form {
                Form::Choice => format!("choices = {choices:?}\n"),
                Form::PickTwo => format!("choices = {choices:?}\npick = 2\n"),
                Form::Number => "range = [0, 100]\n".into(),
            };
            if let Some(correct) = correct {
                text += &format!("correct = {correct}\n");
            }
            if *is_timed {
                text += &format!("seconds = {}\n", TIMER_MS / 1000);
            }
        }
        text + "[[scene]]\nleaderboard = true\n"
    }

    fn question_mut(&mut self, name: &str) -> &mut Question {
        self.questions.iter_mut().find(|question| question.name == name).unwrap()
    }
}

impl Question {
    /// Whether `value` is an answer to the question as it is now.
    pub fn admits(&self, value: &Json) -> bool {
        let is_choice = |value: &Json| self.choices.iter().any(|choice| value == choice);
        match self.form {
            Form::Choice => is_choice(value),
            Form::PickTwo => value.as_array().is_some_and(|picks| picks.len() <= 2 && picks.iter().all(is_choice)),
            Form::Number => value.is_number(),
        }
    }

    /// Whether voters see no difference between the two.
    pub fn is_version_of(&self, other: &Self) -> bool {
        self.wording == other.wording && self.choices == other.choices
    }

    pub fn is_right(&self, value: &Json) -> bool {
        match (self.form, &self.correct) {
            (Form::Number, Some(ends)) => (ends[0].as_u64()..=ends[1].as_u64()).contains(&value.as_u64()),
            (_, correct) => correct.as_ref() == Some(value),
        }
    }
}
