//! The host's output for one tick.

use std::hash::{BuildHasherDefault, DefaultHasher};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Action, AggregateKind, Datum, GameState, Histogram};

/// Things by name, in the order of the app file.
pub type Named<T> = IndexMap<String, T, BuildHasherDefault<DefaultHasher>>;

/// What the whole crowd wants at one tick.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Frame {
    /// The app's name.
    pub app: String,
    /// Rises by one per period, and jumps after a stall.
    pub tick: u64,
    /// The state that a game has given the show to keep.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub game: Option<GameState>,
    /// Whether a page or a program is running the game: it has set or claimed it within the last 1.5 s.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub game_running: bool,
    /// The current scene, if the app has scenes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scene: Option<String>,
    /// The time until the scene's question closes by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remaining_ms: Option<u32>,
    /// Every group of the app.
    pub groups: Named<GroupFrame>,
    /// The ballots of this frame that take no votes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub closed: Vec<String>,
    /// The presses so far, by group and action: since the host started, the scene began or the action was reset. Each
    /// value is a count, and each weight is 0.
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub totals: Named<Named<Outcome>>,
    /// The best players, while the scene is a leaderboard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaderboard: Option<Vec<Leader>>,
}

/// One row of a leaderboard.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leader {
    /// From 1. Players with the same score and speed share a rank.
    pub rank: u32,
    /// The player's right answers.
    pub score: u32,
    /// None if the player has chosen none, or the operator has removed it.
    pub nickname: Option<String>,
}

/// One group's part of a [`Frame`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GroupFrame {
    /// How many sources are present, whether or not they do anything.
    pub population: u32,
    /// How far each quorum of presses has come. One that is hidden, frozen or of another scene is left out.
    #[serde(default, skip_serializing_if = "Named::is_empty")]
    pub quorums: Named<QuorumProgress>,
    /// Every continuous action and ballot, and the discrete actions that happened in this tick. Those of other scenes are
    /// left out.
    pub actions: Named<Outcome>,
}

/// How far a group is from a quorum of presses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QuorumProgress {
    /// How many sources have pressed within the window. It reaches `needed` only in a frame in which the quorum fires.
    pub pressed: u32,
    /// How many make the quorum.
    pub needed: u32,
}

/// The result of one action in one group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// What the group decided.
    pub value: Datum,
    /// How many distinct sources contributed.
    pub weight: u32,
    /// Votes or presses for each choice, if the action has choices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tally: Option<Named<u64>>,
    /// Whether the operator has yet to reveal the result. The value is then null, and there is no tally.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// Whether two choices or more of a vote share the top. The value is then `rest`, or the first of them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tie: bool,
    /// How the answers are spread, if they are typed numbers or answer a question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub histogram: Option<Histogram>,
    /// The `correct` of a question, once it is revealed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correct: Option<Datum>,
}

impl Leader {
    #[doc(hidden)]
    pub fn new(rank: u32, score: u32, nickname: Option<String>) -> Self {
        Self { rank, score, nickname }
    }
}

impl Frame {
    /// A frame of `app` with these groups.
    pub fn new(app: String, tick: u64, groups: Named<GroupFrame>) -> Self {
        Self { app, tick, groups, ..Self::default() }
    }

    /// The result of `action` in `group`, if this frame has one.
    pub fn outcome(&self, group: &str, action: &str) -> Option<&Outcome> {
        self.groups.get(group)?.actions.get(action)
    }
}

impl Outcome {
    /// The choices that have the most votes, in the order of the app file. With no votes there is none.
    pub fn leaders(&self) -> impl Iterator<Item = &str> {
        leaders(self.tally.as_ref())
    }
}

impl Action {
    /// Whether this is a vote, and several choices share the top of `tally`.
    pub fn is_tied(&self, tally: Option<&Named<u64>>) -> bool {
        self.spec().aggregate == AggregateKind::Vote && leaders(tally).nth(1).is_some()
    }
}

fn leaders(tally: Option<&Named<u64>>) -> impl Iterator<Item = &str> {
    let most = tally.and_then(|tally| tally.values().max()).filter(|&&most| most > 0);
    tally.into_iter().flatten().filter(move |(_, votes)| Some(*votes) == most).map(|(choice, _)| choice.as_str())
}

impl GroupFrame {
    /// A group with these results.
    pub fn new(population: u32, actions: Named<Outcome>) -> Self {
        Self { population, quorums: Named::default(), actions }
    }
}
