//! Who folds which cell, and the tree that their reports climb.
//!
//! A task with k copies has k *lanes*. Every holder is in one lane, every lane covers each cell
//! once, and every lane is its own subtree of the host. So the copies of a cell are on different
//! servers and reach the host by separate paths, with nothing to check.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sage_aggregation::{SourceKey, Time};
use serde::{Deserialize, Serialize};

use crate::NodeId;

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
    /// When tick 0 was, by the host's clock.
    pub origin: Time,
    /// How much earlier than its parent each level closes a tick.
    pub budget_ms: u32,
    /// The seats of each group, parents before their children.
    pub groups: Vec<Vec<Seat>>,
    /// The round of each ballot.
    pub rounds: BTreeMap<String, u64>,
    /// The time that scripts are given to fold, before holders close a tick.
    #[serde(default)]
    pub fold_ms: u32,
    /// The time that they are given to decide, before the frame.
    #[serde(default)]
    pub decide_ms: u32,
    #[serde(default)]
    pub doors: Doors,
}

/// The part of the operator's controls that servers need.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Doors {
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

/// A server that has selected the task and that the host can hear.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub node: NodeId,
    /// The work that it should get, relative to the others; at least 1.
    pub share: u32,
}

impl Table {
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

#[derive(Clone, Copy)]
struct Member {
    node: NodeId,
    share: u32,
    cells: Cells,
}

type Lane = Vec<Member>;

/// The seats that follow `current`, with as little moved as possible. The host takes all cells if
/// there is no candidate.
pub(crate) fn spread(
    current: &[Seat],
    candidates: &[Candidate],
    copies: u32,
    max_children: u32,
    host: NodeId,
) -> Vec<Seat> {
    if candidates.is_empty() {
        return vec![Seat { node: host, lane: 0, cells: Cells::MAX, parent: None, depth: 0 }];
    }
    let lanes = form_lanes(current, candidates, candidates.len().min(copies as usize));
    // With more copies than the host has room for, separate paths come first.
    let (max_children, mut seats) = (max_children as usize, Vec::<Seat>::new());
    let roots = (max_children / lanes.len()).max(1);
    for (lane, mut members) in (0..).zip(lanes) {
        deal_cells(&mut members);
        let seat =
            |member: &Member, parent, depth| Seat { node: member.node, lane, cells: member.cells, parent, depth };
        seats.extend(members.iter().filter(|member| member.node == host).map(|member| seat(member, None, 0)));
        let first = seats.len();
        for (index, member) in members.iter().filter(|member| member.node != host).enumerate() {
            let parent = index.checked_sub(roots).map(|below| &seats[first + below / max_children]);
            seats.push(seat(member, parent.map(|parent| parent.node), parent.map_or(1, |parent| parent.depth + 1)));
        }
    }
    seats
}

fn weight(lane: &Lane) -> u32 {
    lane.iter().map(|member| member.share).sum()
}

fn form_lanes(current: &[Seat], candidates: &[Candidate], count: usize) -> Vec<Lane> {
    let kept = |seat: &Seat| {
        let candidate = candidates.iter().find(|candidate| candidate.node == seat.node)?;
        Some(Member { node: seat.node, share: candidate.share, cells: seat.cells })
    };
    let mut lanes: Vec<Lane> =
        current.chunk_by(|a, b| a.lane == b.lane).map(|lane| lane.iter().filter_map(kept).collect()).collect();
    lanes.retain(|lane| !lane.is_empty());
    lanes.resize_with(count, Lane::new);

    let is_new = |candidate: &&Candidate| lanes.iter().flatten().all(|member| member.node != candidate.node);
    let mut newcomers: Vec<&Candidate> = candidates.iter().filter(is_new).collect();
    newcomers.sort_by_key(|candidate| (Reverse(candidate.share), candidate.node));
    for &Candidate { node, share } in newcomers {
        // A lane has no use for more members than there are cells.
        if let Some(lane) = lanes.iter_mut().filter(|lane| lane.len() < CELLS).min_by_key(|lane| weight(lane)) {
            lane.push(Member { node, share, cells: 0 });
        }
    }

    while let Some((from, index, to)) = evening_move(&lanes) {
        let mut member = lanes[from].remove(index);
        if !lanes[to].is_empty() {
            member.cells = 0;
        }
        lanes[to].push(member);
    }
    lanes
}

/// A member whose move to the lightest lane fills it, or evens the lanes out by a clear margin.
fn evening_move(lanes: &[Lane]) -> Option<(usize, usize, usize)> {
    let (to, lightest) =
        lanes.iter().enumerate().filter(|(_, lane)| lane.len() < CELLS).min_by_key(|(_, lane)| weight(lane))?;
    let (from, heaviest) =
        lanes.iter().enumerate().filter(|(_, lane)| lane.len() > 1).max_by_key(|(_, lane)| weight(lane))?;
    let gap = weight(heaviest).saturating_sub(weight(lightest));
    let fits = |(_, member): &(usize, &Member)| lightest.is_empty() || 2 * member.share <= gap;
    let (index, _) = heaviest.iter().enumerate().filter(fits).max_by_key(|(_, member)| member.share)?;
    Some((from, index, to))
}

/// Gives out the lane's free cells, then moves single cells until each member has its share.
fn deal_cells(lane: &mut Lane) {
    let load =
        |member: &Member, extra: u32| (u64::from(member.cells.count_ones() + extra) << 32) / u64::from(member.share);
    loop {
        let free = !lane.iter().fold(0, |held, member| held | member.cells);
        let taker = (0..lane.len()).min_by_key(|&index| load(&lane[index], 1));
        let giver = (0..lane.len()).max_by_key(|&index| load(&lane[index], 0));
        let (Some(taker), Some(giver)) = (taker, giver) else { return };
        if free == 0 && load(&lane[taker], 1) >= load(&lane[giver], 0) {
            return;
        }
        let cell = 1 << if free == 0 { lane[giver].cells } else { free }.trailing_zeros();
        lane[giver].cells &= !cell;
        lane[taker].cells |= cell;
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::Identity;

    fn nodes(count: u8) -> Vec<NodeId> {
        (0..count).map(|seed| Identity::from_secret([seed; 32]).id()).collect()
    }

    fn equals(nodes: &[NodeId]) -> Vec<Candidate> {
        nodes.iter().map(|&node| Candidate { node, share: 1 }).collect()
    }

    fn gained(before: &[Seat], after: &[Seat]) -> u32 {
        let had = |node| before.iter().find(|seat| seat.node == node).map_or(0, |seat| seat.cells);
        after.iter().map(|seat| (seat.cells & !had(seat.node)).count_ones()).sum()
    }

    #[test]
    fn under_any_churn_each_cell_has_its_copies_on_separate_paths() {
        let nodes = nodes(150);
        for seed in 0..40 {
            let rng = &mut crate::Rng::seed_from_u64(seed);
            let (pool, max_children, mut seats) = (rng.random_range(1..=150), rng.random_range(1..9), Vec::new());
            for _ in 0..10 {
                let copies = rng.random_range(1..5);
                let mut candidates = equals(&nodes[..pool]);
                candidates.retain_mut(|candidate| {
                    candidate.share = rng.random_range(1..6);
                    rng.random_bool(0.8)
                });
                seats = spread(&seats, &candidates, copies, max_children, nodes[0]);

                let top_of = |seat: &Seat| {
                    let up = |seat: &&Seat| seats.iter().find(|above| Some(above.node) == seat.parent);
                    std::iter::successors(Some(seat), up).last().unwrap().node
                };
                let expected = candidates.len().clamp(1, copies as usize);
                for cell in 0..CELLS {
                    let mut paths: Vec<_> =
                        seats.iter().filter(|seat| seat.cells >> cell & 1 == 1).map(top_of).collect();
                    assert_eq!(paths.len(), expected, "seed {seed}");
                    paths.sort();
                    paths.dedup();
                    assert_eq!(paths.len(), expected, "seed {seed}");
                }
                let children =
                    |parent| seats.iter().filter(|seat| seat.depth > 0 && seat.parent == parent).count() as u32;
                assert!(seats.iter().all(|seat| children(Some(seat.node)) <= max_children), "seed {seed}");
                assert!(children(None) <= max_children.max(copies), "seed {seed}");

                // Once those who found no room have been placed, the same input moves nothing.
                seats = spread(&seats, &candidates, copies, max_children, nodes[0]);
                assert_eq!(spread(&seats, &candidates, copies, max_children, nodes[0]), seats, "seed {seed}");
            }
        }
    }

    #[test]
    fn a_join_or_leave_moves_only_that_holders_cells() {
        let nodes = nodes(9);
        let seven = spread(&[], &equals(&nodes[1..8]), 1, 8, nodes[0]);
        let eight = spread(&seven, &equals(&nodes[1..]), 1, 8, nodes[0]);
        assert_eq!(gained(&seven, &eight), 8);
        assert_eq!(gained(&eight, &spread(&eight, &equals(&nodes[2..]), 1, 8, nodes[0])), 8);
    }

    #[test]
    fn cells_follow_shares() {
        let nodes = nodes(4);
        let candidates = [(1, 5), (2, 2), (3, 1)].map(|(index, share)| Candidate { node: nodes[index], share });
        let cells: Vec<_> =
            spread(&[], &candidates, 1, 8, nodes[0]).iter().map(|seat| seat.cells.count_ones()).collect();
        assert_eq!(cells, [40, 16, 8]);
    }
}
