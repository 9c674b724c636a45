//! Scores and ranks. A right answer is one point. Speed only breaks ties, since the Wi-Fi is not fair.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sage_aggregation::SourceKey;

use crate::app::App;
use crate::show::Ledger;

#[derive(Default)]
pub(crate) struct Scoreboard {
    /// Everybody who has answered a question that counts, best first.
    order: Vec<SourceKey>,
    places: BTreeMap<SourceKey, Place>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub score: u32,
    pub rank: u32,
    /// How long after each question's first answer the right ones were given, in all.
    delay_ms: u64,
}

impl Scoreboard {
    /// The scores over the questions whose names `counts` accepts. `app` must have its answers.
    pub fn new(app: &App, ledger: &Ledger, counts: impl Fn(&str) -> bool) -> Self {
        let mut places = BTreeMap::<SourceKey, Place>::new();
        let scored = app.scenes().iter().filter(|scene| scene.correct.is_some() && counts(&scene.name));
        for (scene, question) in scored.filter_map(|scene| Some((scene, app.ballot(&scene.name)?))) {
            let answers = || ledger.ballots_of(&scene.name).filter(|ballot| !ballot.value.is_null());
            let first = answers().map(|ballot| ballot.at).min().unwrap_or(0);
            for ballot in answers() {
                let place = places.entry(ballot.source).or_default();
                if scene.is_right(question, &ballot.value) {
                    (place.score, place.delay_ms) = (place.score + 1, place.delay_ms.saturating_add(ballot.at - first));
                }
            }
        }
        let merit = |place: &Place| (Reverse(place.score), place.delay_ms);
        let mut ranked = Vec::from_iter(places.iter_mut());
        ranked.sort_by_key(|(_, place)| merit(place));
        let mut rank = 1;
        for equals in ranked.chunk_by_mut(|a, b| merit(a.1) == merit(b.1)) {
            equals.iter_mut().for_each(|(_, place)| place.rank = rank);
            rank += equals.len() as u32;
        }
        Self { order: ranked.into_iter().map(|(&source, _)| source).collect(), places }
    }

    pub fn place(&self, source: SourceKey) -> Option<Place> {
        self.places.get(&source).copied()
    }

    /// Every player, best first.
    pub fn ranked(&self) -> impl ExactSizeIterator<Item = (SourceKey, Place)> {
        self.order.iter().map(|source| (*source, self.places[source]))
    }
}
