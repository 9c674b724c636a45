//! The orders that remove or move votes. Each first records that it can be undone.

use std::collections::BTreeSet;

use sage_aggregation::{Action, Datum, Kind, quoted, same_text};

use super::{Draft, ballots, orders, scenes};
use crate::show::notices::{ORDER, REWORDED, votes};
use crate::show::{Ballot, Command, Record, Removal, Switch};

/// Voids the ballots and the presses of one action, or of all.
pub(super) fn reset(draft: &mut Draft<'_>, command: &Command) -> Result<(), String> {
    let show = draft.show;
    let in_app = draft.app.actions().filter(|action| action.kind() != Kind::Continuous).map(Action::name);
    let in_log = show.ballots.keys().map(|name| &**name).chain(show.rounds.keys().map(String::as_str));
    let names = BTreeSet::from_iter(in_app.chain(in_log).filter(|name| orders::matches(&command.action, name)));
    if let Some(action) = command.action.as_ref().filter(|_| names.is_empty()) {
        let app = command.app.as_deref().unwrap_or(draft.app.name());
        return Err(format!("{} has no ballot named {}, and no such press", quoted(app), quoted(action)));
    }
    match (&command.value, names.first().filter(|_| command.action.is_some())) {
        (None, named) => {
            let place = named.map_or("every ballot".into(), |name| quoted(name));
            let actions =
                if named.is_some() { Vec::from_iter(names.iter().map(|&own| own.into())) } else { Vec::new() };
            let cleared = names.iter().filter_map(|name| show.tally(name)).map(|tally| tally.cast()).sum();
            let text = format!("Reset {} on {place}.", votes(cleared));
            draft.begin_removal(Removal::Reset, actions, &text);
            if cleared > 0 {
                draft.report(ORDER, text);
            }
            for name in names {
                begin_round(draft, name);
                reopen_question(draft, name);
            }
            Ok(())
        }
        (Some(value), Some(name)) if value.as_str() == Some(REWORDED) => withdraw_reworded(draft, name),
        _ => Err(format!("a reset takes only `value={REWORDED}`, with an `action`")),
    }
}

pub(super) fn begin_round(draft: &mut Draft<'_>, name: &str) {
    draft.decision.cleared += draft.show.tally(name).map_or(0, |tally| tally.cast());
    draft.push(Record::Reset { reset: name.into(), round: draft.order_time });
}

/// Gives the votes for the choice `from`, which is gone, to another choice. They keep their times.
pub(super) fn move_votes(draft: &mut Draft<'_>, command: &Command) -> Result<(), String> {
    let (Some(name), Some(from), Some(to)) = (&command.action, &command.from, &command.value) else {
        return Err("give `action`, the choice to move `from`, and a `value` to move to".into());
    };
    let action = draft.app.actions().find(|own| own.kind() == Kind::Ballot && same_text(own.name(), name));
    let action = action.ok_or_else(|| format!("{} has no ballot named {}", quoted(draft.app.name()), quoted(name)))?;
    let name = action.name();
    let to = action.write(action.read(to).map_err(|error| error.to_string())?.ok_or("give a `value`")?);
    if action.read(&from.as_str().into()).is_ok() {
        return Err(format!("{} is still a choice, and its votes are the voters' own", quoted(from)));
    }
    let mut changes = Vec::new();
    for held in cast_ballots(draft, name).filter(|held| held.value.choices().iter().any(|own| same_text(own, from))) {
        let value = match &to {
            Datum::Choices(to) => replace_pick(action, held.value.choices(), from, to),
            _ => to.clone(),
        };
        if ballots::fits(draft.app, &Ballot { value: value.clone(), ..held.clone() }, &held.group) {
            changes.push((held, value));
        }
    }
    draft.decision.moved = changes.len();
    if !changes.is_empty() {
        let text = format!("Moved {} from {} to {to}.", votes(changes.len()), quoted(from));
        draft.begin_removal(Removal::Move, vec![name.into()], &text);
        draft.report(ORDER, text);
        change_ballots(draft, changes);
    }
    Ok(())
}

/// Withdraws the votes that were cast for an earlier wording. Those since the edit stay.
fn withdraw_reworded(draft: &mut Draft<'_>, name: &str) -> Result<(), String> {
    let versions = draft.show.ballots.get(name).map(|own| own.reworded_versions(draft.app, name)).unwrap_or_default();
    let earlier = cast_ballots(draft, name).filter(|held| versions.contains(&held.version));
    let changes = Vec::from_iter(earlier.map(|held| (held, Datum::Null)));
    if changes.is_empty() {
        return Err(format!("{} has no votes from before a rewording", quoted(name)));
    }
    draft.decision.cleared = changes.len();
    let text = format!("Reset {} on {} from before it was reworded.", votes(changes.len()), quoted(name));
    draft.begin_removal(Removal::Withdrawal, vec![name.into()], &text);
    draft.report(ORDER, text);
    change_ballots(draft, changes);
    reopen_question(draft, name);
    Ok(())
}

/// A question that closes without an order to takes votes again. Any other ballot stays as the operator has left it.
fn reopen_question(draft: &mut Draft<'_>, name: &str) {
    if scenes::closes_by_itself(draft, name) {
        reopen(draft, name);
    }
}

/// Opens a ballot in a way that can be undone. A timer that waits for the operator goes on waiting.
pub(super) fn reopen(draft: &mut Draft<'_>, name: &str) {
    let stage = &draft.show.stage;
    if stage.controls.closed.contains(name) {
        draft.keep(Record::Switch { switch: Switch::Closed(name.into()), at: draft.order_time });
    }
    if let Some(&fingerprint) = stage.fingerprints.get(name).filter(|_| stage.is_disclosed(name)) {
        let disclosed = Switch::Disclosed { action: name.into(), fingerprint };
        draft.keep(Record::Switch { switch: disclosed, at: draft.order_time });
        draft.keep(Record::Switch { switch: Switch::Revealed(name.into()), at: draft.order_time });
    }
    if stage.scene_name() != Some(name) || !stage.awaits_operator() {
        scenes::reopen(draft, name, true);
    }
}

fn cast_ballots<'a>(draft: &Draft<'a>, name: &'a str) -> impl Iterator<Item = Ballot> + use<'a> {
    let round = draft.show.round(name);
    let entries = draft.show.ballots.get(name).into_iter().flat_map(|ballots| ballots.cast());
    entries.map(move |(source, entry)| entry.to_ballot(name, source, round))
}

/// Gives each ballot another value, and keeps it as it was.
fn change_ballots(draft: &mut Draft<'_>, changes: Vec<(Ballot, Datum)>) {
    for (held, value) in changes {
        let changed = Ballot { value, acted: Some(draft.time_after(held.acted())), ..held.clone() };
        draft.keep(Record::Cast(held));
        draft.push(Record::Cast(changed));
    }
}

/// Somebody who has picked both `from` and `to` keeps one pick.
fn replace_pick(action: &Action, picks: &[String], from: &str, to: &[String]) -> Datum {
    let is_kept = |pick: &&String| !same_text(pick, from) && !to.iter().any(|new| same_text(new, pick));
    let picks = Datum::Choices(picks.iter().filter(is_kept).chain(to).cloned().collect());
    action.read(&picks).ok().flatten().map_or(picks, |value| action.write(value))
}
