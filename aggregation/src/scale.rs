//! Fixed-point numbers on a range.

/// Maps a range onto integers, so that sums do not depend on their order.
///
/// The unit is a power of ten, chosen so that the range spans 10^8 to 10^9 units. A decimal that
/// a person would type therefore comes back exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scale {
    low: f64,
    high: f64,
    /// Decimal places kept; negative for ranges wider than 10^9.
    places: i32,
    /// The low end in units. Points are stored relative to it.
    base: i64,
}

impl Scale {
    /// The largest magnitude of either end.
    pub(crate) const MAX_END: f64 = 1e12;
    /// The narrowest range, absolutely and as a share of its ends. It keeps `base` exact in an `f64`.
    pub(crate) const MIN_WIDTH: f64 = 1e-6;

    /// The caller has checked the ends against `MAX_END` and `MIN_WIDTH`.
    pub(crate) fn new(low: f64, high: f64) -> Self {
        let fits = |&places: &i32| shift(high - low, places) <= 1e9;
        let places = (-4..=15).rev().find(fits).unwrap_or(-4);
        Self { low, high, places, base: shift(low, places).round() as i64 }
    }

    /// The decimal places that a point has.
    pub(crate) fn places(&self) -> i32 {
        self.places
    }

    /// The highest point.
    pub(crate) fn top(&self) -> u32 {
        self.point(self.high)
    }

    /// The point nearest to `number`, which is clamped to the range.
    pub(crate) fn point(&self, number: f64) -> u32 {
        let units = shift(number.clamp(self.low, self.high), self.places).round() as i64;
        (units - self.base) as u32
    }

    /// A distance in units; at least one.
    pub(crate) fn span(&self, distance: f64) -> u32 {
        (shift(distance, self.places).round() as u32).max(1)
    }

    /// The sum of `count` numbers whose points add up to `points`, divided by `divisor`.
    pub(crate) fn number(&self, points: u64, count: u32, divisor: u32) -> f64 {
        let units = i128::from(points) + i128::from(self.base) * i128::from(count);
        shift((units as f64 / f64::from(divisor)).round(), -self.places)
    }
}

/// `number` × 10^`places`, with one rounding: powers of ten are exact, their inverses are not.
pub(crate) fn shift(number: f64, places: i32) -> f64 {
    let power = 10_u64.pow(places.unsigned_abs()) as f64;
    // Adding zero turns -0 into 0.
    if places >= 0 { number * power + 0.0 } else { number / power + 0.0 }
}
