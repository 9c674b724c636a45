//! The roles that a server plays for each app, kept in step with the app's settings and table.

pub(crate) mod holder;
pub(crate) mod host_link;
pub(crate) mod parent;
mod served_app;
mod shows;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use sage_aggregation::{Time, quoted};
use sage_qos::{Task, TaskId};

use self::host_link::HostLink;
use self::parent::Pending;
pub(crate) use self::served_app::ServedApp;
pub use self::shows::ShowQuery;
use crate::adapt::AdapterMaker;
use crate::identity::{AppId, NodeId, ShowId};
use crate::machine::Outbox;
use crate::membership::{Lifetime, Membership};
use crate::source_protocol::ShowOffer;
use crate::wire::settings::{AppTag, Settings};
use crate::wire::table;
use crate::{Rng, limits};

/// One [`ServedApp`] for each app of each show.
pub(crate) struct ServedApps {
    me: NodeId,
    /// The show that this server's own apps are in, if it hosts any.
    pub own_show: ShowId,
    apps: BTreeMap<AppId, ServedApp>,
    /// The guarded shows that this server is a guest of, each with its host.
    pub unserved: Vec<(ShowOffer, NodeId)>,
    adapter: Option<AdapterMaker>,
    rng: Rng,
}

/// An app is new, has another layout, or has ended. Its sources must join again.
pub(crate) struct AppChange {
    pub id: AppId,
    /// The settings that the app had.
    pub old: Option<Arc<Settings>>,
    /// The presses and ballots that were waiting for the host, and that the app has no place for any more.
    pub unfit: Vec<Pending>,
}

impl ServedApps {
    pub fn new(me: NodeId, own_show: ShowId, seed: u64, adapter: Option<AdapterMaker>) -> Self {
        Self { me, own_show, apps: BTreeMap::new(), unserved: Vec::new(), adapter, rng: Rng::seed_from_u64(seed) }
    }

    pub fn get(&self, id: AppId) -> Option<&ServedApp> {
        self.apps.get(&id)
    }

    pub fn get_mut(&mut self, id: AppId) -> Option<&mut ServedApp> {
        self.apps.get_mut(&id)
    }

    pub fn of_own_show(&self) -> impl Iterator<Item = &ServedApp> {
        self.iter().filter(|app| app.show() == self.own_show)
    }

    pub fn tagged(&mut self, tag: AppTag) -> Option<&mut ServedApp> {
        self.iter_mut().find(|app| app.host_link.tag() == tag)
    }

    pub fn iter(&self) -> impl Iterator<Item = &ServedApp> {
        self.apps.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut ServedApp> {
        self.apps.values_mut()
    }

    pub fn host_links(&self) -> impl Iterator<Item = &HostLink> {
        self.iter().map(|app| &app.host_link)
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

    /// Serves the catalog's apps, and no other.
    pub fn follow_catalog(&mut self, now: Time, membership: &Membership, out: &mut Outbox) -> Vec<AppChange> {
        let Membership { catalog, exclusions, members, .. } = membership;
        self.unserved = exclusions.offers(members);
        let mut changes: Vec<_> =
            catalog.current().filter_map(|(id, settings, lifetime)| self.adopt(now, id, settings, lifetime)).collect();
        for (id, ended) in self.apps.extract_if(.., |_, app| !catalog.knows(app.host_link.tag())) {
            if !exclusions.contains(ended.show()) {
                out.info(format!("{} has ended: its host did not come back", quoted(ended.name())));
            }
            changes.push(AppChange { id, old: Some(ended.host_link.settings().clone()), unfit: Vec::new() });
        }
        self.compare_namesakes();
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

    /// Notes which apps have ended for good, and which share their name with one that has not.
    fn compare_namesakes(&mut self) {
        let is_replaced = |app: &ServedApp| !app.host_link.is_live() && self.later_namesakes(app).next().is_some();
        let are_over = Vec::from_iter(self.iter().map(|app| app.lifetime.has_left || is_replaced(app)));
        self.iter_mut().zip(are_over).for_each(|(app, is_over)| app.is_over = is_over);
        let has_namesake = |app: &ServedApp| {
            self.iter().any(|other| other.id() != app.id() && !other.is_over && other.name() == app.name())
                || self.unserved_with(app.name()).next().is_some()
        };
        let have_namesakes = Vec::from_iter(self.iter().map(has_namesake));
        for (app, has_namesake) in self.apps.values_mut().zip(have_namesakes) {
            app.has_namesake = has_namesake;
        }
    }

    fn adopt(&mut self, now: Time, id: AppId, settings: &Arc<Settings>, lifetime: Lifetime) -> Option<AppChange> {
        let adapter = self.adapter.as_ref();
        if let Some(served) = self.apps.get_mut(&id) {
            served.lifetime = lifetime;
            if served.adopt_in_place(now, settings, adapter) {
                return None;
            }
        }
        let mut served = ServedApp::new(self.me, settings, lifetime, self.rng.random(), adapter);
        let mut change = AppChange { id, old: None, unfit: Vec::new() };
        if let Some(old) = self.apps.remove(&id) {
            change.old = Some(old.host_link.settings().clone());
            change.unfit = served.inherit(now, old);
        }
        self.apps.insert(id, served);
        Some(change)
    }
}
