//! The app and its switches: which scene is on, what takes votes, what the room may know, and what phones show.

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::Datum;

use super::controls::SwitchKey;
use super::{Controls, CurrentScene, Forced, Game, Record, Switch, Timer};
use crate::app::{App, Cue, Scene};

#[derive(Clone, Debug)]
pub(crate) struct Stage {
    /// The app with its correct answers. It is empty in a log that has no app yet.
    pub app: Arc<App>,
    pub(super) edits: u32,
    /// The fingerprint of each question that has a correct answer.
    pub(super) fingerprints: BTreeMap<String, u64>,
    /// The version of each ballot.
    pub(super) versions: BTreeMap<String, u32>,
    switches: BTreeMap<SwitchKey, Setting>,
    /// What the switches add up to.
    pub controls: Controls,
    /// The current scene, if the app has scenes.
    pub(super) scene_index: Option<usize>,
    /// The highest `since` of any scene, even of an earlier session.
    pub(super) last_since: u64,
}

/// A switch, and when it was set.
#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub switch: Switch,
    pub at: u64,
}

impl Default for Stage {
    fn default() -> Self {
        Self {
            app: Arc::new(App::empty()),
            edits: 0,
            fingerprints: BTreeMap::new(),
            versions: BTreeMap::new(),
            switches: BTreeMap::new(),
            controls: Controls::default(),
            scene_index: None,
            last_since: 0,
        }
    }
}

impl Stage {
    pub(super) fn set_app(&mut self, app: Arc<App>, edits: u32) {
        self.fingerprints = app.fingerprints();
        self.versions = app.ballots().filter_map(|name| Some((name.into(), app.version_of(name)?))).collect();
        self.app = app;
        self.edits = edits;
        self.find_scene();
    }

    pub(super) fn set(&mut self, switch: Switch, at: u64) {
        self.controls.set(&switch);
        if let Switch::Scene(scene) = &switch {
            self.last_since = self.last_since.max(scene.since);
            self.find_scene();
        }
        self.switches.insert(switch.key(), Setting { switch, at });
    }

    /// Drops the switches up to `time`, but for which app phones show.
    pub(super) fn start_afresh(&mut self, time: u64) {
        self.switches.retain(|key, setting| setting.at > time || *key == SwitchKey::Featured);
        self.add_up();
    }

    /// Goes on with the switches of an `earlier` session, as if they had been set at the time `at`. Its scene begins
    /// again. What concerns the whole show, and what the desk says, stays as it is.
    pub(super) fn restore(&mut self, earlier: Self, at: u64) {
        let stays = |key: &SwitchKey| {
            matches!(key, SwitchKey::Featured | SwitchKey::Locked | SwitchKey::Armed | SwitchKey::News(_))
        };
        self.switches.retain(|key, setting| stays(key) || setting.at > at);
        let comes_back =
            |(key, setting): &(&SwitchKey, &Setting)| !stays(key) || setting.switch == Switch::Locked(true);
        for (key, setting) in earlier.switches.iter().filter(comes_back) {
            let switch = match setting.switch.clone() {
                Switch::Scene(scene) => {
                    self.last_since = at.max(self.last_since.saturating_add(1));
                    let timer = if scene.timer == Timer::Running { Timer::AwaitsHost } else { scene.timer };
                    Switch::Scene(CurrentScene { since: self.last_since, timer, ..scene })
                }
                // Edits since then have changed the question, or taken the result's choice away.
                Switch::Revealed(name) if self.fingerprints.contains_key(&name) && !earlier.is_disclosed(&name) => {
                    Switch::Hidden(name)
                }
                Switch::Forced(forced) if !self.can_force(&forced) => continue,
                Switch::Cue { .. } => continue,
                // The runner has gone on with another game since, and must claim this one to learn its state.
                Switch::Game(game) => Switch::Game(Game { runner: None, ..game }),
                switch => switch,
            };
            self.switches.entry(key.clone()).or_insert(Setting { switch, at });
        }
        self.add_up();
    }

    /// Whether the app could give a result that is frozen or overridden.
    pub(super) fn can_force(&self, forced: &Forced) -> bool {
        self.app.find(&forced.group, &forced.action).is_none_or(|action| forced.is_possible(action))
    }

    /// The game, as it was last saved.
    pub fn game(&self) -> Game {
        match self.setting(&SwitchKey::Game) {
            Some(Setting { switch: Switch::Game(game), .. }) => game.clone(),
            _ => Game::default(),
        }
    }

    /// Whether an order has locked or unlocked joins in this session.
    pub fn has_lock_setting(&self) -> bool {
        self.switches.contains_key(&SwitchKey::Locked)
    }

    /// Whether the operator has let the votes for a ballot's earlier wordings count for the one that it has now.
    pub(super) fn keeps_reworded_votes(&self, name: &str) -> bool {
        let kept = self.setting(&SwitchKey::Kept(name.into())).map(|setting| &setting.switch);
        matches!(kept, Some(Switch::Kept { labels, .. }) if *labels == self.app.labels_of(name))
    }

    pub(super) fn setting(&self, key: &SwitchKey) -> Option<&Setting> {
        self.switches.get(key)
    }

    pub(super) fn switches(&self) -> impl ExactSizeIterator<Item = &Switch> {
        self.switches.values().map(|setting| &setting.switch)
    }

    pub(super) fn into_records(self) -> impl Iterator<Item = Record> {
        self.switches.into_values().map(|Setting { switch, at }| Record::Switch { switch, at })
    }

    /// The current scene, with its correct answer.
    pub fn scene(&self) -> Option<&Scene> {
        self.scene_index.map(|index| &self.app.scenes()[index])
    }

    pub fn scene_name(&self) -> Option<&str> {
        self.scene().map(|scene| scene.name.as_str())
    }

    /// Whether the action with this name is in the current scene, or in none.
    pub fn is_current(&self, action: &str) -> bool {
        self.app.is_current(self.scene_name(), action)
    }

    /// Whether the ballot with this name takes votes.
    pub fn is_open(&self, ballot: &str) -> bool {
        self.is_current(ballot) && !self.controls.closed.contains(ballot)
    }

    pub fn current_ballots(&self) -> impl Iterator<Item = &str> {
        self.app.ballots().filter(|name| self.is_current(name))
    }

    /// The current ballots that take no votes.
    pub fn closed_ballots(&self) -> Vec<String> {
        self.current_ballots().filter(|name| !self.is_open(name)).map(Into::into).collect()
    }

    /// When the current question closes by itself, unless it is closed.
    pub fn closing_time(&self) -> Option<u64> {
        let scene = self.scene().filter(|scene| !self.controls.closed.contains(&scene.name))?;
        let current =
            self.controls.scene.as_ref().filter(|own| own.name == scene.name && own.timer == Timer::Running)?;
        Some(current.since.saturating_add(1000 * u64::from(scene.seconds?)))
    }

    /// Whether the current scene is an open question whose timer the operator has yet to start.
    pub(super) fn awaits_operator(&self) -> bool {
        self.scene().is_some_and(|scene| scene.seconds.is_some() && self.is_open(&scene.name))
            && self.controls.scene.as_ref().is_some_and(|current| current.timer == Timer::AwaitsOperator)
    }

    /// Whether the operator has revealed the correct answer of this question, as the app has it now.
    pub fn is_disclosed(&self, question: &str) -> bool {
        self.fingerprints.get(question).is_some_and(|own| self.controls.disclosed.get(question) == Some(own))
            && !self.controls.hidden.contains(question)
    }

    /// The current question's `correct`, if the room may know it.
    pub fn revealed_answer(&self) -> Option<&Datum> {
        self.scene().filter(|scene| self.is_disclosed(&scene.name))?.correct.as_ref()
    }

    /// The cue of the group with this name, and when it began. That is the last one that was ordered for the group in
    /// this scene, or else the scene's own.
    pub fn cue(&self, group: &str) -> Option<(u64, &Cue)> {
        let scene_start = self.scene().and(self.setting(&SwitchKey::Scene)).map_or(0, |setting| setting.at);
        let ordered = |group: Option<&str>| match self.setting(&SwitchKey::Cue(group.map(Into::into)))? {
            Setting { switch: Switch::Cue { cue, .. }, at } if *at >= scene_start => Some((*at, cue)),
            _ => None,
        };
        let latest = [None, Some(group)].into_iter().filter_map(ordered).max_by_key(|&(at, _)| at);
        let standing = latest.or_else(|| Some((scene_start, self.scene()?.cue_for(group)?)));
        standing.filter(|(_, cue)| !cue.is_empty())
    }

    fn add_up(&mut self) {
        self.controls = Controls::default();
        self.switches.values().for_each(|setting| self.controls.set(&setting.switch));
        self.find_scene();
    }

    fn find_scene(&mut self) {
        let last = self.app.scenes().len().checked_sub(1);
        self.scene_index = last.map(|last| match &self.controls.scene {
            None => 0,
            Some(current) => {
                self.app.scene_names().position(|name| name == current.name).unwrap_or(current.index.min(last))
            }
        });
    }
}
