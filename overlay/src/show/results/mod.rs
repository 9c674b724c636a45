//! All the results of a session, in the words that its voters saw. An export is made from them, and an archive keeps them.

mod as_asked;
mod players;

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::{Action, Datum, Frame, Kind, Outcome, same_text};
use serde::{Deserialize, Serialize};

use self::as_asked::{AsAsked, Asked};
pub use self::players::{GivenAnswer, NamedPlayer, PlayerAnswers};
use super::Show;
use super::ballot_box::BallotBox;
use super::scoreboard::Place;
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
    /// Each action of each group: first those that edits have since reworded or removed, then those of no scene,
    /// then the scenes' in order, and then the uncounted.
    pub actions: Vec<ActionResults>,
    /// Everybody who has answered a question with a `correct`, best first.
    pub scores: Vec<PlayerScore>,
    /// Whether the session had a leaderboard. If not, nobody is named.
    pub has_leaderboard: bool,
    /// What each named player answered. An archive of format 1 has none of it.
    #[serde(default)]
    pub players: PlayerAnswers,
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
    /// The question's `correct`. An archive of format 1 has none.
    #[serde(default)]
    pub correct: Option<Datum>,
    /// When the action's last ballot was cast.
    pub at: Option<u64>,
    /// The value that frames have.
    pub value: Datum,
    /// The choices that share the top, if several do.
    pub tied: Vec<String>,
    /// How many people have contributed.
    pub voters: u32,
    /// Every choice; or each number that a ballot was cast for, and the correct one if all are wrong.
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

impl SessionResults {
    /// How many ballots the session had.
    pub fn votes(&self) -> u64 {
        self.actions.iter().filter(|own| own.at.is_some()).map(|own| u64::from(own.voters)).sum()
    }
}

impl Snapshot {
    /// All that the session has come to, with nothing hidden. This walks every ballot.
    pub fn results(&self) -> SessionResults {
        let show = &self.show;
        let app = &show.stage.app;
        let asked = AsAsked::of(show);
        let mut actions = Vec::new();
        for own in &asked.former {
            let is_own = |(_, action): &(u8, &Action)| action.name() == own.name && action.kind() == Kind::Ballot;
            let in_groups = each_action(own.app).filter(is_own);
            actions.extend(in_groups.filter_map(|(group, action)| ballot_results(own, group, action, None)));
        }
        actions.extend(self.current_results(&asked));
        actions.extend(asked.iter().flat_map(uncounted));

        let scoreboard = asked.scoreboard();
        let score = |Place { source, score, rank }| PlayerScore { rank, score, nickname: show.nicknames.of(source) };
        SessionResults {
            app: app.name().into(),
            at: show.last_vote(),
            actions,
            scores: scoreboard.ranked().map(score).collect(),
            has_leaderboard: app.has_leaderboard() || !show.nicknames.by_source.is_empty(),
            players: PlayerAnswers::of(show, &asked, &scoreboard),
        }
    }

    /// The results of the app as it is, less the questions that have only taken the place of those that were asked.
    fn current_results(&self, asked: &AsAsked<'_>) -> Vec<ActionResults> {
        let app = &self.show.stage.app;
        let has_no_votes = asked.current.values().all(|own| own.ballots.tally().votes == 0);
        let is_unasked = |own: &Asked<'_>| {
            own.ballots.tally().votes == 0 && asked.former.iter().any(|old| has_no_votes || old.name == own.name)
        };
        let mut actions = Vec::new();
        for (group, action) in each_action(app) {
            let name = action.name();
            let shown = self.frame.outcome(&app.groups()[usize::from(group)].name, name);
            let empty = Asked { app, name, ballots: BallotBox::default(), removed: None };
            let own = asked.current.get(name).unwrap_or(&empty);
            if action.kind() != Kind::Ballot {
                actions.extend(shown.map(|outcome| results_of(own, group, action, outcome.clone())));
            } else if !is_unasked(own) {
                actions.extend(ballot_results(own, group, action, shown));
            }
        }
        actions.sort_by_cached_key(|results| app.scene_names().position(|name| Some(name) == results.scene.as_deref()));
        actions
    }
}

/// Each group's index, with each of its actions.
fn each_action(app: &App) -> impl Iterator<Item = (u8, &Action)> {
    (0..).zip(app.groups()).flat_map(|(index, group)| group.actions.iter().map(move |action| (index, action)))
}

/// `shown` is the result in the last frame, which alone knows what a script or a quorum has made of the ballots.
fn ballot_results(asked: &Asked<'_>, group: u8, action: &Action, shown: Option<&Outcome>) -> Option<ActionResults> {
    let needs_frame = action.is_scripted() || action.spec().quorum.is_some();
    let counted = || asked.ballots.tally().summary(action, group).cloned().unwrap_or_default().outcome(action, 0);
    let outcome = shown.filter(|_| needs_frame).cloned().or_else(counted);
    let mut results = results_of(asked, group, action, outcome.clone().unwrap_or_default());
    // A script's result and a point with several axes have neither a tally nor a list of numbers.
    if results.answers.is_empty() {
        let entries = asked.ballots.cast().map(|(_, entry)| &entry.answer);
        let is_counted = |answer| asked.ballots.tally().vote(answer).is_some_and(|vote| vote.id.group == group);
        let values = Vec::from_iter(entries.filter(|answer| is_counted(answer)).map(|answer| &answer.value));
        results.voters = values.len() as u32;
        results.answers = count_values(values.into_iter());
    }
    results.answers.extend(correct_number(asked, &results.answers));
    (outcome.is_some() || results.voters > 0).then_some(results)
}

fn results_of(asked: &Asked<'_>, group: u8, action: &Action, outcome: Outcome) -> ActionResults {
    let Asked { app, name, ballots, .. } = asked;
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
    ActionResults {
        group: app.groups()[usize::from(group)].name.clone(),
        action: (*name).into(),
        scene: scene.map(|scene| scene.name.clone()),
        question: action.spec().label.clone(),
        correct: app.question(name).and_then(|scene| scene.correct.clone()),
        at: ballots.cast().map(|(_, entry)| entry.at).max(),
        tied: outcome.leaders().filter(|_| outcome.tie).map(Into::into).collect(),
        voters: outcome.weight,
        answers,
        value: outcome.value,
        is_uncounted: false,
    }
}

/// The right answer to a question with a range, if all of the `answers` are wrong.
fn correct_number(asked: &Asked<'_>, answers: &[AnswerCount]) -> Option<AnswerCount> {
    let correct = asked.app.question(asked.name)?.correct.as_ref().filter(|correct| correct.choices().is_empty())?;
    if answers.is_empty() || answers.iter().any(|answer| answer.is_correct == Some(true)) {
        return None;
    }
    let (value, label) = match correct {
        Datum::List(ends) => (Datum::Null, Some(format!("{} to {}", ends.first()?, ends.last()?))),
        number => (number.clone(), None),
    };
    Some(AnswerCount { value, label, votes: 0, is_correct: Some(true) })
}

/// The ballots and the picks that even their own app has no place for. An archive must lose nothing.
fn uncounted(asked: &Asked<'_>) -> Vec<ActionResults> {
    let Asked { app, name, ballots, .. } = asked;
    let mut by_group = BTreeMap::<&str, Vec<_>>::new();
    if !ballots.tally().stranded.is_empty() {
        for (_, entry) in ballots.stranded() {
            by_group.entry(&entry.answer.group).or_default().push(entry);
        }
    }
    let mut all = Vec::new();
    for (group, entries) in by_group {
        let mut values = Vec::new();
        let mut voters = 0;
        for entry in &entries {
            let is_counted = ballots.tally().vote(&entry.answer).is_some();
            let lost_picks = || Datum::Choices(entry.answer.lost_choices(app, name));
            values.push(if is_counted { lost_picks() } else { entry.answer.value.clone() });
            voters += u32::from(!is_counted);
        }
        all.push(ActionResults {
            group: group.into(),
            action: (*name).into(),
            scene: None,
            correct: None,
            question: app.ballot(name).and_then(|action| action.spec().label.clone()),
            at: entries.iter().map(|entry| entry.at).max(),
            value: Datum::Null,
            tied: Vec::new(),
            voters,
            answers: count_values(values.iter()),
            is_uncounted: true,
        });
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
        let key = format!("{value:?}");
        answers.entry(key).or_insert(AnswerCount { value, label: None, votes: 0, is_correct: None }).votes += 1;
    }
    answers.into_values().collect()
}

fn answer(app: &App, action: &Action, value: Datum, votes: u64) -> AnswerCount {
    let is_correct = app.question(action.name()).and_then(|scene| {
        let correct = scene.correct.as_ref()?;
        Some(match &value {
            Datum::Text(choice) => correct.choices().iter().any(|right| same_text(right, choice)),
            number => scene.is_right(action, number),
        })
    });
    let spec = action.spec();
    let index = spec.choices.iter().flatten().position(|choice| Some(choice.as_str()) == value.as_str());
    let label = index.and_then(|index| spec.labels.as_ref()?.get(index).cloned());
    AnswerCount { label, value, votes, is_correct }
}
