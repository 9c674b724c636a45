//! Percentiles and spreads.

use serde::Serialize;

/// The percentiles of some times, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Percentiles {
    /// The median.
    pub p50: f64,
    /// The 90th percentile.
    pub p90: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The largest sample.
    pub max: f64,
    /// The number of samples.
    pub samples: usize,
}

impl Percentiles {
    /// The percentiles by nearest rank, if there are any samples.
    pub fn of(mut samples: Vec<f64>) -> Option<Self> {
        samples.sort_by(f64::total_cmp);
        let max = round(*samples.last()?);
        let at = |percent: usize| round(samples[(samples.len() * percent).div_ceil(100) - 1]);
        Some(Self { p50: at(50), p90: at(90), p99: at(99), max, samples: samples.len() })
    }
}

/// The mean and range of one measure over several runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    /// The mean.
    pub mean: f64,
    /// The smallest sample.
    pub min: f64,
    /// The largest sample.
    pub max: f64,
}

impl Spread {
    /// The spread of `samples`, if there are any.
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Option<Self> {
        let samples: Vec<f64> = samples.into_iter().collect();
        let (min, max) = (samples.iter().copied().reduce(f64::min)?, samples.iter().copied().reduce(f64::max)?);
        Some(Self { mean: round(samples.iter().sum::<f64>() / samples.len() as f64), min: round(min), max: round(max) })
    }

    /// Formats the mean with so many decimals, and the range if there is one.
    pub fn show(self, decimals: usize) -> String {
        let [mean, min, max] = [self.mean, self.min, self.max].map(|number| format!("{number:.decimals$}"));
        if min == max { mean } else { format!("{mean} ({min}–{max})") }
    }
}

/// Rounds to four decimals, which keeps reports short.
pub fn round(number: f64) -> f64 {
    (number * 1e4).round() / 1e4 + 0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let of_hundred = Percentiles::of((1..=100).rev().map(f64::from).collect()).unwrap();
        assert_eq!(of_hundred, Percentiles { p50: 50.0, p90: 90.0, p99: 99.0, max: 100.0, samples: 100 });
        assert_eq!((Percentiles::of(vec![7.0]).unwrap().p50, Percentiles::of(Vec::new())), (7.0, None));
    }
}
