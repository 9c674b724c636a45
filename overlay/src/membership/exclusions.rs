//! The shows that this server knows of, and is kept out of until their operator accepts it.

use std::collections::BTreeMap;

use sage_aggregation::{MAX_NAME_BYTES, listed, plain_line, quoted};

use super::members::Members;
use crate::identity::{LinkId, NodeId, ShowId, spell_code};
use crate::limits;
use crate::machine::Outbox;
use crate::source_protocol::ShowOffer;
use crate::wire::{Exclusion, WaitingStatus};

#[derive(Default)]
pub(crate) struct Exclusions(BTreeMap<ShowId, Excluded>);

/// It lasts as long as the link on which the host has said so.
struct Excluded {
    host: NodeId,
    link: LinkId,
    apps: Vec<String>,
    code: Option<u32>,
}

impl Exclusions {
    pub fn insert(&mut self, link: LinkId, host: NodeId, exclusion: &Exclusion, members: &Members, out: &mut Outbox) {
        let show = exclusion.mandate.show();
        let names = exclusion.apps.iter().filter(|name| name.len() <= MAX_NAME_BYTES).take(limits::HOSTED);
        let excluded =
            Excluded { host, link, apps: names.map(|name| plain_line(name)).collect(), code: exclusion.code };
        let known = self.0.get(&show);
        if known.is_none() && self.0.len() >= limits::APPS {
            return;
        }
        if known.is_none_or(|known| known.code != excluded.code) {
            let apps = listed(&excluded.apps);
            let host = quoted(&members.name(host));
            out.info(match excluded.code.map(spell_code) {
                Some(code) => format!("this node waits to be accepted for {apps} on {host}; its code is {code}"),
                None => {
                    format!("this node waits for {apps} on {host}, which must first accept the node between them")
                }
            });
        }
        self.0.insert(show, excluded);
    }

    pub fn contains(&self, show: ShowId) -> bool {
        self.0.contains_key(&show)
    }

    pub fn remove(&mut self, show: ShowId) {
        self.0.remove(&show);
    }

    pub fn on_closed(&mut self, link: LinkId) {
        self.0.retain(|_, excluded| excluded.link != link);
    }

    /// The shows, for somebody who must choose among them, each with its host.
    pub fn offers(&self, members: &Members) -> Vec<(ShowOffer, NodeId)> {
        let offer = |(&id, excluded): (&ShowId, &Excluded)| {
            (ShowOffer { id, host: members.name(excluded.host), apps: excluded.apps.clone() }, excluded.host)
        };
        self.0.iter().map(offer).collect()
    }

    pub fn statuses(&self, members: &Members) -> Vec<WaitingStatus> {
        let status = |(&show, excluded): (&ShowId, &Excluded)| WaitingStatus {
            show,
            host: members.name(excluded.host),
            apps: excluded.apps.clone(),
            code: excluded.code.map(spell_code),
            http: members.beacon(excluded.host).and_then(|beacon| beacon.http.first().copied()),
        };
        self.0.iter().map(status).collect()
    }
}
