//! Opens a file beside an app's own page, for a browser or for the standby.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use super::published::is_served;
use super::secrets::{HEAD_BYTES, secret_in};

/// Changes whenever a file is saved.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Version {
    pub length: u64,
    saved: SystemTime,
}

/// Why a file is not given out.
pub(super) enum Withheld {
    Missing,
    /// The page does not use it.
    Unused,
    /// It holds this.
    Secret(&'static str),
}

impl Version {
    /// None while there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        Some(Self { length: file.len(), saved: file.modified().ok()? })
    }

    /// The value of an `ETag`.
    pub fn tag(self) -> String {
        format!("\"{:x}-{:x}\"", self.length, self.saved.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos())
    }
}

/// The file `name` in the folder of `page`, at any position. A symbolic link may lead only to what could be served anyway.
pub(super) fn open(page: &Path, name: &str) -> Result<(File, Version), Withheld> {
    let find = || {
        let folder = page.with_file_name(".").canonicalize().ok()?;
        let path = folder.join(name).canonicalize().ok()?;
        let parts = Vec::from_iter(path.strip_prefix(&folder).ok()?.iter().map(|part| part.to_string_lossy()));
        let version = Version::of(&path).filter(|_| is_served(name) && is_served(&parts.join("/")))?;
        let file = File::open(path).ok()?;
        let mut head = Vec::new();
        (&file).take(HEAD_BYTES as u64).read_to_end(&mut head).ok()?;
        Some((file, version, head))
    };
    let (file, version, head) = find().ok_or(Withheld::Missing)?;
    secret_in(&head).map_or(Ok((file, version)), |secret| Err(Withheld::Secret(secret)))
}
