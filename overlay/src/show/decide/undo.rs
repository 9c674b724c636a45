//! Takes an order back. A ballot or a nickname from since then stands.

use sage_aggregation::Datum;

use super::{Draft, sessions};
use crate::show::history::Entry;
use crate::show::notices::ORDER;
use crate::show::{Ballot, Command, Nickname, Record, Removal, Switch};

/// Undoes the order whose id is the command's value, or else the last.
pub(super) fn undo(draft: &mut Draft<'_>, command: &Command) -> Result<(), String> {
    let history = &draft.show.history;
    let mut entries = history.entries().filter(|entry| entry.can_be_undone());
    let entry = match &command.value {
        None => entries.next_back().ok_or("there is nothing to undo")?,
        Some(id) => {
            let is_meant = |entry: &&Entry| *id == Datum::Text(entry.order.id.to_string());
            entries.find(is_meant).ok_or("that order has been undone already, or is of another session")?
        }
    };
    if let Some(later) = history.in_the_way_of(&entry.order) {
        return Err(format!("undo this later order first: {}", later.order.text));
    }
    if entry.order.removal == Removal::Resume {
        return sessions::resume(draft);
    }
    draft.push(Record::Undo { undo: entry.order.id, at: draft.order_time });
    match entry.order.removal {
        Removal::Unname => restore_nicknames(draft, entry),
        Removal::Move | Removal::Withdrawal => restore_ballots(draft, entry),
        _ => draft.decision.restored = count_restored(draft, entry),
    }
    if !entry.order.removal.ends_session() {
        restore_switches(draft, entry);
    }
    if entry.order.removal == Removal::SetAside {
        for action in &entry.order.actions {
            draft.set(Switch::Kept { action: action.clone(), labels: draft.app.labels_of(action) });
        }
    }
    draft.set(Switch::News { subject: ORDER.into(), text: Some(format!("Undone: {}", entry.order.text)), undo: None });
    Ok(())
}

/// The removed votes whose voters have cast nothing since. Only the ballots since are walked.
fn count_restored(draft: &Draft<'_>, entry: &Entry) -> usize {
    let mut restored = entry.removed.cast_count();
    for (name, removed) in &entry.removed.ballots {
        let later = draft.show.ballots.get(name).into_iter().flat_map(|later| later.sources());
        restored -= later.filter_map(|source| removed.get(source)).filter(|old| !old.answer.value.is_null()).count();
    }
    restored
}

fn restore_ballots(draft: &mut Draft<'_>, entry: &Entry) {
    for original in entry.removed.ballots() {
        // A reset since then has found only withdrawals, and has taken those.
        let held = draft.show.ballot(&original.action, original.source);
        let held = held.unwrap_or(Ballot { round: draft.show.round(&original.action), ..original.clone() });
        // The order itself has made a ballot a millisecond later, and so has each change of group.
        if held.stamp == original.stamp && held.at == original.at && held.acted() <= entry.order.id.saturating_add(1) {
            let acted = Some(draft.time_after(held.acted()));
            draft.push(Record::Cast(Ballot { value: original.value, acted, ..held }));
            draft.decision.restored += 1;
        }
    }
}

fn restore_nicknames(draft: &mut Draft<'_>, entry: &Entry) {
    for original in entry.removed.nicknames.by_source.values() {
        draft.push(Record::Nickname(Nickname { at: draft.order_time, ..original.clone() }));
    }
}

/// A question that a reset has opened is closed again, and revealed again unless an edit has changed it.
fn restore_switches(draft: &mut Draft<'_>, entry: &Entry) {
    let fingerprints = &draft.show.stage.fingerprints;
    let has_changed = |name: &String| entry.removed.controls().disclosed.get(name) != fingerprints.get(name);
    for switch in entry.removed.stage.switches() {
        if !matches!(switch, Switch::Revealed(action) | Switch::Disclosed { action, .. } if has_changed(action)) {
            draft.set(switch.clone());
        }
    }
}
