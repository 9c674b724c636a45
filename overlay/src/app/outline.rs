//! An app, as pages see it.

use sage_aggregation::ActionSpec;
use serde::{Deserialize, Serialize};

use super::{App, Group, Scene};

/// What a page needs to show an app. It leaves out the join code.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outline {
    /// The app's name.
    pub name: String,
    /// The text that pages show instead of the name.
    pub title: Option<String>,
    /// The code of the language that pages use, if it is not the browser's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// The scene whose actions the groups have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scene: Option<SceneOutline>,
    /// The time between frames.
    pub period_ms: u32,
    /// Whether sources must present a code.
    pub needs_code: bool,
    /// Whether the code is a ticket.
    pub needs_ticket: bool,
    /// The app's groups.
    pub groups: Vec<GroupOutline>,
}

/// How a group is shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GroupLook {
    /// What sources and frames call the group.
    pub name: String,
    /// The text that pages show instead of the name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The colour, as `#rgb` or `#rrggbb`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<String>,
}

/// One group in an [`Outline`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GroupOutline {
    /// How the group is shown.
    #[serde(flatten)]
    pub look: GroupLook,
    /// The group's actions.
    pub actions: Vec<ActionSpec>,
}

/// One scene of an app, without its correct answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SceneOutline {
    /// The scene's name.
    pub name: String,
    /// The scene's place in the app, from 1.
    pub number: usize,
    /// How many scenes the app has.
    pub of: usize,
    /// The scene's `label`.
    pub label: Option<String>,
    /// The scene's question. Its ballot has the scene's name.
    pub question: Option<String>,
    /// The question's time limit.
    pub seconds: Option<u32>,
    /// Whether the scene shows the leaderboard.
    pub leaderboard: bool,
    /// Whether the projector shows the app's own page, if it has one. In an app with a game, the built-in page takes the
    /// questions, the leaderboards and the pauses.
    pub own_screen: bool,
}

impl App {
    /// The app with the actions of all its scenes.
    pub fn outline(&self) -> Outline {
        self.outline_with(|group| group.actions.iter().map(|action| action.spec().clone()).collect())
    }

    /// What anybody may know of the app during `scene`.
    pub fn outline_in(&self, scene: Option<&str>) -> Outline {
        let index = self.scene_names().position(|name| Some(name) == scene);
        let outline = self.outline_with(|group| self.current_specs(group, scene));
        Outline { scene: index.map(|index| self.scene_outline(index)), ..outline }
    }

    pub(crate) fn scene_outline(&self, index: usize) -> SceneOutline {
        let Scene { name, label, question, seconds, leaderboard, actions, .. } = &self.scenes()[index];
        let is_pause = label.is_some() && actions.is_empty();
        SceneOutline {
            name: name.clone(),
            number: index + 1,
            of: self.scenes().len(),
            label: label.clone(),
            question: self.ballot(name).filter(|_| *question).and_then(|ballot| ballot.spec().label.clone()),
            seconds: *seconds,
            leaderboard: *leaderboard,
            own_screen: self.spec.own_actions() == 0 || !(*question || *leaderboard || is_pause),
        }
    }

    fn outline_with(&self, actions: impl Fn(&Group) -> Vec<ActionSpec>) -> Outline {
        let group = |(look, group): (GroupLook, &Group)| GroupOutline { look, actions: actions(group) };
        Outline {
            language: self.spec.language.clone(),
            scene: None,
            name: self.spec.name.clone(),
            title: self.spec.title.clone(),
            period_ms: self.spec.period_ms,
            needs_code: self.needs_code(),
            needs_ticket: self.spec.tickets.is_some(),
            groups: self.looks().zip(&self.groups).map(group).collect(),
        }
    }
}
