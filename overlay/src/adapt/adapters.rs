//! The paper's four rules. They are named, as in congestion control, for what they do to the rate: AIMD
//! shortens the period additively, and lengthens it by a factor.

use std::ops::RangeInclusive;

use sage_aggregation::SpecError;
use serde::{Deserialize, Serialize};

/// The paper's `PeriodAdapter`: moves the period that an overloaded server asks of its sources.
///
/// Periods are multiples of the app's. The results are kept within the `min` and `max` of its `[adapt]`. It is called on
/// the thread that runs the protocol, so it must not block.
pub trait PeriodAdapter: Send {
    /// The server is overloaded.
    fn increase(&mut self, period: f64) -> f64;
    /// The server has kept up for a while.
    fn decrease(&mut self, period: f64) -> f64;
}

/// Makes a server's adapter for one app.
pub type AdapterMaker = std::sync::Arc<dyn Fn() -> Box<dyn PeriodAdapter> + Send + Sync>;

/// Which rule moves the period.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Adaptation {
    #[default]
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

impl Default for Tuning {
    fn default() -> Self {
        Self::DEFAULT
    }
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
        match (self, own) {
            (Self::None, _) => None,
            (_, Some(make)) => Some(make()),
            (_, None) => Some(Box::new(Adapter::new(self, tuning))),
        }
    }
}

/// One of the paper's rules, with what it remembers. `node/web/client/adapter.js` is the same in JavaScript.
///
/// | Rule | Lengthens | Shortens |
/// |---|---|---|
/// | AIAD | By a step | By a step |
/// | AIMD | By a factor | By a step |
/// | CIMD | By a factor | Along CUBIC's curve |
/// | RUBIC | By a step, and by a factor if that was not enough | Along the curve and by a step, in turn |
pub(crate) struct Adapter {
    pub rule: Adaptation,
    pub tuning: Tuning,
    /// The rate at which the last lengthening began.
    failed_rate: f64,
    /// The shortenings since then.
    steps: u32,
    /// The shortening at which the curve is back at `failed_rate`.
    plateau: f64,
    has_lengthened: bool,
}

impl Adapter {
    pub fn new(rule: Adaptation, tuning: Tuning) -> Self {
        Self { rule, tuning, failed_rate: 1.0, steps: 0, plateau: 0.0, has_lengthened: false }
    }

    /// The multiple after `from`, up to `most`. An additive step is `step_scale` times the tuning's.
    pub fn lengthen(&mut self, from: f64, step_scale: f64, most: f64) -> f64 {
        let is_additive = self.rule == Adaptation::Aiad || (self.rule == Adaptation::Rubic && !self.has_lengthened);
        let to = if is_additive { from + self.tuning.step * step_scale } else { from * (1.0 + self.tuning.alpha) };
        let to = to.min(most);
        self.has_lengthened = true;
        self.failed_rate = 1.0 / from;
        self.steps = 0;
        self.plateau = ((1.0 - from / to) / self.tuning.beta).cbrt();
        to
    }

    /// The multiple before `from`. An additive step is `step_scale` times the tuning's.
    pub fn shorten(&mut self, from: f64, step_scale: f64) -> f64 {
        self.has_lengthened = false;
        self.steps += 1;
        let additive = from - self.tuning.step * step_scale;
        match self.rule {
            Adaptation::Cimd => self.cubic().min(from),
            Adaptation::Rubic if self.steps.is_multiple_of(2) => self.cubic().min(additive),
            Adaptation::Rubic => self.cubic().min(from),
            _ => additive,
        }
    }

    /// The rate follows CUBIC's curve over successive steps: quickly back towards where it last failed, slowly
    /// past that, and then ever faster. The formula that the paper prints cancels to a constant factor.
    fn cubic(&self) -> f64 {
        1.0 / (self.failed_rate * (1.0 + self.tuning.beta * (f64::from(self.steps) - self.plateau).powi(3)))
    }
}

impl PeriodAdapter for Adapter {
    fn increase(&mut self, period: f64) -> f64 {
        self.lengthen(period, 1.0, self.tuning.max)
    }

    fn decrease(&mut self, period: f64) -> f64 {
        self.shorten(period, 1.0)
    }
}
