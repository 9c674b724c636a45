//! One direction of a TCP connection, for links that cross an access point.
//!
//! On a radio, what TCP adds is much of the load: an acknowledgement for each message, and a second copy of each that
//! is slow. The model has Linux's time-outs and first window, slow start, and delayed acknowledgements. After a time-out
//! it sends everything again, as it has no selective acknowledgements.

use std::collections::VecDeque;
use std::time::Duration;

use sage_aggregation::Time;

use crate::network::Packet;

pub(crate) const SEGMENT_BYTES: usize = 1448;
/// The headers of IP and TCP, with timestamps.
pub(crate) const HEADER_BYTES: usize = 52;
/// How long an acknowledgement waits for a segment to travel with.
pub(crate) const ACK_DELAY: Duration = Duration::from_millis(40);
const FIRST_WINDOW: usize = 10;
const FIRST_TIMEOUT: Duration = Duration::from_secs(1);
const LEAST_TIMEOUT: Duration = Duration::from_millis(200);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(120);

/// Segments are numbered from 0.
pub(crate) struct Flow {
    /// The segments that have not been acknowledged, and the number of the first.
    segments: VecDeque<Segment>,
    first: u64,
    /// How many of `segments` are on their way.
    in_flight: usize,
    window: usize,
    /// The smoothed round trip, and its variation.
    round_trip: Option<(Duration, Duration)>,
    timeouts: u32,
    /// When the first segment is sent again.
    pub resend_at: Time,
    /// The segments that the receiver has in order, and how many of them it has acknowledged.
    received: u64,
    acknowledged: u64,
    received_at: Time,
    /// Whether the receiver last answered at once. It then lets an acknowledgement wait for its next answer.
    is_interactive: bool,
}

struct Segment {
    bytes: usize,
    /// The packets whose last byte it has.
    packets: Vec<Packet>,
    sends: u32,
    sent_at: Time,
    has_arrived: bool,
}

/// When the receiver acknowledges a segment.
#[derive(PartialEq, Eq)]
pub(crate) enum Ack {
    Now,
    Delayed,
}

impl Default for Flow {
    fn default() -> Self {
        Self {
            segments: VecDeque::new(),
            first: 0,
            in_flight: 0,
            window: FIRST_WINDOW,
            round_trip: None,
            timeouts: 0,
            resend_at: Time::NEVER,
            received: 0,
            acknowledged: 0,
            received_at: Time::LONG_AGO,
            is_interactive: false,
        }
    }
}

impl Flow {
    /// Whether all that was written has reached the receiver.
    pub fn is_delivered(&self) -> bool {
        self.received == self.first + self.segments.len() as u64
    }

    /// Adds a packet of so many `bytes`. It shares a segment with what has yet to be sent.
    pub fn write(&mut self, packet: Packet, mut bytes: usize) {
        loop {
            if self.segments.back().is_none_or(|last| last.sends > 0 || last.bytes == SEGMENT_BYTES) {
                let empty =
                    Segment { bytes: 0, packets: Vec::new(), sends: 0, sent_at: Time::NEVER, has_arrived: false };
                self.segments.push_back(empty);
            }
            let last = self.segments.back_mut().expect("there is one now");
            let taken = bytes.min(SEGMENT_BYTES - last.bytes);
            last.bytes += taken;
            bytes -= taken;
            if bytes == 0 {
                return last.packets.push(packet);
            }
        }
    }

    /// The sender has been killed, so what has yet to arrive is lost.
    pub fn discard(&mut self) {
        for segment in &mut self.segments {
            segment.packets.clear();
        }
    }

    /// The number and size of the next segment that the window allows.
    pub fn next_segment(&mut self, now: Time) -> Option<(u64, usize)> {
        let timeout = self.timeout();
        let segment = self.segments.get_mut(self.in_flight).filter(|_| self.in_flight < self.window)?;
        segment.sends += 1;
        segment.sent_at = now;
        self.resend_at = self.resend_at.min(now + timeout);
        self.in_flight += 1;
        Some((self.first + self.in_flight as u64 - 1, segment.bytes))
    }

    pub fn on_timeout(&mut self) {
        self.timeouts += 1;
        self.in_flight = 0;
        self.window = 1;
        self.resend_at = Time::NEVER;
    }

    /// The receiver has said that it has `count` segments in order.
    pub fn on_ack(&mut self, now: Time, count: u64) {
        let newly = count.saturating_sub(self.first) as usize;
        let Some(last) = self.segments.drain(..newly).next_back() else { return };
        // Timestamps let TCP time a segment that it has sent twice, which this model cannot.
        if last.sends == 1 {
            let sample = now - last.sent_at;
            self.round_trip = Some(match self.round_trip {
                Some((mean, variation)) => ((mean * 7 + sample) / 8, (variation * 3 + mean.abs_diff(sample)) / 4),
                None => (sample, sample / 2),
            });
            self.timeouts = 0;
        }
        self.first = count;
        self.in_flight = self.in_flight.saturating_sub(newly);
        self.window = (self.window + newly).min(4 * FIRST_WINDOW);
        self.resend_at = if self.in_flight > 0 { now + self.timeout() } else { Time::NEVER };
    }

    /// A segment has reached the receiver. Returns the packets that it can now read.
    pub fn on_segment(&mut self, now: Time, number: u64) -> (Vec<Packet>, Ack) {
        let is_in_order = number == self.received;
        let mut is_bulk = false;
        if let Some(segment) = number.checked_sub(self.first).and_then(|index| self.segments.get_mut(index as usize)) {
            segment.has_arrived = true;
            is_bulk = segment.bytes == SEGMENT_BYTES;
        }
        let mut packets = Vec::new();
        for segment in self.segments.iter_mut().skip((self.received - self.first) as usize) {
            if !segment.has_arrived {
                break;
            }
            packets.append(&mut segment.packets);
            self.received += 1;
        }
        self.received_at = now;
        let may_wait = is_in_order && (self.is_interactive || is_bulk) && self.received - self.acknowledged < 2;
        (packets, if may_wait { Ack::Delayed } else { Ack::Now })
    }

    /// The count for an acknowledgement that leaves now, with a segment of the other direction if `is_answer`.
    pub fn take_ack(&mut self, now: Time, is_answer: bool) -> u64 {
        self.is_interactive |= is_answer && now - self.received_at < ACK_DELAY;
        self.acknowledged = self.received;
        self.received
    }

    /// Says whether an acknowledgement has waited in vain for an answer, and must now go alone.
    pub fn on_ack_timer(&mut self) -> bool {
        let is_due = self.acknowledged < self.received;
        self.is_interactive &= !is_due;
        is_due
    }

    fn timeout(&self) -> Duration {
        let usual = self.round_trip.map_or(FIRST_TIMEOUT, |(mean, variation)| mean + LEAST_TIMEOUT.max(4 * variation));
        (usual * (1 << self.timeouts.min(10))).min(LONGEST_TIMEOUT)
    }
}
