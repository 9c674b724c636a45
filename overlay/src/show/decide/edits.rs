//! A new version of the app, and what the desk says it has done to the votes.

use std::collections::BTreeSet;
use std::sync::Arc;

use sage_aggregation::{Action, AggregateKind, quoted};

use super::{Draft, overrides};
use crate::app::App;
use crate::show::controls::SwitchKey;
use crate::show::notices::{Wording, count, votes};
use crate::show::{Forced, Record, Switch};

pub(super) fn edit(draft: &mut Draft<'_>, app: &Arc<App>) {
    let show = draft.show;
    let older = draft.app;
    let is_first = show.app().is_none();
    let edits = show.stage.edits.saturating_add(u32::from(!is_first));
    draft.push(Record::App { app: app.clone(), edits });
    let impossible = Vec::from_iter(show.controls().forced.iter().filter(|forced| !survives(forced, older, app)));
    impossible.iter().for_each(|forced| overrides::release(draft, forced));
    if is_first {
        return;
    }
    for (question, fingerprint) in app.fingerprints() {
        if show.stage.is_disclosed(&question) && show.stage.fingerprints.get(&question) != Some(&fingerprint) {
            draft.set(Switch::Hidden(question));
        }
    }

    let mut effects = Vec::new();
    let has_same_actions = app.has_layout_of(older);
    for name in BTreeSet::from_iter(older.ballots().chain(app.ballots())) {
        let Some(tally) = show.tally(name) else { continue };
        let after = if has_same_actions { tally.votes } else { tally.recounted(app, name).votes };
        effects.extend(effect_on_votes(older, app, name, tally.votes, after));
        note_rewording(draft, app, name, after > 0);
    }
    if effects.is_empty() && show.votes() > 0 {
        effects.push("every vote is kept".into());
    }
    for forced in impossible {
        effects.push(format!("the result held for {} no longer fits, and is released", quoted(&forced.action)));
    }
    let effects = if effects.is_empty() { String::new() } else { format!(": {}", effects.join("; ")) };
    let text = format!("Edit {edits} of {} is applied{effects}.", quoted(app.name()));
    draft.set(Switch::News { subject: "edit".into(), text: Some(text) });
    if draft.switch(SwitchKey::Dismissed).is_some() {
        draft.set(Switch::Dismissed(BTreeSet::new()));
    }
}

/// Whether the new `app` could give a result that is frozen or overridden.
pub(super) fn survives(forced: &Forced, older: &App, app: &App) -> bool {
    let Some(action) = app.find(&forced.group, &forced.action) else { return true };
    // A sum may be any number, so only a change of range tells against it.
    let shape = |action: &Action| {
        (action.kind(), action.spec().range.filter(|_| action.spec().aggregate == AggregateKind::Sum))
    };
    let before = older.find(&forced.group, &forced.action);
    forced.is_possible(action) && before.is_none_or(|before| shape(before) == shape(action))
}

/// `before` and `after` are the votes that count on the ballot with this `name`.
fn effect_on_votes(older: &App, app: &App, name: &str, before: usize, after: usize) -> Option<String> {
    let range = |app: &App| app.ballot(name).and_then(|action| action.spec().range);
    let is_question_gone = older.question(name).is_some() && app.question(name).is_none();
    let votes = votes(after.abs_diff(before));
    let count = count(after.abs_diff(before));
    let quoted = quoted(name);
    if after < before && is_question_gone {
        let cure = format!("if you only reworded it, add `name = {quoted}` to its scene");
        Some(format!("{votes} on {quoted} no longer {count}, nor do any points; {cure}"))
    } else if after < before {
        Some(format!("{votes} on {quoted} no longer {count}"))
    } else if after > before {
        Some(format!("{votes} on {quoted} again {count}"))
    } else if after > 0 && range(older) != range(app) {
        Some(format!("a vote on {quoted} outside its new range counts as the nearer end"))
    } else {
        None
    }
}

/// Remembers how a ballot was worded when its votes were cast, for as long as the app words it otherwise.
fn note_rewording(draft: &mut Draft<'_>, app: &App, name: &str, keeps_votes: bool) {
    let noted = match draft.switch(SwitchKey::Reworded(name.into())) {
        Some(Switch::Reworded { original, .. }) => original.clone(),
        _ => None,
    };
    let original = noted.clone().or_else(|| Wording::of(draft.app, name));
    let original = original.filter(|original| keeps_votes && Some(original) != Wording::of(app, name).as_ref());
    if original != noted {
        draft.set(Switch::Reworded { action: name.into(), original });
    }
}
