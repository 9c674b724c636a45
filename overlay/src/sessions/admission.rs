//! Who may join an app.

use sage_aggregation::{SourceKey, listed, quoted};

use super::Context;
use crate::app::App;
use crate::identity::{AppId, ShowId, hash, tickets, typed};
use crate::limits;
use crate::serving::{ServedApp, ServedApps, ShowQuery};
use crate::source_protocol::{ErrorCode, Join, Refusal, ShowOffer};
use crate::wire::settings::Settings;

/// The length of the id that a page makes for itself.
const PAGE_ID_BYTES: usize = 32;

/// The app that a join means.
pub(super) fn find(cx: &Context<'_>, query: ShowQuery<'_>, join: &Join) -> Result<AppId, Refusal> {
    let longest = join.id.len().max(join.run.len());
    if join.id.is_empty() || longest > limits::ID_BYTES {
        let message = format!("`id` is required, and it and `run` may have up to {} bytes", limits::ID_BYTES);
        return Err(Refusal::bad_message(message));
    }
    let shows = cx.apps.shows(cx.now, query);
    match Vec::from_iter(cx.apps.named_in(&shows, &join.app))[..] {
        [] => Err(unknown_app(cx.apps, &shows, join)),
        [app] => Ok(app.id()),
        _ => {
            let shows = cx.apps.offer(&shows, cx.members);
            let (app, list) = (quoted(&join.app), ShowOffer::list(&shows));
            let message = format!("several shows have an app {app}; give one as `show`: {list}");
            Err(Refusal { shows, ..Refusal::new(ErrorCode::AmbiguousApp, message) })
        }
    }
}

/// The refusal of a join whose app is in none of `shows`.
pub(super) fn unknown_app(apps: &ServedApps, shows: &[ShowId], join: &Join) -> Refusal {
    let names = Vec::from_iter(apps.of_shows(shows).map(ServedApp::name));
    let running = if names.is_empty() { "none yet".into() } else { listed(names) };
    let place = join.show.map(|show| format!(" in the show {show}")).unwrap_or_default();
    Refusal::new(ErrorCode::UnknownApp, format!("no app {} is running{place}; running: {running}", quoted(&join.app)))
}

/// Checks a join. It returns the key of the source, and the group that the join names, if it names one.
pub(super) fn check(settings: &Settings, join: &Join) -> Result<(SourceKey, Option<u8>), Refusal> {
    let app = &settings.app;
    let source = identify(settings, join)?;
    let Some(name) = &join.group else { return Ok((source, None)) };
    app.group_named(name).map(|group| (source, Some(group))).ok_or_else(|| {
        let known = listed(app.groups().iter().map(|group| &group.name));
        let message = format!("{} has no group {}; it has: {known}", quoted(app.name()), quoted(name));
        Refusal::new(ErrorCode::UnknownGroup, message)
    })
}

/// What the host knows a person by in all its apps. `join` has passed [`check`].
pub(super) fn credentials(app: &App, join: &Join) -> Vec<u64> {
    let ticket = join.code.as_deref().filter(|_| app.tickets().is_some()).map(tickets::normalize);
    let ticket = ticket.map(|ticket| hash(&[b"", b"ticket", ticket.as_bytes()]));
    // A page gives an open show only the first half of its id. It must get through a lock when an edit guards the show.
    let half = join.id.get(..PAGE_ID_BYTES / 2).filter(|_| join.id.len() == PAGE_ID_BYTES && ticket.is_none());
    [&*join.id].into_iter().chain(half).map(|id| hash(&[b"", id.as_bytes()])).chain(ticket).collect()
}

fn identify(settings: &Settings, join: &Join) -> Result<SourceKey, Refusal> {
    let spec = settings.app.spec();
    let code = join.code.as_deref().map(str::trim);
    let refuse = |wrong: &str, missing: &str| {
        let fault = if code.is_some() { wrong } else { missing };
        let refusal = Refusal::new(ErrorCode::BadCode, format!("{fault} {}", quoted(&spec.name)));
        Err(Refusal { ticket: spec.tickets.is_some(), ..refusal })
    };
    if spec.tickets.is_some() {
        return match code.map(tickets::normalize).filter(|ticket| settings.tickets.contains(ticket)) {
            Some(ticket) => Ok(SourceKey(hash(&[spec.name.as_bytes(), b"ticket", ticket.as_bytes()]))),
            None => refuse("that is not a ticket for", "a ticket is needed for"),
        };
    }
    if spec.join_code.as_deref().is_some_and(|wanted| !code.is_some_and(|code| typed::is_same_code(code, wanted))) {
        return refuse("that is not the join code of", "a join code is needed for");
    }
    Ok(SourceKey(hash(&[spec.name.as_bytes(), join.id.as_bytes()])))
}
