//! Tells the operator what a change of weights has done, or why it has done nothing.

use std::collections::{BTreeMap, BTreeSet};

use sage_aggregation::{Time, listed, quoted};
use sage_qos::Weights;

use super::timing::Timing;
use crate::host::Context;
use crate::identity::NodeId;
use crate::timeouts::{REWEIGHTING_TIME, TIMING_HISTORY};
use crate::wire::settings::Settings;
use crate::wire::table::{self, Table};

/// The delay before and after is the mean of this many samples.
const SAMPLES: usize = 2;
/// At most this many tasks get a sentence each.
const MOST_TASKS: usize = 6;

#[derive(Default)]
pub(super) struct Reweighting {
    /// How things stood before the change, until the servers have had time to choose again.
    before: Option<Standing>,
    changed_at: Time,
    pub report: Vec<String>,
}

struct Standing {
    /// By the name of the group.
    tasks: BTreeMap<String, TaskStanding>,
    delay_ms: Option<f64>,
}

struct TaskStanding {
    weights: Weights,
    copies: u8,
    /// The devices that fold any of the task's cells.
    devices: BTreeSet<NodeId>,
}

impl Reweighting {
    /// The app is being edited. `table` is still that of the `older` settings.
    pub fn on_edit(&mut self, now: Time, [older, newer]: [&Settings; 2], table: &Table, timing: &Timing) {
        let before = Standing::of(older, table, timing);
        let mut tasks = newer.app.groups().iter().zip(newer.tasks());
        if tasks.any(|(group, task)| before.tasks.get(&group.name).is_some_and(|old| old.weights != task.weights)) {
            self.before.get_or_insert(before);
            self.changed_at = now;
            self.report = vec!["The weights have changed, and the nodes are choosing again.".into()];
        }
    }

    pub fn follow(&mut self, cx: &Context<'_>, settings: &Settings, table: &Table, timing: &Timing) {
        if cx.now - self.changed_at >= TIMING_HISTORY {
            self.report.clear();
        }
        let Some(before) = self.before.take_if(|_| cx.now - self.changed_at >= REWEIGHTING_TIME) else { return };
        let after = Standing::of(settings, table, timing);
        let kept = after.tasks.iter().filter_map(|(group, new)| Some((group, before.tasks.get(group)?, new)));
        let moved = Vec::from_iter(kept.filter_map(|(group, old, new)| describe_move(cx, group, old, new)));
        self.report = if moved.is_empty() {
            vec![format!("The new weights have moved nothing, since {}.", why_unmoved(cx, table, &after))]
        } else {
            let more = moved.len().checked_sub(MOST_TASKS + 1).map(|more| format!("{} more have moved.", more + 1));
            let delay = before.delay_ms.zip(after.delay_ms);
            let delay = delay.map(|(old, new)| format!("Input to frame takes about {new:.0} ms, and took {old:.0}."));
            moved.into_iter().take(MOST_TASKS).chain(more).chain(delay).collect()
        };
    }
}

impl Standing {
    fn of(settings: &Settings, table: &Table, timing: &Timing) -> Self {
        let tasks = settings.app.groups().iter().zip(settings.tasks()).zip(&table.groups);
        let tasks = tasks.map(|((group, task), assignments)| {
            let devices = assignments.iter().filter(|own| own.cells != 0).map(|own| own.node).collect();
            (group.name.clone(), TaskStanding { weights: task.weights, copies: table::replicas(assignments), devices })
        });
        Self { tasks: tasks.collect(), delay_ms: timing.mean_ms(SAMPLES) }
    }
}

fn describe_move(cx: &Context<'_>, group: &str, old: &TaskStanding, new: &TaskStanding) -> Option<String> {
    if old.devices == new.devices && old.copies == new.copies {
        return None;
    }
    let label = cx.membership.members.labeller();
    let mut parts = Vec::new();
    for (words, ours, theirs) in [("moved to", &new.devices, &old.devices), ("left", &old.devices, &new.devices)] {
        let names = Vec::from_iter(ours.difference(theirs).map(|&node| label(node)));
        parts.extend((!names.is_empty()).then(|| format!("has {words} {}", listed(&names))));
    }
    let shape = |task: &TaskStanding| {
        let copies = if task.copies == 1 { "1 copy".into() } else { format!("{} copies", task.copies) };
        format!("{copies} on {} node{}", task.devices.len(), if task.devices.len() == 1 { "" } else { "s" })
    };
    let moves = if parts.is_empty() { "has the same nodes".into() } else { parts.join(" and ") };
    Some(format!("With the new weights {} {moves}. It has {}, and had {}.", quoted(group), shape(new), shape(old)))
}

fn why_unmoved(cx: &Context<'_>, table: &Table, after: &Standing) -> &'static str {
    let offering = cx.membership.members.all().filter(|(_, beacon)| beacon.proposal.capacity > 0).count();
    if offering <= 1 {
        "there is only one node to do the work"
    } else if table.is_channel_full {
        "the host counts by itself while the Wi-Fi is full"
    } else if after.tasks.values().any(|task| u32::from(task.copies) < cx.rules.need(task.weights)) {
        "no node is free for another copy"
    } else if after.tasks.values().all(|task| task.devices.len() >= offering) {
        "they ask for as many copies, and every node has room for every task"
    } else {
        "they ask for as many copies, and the same nodes suit them best"
    }
}
