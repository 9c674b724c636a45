//! What the operator can change about a running app.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sage_aggregation::{Frame, Kind, Outcome};
use serde::{Deserialize, Serialize};

use crate::app::{App, Cue};
use crate::show::Forced;

/// The operator's controls for one app. They use names, so they outlast edits and restarts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Controls {
    /// Phones show the app for which this is highest, unless it is 0.
    pub featured: u64,
    /// Only sources that have been in may join.
    pub locked: bool,
    /// The ballots that take no more votes.
    pub closed: BTreeSet<String>,
    /// The actions whose results are kept out of frames.
    pub hidden: BTreeSet<String>,
    /// Results that the crowd does not move, in the order of their names.
    pub forced: Vec<Forced>,
    /// For each question that the operator has revealed, its [`Switch::Disclosed`] fingerprint then.
    #[serde(skip)]
    pub disclosed: BTreeMap<String, u64>,
    /// The current scene, if the app has scenes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scene: Option<CurrentScene>,
    /// Whether outputs may press keys, if the operator has said so since the show's start. Otherwise the app file decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub armed: Option<bool>,
}

/// The scene that a show is in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurrentScene {
    /// The scene's name.
    pub name: String,
    /// The scene's index. If an edit takes the name away, the show goes on with the scene in its place.
    pub index: usize,
    /// When the scene's timer started, as records have times.
    pub since: u64,
}

/// The part of the [`Controls`] that an output of keys follows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyControls {
    /// As [`Controls::armed`].
    pub armed: Option<bool>,
    /// The group and the action of each result that is frozen. Its key must not stay down.
    pub frozen: Vec<(String, String)>,
}

/// One of the [`Controls`], in the position that the operator has put it in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Switch {
    /// Sets [`Controls::featured`].
    Featured(u64),
    /// Sets [`Controls::locked`].
    Locked(bool),
    /// The ballot with this name takes no votes.
    Closed(String),
    /// The ballot with this name takes votes.
    Opened(String),
    /// The result of the action with this name is kept out of frames.
    Hidden(String),
    /// The result of the action with this name is in frames.
    Revealed(String),
    /// A question's correct answer may leave the hosts, unless its result is hidden.
    Disclosed {
        /// The question's name.
        action: String,
        /// A hash of the question and its answer. An edit that changes either makes the answer a secret again.
        fingerprint: u64,
    },
    /// Sets [`Controls::scene`].
    Scene(CurrentScene),
    /// A result is frozen or overridden.
    Forced(Forced),
    /// The crowd moves a result.
    Released {
        /// The group's name.
        group: String,
        /// The action's name.
        action: String,
    },
    /// Sets [`Controls::armed`].
    Armed(Option<bool>),
    /// Phones show a cue.
    Cue {
        /// The group's name; or none for everybody.
        group: Option<String>,
        /// What they show.
        cue: Cue,
    },
}

/// Names a switch, whatever its position.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SwitchKey {
    Featured,
    Locked,
    Scene,
    Armed,
    Cue(Option<String>),
    Closed(String),
    Hidden(String),
    Disclosed(String),
    Forced { group: String, action: String },
}

impl Switch {
    pub(crate) fn key(&self) -> SwitchKey {
        match self.clone() {
            Self::Featured(_) => SwitchKey::Featured,
            Self::Locked(_) => SwitchKey::Locked,
            Self::Scene(_) => SwitchKey::Scene,
            Self::Armed(_) => SwitchKey::Armed,
            Self::Cue { group, .. } => SwitchKey::Cue(group),
            Self::Disclosed { action, .. } => SwitchKey::Disclosed(action),
            Self::Closed(action) | Self::Opened(action) => SwitchKey::Closed(action),
            Self::Hidden(action) | Self::Revealed(action) => SwitchKey::Hidden(action),
            Self::Forced(Forced { group, action, .. }) | Self::Released { group, action } => {
                SwitchKey::Forced { group, action }
            }
        }
    }
}

impl Controls {
    /// The switches that give these controls.
    pub fn switches(self) -> impl Iterator<Item = Switch> {
        ([Switch::Featured(self.featured), Switch::Locked(self.locked)].into_iter())
            .chain(self.closed.into_iter().map(Switch::Closed))
            .chain(self.hidden.into_iter().map(Switch::Hidden))
            .chain(self.forced.into_iter().map(Switch::Forced))
    }

    pub(crate) fn set(&mut self, switch: &Switch) {
        if let SwitchKey::Forced { group, action } = switch.key() {
            self.forced.retain(|forced| (&forced.group, &forced.action) != (&group, &action));
        }
        match switch {
            Switch::Featured(featured) => self.featured = *featured,
            Switch::Locked(locked) => self.locked = *locked,
            Switch::Closed(action) => drop(self.closed.insert(action.clone())),
            Switch::Opened(action) => drop(self.closed.remove(action)),
            Switch::Hidden(action) => drop(self.hidden.insert(action.clone())),
            Switch::Revealed(action) => drop(self.hidden.remove(action)),
            Switch::Disclosed { action, fingerprint } => drop(self.disclosed.insert(action.clone(), *fingerprint)),
            Switch::Scene(scene) => self.scene = Some(scene.clone()),
            Switch::Forced(new) => {
                let place = self.forced.partition_point(|held| (&held.group, &held.action) < (&new.group, &new.action));
                self.forced.insert(place, new.clone());
            }
            Switch::Armed(armed) => self.armed = *armed,
            Switch::Released { .. } | Switch::Cue { .. } => {}
        }
    }

    pub(crate) fn forced(&self, group: &str, action: &str) -> Option<&Forced> {
        self.forced.iter().find(|forced| forced.group == group && forced.action == action)
    }

    pub(crate) fn alters_frames(&self) -> bool {
        !self.hidden.is_empty() || !self.forced.is_empty()
    }

    pub(crate) fn for_keys(&self) -> KeyControls {
        let frozen = self.forced.iter().filter(|forced| forced.frozen);
        KeyControls { armed: self.armed, frozen: frozen.map(|own| (own.group.clone(), own.action.clone())).collect() }
    }

    /// `frame` as the operator wants it seen at the time `millis`.
    pub(crate) fn apply(&self, millis: u64, app: &App, mut frame: Arc<Frame>) -> Arc<Frame> {
        if !self.alters_frames() {
            return frame;
        }
        let Frame { groups, totals, .. } = Arc::make_mut(&mut frame);
        for (_, total) in totals.values_mut().flatten().filter(|(action, _)| self.hidden.contains(*action)) {
            *total = Outcome::default();
            total.hidden = true;
        }
        for (group, shown) in app.groups().iter().zip(groups.values_mut()) {
            for action in &group.actions {
                match (shown.actions.get_mut(action.name()), self.forced(&group.name, action.name())) {
                    (Some(_), Some(_)) if action.kind() == Kind::Discrete => {
                        drop(shown.actions.shift_remove(action.name()))
                    }
                    (Some(outcome), _) if self.hidden.contains(action.name()) => {
                        let weight = std::mem::take::<Outcome>(outcome).weight;
                        (outcome.weight, outcome.hidden) = (weight, true);
                    }
                    (Some(outcome), Some(forced)) => forced.impose(millis, action, outcome),
                    _ => {}
                }
            }
        }
        frame
    }
}
