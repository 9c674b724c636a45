//! Period adaptation: a server that cannot keep up lengthens its children's period, and shortens it
//! again when it can.

mod adapters;

use std::ops::RangeInclusive;
use std::time::Duration;

use sage_aggregation::{SpecError, Time};
use serde::{Deserialize, Serialize};

pub use self::adapters::{AdapterMaker, PeriodAdapter};
use crate::millis;

/// Which rule moves the period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Adaptation {
    Rubic,
    Aiad,
    Aimd,
    Cimd,
    None,
}

/// The `[adapt]` table. Periods are multiples of the app's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tuning {
    /// The least time between two changes.
    pub decide_ms: u32,
    /// Ticks in a row that must be on time before the period is shortened.
    pub good_ticks: u32,
    pub alpha: f64,
    pub beta: f64,
    /// An additive change.
    pub step: f64,
    pub min: f64,
    pub max: f64,
}

impl Tuning {
    pub const DECIDE_MS: RangeInclusive<u32> = 10..=600_000;
    pub const GOOD_TICKS: RangeInclusive<u32> = 1..=10_000;
    /// The paper's values. It gives no `step`.
    pub const DEFAULT: Self =
        Self { decide_ms: 3000, good_ticks: 5, alpha: 0.7, beta: 0.1, step: 0.5, min: 0.75, max: 10.0 };

    pub fn check(&self) -> Result<(), SpecError> {
        let bounds = [
            (
                "decide_ms",
                self.decide_ms.into(),
                f64::from(*Self::DECIDE_MS.start()),
                f64::from(*Self::DECIDE_MS.end()),
            ),
            (
                "good_ticks",
                self.good_ticks.into(),
                f64::from(*Self::GOOD_TICKS.start()),
                f64::from(*Self::GOOD_TICKS.end()),
            ),
            ("alpha", self.alpha, 0.01, 10.0),
            ("beta", self.beta, 0.001, 10.0),
            ("step", self.step, 0.01, 100.0),
            ("min", self.min, 0.1, 1.0),
            ("max", self.max, 1.0, 100.0),
        ];
        match bounds.into_iter().find(|&(_, value, low, high)| !(low..=high).contains(&value)) {
            Some((key, value, low, high)) => {
                Err(SpecError::new(key, format!("`{key} = {value}` is out of bounds"), format!("use {low} to {high}")))
            }
            None => Ok(()),
        }
    }
}

impl Adaptation {
    /// The rule's adapter. The server's `own` takes its place, unless the app wants none.
    pub fn adapter(self, tuning: Tuning, own: Option<&AdapterMaker>) -> Option<Box<dyn PeriodAdapter>> {
        adapters::new(self, tuning).map(|named| own.map_or(named, |make| make()))
    }
}

/// Watches one server's ticks of one app, and sets the period that it asks for.
pub(crate) struct PeriodController {
    adapter: Option<Box<dyn PeriodAdapter>>,
    tuning: Tuning,
    base: Duration,
    stretch: f64,
    next_decision: Time,
    tick_end: Time,
    /// Until when lateness is put down to a sleep.
    sleep_grace_until: Time,
    /// The longest that anything has waited in this tick.
    lag: Duration,
    /// The ticks so far, the last in the lowest bit: 1 for a tick that failed.
    failures: u32,
    good: u32,
}

impl PeriodController {
    /// Below this, lateness is the system's scheduler and not load.
    const JITTER: Duration = Duration::from_millis(25);

    /// After a gap this long, what has piled up says nothing about load.
    const SLEEP: Duration = Duration::from_secs(5);

    pub fn new(base: Duration, adaptation: Adaptation, tuning: Tuning, own: Option<&AdapterMaker>) -> Self {
        Self {
            adapter: adaptation.adapter(tuning, own),
            tuning,
            base,
            stretch: 1.0,
            next_decision: Time::LONG_AGO,
            tick_end: Time::LONG_AGO,
            sleep_grace_until: Time::LONG_AGO,
            lag: Duration::ZERO,
            failures: 0,
            good: 0,
        }
    }

    pub fn period_ms(&self) -> u32 {
        (self.base.as_millis() as f64 * self.stretch).round() as u32
    }

    /// A message or a timer has waited this long for the server.
    pub fn waited(&mut self, lag: Duration) {
        self.lag = self.lag.max(lag);
    }

    /// Ends the tick if it is over, and says whether the server is overloaded.
    ///
    /// A tick fails if anything waited for half the period in force. Having nothing to fold is no failure,
    /// and neither is one stall alone: a laptop that wakes is late once, however idle it is.
    pub fn close_tick(&mut self, now: Time) -> bool {
        if now < self.tick_end {
            return false;
        }
        let period = millis(self.period_ms());
        if now - self.tick_end > Self::SLEEP && self.tick_end != Time::LONG_AGO {
            self.sleep_grace_until = now + Duration::from_secs(1);
        }
        let failed = std::mem::take(&mut self.lag) > (period / 2).max(Self::JITTER) && now > self.sleep_grace_until;
        self.tick_end = now + period;
        self.failures = self.failures << 1 | u32::from(failed);
        self.good = if failed { 0 } else { self.good.saturating_add(1) };
        let overloaded = failed && (self.failures & 0b1_1111).count_ones() >= 3;

        let Some(adapter) = self.adapter.as_mut().filter(|_| now >= self.next_decision) else { return overloaded };
        let recovered = self.good >= self.tuning.good_ticks;
        let stretch = match self.stretch {
            stretch if overloaded => adapter.increase(stretch.max(1.0)),
            // A last step may overshoot, as in the paper. The app's own period is where it comes to rest.
            ..1.0 => 1.0,
            stretch if recovered && stretch > 1.0 => adapter.decrease(stretch),
            _ => return false,
        };
        self.stretch = stretch.max(self.tuning.min).min(self.tuning.max);
        (self.next_decision, self.good) = (now + millis(self.tuning.decide_ms), 0);
        overloaded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The periods that a 200 ms app goes through if its ticks fail for so many seconds.
    fn periods(adaptation: Adaptation, overloaded_for: u32) -> Vec<u32> {
        let mut controller = PeriodController::new(millis(200), adaptation, Tuning::DEFAULT, None);
        let mut periods: Vec<u32> = (0..3000)
            .map(|step| {
                controller.waited(millis(if step < 10 * overloaded_for { 5000 } else { 0 }));
                controller.close_tick(Time::ZERO + millis(100 * step));
                controller.period_ms()
            })
            .collect();
        periods.dedup();
        periods
    }

    #[test]
    fn each_adapter_backs_off_in_its_own_way_and_returns() {
        assert_eq!(periods(Adaptation::Aiad, 8), [200, 300, 400, 500, 400, 300, 200]);
        assert_eq!(periods(Adaptation::Aimd, 5), [200, 340, 578, 478, 378, 278, 178, 200]);
        assert_eq!(periods(Adaptation::Cimd, 5)[..3], [200, 340, 578]);
        assert_eq!(periods(Adaptation::Rubic, 8)[..4], [200, 300, 510, 867]);
        assert_eq!(periods(Adaptation::None, 8), [200]);
    }

    #[test]
    fn the_period_stays_within_the_papers_bounds_and_ends_at_the_apps() {
        for adaptation in [Adaptation::Aiad, Adaptation::Aimd, Adaptation::Cimd, Adaptation::Rubic] {
            let periods = periods(adaptation, 90);
            assert!(periods.iter().all(|period| (150..=2000).contains(period)), "{periods:?}");
            assert_eq!((periods.iter().max(), periods.last()), (Some(&2000), Some(&200)), "{adaptation:?}");
        }
    }
}
