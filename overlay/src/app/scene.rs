//! Scenes: the parts of a show, of which one is on at a time.

use std::collections::BTreeMap;

use sage_aggregation::{Action, Datum, Kind, SpecError, check_label, quoted};
use serde::{Deserialize, Serialize};

use super::check::{check_bounds, check_given, check_name_of, refuse};
use super::fields::suggest;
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
    pub(super) const SECONDS: std::ops::RangeInclusive<u32> = 1..=86_400;

    pub fn cue_for(&self, group: &str) -> Option<&Cue> {
        let find = |group| self.cues.iter().find(|own| own.group.as_deref() == group);
        find(Some(group)).or_else(|| find(None)).map(|own| &own.cue)
    }

    /// Whether `answer`, as [`Action::write`] gives it, earns the question's point.
    pub fn is_right(&self, question: &Action, answer: &Datum) -> bool {
        let stored = |datum: &Datum| question.read(datum).ok().flatten();
        let number = |number: f64| question.write(stored(&number.into())?).as_f64();
        match &self.correct {
            None => false,
            Some(Datum::List(ends)) => {
                answer.as_f64().is_some_and(|given| (number(ends[0])..=number(ends[1])).contains(&Some(given)))
            }
            Some(Datum::Choices(any)) if question.spec().pick.is_none() => {
                any.iter().any(|choice| Some(choice.as_str()) == answer.as_str())
            }
            Some(correct) => stored(correct) == stored(answer),
        }
    }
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
        let fingerprint = |scene: &Scene| {
            let correct = scene.correct.as_ref()?;
            let spec = self.ballot(&scene.name)?.spec();
            let text = serde_json::to_vec(&(&spec.label, &spec.choices, &spec.labels, correct)).ok()?;
            Some((scene.name.clone(), hash(&[&text])))
        };
        self.scenes().iter().filter_map(fingerprint).collect()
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
