//! What one device of a pair knows of the other.

use std::net::SocketAddr;

use sage_aggregation::Time;

use crate::host::Context;
use crate::host::common::Common;
use crate::identity::{LinkId, NodeId, hash};
use crate::machine::Outbox;
use crate::timeouts::PARTNER_SEARCH;
use crate::wire::StandbyMessage;

pub(in crate::host) struct Partner {
    pub node: NodeId,
    pub name: String,
    listen: Vec<SocketAddr>,
    /// Whether the partner's own user has had it host the app.
    pub is_own: bool,
    /// Whether the partner is crew, and has the show from crew.
    pub is_crew: bool,
    /// Whether the journal is mirrored through a relay.
    pub is_relayed: bool,
    /// When the mirroring of the journal last began, and when it was last going on.
    pub paired: Time,
    pub linked: Time,
    /// A hash of the partner's outputs, if it has a file.
    their_outputs: Option<u64>,
    /// The version of this host's file that the partner has been told.
    told_file: Option<u64>,
}

impl Partner {
    pub fn new(cx: &mut Context<'_>, link: LinkId, node: NodeId, is_own: bool, is_crew: bool) -> Self {
        cx.out.request_upkeep();
        let beacon = cx.membership.members.beacon(node);
        Self {
            node,
            name: beacon.map_or(node.short(), |beacon| beacon.name.clone()),
            listen: beacon.map(|beacon| beacon.listen.clone()).unwrap_or_default(),
            is_own,
            is_crew,
            is_relayed: cx.membership.links.is_relayed(link),
            paired: cx.now,
            linked: cx.now,
            their_outputs: None,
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

    /// Tells a partner that is crew of this host's file and secrets, unless it knows them.
    pub fn send_setup(common: &mut Common, link: LinkId, is_standby: bool, out: &mut Outbox) {
        let Some(file) = &common.file else { return };
        let Some(partner) = common.partner.as_mut().filter(|own| own.is_crew && own.told_file != Some(file.version))
        else {
            return;
        };
        partner.told_file = Some(file.version);
        if let Some(secrets) = common.secrets().map(Box::new) {
            let outputs = hash(&[file.local.outputs.as_bytes()]);
            common.tell(
                link,
                StandbyMessage::Setup { outputs, secrets, file: is_standby.then(|| file.app.clone()) },
                out,
            );
        }
    }

    pub fn on_setup(common: &mut Common, outputs: u64) {
        if let Some(partner) = &mut common.partner {
            partner.their_outputs = Some(outputs);
        }
    }

    pub fn has_other_outputs(&self, common: &Common) -> bool {
        let both = self.their_outputs.zip(common.file.as_ref());
        both.is_some_and(|(theirs, file)| theirs != hash(&[file.local.outputs.as_bytes()]))
    }
}
