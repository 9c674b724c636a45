//! Which tokens open a show's desk here, and which a desk takes along when it follows the show.
//!
//! A host's own token works at all crew, and never goes to a guest. Each standby is given one that works only there.

use std::collections::VecDeque;
use std::net::SocketAddr;

use serde::Serialize;

use crate::host::HostedShow;
use crate::identity::{NodeId, ShowId, cue_token, cue_token_of, standby_token, token_check, token_hash};
use crate::limits;
use crate::wire::{Beacon, Commission};

/// What the active hosts have given this device.
#[derive(Default)]
pub(in crate::host) struct DeskTokens {
    /// The latest first, each with the device that gave it.
    given: VecDeque<(NodeId, String)>,
}

/// What a token allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeskGrant {
    /// The show whose desk it opens.
    pub show: ShowId,
    /// Whether it can only send cues and run the game.
    pub is_for_cues: bool,
    /// Whether this node can only pass orders on, and has no desk of its own for the show.
    pub is_forwarded: bool,
    /// Whether it is a host's own, which works at all crew.
    is_hosts: bool,
}

/// Where a desk or a projector page can go on, and with which token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OtherDesk {
    /// The other device's `--http` address.
    pub address: SocketAddr,
    /// The token for there, unless it is the one that the page has.
    pub token: Option<String>,
    /// Whether the device is a guest, which has no token with which to lead the page back.
    pub is_guest: bool,
}

impl DeskGrant {
    pub(crate) fn forwarded(show: ShowId, is_for_cues: bool) -> Self {
        Self { show, is_for_cues, is_forwarded: true, is_hosts: true }
    }
}

impl DeskTokens {
    pub fn insert(&mut self, giver: NodeId, commission: &Commission) {
        // A short token would be open to guesses.
        if (32..=limits::ID_BYTES).contains(&commission.token.len()) {
            self.given.retain(|(_, token)| *token != commission.token);
            self.given.push_front((giver, commission.token.clone()));
            self.given.truncate(limits::HOSTS);
        }
    }
}

impl HostedShow {
    /// Hashes are compared, so the time taken tells nothing.
    pub fn grant(&self, token: &str) -> Option<DeskGrant> {
        let hashed = token_hash(token);
        let grant =
            |is_for_cues, is_hosts| Some(DeskGrant { show: self.id(), is_for_cues, is_forwarded: false, is_hosts });
        let judge = |known: [u8; 32], is_hosts| match known {
            _ if known == hashed => grant(false, is_hosts),
            _ if token_hash(&cue_token_of(&known)) == hashed => grant(true, is_hosts),
            _ => None,
        };
        let mut hosts = self.apps.iter().flat_map(|hosted| hosted.common.token_hashes());
        let mut given = self.given_tokens().map(token_hash);
        let is_checked =
            self.is_guest() && self.apps.iter().any(|own| own.common.carried_checks.contains(&token_check(&hashed)));
        let known = hosts.find_map(|known| judge(known, true)).or_else(|| given.find_map(|known| judge(known, false)));
        let checked = grant(false, true).filter(|_| is_checked);
        known.or(checked).filter(|_| self.is_awake())
    }

    /// The token that a plain server's own user may open the desk with, if the device is crew.
    pub fn carriers_token(&self) -> Option<&str> {
        self.given_tokens().next().filter(|_| !self.is_own() && !self.is_guest())
    }

    /// Where a page that has been given `grant` here can go on at the server `node`.
    pub fn desks_at(&self, grant: DeskGrant, node: NodeId, beacon: &Beacon) -> Vec<OtherDesk> {
        let is_crew = self.trust.has_server(node) && !self.is_guest();
        let is_host = !beacon.own_apps.is_empty();
        if self.is_guest() && is_host && !grant.is_hosts {
            return Vec::new();
        }
        let keeps_token = grant.is_hosts && (is_crew || is_host && self.trust.has_server(node));
        let token = (!keeps_token).then(|| standby_token(&self.config.token_hash, self.id(), node));
        let token = token.map(|token| if grant.is_for_cues { cue_token(&token) } else { token });
        let desk = |&address| OtherDesk { address, token: token.clone(), is_guest: !is_crew && !is_host };
        beacon.http.iter().map(desk).collect()
    }

    /// A guest's token counts only at a device that has the show from a guest.
    fn given_tokens(&self) -> impl Iterator<Item = &str> {
        let counts = |giver: NodeId| self.trust.has_device(giver) || self.is_guest();
        self.tokens.given.iter().filter(move |&&(giver, _)| counts(giver)).map(|(_, token)| token.as_str())
    }
}
