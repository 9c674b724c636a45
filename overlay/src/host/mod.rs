//! The host: publishes apps, and is the root of their trees.

mod afresh;
mod balance;
mod ballots;
mod commands;
mod congestion;
mod cues;
mod distant;
mod edits;
mod frames;
mod holdings;
mod hop_budget;
mod hosted_app;
mod joins;
mod journal;
mod notices;
mod operator_presses;
mod overrides;
mod placement;
mod presses;
mod requests;
mod scenes;
mod script_results;
mod speeds;
mod standby;
mod standings;
mod tallies;
mod totals;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sage_aggregation::{Time, quoted};

pub use self::hosted_app::HostView;
pub(crate) use self::hosted_app::HostedApp;
pub use self::script_results::AlgorithmMaker;
pub(crate) use self::standby::Surroundings;
pub(crate) use self::tallies::Tallies;
use crate::adapt::AdapterMaker;
use crate::app::App;
use crate::identity::{Identity, NodeId};
use crate::machine::Outbox;
use crate::membership::Membership;
use crate::show::Ledger;
use crate::wire::Gossip;
use crate::wire::settings::AppTag;
use crate::wire::settings::OwnPages;

/// Gossip is not kept for latecomers. They get settings on their first link, or else from a repeat.
const REPUBLISH_INTERVAL: Duration = Duration::from_secs(20);

/// An app for a server to host.
#[derive(Clone)]
#[non_exhaustive]
pub struct Hosting {
    /// The app.
    pub app: App,
    /// What earlier runs stored.
    pub ledger: Ledger,
    /// What the app's tickets are made from, if it asks for them.
    pub ticket_secret: [u8; 32],
    /// The host's own part of the app file.
    pub local: LocalSetup,
    /// The algorithms that the app's actions may name.
    pub algorithms: BTreeMap<String, AlgorithmMaker>,
    /// The app's frames come from a recording, through [`crate::Input::Replay`].
    pub replayed: bool,
}

/// What the protocol needs to know of the keys of an app file that only its host reads.
#[derive(Clone, Debug, Default)]
pub struct LocalSetup {
    /// Any text that describes the app's outputs. The desk warns if the standby's differs.
    pub outputs: String,
    /// Other servers send browsers to these.
    pub pages: OwnPages,
}

impl Hosting {
    /// Hosts `app` with no ballots yet.
    pub fn new(app: App) -> Self {
        let (ledger, ticket_secret, local, algorithms) = Default::default();
        Self { app, ledger, ticket_secret, local, algorithms, replayed: false }
    }
}

/// What all the apps of a host share.
pub(crate) struct HostConfig {
    pub identity: Identity,
    pub incarnation: u64,
    pub adapter: Option<AdapterMaker>,
    pub desk_token: String,
    pub has_key: bool,
    pub is_discovering: bool,
}

pub(crate) struct Host {
    apps: Vec<HostedApp>,
    next_publish: Time,
    /// The members that had a responsive link at the last upkeep.
    responsive: BTreeSet<NodeId>,
}

impl Host {
    pub fn new(
        now: Time,
        config: &HostConfig,
        hosting: Vec<Hosting>,
        membership: &mut Membership,
        out: &mut Outbox,
    ) -> Self {
        let apps = hosting.into_iter().map(|hosting| HostedApp::new(now, config, hosting)).collect();
        let host = Self { apps, next_publish: now, responsive: BTreeSet::new() };
        host.iter().filter(|hosted| hosted.is_published()).for_each(|hosted| hosted.publish(now, membership, out));
        host.advertise(membership);
        host
    }

    pub fn iter(&self) -> impl Iterator<Item = &HostedApp> {
        self.apps.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut HostedApp> {
        self.apps.iter_mut()
    }

    pub fn named(&mut self, name: &str) -> Option<&mut HostedApp> {
        self.iter_mut().find(|hosted| hosted.app().name() == name)
    }

    pub fn tagged(&mut self, tag: AppTag) -> Option<&mut HostedApp> {
        self.published().find(|hosted| hosted.tag == tag)
    }

    /// The apps whose settings name this host.
    pub fn published(&mut self) -> impl Iterator<Item = &mut HostedApp> {
        self.iter_mut().filter(|hosted| hosted.is_published())
    }

    pub fn deadline(&self) -> Time {
        self.iter().map(HostedApp::deadline).fold(Time::NEVER, Time::min)
    }

    /// Goes on with a new version of a hosted app.
    pub fn on_edit(
        &mut self,
        now: Time,
        app: &App,
        (ticket_secret, local): (Option<[u8; 32]>, &LocalSetup),
        membership: &mut Membership,
        out: &mut Outbox,
    ) -> Result<(), String> {
        let hosted = self.named(app.name()).ok_or_else(|| format!("this node does not host {}", quoted(app.name())))?;
        hosted.edit(now, app.clone(), ticket_secret, local)?;
        if hosted.is_published() {
            hosted.publish(now, membership, out);
        }
        hosted.store(out);
        self.advertise(membership);
        Ok(())
    }

    /// Puts in this server's beacon which apps it hosts, and which it could take over.
    pub fn advertise(&self, membership: &mut Membership) {
        let own = membership.members.own_mut();
        own.hosting = self.iter().filter(|hosted| hosted.is_published()).map(|hosted| hosted.tag).collect();
        own.reserves = self.iter().filter_map(HostedApp::reserve).collect();
    }

    /// Writes what is waiting for the disk.
    pub fn store(&mut self, out: &mut Outbox) {
        self.iter_mut().for_each(|hosted| hosted.store(out));
    }

    /// Gossips the settings again, if that is due.
    pub fn republish(&mut self, now: Time, membership: &Membership, out: &mut Outbox) {
        if now >= self.next_publish && membership.links.all().next().is_some() {
            self.next_publish = now + REPUBLISH_INTERVAL;
            let own = membership.catalog.announcements(now, Some(membership.members.me()));
            own.for_each(|settings| membership.gossip(&Gossip::Settings(settings), out));
        }
    }

    /// A host has a link to every server, so it is the first to know of a death.
    pub fn suspect_silent_members(&mut self, now: Time, membership: &mut Membership, out: &mut Outbox) {
        if self.published().next().is_none() {
            return;
        }
        let links = &membership.links;
        let responsive = links.all().filter(|link| links.is_responsive(now, link.id)).map(|link| link.node).collect();
        for node in &std::mem::replace(&mut self.responsive, responsive) - &self.responsive {
            if membership.members.beacon(node).is_some() {
                membership.members.suspect(now, node);
                membership.gossip(&Gossip::Suspect(node), out);
            }
        }
    }
}
