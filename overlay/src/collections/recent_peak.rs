//! The longest of some recent times.

use std::time::Duration;

use sage_aggregation::Time;

/// The longest time that was noted in the last second or two.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RecentPeak {
    /// The peak of the span that began at `span_start`, and of the span before.
    current: Duration,
    previous: Duration,
    span_start: Time,
}

impl RecentPeak {
    const SPAN: Duration = Duration::from_secs(1);

    pub fn note(&mut self, now: Time, time: Duration) {
        let age = now - self.span_start;
        if age >= Self::SPAN {
            self.previous = if age < 2 * Self::SPAN { self.current } else { Duration::ZERO };
            self.current = Duration::ZERO;
            self.span_start = now;
        }
        self.current = self.current.max(time);
    }

    pub fn get(mut self, now: Time) -> Duration {
        self.note(now, Duration::ZERO);
        self.current.max(self.previous)
    }
}
