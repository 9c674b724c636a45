//! Writes journals on a thread of its own, so that no disk can delay a tick.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use sage_overlay::{Record, SessionResults};

use super::DeskAccess;
use super::folder::Folder;
use super::journal::Journal;
use crate::Error;
use crate::driver::inbox::{Event, Inbox};
use crate::system::runtime;
use crate::system::warnings::Warnings;

const RETRY: Duration = Duration::from_millis(500);

enum Work {
    Store(String, Vec<Record>),
    Archive(Box<SessionResults>),
}

/// The journals of a host. Dropping it finishes the write that is under way, and frees the folders.
pub(crate) struct JournalWriter {
    /// The queue holds one batch for each app at most: the host sends the next when the last is stored.
    batches: Option<mpsc::Sender<Work>>,
    thread: Option<JoinHandle<()>>,
    folders: Vec<Folder>,
}

impl JournalWriter {
    pub(super) fn start(
        journals: BTreeMap<String, Journal>,
        folders: Vec<Folder>,
        inbox: Inbox,
        warnings: Warnings,
    ) -> Result<Self, Error> {
        let (batches, receiver) = mpsc::channel();
        let thread = runtime::thread("sage-disk", move || write(journals, &receiver, &inbox, &warnings))?;
        Ok(Self { batches: Some(batches), thread: Some(thread), folders })
    }

    /// Tells commands on this machine how to reach the node that has these folders.
    pub fn write_desk_access(&self, access: &DeskAccess) {
        let text = serde_json::to_string(access).expect("it has only text keys");
        // A full disk has been reported already.
        self.folders.iter().for_each(|folder| drop(folder.write(DeskAccess::KIND, &text)));
    }

    pub fn store(&self, app: &str, records: Vec<Record>) {
        let _ = self.batches.as_ref().map(|batches| batches.send(Work::Store(app.into(), records)));
    }

    pub fn archive(&self, results: Box<SessionResults>) {
        let _ = self.batches.as_ref().map(|batches| batches.send(Work::Archive(results)));
    }
}

impl Drop for JournalWriter {
    fn drop(&mut self) {
        self.batches = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn write(mut journals: BTreeMap<String, Journal>, batches: &mpsc::Receiver<Work>, inbox: &Inbox, warnings: &Warnings) {
    let mut waiting = Vec::new();
    loop {
        match batches.recv_timeout(if waiting.is_empty() { Duration::MAX } else { RETRY }) {
            Ok(Work::Store(app, records)) => waiting.push((app, records)),
            Ok(Work::Archive(results)) => {
                journals.get_mut(&results.app).into_iter().for_each(|journal| journal.end_session((*results).clone()))
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        waiting.retain(|(app, records)| {
            // An app without ballots may run without a state folder.
            let Some(journal) = journals.get_mut(app) else {
                inbox.post(Event::Stored(app.clone()));
                return false;
            };
            let (result, path) = (journal.append(records), journal.path.display().to_string());
            let failed = result.is_err();
            let warning = |error| {
                format!(
                    "cannot write {path}: {error}; ballots are counted, but none is confirmed until it can be written"
                )
            };
            if warnings.set(&path, result.err().map(warning)) && !failed {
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
