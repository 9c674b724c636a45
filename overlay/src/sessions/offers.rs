//! Which servers a source should try, least occupied first.

use std::net::{IpAddr, SocketAddr};

use sage_aggregation::find_text;

use super::{Context, Sessions};
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::membership::Members;
use crate::serving::host_link::HostLink;
use crate::source_protocol::{Offer, Refusal, Reply, Request, ServerOffer};
use crate::wire::Beacon;

/// How many times as many sources a server should have as an equal one whose link to the host is slow.
const NEAR_ADVANTAGE: u32 = 16;

impl Sessions {
    pub(super) fn on_look(
        &mut self,
        cx: &mut Context<'_>,
        link: LinkId,
        app: Option<String>,
        placing: bool,
    ) -> Result<(), Refusal> {
        let name = |host_link: &HostLink| host_link.app().name().to_owned();
        let apps = Vec::from_iter(cx.apps.host_links().filter(|host_link| host_link.is_live()).map(name));
        let joined = self.participant(link).map(|participant| participant.join.app.clone());
        let only = apps.first().filter(|_| apps.len() == 1).cloned();
        let featured = cx.apps.featured();
        let moving = joined.is_some();
        let wanted = app.or(joined).or(featured.clone()).or(only);
        let host_link = wanted.and_then(|app| Some(&cx.apps.named(find_text(cx.apps.names(), &app)?)?.host_link));
        let ranking = host_link.map(|host_link| Ranking::new(cx.members, host_link));
        let servers: Vec<_> = ranking.iter().flat_map(|ranking| ranking.offers(self.ip(link))).collect();
        if let Some(host_link) = host_link.filter(|_| placing) {
            // A source that has joined is about to move one link.
            let copies = host_link.settings().tasks().map(|task| cx.rules.need(task.weights)).max().unwrap_or(1);
            let links = if moving { 1 } else { copies.min(2) as usize };
            for server in servers.iter().filter(|server| !(moving && server.here)).take(links) {
                cx.members.refer(server.id);
            }
        }
        let app = host_link.map(name);
        let lost = cx.apps.host_links().filter(|own| !own.is_live() && own.has_been_live()).map(name).collect();
        let id_at = host_link.filter(|_| !moving).and_then(|own| id_address(cx.members, own, self.ip(link)));
        self.reply(cx, link, Reply::Offer(Box::new(Offer { apps, lost, id_at, app, featured, servers })));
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
        let mut serving: Vec<_> =
            members.occupancies().filter(|(_, beacon, _)| beacon.serving.contains(&host_link.tag())).collect();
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

    /// The `--http` addresses of the other servers.
    pub fn others(&self, ip: IpAddr) -> Vec<SocketAddr> {
        self.in_reach(ip)
            .filter(|(server, _)| !server.here)
            .filter_map(|(_, beacon)| nearest(&beacon.http, ip))
            .collect()
    }

    fn in_reach(&self, ip: IpAddr) -> impl Iterator<Item = (&ServerOffer, &Beacon)> {
        let known = self.servers.iter().filter_map(|server| Some((server, self.members.beacon(server.id)?)));
        let in_reach = known.filter(move |(server, beacon)| server.here || self.members.networks.connects(ip, beacon));
        in_reach.enumerate().filter(|(place, (server, _))| *place < limits::OFFERS || server.here).map(|(_, both)| both)
    }
}

/// Where a browser at `ip` finds a page that has this `path` on an app's host. On the host itself that is the path.
pub(crate) fn host_url(members: &Members, host_link: &HostLink, path: &str, ip: IpAddr) -> Option<String> {
    match host_link.settings().host {
        host if host == members.me() => Some(path.into()),
        host => nearest(&members.beacon(host)?.http, ip).map(|address| format!("http://{address}{path}")),
    }
}

/// Where a page at `ip` can fetch its id and its last ticket from the app's host, if that is worth a request.
fn id_address(members: &Members, host_link: &HostLink, ip: IpAddr) -> Option<SocketAddr> {
    let host = host_link.settings().host;
    let counts_people = host_link.app().has_ballots() || host_link.app().tickets().is_some();
    let is_at_hand = host != members.me() && host_link.is_live() && !host_link.is_channel_full();
    let beacon =
        members.beacon(host).filter(|beacon| counts_people && is_at_hand && members.networks.connects(ip, beacon));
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
