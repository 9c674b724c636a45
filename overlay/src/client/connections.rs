//! A client's links to servers, and how it finds the first.

use std::net::SocketAddr;
use std::time::Duration;

use litemap::LiteMap;
use rand::{RngExt, SeedableRng};
use sage_aggregation::{Time, listed, quoted};

use super::ClientConfig;
use crate::identity::{LinkId, NodeId};
use crate::machine::{Input, Outbox, Output};
use crate::membership::unreachable;
use crate::source_protocol::{Offer, Reply, Request, ServerOffer};
use crate::wire::{self, Hello, Message};
use crate::{Rng, limits};

/// A server speaks every second. After this much silence another is sought, unless its terms allow more.
pub(super) const SILENCE_TIMEOUT: Duration = Duration::from_millis(1500);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(20);
/// How long one attempt has before another starts beside it.
pub(super) const STAGGER: Duration = Duration::from_millis(400);
const RETRY: Duration = Duration::from_millis(500);
/// How long a dial that nothing has answered has to itself. On a full channel the answer takes a second.
const DIAL_WAIT: Duration = Duration::from_millis(1800);
/// A handshake is given this many times as long as its dial took to be answered.
const HANDSHAKE_ROUND_TRIPS: u32 = 12;
/// How long a handshake or an answer may take on a full channel.
const SLOWEST_ANSWER: Duration = Duration::from_secs(8);

const FOREIGN_BACKOFF: Duration = Duration::from_secs(30);
/// Servers that are kept waiting on while none has the app. There may be several networks in reach.
const MOST_ASKED: usize = 4;
const BROWSE_EVERY: Duration = Duration::from_secs(5);
/// The wait before the user is told that nothing has been found.
const WARNING_DELAY: Duration = Duration::from_secs(3);

pub(super) struct Connections {
    pub config: ClientConfig,
    pub links: LiteMap<LinkId, Connection>,
    /// When each address may next be tried.
    hints: LiteMap<SocketAddr, Time>,
    next_hint: Time,
    /// Since when the client has had no server of use, and whether it has browsed and warned.
    search: Option<Search>,
    /// The apps that a server last named.
    running: Option<Vec<String>>,
    /// A factor for this client's waits, so that a room which has lost its server does not dial as one.
    jitter: f64,
}

pub(super) struct Connection {
    /// None until a dial on a hint is answered.
    pub node: Option<NodeId>,
    pub address: SocketAddr,
    /// The server has answered the dial, and has yet to finish the handshake.
    reached: bool,
    pub established: bool,
    dialled: Time,
    pub heard: Time,
    pub spoke: Time,
    pub looked: Time,
    /// Whether a look has yet to be answered.
    looking: bool,
    /// The silence after which the server counts as gone.
    pub silence: Duration,
    sent: u64,
    /// How many messages the server should have had by its next heartbeat.
    expected_count: u64,
    /// Whether its last heartbeat showed fewer. What it then sends unasked says nothing for the link.
    is_unheard: bool,
}

struct Search {
    since: Time,
    browsing: bool,
    warned: bool,
}

pub(super) enum ConnectionEvent {
    Established(LinkId),
    Message(LinkId, Message),
    Lost(LinkId, Connection),
}

fn is_linked(links: &LiteMap<LinkId, Connection>, address: SocketAddr) -> bool {
    links.values().any(|connection| connection.address == address)
}

impl Connections {
    pub fn new(config: ClientConfig) -> Self {
        Self {
            jitter: Rng::seed_from_u64(!config.seed).random_range(0.7..1.0),
            config,
            links: LiteMap::new(),
            hints: LiteMap::new(),
            next_hint: Time::LONG_AGO,
            search: None,
            running: None,
        }
    }

    pub fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Outbox) -> Option<ConnectionEvent> {
        match input {
            Input::Found(address, _) => self.hint(address),
            Input::Reached(link) => drop(
                self.links.entry(link).and_modify(|connection| (connection.reached, connection.heard) = (true, now)),
            ),
            Input::Opened(link, node, address) => match self.links.get_mut(&link) {
                Some(connection) => {
                    (connection.node, connection.address, connection.heard) = (Some(node), address, now);
                    out.send(link, Message::Hello(Hello::new(false, None, self.config.id, node)));
                }
                None => out.push(Output::Close(link)),
            },
            Input::Received(link, bytes) => return self.receive(now, link, bytes, out),
            Input::Closed(link) => return Some(ConnectionEvent::Lost(link, self.links.remove(&link)?)),
            Input::Foreign(link) => return self.reject(now, link),
            _ => {}
        }
        None
    }

    pub fn send(&mut self, now: Time, link: LinkId, message: Message, out: &mut Outbox) {
        self.send_all(now, [link], &message, out);
    }

    /// Sends a request with the time, by which servers measure the channel's queue.
    pub fn request(&mut self, now: Time, links: impl IntoIterator<Item = LinkId>, request: Request, out: &mut Outbox) {
        self.send_all(now, links, &timed(now, request), out);
    }

    /// Whether another dial may start. While one is under way a second would most likely only slow it.
    pub fn may_dial(&self, now: Time) -> bool {
        self.links.values().filter(|connection| !connection.established).all(|connection| {
            let handshake = (connection.heard - connection.dialled) * HANDSHAKE_ROUND_TRIPS;
            now - connection.dialled >= handshake.clamp(DIAL_WAIT, SLOWEST_ANSWER).mul_f64(self.jitter)
        })
    }

    /// Whether a dial of `node` has yet to be answered.
    pub fn is_dialling(&self, node: NodeId) -> bool {
        self.links
            .values()
            .any(|connection| connection.node == Some(node) && !connection.reached && !connection.established)
    }

    /// Whether the search has an address to dial, to which there is no link.
    pub fn has_untried_hint(&self, now: Time) -> bool {
        self.search.is_some()
            && self.hints.iter().any(|(&address, &next)| next <= now && !is_linked(&self.links, address))
    }

    fn send_all(&mut self, now: Time, links: impl IntoIterator<Item = LinkId>, message: &Message, out: &mut Outbox) {
        let note = |link: &LinkId| {
            self.links
                .get_mut(link)
                .map(|connection| (connection.spoke, connection.sent) = (now, connection.sent + 1))
                .is_some()
        };
        out.send_all(links.into_iter().filter(note), message);
    }

    pub fn look(&mut self, now: Time, link: LinkId, placing: bool, out: &mut Outbox) {
        self.links.entry(link).and_modify(|connection| (connection.looked, connection.looking) = (now, true));
        self.request(now, [link], Request::Look { app: self.config.app.clone(), placing }, out);
    }

    /// Takes in an offer, and says whether it is about a running app that this client wants.
    pub fn on_offer(&mut self, offer: &Offer) -> Result<bool, String> {
        offer
            .servers
            .iter()
            .take(limits::OFFERS)
            .filter_map(|server| server.listen.first())
            .for_each(|&address| self.hint(address));
        self.running = Some(offer.apps.clone());
        if self.config.app.is_none() && offer.apps.len() > 1 && offer.featured.is_none() {
            return Err(format!("several apps are running; name one of {}", listed(&offer.apps)));
        }
        let runs = offer.app.as_ref().is_some_and(|app| offer.apps.contains(app));
        if runs && self.config.app.is_none() {
            self.config.app = offer.app.clone();
        }
        Ok(runs && self.config.app == offer.app)
    }

    pub fn dial(&mut self, now: Time, server: &ServerOffer, out: &mut Outbox) -> Option<LinkId> {
        let address = *server.listen.first()?;
        let link = out.dial(Some(server.id), server.listen.iter().copied().take(limits::ADDRESSES).collect());
        self.links.insert(link, Connection::new(now, Some(server.id), address));
        Some(link)
    }

    /// Closes a link, or ends its dial.
    pub fn close(&mut self, link: LinkId, out: &mut Outbox) -> Option<Connection> {
        out.push(Output::Close(link));
        self.links.remove(&link)
    }

    /// Keeps links alive, and closes a link that is dead.
    pub fn maintain(&mut self, now: Time, out: &mut Outbox) -> Option<ConnectionEvent> {
        for (&link, connection) in self
            .links
            .iter_mut()
            .filter(|(_, connection)| connection.established && now - connection.spoke >= KEEPALIVE)
        {
            (connection.spoke, connection.sent) = (now, connection.sent + 1);
            out.send(link, timed(now, Request::Here));
        }
        // A dial that a later one has overtaken would make a second handshake if it got through after all.
        let reached =
            self.links.values().filter(|connection| connection.reached).map(|connection| connection.dialled).max();
        let is_over = |connection: &Connection| match connection.reached || connection.established {
            true => now - connection.heard >= CLOSE_TIMEOUT.max(2 * connection.silence),
            false => now - connection.dialled >= CLOSE_TIMEOUT || Some(connection.dialled) < reached,
        };
        let (&link, _) = self.links.iter().find(|(_, connection)| is_over(connection))?;
        Some(ConnectionEvent::Lost(link, self.close(link, out)?))
    }

    /// The client has no server of use. Browses, dials what is found, and asks each `idle` link again.
    pub fn search(&mut self, now: Time, idle: impl Fn(LinkId) -> bool, out: &mut Outbox) {
        let search = self.search.get_or_insert(Search { since: now, browsing: false, warned: false });
        // A crowd whose server has died knows of others, and must not all turn to multicast at once.
        if !search.browsing && (self.hints.is_empty() || now - search.since >= 2 * STAGGER) {
            search.browsing = true;
            out.push(Output::Browse(Some(BROWSE_EVERY)));
        }
        if !search.warned && now - search.since >= WARNING_DELAY {
            search.warned = true;
            out.warn(self.why_waiting(now));
        }
        let due = |(&link, connection): (&LinkId, &Connection)| {
            let wait = if connection.looking { SLOWEST_ANSWER } else { RETRY / 2 };
            (connection.established && idle(link) && now - connection.looked >= wait).then_some(link)
        };
        for link in self.links.iter().filter_map(due).collect::<Vec<_>>() {
            self.look(now, link, false, out);
        }

        let established =
            || self.links.values().filter(|connection| connection.established && connection.is_responsive(now));
        // A server that is answering, however slowly, is given time before others are dialled.
        let is_answering = |connection: &Connection| connection.looking && now - connection.looked < DIAL_WAIT;
        if now < self.next_hint
            || !self.may_dial(now)
            || established().any(is_answering)
            || established().count() >= MOST_ASKED
        {
            return;
        }
        let handshaking = || self.links.values().filter(|connection| connection.is_handshaking());
        let untried = self.hints.iter_mut().filter(|(address, next)| {
            **next <= now && established().chain(handshaking()).all(|connection| connection.address != **address)
        });
        if let Some((&address, next)) =
            untried.min_by_key(|(address, next)| (is_linked(&self.links, **address), **next))
        {
            (*next, self.next_hint) = (now + RETRY, now + STAGGER / 2);
            self.links.insert(out.dial(None, vec![address]), Connection::new(now, None, address));
        }
    }

    /// The client has what it wants.
    pub fn end_search(&mut self, out: &mut Outbox) {
        if self.search.take().is_some_and(|search| search.browsing) {
            out.push(Output::Browse(None));
        }
    }

    /// Why there is nothing to join or watch.
    fn why_waiting(&self, now: Time) -> String {
        let wanted = self.config.app.as_ref().map_or("an app".into(), |app| quoted(app));
        match self
            .running
            .as_deref()
            .filter(|_| self.links.values().any(|connection| connection.established && connection.is_responsive(now)))
        {
            None => self.why_no_server(),
            Some([]) => format!("waiting for {wanted}: none is running"),
            Some(apps) if self.config.app.as_ref().is_some_and(|app| apps.contains(app)) => {
                format!("waiting for a server with room for {wanted}")
            }
            Some(apps) => format!("waiting for {wanted}; running: {}", listed(apps)),
        }
    }

    /// Why no server answers: none was found, or those that were cannot be reached.
    pub fn why_no_server(&self) -> String {
        match self.hints.keys().next() {
            None => "no server found; start one, or give --peer IP:PORT if this network drops multicast".into(),
            Some(&address) => unreachable(address),
        }
    }

    fn receive(&mut self, now: Time, link: LinkId, bytes: &[u8], out: &mut Outbox) -> Option<ConnectionEvent> {
        let connection = self.links.get_mut(&link)?;
        let message = wire::decode(bytes);
        match message {
            // A server that does not hear this side is as good as silent.
            // A server that is merely behind must not be stormed with new links.
            Ok(Message::Heard(count)) => {
                connection.is_unheard = count < connection.expected_count;
                if connection.is_unheard {
                    return None;
                }
                connection.expected_count = connection.sent.min(count.saturating_add(1));
            }
            Ok(Message::Reply(Reply::Acked(_) | Reply::Confirmed { .. } | Reply::Offer(_))) => {
                connection.is_unheard = false
            }
            _ => {}
        }
        if !connection.is_unheard {
            connection.heard = now;
        }
        connection.looking &= !matches!(message, Ok(Message::Reply(Reply::Offer(_))));
        let fault = match (message, connection.established, &self.config.key) {
            (message, true, _) => return Some(ConnectionEvent::Message(link, message.ok()?)),
            (Ok(Message::Hello(hello)), false, key) => {
                match hello.check(key.as_ref(), connection.node?, self.config.id) {
                    Err(fault) if key.is_some() => fault.into(),
                    _ => {
                        connection.established = true;
                        return Some(ConnectionEvent::Established(link));
                    }
                }
            }
            (Ok(_), ..) => "it did not say hello".into(),
            (Err(error), ..) => error.to_string(),
        };
        out.warn(format!("refused the server at {}: {fault}", connection.address));
        out.push(Output::Close(link));
        self.reject(now, link)
    }

    fn reject(&mut self, now: Time, link: LinkId) -> Option<ConnectionEvent> {
        let connection = self.links.remove(&link)?;
        self.hints.entry(connection.address).and_modify(|next| *next = now + FOREIGN_BACKOFF);
        Some(ConnectionEvent::Lost(link, connection))
    }

    fn hint(&mut self, address: SocketAddr) {
        if let Some((&first, _)) = self.hints.first().filter(|_| self.hints.len() >= limits::HINTS) {
            self.hints.remove(&first);
        }
        self.hints.entry(address).or_insert(Time::LONG_AGO);
    }
}

fn timed(now: Time, request: Request) -> Message {
    Message::Request(request, (now.micros() / 1000) as u32)
}

impl Connection {
    pub fn is_responsive(&self, now: Time) -> bool {
        now < self.silent_at()
    }

    /// When the server will count as gone, unless it speaks first.
    pub fn silent_at(&self) -> Time {
        self.heard + self.silence
    }

    /// A server that is slow to shake hands has a crowd joining. Dialling again would only lengthen that queue.
    pub fn is_handshaking(&self) -> bool {
        self.reached && !self.established
    }

    fn new(now: Time, node: Option<NodeId>, address: SocketAddr) -> Self {
        Self {
            node,
            address,
            reached: false,
            established: false,
            dialled: now,
            heard: now,
            spoke: now,
            looked: now,
            looking: false,
            silence: SILENCE_TIMEOUT,
            sent: 0,
            expected_count: 0,
            is_unheard: false,
        }
    }
}
