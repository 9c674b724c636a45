//! What each named player answered. Whoever has no nickname is in no row.

use std::collections::BTreeMap;

use sage_aggregation::{Datum, SourceKey};
use serde::{Deserialize, Serialize};

use super::as_asked::{AsAsked, Asked};
use crate::app::label_of;
use crate::show::Show;
use crate::show::scoreboard::{Question, Scoreboard};

/// A table with a row for each named player, and a column for each question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlayerAnswers {
    /// The wording of each question that has votes, in the order of their first votes.
    pub questions: Vec<String>,
    /// Each answer that a named player gave. A large quiz has a million cells, and few answers.
    pub answers: Vec<GivenAnswer>,
    /// The best first.
    pub players: Vec<NamedPlayer>,
}

/// One answer in [`PlayerAnswers`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GivenAnswer {
    /// The index of the question.
    pub question: usize,
    /// The number, or the labels of the choices.
    pub value: Datum,
    /// None if the question has no `correct`.
    pub is_right: Option<bool>,
}

/// One row of [`PlayerAnswers`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedPlayer {
    /// The player's last nickname.
    pub nickname: String,
    /// From 1. None if the player has answered no question with a `correct`.
    pub rank: Option<u32>,
    /// The player's right answers.
    pub score: u32,
    /// The indexes of the player's answers.
    pub answers: Vec<u32>,
}

impl PlayerAnswers {
    pub(super) fn of(show: &Show, asked: &AsAsked<'_>, scoreboard: &Scoreboard) -> Self {
        let mut rows = BTreeMap::<SourceKey, NamedPlayer>::new();
        for (&source, named) in &show.nicknames.by_source {
            let Some(nickname) = named.nickname.clone() else { continue };
            let place = scoreboard.place(source);
            let rank = place.map(|place| place.rank);
            let score = place.map_or(0, |place| place.score);
            rows.insert(source, NamedPlayer { nickname, rank, score, answers: Vec::new() });
        }
        let mut table = Self::default();
        if rows.is_empty() {
            return table;
        }
        let mut questions = Vec::from_iter(asked.iter().filter(|own| own.ballots.tally().cast() > 0));
        questions.sort_by_cached_key(|own| own.first_vote());
        for own in questions {
            table.add_column(own, &mut rows);
        }
        table.players = rows.into_values().collect();
        table.players.sort_by_key(|player| player.rank.unwrap_or(u32::MAX));
        table
    }

    fn add_column(&mut self, asked: &Asked<'_>, rows: &mut BTreeMap<SourceKey, NamedPlayer>) {
        let spec = asked.app.ballot(asked.name).map(|action| action.spec());
        let scored = Question::named(asked.app, asked.name);
        let label = |choice: &String| spec.and_then(|spec| label_of(spec, choice)).unwrap_or(choice).to_owned();
        let mut indexes = BTreeMap::new();
        for (source, entry) in asked.ballots.cast() {
            let Some(row) = rows.get_mut(&source) else { continue };
            let index = indexes.entry(&entry.answer).or_insert_with(|| {
                let given = &entry.answer.value;
                let value = match given.choices() {
                    [] => given.clone(),
                    choices => Datum::Choices(choices.iter().map(label).collect()),
                };
                let is_right = scored.map(|question| question.is_right(given));
                self.answers.push(GivenAnswer { question: self.questions.len(), value, is_right });
                self.answers.len() as u32 - 1
            });
            row.answers.push(*index);
        }
        self.questions.push(spec.and_then(|spec| spec.label.as_deref()).unwrap_or(asked.name).into());
    }
}
