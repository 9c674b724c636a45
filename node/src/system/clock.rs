//! The time that machines are given.

use sage_aggregation::Time;

/// A clock that nobody can set, and that runs on while the device sleeps. `Instant` stops during
/// sleep on Linux and macOS, so a laptop would wake up believing in values from an hour ago.
#[cfg(unix)]
pub(crate) fn now() -> Time {
    use rustix::time::{ClockId, clock_gettime};
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let time = clock_gettime(ClockId::Boottime);
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    let time = clock_gettime(ClockId::Monotonic);
    Time::ZERO + std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[cfg(not(unix))]
pub(crate) fn now() -> Time {
    static START: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
    Time::ZERO + START.elapsed()
}
