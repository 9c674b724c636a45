//! Makes links: to members that this server needs, and to addresses where an unknown server may be.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use sage_aggregation::Time;

use super::{Links, Members};
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::machine::Outbox;
use crate::timeouts::{FOREIGN_BACKOFF, HINT_TTL, SEEK_INTERVAL, SERVER_REDIAL_INTERVAL};

/// One link brings the whole member list, which makes most other hints moot.
const HINTS_AT_ONCE: usize = 2;
/// So many attempts take about 3 s.
const ATTEMPTS_BEFORE_WARNING: u32 = 4;
/// An address that discovery found is given about 10 s, since another address of the same node may answer first.
const ATTEMPTS_WHEN_FOUND: u32 = 7;

pub(crate) fn unreachable(address: SocketAddr) -> String {
    format!(
        "{address} is unreachable; check that a node has it as its --listen address, and that no firewall or client isolation is in the way"
    )
}

#[derive(Default)]
pub(super) struct Dialer {
    hints: BTreeMap<SocketAddr, Hint>,
    members: BTreeMap<NodeId, Backoff>,
    /// Links that were dialled on a hint, until their handshake ends.
    probing: BTreeMap<LinkId, SocketAddr>,
    /// The dials of [`Dialer::seek`] that have not ended, and when each node is next dialled so.
    seeking: BTreeSet<LinkId>,
    next_seek: BTreeMap<NodeId, Time>,
}

struct Hint {
    /// The node that was last known to be at the address.
    node: Option<NodeId>,
    /// The user gave this address, so the link may be the only way between two networks.
    pinned: bool,
    /// Whether the node has been a member. Its loss has then been logged already.
    met: bool,
    found: Time,
    backoff: Backoff,
}

/// Attempts overlap rather than wait for each other: a dial into a partition takes long to fail.
struct Backoff {
    attempts: u32,
    next: Time,
}

impl Backoff {
    const FRESH: Self = Self { attempts: 0, next: Time::LONG_AGO };

    fn attempt(&mut self, now: Time) -> bool {
        let due = now >= self.next;
        if due {
            self.next = now + SERVER_REDIAL_INTERVAL * 2_u32.pow(self.attempts.min(2));
            self.attempts += 1;
        }
        due
    }
}

impl Dialer {
    /// An address from discovery, or from the user if no node is named.
    pub fn found(&mut self, now: Time, address: SocketAddr, node: Option<NodeId>) {
        if self.hints.len() >= limits::HINTS && !self.hints.contains_key(&address) {
            let stalest =
                self.hints.iter().min_by_key(|(_, hint)| (hint.pinned, hint.found)).map(|(&address, _)| address);
            self.hints.retain(|&address, _| Some(address) != stalest);
        }
        let hint = self.hints.entry(address).or_insert(Hint {
            node,
            pinned: false,
            met: false,
            found: now,
            backoff: Backoff::FRESH,
        });
        if node.is_some() && node != hint.node {
            (hint.node, hint.met, hint.backoff) = (node, false, Backoff::FRESH);
        }
        hint.pinned |= node.is_none();
        hint.found = now;
    }

    /// The address of a member that has gone silent.
    pub fn lost(&mut self, now: Time, address: SocketAddr, node: NodeId) {
        self.found(now, address, Some(node));
        self.hints.entry(address).and_modify(|hint| hint.met = true);
    }

    /// The end of a dial: `node` answered as a server, or something else did.
    pub fn answered(&mut self, now: Time, link: LinkId, node: Option<NodeId>) {
        let Some(hint) = self.probing.remove(&link).and_then(|address| self.hints.get_mut(&address)) else { return };
        (hint.node, hint.met) = (node.or(hint.node), true);
        let wait = if node.is_some() { SERVER_REDIAL_INTERVAL } else { FOREIGN_BACKOFF };
        hint.backoff = Backoff { attempts: 0, next: now + wait };
    }

    pub fn closed(&mut self, link: LinkId) {
        self.probing.remove(&link);
        self.seeking.remove(&link);
    }

    pub fn seek(&mut self, now: Time, node: NodeId, addresses: &[SocketAddr], out: &mut Outbox) {
        self.next_seek.retain(|_, next| now < *next);
        if let Entry::Vacant(next) = self.next_seek.entry(node) {
            next.insert(now + SEEK_INTERVAL);
            self.seeking.insert(out.dial(Some(node), addresses.into()));
        }
    }

    /// Whether a link that has opened is one of many dials, of which another has got through first.
    pub fn is_overtaken(&mut self, now: Time, link: LinkId, node: NodeId, links: &Links) -> bool {
        self.seeking.remove(&link) && links.responsive_to(now, node).is_some()
    }

    /// The members that are needed, and have gone unanswered for several dials.
    pub fn unreachable_members(&self) -> impl Iterator<Item = NodeId> {
        self.members.iter().filter(|(_, backoff)| backoff.attempts >= ATTEMPTS_BEFORE_WARNING).map(|(&node, _)| node)
    }

    pub fn len(&self) -> usize {
        self.hints.len()
    }

    pub fn pinned(&self) -> impl Iterator<Item = NodeId> {
        self.hints.values().filter(|hint| hint.pinned).filter_map(|hint| hint.node)
    }

    pub fn maintain(
        &mut self,
        now: Time,
        needed: &BTreeSet<NodeId>,
        links: &Links,
        members: &Members,
        out: &mut Outbox,
    ) {
        let missing = |node: NodeId| needed.contains(&node) && links.direct_to(now, node).is_none();
        self.members.retain(|&node, _| missing(node));
        for &node in needed.iter().filter(|&&node| missing(node)) {
            let Some(beacon) = members.beacon(node).filter(|beacon| !beacon.listen.is_empty()) else { continue };
            if self.members.entry(node).or_insert(Backoff::FRESH).attempt(now) {
                out.dial(Some(node), beacon.listen.clone());
            }
        }

        self.hints.retain(|_, hint| now - hint.found < HINT_TTL);
        let is_known = |node| members.beacon(node).is_some() || links.responsive_to(now, node).is_some();
        self.hints.values_mut().for_each(|hint| hint.met |= hint.node.is_some_and(is_known));
        let mut due: Vec<_> = self
            .hints
            .iter_mut()
            .filter(|(_, hint)| hint.backoff.next <= now && !hint.node.is_some_and(is_known))
            .collect();
        due.sort_by_key(|(_, hint)| (!hint.pinned, hint.backoff.next));
        for (&address, hint) in due.into_iter().take(HINTS_AT_ONCE) {
            hint.backoff.attempt(now);
            let patience = if hint.pinned { ATTEMPTS_BEFORE_WARNING } else { ATTEMPTS_WHEN_FOUND };
            if (hint.pinned || !hint.met) && hint.backoff.attempts == patience {
                out.warn(unreachable(address));
            }
            // Whoever is there now is welcome: a server that restarts has a new id.
            self.probing.insert(out.dial(None, vec![address]), address);
        }
    }
}
