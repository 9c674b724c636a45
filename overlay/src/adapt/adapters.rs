//! The paper's four rules. They are named, as in congestion control, for what they do to the rate: AIMD
//! shortens the period additively, and lengthens it by a factor.

use std::ops::RangeInclusive;

use sage_aggregation::SpecError;
use serde::{Deserialize, Serialize};

/// The paper's `PeriodAdapter`: moves the period that an overloaded server asks of its sources.
///
/// Periods are multiples of the app's. The results are kept within the `min` and `max` of its `[adapt]`. A host has a
/// second adapter for a full radio channel, whose multiples choose how much is given up. Both are called on the
/// thread that runs the protocol, so they must not block.
pub trait PeriodAdapter: Send {
    /// The server is overloaded.
    fn increase(&mut self, period: f64) -> f64;
    /// The server has kept up for a while.
    fn decrease(&mut self, period: f64) -> f64;
}

/// Makes a server's adapter for one app.
pub type AdapterMaker = std::sync::Arc<dyn Fn() -> Box<dyn PeriodAdapter> + Send + Sync>;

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
        let widen = |range: RangeInclusive<u32>| f64::from(*range.start())..=f64::from(*range.end());
        let bounds = [
            ("decide_ms", self.decide_ms.into(), widen(Self::DECIDE_MS)),
            ("good_ticks", self.good_ticks.into(), widen(Self::GOOD_TICKS)),
            ("alpha", self.alpha, 0.01..=10.0),
            ("beta", self.beta, 0.001..=10.0),
            ("step", self.step, 0.01..=100.0),
            ("min", self.min, 0.1..=1.0),
            ("max", self.max, 1.0..=100.0),
        ];
        for (key, value, range) in bounds {
            if !range.contains(&value) {
                let cure = format!("use {} to {}", range.start(), range.end());
                return Err(SpecError::new(key, format!("`{key} = {value}` is out of bounds"), cure));
            }
        }
        Ok(())
    }
}

impl Adaptation {
    /// The rule's adapter. The server's `own` takes its place, unless the app wants none.
    pub fn adapter(self, tuning: Tuning, own: Option<&AdapterMaker>) -> Option<Box<dyn PeriodAdapter>> {
        let cimd = Cimd { tuning, failed_rate: 1.0, steps: 0, plateau: 0.0 };
        Some(match (self, own) {
            (Self::None, _) => return None,
            (_, Some(make)) => make(),
            (Self::Aiad, None) => Box::new(Aiad(tuning)),
            (Self::Aimd, None) => Box::new(Aimd(tuning)),
            (Self::Cimd, None) => Box::new(cimd),
            (Self::Rubic, None) => Box::new(Rubic { cimd, increased: false, linear_next: false }),
        })
    }
}

struct Aiad(Tuning);

impl PeriodAdapter for Aiad {
    fn increase(&mut self, period: f64) -> f64 {
        period + self.0.step
    }

    fn decrease(&mut self, period: f64) -> f64 {
        period - self.0.step
    }
}

struct Aimd(Tuning);

impl PeriodAdapter for Aimd {
    fn increase(&mut self, period: f64) -> f64 {
        period * (1.0 + self.0.alpha)
    }

    fn decrease(&mut self, period: f64) -> f64 {
        period - self.0.step
    }
}

/// The rate follows CUBIC's curve over successive steps: quickly back towards where it last failed, slowly
/// past that, and then ever faster. The formula that the paper prints cancels to a constant factor.
struct Cimd {
    tuning: Tuning,
    failed_rate: f64,
    steps: u32,
    /// The step at which the curve is back at `failed_rate`.
    plateau: f64,
}

impl Cimd {
    /// Starts the curve again after the period has gone `from` one multiple `to` another, and returns the new one.
    fn backed_off(&mut self, from: f64, to: f64) -> f64 {
        self.failed_rate = 1.0 / from;
        self.steps = 0;
        self.plateau = ((1.0 - from / to.min(self.tuning.max)) / self.tuning.beta).cbrt();
        to
    }
}

impl PeriodAdapter for Cimd {
    fn increase(&mut self, period: f64) -> f64 {
        self.backed_off(period, period * (1.0 + self.tuning.alpha))
    }

    fn decrease(&mut self, period: f64) -> f64 {
        self.steps += 1;
        let rate = self.failed_rate * (1.0 + self.tuning.beta * (f64::from(self.steps) - self.plateau).powi(3));
        period.min(1.0 / rate)
    }
}

/// Backs off additively, and by a factor if that was not enough. Comes back by cubic and additive steps in turn.
struct Rubic {
    cimd: Cimd,
    increased: bool,
    linear_next: bool,
}

impl PeriodAdapter for Rubic {
    fn increase(&mut self, period: f64) -> f64 {
        self.linear_next = false;
        if self.increased {
            return self.cimd.increase(period);
        }
        self.increased = true;
        self.cimd.backed_off(period, period + self.cimd.tuning.step)
    }

    fn decrease(&mut self, period: f64) -> f64 {
        self.increased = false;
        self.linear_next = !self.linear_next;
        let cubic = self.cimd.decrease(period);
        if self.linear_next { cubic } else { cubic.min(period - self.cimd.tuning.step) }
    }
}
