//! The orders that can be taken back, each with what it has removed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Show;
use crate::limits;

/// An order that removes something from the show. The record comes just before those that do the removing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undoable {
    /// When the order was given. A round or a session that the order begins has this name.
    #[serde(rename = "undoable")]
    pub id: u64,
    /// What kind of order it is.
    pub removal: Removal,
    /// The ballots that the order is about. None stands for all.
    pub actions: Vec<String>,
    /// The id of the session in which the order was given; or, once it is undone, in which that was done.
    pub session: u64,
    /// What the order did, as a sentence.
    pub text: String,
    /// When the order was taken back, if it was. Another host may have yet to hear of that.
    pub undone: Option<u64>,
}

/// The ways in which something leaves a show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Removal {
    /// A reset has voided whole ballots.
    Reset,
    /// So has a start of the host, since they were reworded while it was stopped.
    SetAside,
    /// A reset has withdrawn the votes from before a rewording.
    Withdrawal,
    /// Votes have been moved to another choice.
    Move,
    /// A nickname has been removed.
    Unname,
    /// The operator has started afresh.
    Afresh,
    /// A start of the host has ended an idle session.
    Idle,
    /// A session has made way for the one before it.
    Resume,
}

/// A clone shares the entries.
#[derive(Clone, Debug, Default)]
pub(super) struct History(BTreeMap<u64, Arc<Entry>>);

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub order: Undoable,
    /// The ballots, nicknames and switches as they were before the order. For a session, that is the whole show.
    pub removed: Show,
}

impl Removal {
    pub(super) fn ends_session(self) -> bool {
        matches!(self, Self::Afresh | Self::Idle | Self::Resume)
    }

    pub(super) fn begins_round(self) -> bool {
        matches!(self, Self::Reset | Self::SetAside)
    }

    fn is_about_ballots(self) -> bool {
        !self.ends_session() && self != Self::Unname
    }
}

impl Undoable {
    pub(super) fn is_undone(&self) -> bool {
        self.undone.is_some()
    }

    pub(super) fn covers(&self, action: &str) -> bool {
        self.actions.is_empty() || self.actions.iter().any(|own| own == action)
    }
}

impl Entry {
    /// A reset that found no votes has nothing to bring back.
    pub fn can_be_undone(&self) -> bool {
        !self.order.is_undone() && (!self.order.removal.is_about_ballots() || self.removed.cast_count() > 0)
    }
}

impl History {
    /// Oldest first.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.0.values().map(|entry| &**entry)
    }

    pub fn into_entries(self) -> impl Iterator<Item = Entry> {
        self.0.into_values().map(Arc::unwrap_or_clone)
    }

    pub fn get(&self, id: u64) -> Option<&Entry> {
        self.0.get(&id).map(|entry| &**entry)
    }

    pub fn is_undone(&self, id: u64) -> bool {
        self.get(id).is_some_and(|entry| entry.order.is_undone())
    }

    /// The order that began this session, unless it has been taken back.
    pub fn session(&self) -> Option<&Entry> {
        self.entries().rfind(|entry| entry.order.removal.ends_session() && !entry.order.is_undone())
    }

    /// The session that *Resume* brings back. One without votes does not stand in the way of the one before it.
    pub fn last_session(&self) -> Option<&Show> {
        let last = &self.session()?.removed;
        Some(last.history.last_session().filter(|_| last.cast_count() == 0).unwrap_or(last))
    }

    /// The first reset that would have voided a ballot of this `time`, had this host known of the ballot.
    pub fn first_to_void(&self, action: &str, time: u64) -> Option<&Entry> {
        let voids = |order: &Undoable| order.removal.begins_round() && order.covers(action) && !order.is_undone();
        self.entries().find(|entry| entry.order.id >= time && voids(&entry.order))
    }

    /// A later order about the same ballots as `order`, which must be undone before it.
    pub fn in_the_way_of(&self, order: &Undoable) -> Option<&Entry> {
        let overlaps = |later: &Undoable| {
            let has_same_ballots = order.actions.is_empty() || order.actions.iter().any(|name| later.covers(name));
            order.removal.is_about_ballots() && later.removal.is_about_ballots() && has_same_ballots
        };
        self.entries().rfind(|entry| entry.order.id > order.id && entry.can_be_undone() && overlaps(&entry.order))
    }

    /// Where the order with this id keeps what it removes.
    pub fn removed_mut(&mut self, id: u64) -> Option<&mut Show> {
        let entry = self.0.get_mut(&id).filter(|entry| !entry.order.is_undone())?;
        Some(&mut Arc::make_mut(entry).removed)
    }

    /// Adds an order. Past the limits, the oldest is forgotten; but first any that has nothing to bring back.
    pub fn insert(&mut self, order: Undoable) {
        self.0.remove(&order.id);
        while let Some(id) = self.next_to_forget() {
            self.0.remove(&id);
        }
        let removed = Show { session: order.session, ..Show::default() };
        self.0.insert(order.id, Arc::new(Entry { order, removed }));
    }

    /// Marks an order as undone, and gives it with what it had removed.
    pub fn take(&mut self, id: u64, at: u64, session: u64) -> Option<Entry> {
        let entry = self.0.get_mut(&id).filter(|entry| !entry.order.is_undone())?;
        let order = Undoable { undone: Some(at), session, ..entry.order.clone() };
        let undone = Entry { order, removed: Show { session, ..Show::default() } };
        Some(Arc::unwrap_or_clone(std::mem::replace(entry, Arc::new(undone))))
    }

    pub fn forget(&mut self, id: u64) {
        self.0.remove(&id);
    }

    /// Takes out the orders from before `time`.
    pub fn take_before(&mut self, time: u64) -> Self {
        let later = self.0.split_off(&time);
        Self(std::mem::replace(&mut self.0, later))
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The session before is never forgotten, and has a limit of its own.
    fn next_to_forget(&self) -> Option<u64> {
        let session = self.session().map(|entry| entry.order.id);
        let others = || self.entries().filter(|entry| Some(entry.order.id) != session);
        let ballots: usize = others().map(|entry| entry.removed.ballot_count()).sum();
        let entry = if ballots > limits::BALLOTS {
            others().find(|entry| entry.removed.ballot_count() > 0)
        } else if self.0.len() >= limits::UNDOABLE {
            others().find(|entry| !entry.can_be_undone()).or(others().next())
        } else {
            None
        };
        entry.map(|entry| entry.order.id)
    }
}
