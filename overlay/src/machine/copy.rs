//! The job that reads a whole show for another host, and encodes it message by message.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::job::{Finished, Job, JobKey, Product};
use crate::identity::{AppId, hash};
use crate::limits;
use crate::show::{Record, SessionTag, Show};
use crate::wire::{self, Message, Pairing, StandbyMessage, next_records};

/// Each run gives the next part of the copy.
#[derive(Clone)]
pub(crate) struct CopyJob {
    key: JobKey,
    reader: Arc<Mutex<Reader>>,
}

struct Reader {
    app: AppId,
    pairing: Pairing,
    is_for_guest: bool,
    journal: Option<u64>,
    /// The sequence number of the show's last record.
    sequence: u64,
    session: SessionTag,
    /// The show, until the first run begins to read it.
    unread: Option<Show>,
    crowd: Box<dyn Iterator<Item = Record> + Send>,
    ahead: VecDeque<Record>,
}

#[derive(Clone, Debug)]
pub(crate) struct CopyPart {
    pub message: Vec<u8>,
    pub is_last: bool,
}

impl CopyJob {
    pub fn new(app: AppId, pairing: Pairing, is_for_guest: bool, show: Show, sequence: u64) -> Self {
        let owner = hash(&[&wire::encode(&(app, pairing))]) as u32;
        let crowd = Box::new(std::iter::empty());
        let reader = Reader {
            app,
            pairing,
            is_for_guest,
            journal: show.run().map(|run| run.journal),
            sequence,
            session: show.session_tag(),
            unread: Some(show),
            crowd,
            ahead: VecDeque::new(),
        };
        Self { key: JobKey { owner, group: 0, action: 0 }, reader: Arc::new(Mutex::new(reader)) }
    }

    pub fn next(&self) -> Job {
        Job::copy(self.key, self.clone())
    }

    /// The part that has `finished`, if it is of this copy.
    pub fn part_in<'a>(&self, finished: &'a Finished) -> Option<&'a CopyPart> {
        match &finished.product {
            Product::Copied(part) if finished.key == self.key => Some(part),
            _ => None,
        }
    }

    pub(super) fn run(&self) -> CopyPart {
        let reader = &mut *self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let mut most = limits::RECORDS_PER_MESSAGE;
        // The operator's records travel together. Between two halves of them a host would decide on a show that never was.
        if let Some((mut head, crowd)) = reader.unread.take().map(Show::split) {
            head.retain(|record| !reader.is_for_guest || record.is_for_guests());
            most = most.max(head.len());
            reader.ahead = head.into();
            reader.crowd = Box::new(crowd);
        }
        // A record beyond what a message takes shows whether that message is the last.
        let room = (most + 1).saturating_sub(reader.ahead.len());
        reader.ahead.extend(reader.crowd.by_ref().take(room));
        let records = next_records(&mut reader.ahead, most);
        let is_last = reader.ahead.is_empty();
        let end = is_last.then_some(reader.sequence);
        let Reader { app, pairing, journal, session, .. } = *reader;
        let part = StandbyMessage::Copy { pairing, journal, session, records, end };
        CopyPart { message: wire::encode(&Message::Standby(app, Box::new(part))), is_last }
    }
}

impl fmt::Debug for CopyJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CopyJob").field(&self.key).finish()
    }
}
