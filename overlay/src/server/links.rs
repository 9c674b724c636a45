//! Links to other servers: whether they are alive, and whether they are still of use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sage_aggregation::{Keyed, Time};

use super::clock::{Clock, Offset};
use crate::outbox::Outbox;
use crate::rate::Rate;
use crate::wire::{Message, Ping};
use crate::{LinkId, NodeId, limits};

const PING_EVERY: Duration = Duration::from_millis(400);
/// After this much silence, work is routed around a link. It stays open, because on bad Wi-Fi it
/// will probably come back sooner than a new one could be made.
const QUIET: Duration = Duration::from_millis(1300);
const DEAD: Duration = Duration::from_secs(6);
/// A link that neither side needs for this long is closed: its pings cost airtime.
const UNNEEDED: Duration = Duration::from_secs(10);

pub(crate) struct Links {
    me: NodeId,
    links: Keyed<LinkId, Link>,
    /// Oldest first. Two nodes that dial each other at once have two, until one goes unneeded.
    by_node: BTreeMap<NodeId, Vec<LinkId>>,
}

struct Link {
    node: NodeId,
    opened: Time,
    heard: Time,
    /// When it last showed that it hears this side.
    answered: Time,
    /// Since when it has been audible without a break.
    steady: Time,
    pinged: Time,
    needed: Time,
    clock: Clock,
    allowance: Rate,
    flooded: bool,
}

impl Links {
    pub fn new(me: NodeId) -> Self {
        Self { me, links: Keyed::default(), by_node: BTreeMap::new() }
    }

    pub fn add(&mut self, now: Time, id: LinkId, node: NodeId, opened: Time, out: &mut Outbox) {
        let allowance = Rate::new(Duration::from_secs(1) / limits::SERVER_RATE, limits::SERVER_RATE);
        let mut link = Link {
            node,
            opened,
            heard: now,
            steady: now,
            answered: now,
            pinged: now,
            needed: now,
            clock: Clock::default(),
            allowance,
            flooded: false,
        };
        link.ping(now, id, false, out);
        self.links.insert(id, link);
        self.by_node.entry(node).or_default().push(id);
    }

    /// Forgets a link, and says whom it led to.
    pub fn remove(&mut self, id: LinkId) -> Option<NodeId> {
        let node = self.links.swap_remove(&id)?.node;
        self.by_node.entry(node).or_default().retain(|&link| link != id);
        self.by_node.retain(|_, links| !links.is_empty());
        Some(node)
    }

    /// Notes that a message arrived, and says from whom, unless the link has flooded.
    pub fn hear(&mut self, now: Time, id: LinkId) -> Option<NodeId> {
        let link = self.links.get_mut(&id)?;
        if !link.is_audible(now) {
            link.steady = now;
        }
        link.heard = now;
        link.flooded |= !link.allowance.take(now);
        (!link.flooded).then_some(link.node)
    }

    pub fn pinged(&mut self, now: Time, id: LinkId, ping: &Ping, out: &mut Outbox) {
        let Some(link) = self.links.get_mut(&id) else { return };
        let first = link.clock.echo.is_none();
        if link.clock.hear(now, ping) {
            link.answered = now;
        }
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
            let replaced = self.by_node[&link.node].iter().rev().skip(limits::SERVER_LINKS).any(|&old| old == id);
            if link.flooded || replaced || now - link.answered >= DEAD || now - link.needed >= UNNEEDED {
                spent.push(id);
            } else if now - link.pinged >= PING_EVERY {
                link.ping(now, id, need, out);
            }
        }
        spent
    }

    /// The steadiest audible link to `node`, or else the newest.
    pub fn to(&self, now: Time, node: NodeId) -> Option<LinkId> {
        self.audible_to(now, node).or_else(|| self.by_node.get(&node)?.last().copied())
    }

    pub fn audible_to(&self, now: Time, node: NodeId) -> Option<LinkId> {
        if node == self.me {
            return Some(LinkId::LOCAL);
        }
        // One that has just come out of a stall has a backlog, and a poor idea of the other side's clock.
        self.by_node
            .get(&node)?
            .iter()
            .copied()
            .filter(|&link| self.is_audible(now, link))
            .min_by_key(|link| self.links[link].steady)
    }

    pub fn is_audible(&self, now: Time, id: LinkId) -> bool {
        id == LinkId::LOCAL || self.links.get(&id).is_some_and(|link| link.is_audible(now))
    }

    pub fn offset(&self, id: LinkId) -> Option<Offset> {
        if id == LinkId::LOCAL { Some(Offset::default()) } else { self.links.get(&id)?.clock.offset() }
    }

    pub fn age(&self, now: Time, id: LinkId) -> Duration {
        self.links.get(&id).map_or(Duration::ZERO, |link| now - link.opened)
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
    fn is_audible(&self, now: Time) -> bool {
        now - self.heard < QUIET && now - self.answered < QUIET + 2 * PING_EVERY
    }

    fn ping(&mut self, now: Time, id: LinkId, need: bool, out: &mut Outbox) {
        self.pinged = now;
        out.send(id, Message::Ping(Ping { sent: now, echo: self.clock.echo, need }));
    }
}
