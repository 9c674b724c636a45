//! One radio channel: a queue that every device shares, and that charges by the packet.

use std::time::Duration;

use sage_aggregation::Time;

/// What a channel charges. A message between two wireless devices crosses it twice: to the access point, and from there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Airtime {
    /// The time for each packet, whatever its size: contention, preamble, and the acknowledgements of Wi-Fi and TCP.
    pub per_packet: Duration,
    /// The speed at which a packet's bytes are sent, in Mbit/s.
    pub megabits: f64,
    /// Whether the servers are on a cable, so that only a client's end of a link uses the channel.
    pub cabled_servers: bool,
}

impl Airtime {
    const PACKET_BYTES: usize = 1448;
    const HEADER_BYTES: usize = 100;

    /// A 30 Mbit/s channel that takes so many small packets a second. A message and its acknowledgement are two.
    pub fn of_packets(packets_a_second: u32) -> Self {
        Self { per_packet: Duration::from_secs(1) / packets_a_second.max(1), megabits: 30.0, cabled_servers: false }
    }

    /// The time that a message takes to cross once, in a packet that carries another already.
    fn of_shared(self, bytes: usize) -> Duration {
        self.of(bytes) - self.of(0)
    }

    /// The time that a message takes to cross once.
    fn of(self, bytes: usize) -> Duration {
        let packets = bytes.div_ceil(Self::PACKET_BYTES).max(1);
        let bits = 8 * (bytes + packets * Self::HEADER_BYTES);
        self.per_packet * packets as u32 + Duration::from_secs_f64(bits as f64 / self.megabits / 1e6)
    }
}

/// What a message asks of a channel.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub bytes: usize,
    /// Whether the message was written together with the one before, which the channel has taken.
    pub shares_packet: bool,
}

#[derive(Default)]
pub(crate) struct Channel {
    free_at: Time,
    /// For how long the channel has been in use.
    pub used: Duration,
}

impl Channel {
    /// A packet that would wait longer than this is dropped.
    const LONGEST_QUEUE: Duration = Duration::from_millis(500);

    /// Queues so many `crossings` by a message, and returns when the last is over; or none if the queue is full.
    pub fn transmit(
        &mut self,
        now: Time,
        airtime: Airtime,
        Load { bytes, shares_packet }: Load,
        crossings: u32,
    ) -> Option<Time> {
        if crossings == 0 {
            return Some(now);
        } else if self.free_at - now > Self::LONGEST_QUEUE && !shares_packet {
            return None;
        }
        let time = if shares_packet { airtime.of_shared(bytes) } else { airtime.of(bytes) } * crossings;
        (self.free_at, self.used) = (self.free_at.max(now) + time, self.used + time);
        Some(self.free_at)
    }
}
