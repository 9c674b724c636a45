//! This server's own voice: its choice of tasks, and when to send its beacon.

use std::time::Duration;

use sage_aggregation::Time;
use sage_qos::{Rules, Task, TaskId, View};

use super::Members;
use crate::wire::Beacon;

/// A newcomer listens before it proposes, so that it does not take what is already well held.
const LISTEN: Duration = Duration::from_millis(300);
/// Between choices, and between beacons. The others' answers to one choice arrive before the next.
const PAUSE: Duration = Duration::from_millis(100);
/// Between beacons that are only about load.
const LOAD_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Herald {
    next_choice: Time,
    tasks: Vec<Task>,
    said: Option<(Beacon, Time)>,
    /// What it must hold, in place of its own choice.
    pub pinned: Option<Vec<TaskId>>,
}

impl Herald {
    pub fn new(now: Time) -> Self {
        Self { next_choice: now + LISTEN, tasks: Vec::new(), said: None, pinned: None }
    }

    /// Chooses again if the tasks or anybody's proposal have changed.
    pub fn select(&mut self, now: Time, rules: Rules, tasks: Vec<Task>, members: &mut Members) {
        if let Some(pinned) = &self.pinned {
            return members.own_mut().proposal.tasks.clone_from(pinned);
        } else if now < self.next_choice || (!members.changed && tasks == self.tasks) {
            return;
        }
        let proposals = members.all().map(|(node, beacon)| (node, &beacon.proposal));
        let Some(proposal) = View::new(rules, &tasks, proposals).choose(members.me()) else { return };
        members.changed = proposal.tasks != members.own().proposal.tasks;
        members.own_mut().proposal = proposal;
        (self.tasks, self.next_choice) = (tasks, now + PAUSE);
    }

    pub fn is_due(&self, now: Time, members: &Members) -> bool {
        let Some((said, at)) = &self.said else { return true };
        let own = members.own();
        let matters = (&own.proposal.tasks, own.proposal.class, &own.listen, &own.http, &own.serving, &own.periods)
            != (&said.proposal.tasks, said.proposal.class, &said.listen, &said.http, &said.serving, &said.periods);
        let load_moved = own.clients.abs_diff(said.clients) > said.clients / 10;
        let interval = said.interval();
        now - *at
            >= if matters {
                PAUSE
            } else if load_moved {
                LOAD_PAUSE.max(interval / 4)
            } else {
                interval
            }
    }

    /// Someone doubts that this server is alive.
    pub fn refute(&mut self, now: Time) {
        self.said.take_if(|(_, at)| now - *at >= PAUSE);
    }

    /// The next beacon, to be gossiped.
    pub fn proclaim(&mut self, now: Time, members: &mut Members) -> Beacon {
        members.renew(now);
        members.forget_own_referrals();
        self.said = Some((members.own().clone(), now));
        members.own().clone()
    }
}
