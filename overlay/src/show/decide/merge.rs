//! Takes in another host's records. Of two that conflict the later stands, and in a tie this host's.

use super::{Draft, ballots, edits, people};
use crate::show::controls::SwitchKey;
use crate::show::{Ballot, Record, Switch};

pub(super) fn merge(draft: &mut Draft<'_>, record: Record) {
    let show = draft.show;
    let time = Some(record.time());
    let is_of_session = time > show.session_start;
    let stands = match &record {
        Record::Cast(ballot) => return merge_ballot(draft, ballot),
        Record::Member(member) => time > show.members.by_source.get(&member.source).map(|held| held.at),
        Record::Nickname(new) => match show.nicknames.by_source.get(&new.source) {
            // The operator's removal is for the whole session, whatever the source has chosen elsewhere.
            Some(held) if held.nickname.is_some() != new.nickname.is_some() => is_of_session && new.nickname.is_none(),
            held => is_of_session && time > held.map(|held| held.at),
        },
        Record::Switch { switch: Switch::Forced(forced), .. } if !edits::survives(forced, draft.app, draft.app) => {
            false
        }
        // A timer that starts again leaves the time of its scene's switch as it was.
        Record::Switch { switch: Switch::Scene(theirs), .. }
            if time == show.stage.setting(&SwitchKey::Scene).map(|held| held.at) =>
        {
            theirs.since > show.stage.last_since
        }
        Record::Switch { switch, .. } => {
            let key = switch.key();
            (is_of_session || key == SwitchKey::Featured) && time > show.stage.setting(&key).map(|held| held.at)
        }
        Record::Reset { reset, round } => *round > show.round(reset),
        Record::Afresh { .. } => is_of_session,
        Record::Secrets(new) => time > show.secrets.iter().find(|held| held.host == new.host).map(|held| held.at),
        // The run and the app are those of the host that goes on.
        Record::Run(_) | Record::App { .. } => false,
    };
    match record {
        _ if !stands => {}
        Record::Member(member) => people::admit(draft, member),
        record => draft.push(record),
    }
}

fn merge_ballot(draft: &mut Draft<'_>, theirs: &Ballot) {
    let show = draft.show;
    let round = show.round(&theirs.action);
    // A ballot that was cast after this session began counts, though its host had not heard of the session.
    let is_of_session =
        show.session_start == Some(round) && theirs.round < round && theirs.at.max(theirs.acted()) > round;
    if theirs.round != round && !is_of_session {
        return;
    }
    let held = show.ballot(&theirs.action, theirs.source);
    // One ballot differs between the hosts if the operator has moved it, or its voter has changed group.
    let is_same = |ours: &Ballot| ours.acted() == theirs.acted() && ours.stamp == theirs.stamp;
    if held.as_ref().is_none_or(|ours| !is_same(ours) && theirs.follows(ours)) {
        ballots::record(draft, theirs.clone(), held.as_ref());
    }
}
