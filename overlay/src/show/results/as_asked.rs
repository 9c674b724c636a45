//! Sorts a session's ballots by the wording that they are to be read against.

use std::collections::BTreeMap;

use crate::app::App;
use crate::show::Show;
use crate::show::ballot_box::BallotBox;

/// Some ballots of one action, and an app that has the action as their voters saw it.
pub(super) struct Asked<'a> {
    pub app: &'a App,
    pub name: &'a str,
    pub ballots: BallotBox,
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
            for (&version, worded) in &ballots.wordings {
                let own = ballots.filtered(worded, name, |entry| entry.answer.version == version);
                let is_reworded = app.rewords(worded, name) && !is_accepted;
                let has_lost_answers = !ballots.tally().stranded.is_empty() && own.tally().stranded.is_empty();
                let is_unasked_since = own.tally().cast() == ballots.tally().cast();
                let is_gone = app.ballot(name).is_none() || (has_lost_answers && is_unasked_since);
                if own.tally().cast() > 0 && (is_reworded || is_gone) {
                    apart.push(version);
                    sorted.former.push(Asked { app: worded, name, ballots: own });
                }
            }
            let ballots = match apart[..] {
                [] => ballots.clone(),
                _ => ballots.filtered(app, name, |entry| !apart.contains(&entry.answer.version)),
            };
            sorted.current.insert(name, Asked { app, name, ballots });
        }
        sorted.former.sort_by_cached_key(Asked::first_vote);
        sorted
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
