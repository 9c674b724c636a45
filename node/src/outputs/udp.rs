//! An output's socket.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use socket2::SockRef;
use tokio::net::UdpSocket;

use super::config::Output;
use crate::addresses::{self, Interface};
use crate::warnings::Warnings;

/// The interval between attempts to find the receiver.
const RETRY: Duration = Duration::from_secs(2);

pub(super) struct Udp {
    name: String,
    to: String,
    warnings: Warnings,
    open: Option<(UdpSocket, SocketAddr)>,
    next_attempt: Instant,
}

impl Udp {
    pub fn new(output: &Output, warnings: Warnings) -> Self {
        Self { name: output.name(), to: output.to().into(), warnings, open: None, next_attempt: Instant::now() }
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
        let warning =
            |error| format!("cannot send {}: {error}; check the cable and `to`. It is tried again", self.name);
        self.warnings.set(&self.name, result.err().map(warning));
    }

    async fn try_send(&mut self, packets: Vec<Vec<u8>>) -> io::Result<()> {
        let (socket, address) = match &mut self.open {
            Some(open) => open,
            closed => closed.insert(open(&self.to).await?),
        };
        for packet in packets {
            socket.send_to(&packet, *address).await?;
        }
        Ok(())
    }
}

impl Drop for Udp {
    fn drop(&mut self) {
        self.warnings.set(&self.name, None);
    }
}

async fn open(to: &str) -> io::Result<(UdpSocket, SocketAddr)> {
    let address = *addresses::look_up(to).await?.first().ok_or(io::ErrorKind::NotFound)?;
    let any = if address.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.set_broadcast(address.is_ipv4())?;
    // A venue's network often has no route for multicast, or a VPN has taken it.
    if let Some(lan) = Interface::all().first().filter(|_| address.is_ipv4() && address.ip().is_multicast()) {
        SockRef::from(&socket).set_multicast_if_v4(&lan.ip)?;
    }
    Ok((socket, address))
}
