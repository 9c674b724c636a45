//! One direction of the stream of records between two hosts.

use std::collections::VecDeque;

use crate::identity::LinkId;
use crate::limits;
use crate::show::{Ledger, Record};

/// Keeps a message well under its limit.
const RECORDS_PER_MESSAGE: usize = 512;
/// Records that may be on their way. More would queue in front of the frames and pings on the same link.
const WINDOW: u64 = 2 * RECORDS_PER_MESSAGE as u64;

/// The ledger as it was when the two hosts paired, and then each record that the journal has shared since.
pub(crate) struct Mirror {
    pub link: LinkId,
    unsent: VecDeque<Record>,
    /// How many records the journal had shared at the pairing, and how many they then came to.
    base: u64,
    snapshot: u64,
    sent: u64,
    stored: u64,
    /// How many records have come the other way.
    pub received: u64,
}

impl Mirror {
    pub fn new(link: LinkId, ledger: &Ledger, shared: u64) -> Self {
        let unsent = VecDeque::from_iter(ledger.records());
        Self { link, base: shared, snapshot: unsent.len() as u64, unsent, sent: 0, stored: 0, received: 0 }
    }

    /// Queues a record, and says whether there was room.
    pub fn push(&mut self, record: Record) -> bool {
        self.unsent.push_back(record);
        (self.unsent.len() as u64) < self.snapshot + limits::UNMIRRORED
    }

    /// The next message's records, if the window has room for them or is to be ignored.
    pub fn next(&mut self, ignores_window: bool) -> Option<Vec<Record>> {
        let has_room = ignores_window || self.sent - self.stored < WINDOW;
        let count = self.unsent.len().min(RECORDS_PER_MESSAGE);
        (has_room && count > 0).then(|| {
            self.sent += count as u64;
            self.unsent.drain(..count).collect()
        })
    }

    pub fn on_stored(&mut self, count: u64) {
        self.stored = count.clamp(self.stored, self.sent);
    }

    /// How many of the records that the journal has shared are on the other disk, once the snapshot is.
    pub fn mirrored(&self) -> Option<u64> {
        Some(self.base + self.stored.checked_sub(self.snapshot)?)
    }
}
