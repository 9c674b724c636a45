//! Membership: which servers are alive, the links to them, the tasks that each holds, and the apps that run.

mod announcer;
mod catalog;
mod circuits;
mod dialer;
mod exclusions;
mod expulsions;
mod handshakes;
mod idleness;
mod links;
mod members;
mod proposal;
mod relays;
mod rtt;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use ipnet::IpNet;
use sage_aggregation::Time;
use sage_qos::{Proposal, Rules, Task, TaskId};

use self::announcer::Announcer;
pub(crate) use self::catalog::{Catalog, Lifetime};
pub(crate) use self::circuits::LinkEvent;
use self::circuits::{Circuits, Incoming};
use self::dialer::Dialer;
pub(crate) use self::dialer::unreachable;
use self::exclusions::Exclusions;
pub(crate) use self::expulsions::Expulsions;
pub(crate) use self::handshakes::Keys;
use self::handshakes::{Handshakes, Remote};
use self::idleness::{Company, Idleness};
use self::links::Device;
pub(crate) use self::links::Links;
pub(crate) use self::members::Members;
use self::proposal::{Capacity, Selection};
use self::relays::{Attempt, Relays};
pub(crate) use self::rtt::Offset;
use crate::identity::{LinkId, NodeId};
use crate::machine::{Outbox, Output};
use crate::timeouts::{CUT_OFF_DELAY, GOSSIP_DELAY, REST_INTERVAL};
use crate::wire::settings::{AppTag, Settings};
use crate::wire::{Announcement, Beacon, Gossip, Introduction, MemberInfo, Message, Relay, TableStatus};
use crate::{limits, millis};

/// The address of the far end of a circuit is not known.
pub(crate) const RELAYED: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);

pub(crate) struct Membership {
    pub members: Members,
    pub links: Links,
    pub catalog: Catalog,
    pub exclusions: Exclusions,
    pub circuits: Circuits,
    relays: Relays,
    handshakes: Handshakes,
    dialer: Dialer,
    announcer: Announcer,
    idleness: Idleness,
    selection: Selection,
    capacity: Capacity,
    browse_interval: Option<Duration>,
    /// Since when there has been no link to each host of an unknown app.
    unreached: BTreeMap<NodeId, Time>,
}

pub(crate) fn no_way_warning(host: &str, app: &str) -> String {
    format!(
        "there is no way to {host}, the host of {app}, so this node takes none of its people or work; join the host's network, or run sage-node on a machine that is on both"
    )
}

impl Membership {
    pub fn new(now: Time, me: NodeId, incarnation: u64, offer: Proposal, rules: Rules, keys: Keys) -> Self {
        Self {
            capacity: Capacity::new(&offer),
            members: Members::new(me, Beacon::first(now, incarnation, offer, rules.limit())),
            links: Links::new(me),
            catalog: Catalog::default(),
            exclusions: Exclusions::default(),
            circuits: Circuits::new(me),
            relays: Relays::default(),
            handshakes: Handshakes::new(me, keys),
            dialer: Dialer::default(),
            announcer: Announcer::default(),
            idleness: Idleness::new(now),
            selection: Selection::new(now, rules),
            browse_interval: None,
            unreached: BTreeMap::new(),
        }
    }

    pub fn set_addresses(&mut self, listen: &[SocketAddr], http: &[SocketAddr], networks: &[IpNet]) {
        self.members.networks.own = networks.into();
        let own = self.members.own_mut();
        own.listen = listen.iter().copied().take(limits::ADDRESSES).collect();
        own.http = http.iter().copied().take(limits::ADDRESSES).collect();
    }

    pub fn set_low_battery(&mut self, is_low: bool, out: &mut Outbox) {
        if self.capacity.low_battery != is_low {
            self.capacity.low_battery = is_low;
            self.update_offer();
            let state = if is_low { "low" } else { "no longer low" };
            out.info(format!("the battery is {state}, so this node's capacity is now {}", self.capacity.slots()));
        }
    }

    /// Has the server hold these tasks, in place of its own choice.
    pub fn pin(&mut self, tasks: Vec<TaskId>) {
        self.selection.pinned = Some(tasks);
    }

    pub fn on_found(&mut self, now: Time, address: SocketAddr, node: Option<NodeId>, out: &mut Outbox) {
        self.dialer.found(now, address, node);
        out.request_upkeep();
    }

    pub fn on_opened(&mut self, now: Time, link: LinkId, node: NodeId, address: SocketAddr, out: &mut Outbox) {
        if self.dialer.is_overtaken(now, link, node, &self.links) {
            return out.push(Output::Close(link));
        }
        self.handshakes.start(now, link, node, address, out);
    }

    /// Dials a server several times a second, while there is no responsive link to it.
    pub fn seek(&mut self, now: Time, node: NodeId, addresses: &[SocketAddr], out: &mut Outbox) {
        if self.links.responsive_to(now, node).is_none() && !addresses.is_empty() {
            self.dialer.seek(now, node, addresses, out);
        }
    }

    /// Something that is no server of this network has answered a dial.
    pub fn on_foreign(&mut self, now: Time, link: LinkId) {
        self.dialer.answered(now, link, None);
    }

    pub fn on_closed(&mut self, link: LinkId, out: &mut Outbox) {
        self.handshakes.closed(link);
        self.dialer.closed(link);
        self.exclusions.on_closed(link);
        if self.links.remove(link).is_some() {
            out.request_upkeep();
        }
    }

    /// Reads a link's first message. If a client has sent it, the link is not kept here and its address is returned.
    pub fn on_hello(&mut self, now: Time, link: LinkId, bytes: &[u8], out: &mut Outbox) -> Option<SocketAddr> {
        match self.handshakes.finish(link, bytes, out)? {
            Remote::Client(_) if self.circuits.relay_of(link).is_some() => out.push(Output::Close(link)),
            Remote::Client(address) => return Some(address),
            Remote::Server { node, opened } => self.add_link(now, link, node, opened, out),
            Remote::Refused => self.on_foreign(now, link),
        }
        None
    }

    pub fn on_relay(
        &mut self,
        now: Time,
        link: LinkId,
        from: NodeId,
        message: Relay,
        out: &mut Outbox,
    ) -> Option<LinkEvent> {
        let incoming = Incoming { carrier: link, sender: from, message };
        self.circuits.on_message(now, incoming, self.members.own().is_host(), &self.links, out)
    }

    pub fn on_gossip(&mut self, now: Time, author: NodeId, bytes: &[u8], out: &mut Outbox) {
        match Gossip::open(bytes, self.handshakes.keys.network.as_ref(), author) {
            Some(Gossip::Beacon(beacon)) => self.on_beacon(now, author, *beacon, out),
            Some(Gossip::Settings(announcement)) => self.on_settings(now, None, author, announcement, out),
            Some(Gossip::Suspect(node)) if node == self.members.me() => self.announcer.refute(now),
            Some(Gossip::Suspect(node)) => self.members.suspect(now, node),
            None => {}
        }
    }

    pub fn on_member(&mut self, now: Time, link: LinkId, from: NodeId, member: MemberInfo, out: &mut Outbox) {
        // A relay could have made the beacon up. Gossip brings the same, and is signed.
        let Some(link) = self.links.get(link).filter(|link| !link.is_relayed) else { return };
        if member.node == from {
            return self.on_beacon(now, from, member.beacon, out);
        }
        // A member list answers this side's hello, so it may be as old as the link, and its subject dead since.
        let life = millis(member.life_ms).saturating_sub(now - link.opened);
        self.members.introduce(now, member.node, member.beacon, life, out);
    }

    pub fn on_introduction(&mut self, link: LinkId, introduction: &Introduction, out: &mut Outbox) {
        let Some(link) = self.links.get_mut(link).filter(|link| link.device.is_none()) else { return };
        let is_same_user = self.handshakes.is_same_user(link.node, introduction);
        link.device = introduction.credential.device_of(link.node).map(|id| Device { id, is_same_user });
        out.request_upkeep();
    }

    /// The device at the other end of `link`, and then those that relay it. None stands for one that is not known.
    pub fn devices_on(&self, link: LinkId) -> impl Iterator<Item = Option<NodeId>> {
        self.circuits.devices_on(link, &self.links)
    }

    /// Takes settings that have come on a `link`, or else by gossip.
    pub fn on_settings(
        &mut self,
        now: Time,
        link: Option<LinkId>,
        from: NodeId,
        announcement: Announcement,
        out: &mut Outbox,
    ) {
        if let Some(circuit) = link.and_then(|link| self.links.get_mut(link)).filter(|link| link.is_relayed)
            && let Ok(settings @ Settings { is_guarded: true, .. }) = announcement.signed.open()
            && settings.host == from
            && circuit.proven_shows.len() < limits::HOSTED
        {
            circuit.proven_shows.insert(settings.show);
        }
        // Other guests may still pass on the settings from before a show was guarded.
        let is_welcome = |settings: &Settings| {
            if link.is_some() && settings.host == from && !settings.is_from_guest() {
                self.exclusions.remove(settings.show);
            }
            !self.exclusions.contains(settings.show)
        };
        let key = self.handshakes.keys.network.as_ref();
        if let Err(fault) = self.catalog.learn(now, self.members.me(), key, announcement, is_welcome) {
            self.warn_once(from, format!("ignored an app's settings from {}: {fault}", self.members.name(from)), out);
        }
        out.request_upkeep();
    }

    /// Logs a fault of `node`, unless one has been logged already.
    pub fn warn_once(&mut self, node: NodeId, text: String, out: &mut Outbox) {
        self.handshakes.warn_once(node, text, out);
    }

    pub fn gossip(&self, gossip: &Gossip, out: &mut Outbox) {
        out.push(Output::Gossip(gossip.seal(self.handshakes.keys.network.as_ref(), self.members.me())));
    }

    /// Drops the members that have gone silent. Their addresses stay as hints.
    pub fn expire_members(&mut self, now: Time, out: &mut Outbox) {
        for link in self.links.all() {
            self.members.heard_on_link(link.node, link.heard);
        }
        for (node, address) in self.members.expire(now, self.links.slack, out) {
            self.dialer.lost(now, address, node);
        }
    }

    /// Every node answers every mDNS query, so queries must thin out as nodes are added. A server that rests is
    /// found by the queries of whoever comes.
    pub fn pace_browsing(&mut self, out: &mut Outbox) {
        let thinning = self.members.all().len().div_ceil(8).next_power_of_two().min(16);
        let usual = Duration::from_secs(5) * thinning as u32;
        let interval = Some(if self.members.are_resting() { usual.max(REST_INTERVAL) } else { usual });
        if self.browse_interval != interval {
            self.browse_interval = interval;
            out.push(Output::Browse(interval));
        }
    }

    /// Advertises the `periods` that overload has stretched, and sheds work if the overload lasts.
    pub fn set_load(&mut self, now: Time, overloaded: bool, periods: Vec<(AppTag, u32)>, out: &mut Outbox) {
        self.members.own_mut().periods = periods;
        let is_alone = self.members.all().len() == 1;
        let has_stepped =
            if overloaded { self.capacity.on_overload(now, is_alone, out) } else { self.capacity.on_calm(now, out) };
        if has_stepped {
            self.update_offer();
        }
    }

    /// Chooses among `tasks`. A server that `is_cut_off` from every host offers no slot, so that no other leaves a task to it.
    pub fn select_tasks(&mut self, now: Time, tasks: Vec<Task>, is_cut_off: bool) {
        if self.capacity.is_cut_off != is_cut_off {
            self.capacity.is_cut_off = is_cut_off;
            self.update_offer();
        }
        self.selection.select(now, tasks, &mut self.members);
    }

    /// Gossips this server's beacon if it is due, with the apps that it is `serving` and the sources that it is `folding`.
    pub fn announce(&mut self, now: Time, serving: Vec<AppTag>, folding: Vec<(TaskId, u32)>, out: &mut Outbox) {
        let own = self.members.own_mut();
        let has_changed = own.serving != serving;
        own.serving = serving;
        own.folding = folding;
        // Whether this server hears a host decides a takeover, and gossip may have gone through that host.
        if has_changed {
            let me = self.members.me();
            let reserves = self.members.all().filter(|&(node, beacon)| node != me && !beacon.reserves.is_empty());
            let links = Vec::from_iter(reserves.filter_map(|(node, _)| self.links.to(now, node)));
            if !links.is_empty() {
                self.members.renew(now);
                out.send_all(links, &self.members.own_info());
            }
        }
        if self.announcer.is_due(now, &self.members) {
            let beacon = self.announcer.next_beacon(now, &mut self.members);
            self.gossip(&Gossip::Beacon(beacon.into()), out);
        }
    }

    /// Dials the servers that are `needed` and those that membership needs, pings, and returns the links to close.
    pub fn maintain_links(&mut self, now: Time, needed: impl Iterator<Item = NodeId>, out: &mut Outbox) -> Vec<LinkId> {
        let mut needed = BTreeSet::from_iter(needed);
        needed.extend(self.members.neighbours());
        needed.extend(self.dialer.pinned());
        needed.extend(self.catalog.rival_hosts(&self.members));
        // A link to the host of an unknown app brings its settings.
        let hosts_unknown_app = |beacon: &Beacon| beacon.hosting.iter().any(|&tag| !self.catalog.knows(tag));
        let hosts =
            Vec::from_iter(self.members.all().filter(|(_, beacon)| hosts_unknown_app(beacon)).map(|(node, _)| node));
        self.warn_of_hosts_out_of_reach(now, &hosts, out);
        needed.extend(hosts);
        for Attempt { host, relay, carrier } in self.relays.maintain(now, &needed, &self.links, &self.members) {
            let link = self.circuits.open(carrier, relay, host, out);
            self.on_opened(now, link, host, RELAYED, out);
        }
        needed.extend(self.relays.bridges(&self.members));
        self.dialer.dial_members(now, &needed, &self.links, &self.members, out);
        self.dialer.dial_hints(now, &self.links, &self.members, out);
        self.follow_islands(now);
        // Gossip needs the links between islands, and nobody knows which those are.
        if self.members.networks.has_islands {
            needed.extend(self.links.all().filter(|link| !link.is_relayed).map(|link| link.node));
        }
        let mut expired = Vec::new();
        if self.members.are_resting() {
            self.links.rest();
        } else {
            expired = self.links.maintain(now, &needed, out);
        }
        expired.extend(self.handshakes.overdue(now));
        expired
    }

    /// Tells the other servers that this one is stopping, and closes the links to them.
    pub fn leave(&mut self, now: Time, out: &mut Outbox) {
        self.members.own_mut().leaving = true;
        let beacon = self.announcer.next_beacon(now, &mut self.members);
        let links: BTreeSet<LinkId> = self.links.all().map(|link| link.id).collect();
        out.send_all(links.iter().copied(), &self.members.own_info());
        self.gossip(&Gossip::Beacon(beacon.into()), out);
        out.outputs.extend(links.into_iter().map(Output::Close));
    }

    /// Puts in this server's beacon whether it is idle.
    pub fn follow_idleness(&mut self, now: Time, is_hosting: bool) {
        if self.members.own().is_idle {
            self.links.excuse(now);
        }
        let has_show = is_hosting || self.catalog.len() > 0 || self.members.all().any(|(_, beacon)| beacon.is_host());
        let has_work = has_show || self.dialer.is_searching(&self.members);
        let company = Company { members: self.members.all().len(), links: self.links.all().count() };
        self.members.own_mut().is_idle = self.idleness.update(now, has_work, company);
    }

    /// When the next upkeep is needed, if this server is resting.
    pub fn rest_end(&self) -> Option<Time> {
        let is_resting = self.members.are_resting() && self.members.own().is_resting() && self.handshakes.len() == 0;
        is_resting.then(|| self.announcer.deadline())
    }

    pub fn tables(&self) -> [TableStatus; 6] {
        [
            TableStatus::new("members", self.members.all().len(), limits::MEMBERS),
            TableStatus::new("apps", self.catalog.len(), limits::APPS),
            TableStatus::new("hints", self.dialer.len(), limits::HINTS),
            TableStatus::new("strangers", self.handshakes.len(), limits::HANDSHAKES),
            TableStatus::new("server links", self.links.all().count(), 2 * limits::SERVER_LINKS * limits::MEMBERS),
            TableStatus::new("circuits", self.circuits.len(), limits::CIRCUITS),
        ]
    }

    /// A guarded show's settings come only from its host, so a server with no way there knows no app to complain of.
    fn warn_of_hosts_out_of_reach(&mut self, now: Time, hosts: &[NodeId], out: &mut Outbox) {
        let unreached = hosts.iter().filter(|&&host| self.links.responsive_to(now, host).is_none());
        self.unreached = unreached.map(|&host| (host, self.unreached.get(&host).copied().unwrap_or(now))).collect();
        for (&host, &since) in &self.unreached {
            if now - since >= CUT_OFF_DELAY + self.links.slack && self.members.heard(host) >= since + GOSSIP_DELAY {
                let warning = no_way_warning(&self.members.name(host), "a show");
                self.handshakes.warn_once(host, warning, out);
            }
        }
    }

    /// Puts this server's class and capacity in its proposal, and has it choose its tasks again.
    fn update_offer(&mut self) {
        let own = &mut self.members.own_mut().proposal;
        own.class = self.capacity.class();
        own.capacity = self.capacity.slots();
        self.members.changed = true;
    }

    /// Puts in this server's beacon what it has found out about islands, and notes what the others have.
    fn follow_islands(&mut self, now: Time) {
        let relay_to = |host| self.circuits.relay_of(self.links.responsive_to(now, host)?);
        let relay = self.catalog.current().find_map(|(_, settings, _)| relay_to(settings.host));
        let is_elsewhere = |beacon: &Beacon| !self.members.networks.shares_one_with(beacon);
        let is_apart = self.dialer.unreachable_members().filter_map(|node| self.members.beacon(node)).any(is_elsewhere);
        let own = self.members.own_mut();
        own.relay = relay;
        own.sees_islands = relay.is_some() || is_apart;
        let has_islands = self.members.all().any(|(_, beacon)| beacon.sees_islands);
        self.members.networks.has_islands = has_islands;
    }

    fn on_beacon(&mut self, now: Time, author: NodeId, beacon: Beacon, out: &mut Outbox) {
        if beacon.leaving {
            self.catalog.host_left(author, beacon.incarnation);
        }
        self.members.on_beacon(now, author, beacon, out);
    }

    /// Tells a server on a new link all that gossip will not repeat. Members come before settings, so
    /// that it never chooses tasks without knowing who holds them.
    fn add_link(&mut self, now: Time, link: LinkId, node: NodeId, opened: Time, out: &mut Outbox) {
        self.dialer.answered(now, link, Some(node));
        out.send(link, Message::Introduction(Box::new(self.handshakes.introduction(node))));
        let relay = self.circuits.relay_of(link);
        if let Some(relay) = relay {
            out.info(format!("reaching {} through {}", self.members.name(node), self.members.name(relay)));
        } else {
            self.members.renew(now);
            out.send(link, self.members.own_info());
            if self.members.beacon(node).is_none() {
                for member in self.members.snapshot(now) {
                    out.send(link, Message::Member(Box::new(member)));
                }
            }
        }
        for announcement in self.catalog.announcements(now, |settings| !settings.is_guarded) {
            out.send(link, Message::Settings(announcement));
        }
        self.links.add(now, link, node, opened, relay.is_some(), out);
        out.request_upkeep();
    }
}
