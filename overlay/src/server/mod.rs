//! A node that takes sources, folds their values, and may host apps.
//!
//! This file routes inputs to the parts. What is done by the clock is in `chores`.

mod admission;
mod catalog;
mod chores;
mod client;
mod clients;
mod clock;
mod config;
mod courier;
mod dialer;
mod door;
mod fitness;
mod folds;
mod guesses;
mod herald;
mod holder;
mod joining;
mod links;
mod members;
mod offers;
mod operator;
mod relay;
mod results;
mod schedule;
mod service;
mod view;
mod welcome;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use sage_aggregation::{Keyed, Time};
use sage_qos::{Proposal, Rules};

use self::catalog::Catalog;
use self::chores::Chores;
use self::client::Client;
use self::clients::{Clients, Services};
pub use self::config::ServerConfig;
use self::dialer::Dialer;
pub(crate) use self::dialer::unreachable;
use self::door::{Caller, Door};
use self::fitness::Fitness;
use self::guesses::Guesses;
use self::herald::Herald;
pub(crate) use self::links::Links;
pub(crate) use self::members::Members;
use self::service::Service;
pub use self::view::Work;
use crate::host::Host;
use crate::outbox::Outbox;
use crate::settings::{AppTag, Settings};
use crate::tickets::Stubs;
use crate::wire::{self, Announcement, Batch, Beacon, Message, Rumour};
use crate::{
    AdapterMaker, ErrorCode, Hosting, Identity, Input, LinkId, Machine, NodeId, Output, Refusal, Request, Rng, limits,
    millis, speech,
};

/// The state machine of a server.
pub struct Server {
    identity: Identity,
    adapter: Option<AdapterMaker>,
    rules: Rules,
    rng: Rng,
    door: Door,
    links: Links,
    dialer: Dialer,
    members: Members,
    herald: Herald,
    fitness: Fitness,
    guesses: Guesses,
    catalog: Catalog,
    services: Services,
    hosts: Vec<Host>,
    clients: Keyed<LinkId, Client>,
    /// The clients that want an app's frames.
    watchers: BTreeMap<LinkId, String>,
    reading: bool,
    chores: Chores,
    out: Outbox,
}

impl Server {
    /// A server that knows nobody yet.
    pub fn new(now: Time, config: ServerConfig) -> Self {
        let (me, rules) = (config.identity.id(), Rules::new(config.replication_limit));
        let mut catalog = Catalog::default();
        let host = |hosting: Hosting| {
            let (app, stubs) = (hosting.app.clone(), Stubs::of(&hosting.app, &hosting.ticket_secret));
            let settings =
                Arc::new(Settings { host: me, epoch: config.incarnation, counter: 0, layout: 0, app, stubs });
            catalog.publish(now, settings.clone(), settings.sign(&config.identity));
            Host::new(now, settings, hosting)
        };
        let hosts: Vec<Host> = config.hosting.into_iter().map(host).collect();
        let beacon = Beacon {
            incarnation: config.incarnation,
            seq: 0,
            sent: now,
            interval_ms: 0,
            leaving: false,
            listen: Vec::new(),
            http: Vec::new(),
            proposal: Proposal::empty(config.class, config.capacity.min(limits::CAPACITY)),
            replication_limit: rules.limit(),
            clients: 0,
            room: limits::clients(config.class),
            periods: Vec::new(),
            hosting: hosts.iter().map(|host| host.tag).collect(),
            serving: Vec::new(),
            folding: Vec::new(),
        };
        Self {
            identity: config.identity,
            adapter: config.adapter,
            rules,
            rng: Rng::seed_from_u64(config.seed),
            door: Door::new(me, config.key),
            links: Links::new(me),
            dialer: Dialer::default(),
            fitness: Fitness::new(now, &beacon.proposal),
            guesses: Guesses::default(),
            members: Members::new(me, beacon),
            herald: Herald::new(now),
            catalog,
            services: Services::new(),
            hosts,
            clients: Keyed::default(),
            watchers: BTreeMap::new(),
            reading: false,
            chores: Chores::new(now),
            out: Outbox::default(),
        }
    }

    fn apply(&mut self, now: Time, input: Input<'_>) {
        match input {
            Input::Wake => self.wake(now),
            Input::Found(address, node) => {
                self.dialer.found(now, address, node);
                self.chores.hurry(now);
            }
            Input::Opened(link, node, address) => self.door.open(now, link, node, address, &mut self.out),
            Input::Accepted(link, address) => self.admit(now, link, address, false),
            Input::Received(link, bytes) => self.receive(now, link, bytes),
            Input::Closed(link) => self.forget(now, link),
            Input::Foreign(link) => self.dialer.answered(now, link, None),
            Input::Gossip(author, bytes) => match Rumour::open(bytes, self.door.key.as_ref(), author) {
                Some(Rumour::Beacon(beacon)) => self.hear_member(now, author, beacon, None),
                Some(Rumour::Settings(announcement)) => self.learn(now, author, announcement),
                Some(Rumour::Suspect(node)) if node == self.members.me() => self.herald.refute(now),
                Some(Rumour::Suspect(node)) => self.members.suspect(now, node),
                None => {}
            },
            Input::Addresses { listen, http } => {
                let few = |addresses: &[SocketAddr]| addresses.iter().copied().take(limits::ADDRESSES).collect();
                let own = self.members.own_mut();
                (own.listen, own.http) = (few(listen), few(http));
            }
            Input::Behind(lag) => self.note_lag(lag),
            Input::Reading(reading) => {
                self.reading = reading;
                self.chores.hurry(now);
            }
            Input::Stored(app) => {
                self.hosts
                    .iter_mut()
                    .filter(|host| host.settings.app.name() == app)
                    .for_each(|host| host.stored(&mut self.out));
            }
            Input::Computed(finished) => {
                self.services.values_mut().for_each(|service| service.computed(now, finished, &mut self.out));
                self.hosts.iter_mut().for_each(|host| host.computed(now, finished, &mut self.out));
            }
            Input::Stop => self.stop(now),
            Input::Reached(_) => {}
        }
    }

    fn receive(&mut self, now: Time, link: LinkId, bytes: &[u8]) {
        if let Some(client) = self.clients.get_mut(&link) {
            if client.admit(now, &mut self.out) {
                let native = client.native;
                self.hear_client(now, link, native, bytes);
            }
        } else if let Some(node) = self.links.hear(now, link) {
            match wire::decode(bytes) {
                Ok(message) => self.hear_server(now, link, node, message),
                Err(error) => self.door.report(node, format!("server {}: {error}", node.short()), &mut self.out),
            }
        } else {
            match self.door.greet(link, bytes, &mut self.out) {
                Some(Caller::Server(node, opened)) => self.welcome(now, link, node, opened),
                Some(Caller::Visitor(address)) => self.admit(now, link, address, true),
                Some(Caller::Refused) => self.dialer.answered(now, link, None),
                None => {}
            }
        }
    }

    fn hear_client(&mut self, now: Time, link: LinkId, native: bool, bytes: &[u8]) {
        if !native {
            return self.clients(now).request(link, Request::from_json(bytes));
        }
        let unreadable = |cause: String| Refusal::new(ErrorCode::BadMessage, cause);
        let request = match speech::check_size(bytes).map(|()| wire::decode(bytes)) {
            Ok(Ok(Message::Request(request))) => Ok(request),
            Ok(Ok(Message::AskStatus)) => return self.out.send(link, Message::Status(Box::new(self.status()))),
            Ok(Ok(Message::Watch(app))) => {
                self.watchers.insert(link, app);
                return self.chores.hurry(now);
            }
            Ok(Ok(_)) => Err(unreadable("only servers may send that".into())),
            Ok(Err(error)) => Err(unreadable(error.to_string())),
            Err(refusal) => Err(refusal),
        };
        self.clients(now).request(link, request);
    }

    fn hear_server(&mut self, now: Time, link: LinkId, from: NodeId, message: Message) {
        let Self { hosts, services, links, out, .. } = self;
        match message {
            Message::Ping(ping) => links.pinged(now, link, &ping, out),
            Message::Member(node, life_ms, beacon) => {
                // Hearsay is the answer to this side's hello, so it may be as old as the link, and its subject dead since.
                let hearsay = (node != from).then(|| millis(life_ms).saturating_sub(links.age(now, link)));
                self.hear_member(now, node, *beacon, hearsay)
            }
            Message::Settings(announcement) => self.learn(now, from, announcement),
            Message::Ready(tag) => host(hosts, tag).into_iter().for_each(|host| host.ready(link, from, out)),
            Message::Subscribe(tag, wanted) => {
                host(hosts, tag).into_iter().for_each(|host| host.subscribe(link, wanted))
            }
            Message::Errands(tag, errands) => {
                if let Some(host) = host(hosts, tag) {
                    host.errands(now, link, from, errands, out);
                }
            }
            Message::Report(report) => match (host(hosts, report.tag), service(services, report.tag)) {
                (Some(host), _) => host.report(now, report),
                (_, Some(service)) => service.absorb_report(report, out),
                _ => {}
            },
            Message::Batch(batch) => match (batch.to, service(services, batch.tag)) {
                (Some(holder), _) => out.send_all(links.to(now, holder), &Message::Batch(Batch { to: None, ..batch })),
                (None, Some(service)) => service.absorb_batch(now, batch),
                _ => {}
            },
            Message::Table(tag, table) => {
                if let Some(service) = service(services, tag) {
                    service.adopt_table(now, link, table, links, out);
                    self.chores.hurry(now);
                }
            }
            Message::Amendment(tag, amendment) => {
                // One that does not fit was sent before the table that this server is waiting for.
                if let Some(table) = service(services, tag).and_then(|service| amendment.apply(service.table()?)) {
                    self.hear_server(now, link, from, Message::Table(tag, Arc::new(table)));
                }
            }
            Message::Receipts(tag, receipts) => {
                if let Some(service) = service(services, tag).filter(|service| service.settings.host == from) {
                    let settings = service.settings.clone();
                    self.clients(now).receipts(settings.app.name(), receipts);
                }
            }
            Message::Frame(frame) => {
                let Some(service) = services.get_mut(&frame.app).filter(|service| service.is_uplink(link)) else {
                    return;
                };
                let app = &service.settings.app;
                if !service.listeners.is_empty() && service.results.absorb(now, app, &frame) {
                    service.results.tell(now, app, service.listeners.iter().copied(), &mut self.clients, out);
                }
                let watchers = self.watchers.iter().filter(|(_, app)| **app == frame.app).map(|(&link, _)| link);
                out.send_all(watchers, &Message::Frame(frame.clone()));
                out.outputs.extend(self.reading.then_some(Output::Seen(frame)));
            }
            _ => {}
        }
    }

    fn hear_member(&mut self, now: Time, node: NodeId, beacon: Beacon, hearsay: Option<Duration>) {
        if beacon.leaving && hearsay.is_none() {
            self.catalog.host_left(node, beacon.incarnation);
        }
        self.members.hear(now, node, beacon, hearsay, &mut self.out);
    }

    fn learn(&mut self, now: Time, from: NodeId, announcement: Announcement) {
        if let Err(fault) = self.catalog.learn(now, self.members.me(), announcement) {
            self.door.report(from, format!("ignored an app's settings from {}: {fault}", from.short()), &mut self.out);
        }
        self.chores.hurry(now);
    }

    /// Tells a server on a new link all that gossip will not repeat. Members come before settings, so
    /// that it never chooses tasks without knowing who holds them.
    fn welcome(&mut self, now: Time, link: LinkId, node: NodeId, opened: Time) {
        self.dialer.answered(now, link, Some(node));
        self.members.renew(now);
        self.out.send(link, Message::Member(self.members.me(), 0, self.members.own().clone().into()));
        if self.members.beacon(node).is_none() {
            self.members.snapshot(now).for_each(|member| self.out.send(link, member));
        }
        self.catalog.announcements(now, None).for_each(|settings| self.out.send(link, Message::Settings(settings)));
        self.links.add(now, link, node, opened, &mut self.out);
        self.chores.hurry(now);
    }

    fn admit(&mut self, now: Time, link: LinkId, address: SocketAddr, native: bool) {
        if self.clients.len().saturating_sub(self.members.own().clients as usize) >= limits::IDLE_LINKS {
            return self.out.push(Output::Close(link));
        }
        self.clients.insert(link, Client::new(now, link, address.ip(), native));
    }

    fn forget(&mut self, now: Time, link: LinkId) {
        self.clients(now).unplace(link);
        self.clients.swap_remove(&link);
        self.watchers.remove(&link);
        self.door.closed(link);
        self.dialer.closed(link);
        if self.links.remove(link).is_some() {
            self.hosts.iter_mut().for_each(|host| host.closed(link));
            self.chores.hurry(now);
        }
    }

    fn stop(&mut self, now: Time) {
        // What sources said last, their leaves above all, should not go down with this server.
        self.services.values_mut().for_each(|service| service.flush_all(now, &mut self.out));
        self.members.own_mut().leaving = true;
        let goodbye = self.herald.proclaim(now, &mut self.members);
        let servers: BTreeSet<LinkId> = self.links.all().map(|(link, ..)| link).collect();
        self.out.send_all(servers.iter().copied(), &Message::Member(self.members.me(), 0, goodbye.clone().into()));
        self.gossip(&Rumour::Beacon(goodbye));
        self.out.outputs.extend(servers.iter().chain(self.clients.keys()).map(|&link| Output::Close(link)));
        self.out.push(Output::Done(Ok(())));
    }

    fn gossip(&mut self, rumour: &Rumour) {
        self.out.push(Output::Gossip(rumour.seal(self.door.key.as_ref(), self.members.me())));
    }

    /// Delivers this server's messages to itself.
    fn deliver(&mut self, now: Time) {
        while let Some(message) = self.out.local.pop_front() {
            self.hear_server(now, LinkId::LOCAL, self.members.me(), message);
        }
    }

    fn clients(&mut self, now: Time) -> Clients<'_> {
        let Self { rules, clients, services, members, guesses, out, .. } = self;
        Clients { now, rules: *rules, links: clients, services, members, guesses, out }
    }
}

impl Machine for Server {
    fn handle(&mut self, now: Time, input: Input<'_>, out: &mut Vec<Output>) {
        self.apply(now, input);
        self.deliver(now);
        out.append(&mut self.out.outputs);
    }

    fn deadline(&self) -> Time {
        let ticks = self.hosts.iter().map(Host::deadline).chain(self.services.values().map(Service::deadline));
        ticks.fold(self.chores.deadline(), Time::min)
    }
}

fn host(hosts: &mut [Host], tag: AppTag) -> Option<&mut Host> {
    hosts.iter_mut().find(|host| host.tag == tag)
}

fn service(services: &mut Services, tag: AppTag) -> Option<&mut Service> {
    services.values_mut().find(|service| service.tag == tag)
}
