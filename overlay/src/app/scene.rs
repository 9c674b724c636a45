//! Scenes: the parts of a show, of which one is on at a time.

use std::collections::BTreeMap;

use sage_aggregation::{Action, Datum, Kind, SpecError, check_label, check_name, quoted};
use serde::{Deserialize, Serialize};

use super::{App, AppSpec, fields};
use crate::app::Cue;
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
    /// Only hosts have this: [`App::without_answers`] is what they publish.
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
    /// None for every group that has no cue of its own.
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

    /// Whether the action with this name takes input and is in frames during `scene`. One that is in no scene always is.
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
            let (correct, spec) = (scene.correct.as_ref()?, self.ballot(&scene.name)?.spec());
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
        app.spec.scenes.iter_mut().for_each(|scene| scene.correct = None);
        app
    }
}

impl AppSpec {
    pub(super) fn check_scene_cue(
        &self,
        SceneCue { group, cue }: &SceneCue,
        earlier: &[SceneCue],
    ) -> Result<(), SpecError> {
        let known = self.groups.iter().map(|group| group.name.as_str());
        match group {
            Some(name) if known.clone().all(|known| known != name) => Err(SpecError::new(
                "group",
                format!("there is no group {}", quoted(name)),
                fields::suggest(name, known),
            )),
            _ if earlier.iter().any(|other| other.group == *group) => {
                Err(SpecError::new("group", "the scene has two cues for the same phones", "give each its own `group`"))
            }
            _ => cue.check(),
        }
    }

    pub(super) fn check_scene(&self, index: usize) -> Result<(), SpecError> {
        let scene @ Scene { name, label, actions, .. } = &self.scenes[index];
        let refuse = |key, cause: String, cure: &str| Err(SpecError::new(key, cause, cure));
        if let Err(fault) = check_name(name) {
            return refuse("name", format!("the scene's name {fault}"), "use a short name on one line");
        } else if self.scenes[..index].iter().any(|earlier| earlier.name == *name) {
            return refuse("name", format!("there are two scenes named {}", quoted(name)), "rename one");
        }
        label.iter().try_for_each(|label| check_label("label", label))?;
        let is_question = |name: &str| self.scenes.iter().any(|scene| scene.question && scene.name == name);
        let known = self.actions.iter().map(|entry| entry.action.name());
        for action in actions.iter().filter(|&action| !scene.question || action != name) {
            if is_question(action) {
                let cause = format!("{} is the question of another scene", quoted(action));
                return refuse("actions", cause, "to have a ballot in several scenes, make it an `[[action]]`");
            } else if known.clone().all(|known| known != action) {
                let others = Vec::from_iter(known.filter(|&known| !is_question(known)));
                let cure = match others.is_empty() {
                    true => "add an `[[action]]` with that name".into(),
                    false => fields::suggest(action, others.into_iter()),
                };
                return refuse("actions", format!("there is no action {}", quoted(action)), &cure);
            }
        }
        let mut named = self.actions.iter().map(|entry| &entry.action).filter(|action| action.name() == name);
        match (scene.question, named.next(), named.next()) {
            (true, Some(question), None) if question.kind() == Kind::Ballot && actions.contains(name) => {
                scene.check_question(question)
            }
            (true, ..) => refuse("name", format!("{} must name one ballot", quoted(name)), "rename the scene"),
            _ if scene.correct.is_some() => refuse("correct", "`correct` needs a question".into(), "add `question`"),
            _ if scene.seconds.is_some() => refuse("seconds", "`seconds` needs a question".into(), "add `question`"),
            _ => Ok(()),
        }
    }
}

impl Scene {
    fn check_question(&self, question: &Action) -> Result<(), SpecError> {
        if self.leaderboard {
            let cure = "put `leaderboard = true` in a `[[scene]]` of its own";
            return Err(SpecError::new("leaderboard", "a scene cannot be a question and a leaderboard", cure));
        }
        super::check::check_bounds("seconds", self.seconds.unwrap_or(1), Self::SECONDS)?;
        let (Some(correct), spec) = (&self.correct, question.spec()) else { return Ok(()) };
        let refuse = |cause: String, cure: String| Err(SpecError::new("correct", cause, cure));
        let Some(choices) = &spec.choices else {
            let [low, high] = spec.range.unwrap_or_default();
            let (first, last) = match correct {
                Datum::List(ends) if ends.len() == 2 => (Some(ends[0]), Some(ends[1])),
                other => (other.as_f64(), other.as_f64()),
            };
            if spec.axes == Some(1) && Some(low) <= first && first <= last && last <= Some(high) {
                return Ok(());
            }
            let cure = format!("give one number from {low} to {high}, or the lowest and highest like [{low}, {high}]");
            return refuse(format!("{correct} is no answer to this question"), cure);
        };
        match correct.choices().iter().find(|given| !choices.contains(given)) {
            Some(unknown) => {
                let cure = fields::suggest(unknown, choices.iter().map(String::as_str));
                refuse(format!("{} is not one of the `choices`", quoted(unknown)), cure)
            }
            None if correct.choices().is_empty() => refuse("`correct` has no choice".into(), "give one".into()),
            None if spec.pick.is_some() && question.read(correct).is_err() => refuse(
                format!("nobody could answer {correct}"),
                "list each choice once, and no more than `pick`".into(),
            ),
            None => Ok(()),
        }
    }
}
