//! One app at one server: its link to the host, and its roles as a parent and a holder.

use std::sync::Arc;

use sage_aggregation::Time;

use super::holder::Holder;
use super::host_link::{HostLink, LinkChange};
use super::parent::{Parent, Pending};
use crate::adapt::{AdapterMaker, PeriodController};
use crate::app::App;
use crate::identity::{AppId, LinkId, NodeId, ShowId};
use crate::machine::Outbox;
use crate::membership::{Lifetime, Links, Membership};
use crate::wire::Subscription;
use crate::wire::settings::Settings;
use crate::wire::table::Table;

pub(crate) struct ServedApp {
    id: AppId,
    pub lifetime: Lifetime,
    /// Whether the app's host has said goodbye, or is silent while a namesake has begun.
    pub is_over: bool,
    /// Whether another show runs an app of this name, so that the name may mean that one at another server.
    pub has_namesake: bool,
    pub host_link: HostLink,
    pub parent: Parent,
    pub holder: Holder,
    pub(super) controller: PeriodController,
}

impl ServedApp {
    /// `nonce` must differ for each served app of each server.
    pub(super) fn new(
        me: NodeId,
        settings: &Arc<Settings>,
        lifetime: Lifetime,
        nonce: u32,
        adapter: Option<&AdapterMaker>,
    ) -> Self {
        Self {
            id: settings.id(),
            lifetime,
            is_over: false,
            has_namesake: false,
            host_link: HostLink::new(me, settings.clone()),
            parent: Parent::new(&settings.app, nonce),
            holder: Holder::new(&settings.app, nonce),
            controller: controller_for(&settings.app, adapter),
        }
    }

    pub fn id(&self) -> AppId {
        self.id
    }

    pub fn show(&self) -> ShowId {
        self.host_link.settings().show
    }

    pub fn name(&self) -> &str {
        self.host_link.app().name()
    }

    /// Follows the links to the host and to the holders.
    pub fn follow_links(&mut self, now: Time, membership: &Membership, wanted: Subscription, out: &mut Outbox) {
        let links = &membership.links;
        match self.host_link.follow_links(now, links, out) {
            Some(LinkChange::Attached) => self.parent.host_queue.resend_all(now),
            Some(LinkChange::Detached) => self.detach(now),
            None => {}
        }
        self.host_link.subscribe(wanted, out);
        // Holders that had yet to hear of the edit could not read the batches since.
        if self.host_link.take_edit_settled(now) {
            self.parent.values.forget_routes();
        }
        self.parent.route(now, &self.host_link, links, out);
        self.host_link.update_liveness(now, membership, out);
    }

    pub fn on_table(&mut self, now: Time, link: LinkId, table: Arc<Table>, links: &Links, out: &mut Outbox) {
        if self.host_link.adopt_table(link, table, links) {
            self.holder.follow_table(now, &self.host_link);
            if let Some(schedule) = self.host_link.schedule() {
                self.parent.on_table(now, schedule);
            }
            self.parent.route(now, &self.host_link, links, out);
        }
        out.request_upkeep();
    }

    pub fn deadline(&self) -> Time {
        self.parent.deadline().min(self.holder.deadline(&self.host_link))
    }

    /// Closes the holder's ticks that are due, and sends their reports.
    pub fn report(&mut self, now: Time, links: &Links, out: &mut Outbox) {
        // Only its own overload makes a holder fold less often. The holders above have their own spans.
        let span = self.controller.period_ms().div_ceil(self.host_link.app().spec().period_ms) as u8;
        self.holder.report(now, &self.host_link, span, links, out);
    }

    pub fn sweep(&mut self, now: Time) {
        self.parent.values.sweep(now);
        self.holder.sweep(now, &self.host_link);
    }

    /// Takes on `settings` if they leave every group and action in its place, and says whether they do.
    pub(super) fn adopt_in_place(&mut self, now: Time, settings: &Arc<Settings>, own: Option<&AdapterMaker>) -> bool {
        let old = self.host_link.settings();
        let app = &settings.app;
        if Arc::ptr_eq(old, settings) {
            return true;
        }
        if self.host_link.tag() == settings.tag() && old.app.has_layout_of(app) {
            if old.app.spec().adaptation != app.spec().adaptation || old.app.spec().adapt != app.spec().adapt {
                self.controller = controller_for(app, own);
            }
        } else if old.app == *app && !old.is_of_same_run(settings) {
            self.parent.host_queue.void_presses();
            self.detach(now);
        } else {
            return false;
        }
        self.host_link.adopt_settings(now, settings.clone());
        true
    }

    /// Takes over from the same app under `old` settings. Returns the requests that there is no place for any more.
    pub(super) fn inherit(&mut self, now: Time, mut old: Self) -> Vec<Pending> {
        let settings = self.host_link.settings().clone();
        let older = old.host_link.app();
        if old.host_link.settings().is_of_same_run(&settings) {
            self.host_link.inherit(now, &old.host_link);
            self.parent.inherit(&old.parent, older, &settings.app);
            self.holder.inherit(&old.holder, older, &settings.app);
        } else {
            old.parent.host_queue.void_presses();
        }
        self.parent.host_queue = old.parent.host_queue;
        self.parent.host_queue.translate(older, &settings.app)
    }

    fn detach(&mut self, now: Time) {
        self.host_link.detach();
        self.parent.detach();
        self.holder.follow_table(now, &self.host_link);
    }
}

fn controller_for(app: &App, own: Option<&AdapterMaker>) -> PeriodController {
    PeriodController::new(app.period(), app.spec().adaptation, app.spec().adapt, own)
}
