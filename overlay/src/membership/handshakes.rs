//! New links, until the other side's hello has said whether it is a server or a client.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use sage_aggregation::Time;

use crate::identity::{LinkId, NetworkKey, NodeId};
use crate::limits;
use crate::machine::{Outbox, Output};
use crate::timeouts::SERVER_HELLO_TIMEOUT;
use crate::wire::{self, Hello, Message};

pub(super) struct Handshakes {
    me: NodeId,
    /// The network's key, which servers must prove that they have.
    pub key: Option<NetworkKey>,
    pending: BTreeMap<LinkId, Handshake>,
    /// Nodes that the user has been warned about. They will keep trying, and once is enough.
    warned: BTreeSet<NodeId>,
}

struct Handshake {
    node: NodeId,
    address: SocketAddr,
    opened: Time,
}

/// What is at the other end of a link.
pub(super) enum Remote {
    Server { node: NodeId, opened: Time },
    Client(SocketAddr),
    Refused,
}

impl Handshakes {
    pub fn new(me: NodeId, key: Option<NetworkKey>) -> Self {
        Self { me, key, pending: BTreeMap::new(), warned: BTreeSet::new() }
    }

    pub fn start(&mut self, now: Time, link: LinkId, node: NodeId, address: SocketAddr, out: &mut Outbox) {
        if self.pending.len() >= limits::HANDSHAKES {
            return out.push(Output::Close(link));
        }
        out.send(link, Message::Hello(Hello::new(true, self.key.as_ref(), self.me, node)));
        self.pending.insert(link, Handshake { node, address, opened: now });
    }

    /// Reads a link's first message, if its handshake is pending. A refused link is closed.
    pub fn finish(&mut self, link: LinkId, bytes: &[u8], out: &mut Outbox) -> Option<Remote> {
        let Handshake { node, address, opened } = self.pending.remove(&link)?;
        let fault = match wire::decode(bytes) {
            // Anyone may be a source. The key guards serving and hosting.
            Ok(Message::Hello(hello)) if !hello.serves => return Some(Remote::Client(address)),
            Ok(Message::Hello(hello)) => match hello.check(self.key.as_ref(), node, self.me) {
                Ok(()) => return Some(Remote::Server { node, opened }),
                Err(fault) => fault.into(),
            },
            Ok(_) => "it did not say hello".into(),
            Err(error) => error.to_string(),
        };
        self.warn_once(node, format!("refused a link with {} at {}: {fault}", node.short(), address.ip()), out);
        out.push(Output::Close(link));
        Some(Remote::Refused)
    }

    pub fn warn_once(&mut self, node: NodeId, text: String, out: &mut Outbox) {
        if self.warned.len() < limits::MEMBERS && self.warned.insert(node) {
            out.warn(text);
        }
    }

    pub fn len(&self) -> usize {
        self.pending.len()
    }

    pub fn closed(&mut self, link: LinkId) {
        self.pending.remove(&link);
    }

    /// The links whose handshake has timed out.
    pub fn overdue(&self, now: Time) -> impl Iterator<Item = LinkId> {
        self.pending
            .iter()
            .filter(move |(_, handshake)| now - handshake.opened >= SERVER_HELLO_TIMEOUT)
            .map(|(&link, _)| link)
    }
}
