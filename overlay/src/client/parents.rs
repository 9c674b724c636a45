//! Which servers a source is attached to: the least occupied that it can reach, and two if it can.

use std::time::Duration;

use litemap::LiteMap;
use rand::SeedableRng;
use sage_aggregation::Time;

use super::ClientConfig;
use super::connections::{Connection, Connections, SILENCE_TIMEOUT, STAGGER};
use super::rebalance::Rebalance;
use crate::identity::{LinkId, NodeId};
use crate::machine::Outbox;
use crate::sessions::SPARE_QUIET;
use crate::source_protocol::{Join, Joined, Offer, Request, ServerOffer};
use crate::{Rng, limits, millis};

/// How long a server that failed or was full is left alone: by a source that has no parent, and by a source
/// that only wants a spare.
const AVOID: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];
/// The time between attempts while a parent says that the host is gone. The host is probably gone for all servers.
const HOSTLESS_STAGGER: Duration = Duration::from_secs(2);
/// The longest silence that a server's terms can ask a source to bear.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub(super) struct Parents {
    pub connections: Connections,
    pub join: Join,
    /// How many parents the source should have.
    pub wanted: usize,
    attachments: LiteMap<LinkId, Attachment>,
    /// The servers last offered, best first.
    ranked: Vec<ServerOffer>,
    /// When each server last failed or refused.
    failed: LiteMap<NodeId, Time>,
    last_attempt: Time,
    rebalance: Rebalance,
}

struct Attachment {
    since: Time,
    state: State,
    /// Whether the server was told that it may take this link away.
    spare: bool,
    /// The `silence_ms` of the server's terms.
    silence: Duration,
}

impl Attachment {
    fn link_silence(&self) -> Duration {
        self.silence * if self.spare { SPARE_QUIET } else { 1 }
    }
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
    pub fn new(now: Time, config: ClientConfig, join: Join) -> Self {
        Self {
            rebalance: Rebalance::new(now, Rng::seed_from_u64(config.seed)),
            connections: Connections::new(config),
            join,
            wanted: 1,
            attachments: LiteMap::new(),
            ranked: Vec::new(),
            failed: LiteMap::new(),
            last_attempt: Time::LONG_AGO,
        }
    }

    /// The links that have joined, best first.
    pub fn joined(&self, now: Time) -> Vec<LinkId> {
        let mut links: Vec<LinkId> = self
            .attachments
            .iter()
            .filter(|(_, attachment)| attachment.state != State::Joining)
            .map(|(&link, _)| link)
            .collect();
        links.sort_by_key(|&link| {
            (
                !self.is_good(now, link),
                !self.is_working(now, link),
                self.is_quiet(now, link),
                self.attachments[&link].spare,
                self.attachments[&link].since,
            )
        });
        links
    }

    pub fn has_joined(&self, link: LinkId) -> bool {
        self.attachments.get(&link).is_some_and(|attachment| attachment.state != State::Joining)
    }

    pub fn is_spare(&self, link: LinkId) -> bool {
        self.attachments.get(&link).is_some_and(|attachment| attachment.spare)
    }

    /// Whether the link leads to a server that answers and hears the host.
    pub fn is_working(&self, now: Time, link: LinkId) -> bool {
        self.attachments.get(&link).is_some_and(|attachment| matches!(attachment.state, State::Good | State::Crowded))
            && !self.is_quiet(now, link)
    }

    pub fn on_established(&mut self, now: Time, link: LinkId, out: &mut Outbox) {
        match self.attachments.contains_key(&link) {
            true => self.send_join(now, link, out),
            false => self.connections.look(now, link, true, out),
        }
    }

    /// The server on `link` has accepted the source. Says whether that is news.
    pub fn on_joined(&mut self, now: Time, link: LinkId, terms: &Joined) -> bool {
        let good = self.good(now);
        let Some(attachment) = self.attachments.get_mut(&link) else { return false };
        let is_new = attachment.state == State::Joining;
        if is_new {
            // An answer that was held up must not oust a parent that has been working meanwhile.
            attachment.since = now;
        }
        if !terms.live {
            attachment.state = State::Hostless;
        } else if attachment.state != State::Crowded {
            attachment.state = State::Good;
        }
        attachment.silence = millis(terms.silence_ms).clamp(SILENCE_TIMEOUT, LONGEST_SILENCE);
        let (silence, is_spare, since) = (attachment.link_silence(), attachment.spare, attachment.since);
        self.connections.links.entry(link).and_modify(|connection| connection.silence = silence);
        if !is_spare {
            self.rebalance.set_congested(now, terms.congested);
        }
        // A source that joined as the app began was offered no other server, and could find none if this one died.
        let was_early = self.ranked.len() < 2 && now - since < STAGGER;
        if (was_early || (!is_new && good < self.wanted)) && !terms.servers.is_empty() && !terms.congested {
            self.rebalance.look_soon(now);
        }
        is_new
    }

    /// The server on `link` will not have the source, or has gone.
    pub fn on_dropped(&mut self, now: Time, link: LinkId, node: Option<NodeId>) {
        // A dial that at last times out says how things were when it began.
        let when = |attachment: Attachment| {
            if attachment.state == State::Joining { now.min(attachment.since + SILENCE_TIMEOUT) } else { now }
        };
        if let Some((node, at)) = node.zip(self.attachments.remove(&link).map(when)) {
            self.failed.entry(node).and_modify(|last| *last = at.max(*last)).or_insert(at);
        }
    }

    pub fn on_offer(&mut self, now: Time, link: LinkId, offer: Offer) -> Result<(), String> {
        if !self.connections.on_offer(&offer)? {
            return Ok(());
        }
        self.join.app = offer.app.unwrap_or_default();
        self.ranked = offer.servers.into_iter().take(limits::OFFERS + 1).collect();
        if self.is_good(now, link) && self.good(now) >= self.wanted {
            let free: Vec<NodeId> =
                self.ranked.iter().map(|server| server.id).filter(|&node| self.is_free(now, node)).collect();
            if self.rebalance.should_move(now, link, &self.ranked, |node| free.contains(&node)) {
                self.attachments.entry(link).and_modify(|attachment| attachment.state = State::Crowded);
            }
        }
        Ok(())
    }

    /// Whether the source has the parents that it wants, and no other link. Then only silence and its next look concern it.
    pub fn is_settled(&self, now: Time) -> bool {
        self.good(now) == self.wanted && self.connections.links.len() == self.wanted
    }

    /// The deadline of a source that is settled. Each heartbeat puts it off.
    pub fn settled_until(&self) -> Time {
        self.connections.links.values().map(Connection::silent_at).fold(self.rebalance.next_look, Time::min)
    }

    /// A source that has all the parents that it can get need not be woken often.
    pub fn deadline(&self, now: Time) -> Time {
        let unsettled =
            self.good(now) == 0 || self.connections.links.len() > self.good(now) || self.candidate(now).is_some();
        let silence = self.connections.links.values().map(Connection::silent_at).filter(|&quiet| quiet > now).min();
        let regular = now + if unsettled { STAGGER / 4 } else { Duration::from_secs(1) };
        silence.map_or(regular, |quiet| quiet.min(regular))
    }

    /// Works towards the wanted number of good parents.
    pub fn maintain(&mut self, now: Time, out: &mut Outbox) {
        self.failed.retain(|_, at| now - *at < AVOID[1]);
        let mut joined = Vec::new();
        for link in self.joined(now) {
            match joined.len() < self.wanted && joined.iter().all(|&better| self.node(better) != self.node(link)) {
                true => joined.push(link),
                false => self.close(now, link, out),
            }
        }
        if let Some(&best) = joined.first().filter(|&&best| self.attachments[&best].spare && self.is_working(now, best))
        {
            self.send_join(now, best, out);
        }

        let good = self.good(now);
        let hostless = self
            .attachments
            .iter()
            .find(|&(&link, attachment)| attachment.state == State::Hostless && !self.is_quiet(now, link));
        let hostless = hostless.map(|(&link, _)| link);
        let stagger = if hostless.is_some() { HOSTLESS_STAGGER } else { STAGGER };
        let under_way =
            |attachment: &&Attachment| attachment.state == State::Joining && now - attachment.since < STAGGER;
        let may_try = good + self.attachments.values().filter(under_way).count() < self.wanted
            && (stagger == STAGGER || now - self.last_attempt >= stagger);
        match self.candidate(now).cloned() {
            Some(server) if may_try && self.may_attempt(now, &server) => self.attempt(now, &server, out),
            Some(_) => {}
            None => {
                // Nothing better is to be had.
                self.attachments
                    .iter_mut()
                    .filter(|(_, attachment)| attachment.state == State::Crowded && now - self.last_attempt >= AVOID[0])
                    .for_each(|(_, attachment)| attachment.state = State::Good);
            }
        }

        let working: Vec<LinkId> = joined.into_iter().filter(|&link| self.is_working(now, link)).collect();
        if working.is_empty() {
            // A parent that has lost the host says so itself when the host is back.
            let lost = self.attachments.keys().any(|&link| self.is_quiet(now, link));
            if (lost || self.attachments.values().filter(under_way).count() == 0)
                && stagger == STAGGER
                && !self.awaits_answer(now)
            {
                self.connections.search(now, |link| !self.attachments.contains_key(&link), out);
            }
            // Such a parent may also know of a server that has not lost it.
            if let Some(link) = hostless
                .filter(|&link| self.connection(link).is_some_and(|connection| now - connection.looked >= stagger))
            {
                self.connections.look(now, link, false, out);
            }
            return;
        }
        self.connections.end_search(out);
        if self.candidate(now).is_none() {
            let needless = |link: &LinkId| {
                self.attachments
                    .get(link)
                    .is_none_or(|attachment| attachment.state == State::Joining && good >= self.wanted)
            };
            for link in self.connections.links.keys().copied().filter(needless).collect::<Vec<_>>() {
                self.close(now, link, out);
            }
        }
        if now >= self.rebalance.next_look {
            // A second look may end in a move.
            let placing = self.rebalance.considering.is_some();
            self.connections.look(now, self.rebalance.look(now, &working), placing, out);
        }
    }

    pub fn connection(&self, link: LinkId) -> Option<&Connection> {
        self.connections.links.get(&link)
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
        // A server that has fallen silent is tried after all the others.
        let is_attached =
            |server: &&ServerOffer| self.attachments.keys().any(|&link| self.node(link) == Some(server.id));
        self.ranked.iter().filter(usable).min_by_key(is_attached)
    }

    /// Whether a server has been sent a join, and may yet answer it.
    fn awaits_answer(&self, now: Time) -> bool {
        let mut joining = self.attachments.iter().filter(|(_, attachment)| attachment.state == State::Joining);
        joining.any(|(&link, _)| self.connection(link).is_some_and(|own| own.established && own.is_responsive(now)))
    }

    fn may_attempt(&self, now: Time, server: &ServerOffer) -> bool {
        // Dials of a server that has died must not take every turn from those of addresses that have yet to be tried.
        let has_turn = || !self.connections.is_dialling(server.id) || !self.connections.has_untried_hint(now);
        !self.awaits_answer(now)
            && (self.open_link(now, server).is_some() || (self.connections.may_dial(now) && has_turn()))
    }

    fn open_link(&self, now: Time, server: &ServerOffer) -> Option<LinkId> {
        let mut links = self.connections.links.iter();
        links
            .find(|(_, own)| own.established && own.node == Some(server.id) && own.is_responsive(now))
            .map(|(&link, _)| link)
    }

    fn attempt(&mut self, now: Time, server: &ServerOffer, out: &mut Outbox) {
        self.last_attempt = now;
        let open = self.open_link(now, server);
        match open.or_else(|| self.connections.dial(now, server, out)) {
            Some(link) => {
                self.attachments.insert(
                    link,
                    Attachment { since: now, state: State::Joining, spare: false, silence: SILENCE_TIMEOUT },
                );
            }
            None => drop(self.failed.insert(server.id, now)),
        }
        if let Some(link) = open {
            self.send_join(now, link, out);
        }
    }

    fn send_join(&mut self, now: Time, link: LinkId, out: &mut Outbox) {
        let spare = self
            .attachments
            .iter()
            .any(|(&other, attachment)| other != link && !attachment.spare && self.is_good(now, other));
        let Some(attachment) = self.attachments.get_mut(&link) else { return };
        // A link that has joined only ever goes from spare to needed.
        let was_spare = std::mem::replace(&mut attachment.spare, spare && attachment.state == State::Joining);
        // A spare link has had few heartbeats, so its time-out starts now.
        if let Some(connection) = self.connections.links.get_mut(&link).filter(|_| was_spare) {
            (connection.heard, connection.silence) = (now, attachment.link_silence());
        }
        let join = Join {
            spare: attachment.spare,
            results: self.join.results && !attachment.spare,
            ballots: !attachment.spare,
            ..self.join.clone()
        };
        self.connections.request(now, [link], Request::Join(Box::new(join)), out);
    }

    fn close(&mut self, now: Time, link: LinkId, out: &mut Outbox) {
        let node = self.connections.close(link, out).and_then(|connection| connection.node);
        self.on_dropped(now, link, node);
    }

    fn is_free(&self, now: Time, node: NodeId) -> bool {
        let avoid = AVOID[usize::from(self.attachments.keys().any(|&link| self.is_working(now, link)))];
        // A server whose link has gone quiet may have a new address.
        let has_none = !self.attachments.keys().any(|&link| self.is_working(now, link));
        let is_lost = |link| {
            self.is_quiet(now, link) && !self.connection(link).is_some_and(|connection| connection.is_handshaking())
        };
        let attached =
            self.attachments.keys().any(|&link| self.node(link) == Some(node) && !(has_none && is_lost(link)));
        !attached && self.failed.get(&node).is_none_or(|&at| now - at >= avoid)
    }

    fn node(&self, link: LinkId) -> Option<NodeId> {
        self.connection(link)?.node
    }

    fn good(&self, now: Time) -> usize {
        self.attachments.keys().filter(|&&link| self.is_good(now, link)).count()
    }

    fn is_good(&self, now: Time, link: LinkId) -> bool {
        self.is_working(now, link) && self.attachments[&link].state == State::Good
    }

    fn is_quiet(&self, now: Time, link: LinkId) -> bool {
        self.connection(link).is_none_or(|connection| !connection.is_responsive(now))
    }
}
