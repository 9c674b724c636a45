//! Which servers a source is attached to: the least occupied that it can reach, and two if it can.

use std::time::Duration;

use litemap::LiteMap;
use rand::SeedableRng;
use sage_aggregation::Time;

use super::VisitorConfig;
use super::contacts::{Contact, Contacts, QUIET, STAGGER};
use super::rebalance::Rebalance;
use crate::outbox::Outbox;
use crate::wire::Message;
use crate::{Join, LinkId, NodeId, Offer, Request, Rng, ServerOffer, limits};

/// How long a server that failed or was full is left alone: by a source that has none, and by one
/// that only wants a spare.
const AVOID: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];
/// Between attempts while a parent says that the host is gone. It is probably gone for all of them.
const HOSTLESS_STAGGER: Duration = Duration::from_secs(2);

pub(super) struct Parents {
    pub contacts: Contacts,
    pub join: Join,
    /// How many parents the source should have.
    pub wanted: usize,
    bonds: LiteMap<LinkId, Bond>,
    /// The servers last offered, best first.
    ranked: Vec<ServerOffer>,
    /// When each server last failed or refused.
    failed: LiteMap<NodeId, Time>,
    last_attempt: Time,
    rebalance: Rebalance,
}

struct Bond {
    since: Time,
    state: State,
    /// Whether the server was told that it may take this link away.
    spare: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Joining,
    /// The server does not hear the host.
    Hostless,
    /// The source stays until it has a less crowded one.
    Crowded,
    Good,
}

impl Parents {
    pub fn new(now: Time, config: VisitorConfig, join: Join) -> Self {
        Self {
            rebalance: Rebalance::new(now, Rng::seed_from_u64(config.seed)),
            contacts: Contacts::new(config),
            join,
            wanted: 1,
            bonds: LiteMap::new(),
            ranked: Vec::new(),
            failed: LiteMap::new(),
            last_attempt: Time::LONG_AGO,
        }
    }

    /// The links that have joined, best first.
    pub fn joined(&self, now: Time) -> Vec<LinkId> {
        let mut links: Vec<LinkId> =
            self.bonds.iter().filter(|(_, bond)| bond.state != State::Joining).map(|(&link, _)| link).collect();
        links.sort_by_key(|&link| {
            (!self.is_good(now, link), !self.is_working(now, link), self.is_quiet(now, link), self.bonds[&link].since)
        });
        links
    }

    /// Whether the link leads to a server that answers and hears the host.
    pub fn is_working(&self, now: Time, link: LinkId) -> bool {
        self.bonds.get(&link).is_some_and(|bond| matches!(bond.state, State::Good | State::Crowded))
            && !self.is_quiet(now, link)
    }

    pub fn greeted(&mut self, now: Time, link: LinkId, out: &mut Outbox) {
        match self.bonds.contains_key(&link) {
            true => self.send_join(now, link, out),
            false => self.contacts.look(now, link, true, out),
        }
    }

    /// The server on `link` has accepted the source. Says whether that is news.
    pub fn accepted(&mut self, now: Time, link: LinkId, live: bool, others: usize) -> bool {
        let good = self.good(now);
        let Some(bond) = self.bonds.get_mut(&link) else { return false };
        let news = bond.state == State::Joining;
        if news {
            // An answer that was held up must not oust a parent that has been working meanwhile.
            bond.since = now;
        }
        if !live {
            bond.state = State::Hostless;
        } else if bond.state != State::Crowded {
            bond.state = State::Good;
        }
        if !news && good < self.wanted && others > 0 {
            self.rebalance.look_soon(now);
        }
        news
    }

    /// The server on `link` will not have the source, or has gone.
    pub fn dropped(&mut self, now: Time, link: LinkId, node: Option<NodeId>) {
        // A dial that at last times out says how things were when it began.
        let when = |bond: Bond| if bond.state == State::Joining { now.min(bond.since + QUIET) } else { now };
        if let Some((node, at)) = node.zip(self.bonds.remove(&link).map(when)) {
            self.failed.entry(node).and_modify(|last| *last = at.max(*last)).or_insert(at);
        }
    }

    pub fn offered(&mut self, now: Time, link: LinkId, offer: Offer) -> Result<(), String> {
        if !self.contacts.consider(&offer)? {
            return Ok(());
        }
        self.join.app = offer.app.unwrap_or_default();
        self.ranked = offer.servers.into_iter().take(limits::OFFERS + 1).collect();
        if self.is_good(now, link) && self.good(now) >= self.wanted {
            let free: Vec<NodeId> =
                self.ranked.iter().map(|server| server.id).filter(|&node| self.is_free(now, node)).collect();
            if self.rebalance.should_move(now, link, &self.ranked, |node| free.contains(&node)) {
                self.bonds.entry(link).and_modify(|bond| bond.state = State::Crowded);
            }
        }
        Ok(())
    }

    /// Whether it has the parents that it wants, and no other link. Then only silence and its next look concern it.
    pub fn is_content(&self, now: Time) -> bool {
        self.good(now) == self.wanted && self.contacts.links.len() == self.wanted
    }

    /// The deadline of a source that is content. Each heartbeat puts it off.
    pub fn rest_until(&self) -> Time {
        self.contacts.links.values().map(|contact| contact.heard + QUIET).fold(self.rebalance.next_look, Time::min)
    }

    /// A source that has all the parents that it can get need not be woken often.
    pub fn deadline(&self, now: Time) -> Time {
        let unsettled =
            self.good(now) == 0 || self.contacts.links.len() > self.good(now) || self.candidate(now).is_some();
        let silence =
            self.contacts.links.values().map(|contact| contact.heard + QUIET).filter(|&quiet| quiet > now).min();
        let regular = now + if unsettled { STAGGER / 4 } else { Duration::from_secs(1) };
        silence.map_or(regular, |quiet| quiet.min(regular))
    }

    /// Works towards the wanted number of good parents.
    pub fn tend(&mut self, now: Time, out: &mut Outbox) {
        self.failed.retain(|_, at| now - *at < AVOID[1]);
        let mut joined = Vec::new();
        for link in self.joined(now) {
            match joined.len() < self.wanted && joined.iter().all(|&better| self.node(better) != self.node(link)) {
                true => joined.push(link),
                false => self.close(now, link, out),
            }
        }
        if let Some(&best) = joined.first().filter(|&&best| self.bonds[&best].spare && self.is_working(now, best)) {
            self.send_join(now, best, out);
        }

        let good = self.good(now);
        let hostless =
            self.bonds.iter().find(|&(&link, bond)| bond.state == State::Hostless && !self.is_quiet(now, link));
        let hostless = hostless.map(|(&link, _)| link);
        let patience = if hostless.is_some() { HOSTLESS_STAGGER } else { STAGGER };
        let under_way = |bond: &&Bond| bond.state == State::Joining && now - bond.since < STAGGER;
        let may_try = good + self.bonds.values().filter(under_way).count() < self.wanted
            && (patience == STAGGER || now - self.last_attempt >= patience);
        match self.candidate(now).cloned() {
            Some(server) if may_try => self.attempt(now, &server, out),
            Some(_) => {}
            None => {
                // Nothing better is to be had.
                self.bonds
                    .iter_mut()
                    .filter(|(_, bond)| bond.state == State::Crowded && now - self.last_attempt >= AVOID[0])
                    .for_each(|(_, bond)| bond.state = State::Good);
            }
        }

        let working: Vec<LinkId> = joined.into_iter().filter(|&link| self.is_working(now, link)).collect();
        if working.is_empty() {
            // A parent that has lost the host says so itself when the host is back.
            let lost = self.bonds.keys().any(|&link| self.is_quiet(now, link));
            if (lost || self.bonds.values().filter(under_way).count() == 0) && patience == STAGGER {
                self.contacts.seek(now, |link| !self.bonds.contains_key(&link), out);
            }
            // It may also know of a server that has not lost it.
            if let Some(link) =
                hostless.filter(|&link| self.contact(link).is_some_and(|contact| now - contact.looked >= patience))
            {
                self.contacts.look(now, link, false, out);
            }
            return;
        }
        self.contacts.settle(out);
        if self.candidate(now).is_none() {
            let needless = |link: &LinkId| {
                self.bonds.get(link).is_none_or(|bond| bond.state == State::Joining && good >= self.wanted)
            };
            for link in self.contacts.links.keys().copied().filter(needless).collect::<Vec<_>>() {
                self.close(now, link, out);
            }
        }
        if now >= self.rebalance.next_look {
            // A second look may end in a move.
            let placing = self.rebalance.considering.is_some();
            self.contacts.look(now, self.rebalance.look(now, &working), placing, out);
        }
    }

    pub fn contact(&self, link: LinkId) -> Option<&Contact> {
        self.contacts.links.get(&link)
    }

    /// The best server to try, if the source wants one more.
    fn candidate(&self, now: Time) -> Option<&ServerOffer> {
        let good = self.good(now);
        if good >= self.wanted {
            return None;
        }
        // A full server may have a spare link to give up, but only for somebody's first.
        let usable = |server: &&ServerOffer| {
            self.is_free(now, server.id) && (!server.full || good == 0) && (server.here || !server.listen.is_empty())
        };
        // One that has fallen silent is tried after all the others.
        let is_bonded = |server: &&ServerOffer| self.bonds.keys().any(|&link| self.node(link) == Some(server.id));
        self.ranked.iter().filter(usable).min_by_key(is_bonded)
    }

    fn attempt(&mut self, now: Time, server: &ServerOffer, out: &mut Outbox) {
        self.last_attempt = now;
        let open = self
            .contacts
            .links
            .iter()
            .find(|(_, contact)| contact.greeted && contact.node == Some(server.id) && now - contact.heard < QUIET)
            .map(|(&link, _)| link);
        match open.or_else(|| self.contacts.dial(now, server, out)) {
            Some(link) => drop(self.bonds.insert(link, Bond { since: now, state: State::Joining, spare: false })),
            None => drop(self.failed.insert(server.id, now)),
        }
        if let Some(link) = open {
            self.send_join(now, link, out);
        }
    }

    fn send_join(&mut self, now: Time, link: LinkId, out: &mut Outbox) {
        let spare = self.bonds.iter().any(|(&other, bond)| other != link && !bond.spare && self.is_good(now, other));
        let Some(bond) = self.bonds.get_mut(&link) else { return };
        // A link that has joined only ever goes from spare to needed.
        bond.spare = spare && bond.state == State::Joining;
        let join = Join { spare: bond.spare, ..self.join.clone() };
        self.contacts.send(now, link, Message::Request(Request::Join(Box::new(join))), out);
    }

    fn close(&mut self, now: Time, link: LinkId, out: &mut Outbox) {
        let node = self.contacts.close(link, out).and_then(|contact| contact.node);
        self.dropped(now, link, node);
    }

    fn is_free(&self, now: Time, node: NodeId) -> bool {
        let avoid = AVOID[usize::from(self.bonds.keys().any(|&link| self.is_working(now, link)))];
        // A server whose link has gone quiet may have a new address.
        let needy = !self.bonds.keys().any(|&link| self.is_working(now, link));
        let is_lost =
            |link| self.is_quiet(now, link) && !self.contact(link).is_some_and(|contact| contact.is_queueing());
        let bonded = self.bonds.keys().any(|&link| self.node(link) == Some(node) && !(needy && is_lost(link)));
        !bonded && self.failed.get(&node).is_none_or(|&at| now - at >= avoid)
    }

    fn node(&self, link: LinkId) -> Option<NodeId> {
        self.contact(link)?.node
    }

    fn good(&self, now: Time) -> usize {
        self.bonds.keys().filter(|&&link| self.is_good(now, link)).count()
    }

    fn is_good(&self, now: Time, link: LinkId) -> bool {
        self.is_working(now, link) && self.bonds[&link].state == State::Good
    }

    fn is_quiet(&self, now: Time, link: LinkId) -> bool {
        self.contact(link).is_none_or(|contact| now - contact.heard >= QUIET)
    }
}
