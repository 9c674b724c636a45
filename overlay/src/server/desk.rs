//! What the desk and the pages need of the shows that a server hosts or carries.

use std::net::SocketAddr;
use std::sync::Arc;

use sage_aggregation::{Named, Time};

use super::Server;
use crate::app::App;
use crate::host::{CrewView, DeskGrant, HostHealth, HostView, HostedApp, HostedShow, OtherDesk, TimingView};
use crate::identity::{NodeId, ShowId};
use crate::serving::host_link::HostLink;
use crate::show::{DeskNotice, Snapshot};
use crate::wire::{Beacon, HostRole, HostingStatus};

impl Server {
    /// The apps that the server hosts, stands by for or carries, each as its show has it.
    pub fn hosted(&self) -> Vec<(Arc<App>, HostView)> {
        self.listed().map(|hosted| (hosted.show().stage.app.clone(), hosted.view())).collect()
    }

    /// How well the frames of each of those apps are made.
    pub fn host_health(&self) -> Vec<HostHealth> {
        self.listed().map(HostedApp::health).collect()
    }

    /// The last few minutes of each app of a show. Only its active host has any.
    pub fn timing(&self, now: Time, show: ShowId) -> Named<TimingView> {
        let timing = |hosted: &HostedApp| (hosted.name().to_owned(), hosted.timing(now, &self.membership.members));
        self.listed_in(show).map(timing).collect()
    }

    /// The server's role for each app that it hosts, stands by for or carries.
    pub fn hosting(&self) -> Vec<HostingStatus> {
        self.listed().map(HostedApp::status).collect()
    }

    /// The server's role for each app of one show.
    pub fn hosting_in(&self, show: ShowId) -> impl Iterator<Item = HostingStatus> {
        self.listed_in(show).map(HostedApp::status)
    }

    /// The state of each app of a show, for another thread to read.
    pub fn snapshots(&self, show: ShowId) -> Vec<Snapshot> {
        self.listed_in(show).map(HostedApp::snapshot).collect()
    }

    /// A notice for each server that has gone silent, and has not come back.
    pub fn lost_servers(&self) -> Vec<DeskNotice> {
        self.membership.members.lost().collect()
    }

    /// The crew and the guests of a show that the server hosts or carries.
    pub fn crew(&self, show: ShowId) -> CrewView {
        self.host.show(show).map(|show| show.crew_view(&self.membership)).unwrap_or_default()
    }

    /// What a token allows here, if anything.
    pub fn grant(&self, token: &str) -> Option<DeskGrant> {
        self.host.shows().find_map(|show| show.grant(token)).or_else(|| self.forwarding_grant(token))
    }

    /// The token for the desk of each show that this server carries as crew.
    pub fn carried_desks(&self) -> Vec<(ShowId, String)> {
        let carried = self.host.shows().filter(|show| show.apps.iter().any(is_active));
        carried.filter_map(|show| Some((show.id(), show.carriers_token()?.into()))).collect()
    }

    /// Where a page can go on if this server fails: the `--http` addresses of a show's active host and of its standby.
    pub fn other_hosts(&self, show: ShowId) -> Vec<SocketAddr> {
        self.successors(show).into_iter().flat_map(|(_, beacon)| beacon.http.iter().copied()).collect()
    }

    /// [`Server::other_hosts`], for a page that has a token.
    pub fn other_desks(&self, grant: DeskGrant) -> Vec<OtherDesk> {
        let Some(show) = self.host.show(grant.show).filter(|_| !grant.is_forwarded) else {
            return self.active_hosts_desks(grant.show);
        };
        self.successors(grant.show).into_iter().flat_map(|(node, beacon)| show.desks_at(grant, node, beacon)).collect()
    }

    /// Whether this is the `--http` address of a server that a browser's id and tickets may go to: one that is crew of
    /// this server's own show, and of every guarded show here. An open show makes nobody crew.
    pub fn has_crew_at(&self, http: SocketAddr) -> bool {
        let own = self.host.own_show().map(HostedShow::id);
        let mut settings = self.apps.host_links().map(HostLink::settings);
        let has_crew = settings.any(|settings| !settings.is_open() && own.is_none_or(|own| own == settings.show));
        let is_crew = |node| has_crew && self.apps.host_links().all(|host_link| host_link.admits(node));
        let mut there = self.membership.members.all().filter(|(_, beacon)| beacon.http.contains(&http));
        there.any(|(node, _)| is_crew(node))
    }

    /// A file of an app's own pages that has come from another device.
    ///
    /// A page can read what browsers have stored at this address, so a server of a guarded show serves none of another
    /// show. Nor does it choose between two shows whose apps have one name.
    pub fn page_file(&self, app: &str, name: &str) -> Option<Arc<[u8]>> {
        let guarded = || self.apps.host_links().map(HostLink::settings).filter(|settings| settings.is_guarded);
        let is_trusted = |show: &&HostedShow| show.is_own() || guarded().all(|settings| settings.show == show.id());
        let apps = self.host.shows().filter(is_trusted).flat_map(|show| &show.apps);
        let mut named = apps.filter(|hosted| hosted.name() == app && hosted.is_listed() && !hosted.has_own_pages());
        named.next().filter(|_| named.next().is_none())?.page_file(name)
    }

    /// The desk of a show's active host, unless that is a guest. A host's token works there.
    fn active_hosts_desks(&self, show: ShowId) -> Vec<OtherDesk> {
        let mut settings = self.apps.of_shows(&[show]).map(|app| app.host_link.settings());
        let beacon = settings.find(|own| !own.is_from_guest()).and_then(|own| self.membership.members.beacon(own.host));
        let desk = |&address| OtherDesk { address, token: None, is_guest: false };
        beacon.into_iter().flat_map(|beacon| &beacon.http).map(desk).collect()
    }

    fn listed(&self) -> impl Iterator<Item = &HostedApp> {
        self.host.iter().filter(|hosted| hosted.is_listed())
    }

    fn listed_in(&self, show: ShowId) -> impl Iterator<Item = &HostedApp> {
        self.host.show(show).into_iter().flat_map(|show| &show.apps).filter(|hosted| hosted.is_listed())
    }

    fn successors(&self, show: ShowId) -> Vec<(NodeId, &Beacon)> {
        let members = &self.membership.members;
        let links = || self.apps.of_shows(&[show]).map(|app| &app.host_link);
        let nodes = links().map(|link| link.settings().host).chain(links().filter_map(|link| link.standby()));
        let mut all = Vec::<(NodeId, &Beacon)>::new();
        for node in nodes.filter(|&node| node != members.me()) {
            let is_new = all.iter().all(|&(known, _)| known != node);
            all.extend(members.beacon(node).filter(|_| is_new).map(|beacon| (node, beacon)));
        }
        all
    }
}

fn is_active(hosted: &HostedApp) -> bool {
    hosted.status().role == HostRole::Active
}
