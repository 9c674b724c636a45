//! New links, until the other side has said what it is.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use sage_aggregation::Time;

use crate::outbox::Outbox;
use crate::wire::{self, Hello, Message};
use crate::{LinkId, NetworkKey, NodeId, Output, limits};

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Door {
    me: NodeId,
    pub key: Option<NetworkKey>,
    waiting: BTreeMap<LinkId, (NodeId, SocketAddr, Time)>,
    /// Nodes that the user has been told about. They will keep trying, and once is enough.
    reported: BTreeSet<NodeId>,
}

pub(super) enum Caller {
    /// With when its link opened.
    Server(NodeId, Time),
    Visitor(SocketAddr),
    Refused,
}

impl Door {
    pub fn new(me: NodeId, key: Option<NetworkKey>) -> Self {
        Self { me, key, waiting: BTreeMap::new(), reported: BTreeSet::new() }
    }

    pub fn open(&mut self, now: Time, link: LinkId, node: NodeId, address: SocketAddr, out: &mut Outbox) {
        if self.waiting.len() >= limits::STRANGERS {
            return out.push(Output::Close(link));
        }
        out.send(link, Message::Hello(Hello::new(true, self.key.as_ref(), self.me, node)));
        self.waiting.insert(link, (node, address, now));
    }

    /// Reads a link's first message, if the link is waiting here. A refused link is closed.
    pub fn greet(&mut self, link: LinkId, bytes: &[u8], out: &mut Outbox) -> Option<Caller> {
        let (node, address, opened) = self.waiting.remove(&link)?;
        let fault = match wire::decode(bytes) {
            // Anyone may be a source. The key guards serving and hosting.
            Ok(Message::Hello(hello)) if !hello.serves => return Some(Caller::Visitor(address)),
            Ok(Message::Hello(hello)) => match hello.check(self.key.as_ref(), node, self.me) {
                Ok(()) => return Some(Caller::Server(node, opened)),
                Err(fault) => fault.into(),
            },
            Ok(_) => "it did not say hello".into(),
            Err(error) => error.to_string(),
        };
        self.report(node, format!("refused a link with {} at {}: {fault}", node.short(), address.ip()), out);
        out.push(Output::Close(link));
        Some(Caller::Refused)
    }

    pub fn report(&mut self, node: NodeId, text: String, out: &mut Outbox) {
        if self.reported.len() < limits::MEMBERS && self.reported.insert(node) {
            out.warn(text);
        }
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn closed(&mut self, link: LinkId) {
        self.waiting.remove(&link);
    }

    /// The links that should be closed.
    pub fn overdue(&self, now: Time) -> Vec<LinkId> {
        self.waiting.iter().filter(|&(_, &(_, _, since))| now - since >= PATIENCE).map(|(&link, _)| link).collect()
    }
}
