//! Orders that are given to a node which has no part in hosting their app. It passes them on to the active host.
//!
//! The host tells its crew how to recognise its tokens, so a token never travels and never reaches another show's host.

use std::collections::BTreeMap;

use sage_aggregation::{Time, quoted, same_text};

use super::Server;
use crate::host::{DeskGrant, Requester};
use crate::identity::{LinkId, token_check, token_hash};
use crate::machine::{Outbox, Output};
use crate::serving::host_link::HostLink;
use crate::show::{Applied, Command, OrderError};
use crate::timeouts::FORWARD_TIMEOUT;
use crate::wire::{ForwardedOrder, Message};

/// The orders that a host has yet to answer or to save, by their numbers.
#[derive(Default)]
pub(super) struct Forwarded(BTreeMap<u64, Pending>);

struct Pending {
    link: LinkId,
    sent: Time,
    is_answered: bool,
}

impl Forwarded {
    pub fn on_answer(&mut self, link: LinkId, request: u64, result: Result<Applied, OrderError>, out: &mut Outbox) {
        let Some(pending) = self.0.get_mut(&request).filter(|own| own.link == link && !own.is_answered) else { return };
        pending.is_answered = true;
        if result.is_err() {
            self.0.remove(&request);
        }
        out.push(Output::Answer(request, result));
    }

    pub fn on_saved(&mut self, link: LinkId, request: u64, is_saved: bool, out: &mut Outbox) {
        if self.0.get(&request).is_some_and(|pending| pending.link == link && pending.is_answered) {
            self.0.remove(&request);
            out.push(Output::Saved(request, is_saved));
        }
    }

    pub fn on_closed(&mut self, link: LinkId, out: &mut Outbox) {
        self.give_up(|pending| pending.link == link, out);
    }

    pub fn expire(&mut self, now: Time, out: &mut Outbox) {
        self.give_up(|pending| now - pending.sent >= FORWARD_TIMEOUT, out);
    }

    fn give_up(&mut self, is_over: impl Fn(&Pending) -> bool, out: &mut Outbox) {
        for (request, pending) in self.0.extract_if(.., |_, pending| is_over(pending)) {
            if pending.is_answered {
                out.push(Output::Saved(request, false));
            } else {
                let cause = "the host has not answered; if the order does not show in a moment, give it again";
                out.push(Output::Answer(request, Err(OrderError::NoHost(cause.into()))));
            }
        }
    }
}

impl Server {
    /// What a token allows, if the host of a show that this node serves as crew would take it.
    pub(super) fn forwarding_grant(&self, token: &str) -> Option<DeskGrant> {
        let check = token_check(&token_hash(token));
        self.apps.host_links().find_map(|host_link| {
            let known = host_link.tokens().iter().find(|known| known.check == check)?;
            Some(DeskGrant::forwarded(host_link.settings().show, known.is_for_cues))
        })
    }

    /// Passes `command` on, if it is for a show that this node serves and cannot give the order to by itself. Says
    /// whether it has.
    pub(super) fn forward(&mut self, now: Time, request: u64, command: &Command) -> bool {
        let Some(show) = command.show.or(self.host.own_show().map(|own| own.id())) else { return false };
        if self.host.show(show).is_some_and(|hosted| hosted.can_take(command)) {
            return false;
        }
        let is_named = |link: &&HostLink| command.app.as_ref().is_some_and(|name| same_text(name, link.app().name()));
        let links = || self.apps.of_shows(&[show]).map(|app| &app.host_link);
        // Any of the show's hosts can say that there is no such app.
        let host_link = links().find(is_named).or_else(|| links().next());
        let Some(host_link) = host_link.filter(|link| link.settings().host != link.me()) else { return false };
        if let Some(link) = host_link.link().filter(|_| host_link.is_live()) {
            self.forwarded.0.insert(request, Pending { link, sent: now, is_answered: false });
            let order = ForwardedOrder { show, request, command: command.clone(), given: now };
            self.out.send(link, Message::Order(Box::new(order)));
        } else {
            let app = quoted(host_link.app().name());
            let cause = format!("this node cannot reach the host of {app}; give the order again in a moment");
            self.out.push(Output::Answer(request, Err(OrderError::NoHost(cause))));
        }
        true
    }

    /// Takes an order that the node on `link` has passed on.
    pub(super) fn on_forwarded(&mut self, now: Time, link: LinkId, order: ForwardedOrder) {
        let ForwardedOrder { show, request, command, given } = order;
        let requester = Requester { link, request };
        let given = self.membership.links.offset(link).map_or(now, |offset| offset.to_local(given));
        let refusal = match self.host.show(show).filter(|hosted| hosted.is_awake()) {
            None => OrderError::NoHost("the host has changed; give the order again in a moment".into()),
            Some(hosted) if !hosted.is_crew(&self.membership, link) => {
                OrderError::Invalid("this node is a guest, and gives no orders; give it at the host".into())
            }
            // Whoever gave the order has been told that it went unanswered, and may have given it again.
            Some(_) if now - given >= FORWARD_TIMEOUT => return,
            Some(_) => return self.take_order(now, requester, &command.of_show(show)),
        };
        requester.answer(Err(refusal), &mut self.out);
    }
}
