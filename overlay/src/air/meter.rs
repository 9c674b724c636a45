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
/// Further links would not change the estimate.
const MOST_LINKS: usize = 256;
/// A link's least delay is of the last one or two such spans. That follows drifting clocks and a changed path.
const MINIMUM_SPAN: Duration = Duration::from_secs(30);

/// The least delay of one link. Offsets are this clock less the source's, in milliseconds, and wrap.
#[derive(Clone, Copy)]
pub(crate) struct LinkDelay {
    /// The least offsets of this span and of the last.
    least: [u32; 2],
    span_start: Time,
    /// The last window that the link gave a sample to.
    window: u32,
    /// Whether the link has spoken while there was no queue. If not, its least delay may be all queue.
    calibrated: bool,
}

pub(crate) struct DelayMeter {
    window: u32,
    window_start: Time,
    /// One bit for each past window, the last in the lowest: 1 if it was calm.
    calm_windows: u64,
    /// When a window last had a queue.
    queue_at: Time,
    /// Milliseconds, from links that are not calibrated and from those that are.
    samples: [Vec<u32>; 2],
    /// The longest that input has waited for this server, in this window and in the last. That is not the channel's.
    lag: [Duration; 2],
    delay: Duration,
    last_length: Duration,
}

impl Default for DelayMeter {
    fn default() -> Self {
        let (window, calm_windows, samples, lag, delay, last_length) = Default::default();
        let (window_start, queue_at) = (Time::LONG_AGO, Time::LONG_AGO);
        Self { window, window_start, calm_windows, queue_at, samples, lag, delay, last_length }
    }
}

impl DelayMeter {
    /// The queue in the last window.
    pub fn delay(&self) -> Duration {
        self.delay
    }

    /// How long the last window took to fill, and so how late the meter is.
    pub fn window_length(&self) -> Duration {
        self.last_length
    }

    /// A message that its source sent at `sent_ms` has arrived on `link`.
    pub fn sample(&mut self, now: Time, link: &mut Option<LinkDelay>, sent_ms: u32) {
        let offset = ((now.micros() / 1000) as u32).wrapping_sub(sent_ms);
        // A link's first message shows no delay, however long the queue is. So it gives no sample.
        let window = self.window;
        let link = link.get_or_insert(LinkDelay { least: [offset; 2], span_start: now, window, calibrated: false });
        if now - link.span_start >= MINIMUM_SPAN {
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
        if std::mem::replace(&mut link.window, self.window) != self.window && samples.len() < MOST_LINKS {
            samples.push(above);
        }
    }

    pub fn note_lag(&mut self, lag: Duration) {
        self.lag[0] = self.lag[0].max(lag);
    }

    /// Ends the window, if it has enough samples or has waited long enough for them.
    pub fn close_window(&mut self, now: Time) {
        let ([others, calibrated], age) = (&mut self.samples, now - self.window_start);
        let (has_enough, is_calm) = (others.len() + calibrated.len() >= FEWEST_LINKS, now - self.queue_at >= CALM_TIME);
        let is_sure = match calibrated.len() {
            _ if age < SHORTEST_WINDOW => return,
            FEWEST_LINKS.. => true,
            _ if !has_enough && age < LONGEST_WINDOW => return,
            _ if !is_calm && age < LONGEST_WINDOW / 2 => return,
            FEWEST_CALIBRATED.. if !is_calm => true,
            _ => {
                calibrated.append(others);
                is_calm
            }
        };
        let place = calibrated.len() / 8;
        let low = if has_enough { *calibrated.select_nth_unstable(place).1 } else { 0 };
        self.delay = crate::millis(low).saturating_sub(self.lag[0].max(self.lag[1]));
        if self.delay >= CALM_DELAY {
            self.queue_at = now;
        }
        self.calm_windows = self.calm_windows << 1 | u64::from(is_sure && self.delay < CALM_DELAY);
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
            meter.close_window(now);
        }
        meter.delay().as_millis()
    }

    #[test]
    fn only_delay_on_nearly_all_links_is_a_queue() {
        assert_eq!(estimate(|_| 120, 0), 120);
        assert_eq!(estimate(|link| if link % 2 == 0 { 900 } else { 0 }, 0), 0, "half of the phones are slow");
        assert_eq!(estimate(|_| 120, 120), 0, "the server itself is behind");
    }
}
