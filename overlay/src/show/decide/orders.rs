//! The operator's orders. A new order is a variant of [`Order`], and an arm of [`decide`].

use std::collections::BTreeSet;

use sage_aggregation::{Action, Datum, Frame, Kind, find_text, quoted, same_text};

use super::{Draft, OperatorPress, overrides, people, removals, scenes, sessions, undo};
use crate::app::App;
use crate::app::fields::suggest;
use crate::show::{Command, Order, Switch, notices};
use crate::{limits, millis};

pub(super) fn decide(
    draft: &mut Draft<'_>,
    command: &Command,
    crowd: Option<&Frame>,
    featured: u64,
) -> Result<(), String> {
    check_keys(command)?;
    let order = command.order;
    let text = command.value.as_ref().and_then(Datum::as_str);
    match order {
        Order::Show => draft.set(Switch::Featured(draft.now.max(featured.saturating_add(1)))),
        Order::Lock | Order::Unlock => draft.set(Switch::Locked(order == Order::Lock)),
        Order::Arm | Order::Disarm => draft.set(Switch::Armed(Some(order == Order::Arm))),
        Order::Next | Order::Back | Order::Go => scenes::change(draft, command)?,
        Order::Open => {
            for name in actions_meant(draft, command)? {
                scenes::reopen(draft, name, !draft.show.ballots.contains_key(name));
            }
        }
        Order::Close => actions_meant(draft, command)?.iter().for_each(|&name| draft.set(Switch::Closed(name.into()))),
        Order::Hide => actions_meant(draft, command)?.iter().for_each(|&name| draft.set(Switch::Hidden(name.into()))),
        Order::Reveal => actions_meant(draft, command)?.iter().for_each(|name| scenes::reveal(draft, name)),
        Order::Freeze | Order::Override | Order::Release => {
            for (group, action) in results_meant(draft, command)? {
                overrides::force(draft, command, crowd, group, action)?;
            }
        }
        Order::Reset => removals::reset(draft, command)?,
        Order::Move => removals::move_votes(draft, command)?,
        Order::Afresh => sessions::start_afresh(draft),
        Order::Resume => sessions::resume(draft)?,
        Order::Undo => undo::undo(draft, command)?,
        Order::Unname => people::unname(draft, command)?,
        Order::Cue => cue(draft, command)?,
        Order::Press if !draft.is_running => {
            return Err("this host is not active; fire the press on the one that is".into());
        }
        Order::Press => press(draft, command)?,
        Order::Dismiss => {
            let found = notices::current(draft.show).into_iter().find(|(notice, _)| Some(&*notice.id) == text);
            let (_, dismissal) = found.ok_or("there is no such notice")?;
            draft.set(dismissal);
        }
        Order::Accept | Order::Expel => return Err("only a running host can accept or expel a node".into()),
        Order::Game => return Err("only a running host can take a game's state".into()),
        Order::HandOver => {
            return Err("a handover needs an active host, and a standby that is in step".into());
        }
    }
    Ok(())
}

fn check_keys(command: &Command) -> Result<(), String> {
    let fades = matches!(command.order, Order::Override | Order::Release);
    if command.group.is_some() && !command.order.takes_group() {
        Err("this order applies to every group; leave out `group`".into())
    } else if command.player.is_some() && command.order != Order::Unname {
        Err("only `unname` is about one player; leave out `player`".into())
    } else if command.action.is_some() && matches!(command.order, Order::Undo | Order::Afresh | Order::Resume) {
        Err("this order is not about one action; leave out `action`".into())
    } else if !command.fade.is_zero() && !fades {
        Err("only an override and a release can fade; leave out `fade_ms`".into())
    } else if command.fade > millis(limits::FADE_MS) {
        Err(format!("`fade_ms` can be up to {}", limits::FADE_MS))
    } else if command.order == Order::Cue && (command.action.is_some() || command.value.is_some()) {
        Err("a cue has no `action` or `value`; give `text`, `color`, `vibrate_ms`, `data` or `pattern`".into())
    } else {
        Ok(())
    }
}

fn cue(draft: &mut Draft<'_>, command: &Command) -> Result<(), String> {
    let cue = command.cue.normalized();
    cue.check().map_err(|error| format!("{}; {}", error.cause, error.cure))?;
    let names = draft.app.groups().iter().map(|group| group.name.as_str());
    let known = |group: &str| {
        let unknown = || {
            format!("{} has no group {}; {}", quoted(draft.app.name()), quoted(group), suggest(group, names.clone()))
        };
        find_text(names.clone(), group).map(String::from).ok_or_else(unknown)
    };
    let group = command.group.as_deref().map(known).transpose()?;
    draft.set(Switch::Cue { group, cue });
    Ok(())
}

/// Fires the press that `command` names, or else the only one, in each group that it suits.
fn press(draft: &mut Draft<'_>, command: &Command) -> Result<(), String> {
    let stage = &draft.show.stage;
    let is_press = |action: &Action| action.kind() == Kind::Discrete && stage.is_current(action.name());
    let chosen = Vec::from_iter(results_named(draft.app, command).filter(|(_, action)| is_press(action)));
    let Some((_, first)) = chosen.first() else {
        let place = if stage.scene().is_some() { " in this scene" } else { "" };
        return Err(format!("{} has no such press{place}", quoted(draft.app.name())));
    };
    if chosen.iter().any(|(_, action)| action.name() != first.name()) {
        return Err("give `action`, the name of the press".into());
    }
    for (group, action) in chosen {
        let value = command.value.clone().unwrap_or_default();
        action.read(&value).map_err(|error| error.to_string())?;
        draft.decision.presses.push(OperatorPress { group: group.into(), action: action.name().into(), value });
    }
    Ok(())
}

/// The names of the actions that an order about ballots applies to.
fn actions_meant<'a>(draft: &Draft<'a>, command: &Command) -> Result<BTreeSet<&'a str>, String> {
    Ok(results_meant(draft, command)?.into_iter().map(|(_, action)| action.name()).collect())
}

/// The groups' names and the actions that an order about results applies to.
fn results_meant<'a>(draft: &Draft<'a>, command: &Command) -> Result<Vec<(&'a str, &'a Action)>, String> {
    let stage = &draft.show.stage;
    let is_named = command.action.is_some();
    let is_about_ballots = matches!(command.order, Order::Open | Order::Close | Order::Hide | Order::Reveal);
    // Any result can be hidden, if it is named.
    let takes_any_kind = !is_about_ballots || (is_named && matches!(command.order, Order::Hide | Order::Reveal));
    let takes_any_scene = is_named || command.order == Order::Release;
    let chosen = Vec::from_iter(results_named(draft.app, command).filter(|(_, action)| {
        (takes_any_scene || stage.is_current(action.name())) && (takes_any_kind || action.kind() == Kind::Ballot)
    }));
    if chosen.is_empty() {
        let what = if is_about_ballots { "ballot" } else { "group and action" };
        let place = if !is_named && stage.scene().is_some() { " in this scene" } else { "" };
        return Err(format!("{} has no such {what}{place}", quoted(draft.app.name())));
    }
    Ok(chosen)
}

/// The groups' names and the actions that `command` names, or leaves open.
fn results_named<'a>(app: &'a App, command: &Command) -> impl Iterator<Item = (&'a str, &'a Action)> {
    let groups = app.groups().iter().filter(|group| matches(&command.group, &group.name));
    let all = groups.flat_map(|group| group.actions.iter().map(|action| (group.name.as_str(), action)));
    all.filter(|(_, action)| matches(&command.action, action.name()))
}

pub(super) fn matches(wanted: &Option<String>, name: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| same_text(wanted, name))
}
