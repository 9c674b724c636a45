//! What a server does by the clock: its ticks, and the upkeep that makes soft state converge.
//!
//! Upkeep compares what is with what should be, rather than reacting to each event, so there is no
//! order of events that it can miss.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use sage_aggregation::{Time, quoted};

use super::Server;
use super::clients::featured;
use super::service::Service;
use crate::wire::Rumour;
use crate::{Machine, NodeId, Output};

const EVERY: Duration = Duration::from_millis(100);
/// After news, so that a burst of it is dealt with at once.
const SOON: Duration = Duration::from_millis(10);
const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// Gossip is not kept for latecomers. They get settings on their first link, and by this if not.
const REPUBLISH_EVERY: Duration = Duration::from_secs(20);

pub(super) struct Chores {
    next: Time,
    next_sweep: Time,
    next_publish: Time,
    browsing: Option<Duration>,
    /// The members that a host heard last time.
    heard: BTreeSet<NodeId>,
}

impl Chores {
    pub fn new(now: Time) -> Self {
        Self { next: now, next_sweep: now, next_publish: now, browsing: None, heard: BTreeSet::new() }
    }

    pub fn deadline(&self) -> Time {
        self.next
    }

    pub fn hurry(&mut self, now: Time) {
        self.next = self.next.min(now + SOON);
    }
}

impl Server {
    /// From the leaves to the root, so that a lone host's own events make this tick's frame.
    pub(super) fn wake(&mut self, now: Time) {
        self.note_lag(now - self.deadline());
        self.services.values_mut().for_each(|service| service.flush(now, &mut self.out));
        self.deliver(now);
        self.services.values_mut().for_each(|service| service.report(now, &self.links, &mut self.out));
        self.deliver(now);
        self.hosts.iter_mut().for_each(|host| host.wake(now, &mut self.out));
        if now >= self.chores.next {
            self.chores.next = now + EVERY;
            self.tend_members(now);
            self.tend_apps(now);
            self.tend_load(now);
            self.tend_work(now);
            self.tend_links(now);
            self.tend_clients(now);
        }
    }

    fn tend_members(&mut self, now: Time) {
        self.links.all().for_each(|(_, node, heard)| self.members.vouch(node, heard));
        for (node, addresses) in self.members.expire(now, &mut self.out) {
            addresses.into_iter().for_each(|address| self.dialer.found(now, address, Some(node)));
        }
        // A host has a link to every server, so it is the first to know of a death.
        if !self.hosts.is_empty() {
            let audible = self
                .links
                .all()
                .filter(|&(link, ..)| self.links.is_audible(now, link))
                .map(|(_, node, _)| node)
                .collect();
            for node in &std::mem::replace(&mut self.chores.heard, audible) - &self.chores.heard {
                if self.members.beacon(node).is_some() {
                    self.members.suspect(now, node);
                    self.gossip(&Rumour::Suspect(node));
                }
            }
        }
        // Every node answers every query, so queries must thin out as nodes are added.
        let interval = Duration::from_secs(5) * self.members.all().len().div_ceil(8).next_power_of_two().min(16) as u32;
        if self.chores.browsing.replace(interval) != Some(interval) {
            self.out.push(Output::Browse(Some(interval)));
        }
    }

    /// Keeps one service for each app that a name means.
    fn tend_apps(&mut self, now: Time) {
        self.catalog.tend(now, &self.members, &mut self.out);
        let is_served = |settings| self.services.values().any(|service| Arc::ptr_eq(&service.settings, settings));
        let new: Vec<_> = self.catalog.current().filter(|settings| !is_served(settings)).cloned().collect();
        for settings in new {
            let name = settings.app.name().to_owned();
            match self.services.get_mut(&name) {
                Some(service) if service.tag == settings.tag() && service.app().has_layout_of(&settings.app) => {
                    service.amend(settings, self.adapter.as_ref());
                }
                Some(service)
                    if (&service.settings.app, &service.settings.stubs) == (&settings.app, &settings.stubs) =>
                {
                    service.resume(now, settings);
                    self.clients(now).remind_host(&name);
                }
                old => {
                    let mut service =
                        Service::new(self.members.me(), settings, self.rng.random(), self.adapter.as_ref());
                    old.into_iter().for_each(|old| service.inherit(now, old));
                    self.services.insert(name, service).into_iter().for_each(|old| self.clients(now).rejoin(&old));
                }
            }
        }
        let ended: Vec<_> = self.services.extract_if(.., |_, service| !self.catalog.knows(service.tag)).collect();
        for (name, service) in ended {
            self.out.tell(format!("{} has ended: its host did not come back", quoted(&name)));
            self.clients(now).rejoin(&service);
        }
        if now >= self.chores.next_publish && self.links.all().next().is_some() {
            self.chores.next_publish = now + REPUBLISH_EVERY;
            let own: Vec<_> = self.catalog.announcements(now, Some(self.members.me())).collect();
            own.into_iter().for_each(|settings| self.gossip(&Rumour::Settings(settings)));
        }
    }

    pub(super) fn note_lag(&mut self, lag: Duration) {
        self.services.values_mut().for_each(|service| service.governor.waited(lag));
    }

    /// Stretches periods under overload, and sheds work if that lasts.
    fn tend_load(&mut self, now: Time) {
        let overloaded =
            self.services.values_mut().filter_map(|service| service.governor.tend(now).then_some(())).count() > 0;
        let others = self.members.all().len() > 1;
        let own = self.members.own_mut();
        let stretched =
            self.services.values().filter(|service| service.governor.period_ms() > service.app().spec().period_ms);
        own.periods = stretched.map(|service| (service.tag, service.governor.period_ms())).collect();
        self.members.changed |= self.fitness.tend(now, overloaded, others, &mut own.proposal, &mut self.out);
        self.services.values_mut().for_each(|service| service.follow_period(now, &self.members, &mut self.out));
    }

    /// Selects tasks, seats holders, and tells the others.
    fn tend_work(&mut self, now: Time) {
        for (name, service) in &mut self.services {
            let wants_frames = self.reading || self.watchers.values().any(|app| app == name);
            service.tend(now, &self.links, wants_frames, &mut self.out);
        }
        let tasks = self.services.values().flat_map(|service| service.settings.tasks()).collect();
        self.herald.select(now, self.rules, tasks, &mut self.members);
        self.hosts.iter_mut().for_each(|host| host.reseat(now, self.rules, &self.links, &self.members, &mut self.out));

        let own = self.members.own_mut();
        own.serving = self.services.values().filter(|service| service.is_live()).map(|service| service.tag).collect();
        let folding = self
            .services
            .values()
            .flat_map(|service| service.settings.tasks().map(|task| task.id).zip(service.folding()));
        own.folding = folding.filter(|&(_, sources)| sources > 0).take(crate::limits::CAPACITY as usize).collect();
        if self.herald.is_due(now, &self.members) {
            let beacon = self.herald.proclaim(now, &mut self.members);
            self.gossip(&Rumour::Beacon(beacon));
        }
        if now >= self.chores.next_sweep {
            self.chores.next_sweep = now + SWEEP_EVERY;
            self.services.values_mut().for_each(|service| service.sweep(now));
            self.guesses.sweep(now, |link| self.clients.contains_key(&link));
        }
    }

    fn tend_links(&mut self, now: Time) {
        // A link to the host of an unknown app brings its settings.
        let unknown_hosts =
            self.members.all().filter(|(_, beacon)| beacon.hosting.iter().any(|&tag| !self.catalog.knows(tag)));
        let needed: BTreeSet<NodeId> = (self.services.values().flat_map(Service::needs))
            .chain(unknown_hosts.map(|(node, _)| node))
            .chain(self.members.neighbours())
            .chain(self.dialer.pinned())
            .collect();
        self.dialer.tend(now, &needed, &self.links, &self.members, &mut self.out);
        let mut spent = self.links.tend(now, &needed, &mut self.out);
        spent.extend(self.door.overdue(now));
        spent.extend(
            self.clients.values_mut().filter_map(|client| (!client.tend(now, &mut self.out)).then_some(client.link)),
        );
        for link in spent {
            self.forget(now, link);
            self.out.push(Output::Close(link));
        }
    }

    /// Tells sources what has changed, and answers the joins that have waited.
    fn tend_clients(&mut self, now: Time) {
        let featured = featured(&self.services);
        self.services.values_mut().for_each(|service| service.gather_news(now, &self.members, featured.clone()));
        if self.clients(now).announce() {
            self.chores.hurry(now);
        }
        while let Some((link, join)) = self.guesses.next(now) {
            self.clients(now).answer_join(link, join);
        }
    }
}
