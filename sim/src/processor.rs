//! The time that a server's work takes.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use sage_aggregation::Time;
use sage_overlay::{Finished, Input, Job, LinkId, NodeId, Output, Server, Work};
use sage_qos::Class;

/// What each thing costs one server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Costs {
    /// A message, in or out.
    pub message: Duration,
    /// A new link.
    pub link: Duration,
    /// The cryptography before that. Handshakes take turns on a core of their own.
    pub handshake: Duration,
    /// A rumour, whose signature is checked.
    pub rumour: Duration,
    /// An event in a batch.
    pub event: Duration,
    /// Folding one task for one tick, whatever its size.
    pub fold: Duration,
    /// Each source in that.
    pub source: Duration,
    /// One run of a script's fold. Scripts take turns on a core of their own.
    pub script: Duration,
    /// Each source in that.
    pub scripted_source: Duration,
}

impl Costs {
    /// A message and a handshake cost what they do in `sim bench`. The rest are estimates.
    pub fn measured(class: Class) -> Self {
        Self::by_class(class, [10_000, 50_000, 1_100_000])
    }

    /// These stay as they are whatever is measured, so that a seed goes on replaying the same show.
    pub(crate) fn for_faults(class: Class) -> Self {
        Self::by_class(class, [6000, 500_000, 0])
    }

    /// From nanoseconds on a high device. The other classes are slower in proportion to their capacity.
    fn by_class(class: Class, [message, link, handshake]: [u64; 3]) -> Self {
        let nanos =
            |high: u64| Duration::from_nanos(high * u64::from(Class::High.capacity()) / u64::from(class.capacity()));
        Self {
            message: nanos(message),
            link: nanos(link),
            handshake: nanos(handshake),
            rumour: nanos(100_000),
            event: nanos(400),
            fold: nanos(20_000),
            source: nanos(40),
            script: nanos(30_000),
            scripted_source: nanos(1000),
        }
    }

    /// The measured ones, with the QoS paper's 20, 50 or 100 ms to process a task's sample.
    pub fn paper(class: Class) -> Self {
        Self { script: Duration::from_millis(100) / class.capacity(), ..Self::measured(class) }
    }
}

pub(crate) struct Processor {
    /// With none, work takes no time.
    pub costs: Option<Costs>,
    pub slowness: f64,
    pub frozen: bool,
    /// Whether the outputs of its last work have yet to come.
    pub busy: bool,
    /// With when each arrived.
    pub waiting: VecDeque<(Time, Held)>,
    /// When the work so far is done.
    done_at: Time,
    last_wake: Time,
    /// When the scripts so far are done.
    scripts_done_at: Time,
    handshakes_done_at: Time,
}

impl Processor {
    /// Work that is done within this has its effect at once, which saves an event for nearly every message.
    const GRAIN: Duration = Duration::from_micros(500);
    /// How long input has the processor to itself after a timer, as in the real driver.
    const TURN: Duration = Duration::from_millis(2);

    pub fn is_free(&self) -> bool {
        !self.busy && !self.frozen
    }

    pub fn may_wake(&self, now: Time) -> bool {
        now - self.last_wake >= Self::TURN
    }

    /// Adds work, and returns how long its outputs must wait.
    pub fn spend(&mut self, now: Time, cost: Duration, is_wake: bool) -> Duration {
        self.done_at = self.done_at.max(now) + cost;
        if is_wake {
            self.last_wake = self.done_at;
        }
        self.busy = self.done_at - now > Self::GRAIN;
        if self.busy { self.done_at - now } else { Duration::ZERO }
    }

    /// Queues a job, and returns when it is done and how long it takes.
    pub fn compute(&mut self, now: Time, job: &Job) -> (Time, Duration) {
        let costs = self.costs.unwrap_or_default();
        let cost = job
            .folds()
            .map_or(costs.fold, |sources| costs.script + costs.scripted_source * sources)
            .mul_f64(self.slowness);
        self.scripts_done_at = self.scripts_done_at.max(now) + cost;
        (self.scripts_done_at, cost)
    }

    /// Queues a handshake, and returns when it is done.
    pub fn shake_hands(&mut self, now: Time) -> Time {
        let cost = self.costs.unwrap_or_default().handshake.mul_f64(self.slowness);
        self.handshakes_done_at = self.handshakes_done_at.max(now) + cost;
        self.handshakes_done_at
    }

    pub fn clear(&mut self) {
        *self = Self { costs: self.costs, slowness: self.slowness, ..Self::default() };
    }
}

impl Default for Processor {
    fn default() -> Self {
        let (done_at, last_wake) = (Time::LONG_AGO, Time::LONG_AGO);
        Self {
            costs: None,
            slowness: 1.0,
            frozen: false,
            busy: false,
            waiting: VecDeque::new(),
            done_at,
            last_wake,
            scripts_done_at: done_at,
            handshakes_done_at: done_at,
        }
    }
}

/// Finds what one input has cost.
pub(crate) struct Meter {
    before: Work,
    /// Messages, links and rumours.
    counts: [u32; 3],
}

impl Meter {
    pub fn start(server: &Server, input: &Input<'_>) -> Self {
        let counts = match input {
            Input::Opened(..) | Input::Accepted(..) => [0, 1, 0],
            Input::Gossip(..) => [0, 0, 1],
            _ => [1, 0, 0],
        };
        Self { before: server.work(), counts }
    }

    pub fn read(self, server: &Server, outputs: &[Output], costs: Costs) -> Duration {
        let (after, [messages, links, rumours]) = (server.work(), self.counts);
        let sent =
            outputs.iter().filter(|output| matches!(output, Output::Send(..) | Output::Gossip(_))).count() as u32;
        let more = |count: fn(Work) -> u64| count(after).saturating_sub(count(self.before)) as u32;
        costs.message * (messages + sent)
            + costs.link * links
            + costs.rumour * rumours
            + costs.event * more(|work| work.events)
            + costs.fold * more(|work| work.folds)
            + costs.source * more(|work| work.folded)
    }
}

/// An input that waits for the processor.
pub(crate) enum Held {
    Found(SocketAddr, Option<NodeId>),
    Opened(LinkId, NodeId, SocketAddr),
    Accepted(LinkId, SocketAddr),
    Received(LinkId, Vec<u8>),
    Closed(LinkId),
    Gossip(NodeId, Vec<u8>),
    Stored(String),
    Computed(Box<Finished>),
    Stop,
}

impl Held {
    /// A timer need not wait in line: the deadline is looked at again when the processor is free.
    pub fn new(input: Input<'_>) -> Option<Self> {
        Some(match input {
            Input::Found(address, node) => Self::Found(address, node),
            Input::Opened(link, node, address) => Self::Opened(link, node, address),
            Input::Accepted(link, address) => Self::Accepted(link, address),
            Input::Received(link, bytes) => Self::Received(link, bytes.into()),
            Input::Closed(link) => Self::Closed(link),
            Input::Gossip(author, bytes) => Self::Gossip(author, bytes.into()),
            Input::Stored(app) => Self::Stored(app.into()),
            Input::Computed(finished) => Self::Computed(Box::new(finished.clone())),
            Input::Stop => Self::Stop,
            _ => return None,
        })
    }

    pub fn input(&self) -> Input<'_> {
        match *self {
            Self::Found(address, node) => Input::Found(address, node),
            Self::Opened(link, node, address) => Input::Opened(link, node, address),
            Self::Accepted(link, address) => Input::Accepted(link, address),
            Self::Received(link, ref bytes) => Input::Received(link, bytes),
            Self::Closed(link) => Input::Closed(link),
            Self::Gossip(author, ref bytes) => Input::Gossip(author, bytes),
            Self::Stored(ref app) => Input::Stored(app),
            Self::Computed(ref finished) => Input::Computed(finished),
            Self::Stop => Input::Stop,
        }
    }
}
