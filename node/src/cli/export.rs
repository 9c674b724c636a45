//! `sage-node export`. It only reads, so a host may be running or not.

use anyhow::{Context, bail};
use sage_aggregation::quoted;
use sage_overlay::Snapshot;

use super::args::ExportArgs;
use super::print;
use crate::operator::export;
use crate::state::{self, archive};
use crate::{Error, Options};

pub(super) fn export(options: &Options, args: &ExportArgs) -> anyhow::Result<()> {
    let is_file = args.app.to_lowercase().ends_with(".toml");
    let app = is_file.then(|| crate::load(&args.app)).transpose()?;
    let name = app.as_ref().map_or(args.app.as_str(), |app| app.name());
    let folder = options.state_dir.clone().map_or_else(|| state::default_folder(name), Ok)?;
    let journal = state::journal_path(&folder, name);
    let archives = if folder.is_dir() { archive::list(&journal)? } else { Vec::new() };
    if !journal.exists() && archives.is_empty() {
        let cure = "run this on the host's machine, with the host's --state-dir if it has one";
        bail!("{} has no state in {}\n  {cure}", quoted(name), folder.display());
    } else if args.list {
        return list(name, &archives);
    }
    let results = if let Some(number) = args.archive {
        let missing = || format!("{} has no archive {number}; --list shows those that it has", quoted(name));
        archive::read(archives.get(number as usize - 1).with_context(missing)?)?
    } else {
        let mut show = state::journal::read(&journal).map_err(Error::file(&journal))?.show;
        if let Some(app) = &app {
            show = state::with_app(show, &app.published);
        } else if show.app().is_none() {
            let cure = "give the app's file for the current session, or --archive N for a past one";
            return Err(Error::Usage(cure.into()).into());
        }
        Snapshot { show, frame: Default::default() }.results()
    };
    if results.at.is_none() && !archives.is_empty() {
        tracing::warn!("the current session has no votes; --list shows the archived ones");
    }
    let sessions = [results];
    let Some(target) = &args.output else { return Ok(print::line(export::csv(&sessions).trim_end_matches('\n'))?) };
    let path = if target.is_dir() { target.join(export::file_name(&sessions)) } else { target.clone() };
    std::fs::write(&path, export::csv(&sessions)).map_err(Error::file(&path))?;
    tracing::info!("wrote {}", path.display());
    Ok(())
}

fn list(app: &str, archives: &[std::path::PathBuf]) -> anyhow::Result<()> {
    if archives.is_empty() {
        tracing::info!("{} has no archives; Start afresh on the desk makes one", quoted(app));
    }
    for (number, path) in (1..).zip(archives) {
        let described = archive::read(path).map(|results| {
            let votes: u64 =
                results.actions.iter().filter(|own| own.at.is_some()).map(|own| u64::from(own.voters)).sum();
            format!(
                "{}  {votes} vote{}",
                export::local_time(results.at.unwrap_or(0), "%F %R"),
                if votes == 1 { "" } else { "s" }
            )
        });
        print::line(&format!("{number}  {}", described.unwrap_or_else(|error| error.to_string())))?;
    }
    Ok(())
}
