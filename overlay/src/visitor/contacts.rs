//! A visitor's links to servers, and how it finds the first.

use std::net::SocketAddr;
use std::time::Duration;

use litemap::LiteMap;
use sage_aggregation::{Time, listed, quoted};

use super::VisitorConfig;
use crate::outbox::Outbox;
use crate::server::unreachable;
use crate::wire::{self, Hello, Message};
use crate::{Input, LinkId, NodeId, Offer, Output, Request, ServerOffer, limits};

/// A server speaks every second. After this much silence another is sought.
pub(super) const QUIET: Duration = Duration::from_millis(1500);
const DEAD: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(20);
/// How long one attempt has before another starts beside it.
pub(super) const STAGGER: Duration = Duration::from_millis(400);
const RETRY: Duration = Duration::from_millis(500);

const SNUB: Duration = Duration::from_secs(30);
/// Servers that are kept waiting on while none has the app. There may be several networks in reach.
const MOST_ASKED: usize = 4;
const BROWSE_EVERY: Duration = Duration::from_secs(5);
/// Before the user is told that nothing has been found.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Contacts {
    pub config: VisitorConfig,
    pub links: LiteMap<LinkId, Contact>,
    /// When each address may next be tried.
    hints: LiteMap<SocketAddr, Time>,
    next_hint: Time,
    /// Since when the visitor has had no server of use, and whether it has browsed and complained.
    search: Option<Search>,
    /// The apps that a server last named.
    running: Option<Vec<String>>,
}

pub(super) struct Contact {
    /// None until a dial on a hint is answered.
    pub node: Option<NodeId>,
    pub address: SocketAddr,
    /// Its server is there, and has yet to finish the handshake.
    reached: bool,
    pub greeted: bool,
    pub heard: Time,
    pub spoke: Time,
    pub looked: Time,
    sent: u64,
    /// How many messages the server should have had by its next heartbeat.
    owed: u64,
}

struct Search {
    since: Time,
    browsing: bool,
    complained: bool,
}

pub(super) enum News {
    Greeted(LinkId),
    Message(LinkId, Message),
    Lost(LinkId, Contact),
}

impl Contacts {
    pub fn new(config: VisitorConfig) -> Self {
        Self {
            config,
            links: LiteMap::new(),
            hints: LiteMap::new(),
            next_hint: Time::LONG_AGO,
            search: None,
            running: None,
        }
    }

    pub fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Outbox) -> Option<News> {
        match input {
            Input::Found(address, _) => self.hint(address),
            Input::Reached(link) => drop(self.links.entry(link).and_modify(|contact| contact.reached = true)),
            Input::Opened(link, node, address) => match self.links.get_mut(&link) {
                Some(contact) => {
                    (contact.node, contact.address, contact.heard) = (Some(node), address, now);
                    out.send(link, Message::Hello(Hello::new(false, None, self.config.id, node)));
                }
                None => out.push(Output::Close(link)),
            },
            Input::Received(link, bytes) => return self.receive(now, link, bytes, out),
            Input::Closed(link) => return Some(News::Lost(link, self.links.remove(&link)?)),
            Input::Foreign(link) => return self.snub(now, link),
            _ => {}
        }
        None
    }

    pub fn send(&mut self, now: Time, link: LinkId, message: Message, out: &mut Outbox) {
        self.send_all(now, [link], &message, out);
    }

    pub fn send_all(
        &mut self,
        now: Time,
        links: impl IntoIterator<Item = LinkId>,
        message: &Message,
        out: &mut Outbox,
    ) {
        let note = |link: &LinkId| {
            self.links.get_mut(link).map(|contact| (contact.spoke, contact.sent) = (now, contact.sent + 1)).is_some()
        };
        out.send_all(links.into_iter().filter(note), message);
    }

    pub fn look(&mut self, now: Time, link: LinkId, placing: bool, out: &mut Outbox) {
        self.links.entry(link).and_modify(|contact| contact.looked = now);
        self.send(now, link, Message::Request(Request::Look { app: self.config.app.clone(), placing }), out);
    }

    /// Takes in an offer, and says whether it is about a running app that this visitor wants.
    pub fn consider(&mut self, offer: &Offer) -> Result<bool, String> {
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
        self.links.insert(link, Contact::new(now, Some(server.id), address));
        Some(link)
    }

    /// Closes a link. One that is still being dialled is closed when it opens.
    pub fn close(&mut self, link: LinkId, out: &mut Outbox) -> Option<Contact> {
        out.push(Output::Close(link));
        self.links.remove(&link)
    }

    /// Keeps links alive, and closes one that is dead.
    pub fn tend(&mut self, now: Time, out: &mut Outbox) -> Option<News> {
        for (&link, contact) in
            self.links.iter_mut().filter(|(_, contact)| contact.greeted && now - contact.spoke >= KEEPALIVE)
        {
            (contact.spoke, contact.sent) = (now, contact.sent + 1);
            out.send(link, Message::Request(Request::Here));
        }
        let (&link, _) = self.links.iter().find(|(_, contact)| now - contact.heard >= DEAD)?;
        Some(News::Lost(link, self.close(link, out)?))
    }

    /// The visitor has no server of use. Browses, dials what is found, and asks each `idle` link again.
    pub fn seek(&mut self, now: Time, idle: impl Fn(LinkId) -> bool, out: &mut Outbox) {
        let search = self.search.get_or_insert(Search { since: now, browsing: false, complained: false });
        // A crowd whose server has died knows of others, and must not all turn to multicast at once.
        if !search.browsing && (self.hints.is_empty() || now - search.since >= 2 * STAGGER) {
            search.browsing = true;
            out.push(Output::Browse(Some(BROWSE_EVERY)));
        }
        if !search.complained && now - search.since >= PATIENCE {
            search.complained = true;
            out.warn(self.complaint(now));
        }
        let due = |(&link, contact): (&LinkId, &Contact)| {
            (contact.greeted && idle(link) && now - contact.looked >= RETRY / 2).then_some(link)
        };
        for link in self.links.iter().filter_map(due).collect::<Vec<_>>() {
            self.look(now, link, false, out);
        }

        let greeted = || self.links.values().filter(|contact| contact.greeted && now - contact.heard < QUIET);
        if now < self.next_hint || greeted().count() >= MOST_ASKED {
            return;
        }
        let queueing = || self.links.values().filter(|contact| contact.is_queueing());
        let untried = self.hints.iter_mut().filter(|(address, next)| {
            **next <= now && greeted().chain(queueing()).all(|contact| contact.address != **address)
        });
        if let Some((&address, next)) = untried.min_by_key(|(_, next)| **next) {
            (*next, self.next_hint) = (now + RETRY, now + STAGGER / 2);
            self.links.insert(out.dial(None, vec![address]), Contact::new(now, None, address));
        }
    }

    /// The visitor has what it wants.
    pub fn settle(&mut self, out: &mut Outbox) {
        if self.search.take().is_some_and(|search| search.browsing) {
            out.push(Output::Browse(None));
        }
    }

    /// Why there is nothing to join or watch.
    fn complaint(&self, now: Time) -> String {
        let wanted = self.config.app.as_ref().map_or("an app".into(), |app| quoted(app));
        match self
            .running
            .as_deref()
            .filter(|_| self.links.values().any(|contact| contact.greeted && now - contact.heard < QUIET))
        {
            None => self.silence(),
            Some([]) => format!("waiting for {wanted}: none is running"),
            Some(apps) if self.config.app.as_ref().is_some_and(|app| apps.contains(app)) => {
                format!("waiting for a server with room for {wanted}")
            }
            Some(apps) => format!("waiting for {wanted}; running: {}", listed(apps)),
        }
    }

    /// Why no server answers: none was found, or those that were cannot be reached.
    pub fn silence(&self) -> String {
        match self.hints.keys().next() {
            None => "no server found; start one, or give --peer IP:PORT if this network drops multicast".into(),
            Some(&address) => unreachable(address),
        }
    }

    fn receive(&mut self, now: Time, link: LinkId, bytes: &[u8], out: &mut Outbox) -> Option<News> {
        let contact = self.links.get_mut(&link)?;
        let message = wire::decode(bytes);
        match message {
            // A server that does not hear this side is as good as silent.
            // One that is merely behind must not be stormed with new links.
            Ok(Message::Heard(count)) if count < contact.owed => return None,
            Ok(Message::Heard(count)) => contact.owed = contact.sent.min(count.saturating_add(1)),
            _ => {}
        }
        contact.heard = now;
        let fault = match (message, contact.greeted, &self.config.key) {
            (message, true, _) => return Some(News::Message(link, message.ok()?)),
            (Ok(Message::Hello(hello)), false, key) => match hello.check(key.as_ref(), contact.node?, self.config.id) {
                Err(fault) if key.is_some() => fault.into(),
                _ => {
                    contact.greeted = true;
                    return Some(News::Greeted(link));
                }
            },
            (Ok(_), ..) => "it did not say hello".into(),
            (Err(error), ..) => error.to_string(),
        };
        out.warn(format!("refused the server at {}: {fault}", contact.address));
        out.push(Output::Close(link));
        self.snub(now, link)
    }

    fn snub(&mut self, now: Time, link: LinkId) -> Option<News> {
        let contact = self.links.remove(&link)?;
        self.hints.entry(contact.address).and_modify(|next| *next = now + SNUB);
        Some(News::Lost(link, contact))
    }

    fn hint(&mut self, address: SocketAddr) {
        if let Some((&first, _)) = self.hints.first().filter(|_| self.hints.len() >= limits::HINTS) {
            self.hints.remove(&first);
        }
        self.hints.entry(address).or_insert(Time::LONG_AGO);
    }
}

impl Contact {
    /// A server that is slow to shake hands has a crowd at its door. Dialling again would only lengthen that queue.
    pub fn is_queueing(&self) -> bool {
        self.reached && !self.greeted
    }

    fn new(now: Time, node: Option<NodeId>, address: SocketAddr) -> Self {
        Self { node, address, reached: false, greeted: false, heard: now, spoke: now, looked: now, sent: 0, owed: 0 }
    }
}
