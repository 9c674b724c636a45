//! The files of an app's own pages, as a driver gives them to a machine.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::identity::hash;
use crate::limits;

/// The files of an app's own pages, by their paths below `/apps/APP/`.
#[derive(Clone, Default, PartialEq)]
pub struct PageFiles(pub(crate) BTreeMap<String, PageFile>);

#[derive(Clone)]
pub(crate) struct PageFile {
    pub hash: u64,
    pub bytes: Arc<[u8]>,
}

impl PartialEq for PageFile {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl PageFiles {
    /// Adds a file, and says whether the limits have room for it.
    pub fn insert(&mut self, name: String, bytes: Arc<[u8]>) -> bool {
        let used: usize = self.0.values().map(|file| file.bytes.len()).sum();
        let has_room = self.0.len() < limits::PAGE_FILES && used + bytes.len() <= limits::PAGE_BYTES;
        if has_room {
            self.0.insert(name, PageFile { hash: hash(&[&bytes]), bytes });
        }
        has_room
    }

    /// The contents of a file.
    pub fn get(&self, name: &str) -> Option<&Arc<[u8]>> {
        self.0.get(name).map(|file| &file.bytes)
    }

    pub(crate) fn with_hash(&self, hash: u64) -> Option<&PageFile> {
        self.0.values().find(|file| file.hash == hash)
    }
}

impl fmt::Debug for PageFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
