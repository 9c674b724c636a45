//! An output's sockets.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use sage_aggregation::listed;
use tokio::net::UdpSocket;

use super::routes::Route;
use crate::app::outputs::Output;
use crate::network::addresses::{self, Interface};
use crate::system::warnings::Warnings;

/// The interval between attempts to find the receiver, and between looks for a cable that has been plugged in.
const RETRY: Duration = Duration::from_secs(2);
/// Some Art-Net nodes ignore packets from any other port.
const ARTNET_PORT: u16 = 6454;

pub(super) struct Udp {
    name: String,
    output: Output,
    warnings: Warnings,
    /// A socket for each route. There is none before the first packet, or after a failure.
    open: Vec<(UdpSocket, Route)>,
    next_attempt: Instant,
    /// The interfaces that the log last said the output leaves by.
    logged: String,
}

impl Udp {
    pub fn new(output: &Output, warnings: Warnings) -> Self {
        let (name, output) = (output.name(), output.clone());
        Self { name, output, warnings, open: Vec::new(), next_attempt: Instant::now(), logged: String::new() }
    }

    /// The receiver's address, once a packet has been sent there.
    pub fn receiver(&self) -> Option<SocketAddr> {
        self.open.first().map(|(_, route)| route.to)
    }

    /// Sends `packets`. What cannot be sent is dropped, and the operator is told once.
    pub async fn send(&mut self, packets: Vec<Vec<u8>>) {
        if packets.is_empty() || (self.open.is_empty() && Instant::now() < self.next_attempt) {
            return;
        }
        let result = self.try_send(&packets).await;
        if result.is_err() {
            (self.open, self.next_attempt) = (Vec::new(), Instant::now() + RETRY);
        }
        let warning = |error| {
            let own = listed(Interface::all().iter().map(|interface| &interface.name));
            let cure = if own.is_empty() { String::new() } else { format!(", or set `interface` to one of {own}") };
            format!("cannot send {}: {error}; check the cable and `to`{cure}. It is tried again", self.name)
        };
        self.warnings.set(&self.name, result.err().map(warning));
    }

    /// Fails only if every route does, so that one dead network does not darken the lights on another.
    async fn try_send(&mut self, packets: &[Vec<u8>]) -> io::Result<()> {
        if Instant::now() >= self.next_attempt {
            self.next_attempt = Instant::now() + RETRY;
            self.follow_routes().await?;
        }
        let mut result = Err(io::ErrorKind::NetworkUnreachable.into());
        for (socket, route) in &self.open {
            result = result.or(self.send_by(socket, route, packets).await);
        }
        result
    }

    async fn follow_routes(&mut self) -> io::Result<()> {
        let to = match self.receiver() {
            Some(known) => known,
            None => *addresses::look_up(self.output.to().unwrap_or_default())
                .await?
                .first()
                .ok_or(io::ErrorKind::NotFound)?,
        };
        let mut routes = Route::all(to, self.output.interface())?;
        self.keep_routes_in_use(to, &mut routes);
        if routes.iter().eq(self.open.iter().map(|(_, route)| route)) {
            return Ok(());
        }
        let names = listed(routes.iter().filter_map(|route| Some(&route.from.as_ref()?.name)));
        if self.output.interface().is_none() && !names.is_empty() && names != self.logged {
            tracing::info!("{} leaves by {names}; `interface` in the app file picks one network", self.name);
        }
        self.logged = names;
        let open = |route: Route| Ok((UdpSocket::from_std(route.socket(0)?.into())?, route));
        self.open = routes.into_iter().map(open).collect::<io::Result<_>>()?;
        Ok(())
    }

    /// A cable that is plugged in during a show takes no network out of use, since the lights may be on that one.
    fn keep_routes_in_use(&self, to: SocketAddr, routes: &mut Vec<Route>) {
        let name_of = |route: &Route| route.from.as_ref().map(|from| from.name.clone());
        let chosen = Vec::from_iter(routes.iter().filter_map(name_of));
        let mut kept = Vec::new();
        if self.output.interface().is_none() && !chosen.is_empty() {
            for name in self.open.iter().filter_map(|(_, route)| name_of(route)).filter(|own| !chosen.contains(own)) {
                if let Ok(route) = Route::all(to, Some(&name)) {
                    routes.extend(route);
                    kept.push(name);
                }
            }
        }
        let warning = (!kept.is_empty()).then(|| {
            let (output, kept) = (&self.name, listed(&kept));
            format!("{output} still leaves by {kept} too, which costs a Wi-Fi airtime; set `interface` to the lights' network")
        });
        self.warnings.set(&self.routes_warning(), warning);
    }

    /// The key of the warning about a network that is kept in use.
    fn routes_warning(&self) -> String {
        format!("routes of {}", self.name)
    }

    async fn send_by(&self, socket: &UdpSocket, route: &Route, packets: &[Vec<u8>]) -> io::Result<()> {
        // The port is held only while sending, so a receiver on this machine can bind it, and gets its packets.
        if matches!(self.output, Output::Artnet(_))
            && !route.is_local
            && let Ok(borrowed) = route.socket(ARTNET_PORT)
        {
            return packets.iter().try_for_each(|packet| borrowed.send_to(packet, &route.to.into()).map(drop));
        }
        for packet in packets {
            socket.send_to(packet, route.to).await?;
        }
        Ok(())
    }
}

impl Drop for Udp {
    fn drop(&mut self) {
        self.warnings.set(&self.name, None);
        self.warnings.set(&self.routes_warning(), None);
    }
}
