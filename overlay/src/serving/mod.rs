//! The roles that a server plays for each app, kept in step with the app's settings and table.

pub(crate) mod holder;
pub(crate) mod host_link;
pub(crate) mod parent;
mod served_app;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use sage_aggregation::{Time, quoted};
use sage_qos::{Task, TaskId};

use self::host_link::HostLink;
use self::parent::Pending;
pub(crate) use self::served_app::ServedApp;
use crate::adapt::AdapterMaker;
use crate::identity::NodeId;
use crate::machine::Outbox;
use crate::membership::{Catalog, Membership};
use crate::wire::settings::{AppTag, Settings};
use crate::wire::table;
use crate::{Rng, limits};

/// One [`ServedApp`] for each name that an app runs under.
pub(crate) struct ServedApps {
    me: NodeId,
    apps: BTreeMap<String, ServedApp>,
    adapter: Option<AdapterMaker>,
    rng: Rng,
}

/// An app is new, has another layout, or has ended. Its sources must join again.
pub(crate) struct AppChange {
    pub name: String,
    /// The settings that the app had.
    pub old: Option<Arc<Settings>>,
    /// The presses and ballots that were waiting for the host, and that the app has no place for any more.
    pub unfit: Vec<Pending>,
}

impl ServedApps {
    pub fn new(me: NodeId, seed: u64, adapter: Option<AdapterMaker>) -> Self {
        Self { me, apps: BTreeMap::new(), adapter, rng: Rng::seed_from_u64(seed) }
    }

    pub fn named(&self, name: &str) -> Option<&ServedApp> {
        self.apps.get(name)
    }

    /// The apps' names, as their files spell them.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.apps.keys().map(String::as_str)
    }

    pub fn named_mut(&mut self, name: &str) -> Option<&mut ServedApp> {
        self.apps.get_mut(name)
    }

    pub fn tagged(&mut self, tag: AppTag) -> Option<&mut ServedApp> {
        self.iter_mut().find(|app| app.host_link.tag() == tag)
    }

    /// Every app, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = &ServedApp> {
        self.apps.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut ServedApp> {
        self.apps.values_mut()
    }

    pub fn host_links(&self) -> impl Iterator<Item = &HostLink> {
        self.iter().map(|app| &app.host_link)
    }

    /// The running app that the operator last chose for phones to show.
    pub fn featured(&self) -> Option<String> {
        let chosen = self.host_links().filter(|host_link| host_link.is_live() && host_link.controls().featured > 0);
        chosen.max_by_key(|host_link| host_link.controls().featured).map(|host_link| host_link.app().name().into())
    }

    /// The tasks that this server could be of use to.
    pub fn tasks(&self) -> Vec<Task> {
        let reachable = self.host_links().filter(|host_link| !host_link.is_cut_off());
        reachable.flat_map(|host_link| host_link.settings().tasks()).collect()
    }

    /// The tasks whose holders take turns, each with the ticks from one of a holder's folds to its next.
    pub fn fold_intervals(&self) -> BTreeMap<TaskId, u32> {
        let mut intervals = BTreeMap::new();
        for host_link in self.host_links() {
            let Some(table) = host_link.table() else { continue };
            let groups = host_link.app().groups().iter().zip(&table.groups);
            for (task, (group, assignments)) in host_link.settings().tasks().zip(groups) {
                intervals.insert(task.id, group.ticks_per_fold(table::replicas(assignments)));
            }
        }
        intervals.retain(|_, ticks| *ticks > 1);
        intervals
    }

    /// Whether there are apps, and no way to the host of any.
    pub fn is_cut_off(&self) -> bool {
        !self.apps.is_empty() && self.host_links().all(HostLink::is_cut_off)
    }

    /// The apps whose host this server hears.
    pub fn serving(&self) -> Vec<AppTag> {
        self.host_links().filter(|host_link| host_link.is_live()).map(HostLink::tag).collect()
    }

    /// The tasks for which this server folds any sources, and how many.
    pub fn folding(&self) -> Vec<(TaskId, u32)> {
        let all = self.iter().flat_map(|app| app.host_link.settings().tasks().zip(app.holder.populations()));
        let folding = all.filter(|&(_, sources)| sources > 0).map(|(task, sources)| (task.id, sources));
        folding.take(limits::CAPACITY as usize).collect()
    }

    /// The servers that the roles need links to.
    pub fn needed_links(&self) -> impl Iterator<Item = NodeId> {
        self.iter().flat_map(|app| {
            let holders = app.holder.needed_links().chain(app.parent.values.holders());
            holders.chain([app.host_link.settings().host]).chain(app.host_link.standby())
        })
    }

    /// Serves the app that each name of the catalog means, and no other.
    pub fn follow_catalog(&mut self, now: Time, catalog: &Catalog, out: &mut Outbox) -> Vec<AppChange> {
        let mut changes: Vec<_> = catalog.current().filter_map(|settings| self.adopt(now, settings)).collect();
        for (name, ended) in self.apps.extract_if(.., |_, app| !catalog.knows(app.host_link.tag())) {
            out.info(format!("{} has ended: its host did not come back", quoted(&name)));
            changes.push(AppChange { name, old: Some(ended.host_link.settings().clone()), unfit: Vec::new() });
        }
        changes
    }

    /// A message or a timer has waited this long for the server.
    pub fn note_lag(&mut self, lag: Duration) {
        for app in self.iter_mut() {
            app.controller.waited(lag);
        }
    }

    /// Stretches each app's period under overload, at this server or above it.
    pub fn follow_load(&mut self, now: Time, membership: &mut Membership, out: &mut Outbox) {
        let mut overloaded = false;
        let mut periods = Vec::new();
        for ServedApp { host_link, controller, .. } in self.iter_mut() {
            overloaded |= controller.close_tick(now);
            if controller.period_ms() > host_link.app().spec().period_ms {
                periods.push((host_link.tag(), controller.period_ms()));
            }
        }
        membership.set_load(now, overloaded, periods, out);
        for ServedApp { host_link, parent, controller, .. } in self.iter_mut() {
            parent.follow_period(now, host_link, controller.period_ms(), &membership.members, out);
        }
    }

    fn adopt(&mut self, now: Time, settings: &Arc<Settings>) -> Option<AppChange> {
        let name = settings.app.name();
        let adapter = self.adapter.as_ref();
        if self.apps.get_mut(name).is_some_and(|served| served.adopt_in_place(now, settings, adapter)) {
            return None;
        }
        let mut served = ServedApp::new(self.me, settings, self.rng.random(), adapter);
        let mut change = AppChange { name: name.into(), old: None, unfit: Vec::new() };
        if let Some(old) = self.apps.remove(name) {
            change.old = Some(old.host_link.settings().clone());
            change.unfit = served.inherit(now, old);
        }
        self.apps.insert(name.into(), served);
        Some(change)
    }
}
