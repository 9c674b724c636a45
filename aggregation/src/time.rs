//! A point on one device's monotonic clock.

use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Microseconds on one device's monotonic clock, from an arbitrary zero.
///
/// Arithmetic saturates, so a wild number from a peer cannot overflow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(i64);

impl Time {
    /// Before every other time.
    pub const LONG_AGO: Self = Self(i64::MIN);
    /// After every other time.
    pub const NEVER: Self = Self(i64::MAX);
    /// The clock's zero.
    pub const ZERO: Self = Self(0);

    /// The time `micros` after zero.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// Microseconds since zero.
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// Whole milliseconds since `earlier`, as messages carry them; 0 if that is later.
    pub fn millis_since(self, earlier: Self) -> u32 {
        u32::try_from((self - earlier).as_millis()).unwrap_or(u32::MAX)
    }
}

/// A duration in microseconds, rounded up, so that at the deadline `start + duration` the whole duration has passed.
fn micros(duration: Duration) -> i64 {
    let rounded_up = !duration.subsec_nanos().is_multiple_of(1000);
    i64::try_from(duration.as_micros() + u128::from(rounded_up)).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(micros(duration)))
    }
}

/// The difference is zero if `earlier` is in fact later.
impl Sub for Time {
    type Output = Duration;
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}
