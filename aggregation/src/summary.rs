//! The mergeable state of one action over some sources.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Action, Kind, Outcome, Value, aggregate};

/// What some sources contribute to one action.
///
/// Summaries over disjoint sets of sources merge in any order and grouping with the same result,
/// bit for bit. No content, however it was made, can cause a panic.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Parts", into = "Parts")]
pub struct Summary {
    weight: u32,
    /// Sources that hold something other than the action's `rest`.
    active: u32,
    terms: BTreeMap<u32, u64>,
}

impl Summary {
    /// Counts one more source, which holds `value`.
    pub fn add(&mut self, action: &Action, value: Value) {
        self.weight = self.weight.saturating_add(1);
        self.active = self.active.saturating_add((action.rest() != Some(value)).into());
        self.add_again(action, value);
    }

    /// Adds a further press by a source that is already counted.
    pub fn add_again(&mut self, action: &Action, value: Value) {
        aggregate::of(action).terms(action, value, &mut |key, term| self.combine(action, key, term));
    }

    /// Adds a summary of other sources.
    pub fn merge(&mut self, action: &Action, other: &Self) {
        self.weight = self.weight.saturating_add(other.weight);
        self.active = self.active.saturating_add(other.active);
        other.terms().for_each(|(key, term)| self.combine(action, key, term));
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
        let tally = action
            .spec()
            .choices
            .as_ref()
            .map(|choices| (0..).zip(choices).map(|(index, choice)| (choice.clone(), self.term(index))).collect());
        Some(Outcome { value, weight: self.weight, tally })
    }

    pub(crate) fn term(&self, key: u32) -> u64 {
        self.terms.get(&key).copied().unwrap_or(0)
    }

    pub(crate) fn terms(&self) -> impl Iterator<Item = (u32, u64)> {
        self.terms.iter().map(|(&key, &term)| (key, term))
    }

    fn combine(&mut self, action: &Action, key: u32, term: u64) {
        let combine = |held: &mut u64| *held = aggregate::of(action).combine(key, *held, term);
        self.terms.entry(key).and_modify(combine).or_insert(term);
    }
}

/// On the wire a summary is a list, which spares the field names.
type Parts = (u32, u32, BTreeMap<u32, u64>);

impl From<Parts> for Summary {
    fn from((weight, active, terms): Parts) -> Self {
        Self { weight, active, terms }
    }
}

impl From<Summary> for Parts {
    fn from(summary: Summary) -> Self {
        (summary.weight, summary.active, summary.terms)
    }
}
