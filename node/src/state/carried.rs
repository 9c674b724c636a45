//! Where a plain server keeps the journals of the shows that it stands by for: `carried/SHOW/` in its state folder. Each
//! such folder is a state folder to `sage-node export`.

use std::fs;
use std::path::{Path, PathBuf};

use sage_aggregation::quoted;
use sage_overlay::{JournalId, Show, ShowId, limits};

use super::folder::Folder;
use super::journal::JournalFile;
use super::journal_path;
use crate::Error;

/// The most plain servers that one user runs at once without `--state-dir`.
const MOST_SERVERS: u32 = 1024;

/// The first of this user's folders for plain servers that is not in use.
pub(super) fn free_folder() -> Result<Folder, Error> {
    let servers = super::home()?.join("servers");
    let mut attempts = (1..=MOST_SERVERS).map(|number| Folder::lock_at_once(&servers.join(number.to_string())));
    attempts.find(|attempt| !matches!(attempt, Err(Error::Locked(_)))).unwrap_or(Err(Error::Locked(servers)))
}

pub(crate) fn path_of(folder: &Path, show: ShowId, app: &str) -> PathBuf {
    journal_path(&folder.join("carried").join(show.to_string()), app)
}

/// The journals that earlier runs have left, the latest first. One that cannot be read stays where it is.
pub(super) fn open_all(folder: &Path) -> Vec<(JournalId, JournalFile, Show)> {
    let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = list(folder.join("carried")).flat_map(list);
    let mut paths = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|kind| kind == "ballots")));
    paths.sort_by_cached_key(|path| std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok()));
    paths.iter().take(limits::HOSTED).filter_map(|path| open(path)).collect()
}

fn open(path: &Path) -> Option<(JournalId, JournalFile, Show)> {
    let folder = path.parent()?;
    let id: ShowId = folder.file_name()?.to_str()?.parse().ok()?;
    let opened = JournalFile::open(path);
    let (journal, show) = opened.inspect_err(|error| tracing::warn!("cannot read {}: {error}", path.display())).ok()?;
    let app = show.app()?.name().to_owned();
    if let votes @ 1.. = show.cast_count() {
        let app = quoted(&app);
        tracing::info!(
            "keeping {votes} ballots of {app} until its host is back; to read them, run: sage-node export {app} --state-dir {folder:?}"
        );
    }
    Some((JournalId { carried: Some(id), app }, journal, show))
}

/// Deletes a journal, and its folder unless that has more.
pub(super) fn discard(path: &Path) {
    if fs::remove_file(path).is_ok() {
        let _ = path.parent().map(fs::remove_dir);
    }
}
