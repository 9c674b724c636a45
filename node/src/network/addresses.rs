//! Which of this device's addresses others should use, and the forms that an address takes.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};

use ipnet::IpNet;
use libp2p::Multiaddr;
use libp2p::multiaddr::Protocol;

/// One IPv4 address of one interface that is up.
#[derive(Clone, Debug)]
pub(crate) struct Interface {
    pub name: String,
    pub ip: Ipv4Addr,
    /// The number of leading bits that name the address's network.
    pub prefix: u8,
    /// Whether the interface leads to one other end, as a VPN does.
    pub tunnel: bool,
}

/// How the names of VPNs and of bridges to containers and virtual machines begin.
const VIRTUAL: &[&str] = &[
    "docker",
    "br-",
    "virbr",
    "lxc",
    "lxd",
    "podman",
    "cni",
    "vmnet",
    "vboxnet",
    "vethernet",
    "virtualbox",
    "vmware",
    "tun",
    "tap",
    "utun",
    "wg",
    "tailscale",
    "zt",
    "ppp",
    "ipsec",
    "vpn",
    "nordlynx",
    "proton",
    "rmnet",
    "ccmni",
];
const PHYSICAL: &[&str] = &["en", "eth", "wl", "wi-fi", "lan"];
const WIFI: &[&str] = &["wl", "swlan", "wi-fi", "wifi"];

impl Interface {
    /// The interfaces other than loopback, the likeliest LAN first. Routes are no guide: a venue's
    /// network often has no default route, and a VPN takes it over.
    pub fn all() -> Vec<Self> {
        Self::listed().unwrap_or_default()
    }

    /// As [`Interface::all`]. Where the system will not list interfaces, as on Android, it gives the one that
    /// leads to `peers` or beyond.
    pub fn all_or_towards(peers: impl Iterator<Item = Ipv4Addr>) -> Vec<Self> {
        /// An address that is reserved for examples, so only a default route leads there.
        const BEYOND: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
        static REPORT: std::sync::Once = std::sync::Once::new();
        Self::listed().unwrap_or_else(|error| {
            REPORT.call_once(|| tracing::warn!("the system does not list its interfaces ({error}); if the address below is wrong, give --advertise IP"));
            // Connecting a UDP socket sends nothing.
            let towards = |ip: Ipv4Addr| {
                let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
                let IpAddr::V4(ip) = socket.connect((ip, 9)).and_then(|()| socket.local_addr()).ok()?.ip() else { return None };
                Some(Self { name: String::new(), ip, prefix: 0, tunnel: false }).filter(|_| !ip.is_loopback())
            };
            Vec::from_iter(peers.chain([BEYOND]).find_map(towards))
        })
    }

    /// The network that the interface shares with other devices. A virtual one has the same numbers on unrelated devices.
    pub fn network(&self) -> Option<IpNet> {
        IpNet::new(self.ip.into(), self.prefix).ok().filter(|_| !self.is_virtual())
    }

    /// Whether the interface is known to be Wi-Fi. On macOS it has the same name as a cable, and is not known.
    pub fn is_wifi(&self) -> bool {
        self.is_one_of(WIFI)
    }

    pub fn is_virtual(&self) -> bool {
        self.tunnel || self.is_one_of(VIRTUAL)
    }

    fn is_one_of(&self, prefixes: &[&str]) -> bool {
        let name = self.name.to_lowercase();
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    fn listed() -> std::io::Result<Vec<Self>> {
        let usable = |interface: if_addrs::Interface| match &interface.addr {
            if_addrs::IfAddr::V4(address) if !address.is_loopback() && !is_down(&interface) => Some(Self {
                ip: address.ip,
                prefix: address.prefixlen,
                tunnel: interface.is_p2p() || address.prefixlen == 32,
                name: interface.name,
            }),
            _ => None,
        };
        let mut all: Vec<Self> = if_addrs::get_if_addrs()?.into_iter().filter_map(usable).collect();
        all.sort_by_key(Self::rank);
        Ok(all)
    }

    fn rank(&self) -> impl Ord + use<> {
        // Routers hand out 192.168 most often, and containers 172.16.
        let range = [192, 10, 172].iter().position(|&first| self.ip.is_private() && self.ip.octets()[0] == first);
        (self.is_virtual(), self.ip.is_link_local(), range.is_none(), !self.is_one_of(PHYSICAL), range, self.ip)
    }
}

fn is_down(interface: &if_addrs::Interface) -> bool {
    use if_addrs::IfOperStatus::{Down, LowerLayerDown, NotPresent};
    matches!(interface.oper_status, Down | LowerLayerDown | NotPresent)
}

/// Where a socket that is `bound` so can be reached, best first. Loopback is named only when there is
/// nothing else, since on another device it means that device.
pub(crate) fn reachable(bound: SocketAddr, advertise: Option<IpAddr>, interfaces: &[Interface]) -> Vec<SocketAddr> {
    let mut ips: Vec<IpAddr> = match bound.ip().is_unspecified() {
        true => interfaces.iter().map(|interface| interface.ip.into()).collect(),
        false => vec![bound.ip()],
    };
    ips.retain(|&ip| Some(ip) != advertise);
    ips.splice(..0, advertise);
    if ips.is_empty() {
        ips.push(local(bound).ip());
    }
    ips.into_iter().map(|ip| SocketAddr::new(ip, bound.port())).collect()
}

/// Where this machine reaches a socket that is `bound` so.
pub(crate) fn local(bound: SocketAddr) -> SocketAddr {
    match bound.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => (Ipv4Addr::LOCALHOST, bound.port()).into(),
        IpAddr::V6(ip) if ip.is_unspecified() => (std::net::Ipv6Addr::LOCALHOST, bound.port()).into(),
        _ => bound,
    }
}

/// The addresses of `name`, IPv4 first: nodes and most gear listen on that alone, and "localhost" may name both.
pub(crate) async fn look_up(name: impl tokio::net::ToSocketAddrs) -> std::io::Result<Vec<SocketAddr>> {
    let mut addresses: Vec<SocketAddr> = tokio::net::lookup_host(name).await?.collect();
    addresses.sort_by_key(SocketAddr::is_ipv6);
    Ok(addresses)
}

pub(crate) fn multiaddr(address: SocketAddr) -> Multiaddr {
    Multiaddr::from(address.ip()).with(Protocol::Tcp(address.port()))
}

/// The IP address and port in `address`, if it is one of plain TCP.
pub(crate) fn socket_address(address: &Multiaddr) -> Option<SocketAddr> {
    let mut parts = address.iter();
    let ip: IpAddr = match parts.next()? {
        Protocol::Ip4(ip) => ip.into(),
        Protocol::Ip6(ip) => ip.into(),
        _ => return None,
    };
    match (parts.next()?, parts.next()) {
        (Protocol::Tcp(port), None | Some(Protocol::P2p(_))) => Some((ip, port).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranked(interfaces: &[(&str, &str)]) -> Vec<Interface> {
        let interface = |&(name, ip): &(&str, &str)| Interface {
            name: name.into(),
            ip: ip.parse().unwrap(),
            prefix: 24,
            tunnel: false,
        };
        let mut all: Vec<_> = interfaces.iter().map(interface).collect();
        all.sort_by_key(Interface::rank);
        all
    }

    #[test]
    fn the_lan_comes_before_vpns_containers_and_self_assigned_addresses() {
        let all = ranked(&[
            ("docker0", "172.17.0.1"),
            ("vboxnet0", "192.168.56.1"),
            ("tun0", "10.8.0.2"),
            ("eth1", "169.254.3.4"),
            ("wlp2s0", "172.20.10.2"),
        ]);
        assert_eq!(all[0].name, "wlp2s0");
    }

    #[test]
    fn a_bridge_to_containers_is_no_network_that_devices_share() {
        let all = ranked(&[("docker0", "172.17.0.1"), ("tun0", "10.8.0.2"), ("wlan0", "192.168.1.2")]);
        assert_eq!(Vec::from_iter(all.iter().filter_map(Interface::network)), ["192.168.1.2/24".parse().unwrap()]);
    }

    #[test]
    fn loopback_is_named_only_when_there_is_nothing_else() {
        let (any, lan) = ("0.0.0.0:80".parse().unwrap(), ranked(&[("eth0", "10.0.0.2")]));
        let shown = |advertise: Option<&str>, interfaces| {
            format!("{:?}", reachable(any, advertise.map(|ip| ip.parse().unwrap()), interfaces))
        };
        assert_eq!(shown(None, &[]), "[127.0.0.1:80]");
        assert_eq!(shown(None, &lan), "[10.0.0.2:80]");
        assert_eq!(shown(Some("10.9.9.9"), &lan), "[10.9.9.9:80, 10.0.0.2:80]");
    }
}
