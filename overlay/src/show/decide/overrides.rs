//! The orders that take a result from the crowd, and give it back.

use sage_aggregation::{Action, Datum, Frame, Kind, Outcome, quoted};

use super::Draft;
use crate::show::{Command, Fade, Forced, Order, Switch};

/// Freezes, overrides or releases one result.
pub(super) fn force(
    draft: &mut Draft<'_>,
    command: &Command,
    crowd: Option<&Frame>,
    group: &str,
    action: &Action,
) -> Result<(), String> {
    let crowd = crowd.and_then(|frame| frame.outcome(group, action.name())).filter(|_| action.kind() != Kind::Discrete);
    let crowd = crowd.cloned().or_else(|| counted_result(draft, group, action)).unwrap_or_default();
    let held = draft.show.controls().forced(group, action.name());
    let shown = held.map_or(crowd.value.clone(), |held| held.value_at(draft.now, &crowd.value));
    let fades = !command.fade.is_zero() && matches!(shown, Datum::Number(_) | Datum::List(_));
    let fade = |from| fades.then_some(Fade { from, since: draft.now, length_ms: command.fade.as_millis() as u32 });
    let mut forced = Forced {
        group: group.into(),
        action: action.name().into(),
        value: shown.clone(),
        tally: None,
        voters: None,
        frozen: false,
        fade: None,
    };
    match command.order {
        Order::Override => {
            forced.value = read_override(action, command.value.as_ref())?;
            forced.fade = fade(Some(shown));
        }
        Order::Freeze => {
            forced.tally = held.map_or(crowd.tally, |held| held.tally.clone());
            forced.voters = held.map_or(action.spec().pick.map(|_| crowd.weight), |held| held.voters);
            forced.frozen = true;
        }
        _ if fades && held.is_some() => forced.fade = fade(None),
        _ => {
            release(draft, &forced);
            return Ok(());
        }
    }
    draft.set(Switch::Forced(forced));
    Ok(())
}

/// A ballot's result where no frame has it: on a stopped host, or before the first frame of its scene.
fn counted_result(draft: &Draft<'_>, group: &str, action: &Action) -> Option<Outcome> {
    let is_counted = action.kind() == Kind::Ballot && !action.is_scripted();
    let group = draft.app.group_named(group).filter(|_| is_counted)?;
    draft.show.summary(action, group).outcome(action, 0)
}

/// Releases the results that have faded back to the crowd.
pub(super) fn end_fades(draft: &mut Draft<'_>) {
    for forced in &draft.show.controls().forced {
        if forced.has_faded_out(draft.now) {
            release(draft, forced);
        }
    }
}

pub(super) fn release(draft: &mut Draft<'_>, forced: &Forced) {
    draft.set(Switch::Released { group: forced.group.clone(), action: forced.action.clone() });
}

/// Text is read as a choice, or else as numbers in JSON or with commas between.
fn read_override(action: &Action, given: Option<&Datum>) -> Result<Datum, String> {
    let given = given.filter(|given| !given.is_null()).ok_or("give a `value`")?;
    if action.kind() == Kind::Discrete {
        let name = quoted(action.name());
        return Err(format!("{name} is a press; it can be frozen or pressed, but has no value to set"));
    }
    let texts = given.as_str().into_iter().flat_map(|text| [text.to_owned(), format!("[{text}]")]);
    let mut readings = [given.clone()].into_iter().chain(texts.filter_map(|text| serde_json::from_str(&text).ok()));
    let refusal = || action.read(given).err().map(|error| error.to_string()).unwrap_or_default();
    let value = readings.find_map(|datum| action.read(&datum).ok()?).ok_or_else(refusal)?;
    match action.write(value) {
        Datum::Choices(choices) if choices.len() > 1 => Err("a result is one choice".into()),
        Datum::Choices(choices) => Ok(choices[0].as_str().into()),
        value => Ok(value),
    }
}
