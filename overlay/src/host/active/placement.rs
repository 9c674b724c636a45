//! The table: which servers hold cells, how long each stage of a tick is given, and what servers need of the show.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::Time;
use sage_qos::{Task, TaskId};

use super::distant::DistantServers;
use super::followers::Followers;
use super::hop_budget::HopBudget;
use super::replicas::{Candidate, place};
use super::speeds::Speeds;
use crate::app::{App, Group, Scene};
use crate::host::Context;
use crate::host::common::Common;
use crate::identity::{LinkId, NodeId};
use crate::wire::Report;
use crate::wire::settings::Settings;
use crate::wire::table::{Amendment, Assignment, PublishedControls, PublishedScene, Table};
use crate::{limits, millis};

pub(super) struct Placement {
    pub table: Arc<Table>,
    /// The time that each level of the tree is given, and that scripts are given to fold and to decide.
    hop: HopBudget,
    fold: HopBudget,
    decide: HopBudget,
    /// The longest that any report has named for a script's fold, since `fold` last followed it.
    longest_fold_ms: Option<u32>,
    /// By the index of the group.
    speeds: BTreeMap<u8, Speeds>,
    distant: DistantServers,
}

/// What the other parts of the host put into the table.
pub(super) struct Conditions {
    pub origin: Time,
    pub is_channel_full: bool,
    /// None if the app has no script.
    pub slowest_script: Option<Duration>,
    pub standby: Option<NodeId>,
}

/// The servers that could be given cells.
struct Servers {
    /// The link to each that the host can hear.
    responsive: BTreeMap<NodeId, LinkId>,
    distant: BTreeSet<NodeId>,
    /// The tasks of any app that are not folded every tick.
    fold_intervals: BTreeMap<TaskId, u32>,
    is_channel_full: bool,
}

impl Placement {
    /// Begins with a table in which the host folds everything.
    pub fn new(settings: &Settings, origin: Time, common: &Common) -> Self {
        let hop = HopBudget::default();
        let groups = vec![vec![Assignment::alone(settings.host)]; settings.app.groups().len()];
        Self {
            table: Arc::new(with_show(Table { origin, budget_ms: hop.millis(), groups, ..Table::default() }, common)),
            hop,
            fold: HopBudget::default(),
            decide: HopBudget::default(),
            longest_fold_ms: None,
            speeds: BTreeMap::new(),
            distant: DistantServers::default(),
        }
    }

    /// Goes on with another layout. A group that is kept keeps its holders.
    pub fn adopt(&mut self, older: &App, settings: &Settings, origin: Time, common: &Common) {
        let holders = |group: &Group| match older.group_named(&group.name) {
            Some(was) => self.table.groups[usize::from(was)].clone(),
            None => vec![Assignment::alone(settings.host)],
        };
        let groups = settings.app.groups().iter().map(holders).collect();
        self.table = Arc::new(with_show(Table { origin, groups, ..Table::clone(&self.table) }, common));
    }

    pub fn on_fold_times(&mut self, now: Time, report: &Report) {
        for &(holder, took_ms) in &report.fold_ms {
            self.longest_fold_ms = self.longest_fold_ms.max(Some(took_ms));
            self.speeds.entry(report.group).and_modify(|speeds| speeds.on_report(now, holder, took_ms));
        }
    }

    /// Assigns cells to the holders that the host can hear, and returns what that changes in the table.
    pub fn update(
        &mut self,
        cx: &Context<'_>,
        settings: &Settings,
        followers: &Followers,
        conditions: Conditions,
        common: &Common,
    ) -> Option<Box<Amendment>> {
        let links = &cx.membership.links;
        let members = &cx.membership.members;
        let mut responsive =
            Vec::from_iter(followers.ready.iter().filter(|&(&link, _)| links.is_responsive(cx.now, link)));
        // A circuit lingers for a while beside the direct link that has replaced it. The last link of a node is kept.
        responsive.sort_by_key(|&(&link, _)| !links.is_relayed(link));
        let responsive: BTreeMap<NodeId, LinkId> = responsive.into_iter().map(|(&link, &node)| (node, link)).collect();
        let delays = Vec::from_iter(responsive.iter().filter_map(|(&node, &link)| Some((node, links.delay(link)?))));
        // An overloaded server is slow to answer on any link, and its period adapts to that.
        let keeps_up = |node| members.beacon(node).is_some_and(|beacon| beacon.periods.is_empty());
        let link_delays = delays.iter().copied().filter(|&(node, _)| keeps_up(node) && keeps_up(settings.host));
        let distant = self.distant.follow(cx.now, &link_delays.collect());
        let servers = Servers {
            responsive,
            distant,
            fold_intervals: cx.apps.fold_intervals(),
            is_channel_full: conditions.is_channel_full,
        };
        let tasks = (0..).zip(settings.tasks());
        let groups = Vec::from_iter(tasks.map(|(index, task)| self.assign(cx, settings, &servers, index, task)));

        // Holders must be on time, and so should the batches of any near server that has sources.
        let holders = BTreeSet::from_iter(groups.iter().flatten().map(|assignment| assignment.node));
        let is_parent =
            |node| !servers.distant.contains(&node) && members.beacon(node).is_some_and(|beacon| beacon.clients > 0);
        let awaited = delays.iter().filter(|&&(node, _)| holders.contains(&node) || is_parent(node));
        self.hop.follow(cx.now, awaited.map(|&(_, delay)| delay).max().unwrap_or_default());
        if let Some(took) = self.longest_fold_ms.take() {
            self.fold.follow(cx.now, millis(took));
        }
        self.decide.follow(cx.now, conditions.slowest_script.unwrap_or_default());

        // A script that always takes longer than a period falls behind, however early it starts. A fold may also have to
        // wait for another task's, and is given half a period for that, unless it would then miss values or see them twice.
        let app = &settings.app;
        let period_ms = app.spec().period_ms;
        let folds = app.groups().iter().any(Group::folds_by_script);
        let longest_fold_ms = if app.groups().iter().any(Group::takes_all) { period_ms } else { period_ms * 3 / 2 };
        let table = Table {
            version: self.table.version,
            origin: conditions.origin,
            budget_ms: self.hop.millis(),
            groups,
            fold_ms: if folds { self.fold.millis().min(longest_fold_ms) } else { 0 },
            decide_ms: conditions.slowest_script.map_or(0, |_| self.decide.millis().min(period_ms)),
            is_channel_full: conditions.is_channel_full,
            distant: servers.distant.into_iter().collect(),
            standby: conditions.standby,
            ..Table::default()
        };
        let mut table = with_show(table, common);
        if table == *self.table {
            return None;
        }
        debug_assert!(table.is_within_limits(), "no node would take it");
        table.version += 1;
        let amendment = Box::new(Amendment::between(&self.table, &table));
        self.table = Arc::new(table);
        Some(amendment)
    }

    /// The assignments for the `task` of the group with this index.
    fn assign(
        &mut self,
        cx: &Context<'_>,
        settings: &Settings,
        servers: &Servers,
        index: u8,
        task: Task,
    ) -> Vec<Assignment> {
        let group = &settings.app.groups()[usize::from(index)];
        let current = &self.table.groups[usize::from(index)];
        let speeds = self.speeds.entry(index).or_default();
        if group.folds_by_script() {
            speeds.follow(cx.now, current, settings.app.period());
        } else {
            *speeds = Speeds::default();
        }
        let candidate = |&node: &NodeId| {
            let proposal =
                Some(&cx.membership.members.beacon(node)?.proposal).filter(|own| own.tasks.contains(&task.id))?;
            // A device's speed, divided among the tasks that it holds.
            let duty = |task| 60_u32.div_ceil(servers.fold_intervals.get(task).copied().unwrap_or(1));
            let share = proposal.class.capacity() * 3600 / proposal.tasks.iter().map(duty).sum::<u32>();
            Some(Candidate { node, share: speeds.scale(node, share) })
        };
        let mut candidates = Vec::from_iter(servers.responsive.keys().filter_map(candidate));
        let copies = cx.rules.need(task.weights);
        // A host that has selected the task needs no copy beside it: its own death ends the frames anyway. So it can
        // spare a full channel the batches and reports, unless scripts need other processors.
        let is_host = |candidate: &Candidate| candidate.node == settings.host;
        let can_be_alone = !group.folds_by_script() && candidates.iter().any(is_host);
        // A relay's death would take its own copy of a cell, and the one that it carries.
        let is_near = |candidate: &Candidate| {
            !servers.distant.contains(&candidate.node)
                && !cx.membership.links.is_relayed(servers.responsive[&candidate.node])
        };
        if can_be_alone && servers.is_channel_full {
            candidates.retain(is_host);
        } else if can_be_alone || candidates.iter().copied().filter(is_near).count() >= copies as usize {
            candidates.retain(is_near);
        }
        place(current, &candidates, copies, settings.app.spec().max_children, settings.host)
    }
}

/// `table` with what servers need of the show. Only current ballots are named, so neither a table nor a source's terms
/// grow with the scenes.
fn with_show(table: Table, common: &Common) -> Table {
    let show = common.show();
    let stage = &show.stage;
    let scene = |scene: &Scene| PublishedScene {
        name: scene.name.clone(),
        since: stage.controls.scene.as_ref().map_or(0, |current| current.since),
        closes_at: stage.closing_time().map(|time| common.journal.clock.time_of(time)),
        correct: stage.revealed_answer().cloned(),
    };
    let controls = PublishedControls {
        featured: stage.controls.featured,
        locked: stage.controls.locked,
        closed: stage.closed_ballots(),
        scene: stage.scene().map(scene),
    };
    let rounds = stage.current_ballots().map(|name| (name.into(), show.round(name))).collect();
    let expelled = common.trust.expelled.iter().copied().take(limits::CREW).collect();
    let names_crew = common.is_guarded() || !common.trust.expelled.is_empty();
    let crew = common.trust.servers.keys().copied().filter(|_| names_crew).take(limits::MEMBERS).collect();
    Table { controls, rounds, crew, expelled, ..table }
}
