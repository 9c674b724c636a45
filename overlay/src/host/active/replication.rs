//! The log on its way to the standby, and whether confirmations wait for it to get there.

use std::collections::VecDeque;
use std::sync::Arc;

use sage_aggregation::{Frame, Time};

use crate::host::Context;
use crate::host::common::Common;
use crate::host::journal::Journal;
use crate::host::succession::CopySender;
use crate::identity::LinkId;
use crate::limits;
use crate::machine::{Finished, Outbox};
use crate::show::Record;
use crate::timeouts::MIRROR_TIMEOUT;
use crate::wire::{Pairing, PressRequest, StandbyMessage, next_records};

/// Records that may be on their way. More would queue in front of the frames and pings on the same link.
const WINDOW: u64 = 2 * limits::RECORDS_PER_MESSAGE as u64;

#[derive(Default)]
pub(in crate::host) struct Replication {
    /// How many pairings this run has offered.
    pub pairings: u64,
    /// Whether the standby's own records have added to the last session since that was archived.
    pub has_added_to_ended_session: bool,
    mirror: Option<Mirror>,
    pace: Pace,
    /// Sequence numbers that are on this disk and that confirmations wait for on the other, each with since when.
    awaited: VecDeque<(u64, Time)>,
}

/// One pairing with a standby.
struct Mirror {
    link: LinkId,
    /// None until the standby's own records have been merged.
    stream: Option<Stream>,
    /// What the standby has last been told of being in step.
    told_in_step: bool,
}

/// A copy of the show, and then each record since.
struct Stream {
    copy: CopySender,
    unsent: VecDeque<Record>,
    /// The sequence numbers at which the copy ends, of the last record sent, and of the last on the standby's disk.
    copied: u64,
    sent: u64,
    stored: Option<u64>,
}

#[derive(Clone, Copy)]
enum Pace {
    /// Confirmations do not wait for the standby until it has the record `to`. `is_late` if it has failed to keep up.
    CatchingUp { to: u64, is_late: bool },
    /// Confirmations wait for the standby. It is in step once it has the record `from`, since earlier ones did not wait.
    Awaited { from: u64 },
}

impl Default for Pace {
    fn default() -> Self {
        Self::CatchingUp { to: 0, is_late: false }
    }
}

impl Replication {
    pub fn link(&self) -> Option<LinkId> {
        self.mirror.as_ref().map(|mirror| mirror.link)
    }

    pub fn is_in_step(&self) -> bool {
        matches!(self.pace, Pace::Awaited { from } if self.mirrored() >= Some(from))
    }

    /// Whether the standby has failed to keep up, and has not caught up since.
    pub fn is_behind(&self) -> bool {
        self.mirror.is_some() && matches!(self.pace, Pace::CatchingUp { is_late: true, .. })
    }

    /// The sequence number of the last record that is on every disk that it waits for.
    pub fn durable(&self, journal: &Journal) -> u64 {
        match self.pace {
            Pace::CatchingUp { .. } => journal.stored,
            Pace::Awaited { .. } => journal.stored.min(self.mirrored().unwrap_or(0)),
        }
    }

    pub fn pair(&mut self, link: LinkId) {
        self.pairings += 1;
        self.mirror = Some(Mirror { link, stream: None, told_in_step: false });
        if let Pace::CatchingUp { is_late, .. } = &mut self.pace {
            *is_late = false;
        }
    }

    /// Confirmations go on waiting until they time out, since a link that was reset is back sooner.
    pub fn on_closed(&mut self, link: LinkId) {
        self.mirror.take_if(|mirror| mirror.link == link);
    }

    /// Begins to send the show as it is now.
    pub fn start_copy(&mut self, common: &Common, pairing: Pairing, out: &mut Outbox) {
        let Some(mirror @ Mirror { stream: None, .. }) = &mut self.mirror else { return };
        let sequence = common.journal.appended;
        let copy = CopySender::start(common.name(), mirror.link, pairing, common.show().clone(), sequence, out);
        mirror.stream = Some(Stream { copy, unsent: VecDeque::new(), copied: sequence, sent: sequence, stored: None });
    }

    pub fn on_computed(&mut self, finished: &Finished, out: &mut Outbox) {
        if let Some(stream) = self.stream() {
            stream.copy.on_computed(finished, out);
        }
    }

    pub fn on_copied(&mut self, out: &mut Outbox) {
        if let Some(stream) = self.stream() {
            stream.copy.on_copied(out);
        }
    }

    pub fn on_stored(&mut self, sequence: u64) {
        // A lower number is from an earlier pairing on the same link.
        if let Some(stream) = self.stream().filter(|stream| stream.copy.is_sent() && sequence >= stream.copied) {
            stream.stored = stream.stored.max(Some(sequence.min(stream.sent)));
        }
    }

    /// Queues the journal's next record. A standby that is too far behind is dropped, and pairs again.
    pub fn push(&mut self, record: Record) {
        let Some(stream) = self.stream() else { return };
        stream.unsent.push_back(record);
        if stream.unsent.len() > limits::UNMIRRORED {
            self.mirror = None;
        }
    }

    /// Sends the standby the records that the window has room for.
    pub fn send(&mut self, common: &Common, out: &mut Outbox) {
        self.send_within(WINDOW, common, out);
    }

    pub fn send_all(&mut self, common: &Common, out: &mut Outbox) {
        self.send_within(u64::MAX, common, out);
    }

    /// Tells the standby which presses are in the frame that is about to go out, so that it counts none again, and what
    /// the controls keep out of that frame.
    pub fn on_frame(&self, common: &Common, frame: &Arc<Frame>, presses: &[PressRequest], out: &mut Outbox) {
        let Some(link) = self.link() else { return };
        for some in presses.chunks(limits::PRESSES_PER_MESSAGE) {
            let numbers = some.iter().map(|press| (press.source, press.number)).collect();
            common.tell(link, StandbyMessage::Counted(numbers), out);
        }
        if common.show().controls().alters_frames() {
            common.tell(link, StandbyMessage::Unfiltered(frame.clone()), out);
        }
    }

    /// Goes on alone if the standby is silent or slow, and waits for it again once it has caught up.
    pub fn follow_pace(&mut self, cx: &mut Context<'_>, common: &Common) {
        let Journal { appended, stored, .. } = common.journal;
        let mirrored = self.mirrored();
        self.awaited.push_back((stored, cx.now));
        let is_awaited = matches!(self.pace, Pace::Awaited { .. });
        self.awaited.retain(|&(sequence, _)| is_awaited && Some(sequence) > mirrored);
        let is_slow = self.awaited.front().is_some_and(|&(_, since)| cx.now - since >= MIRROR_TIMEOUT);
        let is_silent = self.link().is_some_and(|link| !cx.membership.links.is_responsive(cx.now, link));
        self.pace = match self.pace {
            _ if is_slow || is_silent => Pace::CatchingUp { to: appended, is_late: true },
            Pace::CatchingUp { to, .. } if mirrored >= Some(to) => Pace::Awaited { from: appended },
            pace => pace,
        };
        let is_in_step = self.is_in_step();
        if let Some(mirror) = self.mirror.as_mut().filter(|mirror| mirror.told_in_step != is_in_step) {
            mirror.told_in_step = is_in_step;
            common.tell(mirror.link, StandbyMessage::InStep(is_in_step), cx.out);
        }
    }

    fn send_within(&mut self, window: u64, common: &Common, out: &mut Outbox) {
        let Some(Mirror { link, stream: Some(stream), .. }) = &mut self.mirror else { return };
        let stored = stream.stored.unwrap_or(stream.copied);
        while stream.copy.is_sent() && !stream.unsent.is_empty() && stream.sent - stored < window {
            let records = next_records(&mut stream.unsent, limits::RECORDS_PER_MESSAGE);
            let after = stream.sent;
            stream.sent += records.len() as u64;
            common.tell(*link, StandbyMessage::Records { after, records }, out);
        }
    }

    fn stream(&mut self) -> Option<&mut Stream> {
        self.mirror.as_mut()?.stream.as_mut()
    }

    /// The sequence number of the last record on the standby's disk, once the copy is there.
    fn mirrored(&self) -> Option<u64> {
        self.mirror.as_ref()?.stream.as_ref()?.stored
    }
}
