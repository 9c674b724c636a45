//! Spreads the cells of each task over its holders, and builds their tree.
//!
//! A task with k copies has k *lanes*. Every holder is in one lane, every lane covers each cell
//! once, and every lane is its own subtree of the host. So the copies of a cell are on different
//! servers and reach the host by separate paths, with nothing to check.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::Time;
use sage_qos::Rules;

use super::Host;
use crate::outbox::Outbox;
use crate::server::{Links, Members};
use crate::table::{Amendment, CELLS, Cells, Seat, Table};
use crate::wire::Message;
use crate::{LinkId, NodeId, millis};

impl Host {
    /// Seats the holders that the host can hear, and publishes the table if that changed it.
    pub fn reseat(&mut self, now: Time, rules: Rules, links: &Links, members: &Members, out: &mut Outbox) {
        let audible = self.ready.iter().filter(|&(&link, _)| links.is_audible(now, link));
        let audible: BTreeMap<NodeId, LinkId> = audible.map(|(&link, &node)| (node, link)).collect();
        let seats = |(task, current): (sage_qos::Task, &Vec<Seat>)| {
            let candidate = |&node: &NodeId| {
                let proposal = &members.beacon(node)?.proposal;
                // A device's speed, divided among the tasks that it holds.
                let share = || (proposal.class.capacity() * 60 / proposal.tasks.len() as u32).max(1);
                proposal.tasks.contains(&task.id).then(|| Candidate { node, share: share() })
            };
            let candidates: Vec<Candidate> = audible.keys().filter_map(candidate).collect();
            let max_children = self.settings.app.spec().max_children;
            spread(current, &candidates, rules.need(task.weights), max_children, self.settings.host)
        };
        let groups: Vec<_> = self.settings.tasks().zip(&self.table.groups).map(seats).collect();
        let delays = groups.iter().flatten().filter_map(|seat| links.delay(*audible.get(&seat.node)?));
        self.budget.follow(now, delays.max().unwrap_or_default());

        if let Some(took) = self.fold_budget.1.take() {
            self.fold_budget.0.follow(now, millis(took));
        }
        self.decide_budget.follow(now, self.decisions.slowest());
        // A script that takes longer than a period serves a later frame, however early it starts.
        let (app, period_ms) = (&self.settings.app, self.settings.app.spec().period_ms);
        let folds = app.groups().iter().flat_map(|group| &group.scripts).flatten().any(|script| script.folds());
        let mut table = Table {
            version: self.table.version,
            origin: self.table.origin,
            budget_ms: self.budget.millis(),
            groups,
            rounds: self.ballots.rounds(app),
            fold_ms: if folds { self.fold_budget.0.millis().min(period_ms) } else { 0 },
            decide_ms: if self.decisions.is_empty() { 0 } else { self.decide_budget.millis().min(period_ms) },
            switches: self.controls.switches(app),
        };
        if table != *self.table {
            debug_assert!(table.is_within_limits(), "no server would take it");
            table.version += 1;
            let amendment = Box::new(Amendment::between(&self.table, &table));
            self.table = Arc::new(table);
            let latest = self.latest_tick(now);
            self.picks.iter_mut().for_each(|picks| picks.pull_back(latest));
            out.send_all(self.ready.keys().copied(), &Message::Amendment(self.tag, amendment));
        }
    }
}

/// A server that has selected the task and that the host can hear.
#[derive(Clone, Copy, Debug)]
struct Candidate {
    node: NodeId,
    /// The work that it should get, relative to the others; at least 1.
    share: u32,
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
fn spread(current: &[Seat], candidates: &[Candidate], copies: u32, max_children: u32, host: NodeId) -> Vec<Seat> {
    if candidates.is_empty() {
        return vec![Seat::alone(host)];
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
    // The last member takes the place of one that has gone. Closing the gap would give most others a new parent.
    let survivors = |lane: &[Seat]| {
        let mut lane: Vec<Option<Member>> = lane.iter().map(kept).collect();
        while let Some(gap) = lane.iter().rposition(Option::is_none) {
            lane.swap_remove(gap);
        }
        lane.into_iter().flatten().collect()
    };
    let mut lanes: Vec<Lane> = current.chunk_by(|a, b| a.lane == b.lane).map(survivors).collect();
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
        let mut member = lanes[from].swap_remove(index);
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
                let before = Table { groups: vec![seats.clone()], ..Table::default() };
                seats = spread(&seats, &candidates, copies, max_children, nodes[0]);
                let after = Table { version: 1, groups: vec![seats.clone()], ..Table::default() };
                assert_eq!(Amendment::between(&before, &after).apply(&after), None, "seed {seed}");
                assert_eq!(Amendment::between(&before, &after).apply(&before), Some(after), "seed {seed}");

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
