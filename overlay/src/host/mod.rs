//! The host: runs each app's [`Show`](crate::show::Show), publishes the app, and is the root of its trees.
//!
//! For each app a device has one role, and each role is a type that owns its fields: `active/`, `standby.rs` and
//! `waiting.rs`. What outlasts a change of role is in `common.rs`, above all the journal.

mod active;
mod common;
mod config;
mod hosted_app;
mod journal;
mod orders;
mod press_numbers;
mod standby;
mod succession;
mod view;
mod waiting;

use std::collections::BTreeSet;
use std::sync::Arc;

use sage_aggregation::Time;
use sage_qos::Rules;

use self::active::Active;
pub(crate) use self::config::HostConfig;
pub use self::config::{AlgorithmMaker, Hosting};
pub(crate) use self::hosted_app::HostedApp;
pub use self::journal::{command_stopped_host, show_at_start, show_with_app};
use self::orders::Orders;
pub use self::view::{HostHealth, HostView};
use crate::identity::{LinkId, NodeId};
use crate::machine::Outbox;
use crate::membership::Membership;
use crate::serving::ServedApps;
use crate::serving::host_link::HostLink;
use crate::timeouts::REPUBLISH_INTERVAL;
use crate::wire::settings::AppTag;
use crate::wire::{Gossip, HostRequest};

pub(crate) struct Host {
    apps: Vec<HostedApp>,
    orders: Orders,
    next_publish: Time,
    /// The members that had a responsive link at the last upkeep.
    responsive: BTreeSet<NodeId>,
}

/// The other parts of the server that hosting involves.
pub(crate) struct Context<'a> {
    pub now: Time,
    pub rules: Rules,
    pub membership: &'a mut Membership,
    pub apps: &'a ServedApps,
    /// When any source last sent this server a message.
    pub source_heard: Time,
    pub out: &'a mut Outbox,
}

impl<'a> Context<'a> {
    /// The link to the host that this server follows for the app with this name.
    fn host_link(&self, app: &str) -> Option<&'a HostLink> {
        self.apps.own(app).map(|served| &served.host_link)
    }
}

impl Host {
    pub fn new(cx: &mut Context<'_>, config: HostConfig, hosting: Vec<Hosting>) -> Self {
        let config = Arc::new(config);
        let apps = hosting.into_iter().map(|hosting| HostedApp::new(cx, config.clone(), hosting)).collect();
        let host = Self { apps, orders: Orders::default(), next_publish: cx.now, responsive: BTreeSet::new() };
        host.advertise(cx.membership);
        host
    }

    pub fn iter(&self) -> impl Iterator<Item = &HostedApp> {
        self.apps.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut HostedApp> {
        self.apps.iter_mut()
    }

    pub fn named(&mut self, name: &str) -> Option<&mut HostedApp> {
        self.iter_mut().find(|hosted| hosted.name() == name)
    }

    /// The app that this server publishes under `tag`.
    pub fn tagged(&mut self, tag: AppTag) -> Option<&mut Active> {
        self.iter_mut().filter_map(HostedApp::active_mut).find(|active| active.tag() == tag)
    }

    pub fn deadline(&self) -> Time {
        self.iter().map(HostedApp::deadline).fold(Time::NEVER, Time::min)
    }

    /// Takes presses, ballots, nicknames and joins from the parent `from`.
    pub fn on_requests(
        &mut self,
        cx: &mut Context<'_>,
        link: LinkId,
        from: NodeId,
        tag: AppTag,
        requests: Vec<(u64, HostRequest)>,
    ) {
        // Whoever has been in any of the host's apps may follow the show into another, through a lock.
        let has_admitted = |credentials: &[u64]| self.iter().any(|hosted| hosted.show().has_admitted(credentials));
        let mut known = BTreeSet::new();
        for (_, request) in &requests {
            if let HostRequest::Join(join) = request
                && has_admitted(&join.credentials)
            {
                known.insert(join.source);
            }
        }
        if let Some(hosted) = self.iter_mut().find(|hosted| hosted.tag() == Some(tag)) {
            hosted.on_requests(cx, link, from, requests, &known);
        }
    }

    /// Writes, mirrors and answers whatever the last input has caused.
    pub fn flush(&mut self, cx: &mut Context<'_>) {
        self.share_lock(cx);
        for hosted in &mut self.apps {
            for progress in hosted.flush(cx) {
                self.orders.on_progress(progress, cx.out);
            }
        }
        self.advertise(cx.membership);
    }

    /// Gossips the settings again, if that is due. Gossip is not kept for latecomers.
    pub fn republish(&mut self, now: Time, membership: &Membership, out: &mut Outbox) {
        if now >= self.next_publish && membership.links.all().next().is_some() {
            self.next_publish = now + REPUBLISH_INTERVAL;
            for settings in membership.catalog.announcements(now, Some(membership.members.me())) {
                membership.gossip(&Gossip::Settings(settings), out);
            }
        }
    }

    /// A host has a link to every server, so it is the first to know of a death.
    pub fn suspect_silent_members(&mut self, now: Time, membership: &mut Membership, out: &mut Outbox) {
        if self.iter().all(|hosted| hosted.tag().is_none()) {
            return;
        }
        let links = &membership.links;
        let responsive = links.all().filter(|link| links.is_responsive(now, link.id)).map(|link| link.node).collect();
        for &node in self.responsive.difference(&responsive) {
            if membership.members.beacon(node).is_some() {
                membership.members.suspect(now, node);
                membership.gossip(&Gossip::Suspect(node), out);
            }
        }
        self.responsive = responsive;
    }

    /// Puts in this server's beacon which apps it hosts, and which it could take over.
    fn advertise(&self, membership: &mut Membership) {
        let own = membership.members.own_mut();
        own.hosting = self.iter().filter_map(HostedApp::tag).collect();
        own.reserves = self.iter().filter_map(HostedApp::reserve).collect();
    }
}
