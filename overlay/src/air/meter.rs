//! Measures the channel's queue, from the times that sources put on their messages.
//!
//! A source's clock is unknown, so each link's delay is taken above that link's own least. The queue is the delay that
//! nearly all links have at once: slow phones and retransmissions are at the other end of the samples.

use std::time::Duration;

use sage_aggregation::Time;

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
/// A link's least delay is of the last one or two such spans. That follows drifting clocks and a changed path.
/// While there is a queue the span is longer, or a lasting queue would pass for the path.
const MINIMUM_SPANS: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(150)];

/// The least delay of one link. Offsets are this clock less the source's, in milliseconds, and wrap.
#[derive(Clone, Copy)]
pub(crate) struct LinkDelay {
    /// The least offsets of this span and of the last.
    least: [u32; 2],
    span_start: Time,
    /// The last window that the link gave a sample to.
    window: u32,
    /// Where that sample is among the window's.
    place: Option<u8>,
    /// Whether the link has spoken while there was no queue. If not, its least delay may be all queue.
    calibrated: bool,
}

impl LinkDelay {
    /// What the source's clock showed at `time`, less the link's least delay.
    pub fn to_source_clock(self, time: Time) -> u32 {
        let [newer, older] = self.least;
        let least = if newer.wrapping_sub(older).cast_signed() < 0 { newer } else { older };
        ((time.micros() / 1000) as u32).wrapping_sub(least)
    }
}

/// One link's delays in one window, in milliseconds.
#[derive(Clone, Copy)]
struct Sample {
    first: u32,
    /// After a stall the old messages come together, and only the newest says how long the queue is now.
    least: u32,
}

pub(crate) struct DelayMeter {
    window: u32,
    window_start: Time,
    /// One bit for each past window, the last in the lowest: 1 if it was calm.
    calm_windows: u64,
    /// When a window last had a queue.
    queue_at: Time,
    /// From links that are not calibrated, and from those that are.
    samples: [Vec<Sample>; 2],
    /// The longest that input has waited for this server, in this window and in the last. That is not the channel's.
    lag: [Duration; 2],
    /// The queue in the last window, and in the one before.
    delays: [Duration; 2],
    is_probing: bool,
    last_length: Duration,
    quickest_join: Duration,
    /// Since when most links have stalled in every window.
    stalled_since: Option<Time>,
    /// The longest recent queue, and when it was seen.
    peak: (Duration, Time),
}

impl Default for DelayMeter {
    fn default() -> Self {
        let (window, calm_windows, samples, lag, delays, is_probing, last_length) = Default::default();
        let (window_start, queue_at) = (Time::LONG_AGO, Time::LONG_AGO);
        Self {
            window,
            window_start,
            calm_windows,
            queue_at,
            samples,
            lag,
            delays,
            is_probing,
            last_length,
            quickest_join: Duration::MAX,
            stalled_since: None,
            peak: (Duration::ZERO, Time::LONG_AGO),
        }
    }
}

impl DelayMeter {
    /// The queue. Except in a probe, it must have been in two windows.
    pub fn delay(&self) -> Duration {
        if self.is_probing { self.delays[0] } else { self.delays[0].min(self.delays[1]) }
    }

    /// The longest recent queue. Time-outs follow it, so they do not shrink between two bursts.
    pub fn peak_delay(&self, now: Time) -> Duration {
        if now - self.peak.1 < PEAK_MEMORY { self.peak.0 } else { Duration::ZERO }
    }

    /// How long the last window took to fill, and so how late the meter is.
    pub fn window_length(&self) -> Duration {
        self.last_length
    }

    /// A message that its source sent at `sent_ms` has arrived on `link`. Returns how many milliseconds longer it took
    /// than the link's quickest.
    pub fn sample(&mut self, now: Time, link: &mut Option<LinkDelay>, sent_ms: u32) -> u32 {
        let offset = ((now.micros() / 1000) as u32).wrapping_sub(sent_ms);
        // A link's first message shows no delay, however long the queue is. So it gives no sample.
        let window = self.window;
        let link = link.get_or_insert(LinkDelay {
            least: [offset; 2],
            span_start: now,
            window,
            place: None,
            calibrated: false,
        });
        if now - link.span_start >= MINIMUM_SPANS[usize::from(now - self.queue_at < CALM_TIME)] {
            (link.least, link.span_start) = ([offset, link.least[0]], now);
        }
        let mut above = 0;
        for least in &mut link.least {
            match u32::try_from(offset.wrapping_sub(*least).cast_signed()) {
                Ok(more) => above = above.max(more),
                Err(_) => *least = offset,
            }
        }
        let windows_since = window.wrapping_sub(link.window).wrapping_sub(1);
        link.calibrated |= self.calm_windows.checked_shr(windows_since).is_some_and(|bits| bits & 1 == 1);
        let samples = &mut self.samples[usize::from(link.calibrated)];
        if std::mem::replace(&mut link.window, window) != window {
            link.place = (samples.len() < MOST_LINKS).then_some(samples.len() as u8);
            samples.extend(link.place.map(|_| Sample { first: above, least: above }));
        } else if let Some(sample) = link.place.and_then(|place| samples.get_mut(usize::from(place))) {
            sample.least = sample.least.min(above);
        }
        above
    }

    /// A source has answered an offer with a join after this long. A round trip needs no calibration, so it shows the
    /// queue even to a server whose links are all new.
    pub fn sample_join(&mut self, round_trip: Duration) {
        self.quickest_join = self.quickest_join.min(round_trip);
        let above = (round_trip - self.quickest_join).saturating_sub(REACTION_TIME) / 2;
        if above >= CALM_DELAY && self.samples[1].len() < MOST_LINKS {
            let above = above.as_millis() as u32;
            self.samples[1].push(Sample { first: above, least: above });
        }
    }

    pub fn note_lag(&mut self, lag: Duration) {
        self.lag[0] = self.lag[0].max(lag);
    }

    /// Ends the window, if it has enough samples or has waited long enough for them. During a probe a late
    /// answer costs more than a wrong one, so fewer are enough.
    pub fn close_window(&mut self, now: Time, is_probing: bool) {
        let fewest = if is_probing { FEWEST_CALIBRATED } else { FEWEST_LINKS };
        let ([others, calibrated], age) = (&mut self.samples, now - self.window_start);
        let (has_enough, is_calm) = (others.len() + calibrated.len() >= fewest, now - self.queue_at >= CALM_TIME);
        let is_sure = match calibrated.len() {
            _ if age < SHORTEST_WINDOW => return,
            count if count >= fewest => true,
            _ if !has_enough && age < LONGEST_WINDOW => return,
            _ if !is_calm && age < LONGEST_WINDOW / 2 => return,
            FEWEST_CALIBRATED.. if !is_calm => true,
            _ => {
                calibrated.append(others);
                is_calm
            }
        };
        let count = calibrated.len();
        let mut quantile = |part: usize, of: fn(&Sample) -> u32| {
            let place = count / part;
            crate::millis(if has_enough { of(calibrated.select_nth_unstable_by_key(place, of).1) } else { 0 })
        };
        // A queue that is always full adds the same to every delay, but it drops packets, and most links then stall.
        let (low, stalled) =
            (quantile(8, |sample| sample.least), quantile(2, |sample| sample.first).saturating_sub(STALL));
        // A few links that come back from an outage look the same, but not for long.
        if has_enough && stalled.is_zero() {
            self.stalled_since = None;
        } else if has_enough {
            self.stalled_since.get_or_insert(now);
        }
        let has_lasted = self.stalled_since.is_some_and(|since| now - since >= LONGEST_WINDOW);
        let stalled = if count >= 2 * FEWEST_LINKS || has_lasted { stalled } else { Duration::ZERO };
        let delay = low.max(stalled).saturating_sub(self.lag[0].max(self.lag[1]));
        (self.delays, self.is_probing) = ([delay, self.delays[0]], is_probing);
        if delay >= CALM_DELAY {
            self.queue_at = now;
        }
        if self.delay() >= self.peak.0 || now - self.peak.1 >= PEAK_MEMORY {
            self.peak = (self.delay(), now);
        }
        self.calm_windows = self.calm_windows << 1 | u64::from(is_sure && low.max(stalled) < CALM_DELAY);
        self.last_length = age.min(LONGEST_WINDOW);
        self.samples.iter_mut().for_each(Vec::clear);
        (self.window, self.window_start) = (self.window.wrapping_add(1), now);
        self.lag = [Duration::ZERO, self.lag[0]];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The estimate after 40 links with clocks of their own have had a calm second, and then one with this delay.
    fn estimate(delay_ms: impl Fn(u32) -> u32, lag_ms: u32) -> u128 {
        let (mut meter, mut links) = (DelayMeter::default(), [None; 40]);
        for now_ms in (100..=2000_u32).step_by(100) {
            let now = Time::ZERO + crate::millis(now_ms);
            for (number, link) in (0..).zip(&mut links) {
                let delay = 5 + number + if now_ms > 1000 { delay_ms(number) } else { 0 };
                meter.sample(now, link, now_ms.wrapping_sub(delay).wrapping_sub(number * 37));
            }
            meter.note_lag(crate::millis(lag_ms));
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
