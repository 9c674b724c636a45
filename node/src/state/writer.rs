//! Writes journals on a thread of its own, so that no disk can delay a tick.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use sage_overlay::{JournalId, JournalWrite, Mandate};

use super::folder::{self, Folder};
use super::journal::JournalFile;
use super::{DeskAccess, carried, keys};
use crate::Error;
use crate::driver::inbox::{Event, Inbox};
use crate::system::runtime;
use crate::system::warnings::Warnings;

const RETRY: Duration = Duration::from_millis(500);

/// The journals of a host. Dropping it finishes the write that is under way, and frees the folders.
pub(crate) struct JournalWriter {
    /// The queue holds one batch for each app at most: the host sends the next when the last is stored.
    batches: Option<mpsc::Sender<Job>>,
    thread: Option<JoinHandle<()>>,
    folders: Vec<Folder>,
}

enum Job {
    Store(JournalId, Box<JournalWrite>),
    Discard(JournalId),
    Mandate(Box<Mandate>),
}

impl JournalWriter {
    pub(super) fn start(
        journals: BTreeMap<JournalId, JournalFile>,
        folders: Vec<Folder>,
        inbox: Inbox,
        warnings: Warnings,
    ) -> Result<Self, Error> {
        let (batches, receiver) = mpsc::channel();
        let first = folders.first().map(|folder| folder.path.clone());
        let thread = runtime::thread("sage-disk", move || write(journals, first, &receiver, &inbox, &warnings))?;
        Ok(Self { batches: Some(batches), thread: Some(thread), folders })
    }

    /// Tells commands on this machine how to reach the node that has these folders.
    pub fn write_desk_access(&self, access: &DeskAccess) {
        let text = serde_json::to_string(access).expect("it has only text keys");
        // A full disk has been reported already.
        self.folders.iter().for_each(|folder| drop(folder.write(DeskAccess::KIND, &text)));
    }

    pub fn store(&self, id: JournalId, write: Box<JournalWrite>) {
        self.send(Job::Store(id, write));
    }

    pub fn discard(&self, id: JournalId) {
        self.send(Job::Discard(id));
    }

    pub fn store_mandate(&self, mandate: Box<Mandate>) {
        self.send(Job::Mandate(mandate));
    }

    fn send(&self, job: Job) {
        if let Some(batches) = &self.batches {
            let _ = batches.send(job);
        }
    }
}

impl Drop for JournalWriter {
    fn drop(&mut self) {
        self.batches = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// `folder` is the one that has the node's keys.
fn write(
    mut journals: BTreeMap<JournalId, JournalFile>,
    folder: Option<PathBuf>,
    batches: &mpsc::Receiver<Job>,
    inbox: &Inbox,
    warnings: &Warnings,
) {
    let mut waiting = Vec::new();
    loop {
        match batches.recv_timeout(if waiting.is_empty() { Duration::MAX } else { RETRY }) {
            Ok(Job::Store(id, write)) => waiting.push((id, write)),
            Ok(Job::Discard(id)) => journals.remove(&id).iter().for_each(|journal| carried::discard(&journal.path)),
            Ok(Job::Mandate(mandate)) => folder.iter().for_each(|folder| write_mandate(folder, &mandate)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        for (id, mut write) in std::mem::take(&mut waiting) {
            let carried =
                folder.as_deref().zip(id.carried).map(|(folder, show)| carried::path_of(folder, show, &id.app));
            // An app without ballots may run without a state folder.
            let Some(path) = carried.or_else(|| Some(journals.get(&id)?.path.clone())) else {
                inbox.post(Event::Stored(id));
                continue;
            };
            let name = path.display().to_string();
            let journal = match open(&mut journals, &id, &path).and_then(|own| own.write(&mut write).map(|()| own)) {
                Ok(journal) => journal,
                Err(error) => {
                    let effect = "ballots are counted, but none is confirmed until it can be written";
                    warnings.set(&name, Some(format!("cannot write {name}: {error}; {effect}")));
                    waiting.push((id, write));
                    continue;
                }
            };
            if warnings.set(&name, None) {
                tracing::info!("{name} can be written again; confirming the ballots that waited");
            }
            if std::mem::take(&mut journal.is_incomplete) {
                inbox.post(Event::JournalLost(id.clone()));
            }
            inbox.post(Event::Stored(id));
            if let Some(Err(error)) = write.compacted.map(|show| journal.rewrite(&show)) {
                tracing::warn!("cannot shorten {name}: {error}");
            }
        }
    }
}

/// The journal of a carried show is opened at its first write.
fn open<'a>(
    journals: &'a mut BTreeMap<JournalId, JournalFile>,
    id: &JournalId,
    path: &Path,
) -> io::Result<&'a mut JournalFile> {
    Ok(match journals.entry(id.clone()) {
        Entry::Occupied(journal) => journal.into_mut(),
        Entry::Vacant(place) => {
            path.parent().map_or(Ok(()), folder::create_private)?;
            place.insert(JournalFile::open(path)?.0)
        }
    })
}

fn write_mandate(folder: &Path, mandate: &Mandate) {
    let json = serde_json::to_string(mandate).expect("it has only text keys");
    if let Err(error) = folder::write(&folder.join(keys::MANDATE), keys::MANDATE, &json) {
        tracing::warn!("cannot write {error}; after a restart this host must be accepted again");
    }
}
