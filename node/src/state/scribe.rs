//! Writes ballots on a thread of its own, so that no disk can delay a tick.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use sage_overlay::Record;

use super::Note;
use super::folder::Folder;
use super::journal::Journal;
use crate::inbox::{Event, Inbox};
use crate::troubles::Troubles;
use crate::{Error, runtime};

const RETRY: Duration = Duration::from_millis(500);

/// The journals of a host. Dropping it finishes the write that is under way, and frees the folders.
pub(crate) struct Scribe {
    /// It holds one batch for each app at most: the host sends the next when the last is stored.
    batches: Option<mpsc::Sender<(String, Vec<Record>)>>,
    thread: Option<JoinHandle<()>>,
    folders: Vec<Folder>,
}

impl Scribe {
    pub(super) fn start(
        journals: BTreeMap<String, Journal>,
        folders: Vec<Folder>,
        inbox: Inbox,
        troubles: Troubles,
    ) -> Result<Self, Error> {
        let (batches, receiver) = mpsc::channel();
        let thread = (!journals.is_empty())
            .then(|| runtime::thread("sage-disk", move || write(journals, &receiver, &inbox, &troubles)));
        Ok(Self { batches: Some(batches), thread: thread.transpose()?, folders })
    }

    /// Tells commands on this machine how to reach the node that has these folders.
    pub fn leave_note(&self, note: &Note) {
        let text = serde_json::to_string(note).expect("a note has only text keys");
        // A full disk has been reported already.
        self.folders.iter().for_each(|folder| drop(folder.write(Note::KIND, &text)));
    }

    pub fn store(&self, app: &str, records: Vec<Record>) {
        let _ = self.batches.as_ref().map(|batches| batches.send((app.into(), records)));
    }
}

impl Drop for Scribe {
    fn drop(&mut self) {
        self.batches = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn write(
    mut journals: BTreeMap<String, Journal>,
    batches: &mpsc::Receiver<(String, Vec<Record>)>,
    inbox: &Inbox,
    troubles: &Troubles,
) {
    let mut waiting = Vec::new();
    loop {
        match batches.recv_timeout(if waiting.is_empty() { Duration::MAX } else { RETRY }) {
            Ok(batch) => waiting.push(batch),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        waiting.retain(|(app, ballots)| {
            let Some(journal) = journals.get_mut(app) else { return false };
            let (result, path) = (journal.append(ballots), journal.path.display().to_string());
            let failed = result.is_err();
            let trouble = |error| {
                format!(
                    "cannot write {path}: {error}; ballots are counted, but none is confirmed until it can be written"
                )
            };
            if troubles.set(&path, result.err().map(trouble)) && !failed {
                tracing::info!("{path} can be written again; confirming the ballots that waited");
            }
            if !failed {
                inbox.post(Event::Stored(app.clone()));
                let _ = journal.compact_if_due().inspect_err(|error| tracing::warn!("cannot shorten {path}: {error}"));
            }
            failed
        });
    }
}
