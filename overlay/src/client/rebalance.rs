//! When a source moves to a less occupied server.
//!
//! As in the paper: it looks from time to time, and on seeing a better server waits a random while
//! and looks again. By then those who moved first show in the figures, so a new server fills up
//! without a stampede.

use std::time::Duration;

use rand::RngExt;
use sage_aggregation::Time;

use crate::Rng;
use crate::identity::{LinkId, NodeId};
use crate::source_protocol::ServerOffer;

pub(super) struct Rebalance {
    pub next_look: Time,
    /// The link whose server is crowded, and the better server seen at the first look.
    pub considering: Option<(LinkId, NodeId)>,
    /// On a full channel a move would cost packets and save none.
    congested: bool,
    rng: Rng,
}

impl Rebalance {
    pub fn new(now: Time, rng: Rng) -> Self {
        let mut rebalance = Self { next_look: now, considering: None, congested: false, rng };
        rebalance.plan_look(now);
        rebalance
    }

    /// Takes a look at one of `links`.
    pub fn look(&mut self, now: Time, links: &[LinkId]) -> LinkId {
        self.plan_look(now);
        let again = self.considering.map(|(link, _)| link).filter(|link| links.contains(link));
        again.unwrap_or_else(|| links[self.rng.random_range(0..links.len())])
    }

    pub fn set_congested(&mut self, now: Time, congested: bool) {
        if std::mem::replace(&mut self.congested, congested) != congested {
            self.considering = None;
            self.plan_look(now);
        }
    }

    /// There is a new server, and this source wants another link.
    pub fn look_soon(&mut self, now: Time) {
        let planned = self.next_look;
        self.wait(now, 0, 1_000);
        self.next_look = self.next_look.min(planned);
    }

    /// Says whether to leave the server on `link`, which offered `servers`. `is_free` are those that
    /// the source could move to.
    pub fn should_move(
        &mut self,
        now: Time,
        link: LinkId,
        servers: &[ServerOffer],
        is_free: impl Fn(NodeId) -> bool,
    ) -> bool {
        let first_look = self.considering.take();
        let Some(here) = servers.iter().find(|server| server.here && !self.congested) else { return false };
        // The margin keeps a crowd from sloshing between servers that are about equal.
        let is_better = |server: &&ServerOffer| {
            let load = |clients: u32, share: u32| f64::from(clients) / f64::from(share);
            !server.full
                && is_free(server.id)
                && 1.15 * load(server.clients.saturating_add(1), server.share) < load(here.clients, here.share)
        };
        if servers.iter().filter(is_better).any(|server| first_look == Some((link, server.id))) {
            return true;
        }
        if let Some(better) = servers.iter().find(is_better) {
            self.considering = Some((link, better.id));
            self.wait(now, 0, 5_000);
        }
        false
    }

    fn plan_look(&mut self, now: Time) {
        let rarer = if self.congested { 10 } else { 1 };
        self.wait(now, 5_000 * rarer, 15_000 * rarer);
    }

    fn wait(&mut self, now: Time, least_ms: u64, most_ms: u64) {
        self.next_look = now + Duration::from_millis(self.rng.random_range(least_ms..=most_ms));
    }
}
