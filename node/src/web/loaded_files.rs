//! The code that a projector page has loaded by names that it works out, so that it can be reloaded when that is saved.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::page_file::Version;
use super::published::kind_of;

const MOST_FILES: usize = 256;

#[derive(Default)]
pub(super) struct LoadedFiles {
    versions: BTreeMap<PathBuf, Version>,
    saves: u64,
}

impl LoadedFiles {
    pub fn add(&mut self, path: PathBuf, version: Version) {
        if self.versions.len() < MOST_FILES {
            self.versions.entry(path).or_insert(version);
        }
    }

    /// How often a file has been found saved since it was first loaded.
    pub fn saves(&mut self) -> u64 {
        for (path, known) in &mut self.versions {
            self.saves += u64::from(Version::of(path).is_some_and(|now| std::mem::replace(known, now) != now));
        }
        self.saves
    }
}

/// Whether saving this file reloads the page. Another program may write a page's other files all through a show.
pub(super) fn is_code(name: &str) -> bool {
    ["html", "htm", "css", "js", "mjs", "wasm"].contains(&kind_of(name).as_str())
}
