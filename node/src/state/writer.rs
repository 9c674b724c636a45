//! Writes journals on a thread of its own, so that no disk can delay a tick.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use sage_overlay::JournalWrite;

use super::DeskAccess;
use super::folder::Folder;
use super::journal::JournalFile;
use crate::Error;
use crate::driver::inbox::{Event, Inbox};
use crate::system::runtime;
use crate::system::warnings::Warnings;

const RETRY: Duration = Duration::from_millis(500);

/// The journals of a host. Dropping it finishes the write that is under way, and frees the folders.
pub(crate) struct JournalWriter {
    /// The queue holds one batch for each app at most: the host sends the next when the last is stored.
    batches: Option<mpsc::Sender<(String, JournalWrite)>>,
    thread: Option<JoinHandle<()>>,
    folders: Vec<Folder>,
}

impl JournalWriter {
    pub(super) fn start(
        journals: BTreeMap<String, JournalFile>,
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

    pub fn store(&self, app: String, write: JournalWrite) {
        if let Some(batches) = &self.batches {
            let _ = batches.send((app, write));
        }
    }
}

impl Drop for JournalWriter {
    fn drop(&mut self) {
        self.batches = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn write(
    mut journals: BTreeMap<String, JournalFile>,
    batches: &mpsc::Receiver<(String, JournalWrite)>,
    inbox: &Inbox,
    warnings: &Warnings,
) {
    let mut waiting = Vec::new();
    loop {
        match batches.recv_timeout(if waiting.is_empty() { Duration::MAX } else { RETRY }) {
            Ok(batch) => waiting.push(batch),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        for (app, mut write) in std::mem::take(&mut waiting) {
            // An app without ballots may run without a state folder.
            let Some(journal) = journals.get_mut(&app) else {
                inbox.post(Event::Stored(app));
                continue;
            };
            let path = journal.path.display().to_string();
            if let Err(error) = journal.write(&mut write) {
                let effect = "ballots are counted, but none is confirmed until it can be written";
                warnings.set(&path, Some(format!("cannot write {path}: {error}; {effect}")));
                waiting.push((app, write));
                continue;
            }
            if warnings.set(&path, None) {
                tracing::info!("{path} can be written again; confirming the ballots that waited");
            }
            if std::mem::take(&mut journal.is_incomplete) {
                inbox.post(Event::JournalLost(app.clone()));
            }
            inbox.post(Event::Stored(app));
            if let Some(Err(error)) = write.compacted.map(|show| journal.rewrite(&show)) {
                tracing::warn!("cannot shorten {path}: {error}");
            }
        }
    }
}
