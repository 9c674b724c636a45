//! The change of scene, a question's timer, and its answer.

use sage_aggregation::{position_of_text, quoted};

use super::Draft;
use crate::app::fields::suggest;
use crate::show::controls::SwitchKey;
use crate::show::{Command, CurrentScene, Order, Record, Switch, Timer};

/// Makes the log say which scene is on, that a question whose answer is not revealed is hidden, and that one whose time
/// is up, or whose answer is known, is closed.
pub(super) fn follow_clock(draft: &mut Draft<'_>) {
    let stage = &draft.show.stage;
    let (Some(index), Some(scene)) = (stage.scene_index, stage.scene()) else { return };
    match stage.controls.scene.as_ref().filter(|current| current.name == scene.name) {
        // Nobody may have joined yet. The record is as old as the session, so it outranks no other host's change of scene.
        None if stage.controls.scene.is_none() => {
            let scene = CurrentScene { timer: Timer::AwaitsOperator, ..starting_now(draft, index) };
            let at = draft.show.session_start.or(draft.show.run().map(|run| run.created)).unwrap_or(0);
            draft.push(Record::Switch { switch: Switch::Scene(scene), at });
        }
        None => begin(draft, index),
        Some(current) if current.timer == Timer::AwaitsHost && draft.is_running => {
            amend(draft, starting_now(draft, index));
        }
        // An edit has moved the scene.
        Some(current) if current.index != index => amend(draft, CurrentScene { index, ..current.clone() }),
        Some(_) => {}
    }
    let is_revealed = stage.is_disclosed(&scene.name);
    if scene.correct.is_some() && !is_revealed && !stage.controls.hidden.contains(&scene.name) {
        draft.set(Switch::Hidden(scene.name.clone()));
    }
    if is_revealed && !stage.controls.closed.contains(&scene.name) {
        draft.set(Switch::Closed(scene.name.clone()));
    } else if let Some(end) = stage.closing_time().filter(|&end| draft.now >= end) {
        // A host that has been away notices late. Its record must not outrank what the operator has done elsewhere since.
        let opened = time_of(draft, SwitchKey::Closed(scene.name.clone())).max(time_of(draft, SwitchKey::Scene));
        draft
            .push(Record::Switch { switch: Switch::Closed(scene.name.clone()), at: end.max(opened.saturating_add(1)) });
    }
}

/// Decides `next`, `back` or `go`. An order that leads to the current scene changes nothing.
pub(super) fn change(draft: &mut Draft<'_>, command: &Command) -> Result<(), String> {
    let app = quoted(draft.app.name());
    let names = draft.app.scene_names();
    let current = draft.show.stage.scene_index.ok_or_else(|| format!("{app} has no scenes"))?;
    let wanted = match (command.order, &command.scene) {
        (Order::Next, _) => (current + 1).min(names.count() - 1),
        (Order::Back, _) => current.saturating_sub(1),
        (_, None) => return Err("give `scene`, the name of the scene to go to".into()),
        (_, Some(wanted)) => {
            let found = position_of_text(names.clone(), wanted);
            found.ok_or_else(|| format!("{app} has no scene {}; {}", quoted(wanted), suggest(wanted, names)))?
        }
    };
    if wanted != current {
        begin(draft, wanted);
    }
    Ok(())
}

/// Lets the ballot with this name take votes again. A question's answer is hidden, and its timer starts if it
/// was waiting, was closed or `has_no_votes`.
pub(super) fn reopen(draft: &mut Draft<'_>, name: &str, has_no_votes: bool) {
    let stage = &draft.show.stage;
    if is_scored(draft, name) && !stage.controls.hidden.contains(name) {
        draft.set(Switch::Hidden(name.into()));
    }
    if let Some(index) = stage.scene_index
        && stage.scene().is_some_and(|scene| scene.name == name && scene.seconds.is_some())
        && (has_no_votes || stage.controls.closed.contains(name) || stage.awaits_operator())
    {
        amend(draft, starting_now(draft, index));
    }
    draft.set(Switch::Opened(name.into()));
}

pub(super) fn reveal(draft: &mut Draft<'_>, name: &str) {
    if let Some(&fingerprint) = draft.show.stage.fingerprints.get(name) {
        draft.set(Switch::Disclosed { action: name.into(), fingerprint });
        draft.set(Switch::Closed(name.into()));
    }
    draft.set(Switch::Revealed(name.into()));
}

/// Whether the ballot with this name is a question that closes without an order to.
pub(super) fn closes_by_itself(draft: &Draft<'_>, name: &str) -> bool {
    is_scored(draft, name) || draft.app.question(name).is_some_and(|scene| scene.seconds.is_some())
}

/// A journal that has no app yet still knows which questions have had their answers revealed.
fn is_scored(draft: &Draft<'_>, name: &str) -> bool {
    let stage = &draft.show.stage;
    stage.fingerprints.contains_key(name) || (draft.show.app().is_none() && stage.controls.disclosed.contains_key(name))
}

/// A question that was left while it was open gets its whole time again.
fn begin(draft: &mut Draft<'_>, index: usize) {
    draft.set(Switch::Scene(starting_now(draft, index)));
}

/// Changes the scene that is on. The switch keeps its time, so the scene's cues stay.
fn amend(draft: &mut Draft<'_>, scene: CurrentScene) {
    draft.push(Record::Switch { switch: Switch::Scene(scene), at: time_of(draft, SwitchKey::Scene) });
}

fn starting_now(draft: &Draft<'_>, index: usize) -> CurrentScene {
    let scene = &draft.app.scenes()[index];
    let timer = match scene.seconds {
        None => Timer::AwaitsOperator,
        Some(_) if draft.is_running => Timer::Running,
        Some(_) => Timer::AwaitsHost,
    };
    CurrentScene { name: scene.name.clone(), index, since: timer_start(draft), timer }
}

/// Each start is later than the last, since phones follow the server with the higher `since`.
fn timer_start(draft: &Draft<'_>) -> u64 {
    draft.now.max(draft.show.stage.last_since.saturating_add(1))
}

fn time_of(draft: &Draft<'_>, key: SwitchKey) -> u64 {
    draft.show.stage.setting(&key).map_or(0, |setting| setting.at)
}
