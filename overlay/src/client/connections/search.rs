//! How a client finds a server of use: the addresses that it has heard of, and which it dials next.

use std::net::SocketAddr;
use std::time::Duration;

use sage_aggregation::{Time, listed, quoted};

use super::{Connection, Connections};
use crate::identity::{LinkId, NodeId};
use crate::limits;
use crate::machine::{Outbox, Output};
use crate::membership::unreachable;
use crate::source_protocol::Offer;
use crate::timeouts::{self, CLIENT_DIAL_WAIT, JOIN_STAGGER, SEARCH_RETRY, SLOWEST_ANSWER};

/// Servers that are kept waiting on while none has the app. There may be several networks in reach.
const MOST_ASKED: usize = 4;
/// How far back in the queue of dials an address goes that has never answered.
const UNPROVEN_HINT_DELAY: Duration = CLIENT_DIAL_WAIT.saturating_mul(2);

/// An address at which a server may be.
#[derive(Clone, Copy)]
pub(super) struct Hint {
    /// When the address may next be dialled.
    pub next: Time,
    pub has_answered: bool,
    /// The node that discovery has last found at the address.
    node: Option<NodeId>,
}

pub(super) struct Search {
    since: Time,
    is_browsing: bool,
    has_warned: bool,
}

impl Connections {
    /// Searches for a server of use: browses, dials what is found, and asks each idle link again.
    pub fn search(&mut self, now: Time, is_idle: impl Fn(LinkId) -> bool, out: &mut Outbox) {
        let search = self.search.get_or_insert(Search { since: now, is_browsing: false, has_warned: false });
        // A crowd whose server has died knows of others, and must not all turn to multicast at once.
        if !search.is_browsing && (self.hints.is_empty() || now - search.since >= 2 * JOIN_STAGGER) {
            search.is_browsing = true;
            out.push(Output::Browse(Some(timeouts::SEARCH_BROWSE_INTERVAL)));
        }
        if !search.has_warned && now - search.since >= timeouts::SEARCH_WARNING_DELAY {
            search.has_warned = true;
            out.warn(self.why_waiting(now));
        }
        let due = self.links_where(|link, connection| {
            let wait = if connection.is_looking { SLOWEST_ANSWER } else { SEARCH_RETRY / 2 };
            connection.is_established && is_idle(link) && now - connection.looked >= wait
        });
        for link in due {
            self.look(now, link, false, out);
        }
        if let Some(address) = self.hint_to_dial(now) {
            self.hints.entry(address).and_modify(|hint| hint.next = now + SEARCH_RETRY);
            self.next_hint = now + JOIN_STAGGER / 2;
            self.links.insert(out.dial(None, vec![address]), Connection::new(now, None, address));
        }
    }

    pub fn end_search(&mut self, out: &mut Outbox) {
        if let Some(Search { is_browsing: true, .. }) = self.search.take() {
            out.push(Output::Browse(None));
        }
    }

    /// Takes in an offer, and says whether it is about a running app that this client wants.
    pub fn on_offer(&mut self, now: Time, offer: &Offer) -> Result<bool, String> {
        let addresses = offer.servers.iter().take(limits::OFFERS).filter_map(|server| server.listen.first().copied());
        addresses.clone().for_each(|address| self.hint(address));
        if offer.app.is_none() && !offer.servers.is_empty() {
            self.referrals = addresses.collect();
        }
        self.running = Some(offer.apps.clone());
        self.wish.on_offer(now, offer)
    }

    /// Whether `node` may have the next dial. Dials of a server that has died must not take every turn from those of
    /// addresses that have yet to be tried.
    pub fn has_turn(&self, now: Time, node: NodeId) -> bool {
        let is_dialling = self.links.values().any(|dial| dial.node == Some(node) && dial.is_unanswered());
        let is_untried = |(&address, hint): (&SocketAddr, &Hint)| hint.next <= now && !self.is_linked(address);
        !is_dialling || self.search.is_none() || !self.hints.iter().any(is_untried)
    }

    /// Why no server answers: none was found, or those that were cannot be reached.
    pub fn why_no_server(&self) -> String {
        match self.hints.keys().next() {
            None => "no node found; start one, or give --peer IP:PORT if this network drops multicast".into(),
            Some(&address) => unreachable(address),
        }
    }

    /// A node that has just started at a known address is dialled first. Each address that is dead would cost a turn.
    pub(super) fn on_found(&mut self, address: SocketAddr, node: Option<NodeId>) {
        self.hint(address);
        let Some(hint) = self.hints.get_mut(&address).filter(|hint| node.is_some() && hint.node != node) else {
            return;
        };
        if hint.next > Time::LONG_AGO {
            hint.next = Time::LONG_AGO;
            hint.has_answered = true;
        }
        hint.node = node;
    }

    /// Why there is nothing to join or watch.
    fn why_waiting(&self, now: Time) -> String {
        let wanted = self.wish.app.as_ref().map_or("an app".into(), |app| quoted(app));
        let wanted = self.config.show.map_or(wanted.clone(), |show| format!("{wanted} in the show {show}"));
        let has_server = self.links.values().any(|connection| connection.is_usable(now));
        match self.running.as_deref().filter(|_| has_server) {
            None => self.why_no_server(),
            Some([]) => format!("waiting for {wanted}: none is running"),
            Some(apps) if self.wish.app.as_ref().is_some_and(|app| apps.contains(app)) => {
                format!("waiting for a node with room for {wanted}")
            }
            Some(apps) => format!("waiting for {wanted}; running: {}", listed(apps)),
        }
    }

    fn hint_to_dial(&self, now: Time) -> Option<SocketAddr> {
        let usable = || self.links.values().filter(|connection| connection.is_usable(now));
        // A server that is answering, however slowly, is given time before others are dialled.
        let is_answering =
            usable().any(|server| server.is_looking && now - server.looked < CLIENT_DIAL_WAIT.max(server.patience));
        if now < self.next_hint || !self.may_dial(now) || is_answering {
            return None;
        }
        let in_use = || self.links.values().filter(|server| server.is_usable(now) || server.is_handshaking());
        let is_free = |address| in_use().all(|server| server.address != address);
        let has_room = usable().count() < MOST_ASKED;
        let is_wanted = |address| is_free(address) && (has_room || self.referrals.contains(&address));
        let due = self.hints.iter().filter(|&(&address, hint)| hint.next <= now && is_wanted(address));
        // An address that has never answered may be on another network, where each dial takes a whole turn.
        let turn = |hint: &Hint| if hint.has_answered { hint.next } else { hint.next + UNPROVEN_HINT_DELAY };
        due.min_by_key(|&(&address, hint)| (self.is_linked(address), turn(hint))).map(|(&address, _)| address)
    }

    fn is_linked(&self, address: SocketAddr) -> bool {
        self.links.values().any(|connection| connection.address == address)
    }

    fn hint(&mut self, address: SocketAddr) {
        if let Some((&first, _)) = self.hints.first().filter(|_| self.hints.len() >= limits::HINTS) {
            self.hints.remove(&first);
        }
        self.hints.entry(address).or_insert(Hint { next: Time::LONG_AGO, has_answered: false, node: None });
    }
}
