//! Spreads the cells of each task over its holders, and builds their tree.
//!
//! A task with k copies has k *replicas*. Every holder is in one replica, every replica covers each cell
//! once, and every replica is its own subtree of the host. So the copies of a cell are on different
//! servers and reach the host by separate paths, with nothing to check.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sage_aggregation::Time;
use sage_qos::{Rules, TaskId};

use super::HostedApp;
use super::hop_budget::HopBudget;
use super::speeds::Speeds;
use crate::air::Level;
use crate::app::Group;
use crate::identity::{LinkId, NodeId};
use crate::machine::Outbox;
use crate::membership::Membership;
use crate::millis;
use crate::wire::Message;
use crate::wire::table::{Amendment, Assignment, CELLS, Cells, Table};

/// The time that each stage of a tick is given.
#[derive(Default)]
pub(super) struct Budgets {
    pub hop: HopBudget,
    fold: HopBudget,
    decide: HopBudget,
    /// The longest that any report has named for a script's fold, since `fold` last followed it.
    pub longest_fold_ms: Option<u32>,
}

impl HostedApp {
    /// Assigns cells to the holders that the host can hear, and publishes the table if that changed it. `fold_intervals` has
    /// the tasks of any app that are not folded every tick.
    pub fn update_table(
        &mut self,
        now: Time,
        rules: Rules,
        membership: &Membership,
        fold_intervals: &BTreeMap<TaskId, u32>,
        out: &mut Outbox,
    ) {
        let (links, members) = (&membership.links, &membership.members);
        let mut responsive = Vec::from_iter(self.ready.iter().filter(|&(&link, _)| links.is_responsive(now, link)));
        // A circuit lingers for a while beside the direct link that has replaced it. The last link of a node is kept.
        responsive.sort_by_key(|&(&link, _)| !links.is_relayed(link));
        let responsive: BTreeMap<NodeId, LinkId> = responsive.into_iter().map(|(&link, &node)| (node, link)).collect();
        let delays: BTreeMap<_, _> =
            responsive.iter().filter_map(|(&node, &link)| Some((node, links.delay(link)?))).collect();
        let (air, host) = (self.air.air(), self.settings.host);
        // An overloaded server is slow to answer on any link, and its period adapts to that.
        let keeps_up = |node| members.beacon(node).is_some_and(|beacon| beacon.periods.is_empty());
        let of_links = delays.iter().filter(|&(&node, _)| keeps_up(node) && keeps_up(host));
        let distant = self.distant.follow(now, &of_links.map(|(&node, &delay)| (node, delay)).collect());
        let period = self.settings.app.period();
        let assignments = |(index, ((task, group), current)): (u8, ((sage_qos::Task, &Group), &Vec<Assignment>))| {
            let speeds = self.speeds.entry(index).or_default();
            if group.folds_by_script() {
                speeds.follow(now, current, period);
            } else {
                *speeds = Speeds::default();
            }
            let candidate = |&node: &NodeId| {
                let proposal = &members.beacon(node)?.proposal;
                // A device's speed, divided among the tasks that it holds.
                let duty = |task| 60_u32.div_ceil(fold_intervals.get(task).copied().unwrap_or(1));
                let share = || {
                    speeds.scale(node, proposal.class.capacity() * 3600 / proposal.tasks.iter().map(duty).sum::<u32>())
                };
                proposal.tasks.contains(&task.id).then(|| Candidate { node, share: share() })
            };
            let (mut candidates, copies) =
                (Vec::from_iter(responsive.keys().filter_map(candidate)), rules.need(task.weights));
            // A host that has selected the task needs no copy beside it: its own death ends the frames anyway. So it can
            // spare a full channel the batches and reports, unless scripts need other processors.
            let can_be_alone = !group.folds_by_script() && candidates.iter().any(|candidate| candidate.node == host);
            // A relay's death would take its own copy of a cell, and the one that it carries.
            let is_near = |candidate: &Candidate| {
                !distant.contains(&candidate.node) && !links.is_relayed(responsive[&candidate.node])
            };
            if can_be_alone && air.level > Level::CALM {
                candidates.retain(|candidate| candidate.node == host);
            } else if can_be_alone || candidates.iter().copied().filter(is_near).count() >= copies as usize {
                candidates.retain(is_near);
            }
            place(current, &candidates, copies, self.settings.app.spec().max_children, host)
        };
        let tasks = self.settings.tasks().zip(self.settings.app.groups());
        let groups: Vec<_> = (0..).zip(tasks.zip(&self.table.groups)).map(assignments).collect();
        // Holders must be on time, and so should the batches of any near server that has sources.
        let holders: BTreeSet<NodeId> = groups.iter().flatten().map(|assignment| assignment.node).collect();
        let is_parent =
            |node| !distant.contains(&node) && members.beacon(node).is_some_and(|beacon| beacon.clients > 0);
        let awaited = delays.iter().filter(|&(&node, _)| holders.contains(&node) || is_parent(node));
        self.budgets.hop.follow(now, awaited.map(|(_, &delay)| delay).max().unwrap_or_default());

        if let Some(took) = self.budgets.longest_fold_ms.take() {
            self.budgets.fold.follow(now, millis(took));
        }
        self.budgets.decide.follow(now, self.script_results.slowest());
        // A script that always takes longer than a period falls behind, however early it starts. A fold may also have to
        // wait for another task's, and is given half a period for that, unless it would then miss values or see them twice.
        let (app, period_ms) = (&self.settings.app, self.settings.app.spec().period_ms);
        let folds = app.groups().iter().any(Group::folds_by_script);
        let longest_fold_ms = if app.groups().iter().any(Group::takes_all) { period_ms } else { period_ms * 3 / 2 };
        let mut table = Table {
            version: self.table.version,
            origin: self.table.origin,
            budget_ms: self.budgets.hop.millis(),
            groups,
            rounds: self.rounds(),
            fold_ms: if folds { self.budgets.fold.millis().min(longest_fold_ms) } else { 0 },
            decide_ms: if self.script_results.is_empty() { 0 } else { self.budgets.decide.millis().min(period_ms) },
            controls: self.published_controls(),
            air,
            distant: distant.into_iter().collect(),
            standby: self.standby(),
        };
        if table != *self.table {
            debug_assert!(table.is_within_limits(), "no server would take it");
            table.version += 1;
            let amendment = Box::new(Amendment::between(&self.table, &table));
            self.table = Arc::new(table);
            let latest = self.latest_tick(now);
            self.summaries.iter_mut().for_each(|summaries| summaries.clamp_ticks(latest));
            out.send_all(self.ready.keys().copied(), &Message::Amendment(self.tag, amendment));
        }
    }
}

/// A server that has selected the task and that the host can hear.
#[derive(Clone, Copy, Debug)]
struct Candidate {
    node: NodeId,
    /// The work that the server should get, relative to the others; at least 1.
    share: u32,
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
fn place(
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
    // With more copies than the host has room for, separate paths come first.
    let (max_children, mut assignments) = (max_children as usize, Vec::<Assignment>::new());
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
            let (pool, max_children, mut assignments) = (rng.random_range(1..=150), rng.random_range(1..9), Vec::new());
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
