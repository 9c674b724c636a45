//! The presses that wait for the next frame: the crowd's, and the operator's.

use std::collections::BTreeMap;
use std::sync::Arc;

use sage_aggregation::{Action, Datum, Frame, Kind, Outcome, PressWindow, QuorumProgress, SourceKey, Summary, Time};

use crate::app::{ActionId, App};
use crate::host::press_numbers::PressNumbers;
use crate::limits;
use crate::show::{OperatorPress, Stage};
use crate::wire::{PressRequest, Receipt, StandbyMessage};

/// The source that a script sees the operator as.
const OPERATOR: SourceKey = SourceKey(0);

#[derive(Default)]
pub(super) struct Presses {
    windows: BTreeMap<ActionId, PressWindow>,
    /// The crowd's presses since the last frame.
    recent: Vec<PressRequest>,
    /// The operator's. They are added to a frame after the controls, so they pass a freeze.
    fired: Vec<OperatorPress>,
}

impl Presses {
    pub fn press(&mut self, now: Time, app: &App, numbers: &mut PressNumbers, press: PressRequest) -> Receipt {
        let id = ActionId { group: press.group, action: press.action };
        let Some(action) = app.action(id, Kind::Discrete).filter(|action| action.admits(press.value)) else {
            return Receipt::Unfit;
        };
        if let Some(receipt) = numbers.note(press.source, press.number) {
            return receipt;
        }
        self.windows.entry(id).or_default().press(now, action, press.source, press.value);
        if self.recent.len() < limits::HOST_REQUESTS {
            self.recent.push(press);
        }
        Receipt::Done
    }

    /// Has the next frame show the operator's `presses`. A script decides for itself what its action's come to.
    pub fn fire(&mut self, now: Time, app: &App, presses: Vec<OperatorPress>) -> Result<(), String> {
        if self.fired.len() + presses.len() > limits::OPERATOR_PRESSES {
            return Err("too many presses are waiting for the next frame".into());
        }
        for press in presses {
            if let Some(id) = app.id_of(&press.group, &press.action)
                && let Some(action) = app.action(id, Kind::Discrete).filter(|action| action.is_scripted())
                && let Ok(Some(value)) = action.read(&press.value)
            {
                self.windows.entry(id).or_default().press(now, action, OPERATOR, value);
            } else {
                self.fired.push(press);
            }
        }
        Ok(())
    }

    pub fn take_recent(&mut self) -> Vec<PressRequest> {
        std::mem::take(&mut self.recent)
    }

    pub fn take_fired(&mut self) -> Vec<OperatorPress> {
        std::mem::take(&mut self.fired)
    }

    /// The message that passes on the presses since the frame of `tick`.
    pub fn hand_over(&mut self, tick: u64, is_chosen: bool) -> StandbyMessage {
        self.recent.truncate(limits::PRESSES_PER_MESSAGE);
        StandbyMessage::HandOver { tick, presses: self.take_recent(), operator_presses: self.take_fired(), is_chosen }
    }

    /// The presses that a script has yet to see.
    pub fn take(&mut self, action: &Action, id: ActionId) -> Summary {
        self.windows.entry(id).or_default().take(action)
    }

    /// The app has been edited. Presses that wait are kept for actions that are as they were.
    pub fn translate(&mut self, older: &App, app: &App) {
        let moved = |(id, window): (ActionId, PressWindow)| {
            let (new, _) = app.translate(older, id, None)?;
            let is_same = app.action(new, Kind::Discrete) == older.action(id, Kind::Discrete);
            is_same.then_some((new, window))
        };
        self.windows = std::mem::take(&mut self.windows).into_iter().filter_map(moved).collect();
    }

    /// Drops the presses of an action whose scene has ended.
    pub fn discard(&mut self, id: ActionId) {
        self.windows.remove(&id);
    }

    pub fn close(&mut self, now: Time, action: &Action, id: ActionId, population: u32) -> Option<Outcome> {
        self.windows.entry(id).or_default().close(now, action, population)
    }

    /// How far a quorum has come, once its tick has been closed with this `outcome`.
    pub fn progress(
        &self,
        action: &Action,
        id: ActionId,
        population: u32,
        outcome: Option<&Outcome>,
    ) -> Option<QuorumProgress> {
        self.windows.get(&id)?.progress(action, population, outcome)
    }
}

/// Adds the operator's presses to a frame.
pub(super) fn add_fired(now: Time, stage: &Stage, fired: &[OperatorPress], mut frame: Arc<Frame>) -> Arc<Frame> {
    for press in fired.iter().filter(|press| stage.is_current(&press.action)) {
        let action = stage.app.find(&press.group, &press.action).filter(|action| action.kind() == Kind::Discrete);
        let Some(one) = action.and_then(|action| outcome_of_one(now, action, &press.value)) else { continue };
        let Some(results) = Arc::make_mut(&mut frame).groups.get_mut(&press.group) else { continue };
        if let Some(others) = results.actions.get_mut(&press.action).filter(|others| !others.hidden) {
            add(others, &one);
        } else {
            results.actions.insert(press.action.clone(), one);
        }
    }
    frame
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
    if let Some((own, more)) = others.tally.as_mut().zip(one.tally.as_ref()) {
        own.values_mut().zip(more.values()).for_each(|(count, more)| *count += more);
    }
}
