//! The server's side of the source protocol.

use std::collections::BTreeMap;
use std::net::IpAddr;

use sage_aggregation::{Time, quoted};
use sage_qos::Rules;

use super::Members;
use super::client::{Client, Place, busy};
use super::courier::Pending;
use super::offers::Ranking;
use super::service::Service;
use crate::app::Assign;
use crate::outbox::Outbox;
use crate::wire::{Errand, Receipt};
use crate::{ErrorCode, Join, Joined, LinkId, Offer, Refusal, Reply, Request, limits, millis};

pub(super) type Services = BTreeMap<String, Service>;

/// The clients, with the parts of the server that answering them involves.
pub(super) struct Clients<'a> {
    pub now: Time,
    pub rules: Rules,
    pub links: &'a mut BTreeMap<LinkId, Client>,
    pub services: &'a mut Services,
    pub members: &'a mut Members,
    pub out: &'a mut Outbox,
}

impl Clients<'_> {
    /// Does what a client asks, or tells it why not.
    pub fn request(&mut self, link: LinkId, request: Result<Request, Refusal>) {
        let result = request.and_then(|request| match request {
            Request::Join(join) => self.join(link, *join),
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

    /// Tells every source of an app the terms now in force.
    pub fn announce(&mut self, app: &str) {
        let Some(service) = self.services.get(app) else { return };
        let ranking = Ranking::new(self.members, service);
        for link in &service.clients {
            if let Some(client) = self.links.get_mut(link) {
                welcome(self.now, client, service, self.rules, &ranking, self.out);
            }
        }
    }

    /// The host has restarted with the same app: reminds it who was given which group.
    pub fn remind_host(&mut self, app: &str) {
        let Some(service) = self.services.get_mut(app).filter(|service| service.app().spec().assign == Assign::Balance)
        else {
            return;
        };
        for &link in &service.clients {
            if let Some(place) = self.links.get(&link).and_then(|client| client.place.as_ref()) {
                service.courier.carry(assignment(self.now, link, place, place.group));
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
            self.request(link, Ok(Request::Join(Box::new(join))));
        }
    }

    fn join(&mut self, link: LinkId, join: Join) -> Result<(), Refusal> {
        let wanted = self.check(&join)?;
        let (now, place) = (self.now, Place::new(join));
        self.make_room(link, &place)?;
        if let Some(old) = self.unplace(link).filter(|old| old.source != place.source) {
            self.depart(&old, None);
        }
        let Some((client, service)) = self.links.get_mut(&link).zip(self.services.get_mut(&place.join.app)) else {
            return Ok(());
        };
        let only = (service.app().groups().len() == 1).then_some(0);
        let chosen = wanted.filter(|_| service.app().spec().assign == Assign::Choose);
        let group = chosen.or(only).or_else(|| service.group_of(now, place.source));
        let had = wanted.filter(|_| place.join.resume);
        if group.is_none() && !service.courier.carry(assignment(now, link, &place, had)) {
            return Err(busy());
        }
        service.clients.insert(link);
        service.listeners.extend(place.join.results.then_some(link));
        client.place = Some(place);
        self.count();
        if let Some(referred) = self.members.referred(self.members.me()) {
            *referred = referred.saturating_sub(1);
        }
        if let Some(group) = group {
            self.enter(link, group);
        }
        Ok(())
    }

    /// The group that a valid join names, if it does.
    fn check(&self, join: &Join) -> Result<Option<u8>, Refusal> {
        if join.id.is_empty() || join.id.len().max(join.run.len()) > limits::ID_BYTES {
            let message = format!("`id` is required, and it and `run` may have up to {} bytes", limits::ID_BYTES);
            return Err(Refusal::new(ErrorCode::BadMessage, message));
        }
        let Some(app) = self.services.get(&join.app).map(Service::app) else {
            let running = if self.services.is_empty() { "none yet".into() } else { listed(self.services.keys()) };
            return Err(Refusal::new(
                ErrorCode::UnknownApp,
                format!("no app {} is running; running: {running}", quoted(&join.app)),
            ));
        };
        if app.spec().join_code.as_deref().is_some_and(|code| Some(code) != join.code.as_deref().map(str::trim)) {
            let fault = if join.code.is_some() { "that is not the join code of" } else { "a join code is needed for" };
            return Err(Refusal::new(ErrorCode::BadCode, format!("{fault} {}", quoted(app.name()))));
        }
        let Some(name) = &join.group else { return Ok(None) };
        app.group_named(name).map(Some).ok_or_else(|| {
            let known = listed(app.groups().iter().map(|group| &group.name));
            Refusal::new(
                ErrorCode::UnknownGroup,
                format!("{} has no group {}; it has: {known}", quoted(app.name()), quoted(name)),
            )
        })
    }

    /// A full server gives up a link that somebody can do without, rather than turn a person away.
    fn make_room(&mut self, link: LinkId, new: &Place) -> Result<(), Refusal> {
        let (service, own) = (&self.services[&new.join.app], self.members.own());
        let (used, limit) = match service.app().spec().max_clients {
            Some(limit) => (service.clients.len() as u32, limit),
            None => (own.clients, limits::clients(own.proposal.class)),
        };
        if used < limit || service.clients.contains(&link) {
            return Ok(());
        }
        let presence = millis(service.app().spec().presence_ms);
        let dispensable = |link: &LinkId| {
            let client = self.links.get(link)?;
            let place = client.place.as_ref()?;
            let reasons = [place.source == new.source, self.now - client.heard >= presence, place.join.spare];
            Some((reasons.iter().position(|&applies| applies)?, client.heard, *link))
        };
        let victim = if new.join.spare { None } else { service.clients.iter().filter_map(dispensable).min() };
        let refused = victim.map_or(link, |(_, _, victim)| victim);
        let servers = Ranking::new(self.members, service).others(self.ip(refused));
        let full =
            Refusal { servers, ..Refusal::new(ErrorCode::Full, format!("this server is full, with {limit} sources")) };
        if refused == link {
            return Err(full);
        }
        self.unplace(refused);
        self.reply(refused, Reply::Error(full));
        Ok(())
    }

    /// Puts a client in a group, and with it every other link of the same source.
    fn enter(&mut self, link: LinkId, group: u8) {
        let Some(place) = self.links.get(&link).and_then(|client| client.place.as_ref()) else { return };
        let Some(service) = self.services.get_mut(&place.join.app) else { return };
        let (now, source) = (self.now, place.source);
        let mut moved = vec![link];
        if let Some(old) = service.group_of(now, source).filter(|&old| old != group) {
            service.attend(now, (old, source), None, false);
            let is_twin = |other: &LinkId| {
                *other != link && self.links[other].place.as_ref().is_some_and(|place| place.source == source)
            };
            moved.extend(service.clients.iter().copied().filter(is_twin));
        }
        service.attend(now, (group, source), None, true);

        let ranking = Ranking::new(self.members, service);
        let mut backlog = Vec::new();
        for link in moved {
            let Some(client) = self.links.get_mut(&link) else { continue };
            if let Some(place) = &mut client.place {
                place.group = Some(group);
                backlog.extend(place.backlog.drain(..).map(|request| (link, request)));
            }
            welcome(now, client, service, self.rules, &ranking, self.out);
        }
        backlog.into_iter().for_each(|(link, request)| self.request(link, Ok(request)));
    }

    fn take_part(&mut self, link: LinkId, request: Request) -> Result<(), Refusal> {
        let place = self.links.get_mut(&link).and_then(|client| client.place.as_mut());
        let Some((service, place)) = place.and_then(|place| Some((self.services.get_mut(&place.join.app)?, place)))
        else {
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
                place.act(self.now, link, group, (action, value, seq), service)?;
                service.attend(self.now, (group, place.source), place.stamp(seq), true);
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
        let app = app.or(joined).or(only).filter(|app| self.services.contains_key(app));
        let ranking = app.as_ref().map(|app| Ranking::new(self.members, &self.services[app]));
        let servers: Vec<_> = ranking.iter().flat_map(|ranking| ranking.offers(self.ip(link))).collect();
        if let Some(referred) = servers.first().filter(|_| placing).and_then(|best| self.members.referred(best.id)) {
            *referred += 1;
        }
        self.reply(link, Reply::Offer(Box::new(Offer { apps, app, servers })));
        self.take_part(link, Request::Here)
    }

    fn depart(&mut self, place: &Place, seq: Option<u64>) {
        if let Some((service, group)) = self.services.get_mut(&place.join.app).zip(place.group) {
            service.attend(self.now, (group, place.source), place.stamp(seq), false);
        }
    }

    fn count(&mut self) {
        self.members.own_mut().clients = self.services.values().map(|service| service.clients.len() as u32).sum();
    }

    fn ip(&self, link: LinkId) -> IpAddr {
        self.links.get(&link).map_or(IpAddr::from([0; 4]), |client| client.ip)
    }

    fn reply(&mut self, link: LinkId, reply: Reply) {
        if let Some(client) = self.links.get_mut(&link) {
            client.reply(self.now, reply, self.out);
        }
    }
}

fn welcome(now: Time, client: &mut Client, service: &Service, rules: Rules, ranking: &Ranking<'_>, out: &mut Outbox) {
    let Some(group) = client.place.as_ref().and_then(|place| place.group) else { return };
    let (spec, group) = (service.app().spec(), &service.app().groups()[usize::from(group)]);
    let joined = Joined {
        app: spec.name.clone(),
        epoch: service.settings.epoch,
        group: group.name.clone(),
        period_ms: spec.period_ms,
        presence_ms: spec.presence_ms,
        actions: group.specs(),
        servers: ranking.others(client.ip),
        links: rules.need(group.weights).min(2) as u8,
        live: service.is_live(),
        title: spec.title.clone(),
        groups: service.app().looks().filter(|look| spec.assign == Assign::Choose || look.name == group.name).collect(),
    };
    client.reply(now, Reply::Joined(Box::new(joined)), out);
}

fn assignment(now: Time, client: LinkId, place: &Place, had: Option<u8>) -> Pending {
    Pending { errand: Errand::Assign { source: place.source, had }, client, stamp: None, echo: None, at: now }
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
}
