//! What a server knows of one link's delay, and the pace that the link keeps.

use std::time::Duration;

use sage_aggregation::Time;

use crate::air::{AssignedPace, LinkDelay};
use crate::app::App;
use crate::identity::hash;
use crate::millis;
use crate::source_protocol::{Pace, Request, Timing};
use crate::timeouts::LONGEST_CREDITED_DELAY;

/// Messages that arrive within this of each other have come together.
const BUNCH: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct LinkPace {
    pub delay: Option<LinkDelay>,
    /// How long the last message was held up, on the link and in this server, by the source's own word.
    pub held_up_ms: u32,
    /// How much of that is believed.
    pub credited_delay_ms: u32,
    /// The pace that the source has chosen, if it chooses its own.
    own: Option<Pace>,
    /// The pace that this server has chosen for it, and the pace in its last terms.
    assigned: Option<Box<AssignedPace>>,
    in_terms: Pace,
    bunch: Bunch,
}

/// The first of the messages that have come together.
#[derive(Default)]
struct Bunch {
    /// The silence before that message.
    gap_ms: u32,
    /// A hash of the action that the message was about.
    subject: u32,
}

/// The circumstances in which a message arrived.
pub(super) struct Arrival {
    pub now: Time,
    /// The time since the link's previous message.
    pub gap: Duration,
    /// How long the message is known to have waited for this server. It is no part of the link's least delay.
    pub wait: Duration,
    /// How long the message may have waited for this server in all. The channel did not cause that.
    pub lag: Duration,
    /// Whether the channel is full for many of this server's sources.
    pub is_crowded: bool,
    /// Whether the link is a source's second. It gets no pace, or the source's two servers would give it two TTLs.
    pub is_spare: bool,
}

impl LinkPace {
    /// Takes what a message says of its link.
    ///
    /// `sent_ms` is the source's own word, so the credit for a delay has a limit, and never reaches back past the link's
    /// previous message.
    pub fn on_message(&mut self, arrival: Arrival, request: &Request, timing: Timing) {
        let Arrival { now, gap, wait, lag, is_crowded, is_spare } = arrival;
        let arrived = now - wait;
        self.held_up_ms = timing.sent_ms.map_or(0, |sent_ms| {
            let delay = self.delay.get_or_insert_with(|| LinkDelay::new(arrived, sent_ms));
            delay.sample(arrived, sent_ms).saturating_add(now.millis_since(arrived))
        });
        let longest = (gap + millis(self.credited_delay_ms)).min(LONGEST_CREDITED_DELAY);
        self.credited_delay_ms = self.held_up_ms.min(longest.as_millis() as u32);
        self.own = timing.pace.or(self.own).or(timing.wants_echo.then(Pace::default));
        if self.is_own() || is_spare {
            return;
        }
        let stall_ms = match timing.sent_ms {
            None if is_crowded => self.bunch.on_message(gap, request),
            _ => self.held_up_ms,
        };
        AssignedPace::on_delay(&mut self.assigned, now, millis(stall_ms).saturating_sub(lag));
    }

    /// Whether the source chooses its own pace.
    pub fn is_own(&self) -> bool {
        self.own.is_some()
    }

    /// The pace that the source keeps: as it has said, or as its last terms had it.
    pub fn current(&self) -> Pace {
        self.own.unwrap_or(self.in_terms)
    }

    /// The link's pace, with a change that the source has yet to be told of.
    pub fn latest(&self) -> Pace {
        self.own.unwrap_or_else(|| self.assigned_pace())
    }

    /// The least time that what the source says `now` in `app` lasts. A source that has only just begun to choose its
    /// own pace still has the terms of an assigned one.
    pub fn hold(&self, now: Time, app: &App) -> Duration {
        if !app.adapts() {
            return Duration::ZERO;
        }
        let assigned = self.assigned.as_ref().map_or(Duration::ZERO, |assigned| assigned.hold(now));
        assigned.max(self.in_terms.hold()).max(self.current().hold())
    }

    /// Says whether the source should be sent terms with another pace.
    pub fn needs_terms(&mut self, now: Time) -> bool {
        let Some(assigned) = &mut self.assigned else { return false };
        assigned.relax(now);
        assigned.pace().hold_ms != self.in_terms.hold_ms
    }

    /// The pace for the terms that the source is being sent.
    pub fn take_for_terms(&mut self, app: &App) -> Pace {
        self.in_terms = if app.adapts() { self.assigned_pace() } else { Pace::default() };
        self.in_terms
    }

    fn assigned_pace(&self) -> Pace {
        self.assigned.as_ref().map_or_else(Pace::default, |assigned| assigned.pace())
    }
}

impl Bunch {
    /// Returns for how many milliseconds the link has stalled, as far as that shows without the source's clock: after
    /// a silence, two messages about one action come together. A source may well send those of two actions together.
    fn on_message(&mut self, gap: Duration, request: &Request) -> u32 {
        let subject = match request {
            Request::Act(act) => hash(&[act.action.as_bytes()]) as u32,
            Request::Values(_) => 1,
            _ => 0,
        };
        if gap >= BUNCH {
            *self = Self { gap_ms: gap.min(LONGEST_CREDITED_DELAY).as_millis() as u32, subject };
            return 0;
        }
        if subject == self.subject { self.gap_ms } else { 0 }
    }
}
