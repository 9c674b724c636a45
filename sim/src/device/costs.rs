//! The time that a server's work takes.

use std::time::Duration;

use sage_overlay::{Input, Output, Server, Work};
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

/// Finds what one input has cost.
pub(super) struct Meter {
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

    pub fn read(self, server: &Server, outputs: &[Output], costs: &Costs) -> Duration {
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
