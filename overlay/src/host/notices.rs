//! What the desk tells the operator about an app: what an edit did to the votes, and what has been wrong for a while.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sage_aggregation::{Time, quoted};
use sage_qos::Rules;

use super::HostedApp;
use crate::app::App;
use crate::membership::Members;
use crate::show::{DeskNotice, Remedy};

/// A server that joins and a group that is added take a moment to be placed. That is no fault.
const SHORTFALL_DELAY: Duration = Duration::from_secs(3);
/// Notices about the choices that one action has lost.
const MOST_LOST_CHOICES: usize = 8;

#[derive(Default)]
pub(super) struct Notices {
    edits: u32,
    /// What the last edit did.
    edit: Option<String>,
    /// Each reworded ballot that has kept votes, as it was worded when they were cast.
    reworded: BTreeMap<String, Wording>,
    /// What became of the last session.
    afresh: Option<String>,
    dismissed: BTreeSet<String>,
    /// Since when some cells have had no summary, and since when a task has had too few holders.
    uncovered: Option<Time>,
    short_of_copies: Option<Time>,
    pub shortfalls: Vec<String>,
}

#[derive(PartialEq)]
struct Wording {
    question: Option<String>,
    answers: Option<Vec<String>>,
}

impl Wording {
    fn of(app: &App, name: &str) -> Option<Self> {
        let spec = app.ballot(name)?.spec();
        Some(Self { question: spec.label.clone(), answers: spec.labels.clone() })
    }
}

impl Notices {
    pub fn on_afresh(&mut self, app: String, is_archived: bool) {
        let archive = format!("The last one is archived; `sage-node export {app} --list` on this device finds it.");
        let last = if is_archived { &archive } else { "The last one had no votes to archive." };
        self.afresh = Some(format!("A new session of {app} has begun. {last}"));
        (self.edit, self.reworded, self.dismissed) = Default::default();
    }

    pub fn on_reset(&mut self, action: &str) {
        self.reworded.remove(action);
    }
}

impl HostedApp {
    /// Notes what an edit has done. `counted` are the votes of each of the `older` app's ballots before it.
    pub(super) fn note_edit(&mut self, older: &App, counted: &BTreeMap<String, usize>, released: &[String]) {
        let (app, tallies) = (&self.settings.app, &self.ballots.tallies);
        let mut effects = Vec::new();
        for name in BTreeSet::from_iter(older.ballots().chain(app.ballots())) {
            let (before, after) = (counted.get(name).copied().unwrap_or(0), tallies.votes(name));
            let range = |app: &App| app.ballot(name).and_then(|action| action.spec().range);
            let what = match after.abs_diff(before) {
                lost if after < before && older.question(name).is_some() && app.question(name).is_none() => format!(
                    "{} on {name} no longer{}, nor do any points; if you only reworded it, add `name = {name}` to its scene",
                    votes(lost),
                    verb(lost),
                    name = quoted(name)
                ),
                lost if after < before => format!("{} on {} no longer", votes(lost), quoted(name)) + verb(lost),
                back if after > before => format!("{} on {} again", votes(back), quoted(name)) + verb(back),
                _ if after > 0 && range(older) != range(app) => {
                    format!("a vote on {} outside its new range counts as the nearer end", quoted(name))
                }
                _ => String::new(),
            };
            effects.extend((!what.is_empty()).then_some(what));
            let original = self.notices.reworded.remove(name).or_else(|| Wording::of(older, name));
            let changed = original.filter(|original| after > 0 && Some(original) != Wording::of(app, name).as_ref());
            self.notices.reworded.extend(changed.map(|original| (name.to_owned(), original)));
        }
        if effects.is_empty() && counted.values().any(|&votes| votes > 0) {
            effects.push("every vote is kept".into());
        }
        effects.extend(
            released
                .iter()
                .map(|action| format!("the result held for {} no longer fits, and is released", quoted(action))),
        );
        self.notices.edits += 1;
        (self.notices.afresh, self.notices.dismissed) = Default::default();
        let effects = if effects.is_empty() { String::new() } else { format!(": {}", effects.join("; ")) };
        self.notices.edit = Some(format!("Edit {} of {} is applied{effects}.", self.notices.edits, quoted(app.name())));
    }

    /// Warns of missing summaries and copies, once they have been missing for longer than placement takes.
    pub fn note_shortfalls(&mut self, now: Time, rules: Rules, members: &Members) {
        let least = self.summaries.iter().map(|summaries| summaries.coverage(self.tick).covered).fold(1.0, f64::min);
        // One laptop alone is a whole show, and its death ends that anyway.
        let is_short = members.all().len() > 1
            && self.air_warning.0.is_none()
            && self.settings.tasks().any(|task| members.holders(task.id).count() < rules.need(task.weights) as usize);
        let (name, patience) = (quoted(self.app().name()), SHORTFALL_DELAY + self.app().period());
        let lasts = |since: &mut Option<Time>, is_so: bool| {
            *since = is_so.then(|| since.unwrap_or(now));
            since.is_some_and(|since| now - since >= patience)
        };
        let Notices { uncovered, short_of_copies, shortfalls, .. } = &mut self.notices;
        shortfalls.clear();
        if lasts(uncovered, least < 1.0 && !self.replayed) {
            let missing = 100.0 - 100.0 * least;
            shortfalls.push(format!(
                "About {missing:.0} % of the crowd of {name} is not being counted: a device is not answering."
            ));
        }
        if lasts(short_of_copies, is_short) {
            shortfalls.push(format!("{name} has fewer copies than it asks for, so losing a device may show for a moment. Start sage-node on another laptop."));
        }
    }

    pub(super) fn desk_notices(&self) -> Vec<DeskNotice> {
        let app = self.app().name();
        let id = |subject: &str| format!("{app}/{subject}");
        let edit = self.notices.edit.iter().map(|text| DeskNotice::info(id("edit"), text.clone()));
        let edit = edit.chain(self.notices.afresh.iter().map(|text| DeskNotice::info(id("afresh"), text.clone())));
        let reworded = self.notices.reworded.keys().map(|name| {
            let label = self.app().ballot(name).and_then(|action| action.spec().label.as_deref()).unwrap_or(name);
            let kept = votes(self.ballots.tallies.votes(name));
            let text = format!("The question {} has changed, and has kept {kept} from before.", quoted(label));
            let remedy = Remedy::Reset { app: app.into(), action: name.clone() };
            DeskNotice { remedy: Some(remedy), ..DeskNotice::warning(id(&format!("reworded/{name}")), text) }
        });
        let stranded = BTreeSet::from_iter(self.app().ballots()).into_iter().flat_map(|name| self.stranded_votes(name));
        edit.chain(reworded).chain(stranded).filter(|notice| !self.notices.dismissed.contains(&notice.id)).collect()
    }

    /// Takes a notice off the desk, and says whether there was one with this id.
    pub(super) fn dismiss(&mut self, id: &str) -> bool {
        self.notices
            .reworded
            .extract_if(.., |name, _| id == format!("{}/reworded/{name}", self.settings.app.name()))
            .count()
            > 0
            || (self.desk_notices().iter().any(|notice| notice.id == id) && self.notices.dismissed.insert(id.into()))
    }

    /// A notice for each choice of a ballot that is gone while it had votes, and one for votes that fit in no other way.
    fn stranded_votes(&self, name: &str) -> Vec<DeskNotice> {
        let (app, mut by_choice) = (self.app(), BTreeMap::<Option<&str>, usize>::new());
        for ballot in self.unfit_ballots(name) {
            let has_choices = app.find(&ballot.group, name).is_some_and(|action| action.spec().choices.is_some());
            *by_choice.entry(ballot.value.as_str().filter(|_| has_choices)).or_default() += 1;
        }
        let notice = |(choice, count): (Option<&str>, usize)| {
            let id = format!("{}/stranded/{name}/{}", app.name(), choice.unwrap_or_default());
            let (votes, verb) = (votes(count), verb(count));
            let Some(from) = choice else {
                let text = format!(
                    "{votes} on {} no longer{verb}, since the group or the kind of answer has changed.",
                    quoted(name)
                );
                return DeskNotice::warning(id, text);
            };
            let text =
                format!("{votes} for {} no longer{verb}, since {} has no such choice.", quoted(from), quoted(name));
            let mut choices = app.ballot(name).and_then(|action| action.spec().choices.clone()).unwrap_or_default();
            choices.sort_by(|a, b| strsim::jaro_winkler(from, b).total_cmp(&strsim::jaro_winkler(from, a)));
            let remedy = Remedy::Move { app: app.name().into(), action: name.into(), from: from.into(), choices };
            DeskNotice { remedy: Some(remedy), ..DeskNotice::warning(id, text) }
        };
        by_choice.into_iter().take(MOST_LOST_CHOICES).map(notice).collect()
    }
}

fn votes(count: usize) -> String {
    format!("{count} vote{}", if count == 1 { "" } else { "s" })
}

fn verb(count: usize) -> &'static str {
    if count == 1 { " counts" } else { " count" }
}
