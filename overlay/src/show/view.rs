//! What frames, phones and the desk read from a show. Nothing here walks the ballots.

use std::sync::Arc;

use sage_aggregation::{Action, Datum, Histogram, Leader, Named, SourceKey, Summary};
use serde::{Deserialize, Serialize};

use super::scoreboard::{Place, Question};
use super::tally::Tally;
use super::{DeskNotice, Order, Removal, Show, notices};
use crate::app::{Cue, Scene, SceneOutline};
use crate::limits;

/// As many as an operator could look through.
const LISTED_NICKNAMES: usize = 1000;

/// A source's score, rank and nickname. Only questions whose answers are revealed count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Standing {
    /// The scene that `right` is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Whether the source's answer to that question was right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub right: Option<bool>,
    /// The source's right answers.
    pub score: u32,
    /// From 1. None if the source has answered no question that counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// How many have a rank, if the source has.
    pub players: u32,
    /// What the leaderboard calls the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nickname: Option<String>,
    /// Whether the operator has removed the source's nickname.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
}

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
    /// Whether the scene is on, and its timer waits for the operator.
    pub is_waiting: bool,
}

/// Somebody who has a nickname.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlayerView {
    /// What [`crate::Command::player`] takes.
    pub id: String,
    /// Another player may have the same.
    pub nickname: String,
    /// The player's right answers to revealed questions.
    pub score: u32,
}

/// An order that can be undone.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UndoView {
    /// The value for [`Order::Undo`].
    pub id: String,
    /// The kind of order.
    pub order: Order,
    /// What the order did.
    pub text: String,
    /// When the order was given, in milliseconds since 1970.
    pub at: u64,
}

/// The session that is on.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SessionView {
    /// When the session began, in milliseconds since 1970.
    pub started: u64,
    /// The session's ballots, less the withdrawn.
    pub votes: usize,
    /// The session that [`Order::Resume`] would bring back, if it has votes.
    pub resumable: Option<LastSession>,
}

/// The session before the one that is on.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LastSession {
    /// As [`crate::SessionResults::at`], so the desk can find the session's archive.
    pub at: u64,
    /// The session's ballots, less the withdrawn.
    pub votes: usize,
}

pub(super) fn player_id(source: SourceKey) -> String {
    format!("{:016x}", source.0)
}

/// Works out the standings of many sources, which have most of the work in common.
pub(crate) struct Standings<'a> {
    show: &'a Show,
    has_nicknames: bool,
    /// The current question, if it is revealed.
    revealed: Option<(&'a str, Question<'a>)>,
}

impl Standings<'_> {
    pub fn of(&self, source: SourceKey) -> Standing {
        let Show { ballots, scoreboard, nicknames, .. } = self.show;
        let mut standing = Standing::default();
        if let Some((name, question)) = self.revealed
            && let Some(entry) = ballots.get(name).and_then(|ballots| ballots.get(source))
            && !entry.answer.value.is_null()
        {
            standing.question = Some(name.into());
            standing.right = Some(question.is_right(&entry.answer.value));
        }
        if let Some(place) = scoreboard.place(source) {
            standing.score = place.score;
            standing.rank = Some(place.rank);
            standing.players = scoreboard.players() as u32;
        }
        if let Some(named) = nicknames.by_source.get(&source).filter(|_| self.has_nicknames) {
            standing.nickname = named.nickname.clone();
            standing.removed = named.nickname.is_none();
        }
        standing
    }
}

/// For frames.
impl Show {
    pub(crate) fn summary(&self, action: &Action, group: u8) -> Arc<Summary> {
        self.tally(action.name()).and_then(|tally| tally.summary(action, group)).cloned().unwrap_or_default()
    }

    pub(crate) fn histogram(&self, action: &Action, group: u8) -> Option<Histogram> {
        self.tally(action.name())?.histogram(action, group)
    }

    pub(crate) fn leaders(&self) -> Vec<Leader> {
        let leader = |place: Place| Leader::new(place.rank, place.score, self.nicknames.of(place.source));
        self.scoreboard.ranked().take(limits::LEADERS).filter(|place| place.score > 0).map(leader).collect()
    }

    pub(super) fn tally(&self, action: &str) -> Option<&Tally> {
        Some(self.ballots.get(action)?.tally())
    }
}

/// For phones.
impl Show {
    /// The index of the group that a source has been let into, if the app still has that group.
    pub(crate) fn group_of(&self, source: SourceKey) -> Option<u8> {
        self.stage.app.group_named(&self.members.by_source.get(&source)?.group)
    }

    pub(crate) fn has_admitted(&self, credentials: &[u64]) -> bool {
        self.members.has_any_of(credentials)
    }

    /// The ballot of a source on one action, if it counts.
    pub(crate) fn counted_ballot(&self, action: &str, source: SourceKey) -> Option<Datum> {
        self.ballots.get(action)?.counted(&self.stage.app, source)
    }

    /// All the ballots of a source that count.
    pub(crate) fn counted_ballots(&self, source: SourceKey) -> Named<Datum> {
        let all = self.ballots.iter().map(|(name, ballots)| (name, ballots.counted(&self.stage.app, source)));
        all.filter_map(|(name, value)| value.map(|value| (name.to_string(), value))).collect()
    }

    /// None unless the app has a leaderboard or a correct answer.
    pub(crate) fn standings(&self) -> Option<Standings<'_>> {
        let has_nicknames = self.stage.app.has_leaderboard();
        let revealed = self.stage.revealed_answer().and(self.stage.scene_name());
        let revealed = revealed.and_then(|name| Some((name, Question::named(&self.stage.app, name)?)));
        let is_quiz = has_nicknames || !self.stage.fingerprints.is_empty();
        is_quiz.then_some(Standings { show: self, has_nicknames, revealed })
    }

    /// Changes whenever a score or a rank may have, within one session.
    pub(crate) fn scores_version(&self) -> u64 {
        self.scoreboard.version
    }
}

/// For the desk.
impl Show {
    pub(crate) fn scene_views(&self) -> Vec<SceneView> {
        let app = &self.stage.app;
        let next = self.stage.scene_index.map(|index| index + 1);
        let preview = |scene: &Scene| match app.ballot(&scene.name).filter(|_| scene.question).map(Action::spec) {
            Some(spec) if spec.choices.is_some() => spec.labels.clone().or(spec.choices.clone()).unwrap_or_default(),
            Some(spec) => spec.range.iter().map(|[low, high]| format!("{low} to {high}")).collect(),
            None => scene.actions.clone(),
        };
        let view = |(index, scene): (usize, &Scene)| SceneView {
            outline: app.scene_outline(index),
            preview: if Some(index) == next { preview(scene) } else { Vec::new() },
            correct: scene.correct.clone(),
            is_revealed: self.stage.is_disclosed(&scene.name),
            votes: self.tally(&scene.name).map_or(0, |tally| tally.votes),
            is_waiting: self.stage.scene_index == Some(index) && self.stage.awaits_operator(),
        };
        app.scenes().iter().enumerate().map(view).collect()
    }

    /// What a start of the host has archived by itself, unless the operator has seen to that.
    pub fn notices_of_start(&self) -> Vec<DeskNotice> {
        let ids = [notices::IDLE, notices::SET_ASIDE].map(|subject| format!("{}/{subject}", self.stage.app.name()));
        self.notices().into_iter().filter(|notice| ids.contains(&notice.id)).collect()
    }

    pub(crate) fn notices(&self) -> Vec<DeskNotice> {
        notices::current(self).into_iter().map(|(notice, _)| notice).collect()
    }

    /// The cues that stand, by the names of their groups.
    pub(crate) fn cue_views(&self) -> Named<Cue> {
        let names = self.stage.app.groups().iter().map(|group| &group.name);
        names.filter_map(|name| Some((name.clone(), self.stage.cue(name)?.1.clone()))).collect()
    }

    /// The best players, and then those who were the last to choose a nickname.
    pub(crate) fn player_views(&self) -> Vec<PlayerView> {
        if !self.stage.app.has_leaderboard() {
            return Vec::new();
        }
        let best = Vec::from_iter(self.scoreboard.ranked().take(limits::LEADERS).map(|place| place.source));
        let others = self.nicknames.latest_first().filter(|source| !best.contains(source));
        let view = |source| {
            let score = self.scoreboard.place(source).map_or(0, |place| place.score);
            Some(PlayerView { id: player_id(source), nickname: self.nicknames.of(source)?, score })
        };
        best.iter().copied().chain(others).filter_map(view).take(LISTED_NICKNAMES).collect()
    }

    /// The latest first.
    pub(crate) fn undo_views(&self) -> Vec<UndoView> {
        let mut views = Vec::new();
        for entry in self.history.entries().rev().filter(|entry| entry.can_be_undone()) {
            let order = match entry.order.removal {
                Removal::Reset | Removal::SetAside | Removal::Withdrawal => Order::Reset,
                Removal::Move => Order::Move,
                Removal::Unname => Order::Unname,
                Removal::Afresh | Removal::Idle => Order::Afresh,
                Removal::Resume => Order::Resume,
            };
            let at = entry.order.id;
            views.push(UndoView { id: at.to_string(), order, text: entry.order.text.clone(), at });
        }
        views
    }

    pub(crate) fn session_view(&self) -> SessionView {
        let describe = |last: &Show| Some(LastSession { at: last.last_vote()?, votes: last.cast_count() });
        SessionView {
            started: self.session_start.or(self.run().map(|run| run.created)).unwrap_or(0),
            votes: self.cast_count(),
            resumable: self.history.last_session().and_then(describe),
        }
    }
}
