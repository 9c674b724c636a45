//! This server's proposal: what it offers, and the tasks that it chooses.

use std::ops::Range;
use std::time::Duration;

use sage_aggregation::Time;
use sage_qos::{Class, Proposal, Rules, Task, TaskId, View};

use super::members::Members;
use crate::machine::Outbox;
use crate::timeouts::{CHOICE_INTERVAL, FIRST_CHOICE_DELAY, OVERLOAD_PROBATION, SUSTAINED_OVERLOAD};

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
        }
        if now < self.next_choice || (!members.changed && tasks == self.tasks) {
            return;
        }
        let proposals = members.all().map(|(node, beacon)| (node, &beacon.proposal));
        let Some(proposal) = View::new(self.rules, &tasks, proposals).choose(members.me()) else { return };
        members.changed = proposal.tasks != members.own().proposal.tasks;
        members.own_mut().proposal = proposal;
        self.tasks = tasks;
        self.next_choice = now + CHOICE_INTERVAL;
    }
}

/// A server offers less while it is slower than its class, short of power, or cut off from every host.
#[derive(Default)]
pub(super) struct Capacity {
    /// The server's own class and those below it.
    classes: &'static [Class],
    /// The capacity that the server started with.
    capacity: u32,
    /// How many steps the server has gone down. The step below low is to hold nothing.
    steps_down: usize,
    /// From the first overloaded tick of the current overload to its latest.
    overload: Option<Range<Time>>,
    probation: Duration,
    /// Since when the server has had no overload and no change.
    calm_since: Time,
    has_warned: bool,
    pub low_battery: bool,
    pub is_cut_off: bool,
}

impl Capacity {
    pub fn new(own: &Proposal) -> Self {
        let classes = &Class::ALL[own.class as usize..];
        Self { classes, capacity: own.capacity, probation: OVERLOAD_PROBATION, ..Self::default() }
    }

    /// Steps down if the overload has lasted, and says whether it did. A server that `is_alone` has nobody to take its work.
    pub fn on_overload(&mut self, now: Time, is_alone: bool, out: &mut Outbox) -> bool {
        self.calm_since = now;
        let start = self.overload.take().filter(|run| now - run.end < SUSTAINED_OVERLOAD).map_or(now, |run| run.start);
        if now - start < SUSTAINED_OVERLOAD {
            self.overload = Some(start..now);
            return false;
        }
        if is_alone || self.steps_down == self.classes.len() {
            if !self.has_warned {
                self.has_warned = true;
                out.warn(
                    "this node cannot keep up; close other programs on its machine, or start sage-node on another"
                        .into(),
                );
            }
            return false;
        }
        let before = self.class();
        self.steps_down += 1;
        out.warn(format!("this node is slower than class {before}; it sheds work, and is now {}", self.describe()));
        true
    }

    /// Steps up if the probation is over, and says whether it did.
    pub fn on_calm(&mut self, now: Time, out: &mut Outbox) -> bool {
        if self.steps_down == 0 || now - self.calm_since < self.probation {
            return false;
        }
        self.steps_down -= 1;
        self.calm_since = now;
        self.probation = self.probation.saturating_mul(2);
        out.info(format!("this node has kept up for a while, and is {} again", self.describe()));
        true
    }

    pub fn class(&self) -> Class {
        self.classes.get(self.steps_down).copied().unwrap_or(Class::Low)
    }

    /// The most tasks that the server now holds.
    pub fn slots(&self) -> u32 {
        let slots = if self.is_cut_off || self.steps_down == self.classes.len() {
            0
        } else if self.steps_down == 0 {
            self.capacity
        } else {
            self.capacity.min(self.class().capacity())
        };
        if self.low_battery { slots / 2 } else { slots }
    }

    fn describe(&self) -> String {
        format!("class {}, capacity {}", self.class(), self.slots())
    }
}
