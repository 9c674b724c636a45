//! New links, until the other side's hello has said whether it is a server or a client.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use sage_aggregation::Time;

use crate::identity::{Credential, LinkId, NetworkKey, NodeId};
use crate::limits;
use crate::machine::{Outbox, Output};
use crate::timeouts::SERVER_HELLO_TIMEOUT;
use crate::wire::{self, Hello, Introduction, Message};

pub(super) struct Handshakes {
    me: NodeId,
    pub keys: Keys,
    pending: BTreeMap<LinkId, Handshake>,
    /// Nodes that the user has been warned about. They will keep trying, and once is enough.
    warned: BTreeSet<NodeId>,
}

/// What a server proves to others.
pub(crate) struct Keys {
    /// The network's key, which other servers must prove that they have too.
    pub network: Option<NetworkKey>,
    /// The secret that one user's nodes on one machine share.
    pub user: Option<NetworkKey>,
    pub credential: Credential,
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
    pub fn new(me: NodeId, keys: Keys) -> Self {
        Self { me, keys, pending: BTreeMap::new(), warned: BTreeSet::new() }
    }

    pub fn start(&mut self, now: Time, link: LinkId, node: NodeId, address: SocketAddr, out: &mut Outbox) {
        if self.pending.len() >= limits::HANDSHAKES {
            return out.push(Output::Close(link));
        }
        out.send(link, Message::Hello(Hello::new(true, self.keys.network.as_ref(), self.me, node)));
        self.pending.insert(link, Handshake { node, address, opened: now });
    }

    /// Reads a link's first message, if its handshake is pending. A refused link is closed.
    pub fn finish(&mut self, link: LinkId, bytes: &[u8], out: &mut Outbox) -> Option<Remote> {
        let Handshake { node, address, opened } = self.pending.remove(&link)?;
        let fault = match wire::decode(bytes) {
            // Anyone may be a source. The key guards serving and hosting.
            Ok(Message::Hello(hello)) if !hello.serves => return Some(Remote::Client(address)),
            Ok(Message::Hello(hello)) => match hello.check(self.keys.network.as_ref(), node, self.me) {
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

    pub fn introduction(&self, to: NodeId) -> Introduction {
        let user = self.keys.user.as_ref().map(|key| key.prove(&[b"user", self.me.bytes(), to.bytes()]));
        Introduction { credential: self.keys.credential.clone(), user }
    }

    pub fn is_same_user(&self, from: NodeId, introduction: &Introduction) -> bool {
        let parts = [b"user", from.bytes(), self.me.bytes()];
        self.keys.user.is_some()
            && NetworkKey::check(self.keys.user.as_ref(), &parts, introduction.user.as_ref()).is_ok()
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
