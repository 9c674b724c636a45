//! The servers that are alive, each with its latest beacon. This one is among them.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ipnet::IpNet;
use sage_aggregation::{Time, plain_line, quoted};
use sage_qos::TaskId;

use crate::identity::NodeId;
use crate::limits;
use crate::machine::Outbox;
use crate::show::DeskNotice;
use crate::timeouts::{REST_INTERVAL, SPARING, SUSPICION_TIMEOUT, TOMBSTONE_TTL};
use crate::wire::{Beacon, MemberInfo, Message, Version};

pub(crate) struct Members {
    /// Whether this server's beacons are rarer, for a full channel.
    pub is_sparing: bool,
    me: NodeId,
    live: BTreeMap<NodeId, Member>,
    tombstones: BTreeMap<NodeId, Tombstone>,
    /// The last beacons of members that went silent, and that nothing has replaced.
    lost: Vec<(NodeId, Beacon)>,
    /// Whether a proposal has come, gone or changed since this server last chose its tasks.
    pub changed: bool,
    pub networks: Networks,
}

/// What is remembered of a member that has gone.
struct Tombstone {
    last: Heartbeat,
    buried: Time,
}

/// What a member's next beacon is judged against.
#[derive(Clone, Copy)]
struct Heartbeat {
    version: Version,
    /// How far this clock is ahead of the member's, by its quickest beacon, in microseconds.
    offset: Option<i64>,
}

struct Member {
    beacon: Beacon,
    /// As in a [`Heartbeat`].
    offset: Option<i64>,
    /// When this server last heard the member at first hand.
    heard: Time,
    expires: Time,
    /// The source links that the member will have, if any have been sent its way since its last beacon.
    expected: u32,
}

impl Members {
    pub fn new(me: NodeId, beacon: Beacon) -> Self {
        let own = Member { offset: None, beacon, heard: Time::NEVER, expires: Time::NEVER, expected: 0 };
        let live = BTreeMap::from([(me, own)]);
        Self {
            is_sparing: false,
            me,
            live,
            tombstones: BTreeMap::new(),
            lost: Vec::new(),
            changed: true,
            networks: Networks::default(),
        }
    }

    /// Takes in a beacon from its author.
    pub fn on_beacon(&mut self, now: Time, node: NodeId, beacon: Beacon, out: &mut Outbox) {
        let last = self.last_heartbeat(node);
        // A member's own beacon beats one at second hand, whatever numbers that claimed.
        let is_hearsay = self.live.get(&node).is_some_and(|member| member.heard == Time::LONG_AGO);
        let is_news = is_hearsay || last.is_none_or(|last| last.version < beacon.version());
        if !is_news || !self.admits(node, &beacon) {
            return;
        }
        if beacon.leaving {
            self.remove(now, node, "it has stopped", out);
            return self.add_tombstone(now, node, Heartbeat { version: beacon.version(), offset: None });
        }
        let offset = last.filter(|last| last.version.incarnation == beacon.incarnation).and_then(|last| last.offset);
        let (offset, life) = offset_and_lifetime(now, &beacon, offset);
        let member = Member { beacon, offset: Some(offset), heard: now, expires: now + life, expected: 0 };
        self.insert(now, node, member, out);
    }

    /// Takes in a beacon at second hand, which holds for `life` at most. It can only introduce a member.
    pub fn introduce(&mut self, now: Time, node: NodeId, beacon: Beacon, life: Duration, out: &mut Outbox) {
        let is_news = self.last_heartbeat(node).is_none_or(|last| last.version < beacon.version());
        if is_news && !self.live.contains_key(&node) && !beacon.leaving && self.admits(node, &beacon) {
            // The beacon may have been held up on its way to the sender.
            let expires = now + life.min(beacon.interval() * 2);
            self.insert(now, node, Member { beacon, offset: None, heard: Time::LONG_AGO, expires, expected: 0 }, out);
        }
    }

    /// Makes this server's beacon a new one.
    pub fn renew(&mut self, now: Time) {
        let usual = Beacon::interval_for(self.live.len());
        let interval = if self.are_resting() {
            usual.max(REST_INTERVAL)
        } else if self.is_sparing {
            usual.max(SPARING * Beacon::interval_for(0))
        } else {
            usual
        };
        let own = self.own_mut();
        own.seq += 1;
        own.sent = now;
        own.interval_ms = interval.as_millis() as u32;
    }

    /// Whether every member is idle, this server too.
    pub fn are_resting(&self) -> bool {
        self.all().all(|(_, beacon)| beacon.is_idle)
    }

    /// A message on a direct link shows life too, though not how long it was held up.
    pub fn heard_on_link(&mut self, node: NodeId, heard: Time) {
        if let Some(member) = self.live.get_mut(&node).filter(|member| heard > member.heard) {
            member.heard = heard;
            member.expires = member.expires.max(heard + member.beacon.interval() * 2);
        }
    }

    /// Shortens the wait for a member's next beacon, which in a large network is long.
    pub fn suspect(&mut self, now: Time, node: NodeId) {
        if let Some(member) = self.live.get_mut(&node).filter(|_| node != self.me) {
            member.expires = member.expires.min(now + SUSPICION_TIMEOUT);
        }
    }

    /// Drops the members that are overdue by `slack`, and returns where they were.
    pub fn expire(&mut self, now: Time, slack: Duration, out: &mut Outbox) -> Vec<(NodeId, SocketAddr)> {
        self.tombstones.retain(|_, tombstone| now - tombstone.buried < TOMBSTONE_TTL);
        // A member may have died in its rest. Those that live are woken by this server's beacon, and answer it.
        if !self.own().is_idle {
            let resting = self.all().filter(|(_, beacon)| beacon.is_resting()).map(|(node, _)| node);
            Vec::from_iter(resting).into_iter().for_each(|node| self.suspect(now, node));
        }
        let silent = self.live.iter().filter(|(_, member)| now >= member.expires + slack);
        let silent = Vec::from_iter(silent.map(|(&node, _)| node));
        let mut addresses = Vec::new();
        for node in silent {
            let was_heard = self.heard(node) > Time::LONG_AGO;
            let Some(beacon) = self.remove(now, node, "it has gone silent", out) else { continue };
            addresses.extend(beacon.listen.iter().map(|&address| (node, address)));
            let is_replaced = |new: &Member| new.beacon.is_in_place_of(&beacon) && new.beacon.listen == beacon.listen;
            if was_heard && !self.live.values().any(is_replaced) {
                self.lost.truncate(limits::LOST_SERVERS - 1);
                self.lost.insert(0, (node, beacon));
            }
        }
        addresses
    }

    /// A notice for each member that went silent, until it is back or the notice is dismissed.
    pub fn lost(&self) -> impl Iterator<Item = DeskNotice> {
        self.lost.iter().map(|(node, beacon)| {
            let place = beacon.http.first().map(|address| format!(" at {address}")).unwrap_or_default();
            let name = quoted(&beacon.name);
            let text = format!("Node {name}{place} has stopped answering. Its people move to the other nodes.");
            DeskNotice::warning(node.to_string(), text)
        })
    }

    /// Forgets the lost member that the notice with this id is about, and says whether there was one.
    pub fn dismiss(&mut self, id: &str) -> bool {
        self.lost.extract_if(.., |(node, _)| node.to_string() == id).count() > 0
    }

    pub fn beacon(&self, node: NodeId) -> Option<&Beacon> {
        self.live.get(&node).map(|member| &member.beacon)
    }

    /// What people call a node; or the end of its id, if it is no member.
    pub fn name(&self, node: NodeId) -> String {
        self.beacon(node).map_or_else(|| node.short(), |beacon| plain_line(&beacon.name))
    }

    /// Gives a node's name, with its address if another member has that name too. The names are counted once.
    pub fn labeller(&self) -> impl Fn(NodeId) -> String {
        let mut namesakes = BTreeMap::<&str, usize>::new();
        self.all().for_each(|(_, beacon)| *namesakes.entry(&beacon.name).or_default() += 1);
        move |node| {
            let has_namesake = |beacon: &&Beacon| namesakes.get(beacon.name.as_str()).is_some_and(|&count| count > 1);
            match self.beacon(node).filter(has_namesake).and_then(|beacon| beacon.http.first()) {
                Some(address) => format!("{} at {address}", self.name(node)),
                None => self.name(node),
            }
        }
    }

    /// Whether a node has been heard in a later incarnation than `incarnation`.
    pub fn has_restarted(&self, node: NodeId, incarnation: u64) -> bool {
        self.last_heartbeat(node).is_some_and(|last| last.version.incarnation > incarnation)
    }

    /// When a member was last heard at first hand.
    pub fn heard(&self, node: NodeId) -> Time {
        self.live.get(&node).map_or(Time::LONG_AGO, |member| member.heard)
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = (NodeId, &Beacon)> {
        self.live.iter().map(|(&node, member)| (node, &member.beacon))
    }

    pub fn holders(&self, task: TaskId) -> impl Iterator<Item = NodeId> {
        self.all().filter(move |(_, beacon)| beacon.proposal.tasks.contains(&task)).map(|(node, _)| node)
    }

    pub fn me(&self) -> NodeId {
        self.me
    }

    pub fn own(&self) -> &Beacon {
        &self.live[&self.me].beacon
    }

    pub fn own_mut(&mut self) -> &mut Beacon {
        &mut self.live.get_mut(&self.me).expect("this server never expires").beacon
    }

    /// Each member, with its source links and those that are on their way to it. If only links counted, a crowd that
    /// joins between two beacons would all be sent to the same server.
    pub fn occupancies(&self) -> impl Iterator<Item = (NodeId, &Beacon, u32)> {
        self.live.iter().map(|(&node, member)| (node, &member.beacon, member.expected.max(member.beacon.clients)))
    }

    /// A source has been sent to `node`. Every other server has the same figures, and may have done the same.
    pub fn refer(&mut self, node: NodeId) {
        let senders = (self.live.len() as u32 - 1).max(1);
        if let Some(member) = self.live.get_mut(&node) {
            member.expected = member.expected.max(member.beacon.clients).saturating_add(senders);
        }
    }

    /// This server's own beacon has gone out.
    pub fn forget_own_referrals(&mut self) {
        self.live.entry(self.me).and_modify(|own| own.expected = 0);
    }

    /// The members 1, 3, 9, … places on in the order of ids. Links to them keep gossip connected,
    /// in a few hops, with a few links each.
    pub fn neighbours(&self) -> Vec<NodeId> {
        let onwards = self.live.range(self.me..).chain(self.live.range(..self.me));
        let is_power_of_three = |place: usize| place > 0 && 3_usize.pow(place.ilog(3)) == place;
        onwards.enumerate().filter(|&(place, _)| is_power_of_three(place)).map(|(_, (&node, _))| node).collect()
    }

    /// This server's beacon, for a link.
    pub fn own_info(&self) -> Message {
        Message::Member(Box::new(MemberInfo { node: self.me, life_ms: 0, beacon: self.own().clone() }))
    }

    /// What a newcomer needs to know of the others.
    pub fn snapshot(&self, now: Time) -> impl Iterator<Item = MemberInfo> {
        self.live.iter().filter(|&(&node, _)| node != self.me).map(move |(&node, member)| MemberInfo {
            node,
            life_ms: member.expires.millis_since(now),
            beacon: member.beacon.clone(),
        })
    }

    fn last_heartbeat(&self, node: NodeId) -> Option<Heartbeat> {
        match self.live.get(&node) {
            Some(member) => Some(Heartbeat { version: member.beacon.version(), offset: member.offset }),
            None => self.tombstones.get(&node).map(|tombstone| tombstone.last),
        }
    }

    fn admits(&self, node: NodeId, beacon: &Beacon) -> bool {
        let has_room = self.live.contains_key(&node) || self.live.len() < limits::MEMBERS;
        node != self.me && has_room && beacon.is_within_limits()
    }

    /// Adds or renews a member, and tells the user what is new about it.
    fn insert(&mut self, now: Time, node: NodeId, mut member: Member, out: &mut Outbox) {
        let beacon = &member.beacon;
        let known = self.live.get(&node);
        if let Some(known) = known {
            if !known.beacon.is_resting() {
                member.expires = member.expires.max(known.expires);
            }
        } else if member.expires <= now {
            return;
        } else {
            self.lost.retain(|(lost, last)| *lost != node && !beacon.is_in_place_of(last));
            let place = beacon.listen.first().map(|address| format!(" at {address}")).unwrap_or_default();
            out.info(format!("found node {}{place} ({})", plain_line(&beacon.name), beacon.proposal.class));
        }
        let ours = self.own().replication_limit;
        let theirs = beacon.replication_limit;
        if ours != theirs && known.is_none_or(|known| known.beacon.replication_limit != theirs) {
            let name = plain_line(&beacon.name);
            out.warn(format!("node {name} has --replication-limit {theirs}, and this one {ours}; use the same on all"));
        }
        self.changed |= known.is_none_or(|known| !known.beacon.has_choice_of(beacon));
        self.live.insert(node, member);
    }

    fn remove(&mut self, now: Time, node: NodeId, why: &str, out: &mut Outbox) -> Option<Beacon> {
        let member = self.live.remove(&node)?;
        out.info(format!("lost node {}: {why}", plain_line(&member.beacon.name)));
        if member.heard > Time::LONG_AGO {
            self.add_tombstone(now, node, Heartbeat { version: member.beacon.version(), offset: member.offset });
        }
        self.changed = true;
        Some(member.beacon)
    }

    fn add_tombstone(&mut self, now: Time, node: NodeId, last: Heartbeat) {
        if self.tombstones.len() < limits::MEMBERS {
            self.tombstones.insert(node, Tombstone { last, buried: now });
        }
    }
}

/// The offset of a member's clock after this beacon, and how long the beacon shows it to be alive. A beacon that
/// was held up on its way is worth that much less: its author may have died since.
fn offset_and_lifetime(now: Time, beacon: &Beacon, offset: Option<i64>) -> (i64, Duration) {
    /// Lets the offset follow drifting clocks, and a network that has become slower for good.
    const CREEP_MICROS: i64 = 20_000;
    let apparent = now.micros().saturating_sub(beacon.sent.micros());
    let Some(offset) = offset else { return (apparent, beacon.interval() * 2) };
    let offset = offset.saturating_add(CREEP_MICROS).min(apparent);
    let held_up = Duration::from_micros(apparent.abs_diff(offset));
    (offset, (beacon.interval() * 7 / 2).saturating_sub(held_up))
}

/// The IP networks that this server is on, and what they say about who can reach whom.
#[derive(Default)]
pub(crate) struct Networks {
    pub own: Vec<IpNet>,
    /// Whether any member has found that not all can reach each other.
    pub has_islands: bool,
}

impl Networks {
    pub fn shares_one_with(&self, server: &Beacon) -> bool {
        self.own.iter().any(|network| is_on(network, server))
    }

    /// Whether a client at `ip` can be expected to reach `server`. A router is assumed, but not between this server's own
    /// networks, nor once a server has found none.
    pub fn connects(&self, ip: IpAddr, server: &Beacon) -> bool {
        let Some(network) = self.own.iter().find(|network| network.contains(&ip.to_canonical())) else { return true };
        is_on(network, server) || !(self.has_islands || self.shares_one_with(server))
    }
}

fn is_on(network: &IpNet, server: &Beacon) -> bool {
    server.listen.iter().chain(&server.http).any(|address| network.contains(&address.ip()))
}
