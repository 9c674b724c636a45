//! The change of scene, a question's timer, and its answer.

use sage_aggregation::quoted;

use super::Draft;
use crate::app::fields::suggest;
use crate::show::controls::SwitchKey;
use crate::show::{Command, CurrentScene, Order, Record, Switch};

/// Makes the log say which scene is on, that a question whose answer is not revealed is hidden, and that one whose time
/// is up, or whose answer is known, is closed.
pub(super) fn follow_clock(draft: &mut Draft<'_>) {
    let stage = &draft.show.stage;
    let (Some(index), Some(scene)) = (stage.scene_index, stage.scene()) else { return };
    match stage.controls.scene.as_ref().filter(|current| current.name == scene.name) {
        None => begin(draft, index),
        Some(current) if current.index == index => {}
        // An edit has only moved the scene, so it keeps the time of its start.
        Some(current) => draft.push(Record::Switch {
            switch: Switch::Scene(CurrentScene { index, ..current.clone() }),
            at: stage.setting(&SwitchKey::Scene).map_or(0, |setting| setting.at),
        }),
    }
    let is_revealed = stage.is_disclosed(&scene.name);
    if scene.correct.is_some() && !is_revealed && !stage.controls.hidden.contains(&scene.name) {
        draft.set(Switch::Hidden(scene.name.clone()));
    }
    let is_over = is_revealed || stage.closing_time().is_some_and(|time| draft.now >= time);
    if is_over && !stage.controls.closed.contains(&scene.name) {
        draft.set(Switch::Closed(scene.name.clone()));
    }
}

/// Obeys `next`, `back` or `go`. An order that leads to the current scene changes nothing.
pub(super) fn change(draft: &mut Draft<'_>, command: &Command) -> Result<(), String> {
    let app = quoted(draft.app.name());
    let names = draft.app.scene_names();
    let current = draft.show.stage.scene_index.ok_or_else(|| format!("{app} has no scenes"))?;
    let wanted = match (command.order, &command.scene) {
        (Order::Next, _) => (current + 1).min(names.count() - 1),
        (Order::Back, _) => current.saturating_sub(1),
        (_, None) => return Err("give `scene`, the name of the scene to go to".into()),
        (_, Some(wanted)) => {
            let found = names.clone().position(|name| name == wanted);
            found.ok_or_else(|| format!("{app} has no scene {}; {}", quoted(wanted), suggest(wanted, names)))?
        }
    };
    if wanted != current {
        begin(draft, wanted);
    }
    Ok(())
}

/// Lets the ballot with this name take votes again. A question's answer is hidden, and its timer starts again if it was
/// closed or `has_no_votes`.
pub(super) fn reopen(draft: &mut Draft<'_>, name: &str, has_no_votes: bool) {
    let stage = &draft.show.stage;
    if is_scored(draft, name) && !stage.controls.hidden.contains(name) {
        draft.set(Switch::Hidden(name.into()));
    }
    if let Some(index) = stage.scene_index
        && stage.scene().is_some_and(|scene| scene.name == name && scene.seconds.is_some())
        && (has_no_votes || stage.controls.closed.contains(name))
    {
        begin(draft, index);
    }
    draft.set(Switch::Opened(name.into()));
}

pub(super) fn reveal(draft: &mut Draft<'_>, name: &str) {
    if let Some(&fingerprint) = draft.show.stage.fingerprints.get(name) {
        draft.set(Switch::Disclosed { action: name.into(), fingerprint });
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
    let name = draft.app.scenes()[index].name.clone();
    // Phones follow the server with the higher `since`.
    let since = draft.now.max(draft.show.stage.last_since.saturating_add(1));
    draft.set(Switch::Scene(CurrentScene { name, index, since }));
}
