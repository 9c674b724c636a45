//! Who folds which cell, and the tree that their reports climb.

use std::collections::BTreeMap;

use sage_aggregation::{SourceKey, Time};
use serde::{Deserialize, Serialize};

use crate::{NodeId, limits};

/// The slices of a group.
pub(crate) const CELLS: usize = 64;

/// A set of cells, one bit each.
pub(crate) type Cells = u64;

pub(crate) fn cell_of(source: SourceKey) -> usize {
    (source.0 % CELLS as u64) as usize
}

pub(crate) fn each(cells: Cells) -> impl Iterator<Item = usize> {
    let without_lowest = |&left: &Cells| Some(left & left.wrapping_sub(1));
    std::iter::successors(Some(cells), without_lowest)
        .take_while(|&left| left != 0)
        .map(|left| left.trailing_zeros() as usize)
}

/// The host's plan for one app.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Table {
    /// One more with each change.
    pub version: u64,
    /// When tick 0 was, by the host's clock.
    pub origin: Time,
    /// How much earlier than its parent each level closes a tick.
    pub budget_ms: u32,
    /// The seats of each group, parents before their children.
    pub groups: Vec<Vec<Seat>>,
    /// The round of each ballot.
    pub rounds: BTreeMap<String, u64>,
    /// The time that scripts are given to fold, before holders close a tick.
    pub fold_ms: u32,
    /// The time that they are given to decide, before the frame.
    pub decide_ms: u32,
    pub switches: Switches,
}

/// The part of the operator's controls that servers need.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Switches {
    pub featured: u64,
    pub locked: bool,
    pub closed: Vec<String>,
}

/// One holder's place in one group's tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seat {
    pub node: NodeId,
    pub lane: u8,
    pub cells: Cells,
    /// The host if none.
    pub parent: Option<NodeId>,
    /// Hops to the host; 0 for the host itself.
    pub depth: u8,
}

/// What turns one table into the next. Every server is told of every change, and most changes move few seats.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Amendment {
    /// The next table, without its groups.
    rest: Table,
    groups: Vec<Vec<Run>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Run {
    /// The seats from one place of the last table, up to another.
    Kept(usize, usize),
    New(Seat),
}

impl Seat {
    /// The host's, while nobody else holds the task.
    pub fn alone(host: NodeId) -> Self {
        Self { node: host, lane: 0, cells: Cells::MAX, parent: None, depth: 0 }
    }
}

impl Table {
    /// Whether a host that keeps to the limits could have made it.
    pub fn is_within_limits(&self) -> bool {
        let is_few = |names: Vec<&String>| {
            names.len() <= limits::ACTIONS && names.iter().all(|name| name.len() <= sage_aggregation::MAX_NAME_BYTES)
        };
        self.groups.iter().all(|seats| seats.len() <= limits::MEMBERS)
            && is_few(self.rounds.keys().collect())
            && is_few(self.switches.closed.iter().collect())
    }

    /// The holders that `node` reports through, in any group.
    pub fn ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.groups.iter().flat_map(move |seats| {
            let parent = move |child: &NodeId| seats.iter().find(|seat| seat.node == *child)?.parent;
            std::iter::successors(parent(&node), parent).take(CELLS)
        })
    }

    /// The depth of the deepest seat.
    pub fn height(&self) -> u32 {
        self.groups.iter().flatten().map(|seat| seat.depth.into()).max().unwrap_or(0)
    }
}

impl Amendment {
    /// Both tables have the same groups.
    pub fn between(last: &Table, next: &Table) -> Self {
        let runs = |(last, next): (&Vec<Seat>, &Vec<Seat>)| {
            let mut runs = Vec::new();
            for seat in next {
                match (runs.last_mut(), last.iter().position(|old| old == seat)) {
                    (Some(Run::Kept(_, end)), Some(place)) if place == *end => *end += 1,
                    (_, Some(place)) => runs.push(Run::Kept(place, place + 1)),
                    (_, None) => runs.push(Run::New(seat.clone())),
                }
            }
            runs
        };
        Self {
            rest: Table { groups: Vec::new(), ..next.clone() },
            groups: last.groups.iter().zip(&next.groups).map(runs).collect(),
        }
    }

    /// The next table, if `last` is the one that this amends.
    pub fn apply(self, last: &Table) -> Option<Table> {
        if last.version.checked_add(1) != Some(self.rest.version) {
            return None;
        }
        let seats = |(runs, last): (Vec<Run>, &Vec<Seat>)| {
            runs.into_iter().try_fold(Vec::new(), |mut seats, run| {
                match run {
                    Run::Kept(start, end) => seats.extend_from_slice(last.get(start..end)?),
                    Run::New(seat) => seats.push(seat),
                }
                (seats.len() <= limits::MEMBERS).then_some(seats)
            })
        };
        Some(Table {
            groups: self.groups.into_iter().zip(&last.groups).map(seats).collect::<Option<_>>()?,
            ..self.rest
        })
    }
}
