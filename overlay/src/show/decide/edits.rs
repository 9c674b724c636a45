//! A new version of the app, and what the desk says it has done to the votes.

use std::collections::BTreeSet;
use std::sync::Arc;

use sage_aggregation::{Action, AggregateKind, listed, quoted};

use super::{Draft, overrides, removals, sessions};
use crate::app::App;
use crate::show::controls::SwitchKey;
use crate::show::notices::{EDIT, SET_ASIDE, count, votes};
use crate::show::tally::Tally;
use crate::show::{Ballot, Forced, Record, Removal, Switch};

/// If the host `was_stopped`, nobody has watched the edit, and a reworded question is taken for a new one.
pub(super) fn edit(draft: &mut Draft<'_>, app: &Arc<App>, was_stopped: bool) {
    let show = draft.show;
    let older = draft.app;
    let is_first = show.app().is_none();
    let edits = show.stage.edits.saturating_add(u32::from(!is_first));
    draft.push(Record::App { app: app.clone(), edits });
    let impossible = Vec::from_iter(show.controls().forced.iter().filter(|forced| !survives(forced, older, app)));
    impossible.iter().for_each(|forced| overrides::release(draft, forced));
    if is_first {
        keep_verdicts(draft, app);
        return sessions::keep_converted_session(draft, app);
    }

    let mut effects = Vec::new();
    let mut set_aside = Vec::new();
    let has_same_actions = app.has_layout_of(older);
    for (name, before) in show.ballots.iter().filter(|_| !has_same_actions) {
        let mut after = before.clone();
        after.follow_edit(&show.stage, app, name, show.latest);
        let reworded = after.reworded_versions(app, name);
        let is_new_question = was_stopped && app.rewords(older, name) && after.tally().cast() > 0;
        if is_new_question && after.cast().all(|(_, entry)| reworded.contains(&entry.answer.version)) {
            set_aside.push(name.to_string());
        } else {
            effects.extend(effect_on_votes(older, app, name, before.tally(), after.tally()));
        }
    }
    if !set_aside.is_empty() {
        set_votes_aside(draft, set_aside);
    } else if effects.is_empty() && show.votes() > 0 {
        effects.push("every vote is kept".into());
    }
    for (question, fingerprint) in app.fingerprints() {
        if show.stage.is_disclosed(&question) && show.stage.fingerprints.get(&question) != Some(&fingerprint) {
            draft.set(Switch::Hidden(question));
        }
    }
    for forced in impossible {
        effects.push(format!("the result held for {} no longer fits, and is released", quoted(&forced.action)));
    }
    let effects = if effects.is_empty() { String::new() } else { format!(": {}", effects.join("; ")) };
    let text = format!("Edit {edits} of {} is applied{effects}.", quoted(app.name()));
    draft.set(Switch::News { subject: EDIT.into(), text: Some(text), undo: None });
    if draft.switch(SwitchKey::Dismissed).is_some() {
        draft.set(Switch::Dismissed(BTreeSet::new()));
    }
}

/// Whether the new `app` could give a result that is frozen or overridden.
fn survives(forced: &Forced, older: &App, app: &App) -> bool {
    let Some(action) = app.find(&forced.group, &forced.action) else { return true };
    // A sum may be any number, so only a change of range tells against it.
    let shape = |action: &Action| {
        (action.kind(), action.spec().range.filter(|_| action.spec().aggregate == AggregateKind::Sum))
    };
    let before = older.find(&forced.group, &forced.action);
    forced.is_possible(action) && before.is_none_or(|before| shape(before) == shape(action))
}

/// Formats 1 and 2 stored a number rounded, and judged it so. One that was right then is made right as it stands.
fn keep_verdicts(draft: &mut Draft<'_>, app: &App) {
    for (name, ballots) in &draft.show.ballots {
        let question = app.question(name).zip(app.ballot(name).filter(|action| action.spec().range.is_some()));
        let Some((scene, action)) = question else { continue };
        for (source, entry) in ballots.cast() {
            if let Some(value) = scene.exact_answer(action, &entry.answer.value) {
                draft.push(Record::Cast(Ballot { value, ..entry.to_ballot(name, source, draft.show.round(name)) }));
            }
        }
    }
}

fn set_votes_aside(draft: &mut Draft<'_>, names: Vec<String>) {
    let cast = names.iter().filter_map(|name| draft.show.tally(name)).map(Tally::cast).sum();
    let text = format!(
        "{} changed while the host was stopped, so {} from before {} archived, and no longer {}.",
        listed(names.iter().take(3)) + if names.len() > 3 { " and more" } else { "" },
        votes(cast),
        if cast == 1 { "is" } else { "are" },
        count(cast),
    );
    draft.begin_removal(Removal::SetAside, names.clone(), &text);
    draft.report(SET_ASIDE, text);
    for name in names {
        removals::begin_round(draft, &name);
        removals::reopen(draft, &name);
    }
}

fn effect_on_votes(older: &App, app: &App, name: &str, before: &Tally, after: &Tally) -> Option<String> {
    let range = |app: &App| app.ballot(name).and_then(|action| action.spec().range);
    let is_question_gone = older.question(name).is_some() && app.question(name).is_none();
    let votes = votes(after.votes.abs_diff(before.votes));
    let count = count(after.votes.abs_diff(before.votes));
    let quoted = quoted(name);
    if after.votes < before.votes && is_question_gone {
        let cure = format!("if you only reworded it, add `name = {quoted}` to its scene");
        Some(format!("{votes} on {quoted} no longer {count} in the show, but the export keeps them; {cure}"))
    } else if after.votes < before.votes {
        Some(format!("{votes} on {quoted} no longer {count}"))
    } else if after.votes > before.votes {
        Some(format!("{votes} on {quoted} again {count}"))
    } else if after.stranded.keys().any(|choice| !before.stranded.contains_key(choice)) {
        Some(format!("some picks on {quoted} no longer count"))
    } else if after.votes > 0 && range(older) != range(app) {
        Some(format!("a vote on {quoted} outside its new range counts as the nearer end"))
    } else {
        None
    }
}
