//! An app: its groups, actions, period and QoS weights.

mod check;
mod cue;
mod doubts;
mod draft;
pub(crate) mod fields;
mod files;
mod merge;
mod outline;
mod reader;
mod scene;
mod scene_draft;
pub(crate) mod spelling;
pub(crate) mod text;
mod translate;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sage_aggregation::{Action, ActionSpec, GroupFrame, Kind, Script, Situation, Summary};
use sage_qos::Weights;
use serde::{Deserialize, Serialize};

use self::check::AppError;
pub use self::cue::Cue;
pub use self::draft::{ActionDraft, AppDraft, GroupDraft};
pub use self::files::{AppFiles, NoFiles, portable_path};
pub use self::outline::{GroupLook, GroupOutline, Outline, SceneOutline};
pub use self::reader::HostKeys;
pub(crate) use self::scene::Scene;
pub use self::text::FileError;
pub(crate) use self::wording::label_of;
use crate::adapt::{Adaptation, Tuning};
use crate::millis;

/// A checked app, with its defaults filled in. Its host publishes all of it but the correct answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "AppSpec", into = "AppSpec")]
pub struct App {
    spec: AppSpec,
    groups: Vec<Group>,
    /// The scenes of each action that is in any.
    action_scenes: BTreeMap<String, BTreeSet<String>>,
}

/// An app as it is published and stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AppSpec {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    pub period_ms: u32,
    pub presence_ms: u32,
    pub max_clients: Option<u32>,
    pub max_clients_per_address: Option<u32>,
    pub max_children: u32,
    pub assign: Assign,
    pub adaptation: Adaptation,
    pub adapt: Tuning,
    pub join_code: Option<String>,
    pub tickets: Option<u32>,
    pub qos: Weights,
    pub groups: Vec<GroupSpec>,
    /// The `[[action]]` tables, and then the scenes' questions.
    pub actions: Vec<AppAction>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scenes: Vec<Scene>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Assign {
    Choose,
    Balance,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct GroupSpec {
    pub name: String,
    pub qos: Weights,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub color: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AppAction {
    #[serde(flatten)]
    pub action: Action,
    pub groups: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<Script>,
    /// The name under which the hosting program has registered the action's algorithm.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub algorithm: Option<String>,
}

/// A group with its own actions at hand. Messages name an action by its index in one of these lists.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Group {
    pub name: String,
    pub weights: Weights,
    /// The group's actions, in the order of the app file.
    pub actions: Vec<Action>,
    /// The continuous actions, which holders fold.
    pub continuous: Vec<Action>,
    /// The script of each continuous action, if it has one.
    pub scripts: Vec<Option<Script>>,
}

/// An action of one group, by its indexes in one layout of an app.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ActionId {
    pub group: u8,
    /// The index among all the group's actions.
    pub action: u8,
}

impl App {
    /// An app with no name, groups or actions, for a show whose log has none yet. Nothing fits it.
    pub(crate) fn empty() -> Self {
        let spec = AppSpec {
            name: String::new(),
            title: None,
            language: None,
            period_ms: 0,
            presence_ms: 0,
            max_clients: None,
            max_clients_per_address: None,
            max_children: 0,
            assign: Assign::Choose,
            adaptation: Adaptation::None,
            adapt: Tuning::DEFAULT,
            join_code: None,
            tickets: None,
            qos: Weights::default(),
            groups: Vec::new(),
            actions: Vec::new(),
            scenes: Vec::new(),
        };
        Self { spec, groups: Vec::new(), action_scenes: BTreeMap::new() }
    }

    /// What sources and frames call the app.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// Whether sources may send less often than the app says, to fit a channel or a processor.
    pub(crate) fn adapts(&self) -> bool {
        self.spec.adaptation != Adaptation::None
    }

    /// The longest period that an adapter may give a source.
    pub(crate) fn longest_period_ms(&self) -> u32 {
        (f64::from(self.spec.period_ms) * self.spec.adapt.max) as u32
    }

    /// The time between the app's frames.
    pub fn period(&self) -> Duration {
        millis(self.spec.period_ms)
    }

    /// Whether any action is a ballot, which a host must store.
    pub fn has_ballots(&self) -> bool {
        self.ballots().next().is_some()
    }

    /// Every action, in the order of the app file.
    pub fn actions(&self) -> impl Iterator<Item = &Action> + Clone {
        self.spec.actions.iter().map(|entry| &entry.action)
    }

    /// The code that sources must present, if the app has one.
    pub fn join_code(&self) -> Option<&str> {
        self.spec.join_code.as_deref()
    }

    /// How many tickets the app admits, if it asks for them.
    pub fn tickets(&self) -> Option<u32> {
        self.spec.tickets
    }

    /// The names of the app's ballots. A name that several groups have may come more than once.
    pub fn ballots(&self) -> impl Iterator<Item = &str> {
        self.actions().filter(|action| action.kind() == Kind::Ballot).map(Action::name)
    }

    /// The action of this name in the group of this name.
    pub fn find(&self, group: &str, action: &str) -> Option<&Action> {
        self.groups[usize::from(self.group_named(group)?)].actions.iter().find(|own| own.name() == action)
    }

    /// A copy of the app with no join code, no tickets and no correct answers.
    pub fn without_secrets(&self) -> Self {
        let mut app = self.without_answers();
        app.spec.join_code = None;
        app.spec.tickets = None;
        app
    }

    /// The QoS weights of each group.
    pub fn weights(&self) -> impl Iterator<Item = Weights> {
        self.groups.iter().map(|group| group.weights)
    }

    /// Tries each script on sample values, and says what looks wrong. A script that does not end is an error.
    pub fn try_scripts(&self) -> Result<Vec<String>, String> {
        let at_rest = |action: &Action| Some((action.name().into(), Summary::default().outcome(action, 0)?));
        let results = GroupFrame::new(0, self.actions().filter_map(at_rest).collect());
        let situation = Situation { tick: 1, population: 0, results };
        let tried = |entry: &AppAction| entry.script.as_ref()?.try_out(&entry.action, &situation).transpose();
        self.spec.actions.iter().filter_map(tried).collect()
    }

    /// The names of the algorithms that the app's host must have registered.
    pub fn algorithms(&self) -> impl Iterator<Item = &str> {
        self.spec.actions.iter().filter_map(|entry| entry.algorithm.as_deref())
    }

    /// Whether batches, reports and requests to the host mean the same in this app and in `other`.
    pub(crate) fn has_layout_of(&self, other: &Self) -> bool {
        self.spec.period_ms == other.spec.period_ms
            && self.groups.len() == other.groups.len()
            && self.groups.iter().zip(&other.groups).all(|(a, b)| a.name == b.name && a.actions == b.actions)
    }

    /// Whether the app has anything that only crew may learn.
    pub(crate) fn is_guarded(&self) -> bool {
        self.needs_code() || self.has_ballots()
    }

    pub(crate) fn needs_code(&self) -> bool {
        self.spec.join_code.is_some() || self.spec.tickets.is_some()
    }

    pub(crate) fn looks(&self) -> impl Iterator<Item = GroupLook> {
        self.spec.groups.iter().cloned().map(|GroupSpec { name, label, color, .. }| GroupLook { name, label, color })
    }

    pub(crate) fn spec(&self) -> &AppSpec {
        &self.spec
    }

    pub(crate) fn groups(&self) -> &[Group] {
        &self.groups
    }

    pub(crate) fn group_named(&self, name: &str) -> Option<u8> {
        self.groups.iter().position(|group| group.name == name).map(|index| index as u8)
    }

    /// The actions of `group` that are current during `scene`, its question first.
    pub(crate) fn current_specs(&self, group: &Group, scene: Option<&str>) -> Vec<ActionSpec> {
        let current = group.actions.iter().filter(|action| self.is_current(scene, action.name()));
        let mut specs = Vec::from_iter(current.map(|action| action.spec().clone()));
        let question = scene.and_then(|scene| self.question(scene));
        specs.sort_by_key(|spec| question.is_none_or(|question| question.name != spec.name));
        specs
    }

    /// The indexes by which messages name this action of this group.
    pub(crate) fn id_of(&self, group: &str, action: &str) -> Option<ActionId> {
        let group = self.group_named(group)?;
        let index = self.groups[usize::from(group)].actions.iter().position(|own| own.name() == action)?;
        Some(ActionId { group, action: index as u8 })
    }

    /// The action that a message names by its indexes, if it is of this kind.
    pub(crate) fn action(&self, ActionId { group, action }: ActionId, kind: Kind) -> Option<&Action> {
        self.groups.get(usize::from(group))?.actions.get(usize::from(action)).filter(|action| action.kind() == kind)
    }
}

impl Group {
    fn new(spec: &GroupSpec, all_actions: &[AppAction]) -> Self {
        let own = all_actions.iter().filter(|entry| entry.groups.contains(&spec.name));
        let continuous = own.clone().filter(|entry| entry.action.kind() == Kind::Continuous);
        Self {
            name: spec.name.clone(),
            weights: spec.qos,
            actions: own.map(|entry| entry.action.clone()).collect(),
            continuous: continuous.clone().map(|entry| entry.action.clone()).collect(),
            scripts: continuous.map(|entry| entry.script.clone()).collect(),
        }
    }

    /// The names of the group's actions.
    pub fn action_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.actions.iter().map(Action::name)
    }

    /// Whether holders run a script on the group's values.
    pub fn folds_by_script(&self) -> bool {
        self.scripts.iter().flatten().any(|script| script.folds())
    }

    /// Whether a script takes every value. Such a value lasts for one tick, and must be seen in that tick alone.
    pub fn takes_all(&self) -> bool {
        self.continuous.iter().any(Action::takes_all)
    }

    /// Two copies of a fold hide a death, so more `replicas` than that take turns: each folds once in this many ticks.
    pub fn ticks_per_fold(&self, replicas: u8) -> u32 {
        let takes_turns = self.folds_by_script() && !self.takes_all();
        if takes_turns { u32::from(replicas / 2).max(1) } else { 1 }
    }

    /// The index among the continuous actions of the action that has this index among all.
    pub fn continuous_index(&self, action: u8) -> usize {
        self.actions[..usize::from(action)].iter().filter(|earlier| earlier.kind() == Kind::Continuous).count()
    }
}

impl TryFrom<AppSpec> for App {
    type Error = AppError;

    /// Checks an app, whether it comes from a draft or from the network.
    fn try_from(spec: AppSpec) -> Result<Self, AppError> {
        spec.check()?;
        let mut action_scenes = BTreeMap::<_, BTreeSet<_>>::new();
        for scene in &spec.scenes {
            for action in &scene.actions {
                action_scenes.entry(action.clone()).or_default().insert(scene.name.clone());
            }
        }
        let groups = spec.groups.iter().map(|group| Group::new(group, &spec.actions)).collect();
        Ok(Self { spec, groups, action_scenes })
    }
}

impl From<App> for AppSpec {
    fn from(app: App) -> Self {
        app.spec
    }
}
