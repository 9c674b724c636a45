//! `sage-node export`. It only reads the state folder, so a host may be running or not.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use sage_aggregation::quoted;
use sage_overlay::{SessionResults, Snapshot};

use super::args::ExportArgs;
use super::host_folder::HostFolder;
use super::print;
use crate::operator::export::{Table, local_time};
use crate::state::archive::Listed;
use crate::state::{self, archive};
use crate::{App, Error, Options};

pub(super) fn export(options: &Options, args: &ExportArgs) -> anyhow::Result<()> {
    let folder = HostFolder::of(options, &args.app)?;
    let name = folder.app.as_str();
    let journal = state::journal_path(&folder.path, name);
    let archives = archive::paths(&journal)?.len();
    if !journal.exists() && archives == 0 {
        return Err(folder.no_state());
    } else if args.list {
        return list(name, &journal);
    }
    let results = if let Some(number) = args.archive {
        let missing = || format!("{} has no archive {number}; --list shows those that it has", quoted(name));
        archive::read(&journal, name, number as usize)?.with_context(missing)?
    } else {
        current_session(&journal, folder.file.as_ref())?
    };
    if args.players && results.players.players.is_empty() {
        bail!("that session has no record of what named players answered; leave out --players");
    } else if results.at.is_none() && archives > 0 {
        tracing::warn!("the current session has no votes; --archive {archives} is the last one, and --list shows all");
    }
    let table = if args.players { Table::Players } else { Table::Results };
    let sessions = [results];
    let path = match &args.output {
        None => return Ok(print::file(table.csv(&sessions).trim_end_matches('\n'))?),
        Some(folder) if folder.is_dir() => write_new_file(folder, table, &sessions)?,
        Some(file) if sessions[0].at.is_none() && file.metadata().is_ok_and(|old| old.len() > 0) => {
            bail!("{} exists, and a table with no votes will not replace it\n  give another name", file.display())
        }
        Some(file) => std::fs::write(file, table.csv(&sessions)).map(|()| file.clone()).map_err(Error::file(file))?,
    };
    tracing::info!("wrote {}", path.display());
    Ok(())
}

fn current_session(journal: &Path, app: Option<&App>) -> Result<SessionResults, Error> {
    let mut show = state::journal::read(journal).map_err(Error::file(journal))?.show;
    if let Some(app) = app {
        show = sage_overlay::show_with_app(show, &app.published);
    } else if show.app().is_none() {
        return Err(Error::Usage("give the app's file for the current session, or --archive N for a past one".into()));
    }
    Ok(Snapshot { show, frame: Default::default() }.results())
}

/// Writes the table under the first of its names that `folder` does not have yet.
fn write_new_file(folder: &Path, table: Table, sessions: &[SessionResults]) -> Result<PathBuf, Error> {
    let mut number = 1;
    loop {
        let path = folder.join(table.file_name(sessions, number));
        match File::create_new(&path).and_then(|mut file| file.write_all(table.csv(sessions).as_bytes())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            written => return written.map_err(Error::file(&path)).map(|()| path),
        }
    }
}

fn list(app: &str, journal: &Path) -> anyhow::Result<()> {
    let archives = archive::list(journal)?;
    if archives.is_empty() {
        tracing::info!("{} has no archives; Start afresh on the desk makes one", quoted(app));
    }
    for archive in archives {
        print::line(&match archive {
            Listed::Read { number, at, votes, .. } => {
                format!("{number}  {}  {votes} vote{}", local_time(at, "%F %R"), if votes == 1 { "" } else { "s" })
            }
            Listed::Unreadable { number, error } => format!("{number}  {error}"),
        })?;
    }
    Ok(())
}
