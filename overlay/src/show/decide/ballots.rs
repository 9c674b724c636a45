//! Which of a source's ballots stands, and in which group.

use sage_aggregation::{Kind, SourceKey, Stamp, Value};

use super::{Draft, Rejection};
use crate::app::{ActionId, App};
use crate::limits;
use crate::show::tally::Answer;
use crate::show::{Ballot, Record};

/// A ballot as it reaches the host.
pub(crate) struct Cast {
    pub source: SourceKey,
    pub action: ActionId,
    /// None withdraws the source's ballot.
    pub value: Option<Value>,
    pub stamp: Option<Stamp>,
    /// When the voter acted, as far as servers have measured it.
    pub at: u64,
    /// How much earlier the voter claims to have acted.
    pub claimed_ms: u32,
    /// The round that the voter saw, or 0 if they saw none.
    pub round: u64,
    pub arrival: Arrival,
}

/// What is known of a ballot's place among its source's, apart from its number and its time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    Unknown,
    /// The ballot has come the same way as the last, and so is later.
    InOrder,
    /// The ballot has been superseded before. A copy that comes late may seem younger than it is.
    Superseded,
}

pub(super) fn cast(draft: &mut Draft<'_>, cast: Cast) -> Result<(), Rejection> {
    let show = draft.show;
    let action = draft.app.action(cast.action, Kind::Ballot);
    let action = action.filter(|action| cast.value.is_none_or(|value| action.admits(value))).ok_or(Rejection::Unfit)?;
    let name = action.name();
    let at = cast.at.min(draft.now);
    let ballot = Ballot {
        action: name.into(),
        source: cast.source,
        group: draft.app.groups()[usize::from(cast.action.group)].name.clone(),
        value: cast.value.map(|value| action.write_as_given(value)).unwrap_or_default(),
        stamp: cast.stamp,
        at,
        acted: Some(at.saturating_sub(cast.claimed_ms.into())),
        round: show.round(name),
        version: show.stage.versions.get(name).copied().unwrap_or_default(),
    };
    let is_of_other_round = if cast.round == 0 { ballot.acted() < ballot.round } else { cast.round != ballot.round };
    if is_of_other_round || cast.stamp.is_some_and(|stamp| show.is_voided(name, cast.source, stamp)) {
        return Err(Rejection::Reset);
    }
    let held = show.ballot(name, cast.source);
    let is_older = |held: &Ballot| {
        let is_of_other_run = held.stamp.map(|own| own.run) != cast.stamp.map(|new| new.run);
        !ballot.follows(held) || (cast.arrival == Arrival::Superseded && is_of_other_run)
    };
    match &held {
        Some(held) if cast.stamp.is_some() && held.stamp == cast.stamp => {}
        Some(held) if cast.arrival != Arrival::InOrder && is_older(held) => {
            if held.value != ballot.value {
                return Err(Rejection::Superseded);
            }
        }
        _ if show.stage.is_open(name) => {
            if held.is_none() && show.ballot_count() >= limits::BALLOTS {
                return Err(Rejection::Full);
            }
            record(draft, ballot, held.as_ref());
        }
        // The repeat changes no result, but a ballot that was cast before it and is still on its way must not stand.
        Some(held) if held.value == ballot.value => {
            record(draft, Ballot { group: held.group.clone(), version: held.version, ..ballot }, Some(held))
        }
        _ => return Err(Rejection::Closed),
    }
    Ok(())
}

/// Records `ballot` in place of the one that is `held`.
pub(super) fn record(draft: &mut Draft<'_>, mut ballot: Ballot, held: Option<&Ballot>) {
    let mut acted = ballot.acted();
    if let Some(held) = held {
        acted = acted.max(draft.time_after(held.acted()));
        // Saying the same again makes nobody slower.
        if held.value == ballot.value {
            ballot.at = held.at;
        }
    }
    ballot.acted = Some(acted).filter(|&acted| acted != ballot.at);
    ballot.round = draft.show.round(&ballot.action);
    // The ballot may have crossed its voter's change of group on another link.
    if let Some(member) = draft.show.members.by_source.get(&ballot.source)
        && can_follow(draft, &ballot, &member.group)
    {
        ballot.group = member.group.clone();
    }
    draft.push(Record::Cast(ballot));
}

/// Moves the open ballots of a source into its new `group`.
pub(super) fn follow_member(draft: &mut Draft<'_>, source: SourceKey, group: &str) {
    let show = draft.show;
    for held in show.stage.current_ballots().filter_map(|name| show.ballot(name, source)) {
        if fits(draft.app, &held, &held.group) && can_follow(draft, &held, group) {
            let acted = Some(draft.time_after(held.acted()));
            draft.push(Record::Cast(Ballot { group: group.into(), acted, ..held }));
        }
    }
}

fn can_follow(draft: &Draft<'_>, ballot: &Ballot, group: &str) -> bool {
    ballot.group != group && draft.show.stage.is_open(&ballot.action) && fits(draft.app, ballot, group)
}

/// Whether `ballot` would count in `group`.
pub(super) fn fits(app: &App, ballot: &Ballot, group: &str) -> bool {
    let answer = Answer { group: group.into(), value: ballot.value.clone(), version: ballot.version };
    answer.vote(app, &ballot.action).is_some()
}
