//! An output's socket.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use sage_aggregation::{listed, quoted};
use socket2::{Domain, Socket, Type};
use tokio::net::UdpSocket;

use crate::app::outputs::Output;
use crate::network::addresses::{self, Interface};
use crate::system::warnings::Warnings;

/// The interval between attempts to find the receiver.
const RETRY: Duration = Duration::from_secs(2);
/// Some Art-Net nodes ignore packets from any other port.
const ARTNET_PORT: u16 = 6454;

pub(super) struct Udp {
    name: String,
    output: Output,
    warnings: Warnings,
    open: Option<(UdpSocket, Route)>,
    next_attempt: Instant,
}

/// Where packets go, and the interface that they leave by unless the routing table decides.
struct Route {
    to: SocketAddr,
    from: Option<if_addrs::Interface>,
    /// Whether the receiver is on this machine.
    is_local: bool,
}

impl Udp {
    pub fn new(output: &Output, warnings: Warnings) -> Self {
        Self { name: output.name(), output: output.clone(), warnings, open: None, next_attempt: Instant::now() }
    }

    /// The receiver's address, once a packet has been sent there.
    pub fn receiver(&self) -> Option<SocketAddr> {
        self.open.as_ref().map(|(_, route)| route.to)
    }

    /// Sends `packets`. What cannot be sent is dropped, and the operator is told once.
    pub async fn send(&mut self, packets: Vec<Vec<u8>>) {
        if packets.is_empty() || (self.open.is_none() && Instant::now() < self.next_attempt) {
            return;
        }
        let result = self.try_send(packets).await;
        if result.is_err() {
            (self.open, self.next_attempt) = (None, Instant::now() + RETRY);
        }
        let warning = |error| {
            let own = listed(Interface::all().iter().map(|interface| &interface.name));
            let cure = if own.is_empty() { String::new() } else { format!(", or set `interface` to one of {own}") };
            format!("cannot send {}: {error}; check the cable and `to`{cure}. It is tried again", self.name)
        };
        self.warnings.set(&self.name, result.err().map(warning));
    }

    async fn try_send(&mut self, packets: Vec<Vec<u8>>) -> io::Result<()> {
        let (socket, route) = match &mut self.open {
            Some(open) => open,
            closed => {
                let route = Route::find(self.output.to().unwrap_or_default(), self.output.interface()).await?;
                closed.insert((UdpSocket::from_std(route.socket(0)?.into())?, route))
            }
        };
        // The port is held only while sending, so a receiver on this machine can bind it, and gets its packets.
        if matches!(self.output, Output::Artnet(_))
            && !route.is_local
            && let Ok(borrowed) = route.socket(ARTNET_PORT)
        {
            return packets.iter().try_for_each(|packet| borrowed.send_to(packet, &route.to.into()).map(drop));
        }
        for packet in packets {
            socket.send_to(&packet, route.to).await?;
        }
        Ok(())
    }
}

impl Drop for Udp {
    fn drop(&mut self) {
        self.warnings.set(&self.name, None);
    }
}

impl Route {
    async fn find(to: &str, interface: Option<&str>) -> io::Result<Self> {
        let to = *addresses::look_up(to).await?.first().ok_or(io::ErrorKind::NotFound)?;
        let own = if_addrs::get_if_addrs().unwrap_or_default();
        let named = |name: &str| {
            let is_meant = |own: &&if_addrs::Interface| own.name == name || own.ip().to_string() == name;
            own.iter().filter(|own| own.ip().is_ipv4() == to.is_ipv4()).find(is_meant).cloned()
        };
        let missing = |name| io::Error::other(format!("this device has no interface {} with an address", quoted(name)));
        let from = interface.map(|name| named(name.trim()).ok_or_else(|| missing(name))).transpose()?;
        let mut route = Self { to, from, is_local: to.ip().is_loopback() || own.iter().any(|own| own.ip() == to.ip()) };
        // A venue's network often has no route for multicast. That leaves no doubt if it is the only network.
        if to.ip().is_multicast() && route.from.is_none() && route.socket(0)?.connect(&to.into()).is_err() {
            let [only] = &Interface::all()[..] else {
                return Err(io::Error::other("no route says by which network multicast should leave"));
            };
            route.from = named(&only.name);
        }
        Ok(route)
    }

    fn socket(&self, port: u16) -> io::Result<Socket> {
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
