//! A link's delay on the way up, from the times that its source puts on its messages.

use std::time::Duration;

use sage_aggregation::Time;

use super::wrapping_millis;

/// A link's least delay is of the last one or two such spans, so it follows drifting clocks and a changed path.
const MINIMUM_SPAN: Duration = Duration::from_secs(30);

/// The least delay of one link. A source's clock is unknown, so a delay is known only above that.
///
/// Offsets are this clock less the source's, in milliseconds, and wrap.
#[derive(Clone, Copy)]
pub(crate) struct LinkDelay {
    /// The least offset in this span, and in the last.
    least: u32,
    least_before: u32,
    span_start: Time,
}

impl LinkDelay {
    /// Begins with a message that its source sent at `sent_ms`.
    pub fn new(now: Time, sent_ms: u32) -> Self {
        let offset = wrapping_millis(now).wrapping_sub(sent_ms);
        Self { least: offset, least_before: offset, span_start: now }
    }

    /// Returns how many milliseconds longer a message took than the link's quickest.
    pub fn sample(&mut self, now: Time, sent_ms: u32) -> u32 {
        let offset = wrapping_millis(now).wrapping_sub(sent_ms);
        if now - self.span_start >= MINIMUM_SPAN {
            *self = Self { least: offset, least_before: self.least, span_start: now };
        }
        self.least = wrapping_min(offset, self.least);
        self.least_before = wrapping_min(offset, self.least_before);
        offset.wrapping_sub(self.least).max(offset.wrapping_sub(self.least_before))
    }

    /// What the source's clock showed at `time`, less the link's least delay.
    pub fn to_source_clock(self, time: Time) -> u32 {
        wrapping_millis(time).wrapping_sub(wrapping_min(self.least, self.least_before))
    }
}

fn wrapping_min(a: u32, b: u32) -> u32 {
    if a.wrapping_sub(b).cast_signed() < 0 { a } else { b }
}
