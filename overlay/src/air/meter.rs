//! Measures the channel's queue, from the times that sources put on their messages.
//!
//! A source's clock is unknown, so each link's delay is taken above that link's own least. The queue is the delay that
//! nearly all links have at once: slow phones and retransmissions are at the other end of the samples.

use std::time::Duration;

use sage_aggregation::Time;

use super::QUEUE_DELAY;

const SHORTEST_WINDOW: Duration = Duration::from_millis(90);
/// If too few links speak in this time, they cannot be filling a channel.
const LONGEST_WINDOW: Duration = Duration::from_secs(2);
const FEWEST_LINKS: usize = 8;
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

#[derive(Default)]
pub(crate) struct DelayMeter {
    window: u32,
    window_start: Time,
    /// Milliseconds, from links that are not calibrated and from those that are.
    samples: [Vec<u32>; 2],
    /// The longest that input has waited for this server, in this window and in the last. That is not the channel's.
    lag: [Duration; 2],
    delay: Duration,
}

impl DelayMeter {
    /// The queue in the last window.
    pub fn delay(&self) -> Duration {
        self.delay
    }

    /// A message that its source sent at `sent_ms` has arrived on `link`.
    pub fn sample(&mut self, now: Time, link: &mut Option<LinkDelay>, sent_ms: u32) {
        let offset = ((now.micros() / 1000) as u32).wrapping_sub(sent_ms);
        let window = self.window.wrapping_sub(1);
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
        link.calibrated |= self.delay < QUEUE_DELAY;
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
        if age < SHORTEST_WINDOW || (calibrated.len() < FEWEST_LINKS && age < LONGEST_WINDOW) {
            return;
        } else if calibrated.len() < FEWEST_LINKS {
            calibrated.append(others);
        }
        let count = calibrated.len();
        let low = if count < FEWEST_LINKS { 0 } else { *calibrated.select_nth_unstable(count / 8).1 };
        self.delay = crate::millis(low).saturating_sub(self.lag[0].max(self.lag[1]));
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
