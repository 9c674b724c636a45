//! What the operator can change about a running app.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sage_aggregation::{Frame, Kind, Outcome};
use serde::{Deserialize, Serialize};

use super::{Forced, Game};
use crate::app::{App, Cue};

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
    /// Whether the timer has started.
    #[serde(default)]
    pub timer: Timer,
}

/// The state of a scene's timer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timer {
    /// The timer has started.
    #[default]
    Running,
    /// The scene was begun while no host ran.
    AwaitsHost,
    /// The show has started in this scene, or the scene had no `seconds` when it began.
    AwaitsOperator,
}

/// The part of the [`Controls`] that an output of keys follows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyControls {
    /// As [`Controls::armed`].
    pub armed: Option<bool>,
    /// The group and the action of each result that is frozen. Its key must not stay down.
    pub frozen: Vec<(String, String)>,
}

/// Something that a show has one of, in its new position: one of the [`Controls`], a cue, a notice or the game.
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
        /// What the phones show.
        cue: Cue,
    },
    /// The desk's line about the last edit, the last order that can be undone, or what a start has done.
    News {
        /// The end of the notice's id.
        subject: String,
        /// None once the line is dismissed.
        text: Option<String>,
        /// The id of the order that the line is about.
        undo: Option<u64>,
    },
    /// The operator has let the votes for a ballot's earlier wordings count for this one.
    Kept {
        /// The ballot's name.
        action: String,
        /// A hash of the ballot's labels. Another rewording raises the question again.
        labels: Option<u32>,
    },
    /// The ids of the notices about uncounted votes that the operator has dismissed since the last edit.
    Dismissed(BTreeSet<String>),
    /// The game's state, and who runs the game.
    Game(Game),
}

/// Names a switch, whatever its position.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SwitchKey {
    Featured,
    Locked,
    Scene,
    Armed,
    Cue(Option<String>),
    Closed(String),
    Hidden(String),
    Disclosed(String),
    Forced { group: String, action: String },
    News(String),
    Kept(String),
    Dismissed,
    Game,
}

impl Switch {
    pub(super) fn key(&self) -> SwitchKey {
        match self.clone() {
            Self::Featured(_) => SwitchKey::Featured,
            Self::Locked(_) => SwitchKey::Locked,
            Self::Scene(_) => SwitchKey::Scene,
            Self::Armed(_) => SwitchKey::Armed,
            Self::News { subject, .. } => SwitchKey::News(subject),
            Self::Kept { action, .. } => SwitchKey::Kept(action),
            Self::Dismissed(_) => SwitchKey::Dismissed,
            Self::Game(_) => SwitchKey::Game,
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

    pub(super) fn set(&mut self, switch: &Switch) {
        match switch {
            Switch::Featured(featured) => self.featured = *featured,
            Switch::Locked(locked) => self.locked = *locked,
            Switch::Armed(armed) => self.armed = *armed,
            Switch::Scene(scene) => self.scene = Some(scene.clone()),
            Switch::Closed(action) => self.closed.extend([action.clone()]),
            Switch::Opened(action) => self.closed.retain(|name| name != action),
            Switch::Hidden(action) => self.hidden.extend([action.clone()]),
            Switch::Revealed(action) => self.hidden.retain(|name| name != action),
            Switch::Disclosed { action, fingerprint } => self.disclosed.extend([(action.clone(), *fingerprint)]),
            Switch::Forced(new) => match self.forced.binary_search_by_key(&new.names(), Forced::names) {
                Ok(place) => self.forced[place] = new.clone(),
                Err(place) => self.forced.insert(place, new.clone()),
            },
            Switch::Released { group, action } => self.forced.retain(|forced| forced.names() != (group, action)),
            Switch::Cue { .. } | Switch::News { .. } | Switch::Kept { .. } | Switch::Dismissed(_) | Switch::Game(_) => {
            }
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
    pub(crate) fn filter(&self, millis: u64, app: &App, mut frame: Arc<Frame>) -> Arc<Frame> {
        if !self.alters_frames() {
            return frame;
        }
        let Frame { groups, totals, .. } = Arc::make_mut(&mut frame);
        for (_, total) in totals.values_mut().flatten().filter(|(action, _)| self.hidden.contains(*action)) {
            hide(total);
        }
        for group in app.groups() {
            let Some(shown) = groups.get_mut(&group.name) else { continue };
            for action in &group.actions {
                let forced = self.forced(&group.name, action.name());
                if forced.is_some() || self.hidden.contains(action.name()) {
                    shown.quorums.shift_remove(action.name());
                }
                let Some(outcome) = shown.actions.get_mut(action.name()) else { continue };
                if forced.is_some() && action.kind() == Kind::Discrete {
                    shown.actions.shift_remove(action.name());
                } else if self.hidden.contains(action.name()) {
                    hide(outcome);
                } else if let Some(forced) = forced {
                    forced.impose(millis, action, outcome);
                }
            }
        }
        frame
    }
}

/// Leaves a result only its weight.
fn hide(outcome: &mut Outcome) {
    let weight = outcome.weight;
    *outcome = Outcome::default();
    outcome.weight = weight;
    outcome.hidden = true;
}
