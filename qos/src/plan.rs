//! Plans the moves from the current proposals to rest, in as few moves as it takes.

use std::cmp::Reverse;

use crate::quota::quotas;
use crate::{Class, Proposal, Rules, Task, TaskId};

/// One server gives up a task, takes one, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move<Id> {
    /// The server that moves.
    pub server: Id,
    /// The task that the server gives up.
    pub drop: Option<TaskId>,
    /// The task that the server takes.
    pub take: Option<TaskId>,
    pub(crate) reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// The move raises the server's own score.
    Gain,
    /// The server leaves a task to a lower-ranked server that also holds it, to make room for a task that only it can
    /// take. Without such moves, the result would depend on the order in which tasks arrived.
    Yield,
}

/// Which server holds which task. Tasks are sorted by id and servers by rank; both are then known by their index.
#[derive(Clone, Debug)]
pub(crate) struct Placement {
    pub(crate) rules: Rules,
    tasks: Vec<Task>,
    servers: Vec<Server>,
    /// The quotas, by class and task.
    quotas: [Vec<u32>; 3],
}

#[derive(Clone, Debug)]
struct Server {
    class: Class,
    capacity: u32,
    held: Vec<usize>,
}

/// A place for a task. The fields are in the order of preference for giving it to another task.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    worth: i64,
    free: Reverse<usize>,
    server: Reverse<usize>,
    task: Option<usize>,
}

impl Placement {
    pub(crate) fn new(rules: Rules, tasks: &[Task]) -> Self {
        let mut tasks = tasks.to_vec();
        tasks.sort_by_key(|task| task.id);
        tasks.dedup_by_key(|task| task.id);
        Self { rules, tasks, servers: Vec::new(), quotas: Default::default() }
    }

    /// Adds a server, ranked below those before it.
    pub(crate) fn add_server(&mut self, proposal: &Proposal) {
        let mut held: Vec<usize> = proposal.tasks.iter().filter_map(|&task| self.index(task)).collect();
        held.sort_unstable();
        held.dedup();
        held.truncate(proposal.capacity as usize);
        self.servers.push(Server { class: proposal.class, capacity: proposal.capacity, held });
    }

    /// Call this once every server has been added.
    pub(crate) fn compute_quotas(&mut self) {
        self.quotas =
            quotas(self.rules, &self.tasks, self.servers.iter().map(|server| (server.class, server.capacity)));
    }

    pub(crate) fn index(&self, task: TaskId) -> Option<usize> {
        self.tasks.binary_search_by_key(&task, |task| task.id).ok()
    }

    pub(crate) fn proposal(&self, rank: usize) -> Proposal {
        let server = &self.servers[rank];
        let tasks = server.held.iter().map(|&task| self.tasks[task].id).collect();
        Proposal { tasks, ..Proposal::empty(server.class, server.capacity) }
    }

    pub(crate) fn opening_score(&self, class: Class, capacity: u32) -> i64 {
        let mut utilities: Vec<i64> =
            self.tasks.iter().map(|task| self.rules.utility(task.weights, class, 0)).collect();
        utilities.sort_unstable();
        utilities.iter().rev().take(capacity as usize).sum()
    }

    /// What each task would be worth to the server at `rank`, given the servers above it.
    pub(crate) fn worths_at(&self, rank: usize) -> Vec<i64> {
        let holders = self.holders(rank);
        (0..self.tasks.len()).map(|task| self.value(task, self.servers[rank].class, holders[task])).collect()
    }

    /// Each copy as its server's rank, its task, and the copies of that on the servers above.
    pub(crate) fn copies(&self) -> impl Iterator<Item = (usize, Task, u32)> {
        let mut holders = vec![0; self.tasks.len()];
        let held =
            self.servers.iter().enumerate().flat_map(|(rank, own)| own.held.iter().map(move |&task| (rank, task)));
        held.map(move |(rank, task)| {
            holders[task] += 1;
            (rank, self.tasks[task], holders[task] - 1)
        })
    }

    pub(crate) fn plan(&self) -> Vec<Move<usize>> {
        let mut placement = self.clone();
        let mut moves = Vec::new();
        for class in Class::ALL {
            let first = moves.len();
            while let Some(step) = placement.next_move(class, Reason::Gain) {
                moves.push(placement.make(step, Reason::Gain));
            }
            // A yield relies on a lower-ranked server, so it waits until the class is otherwise at rest.
            if moves.len() == first
                && let Some(step) = placement.next_move(class, Reason::Yield)
            {
                moves.push(placement.make(step, Reason::Yield));
                while let Some(step) = placement.next_move(class, Reason::Gain) {
                    moves.push(placement.make(step, Reason::Gain));
                }
            }
        }
        moves
    }

    /// The slot of `class` that should change next, and the task to put in it.
    fn next_move(&self, class: Class, reason: Reason) -> Option<(Slot, Option<usize>)> {
        let start = self.servers.partition_point(|server| server.class < class);
        let end = self.servers.partition_point(|server| server.class <= class);
        let (mut above, in_all) = (self.holders(start), self.holders(end));
        let mut slots = Vec::new();
        for (rank, server) in self.servers.iter().enumerate().take(end).skip(start) {
            let free = server.capacity as usize - server.held.len();
            let slot = |worth, task| Slot { worth, free: Reverse(free), server: Reverse(rank), task };
            for &task in &server.held {
                let rivals = if reason == Reason::Gain { above[task] } else { in_all[task] - 1 };
                slots.push(slot(self.value(task, class, rivals), Some(task)));
                above[task] += 1;
            }
            slots.extend((free > 0).then(|| slot(0, None)));
        }
        if let Some(&useless) = slots.iter().filter(|slot| slot.worth < 0).min() {
            return Some((useless, None));
        }
        let mut wanted: Vec<_> =
            (0..self.tasks.len()).map(|task| (Reverse(self.value(task, class, in_all[task])), task)).collect();
        wanted.sort_unstable();
        let least = slots.iter().map(|slot| slot.worth).min()?;
        wanted.into_iter().take_while(|&(Reverse(want), _)| want > least).find_map(|(Reverse(want), task)| {
            let open = |slot: &&Slot| slot.worth < want && !self.servers[slot.server.0].held.contains(&task);
            slots.iter().filter(open).min().map(|&slot| (slot, Some(task)))
        })
    }

    fn make(&mut self, (slot, take): (Slot, Option<usize>), reason: Reason) -> Move<usize> {
        let held = &mut self.servers[slot.server.0].held;
        held.retain(|&task| Some(task) != slot.task);
        held.extend(take);
        let id = |task: usize| self.tasks[task].id;
        Move { server: slot.server.0, drop: slot.task.map(id), take: take.map(id), reason }
    }

    /// Counts the copies of each task on the servers above `rank`.
    fn holders(&self, rank: usize) -> Vec<u32> {
        let mut holders = vec![0; self.tasks.len()];
        self.servers[..rank].iter().flat_map(|server| &server.held).for_each(|&task| holders[task] += 1);
        holders
    }

    fn value(&self, task: usize, class: Class, holders: u32) -> i64 {
        self.rules.value(self.tasks[task].weights, class, holders, self.quotas[class as usize][task])
    }
}
