//! The host: runs each app's [`Show`](crate::show::Show), publishes the app, and is the root of its trees.
//!
//! A device either hosts one show of its own user's, or is a plain server that stands by for others' shows and *carries*
//! them when their hosts have gone. For each app it has one role, and each role is a type that owns its fields: `active/`,
//! `standby.rs` and `waiting.rs`. What outlasts a change of role is in `common.rs`, above all the journal.

mod active;
mod common;
mod config;
mod crew;
mod hosted_app;
mod hosted_show;
mod journal;
mod orders;
mod pages;
mod press_numbers;
mod roles;
mod standby;
mod succession;
mod view;
mod waiting;

use std::collections::BTreeSet;
use std::sync::Arc;

use sage_aggregation::{Time, check_name};
use sage_qos::Rules;

use self::active::Active;
pub use self::active::{TimingSample, TimingView};
pub(crate) use self::config::HostConfig;
pub use self::config::{AlgorithmMaker, Hosting};
pub use self::crew::{CrewView, DeskGrant, DeviceView, OtherDesk};
pub(crate) use self::hosted_app::HostedApp;
pub(crate) use self::hosted_show::HostedShow;
pub use self::journal::{command_stopped_host, show_at_start, show_with_app};
pub(crate) use self::orders::Requester;
pub use self::view::{HostHealth, HostView};
use crate::identity::{AppId, LinkId, Mandate, NodeId, ShowId, hash};
use crate::limits;
use crate::machine::{Edit, Outbox, Output};
use crate::membership::Membership;
use crate::serving::ServedApps;
use crate::serving::host_link::HostLink;
use crate::show::{Command, Show};
use crate::timeouts::REPUBLISH_INTERVAL;
use crate::wire::settings::{AppTag, Settings};
use crate::wire::{Commission, Enlistment, Gossip};

pub(crate) struct Host {
    config: Arc<HostConfig>,
    /// The device's own show, or else those that it has journals of.
    shows: Vec<HostedShow>,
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
    /// How long the messages of most sources are queueing on their way to this server.
    pub source_queue: std::time::Duration,
    pub out: &'a mut Outbox,
}

impl<'a> Context<'a> {
    /// The link to the host that this server follows for an app.
    fn host_link(&self, app: AppId) -> Option<&'a HostLink> {
        self.apps.get(app).map(|served| &served.host_link)
    }
}

/// How a beacon names an app that its server's own user has had it host.
fn own_app_hash(name: &str) -> u64 {
    hash(&[b"own", name.as_bytes()])
}

impl Host {
    /// `mandate` is that of a show which the device has joined, and `kept` are the journals that it has of others' shows.
    pub fn new(
        cx: &mut Context<'_>,
        config: HostConfig,
        hosting: Vec<Hosting>,
        mandate: Option<Mandate>,
        kept: Vec<(ShowId, Show)>,
    ) -> Self {
        let config = Arc::new(config);
        let own = cx.membership.members.own_mut();
        own.own_apps = hosting.iter().map(|hosting| own_app_hash(hosting.app.name())).collect();
        own.carries_none = !config.carries;
        let mut host = Self { config, shows: Vec::new(), next_publish: cx.now, responsive: BTreeSet::new() };
        if hosting.is_empty() {
            for (id, journal) in kept.into_iter().take(limits::HOSTED) {
                host.carried(cx.now, id).keep(cx.now, journal);
            }
        } else {
            host.shows.push(HostedShow::own(cx, host.config.clone(), hosting, mandate));
        }
        host.advertise(cx.membership);
        host
    }

    /// The show that the device's own user has had it host.
    pub fn own_show(&self) -> Option<&HostedShow> {
        self.shows.first().filter(|show| show.is_own())
    }

    pub fn shows(&self) -> impl Iterator<Item = &HostedShow> {
        self.shows.iter()
    }

    pub fn show(&self, id: ShowId) -> Option<&HostedShow> {
        self.shows.iter().find(|show| show.id() == id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &HostedApp> {
        self.shows.iter().flat_map(|show| &show.apps)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut HostedApp> {
        self.shows.iter_mut().flat_map(|show| &mut show.apps)
    }

    /// The app of the device's own show that has this name.
    pub fn named(&mut self, name: &str) -> Option<&mut HostedApp> {
        self.iter_mut().find(|hosted| hosted.is_own() && hosted.name() == name)
    }

    pub fn get(&mut self, id: AppId) -> Option<&mut HostedApp> {
        self.iter_mut().find(|hosted| hosted.id() == id)
    }

    /// The app that this server publishes under `tag`.
    pub fn tagged(&mut self, tag: AppTag) -> Option<&mut Active> {
        self.iter_mut().filter_map(HostedApp::active_mut).find(|active| active.tag() == tag)
    }

    /// The show of the app that this server publishes under `tag`.
    pub fn show_tagged(&mut self, tag: AppTag) -> Option<&mut HostedShow> {
        self.shows.iter_mut().find(|show| show.apps.iter().any(|hosted| hosted.tag() == Some(tag)))
    }

    pub fn deadline(&self) -> Time {
        self.iter().map(HostedApp::deadline).fold(Time::NEVER, Time::min)
    }

    pub fn on_command(&mut self, cx: &mut Context<'_>, requester: Requester, command: &Command) {
        let is_meant = |show: &&mut HostedShow| command.show.map_or(show.is_awake(), |id| id == show.id());
        match self.shows.iter_mut().find(is_meant) {
            Some(show) => show.on_command(cx, requester, command),
            None => requester.answer(Err("this node hosts no app".into()), cx.out),
        }
    }

    pub fn on_edit(&mut self, cx: &mut Context<'_>, request: u64, edit: &Edit) {
        match self.own_show_mut() {
            Some(show) => show.on_edit(cx, request, edit),
            None => cx.out.push(Output::Answer(request, Err("this node hosts no app".into()))),
        }
    }

    /// Takes the request of an app's active host to be its standby. Only a plain server stands by for another's show.
    pub fn on_commission(&mut self, cx: &mut Context<'_>, link: LinkId, from: NodeId, commission: Commission) {
        let app = commission.show.app(&commission.app);
        let is_from_host = cx.host_link(app).is_some_and(|host_link| host_link.settings().host == from);
        let is_entitled = match &commission.mandate {
            Some(mandate) => mandate.show() == commission.show && mandate.is_held_by(self.config.device.id()),
            None => self.config.key_show.is_some(),
        };
        if !is_from_host || !is_entitled || check_name(&commission.app).is_err() {
            return;
        }
        if self.get(app).is_none() {
            let is_willing = self.config.carries && self.own_show().is_none();
            let awake = self.iter().filter(|hosted| !hosted.is_dormant()).count();
            if !is_willing || awake >= limits::HOSTED || self.iter().count() >= limits::APPS {
                return;
            }
            self.carried(cx.now, commission.show).carry(cx.now, &commission.app, Show::default());
        }
        if let Some(show) = self.shows.iter_mut().find(|show| show.id() == commission.show) {
            show.on_commission(cx, link, commission);
        }
    }

    pub fn on_enlistment(&mut self, cx: &mut Context<'_>, link: LinkId, enlistment: Enlistment) {
        if let Some(show) = self.own_show_mut() {
            show.on_enlistment(cx, link, enlistment);
        }
    }

    /// The host on `link` has said that this device is a guest of a show. Says whether that is believed.
    pub fn on_exclusion(&mut self, cx: &mut Context<'_>, link: LinkId, id: ShowId) -> bool {
        self.shows.iter_mut().find(|show| show.id() == id).is_none_or(|show| show.on_exclusion(cx, link))
    }

    /// Compares each app's role with what it should be.
    pub fn follow_roles(&mut self, cx: &mut Context<'_>) {
        self.shows.iter_mut().for_each(|show| show.follow_roles(cx));
        let me = cx.membership.members.me();
        // Crew that come back must still hear that this server has withdrawn.
        let is_published = |id| cx.membership.catalog.of_show(id).any(|settings| settings.host == me);
        self.shows.retain(|show| !show.apps.is_empty() || is_published(show.id()));
    }

    /// Keeps the crew and each app's table up to date, and returns the links that should be closed.
    pub fn upkeep(&mut self, cx: &mut Context<'_>) -> Vec<LinkId> {
        self.shows.iter_mut().flat_map(|show| show.upkeep(cx)).collect()
    }

    /// Writes, mirrors and answers whatever the last input has caused.
    pub fn flush(&mut self, cx: &mut Context<'_>) {
        self.shows.iter_mut().for_each(|show| show.flush(cx));
        self.advertise(cx.membership);
    }

    /// Gossips the open settings again, if that is due. Gossip is not kept for latecomers.
    pub fn republish(&mut self, now: Time, membership: &Membership, out: &mut Outbox) {
        if now >= self.next_publish && membership.links.all().next().is_some() {
            self.next_publish = now + REPUBLISH_INTERVAL;
            let is_own = |settings: &Settings| settings.host == membership.members.me() && !settings.is_guarded;
            for settings in membership.catalog.announcements(now, is_own) {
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

    fn own_show_mut(&mut self) -> Option<&mut HostedShow> {
        self.shows.first_mut().filter(|show| show.is_own())
    }

    /// Another's show, which is added if this server has nothing of it yet.
    fn carried(&mut self, now: Time, id: ShowId) -> &mut HostedShow {
        let place = self.shows.iter().position(|show| show.id() == id).unwrap_or_else(|| {
            self.shows.push(HostedShow::carried(now, self.config.clone(), id));
            self.shows.len() - 1
        });
        &mut self.shows[place]
    }

    /// Puts in this server's beacon which apps it hosts, and which it could take over.
    fn advertise(&self, membership: &mut Membership) {
        let own = membership.members.own_mut();
        own.hosting = self.iter().filter_map(HostedApp::tag).collect();
        own.reserves = self.iter().filter_map(HostedApp::reserve).collect();
        own.shows = self.shows.iter().filter(|show| show.is_awake()).map(HostedShow::id).collect();
    }
}
