//! Takes in another host's records. Of two that conflict the later stands, and in a tie this host's.
//!
//! What an order of this host's would have removed goes into that order's part of the history, so it can be undone whole.

use serde::{Deserialize, Serialize};

use super::{Draft, FileNews, ShowCommand, ballots, devices, people, sessions};
use crate::show::controls::SwitchKey;
use crate::show::{Ballot, Nickname, Record, Removal, Show, Switch, Undoable};

/// Says which session a host's records are of.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SessionTag {
    id: u64,
    /// The time of the last new session, and of the last one that has not been undone.
    last_start: Option<u64>,
    start: Option<u64>,
    /// The session that an undo has joined to this one.
    joined: Option<u64>,
    /// Whether a start of the host has begun the session, and no order.
    follows_idleness: bool,
}

impl Show {
    pub(crate) fn session_tag(&self) -> SessionTag {
        let order = self.history.session().map(|entry| entry.order.removal);
        SessionTag {
            id: self.session,
            last_start: self.session_start,
            start: start_in_force(self),
            joined: undone_start(self).map(|order| order.session),
            follows_idleness: order == Some(Removal::Idle),
        }
    }
}

impl SessionTag {
    fn is_same(self, other: Self) -> bool {
        self.id == other.id || self.joined == Some(other.id) || other.joined == Some(self.id)
    }
}

pub(super) fn merge(draft: &mut Draft<'_>, record: Record, theirs: SessionTag) {
    let show = draft.show;
    let time = Some(record.time());
    let stands = match &record {
        Record::Member(member) => time > show.members.by_source.get(&member.source).map(|held| held.at),
        Record::Secrets(new) => {
            time > show.devices.secrets.iter().find(|held| held.host == new.host).map(|held| held.at)
        }
        Record::Crew(new) => time > show.devices.crew.get(&new.device).map(|held| held.at),
        Record::File(new) if time > show.devices.file_of(new.host).map(|held| held.at) => {
            let news = FileNews { host: Some(new.host), app: &new.app, was_stopped: false, leads: new.is_edit };
            return devices::follow_file(draft, news, new.at);
        }
        Record::File(_) => false,
        Record::Switch { switch: Switch::Featured(_), .. } => is_later_switch(show, &record),
        Record::Afresh { .. } => ends_this_session(show, theirs),
        Record::Undoable(order) if order.removal.ends_session() => match show.history.get(order.id) {
            Some(_) => is_news(show, order),
            // A third device may yet bring the session that has been undone.
            None => order.is_undone() || (theirs.last_start == time && ends_this_session(show, theirs)),
        },
        Record::Removed { removed_by, record } if is_original_of_held_nickname(show, *removed_by, record) => true,
        Record::Removed { removed_by, record } if show.history.get(*removed_by).is_some() => {
            return merge_into(draft, Some(*removed_by), Record::clone(record));
        }
        // Edits come with the hosts' files, but an ended session has its own app.
        Record::App { .. } => show.app().is_none(),
        // A copy has no undo and no resumption.
        Record::Run(_) | Record::Undo { .. } | Record::Resume { .. } => false,
        // What is of neither this session nor the last is left to the other host's archive.
        _ if !is_of_this_session(show, &record, theirs) => {
            let ended = show.history.session().filter(|entry| entry.removed.session == theirs.id);
            return merge_into(draft, ended.map(|entry| entry.order.id), record);
        }
        Record::Cast(ballot) => return merge_ballot(draft, ballot),
        Record::Reset { reset, round } => *round > show.round(reset),
        Record::Nickname(new) => is_later_nickname(show, new) && !show.is_late_copy(new),
        Record::Switch { switch: Switch::Forced(forced), .. } if !show.stage.can_force(forced) => false,
        Record::Switch { switch: Switch::Scene(_), at } if is_first_scene(show) != (Some(*at) == theirs.last_start) => {
            is_first_scene(show)
        }
        Record::Switch { .. } => {
            time >= undone_start(show).and_then(|order| order.undone) && is_later_switch(show, &record)
        }
        Record::Undoable(order) => is_news(show, order),
        Record::Wording { ballot, version, .. } => {
            show.ballots.get(ballot.as_str()).is_none_or(|held| !held.wordings.contains_key(version))
        }
        Record::Removed { .. } => false,
    };
    match record {
        _ if !stands => {}
        Record::Member(member) => people::admit(draft, member),
        Record::Undoable(Undoable { id, undone: Some(at), .. }) if show.history.get(id).is_some() => {
            draft.push(Record::Undo { undo: id, at });
        }
        Record::Undoable(order) if order.removal.begins_round() && !order.is_undone() => merge_reset(draft, order),
        // The other host's history has forgotten the reset.
        Record::Reset { reset, round } if show.history.get(round).is_none() => {
            make_undoable(draft, round, Removal::Reset, vec![reset.clone()], "Reset votes on another host.");
            draft.push(Record::Reset { reset, round });
        }
        // The other host has undone this new session, and is back in one that began earlier.
        Record::Afresh { afresh, session } if theirs.joined.is_some() => {
            let start = theirs.start.unwrap_or(afresh);
            make_undoable(draft, start, Removal::Afresh, Vec::new(), "A new session has begun on another host.");
            draft.push(Record::Afresh { afresh: start, session });
        }
        record => draft.push(record),
    }
}

/// Voids this host's ballots from before the `order`. A copy names only the last round, which may have been undone.
fn merge_reset(draft: &mut Draft<'_>, order: Undoable) {
    let show = draft.show;
    draft.push(Record::Undoable(order.clone()));
    for action in show.ballots.keys().filter(|action| order.covers(action)) {
        let reset = |round| Record::Reset { reset: action.to_string(), round };
        let round = show.round(action);
        if round < order.id {
            draft.push(reset(order.id));
        } else if show.history.is_undone(round) {
            draft.push(reset(order.id));
            draft.push(reset(round));
        }
    }
}

fn make_undoable(draft: &mut Draft<'_>, id: u64, removal: Removal, actions: Vec<String>, text: &str) {
    let session = draft.show.session;
    draft.push(Record::Undoable(Undoable { id, removal, actions, session, text: text.into(), undone: None }));
}

/// A host that has taken the show for idle is wrong, if this one has been in use. A new session that this one has undone
/// stays undone.
fn ends_this_session(show: &Show, theirs: SessionTag) -> bool {
    let start = theirs.start.unwrap_or(0);
    let is_mistaken = theirs.follows_idleness && show.history.get(start).is_none() && !sessions::is_idle(show, start);
    let is_over = is_mistaken || show.history.is_undone(start);
    !theirs.is_same(show.session_tag()) && theirs.start > start_in_force(show) && !is_over
}

/// What was done after this session began is of it, though the other host had not heard of the session.
fn is_of_this_session(show: &Show, record: &Record, theirs: SessionTag) -> bool {
    theirs.is_same(show.session_tag()) || Some(record.time()) > start_in_force(show)
}

/// Whether the show is still in the scene that its session began in. Any order to change scene outranks that.
fn is_first_scene(show: &Show) -> bool {
    show.stage.setting(&SwitchKey::Scene).is_none_or(|setting| Some(setting.at) == show.session_start)
}

/// When the session that is on began. If the history has forgotten that order, the session is named after its time.
fn start_in_force(show: &Show) -> Option<u64> {
    let Some(undone) = undone_start(show) else { return show.session_start };
    // In a merge, the order for a later session comes just before its start.
    let earlier = show.history.session().map(|entry| entry.order.id).filter(|&id| id < undone.id);
    earlier.or(Some(show.session).filter(|&id| id > 0))
}

/// The order that began the last new session, if it has been undone.
fn undone_start(show: &Show) -> Option<&Undoable> {
    Some(&show.history.get(show.session_start?)?.order).filter(|order| order.is_undone())
}

/// A ballot that was cast after a reset counts, though its host had not heard of the reset.
fn merge_ballot(draft: &mut Draft<'_>, theirs: &Ballot) {
    let show = draft.show;
    if !is_later_ballot(show, theirs) {
        return;
    }
    // A ballot is later than its round, unless it has come back with an undo.
    let round_start = if show.history.is_undone(theirs.round) { 0 } else { theirs.round.saturating_add(1) };
    let time = theirs.at.max(theirs.acted()).max(round_start);
    let round = show.rounds.get(&theirs.action).copied();
    let reset = show.history.first_to_void(&theirs.action, time).map(|entry| entry.order.id);
    if reset.is_some() || round.is_some_and(|round| time <= round && !show.history.is_undone(round)) {
        merge_into(draft, reset, Record::Cast(theirs.clone()));
    } else {
        ballots::record(draft, theirs.clone(), show.ballot(&theirs.action, theirs.source).as_ref());
    }
}

/// Merges `record` into what an order has removed, which is a show with a history of its own.
fn merge_into(draft: &mut Draft<'_>, order: Option<u64>, record: Record) {
    let Some(entry) = order.and_then(|id| draft.show.history.get(id)).filter(|entry| !entry.order.is_undone()) else {
        return;
    };
    let command = ShowCommand::Merge { record, session: entry.removed.session_tag() };
    for record in entry.removed.decide(draft.now, command).unwrap_or_default().records {
        draft.push(Record::Removed { removed_by: entry.order.id, record: Box::new(record) });
    }
}

/// Whether the history lacks `order`, or does not know that it has been undone.
fn is_news(show: &Show, order: &Undoable) -> bool {
    show.history.get(order.id).is_none_or(|held| order.is_undone() && !held.order.is_undone())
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
        _ => theirs.follows(ours),
    }
}

/// Whether `record`, which `order` has removed, shows that a nickname of this session belongs to the one before.
fn is_original_of_held_nickname(show: &Show, order: u64, record: &Record) -> bool {
    let Record::Nickname(ended) = record else { return false };
    let is_of_last_session = show.history.session().is_some_and(|entry| entry.order.id == order);
    let held = show.nicknames.by_source.get(&ended.source);
    is_of_last_session && held.is_some_and(|held| show.is_late_copy_of(held, ended))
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
