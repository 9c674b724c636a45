//! Tells each server its place in the show: crew get the guarded settings, and a guest hears that it must wait.

use std::collections::{BTreeMap, BTreeSet};

use sage_aggregation::Time;

use crate::host::{Context, HostedShow};
use crate::identity::{LinkId, NodeId, offer_code};
use crate::timeouts::EXCLUSION_INTERVAL;
use crate::wire::settings::Settings;
use crate::wire::{Exclusion, Message};

#[derive(Default)]
pub(in crate::host) struct Admissions {
    /// The links to crew that have been sent the guarded settings.
    admitted: BTreeSet<LinkId>,
    /// When each guest was last told that it is one.
    excluded: BTreeMap<LinkId, Time>,
    /// When second hosts were last asked to join.
    pub(super) enlisted: Option<Time>,
    /// The devices whose offer the log has, and those whose offer the operator has dismissed.
    pub(super) logged: BTreeSet<NodeId>,
    pub(super) dismissed: BTreeSet<NodeId>,
}

impl HostedShow {
    /// Returns the links that should be closed.
    pub(in crate::host) fn tell_servers(&mut self, cx: &mut Context<'_>) -> Vec<LinkId> {
        if self.trust.has_key {
            return Vec::new();
        }
        self.admit_crew(cx);
        if self.trust.is_guest() || self.apps.iter().all(|hosted| hosted.tag().is_none()) {
            self.admissions.excluded.clear();
            return Vec::new();
        }
        self.log_offers(cx);
        self.enlist_hosts(cx);
        self.exclude_guests(cx)
    }

    fn admit_crew(&mut self, cx: &mut Context<'_>) {
        let membership = &*cx.membership;
        let links = membership.links.all().map(|link| link.id);
        let crew = BTreeSet::from_iter(links.filter(|&link| self.trust.is_crew(membership, link)));
        let me = membership.members.me();
        let is_own =
            |settings: &Settings| settings.is_guarded && settings.host == me && settings.show == self.trust.show;
        let new = Vec::from_iter(crew.difference(&self.admissions.admitted).copied());
        if !new.is_empty() {
            for announcement in membership.catalog.announcements(cx.now, is_own) {
                cx.out.send_all(new.iter().copied(), &Message::Settings(announcement));
            }
        }
        self.admissions.admitted = crew;
    }

    /// Returns the links to crew that a guest relays. Each will try another relay.
    fn exclude_guests(&mut self, cx: &mut Context<'_>) -> Vec<LinkId> {
        let Some(mandate) = &self.trust.mandate else { return Vec::new() };
        let membership = &*cx.membership;
        let mut excluded = BTreeMap::new();
        let mut unsafe_links = Vec::new();
        for link in membership.links.all().filter(|link| !self.admissions.admitted.contains(&link.id)) {
            let Some(device) = link.device.map(|device| device.id) else { continue };
            let beacon = membership.members.beacon(link.node);
            let is_second_host = beacon.is_some_and(|own| !own.own_apps.is_empty() && own.shows.contains(&self.id()));
            if self.trust.has_device(device) {
                unsafe_links.extend(self.trust.is_guarded.then_some(link.id));
            } else if self.trust.is_guarded || is_second_host {
                let last = self.admissions.excluded.get(&link.id).filter(|&&at| cx.now - at < EXCLUSION_INTERVAL);
                excluded.insert(link.id, last.copied().unwrap_or(cx.now));
                if last.is_none() {
                    let has_offer = self.trust.is_authentic(membership, link.id);
                    let exclusion = Exclusion {
                        mandate: mandate.clone(),
                        apps: self.apps.iter().map(|hosted| hosted.name().into()).collect(),
                        code: has_offer.then(|| offer_code(&self.config.token_hash, device)),
                    };
                    cx.out.send(link.id, Message::Exclusion(Box::new(exclusion)));
                }
            }
        }
        self.admissions.excluded = excluded;
        unsafe_links
    }
}
