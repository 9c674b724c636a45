//! Finds addresses where a server may be. They are only hints: the protocol decides who is alive.

mod loopback;
mod mdns;
mod peers;

use std::net::SocketAddr;
use std::time::Duration;

use sage_overlay::NodeId;
use tokio::sync::watch;

use crate::driver::inbox::Inbox;
use crate::system::runtime::{self, Task};
use crate::{Error, Options, Peer};

/// The searches of one node. They end when it is dropped.
pub(crate) struct Discovery {
    config: watch::Sender<SearchConfig>,
    _tasks: Vec<Task>,
}

#[derive(Clone, Default, PartialEq)]
struct SearchConfig {
    /// How often to ask, if at all.
    interval: Option<Duration>,
    /// This node's own addresses, which are its answer when others ask.
    listen: Vec<SocketAddr>,
}

impl Discovery {
    /// Starts the searches. `bound` is where this node listens, if it is a server.
    pub fn start(options: &Options, me: NodeId, bound: Option<SocketAddr>, inbox: &Inbox) -> Result<Self, Error> {
        let (config, receiver) = watch::channel(SearchConfig::default());
        let resolve = |peer: &Peer| runtime::spawn(peers::resolve(peer.clone(), inbox.clone()));
        let mut tasks: Vec<Task> = options.peers.iter().map(resolve).collect();
        if options.mdns {
            tasks.push(runtime::spawn(loopback::probe(me, bound, receiver.clone(), inbox.clone())));
            // Nobody on the LAN could reach a server that listens on loopback.
            if bound.is_none_or(|bound| !bound.ip().is_loopback()) {
                let inbox = inbox.clone();
                runtime::thread("sage-mdns", move || mdns::browse(me, receiver, &inbox))?;
            }
        }
        Ok(Self { config, _tasks: tasks })
    }

    pub fn browse(&self, interval: Option<Duration>) {
        self.config.send_if_modified(|config| std::mem::replace(&mut config.interval, interval) != interval);
    }

    pub fn announce(&self, listen: &[SocketAddr]) {
        self.config.send_if_modified(|config| std::mem::replace(&mut config.listen, listen.into()) != listen);
    }
}
