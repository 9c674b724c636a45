//! The server's side of the source protocol.

use std::collections::BTreeMap;
use std::net::IpAddr;

use sage_aggregation::{Keyed, Time};
use sage_qos::Rules;

use super::Members;
use super::client::{Client, Place, busy};
use super::courier::Pending;
use super::guesses::Guesses;
use super::offers::Ranking;
use super::service::Service;
use super::welcome::welcome;
use crate::app::Assign;
use crate::outbox::Outbox;
use crate::wire::{Errand, Receipt};
use crate::{ErrorCode, LinkId, Offer, Refusal, Reply, Request, limits};

pub(super) type Services = BTreeMap<String, Service>;

/// The running app that the operator last chose for phones to show.
pub(super) fn featured(services: &Services) -> Option<String> {
    let chosen = services.iter().filter(|(_, service)| service.is_live() && service.switches().featured > 0);
    chosen.max_by_key(|(_, service)| service.switches().featured).map(|(name, _)| name.clone())
}

/// The clients, with the parts of the server that answering them involves.
pub(super) struct Clients<'a> {
    pub now: Time,
    pub rules: Rules,
    pub links: &'a mut Keyed<LinkId, Client>,
    pub services: &'a mut Services,
    pub members: &'a mut Members,
    pub guesses: &'a mut Guesses,
    pub out: &'a mut Outbox,
}

impl Clients<'_> {
    /// Does what a client asks, or tells it why not.
    pub fn request(&mut self, link: LinkId, request: Result<Request, Refusal>) {
        let result = request.and_then(|request| match request {
            Request::Join(join) => self.ask_to_join(link, *join),
            Request::Look { app, placing } => self.look(link, app, placing),
            request => self.take_part(link, request),
        });
        if let Err(refusal) = result {
            self.reply(link, Reply::Error(refusal));
        }
    }

    /// Takes a client out of its app. Its source stays present until that runs out: it may have
    /// another link, or be back in a moment.
    pub fn unplace(&mut self, link: LinkId) -> Option<Place> {
        let place = self.links.get_mut(&link)?.place.take()?;
        if let Some(service) = self.services.get_mut(&place.join.app) {
            service.clients.remove(&link);
            service.listeners.remove(&link);
        }
        self.count();
        Some(place)
    }

    /// Answers the sources whose errands the host has run.
    pub fn receipts(&mut self, app: &str, receipts: Vec<(u64, Receipt)>) {
        let mut acked = BTreeMap::<LinkId, Vec<u64>>::new();
        for (number, receipt) in receipts {
            let Some(pending) = self.services.get_mut(app).and_then(|service| service.courier.finish(number)) else {
                continue;
            };
            let Pending { errand, client, stamp, echo, .. } = pending;
            let seq = stamp.map(|stamp| stamp.1);
            match (receipt, errand, echo) {
                (Receipt::Done, _, Some((action, value))) => {
                    self.reply(client, Reply::Confirmed { action, value, seq })
                }
                (Receipt::Done, ..) if seq.is_some() => acked.entry(client).or_default().extend(seq),
                (Receipt::Refused, ..) => self.reply(client, Reply::Error(busy())),
                (Receipt::Closed, _, Some((action, _))) => self.reply(client, Reply::Error(Refusal::closed(&action))),
                (Receipt::Locked, ..) if self.is_waiting(client) => {
                    self.unplace(client);
                    self.reply(
                        client,
                        Reply::Error(Refusal::new(ErrorCode::Locked, "nobody new can join at the moment")),
                    );
                }
                (Receipt::Group(group), Errand::Assign { source, .. }, _) => {
                    let place = self.links.get(&client).and_then(|client| client.place.as_ref());
                    let exists = usize::from(group) < self.services[app].app().groups().len();
                    if exists && place.is_some_and(|place| place.source == source && place.group != Some(group)) {
                        self.enter(client, group);
                    }
                }
                _ => {}
            }
        }
        acked.into_iter().for_each(|(link, numbers)| self.reply(link, Reply::Acked(numbers)));
    }

    /// Tells some of the sources whose terms have changed, and says whether any are left. Telling thousands
    /// at once would hold up a tick.
    pub fn announce(&mut self) -> bool {
        const AT_ONCE: usize = 128;
        for service in self.services.values_mut().filter(|service| !service.untold.is_empty()) {
            let links = service.untold.split_off(service.untold.len().saturating_sub(AT_ONCE));
            let ranking = Ranking::new(self.members, service);
            for link in links.into_iter().filter(|link| service.clients.contains(link)) {
                if let Some(client) = self.links.get_mut(&link) {
                    welcome(self.now, client, service, self.rules, &ranking, self.out);
                }
            }
        }
        self.services.values().any(|service| !service.untold.is_empty())
    }

    /// The host has restarted with the same app: reminds it who was given which group.
    pub fn remind_host(&mut self, app: &str) {
        let Some(service) = self.services.get_mut(app).filter(|service| service.app().spec().assign == Assign::Balance)
        else {
            return;
        };
        for &link in &service.clients {
            if let Some(place) = self.links.get(&link).and_then(|client| client.place.as_ref()) {
                let errand = Errand::Assign { source: place.source, had: place.group, chosen: None };
                service.courier.carry(Pending::plain(self.now, link, errand));
            }
        }
    }

    /// An app has changed or ended: its sources join again, and get what a newcomer would.
    pub fn rejoin(&mut self, old: &Service) {
        for &link in &old.clients {
            let Some(Place { mut join, group, .. }) = self.unplace(link) else { continue };
            let had = group.map(|group| &old.app().groups()[usize::from(group)].name);
            let still_exists =
                |name: &&String| self.services.get(&join.app).is_some_and(|new| new.app().group_named(name).is_some());
            (join.group, join.resume) = (had.filter(still_exists).cloned(), true);
            self.answer_join(link, *join);
        }
    }

    fn take_part(&mut self, link: LinkId, request: Request) -> Result<(), Refusal> {
        let place = self.links.get_mut(&link).and_then(|client| client.place.as_mut());
        let Some((service, place)) = place.and_then(|place| Some((self.services.get_mut(&*place.app)?, place))) else {
            return match request {
                Request::Act(..) => {
                    Err(Refusal::new(ErrorCode::BadMessage, r#"join first: {"join":"APP","id":"SECRET"}"#))
                }
                _ => Ok(()),
            };
        };
        match (request, place.group) {
            (Request::Here, None) => {}
            (_, None) if place.backlog.len() >= limits::BACKLOG => return Err(busy()),
            (request, None) => place.backlog.push(request),
            (Request::Act(action, value, seq), Some(group)) => {
                place.act(self.now, link, group, (action, value, seq), service)?
            }
            (Request::Leave(seq), _) => self.unplace(link).into_iter().for_each(|place| self.depart(&place, seq)),
            (_, Some(group)) => service.attend(self.now, (group, place.source), None, true),
        }
        Ok(())
    }

    fn look(&mut self, link: LinkId, app: Option<String>, placing: bool) -> Result<(), Refusal> {
        let apps: Vec<String> =
            self.services.iter().filter(|(_, service)| service.is_live()).map(|(name, _)| name.clone()).collect();
        let joined = self.links.get(&link).and_then(|client| Some(client.place.as_ref()?.join.app.clone()));
        let only = apps.first().filter(|_| apps.len() == 1).cloned();
        let (featured, moving) = (featured(self.services), joined.is_some());
        let app = app.or(joined).or(featured.clone()).or(only).filter(|app| self.services.contains_key(app));
        let ranking = app.as_ref().map(|app| Ranking::new(self.members, &self.services[app]));
        let servers: Vec<_> = ranking.iter().flat_map(|ranking| ranking.offers(self.ip(link))).collect();
        if let Some(service) = app.as_ref().filter(|_| placing).map(|app| &self.services[app]) {
            // A source that has joined is about to move one link.
            let copies = service.settings.tasks().map(|task| self.rules.need(task.weights)).max().unwrap_or(1);
            let links = if moving { 1 } else { copies.min(2) as usize };
            let chosen = servers.iter().filter(|server| !(moving && server.here)).take(links);
            chosen.for_each(|server| self.members.refer(server.id));
        }
        self.reply(link, Reply::Offer(Box::new(Offer { apps, app, featured, servers })));
        self.take_part(link, Request::Here)
    }

    pub fn depart(&mut self, place: &Place, seq: Option<u64>) {
        if let Some((service, group)) = self.services.get_mut(&place.join.app).zip(place.group) {
            service.attend(self.now, (group, place.source), place.stamp(seq), false);
        }
    }

    /// Whether it has asked to join, and the host has yet to answer.
    fn is_waiting(&self, link: LinkId) -> bool {
        self.links.get(&link).and_then(|client| client.place.as_ref()).is_some_and(|place| place.group.is_none())
    }

    pub fn count(&mut self) {
        self.members.own_mut().clients = self.services.values().map(|service| service.clients.len() as u32).sum();
    }

    pub fn ip(&self, link: LinkId) -> IpAddr {
        self.links.get(&link).map_or(IpAddr::from([0; 4]), |client| client.ip)
    }

    pub fn reply(&mut self, link: LinkId, reply: Reply) {
        if let Some(client) = self.links.get_mut(&link) {
            client.reply(self.now, reply, self.out);
        }
    }
}
