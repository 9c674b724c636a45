//! Gives a newcomer the smallest group.

use std::collections::VecDeque;
use std::time::Duration;

use sage_aggregation::Time;

use crate::app::App;

#[derive(Debug)]
pub(super) struct Balance {
    sizes: Vec<Size>,
    /// How long an assigned source may take to show in a frame.
    lag: Duration,
    /// Until this time a source is believed about its group in an earlier run. After that it would be choosing.
    resuming_until: Time,
    /// Whether the sizes come from the hosting program, and not from frames.
    is_told: bool,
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
        Self { sizes, lag, resuming_until, is_told: false }
    }

    pub fn observe(&mut self, group: u8, population: u32) {
        if !self.is_told {
            self.sizes[usize::from(group)].population = population;
        }
    }

    pub fn set_headcounts(&mut self, headcounts: &[u32]) {
        self.sizes.iter_mut().zip(headcounts).for_each(|(size, &count)| size.population = count);
        self.is_told = true;
    }

    pub fn is_resuming(&self, now: Time) -> bool {
        now < self.resuming_until
    }

    pub fn assign(&mut self, now: Time) -> u8 {
        for size in &mut self.sizes {
            while size.pending.pop_front_if(|first| now - first.at >= self.lag).is_some() {}
        }
        let (group, size) =
            (0..).zip(&mut self.sizes).min_by_key(|(_, size)| size.estimate()).expect("an app has a group");
        size.pending.push_back(Recent { at: now, population_then: size.population });
        group
    }
}

impl Size {
    fn estimate(&self) -> u32 {
        let expected =
            self.pending.front().map_or(0, |first| first.population_then.saturating_add(self.pending.len() as u32));
        expected.max(self.population)
    }
}
