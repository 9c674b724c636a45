//! What is given up at each level of congestion.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::timeouts::{CONGESTION_SLACK, LONGEST_QUEUE_SLACK};

/// What a slow network adds to a time-out. Servers add it, once, to each time-out on another server's silence.
///
/// A packet that is lost waits in the queue again, so one part is a multiple of the `queue` that this server has lately
/// measured. The other part comes with a congested `level`, and also covers a queue that only other servers can see. What
/// every server must agree on, such as a source's terms, is worked out with no queue.
pub(crate) fn slack(queue: Duration, level: Level) -> Duration {
    let for_level = if level.is_congested() { CONGESTION_SLACK } else { Duration::ZERO };
    (queue * 8).min(LONGEST_QUEUE_SLACK) + for_level
}

/// How much an app has given up to fit its channel.
///
/// | Level | Also gives up |
/// |---|---|
/// | 1 | Three results in four, and folding anywhere but on the host |
/// | 2 | Nearly all results, spare links, and moving between servers |
/// | 3 to 6 | Renewals, which come every 0.5, 1, 2 and then 4 s, and heartbeats |
/// | 7 to 9 | The period, which becomes 2, 4 and 8 times as long |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "u8")]
pub(crate) struct Level(u8);

/// Messages a second at each level.
pub(crate) type Loads = [f32; Level::COUNT];

impl From<u8> for Level {
    fn from(number: u8) -> Self {
        Self(number.min(Self::COUNT as u8 - 1))
    }
}

impl Level {
    pub const COUNT: usize = 10;
    pub const CALM: Self = Self(0);
    /// The first level at which a source's terms differ from the app's.
    pub const ONE_LINK: Self = Self(2);
    /// The last level that leaves the period alone.
    pub const SPARSEST: Self = Self(6);
    /// How much further an adapter must stretch for each level.
    const RATIO: f64 = 1.6;

    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The level that is nearest to an adapter's `stretch`.
    pub fn nearest(stretch: f64) -> Self {
        Self::all().rfind(|level| level.stretch() <= stretch * Self::RATIO.sqrt()).unwrap_or_default()
    }

    pub fn stretch(self) -> f64 {
        (0..self.0).fold(1.0, |stretch, _| stretch * Self::RATIO)
    }

    /// Whether sources keep one link, and stay where they are.
    pub fn is_congested(self) -> bool {
        self >= Self::ONE_LINK
    }

    /// The lowest level whose terms are the same as this one's.
    pub fn for_terms(self) -> Self {
        if self.is_congested() { self } else { Self::CALM }
    }

    /// The results that the whole room is sent each second.
    pub fn results_a_second(self) -> f64 {
        [500.0, 125.0, 30.0][self.min(Self::ONE_LINK).index()]
    }

    /// The least time between two renewals. With one link it makes a value outlast a retransmission.
    pub fn renewal(self) -> Duration {
        Duration::from_millis(match self.0 {
            0..=1 => 0,
            2 => 200,
            _ => 500 << (self.min(Self::SPARSEST).0 - 3),
        })
    }

    /// The least TTL and presence: a source renews three times in each.
    pub fn lifetime(self) -> Duration {
        self.renewal() * 3
    }

    /// The longest that a server is silent to a source that follows `silence_ms`.
    pub fn heartbeat(self) -> Duration {
        (self.renewal() * 2).max(Duration::from_secs(1))
    }

    /// The silence after which a source seeks another server.
    pub fn silence(self) -> Duration {
        self.heartbeat() * 3 / 2 + slack(Duration::ZERO, self)
    }

    /// The period in force, for an app that lets it grow to `most` times its own.
    pub fn period_ms(self, own_ms: u32, most: f64) -> u32 {
        let doublings = self.0.saturating_sub(Self::SPARSEST.0);
        (f64::from(own_ms) * f64::from(1 << doublings).min(most)) as u32
    }

    /// What has been given up, in order, in the operator's words.
    pub fn given_up(self, own_ms: u32, most: f64) -> Vec<String> {
        let period_ms = self.period_ms(own_ms, most);
        let lifetime = self.lifetime().as_secs_f64();
        let all = [
            (self > Self::CALM, "phones get results less often".into()),
            (self.is_congested(), "each phone has one link".into()),
            (self > Self::ONE_LINK, format!("a silent phone's value counts for at least {lifetime} s")),
            (period_ms > own_ms, format!("phones send a change only every {period_ms} ms")),
        ];
        all.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
    }
}
