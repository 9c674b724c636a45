//! When to reach a host through a relay, and through which.

use sage_aggregation::Time;
use std::collections::{BTreeMap, BTreeSet};

use super::links::Links;
use super::members::Members;
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::timeouts::{CIRCUIT_PROBATION, RELAY_DELAY, RELAY_RETRY_INTERVAL};
use crate::wire::Beacon;

/// Links to this many servers that are on a further network are kept ready.
const BRIDGES: usize = 4;

#[derive(Default)]
pub(super) struct Relays {
    /// The hosts to which this server has no link of its own.
    searches: BTreeMap<NodeId, Search>,
}

struct Search {
    attempts: usize,
    /// When the next attempt is due, before the slack. That may be gone by then.
    next: Time,
}

/// A circuit that should be opened.
pub(super) struct Attempt {
    pub host: NodeId,
    pub relay: NodeId,
    pub carrier: LinkId,
}

impl Relays {
    /// Returns the attempts that are due for the hosts and standbys among the `needed` servers.
    pub fn maintain(&mut self, now: Time, needed: &BTreeSet<NodeId>, links: &Links, members: &Members) -> Vec<Attempt> {
        let is_wanted = |&node: &NodeId| {
            node != members.me() && members.beacon(node).is_some_and(Beacon::is_host) && !links.has_direct(node)
        };
        self.searches.retain(|node, _| needed.contains(node) && is_wanted(node));
        let mut due = Vec::new();
        for host in needed.iter().copied().filter(is_wanted) {
            let first = Search { attempts: 0, next: now + RELAY_DELAY };
            let search = self.searches.entry(host).or_insert(first);
            if let Some(link) = links.responsive_to(now, host).and_then(|link| links.get(link)) {
                // A host closes a circuit through a guest, and the next relay is then tried.
                if now - link.opened >= CIRCUIT_PROBATION {
                    search.attempts = 0;
                }
            } else if now >= search.next + links.slack
                && let Some(attempt) = choose_relay(now, host, search.attempts, links, members)
            {
                search.next = now + RELAY_RETRY_INTERVAL;
                search.attempts += 1;
                due.push(attempt);
            }
        }
        due
    }

    /// The servers that may lead to another network, while a host is on none of this server's.
    pub fn bridges(&self, members: &Members) -> Vec<NodeId> {
        let is_near = |beacon: &Beacon| members.networks.shares_one_with(beacon);
        if self.searches.keys().filter_map(|&host| members.beacon(host)).all(is_near) {
            return Vec::new();
        }
        let bridges = ranked(members).filter(|(_, beacon)| beacon.listen.len() > 1 && is_near(beacon));
        bridges.map(|(node, _)| node).take(BRIDGES).collect()
    }
}

/// Takes the linked servers in turn. If any of them serves an app, the others are passed over.
fn choose_relay(now: Time, host: NodeId, turn: usize, links: &Links, members: &Members) -> Option<Attempt> {
    let linked = ranked(members).filter_map(|(relay, beacon)| Some((relay, beacon, links.direct_to(now, relay)?)));
    let mut choices = Vec::from_iter(linked);
    if choices.iter().any(|(_, beacon, _)| !beacon.serving.is_empty()) {
        choices.retain(|(_, beacon, _)| !beacon.serving.is_empty());
    }
    let (relay, _, carrier) = choices[turn.checked_rem(choices.len())?];
    Some(Attempt { host, relay, carrier })
}

/// The other members, with the likeliest to have a short way to a host first.
fn ranked(members: &Members) -> impl Iterator<Item = (NodeId, &Beacon)> {
    let relay = |&node: &NodeId| members.beacon(node)?.relay;
    let mut others = Vec::from_iter(members.all().filter(|&(node, _)| node != members.me()));
    others.sort_by_cached_key(|(_, beacon)| {
        let relays = std::iter::successors(beacon.relay, relay).take(limits::RELAYS).count();
        (beacon.serving.is_empty(), relays, beacon.listen.len() < 2)
    });
    others.into_iter()
}
