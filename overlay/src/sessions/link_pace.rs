//! What a server knows of one link's delay, and the pace that the link keeps.

use std::time::Duration;

use sage_aggregation::Time;

use crate::air::{AssignedPace, LinkDelay};
use crate::app::App;
use crate::millis;
use crate::source_protocol::{Pace, Timing};
use crate::timeouts::LONGEST_CREDITED_DELAY;

/// Messages that arrive within this of each other have come together.
const BUNCH: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct LinkPace {
    pub delay: Option<LinkDelay>,
    /// How long the last message was held up on the link, by the source's own word.
    pub held_up_ms: u32,
    /// How much of that is believed.
    pub credited_delay_ms: u32,
    /// The time between the two messages before the last.
    gap_before_ms: u32,
    /// The pace that the source keeps: as it has said, or as its last terms had it.
    pub current: Pace,
    /// Whether the source asks for echoes, and so chooses its own pace.
    pub is_own: bool,
    assigned: Option<Box<AssignedPace>>,
}

/// The circumstances in which a message arrived.
pub(super) struct Arrival {
    pub now: Time,
    /// The time since the link's previous message.
    pub gap: Duration,
    /// How long the message may have waited for this server. The channel did not cause that.
    pub lag: Duration,
    /// Whether the channel is full for many of this server's sources.
    pub is_crowded: bool,
}

impl LinkPace {
    /// Takes what a message says of its link.
    ///
    /// `sent_ms` is the source's own word, so the credit for a delay has a limit, and never reaches back past the link's
    /// previous message.
    pub fn on_message(&mut self, Arrival { now, gap, lag, is_crowded }: Arrival, timing: Timing) {
        self.held_up_ms = timing
            .sent_ms
            .map_or(0, |sent_ms| self.delay.get_or_insert_with(|| LinkDelay::new(now, sent_ms)).sample(now, sent_ms));
        let longest = (gap + millis(self.credited_delay_ms)).min(LONGEST_CREDITED_DELAY);
        self.credited_delay_ms = self.held_up_ms.min(longest.as_millis() as u32);
        if !self.is_own && (timing.wants_echo || timing.pace.is_some()) {
            self.is_own = true;
            self.assigned = None;
            self.current = Pace::default();
        }
        if self.is_own {
            self.current = timing.pace.unwrap_or(self.current);
            return;
        }
        // Without the time, a stall shows only as a gap after which several messages come together.
        let is_bunched = timing.sent_ms.is_none() && is_crowded && gap < BUNCH;
        let delay_ms = if is_bunched { self.gap_before_ms } else { self.held_up_ms };
        AssignedPace::on_delay(&mut self.assigned, now, millis(delay_ms).saturating_sub(lag));
        self.gap_before_ms = gap.min(LONGEST_CREDITED_DELAY).as_millis() as u32;
    }

    /// The least time that what the source says `now` in `app` lasts.
    pub fn hold(&self, now: Time, app: &App) -> Duration {
        if !app.adapts() {
            return Duration::ZERO;
        }
        self.assigned.as_ref().map_or(Duration::ZERO, |assigned| assigned.hold(now)).max(self.current.hold())
    }

    /// The link's pace, with a change that the source has yet to be told of.
    pub fn latest(&self) -> Pace {
        self.assigned.as_ref().map_or(self.current, |assigned| assigned.pace())
    }

    /// Says whether the source should be sent terms with another pace.
    pub fn needs_terms(&mut self, now: Time) -> bool {
        let Some(assigned) = &mut self.assigned else { return false };
        assigned.relax(now);
        assigned.pace().hold_ms != self.current.hold_ms
    }

    /// The pace for the terms that the source is being sent. One that chooses its own gets the app's.
    pub fn take_for_terms(&mut self, app: &App) -> Pace {
        let Some(assigned) = &self.assigned else { return Pace::default() };
        self.current = if app.adapts() { assigned.pace() } else { Pace::default() };
        self.current
    }
}
