//! Which cue a source should show, and whether it has been sent that.

use std::sync::Arc;

use super::pacer::Part;
use super::session::Session;
use super::{Context, Sessions};
use crate::app::Cue;
use crate::identity::AppId;
use crate::serving::host_link::HostLink;
use crate::source_protocol::Reply;
use crate::wire::{CueChange, TimedCue};

/// A pattern is sent again if a source would play it this many milliseconds early or late.
const CLOCK_TOLERANCE_MS: u32 = 8;

/// The cue that a session was last sent.
pub(super) struct SentCue {
    cue: Arc<TimedCue>,
    started_ms: Option<u32>,
    /// Whether the source has joined again since, and may have forgotten the cue.
    pub may_be_forgotten: bool,
}

impl Sessions {
    pub fn on_cues(&mut self, cx: &mut Context<'_>, app: AppId, changes: Vec<CueChange>) {
        let Some(served) = cx.apps.get_mut(app) else { return };
        served.host_link.adopt_cues(changes);
        self.mark_cues(cx, app);
    }

    /// A source's clock is known better with each of its messages, and drifts. So patterns are checked now and then.
    pub fn check_patterns(&mut self, cx: &mut Context<'_>) {
        for app in cx.apps.iter().filter(|app| app.host_link.has_pattern()) {
            self.mark_cues(cx, app.id());
        }
    }

    fn mark_cues(&mut self, cx: &Context<'_>, app: AppId) {
        if let Some(roster) = self.rosters.get(&app) {
            self.pacer.mark(cx.now, Part::Cue, roster.primary_links.iter().copied());
        }
    }
}

impl Session {
    /// The cue of the source's group, or an empty one, unless the source has that.
    pub(super) fn take_cue(&mut self, host_link: &HostLink) -> Option<Reply> {
        if !self.lacks_cue(host_link) {
            return None;
        }
        let Some(timed) = host_link.cue(self.participant.as_ref()?.group?) else {
            self.cue = None;
            return Some(Reply::Cue(Box::default()));
        };
        let started_ms = self.start_of(timed, host_link);
        self.cue = Some(SentCue { cue: timed.clone(), started_ms, may_be_forgotten: false });
        Some(Reply::Cue(Box::new(Cue { id: started_ms.map(|_| timed.id), started_ms, ..timed.cue.clone() })))
    }

    pub(super) fn lacks_cue(&self, host_link: &HostLink) -> bool {
        let primary = self.participant.as_ref().filter(|own| !own.join.spare);
        let Some(group) = primary.and_then(|own| own.group) else { return false };
        match (host_link.cue(group), &self.cue) {
            (Some(cue), Some(sent)) if *cue == sent.cue && !sent.may_be_forgotten => {
                let Some((due, sent)) = self.start_of(cue, host_link).zip(sent.started_ms) else { return false };
                let error_ms = due.wrapping_sub(sent).cast_signed().unsigned_abs();
                !cue.cue.pattern.is_empty() && !self.pace.current().is_slowed() && error_ms > CLOCK_TOLERANCE_MS
            }
            (cue, sent) => cue.is_some() || sent.is_some(),
        }
    }

    /// When a cue began by the source's clock, if the source sends its time.
    fn start_of(&self, cue: &TimedCue, host_link: &HostLink) -> Option<u32> {
        Some(self.pace.delay?.to_source_clock(host_link.to_local(cue.started)))
    }
}
