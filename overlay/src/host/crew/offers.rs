//! The devices that the operator can accept, expel or hand over to, and how an order names one.

use std::collections::BTreeMap;

use sage_aggregation::{Datum, listed, quoted, same_text};
use serde::Serialize;

use crate::host::common::Common;
use crate::host::{Context, HostedApp, HostedShow, own_app_hash};
use crate::identity::{LinkId, NodeId, offer_code, spell_code};
use crate::limits;
use crate::membership::Membership;
use crate::show::{Command, CrewMember, DeskNotice, Order, Remedy};
use crate::wire::Beacon;

/// A show's crew and guests, as its operator sees them.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CrewView {
    /// Whether a guest has to be accepted before it can help.
    pub is_guarded: bool,
    /// The servers that this one has links to, and the crew that are away.
    pub devices: Vec<DeviceView>,
    /// The plain server that stands by, if the standby is one.
    pub carrier: Option<String>,
    /// A notice for each offer that has not been dismissed.
    #[serde(skip)]
    pub notices: Vec<DeskNotice>,
}

/// One device in a [`CrewView`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceView {
    /// The value for an order about the device.
    pub id: NodeId,
    /// What people call the device.
    pub label: String,
    /// Whether the device is crew, and not a guest.
    pub is_crew: bool,
    /// Whether the device is crew by the operator's word or as the same user's, so that it can be expelled.
    pub can_be_expelled: bool,
    /// Whether the device has a link to this one.
    pub is_present: bool,
    /// Whether the device can be handed the show.
    pub can_take_over: bool,
    /// Whether the device hosts an app of the same name in another show.
    pub hosts_namesake: bool,
    /// The code of the device's offer, if it has one. A guest of a guarded show has the same on its own screen.
    pub offer: Option<String>,
}

impl HostedShow {
    pub fn crew_view(&self, membership: &Membership) -> CrewView {
        let mut view = CrewView { is_guarded: self.trust.is_guarded, ..CrewView::default() };
        view.carrier = self.apps.iter().find_map(HostedApp::carrier);
        let records = self.crew_records();
        let label = membership.members.labeller();
        let founder = self.trust.mandate.as_ref().map(|mandate| mandate.founder());
        let takes_offers = !self.trust.has_key && !self.is_guest() && self.apps.iter().any(|own| own.tag().is_some());
        let present = linked_devices(membership, |link| self.trust.is_authentic(membership, link));
        for (&node, &device) in &present {
            let is_crew = self.trust.has_device(device);
            let hosts_namesake = self.hosts_namesake(membership, node);
            let has_offer = takes_offers && (hosts_namesake || (self.trust.is_guarded && !is_crew));
            let is_fixed = self.trust.has_key || Some(device) == founder || device == self.config.device.id();
            let own = DeviceView {
                id: node,
                label: label(node),
                is_crew,
                can_be_expelled: is_crew && !is_fixed && !self.is_guest(),
                is_present: true,
                can_take_over: self.apps.iter().any(|hosted| hosted.is_in_line(node)),
                hosts_namesake,
                offer: has_offer.then(|| spell_code(offer_code(&self.config.token_hash, device))),
            };
            if has_offer && !self.admissions.dismissed.contains(&device) && view.notices.len() < limits::OFFER_NOTICES {
                let is_enlisted = records.get(&device).is_some_and(|member| member.is_crew && member.is_host);
                view.notices.push(self.offer_notice(&own, is_enlisted));
            }
            view.devices.push(own);
        }
        let is_away = |member: &&CrewMember| {
            member.is_crew
                && member.device != self.config.device.id()
                && !present.values().any(|&own| own == member.device)
        };
        view.devices.extend(records.into_values().filter(is_away).map(|member| DeviceView {
            id: member.device,
            label: member.name.clone(),
            is_crew: true,
            can_be_expelled: Some(member.device) != founder && !self.is_guest(),
            is_present: false,
            can_take_over: false,
            hosts_namesake: false,
            offer: None,
        }));
        view
    }

    /// Takes the offer with this notice's id off the desk, and says whether there was one.
    pub fn dismiss_offer(&mut self, membership: &Membership, id: &str) -> bool {
        let present = linked_devices(membership, |_| true);
        let device = present.into_iter().find(|&(node, _)| offer_id(node) == id).map(|(_, device)| device);
        self.admissions.dismissed.extend(device.filter(|_| self.admissions.dismissed.len() < limits::MEMBERS));
        device.is_some()
    }

    /// Whether `node` hosts an app that has the name of one of this show's, in another show.
    pub(super) fn hosts_namesake(&self, membership: &Membership, node: NodeId) -> bool {
        let is_elsewhere = |beacon: &Beacon| !beacon.shows.contains(&self.id());
        let beacon = membership.members.beacon(node).filter(|beacon| is_elsewhere(beacon));
        beacon.is_some_and(|beacon| self.apps.iter().any(|own| beacon.own_apps.contains(&own_app_hash(own.name()))))
    }

    /// Writes each new offer in the log.
    pub(super) fn log_offers(&mut self, cx: &mut Context<'_>) {
        let membership = &*cx.membership;
        for link in membership.links.all() {
            let Some(device) = link.device.map(|device| device.id) else { continue };
            let is_new = !self.admissions.logged.contains(&device) && self.admissions.logged.len() < limits::MEMBERS;
            let is_waiting = self.trust.is_guarded && !self.trust.has_device(device);
            let has_offer = is_waiting || self.hosts_namesake(membership, link.node);
            if is_new && has_offer && membership.members.beacon(link.node).is_some() {
                let view = self.crew_view(membership);
                if let Some(own) = view.devices.iter().find(|own| own.id == link.node) {
                    cx.out.warn(self.offer_notice(own, false).text);
                    self.admissions.logged.insert(device);
                }
            }
        }
    }

    /// `is_enlisted` if the device has been accepted as a second host, and has not joined.
    fn offer_notice(&self, device: &DeviceView, is_enlisted: bool) -> DeskNotice {
        let name = quoted(&device.label);
        let apps = self.app_names();
        let code = device.offer.as_deref().filter(|_| self.trust.is_guarded && !device.is_crew);
        let check = code.map(|code| format!(" Accept it only if it shows the code {code} too.")).unwrap_or_default();
        let (text, label) = if is_enlisted {
            let text = format!(
                "{name} is accepted as a second host. If it does not join in a moment, accept this node on its desk too."
            );
            return DeskNotice::info(offer_id(device.id), text);
        } else if device.hosts_namesake {
            let text = format!(
                "{name} hosts {apps} too. That is another show, with its own people and outputs, unless you accept it as the standby.{check}"
            );
            (text, "Accept as standby")
        } else {
            (format!("{name} offers to help with {apps}, and would see its codes and ballots.{check}"), "Accept")
        };
        let remedy = Remedy::Accept { value: device.id.to_string(), label };
        DeskNotice { remedy: Some(remedy), ..DeskNotice::warning(offer_id(device.id), text) }
    }
}

/// The record that an order to accept or to expel a device makes.
pub(in crate::host) fn decide_order(
    cx: &Context<'_>,
    common: &Common,
    command: &Command,
) -> Result<CrewMember, String> {
    let trust = &common.trust;
    if trust.has_key {
        return Err("this show has a --key, so its crew are the nodes that have the key, and no other".into());
    } else if trust.is_guest() {
        return Err("a guest carries this show, so the crew cannot change until a host is back".into());
    }
    let is_crew = command.order == Order::Accept;
    let text = device_text(command)?;
    let is_away_by_name = |member: &&CrewMember| member.device.to_string() == text || same_text(&member.name, &text);
    let away = Vec::from_iter(common.show().devices.crew.values().filter(is_away_by_name));
    let member = match (find_server(cx.membership, common, command), &away[..]) {
        (Ok((node, device)), _) => {
            let beacon = cx.membership.members.beacon(node);
            let is_host = is_crew && beacon.is_some_and(|beacon| !beacon.own_apps.is_empty());
            CrewMember { device, name: cx.membership.members.name(node), is_crew, is_host, at: 0 }
        }
        (Err(_), [member]) if !is_crew => CrewMember { is_crew, is_host: false, ..(*member).clone() },
        (Err(cause), _) => return Err(cause),
    };
    let founder = trust.mandate.as_ref().map(|mandate| mandate.founder());
    if !is_crew && (Some(member.device) == founder || member.device == common.config.device.id()) {
        return Err(format!("{} has founded the show or runs it, and cannot be expelled", quoted(&member.name)));
    }
    Ok(member)
}

/// The server that an order's value names, and its device.
pub(in crate::host) fn find_server(
    membership: &Membership,
    common: &Common,
    command: &Command,
) -> Result<(NodeId, NodeId), String> {
    let text = device_text(command)?;
    let label = membership.members.labeller();
    let mut present = linked_devices(membership, |link| common.trust.is_authentic(membership, link));
    present.insert(membership.members.me(), common.config.device.id());
    let is_meant = |&(&node, &device): &(&NodeId, &NodeId)| {
        let code = spell_code(offer_code(&common.config.token_hash, device));
        let names = [label(node), membership.members.name(node), node.to_string(), device.to_string(), code];
        names.iter().any(|name| same_text(name, &text))
    };
    match Vec::from_iter(present.iter().filter(is_meant))[..] {
        [(&node, &device)] => Ok((node, device)),
        [] => Err(format!("there is no node {}; there are: {}", quoted(&text), listed(present.into_keys().map(label)))),
        ref several => {
            let labels = listed(several.iter().map(|&(&node, _)| label(node)));
            Err(format!("{} could be any of {labels}; give its id", quoted(&text)))
        }
    }
}

fn device_text(command: &Command) -> Result<String, String> {
    let text = command.value.as_ref().and_then(Datum::as_str).map(|text| text.trim().to_owned());
    text.filter(|text| !text.is_empty())
        .ok_or("give `value`: the node's label, its id, or the code of its offer".into())
}

/// The device of each server whose link is `wanted`.
fn linked_devices(membership: &Membership, wanted: impl Fn(LinkId) -> bool) -> BTreeMap<NodeId, NodeId> {
    membership
        .links
        .all()
        .filter(|link| wanted(link.id))
        .filter_map(|link| Some((link.node, link.device?.id)))
        .collect()
}

fn offer_id(node: NodeId) -> String {
    format!("offer/{node}")
}
