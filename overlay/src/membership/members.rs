//! The servers that are alive, each with its latest beacon. This one is among them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use sage_aggregation::{Time, plain_line, quoted};
use sage_qos::{Proposal, TaskId};

use super::networks::Networks;
use crate::identity::NodeId;
use crate::limits;
use crate::machine::Outbox;
use crate::show::DeskNotice;
use crate::timeouts::{SUSPICION_TIMEOUT, TOMBSTONE_TTL};
use crate::wire::{Beacon, MemberInfo, Message};

pub(crate) struct Members {
    me: NodeId,
    live: BTreeMap<NodeId, Member>,
    tombstones: BTreeMap<NodeId, Tombstone>,
    /// The last beacons of members that went silent, and that nothing has replaced.
    lost: Vec<(NodeId, Beacon)>,
    /// Whether a proposal has come, gone or changed since this was last taken.
    pub changed: bool,
    pub networks: Networks,
}

struct Tombstone {
    version: (u64, u64),
    offset: Option<i64>,
    when: Time,
}

struct Member {
    /// How far this clock is ahead of the member's, by its quickest beacon, in microseconds.
    offset: Option<i64>,
    beacon: Beacon,
    /// When this server last heard the member at first hand.
    heard: Time,
    expires: Time,
    /// The source links that the member will have, if any have been sent its way since its last beacon.
    expected: u32,
}

impl Beacon {
    /// The time to the next beacon, as its author promised. Nodes that know different numbers of members would disagree about it.
    pub fn interval(&self) -> Duration {
        crate::millis(self.interval_ms).clamp(interval_for(0), interval_for(limits::MEMBERS))
    }

    /// Whether the server hosts an app, or could take one over.
    pub fn is_host(&self) -> bool {
        !(self.hosting.is_empty() && self.reserves.is_empty())
    }

    fn version(&self) -> (u64, u64) {
        (self.incarnation, self.seq)
    }

    /// Whether both are from the same program on the same device. A plain server has a new id at each start.
    fn is_in_place_of(&self, other: &Self) -> bool {
        let ip = |beacon: &Self| beacon.listen.first().map(SocketAddr::ip);
        self.name == other.name && ip(self) == ip(other) && self.incarnation > other.incarnation
    }

    fn is_within_limits(&self) -> bool {
        let per_task = self.proposal.tasks.len().max(self.folding.len()).max(self.proposal.capacity as usize);
        self.listen.len().max(self.http.len()) <= limits::ADDRESSES
            && self.name.len() <= limits::NODE_NAME_BYTES
            && self.hosting.len() + self.reserves.len() <= limits::HOSTED
            && self.serving.len().max(self.periods.len()) <= limits::APPS
            && per_task <= limits::CAPACITY as usize
    }
}

impl Members {
    pub fn new(me: NodeId, beacon: Beacon) -> Self {
        let own = Member { offset: None, beacon, heard: Time::NEVER, expires: Time::NEVER, expected: 0 };
        let (tombstones, lost, networks) = Default::default();
        Self { me, live: BTreeMap::from([(me, own)]), tombstones, lost, changed: true, networks }
    }

    /// Takes in a beacon: from its author, or at `second_hand`, in which case it holds for so long.
    pub fn on_beacon(
        &mut self,
        now: Time,
        node: NodeId,
        beacon: Beacon,
        second_hand: Option<Duration>,
        out: &mut Outbox,
    ) {
        let known = self.live.get(&node);
        let last = known
            .map(|member| member.beacon.version())
            .or(self.tombstones.get(&node).map(|tombstone| tombstone.version));
        // A second-hand beacon only introduces. A member's own beacon beats it, whatever numbers it claimed.
        let overrules = second_hand.is_none() && known.is_some_and(|member| member.heard == Time::LONG_AGO);
        let is_news = (overrules || last < Some(beacon.version()))
            && (second_hand.is_none() || (known.is_none() && !beacon.leaving));
        let has_room = known.is_some() || self.live.len() < limits::MEMBERS;
        if node == self.me || !is_news || !has_room || !beacon.is_within_limits() {
            return;
        }
        if beacon.leaving {
            self.remove(now, node, "it has stopped", out);
            return self.add_tombstone(now, node, beacon.version(), None);
        }
        let offset = known
            .map_or_else(|| self.tombstones.get(&node).and_then(|tombstone| tombstone.offset), |member| member.offset);
        let offset = offset.filter(|_| last.is_some_and(|(incarnation, _)| incarnation == beacon.incarnation));
        let (offset, life) = match second_hand {
            // A second-hand beacon may have been held up too.
            Some(life) => (None, life.min(beacon.interval() * 2)),
            None => Self::offset_and_lifetime(now, &beacon, offset),
        };
        if known.is_none() && life.is_zero() {
            return;
        }
        if known.is_none() {
            self.lost.retain(|(lost, last)| *lost != node && !beacon.is_in_place_of(last));
            let place = beacon.listen.first().map(|address| format!(" at {address}")).unwrap_or_default();
            out.info(format!("found server {}{place} ({})", plain_line(&beacon.name), beacon.proposal.class));
        }
        let (ours, theirs) = (self.own().replication_limit, beacon.replication_limit);
        if ours != theirs && known.is_none_or(|member| member.beacon.replication_limit != theirs) {
            out.warn(format!(
                "server {} has --replication-limit {theirs}, and this one {ours}; use the same on all",
                plain_line(&beacon.name)
            ));
        }
        let choice = |proposal: &Proposal| (proposal.class, proposal.capacity, proposal.tasks.clone());
        self.changed |= known.is_none_or(|member| choice(&member.beacon.proposal) != choice(&beacon.proposal));
        let expires = known.map_or(now + life, |member| member.expires.max(now + life));
        let heard = if second_hand.is_some() { Time::LONG_AGO } else { now };
        self.live.insert(node, Member { offset, beacon, heard, expires, expected: 0 });
    }

    /// The offset of a member's clock after this beacon, and how long the beacon shows it to be alive. A beacon that
    /// was held up on its way is worth that much less: its author may have died since.
    fn offset_and_lifetime(now: Time, beacon: &Beacon, offset: Option<i64>) -> (Option<i64>, Duration) {
        /// Lets the offset follow drifting clocks, and a network that has become slower for good.
        const CREEP_MICROS: i64 = 20_000;
        let apparent = now.micros().saturating_sub(beacon.sent.micros());
        let Some(offset) = offset.map(|offset| offset.saturating_add(CREEP_MICROS).min(apparent)) else {
            return (Some(apparent), beacon.interval() * 2);
        };
        (Some(offset), (beacon.interval() * 7 / 2).saturating_sub(Duration::from_micros(apparent.abs_diff(offset))))
    }

    /// Makes this server's beacon a new one.
    pub fn renew(&mut self, now: Time) {
        let interval_ms = interval_for(self.live.len()).as_millis() as u32;
        let own = self.own_mut();
        (own.seq, own.sent, own.interval_ms) = (own.seq + 1, now, interval_ms);
    }

    /// A message on a direct link shows life too, though not how long it was held up.
    pub fn heard_on_link(&mut self, node: NodeId, heard: Time) {
        if let Some(member) = self.live.get_mut(&node).filter(|member| heard > member.heard) {
            (member.heard, member.expires) = (heard, member.expires.max(heard + member.beacon.interval() * 2));
        }
    }

    /// Shortens the wait for a member's next beacon, which in a large network is long.
    pub fn suspect(&mut self, now: Time, node: NodeId) {
        if let Some(member) = self.live.get_mut(&node).filter(|_| node != self.me) {
            member.expires = member.expires.min(now + SUSPICION_TIMEOUT);
        }
    }

    /// Drops the silent members, and returns where they were.
    pub fn expire(&mut self, now: Time, out: &mut Outbox) -> Vec<(NodeId, Vec<SocketAddr>)> {
        self.tombstones.retain(|_, tombstone| now - tombstone.when < TOMBSTONE_TTL);
        let silent: Vec<NodeId> =
            self.live.iter().filter(|(_, member)| member.expires <= now).map(|(&node, _)| node).collect();
        let mut addresses = Vec::new();
        for node in silent {
            let was_heard = self.heard(node) > Time::LONG_AGO;
            let Some(beacon) = self.remove(now, node, "it has gone silent", out) else { continue };
            addresses.push((node, beacon.listen.clone()));
            let is_replaced =
                |member: &Member| member.beacon.is_in_place_of(&beacon) && member.beacon.listen == beacon.listen;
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
            let text = format!("Device {name}{place} has stopped answering. Its people move to the other devices.");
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

    /// Whether a node has been heard in a later incarnation than this one.
    pub fn has_restarted(&self, node: NodeId, incarnation: u64) -> bool {
        let last =
            self.beacon(node).map(Beacon::version).or(self.tombstones.get(&node).map(|tombstone| tombstone.version));
        last.is_some_and(|(last, _)| last > incarnation)
    }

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

    /// Each member, with its source links and those that are on their way to it. Without these, a crowd that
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

    pub fn own_info(&self) -> Message {
        Message::Member(Box::new(MemberInfo { node: self.me, life_ms: 0, beacon: self.own().clone() }))
    }

    /// What a newcomer needs to know of the others.
    pub fn snapshot(&self, now: Time) -> impl Iterator<Item = Message> {
        let others = self.live.iter().filter(|&(&node, _)| node != self.me);
        others.map(move |(&node, member)| {
            Message::Member(Box::new(MemberInfo {
                node,
                life_ms: member.expires.millis_since(now),
                beacon: member.beacon.clone(),
            }))
        })
    }

    fn remove(&mut self, now: Time, node: NodeId, why: &str, out: &mut Outbox) -> Option<Beacon> {
        let member = self.live.remove(&node)?;
        out.info(format!("lost server {}: {why}", plain_line(&member.beacon.name)));
        if member.heard > Time::LONG_AGO {
            self.add_tombstone(now, node, member.beacon.version(), member.offset);
        }
        self.changed = true;
        Some(member.beacon)
    }

    fn add_tombstone(&mut self, now: Time, node: NodeId, version: (u64, u64), offset: Option<i64>) {
        if self.tombstones.len() < limits::MEMBERS {
            self.tombstones.insert(node, Tombstone { version, offset, when: now });
        }
    }
}

/// The time between beacons. Each reaches every server, so their airtime grows with the square of the membership, and
/// from 1 to 5 s so does this. Beyond that a server hears about 20 beacons a second.
fn interval_for(members: usize) -> Duration {
    let members = members as u32;
    let by_airtime = Duration::from_millis(10) * members * members;
    by_airtime.clamp(Duration::from_secs(1), Duration::from_secs(5)).max(Duration::from_millis(50) * members)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn up_to_31_servers_hear_under_200_beacons_a_second_in_all() {
        for members in 1..=31 {
            let heard = (members * (members - 1)) as f64 / interval_for(members).as_secs_f64();
            assert!(heard < 200.0, "{members} servers hear {heard}");
        }
    }
}
