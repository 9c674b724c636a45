//! Sorts a session's ballots by the wording that they are to be read against.

use std::collections::BTreeMap;

use sage_aggregation::SourceKey;

use crate::app::App;
use crate::show::ballot_box::BallotBox;
use crate::show::scoreboard::{Question, Scoreboard};
use crate::show::{Show, Wording};

/// Some ballots of one action, and an app that has the action as their voters saw it.
pub(super) struct Asked<'a> {
    pub app: &'a App,
    pub name: &'a str,
    pub ballots: BallotBox,
    /// When an edit took the action out of the app, if one has.
    pub removed: Option<u64>,
}

pub(super) struct AsAsked<'a> {
    /// The ballots for the app as it is, by the action's name. Some may have no place in it.
    pub current: BTreeMap<&'a str, Asked<'a>>,
    /// The ballots for questions that an edit has since reworded or removed, the earliest first.
    pub former: Vec<Asked<'a>>,
}

impl<'a> AsAsked<'a> {
    pub fn of(show: &'a Show) -> Self {
        let app = &show.stage.app;
        let mut sorted = Self { current: BTreeMap::new(), former: Vec::new() };
        for (name, ballots) in &show.ballots {
            // To reveal a question is to score its votes as it is worded now.
            let is_accepted = show.stage.keeps_reworded_votes(name) || show.stage.is_disclosed(name);
            let mut apart = Vec::new();
            for (_, Wording { app: worded, until }) in ballots.earlier_wordings(app, name) {
                let alike = ballots.earlier_wordings(app, name).filter(|(_, other)| other.app == *worded);
                let versions = Vec::from_iter(alike.map(|(version, _)| version).filter(|own| !apart.contains(own)));
                let own = ballots.filtered(worded, name, |entry| versions.contains(&entry.answer.version));
                let is_reworded = app.rewords(worded, name) && !is_accepted;
                let has_lost_answers = !ballots.tally().stranded.is_empty() && own.tally().stranded.is_empty();
                let is_unasked_since = own.tally().cast() == ballots.tally().cast();
                let removed = app.ballot(name).is_none().then_some(*until);
                if own.tally().cast() > 0
                    && (is_reworded || removed.is_some() || (has_lost_answers && is_unasked_since))
                {
                    apart.extend(versions);
                    sorted.former.push(Asked { app: worded, name, ballots: own, removed });
                }
            }
            let ballots = match apart[..] {
                [] => ballots.clone(),
                _ => ballots.filtered(app, name, |entry| !apart.contains(&entry.answer.version)),
            };
            sorted.current.insert(name, Asked { app, name, ballots, removed: None });
        }
        sorted.former.sort_by_cached_key(Asked::first_vote);
        sorted
    }

    /// Scores every question, revealed or not. One that has been removed counts for those who have not voted since: the
    /// others have gone on without its point, and may have answered its mended form.
    pub fn scoreboard(&self) -> Scoreboard {
        let mut last_votes = BTreeMap::<SourceKey, u64>::new();
        if self.former.iter().any(|own| own.removed.is_some()) {
            for (source, entry) in self.iter().flat_map(|own| own.ballots.cast()) {
                let last = last_votes.entry(source).or_default();
                *last = entry.at.max(*last);
            }
        }
        let mut scoreboard = Scoreboard::default();
        for own in self.iter() {
            let Some(question) = Question::named(own.app, own.name) else { continue };
            let counts = |source| own.removed.is_none_or(|time| last_votes.get(&source) <= Some(&time));
            scoreboard.add_question_for(question, &own.ballots, counts);
        }
        scoreboard
    }

    pub fn iter(&self) -> impl Iterator<Item = &Asked<'a>> {
        self.former.iter().chain(self.current.values())
    }
}

impl Asked<'_> {
    pub fn first_vote(&self) -> Option<u64> {
        self.ballots.cast().map(|(_, entry)| entry.at).min()
    }
}
