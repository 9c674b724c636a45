//! Which servers a source should try, least occupied first.

use std::net::{IpAddr, SocketAddr};

use super::Members;
use super::service::Service;
use crate::{ServerOffer, limits};

/// The best few servers that hear the host of an app, and this one if it does.
pub(super) struct Ranking<'a> {
    members: &'a Members,
    servers: Vec<ServerOffer>,
}

impl<'a> Ranking<'a> {
    pub fn new(members: &'a Members, service: &Service) -> Self {
        let serving = members.all().filter(|(_, beacon)| beacon.serving.contains(&service.tag));
        let mut servers: Vec<ServerOffer> = serving
            .map(|(id, beacon)| ServerOffer {
                id,
                here: id == members.me(),
                listen: Vec::new(),
                http: None,
                clients: members.occupancy(id),
                share: beacon.proposal.class.capacity(),
                full: beacon.clients >= service.app().spec().max_clients.unwrap_or(beacon.room),
            })
            .collect();
        servers.sort_by_key(|server| {
            (server.full, (u64::from(server.clients) + 1) * 10 / u64::from(server.share), !server.here)
        });
        let mut place = 0;
        servers.retain(|server| {
            place += 1;
            place <= limits::OFFERS || server.here
        });
        Self { members, servers }
    }

    /// With the addresses that a source at `ip` is most likely to reach.
    pub fn offers(&self, ip: IpAddr) -> impl Iterator<Item = ServerOffer> {
        self.servers.iter().filter_map(move |server| {
            let beacon = self.members.beacon(server.id)?;
            Some(ServerOffer { listen: beacon.listen.clone(), http: nearest(&beacon.http, ip), ..server.clone() })
        })
    }

    /// The `--http` addresses of the other servers.
    pub fn others(&self, ip: IpAddr) -> Vec<SocketAddr> {
        let others = self.servers.iter().filter(|server| !server.here);
        others.filter_map(|server| nearest(&self.members.beacon(server.id)?.http, ip)).collect()
    }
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
