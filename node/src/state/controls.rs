//! The operator's switches at a host's start. A host that restarts must not reveal a hidden poll, or open a closed one.

use std::collections::BTreeSet;
use std::path::Path;

use sage_aggregation::{listed, quoted};
use sage_overlay::{App, Controls, JournalWrite, Record, Show};

use super::journal::JournalFile;
use super::{file_name, folder};
use crate::Error;

const KIND: &str = "controls";

/// Moves the switches that format 1 kept in a file of their own into the journal.
pub(super) fn migrate(folder: &Path, app: &str, journal: &mut JournalFile, show: &mut Show) -> Result<(), Error> {
    let path = folder.join(format!("{}.{KIND}", file_name(app)));
    let Some(controls) = folder::read(&path, KIND, |text| serde_json::from_str::<Controls>(text).ok())? else {
        return Ok(());
    };
    if *show.controls() == Controls::default() {
        for switch in controls.switches() {
            show.apply(Record::Switch { switch, at: 1 });
        }
        journal.migrated = Some(show.clone());
    }
    // If the disk is full, the switches go with the next write, and the file stays until the next start.
    let _ = journal.write(&mut JournalWrite::default()).and_then(|()| std::fs::remove_file(&path));
    Ok(())
}

/// The switches that would puzzle somebody who did not set them.
pub(super) fn describe(app: &App, controls: &Controls) -> impl Iterator<Item = String> {
    let scene = controls.scene.as_ref().filter(|scene| scene.index > 0);
    // A quiz closes and hides its questions as it goes.
    let others =
        |names: &BTreeSet<String>| listed(names.iter().filter(|name| app.scene_names().all(|scene| scene != *name)));
    let forced = listed(controls.forced.iter().map(|forced| &forced.action));
    let lists = [(others(&controls.closed), "closed"), (others(&controls.hidden), "hidden"), (forced, "frozen")];
    let lists =
        lists.into_iter().filter(|(names, _)| !names.is_empty()).map(|(names, state)| format!("has {names} {state}"));
    lists
        .chain(controls.locked.then(|| "has joins locked".into()))
        .chain(scene.map(|scene| format!("is in scene {}, {}", scene.index + 1, quoted(&scene.name))))
        .map(move |switch| format!("{} {switch}", quoted(app.name())))
}
