//! One server's picture of the tasks and of who holds them, and its choice from that.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::plan::{Move, Placement, Reason};
use crate::{Class, Rules, Weights};

/// Names a task on every server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TaskId(pub u64);

/// Something for servers to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    /// The task's id.
    pub id: TaskId,
    /// What the task asks of its holders.
    pub weights: Weights,
}

/// What a server offers and what it has chosen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    /// How fast the server is.
    pub class: Class,
    /// The most tasks that the server will hold.
    pub capacity: u32,
    /// The tasks that the server holds.
    pub tasks: Vec<TaskId>,
    /// The worth of `tasks` in the server's own view.
    pub score: i64,
}

impl Proposal {
    /// The proposal of a server that holds nothing yet.
    pub fn empty(class: Class, capacity: u32) -> Self {
        Self { class, capacity, tasks: Vec::new(), score: 0 }
    }
}

/// The tasks and proposals that one server knows. `Id` names servers.
///
/// Servers are ranked by class, then opening score, then id. None of these depends on what anybody
/// chose, and a copy's worth depends only on the servers ranked above its own. So the first server's
/// choice is final, then the second's, and so on, however messages are lost or delayed.
#[derive(Clone, Debug)]
pub struct View<Id> {
    /// The servers' ids in rank order, like the placement's servers.
    ids: Vec<Id>,
    placement: Placement,
}

impl<Id: Copy + Ord> View<Id> {
    /// A view of `tasks` and `proposals`, in any order. Claims on unknown tasks, repeated claims and
    /// claims past a server's capacity are left out.
    pub fn new<'a>(rules: Rules, tasks: &[Task], proposals: impl IntoIterator<Item = (Id, &'a Proposal)>) -> Self {
        let mut placement = Placement::new(rules, tasks);
        let mut ranked: Vec<_> = proposals.into_iter().collect();
        ranked.sort_by_cached_key(|&(id, proposal)| {
            (proposal.class, Reverse(placement.opening_score(proposal.class, proposal.capacity)), id)
        });
        ranked.iter().for_each(|(_, proposal)| placement.add_server(proposal));
        placement.compute_quotas();
        Self { ids: ranked.into_iter().map(|(id, _)| id).collect(), placement }
    }

    /// The servers, the highest in rank first.
    pub fn ranked(&self) -> impl Iterator<Item = Id> {
        self.ids.iter().copied()
    }

    /// The sum of the best `capacity` utilities of a server of `class` with no rivals, as the paper's u.
    pub fn opening_score(&self, class: Class, capacity: u32) -> f64 {
        self.placement.opening_score(class, capacity) as f64 / f64::from(10_000 * self.placement.rules.limit())
    }

    /// The moves that take every server from its current proposal to rest, in order.
    pub fn plan(&self) -> Vec<Move<Id>> {
        let named = |step: Move<usize>| Move {
            server: self.ids[step.server],
            drop: step.drop,
            take: step.take,
            reason: step.reason,
        };
        self.placement.plan().into_iter().map(named).collect()
    }

    /// Each copy that is held, as its server, its task, and the paper's μ: the copies on the servers ranked above.
    pub fn copies(&self) -> impl Iterator<Item = (Id, Task, u32)> {
        self.placement.copies().map(|(rank, task, above)| (self.ids[rank], task, above))
    }

    /// The next proposal of `server`, if the view has it.
    pub fn choose(&self, server: Id) -> Option<Proposal> {
        self.follow(&self.plan(), server)
    }

    /// [`View::choose`], with this view's plan already at hand.
    ///
    /// The plan assumes that the others move too. They may not, so a server makes only those of its
    /// moves that raise its score against the proposals that it has really received.
    pub fn follow(&self, plan: &[Move<Id>], server: Id) -> Option<Proposal> {
        let rank = self.ids.iter().position(|&id| id == server)?;
        let worths = self.placement.worths_at(rank);
        let worth =
            |task: Option<TaskId>| task.and_then(|task| self.placement.index(task)).map_or(0, |index| worths[index]);
        let mut proposal = self.placement.proposal(rank);
        for step in plan.iter().filter(|step| step.server == server) {
            let holds = |task: TaskId| proposal.tasks.contains(&task);
            let has_room = step.drop.map_or(proposal.tasks.len() < proposal.capacity as usize, holds);
            let pays = step.reason == Reason::Yield || worth(step.take) > worth(step.drop);
            if has_room && !step.take.is_some_and(holds) && pays {
                proposal.tasks.retain(|&task| Some(task) != step.drop);
                proposal.tasks.extend(step.take);
            }
        }
        proposal.tasks.sort_unstable();
        proposal.score = proposal.tasks.iter().map(|&task| worth(Some(task))).sum();
        Some(proposal)
    }
}
