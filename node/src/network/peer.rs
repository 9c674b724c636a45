//! The address of a node that the user named.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;

use libp2p::Multiaddr;
use libp2p::multiaddr::Protocol;
use sage_aggregation::quoted;

use crate::Error;
use crate::network::addresses::{self, socket_address};
use crate::network::ports::Port;

/// Another node's address for nodes: `IP:PORT`, `HOST:PORT` or a TCP multiaddr. The port defaults to 7400.
/// The `http://` link from its QR code will do too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    host: String,
    port: u16,
    /// Whether `port` is the node's port for browsers, where it must be asked for its port for nodes.
    pub(crate) is_link: bool,
}

impl Peer {
    pub(crate) fn ipv4(&self) -> Option<Ipv4Addr> {
        self.host.parse().ok()
    }

    /// The addresses that the host name resolves to. For a link they have the port for browsers.
    pub(crate) async fn look_up(&self) -> std::io::Result<Vec<SocketAddr>> {
        addresses::look_up((self.host.as_str(), self.port)).await
    }
}

impl From<SocketAddr> for Peer {
    fn from(address: SocketAddr) -> Self {
        let address = addresses::local(address);
        Self { host: address.ip().to_string(), port: address.port(), is_link: false }
    }
}

impl FromStr for Peer {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if let Some(("http" | "https", rest)) = text.split_once("://") {
            let place = rest.split(['/', '?', '#']).next().unwrap_or(rest);
            let peer: Self = place.parse()?;
            let port = if place.ends_with(&format!(":{}", peer.port)) { peer.port } else { Port::HTTP.default };
            return Ok(Self { port, is_link: true, ..peer });
        }
        let peer = match (text.parse::<SocketAddr>(), text.parse::<IpAddr>(), text.parse::<Multiaddr>()) {
            (Ok(address), ..) => Some(address.into()),
            (_, Ok(ip), _) => Some(SocketAddr::new(ip, Port::NODES.default).into()),
            (.., Ok(address)) => match address.iter().collect::<Vec<_>>().as_slice() {
                [Protocol::Dns(host) | Protocol::Dns4(host) | Protocol::Dns6(host), Protocol::Tcp(port), ..] => {
                    named(host, *port)
                }
                _ => socket_address(&address).map(Self::from),
            },
            _ => match text.split_once(':') {
                Some((host, port)) => port.parse().ok().and_then(|port| named(host, port)),
                None => named(text, Port::NODES.default),
            },
        };
        peer.filter(|peer| peer.port != 0).ok_or_else(|| {
            Error::Usage(format!("{} is not a node's address; write it like 192.168.1.20:7400", quoted(text)))
        })
    }
}

fn named(host: &str, port: u16) -> Option<Peer> {
    let allowed = |character: char| character.is_ascii_alphanumeric() || "-._".contains(character);
    // Digits alone are a mistyped address, which a resolver might turn into some other one.
    let is_name = host.chars().all(allowed) && host.chars().any(|character| character.is_ascii_alphabetic());
    is_name.then(|| Peer { host: host.into(), port, is_link: false })
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_names_and_multiaddrs_are_read() {
        for (text, expected) in [
            ("10.0.0.2:9", Some("10.0.0.2:9")),
            ("10.0.0.2", Some("10.0.0.2:7400")),
            ("[::1]:9", Some("[::1]:9")),
            ("stage.local:9", Some("stage.local:9")),
            ("/ip4/10.0.0.2/tcp/9", Some("10.0.0.2:9")),
            ("/dns4/stage/tcp/9", Some("stage:9")),
            ("/ip4/10.0.0.2/udp/9/quic-v1", None),
            ("http://10.0.0.2:8401/?code=1", Some("10.0.0.2:8401")),
            ("http://stage", Some("stage:8400")),
            ("ftp://10.0.0.2:8400", None),
            ("10.0.2:9", None),
            ("stage:99999", None),
            ("", None),
        ] {
            assert_eq!(text.parse::<Peer>().ok().map(|peer| peer.to_string()).as_deref(), expected, "{text}");
        }
    }
}
