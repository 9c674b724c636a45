//! The current scene and its timer. Both are in the journal, so they outlast a restart and a takeover.

use sage_aggregation::{Datum, Time, quoted};
use serde::Serialize;

use super::HostedApp;
use crate::app::fields::suggest;
use crate::app::{Scene, SceneOutline};
use crate::show::{Command, CurrentScene, Order, Switch};
use crate::wire::HostRole;
use crate::wire::table::{PublishedControls, PublishedScene};

/// One scene, as the operator sees it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SceneView {
    /// What anybody may know once the scene is on.
    #[serde(flatten)]
    pub outline: SceneOutline,
    /// The labels of the question's choices, or else of the scene's actions. Only the scene that comes next has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preview: Vec<String>,
    /// The question's `correct`.
    pub correct: Option<Datum>,
    /// Whether the question counts towards the scores yet.
    pub is_revealed: bool,
    /// How many have answered the question.
    pub votes: usize,
}

impl HostedApp {
    /// The index of the current scene, if the app has scenes.
    fn scene_index(&self) -> Option<usize> {
        let (last, current) = (self.app().scenes().len().checked_sub(1)?, self.controls().scene.as_ref());
        let found = |current: &CurrentScene| self.app().scene_names().position(|name| name == current.name);
        Some(current.map_or(0, |current| found(current).unwrap_or(current.index.min(last))))
    }

    /// The current scene, with its correct answer.
    pub(super) fn scene(&self) -> Option<&Scene> {
        self.scene_index().map(|index| &self.with_answers.scenes()[index])
    }

    pub(super) fn scene_name(&self) -> Option<&str> {
        self.scene().map(|scene| scene.name.as_str())
    }

    /// Whether the action with this name is in the current scene, or in none.
    pub(super) fn is_current(&self, action: &str) -> bool {
        self.app().is_current(self.scene_name(), action)
    }

    /// When the current question closes by itself, unless it is closed.
    pub(super) fn closing_time(&self) -> Option<Time> {
        let scene = self.scene().filter(|scene| !self.controls().closed.contains(&scene.name))?;
        let since = self.controls().scene.as_ref().filter(|current| current.name == scene.name)?.since;
        Some(self.journal.time_of(since.saturating_add(1000 * u64::from(scene.seconds?))))
    }

    /// Makes the journal say what the app and the clock imply: which scene is on, that a question whose answer is not
    /// revealed is hidden, and that one whose time is up, or whose answer is known, is closed.
    pub fn follow_scene(&mut self, now: Time) {
        let Some(index) = self.scene_index().filter(|_| self.succession.role == HostRole::Active && !self.replayed)
        else {
            return;
        };
        let Scene { name, correct, .. } = &self.with_answers.scenes()[index];
        let (name, is_scored) = (name.clone(), correct.is_some());
        match self.controls().scene.clone().filter(|current| current.name == name) {
            Some(current) if current.index == index => {}
            Some(current) => self.journal.set(now, Switch::Scene(CurrentScene { index, ..current })),
            None => self.begin_scene(now, index),
        }
        let is_revealed = self.is_disclosed(&name);
        if is_scored && !is_revealed && !self.controls().hidden.contains(&name) {
            self.journal.set(now, Switch::Hidden(name.clone()));
        }
        let is_over = is_revealed || self.closing_time().is_some_and(|time| now >= time);
        if is_over && !self.controls().closed.contains(&name) {
            self.journal.set(now, Switch::Closed(name));
        }
    }

    /// Obeys `next`, `back` or `go`. An order that leads to the current scene changes nothing.
    pub(super) fn change_scene(&mut self, now: Time, command: &Command) -> Result<(), String> {
        let (app, names) = (quoted(self.app().name()), Vec::from_iter(self.app().scene_names()));
        let current = self.scene_index().ok_or_else(|| format!("{app} has no scenes"))?;
        let wanted = match (command.order, &command.scene) {
            (Order::Next, _) => (current + 1).min(names.len() - 1),
            (Order::Back, _) => current.saturating_sub(1),
            (_, None) => return Err("give `scene`, the name of the scene to go to".into()),
            (_, Some(wanted)) => (names.iter().position(|name| name == wanted)).ok_or_else(|| {
                format!("{app} has no scene {}; {}", quoted(wanted), suggest(wanted, names.iter().copied()))
            })?,
        };
        if wanted != current {
            self.begin_scene(now, wanted);
        }
        Ok(())
    }

    /// The ballot with this name is to take votes again. If it is a question, its answer is hidden and its timer restarts.
    pub(super) fn reopen(&mut self, now: Time, name: &str) {
        let was_closed = self.controls().closed.contains(name);
        let question = self.with_answers.question(name);
        let (is_scored, is_timed) =
            question.map_or((false, false), |own| (own.correct.is_some(), own.seconds.is_some()));
        if is_scored && !self.controls().hidden.contains(name) {
            self.journal.set(now, Switch::Hidden(name.into()));
        }
        if let Some(index) = self.scene_index().filter(|_| is_timed && self.scene_name() == Some(name))
            && (was_closed || self.journal.ledger().ballot_count_of(name) == 0)
        {
            self.begin_scene(now, index);
        }
        self.journal.set(now, Switch::Opened(name.into()));
    }

    /// Whether the ballot with this name is a question that closes without an order to.
    pub(super) fn closes_by_itself(&self, name: &str) -> bool {
        self.with_answers.question(name).is_some_and(|scene| scene.seconds.is_some() || scene.correct.is_some())
    }

    /// Only current ballots are named, so neither a table nor a source's terms grow with the scenes.
    pub(super) fn published_controls(&self) -> PublishedControls {
        let controls = self.controls();
        let scene = |scene: &Scene| PublishedScene {
            name: scene.name.clone(),
            since: controls.scene.as_ref().map_or(0, |current| current.since),
            closes_at: self.closing_time(),
            correct: self.revealed_answer().cloned(),
        };
        PublishedControls {
            featured: controls.featured,
            locked: controls.locked,
            closed: self.current_ballots().filter(|&name| controls.closed.contains(name)).map(Into::into).collect(),
            scene: self.scene().map(scene),
        }
    }

    pub(super) fn current_ballots(&self) -> impl Iterator<Item = &str> {
        let scene = self.scene_name();
        self.app().ballots().filter(move |name| self.app().is_current(scene, name))
    }

    pub(super) fn reveal(&mut self, now: Time, action: String) {
        if let Some(&fingerprint) = self.fingerprints.get(&action) {
            self.journal.set(now, Switch::Disclosed { action: action.clone(), fingerprint });
        }
        self.journal.set(now, Switch::Revealed(action));
    }

    /// Whether the operator has revealed the correct answer of this question, as the app has it now.
    pub(super) fn is_disclosed(&self, question: &str) -> bool {
        let controls = self.controls();
        self.fingerprints.get(question).is_some_and(|own| controls.disclosed.get(question) == Some(own))
            && !controls.hidden.contains(question)
    }

    /// The current question's `correct`, if the room may know it.
    pub(super) fn revealed_answer(&self) -> Option<&Datum> {
        self.scene().filter(|scene| self.is_disclosed(&scene.name))?.correct.as_ref()
    }

    pub(super) fn scene_views(&self) -> Vec<SceneView> {
        let (app, next) = (&self.with_answers, self.scene_index().map(|index| index + 1));
        let preview = |scene: &Scene| match app.ballot(&scene.name).filter(|_| scene.question).map(|own| own.spec()) {
            Some(spec) if spec.choices.is_some() => spec.labels.clone().or(spec.choices.clone()).unwrap_or_default(),
            Some(spec) => spec.range.iter().map(|[low, high]| format!("{low} to {high}")).collect(),
            None => scene.actions.clone(),
        };
        let view = |(index, scene): (usize, &Scene)| SceneView {
            outline: app.scene_outline(index),
            preview: if Some(index) == next { preview(scene) } else { Vec::new() },
            correct: scene.correct.clone(),
            is_revealed: self.is_disclosed(&scene.name),
            // Only the active host keeps its tallies up to date.
            votes: match self.succession.role {
                HostRole::Active => self.ballots.tallies.votes(&scene.name),
                _ => self.journal.ledger().ballot_count_of(&scene.name),
            },
        };
        app.scenes().iter().enumerate().map(view).collect()
    }

    /// A recording says which scene is on.
    pub(super) fn replay_scene(&mut self, now: Time, scene: Option<&str>) {
        let index = self.app().scene_names().position(|name| Some(name) == scene);
        index
            .filter(|&index| Some(index) != self.scene_index())
            .into_iter()
            .for_each(|index| self.begin_scene(now, index));
    }

    /// A question that was left while it was open gets its whole time again.
    fn begin_scene(&mut self, now: Time, index: usize) {
        let (name, since) = (self.app().scenes()[index].name.clone(), self.journal.order_time(now));
        self.journal.set(now, Switch::Scene(CurrentScene { name, index, since }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::App;
    use crate::host::{HostConfig, Hosting};
    use crate::identity::Identity;
    use crate::wire;

    #[test]
    fn settings_never_have_the_correct_answer() {
        let app = |answer| {
            App::from_toml(format!("name = 'a'\n[[scene]]\nquestion = 'Q'\nrange = [0, 9]\ncorrect = {answer}"))
                .unwrap()
        };
        let identity = Identity::from_secret([1; 32]);
        let config = HostConfig {
            identity,
            incarnation: 1,
            adapter: None,
            desk_token: String::new(),
            has_key: false,
            is_discovering: false,
        };
        let mut hosted = HostedApp::new(Time::ZERO, &config, Hosting::new(app(3)));
        let (published, file) = (wire::encode(&hosted.settings.app), hosted.app_file);
        hosted.edit(Time::ZERO, app(4), None, &Default::default()).unwrap();
        assert_eq!(wire::encode(&hosted.settings.app), published);
        assert_ne!(hosted.app_file, file, "a standby with other answers has another file");
    }
}
