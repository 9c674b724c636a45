//! Gives a source the smallest group. The first assignment sticks.

use std::collections::VecDeque;
use std::time::Duration;

use sage_aggregation::{SourceKey, Time};

use crate::App;
use crate::recent_map::RecentMap;

#[derive(Debug)]
pub(super) struct Balance {
    assigned: RecentMap<SourceKey, u8>,
    sizes: Vec<Size>,
    /// How long an assigned source may take to show in a frame.
    lag: Duration,
    /// Until this time a source is believed about its group in an earlier run. After that it would be choosing.
    resuming_until: Time,
}

/// Frames trail assignments, so by population alone a rush of joins would all get the same group.
#[derive(Clone, Debug, Default)]
struct Size {
    population: u32,
    /// The assignments that may not show in frames yet.
    pending: VecDeque<Recent>,
}

#[derive(Clone, Debug)]
struct Recent {
    at: Time,
    population_then: u32,
}

impl Balance {
    pub fn new(now: Time, app: &App) -> Self {
        let lag = app.period() * 2 + Duration::from_secs(1);
        let (sizes, resuming_until) = (vec![Size::default(); app.groups().len()], now + Duration::from_secs(60));
        Self { assigned: RecentMap::default(), sizes, lag, resuming_until }
    }

    pub fn observe(&mut self, group: u8, population: u32) {
        self.sizes[usize::from(group)].population = population;
    }

    /// `had` is the group that an earlier run of the host gave.
    pub fn assign(&mut self, now: Time, source: SourceKey, had: Option<u8>) -> u8 {
        *self.assigned.get_or_insert_with(source, || {
            if let Some(had) = had.filter(|&group| usize::from(group) < self.sizes.len() && now < self.resuming_until) {
                return had;
            }
            for size in &mut self.sizes {
                while size.pending.pop_front_if(|first| now - first.at >= self.lag).is_some() {}
            }
            let (group, size) =
                (0..).zip(&mut self.sizes).min_by_key(|(_, size)| size.estimate()).expect("an app has a group");
            size.pending.push_back(Recent { at: now, population_then: size.population });
            group
        })
    }
}

impl Size {
    fn estimate(&self) -> u32 {
        let expected =
            self.pending.front().map_or(0, |first| first.population_then.saturating_add(self.pending.len() as u32));
        expected.max(self.population)
    }
}
