//! A client's links to servers.

mod search;

use std::net::SocketAddr;
use std::time::Duration;

use litemap::LiteMap;
use rand::{RngExt, SeedableRng};
use sage_aggregation::Time;

use self::search::{Hint, Search};
use super::ClientConfig;
use super::wish::Wish;
use crate::air::{CongestionController, wrapping_millis};
use crate::identity::{LinkId, NodeId};
use crate::machine::{Input, Outbox, Output};
use crate::source_protocol::{ErrorCode, Pace, Refusal, Reply, Request, ServerOffer};
use crate::timeouts::{self, CLIENT_CLOSE_TIMEOUT, CLIENT_DIAL_WAIT, LONGEST_HOLD, SLOWEST_ANSWER, SPARE_QUIET};
use crate::wire::{self, Hello, Message};
use crate::{Rng, limits};

/// A handshake is given this many times as long as its dial took to be answered.
const HANDSHAKE_ROUND_TRIPS: u32 = 12;
/// Until it has sent terms, a server is given this many times as long for an answer as the dial took.
const JOIN_DIALS: u32 = 8;
/// The longest time-out on a server that speaks, and does not hear. A source then counts again within its hold and 5 s.
const LONGEST_UNHEARD: Duration = LONGEST_HOLD.saturating_add(Duration::from_secs(4));

pub(super) struct Connections {
    config: ClientConfig,
    pub wish: Wish,
    pub links: LiteMap<LinkId, Connection>,
    hints: LiteMap<SocketAddr, Hint>,
    /// The hosts that a guest has last named in place of an app. They are dialled however many servers are being asked.
    referrals: Vec<SocketAddr>,
    /// When any address may next be dialled.
    next_hint: Time,
    /// Set while the client has no server of use.
    search: Option<Search>,
    /// The apps that a server last named.
    running: Option<Vec<String>>,
    /// A factor for this client's waits, so that a room which has lost its server does not dial as one.
    jitter: f64,
    pub controller: CongestionController,
    /// The link whose round trip is measured. Until there is one, it is whichever the client next speaks on.
    measured: Option<LinkId>,
    /// The longest hold that any server has been asked for.
    pub longest_hold: Duration,
}

pub(super) struct Connection {
    /// None until a dial on a hint is answered.
    pub node: Option<NodeId>,
    address: SocketAddr,
    /// Whether the driver has said that something answers the dial.
    is_reached: bool,
    /// Whether the server has said hello.
    pub is_established: bool,
    dialled: Time,
    pub heard: Time,
    spoke: Time,
    pub looked: Time,
    /// Whether a look has yet to be answered.
    is_looking: bool,
    /// The pace that the server was last told.
    pace: Pace,
    /// Whether the server has had that pace. A message that it refuses unread may have been the one with it. A server
    /// that has had none would assign its own.
    has_pace: bool,
    /// Whether the server was told that it may take this link away. It then sends fewer heartbeats.
    pub is_spare: bool,
    /// The silence that the pace allowed when the server last spoke, or since.
    silence: Duration,
    /// The silence that a slow dial excuses, until the server has sent terms.
    patience: Duration,
    sent: u64,
    /// How many messages the server should have had by its next heartbeat.
    expected_count: u64,
    /// Whether the server's last heartbeat showed too few. What it then sends unasked says nothing for the link.
    is_unheard: bool,
}

pub(super) enum ConnectionEvent {
    Established(LinkId),
    Message(LinkId, Message),
    Lost(LinkId, Option<NodeId>),
}

impl Connections {
    pub fn new(config: ClientConfig) -> Self {
        Self {
            jitter: Rng::seed_from_u64(!config.seed).random_range(0.7..1.0),
            controller: CongestionController::new(config.seed.rotate_left(32)),
            wish: Wish::new(&config),
            config,
            links: LiteMap::new(),
            hints: LiteMap::new(),
            referrals: Vec::new(),
            next_hint: Time::LONG_AGO,
            search: None,
            running: None,
            measured: None,
            longest_hold: Duration::ZERO,
        }
    }

    pub fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Outbox) -> Option<ConnectionEvent> {
        match input {
            Input::Found(address, node) => self.on_found(address, node),
            Input::Reached(link) => {
                let connection = self.links.get_mut(&link)?;
                connection.is_reached = true;
                connection.heard = now;
            }
            Input::Opened(link, node, address) => match self.links.get_mut(&link) {
                Some(connection) => {
                    self.hints.entry(address).and_modify(|hint| hint.has_answered = true);
                    connection.node = Some(node);
                    connection.address = address;
                    connection.heard = now;
                    connection.patience = ((now - connection.dialled) * JOIN_DIALS).min(2 * SLOWEST_ANSWER);
                    connection.silence = connection.silence.max(connection.patience);
                    out.send(link, Message::Hello(Hello::new(false, None, self.config.id, node)));
                }
                None => out.push(Output::Close(link)),
            },
            Input::Received(link, bytes) => return self.receive(now, link, bytes, out),
            Input::Closed(link) => return Some(ConnectionEvent::Lost(link, self.links.remove(&link)?.node)),
            Input::Foreign(link) => return self.reject(now, link),
            _ => {}
        }
        None
    }

    pub fn links_where(&self, is_wanted: impl Fn(LinkId, &Connection) -> bool) -> Vec<LinkId> {
        self.links.iter().filter(|&(&link, connection)| is_wanted(link, connection)).map(|(&link, _)| link).collect()
    }

    /// Sends a message on each of `links` that still exists.
    pub fn send(&mut self, now: Time, links: &[LinkId], message: &Message, out: &mut Outbox) {
        for link in links {
            if let Some(connection) = self.links.get_mut(link) {
                connection.spoke = now;
                connection.sent += 1;
            }
        }
        out.send_all(links.iter().copied().filter(|link| self.links.contains_key(link)), message);
    }

    /// Sends a request with the time. It also carries the pace if that has changed, and asks for an echo if one is due.
    pub fn request(&mut self, now: Time, links: &[LinkId], request: Request, out: &mut Outbox) {
        if self.measured.is_none_or(|link| !self.links.contains_key(&link)) {
            self.measure(links.first().copied());
        }
        let pace = self.controller.pace(now);
        self.longest_hold = self.longest_hold.max(pace.hold());
        let mut message = Message::Request(request, wrapping_millis(now), false, None);
        for link in links {
            let Some(connection) = self.links.get_mut(link) else { continue };
            if let Message::Request(_, _, wants_echo, new_pace) = &mut message {
                *wants_echo = self.measured == Some(*link) && self.controller.ask_for_echo(now);
                *new_pace = Some(pace).filter(|&pace| pace != connection.pace || !connection.has_pace);
            }
            connection.pace = pace;
            connection.has_pace = true;
            connection.silence = connection.silence.max(self.controller.silence(pace));
            self.send(now, &[*link], &message, out);
        }
    }

    /// Chooses the link whose round trip is measured.
    pub fn measure(&mut self, link: Option<LinkId>) {
        if self.measured != link {
            self.measured = link;
            self.controller.forget_echo();
        }
    }

    /// Speaks on `link` if the client has been silent there for `interval`, or for a third of its hold if that is longer.
    /// Returns when it must next speak.
    pub fn keep_alive(&mut self, now: Time, link: LinkId, interval: Duration, out: &mut Outbox) -> Time {
        let due = |connections: &Self| {
            let hold = |connection: &Connection| connection.pace.hold().min(connections.controller.pace(now).hold());
            let connection = connections.links.get(&link);
            connection.map_or(Time::NEVER, |connection| {
                connection.spoke + interval.max(hold(connection).mul_f64(connections.controller.renewal_share()) / 3)
            })
        };
        if now >= due(self) {
            self.request(now, &[link], Request::Here, out);
        }
        due(self)
    }

    /// Asks the server on `link` for an offer.
    pub fn look(&mut self, now: Time, link: LinkId, placing: bool, out: &mut Outbox) {
        let Some(connection) = self.links.get_mut(&link) else { return };
        connection.looked = now;
        connection.is_looking = true;
        self.request(now, &[link], Request::Look(Box::new(self.wish.look(now, placing))), out);
    }

    /// Whether another dial may start. While one is under way a second would most likely only slow it.
    pub fn may_dial(&self, now: Time) -> bool {
        self.links.values().filter(|connection| !connection.is_established).all(|connection| {
            let handshake = (connection.heard - connection.dialled) * HANDSHAKE_ROUND_TRIPS;
            now - connection.dialled >= handshake.clamp(CLIENT_DIAL_WAIT, SLOWEST_ANSWER).mul_f64(self.jitter)
        })
    }

    pub fn dial(&mut self, now: Time, server: &ServerOffer, out: &mut Outbox) -> Option<LinkId> {
        let address = *server.listen.first()?;
        let link = out.dial(Some(server.id), server.listen.iter().copied().take(limits::ADDRESSES).collect());
        self.links.insert(link, Connection::new(now, Some(server.id), address));
        Some(link)
    }

    /// Closes a link, or ends its dial. Returns the node that it led to.
    pub fn close(&mut self, link: LinkId, out: &mut Outbox) -> Option<NodeId> {
        out.push(Output::Close(link));
        self.links.remove(&link)?.node
    }

    /// Closes every link, and ends the client.
    pub fn finish(&self, result: Result<(), String>, out: &mut Outbox) {
        out.outputs.extend(self.links.keys().map(|&link| Output::Close(link)));
        out.push(Output::Done(result));
    }

    /// Keeps links alive, and closes a link that is dead.
    pub fn maintain(&mut self, now: Time, out: &mut Outbox) -> Option<ConnectionEvent> {
        for link in self.links_where(|_, connection| connection.is_established) {
            self.keep_alive(now, link, timeouts::CLIENT_KEEPALIVE, out);
        }
        // A dial that a later one has overtaken would make a second handshake if it got through after all.
        let last_reached = self.links.values().filter(|dial| dial.is_reached).map(|dial| dial.dialled).max();
        let (&link, _) = self.links.iter().find(|(_, connection)| {
            if connection.is_unanswered() {
                now - connection.dialled >= CLIENT_CLOSE_TIMEOUT || Some(connection.dialled) < last_reached
            } else {
                now - connection.heard >= CLIENT_CLOSE_TIMEOUT.max(2 * connection.timeout())
            }
        })?;
        Some(ConnectionEvent::Lost(link, self.close(link, out)))
    }

    fn receive(&mut self, now: Time, link: LinkId, bytes: &[u8], out: &mut Outbox) -> Option<ConnectionEvent> {
        let connection = self.links.get_mut(&link)?;
        let message = wire::decode(bytes);
        match message {
            // A server that does not hear this side is as good as silent.
            // A server that is merely behind must not be stormed with new links.
            Ok(Message::Heard(count, echo)) => {
                if let Some(echo) = echo.filter(|_| self.measured == Some(link)) {
                    self.controller.on_echo(now, echo);
                }
                connection.is_unheard = count < connection.expected_count;
                if connection.is_unheard {
                    return None;
                }
                connection.expected_count = connection.sent.min(count.saturating_add(1));
            }
            Ok(Message::Reply(Reply::Acked(_) | Reply::Confirmed { .. })) => connection.is_unheard = false,
            Ok(Message::Reply(Reply::Error(Refusal { code: ErrorCode::TooFast, .. }))) => {
                connection.has_pace = false;
                connection.is_looking = false;
                if self.measured == Some(link) {
                    self.controller.forget_echo();
                }
            }
            Ok(Message::Reply(Reply::Joined(_))) => connection.patience = Duration::ZERO,
            Ok(Message::Reply(Reply::Offer(_))) => {
                connection.is_unheard = false;
                connection.is_looking = false;
            }
            _ => {}
        }
        if !connection.is_unheard {
            connection.heard = now;
            let paces = [connection.pace, self.controller.pace(now)];
            connection.silence =
                paces.map(|pace| self.controller.silence(pace)).into_iter().fold(connection.patience, Duration::max);
        }
        let fault = match message {
            _ if connection.is_established => return Some(ConnectionEvent::Message(link, message.ok()?)),
            Ok(Message::Hello(hello)) => {
                match hello.check(self.config.key.as_ref(), connection.node?, self.config.id) {
                    Err(fault) if self.config.key.is_some() => fault.into(),
                    _ => {
                        connection.is_established = true;
                        return Some(ConnectionEvent::Established(link));
                    }
                }
            }
            Ok(_) => "it did not say hello".into(),
            Err(error) => error.to_string(),
        };
        out.warn(format!("refused the node at {}: {fault}", connection.address));
        out.push(Output::Close(link));
        self.reject(now, link)
    }

    fn reject(&mut self, now: Time, link: LinkId) -> Option<ConnectionEvent> {
        let connection = self.links.remove(&link)?;
        self.hints.entry(connection.address).and_modify(|hint| hint.next = now + timeouts::REJECTED_BACKOFF);
        Some(ConnectionEvent::Lost(link, connection.node))
    }
}

impl Connection {
    /// Whether the server was last told that the link is congested.
    pub fn is_congested(&self) -> bool {
        self.pace.is_congested()
    }

    /// When the server will count as gone, unless it speaks first.
    pub fn silent_at(&self) -> Time {
        self.heard + self.timeout()
    }

    pub fn was_slow_to_reach(&self) -> bool {
        self.patience > timeouts::SERVER_SILENCE
    }

    fn timeout(&self) -> Duration {
        let silence = if self.is_unheard { self.silence.min(LONGEST_UNHEARD) } else { self.silence };
        silence * if self.is_spare { SPARE_QUIET } else { 1 }
    }

    /// Whether the server has said hello, and has not fallen silent.
    pub fn is_usable(&self, now: Time) -> bool {
        self.is_established && now < self.silent_at()
    }

    /// A server that is slow to shake hands has a crowd joining. Dialling again would only lengthen that queue.
    pub fn is_handshaking(&self) -> bool {
        self.is_reached && !self.is_established
    }

    fn is_unanswered(&self) -> bool {
        !self.is_reached && !self.is_established
    }

    fn new(now: Time, node: Option<NodeId>, address: SocketAddr) -> Self {
        Self {
            node,
            address,
            is_reached: false,
            is_established: false,
            dialled: now,
            heard: now,
            spoke: now,
            looked: now,
            is_looking: false,
            pace: Pace::default(),
            has_pace: false,
            is_spare: false,
            silence: timeouts::SERVER_SILENCE,
            patience: Duration::ZERO,
            sent: 0,
            expected_count: 0,
            is_unheard: false,
        }
    }
}
