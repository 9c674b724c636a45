//! The paper's four rules. They are named, as in congestion control, for what they do to the rate: AIMD
//! shortens the period additively, and lengthens it by a factor.

use super::{Adaptation, Tuning};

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

pub(super) fn new(adaptation: Adaptation, tuning: Tuning) -> Option<Box<dyn PeriodAdapter>> {
    let cimd = Cimd { tuning, failed_rate: 1.0, steps: 0, plateau: 0.0 };
    Some(match adaptation {
        Adaptation::None => return None,
        Adaptation::Aiad => Box::new(Aiad(tuning)),
        Adaptation::Aimd => Box::new(Aimd(tuning)),
        Adaptation::Cimd => Box::new(cimd),
        Adaptation::Rubic => Box::new(Rubic { cimd, increased: false, linear_next: false }),
    })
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
    fn backed_off(&mut self, from: f64, to: f64) -> f64 {
        (self.failed_rate, self.steps) = (1.0 / from, 0);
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
        match std::mem::replace(&mut self.increased, true) {
            true => self.cimd.increase(period),
            false => self.cimd.backed_off(period, period + self.cimd.tuning.step),
        }
    }

    fn decrease(&mut self, period: f64) -> f64 {
        self.increased = false;
        self.linear_next = !self.linear_next;
        let cubic = self.cimd.decrease(period);
        if self.linear_next { cubic } else { cubic.min(period - self.cimd.tuning.step) }
    }
}
