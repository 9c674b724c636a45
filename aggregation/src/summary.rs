//! The mergeable state of one action over some sources.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::script::data::ScriptData;
use crate::{Action, AggregateKind, Datum, Kind, Outcome, Value, aggregate};

/// What some sources contribute to one action.
///
/// Summaries over disjoint sets of sources merge in any order and grouping with the same result,
/// bit for bit. No content, however it was made, can cause a panic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "WireSummary", into = "WireSummary")]
pub struct Summary {
    weight: u32,
    /// Sources that hold something other than the action's `rest`.
    active: u32,
    terms: BTreeMap<u64, u64>,
    pub(crate) scripted: Option<Box<Scripted>>,
}

/// The state of an action that only its script can combine. Merging two of these just concatenates them, so it runs no
/// script.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Scripted {
    /// Values that have not been folded yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Value>,
    /// The results of folds, which have not been merged yet.
    pub parts: Vec<ScriptData>,
    /// Why a fold failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

impl Summary {
    /// Counts one more source, which holds `value`.
    pub fn add(&mut self, action: &Action, value: Value) {
        self.weight = self.weight.saturating_add(1);
        self.active = self.active.saturating_add((!action.is_rest(value)).into());
        self.add_again(action, value);
    }

    /// Adds a further press or value by a source that is already counted.
    pub fn add_again(&mut self, action: &Action, value: Value) {
        aggregate::of(action).terms(action, value, &mut |key, term| self.combine(action, key, term));
        if action.is_scripted() {
            self.scripted.get_or_insert_default().values.push(value);
        }
    }

    /// Takes back a source that was added with `value`, and says whether that was possible. It is for votes, sums, means
    /// and ballots of one number. Any other summary is left as it was, since it does not know which value comes after
    /// its extreme.
    pub fn remove(&mut self, action: &Action, value: Value) -> bool {
        let adds_up = matches!(action.spec().aggregate, AggregateKind::Vote | AggregateKind::Sum | AggregateKind::Mean);
        if action.is_scripted() || !(adds_up || action.spec().is_exact()) {
            return false;
        }
        self.weight = self.weight.saturating_sub(1);
        self.active = self.active.saturating_sub((!action.is_rest(value)).into());
        aggregate::of(action).terms(action, value, &mut |key, term| {
            match self.term(key).saturating_sub(term) {
                0 => self.terms.remove(&key),
                left => self.terms.insert(key, left),
            };
        });
        true
    }

    /// Adds a summary of other sources.
    pub fn merge(&mut self, action: &Action, other: &Self) {
        self.weight = self.weight.saturating_add(other.weight);
        self.active = self.active.saturating_add(other.active);
        other.terms().for_each(|(key, term)| self.combine(action, key, term));
        if let Some(other) = other.scripted.as_ref().filter(|_| action.is_scripted()) {
            let own = self.scripted.get_or_insert_default();
            own.values.extend(other.values.iter().filter(|&&value| action.admits(value)));
            own.parts.extend_from_slice(&other.parts);
            own.fault = own.fault.take().or_else(|| other.fault.clone());
        }
    }

    /// Keeps only the weight and the tally, for a script that folds nothing.
    pub fn forget_values(&mut self) {
        self.scripted = None;
    }

    /// The number of distinct sources.
    pub fn weight(&self) -> u32 {
        self.weight
    }

    /// Decides for a whole group of `population`. A discrete action that did not happen has no outcome.
    pub fn outcome(&self, action: &Action, population: u32) -> Option<Outcome> {
        let decides = self.weight > 0 && action.quorum_of(population).is_none_or(|needed| self.active >= needed);
        let value = match action.kind() {
            _ if decides => aggregate::of(action).decide(action, self),
            Kind::Discrete => return None,
            _ => action.rest().map(|rest| action.write(rest)).unwrap_or_default(),
        };
        Some(self.outcome_of(action, value))
    }

    /// An outcome with this summary's weight and tally.
    pub(crate) fn outcome_of(&self, action: &Action, value: Datum) -> Outcome {
        let tally = action
            .spec()
            .choices
            .as_ref()
            .map(|choices| (0..).zip(choices).map(|(index, choice)| (choice.clone(), self.term(index))).collect());
        Outcome { value, weight: self.weight, tie: action.is_tied(tally.as_ref()), tally, ..Outcome::default() }
    }

    pub(crate) fn term(&self, key: u64) -> u64 {
        self.terms.get(&key).copied().unwrap_or(0)
    }

    pub(crate) fn terms(&self) -> impl DoubleEndedIterator<Item = (u64, u64)> + Clone {
        self.terms.iter().map(|(&key, &term)| (key, term))
    }

    fn combine(&mut self, action: &Action, key: u64, term: u64) {
        let combine = |held: &mut u64| *held = aggregate::of(action).combine(key, *held, term);
        self.terms.entry(key).and_modify(combine).or_insert(term);
    }
}

/// On the wire a summary is a list of its fields, in order, which spares the field names.
type WireSummary = (u32, u32, BTreeMap<u64, u64>, Option<Box<Scripted>>);

impl From<WireSummary> for Summary {
    fn from((weight, active, terms, scripted): WireSummary) -> Self {
        Self { weight, active, terms, scripted }
    }
}

impl From<Summary> for WireSummary {
    fn from(summary: Summary) -> Self {
        (summary.weight, summary.active, summary.terms, summary.scripted)
    }
}
