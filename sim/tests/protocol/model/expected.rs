//! What the manual says can be seen of the model's state. Everything is counted anew from the ballots each time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::file::{BONUS, Form, GROUPS, LEADERBOARD, Question};
use super::reference::{Ballot, Held, Model, Name};

/// Two players whose times are closer than this may be ranked either way, since the network has jitter.
const CLOSE_CALL_MS: u64 = 25;

#[derive(Clone, Copy, Default)]
struct Player {
    score: usize,
    delay_ms: u64,
}

type Players = BTreeMap<usize, Player>;

impl Model {
    /// The crowd's own result in one group.
    pub fn result(&self, question: &Question, group: Name) -> Held {
        let values = Vec::from_iter(self.values(question, group));
        if question.form == Form::Number {
            let sum: f64 = values.iter().filter_map(|value| value.as_f64()).sum();
            return Held { value: json!((!values.is_empty()).then(|| sum / values.len() as f64)), ..Held::default() };
        }
        let votes = |choice: Name| {
            let is_picked = |value: &Json| value.as_array().is_some_and(|picks| picks.contains(&json!(choice)));
            values.iter().filter(|value| ***value == choice || is_picked(value)).count()
        };
        let winner = question.choices.iter().min_by_key(|choice| Reverse(votes(choice)));
        let tally = question.choices.iter().map(|&choice| (choice, votes(choice))).collect();
        let voters = (question.form == Form::PickTwo).then_some(values.len());
        Held { value: json!(winner.filter(|_| !values.is_empty())), tally: Some(tally), voters }
    }

    pub fn frame(&self) -> Json {
        let mut outcomes = BTreeMap::new();
        for question in self.current_ballots().into_iter().filter_map(|name| self.file.question(name)) {
            for group in GROUPS {
                outcomes.insert(format!("{group}/{}", question.name), self.outcome(question, group));
            }
        }
        let mut frame = json!({
            "scene": self.scene,
            "closed": Vec::from_iter(self.closed.iter().filter(|name| self.current_ballots().contains(name))),
            "outcomes": [outcomes],
            "totals": [self.totals],
        });
        let players = self.players(|question| self.is_revealed(question));
        if self.scene != LEADERBOARD {
            frame["leaderboard"] = Json::Null;
        } else if !is_close_call(&players) {
            let best = players.iter().filter(|(_, player)| player.score > 0);
            let leaders =
                best.map(|(&person, player)| json!([rank(&players, player), player.score, self.nickname(person)]));
            frame["leaderboard"] = sorted(leaders);
        }
        frame
    }

    pub fn desk(&self) -> Json {
        let current = self.current_ballots();
        let held = self.held.keys().filter(|(_, name)| *name != BONUS || self.file.has_bonus);
        let scene = |name: Name| match self.file.question(name) {
            Some(question) => json!([name, self.counted(question).count(), self.is_revealed(question)]),
            None => json!([name, 0, false]),
        };
        json!({
            "scene": self.scene,
            "scenes": Vec::from_iter(self.file.scenes().into_iter().map(scene)),
            "locked": self.lock == Some(true),
            "featured": self.is_featured,
            "armed": self.armed,
            "closed": Vec::from_iter(self.closed.iter().filter(|name| current.contains(name))),
            "hidden": Vec::from_iter(self.hidden.iter().filter(|name| current.contains(name))),
            "held": Vec::from_iter(held),
            "cues": GROUPS.map(|group| self.cue(group)),
            "nicknames": sorted(self.nicknames.values().flatten().map(|nickname| json!(nickname))),
            "notices": self.notices(),
            "archives": self.archives,
            "undo": Vec::from_iter(self.history.iter().rev().map(|removal| removal.order)),
            "resumable": self.last_session().map(Model::votes).filter(|&votes| votes > 0),
        })
    }

    /// What every source is told.
    pub fn terms(&self, person: usize) -> Json {
        let group = self.groups[&person];
        json!({"group": group, "scene": self.scene, "cue": self.cue(group)})
    }

    /// What a source is told that asks for its ballots.
    pub fn holding(&self, person: usize) -> Json {
        let mut ballots = BTreeMap::new();
        for question in self.file.questions() {
            if let Some((_, ballot)) = self.counted(question).find(|(voter, _)| *voter == person) {
                ballots.insert(question.name, &ballot.value);
            }
        }
        let players = self.players(|question| self.is_revealed(question));
        let player = players.get(&person);
        let mut standing = json!({
            "score": player.map_or(0, |player| player.score),
            "players": player.map_or(0, |_| players.len()),
            "nickname": self.nickname(person),
            "removed": (self.nicknames.get(&person) == Some(&None)).then_some(true),
        });
        if !is_close_call(&players) {
            standing["rank"] = json!(player.map(|player| rank(&players, player)));
        }
        if let Some(question) = self.file.question(self.scene).filter(|question| self.is_revealed(question))
            && let Some(value) = ballots.get(question.name)
        {
            standing["question"] = json!(question.name);
            standing["right"] = json!(question.is_right(value));
        }
        json!({"ballots": [ballots], "standing": standing})
    }

    /// An archive scores every question, revealed or not, and as it was asked.
    pub fn archive(&self) -> Json {
        let mut scores = BTreeMap::<usize, usize>::new();
        for question in self.file.questions().filter(|question| question.correct.is_some()) {
            let is_accepted = self.is_revealed(question) || self.kept.get(question.name) == Some(&question.wording);
            let has_lost_votes = self.counted(question).count() < self.answers(question.name).count();
            for (person, Ballot { asked, value, .. }) in self.answers(question.name) {
                let is_unasked_since = self.answers(question.name).all(|(_, other)| other.asked.is_version_of(asked));
                let is_former =
                    (asked.wording != question.wording && !is_accepted) || (has_lost_votes && is_unasked_since);
                let judge = if is_former { asked } else { question };
                *scores.entry(person).or_default() += usize::from(judge.is_right(value));
            }
        }
        let scores = scores.iter().map(|(&person, score)| json!([score, self.nickname(person)]));
        let answered =
            |person: usize| self.ballots.iter().filter(|(key, own)| key.1 == person && !own.value.is_null()).count();
        let players =
            self.nicknames.iter().filter_map(|(&person, &nickname)| Some(json!([nickname?, answered(person)])));
        json!({"ballots": self.votes(), "scores": sorted(scores), "players": sorted(players)})
    }

    fn outcome(&self, question: &Question, group: Name) -> Json {
        let weight = self.values(question, group).count();
        if self.hidden.contains(question.name) {
            return json!({"weight": weight, "hidden": true, "value": null, "tally": null, "correct": null});
        }
        let Held { value, tally, voters } =
            self.held.get(&(group, question.name)).cloned().unwrap_or(self.result(question, group));
        let weight = voters.unwrap_or(weight);
        let votes = |choice: Name| match &tally {
            Some(tally) => tally.get(choice).copied().unwrap_or(0),
            None => usize::from(value == choice) * weight.max(1),
        };
        let tally = BTreeMap::from_iter(question.choices.iter().map(|&choice| (choice, votes(choice))));
        let tally = (question.form != Form::Number).then_some(tally);
        json!({"weight": weight, "hidden": false, "value": value, "tally": tally, "correct": question.correct})
    }

    fn values(&self, question: &Question, group: Name) -> impl Iterator<Item = &Json> {
        self.counted(question).filter(move |(_, ballot)| ballot.group == group).map(|(_, ballot)| &ballot.value)
    }

    /// A right answer is a point, and is timed from its question's first answer.
    fn players(&self, counts: impl Fn(&Question) -> bool) -> Players {
        let mut players = Players::new();
        for question in self.file.questions().filter(|question| question.correct.is_some() && counts(question)) {
            let first_ms = self.answers(question.name).map(|(_, ballot)| ballot.at_ms).min().unwrap_or(0);
            for (person, ballot) in self.answers(question.name) {
                let player = players.entry(person).or_default();
                if question.is_right(&ballot.value) {
                    player.score += 1;
                    player.delay_ms += ballot.at_ms - first_ms;
                }
            }
        }
        players
    }

    fn nickname(&self, person: usize) -> Option<Name> {
        *self.nicknames.get(&person)?
    }

    fn cue(&self, group: Name) -> Option<&String> {
        self.cues.get(group).filter(|text| !text.is_empty())
    }
}

fn rank(players: &Players, player: &Player) -> usize {
    let merit = |player: &Player| (player.score, Reverse(player.delay_ms));
    1 + players.values().filter(|other| merit(other) > merit(player)).count()
}

fn is_close_call(players: &Players) -> bool {
    let is_close = |a: &Player, b: &Player| a.score == b.score && a.delay_ms.abs_diff(b.delay_ms) < CLOSE_CALL_MS;
    let mut timed = players.values().filter(|player| player.delay_ms > 0);
    timed.any(|player| players.values().filter(|other| is_close(player, other)).count() > 1)
}

/// A list whose order does not matter.
pub fn sorted(items: impl IntoIterator<Item = Json>) -> Json {
    let mut items = Vec::from_iter(items);
    items.sort_by_key(Json::to_string);
    items.into()
}
