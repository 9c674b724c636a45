//! What hosts bring to a show: their secrets and their files. And who is crew.

use std::sync::Arc;

use sage_aggregation::quoted;

use super::{Draft, edits};
use crate::app::App;
use crate::identity::NodeId;
use crate::show::notices::EDIT;
use crate::show::{CrewMember, HostFile, Record, Secrets, Switch};

/// A host's app file, as that host has it now.
pub(crate) struct FileNews<'a> {
    /// None if no host has the file.
    pub host: Option<NodeId>,
    pub app: &'a Arc<App>,
    /// Whether the file has changed while no host ran.
    pub was_stopped: bool,
    /// Whether the show should take the file on, if it knows no earlier one of this host's to compare it with.
    pub leads: bool,
}

/// A file is an edit only as far as it has changed since the show last saw it. So one that has fallen behind undoes nothing.
pub(super) fn follow_file(draft: &mut Draft<'_>, news: FileNews<'_>, at: u64) {
    let FileNews { host, app, was_stopped, leads } = news;
    let show = draft.show;
    let base = host.and_then(|host| show.devices.file_of(host)).map(|file| &file.app);
    if base == Some(app) && show.app().is_some() {
        return;
    }
    let is_known = show.devices.files.iter().any(|file| file.app == *app);
    let edited = match (show.app(), base) {
        (Some(current), _) if current == app => Ok(None),
        (Some(current), Some(base)) if current != base => {
            let merged = current.with_edit(base, app).map(|merged| Some(Arc::new(merged)).filter(|own| own != current));
            merged.map_err(|cause| format!("An edit does not fit with what the other host has edited ({cause})"))
        }
        (Some(_), None) if is_known => Ok(None),
        (Some(_), None) if !leads => Err("The second host's file differs from the show's".into()),
        _ => Ok(Some(app.clone())),
    };
    if let Some(host) = host {
        let is_edit = base.is_some() || matches!(edited, Ok(Some(_)));
        draft.push(Record::File(HostFile { host, app: app.clone(), is_edit, at }));
    }
    match edited {
        Ok(Some(app)) => edits::edit(draft, &app, was_stopped),
        Ok(None) => {}
        Err(cause) => {
            let text = format!("{cause}, so {} goes on as it was.", quoted(app.name()));
            draft.set(Switch::News { subject: EDIT.into(), text: Some(text), undo: None });
        }
    }
}

pub(super) fn share_secrets(draft: &mut Draft<'_>, secrets: Secrets) {
    let held = draft.show.devices.secrets.iter().find(|held| held.host == secrets.host);
    if held.is_none_or(|held| *held != Secrets { at: held.at, ..secrets.clone() }) {
        draft.push(Record::Secrets(Secrets { at: draft.order_time, ..secrets }));
    }
}

pub(super) fn set_crew(draft: &mut Draft<'_>, member: CrewMember) {
    let after_last = draft.show.devices.crew.get(&member.device).map_or(0, |held| held.at.saturating_add(1));
    draft.push(Record::Crew(CrewMember { at: draft.order_time.max(after_last), ..member }));
}
