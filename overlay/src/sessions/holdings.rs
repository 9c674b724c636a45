//! What the host holds for each source that asks: its ballots, and its standing in a quiz.

use std::sync::Arc;

use sage_aggregation::{Action, Datum, Keyed, Kind, Named, Time, Value};

use super::pacer::{Pacer, Part};
use super::session::{Participant, participant_mut};
use super::{Context, Sessions};
use crate::app::App;
use crate::identity::{AppId, LinkId};
use crate::serving::host_link::HostLink;
use crate::show::Standing;
use crate::source_protocol::Reply;
use crate::wire::Holding;

/// One session's copy of a [`Holding`].
#[derive(Default)]
pub(super) struct Held {
    /// The index that `ballots` refer to. After an edit it is the old one until the next whole holding.
    index: Arc<BallotIndex>,
    /// In the order of their names' numbers.
    ballots: Vec<Ballot>,
    standing: Option<Standing>,
    has_unsent_ballots: bool,
    has_unsent_standing: bool,
    /// The scene that the source last heard of, if it wants only the current scene's ballots.
    scene: Option<String>,
}

/// The ballot actions of one layout of an app, by name. Groups may have different actions of one name.
#[derive(Default)]
pub(super) struct BallotIndex(Keyed<String, Vec<Action>>);

/// A ballot, by its places in a [`BallotIndex`].
#[derive(Clone, Copy, PartialEq)]
struct Ballot {
    name: u16,
    action: u8,
    value: Value,
}

/// A quiz of 5,000 players and 200 questions has a million ballots at one server.
const _: () = assert!(size_of::<Ballot>() <= 16);

/// The ballots that are current in a scene.
pub(super) struct SceneBallots<'a> {
    scene: Option<&'a str>,
    of_scene: Vec<&'a str>,
    of_no_scene: Vec<&'a str>,
}

impl Sessions {
    /// Notes what the host of `app` holds.
    pub fn on_holdings(&mut self, cx: &mut Context<'_>, app: AppId, holdings: Vec<Holding>) {
        let Some(roster) = self.rosters.get(&app) else { return };
        for holding in holdings {
            for link in roster.links_of(holding.source) {
                let Some(own) = participant_mut(&mut self.sessions, link) else { continue };
                // A change means nothing before the whole, which follows every join.
                if own.join.ballots && (own.held.is_some() || holding.is_whole) {
                    let first = || Box::new(Held { has_unsent_ballots: true, ..Held::default() });
                    own.held.get_or_insert_with(first).absorb(&roster.ballot_index, &holding);
                    own.mark_holding(cx.now, link, &mut self.pacer);
                }
            }
        }
    }
}

impl Participant {
    /// Marks the parts of the holding that the source has yet to be sent.
    pub(super) fn mark_holding(&self, now: Time, link: LinkId, pacer: &mut Pacer) {
        let Some(held) = &self.held else { return };
        if held.has_unsent_ballots {
            pacer.mark(now, Part::Ballots, [link]);
        }
        if held.has_unsent_standing {
            pacer.mark(now, Part::Standing, [link]);
        }
    }
}

impl Held {
    pub fn is_sent(&self) -> bool {
        !self.has_unsent_ballots && !self.has_unsent_standing
    }

    /// The source is being told that the ballot it `sent` is confirmed. A holding that has the ballot is then no news,
    /// unless the host has `counted` it in another form, such as clamped.
    pub fn on_confirmed(&mut self, action: &str, sent: &Datum, counted: &Datum) {
        self.set(action, counted);
        self.has_unsent_ballots |= sent != counted;
    }

    /// A source that comes back to a scene in which it has a ballot is sent that again.
    pub fn enter_scene(&mut self, current: &SceneBallots<'_>) {
        if self.scene.as_deref() != current.scene {
            self.scene = current.scene.map(Into::into);
            self.has_unsent_ballots |= current.of_scene.iter().any(|name| self.find(name).is_some());
        }
    }

    /// The ballots, if they are news: all of them, or only those of one scene.
    pub fn take_ballots(&mut self, only: Option<&SceneBallots<'_>>) -> Option<Reply> {
        if !self.has_unsent_ballots {
            return None;
        }
        let ballots = match only {
            Some(current) => {
                self.enter_scene(current);
                let names = current.of_scene.iter().chain(&current.of_no_scene);
                names.filter_map(|name| self.find(name)).map(|ballot| self.index.write(ballot)).collect()
            }
            None => self.all(),
        };
        self.has_unsent_ballots = false;
        Some(Reply::Ballots(ballots))
    }

    /// The standing, if it is news.
    pub fn take_standing(&mut self) -> Option<Reply> {
        let is_news = std::mem::take(&mut self.has_unsent_standing);
        is_news.then(|| Reply::Standing(Box::new(self.standing.clone().unwrap_or_default())))
    }

    fn absorb(&mut self, index: &Arc<BallotIndex>, holding: &Holding) {
        if holding.is_whole {
            self.replace_ballots(index, &holding.ballots);
        } else {
            for (action, value) in &holding.ballots {
                self.has_unsent_ballots |= self.set(action, value);
            }
        }
        // A verdict names its question, so the end of a verdict is no news by itself.
        if let (Some(new), Some(old)) = (&holding.standing, &self.standing)
            && !self.has_unsent_ballots
            && *new == (Standing { question: None, right: None, ..old.clone() })
        {
            return;
        }
        self.has_unsent_standing |= holding.standing != self.standing;
        self.standing.clone_from(&holding.standing);
    }

    fn replace_ballots(&mut self, index: &Arc<BallotIndex>, whole: &Named<Datum>) {
        let mut ballots = Vec::with_capacity(whole.len());
        ballots.extend(whole.iter().filter_map(|(name, datum)| index.read(name, datum)));
        ballots.sort_unstable_by_key(|ballot| ballot.name);
        let is_same = if Arc::ptr_eq(index, &self.index) { ballots == self.ballots } else { *whole == self.all() };
        self.has_unsent_ballots |= !is_same;
        self.index = index.clone();
        self.ballots = ballots;
    }

    /// Sets or removes one ballot, and says whether that changed anything.
    fn set(&mut self, name: &str, datum: &Datum) -> bool {
        let Some(place) = self.search(name) else { return false };
        match (place, self.index.read(name, datum)) {
            (Ok(place), Some(ballot)) if self.ballots[place] == ballot => return false,
            (Err(_), None) => return false,
            (Ok(place), Some(ballot)) => self.ballots[place] = ballot,
            (Ok(place), None) => _ = self.ballots.remove(place),
            (Err(place), Some(ballot)) => {
                // Doubling would leave up to half of the memory unused.
                if self.ballots.len() == self.ballots.capacity() {
                    self.ballots.reserve_exact(1 + self.ballots.len() / 4);
                }
                self.ballots.insert(place, ballot);
            }
        }
        true
    }

    fn all(&self) -> Named<Datum> {
        self.ballots.iter().map(|&ballot| self.index.write(ballot)).collect()
    }

    fn find(&self, name: &str) -> Option<Ballot> {
        Some(self.ballots[self.search(name)?.ok()?])
    }

    /// Where the ballot of this name is or would be, if the app has such an action.
    fn search(&self, name: &str) -> Option<Result<usize, usize>> {
        let number = self.index.0.get_index_of(name)?;
        Some(self.ballots.binary_search_by_key(&number, |ballot| ballot.name.into()))
    }
}

impl BallotIndex {
    pub fn new(app: &App) -> Self {
        let mut index = Self::default();
        for action in app.actions().filter(|action| action.kind() == Kind::Ballot) {
            let namesakes = index.0.entry(action.name().into()).or_default();
            if !namesakes.contains(action) {
                namesakes.push(action.clone());
            }
        }
        index
    }

    /// Reads a ballot as the host writes it. A null is none.
    fn read(&self, name: &str, datum: &Datum) -> Option<Ballot> {
        let (number, _, namesakes) = self.0.get_full(name)?;
        namesakes.iter().enumerate().find_map(|(place, action)| {
            let value = action.read(datum).ok()??;
            (action.write(value) == *datum).then_some(Ballot { name: number as u16, action: place as u8, value })
        })
    }

    fn write(&self, ballot: Ballot) -> (String, Datum) {
        let action = &self.0[usize::from(ballot.name)][usize::from(ballot.action)];
        (action.name().into(), action.write(ballot.value))
    }
}

impl<'a> SceneBallots<'a> {
    pub fn new(host_link: &'a HostLink) -> Self {
        let app = host_link.app();
        let current = app.ballots().filter(|name| app.is_current(host_link.scene(), name));
        let (of_no_scene, of_scene) = current.partition(|name| app.is_current(None, name));
        Self { scene: host_link.scene(), of_scene, of_no_scene }
    }
}
