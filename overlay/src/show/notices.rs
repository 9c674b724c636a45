//! What stays on the operator's desk until it is mended or dismissed. A show's notices are part of its state, so every
//! desk has the same.

use std::collections::BTreeSet;

use sage_aggregation::quoted;
use serde::Serialize;

use super::{Removal, Show, Switch};
use crate::app::{App, label_of};

/// The subjects of the news about the last edit, and about the last order that removed something.
pub(super) const EDIT: &str = "edit";
pub(super) const ORDER: &str = "order";
/// The subjects of the news about what a start has done.
pub(super) const IDLE: &str = "idle";
pub(super) const SET_ASIDE: &str = "set-aside";
/// The value that narrows a reset to the votes from before a rewording.
pub(super) const REWORDED: &str = "reworded";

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
        /// Narrows the reset to the votes from before the edit.
        value: &'static str,
    },
    /// [`crate::Order::Undo`].
    Undo {
        /// The app's name.
        app: String,
        /// The id of the order to take back.
        value: String,
        /// The text for a button.
        label: &'static str,
    },
    /// [`crate::Order::Resume`].
    Resume {
        /// The app's name.
        app: String,
        /// The text for a button.
        label: &'static str,
    },
    /// [`crate::Order::Accept`].
    Accept {
        /// The device's id.
        value: String,
        /// The text for a button.
        label: &'static str,
    },
    /// [`crate::Order::Move`].
    Move {
        /// The app's name.
        app: String,
        /// The ballot's name.
        action: String,
        /// The choice that is gone.
        from: String,
        /// The choices that there are: first those that the edit added, and of those the most alike.
        choices: Vec<String>,
    },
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
            Switch::News { subject, text: Some(text), undo } => {
                let dismissal = Switch::News { subject: subject.clone(), text: None, undo: None };
                notices.extend(news(show, subject, text, *undo).map(|notice| (notice, dismissal)));
            }
            Switch::Dismissed(ids) => dismissed = ids,
            _ => {}
        }
    }
    for name in BTreeSet::from_iter(app.ballots()) {
        let Some(tally) = show.tally(name) else { continue };
        if let Some(notice) = reworded(show, name) {
            notices.push((notice, Switch::Kept { action: name.into(), labels: app.labels_of(name) }));
        }
        for (choice, &ballots) in tally.stranded.iter().take(MOST_LOST_CHOICES) {
            let notice = stranded(show, name, choice.as_deref(), ballots);
            if !dismissed.contains(&notice.id) {
                let ids = dismissed.iter().chain([&notice.id]).cloned().collect();
                notices.push((notice, Switch::Dismissed(ids)));
            }
        }
    }
    notices
}

/// News of an order goes when the order can no longer be undone, and that of a new session with its first vote.
fn news(show: &Show, subject: &str, text: &str, undo: Option<u64>) -> Option<DeskNotice> {
    let app = show.stage.app.name().to_owned();
    let mut notice = DeskNotice::info(format!("{app}/{subject}"), text.into());
    if let Some(id) = undo {
        let removal = show.history.get(id).filter(|entry| entry.can_be_undone())?.order.removal;
        notice.warning = removal == Removal::SetAside;
        notice.remedy = Some(match removal {
            Removal::Idle => Remedy::Resume { app, label: "Resume it" },
            // To undo it now would join two sessions.
            Removal::Afresh if show.cast_count() > 0 => return None,
            Removal::SetAside => Remedy::Undo { app, value: id.to_string(), label: "Bring them back" },
            _ => Remedy::Undo { app, value: id.to_string(), label: "Undo" },
        });
    }
    Some(notice)
}

/// The notice about the votes that count for a question, and were cast for another wording of it.
fn reworded(show: &Show, name: &str) -> Option<DeskNotice> {
    let app = &show.stage.app;
    let ballots = show.ballots.get(name)?;
    let kept = ballots.tally().votes_in(&ballots.reworded_versions(app, name));
    if kept == 0 || show.stage.keeps_reworded_votes(name) {
        return None;
    }
    let label = app.ballot(name)?.spec().label.as_deref().unwrap_or(name);
    let text = format!("The question {} has changed, and has kept {} from before.", quoted(label), votes(kept));
    let remedy = Remedy::Reset { app: app.name().into(), action: name.into(), value: REWORDED };
    Some(DeskNotice { remedy: Some(remedy), ..DeskNotice::warning(format!("{}/reworded/{name}", app.name()), text) })
}

/// The notice about the votes for a `choice` that is gone, or else about those that fit in no other way.
fn stranded(show: &Show, name: &str, choice: Option<&str>, ballots: usize) -> DeskNotice {
    let app = &show.stage.app;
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
    let has = |app: &App, choice: &str| app.ballot(name).is_some_and(|own| label_of(own.spec(), choice).is_some());
    let wordings = show.ballots.get(name).into_iter().flat_map(|ballots| ballots.wordings.values());
    let before_edit = Vec::from_iter(wordings.filter(|wording| has(&wording.app, from)));
    choices.sort_by_key(|choice| before_edit.iter().any(|wording| has(&wording.app, choice)));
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
