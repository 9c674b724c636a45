//! The end of a session, by an order or by a start after long idleness; and the way back to the last one.

use super::Draft;
use crate::app::App;
use crate::show::notices::{IDLE, ORDER, votes};
use crate::show::{Record, Removal, Show, Switch};

/// A show with scenes that nobody has joined, voted in or operated for this many hours is over.
const IDLE_HOURS: u64 = 6;

pub(super) fn start_afresh(draft: &mut Draft<'_>) {
    draft.decision.cleared = draft.show.cast_count();
    let text = format!("A new session has begun. {}", archived(draft, "The last one"));
    draft.begin_removal(Removal::Afresh, Vec::new(), &text);
    draft.push(Record::Afresh { afresh: draft.order_time, session: None });
    draft.report(ORDER, text);
}

pub(super) fn resume(draft: &mut Draft<'_>) -> Result<(), String> {
    let last = draft.show.history.last_session().ok_or("there is no session to resume")?;
    draft.decision.cleared = draft.show.cast_count();
    draft.decision.restored = last.cast_count();
    let text = format!(
        "The last session is back, with {}. {}",
        votes(last.cast_count()),
        archived(draft, "The one that was on")
    );
    draft.begin_removal(Removal::Resume, Vec::new(), &text);
    draft.push(Record::Resume { resume: draft.order_time });
    draft.report(ORDER, text);
    Ok(())
}

/// Whether nothing had happened in `show` for a long while at the time `now`, or has since.
pub(super) fn is_idle(show: &Show, now: u64) -> bool {
    now.saturating_sub(show.last_act) >= IDLE_HOURS * 3_600_000
}

pub(super) fn end_idle_session(draft: &mut Draft<'_>) {
    let text = format!(
        "A new session has begun, since the show had been idle for over {IDLE_HOURS} hours. {}",
        archived(draft, "The last one")
    );
    // The new session's id follows from the log alone, so two hosts that start apart begin the same session.
    let session = draft.show.session_start.unwrap_or(0).wrapping_add(1);
    draft.begin_removal(Removal::Idle, Vec::new(), &text);
    draft.push(Record::Afresh { afresh: draft.order_time, session: Some(session) });
    draft.report(IDLE, text);
}

/// A journal of format 2 opens as it was left, however long ago that was. The notice is an act, which ends the idleness.
pub(super) fn keep_converted_session(draft: &mut Draft<'_>, app: &App) {
    if is_idle(draft.show, draft.now) && !app.scenes().is_empty() && draft.show.is_used() {
        let text = "This session goes on from an earlier release of Sage. For a new audience, press Start afresh.";
        draft.set(Switch::News { subject: IDLE.into(), text: Some(text.into()), undo: None });
    }
}

fn archived(draft: &Draft<'_>, session: &str) -> String {
    match draft.show.cast_count() {
        0 => format!("{session} had no votes to archive."),
        count => format!("{session} is archived, with {}.", votes(count)),
    }
}
