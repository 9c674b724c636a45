//! All the results of a session, with the app's own words. An export is made from them, and an archive keeps them.

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::{Action, Datum, Frame, Kind};
use serde::{Deserialize, Serialize};

use super::Show;
use super::scoreboard::{Place, Question, Scoreboard};
use crate::app::App;

/// A show at one moment. Taking one costs next to nothing, and any thread can work out its results.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The show.
    pub show: Show,
    /// The last frame, or an empty one. It has what the show cannot give: the results of scripts, and of what is no ballot.
    pub frame: Arc<Frame>,
}

/// What a session has come to. It needs no app file to be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionResults {
    /// The app's name.
    pub app: String,
    /// When the last ballot was cast, in milliseconds since 1970.
    pub at: Option<u64>,
    /// Each action of each group: those of no scene, then the scenes' in order, and then the uncounted.
    pub actions: Vec<ActionResults>,
    /// Everybody who has answered a question with a `correct`, best first.
    pub scores: Vec<PlayerScore>,
    /// Whether the app has a leaderboard. If not, nobody is named.
    pub has_leaderboard: bool,
}

/// The result of one action in one group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionResults {
    /// The group's name.
    pub group: String,
    /// The action's name.
    pub action: String,
    /// The first scene that has the action.
    pub scene: Option<String>,
    /// The action's label.
    pub question: Option<String>,
    /// When the action's last ballot was cast.
    pub at: Option<u64>,
    /// The value that frames have.
    pub value: Datum,
    /// The choices that share the top, if several do.
    pub tied: Vec<String>,
    /// How many people have contributed.
    pub voters: u32,
    /// Every choice, or each number that a ballot was cast for.
    pub answers: Vec<AnswerCount>,
    /// Whether these are ballots that an edit has left no place for. They have no result.
    #[serde(default)]
    pub is_uncounted: bool,
}

/// One answer in an [`ActionResults`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnswerCount {
    /// The choice or the number.
    pub value: Datum,
    /// The choice's label.
    pub label: Option<String>,
    /// How many gave the answer.
    pub votes: u64,
    /// Whether the answer is correct, or part of the correct one. None if the question has no `correct`.
    pub is_correct: Option<bool>,
}

/// One player in a [`SessionResults`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlayerScore {
    /// From 1.
    pub rank: u32,
    /// The player's right answers.
    pub score: u32,
    /// The player's nickname, if the app has a leaderboard.
    pub nickname: Option<String>,
}

impl Snapshot {
    /// All that the session has come to, with nothing hidden. This walks every ballot.
    pub fn results(&self) -> SessionResults {
        let show = &self.show;
        let app = &show.stage.app;
        let mut actions = Vec::new();
        for (index, group) in (0..).zip(app.groups()) {
            actions.extend(group.actions.iter().filter_map(|action| self.action_results(index, action)));
        }
        actions.sort_by_cached_key(|results| app.scene_names().position(|name| Some(name) == results.scene.as_deref()));
        actions.extend(uncounted(show));

        let mut scoreboard = Scoreboard::default();
        for (name, ballots) in &show.ballots {
            if let Some(question) = Question::named(app, name) {
                scoreboard.add_question(question, ballots);
            }
        }
        let has_leaderboard = app.has_leaderboard();
        let score = |Place { source, score, rank }| PlayerScore {
            rank,
            score,
            nickname: show.nicknames.of(source).filter(|_| has_leaderboard),
        };
        SessionResults {
            app: app.name().into(),
            at: actions.iter().filter_map(|results| results.at).max(),
            actions,
            scores: scoreboard.ranked().map(score).collect(),
            has_leaderboard,
        }
    }

    fn action_results(&self, group: u8, action: &Action) -> Option<ActionResults> {
        let app = &self.show.stage.app;
        let name = action.name();
        let group_name = &app.groups()[usize::from(group)].name;
        let shown = self.frame.outcome(group_name, name);
        let needs_frame = action.is_scripted() || action.spec().quorum.is_some();
        let outcome = match action.kind() {
            Kind::Ballot if shown.is_none() || !needs_frame => self.show.summary(action, group).outcome(action, 0)?,
            _ => shown?.clone(),
        };
        let ballots = self.show.ballots.get(name).cloned().unwrap_or_default();
        let answers = match &outcome.tally {
            Some(tally) => {
                tally.iter().map(|(choice, &votes)| answer(app, action, choice.as_str().into(), votes)).collect()
            }
            None => {
                let numbers = ballots.tally().numbers(action, group).into_iter();
                numbers.map(|(number, votes)| answer(app, action, number.into(), votes.into())).collect()
            }
        };
        let scene = app.scenes().iter().find(|scene| scene.actions.iter().any(|own| own == name));
        Some(ActionResults {
            group: group_name.clone(),
            action: name.into(),
            scene: scene.map(|scene| scene.name.clone()),
            question: action.spec().label.clone(),
            at: ballots.cast().map(|(_, entry)| entry.at).max(),
            tied: outcome.leaders().filter(|_| outcome.tie).map(Into::into).collect(),
            voters: outcome.weight,
            answers,
            value: outcome.value,
            is_uncounted: false,
        })
    }
}

/// The ballots that the app has no place for. An archive must lose nothing, even if the file has next week's questions.
fn uncounted(show: &Show) -> Vec<ActionResults> {
    let mut all = Vec::new();
    for (action, ballots) in show.ballots.iter().filter(|(_, ballots)| !ballots.tally().stranded.is_empty()) {
        let mut by_group = BTreeMap::<&str, Vec<_>>::new();
        for (_, entry) in ballots.stranded() {
            by_group.entry(&entry.answer.group).or_default().push(entry);
        }
        all.extend(by_group.into_iter().map(|(group, entries)| ActionResults {
            group: group.into(),
            action: action.to_string(),
            scene: None,
            question: None,
            at: entries.iter().map(|entry| entry.at).max(),
            value: Datum::Null,
            tied: Vec::new(),
            voters: entries.len() as u32,
            answers: count_values(entries.iter().map(|entry| &entry.answer.value)),
            is_uncounted: true,
        }));
    }
    all
}

/// How often each value comes. A ballot of several choices counts for each.
fn count_values<'a>(ballots: impl Iterator<Item = &'a Datum>) -> Vec<AnswerCount> {
    let values = ballots.flat_map(|value| match value {
        Datum::Choices(choices) => choices.iter().map(|choice| choice.as_str().into()).collect(),
        value => vec![value.clone()],
    });
    let mut answers = BTreeMap::new();
    for value in values {
        let key = value.to_string();
        answers.entry(key).or_insert(AnswerCount { value, label: None, votes: 0, is_correct: None }).votes += 1;
    }
    answers.into_values().collect()
}

fn answer(app: &App, action: &Action, value: Datum, votes: u64) -> AnswerCount {
    let is_correct = app.question(action.name()).and_then(|scene| {
        let correct = scene.correct.as_ref()?;
        Some(match &value {
            Datum::Text(choice) => correct.choices().contains(choice),
            number => scene.is_right(action, number),
        })
    });
    let spec = action.spec();
    let index = spec.choices.iter().flatten().position(|choice| Some(choice.as_str()) == value.as_str());
    let label = index.and_then(|index| spec.labels.as_ref()?.get(index).cloned());
    AnswerCount { label, value, votes, is_correct }
}
