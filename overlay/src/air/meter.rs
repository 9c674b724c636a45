//! Measures the channel's queue, from the times that sources put on their messages.
//!
//! A source's clock is unknown, so each link's delay is taken above that link's own least. The queue is the delay that
//! nearly all links have at once: slow phones and retransmissions are at the other end of the samples.

use std::time::Duration;

use sage_aggregation::Time;

use crate::millis;

const SHORTEST_WINDOW: Duration = Duration::from_millis(90);
/// If too few links speak in this time, they cannot be filling a channel.
const LONGEST_WINDOW: Duration = Duration::from_secs(2);
const FEWEST_LINKS: usize = 8;
/// The calibrated links that are enough, once half of the longest window has brought no more.
const FEWEST_CALIBRATED: usize = 3;
/// A window with less delay than this calibrates the links that spoke in it.
const CALM_DELAY: Duration = Duration::from_millis(15);
/// This long after the last sign of a queue, links count whether they are calibrated or not.
const CALM_TIME: Duration = Duration::from_secs(5);
/// The delay that one retransmission explains.
const STALL: Duration = Duration::from_millis(250);
/// The time that a phone may take to answer an offer.
const REACTION_TIME: Duration = Duration::from_millis(100);
const PEAK_MEMORY: Duration = Duration::from_secs(2);
/// Further links would not change the estimate.
const MOST_LINKS: usize = 256;
/// A link's least delay is of the last one or two such spans, so it follows drifting clocks and a changed path.
const MINIMUM_SPAN: Duration = Duration::from_secs(30);
/// While there is a queue the span is longer, or a lasting queue would pass for the path.
const MINIMUM_SPAN_IN_QUEUE: Duration = Duration::from_secs(150);

/// The least delay of one link. Offsets are this clock less the source's, in milliseconds, and wrap.
#[derive(Clone, Copy)]
pub(crate) struct LinkDelay {
    /// The least offset in this span, and in the last.
    least: u32,
    least_before: u32,
    span_start: Time,
    /// The last window that the link gave a sample to.
    window: u32,
    /// Where the link's sample is among that window's.
    place: Option<u8>,
    /// Whether the link has spoken while there was no queue. If not, its least delay may be all queue.
    calibrated: bool,
}

impl LinkDelay {
    /// What the source's clock showed at `time`, less the link's least delay.
    pub fn to_source_clock(self, time: Time) -> u32 {
        wrapping_millis(time).wrapping_sub(wrapping_min(self.least, self.least_before))
    }
}

/// One link's delays in one window, in milliseconds.
#[derive(Clone, Copy)]
struct Sample {
    first: u32,
    /// After a stall the old messages come together, and only the newest says how long the queue is now.
    least: u32,
}

#[derive(Default)]
pub(crate) struct DelayMeter {
    /// The number of the current window.
    window: u32,
    window_start: Option<Time>,
    /// One bit for each past window, the last in the lowest: 1 if it was calm.
    calm_windows: u64,
    /// When a window last had a queue.
    queue_at: Option<Time>,
    /// The current window's samples, from links that are calibrated and from the others.
    calibrated: Vec<Sample>,
    uncalibrated: Vec<Sample>,
    /// The longest that input has waited for this server, in this window and in the last. The channel did not cause it.
    lag: Duration,
    lag_before: Duration,
    /// The queue in the last window.
    last_delay: Duration,
    delay: Duration,
    last_length: Duration,
    quickest_join: Option<Duration>,
    /// Since when most links have stalled in every window.
    stalled_since: Option<Time>,
    /// The longest recent queue, and when it was seen.
    peak: Duration,
    peak_at: Time,
}

impl DelayMeter {
    /// The queue. Except in a probe, it must have been in two windows.
    pub fn delay(&self) -> Duration {
        self.delay
    }

    /// The longest recent queue. Time-outs follow it, so they do not shrink between two bursts.
    pub fn peak_delay(&self, now: Time) -> Duration {
        if now - self.peak_at < PEAK_MEMORY { self.peak } else { Duration::ZERO }
    }

    /// How long the last window took to fill, and so how late the meter is.
    pub fn window_length(&self) -> Duration {
        self.last_length
    }

    /// A message that its source sent at `sent_ms` has arrived on `link`. Returns how many milliseconds longer it took
    /// than the link's quickest.
    pub fn sample(&mut self, now: Time, link: &mut Option<LinkDelay>, sent_ms: u32) -> u32 {
        let offset = wrapping_millis(now).wrapping_sub(sent_ms);
        // A link's first message shows no delay, however long the queue is. So it gives no sample.
        let link = link.get_or_insert(LinkDelay {
            least: offset,
            least_before: offset,
            span_start: now,
            window: self.window,
            place: None,
            calibrated: false,
        });
        let span = if self.is_calm(now) { MINIMUM_SPAN } else { MINIMUM_SPAN_IN_QUEUE };
        if now - link.span_start >= span {
            link.least_before = link.least;
            link.least = offset;
            link.span_start = now;
        }
        link.least = wrapping_min(offset, link.least);
        link.least_before = wrapping_min(offset, link.least_before);
        let above = offset.wrapping_sub(link.least).max(offset.wrapping_sub(link.least_before));
        let windows_since = self.window.wrapping_sub(link.window).wrapping_sub(1);
        link.calibrated |= self.calm_windows.checked_shr(windows_since).is_some_and(|bits| bits & 1 == 1);
        let samples = if link.calibrated { &mut self.calibrated } else { &mut self.uncalibrated };
        if link.window != self.window {
            link.window = self.window;
            link.place = None;
            if samples.len() < MOST_LINKS {
                link.place = Some(samples.len() as u8);
                samples.push(Sample { first: above, least: above });
            }
        } else if let Some(sample) = link.place.and_then(|place| samples.get_mut(usize::from(place))) {
            sample.least = sample.least.min(above);
        }
        above
    }

    /// A source has answered an offer with a join after this long. A round trip needs no calibration, so it shows the
    /// queue even to a server whose links are all new.
    pub fn sample_join(&mut self, round_trip: Duration) {
        let quickest = self.quickest_join.map_or(round_trip, |quickest| quickest.min(round_trip));
        self.quickest_join = Some(quickest);
        let above = (round_trip - quickest).saturating_sub(REACTION_TIME) / 2;
        if above >= CALM_DELAY && self.calibrated.len() < MOST_LINKS {
            let above = above.as_millis() as u32;
            self.calibrated.push(Sample { first: above, least: above });
        }
    }

    pub fn note_lag(&mut self, lag: Duration) {
        self.lag = self.lag.max(lag);
    }

    /// Ends the window, if it has enough samples or has waited long enough for them. During a probe a late
    /// answer costs more than a wrong one, so fewer are enough.
    pub fn close_window(&mut self, now: Time, is_probing: bool) {
        let fewest = if is_probing { FEWEST_CALIBRATED } else { FEWEST_LINKS };
        let age = self.window_start.map_or(Duration::MAX, |start| now - start);
        let is_calm = self.is_calm(now);
        let has_enough = self.calibrated.len() + self.uncalibrated.len() >= fewest;
        let has_enough_calibrated = self.calibrated.len() >= fewest;
        let longest_wait = if has_enough_calibrated || (has_enough && is_calm) {
            SHORTEST_WINDOW
        } else if has_enough {
            LONGEST_WINDOW / 2
        } else {
            LONGEST_WINDOW
        };
        if age < longest_wait {
            return;
        }
        let trusts_calibrated = has_enough_calibrated || (!is_calm && self.calibrated.len() >= FEWEST_CALIBRATED);
        if !trusts_calibrated {
            self.calibrated.append(&mut self.uncalibrated);
        }
        let measured = self.measure(now, has_enough);
        let delay = measured.saturating_sub(self.lag.max(self.lag_before));
        self.delay = if is_probing { delay } else { delay.min(self.last_delay) };
        self.last_delay = delay;
        if delay >= CALM_DELAY {
            self.queue_at = Some(now);
        }
        if self.delay >= self.peak_delay(now) {
            self.peak = self.delay;
            self.peak_at = now;
        }
        let calibrates = (trusts_calibrated || is_calm) && measured < CALM_DELAY;
        self.calm_windows = self.calm_windows << 1 | u64::from(calibrates);
        self.last_length = age.min(LONGEST_WINDOW);
        self.calibrated.clear();
        self.uncalibrated.clear();
        self.window = self.window.wrapping_add(1);
        self.window_start = Some(now);
        self.lag_before = std::mem::take(&mut self.lag);
    }

    /// The delay that the window's samples show; none if there are too few.
    fn measure(&mut self, now: Time, has_enough: bool) -> Duration {
        if !has_enough {
            return Duration::ZERO;
        }
        let count = self.calibrated.len();
        let low = millis(self.calibrated.select_nth_unstable_by_key(count / 8, |sample| sample.least).1.least);
        // A queue that is always full adds the same to every delay, but it drops packets, and most links then stall.
        let median = millis(self.calibrated.select_nth_unstable_by_key(count / 2, |sample| sample.first).1.first);
        if median <= STALL {
            self.stalled_since = None;
            return low;
        }
        // A few links that come back from an outage look the same, but not for long.
        let has_lasted = now - *self.stalled_since.get_or_insert(now) >= LONGEST_WINDOW;
        if count >= 2 * FEWEST_LINKS || has_lasted { low.max(median - STALL) } else { low }
    }

    fn is_calm(&self, now: Time) -> bool {
        self.queue_at.is_none_or(|at| now - at >= CALM_TIME)
    }
}

fn wrapping_millis(time: Time) -> u32 {
    (time.micros() / 1000) as u32
}

fn wrapping_min(a: u32, b: u32) -> u32 {
    if a.wrapping_sub(b).cast_signed() < 0 { a } else { b }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The estimate after 40 links with clocks of their own have had a calm second, and then one with this delay.
    fn estimate(delay_ms: impl Fn(u32) -> u32, lag_ms: u32) -> u128 {
        let mut meter = DelayMeter::default();
        let mut links = [None; 40];
        for now_ms in (100..=2000_u32).step_by(100) {
            let now = Time::ZERO + millis(now_ms);
            for (number, link) in (0..).zip(&mut links) {
                let delay = 5 + number + if now_ms > 1000 { delay_ms(number) } else { 0 };
                meter.sample(now, link, now_ms.wrapping_sub(delay).wrapping_sub(number * 37));
            }
            meter.note_lag(millis(lag_ms));
            meter.close_window(now, false);
        }
        meter.delay().as_millis()
    }

    #[test]
    fn only_delay_on_nearly_all_links_is_a_queue() {
        assert_eq!(estimate(|_| 120, 0), 120);
        assert_eq!(estimate(|link| if link % 3 == 0 { 900 } else { 0 }, 0), 0, "a third of the phones are slow");
        assert_eq!(estimate(|link| if link % 3 == 0 { 0 } else { 900 }, 0), 650, "most links have stalled");
        assert_eq!(estimate(|_| 120, 120), 0, "the server itself is behind");
    }
}
