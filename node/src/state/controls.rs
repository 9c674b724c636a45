//! The operator's switches on disk. A host that restarts must not reveal a hidden poll, or open a closed one.

use std::path::{Path, PathBuf};

use sage_aggregation::{listed, quoted};
use sage_overlay::Controls;

use super::{file_name, folder};
use crate::Error;

const KIND: &str = "controls";

pub(super) fn resume(folder: &Path, app: &str) -> Result<Controls, Error> {
    let controls: Controls =
        folder::read(&path(folder, app), KIND, |text| serde_json::from_str(text).ok())?.unwrap_or_default();
    describe(app, &controls).for_each(|switch| tracing::warn!("{switch}, as the desk was left"));
    Ok(controls)
}

pub(crate) fn keep(folder: &Path, app: &str, controls: &Controls) -> Result<(), Error> {
    folder::write(&path(folder, app), KIND, &serde_json::to_string(controls).expect("it has only text keys"))
}

/// The switches that would puzzle somebody who did not set them.
fn describe(app: &str, controls: &Controls) -> impl Iterator<Item = String> {
    let forced = listed(controls.forced.iter().map(|forced| &forced.action));
    let lists = [(listed(&controls.closed), "closed"), (listed(&controls.hidden), "hidden"), (forced, "frozen")];
    let lists =
        lists.into_iter().filter(|(names, _)| !names.is_empty()).map(|(names, state)| format!("has {names} {state}"));
    lists
        .chain(controls.locked.then(|| "has joins locked".into()))
        .map(move |switch| format!("{} {switch}", quoted(app)))
}

fn path(folder: &Path, app: &str) -> PathBuf {
    folder.join(format!("{}.{KIND}", file_name(app)))
}
