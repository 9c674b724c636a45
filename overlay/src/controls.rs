//! What the operator can change about a running app.

use std::collections::BTreeSet;
use std::sync::Arc;

use sage_aggregation::{Datum, Frame, Kind, Named, Outcome};
use serde::{Deserialize, Serialize};

use crate::App;
use crate::id::ActionId;
use crate::wire::table::PublishedControls;

/// The operator's controls for one app. They use names, so they outlast edits and restarts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Controls {
    /// Phones show the app for which this is highest, unless it is 0.
    pub featured: u64,
    /// Only sources that have been in may join.
    pub locked: bool,
    /// The ballots that take no more votes.
    pub closed: BTreeSet<String>,
    /// The actions whose results are kept out of frames.
    pub hidden: BTreeSet<String>,
    /// Results that the crowd does not move.
    pub forced: Vec<Forced>,
}

/// A result that is frozen or overridden.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forced {
    /// The group's name.
    pub group: String,
    /// The action's name.
    pub action: String,
    /// What frames show. A press is left out of frames instead.
    pub value: Datum,
    /// The votes that frames show. With none, all go to the value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tally: Option<Named<u64>>,
}

impl Forced {
    fn impose(&self, outcome: &mut Outcome) {
        outcome.value = self.value.clone();
        let all = u64::from(outcome.weight.max(1));
        for (choice, votes) in outcome.tally.iter_mut().flatten() {
            *votes = match &self.tally {
                Some(tally) => tally.get(choice).copied().unwrap_or(0),
                None => all * u64::from(self.value.as_str() == Some(choice)),
            };
        }
    }
}

impl Controls {
    /// Ballots that an edit has taken away are left out, so a table stays within its limits.
    pub(crate) fn published(&self, app: &App) -> PublishedControls {
        let closed = app.ballots().filter(|&name| self.closed.contains(name)).map(Into::into).collect();
        PublishedControls { featured: self.featured, locked: self.locked, closed }
    }

    pub(crate) fn is_closed(&self, app: &App, id: ActionId) -> bool {
        app.action(id, Kind::Ballot).is_some_and(|action| self.closed.contains(action.name()))
    }

    pub(crate) fn forced(&self, group: &str, action: &str) -> Option<&Forced> {
        self.forced.iter().find(|forced| forced.group == group && forced.action == action)
    }

    pub(crate) fn apply(&self, app: &App, mut frame: Arc<Frame>) -> Arc<Frame> {
        if self.hidden.is_empty() && self.forced.is_empty() {
            return frame;
        }
        for (group, shown) in app.groups().iter().zip(Arc::make_mut(&mut frame).groups.values_mut()) {
            for action in &group.actions {
                match (shown.actions.get_mut(action.name()), self.forced(&group.name, action.name())) {
                    (Some(_), Some(_)) if action.kind() == Kind::Discrete => {
                        drop(shown.actions.shift_remove(action.name()))
                    }
                    (Some(outcome), _) if self.hidden.contains(action.name()) => {
                        let weight = std::mem::take::<Outcome>(outcome).weight;
                        (outcome.weight, outcome.hidden) = (weight, true);
                    }
                    (Some(outcome), Some(forced)) => forced.impose(outcome),
                    _ => {}
                }
            }
        }
        frame
    }
}
