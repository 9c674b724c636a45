//! The roles that a server plays for each app, kept in step with the app's settings and table.

pub(crate) mod holder;
pub(crate) mod host_link;
pub(crate) mod parent;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use sage_aggregation::{Time, quoted};
use sage_qos::{Task, TaskId};

use crate::adapt::{AdapterMaker, PeriodController};
use crate::air::Level;
use crate::identity::{LinkId, NodeId};
use crate::machine::Outbox;
use crate::membership::{Catalog, Links, Membership};
use crate::serving::holder::Holder;
use crate::serving::host_link::{HostLink, LinkChange};
use crate::serving::parent::{Parent, Pending};
use crate::wire::settings::{AppTag, Settings};
use crate::wire::table::{self, Table};
use crate::{Rng, limits};

pub(crate) struct ServedApp {
    pub host_link: HostLink,
    pub parent: Parent,
    pub holder: Holder,
    controller: PeriodController,
}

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

    /// The level of the app that has given up most. All apps share one channel.
    pub fn highest_level(&self) -> Level {
        self.host_links().map(|host_link| host_link.air().level).max().unwrap_or_default()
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
        let intervals = self.host_links().flat_map(|host_link| {
            let groups =
                host_link.app().groups().iter().zip(host_link.table().into_iter().flat_map(|table| &table.groups));
            let intervals = groups.map(|(group, assignments)| group.ticks_per_fold(table::replicas(assignments)));
            host_link.settings().tasks().map(|task| task.id).zip(intervals)
        });
        intervals.filter(|&(_, ticks)| ticks > 1).collect()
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
        let all = self
            .iter()
            .flat_map(|app| app.host_link.settings().tasks().map(|task| task.id).zip(app.holder.populations()));
        all.filter(|&(_, sources)| sources > 0).take(limits::CAPACITY as usize).collect()
    }

    /// The servers that the roles need links to.
    pub fn needed_links(&self) -> impl Iterator<Item = NodeId> {
        self.iter().flat_map(|app| {
            app.holder
                .needed_links()
                .chain(app.parent.needed_links())
                .chain([app.host_link.settings().host])
                .chain(app.host_link.standby())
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
        self.iter_mut().for_each(|app| app.controller.waited(lag));
    }

    /// Stretches each app's period under overload, at this server or above it.
    pub fn follow_load(&mut self, now: Time, membership: &mut Membership, out: &mut Outbox) {
        let overloaded = self.iter_mut().fold(false, |any, app| app.controller.close_tick(now) | any);
        let stretched = self.iter().filter(|app| app.controller.period_ms() > app.host_link.app().spec().period_ms);
        let periods = stretched.map(|app| (app.host_link.tag(), app.controller.period_ms())).collect();
        membership.set_load(now, overloaded, periods, out);
        for ServedApp { host_link, parent, controller, .. } in self.iter_mut() {
            parent.follow_period(now, host_link, controller.period_ms(), &membership.members, out);
        }
    }

    fn adopt(&mut self, now: Time, settings: &Arc<Settings>) -> Option<AppChange> {
        let (app, adapter) = (&settings.app, self.adapter.as_ref());
        if let Some(served) = self.apps.get_mut(app.name()) {
            let old = served.host_link.settings().clone();
            if Arc::ptr_eq(&old, settings) {
                return None;
            } else if served.host_link.tag() == settings.tag() && old.app.has_layout_of(app) {
                if (old.app.spec().adaptation, old.app.spec().adapt) != (app.spec().adaptation, app.spec().adapt) {
                    served.controller =
                        PeriodController::new(app.period(), app.spec().adaptation, app.spec().adapt, adapter);
                }
                served.host_link.adopt_settings(now, settings.clone());
                return None;
            } else if old.app == *app && !old.is_of_same_run(settings) {
                served.host_link.adopt_settings(now, settings.clone());
                served.parent.host_queue.void_presses();
                served.detach(now);
                return None;
            }
        }
        let nonce = self.rng.random();
        let controller = PeriodController::new(app.period(), app.spec().adaptation, app.spec().adapt, adapter);
        let (parent, holder) = (Parent::new(app, nonce), Holder::new(app, nonce));
        let mut served = ServedApp { host_link: HostLink::new(self.me, settings.clone()), parent, holder, controller };
        let mut change = AppChange { name: app.name().into(), old: None, unfit: Vec::new() };
        if let Some(mut old) = self.apps.remove(app.name()) {
            if old.host_link.settings().is_of_same_run(settings) {
                served.host_link.inherit(now, &old.host_link);
                served.parent.inherit(&old.parent, old.host_link.app(), app);
                served.holder.inherit(&old.holder, old.host_link.app(), app);
            } else {
                old.parent.host_queue.void_presses();
            }
            change.unfit = old.parent.host_queue.translate(old.host_link.app(), app);
            (served.parent.host_queue, change.old) = (old.parent.host_queue, Some(old.host_link.settings().clone()));
        }
        self.apps.insert(app.name().into(), served);
        Some(change)
    }
}

impl ServedApp {
    /// Follows the links to the host and to the holders.
    pub fn follow_links(&mut self, now: Time, membership: &Membership, wants_frames: bool, out: &mut Outbox) {
        let links = &membership.links;
        match self.host_link.follow_links(now, links, wants_frames, out) {
            Some(LinkChange::Attached) => self.parent.host_queue.resend_all(now),
            Some(LinkChange::Detached) => self.detach(now),
            None => {}
        }
        // Holders that had yet to hear of the edit could not read the batches since.
        if self.host_link.take_edit_settled(now) {
            self.parent.forget_routes();
        }
        self.parent.route(now, &self.host_link, links, out);
        self.host_link.update_liveness(now, membership, out);
    }

    pub fn on_table(&mut self, now: Time, link: LinkId, table: Arc<Table>, links: &Links, out: &mut Outbox) {
        if self.host_link.adopt_table(link, table, links) {
            self.holder.follow_table(now, &self.host_link);
            self.host_link.schedule().into_iter().for_each(|schedule| self.parent.on_table(now, schedule));
            self.parent.route(now, &self.host_link, links, out);
        }
        out.request_upkeep();
    }

    pub fn deadline(&self) -> Time {
        self.parent.deadline().min(self.holder.deadline(&self.host_link))
    }

    pub fn report(&mut self, now: Time, links: &Links, out: &mut Outbox) {
        // Only its own overload makes a holder fold less often. The holders above have their own spans.
        let span = self.controller.period_ms().div_ceil(self.host_link.app().spec().period_ms) as u8;
        self.holder.report(now, &self.host_link, span, links, out);
    }

    pub fn sweep(&mut self, now: Time) {
        self.parent.sweep(now);
        self.holder.sweep(now, &self.host_link);
    }

    fn detach(&mut self, now: Time) {
        self.host_link.detach();
        self.parent.detach();
        self.holder.follow_table(now, &self.host_link);
    }
}
