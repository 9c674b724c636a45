//! Any host may have printed tickets or a desk link, so the journal has the secrets of all.

use crate::host::common::Common;
use crate::identity::tickets::TicketHashes;
use crate::identity::{cue_token_of, token_check, token_hash};
use crate::show::Secrets;
use crate::wire::TokenCheck;

impl Common {
    /// None at a plain server.
    pub fn secrets(&self) -> Option<Secrets> {
        Some(Secrets {
            host: self.me().to_string(),
            device: Some(self.config.device.id()),
            token: self.config.token_hash,
            tickets: self.file.as_ref().map(|file| file.app.tickets().map(|_| file.ticket_secret))?,
            at: 0,
        })
    }

    /// What the app's tickets are made from: this host's secret, and those of the other hosts.
    pub fn ticket_secrets(&self) -> Vec<[u8; 32]> {
        let Some(count) = self.show().stage.app.tickets() else { return Vec::new() };
        let own = self.file.as_ref().filter(|file| file.app.tickets().is_some()).map(|file| file.ticket_secret);
        let mut secrets = Vec::from_iter(own);
        for secret in self.partners_secrets().filter_map(|secrets| secrets.tickets) {
            if !secrets.contains(&secret) {
                secrets.push(secret);
            }
        }
        secrets.truncate(TicketHashes::most_secrets(Some(count)));
        secrets.sort_unstable();
        secrets
    }

    /// What a guest may know the hosts' tokens by.
    pub fn token_checks(&self) -> Vec<[u8; 32]> {
        let hashes = Vec::from_iter(self.token_hashes());
        if hashes.is_empty() { self.carried_checks.clone() } else { hashes.iter().map(token_check).collect() }
    }

    /// What crew know the hosts' tokens by: each host's own, and its projector's.
    pub fn crews_token_checks(&self) -> Vec<TokenCheck> {
        let both = |hash: [u8; 32]| {
            let projectors = token_hash(&cue_token_of(&hash));
            [
                TokenCheck { check: token_check(&hash), is_for_cues: false },
                TokenCheck { check: token_check(&projectors), is_for_cues: true },
            ]
        };
        self.token_hashes().flat_map(both).collect()
    }

    /// The hash of each host's token. A host that was given an empty one has none.
    pub fn token_hashes(&self) -> impl Iterator<Item = [u8; 32]> {
        let own = self.is_own().then_some(self.config.token_hash);
        let all = own.into_iter().chain(self.partners_secrets().map(|secrets| secrets.token));
        all.filter(|&hash| hash != token_hash(""))
    }

    /// The secrets of the other hosts, as long as those are crew.
    pub fn partners_secrets(&self) -> impl Iterator<Item = &Secrets> {
        let me = self.me().to_string();
        let is_crew =
            |secrets: &Secrets| self.trust.has_key || secrets.device.is_some_and(|own| self.trust.has_device(own));
        self.show().devices.secrets.iter().filter(move |secrets| secrets.host != me && is_crew(secrets))
    }
}
