//! An input that owns its bytes, so that it can wait for its device.

use std::net::SocketAddr;
use std::sync::Arc;

use ipnet::IpNet;
use sage_overlay::{Command, Edit, Finished, Input, JournalId, LinkId, NodeId, PageFiles};

use crate::network::Payload;

/// An owned [`Input`]. Nearly all inputs are `Wake` or `Received`, so the large variants are boxed.
pub(crate) enum OwnedInput {
    Wake,
    Received(LinkId, Payload),
    Found(Box<(SocketAddr, Option<NodeId>)>),
    Reached(LinkId),
    Opened(LinkId, Box<(NodeId, SocketAddr)>),
    Accepted(LinkId, Box<SocketAddr>),
    Closed(LinkId),
    Gossip(Arc<(NodeId, Vec<u8>)>),
    /// Those for nodes, those for browsers, and the networks.
    Addresses(Box<(Vec<SocketAddr>, Vec<SocketAddr>, Vec<IpNet>)>),
    Stored(Box<JournalId>),
    Computed(Box<Finished>),
    Command(u64, Box<Command>),
    Edit(u64, Box<Edit>),
    Pages(Box<(String, PageFiles)>),
    Stop,
}

impl OwnedInput {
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
            Self::Gossip(message) => Input::Gossip(message.0, &message.1),
            Self::Addresses(own) => Input::Addresses { listen: &own.0, http: &own.1, networks: &own.2 },
            Self::Stored(app) => Input::Stored(app),
            Self::Computed(finished) => Input::Computed(finished),
            Self::Command(request, command) => Input::Command(*request, command),
            Self::Edit(request, edit) => Input::Edit(*request, edit),
            Self::Pages(pages) => Input::Pages(&pages.0, &pages.1),
            Self::Stop => Input::Stop,
        }
    }
}
