//! Scenes: the parts of a show, of which one is on at a time.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use sage_aggregation::{Action, ActionSpec, Datum, Kind, SpecError, check_label, quoted};
use serde::{Deserialize, Serialize};

use super::check::{check_bounds, check_given, check_name_of, refuse};
use super::fields::suggest;
use super::spelling::respell_choices;
use super::{App, AppSpec, Cue};
use crate::identity::hash;

/// One `[[scene]]` of an app.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Scene {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The actions that take input in the scene, its question included.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<String>,
    /// Whether the scene declares the ballot that has its name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub question: bool,
    /// Only hosts have the correct answer: [`App::without_answers`] is what they publish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correct: Option<Datum>,
    /// The fingerprint of the question as the file has it, if that spells a choice in two ways. It is as secret as `correct`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_fingerprint: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub leaderboard: bool,
    /// What phones show as the scene begins.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cues: Vec<SceneCue>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SceneCue {
    /// The group that gets the cue; or else every group that has no cue of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    pub cue: Cue,
}

impl Scene {
    pub(super) const SECONDS: RangeInclusive<u32> = 1..=86_400;

    pub fn cue_for(&self, group: &str) -> Option<&Cue> {
        let find = |group| self.cues.iter().find(|own| own.group.as_deref() == group);
        find(Some(group)).or_else(|| find(None)).map(|own| &own.cue)
    }

    /// Whether `answer`, as [`Action::write_as_given`] gives it, earns the question's point.
    pub fn is_right(&self, question: &Action, answer: &Datum) -> bool {
        if let Some(right) = self.right_numbers() {
            return answer.as_f64().is_some_and(|given| right.contains(&given));
        }
        let read = |datum: &Datum| question.read(datum).ok().flatten();
        let Some(given) = read(answer) else { return false };
        match &self.correct {
            None => false,
            Some(Datum::Choices(any)) if question.spec().pick.is_none() => {
                any.iter().any(|choice| read(&choice.as_str().into()) == Some(given))
            }
            Some(correct) => read(correct) == Some(given),
        }
    }

    /// The nearest right number, if `stored` was right in a journal of format 1 or 2 and would now be wrong. Those have
    /// numbers in the range's fixed point, and were judged against a `correct` that was rounded in the same way.
    pub fn exact_answer(&self, action: &Action, stored: &Datum) -> Option<Datum> {
        let right = self.right_numbers()?;
        let stored = stored.as_f64()?;
        let judged = if matches!(self.correct, Some(Datum::List(_))) { stored } else { action.rounded(stored)? };
        let was_right = (action.rounded(*right.start())?..=action.rounded(*right.end())?).contains(&judged);
        (was_right && !right.contains(&stored)).then(|| stored.clamp(*right.start(), *right.end()).into())
    }

    /// Spells `correct` as the `offered` choices do. They come from the question as it is `written` in the file.
    pub(super) fn respell_correct(&mut self, written: &ActionSpec, offered: &ActionSpec) {
        let Some(correct) = &mut self.correct else { return };
        let as_written = fingerprint(written, correct);
        respell_choices(correct, offered);
        self.written_fingerprint = as_written.filter(|_| as_written != fingerprint(offered, correct));
    }

    fn right_numbers(&self) -> Option<RangeInclusive<f64>> {
        match self.correct.as_ref()? {
            Datum::List(ends) => Some(*ends.first()?..=*ends.last()?),
            correct => correct.as_f64().map(|number| number..=number),
        }
    }
}

fn fingerprint(question: &ActionSpec, correct: &Datum) -> Option<u64> {
    let text = serde_json::to_vec(&(&question.label, &question.choices, &question.labels, correct)).ok()?;
    Some(hash(&[&text]))
}

impl App {
    pub(crate) fn scenes(&self) -> &[Scene] {
        &self.spec.scenes
    }

    /// The names of the app's scenes, in order.
    pub fn scene_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.scenes().iter().map(|scene| scene.name.as_str())
    }

    pub(crate) fn scene(&self, name: &str) -> Option<&Scene> {
        self.scenes().iter().find(|scene| scene.name == name)
    }

    /// Whether the action with this name takes input and is in frames during `scene`. An action in no scene always is.
    pub fn is_current(&self, scene: Option<&str>, action: &str) -> bool {
        self.action_scenes.get(action).is_none_or(|own| scene.is_some_and(|scene| own.contains(scene)))
    }

    /// Whether the two actions are ever current together.
    pub fn share_a_scene(&self, first: &str, second: &str) -> bool {
        let scenes = self.action_scenes.get(first).zip(self.action_scenes.get(second));
        scenes.is_none_or(|(first, second)| !first.is_disjoint(second))
    }

    /// The scene whose question is the ballot with this name.
    pub(crate) fn question(&self, action: &str) -> Option<&Scene> {
        self.scene(action).filter(|scene| scene.question)
    }

    /// A hash of each question that has a correct answer, with that answer. Journals have these, so they can never change.
    pub(crate) fn fingerprints(&self) -> BTreeMap<String, u64> {
        let of_scene = |scene: &Scene| {
            let correct = scene.correct.as_ref()?;
            let spec = self.ballot(&scene.name)?.spec();
            Some((scene.name.clone(), scene.written_fingerprint.or_else(|| fingerprint(spec, correct))?))
        };
        self.scenes().iter().filter_map(of_scene).collect()
    }

    /// The first ballot with this name, in any group.
    pub(crate) fn ballot(&self, name: &str) -> Option<&Action> {
        self.actions().find(|action| action.name() == name && action.kind() == Kind::Ballot)
    }

    /// Whether people have nicknames.
    pub fn has_leaderboard(&self) -> bool {
        self.scenes().iter().any(|scene| scene.leaderboard)
    }

    /// A copy of the app that may leave its hosts.
    pub(crate) fn without_answers(&self) -> Self {
        let mut app = self.clone();
        for scene in &mut app.spec.scenes {
            scene.correct = None;
            scene.written_fingerprint = None;
        }
        app
    }
}

impl AppSpec {
    pub(super) fn check_scene_cue(&self, scene: &Scene, index: usize) -> Result<(), SpecError> {
        let SceneCue { group, cue } = &scene.cues[index];
        if let Some(group) = group {
            self.check_group_exists("group", group)?;
        }
        if scene.cues[..index].iter().any(|earlier| earlier.group == *group) {
            return refuse("group", "the scene has two cues for the same phones", "give each its own `group`");
        }
        cue.check()
    }

    pub(super) fn check_scene(&self, index: usize) -> Result<(), SpecError> {
        let scene @ Scene { name, label, actions, .. } = &self.scenes[index];
        check_name_of("scene", name)?;
        if self.scenes[..index].iter().any(|earlier| earlier.name == *name) {
            return refuse("name", format!("there are two scenes named {}", quoted(name)), "rename one");
        }
        check_given("label", label, check_label)?;
        let is_question = |name: &str| self.scenes.iter().any(|scene| scene.question && scene.name == name);
        let known = self.actions.iter().map(|entry| entry.action.name());
        for action in actions.iter().filter(|&action| !scene.question || action != name) {
            if is_question(action) {
                let cause = format!("{} is the question of another scene", quoted(action));
                return refuse("actions", cause, "to have a ballot in several scenes, make it an `[[action]]`");
            } else if known.clone().all(|known| known != action) {
                let others = known.filter(|&known| !is_question(known));
                let has_others = others.clone().next().is_some();
                let cure = if has_others { &suggest(action, others) } else { "add an `[[action]]` with that name" };
                return refuse("actions", format!("there is no action {}", quoted(action)), cure);
            }
        }
        let named = self.actions.iter().map(|entry| &entry.action).filter(|action| action.name() == name);
        match Vec::from_iter(named)[..] {
            [ballot] if scene.question && ballot.kind() == Kind::Ballot && actions.contains(name) => {
                check_question(scene, ballot)
            }
            _ if scene.question => refuse("name", format!("{} must name one ballot", quoted(name)), "rename the scene"),
            _ if scene.correct.is_some() => refuse("correct", "`correct` needs a question", "add `question`"),
            _ if scene.seconds.is_some() => refuse("seconds", "`seconds` needs a question", "add `question`"),
            _ => Ok(()),
        }
    }
}

fn check_question(scene: &Scene, question: &Action) -> Result<(), SpecError> {
    if scene.leaderboard {
        let cure = "put `leaderboard = true` in a `[[scene]]` of its own";
        return refuse("leaderboard", "a scene cannot be a question and a leaderboard", cure);
    }
    check_bounds("seconds", scene.seconds, Scene::SECONDS)?;
    let Some(correct) = &scene.correct else { return Ok(()) };
    let spec = question.spec();
    let Some(choices) = &spec.choices else {
        let [low, high] = spec.range.unwrap_or_default();
        let is_in_range = match correct {
            Datum::List(ends) if ends.len() == 2 => low <= ends[0] && ends[0] <= ends[1] && ends[1] <= high,
            _ => correct.as_f64().is_some_and(|number| (low..=high).contains(&number)),
        };
        if spec.axes == Some(1) && is_in_range {
            return Ok(());
        }
        let cure = format!("give one number from {low} to {high}, or the lowest and highest like [{low}, {high}]");
        return refuse("correct", format!("{correct} is no answer to this question"), cure);
    };
    if let Some(unknown) = correct.choices().iter().find(|given| !choices.contains(given)) {
        let cure = suggest(unknown, choices.iter().map(String::as_str));
        refuse("correct", format!("{} is not one of the `choices`", quoted(unknown)), cure)
    } else if correct.choices().is_empty() {
        refuse("correct", "`correct` has no choice", "give one")
    } else if spec.pick.is_some() && question.read(correct).is_err() {
        refuse("correct", format!("nobody could answer {correct}"), "list each choice once, and no more than `pick`")
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question(keys: &str) -> App {
        App::from_toml(format!("name = 'quiz'\n[[scene]]\nquestion = 'q'\n{keys}")).unwrap()
    }

    fn is_right(app: &App, answer: impl Into<Datum>) -> bool {
        app.scenes()[0].is_right(app.ballot("q").unwrap(), &answer.into())
    }

    #[test]
    fn a_number_is_judged_as_it_was_typed() {
        let one = question("range = [0, 2000000000]\ncorrect = 299792458");
        let answers = [299_792_457.0, 299_792_458.0, 299_792_458.5, 299_792_460.0];
        assert_eq!(answers.map(|answer| is_right(&one, answer)), [false, true, false, false]);
        let between = question("range = [0, 2000000000]\ncorrect = [299792457.5, 299792458.5]");
        assert_eq!(answers.map(|answer| is_right(&between, answer)), [false, true, true, false]);
        assert!(!is_right(&question("range = [0, 100]\ncorrect = 100"), 250.0));
    }

    #[test]
    fn a_stored_number_that_was_right_in_fixed_point_has_an_exact_answer() {
        let exact = |correct: &str, stored: Datum| {
            let app = question(&format!("range = [0, 2000000000]\ncorrect = {correct}"));
            app.scenes()[0].exact_answer(app.ballot("q").unwrap(), &stored).and_then(|answer| answer.as_f64())
        };
        assert_eq!(exact("299792458", 299_792_460.0.into()), Some(299_792_458.0));
        assert_eq!(exact("299792458", Datum::Count(299_792_460)), Some(299_792_458.0));
        assert_eq!(exact("299792458", 299_792_450.0.into()), None, "it was wrong");
        assert_eq!(exact("299792460", 299_792_460.0.into()), None, "it is still right");
        assert_eq!(exact("299792458", Datum::Null), None);
        let stored = [90.0, 100.0, 110.0, 120.0, 130.0];
        assert_eq!(
            stored.map(|stored| exact("[103, 117]", stored.into())),
            [None, Some(103.0), None, Some(117.0), None]
        );
    }

    #[test]
    fn a_choice_is_right_in_any_spelling() {
        for correct in ["'Cafe\u{301}'", "['Cafe\u{301}', 'Milk']"] {
            let app = question(&format!("choices = ['Caf\u{e9}', 'Tea', 'Milk']\ncorrect = {correct}"));
            assert_eq!(["Caf\u{e9}", "Cafe\u{301}", "Tea"].map(|answer| is_right(&app, answer)), [true, true, false]);
            assert_eq!(app.scenes()[0].correct.as_ref().unwrap().choices()[0], "Caf\u{e9}");
        }
    }

    /// With another fingerprint, a journal's revealed question would be hidden again, and give no points.
    #[test]
    fn a_question_with_a_choice_in_two_spellings_keeps_the_fingerprint_that_journals_have() {
        let app = question("choices = ['Caf\u{e9}', 'Cafe\u{301}']\ncorrect = 'Cafe\u{301}'");
        let stored = hash(&["[\"q\",[\"Caf\u{e9}\",\"Cafe\u{301}\"],null,\"Cafe\u{301}\"]".as_bytes()]);
        assert_eq!(app.fingerprints()["q"], stored);
        assert!(!serde_json::to_string(&app.without_answers()).unwrap().contains("fingerprint"));
    }
}
