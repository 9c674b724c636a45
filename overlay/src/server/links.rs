//! Links to other servers: whether they are alive, and whether they are still of use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sage_aggregation::Time;

use super::clock::{Clock, Offset};
use crate::outbox::Outbox;
use crate::wire::{Message, Ping};
use crate::{LinkId, NodeId};

const PING_EVERY: Duration = Duration::from_millis(400);
/// After this much silence, work is routed around a link. It stays open, because on bad Wi-Fi it
/// will probably come back sooner than a new one could be made.
const QUIET: Duration = Duration::from_millis(1300);
const DEAD: Duration = Duration::from_secs(6);
/// A link that neither side needs for this long is closed: its pings cost airtime.
const UNNEEDED: Duration = Duration::from_secs(10);

pub(crate) struct Links {
    me: NodeId,
    links: BTreeMap<LinkId, Link>,
    /// Oldest first. Two nodes that dial each other at once have two, until one goes unneeded.
    by_node: BTreeMap<NodeId, Vec<LinkId>>,
}

struct Link {
    node: NodeId,
    heard: Time,
    pinged: Time,
    needed: Time,
    clock: Clock,
}

impl Links {
    pub fn new(me: NodeId) -> Self {
        Self { me, links: BTreeMap::new(), by_node: BTreeMap::new() }
    }

    pub fn add(&mut self, now: Time, id: LinkId, node: NodeId, out: &mut Outbox) {
        let mut link = Link { node, heard: now, pinged: now, needed: now, clock: Clock::default() };
        link.ping(now, id, false, out);
        self.links.insert(id, link);
        self.by_node.entry(node).or_default().push(id);
    }

    /// Forgets a link, and says whom it led to.
    pub fn remove(&mut self, id: LinkId) -> Option<NodeId> {
        let node = self.links.remove(&id)?.node;
        self.by_node.entry(node).or_default().retain(|&link| link != id);
        self.by_node.retain(|_, links| !links.is_empty());
        Some(node)
    }

    /// Notes that a message arrived, and says from whom.
    pub fn hear(&mut self, now: Time, id: LinkId) -> Option<NodeId> {
        let link = self.links.get_mut(&id)?;
        link.heard = now;
        Some(link.node)
    }

    pub fn pinged(&mut self, now: Time, id: LinkId, ping: &Ping, out: &mut Outbox) {
        let Some(link) = self.links.get_mut(&id) else { return };
        let first = link.clock.echo.is_none();
        link.clock.hear(now, ping);
        if ping.need {
            link.needed = now;
        }
        // The other side can do nothing for an app until it has our clock.
        if first {
            link.ping(now, id, false, out);
        }
    }

    /// Pings, and returns the links that should be closed.
    pub fn tend(&mut self, now: Time, needed: &BTreeSet<NodeId>, out: &mut Outbox) -> Vec<LinkId> {
        let in_use: BTreeSet<LinkId> = needed.iter().filter_map(|&node| self.to(now, node)).collect();
        let mut spent = Vec::new();
        for (&id, link) in &mut self.links {
            let need = in_use.contains(&id);
            if need {
                link.needed = now;
            }
            if now - link.heard >= DEAD || now - link.needed >= UNNEEDED {
                spent.push(id);
            } else if now - link.pinged >= PING_EVERY {
                link.ping(now, id, need, out);
            }
        }
        spent
    }

    /// The newest link to `node`, an audible one if there is any.
    pub fn to(&self, now: Time, node: NodeId) -> Option<LinkId> {
        self.audible_to(now, node).or_else(|| self.by_node.get(&node)?.last().copied())
    }

    pub fn audible_to(&self, now: Time, node: NodeId) -> Option<LinkId> {
        if node == self.me {
            return Some(LinkId::LOCAL);
        }
        self.by_node.get(&node)?.iter().rev().copied().find(|&link| self.is_audible(now, link))
    }

    pub fn is_audible(&self, now: Time, id: LinkId) -> bool {
        id == LinkId::LOCAL || self.links.get(&id).is_some_and(|link| now - link.heard < QUIET)
    }

    pub fn offset(&self, id: LinkId) -> Option<Offset> {
        if id == LinkId::LOCAL { Some(Offset::default()) } else { self.links.get(&id)?.clock.offset() }
    }

    pub fn delay(&self, id: LinkId) -> Option<Duration> {
        self.links.get(&id)?.clock.delay()
    }

    /// Each link, whom it leads to, and when it was last heard.
    pub fn all(&self) -> impl Iterator<Item = (LinkId, NodeId, Time)> {
        self.links.iter().map(|(&id, link)| (id, link.node, link.heard))
    }
}

impl Link {
    fn ping(&mut self, now: Time, id: LinkId, need: bool, out: &mut Outbox) {
        self.pinged = now;
        out.send(id, Message::Ping(Ping { sent: now, echo: self.clock.echo, need }));
    }
}
