//! Which servers a source should try, least occupied first.

use std::net::{IpAddr, SocketAddr};

use super::{Context, Sessions};
use crate::identity::{LinkId, NodeId};
use crate::membership::Members;
use crate::serving::ServedApp;
use crate::serving::host_link::HostLink;
use crate::source_protocol::{Join, Look, Offer, Refusal, Reply, Request, ServerOffer};
use crate::wire::Beacon;
use crate::{limits, millis};

/// How many times as many sources a server should have as an equal one whose link to the host is slow.
const NEAR_ADVANTAGE: u32 = 16;

impl Sessions {
    pub(super) fn on_look(&mut self, cx: &mut Context<'_>, link: LinkId, look: Look) -> Result<(), Refusal> {
        let Look { app, show, silent_ms, placing } = look;
        let joined = self.participant(link).map(|participant| participant.join.app.clone());
        let moving = joined.is_some();
        let app = app.or(joined);
        let mut query = self.query(cx, link, show, app.as_deref());
        query.silence = query.silence.or(silent_ms.map(millis));
        let shows = cx.apps.shows(cx.now, query);
        let names = |is_listed: fn(&HostLink) -> bool| {
            let listed = cx.apps.of_shows(&shows).filter(|app| is_listed(&app.host_link));
            let mut names = Vec::from_iter(listed.map(|app| app.name().to_owned()));
            names.dedup();
            names
        };
        let apps = names(HostLink::is_live);
        let lost = names(|host_link| !host_link.is_live() && host_link.has_been_live());
        let only_show = shows.first().copied().filter(|_| shows.len() == 1);
        let featured = only_show.and_then(|show| cx.apps.featured(show));
        let only_app = apps.first().filter(|_| apps.len() == 1);
        let wanted = app.as_ref().or(featured.as_ref()).or(only_app);
        let meant = wanted.map_or(Vec::new(), |name| cx.apps.named_in(&shows, name).collect());
        // Whoever has found this server by discovery may mean a show that it is only a guest of.
        let is_unbound = query.show.is_none() && !query.is_addressed;
        let unserved =
            Vec::from_iter(wanted.filter(|_| is_unbound).into_iter().flat_map(|name| cx.apps.unserved_with(name)));
        let only_show = only_show.filter(|_| unserved.is_empty());
        let meant = meant.first().filter(|_| meant.len() == 1 && unserved.is_empty());
        let host_link = meant.map(|app| &app.host_link);
        let ranking = host_link.map(|host_link| Ranking::new(cx.members, host_link));
        let mut servers = Vec::from_iter(ranking.iter().flat_map(|ranking| ranking.offers(self.ip(link))));
        // A program that knows nothing of shows would join another one at that one's host.
        if show.is_none() && query.is_addressed && meant.is_some_and(|app| app.has_namesake) {
            servers.retain(|server| server.here);
        }
        if host_link.is_none() && !query.is_addressed {
            servers.extend(cx.apps.unserved.iter().filter_map(|&(_, host)| hint_at(cx.members, host)));
        }
        if let Some(host_link) = host_link.filter(|_| placing) {
            // A source that has joined is about to move one link.
            let copies = host_link.settings().tasks().map(|task| cx.rules.need(task.weights)).max().unwrap_or(1);
            let links = if moving { 1 } else { copies.min(2) as usize };
            for server in servers.iter().filter(|server| !(moving && server.here)).take(links) {
                cx.members.refer(server.id);
            }
        }
        let show = host_link.map(|host_link| host_link.settings().show).or(only_show);
        let choices = || cx.apps.offer(&shows, cx.members).into_iter().chain(unserved.into_iter().cloned()).collect();
        let offer = Offer {
            show,
            shows: if show.is_none() { choices() } else { Vec::new() },
            app: host_link.map(|host_link| host_link.app().name().into()),
            id_at: host_link.filter(|_| !moving).and_then(|own| id_address(cx.members, own, self.ip(link))),
            open: host_link.is_some_and(|host_link| host_link.settings().is_open()),
            apps,
            lost,
            featured,
            servers,
        };
        self.reply(cx, link, Reply::Offer(Box::new(offer)));
        self.on_input(cx, link, Request::Here)
    }
}

/// The best few servers that hear the host of an app, and this one if it does.
pub(super) struct Ranking<'a> {
    members: &'a Members,
    servers: Vec<ServerOffer>,
}

impl<'a> Ranking<'a> {
    pub fn new(members: &'a Members, host_link: &HostLink) -> Self {
        let me = members.me();
        let most = host_link.app().spec().max_clients;
        let is_full = |beacon: &Beacon| beacon.clients >= most.unwrap_or(beacon.room);
        let serves = |id, beacon: &Beacon| beacon.serving.contains(&host_link.tag()) && host_link.admits(id);
        let mut serving = Vec::from_iter(members.occupancies().filter(|&(id, beacon, _)| serves(id, beacon)));
        // Among equals each server starts with itself, and goes round from there. With many servers small differences
        // count for nothing, or all would send their next source to the same one.
        let grain = serving.len().div_ceil(8) as u32;
        let distant = host_link.table().map_or(&[][..], |table| &table.distant);
        let is_distant = |id: NodeId| distant.binary_search(&id).is_ok();
        let share = |id, beacon: &Beacon| {
            let advantage = if distant.is_empty() || is_distant(id) { 1 } else { NEAR_ADVANTAGE };
            beacon.proposal.class.capacity() * advantage
        };
        // On a full channel no server has more room than another, and a move costs a handshake.
        let must_move = |id| host_link.is_channel_full() && (id != me || is_distant(id));
        serving.sort_by_cached_key(|&(id, beacon, clients)| {
            let occupancy = (u64::from(clients / grain) + 1) * 10 / u64::from(share(id, beacon));
            (is_full(beacon), must_move(id), is_distant(id), occupancy, id < me)
        });
        let offer = |(id, beacon, clients): (NodeId, &Beacon, u32)| ServerOffer {
            id,
            here: id == me,
            listen: Vec::new(),
            http: None,
            // A source leaves only a server that really is crowded.
            clients: if id == me { beacon.clients } else { clients },
            share: share(id, beacon),
            full: is_full(beacon),
        };
        // Among islands, a source can reach only some of the best.
        let most = if members.networks.has_islands { 8 * limits::OFFERS } else { limits::OFFERS };
        let best = serving.into_iter().enumerate().filter(|&(place, (id, ..))| place < most || id == me);
        let servers = best.map(|(_, server)| offer(server)).collect();
        Self { members, servers }
    }

    /// The servers, with the addresses that a source at `ip` is most likely to reach.
    pub fn offers(&self, ip: IpAddr) -> impl Iterator<Item = ServerOffer> {
        self.in_reach(ip).map(move |(server, beacon)| ServerOffer {
            listen: beacon.listen.clone(),
            http: nearest(&beacon.http, ip),
            ..server.clone()
        })
    }

    /// Where a browser at `ip` finds the app's own controller, if it has one.
    pub fn controller_url(&self, host_link: &HostLink, ip: IpAddr) -> Option<String> {
        host_url(self.members, host_link, host_link.settings().pages.controller.as_deref()?, ip)
    }

    /// The `--http` addresses of the other servers. A source that names no show is told of none while its `join` could
    /// mean another show there.
    pub fn others(&self, app: &ServedApp, join: &Join, ip: IpAddr) -> Vec<SocketAddr> {
        if app.has_namesake && join.show.is_none() {
            return Vec::new();
        }
        self.in_reach(ip)
            .filter(|(server, _)| !server.here)
            .filter_map(|(_, beacon)| nearest(&beacon.http, ip))
            .collect()
    }

    /// Where a page at `ip` should leave its id: at the servers whose address a QR code has, or will have after a takeover.
    pub fn id_keepers(&self, host_link: &HostLink, ip: IpAddr) -> Vec<SocketAddr> {
        let keepers =
            id_keepers(host_link).filter(|_| !host_link.is_channel_full()).filter_map(|node| self.members.beacon(node));
        let in_reach = keepers.filter(|beacon| self.members.networks.connects(ip, beacon));
        in_reach.filter_map(|beacon| nearest(&beacon.http, ip)).collect()
    }

    fn in_reach(&self, ip: IpAddr) -> impl Iterator<Item = (&ServerOffer, &Beacon)> {
        let known = self.servers.iter().filter_map(|server| Some((server, self.members.beacon(server.id)?)));
        let in_reach = known.filter(move |(server, beacon)| server.here || self.members.networks.connects(ip, beacon));
        in_reach.enumerate().filter(|(place, (server, _))| *place < limits::OFFERS || server.here).map(|(_, both)| both)
    }
}

/// Tells a client where else to look. It is marked as full, since it may not have what the client wants.
fn hint_at(members: &Members, id: NodeId) -> Option<ServerOffer> {
    let listen = members.beacon(id)?.listen.clone();
    Some(ServerOffer { id, here: false, listen, http: None, clients: 0, share: 1, full: true })
}

/// Where a browser at `ip` finds a page that has this `path` on an app's host. On the host itself that is the path.
pub(crate) fn host_url(members: &Members, host_link: &HostLink, path: &str, ip: IpAddr) -> Option<String> {
    match host_link.settings().host {
        host if host == members.me() => Some(path.into()),
        host => nearest(&members.beacon(host)?.http, ip).map(|address| format!("http://{address}{path}")),
    }
}

/// The host and the standby, if it matters to the app who is who.
pub(super) fn id_keepers(host_link: &HostLink) -> impl Iterator<Item = NodeId> {
    let both = [host_link.settings().host].into_iter().chain(host_link.standby());
    both.filter(|&node| counts_people(host_link) && host_link.admits(node))
}

fn counts_people(host_link: &HostLink) -> bool {
    host_link.app().has_ballots() || host_link.app().tickets().is_some()
}

/// Where a page at `ip` can fetch its id and its last ticket from the app's host, if that is worth a request.
fn id_address(members: &Members, host_link: &HostLink, ip: IpAddr) -> Option<SocketAddr> {
    let host = host_link.settings().host;
    let is_at_hand = host != members.me() && host_link.is_live() && !host_link.is_channel_full();
    let beacon = members
        .beacon(host)
        .filter(|beacon| counts_people(host_link) && is_at_hand && members.networks.connects(ip, beacon));
    nearest(&beacon?.http, ip)
}

/// The address that shares the longest prefix with `ip`. Another device's loopback is of no use.
fn nearest(addresses: &[SocketAddr], ip: IpAddr) -> Option<SocketAddr> {
    let likeness = |address: &&SocketAddr| match (address.ip(), ip.to_canonical()) {
        (IpAddr::V4(a), IpAddr::V4(b)) if !b.is_loopback() => 1 + (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => 1 + (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => 0,
    };
    let reachable = addresses.iter().filter(|address| ip.to_canonical().is_loopback() || !address.ip().is_loopback());
    reachable.rev().max_by_key(likeness).copied()
}
