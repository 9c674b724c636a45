//! Period adaptation: a server that cannot keep up lengthens its children's period, and shortens it
//! again when it can.

mod adapters;

use std::time::Duration;

use sage_aggregation::Time;

pub(crate) use self::adapters::{Adaptation, Adapter, Tuning};
pub use self::adapters::{AdapterMaker, PeriodAdapter};
use crate::millis;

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
    /// Ticks in a row that have not failed, since the last change.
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
        let stretch = if overloaded {
            adapter.increase(self.stretch.max(1.0))
        } else if self.stretch < 1.0 {
            // A last step may overshoot, as in the paper. The app's own period is where it comes to rest.
            1.0
        } else if self.stretch > 1.0 && self.good >= self.tuning.good_ticks {
            adapter.decrease(self.stretch)
        } else {
            return false;
        };
        self.stretch = stretch.max(self.tuning.min).min(self.tuning.max);
        self.next_decision = now + millis(self.tuning.decide_ms);
        self.good = 0;
        overloaded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The periods that a 200 ms app goes through if its ticks fail for so many seconds.
    fn periods(adaptation: Adaptation, overloaded_for: u32) -> Vec<u32> {
        let mut controller = PeriodController::new(millis(200), adaptation, Tuning::DEFAULT, None);
        let mut periods = Vec::new();
        for step in 0..3000 {
            controller.waited(millis(if step < 10 * overloaded_for { 5000 } else { 0 }));
            controller.close_tick(Time::ZERO + millis(100 * step));
            periods.push(controller.period_ms());
        }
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
            assert_eq!(periods.iter().max(), Some(&2000), "{adaptation:?}");
            assert_eq!(periods.last(), Some(&200), "{adaptation:?}");
        }
    }
}
