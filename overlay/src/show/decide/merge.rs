//! Takes in another host's records. Of two that conflict the later stands, and in a tie this host's.
//!
//! What an order of this host's would have removed goes into that order's part of the history, so it can be undone whole.

use super::{Draft, ballots, people};
use crate::show::{Ballot, Nickname, Record, Removal, Show, Switch, Undoable};

/// `their_session` is when the other host's session began.
pub(super) fn merge(draft: &mut Draft<'_>, record: Record, their_session: Option<u64>) {
    let show = draft.show;
    let time = Some(record.time());
    let session_undone = show.session_start.and_then(|id| show.history.get(id)?.order.undone);
    let is_of_session = their_session >= show.session_start || time > show.session_start || session_undone.is_some();
    let stands = match &record {
        Record::Cast(ballot) => return merge_ballot(draft, ballot),
        Record::Member(member) => time > show.members.by_source.get(&member.source).map(|held| held.at),
        Record::Secrets(new) => time > show.secrets.iter().find(|held| held.host == new.host).map(|held| held.at),
        Record::Switch { switch: Switch::Featured(_), .. } => is_later_switch(show, &record),
        Record::Reset { reset, round } => *round > show.round(reset),
        Record::Afresh { .. } => time > show.session_start,
        Record::Removed { removed_by, .. } if show.history.get(*removed_by).is_some() => is_news(show, &record),
        // The run and the app are those of the host that goes on. A copy has no other kind of record than those here.
        Record::Run(_) | Record::App { .. } | Record::Undo { .. } | Record::Resume { .. } => false,
        Record::Undoable(order) if !is_of_session && order.removal.ends_session() => false,
        _ if !is_of_session => return keep_with(draft, show.session_start, record),
        Record::Nickname(new) => is_later_nickname(show, new),
        Record::Switch { switch: Switch::Forced(forced), .. } if !show.stage.can_force(forced) => false,
        Record::Switch { .. } => time >= session_undone && is_later_switch(show, &record),
        Record::Undoable(_) | Record::Removed { .. } | Record::Wording { .. } => is_news(show, &record),
    };
    match record {
        _ if !stands => {}
        Record::Member(member) => people::admit(draft, member),
        Record::Undoable(Undoable { id, undone: Some(at), .. }) if show.history.get(id).is_some() => {
            draft.push(Record::Undo { undo: id, at });
        }
        // The other host's history has forgotten the reset.
        Record::Reset { reset, round } if show.history.get(round).is_none() => {
            let text = "Reset votes on another host.".into();
            let actions = Vec::new();
            draft.push(Record::Undoable(Undoable { id: round, removal: Removal::Reset, actions, text, undone: None }));
            draft.push(Record::Reset { reset, round });
        }
        record => draft.push(record),
    }
}

fn merge_ballot(draft: &mut Draft<'_>, theirs: &Ballot) {
    let show = draft.show;
    let round = show.round(&theirs.action);
    let time = theirs.at.max(theirs.acted());
    // A ballot that was cast after this round began counts, though its host had not heard of the round.
    if theirs.round < round && time <= round {
        let order = show
            .history
            .first_to_void(&theirs.action, time.max(theirs.round.saturating_add(1)))
            .map(|entry| entry.order.id);
        if order.is_some() || !show.history.is_undone(round) {
            return keep_with(draft, order, Record::Cast(theirs.clone()));
        }
    }
    if is_later_ballot(show, theirs) {
        ballots::record(draft, theirs.clone(), show.ballot(&theirs.action, theirs.source).as_ref());
    }
}

/// Adds `record` to what an order has removed.
fn keep_with(draft: &mut Draft<'_>, order: Option<u64>, record: Record) {
    let removed = order.map(|removed_by| Record::Removed { removed_by, record: Box::new(record) });
    draft.decision.records.extend(removed.filter(|removed| is_news(draft.show, removed)));
}

/// Whether `record` adds to a history, or to what one of its orders has removed.
fn is_news(show: &Show, record: &Record) -> bool {
    match record {
        Record::Cast(ballot) => is_later_ballot(show, ballot),
        Record::Nickname(nickname) => is_later_nickname(show, nickname),
        Record::Switch { .. } => is_later_switch(show, record),
        Record::App { .. } => show.app().is_none(),
        Record::Wording { ballot, version, .. } => {
            show.ballots.get(ballot.as_str()).is_none_or(|held| !held.wordings.contains_key(version))
        }
        Record::Undoable(order) => {
            show.history.get(order.id).is_none_or(|held| order.is_undone() && !held.order.is_undone())
        }
        Record::Removed { removed_by, record } => {
            show.history.get(*removed_by).is_some_and(|held| !held.order.is_undone() && is_news(&held.removed, record))
        }
        _ => false,
    }
}

fn is_later_ballot(show: &Show, theirs: &Ballot) -> bool {
    // One ballot differs between the hosts if the operator has moved it, or its voter has changed group.
    let is_same = |ours: &Ballot| ours.acted() == theirs.acted() && ours.stamp == theirs.stamp;
    show.ballot(&theirs.action, theirs.source).is_none_or(|ours| !is_same(&ours) && theirs.follows(&ours))
}

fn is_later_nickname(show: &Show, theirs: &Nickname) -> bool {
    let Some(ours) = show.nicknames.by_source.get(&theirs.source) else { return true };
    // The operator's removal holds until it is undone, whatever the source has chosen elsewhere.
    match (&ours.nickname, &theirs.nickname) {
        (Some(_), None) => !show.history.is_undone(theirs.at),
        (None, Some(_)) => show.history.is_undone(ours.at),
        _ => theirs.at > ours.at,
    }
}

fn is_later_switch(show: &Show, record: &Record) -> bool {
    let Record::Switch { switch, at } = record else { return false };
    let held = show.stage.setting(&switch.key()).map(|held| held.at);
    match switch {
        // A timer that starts again leaves the time of its scene's switch as it was.
        Switch::Scene(theirs) if held == Some(*at) => theirs.since > show.stage.last_since,
        _ => Some(*at) > held,
    }
}
