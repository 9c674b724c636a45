//! Gives a newcomer the smallest group.

use std::collections::VecDeque;
use std::time::Duration;

use sage_aggregation::{Frame, Time};

use crate::app::App;
use crate::timeouts::{ASSIGNMENT_LAG, GROUP_RESUME};

#[derive(Debug)]
pub(in crate::host) struct Balance {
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
        Self {
            sizes: vec![Size::default(); app.groups().len()],
            lag: app.period() * 2 + ASSIGNMENT_LAG,
            resuming_until: now + GROUP_RESUME,
            is_told: false,
        }
    }

    pub fn observe(&mut self, frame: &Frame) {
        if !self.is_told {
            self.sizes
                .iter_mut()
                .zip(frame.groups.values())
                .for_each(|(size, group)| size.population = group.population);
        }
    }

    pub fn set_headcounts(&mut self, headcounts: &[u32]) {
        self.sizes.iter_mut().zip(headcounts).for_each(|(size, &count)| size.population = count);
        self.is_told = true;
    }

    pub fn is_resuming(&self, now: Time) -> bool {
        now < self.resuming_until
    }

    pub fn smallest(&mut self, now: Time) -> u8 {
        for size in &mut self.sizes {
            while size.pending.pop_front_if(|first| now - first.at >= self.lag).is_some() {}
        }
        (0..).zip(&self.sizes).min_by_key(|(_, size)| size.estimate()).map_or(0, |(group, _)| group)
    }

    pub fn on_assigned(&mut self, now: Time, group: u8) {
        let size = &mut self.sizes[usize::from(group)];
        size.pending.push_back(Recent { at: now, population_then: size.population });
    }
}

impl Size {
    fn estimate(&self) -> u32 {
        let expected =
            self.pending.front().map_or(0, |first| first.population_then.saturating_add(self.pending.len() as u32));
        expected.max(self.population)
    }
}
