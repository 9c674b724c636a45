//! By which of the host's networks an output's packets leave.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use sage_aggregation::quoted;
use socket2::{Domain, Socket, Type};

use crate::network::addresses::Interface;

/// Where packets go, and the interface that they leave by unless the routing table decides.
#[derive(PartialEq)]
pub(super) struct Route {
    pub to: SocketAddr,
    pub from: Option<if_addrs::Interface>,
    /// Whether the receiver is on this machine.
    pub is_local: bool,
}

impl Route {
    /// The routes of an output. There is at least one.
    ///
    /// Multicast and 255.255.255.255 name no network, and the default route is no guide: a rig seldom has a gateway, and
    /// the audience's Wi-Fi often has. So unless the user has chosen, they leave by each network that could be the rig's.
    pub fn all(to: SocketAddr, interface: Option<&str>) -> io::Result<Vec<Self>> {
        let own = if_addrs::get_if_addrs().unwrap_or_default();
        let named = |name: &str| {
            let is_meant = |own: &&if_addrs::Interface| own.name == name || own.ip().to_string() == name;
            own.iter().filter(|own| own.ip().is_ipv4() == to.is_ipv4()).find(is_meant).cloned()
        };
        let is_local = to.ip().is_loopback() || own.iter().any(|own| own.ip() == to.ip());
        let route = |from| Self { to, from, is_local };
        if let Some(name) = interface {
            let missing =
                || io::Error::other(format!("this machine has no interface {} with an address", quoted(name)));
            return Ok(vec![route(Some(named(name.trim()).ok_or_else(missing)?))]);
        }
        let networks = match to.ip() {
            IpAddr::V4(ip) if (ip.is_multicast() || ip.is_broadcast()) && !has_own_route(ip) => rig_networks(),
            _ => Vec::new(),
        };
        let routes = Vec::from_iter(networks.iter().filter_map(|name| named(name)).map(Some).map(route));
        Ok(if routes.is_empty() { vec![route(None)] } else { routes })
    }

    /// A socket that sends by this route, from `port`.
    pub fn socket(&self, port: u16) -> io::Result<Socket> {
        let socket = Socket::new(Domain::for_address(self.to), Type::DGRAM, None)?;
        socket.set_nonblocking(true)?;
        socket.set_broadcast(self.to.is_ipv4())?;
        socket.set_reuse_address(port != 0)?;
        let any = if self.to.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
        let ip = self.from.as_ref().map_or(any, if_addrs::Interface::ip);
        if let IpAddr::V4(ip) = ip {
            socket.set_multicast_if_v4(&ip)?;
        }
        // Linux routes by the destination alone. Before 5.7 this takes root, and the address must do.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if let Some(from) = self.from.as_ref().filter(|_| !self.is_local) {
            let _ = socket.bind_device(Some(from.name.as_bytes()));
        }
        socket.bind(&SocketAddr::new(ip, port).into())?;
        Ok(socket)
    }
}

/// The names of the interfaces that could lead to the lights: every cable, or else Wi-Fi, or else the virtual ones. Wi-Fi
/// sends multicast at its slowest rate, where one universe can take a fifth of the audience's channel.
fn rig_networks() -> Vec<String> {
    let (all, rank) = (Interface::all(), |own: &Interface| (own.is_virtual(), own.is_wifi()));
    let best = all.iter().map(rank).min();
    let mut names = Vec::from_iter(all.into_iter().filter(|own| Some(rank(own)) == best).map(|own| own.name));
    names.sort();
    names.dedup();
    names
}

/// Whether the user has added a route that covers `ip`, other than a default one. Only on Linux does that show a wish:
/// other systems add routes for multicast by themselves.
fn has_own_route(ip: Ipv4Addr) -> bool {
    let covers = |line: &str| {
        // The columns have the bytes of an address as one number of this machine's.
        let column = |index| Some(u32::from_be(u32::from_str_radix(line.split_whitespace().nth(index)?, 16).ok()?));
        // A VPN takes the default route over with two routes of one bit each.
        column(1).zip(column(7)).is_some_and(|(network, mask)| mask.count_ones() > 1 && ip.to_bits() & mask == network)
    };
    std::fs::read_to_string("/proc/net/route").is_ok_and(|table| table.lines().any(covers))
}
