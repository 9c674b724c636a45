//! A crowd on a broker, as people build one: each source publishes, and one subscriber makes the frames.
//!
//! Only the broker's processor time is measured, and not that subscriber's, which favours it.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use sage_aggregation::{Datum, Frame, GroupFrame, Outcome};
use sage_overlay::Joined;

use crate::live::monitor::FrameMonitor;
use crate::live::{SourceEvent, Sources};

/// As much of each broker's protocol as a publisher and a subscriber need.
#[derive(Clone, Copy)]
pub(super) enum Broker {
    /// MQTT 3.1.1, at QoS 0.
    Mqtt,
    Nats,
}

/// A source's slot, and whether it holds a value.
type Vote = (usize, bool);

pub(super) struct Publishers {
    broker: Broker,
    address: SocketAddr,
    terms: Joined,
    streams: HashMap<usize, TcpStream>,
    pending: Vec<(usize, SourceEvent)>,
}

impl Broker {
    fn connect(self, address: SocketAddr, name: &str) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.write_all(&match self {
            // A clean session, with no keep-alive.
            Self::Mqtt => packet(0x10, &[&string("MQTT"), &[4, 2, 0, 0], &string(name)]),
            Self::Nats => b"CONNECT {\"verbose\":false}\r\n".into(),
        })?;
        Ok(stream)
    }

    /// A source is known by its topic, since neither protocol says who has published.
    fn publish(self, slot: usize, message: &str) -> Vec<u8> {
        match self {
            Self::Mqtt => packet(0x30, &[&string(&format!("v/{slot}")), message.as_bytes()]),
            Self::Nats => format!("PUB v.{slot} {}\r\n{message}\r\n", message.len()).into(),
        }
    }

    /// Subscribes to every source, and makes a frame of their messages each period.
    pub fn monitor(self, address: SocketAddr, period: Duration, ttl: Duration) -> io::Result<FrameMonitor> {
        let mut stream = self.connect(address, "subscriber")?;
        stream.write_all(&match self {
            Self::Mqtt => packet(0x82, &[&[0, 1], &string("v/+"), &[0]]),
            Self::Nats => b"SUB v.* 1\r\n".into(),
        })?;
        let (sender, frames) = mpsc::channel();
        std::thread::spawn(move || self.make_frames(stream, period, ttl, &sender));
        Ok(FrameMonitor::new(frames, period))
    }

    fn make_frames(
        self,
        mut stream: TcpStream,
        period: Duration,
        ttl: Duration,
        frames: &mpsc::Sender<(Instant, Frame)>,
    ) -> Option<()> {
        let (start, mut unread, mut held) = (Instant::now(), Vec::new(), HashMap::new());
        stream.set_nonblocking(true).ok()?;
        for tick in 1.. {
            while start.elapsed() < period * tick {
                std::thread::sleep(Duration::from_millis(1));
                stream.read_to_end(&mut unread).err().filter(|error| error.kind() == io::ErrorKind::WouldBlock)?;
                let (now, mut rest) = (Instant::now(), &unread[..]);
                while let Some((published, after)) = self.next(rest) {
                    held.extend(published.map(|(slot, holds)| (slot, (holds, now))));
                    rest = after;
                }
                unread.drain(..unread.len() - rest.len());
            }
            held.retain(|_, (_, at)| at.elapsed() < ttl);
            let mut outcome = Outcome::default();
            outcome.weight = held.values().filter(|(holds, _)| *holds).count() as u32;
            let group = GroupFrame::new(held.len() as u32, [("move".into(), outcome)].into_iter().collect());
            frames
                .send((
                    Instant::now(),
                    Frame::new(super::APP.into(), tick.into(), [("all".into(), group)].into_iter().collect()),
                ))
                .ok()?;
        }
        None
    }

    /// Takes one whole packet off `bytes`. Returns the vote in it, if it has one, and the remaining bytes.
    fn next(self, bytes: &[u8]) -> Option<(Option<Vote>, &[u8])> {
        let (published, rest) = match self {
            Self::Mqtt => {
                let (&[kind, length], rest) = bytes.split_first_chunk()?;
                let (body, rest) = rest.split_at_checked(length.into())?;
                ((kind == 0x30).then(|| body[2..].split_at(body[1].into())), rest)
            }
            Self::Nats => {
                let (head, rest) = line(bytes)?;
                match head.strip_prefix(b"MSG ").and_then(|words| words.split(|&byte| byte == b' ').next()) {
                    Some(topic) => line(rest).map(|(message, rest)| (Some((topic, message)), rest))?,
                    None => (None, rest),
                }
            }
        };
        let read = |(topic, message): (&[u8], &[u8])| {
            Some((std::str::from_utf8(&topic[2..]).ok()?.parse().ok()?, !message.ends_with(b"null}")))
        };
        Some((published.and_then(read), rest))
    }
}

impl Publishers {
    pub fn new(broker: Broker, address: SocketAddr, terms: Joined) -> Self {
        Self { broker, address, terms, streams: HashMap::new(), pending: Vec::new() }
    }
}

impl Sources for Publishers {
    fn join(&mut self, slot: usize, _: String) {
        let stream = self.broker.connect(self.address, &slot.to_string());
        self.pending.push((
            slot,
            if stream.is_ok() { SourceEvent::Joined(Box::new(self.terms.clone())) } else { SourceEvent::Lost },
        ));
        self.streams.extend(stream.ok().map(|stream| (slot, stream)));
    }

    fn act(&mut self, slot: usize, action: &str, value: Option<Datum>) {
        let message =
            self.broker.publish(slot, &format!(r#"{{"action":"{action}","value":{}}}"#, value.unwrap_or_default()));
        if self.streams.get_mut(&slot).is_some_and(|stream| stream.write_all(&message).is_err()) {
            self.pending.push((slot, SourceEvent::Lost));
        }
    }

    fn keep_alive(&mut self, _: usize) {}

    fn poll(&mut self) -> Vec<(usize, SourceEvent)> {
        std::thread::sleep(Duration::from_millis(1));
        std::mem::take(&mut self.pending)
    }
}

/// Every packet here is short enough for a length of one byte.
fn packet(kind: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&[kind, body.len() as u8], &body[..]].concat()
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

fn line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().position(|&byte| byte == b'\n')?;
    Some((bytes[..end].trim_ascii_end(), &bytes[end + 1..]))
}
