//! What stays on the operator's desk until it is mended or dismissed. A show's notices are part of its state, so every
//! desk has the same.

use std::collections::BTreeSet;

use sage_aggregation::quoted;
use serde::{Deserialize, Serialize};

use super::{Show, Switch};
use crate::app::App;

/// Notices about the choices that one action has lost.
const MOST_LOST_CHOICES: usize = 8;

/// A line on the desk.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DeskNotice {
    /// The value for [`crate::Order::Dismiss`].
    pub id: String,
    /// Whole sentences.
    pub text: String,
    /// Whether the operator may need to act.
    pub warning: bool,
    /// An order that the desk offers beside the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
}

/// An order that would mend what a [`DeskNotice`] is about.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "order", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Remedy {
    /// [`crate::Order::Reset`].
    Reset {
        /// The app's name.
        app: String,
        /// The ballot's name.
        action: String,
    },
    /// [`crate::Order::Move`].
    Move {
        /// The app's name.
        app: String,
        /// The ballot's name.
        action: String,
        /// The choice that is gone.
        from: String,
        /// The choices that there are, the most alike first.
        choices: Vec<String>,
    },
}

/// The texts of a ballot that voters see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wording {
    question: Option<String>,
    answers: Option<Vec<String>>,
}

impl Wording {
    pub(super) fn of(app: &App, name: &str) -> Option<Self> {
        let spec = app.ballot(name)?.spec();
        Some(Self { question: spec.label.clone(), answers: spec.labels.clone() })
    }
}

impl DeskNotice {
    pub(crate) fn info(id: String, text: String) -> Self {
        Self { id, text, warning: false, remedy: None }
    }

    pub(crate) fn warning(id: String, text: String) -> Self {
        Self { warning: true, ..Self::info(id, text) }
    }
}

/// Each notice on the desk, and the switch that takes it off the desk.
pub(super) fn current(show: &Show) -> Vec<(DeskNotice, Switch)> {
    let app = &show.stage.app;
    let mut notices = Vec::new();
    let mut dismissed = &BTreeSet::new();
    for switch in show.stage.switches() {
        match switch {
            Switch::News { subject, text: Some(text) } => {
                let notice = DeskNotice::info(format!("{}/{subject}", app.name()), text.clone());
                notices.push((notice, Switch::News { subject: subject.clone(), text: None }));
            }
            Switch::Reworded { action, original: Some(_) } => {
                notices.push((reworded(show, action), Switch::Reworded { action: action.clone(), original: None }));
            }
            Switch::Dismissed(ids) => dismissed = ids,
            _ => {}
        }
    }
    for name in BTreeSet::from_iter(app.ballots()) {
        let Some(tally) = show.tally(name) else { continue };
        for (choice, &ballots) in tally.stranded.iter().take(MOST_LOST_CHOICES) {
            let notice = stranded(app, name, choice.as_deref(), ballots);
            if !dismissed.contains(&notice.id) {
                let ids = dismissed.iter().chain([&notice.id]).cloned().collect();
                notices.push((notice, Switch::Dismissed(ids)));
            }
        }
    }
    notices
}

fn reworded(show: &Show, name: &str) -> DeskNotice {
    let app = &show.stage.app;
    let label = app.ballot(name).and_then(|action| action.spec().label.as_deref()).unwrap_or(name);
    let kept = votes(show.tally(name).map_or(0, |tally| tally.votes));
    let text = format!("The question {} has changed, and has kept {kept} from before.", quoted(label));
    let remedy = Remedy::Reset { app: app.name().into(), action: name.into() };
    DeskNotice { remedy: Some(remedy), ..DeskNotice::warning(format!("{}/reworded/{name}", app.name()), text) }
}

/// The notice about the votes for a `choice` that is gone, or else about those that fit in no other way.
fn stranded(app: &App, name: &str, choice: Option<&str>, ballots: usize) -> DeskNotice {
    let id = format!("{}/stranded/{name}/{}", app.name(), choice.unwrap_or_default());
    let votes = votes(ballots);
    let count = count(ballots);
    let Some(from) = choice else {
        let text = format!(
            "{votes} on {} no longer {count}, since the group or the kind of answer has changed.",
            quoted(name)
        );
        return DeskNotice::warning(id, text);
    };
    let text = format!("{votes} for {} no longer {count}, since {} has no such choice.", quoted(from), quoted(name));
    let mut choices = app.ballot(name).and_then(|action| action.spec().choices.clone()).unwrap_or_default();
    choices.sort_by(|a, b| strsim::jaro_winkler(from, b).total_cmp(&strsim::jaro_winkler(from, a)));
    let remedy = Remedy::Move { app: app.name().into(), action: name.into(), from: from.into(), choices };
    DeskNotice { remedy: Some(remedy), ..DeskNotice::warning(id, text) }
}

pub(super) fn votes(number: usize) -> String {
    format!("{number} vote{}", if number == 1 { "" } else { "s" })
}

/// The verb for so many votes.
pub(super) fn count(number: usize) -> &'static str {
    if number == 1 { "counts" } else { "count" }
}
