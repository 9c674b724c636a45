//! Presses that the operator fires. They are added to a frame after the controls, so they pass a freeze.

use std::sync::Arc;

use sage_aggregation::{Action, Datum, Frame, Kind, Outcome, PressWindow, SourceKey, Time, quoted};

use super::HostedApp;
use crate::app::ActionId;
use crate::limits;
use crate::machine::Outbox;
use crate::show::Command;
use crate::source_protocol::read_value;
use crate::wire::{HostRole, OperatorPress, StandbyMessage};

/// The source that a script sees the operator as.
const OPERATOR: SourceKey = SourceKey(0);

impl HostedApp {
    /// Fires the press that `command` names, or else the only one, in each group that it suits.
    pub(super) fn fire(&mut self, now: Time, command: &Command, out: &mut Outbox) -> Result<(), String> {
        let is_press = |action: &Action| action.kind() == Kind::Discrete && self.is_current(action.name());
        let chosen = Vec::from_iter(self.results_named(command).filter(|(_, action)| is_press(action)));
        let place = if self.scene().is_some() { " in this scene" } else { "" };
        let (_, first) =
            chosen.first().ok_or_else(|| format!("{} has no such press{place}", quoted(self.app().name())))?;
        if chosen.iter().any(|(_, action)| action.name() != first.name()) {
            return Err("give `action`, the name of the press".into());
        }
        let press = |(group, action): (&str, &Action)| {
            read_value(action, command.value.as_ref()).map_err(|refusal| refusal.message)?;
            let value = command.value.clone().unwrap_or_default();
            Ok(OperatorPress { group: group.into(), action: action.name().into(), value })
        };
        let presses = chosen.into_iter().map(press).collect::<Result<_, String>>()?;
        match (self.succession.role, self.journal.mirror()) {
            (HostRole::Active, _) => self.queue_presses(now, presses),
            (HostRole::Standby, Some(link)) => {
                self.tell(link, StandbyMessage::Fire(presses), out);
                Ok(())
            }
            _ => Err("this host is not active; fire the press on the one that is".into()),
        }
    }

    /// Has the next frame show `presses`. A script decides for itself what its action's presses come to.
    pub(super) fn queue_presses(&mut self, now: Time, presses: Vec<OperatorPress>) -> Result<(), String> {
        if self.operator_presses.len() + presses.len() > limits::OPERATOR_PRESSES {
            return Err("too many presses are waiting for the next frame".into());
        }
        let app = &self.settings.app;
        for press in presses {
            let scripted = app.id_of(&press.group, &press.action).and_then(|id: ActionId| {
                let action = app.action(id, Kind::Discrete).filter(|action| action.is_scripted())?;
                Some((id, action, action.read(&press.value).ok()??))
            });
            match scripted {
                Some((id, action, value)) => self.presses.window(id).press(now, action, OPERATOR, value),
                None => self.operator_presses.push(press),
            }
        }
        Ok(())
    }

    /// Adds the operator's presses to a frame.
    pub(super) fn add_operator_presses(&self, now: Time, mut frame: Arc<Frame>) -> Arc<Frame> {
        for OperatorPress { group, action, value } in &self.operator_presses {
            let own =
                self.app().find(group, action).filter(|own| own.kind() == Kind::Discrete && self.is_current(action));
            let Some(one) = own.and_then(|own| outcome_of_one(now, own, value)) else { continue };
            let Some(results) = Arc::make_mut(&mut frame).groups.get_mut(group) else { continue };
            match results.actions.get_mut(action).filter(|others| !others.hidden) {
                Some(others) => add(others, &one),
                None => drop(results.actions.insert(action.clone(), one)),
            }
        }
        frame
    }
}

/// What one press comes to in a group of one, where it is a quorum.
fn outcome_of_one(now: Time, action: &Action, value: &Datum) -> Option<Outcome> {
    let mut window = PressWindow::default();
    window.press(now, action, OPERATOR, action.read(value).ok()??);
    window.close(now, action, 1)
}

fn add(others: &mut Outcome, one: &Outcome) {
    if let Datum::Count(count) = &mut others.value {
        *count += 1;
    }
    for (count, more) in
        others.tally.iter_mut().zip(&one.tally).flat_map(|(own, more)| own.values_mut().zip(more.values()))
    {
        *count += more;
    }
}
