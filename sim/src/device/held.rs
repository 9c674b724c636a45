//! An input that owns its bytes, so that it can wait for its device.

use std::net::SocketAddr;
use std::sync::Arc;

use sage_overlay::{Finished, Input, LinkId, NodeId};

use crate::network::Payload;

/// Nearly all are `Wake` or `Received`, so the large ones are boxed.
pub(crate) enum Held {
    Wake,
    Received(LinkId, Payload),
    Found(Box<(SocketAddr, Option<NodeId>)>),
    Reached(LinkId),
    Opened(LinkId, Box<(NodeId, SocketAddr)>),
    Accepted(LinkId, Box<SocketAddr>),
    Closed(LinkId),
    Gossip(Arc<(NodeId, Vec<u8>)>),
    /// For nodes, and for browsers.
    Addresses(Box<[SocketAddr; 2]>),
    Stored(String),
    Computed(Box<Finished>),
    Stop,
}

impl Held {
    pub fn found(address: SocketAddr, node: Option<NodeId>) -> Self {
        Self::Found(Box::new((address, node)))
    }

    pub fn input(&self) -> Input<'_> {
        match self {
            Self::Wake => Input::Wake,
            Self::Received(link, bytes) => Input::Received(*link, bytes),
            Self::Found(server) => Input::Found(server.0, server.1),
            Self::Reached(link) => Input::Reached(*link),
            Self::Opened(link, peer) => Input::Opened(*link, peer.0, peer.1),
            Self::Accepted(link, address) => Input::Accepted(*link, **address),
            Self::Closed(link) => Input::Closed(*link),
            Self::Gossip(rumour) => Input::Gossip(rumour.0, &rumour.1),
            Self::Addresses(addresses) => Input::Addresses { listen: &addresses[..1], http: &addresses[1..] },
            Self::Stored(app) => Input::Stored(app),
            Self::Computed(finished) => Input::Computed(finished),
            Self::Stop => Input::Stop,
        }
    }
}
