//! Spreads the cells of each task over its holders, and builds their tree.
//!
//! A task with k copies has k *replicas*. Every holder is in one replica, every replica covers each cell
//! once, and every replica is its own subtree of the host. So the copies of a cell are on different
//! servers and reach the host by separate paths, with nothing to check.

use std::cmp::Reverse;

use crate::identity::NodeId;
use crate::wire::table::{Assignment, CELLS, Cells};

/// A server that has selected the task and that the host can hear.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub node: NodeId,
    /// The work that the server should get, relative to the others; at least 1.
    pub share: u32,
}

#[derive(Clone, Copy)]
struct Member {
    node: NodeId,
    share: u32,
    cells: Cells,
}

type Replica = Vec<Member>;

/// The assignments that follow `current`, with as little moved as possible. The host takes all cells if
/// there is no candidate.
pub(super) fn place(
    current: &[Assignment],
    candidates: &[Candidate],
    copies: u32,
    max_children: u32,
    host: NodeId,
) -> Vec<Assignment> {
    if candidates.is_empty() {
        return vec![Assignment::alone(host)];
    }
    let replicas = form_replicas(current, candidates, candidates.len().min(copies as usize));
    let max_children = max_children as usize;
    let mut assignments = Vec::<Assignment>::new();
    // With more copies than the host has room for, separate paths come first.
    let roots = (max_children / replicas.len()).max(1);
    for (replica, mut members) in (0..).zip(replicas) {
        assign_cells(&mut members);
        let assignment = |member: &Member, parent, depth| Assignment {
            node: member.node,
            replica,
            cells: member.cells,
            parent,
            depth,
        };
        assignments
            .extend(members.iter().filter(|member| member.node == host).map(|member| assignment(member, None, 0)));
        let first = assignments.len();
        for (index, member) in members.iter().filter(|member| member.node != host).enumerate() {
            let parent = index.checked_sub(roots).map(|below| &assignments[first + below / max_children]);
            assignments.push(assignment(
                member,
                parent.map(|parent| parent.node),
                parent.map_or(1, |parent| parent.depth + 1),
            ));
        }
    }
    assignments
}

fn weight(replica: &Replica) -> u32 {
    replica.iter().map(|member| member.share).sum()
}

fn form_replicas(current: &[Assignment], candidates: &[Candidate], count: usize) -> Vec<Replica> {
    let kept = |assignment: &Assignment| {
        let candidate = candidates.iter().find(|candidate| candidate.node == assignment.node)?;
        Some(Member { node: assignment.node, share: candidate.share, cells: assignment.cells })
    };
    // The last member takes the place of one that has gone. Closing the gap would give most others a new parent.
    let survivors = |replica: &[Assignment]| {
        let mut replica: Vec<Option<Member>> = replica.iter().map(kept).collect();
        while let Some(gap) = replica.iter().rposition(Option::is_none) {
            replica.swap_remove(gap);
        }
        replica.into_iter().flatten().collect()
    };
    let mut replicas: Vec<Replica> = current.chunk_by(|a, b| a.replica == b.replica).map(survivors).collect();
    replicas.retain(|replica| !replica.is_empty());
    replicas.resize_with(count, Replica::new);

    let is_new = |candidate: &&Candidate| replicas.iter().flatten().all(|member| member.node != candidate.node);
    let mut newcomers: Vec<&Candidate> = candidates.iter().filter(is_new).collect();
    newcomers.sort_by_key(|candidate| (Reverse(candidate.share), candidate.node));
    for &Candidate { node, share } in newcomers {
        // A replica has no use for more members than there are cells.
        if let Some(replica) =
            replicas.iter_mut().filter(|replica| replica.len() < CELLS).min_by_key(|replica| weight(replica))
        {
            replica.push(Member { node, share, cells: 0 });
        }
    }

    while let Some((from, index, to)) = balancing_move(&replicas) {
        let mut member = replicas[from].swap_remove(index);
        if !replicas[to].is_empty() {
            member.cells = 0;
        }
        replicas[to].push(member);
    }
    replicas
}

/// A member whose move to the lightest replica fills it, or evens the replicas out by a clear margin.
fn balancing_move(replicas: &[Replica]) -> Option<(usize, usize, usize)> {
    let (to, lightest) = replicas
        .iter()
        .enumerate()
        .filter(|(_, replica)| replica.len() < CELLS)
        .min_by_key(|(_, replica)| weight(replica))?;
    let (from, heaviest) = replicas
        .iter()
        .enumerate()
        .filter(|(_, replica)| replica.len() > 1)
        .max_by_key(|(_, replica)| weight(replica))?;
    let gap = weight(heaviest).saturating_sub(weight(lightest));
    let fits = |(_, member): &(usize, &Member)| lightest.is_empty() || 2 * member.share <= gap;
    let (index, _) = heaviest.iter().enumerate().filter(fits).max_by_key(|(_, member)| member.share)?;
    Some((from, index, to))
}

/// Gives out the replica's free cells, then moves single cells until each member has its share.
fn assign_cells(replica: &mut Replica) {
    let load =
        |member: &Member, extra: u32| (u64::from(member.cells.count_ones() + extra) << 32) / u64::from(member.share);
    loop {
        let free = !replica.iter().fold(0, |held, member| held | member.cells);
        let taker = (0..replica.len()).min_by_key(|&index| load(&replica[index], 1));
        let giver = (0..replica.len()).max_by_key(|&index| load(&replica[index], 0));
        let (Some(taker), Some(giver)) = (taker, giver) else { return };
        if free == 0 && load(&replica[taker], 1) >= load(&replica[giver], 0) {
            return;
        }
        let cell = 1 << if free == 0 { replica[giver].cells } else { free }.trailing_zeros();
        replica[giver].cells &= !cell;
        replica[taker].cells |= cell;
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::identity::Identity;
    use crate::wire::table::{Amendment, Table};

    fn nodes(count: u8) -> Vec<NodeId> {
        (0..count).map(|seed| Identity::from_secret([seed; 32]).id()).collect()
    }

    fn equals(nodes: &[NodeId]) -> Vec<Candidate> {
        nodes.iter().map(|&node| Candidate { node, share: 1 }).collect()
    }

    fn gained(before: &[Assignment], after: &[Assignment]) -> u32 {
        let had =
            |node| before.iter().find(|assignment| assignment.node == node).map_or(0, |assignment| assignment.cells);
        after.iter().map(|assignment| (assignment.cells & !had(assignment.node)).count_ones()).sum()
    }

    #[test]
    fn under_any_churn_each_cell_has_its_copies_on_separate_paths() {
        let nodes = nodes(150);
        for seed in 0..40 {
            let rng = &mut crate::Rng::seed_from_u64(seed);
            let pool = rng.random_range(1..=150);
            let max_children = rng.random_range(1..9);
            let mut assignments = Vec::new();
            for _ in 0..10 {
                let copies = rng.random_range(1..5);
                let mut candidates = equals(&nodes[..pool]);
                candidates.retain_mut(|candidate| {
                    candidate.share = rng.random_range(1..6);
                    rng.random_bool(0.8)
                });
                let before = Table { groups: vec![assignments.clone()], ..Table::default() };
                assignments = place(&assignments, &candidates, copies, max_children, nodes[0]);
                let after = Table { version: 1, groups: vec![assignments.clone()], ..Table::default() };
                assert_eq!(Amendment::between(&before, &after).apply(&after), None, "seed {seed}");
                assert_eq!(Amendment::between(&before, &after).apply(&before), Some(after), "seed {seed}");

                let top_of = |assignment: &Assignment| {
                    let up = |assignment: &&Assignment| {
                        assignments.iter().find(|above| Some(above.node) == assignment.parent)
                    };
                    std::iter::successors(Some(assignment), up).last().unwrap().node
                };
                let expected = candidates.len().clamp(1, copies as usize);
                for cell in 0..CELLS {
                    let mut paths: Vec<_> =
                        assignments.iter().filter(|assignment| assignment.cells >> cell & 1 == 1).map(top_of).collect();
                    assert_eq!(paths.len(), expected, "seed {seed}");
                    paths.sort();
                    paths.dedup();
                    assert_eq!(paths.len(), expected, "seed {seed}");
                }
                let children = |parent| {
                    assignments.iter().filter(|assignment| assignment.depth > 0 && assignment.parent == parent).count()
                        as u32
                };
                assert!(
                    assignments.iter().all(|assignment| children(Some(assignment.node)) <= max_children),
                    "seed {seed}"
                );
                assert!(children(None) <= max_children.max(copies), "seed {seed}");

                // Once the holders that found no room have been placed, the same input moves nothing.
                assignments = place(&assignments, &candidates, copies, max_children, nodes[0]);
                assert_eq!(
                    place(&assignments, &candidates, copies, max_children, nodes[0]),
                    assignments,
                    "seed {seed}"
                );
            }
        }
    }

    #[test]
    fn a_join_or_leave_moves_only_that_holders_cells() {
        let nodes = nodes(9);
        let seven = place(&[], &equals(&nodes[1..8]), 1, 8, nodes[0]);
        let eight = place(&seven, &equals(&nodes[1..]), 1, 8, nodes[0]);
        assert_eq!(gained(&seven, &eight), 8);
        assert_eq!(gained(&eight, &place(&eight, &equals(&nodes[2..]), 1, 8, nodes[0])), 8);
    }

    #[test]
    fn cells_follow_shares() {
        let nodes = nodes(4);
        let candidates = [(1, 5), (2, 2), (3, 1)].map(|(index, share)| Candidate { node: nodes[index], share });
        let cells: Vec<_> =
            place(&[], &candidates, 1, 8, nodes[0]).iter().map(|assignment| assignment.cells.count_ones()).collect();
        assert_eq!(cells, [40, 16, 8]);
    }
}
