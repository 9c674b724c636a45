//! What one host of a pair knows of the other.

use std::net::SocketAddr;

use sage_aggregation::Time;

use crate::host::Context;
use crate::host::common::Common;
use crate::identity::{LinkId, NodeId};
use crate::machine::Outbox;
use crate::timeouts::PARTNER_SEARCH;
use crate::wire::StandbyMessage;

pub(in crate::host) struct Partner {
    pub node: NodeId,
    pub name: String,
    listen: Vec<SocketAddr>,
    /// Whether the journal is mirrored through a relay.
    pub is_relayed: bool,
    /// When the mirroring of the journal last began, and when it was last going on.
    pub paired: Time,
    pub linked: Time,
    /// The hash of the partner's app file, and the hash of this host's that the partner has been told.
    pub their_file: Option<u64>,
    told_file: Option<u64>,
}

impl Partner {
    pub fn new(cx: &mut Context<'_>, link: LinkId, node: NodeId) -> Self {
        cx.out.request_upkeep();
        let beacon = cx.membership.members.beacon(node);
        Self {
            node,
            name: beacon.map_or(node.short(), |beacon| beacon.name.clone()),
            listen: beacon.map(|beacon| beacon.listen.clone()).unwrap_or_default(),
            is_relayed: cx.membership.links.is_relayed(link),
            paired: cx.now,
            linked: cx.now,
            their_file: None,
            told_file: None,
        }
    }

    /// Dials a partner that has gone more often than other servers. Until the two meet, both may be active.
    pub fn keep_in_touch(&mut self, cx: &mut Context<'_>, is_linked: bool) {
        if let Some(beacon) = cx.membership.members.beacon(self.node) {
            self.listen.clone_from(&beacon.listen);
        }
        if is_linked {
            self.linked = cx.now;
        }
        if cx.now - self.linked < PARTNER_SEARCH && cx.membership.links.slack.is_zero() {
            cx.membership.seek(cx.now, self.node, &self.listen, cx.out);
        }
    }

    /// Tells the partner of this host's file and secrets, unless it knows them.
    pub fn send_setup(common: &mut Common, link: LinkId, out: &mut Outbox) {
        let app_file = common.file.hash;
        if let Some(partner) = common.partner.as_mut().filter(|partner| partner.told_file != Some(app_file)) {
            partner.told_file = Some(app_file);
            common.tell(link, StandbyMessage::Setup { app_file, secrets: common.secrets() }, out);
        }
    }

    pub fn on_setup(common: &mut Common, app_file: u64) {
        if let Some(partner) = &mut common.partner {
            partner.their_file = Some(app_file);
        }
    }
}
