//! Sends a whole show to another device. Jobs read and encode it, so its size costs the frames nothing.

use crate::identity::{AppId, LinkId};
use crate::machine::{CopyJob, Finished, Outbox, Output};
use crate::show::Show;
use crate::wire::Pairing;

/// Parts that may be on their way. More would queue in front of the frames and pings on the same link.
const WINDOW: u32 = 2;

pub(in crate::host) struct CopySender {
    link: LinkId,
    /// Gives the next part each time that it runs. None once the last is sent.
    job: Option<CopyJob>,
    is_running: bool,
    unacknowledged: u32,
}

impl CopySender {
    /// `sequence` is the number of the last record that `show` has.
    pub fn start(
        app: AppId,
        link: LinkId,
        pairing: Pairing,
        is_for_guest: bool,
        show: Show,
        sequence: u64,
        out: &mut Outbox,
    ) -> Self {
        let job = Some(CopyJob::new(app, pairing, is_for_guest, show, sequence));
        let mut sender = Self { link, job, is_running: false, unacknowledged: 0 };
        sender.run_next(out);
        sender
    }

    pub fn is_sent(&self) -> bool {
        self.job.is_none()
    }

    pub fn on_computed(&mut self, finished: &Finished, out: &mut Outbox) {
        let Some(part) = self.job.as_ref().and_then(|job| job.part_in(finished)) else { return };
        out.push(Output::Send(self.link, part.message.clone()));
        self.job.take_if(|_| part.is_last);
        self.is_running = false;
        self.unacknowledged += 1;
        self.run_next(out);
    }

    pub fn on_copied(&mut self, out: &mut Outbox) {
        self.unacknowledged = self.unacknowledged.saturating_sub(1);
        self.run_next(out);
    }

    fn run_next(&mut self, out: &mut Outbox) {
        if let Some(job) = self.job.as_ref().filter(|_| !self.is_running && self.unacknowledged < WINDOW) {
            out.push(Output::Compute(Box::new(job.next())));
            self.is_running = true;
        }
    }
}
