//! The line of succession: which server is asked to be the standby.
//!
//! Devices that host the app themselves come first, and then plain servers by their QoS rank. A standby keeps its place
//! until a server of a higher tier is there, since each change costs a copy of the show.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::Time;
use sage_qos::{Class, View};

use super::Active;
use crate::host::Requester;
use crate::host::common::Common;
use crate::host::{Context, own_app_hash};
use crate::identity::{LinkId, NodeId, standby_token};
use crate::timeouts::{BEHIND_BACKOFF, BEHIND_TIMEOUT, COMMISSION_TIMEOUT, UNANSWERED_BACKOFF};
use crate::wire::{Beacon, Commission, Message};

#[derive(Default)]
pub(in crate::host) struct Line {
    /// The servers that could be the standby.
    candidates: BTreeMap<NodeId, Candidate>,
    /// The server that has been asked, and when.
    asked: Option<(NodeId, Time)>,
    /// Until when each server that has failed as the standby comes last.
    passed_over: BTreeMap<NodeId, Time>,
    behind_since: Option<Time>,
    /// What the last commission was made from, and when it was sent.
    commissioned: Option<(Commissioned, Time)>,
    pub named: Option<Named>,
    /// The standby, once the app has been handed over to it.
    pub heir: Option<NodeId>,
}

/// The device that the operator is handing the show to.
pub(in crate::host) struct Named {
    pub node: NodeId,
    /// None if the order has been answered.
    pub requester: Option<Requester>,
    pub since: Time,
}

#[derive(Clone, Copy)]
struct Candidate {
    link: LinkId,
    tier: Tier,
}

/// The fields are in the order of their weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Tier {
    is_named: bool,
    is_reliable: bool,
    is_host: bool,
    /// A second process on the host's machine dies with it.
    is_elsewhere: bool,
    has_capacity: bool,
    class: Reverse<Class>,
}

#[derive(Clone, Copy, PartialEq)]
struct Commissioned {
    link: LinkId,
    is_crew: bool,
    version: (u64, u64, Option<u64>),
}

impl Line {
    pub fn has(&self, node: NodeId) -> bool {
        self.candidates.contains_key(&node)
    }

    /// Whether `node`, which has asked, may be the standby while `standby` is.
    pub fn lets_follow(&self, node: NodeId, standby: Option<NodeId>) -> bool {
        match self.asked {
            _ if standby == Some(node) => true,
            Some((asked, _)) => asked == node,
            None => standby.is_none() && self.has(node),
        }
    }

    pub fn on_paired(&mut self, node: NodeId) {
        self.asked.take_if(|&mut (asked, _)| asked == node);
        self.behind_since = None;
        self.commissioned = None;
    }

    fn pass_over(&mut self, now: Time, node: NodeId, backoff: Duration) {
        self.passed_over.insert(node, now + backoff);
    }
}

impl Active {
    /// Asks the first in line to stand by, unless the standby is as good. Keeps the standby's commission up to date.
    pub(super) fn follow_line(&mut self, cx: &mut Context<'_>, common: &Common) {
        let standby = self.standby(common);
        let line = &mut self.line;
        line.passed_over.retain(|_, until| cx.now < *until);
        if let Some((silent, _)) =
            line.asked.take_if(|(_, at)| cx.now - *at >= COMMISSION_TIMEOUT + cx.membership.links.slack)
        {
            line.pass_over(cx.now, silent, UNANSWERED_BACKOFF);
        }
        // On a full channel any standby would be behind.
        let is_copying = std::mem::take(&mut self.replication.has_copied);
        let is_behind =
            standby.is_some() && !self.replication.is_in_step() && !is_copying && !cx.membership.links.is_sparing();
        line.behind_since = is_behind.then(|| line.behind_since.unwrap_or(cx.now));
        if let Some(slow) = standby.filter(|_| line.behind_since.is_some_and(|since| cx.now - since >= BEHIND_TIMEOUT))
        {
            line.pass_over(cx.now, slow, BEHIND_BACKOFF);
        }
        // A standby that has not answered its pairing may have left the line, and comes back when it is asked again.
        if !self.replication.has_merged() && !is_copying {
            line.commissioned.take_if(|(_, at)| cx.now - *at >= COMMISSION_TIMEOUT + cx.membership.links.slack);
        }
        self.find_candidates(cx, common);

        let current = standby.and_then(|node| self.line.candidates.get(&node)).map(|candidate| candidate.tier);
        let is_outranked = self.line.candidates.values().any(|candidate| Some(candidate.tier) > current);
        let first = (is_outranked && self.line.asked.is_none()).then(|| self.first_in_line(cx, common)).flatten();
        if let Some((node, candidate)) = first.filter(|(_, candidate)| Some(candidate.tier) > current) {
            self.line.asked = Some((node, cx.now));
            self.line.commissioned = None;
            self.commission(cx, common, candidate.link);
        } else if let Some(link) = self.replication.link().filter(|_| self.line.asked.is_none()) {
            self.commission(cx, common, link);
        }
    }

    pub(super) fn find_candidates(&mut self, cx: &Context<'_>, common: &Common) {
        let membership = &*cx.membership;
        let own = membership.members.own();
        let has_algorithms = common.show().stage.app.algorithms().next().is_some();
        let name = own_app_hash(common.name());
        let machine = |beacon: &Beacon| beacon.listen.first().map(|address| address.ip());
        let candidate = |(&link, &node): (&LinkId, &NodeId)| {
            let beacon = membership.members.beacon(node)?;
            let device = membership.links.get(link)?.device?.id;
            let is_host = !beacon.own_apps.is_empty();
            let is_able = if is_host {
                beacon.own_apps.contains(&name)
                    && beacon.shows.contains(&common.trust.show)
                    && common.trust.is_crew(membership, link)
            } else {
                let can_grant = common.trust.mandate.as_ref().is_none_or(|mandate| mandate.can_grant(device));
                let is_trusted = common.may_mirror(membership, link) && !common.trust.expelled.contains(&device);
                !beacon.carries_none && !has_algorithms && can_grant && is_trusted
            };
            let tier = Tier {
                is_named: self.line.named.as_ref().is_some_and(|named| named.node == node),
                is_reliable: !self.line.passed_over.contains_key(&node),
                is_host,
                is_elsewhere: machine(beacon) != machine(own),
                has_capacity: is_host || beacon.proposal.capacity > 0,
                class: Reverse(if is_host { Class::High } else { beacon.proposal.class }),
            };
            let is_in_use = membership.links.responsive_to(cx.now, node) == Some(link);
            let is_usable = is_in_use || membership.links.is_responsive(cx.now, link);
            (is_able && is_usable).then_some((is_in_use, node, Candidate { link, tier }))
        };
        let mut candidates = Vec::from_iter(self.followers.ready.iter().filter_map(candidate));
        candidates.sort_by_key(|&(is_in_use, ..)| is_in_use);
        self.line.candidates = candidates.into_iter().map(|(_, node, candidate)| (node, candidate)).collect();
    }

    /// A standby on a slow or relayed link would delay every confirmation, so its class counts only among the near.
    fn first_in_line(&self, cx: &Context<'_>, common: &Common) -> Option<(NodeId, Candidate)> {
        let members = &cx.membership.members;
        let proposals = self.line.candidates.keys().filter_map(|&node| Some((node, &members.beacon(node)?.proposal)));
        let view = View::new(cx.rules, &cx.apps.tasks(), proposals);
        let rank = |&(place, node, Candidate { link, tier }): &(usize, NodeId, Candidate)| {
            let is_near = !cx.membership.links.is_relayed(link) && !self.placement.table.distant.contains(&node);
            let standing = (tier.is_named, tier.is_reliable, tier.is_host, tier.is_elsewhere, is_near);
            (standing, tier, common.trust.has_server(node), Reverse(place))
        };
        let ranked = view.ranked().enumerate().map(|(place, node)| (place, node, self.line.candidates[&node]));
        ranked.max_by_key(rank).map(|(_, node, candidate)| (node, candidate))
    }

    /// Sends the server on `link` what a takeover needs besides the journal, unless it has that.
    fn commission(&mut self, cx: &mut Context<'_>, common: &Common, link: LinkId) {
        let is_crew = common.trust.is_crew(cx.membership, link);
        let secrets = common.show().devices.secrets.first().map_or(0, |secrets| secrets.at);
        let version = (common.pages.version, secrets, common.file.as_ref().map(|file| file.version));
        let commissioned = Commissioned { link, is_crew, version };
        let Some((node, device)) = cx.membership.links.get(link).and_then(|own| Some((own.node, own.device?.id)))
        else {
            return;
        };
        if self.line.commissioned.is_some_and(|(last, _)| last == commissioned) {
            return;
        }
        self.line.commissioned = Some((commissioned, cx.now));
        // An output's name has the addresses of the rig after its kind.
        let name = |name: &String| if is_crew { name.clone() } else { name.split(' ').take(1).collect() };
        let commission = Commission {
            show: common.trust.show,
            app: common.name().into(),
            mandate: common.trust.mandate.as_ref().map(|mandate| mandate.grant(&common.config.device, device, is_crew)),
            token: standby_token(&common.config.token_hash, common.trust.show, node),
            token_checks: common.token_checks(),
            rig: common.rig().iter().map(name).collect(),
            pages: common.pages.list(common.own_pages()),
        };
        cx.out.send(link, Message::Commission(Box::new(commission)));
    }
}
