//! How fast each holder really folds a task, beside what its class says.
//!
//! The slowest holder sets the pace of a task. A class does not say what else a device is running, or how much of a fold
//! is a fixed cost, so the host moves cells away from a holder that cannot keep up.

use std::collections::BTreeMap;
use std::time::Duration;

use sage_aggregation::Time;

use crate::identity::NodeId;
use crate::wire::table::Assignment;

/// The speed of a holder that is as its class says.
const PAR: u32 = 256;
/// After cells have moved, reports are not counted for this many periods, and are then averaged over this many.
const SETTLING: u32 = 2;
const MEASURING: u32 = 3;
/// Nothing moves until a holder's folds take this share of the period, and of the mean. A move makes its cells late for a
/// tick or two, so evening out holders that all keep up would only cost.
const BUSY_PERCENT: u64 = 95;
const UNEVEN_PERCENT: u64 = 115;

/// The speeds of one task's holders.
#[derive(Default)]
pub(super) struct Speeds {
    holders: BTreeMap<NodeId, Holder>,
    measuring_from: Option<Time>,
}

struct Holder {
    speed: u32,
    total_ms: u64,
    reports: u64,
}

impl Speeds {
    pub fn on_report(&mut self, now: Time, node: NodeId, took_ms: u32) {
        if let Some(holder) = self.holders.get_mut(&node).filter(|_| self.measuring_from <= Some(now)) {
            holder.total_ms += u64::from(took_ms);
            holder.reports += 1;
        }
    }

    /// Corrects a holder's `share` of the work by its speed.
    pub fn scale(&self, node: NodeId, share: u32) -> u32 {
        (share * self.holders.get(&node).map_or(PAR, |holder| holder.speed)).max(1)
    }

    /// Corrects the speeds, if a measurement has ended.
    pub fn follow(&mut self, now: Time, assignments: &[Assignment], period: Duration) {
        if self.measuring_from.is_some_and(|from| now < from + period * MEASURING) {
            return;
        }
        let before = std::mem::take(&mut self.holders);
        let mut has_changed = false;
        for replica in assignments.chunk_by(|a, b| a.replica == b.replica) {
            let took = |own: &Assignment| {
                before.get(&own.node).and_then(|holder| Some(holder.total_ms.checked_div(holder.reports)?.max(1)))
            };
            let times = Vec::from_iter(replica.iter().filter_map(took));
            let mean = times.iter().sum::<u64>() / times.len().max(1) as u64;
            let bound = (period.as_millis() as u64 * BUSY_PERCENT).max(mean * UNEVEN_PERCENT);
            let is_uneven = times.iter().any(|took| 100 * took > bound);
            for own in replica {
                let speed = u64::from(before.get(&own.node).map_or(PAR, |holder| holder.speed));
                let corrected = took(own).filter(|_| is_uneven).map_or(speed, |took| speed * mean / took);
                let speed = (corrected.clamp(speed / 2, speed * 2) as u32).clamp(PAR / 16, PAR * 16);
                self.holders.insert(own.node, Holder { speed, total_ms: 0, reports: 0 });
            }
            has_changed |= is_uneven;
        }
        self.measuring_from = Some(if has_changed { now + period * SETTLING } else { now });
    }
}
