//! The time that a server's work takes.

use std::time::Duration;

use sage_overlay::{Input, Output, Server, Work};
use sage_qos::Class;

/// The processor time that each kind of work takes on one server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Costs {
    /// A message, in or out.
    pub message: Duration,
    /// A new link.
    pub link: Duration,
    /// The cryptography that precedes a new link. Handshakes queue for a core of their own.
    pub handshake: Duration,
    /// A gossip message, whose signature is checked.
    pub gossip: Duration,
    /// An event in a batch.
    pub event: Duration,
    /// Folding one task for one tick, whatever its size.
    pub fold: Duration,
    /// Each source in a fold.
    pub source: Duration,
    /// One run of a script's fold. Scripts queue for a core of their own.
    pub script: Duration,
    /// Each source in a script's fold.
    pub scripted_source: Duration,
}

impl Costs {
    /// A message and a handshake cost what they do in `sim bench`. The rest are estimates.
    pub fn measured(class: Class) -> Self {
        Self {
            message: nanos(class, 10_000),
            link: nanos(class, 50_000),
            handshake: nanos(class, 1_100_000),
            ..Self::estimated(class)
        }
    }

    /// The costs for fault runs. They never follow the benchmarks, so that a seed goes on replaying the same run.
    pub(crate) fn for_faults(class: Class) -> Self {
        Self { message: nanos(class, 6000), link: nanos(class, 500_000), ..Self::estimated(class) }
    }

    /// The costs of gossip, events, folds and scripts. The others are zero.
    fn estimated(class: Class) -> Self {
        Self {
            gossip: nanos(class, 100_000),
            event: nanos(class, 400),
            fold: nanos(class, 20_000),
            source: nanos(class, 40),
            script: nanos(class, 30_000),
            scripted_source: nanos(class, 1000),
            ..Self::default()
        }
    }

    /// The measured costs, with the QoS paper's 20, 50 or 100 ms to process a task's sample.
    pub fn paper(class: Class) -> Self {
        Self { script: Duration::from_millis(100) / class.capacity(), ..Self::measured(class) }
    }
}

/// Scales nanoseconds on a high device to `class`, which is slower in proportion to its capacity.
fn nanos(class: Class, on_high: u64) -> Duration {
    Duration::from_nanos(on_high * u64::from(Class::High.capacity()) / u64::from(class.capacity()))
}

/// Measures what handling one input costs a server.
pub(super) struct Meter {
    before: Work,
    /// The cost of receiving the input, before any work that it causes.
    input: Duration,
}

impl Meter {
    pub fn start(server: &Server, input: &Input<'_>, costs: &Costs) -> Self {
        let input = match input {
            Input::Opened(..) | Input::Accepted(..) => costs.link,
            Input::Gossip(..) => costs.gossip,
            _ => costs.message,
        };
        Self { before: server.work(), input }
    }

    pub fn read(self, server: &Server, outputs: &[Output], costs: &Costs) -> Duration {
        let after = server.work();
        let sent =
            outputs.iter().filter(|output| matches!(output, Output::Send(..) | Output::Gossip(_))).count() as u32;
        let more = |count: fn(Work) -> u64| count(after).saturating_sub(count(self.before)) as u32;
        self.input
            + costs.message * sent
            + costs.event * more(|work| work.events)
            + costs.fold * more(|work| work.folds)
            + costs.source * more(|work| work.folded)
    }
}
