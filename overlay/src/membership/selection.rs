//! This server's choice of tasks.

use sage_aggregation::Time;
use sage_qos::{Rules, Task, TaskId, View};

use super::Members;
use crate::timeouts::{CHOICE_INTERVAL, FIRST_CHOICE_DELAY};

pub(super) struct Selection {
    rules: Rules,
    next_choice: Time,
    /// The tasks that the last choice was among.
    tasks: Vec<Task>,
    /// Tasks that the server must hold, in place of its own choice.
    pub pinned: Option<Vec<TaskId>>,
}

impl Selection {
    pub fn new(now: Time, rules: Rules) -> Self {
        Self { rules, next_choice: now + FIRST_CHOICE_DELAY, tasks: Vec::new(), pinned: None }
    }

    /// Chooses again if the tasks or anybody's proposal have changed.
    pub fn select(&mut self, now: Time, tasks: Vec<Task>, members: &mut Members) {
        if let Some(pinned) = &self.pinned {
            return members.own_mut().proposal.tasks.clone_from(pinned);
        } else if now < self.next_choice || (!members.changed && tasks == self.tasks) {
            return;
        }
        let proposals = members.all().map(|(node, beacon)| (node, &beacon.proposal));
        let Some(proposal) = View::new(self.rules, &tasks, proposals).choose(members.me()) else { return };
        members.changed = proposal.tasks != members.own().proposal.tasks;
        members.own_mut().proposal = proposal;
        (self.tasks, self.next_choice) = (tasks, now + CHOICE_INTERVAL);
    }
}
