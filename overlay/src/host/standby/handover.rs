//! The active host gives the app to its standby, with all that the next frame needs.

use sage_aggregation::quoted;

use super::{HostedApp, Surroundings};
use crate::machine::Outbox;
use crate::wire::{HostRole, PressRequest, Report, StandbyMessage};

/// How long summaries must last for the holders to find the new host and report to it.
const SWITCHING_MS: u32 = 200;
/// Keeps a message well under its limit.
const PRESSES_PER_MESSAGE: usize = 8192;

impl HostedApp {
    /// Whether a standby could make the next frame.
    pub fn can_hand_over(&self) -> bool {
        self.succession.makes_frames() && self.is_in_step()
    }

    pub fn hand_over(&mut self, cx: &mut Surroundings<'_>) {
        let Some((link, standby)) = self.journal.mirror().zip(self.standby()) else { return };
        self.journal.flush_mirror(self.settings.app.name(), true, cx.out);
        for (group, summaries) in (0..).zip(std::mem::take(&mut self.summaries).iter_mut()) {
            let report = Report { tag: self.tag, group, slices: summaries.drain(), fold_ms: Vec::new() };
            self.tell(link, StandbyMessage::Summaries(report), cx.out);
        }
        let mut presses = self.presses.take_recent();
        presses.truncate(PRESSES_PER_MESSAGE);
        self.tell(link, StandbyMessage::HandOver { tick: self.tick, presses }, cx.out);
        self.summaries = self.empty_summaries();
        self.stand_down(cx, standby);
    }

    pub(super) fn on_summaries(&mut self, mut report: Report) {
        let ticks = SWITCHING_MS.div_ceil(self.app().spec().period_ms) as u8;
        report.slices.iter_mut().for_each(|slice| slice.validity.ticks = slice.validity.ticks.max(ticks));
        self.handed_over.retain(|earlier| earlier.group != report.group);
        self.handed_over.push(report);
    }

    pub(super) fn on_handover(&mut self, cx: &mut Surroundings<'_>, tick: u64, presses: Vec<PressRequest>) {
        cx.out.info(format!("{} has handed {} over to this host", self.partner_name(), quoted(self.app().name())));
        // Summaries and presses name actions by their place in the other host's file.
        let (reports, is_same_file) = (std::mem::take(&mut self.handed_over), !self.has_other_app_file());
        self.become_active(cx);
        self.tick = self.tick.max(tick);
        if is_same_file {
            reports.into_iter().for_each(|report| self.on_report(cx.now, report));
            presses.into_iter().for_each(|press| _ = self.presses.press(cx.now, &self.settings.app, press));
        }
    }

    /// Tells the standby which presses are in the frame that is about to go out, so that it counts none again.
    pub(crate) fn mirror_presses(&mut self, out: &mut Outbox) {
        let presses = self.presses.take_recent();
        for some in presses.chunks(PRESSES_PER_MESSAGE).filter(|_| self.succession.role == HostRole::Active) {
            let counted = StandbyMessage::Counted(some.iter().map(|press| (press.source, press.number)).collect());
            self.journal.mirror().into_iter().for_each(|link| self.tell(link, counted.clone(), out));
        }
    }
}
