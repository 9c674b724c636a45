//! What a task asks of the servers that hold it.

use serde::{Deserialize, Serialize};

/// Efficiency, reliability and availability in thousandths, which sum to 1,000.
///
/// They are written and read as shares of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Shares", into = "Shares")]
pub struct Weights([u32; 3]);

/// Why three numbers are not weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WeightsError {
    /// A weight is negative, infinite or not a number.
    #[error("a QoS weight must be a finite number, 0 or more")]
    Invalid,
    /// All three weights are zero, so they have no proportions.
    #[error("all three QoS weights are 0")]
    AllZero,
}

impl Weights {
    /// Scales three weights to thousandths. Only their proportions matter.
    pub fn new(efficiency: f64, reliability: f64, availability: f64) -> Result<Self, WeightsError> {
        let given = [efficiency, reliability, availability];
        if given.iter().any(|weight| !weight.is_finite() || *weight < 0.0) {
            return Err(WeightsError::Invalid);
        }
        let largest = given.into_iter().fold(0.0, f64::max);
        if largest == 0.0 {
            return Err(WeightsError::AllZero);
        }
        // Billionths first, so that the noise in 0.6 + 0.3 + 0.1 is gone before anything is compared.
        let total: f64 = given.iter().map(|weight| weight / largest).sum();
        let fine = given.map(|weight| (weight / largest / total * 1e9).round() as u32);
        let mut thousandths = fine.map(|share| share / 1_000_000);
        let mut by_remainder = [0, 1, 2];
        by_remainder.sort_by_key(|&index| std::cmp::Reverse(fine[index] % 1_000_000));
        let missing = 1000 - thousandths.iter().sum::<u32>();
        by_remainder.into_iter().take(missing as usize).for_each(|index| thousandths[index] += 1);
        Ok(Self(thousandths))
    }

    /// How much the task prefers fast devices.
    pub const fn efficiency(self) -> u32 {
        self.0[0]
    }

    /// How much the task wants copies.
    pub const fn reliability(self) -> u32 {
        self.0[1]
    }

    /// How much the task wants to spread over any device.
    pub const fn availability(self) -> u32 {
        self.0[2]
    }
}

/// The default weights are 0.5, 0.2 and 0.3.
impl Default for Weights {
    fn default() -> Self {
        Self([500, 200, 300])
    }
}

#[derive(Serialize, Deserialize)]
struct Shares {
    efficiency: f64,
    reliability: f64,
    availability: f64,
}

impl TryFrom<Shares> for Weights {
    type Error = WeightsError;
    fn try_from(shares: Shares) -> Result<Self, WeightsError> {
        Self::new(shares.efficiency, shares.reliability, shares.availability)
    }
}

impl From<Weights> for Shares {
    fn from(weights: Weights) -> Self {
        let [efficiency, reliability, availability] = weights.0.map(|weight| f64::from(weight) / 1000.0);
        Self { efficiency, reliability, availability }
    }
}
