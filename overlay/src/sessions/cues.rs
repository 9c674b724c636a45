//! Sends each source its group's cue. A source gets the cue that stands when its turn comes, so cues that follow each
//! other faster than the channel can carry them are merged.

use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Keyed, Time};

use super::rollout::{Pace, Rollout};
use super::session::Session;
use super::{Context, Roster, Sessions};
use crate::app::Cue;
use crate::identity::LinkId;
use crate::machine::Outbox;
use crate::membership::Members;
use crate::serving::host_link::HostLink;
use crate::source_protocol::Reply;
use crate::wire::{CueChange, TimedCue};

/// Cues a second to the whole room, in the long run. A game that sent one with every frame would otherwise fill the
/// channel.
const ROOM_RATE: f64 = 1000.0;
/// Rounds that may follow each other at once, after a pause.
const BURST: u32 = 4;
const SHORTEST_ROUND: Duration = Duration::from_millis(50);
/// A pattern is sent again if a source would play it this many milliseconds early or late.
const CLOCK_TOLERANCE_MS: u32 = 8;

/// The rounds in which one app's sources are sent their cues.
#[derive(Default)]
pub(super) struct CueRounds {
    rollout: Rollout,
    /// Whether some sources may lack their cue, and are not in the current round.
    is_outdated: bool,
    /// When the rounds so far would be over at the [`ROOM_RATE`].
    paid_until: Option<Time>,
    /// How long the last round takes at that rate.
    length: Duration,
}

/// What a session was last sent.
pub(super) struct SentCue {
    cue: Arc<TimedCue>,
    started_ms: Option<u32>,
    /// Whether the source has joined again since, and may have forgotten it.
    pub is_doubtful: bool,
}

impl Sessions {
    pub fn on_cues(&mut self, cx: &mut Context<'_>, app: &str, changes: Vec<CueChange>) {
        let Some((roster, served)) = self.rosters.get_mut(app).zip(cx.apps.named_mut(app)) else { return };
        served.host_link.adopt_cues(changes);
        roster.cues.is_outdated = true;
        self.start_pacing(cx.now);
    }

    /// A source's clock is known better with each of its messages, and drifts. So patterns are checked now and then.
    pub fn check_patterns(&mut self, cx: &mut Context<'_>) {
        for link in cx.apps.host_links().filter(|link| link.has_pattern() && !link.air().level.is_congested()) {
            self.rosters.get_mut(link.app().name()).into_iter().for_each(|roster| roster.cues.is_outdated = true);
            self.start_pacing(cx.now);
        }
    }
}

impl Roster {
    /// Sends the cues for the last `elapsed`, and says whether there are more.
    pub(super) fn send_cues(
        &mut self,
        (now, elapsed): (Time, Duration),
        delay: Duration,
        (host_link, members): (&HostLink, &Members),
        sessions: &mut Keyed<LinkId, Session>,
        out: &mut Outbox,
    ) -> bool {
        let is_affordable = self.cues.paid_until.is_none_or(|until| until - now <= self.cues.length * (BURST - 1));
        if self.cues.is_outdated && self.cues.rollout.is_done() && is_affordable {
            let lacks_cue = |link: &LinkId| sessions.get(link).is_some_and(|session| session.lacks_cue(host_link));
            self.start_cue_round(now, self.links.iter().copied().filter(lacks_cue).collect(), members);
        }
        let pace = if host_link.air().level.is_congested() { self.full_pace(members) } else { Pace::Calm };
        self.cues.rollout.set_pace(pace);
        for link in self.cues.rollout.take_due(elapsed, delay) {
            sessions.get_mut(&link).into_iter().for_each(|session| session.send_cue(now, host_link, out));
        }
        self.cues.is_outdated || !self.cues.rollout.is_done()
    }

    fn start_cue_round(&mut self, now: Time, links: Vec<LinkId>, members: &Members) {
        let (share, rounds) = (self.share_of_links(members), &mut self.cues);
        if !links.is_empty() {
            rounds.length =
                Duration::from_secs_f64(links.len() as f64 / share.max(1e-3) / ROOM_RATE).max(SHORTEST_ROUND);
            rounds.paid_until = Some(rounds.paid_until.map_or(now, |until| until.max(now)) + rounds.length);
        }
        (rounds.rollout, rounds.is_outdated) = (Rollout::new(links, Pace::Calm), false);
    }
}

impl Session {
    /// Sends the source its group's cue, or an empty one, unless it has that.
    pub(super) fn send_cue(&mut self, now: Time, host_link: &HostLink, out: &mut Outbox) {
        let Some(group) = self.cued_group(host_link).filter(|_| self.lacks_cue(host_link)) else { return };
        self.cue = host_link.cue(group).map(|cue| SentCue {
            started_ms: self.start_of(cue, host_link),
            cue: cue.clone(),
            is_doubtful: false,
        });
        let timed = |SentCue { cue, started_ms, .. }: &SentCue| Cue {
            id: started_ms.map(|_| cue.id),
            started_ms: *started_ms,
            ..cue.cue.clone()
        };
        self.reply(now, Reply::Cue(Box::new(self.cue.as_ref().map(timed).unwrap_or_default())), out);
    }

    fn lacks_cue(&self, host_link: &HostLink) -> bool {
        let Some(group) = self.cued_group(host_link) else { return false };
        match (host_link.cue(group), &self.cue) {
            (Some(cue), Some(sent)) if *cue == sent.cue && !sent.is_doubtful => {
                let error = |(due, sent): (u32, u32)| due.wrapping_sub(sent).cast_signed().unsigned_abs();
                !cue.cue.pattern.is_empty()
                    && !self.level.is_congested()
                    && self.start_of(cue, host_link).zip(sent.started_ms).map(error) > Some(CLOCK_TOLERANCE_MS)
            }
            (cue, sent) => cue.is_some() || sent.is_some(),
        }
    }

    /// The source's group, if it is in this app and gets its cues on this link.
    fn cued_group(&self, host_link: &HostLink) -> Option<u8> {
        self.participant.as_ref().filter(|own| !own.join.spare && *own.app == *host_link.app().name())?.group
    }

    /// When a cue began by the source's clock, if the source sends its time.
    fn start_of(&self, cue: &TimedCue, host_link: &HostLink) -> Option<u32> {
        Some(self.delay?.to_source_clock(host_link.to_local(cue.started)))
    }
}
