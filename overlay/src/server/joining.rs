//! Takes a source in: its code, room for it, and its group.

use super::admission;
use super::client::{Place, busy};
use super::clients::Clients;
use super::courier::Pending;
use super::guesses::Turn;
use super::offers::Ranking;
use super::welcome::welcome;
use crate::app::Assign;
use crate::wire::Errand;
use crate::{ErrorCode, Join, LinkId, Refusal, Reply, limits, millis};

impl Clients<'_> {
    pub fn answer_join(&mut self, link: LinkId, join: Join) {
        if let Err(refusal) = self.join(link, join) {
            self.reply(link, Reply::Error(refusal));
        }
    }

    pub fn ask_to_join(&mut self, link: LinkId, join: Join) -> Result<(), Refusal> {
        let too_fast = |message: &str| Err(Refusal::new(ErrorCode::TooFast, message));
        // Asking for an app that has yet to start costs nothing, and programs do it in a loop.
        if !self.services.contains_key(&join.app) {
            return self.join(link, join);
        } else if !self.links.get_mut(&link).is_some_and(|client| client.joins.take(self.now)) {
            return too_fast("this link has joined too often; wait a second");
        } else if join.code.is_none() || !self.services[&join.app].app().needs_code() {
            return self.join(link, join);
        }
        match self.guesses.take_turn(self.now, self.ip(link), link, join) {
            Turn::Now(join) => self.join(link, join),
            Turn::Later => Ok(()),
            Turn::Never => too_fast("too many wrong codes have come from this address; try again in a while"),
        }
    }

    fn join(&mut self, link: LinkId, join: Join) -> Result<(), Refusal> {
        let (source, wanted) = admission::check(self.services, &join).inspect_err(|refusal| {
            if refusal.code == ErrorCode::BadCode && join.code.is_some() {
                self.guesses.wrong(self.now, self.ip(link));
            }
        })?;
        let (app, follows) = (self.services[&join.app].name.clone(), admission::is_following(self.services, &join));
        let (now, place) = (self.now, Place::new(source, join, app));
        self.check_address(link, &place.join.app)?;
        self.make_room(link, &place)?;
        if let Some(old) = self.unplace(link).filter(|old| old.source != place.source) {
            self.depart(&old, None);
        }
        let Some((client, service)) = self.links.get_mut(&link).zip(self.services.get_mut(&place.join.app)) else {
            return Ok(());
        };
        if service.relayed() >= limits::RELAYED {
            return Err(busy());
        }
        if follows {
            service.met.get_or_insert_with(source, || ());
            service.courier.carry(Pending::plain(now, LinkId::LOCAL, Errand::Vouch(source)));
        }
        let only = (service.app().groups().len() == 1).then_some(0);
        let chosen = wanted.filter(|_| service.app().spec().assign == Assign::Choose);
        let chosen = chosen.or(only).or_else(|| service.group_of(now, place.source));
        let group = chosen.filter(|_| !service.switches().locked || service.met.contains(&place.source));
        let errand = Errand::Assign { source: place.source, had: wanted.filter(|_| place.join.resume), chosen };
        if group.is_none() && !service.courier.carry(Pending::plain(now, link, errand)) {
            return Err(busy());
        }
        service.clients.insert(link);
        service.listeners.extend(place.join.results.then_some(link));
        client.place = Some(place);
        self.count();
        if let Some(group) = group {
            self.enter(link, group);
        }
        Ok(())
    }

    fn check_address(&self, link: LinkId, app: &str) -> Result<(), Refusal> {
        let (service, ip) = (&self.services[app], self.ip(link));
        let Some(limit) = service.app().spec().max_clients_per_address else { return Ok(()) };
        match service.clients.iter().filter(|&&other| other != link && self.ip(other) == ip).count() < limit as usize {
            true => Ok(()),
            false => {
                Err(Refusal::new(ErrorCode::Full, format!("this address has {limit} links to this server already")))
            }
        }
    }

    /// A full server gives up a link that somebody can do without, rather than turn a person away.
    fn make_room(&mut self, link: LinkId, new: &Place) -> Result<(), Refusal> {
        let (service, own) = (&self.services[&new.join.app], self.members.own());
        let (used, limit) = match service.app().spec().max_clients {
            Some(limit) => (service.clients.len() as u32, limit),
            None => (own.clients, own.room),
        };
        if used < limit || service.clients.contains(&link) {
            return Ok(());
        }
        let presence = service.stretched(millis(service.app().spec().presence_ms));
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
    pub fn enter(&mut self, link: LinkId, group: u8) {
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
        service.met.get_or_insert_with(source, || ());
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
}
