//! All the results of a session, with the app's own words. An export is made from them, and an archive keeps them.

use std::collections::BTreeMap;

use sage_aggregation::{Action, Datum, Frame, Kind};
use serde::{Deserialize, Serialize};

use crate::app::App;
use crate::host::Tallies;
use crate::show::{Ballot, Ledger, Scoreboard};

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

impl SessionResults {
    /// Nothing is hidden in them. `frame` has what the ledger cannot give: the results of scripts and of what is no ballot.
    pub fn new(app: &App, ledger: &Ledger, frame: Option<&Frame>) -> Self {
        let (mut tallies, mut actions) = (Tallies::new(app, ledger), Vec::new());
        for (index, group) in (0..).zip(app.groups()) {
            for action in &group.actions {
                let (name, shown) = (action.name(), frame.and_then(|frame| frame.outcome(&group.name, action.name())));
                let outcome = match action.kind() {
                    Kind::Ballot if shown.is_none() || (!action.is_scripted() && action.spec().quorum.is_none()) => {
                        tallies.summary(action, index).outcome(action, 0)
                    }
                    _ => shown.cloned(),
                };
                let Some(outcome) = outcome else { continue };
                let counts = match &outcome.tally {
                    Some(tally) => tally.iter().map(|(choice, &votes)| (choice.as_str().into(), votes)).collect(),
                    None => distribution(tallies.numbers(action, index)),
                };
                let scene = app.scenes().iter().position(|scene| scene.actions.iter().any(|own| own == name));
                let results = ActionResults {
                    group: group.name.clone(),
                    action: name.into(),
                    scene: scene.map(|index| app.scenes()[index].name.clone()),
                    question: action.spec().label.clone(),
                    at: ledger.ballots_of(name).filter(|ballot| !ballot.value.is_null()).map(|ballot| ballot.at).max(),
                    tied: outcome.leaders().filter(|_| outcome.tie).map(Into::into).collect(),
                    voters: outcome.weight,
                    answers: counts.into_iter().enumerate().map(|count| answer(app, action, count)).collect(),
                    value: outcome.value,
                    is_uncounted: false,
                };
                actions.push((scene, results));
            }
        }
        actions.sort_by_key(|&(scene, _)| scene);
        actions.extend(uncounted(app, ledger).map(|results| (None, results)));
        let (scoreboard, has_leaderboard) = (Scoreboard::new(app, ledger, |_| true), app.has_leaderboard());
        let nickname = |source| ledger.nickname(source).filter(|_| has_leaderboard)?.nickname.clone();
        Self {
            app: app.name().into(),
            at: actions.iter().filter_map(|(_, results)| results.at).max(),
            actions: actions.into_iter().map(|(_, results)| results).collect(),
            scores: (scoreboard.ranked())
                .map(|(source, place)| PlayerScore { rank: place.rank, score: place.score, nickname: nickname(source) })
                .collect(),
            has_leaderboard,
        }
    }
}

/// An archive must lose nothing, even if the file has next week's questions by now.
fn uncounted(app: &App, ledger: &Ledger) -> impl Iterator<Item = ActionResults> {
    let mut unfit = BTreeMap::<_, Vec<&Ballot>>::new();
    for ballot in ledger.ballots().filter(|ballot| !ballot.value.is_null() && !ballot.fits(app)) {
        unfit.entry((&ballot.action, &ballot.group)).or_default().push(ballot);
    }
    unfit.into_iter().map(|((action, group), ballots)| {
        let mut answers = BTreeMap::new();
        let values = ballots.iter().flat_map(|ballot| match &ballot.value {
            Datum::Choices(choices) => choices.iter().map(|choice| choice.as_str().into()).collect(),
            value => vec![value.clone()],
        });
        for value in values {
            answers
                .entry(value.to_string())
                .or_insert(AnswerCount { value, label: None, votes: 0, is_correct: None })
                .votes += 1;
        }
        ActionResults {
            group: group.to_string(),
            action: action.to_string(),
            scene: None,
            question: None,
            at: ballots.iter().map(|ballot| ballot.at).max(),
            value: Datum::Null,
            tied: Vec::new(),
            voters: ballots.len() as u32,
            answers: answers.into_values().collect(),
            is_uncounted: true,
        }
    })
}

fn distribution(mut numbers: Vec<f64>) -> Vec<(Datum, u64)> {
    numbers.sort_unstable_by(f64::total_cmp);
    numbers.chunk_by(|a, b| a == b).map(|same| (same[0].into(), same.len() as u64)).collect()
}

fn answer(app: &App, action: &Action, (index, (value, votes)): (usize, (Datum, u64))) -> AnswerCount {
    let is_correct = app.question(action.name()).and_then(|scene| {
        let correct = scene.correct.as_ref()?;
        Some(match &value {
            Datum::Text(choice) => correct.choices().contains(choice),
            number => scene.is_right(action, number),
        })
    });
    let labels = action.spec().labels.as_ref().filter(|_| action.spec().choices.is_some());
    AnswerCount { label: labels.and_then(|labels| labels.get(index).cloned()), value, votes, is_correct }
}
