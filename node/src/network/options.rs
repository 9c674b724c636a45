//! How a node or a player uses the network.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use sage_aggregation::plain_line;
use sage_overlay::{NetworkKey, ShowId, limits};
use sage_qos::Class;

use crate::Peer;
use crate::network::addresses::Interface;

/// How to use the network. The defaults need nothing but a LAN. Each field is a flag of `sage-node`.
///
/// It has no `Debug`, so the key cannot be logged.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// What the desk and `/status` call this device; or else the machine's name.
    pub name: Option<String>,
    /// The address for other nodes; or else port 7400 or the next free one, on every interface.
    pub listen: Option<SocketAddr>,
    /// The address for browsers and programs; or else port 8400 or the next free one.
    pub http: Option<SocketAddr>,
    /// The address that others should use for this device; or else the one that looks most like a LAN's.
    pub advertise: Option<IpAddr>,
    /// What the QR code opens; or else this node's own address.
    pub url: Option<String>,
    /// PEM files with a certificate chain and its key, for https; or else a self-signed certificate.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Other nodes, which are tried until they answer.
    pub peers: Vec<Peer>,
    /// Whether to look for nodes by multicast and on this machine.
    pub mdns: bool,
    /// How fast this device is; or else what a short benchmark finds.
    pub class: Option<Class>,
    /// The most tasks that this node will hold; or else 5, 2 or 1 by class.
    pub capacity: Option<u32>,
    /// The copies that a reliability weight of 1 asks for; or else 10.
    pub replication_limit: Option<u32>,
    /// Whether a node that hosts nothing stands by for others' shows, and carries them when their hosts have gone.
    pub standby: bool,
    /// The secret that servers and hosts must share.
    pub key: Option<String>,
    /// The show that a player or a watcher wants; or else the only one that has its app.
    pub show: Option<ShowId>,
    /// Where the signing key and the ballots live; or else a folder for each hosted app, or for each plain server.
    pub state_dir: Option<PathBuf>,
    /// Whether notices stay out of the log, as those of simulated people should.
    pub(crate) quiet: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            name: None,
            listen: None,
            http: None,
            advertise: None,
            url: None,
            tls: None,
            peers: Vec::new(),
            mdns: true,
            class: None,
            capacity: None,
            replication_limit: None,
            standby: true,
            key: None,
            show: None,
            state_dir: None,
            quiet: false,
        }
    }
}

impl Options {
    /// Free ports on 127.0.0.1 and no discovery, as tests want.
    pub fn loopback() -> Self {
        let any_port = Some((Ipv4Addr::LOCALHOST, 0).into());
        Self { listen: any_port, http: any_port, mdns: false, ..Self::default() }
    }

    /// This device's interfaces, the likeliest LAN first.
    pub(crate) fn interfaces(&self) -> Vec<Interface> {
        Interface::all_or_towards(self.peers.iter().filter_map(Peer::ipv4))
    }

    /// The device's name, on one line and cut to the limit.
    pub(crate) fn device_name(&self) -> String {
        let name =
            plain_line(&self.name.clone().unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into()));
        name[..name.floor_char_boundary(limits::NODE_NAME_BYTES)].into()
    }

    pub(crate) fn network_key(&self) -> Option<NetworkKey> {
        self.key.as_deref().map(NetworkKey::new)
    }
}
