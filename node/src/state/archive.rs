//! The results of past sessions. Each is a file beside the app's journal: the line `sage session 2`, and then JSON.

use std::path::{Path, PathBuf};

use sage_overlay::SessionResults;
use serde::Serialize;

use super::folder;
use super::lines::SESSION;
use crate::Error;

/// An archive in a list of them.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Listed {
    Read {
        /// From 1, the oldest.
        number: usize,
        /// When the last ballot was cast.
        at: u64,
        votes: u64,
        /// How many players have a nickname.
        players: usize,
    },
    Unreadable {
        number: usize,
        error: String,
    },
}

/// Adds an archive after all the others, unless the last is the very same. None is ever replaced.
pub(super) fn write(journal: &Path, results: &SessionResults) -> Result<(), Error> {
    let text = serde_json::to_string(results).expect("it has only text keys");
    let mut time = super::since_1970();
    if let Some(last) = paths(journal)?.last() {
        if matches!(folder::read(last, SESSION, |held| Some(held == text)), Ok(Some(true))) {
            return Ok(());
        }
        // The clock may have gone back.
        time = time.max(time_of(last).unwrap_or(0).saturating_add(1));
    }
    folder::write(&journal.with_extension(format!("{time:015}.{SESSION}")), SESSION, &text)
}

/// The archives beside this journal, oldest first. This reads them all.
pub(crate) fn list(journal: &Path) -> Result<Vec<Listed>, Error> {
    let describe = |(number, path): (usize, PathBuf)| match read_file(&path) {
        Ok(own) => {
            Listed::Read { number, at: own.at.unwrap_or(0), votes: own.votes(), players: own.players.players.len() }
        }
        Err(error) => Listed::Unreadable { number, error: error.to_string() },
    };
    Ok((1..).zip(paths(journal)?).map(describe).collect())
}

/// The archive of `app` that has this number in the list, if there is one.
pub(crate) fn read(journal: &Path, app: &str, number: usize) -> Result<Option<SessionResults>, Error> {
    let paths = paths(journal)?;
    let results = number.checked_sub(1).and_then(|index| paths.get(index)).map(|path| read_file(path)).transpose()?;
    // A journal of format 1 or 2 can be archived without its app.
    Ok(results.map(|results| SessionResults { app: app.into(), ..results }))
}

pub(crate) fn paths(journal: &Path) -> Result<Vec<PathBuf>, Error> {
    let Some(folder) = journal.parent().filter(|folder| folder.is_dir()) else { return Ok(Vec::new()) };
    let paths = std::fs::read_dir(folder).and_then(|files| files.map(|file| Ok(file?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(Error::file(folder))?;
    paths.retain(|path| {
        path.extension().is_some_and(|kind| kind == SESSION)
            && path.with_extension("").file_stem() == journal.file_stem()
    });
    paths.sort_by_cached_key(|path| (time_of(path), path.clone()));
    Ok(paths)
}

fn time_of(path: &Path) -> Option<u64> {
    path.with_extension("").extension()?.to_str()?.parse().ok()
}

fn read_file(path: &Path) -> Result<SessionResults, Error> {
    let results = folder::read(path, SESSION, |text| serde_json::from_str(text).ok())?;
    results.ok_or_else(|| Error::file(path)(std::io::ErrorKind::NotFound.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn session(has_leaderboard: bool) -> SessionResults {
        let text = r#"{"app":"poll","at":5,"actions":[],"scores":[],"has_leaderboard":false}"#;
        SessionResults { has_leaderboard, ..serde_json::from_str(text).unwrap() }
    }

    #[test]
    fn sessions_with_the_same_last_vote_are_both_kept_even_after_the_clock_has_gone_back() {
        let folder = tempfile::tempdir().unwrap();
        let journal = folder.path().join("poll.ballots");
        let of_the_future = folder.path().join("poll.900000000000000.session");
        std::fs::write(of_the_future, format!("sage session 1\n{}\n", serde_json::json!(session(true)))).unwrap();
        for has_leaderboard in [false, false, true] {
            write(&journal, &session(has_leaderboard)).unwrap();
        }
        let held = [1, 2, 3, 4].map(|number| read(&journal, "poll", number).unwrap());
        assert_eq!(held, [Some(session(true)), Some(session(false)), Some(session(true)), None]);
    }
}
