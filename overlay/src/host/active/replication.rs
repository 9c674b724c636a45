//! The log on its way to the standby, and whether confirmations wait for it to get there.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use sage_aggregation::{Frame, Time};

use crate::app::App;
use crate::host::Context;
use crate::host::common::Common;
use crate::host::journal::Journal;
use crate::host::succession::CopySender;
use crate::identity::LinkId;
use crate::limits;
use crate::machine::{Finished, Outbox};
use crate::show::Record;
use crate::timeouts::MIRROR_TIMEOUT;
use crate::wire::{self, Pairing, PressRequest, SavedScript, StandbyMessage, next_records};

/// Records that may be on their way. More would queue in front of the frames and pings on the same link.
const WINDOW: u64 = 2 * limits::RECORDS_PER_MESSAGE as u64;
/// The time that one byte of scripts' states may take on average: 32 kB a second.
const SCRIPT_BYTE_TIME: Duration = Duration::from_micros(30);

#[derive(Default)]
pub(in crate::host) struct Replication {
    /// How many pairings this run has offered.
    pub pairings: u64,
    /// Whether the standby's own records have added to the last session since that was archived.
    pub has_added_to_ended_session: bool,
    /// Whether a part of a copy has arrived at either end, since that was last asked.
    pub has_copied: bool,
    /// The standby's file, until its own records have been merged.
    pub standbys_file: Option<Arc<App>>,
    /// The hash of the page's file that the standby wants, and from which byte; and when it was last sent a part.
    pub wanted_page: Option<(u64, u32)>,
    pub page_sent: Option<Time>,
    mirror: Option<Mirror>,
    pace: Pace,
    /// Sequence numbers that are on this disk and that confirmations wait for on the other, each with since when.
    awaited: VecDeque<(u64, Time)>,
}

/// One pairing with a standby.
struct Mirror {
    link: LinkId,
    is_crew: bool,
    /// The scripts' states as the standby has them, and when it may be sent more.
    scripts: Vec<SavedScript>,
    next_scripts: Time,
    /// None until the standby's own records have been merged.
    stream: Option<Stream>,
    /// What the standby has last been told of being in step.
    told_in_step: bool,
}

/// A copy of the show, and then each record since.
struct Stream {
    copy: CopySender,
    /// The pairing, until the standby has been told that its own records are on this disk.
    unkept: Option<Pairing>,
    unsent: VecDeque<Record>,
    /// The [`Record::lines`] of `unsent`.
    unsent_lines: u64,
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

impl Mirror {
    /// An edit may have given the show secrets since a guest became its standby.
    fn is_allowed(&self, common: &Common) -> bool {
        self.is_crew || common.is_open()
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

    /// Whether the standby's disk has records that this one's lacks.
    pub fn is_ahead_of_disk(&self, journal: &Journal) -> bool {
        self.mirrored() > Some(journal.stored)
    }

    /// Whether the standby's own records have been merged.
    pub fn has_merged(&self) -> bool {
        self.mirror.as_ref().is_some_and(|mirror| mirror.stream.is_some())
    }

    /// Drops a standby that has been accepted or expelled, or that may no longer have the journal.
    pub fn follow_trust(&mut self, cx: &Context<'_>, common: &Common) {
        let is_outdated = |mirror: &mut Mirror| {
            mirror.is_crew != common.trust.is_crew(cx.membership, mirror.link) || !mirror.is_allowed(common)
        };
        if self.mirror.take_if(is_outdated).is_some() {
            self.pace = Pace::default();
        }
    }

    pub fn pair(&mut self, link: LinkId, is_crew: bool) {
        self.pairings += 1;
        self.standbys_file = None;
        let scripts = Vec::new();
        self.mirror =
            Some(Mirror { link, is_crew, scripts, next_scripts: Time::LONG_AGO, stream: None, told_in_step: false });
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
        let copy =
            CopySender::start(common.id(), mirror.link, pairing, !mirror.is_crew, common.show().clone(), sequence, out);
        mirror.stream = Some(Stream {
            copy,
            unkept: Some(pairing),
            unsent: VecDeque::new(),
            unsent_lines: 0,
            copied: sequence,
            sent: sequence,
            stored: None,
        });
    }

    pub fn on_computed(&mut self, finished: &Finished, out: &mut Outbox) {
        if let Some(stream) = self.stream() {
            stream.copy.on_computed(finished, out);
        }
    }

    pub fn on_copied(&mut self, out: &mut Outbox) {
        self.has_copied = true;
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
        stream.unsent_lines += record.lines();
        stream.unsent.push_back(record);
        if stream.unsent_lines > limits::UNMIRRORED as u64 {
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
        let Some(&Mirror { link, .. }) = self.mirror.as_ref().filter(|mirror| mirror.is_allowed(common)) else {
            return;
        };
        for some in presses.chunks(limits::PRESSES_PER_MESSAGE) {
            let numbers = some.iter().map(|press| (press.source, press.number)).collect();
            common.tell(link, StandbyMessage::Counted(numbers), out);
        }
        if common.show().controls().alters_frames() {
            common.tell(link, StandbyMessage::Unfiltered(frame.clone()), out);
        }
    }

    /// Sends the `states` that have changed. That is paced, unless the time is not given.
    pub fn send_scripts<'a>(
        &mut self,
        now: Option<Time>,
        common: &Common,
        states: impl Iterator<Item = &'a SavedScript>,
        out: &mut Outbox,
    ) {
        let is_due = |mirror: &&mut Mirror| {
            let has_app = mirror.stream.as_ref().is_some_and(|stream| stream.copy.is_sent());
            has_app && now.is_none_or(|now| now >= mirror.next_scripts) && mirror.is_allowed(common)
        };
        let Some(mirror) = self.mirror.as_mut().filter(is_due) else { return };
        let states = Vec::from_iter(states.cloned());
        let mut bytes = 0;
        for state in states.iter().filter(|state| !mirror.scripts.contains(state)) {
            bytes += wire::encode(state).len() as u32;
            common.tell(mirror.link, StandbyMessage::Script(state.clone()), out);
        }
        mirror.scripts = states;
        mirror.next_scripts = now.map_or(Time::LONG_AGO, |now| now + SCRIPT_BYTE_TIME * bytes);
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
        let Some(mirror) = &mut self.mirror else { return };
        if let Some(pairing) = mirror.stream.as_mut().and_then(|own| own.unkept.take_if(|_| stored >= own.copied)) {
            common.tell(mirror.link, StandbyMessage::Kept(pairing), cx.out);
        }
        if mirror.told_in_step != is_in_step {
            mirror.told_in_step = is_in_step;
            common.tell(mirror.link, StandbyMessage::InStep(is_in_step), cx.out);
        }
    }

    fn send_within(&mut self, window: u64, common: &Common, out: &mut Outbox) {
        let mirror = self.mirror.as_mut().filter(|mirror| mirror.is_allowed(common));
        let Some(Mirror { link, is_crew, stream: Some(stream), .. }) = mirror else { return };
        let stored = stream.stored.unwrap_or(stream.copied);
        while stream.copy.is_sent() && !stream.unsent.is_empty() && stream.sent - stored < window {
            let mut records = next_records(&mut stream.unsent, limits::RECORDS_PER_MESSAGE);
            stream.unsent_lines -= records.iter().map(Record::lines).sum::<u64>();
            let after = stream.sent;
            stream.sent += records.len() as u64;
            records.retain(|record| *is_crew || record.is_for_guests());
            common.tell(*link, StandbyMessage::Records { after, last: stream.sent, records }, out);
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
