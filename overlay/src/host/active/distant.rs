//! Finds the servers whose link to the host is slow. Everybody's results would wait for one that held cells.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sage_aggregation::Time;

use crate::identity::NodeId;

/// A server is distant once its delay has been above [`FAR`] for [`PERSISTENCE`], and until it is below [`NEAR`].
const FAR: Duration = Duration::from_millis(45);
const NEAR: Duration = Duration::from_millis(35);
const PERSISTENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct DistantServers {
    /// Since when each slow server has been slow.
    slow: BTreeMap<NodeId, Time>,
}

impl DistantServers {
    /// Takes the other servers' delays, and returns those that are distant. Where several are all slow, that is the
    /// network, and only one that is far slower than the quickest stands out.
    pub fn follow(&mut self, now: Time, delays: &BTreeMap<NodeId, Duration>) -> BTreeSet<NodeId> {
        let usual = delays.values().min().filter(|_| delays.len() > 1).map_or(Duration::ZERO, |&least| least * 2);
        let still_slow = |(&node, &delay): (&NodeId, &Duration)| {
            let since = self.slow.get(&node).copied();
            let limit = if since.is_some() { NEAR } else { FAR };
            (delay > limit.max(usual)).then_some((node, since.unwrap_or(now)))
        };
        self.slow = delays.iter().filter_map(still_slow).collect();
        self.slow.iter().filter(|(_, since)| now - **since >= PERSISTENCE).map(|(&node, _)| node).collect()
    }
}
